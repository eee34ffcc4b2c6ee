"""Renders a latency summary as a table of stages."""

from dagcue.advisor.doctor.formatting import format_duration, format_size, format_table
from dagcue.advisor.doctor.xcoms import XComUsage
from dagcue.advisor.latency.analysis import missing_stages
from dagcue.advisor.latency.sample import Sample
from dagcue.advisor.latency.stages import TITLES, Stage
from dagcue.advisor.latency.summary import Figures, Summary
from dagcue.core.text import pluralise


def lines(sample: Sample, summary: Summary, before: Summary | None) -> list[str]:
    """Returns the report as lines of text, with extra columns for the saved figures if there are any."""
    if not summary.stages:
        return []
    heading = f"{summary.dag} on Airflow {sample.version}: {pluralise(summary.runs, 'finished run')}"
    headings = ["Stage", "Samples", "p50", "p95", "Per run", "Share"]
    missing, rows = missing_stages(sample, summary), {}
    for stage in Stage:
        if figures := summary.stages.get(stage):
            share = f"{figures.per_run / (summary.per_run or 1):.0%}"
            rows[stage] = [TITLES[stage], f"{figures.samples:,}", *_times(figures), share]
        elif stage in missing:
            rows[stage] = [TITLES[stage], "could not check", "", "", "", ""]
    if before:
        heading += f", against {before.runs} saved"
        if before.dag != summary.dag:
            heading += f" of {before.dag}"
        headings += ["p50 before", "p95 before", "Per run before"]
        for stage, row in rows.items():
            row += _times(before.stages[stage]) if stage in before.stages else ["", "", ""]
    return [heading, "", *format_table(headings, rows.values()), _xcom_line(sample, summary, before), ""]


def _times(figures: Figures) -> list[str]:
    return [format_duration(figures.p50), format_duration(figures.p95), format_duration(figures.per_run)]


def _xcom_line(sample: Sample, summary: Summary, before: Summary | None) -> str:
    usages = [usage for usage in sample.xcoms.values() if isinstance(usage, XComUsage)]
    if summary.xcom_count is None or summary.xcom_bytes is None:
        return "XCom per run: could not check"
    at_least = "at least " if any(usage.gap for usage in usages) else ""
    saved = (
        f", and {format_size(before.xcom_bytes)} before" if before and before.xcom_bytes is not None else ""
    )
    count = pluralise(round(summary.xcom_count), "value")
    return (
        f"XCom per run: {count}, {at_least}{format_size(summary.xcom_bytes)} (median of "
        f"{pluralise(len(usages), 'run')}){saved}"
    )
