"""Tells from the times that the clock has shown whether it has been set back, and whether it was ahead."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

# A smaller step back needs no repair, because the clock soon catches up.
TOLERANCE = timedelta(seconds=30)
# Two readings that are further apart belong to different spans.
LONGEST_GAP = timedelta(minutes=1)


@dataclass(frozen=True)
class Span:
    """A stretch of time that the clock ran through without a gap."""

    began_at: datetime
    ended_at: datetime
    # Whether the clock has been set back from this span, and that has been dealt with.
    repaired: bool = False


@dataclass(frozen=True)
class StepBack:
    """The clock shows an earlier time than it once did."""

    by: timedelta
    # Whether it had jumped over the time that it shows now, and so was ahead and has been corrected. If not,
    # it may be the present reading that is wrong, and ticks that were handled on time must not come again.
    was_ahead: bool


def find_step_back(spans: Sequence[Span], now: datetime) -> StepBack | None:
    """Returns how the clock has gone back, or None if it has not."""
    soon = now + TOLERANCE
    ahead = [span for span in spans if span.ended_at > soon]
    unrepaired = [span.ended_at for span in ahead if not span.repaired]
    if not unrepaired:
        return None
    ran_before = len(ahead) < len(spans)
    jumped_over_now = all(span.began_at > soon and not span.repaired for span in ahead)
    return StepBack(max(unrepaired) - now, was_ahead=ran_before and jumped_over_now)
