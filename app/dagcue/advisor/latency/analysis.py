"""Turns a latency summary into findings: the largest stage, the cost of XComs, and what was not measured."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from statistics import median

from dagcue.advisor.doctor import dagcue_reader
from dagcue.advisor.doctor.checks.xcom import large_fix
from dagcue.advisor.doctor.formatting import format_duration, format_size, unchecked, unchecked_among
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.xcoms import LARGE_BYTES, NOTABLE_BYTES, XComUsage
from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.latency.remedies import remedy, settings_of
from dagcue.advisor.latency.sample import Sample
from dagcue.advisor.latency.stages import TASK_STAGES, TITLES, Stage
from dagcue.advisor.latency.summary import Summary
from dagcue.core.text import pluralise

# These stages depend on the data or on the task's own work, so tuning Airflow cannot shorten them.
_NOT_OVERHEAD = (Stage.DAGCUE_WAIT, Stage.RUNNING, Stage.EARLIER_TRIES)
_NOTABLE_SHARE = 0.2


def analyse(sample: Sample, summary: Summary) -> Iterator[Finding]:
    """Yields the findings for a sample and its summary."""
    yield from unchecked_among("run", sample.left_out, "The figures leave it out.")
    if not summary.stages:
        return
    ranked = sorted(summary.stages, key=lambda stage: -summary.stages[stage].per_run)
    yield _stage_finding("largest_stage", "The largest stage", ranked[0], sample, summary)
    overhead = next((stage for stage in ranked if stage not in _NOT_OVERHEAD), ranked[0])
    if overhead is not ranked[0] and summary.stages[overhead].per_run >= max(1, summary.per_run / 20):
        yield _stage_finding(
            "largest_overhead", "The largest stage that tuning can shorten", overhead, sample, summary
        )
    yield from _check_xcoms(sample, summary)
    yield from _report_missing_stages(sample, summary)


def _stage_finding(code: str, subject: str, stage: Stage, sample: Sample, summary: Summary) -> Finding:
    """Returns a finding that names a stage, the task that spends longest in it, and how to shorten it."""
    seconds, config = summary.stages[stage].per_run, sample.capacity.config
    message = (
        f'{subject} is "{TITLES[stage]}": {format_duration(seconds)} '
        f"of a typical run's {format_duration(summary.per_run)}."
    )
    details = {
        "stage": stage.value,
        "seconds": seconds,
        "settings": [*map(config.label, settings_of(stage, config))],
    }
    spent: dict[tuple[str, str], float] = defaultdict(float)
    for interval in (interval for timing in sample.timings for interval in timing.path):
        if interval.stage is stage and interval.task:
            spent[interval.task.task, interval.task.pool] += interval.seconds
    if spent:
        task, pool = max(spent, key=lambda key: spent[key])
        waits_for_limits = stage in (Stage.SCHEDULED_TO_QUEUED, Stage.UPSTREAM_TO_QUEUED)
        details["task"] = task
        if waits_for_limits:
            details["pool"] = pool
            message += f" Task {task}, in pool {pool}, spends the most time in it."
        else:
            message += f" Task {task} spends the most time in it."
    return Finding(code, Severity.ADVICE, message, remedy(stage, sample), details)


def _check_xcoms(sample: Sample, summary: Summary) -> Iterator[Finding]:
    """Reports large XComs, and blames them only if moving them takes a notable share of the time."""
    yield from unchecked_among("the XComs of run", sample.xcoms)
    usages = [usage for usage in sample.xcoms.values() if isinstance(usage, XComUsage)]
    gap = next((usage.gap for usage in usages if usage.gap), None)
    if gap:
        yield unchecked("the size of some XComs", gap, "The size shown is a lower bound.")
    values = [value for usage in usages for value in usage.measured]
    if not values or (summary.xcom_bytes or 0) < LARGE_BYTES:
        return
    largest = max(values, key=lambda value: value.size)
    # Double the time, since each value is written once and read at least once. Small values are left out,
    # because their time is the overhead of the request.
    cost = 2 * median(
        sum(value.seconds for value in usage.measured if value.size >= NOTABLE_BYTES) for usage in usages
    )
    in_tasks = sum(figures.per_run for stage, figures in summary.stages.items() if stage in TASK_STAGES)
    running = summary.stages[Stage.RUNNING].per_run if Stage.RUNNING in summary.stages else 0
    message = (
        f"A run passes {format_size(summary.xcom_bytes or 0)} through XCom; the largest "
        f"value is {largest.key} of task "
        f"{largest.task}, at {format_size(largest.size)}. At the speed that Airflow "
        "served them just now, "
        f"writing and reading them takes {format_duration(cost)}, "
        f"against {format_duration(in_tasks)} for the run's tasks."
    )
    details = {
        "task": largest.task,
        "key": largest.key,
        "bytes": summary.xcom_bytes,
        "seconds": round(cost, 3),
    }
    fix = large_fix(sample.capacity.config)
    # Tasks read and write XComs while they run, so the cost cannot exceed the time spent running.
    if min(cost, running) >= max(1, _NOTABLE_SHARE * in_tasks):
        yield Finding("xcom_slow", Severity.WARNING, message, fix, details)
    else:
        message += " That burdens the database, but is too little to blame for the time."
        yield Finding("xcom_large", Severity.ADVICE, message, fix, details)


def missing_stages(sample: Sample, summary: Summary) -> dict[Stage, str]:
    """Returns the reason why each expected stage has no samples."""
    causes = dict.fromkeys((Stage.DAGCUE_WAIT, Stage.DAGCUE_LAUNCH), sample.no_launches)
    if sample.is_2:
        causes[Stage.RUN_QUEUED] = f"the API of Airflow {sample.version} does not say when a run was queued"
        unrecorded = f"Airflow {sample.version} does not record when a task was scheduled"
        causes |= dict.fromkeys((Stage.UPSTREAM_TO_SCHEDULED, Stage.SCHEDULED_TO_QUEUED), unrecorded)
    if isinstance(graph := sample.details.graph, Unread):
        first = Stage.UPSTREAM_TO_QUEUED if sample.is_2 else Stage.UPSTREAM_TO_SCHEDULED
        causes[first] = f"the order of the DAG's tasks is unknown: {graph.cause}"
    expected = [
        stage
        for stage in Stage
        if stage in causes or stage not in (Stage.UPSTREAM_TO_QUEUED, Stage.EARLIER_TRIES)
    ]
    otherwise = f"nothing passed through it in {pluralise(summary.runs, 'run')}"
    return {stage: causes.get(stage, otherwise) for stage in expected if stage not in summary.stages}


def _report_missing_stages(sample: Sample, summary: Summary) -> Iterator[Finding]:
    """Reports the stages that have no samples, with one finding for each reason."""
    by_cause = defaultdict(list)
    for stage, cause in missing_stages(sample, summary).items():
        by_cause[cause].append(stage)
    for cause, stages in by_cause.items():
        if Stage.DAGCUE_WAIT in stages and sample.has_dagcue_runs:
            fix = dagcue_reader.ACCESS_FIX
        elif sample.is_2 and Stage.SCHEDULED_TO_QUEUED in stages:
            fix = f'Read "{TITLES[Stage.UPSTREAM_TO_QUEUED]}", which is their sum.'
        else:
            fix = "Nothing to do: the other stages are not affected."
        yield unchecked(", ".join(f'"{TITLES[stage]}"' for stage in stages), cause, fix)


def nothing_to_measure(sample: Sample, after: datetime | None, *, unsaved: bool) -> Finding:
    """Returns the finding for a sample with no timed run. `unsaved` says that `--save` was skipped."""
    since = f" that started after {after.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if after else ""
    cause = "no run could be timed" if sample.left_out or sample.timings else f"it has no finished run{since}"
    fix = "Run this again once some runs have ended."
    if unsaved:
        fix += " Nothing was saved."
    return unchecked(f"the latency of {sample.details.dag.id}", cause, fix)
