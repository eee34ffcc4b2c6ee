"""The shape of a result, and the statistics and units that the rows report."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.speed import release

# How much of the release's speed the current code must keep.
_KEPT = 0.9


@dataclass(frozen=True)
class Result:
    work: str
    dagcue: str
    baseline: str
    target: str
    met: bool


def at_most(limit: float, work: str, ratio: float, dagcue: str, baseline: str) -> Result:
    """Judges a ratio of costs, where less is better."""
    return Result(work, f"**{ratio:,.2f}x**: {dagcue}", baseline, f"at most {limit:.3g}x", ratio <= limit)


def at_least(limit: float, work: str, ratio: float, dagcue: str, baseline: str) -> Result:
    """Judges a ratio of rates, where more is better."""
    return Result(work, f"**{ratio:,.2f}x**: {dagcue}", baseline, f"at least {limit:.3g}x", ratio >= limit)


def cost_against_release(work: str, ratio: float, dagcue: str, released: str) -> Result:
    return at_most(1 / _KEPT, work, ratio, dagcue, f"{release.NAME}: {released}")


def rate_against_release(work: str, ratio: float, dagcue: str, released: str) -> Result:
    return at_least(_KEPT, work, ratio, dagcue, f"{release.NAME}: {released}")


def p50(samples: Sequence[float]) -> float:
    return statistics.median(samples)


def p95(samples: Sequence[float]) -> float:
    return statistics.quantiles(samples, n=20, method="inclusive")[-1] if len(samples) > 1 else samples[0]


def ms(seconds: float) -> str:
    decimals = 2 if seconds < 0.01 else 1 if seconds < 0.1 else 0
    return f"{seconds * 1000:,.{decimals}f} ms"
