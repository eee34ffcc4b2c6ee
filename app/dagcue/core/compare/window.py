"""Chooses the partitions that a comparison covers, and the time in which to look for their runs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from itertools import accumulate
from typing import Self

from dagcue.core.compare.query import DEFAULT_PARTITIONS, MAX_DECISIONS, CompareRequest
from dagcue.core.errors import Invalid
from dagcue.core.report.expected import Tenure
from dagcue.core.time.alignment import DATE_GRAINS
from dagcue.core.time.date_parsing import ParsedDate
from dagcue.core.time.instant import DAY, MICROSECOND, day_start, instant_of
from dagcue.core.time.partition import PartitionError
from dagcue.core.time.timeline import Timeline

# A run that no date ties to a decision is that decision's if it was due within this long of it.
NEAR = timedelta(hours=1)


@dataclass(frozen=True)
class Window:
    """The partitions that begin in [start, end). A bound of None is open."""

    start: datetime | None = None
    end: datetime | None = None

    @classmethod
    def asked(cls, wanted: CompareRequest, zone: tzinfo) -> Self:
        """Builds the window that a request names, or raises Invalid."""
        start = instant_of(wanted.first, zone) if wanted.first else None
        end = _just_after(wanted.last, zone) if wanted.last else None
        if start and end and end <= start:
            raise Invalid({"to": "It is before `from`, where the range begins."})
        return cls(start, end)

    def newest(self, sizes: Sequence[tuple[datetime, int]]) -> "Window":
        """Narrows the window to its newest partitions, as many as the limits allow and at least one.

        `sizes` has the start of each partition and its number of decisions, newest first.
        """
        totals = accumulate(size for _, size in sizes[:DEFAULT_PARTITIONS])
        fitting = max(sum(total <= MAX_DECISIONS for total in totals), 1)
        return Window(sizes[fitting - 1][0], self.end) if fitting < len(sizes) else self

    def __contains__(self, at: datetime) -> bool:
        return (self.start is None or self.start <= at) and (self.end is None or at < self.end)


def _just_after(parsed: ParsedDate, zone: tzinfo) -> datetime:
    return instant_of(parsed, zone) + MICROSECOND if parsed.clock else day_start(parsed.last + DAY, zone)


def span_of_runs(
    window: Window, timeline: Timeline, shadow: Sequence[Tenure], known: Sequence[datetime]
) -> tuple[datetime, datetime]:
    """Returns a span that holds the logical dates of the window's runs, or their due times if they have none.

    `known` has the logical dates of the window's decisions, and the times at which they were made.
    """
    earliest = shadow[0].start
    # A run's logical date can be a whole period before the run is due.
    with suppress(PartitionError):
        earliest = (
            timeline.shift(timeline.containing(earliest), min(timeline.offset, 0) - 1).start or earliest
        )
    start = max(window.start or earliest, earliest)
    end = min(window.end or shadow[-1].end, shadow[-1].end)
    # A date's logical date is in UTC, and its partition is in the rule's zone.
    margin = DAY if timeline.grain in DATE_GRAINS else NEAR
    return min([start, *known]) - margin, max([start, end, *known]) + margin
