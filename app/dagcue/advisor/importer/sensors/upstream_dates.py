"""Finds the upstream runs that an `ExternalTaskSensor` waits for, and the partitions that hold them.

A sensor's targets are a tuple for each sample run: the logical dates of the upstream runs that it needs.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice
from typing import Any

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.constants import call_or_unknown
from dagcue.advisor.importer.schedules.layout import Layout
from dagcue.advisor.importer.schedules.timing import Run, Timing
from dagcue.advisor.importer.translation import DagContext, Difference, non_empty
from dagcue.advisor.importer.values import Function, Task, Untranslatable, require_known
from dagcue.core.time.alignment import DATE_GRAINS, bounds, is_finer, same_date_in_zone
from dagcue.core.time.duration import format_duration
from dagcue.core.time.instant import DAY, format_instant
from dagcue.core.time.partition import Grain
from dagcue.core.time.timeline import Timeline

Targets = tuple[tuple[datetime, ...], ...]

_MAX_RUNS = 31
_LONGEST_DAY = timedelta(hours=25)


def targets_of(sensor: Task, context: DagContext) -> Targets:
    """Returns the logical dates that the sensor waits for in each sample run."""
    if (function := sensor.get("execution_date_fn")) is None:
        delta = require_known(sensor.get("execution_delta", timedelta()), timedelta, "execution_delta")
        results = [call_or_unknown(lambda at: at - delta, run.logical) for run in context.runs]
    else:
        known = require_known(function, Function, "execution_date_fn")
        results = [known.run([run.logical], _task_context(run)) for run in context.runs]
    rows = [each if isinstance(each, list) else [each] for each in results]
    if not all(row and all(map(_is_date, row)) for row in rows):
        message = "the dates that it waits for are known only by running the file"
        raise Untranslatable(message, Cause.UNKNOWN_VALUE)
    return tuple(tuple(each.astimezone(UTC) for each in row) for row in rows)


def _task_context(run: Run) -> dict[str, datetime]:
    """Returns the dates that Airflow passes to an `execution_date_fn` by name."""
    return {"data_interval_start": run.logical, "data_interval_end": run.interval_end}


def _is_date(value: Any) -> bool:
    return isinstance(value, datetime) and value.tzinfo is not None and 1970 < value.year < 2200


# Many sensors have the same schedule and the same delta, so the answers here are cached.
@lru_cache(maxsize=256)
def find_partitions(targets: Targets, layout: Layout) -> list[dict[str, Any]]:
    """Returns the `shift` and `each` of the conditions that together read all the targets."""
    for grain in (Grain.HOUR, Grain.DAY):
        if (shift := _shift_covered(targets, layout, grain)) is not None:
            return [non_empty(shift=shift) | {"each": grain.value}]
    if len(set(map(len, targets))) == 1 and len(targets[0]) <= _MAX_RUNS:
        shifts = [layout.shift_to(list(column)) for column in zip(*targets, strict=True)]
        if None not in shifts and len(set(shifts)) == len(shifts):
            return [non_empty(shift=shift) for shift in shifts]
    message = "the runs that it waits for are not each in a separate partition, a fixed number away"
    raise Untranslatable(message, Cause.DATES)


def _shift_covered(targets: Targets, layout: Layout, grain: Grain) -> int | None:
    """Returns the shift to a partition that has a target in each of its hours or days, if there is one."""
    timeline, parts = layout.timeline, Timeline(layout.timeline.zone, grain)
    if len(targets[0]) == 1 or not is_finer(grain, timeline.grain):
        return None
    shift = layout.shift_to([sorted(row)[len(row) // 2] for row in targets])
    if shift is None:
        return None
    for (_, partition), row in zip(layout.runs, targets, strict=True):
        covered = [parts.containing(_placed(each, parts)) for each in sorted(row)]
        if covered != timeline.parts(timeline.shift(partition, shift), grain):
            return None
    return shift


def _placed(logical: datetime, timeline: Timeline) -> datetime:
    """Returns the instant by which a `dag` condition places a run with this logical date."""
    return same_date_in_zone(logical, UTC, timeline.zone) if timeline.grain in DATE_GRAINS else logical


@lru_cache(maxsize=256)
def _windows(dates: tuple[datetime, ...], timeline: Timeline) -> list[tuple[datetime, datetime]]:
    return [_window(date, timeline) for date in dates]


def _window(target: datetime, timeline: Timeline) -> tuple[datetime, datetime]:
    """Returns the span of the logical dates that a condition cannot tell from the target."""
    start, end = bounds(timeline.containing(_placed(target, timeline)))
    if timeline.grain in DATE_GRAINS:
        return same_date_in_zone(start, timeline.zone, UTC), same_date_in_zone(end, timeline.zone, UTC)
    return start, end


def least_wait(dag: str, targets: Targets, context: DagContext) -> timedelta:
    """Returns the longest time from a tick until the last of its upstream runs can begin."""
    return _least_wait(_timing_of(dag, context), targets, context.layout)


def _timing_of(dag: str, context: DagContext) -> Timing | None:
    timing = context.timings.get(dag)
    return timing and timing.unbounded


@lru_cache(maxsize=256)
def _least_wait(upstream: Timing | None, targets: Targets, layout: Layout) -> timedelta:
    def begins(target: datetime) -> datetime:
        runs = _next_runs(upstream, target) if upstream else ()
        return runs[0].tick if runs and runs[0].logical == target else target

    return max(begins(max(row)) - run.tick for (run, _), row in zip(layout.runs, targets, strict=True))


def run_differences(
    dag: str, targets: Targets, each: str | None, context: DagContext
) -> Iterator[Difference]:
    """Yields the ways in which the conditions may accept other runs than the sensor did."""
    timeline = Timeline(context.layout.timeline.zone, Grain(each)) if each else context.layout.timeline
    dates = tuple(sorted({date for row in targets for date in (row[0], row[-1])}))
    windows = _windows(dates, timeline)
    widest = max(end - start for start, end in windows)
    span = str(timeline.grain) if timeline.grain is not Grain.TICK else f"tick, of up to {_length(widest)}"
    message = (
        f"It waited for the run of {dag} at one exact logical date. "
        f"The rule takes any run of {dag} in the same {span}."
    )
    fix = "If that DAG runs more often, the first run is enough: require them all, with min or each."
    if not (upstream := _timing_of(dag, context)):
        yield Difference(widest > _LONGEST_DAY, message, fix)
        return
    if any(_has_several_runs(upstream, *window) for window in windows):
        yield Difference(True, message, fix)
    if missing := [date for date in dates if not _has_run(upstream, date)]:
        how_often = "never has" if len(missing) == len(dates) else "does not always have"
        message = (
            f"It waits for a logical date that {dag} {how_often}, such as {format_instant(missing[0])}, "
            f"and then times out. The rule takes any run of {dag} in the same {span}."
        )
        yield Difference(True, message, "Check its execution_delta, and which run was meant.")


def _length(span: timedelta) -> str:
    return format_duration(span if span <= _LONGEST_DAY else round(span / DAY) * DAY)


# Many sensors wait for the same runs of one DAG.
@lru_cache(maxsize=65_536)
def _next_runs(upstream: Timing, logical: datetime) -> tuple[Run, ...]:
    """Returns the first two runs with this logical date or a later one."""
    return tuple(islice(upstream.runs_since(logical), 2))


def _has_run(upstream: Timing, logical: datetime) -> bool:
    return any(run.logical == logical for run in _next_runs(upstream, logical))


def _has_several_runs(upstream: Timing, start: datetime, end: datetime) -> bool:
    return sum(run.logical < end for run in _next_runs(upstream, start)) == 2
