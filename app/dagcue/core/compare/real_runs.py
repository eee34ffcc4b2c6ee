"""Works out what a DAG's real run did: whether and when it got past its sensors, and how long they took."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from more_itertools import map_reduce, takewhile_inclusive

from dagcue.core.airflow import Run, Task
from dagcue.core.compare.sensors import Sensors, is_marker


class RunOutcome(StrEnum):
    RAN = "ran"
    SKIPPED = "skipped"
    FAILED = "failed"
    WAITING = "waiting"
    # The run never tried a gate's sensor, so it says nothing about the gate.
    NOT_REACHED = "not_reached"


class _Ending(NamedTuple):
    outcome: RunOutcome
    at: datetime | None = None


_WAITING = _Ending(RunOutcome.WAITING)
_BY_STATE = {
    "success": RunOutcome.RAN,
    "skipped": RunOutcome.SKIPPED,
    "failed": RunOutcome.FAILED,
    "upstream_failed": RunOutcome.FAILED,
}


@dataclass(frozen=True)
class RealRun:
    run: Run
    outcome: RunOutcome
    # When it reached that outcome. For `ran` this is the time that stands for its launch.
    at: datetime | None
    # When its first sensor could begin. It is None if it has none, or none has begun.
    waiting_since: datetime | None = None
    # Each sensor's time from when it could begin to the end of its last try, added up.
    sensor_time: timedelta = timedelta()
    # The part of that in which it is known to have held a worker slot.
    slot_time: timedelta = timedelta()
    cleared: bool = False


def needs_tries(task: Task) -> bool:
    """Says whether a task instance has had tries that its own record no longer shows."""
    return task.try_number > 1 or (task.try_number == 1 and task.state is None)


def read_run(run: Run, sensors: Sensors, tries: Sequence[Task], now: datetime) -> RealRun:
    """Returns what a run first did, before any clear. `tries` has each try of each of `sensors.watched`."""
    present = [each for each in tries if each.state != "removed"]
    by_instance = map_reduce(sorted(present, key=attrgetter("try_number")), attrgetter("task", "map_index"))
    instances = map_reduce(
        (_first_pass(run, each) for each in by_instance.values()), lambda each: each[0].task
    )
    waits = [(name, each) for name in sensors.names for each in instances.get(name, ())]
    starts = [at for at in (run.started_at, *(each.started_at for each in present)) if at]
    cleared = any(_is_before_clear(run, each) for each in present)
    if sensors.for_gate and not any(each[-1].try_number for _, each in waits):
        return RealRun(run, RunOutcome.NOT_REACHED if run.ended_at else RunOutcome.WAITING, None)
    if not waits:
        return RealRun(run, *_start_of(run, min(starts, default=None)), cleared=cleared)
    endings = {name: _own_ending(name, sensors, instances) for name in sensors.names if name in instances}
    ending = _joint_ending(sensors, endings)
    if ending == _WAITING and run.ended_at:
        ending = _Ending(RunOutcome.FAILED if run.state == "failed" else RunOutcome.SKIPPED, run.ended_at)
    until = run.ended_at or now
    spans = [span for name, each in waits if (span := _wait_span(run, name, each, sensors, instances, until))]
    return RealRun(
        run,
        *ending,
        waiting_since=min((start for start, _ in spans), default=None),
        sensor_time=sum((end - start for start, end in spans), timedelta()),
        slot_time=sum((_slot_time(one, until) for _, each in waits for one in each), timedelta()),
        cleared=cleared,
    )


# The tries of each instance of each task. Only a mapped task has several instances.
_Instances = Mapping[str, Sequence[Sequence[Task]]]


def _is_before_clear(run: Run, one: Task) -> bool:
    """Says whether a try ended before the run's start, which a clear resets."""
    if one.ended_at is None:
        return False
    return one.ended_at < run.started_at if run.started_at else run.state == "queued"


def _first_pass(run: Run, tries: Sequence[Task]) -> list[Task]:
    """Returns an instance's tries up to its first outcome."""
    earliest = [each for each in tries if _is_before_clear(run, each)] or tries
    return list(takewhile_inclusive(lambda each: each.state not in ("success", "skipped"), earliest))


def _start_of(run: Run, started_at: datetime | None) -> _Ending:
    if started_at:
        return _Ending(RunOutcome.RAN, started_at)
    return _Ending(RunOutcome.FAILED, run.ended_at) if run.state == "failed" else _WAITING


def _own_ending(name: str, sensors: Sensors, instances: _Instances) -> _Ending:
    last_tries = [each[-1] for each in instances[name]]
    endings = [
        _Ending(_BY_STATE[t.state], t.ended_at) if t.state in _BY_STATE else _WAITING for t in last_tries
    ]
    ending = _join("all_success", endings)
    after = {each[-1].state for other in sensors.cut_off(name) for each in instances.get(other, ())}
    if ending.outcome is RunOutcome.RAN and after == {"skipped"}:
        return _Ending(RunOutcome.SKIPPED, ending.at)
    return ending


def _joint_ending(sensors: Sensors, own: Mapping[str, _Ending]) -> _Ending:
    """Follows the sensors' endings through the trigger rules of the markers and the tasks after them."""
    endings, first_tasks = dict(own), []
    for task in () if sensors.for_gate else sensors.graph.in_order:
        before = [endings[name] for name in sensors.graph.upstream[task.task] if name in endings]
        if not before or task.task in own:
            continue
        if is_marker(task):
            endings[task.task] = _join(task.trigger_rule, before)
        else:
            first_tasks.append(_join(task.trigger_rule, before))
    return _join("all_success", first_tasks or list(own.values()))


def _join(trigger_rule: str, endings: Sequence[_Ending]) -> _Ending:
    """Returns what a task with that trigger rule makes of the endings of the tasks before it."""
    by_outcome = map_reduce(endings, attrgetter("outcome"))

    def first(outcome: RunOutcome) -> _Ending:
        return _Ending(outcome, min((each.at for each in by_outcome[outcome] if each.at), default=None))

    is_waiting = RunOutcome.WAITING in by_outcome
    last_at = max((each.at for each in endings if each.at), default=None)
    if trigger_rule == "one_success" and RunOutcome.RAN in by_outcome:
        return first(RunOutcome.RAN)
    if is_waiting and trigger_rule in ("one_success", "all_done"):
        return _WAITING
    if trigger_rule == "all_done":
        return _Ending(RunOutcome.RAN, last_at)
    if RunOutcome.FAILED in by_outcome:
        return first(RunOutcome.FAILED)
    allows_skips = trigger_rule == "none_failed" or (
        trigger_rule == "none_failed_min_one_success" and (is_waiting or RunOutcome.RAN in by_outcome)
    )
    if RunOutcome.SKIPPED in by_outcome and not allows_skips:
        return first(RunOutcome.SKIPPED)
    return _WAITING if is_waiting else _Ending(RunOutcome.RAN, last_at)


def _wait_span(
    run: Run, name: str, tries: Sequence[Task], sensors: Sensors, instances: _Instances, until: datetime
) -> tuple[datetime, datetime] | None:
    """Returns when a sensor could begin and when it ended, or None if it never began.

    Its own start will not do, because Airflow resets that each time that it reschedules the sensor.
    """
    started_at = tries[0].started_at
    if started_at is None or not tries[-1].try_number:
        return None
    before = [each[-1] for other in sensors.graph.upstream.get(name, ()) for each in instances.get(other, ())]
    free_at = [at for at in (run.started_at, *(each.ended_at for each in before)) if at and at <= started_at]
    ended_at = tries[-1].ended_at if tries[-1].state in _BY_STATE else None
    return max(free_at, default=started_at), max(ended_at or until, started_at)


def _slot_time(one: Task, until: datetime) -> timedelta:
    """Returns a try's last stretch on a worker. That is all of it unless it was rescheduled or deferred."""
    ended_at = until if one.state == "running" else one.ended_at
    if one.started_at is None or ended_at is None:
        return timedelta()
    return max(ended_at - max(one.started_at, one.queued_at or one.started_at), timedelta())
