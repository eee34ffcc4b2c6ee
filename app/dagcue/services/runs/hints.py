"""Handles a callback from Airflow about a run. It triggers an early poll, and its content is not trusted."""

from functools import partial

from dagcue.core.access import Actor
from dagcue.core.decisions.run_outcome import is_followed
from dagcue.core.errors import Forbidden, NotFound, quoted
from dagcue.services.runs.run_changes import read_run
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, launches
from dagcue.store.wakeups import Work


def apply_hint(rt: Runtime, actor: Actor, name: str, dag: str, run_id: str) -> None:
    """Reads the run now if dagcue launched it and still follows it. Any other DAG's run prompts a poll."""
    event_type = f"airflow.{name}.hint"
    if not actor.may_send(event_type):
        raise Forbidden(f"This needs a token whose `events` include {quoted(event_type)}.")
    if (airflow := rt.airflows.get(name)) is None:
        raise NotFound(f"There is no Airflow {quoted(name)}.")
    with rt.db.read() as tx:
        ours = [each for each in launches.of_runs(tx, name, [run_id]) if each.planned_run.dag == dag]
    if ours and is_followed(ours[0], tx.now):
        airflow.follow_now(dag, partial(read_run, rt, airflow, ours[0]))
    elif not ours:
        # It may be an upstream run that a rule waits on. Many such hints share one poll.
        with rt.db.write() as tx:
            airflows.poll_by(tx, name, tx.now)
            tx.wake(Work.FOLLOW)
