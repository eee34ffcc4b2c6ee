"""Airflow's word that a run has changed. It only brings a reading forward: nothing in it is believed."""

from dagcue.core.access import Actor
from dagcue.core.decisions.run_outcome import is_followed
from dagcue.core.errors import Forbidden, NotFound, quoted
from dagcue.services.runs.follow import read_run
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, launches
from dagcue.store.wakeups import Work


def hint(rt: Runtime, actor: Actor, name: str, dag: str, run_id: str) -> None:
    if not actor.may_send(wanted := f"airflow.{name}.hint"):
        raise Forbidden(f"This needs a sender token whose events hold {quoted(wanted)}.")
    if (airflow := rt.airflows.get(name)) is None:
        raise NotFound(f"There is no Airflow {quoted(name)}.")
    with rt.db.read() as tx:
        ours = [each for each in launches.of_runs(tx, name, [run_id]) if each.planned_run.dag == dag]
    if ours and is_followed(ours[0], tx.now):
        read_run(rt, airflow, ours[0])
    elif not ours:
        # It may be an upstream that a rule waits on. Many such hints share one listing.
        with rt.db.write() as tx:
            airflows.follow_by(tx, name, tx.now)
            tx.wake(Work.FOLLOW)
