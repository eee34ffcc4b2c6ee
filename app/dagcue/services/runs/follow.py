"""Step 8 of 8 from an event to a run: polls Airflow, and keeps each decision in step with its run.

Before it, `runs.launch` has stored that Airflow has the run. One worker at a time polls each Airflow, under a
lease, and lists the runs that have changed since the last poll. When a run ends, so does its decision. After
that, `decisions.transitions` frees its slot, stores its alerts and signals the rules that wait on it. An
ended run is followed for a few days more, in case someone clears it.

The same poll covers upstream runs (`runs.poll_upstreams`) and the tasks that rules want alerts for.
"""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta

import structlog
from more_itertools import chunked

from dagcue.core.airflow import Absent, Dag, Run, Unavailable
from dagcue.core.backoff import backoff
from dagcue.core.decisions import run_outcome
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.run_request import RUN_PREFIX
from dagcue.core.states import State
from dagcue.gateways.airflow.connection import AirflowConnection
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.alerts.tasks import TaskWatcher, read_ended_runs_tasks
from dagcue.services.decisions.rule_versions import rules_as_decided
from dagcue.services.decisions.transitions import save
from dagcue.services.runs.poll_upstreams import UpstreamPoller
from dagcue.services.runtime.leases import Leases
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, decisions, launches, rules
from dagcue.store.airflows import FollowerLease
from dagcue.store.database import Lock
from dagcue.store.wakeups import Work

log = structlog.get_logger()

# How far Airflow's clock is assumed to be from ours at most, until a poll has read it.
CLOCK_MARGIN = timedelta(minutes=2)
# Airflow timestamps a change before it commits it, so each listing overlaps the end of the last.
OVERLAP = timedelta(seconds=3)
# How often every unfinished run is accounted for. This finds deleted runs and missed changes.
AUDIT_EVERY = timedelta(seconds=30)
# When only ended runs are followed, in case one is cleared, polls are this many times further apart.
_QUIET_FACTOR = 8
# The time between steps when there is nothing to follow, and the limit on the back-off.
_IDLE = timedelta(seconds=30)
# A run that succeeded faster than this is checked for having run no task at all.
_SUSPICIOUSLY_SHORT = timedelta(seconds=1)
_BATCH = 500
# An audit reads at most this many runs one by one.
_MAX_SINGLE_READS = 200
# An audit reads this many runs one by one without first trying a listing.
_FEW_RUNS = 5


class Follower:
    """The worker's follow step for one Airflow."""

    def __init__(self, rt: Runtime, airflow: AirflowConnection, leases: Leases) -> None:
        self._leases = leases
        self._rt, self._airflow, self._name = rt, airflow, airflow.settings.name
        self._upstreams = UpstreamPoller(rt, airflow)
        self._tasks = TaskWatcher(rt, airflow)
        self._failures = 0

    def step(self) -> bool:
        """Polls Airflow if a poll is due and no other worker is making it, then schedules the next.

        It always returns False, because the next poll is never due at once.
        """
        with self._rt.db.write(Lock.SLOTS) as tx:
            until = tx.now + self._rt.settings.lease
            lease = airflows.claim_following(tx, self._name, until)
            if lease is None:
                return False
            topics = self._upstreams.topics(tx)
            busy = bool(topics) or launches.has_unfinished(tx, self._name)
            if not (busy or launches.has_ended_since(tx, self._name, tx.now - run_outcome.FOLLOW_FOR)):
                idle = {"due_at": tx.now + _IDLE, "read_until": tx.now - CLOCK_MARGIN}
                airflows.release_following(tx, lease, **idle)
                return False
        self._leases.hold(lease.claim, until)
        try:
            progress = self._poll(lease, topics, tx.now)
        finally:
            self._leases.release(lease.claim)
        self._failures = 0 if progress else self._failures + 1
        with self._rt.db.write(Lock.SLOTS) as tx:
            # Under this lock, a launch is either seen here or brings the next poll forward itself.
            busy = bool(topics) or launches.has_unfinished(tx, self._name)
            poll = self._airflow.settings.poll
            delay = backoff(self._failures + 1, 16 * poll, first=poll) if busy else _QUIET_FACTOR * poll
            due_at = tx.now + max(poll, min(delay, _IDLE))
            airflows.release_following(tx, lease, due_at=due_at, **progress)
            tx.wake(Work.FOLLOW, due_at)
        return False

    def _poll(self, lease: FollowerLease, topics: Collection[str], now: datetime) -> dict[str, datetime]:
        """Makes one poll, and returns the progress to store. That is empty if Airflow did not answer."""
        since = lease.read_until - OVERLAP
        changes = self._airflow.client.changed_runs(since, None if topics else RUN_PREFIX)
        if isinstance(changes, Unavailable):
            log.warning("follow_failed", airflow=self._name, cause=changes.cause)
            return {}
        apply_runs(self._rt, self._airflow, changes.runs, now)
        progress = {}
        if self._upstreams.poll(topics, changes.runs, since):
            progress["read_until"] = changes.as_of
        if now - lease.audited_at >= AUDIT_EVERY and self._audit(changes.as_of):
            progress["audited_at"] = now
        self._finish_cancelling()
        self._tasks.poll()
        return progress

    def _audit(self, read_until: datetime) -> bool:
        """Accounts for every launched run, and returns False if Airflow did not answer.

        A run that is in no listing is read by itself, which shows whether it was deleted.
        """
        with self._rt.db.read() as tx:
            launched = [each for each in launches.unfinished(tx, self._name) if each.state is State.LAUNCHED]
        active = self._airflow.client.active_runs(RUN_PREFIX) if launched else []
        if isinstance(active, Unavailable):
            return False
        apply_runs(self._rt, self._airflow, active, tx.now)
        unlisted = _absent_from(active, launched)
        # Most unlisted runs have simply ended, nearly always since the last poll. One listing shows that for
        # all of them, and a second that goes further back catches most of the rest.
        for since in (read_until - OVERLAP, tx.now - CLOCK_MARGIN):
            if len(unlisted) <= _FEW_RUNS:
                break
            ended = self._airflow.client.changed_runs(since, RUN_PREFIX)
            if not isinstance(ended, Unavailable):
                apply_runs(self._rt, self._airflow, ended.runs, tx.now)
                unlisted = _absent_from(ended.runs, unlisted)
        for decision in unlisted[:_MAX_SINGLE_READS]:
            if isinstance(read_run(self._rt, self._airflow, decision), Unavailable):
                return False
        self._note_paused_dags([each for each in launched if each.planned_run.state == "queued"], tx.now)
        return True

    def _note_paused_dags(self, queued: Sequence[Decision], now: datetime) -> None:
        """Notes on decisions whose runs have stayed queued that their DAG is paused, or no longer is."""
        stuck = [each for each in queued if now - (each.planned_run.sent_at or now) >= AUDIT_EVERY / 2]
        self._airflow.fetch({("dag", each.planned_run.dag) for each in stuck})
        dags = {each.planned_run.dag: self._airflow.cached(("dag", each.planned_run.dag)) for each in stuck}
        paused = {name: dag.paused for name, dag in dags.items() if isinstance(dag, Dag)}
        ids = [
            each.id
            for each in stuck
            if each.planned_run.dag in paused
            and run_outcome.apply_dag_pause(each, paused[each.planned_run.dag], now) is not each
        ]
        _change_launched(
            self._rt,
            ids,
            lambda each, at: run_outcome.apply_dag_pause(each, paused[each.planned_run.dag], at),
        )

    def _finish_cancelling(self) -> None:
        """Stops the runs that someone has cancelled but that are still unfinished."""
        with self._rt.db.read() as tx:
            cancelling = launches.cancelling(tx, self._name)
        for decision in cancelling:
            stop_run(self._rt, self._airflow, decision)


def _absent_from(runs: Sequence[Run], launched: Sequence[Decision]) -> list[Decision]:
    """Returns the decisions whose runs are not among `runs`."""
    listed = {(run.dag, run.run_id) for run in runs}
    return [each for each in launched if each.planned_run.key not in listed]


def apply_runs(rt: Runtime, airflow: AirflowConnection, runs: Sequence[Run], read_at: datetime) -> None:
    """Updates decisions from runs as they stood at `read_at`. Runs that dagcue did not launch are ignored."""
    ours = [run for run in runs if run.run_id.startswith(RUN_PREFIX)]
    for chunk in chunked(ours, _BATCH):
        batch = {(run.dag, run.run_id): run for run in chunk}
        with rt.db.read() as tx:
            known = launches.of_runs(tx, airflow.settings.name, [run_id for _, run_id in batch])
        pairs = ((each, batch.get(each.planned_run.key)) for each in known)
        changed_runs = {
            each.id: run for each, run in pairs if run and run_outcome.has_changed(each, run, tx.now)
        }
        if changed_runs:
            changed = [each for each in known if each.id in changed_runs]
            failures = read_ended_runs_tasks(rt, airflow, [(each, changed_runs[each.id]) for each in changed])
            _save_run_changes(
                rt, changed, changed_runs, _find_empty_runs(airflow, changed_runs.values()), failures, read_at
            )


def _find_empty_runs(airflow: AirflowConnection, runs: Collection[Run]) -> set[Run]:
    """Returns the runs that Airflow marked as successful without running any task."""
    suspects = [
        run
        for run in runs
        if run.state == "success" and run.logical_date and run.started_at and run.ended_at
        if run.ended_at - run.started_at < _SUSPICIOUSLY_SHORT
    ]
    tasks = airflow.client.tasks([(run.dag, run.run_id) for run in suspects]) if suspects else []
    if isinstance(tasks, Unavailable):
        return set()
    with_tasks = {(task.dag, task.run_id) for task in tasks}
    return {run for run in suspects if (run.dag, run.run_id) not in with_tasks}


def _save_run_changes(
    rt: Runtime,
    changed: Sequence[Decision],
    runs: dict[int, Run],
    empty: set[Run],
    failures: dict[int, str],
    read_at: datetime,
) -> None:
    """Stores what the changed runs mean for their decisions. `runs` and `failures` are by decision id."""
    with rt.db.write(Lock.SLOTS, queue=True) as tx:
        current = [
            each
            for each in decisions.lock_again(tx, changed).values()
            if run_outcome.is_followed(each, tx.now)
        ]
        stored = rules.named(tx, (each.rule for each in current))
        decided = rules_as_decided(tx, current, stored)
        changes = []
        for before in current:
            run = runs[before.id]
            if run in empty:
                changes.append((before, run_outcome.fail_as_empty(before, run, tx.now)))
                continue
            after = run_outcome.apply_run(before, run, decided[before.id].launch, read_at, tx.now)
            if after is not before:
                changes.append((before, after))
        save(rt, tx, changes, Preloaded(stored, failures))


def _change_launched(
    rt: Runtime, ids: Sequence[int], change: Callable[[Decision, datetime], Decision]
) -> None:
    """Locks the decisions, and applies `change` to those that are still launched."""
    for batch in chunked(ids, _BATCH):
        with rt.db.write(Lock.SLOTS) as tx:
            current = decisions.by_id(tx, batch, lock=True).values()
            save(rt, tx, [(each, change(each, tx.now)) for each in current if each.state is State.LAUNCHED])


def read_run(rt: Runtime, airflow: AirflowConnection, decision: Decision) -> Run | Absent | Unavailable:
    """Reads one decision's run and updates the decision. Only this GET can show that a run was deleted."""
    read_at = rt.db.now()
    run = airflow.client.run(*decision.planned_run.key)
    if isinstance(run, Run):
        apply_runs(rt, airflow, [run], read_at)
    elif isinstance(run, Absent) and decision.state is State.LAUNCHED:
        _change_launched(rt, [decision.id], run_outcome.fail_as_deleted)
    return run


def stop_run(rt: Runtime, airflow: AirflowConnection, decision: Decision) -> None:
    """Asks Airflow to fail a decision's run, and updates the decision.

    A run that has ended in the meantime is left as it is, and the decision takes its outcome.
    """
    run = airflow.client.fail_run(*decision.planned_run.key)
    if isinstance(run, Run):
        apply_runs(rt, airflow, [run], rt.db.now())
    elif isinstance(run, Absent):
        _change_launched(rt, [decision.id], run_outcome.fail_as_deleted)
