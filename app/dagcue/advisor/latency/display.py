"""The table of stages."""

from dagcue.advisor.doctor.wording import size, span, table
from dagcue.advisor.doctor.xcoms import Volume
from dagcue.advisor.latency.sample import Sample
from dagcue.advisor.latency.stages import TITLES, Stage
from dagcue.advisor.latency.summary import Figures, Summary
from dagcue.advisor.latency.verdict import gaps
from dagcue.core.text import pluralise


def lines(sample: Sample, summary: Summary, before: Summary | None) -> list[str]:
    if not summary.stages:
        return []
    heading = f"{summary.dag} on Airflow {sample.version}: {pluralise(summary.runs, 'finished run')}"
    heads = ["Stage", "Samples", "p50", "p95", "Per run", "Share"]
    missing, rows = gaps(sample, summary), {}
    for stage in Stage:
        if figures := summary.stages.get(stage):
            share = f"{figures.per_run / (summary.per_run or 1):.0%}"
            rows[stage] = [TITLES[stage], f"{figures.samples:,}", *_times(figures), share]
        elif stage in missing:
            rows[stage] = [TITLES[stage], "could not check", "", "", "", ""]
    if before:
        heading += f", against {before.runs} saved" + f" of {before.dag}" * (before.dag != summary.dag)
        heads += ["p50 before", "p95 before", "Per run before"]
        for stage, row in rows.items():
            row += _times(before.stages[stage]) if stage in before.stages else ["", "", ""]
    return [heading, "", *table(heads, rows.values()), _xcom(sample, summary, before), ""]


def _times(figures: Figures) -> list[str]:
    return [span(figures.p50), span(figures.p95), span(figures.per_run)]


def _xcom(sample: Sample, summary: Summary, before: Summary | None) -> str:
    volumes = [volume for volume in sample.xcoms.values() if isinstance(volume, Volume)]
    if summary.xcom_count is None or summary.xcom_bytes is None:
        return "XCom per run: could not check"
    least = "at least " * any(volume.gap for volume in volumes)
    was = f", and {size(before.xcom_bytes)} before" if before and before.xcom_bytes is not None else ""
    count = pluralise(round(summary.xcom_count), "value")
    return (
        f"XCom per run: {count}, {least}{size(summary.xcom_bytes)} (median of "
        f"{pluralise(len(volumes), 'run')}){was}"
    )
