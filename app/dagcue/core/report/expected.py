"""Works out which partitions a rule should have opened, from the versions that it has had."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from dagcue.core.alerts.deadline_timers import is_expected
from dagcue.core.report.dates import DateRange, require_within_limit
from dagcue.core.rules.rule import Rule
from dagcue.core.time.catch_up import GRACE
from dagcue.core.time.instant import DAY, MICROSECOND, day_start
from dagcue.core.time.partition import Grain, Partition, PartitionError
from dagcue.core.time.timeline import Tick, Timeline


class Tenure(NamedTuple):
    """The time for which one version of a rule was in force."""

    version: int
    start: datetime
    end: datetime


@dataclass(frozen=True)
class RuleHistory:
    current: Rule
    # Oldest first.
    tenures: Sequence[Tenure]
    # Gives the rule as it was in one version.
    version: Callable[[int], Rule]


def tenures_of(
    saved_at: Sequence[tuple[int, datetime]], deleted_at: Sequence[datetime], now: datetime
) -> list[Tenure]:
    """Returns each version's tenure, which the next version or a deletion ends. Pass the oldest first."""
    ends = [*(at for _, at in saved_at[1:]), now]
    return [
        Tenure(version, start, min([end, *(at for at in deleted_at if at > start)]))
        for (version, start), end in zip(saved_at, ends, strict=True)
    ]


class Expectations:
    """Finds the expected partitions of many rules. Those with the same timeline share the work."""

    def __init__(self, dates: DateRange, now: datetime) -> None:
        self._dates, self._now = dates, now
        self._ticks = cache(self._find_ticks)
        self._ticks_found = self._expected = 0

    def of(self, history: RuleHistory) -> dict[str, tuple[Partition, Rule]]:
        """Returns the partitions that should have opened by now, by key, with the rule as it then was."""
        start, end = self._dates.in_any_zone
        # An offset puts a partition's tick outside its own dates.
        times = [start, end, *(tick.at for tick in self._ticks(history.current.timeline))]
        earliest, latest = min(times) - 7 * DAY, max(times) + 7 * DAY
        expected: dict[str, tuple[Partition, Rule]] = {}
        for tenure in history.tenures:
            if tenure.start <= latest and tenure.end >= earliest:
                rule = history.version(tenure.version)
                expected |= {each.key: (each, rule) for each in self._during(tenure, rule, history)}
        self._expected += len(expected)
        require_within_limit(self._expected)
        return expected

    def _during(self, tenure: Tenure, rule: Rule, history: RuleHistory) -> Iterator[Partition]:
        ticks = (tick for tick in self._ticks(rule.timeline) if tenure.start < tick.at <= tenure.end)
        if rule.timeline.schedule:
            # The worker may not have reached a tick of the last moments yet.
            return (tick.partition for tick in ticks if tick.at <= self._now - GRACE)
        waits = [each.after for each in rule.deadlines if each.fixed]
        if not waits or not is_expected(rule):
            return iter(())
        # A deadline may fall before its partition ends, and so before the rule was made.
        made_at, until = history.tenures[0].start, history.tenures[-1].end
        return (tick.partition for tick in ticks if made_at - max(waits) < tick.at <= until - min(waits))

    def _find_ticks(self, timeline: Timeline) -> list[Tick]:
        """Returns the ticks of the dates' partitions. With no schedule, a partition's end serves as one."""
        if timeline.grain is Grain.KEY:
            return []
        found: list[Tick] = []
        # Partitions run out at the edge of the supported years.
        with suppress(PartitionError):
            for tick in takewhile(lambda tick: tick.at <= self._now, self._ticks_from_start(timeline)):
                if (day := timeline.first_date(tick.partition)) > self._dates.last:
                    break
                if day in self._dates:
                    found.append(tick)
                    self._ticks_found += 1
                    require_within_limit(self._ticks_found)
        return found

    def _ticks_from_start(self, timeline: Timeline) -> Iterator[Tick]:
        start = day_start(self._dates.first, timeline.zone)
        end = day_start(self._dates.last + DAY, timeline.zone)
        partitions = timeline.overlapping(start, end)
        if timeline.schedule is None:
            return (Tick(each.end, each) for each in partitions if each.end)
        first = next(filter(None, map(timeline.tick_of, partitions)), None)
        return timeline.ticks(first - MICROSECOND) if first else iter(())
