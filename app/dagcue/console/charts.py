"""A condition's values against its bounds, laid out for an SVG.

Across, places are percentages, so that a chart fills any width while its text keeps its size.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dagcue.core.conditions.approval import Approval
from dagcue.core.conditions.evidence import Evidence, flatten, format_value, is_number, round_noise
from dagcue.core.decisions.decision import Decision
from dagcue.core.rules.rule import Rule

HEIGHT = 130
# So that a young rule's few bars are bars, not slabs.
_LEAST_SLOTS = 14
# Past this, a float cannot scale it.
_LARGEST = 1e100
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


@dataclass(frozen=True)
class Bar:
    decision: Decision
    seen: Evidence | None
    left: float
    # None where no number was read: that is never drawn as zero.
    top: float | None
    height: float
    bounds: list[float]
    label: str | None


@dataclass(frozen=True)
class Chart:
    condition: str
    width: float
    bars: list[Bar]
    # Each grid line's height and words.
    lines: list[tuple[float, str]]


def charts_of(rule: Rule, decisions: Sequence[Decision]) -> list[Chart]:
    """`decisions` come oldest first. A condition that only ever says "once" or "not yet" has no chart."""
    evidence = [{seen.name: seen for seen in flatten(each.evidence)} for each in decisions]
    charts = []
    for name, condition in rule.named.items():
        series = [each.get(name) for each in evidence]
        values = set(_numbers(seen.value for seen in series if seen))
        tested = condition.has_test or condition.usual
        if values and (tested or values - {0, 1}) and not isinstance(condition, Approval):
            charts.append(_chart(name, decisions, series))
    return charts


def _numbers(values: Iterable[object]) -> list[float]:
    return [
        each for each in values if isinstance(each, int | float) and is_number(each) and abs(each) < _LARGEST
    ]


def _chart(name: str, decisions: Sequence[Decision], series: Sequence[Evidence | None]) -> Chart:
    every = _numbers(number for seen in series if seen for number in (seen.value, seen.min, seen.max))
    levels = _levels(min(0, *every), max(0, *every))

    def y(value: float) -> float:
        return round(HEIGHT * (levels[-1] - value) / (levels[-1] - levels[0]), 1)

    slots = max(len(series), _LEAST_SLOTS)
    stride = math.ceil(slots / (2 if len(decisions[-1].partition.key) > 10 else 3))
    bars = []
    for at, (decision, seen) in enumerate(zip(decisions, series, strict=True)):
        value = _numbers([seen.value] if seen else [])
        top, height = (min(y(value[0]), y(0) - 1), max(abs(y(value[0]) - y(0)), 1)) if value else (None, 0)
        bounds = [y(each) for each in _numbers([seen.min, seen.max] if seen else [])]
        back = len(series) - 1 - at
        label = decision.partition.key[:22] if back % stride == 0 else None
        bars.append(
            Bar(decision, seen, round(100 * (slots - 1 - back) / slots, 3), top, height, bounds, label)
        )
    return Chart(name, round(100 / slots, 3), bars, [(y(each), _short(each)) for each in levels])


def _levels(low: float, high: float) -> list[float]:
    """Round numbers that span the values in at most four or five steps."""
    span = (high - low) if high - low > 1 / _LARGEST else 1
    unit = 10.0 ** math.floor(math.log10(span / 4))
    step = next(unit * each for each in (1, 2, 5, 10, 20) if span / (unit * each) <= 4)
    first = math.floor(low / step)
    return [step * at for at in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _short(value: float) -> str:
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-4:
        return f"{value:.1e}"
    scaled = (
        f"{format_value(round_noise(value / size))}{suffix}"
        for size, suffix in _SUFFIXES
        if abs(value) >= size
    )
    return next(scaled, format_value(round_noise(value)))
