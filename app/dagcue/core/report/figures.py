"""Adds up the results of many partitions into a row of the report."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dagcue.core.report.outcomes import TROUBLES, AttemptRecord, Outcome, Result

MOST_INPUTS = 3


class LastInput(NamedTuple):
    rule: str
    condition: str
    times: int


@dataclass(frozen=True)
class Row:
    """The figures of one rule, team or label. docs/reports.md defines each."""

    name: str
    due: int
    on_time: int
    late: int
    failed: int
    not_opened: int
    no_deadline: int
    skipped: int
    cancelled: int
    open: int
    excluded: int
    with_deadline: int
    on_time_percent: float | None
    waiting_p50_seconds: int | None
    waiting_p95_seconds: int | None
    running_p50_seconds: int | None
    running_p95_seconds: int | None
    forecasts: int
    forecast_held_percent: float | None
    forecast_error_p50_seconds: int | None
    last_inputs: list[LastInput]

    @property
    def counts(self) -> dict[Outcome, int]:
        return {each: getattr(self, each) for each in Outcome}

    @property
    def troubles(self) -> int:
        return self.late + self.failed + self.not_opened


@dataclass
class Tally:
    """The running totals behind a row."""

    outcomes: Counter[Outcome | None] = field(default_factory=Counter)
    with_deadline: int = 0
    # These three hold seconds.
    waits: list[float] = field(default_factory=list)
    runs: list[float] = field(default_factory=list)
    forecast_errors: list[float] = field(default_factory=list)
    forecasts_held: int = 0
    # By rule and condition.
    last_inputs: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, result: Result) -> None:
        self.outcomes[result.outcome] += 1
        if result.has_deadline and (result.outcome is Outcome.ON_TIME or result.outcome in TROUBLES):
            self.with_deadline += 1
        if result.attempts:
            self._add_wait(result.attempts)
            self._add_run(result.attempts[-1])

    def _add_wait(self, attempts: Sequence[AttemptRecord]) -> None:
        for each in attempts:
            if ended_at := each.wait_ended_at:
                self.waits.append(max(0, (ended_at - attempts[0].opened_at).total_seconds()))
                if each.last_input:
                    self.last_inputs[each.rule, each.last_input] += 1
                return

    def _add_run(self, last: AttemptRecord) -> None:
        if (ended_at := last.succeeded_at) is None:
            return
        if last.run_started_at:
            self.runs.append(max(0, (ended_at - last.run_started_at).total_seconds()))
        if last.finish_at and last.finish_by:
            self.forecast_errors.append(abs((ended_at - last.finish_at).total_seconds()))
            self.forecasts_held += ended_at <= last.finish_by

    def merge(self, other: "Tally") -> None:
        """Adds another tally's totals to this one's."""
        self.outcomes.update(other.outcomes)
        self.with_deadline += other.with_deadline
        self.waits += other.waits
        self.runs += other.runs
        self.forecast_errors += other.forecast_errors
        self.forecasts_held += other.forecasts_held
        self.last_inputs.update(other.last_inputs)

    def row(self, name: str) -> Row:
        counts = {each.value: self.outcomes[each] for each in Outcome}
        inputs = sorted(self.last_inputs.items(), key=lambda item: (-item[1], item[0]))[:MOST_INPUTS]
        return Row(
            name=name,
            due=sum(counts.values()),
            **counts,
            excluded=self.outcomes[None],
            with_deadline=self.with_deadline,
            on_time_percent=_percent(self.outcomes[Outcome.ON_TIME], self.with_deadline),
            waiting_p50_seconds=_percentile(self.waits, 50),
            waiting_p95_seconds=_percentile(self.waits, 95),
            running_p50_seconds=_percentile(self.runs, 50),
            running_p95_seconds=_percentile(self.runs, 95),
            forecasts=len(self.forecast_errors),
            forecast_held_percent=_percent(self.forecasts_held, len(self.forecast_errors)),
            forecast_error_p50_seconds=_percentile(self.forecast_errors, 50),
            last_inputs=[LastInput(rule, condition, times) for (rule, condition), times in inputs],
        )


def worst_first(rows: Sequence[Row]) -> list[Row]:
    """Sorts rows by the share of their partitions that were late, failed or not opened."""
    return sorted(
        rows, key=lambda row: (-row.troubles / (row.due or 1), -row.troubles, not row.due, row.name)
    )


def _percent(part: int, whole: int) -> float | None:
    """Returns a percentage that is rounded down, so that 100 means every one."""
    return 1000 * part // whole / 10 if whole else None


def _percentile(seconds: Sequence[float], percent: int) -> int | None:
    """Returns the nearest-rank percentile, which is always a duration that occurred."""
    return round(sorted(seconds)[math.ceil(len(seconds) * percent / 100) - 1]) if seconds else None
