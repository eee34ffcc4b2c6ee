"""Names the largest stage, weighs XCom's part in it, and says what could not be measured."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from statistics import median

from dagcue.advisor.doctor import ledger
from dagcue.advisor.doctor.checks.xcom import large_fix
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.wording import size, span, unchecked, unchecked_among
from dagcue.advisor.doctor.xcoms import LARGE_BYTES, NOTABLE_BYTES, Volume
from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.latency.remedies import remedy, settings_of
from dagcue.advisor.latency.sample import Sample
from dagcue.advisor.latency.stages import OF_TASKS, TITLES, Stage
from dagcue.advisor.latency.summary import Summary
from dagcue.core.text import pluralise

# Time that is the data's or the task's own, and that no tuning of Airflow wins back.
_NOT_OVERHEAD = (Stage.DAGCUE_WAIT, Stage.RUNNING, Stage.EARLIER_TRIES)
_NOTABLE_SHARE = 0.2


def judge(sample: Sample, summary: Summary) -> Iterator[Finding]:
    yield from unchecked_among("run", sample.left_out, "The figures leave it out.")
    if not summary.stages:
        return
    ranked = sorted(summary.stages, key=lambda stage: -summary.stages[stage].per_run)
    yield _largest("largest_stage", "The largest stage", ranked[0], sample, summary)
    overhead = next((stage for stage in ranked if stage not in _NOT_OVERHEAD), ranked[0])
    if overhead is not ranked[0] and summary.stages[overhead].per_run >= max(1, summary.per_run / 20):
        yield _largest(
            "largest_overhead", "The largest stage that tuning can shorten", overhead, sample, summary
        )
    yield from _xcom(sample, summary)
    yield from _gaps(sample, summary)


def _largest(code: str, subject: str, stage: Stage, sample: Sample, summary: Summary) -> Finding:
    seconds, config = summary.stages[stage].per_run, sample.capacity.config
    message = f'{subject} is "{TITLES[stage]}": {span(seconds)} of a typical run\'s {span(summary.per_run)}.'
    details = {
        "stage": stage.value,
        "seconds": seconds,
        "settings": [*map(config.label, settings_of(stage, config))],
    }
    spent: dict[tuple[str, str], float] = defaultdict(float)
    for piece in (piece for timing in sample.timings for piece in timing.path):
        if piece.stage is stage and piece.task:
            spent[piece.task.task, piece.task.pool] += piece.seconds
    if spent:
        task, pool = max(spent, key=lambda it: spent[it])
        waits = stage in (Stage.SCHEDULED_TO_QUEUED, Stage.UPSTREAM_TO_QUEUED)
        message += f" Task {task}{f', in pool {pool},' * waits} has the most of it."
        details |= {"task": task} | ({"pool": pool} if waits else {})
    return Finding(code, Severity.ADVICE, message, remedy(stage, sample), details)


def _xcom(sample: Sample, summary: Summary) -> Iterator[Finding]:
    """Size alone is no evidence. The time that Airflow takes to move those bytes is."""
    yield from unchecked_among("the XComs of run", sample.xcoms)
    volumes = [volume for volume in sample.xcoms.values() if isinstance(volume, Volume)]
    gap = next((volume.gap for volume in volumes if volume.gap), None)
    if gap:
        yield unchecked("the size of some XComs", gap, "The size shown is the least that it can be.")
    values = [value for volume in volumes for value in volume.measured]
    if not values or (summary.xcom_bytes or 0) < LARGE_BYTES:
        return
    largest = max(values, key=lambda value: value.size)
    # Each value is written once and read at least once. A small one's time is the call's, not the value's.
    cost = 2 * median(
        sum(it.seconds for it in volume.measured if it.size >= NOTABLE_BYTES) for volume in volumes
    )
    in_tasks = sum(figures.per_run for stage, figures in summary.stages.items() if stage in OF_TASKS)
    running = summary.stages[Stage.RUNNING].per_run if Stage.RUNNING in summary.stages else 0
    message = (
        f"A run passes {size(summary.xcom_bytes or 0)} through XCom; the largest "
        f"value is {largest.key} of task "
        f"{largest.task}, at {size(largest.size)}. At the speed that Airflow "
        "served them just now, writing and "
        f"reading them takes {span(cost)}, against {span(in_tasks)} for the run's tasks."
    )
    details = {
        "task": largest.task,
        "key": largest.key,
        "bytes": summary.xcom_bytes,
        "seconds": round(cost, 3),
    }
    fix = large_fix(sample.capacity.config)
    # Tasks move XComs while they run, so these cannot have cost more than that stage took.
    if min(cost, running) >= max(1, _NOTABLE_SHARE * in_tasks):
        yield Finding("xcom_slow", Severity.WARNING, message, fix, details)
    else:
        message += " That burdens the database, but is too little to blame for the time."
        yield Finding("xcom_large", Severity.ADVICE, message, fix, details)


def gaps(sample: Sample, summary: Summary) -> dict[Stage, str]:
    """Why each stage that should have samples has none."""
    causes = dict.fromkeys((Stage.DAGCUE_WAIT, Stage.DAGCUE_LAUNCH), sample.no_launches)
    if sample.is_2:
        causes[Stage.RUN_QUEUED] = f"the API of Airflow {sample.version} does not say when a run was queued"
        unrecorded = f"Airflow {sample.version} does not record when a task was scheduled"
        causes |= dict.fromkeys((Stage.UPSTREAM_TO_SCHEDULED, Stage.SCHEDULED_TO_QUEUED), unrecorded)
    if isinstance(graph := sample.shape.graph, Unread):
        first = Stage.UPSTREAM_TO_QUEUED if sample.is_2 else Stage.UPSTREAM_TO_SCHEDULED
        causes[first] = f"the order of the DAG's tasks is unknown: {graph.cause}"
    expected = [
        stage
        for stage in Stage
        if stage in causes or stage not in (Stage.UPSTREAM_TO_QUEUED, Stage.EARLIER_TRIES)
    ]
    otherwise = f"nothing passed through it in {pluralise(summary.runs, 'run')}"
    return {stage: causes.get(stage, otherwise) for stage in expected if stage not in summary.stages}


def _gaps(sample: Sample, summary: Summary) -> Iterator[Finding]:
    by_cause = defaultdict(list)
    for stage, cause in gaps(sample, summary).items():
        by_cause[cause].append(stage)
    for cause, stages in by_cause.items():
        if Stage.DAGCUE_WAIT in stages and cause != Sample.no_launches:
            fix = ledger.FIX
        elif sample.is_2 and Stage.SCHEDULED_TO_QUEUED in stages:
            fix = f'Read "{TITLES[Stage.UPSTREAM_TO_QUEUED]}", which is their sum.'
        else:
            fix = "Nothing to do: the other stages stand without it."
        yield unchecked(", ".join(f'"{TITLES[stage]}"' for stage in stages), cause, fix)


def nothing_to_measure(sample: Sample, after: datetime | None, *, unsaved: bool) -> Finding:
    since = f" that started after {after.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if after else ""
    cause = "no run could be timed" if sample.left_out or sample.timings else f"it has no finished run{since}"
    fix = "Run this again once some runs have ended." + " Nothing was saved." * unsaved
    return unchecked(f"the latency of {sample.shape.dag.id}", cause, fix)
