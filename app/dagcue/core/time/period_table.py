"""A calendar's table of named periods, such as those of a 4-4-5 fiscal year."""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta, tzinfo
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from dagcue.core.errors import quoted
from dagcue.core.time.instant import DAY, day_start
from dagcue.core.time.partition import Partition, PartitionError

MAX_PERIODS = 1000
MAX_NAME_LENGTH = 100
# Enough for a year of 53 weeks. A longer period is most likely a mistyped year.
LONGEST_PERIOD = timedelta(days=400)
# Persian and Indic words are spelled with these invisible characters, though not everyone types them.
_JOINERS = str.maketrans("", "", "\u200c\u200d")
_WARN_AHEAD = timedelta(days=90)


class Period(NamedTuple):
    """One entry of a table. It lasts until the next one starts, so the last needs no name."""

    name: str | None
    start: date


@dataclass(frozen=True)
class PeriodTable:
    """The periods of the calendar named `calendar`, which are counted from 0.

    The index `len(table)` stands for the time after the last period, and -1 for the time before the first.
    """

    calendar: str
    entries: tuple[Period, ...]

    def __len__(self) -> int:
        return len(self.entries) - 1

    @property
    def start(self) -> date:
        return self.entries[0].start

    @property
    def end(self) -> date:
        """The first date that no period contains."""
        return self.entries[-1].start

    @cached_property
    def spans(self) -> dict[str, tuple[date, date]]:
        """The start and the exclusive end of each period, by its name."""
        return {str(one.name): (one.start, other.start) for one, other in pairwise(self.entries)}

    @cached_property
    def _indexes(self) -> dict[str, int]:
        return {_folded(name): index for index, name in enumerate(self.spans)}

    @cached_property
    def horizon(self) -> date:
        """The last date on which a tick can still close the last period."""
        return self.end + max(end - start for start, end in self.spans.values()) - DAY

    def find(self, name: str) -> int | None:
        """Returns the index of the period of that name, whatever its letter case, width or spacing."""
        return self._indexes.get(_folded(name))

    def index_of(self, day: date) -> int:
        return bisect_right(self.entries, day, key=lambda each: each.start) - 1

    def dates(self, index: int) -> tuple[date, date]:
        """Returns the first and last date of a period. The time after the last lasts until `horizon`."""
        if index == len(self):
            return self.end, self.horizon
        self._require(index)
        return self.entries[index].start, self.entries[index + 1].start - DAY

    def partition(self, index: int, zone: tzinfo) -> Partition:
        self._require(index)
        period, following = self.entries[index : index + 2]
        return Partition(str(period.name), day_start(period.start, zone), day_start(following.start, zone))

    def changed_in(self, other: "PeriodTable | None") -> list[str]:
        """Returns the names of its periods that the other table lacks, or gives other dates."""
        return [name for name, span in self.spans.items() if not other or other.spans.get(name) != span]

    def warning(self, today: date) -> str | None:
        """Returns a warning if the periods have run out, or will within 90 days."""
        if today + _WARN_AHEAD < self.end:
            return None
        return f"{self.ending} Add the next ones to it."

    @property
    def ending(self) -> str:
        return f"Calendar {self.calendar} has no periods after {self.end - DAY}."

    def _require(self, index: int) -> None:
        if index < 0:
            raise PartitionError(f"Calendar {self.calendar} has no periods before {self.start}.")
        if index >= len(self):
            raise PartitionError(f"{self.ending} An admin can add them.")


def period_errors(entries: tuple[Period, ...]) -> Iterator[str]:
    """Yields the reasons why the entries are not a table of periods."""
    if len(entries) == 1:
        yield "The last entry only ends the one before it, so add one that starts the day after this period."
    seen = set()
    for period, following in pairwise(entries):
        if period.name is None:
            yield f"The period that starts on {period.start} needs a name. Only the last entry may have none."
            continue
        name = quoted(period.name)
        if _folded(period.name) in seen:
            yield f"Two periods are named {name}, whatever the case. Put the year in each, as in 2027-P01."
        seen.add(_folded(period.name))
        if following.start <= period.start:
            yield f"{name} starts on {period.start}, but the next on {following.start}. List them in order."
        elif following.start - period.start > LONGEST_PERIOD:
            yield f"{name} would last until {following.start}; the most is {LONGEST_PERIOD.days} days."


def parse_period_name(text: str) -> str:
    """Returns a name as it is stored, with single plain spaces and composed accents."""
    name = " ".join(unicodedata.normalize("NFC", text).split())
    visible = name.translate(_JOINERS)
    if not visible.strip() or not visible.isprintable():
        raise ValueError(f"{text!r} is blank or has an invisible character. Type the name again.")
    return name


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).translate(_JOINERS).casefold().split())
