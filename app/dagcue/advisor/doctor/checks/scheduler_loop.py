"""Checks the scheduler's batch sizes and idle sleep against its workload."""

import math
from collections import Counter
from collections.abc import Iterator

from dagcue.advisor.doctor.facts import Facts
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.settings import Reading
from dagcue.advisor.findings import Finding, Severity

# A scheduler loop takes about a second, so needing fewer loops than this is not worth reporting.
_MANY_LOOPS = 5
_LONG_SLEEP_SECONDS = 5


def check(facts: Facts) -> Iterator[Finding]:
    """Reports batch sizes that do not suit the number of tasks, runs or DAGs, and a long idle sleep."""
    config, schedulers = facts.config, facts.capacity.schedulers or 1
    batch, parallelism = config.get("max_tis_per_query"), config.get("parallelism")
    if batch and parallelism:
        yield from _check_batch_size(batch, parallelism.number, f"fill {parallelism}")
        # Only Airflow 2 asks for a batch no larger than parallelism. The default of 16 is always harmless.
        if facts.is_2 and batch.number > max(parallelism.number, 16) and parallelism.number > 0:
            message = (
                f"{batch} is above {parallelism}, which makes the scheduler's queries heavier for nothing."
            )
            yield _finding(batch, message, f"Lower {batch.label} to {parallelism.value}, or set it to 0.")
    if not isinstance(facts.activity, Unread):
        running = facts.activity.runs["running"].total
        work = f"look once at each of the {running:,} running runs"
        yield from _check_batch_size(
            config.get("max_dagruns_per_loop_to_schedule"), running / schedulers, work
        )
    schedules = Counter(dag.schedule for dag in facts.live_dags if dag.schedule and not dag.paused)
    for schedule, count in schedules.most_common():
        if schedule not in ("Dataset", "Asset"):
            work = f"create the runs of the {count:,} DAGs that share the schedule {schedule}"
            yield from _check_batch_size(
                config.get("max_dagruns_to_create_per_loop"), count / schedulers, work
            )
            break
    if (sleep := config.get("scheduler_idle_sleep_time")) and sleep.number >= _LONG_SLEEP_SECONDS:
        message = f"With {sleep}, an idle scheduler can add that many seconds before each task."
        yield _finding(sleep, message, f"Lower {sleep.label} to 1.")


def _check_batch_size(batch: Reading | None, amount: float, work: str) -> Iterator[Finding]:
    """Reports a batch size that needs many loops for `amount` items. `work` describes them in the message."""
    if batch and batch.number > 0 and (loops := math.ceil(amount / batch.number)) >= _MANY_LOOPS:
        fix = f"Raise {batch.label} towards {math.ceil(amount / 2)}, and watch the database's load."
        yield _finding(batch, f"With {batch}, the scheduler needs {loops} loops to {work}.", fix)


def _finding(setting: Reading, message: str, fix: str) -> Finding:
    return Finding("scheduler_loop", Severity.ADVICE, message, fix, {"setting": setting.label})
