"""Compares two latency summaries, to show whether a change helped."""

from collections.abc import Iterator

from dagcue.advisor.doctor.formatting import format_duration, unchecked
from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.latency.stages import TITLES, Stage
from dagcue.advisor.latency.summary import Summary
from dagcue.core.text import pluralise

_MIN_RUNS = 3
# A stage must change by both of these. Two samples of an unchanged Airflow can differ by smaller amounts.
_MIN_SHARE = 0.2
_MIN_SECONDS = 1.0


def compare(before: Summary, after: Summary) -> Iterator[Finding]:
    """Yields a finding for each stage that became faster or slower, or one that says that none did."""
    if min(before.runs, after.runs) < _MIN_RUNS:
        earlier = pluralise(before.runs, "run")
        cause = f"{earlier} before and {after.runs} after are too few to rule out chance"
        yield unchecked("whether anything changed", cause, f"Compare at least {_MIN_RUNS} runs on each side.")
        return
    # If either side is from Airflow 2, merge the two stages that Airflow 2 reports as one.
    merge = Stage.UPSTREAM_TO_QUEUED in {*before.stages, *after.stages}
    old, new = _per_run(before, merge), _per_run(after, merge)
    shared = [stage for stage in Stage if stage in old and stage in new]
    old_total, new_total = sum(old[stage] for stage in shared), sum(new[stage] for stage in shared)
    total = f"{format_duration(old_total)} to {format_duration(new_total)}"
    changed = [
        stage
        for stage in shared
        if abs(new[stage] - old[stage]) >= max(_MIN_SECONDS, _MIN_SHARE * old[stage])
    ]
    for stage in changed:
        message = (
            f'"{TITLES[stage]}" went from {format_duration(old[stage])} to {format_duration(new[stage])} a '
            f"run. All stages together went from {total}."
        )
        details = {"stage": stage.value, "before": old[stage], "after": new[stage]}
        if new[stage] < old[stage]:
            yield Finding(
                "stage_faster", Severity.ADVICE, message, "Keep the change, if the load was similar.", details
            )
        else:
            fix = "Undo the change, unless the load differed or another stage gained more."
            yield Finding("stage_slower", Severity.WARNING, message, fix, details)
    if not changed:
        message = f"No stage moved by both {_MIN_SHARE:.0%} and {_MIN_SECONDS:g} s. A run went from {total}."
        yield Finding("no_change", Severity.ADVICE, message, "Try a setting that acts on the largest stage.")


def _per_run(summary: Summary, merge: bool) -> dict[Stage, float]:
    """Returns the seconds per run of each stage. With `merge`, Airflow 3's stages are combined as on 2."""
    seconds = {Stage.EARLIER_TRIES: 0.0} | {
        stage: figures.per_run for stage, figures in summary.stages.items()
    }
    if merge and Stage.UPSTREAM_TO_SCHEDULED in seconds:
        parts = (Stage.UPSTREAM_TO_SCHEDULED, Stage.SCHEDULED_TO_QUEUED)
        seconds[Stage.UPSTREAM_TO_QUEUED] = sum(seconds.pop(part, 0.0) for part in parts)
    return seconds
