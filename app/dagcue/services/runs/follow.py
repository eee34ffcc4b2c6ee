"""Reads one Airflow's runs in batches: ours to their end, and those that rules wait on."""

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

# How far Airflow's clock may be from ours while we have had no reason to read it.
CLOCK_MARGIN = timedelta(minutes=2)
# Airflow stamps a change before it commits it, so each listing goes back over the end of the last.
OVERLAP = timedelta(seconds=3)
# How often every unfinished run is accounted for, which finds a deleted one and any change that was missed.
AUDIT_EVERY = timedelta(seconds=30)
# With only ended runs to watch for a clear, Airflow is asked this many times less often.
QUIET = 8
_IDLE = timedelta(seconds=30)
# A success that took less than this is checked for having had no task at all.
_INSTANT = timedelta(seconds=1)
_BATCH = 500
_MAX_LOOKS = 200


class Follower:
    def __init__(self, rt: Runtime, airflow: AirflowConnection, leases: Leases) -> None:
        self._leases = leases
        self._rt, self._airflow, self._name = rt, airflow, airflow.settings.name
        self._watcher = UpstreamPoller(rt, airflow)
        self._tasks = TaskWatcher(rt, airflow)
        self._failures = 0

    def step(self) -> bool:
        with self._rt.db.write(Lock.SLOTS) as tx:
            until = tx.now + self._rt.settings.lease
            lease = airflows.claim_following(tx, self._name, until)
            if lease is None:
                return False
            watched = self._watcher.topics(tx)
            busy = bool(watched) or launches.has_unfinished(tx, self._name)
            if not (busy or launches.has_ended_since(tx, self._name, tx.now - run_outcome.FOLLOW_FOR)):
                idle = {"due_at": tx.now + _IDLE, "read_until": tx.now - CLOCK_MARGIN}
                airflows.release_following(tx, lease, **idle)
                return False
        self._leases.hold(lease.claim, until)
        try:
            progress = self._read(lease, watched, tx.now)
        finally:
            self._leases.release(lease.claim)
        self._failures = 0 if progress else self._failures + 1
        with self._rt.db.write(Lock.SLOTS) as tx:
            # Under this lock, a launch is either seen here or brings the next reading forward itself.
            busy = bool(watched) or launches.has_unfinished(tx, self._name)
            poll = self._airflow.settings.poll
            delay = backoff(self._failures + 1, 16 * poll, first=poll) if busy else QUIET * poll
            due_at = tx.now + max(poll, min(delay, _IDLE))
            airflows.release_following(tx, lease, due_at=due_at, **progress)
            tx.wake(Work.FOLLOW, due_at)
        return False

    def _read(self, lease: FollowerLease, watched: Collection[str], now: datetime) -> dict[str, datetime]:
        """What to store of how far it got; nothing if Airflow did not answer."""
        since = lease.read_until - OVERLAP
        changes = self._airflow.client.changed_runs(since, None if watched else RUN_PREFIX)
        if isinstance(changes, Unavailable):
            log.warning("follow_failed", airflow=self._name, cause=changes.cause)
            return {}
        apply_runs(self._rt, self._airflow, changes.runs, now)
        progress = {"read_until": changes.as_of} if self._watcher.watch(watched, changes.runs, since) else {}
        if now - lease.audited_at >= AUDIT_EVERY and self._audit(changes.as_of):
            progress["audited_at"] = now
        self._finish_cancelling()
        self._tasks.watch()
        return progress

    def _audit(self, read_until: datetime) -> bool:
        with self._rt.db.read() as tx:
            launched = [each for each in launches.unfinished(tx, self._name) if each.state is State.LAUNCHED]
        active = self._airflow.client.active_runs(RUN_PREFIX) if launched else []
        if isinstance(active, Unavailable):
            return False
        apply_runs(self._rt, self._airflow, active, tx.now)
        unlisted = _absent_from(active, launched)
        # Most of those have simply ended, nearly always since the last reading. A listing shows that for all.
        for since in (read_until - OVERLAP, tx.now - CLOCK_MARGIN):
            ended = self._airflow.client.changed_runs(since, RUN_PREFIX) if len(unlisted) > 5 else None
            if ended and not isinstance(ended, Unavailable):
                apply_runs(self._rt, self._airflow, ended.runs, tx.now)
                unlisted = _absent_from(ended.runs, unlisted)
        for decision in unlisted[:_MAX_LOOKS]:
            if isinstance(read_run(self._rt, self._airflow, decision), Unavailable):
                return False
        self._mark_parked([each for each in launched if each.planned_run.state == "queued"], tx.now)
        return True

    def _mark_parked(self, queued: Sequence[Decision], now: datetime) -> None:
        stuck = [each for each in queued if now - (each.planned_run.sent_at or now) >= AUDIT_EVERY / 2]
        self._airflow.learn({("dag", each.planned_run.dag) for each in stuck})
        dags = {
            each.planned_run.dag: self._airflow.last_known(("dag", each.planned_run.dag)) for each in stuck
        }
        paused = {name: dag.paused for name, dag in dags.items() if isinstance(dag, Dag)}
        ids = [
            each.id
            for each in stuck
            if each.planned_run.dag in paused
            and run_outcome.apply_dag_pause(each, paused[each.planned_run.dag], now) is not each
        ]
        _change(
            self._rt,
            ids,
            lambda each, at: run_outcome.apply_dag_pause(each, paused[each.planned_run.dag], at),
        )

    def _finish_cancelling(self) -> None:
        with self._rt.db.read() as tx:
            cancelling = launches.cancelling(tx, self._name)
        for decision in cancelling:
            stop_run(self._rt, self._airflow, decision)


def _absent_from(runs: Sequence[Run], launched: Sequence[Decision]) -> list[Decision]:
    listed = {(run.dag, run.run_id) for run in runs}
    return [each for each in launched if each.planned_run.key not in listed]


def apply_runs(rt: Runtime, airflow: AirflowConnection, runs: Sequence[Run], read_at: datetime) -> None:
    """Takes runs as they stood at `read_at`, ours or not."""
    ours = [run for run in runs if run.run_id.startswith(RUN_PREFIX)]
    for some in chunked(ours, _BATCH):
        batch = {(run.dag, run.run_id): run for run in some}
        with rt.db.read() as tx:
            known = launches.of_runs(tx, airflow.settings.name, [run_id for _, run_id in batch])
        pairs = ((each, batch.get(each.planned_run.key)) for each in known)
        news = {each.id: run for each, run in pairs if run and run_outcome.has_changed(each, run, tx.now)}
        if news:
            moved = [each for each in known if each.id in news]
            failures = read_ended_runs_tasks(rt, airflow, [(each, news[each.id]) for each in moved])
            _apply(rt, moved, news, _without_tasks(airflow, news.values()), failures, read_at)


def _without_tasks(airflow: AirflowConnection, runs: Collection[Run]) -> set[Run]:
    suspects = [
        run
        for run in runs
        if run.state == "success" and run.logical_date and run.started_at and run.ended_at
        if run.ended_at - run.started_at < _INSTANT
    ]
    tasks = airflow.client.tasks([(run.dag, run.run_id) for run in suspects]) if suspects else []
    if isinstance(tasks, Unavailable):
        return set()
    worked = {(task.dag, task.run_id) for task in tasks}
    return {run for run in suspects if (run.dag, run.run_id) not in worked}


def _apply(
    rt: Runtime,
    moved: Sequence[Decision],
    runs: dict[int, Run],
    empty: set[Run],
    failures: dict[int, str],
    read_at: datetime,
) -> None:
    with rt.db.write(Lock.SLOTS, queue=True) as tx:
        current = [
            each for each in decisions.lock_again(tx, moved).values() if run_outcome.is_followed(each, tx.now)
        ]
        stored = rules.named(tx, (each.rule for each in current))
        decided = rules_as_decided(tx, current, stored)
        changes = []
        for before in current:
            run = runs[before.id]
            if run in empty:
                changes.append((before, run_outcome.fail_as_empty(before, run, tx.now)))
            elif (
                after := run_outcome.apply_run(before, run, decided[before.id].launch, read_at, tx.now)
            ) is not before:
                changes.append((before, after))
        save(rt, tx, changes, Preloaded(stored, failures))


def _change(rt: Runtime, ids: Sequence[int], change: Callable[[Decision, datetime], Decision]) -> None:
    """Changes those that are still launched."""
    for batch in chunked(ids, _BATCH):
        with rt.db.write(Lock.SLOTS) as tx:
            current = decisions.by_id(tx, batch, lock=True).values()
            save(rt, tx, [(each, change(each, tx.now)) for each in current if each.state is State.LAUNCHED])


def read_run(rt: Runtime, airflow: AirflowConnection, decision: Decision) -> Run | Absent | Unavailable:
    """Reads one decision's run by its own GET, which alone can show that it was deleted."""
    read_at = rt.db.now()
    run = airflow.client.run(*decision.planned_run.key)
    if isinstance(run, Run):
        apply_runs(rt, airflow, [run], read_at)
    elif isinstance(run, Absent) and decision.state is State.LAUNCHED:
        _change(rt, [decision.id], run_outcome.fail_as_deleted)
    return run


def stop_run(rt: Runtime, airflow: AirflowConnection, decision: Decision) -> None:
    """A run that has ended in the meantime is left as it is, and its decision follows it."""
    run = airflow.client.fail_run(*decision.planned_run.key)
    if isinstance(run, Run):
        apply_runs(rt, airflow, [run], rt.db.now())
    elif isinstance(run, Absent):
        _change(rt, [decision.id], run_outcome.fail_as_deleted)
