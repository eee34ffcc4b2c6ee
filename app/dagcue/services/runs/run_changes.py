"""Stores what has become of runs in their decisions."""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

import structlog
from more_itertools import chunked

from dagcue.core.airflow import Absent, Run, Unavailable
from dagcue.core.decisions import run_outcome
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.run_ids import RUN_PREFIX
from dagcue.core.errors import ServiceUnavailable
from dagcue.core.states import State
from dagcue.gateways.airflow.connection import AirflowConnection
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.alerts.tasks import read_ended_runs_tasks, wants_task_alerts
from dagcue.services.decisions.rule_versions import rules_as_decided
from dagcue.services.decisions.transitions import save, set_aside
from dagcue.services.runs.dag_jobs import RunReading
from dagcue.services.runtime.known_items import run_each
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions, launches, rules
from dagcue.store.database import Lock, Transaction

log = structlog.get_logger()

_BATCH = 500


class _Change(NamedTuple):
    """A decision, and a reading of its run that differs from what it has recorded."""

    decision: Decision
    run: Run
    read_at: datetime


def apply_without_calls(
    rt: Runtime, airflow: AirflowConnection, readings: Iterable[RunReading]
) -> list[RunReading]:
    """Updates the decisions that need no listing of tasks. Returns the readings left for `apply_readings`."""
    changes = _find_changes(rt, airflow, readings)
    watched = _rules_with_task_alerts(rt, {each.decision.rule for each in changes if _has_ended(each.run)})
    plain, rest = [], []
    for each in changes:
        has_task_alerts = _has_ended(each.run) and each.decision.rule in watched
        if each.run.state == "failed" or run_outcome.may_be_empty(each.run) or has_task_alerts:
            rest.append(RunReading(each.run, each.read_at))
        else:
            plain.append(each)
    _store(rt, plain, set(), {})
    return rest


def apply_readings(rt: Runtime, airflow: AirflowConnection, readings: Iterable[RunReading]) -> bool:
    """Updates decisions from their runs, and reads the tasks of those that need it.

    Returns False if Airflow did not list the tasks of some run, which must then be applied again.
    """
    complete = [
        _apply_with_tasks(rt, airflow, batch)
        for batch in chunked(_find_changes(rt, airflow, readings), _BATCH)
    ]
    return all(complete)


def _find_changes(rt: Runtime, airflow: AirflowConnection, readings: Iterable[RunReading]) -> list[_Change]:
    """Pairs the runs that have changed with their decisions. Runs that dagcue did not launch are ignored."""
    changes = []
    for chunk in chunked((each for each in readings if each.run.run_id.startswith(RUN_PREFIX)), _BATCH):
        batch = {(each.run.dag, each.run.run_id): each for each in chunk}
        with rt.db.read() as tx:
            known = launches.of_runs(tx, airflow.settings.name, [run_id for _, run_id in batch])
        for decision in known:
            reading = batch.get(decision.planned_run.key)
            if reading and run_outcome.has_changed(decision, reading.run, tx.now):
                changes.append(_Change(decision, *reading))
    return changes


def _rules_with_task_alerts(rt: Runtime, names: set[str]) -> set[str]:
    try:
        with rt.db.read() as tx:
            return {name for name, stored in rules.named(tx, names).items() if wants_task_alerts(rt, stored)}
    except ServiceUnavailable:
        raise
    except Exception:
        # `apply_readings` will find the rule at fault, and set only its decisions aside.
        return names


def _has_ended(run: Run) -> bool:
    return run.state in ("success", "failed")


def _apply_with_tasks(rt: Runtime, airflow: AirflowConnection, changes: Sequence[_Change]) -> bool:
    """Does the work of `apply_readings` for one batch. If reading raises, it tries each change alone."""
    suspects = {each.run for each in changes if run_outcome.may_be_empty(each.run)}
    try:
        empty = _find_empty_runs(airflow, suspects)
        known = [each for each in changes if not isinstance(empty, Unavailable) or each.run not in suspects]
        failures = read_ended_runs_tasks(rt, airflow, [(each.decision, each.run) for each in known])
    except ServiceUnavailable:
        raise
    except Exception:
        if len(changes) > 1:
            complete = [_apply_with_tasks(rt, airflow, [each]) for each in changes]
            return all(complete)
        log.exception("follow_failed", decision=changes[0].decision.id)
        with rt.db.write(Lock.SLOTS) as tx:
            _set_aside(rt, tx, changes[0].decision)
        return True
    if not isinstance(empty, Unavailable):
        _store(rt, known, empty, failures)
        return True
    _store(rt, known, set(), failures)
    unverified = [each.decision for each in changes if each.run in suspects]
    change_launched(rt, unverified, lambda each, now: run_outcome.await_tasks(each, empty.cause, now))
    return False


def _find_empty_runs(airflow: AirflowConnection, suspects: Collection[Run]) -> set[Run] | Unavailable:
    """Returns the runs that Airflow marked as successful without running any task."""
    tasks = airflow.client.tasks([(run.dag, run.run_id) for run in suspects]) if suspects else []
    if isinstance(tasks, Unavailable):
        return tasks
    with_tasks = {(task.dag, task.run_id) for task in tasks}
    return {run for run in suspects if (run.dag, run.run_id) not in with_tasks}


def _store(rt: Runtime, changes: Sequence[_Change], empty: set[Run], failures: dict[int, str]) -> None:
    """Stores what the changed runs mean for their decisions. `failures` is by decision id."""

    def store(tx: Transaction, batch: Sequence[_Change]) -> None:
        by_id = {each.decision.id: each for each in batch}
        locked = decisions.lock_again(tx, (each.decision for each in batch)).values()
        current = [each for each in locked if run_outcome.is_followed(each, tx.now)]
        stored = rules.named(tx, (each.rule for each in current))
        decided = rules_as_decided(tx, current, stored)
        pairs = []
        for before in current:
            _, run, read_at = by_id[before.id]
            if run in empty:
                after = run_outcome.fail_as_empty(before, run, tx.now)
            else:
                after = run_outcome.apply_run(before, run, decided[before.id].planned_launch, read_at, tx.now)
            if after is not before:
                pairs.append((before, after))
        save(rt, tx, pairs, Preloaded(stored, failures))

    run_each(rt, "follow", changes, store, lambda tx, each: _set_aside(rt, tx, each.decision), Lock.SLOTS)


def change_launched(
    rt: Runtime, earlier: Sequence[Decision], change: Callable[[Decision, datetime], Decision]
) -> None:
    """Locks decisions that were read earlier, and applies `change` to those that are still launched."""

    def store(tx: Transaction, batch: Sequence[Decision]) -> None:
        launched = [each for each in decisions.lock_again(tx, batch).values() if each.state is State.LAUNCHED]
        pairs = [(each, change(each, tx.now)) for each in launched]
        save(rt, tx, [(before, after) for before, after in pairs if after != before])

    run_each(rt, "follow", earlier, store, partial(_set_aside, rt), Lock.SLOTS)


def _set_aside(rt: Runtime, tx: Transaction, earlier: Decision) -> None:
    """Shows on a decision that following it raised an exception. The next audit tries it again."""
    current = decisions.lock_again(tx, [earlier])[earlier.id]
    set_aside(rt, tx, current, run_outcome.note_error(current, tx.now))


def read_run(rt: Runtime, airflow: AirflowConnection, decision: Decision) -> Run | Absent | Unavailable:
    """Reads one decision's run and updates the decision. Only this GET can show that a run was deleted."""
    read_at = rt.db.now()
    run = airflow.client.run(*decision.planned_run.key)
    if isinstance(run, Run):
        apply_readings(rt, airflow, [RunReading(run, read_at)])
    elif isinstance(run, Absent) and decision.state is State.LAUNCHED:
        change_launched(rt, [decision], run_outcome.fail_as_deleted)
    return run


def stop_run(rt: Runtime, airflow: AirflowConnection, decision: Decision) -> Run | Absent | Unavailable:
    """Asks Airflow to fail a decision's run, and updates the decision.

    A run that has ended in the meantime is left as it is, and the decision takes its outcome.
    """
    run = airflow.client.fail_run(*decision.planned_run.key)
    if isinstance(run, Run):
        apply_readings(rt, airflow, [RunReading(run, rt.db.now())])
    elif isinstance(run, Absent):
        change_launched(rt, [decision], run_outcome.fail_as_deleted)
    return run
