"""Whether a change helped."""

from collections.abc import Iterator

from dagcue.advisor.doctor.wording import span, unchecked
from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.latency.stages import TITLES, Stage
from dagcue.advisor.latency.summary import Summary
from dagcue.core.text import pluralise

_FEWEST_RUNS = 3
# Less than either is within what two samples of an unchanged Airflow differ by.
_LEAST_SHARE = 0.2
_LEAST_SECONDS = 1.0


def compare(before: Summary, after: Summary) -> Iterator[Finding]:
    if min(before.runs, after.runs) < _FEWEST_RUNS:
        earlier = pluralise(before.runs, "run")
        cause = f"{earlier} before and {after.runs} after are too few to tell it from chance"
        yield unchecked(
            "whether anything changed", cause, f"Compare at least {_FEWEST_RUNS} runs on each side."
        )
        return
    # Airflow 2's one stage is the sum of two of Airflow 3's.
    joined = Stage.UPSTREAM_TO_QUEUED in {*before.stages, *after.stages}
    old, new = _per_run(before, joined), _per_run(after, joined)
    shared = [stage for stage in Stage if stage in old and stage in new]
    total = f"{span(sum(old[it] for it in shared))} to {span(sum(new[it] for it in shared))}"
    changed = [it for it in shared if abs(new[it] - old[it]) >= max(_LEAST_SECONDS, _LEAST_SHARE * old[it])]
    for stage in changed:
        message = (
            f'"{TITLES[stage]}" went from {span(old[stage])} to {span(new[stage])} a '
            f"run; all stages, from {total}."
        )
        details = {"stage": stage.value, "before": old[stage], "after": new[stage]}
        if new[stage] < old[stage]:
            yield Finding(
                "stage_faster", Severity.ADVICE, message, "Keep the change, if the load was alike.", details
            )
        else:
            fix = "Undo the change, unless the load differed or another stage gained more."
            yield Finding("stage_slower", Severity.WARNING, message, fix, details)
    if not changed:
        message = (
            f"No stage moved by both {_LEAST_SHARE:.0%} and {_LEAST_SECONDS:g} s. A run went from {total}."
        )
        yield Finding("no_change", Severity.ADVICE, message, "Try a setting that acts on the largest stage.")


def _per_run(summary: Summary, joined: bool) -> dict[Stage, float]:
    seconds = {Stage.EARLIER_TRIES: 0.0} | {stage: it.per_run for stage, it in summary.stages.items()}
    if joined and Stage.UPSTREAM_TO_SCHEDULED in seconds:
        parts = (Stage.UPSTREAM_TO_SCHEDULED, Stage.SCHEDULED_TO_QUEUED)
        seconds[Stage.UPSTREAM_TO_QUEUED] = sum(seconds.pop(part, 0.0) for part in parts)
    return seconds
