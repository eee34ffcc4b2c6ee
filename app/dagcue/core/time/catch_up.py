"""Decides which due ticks are opened and which are recorded as missed."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain, islice, takewhile

from dagcue.core.time.instant import MICROSECOND, day_start
from dagcue.core.time.schedule import Schedule
from dagcue.core.time.timeline import Tick, Timeline

GRACE = timedelta(minutes=1)
MAX_OPEN = 500
MAX_MISSED = 100


@dataclass(frozen=True, slots=True)
class OlderTicks:
    """A summary of the missed ticks that are too many to record one by one.

    If `exact` is false, `count` is a lower bound.
    """

    count: int
    first: Tick
    last: Tick
    exact: bool = True


@dataclass(frozen=True, slots=True)
class CatchUp:
    """What to do with the ticks that are due.

    In time order they are `older`, `missed`, `open`, and then the tick at `next_at`. That tick may be due
    already, because only about `MAX_OPEN` are opened at a time.
    """

    open: list[Tick]
    missed: list[Tick]
    older: OlderTicks | None
    next_at: datetime | None


def catch_up(timeline: Timeline, due_at: datetime, now: datetime) -> CatchUp:
    """Splits the ticks in [due_at, now] into opened and missed, by the schedule's catch-up policy.

    It walks backwards from the cutoff and only counts the oldest ticks, so a long outage stays cheap.
    """
    if (schedule := timeline.schedule) is None:
        return CatchUp([], [], None, None)
    cutoff = _cutoff(schedule, now)
    after_cutoff = timeline.ticks(max(cutoff, due_at - MICROSECOND))
    if due_at > cutoff:
        opened, next_at = _take_due_page(after_cutoff, now)
        return CatchUp(opened, [], None, next_at)

    before_cutoff = takewhile(lambda tick: tick.at >= due_at, timeline.ticks_before(cutoff + MICROSECOND))
    newest_missed = (
        list(islice(before_cutoff, 1)) if _must_open_newest(timeline, schedule, cutoff, now) else []
    )
    missed = list(islice(before_cutoff, MAX_MISSED))[::-1]
    older = None
    if last := next(before_cutoff, None):
        older = _summarise_older(timeline, due_at, last, [*missed, *newest_missed])
    opened, next_at = _take_due_page(chain(newest_missed, after_cutoff), now)
    return CatchUp(opened, missed, older, next_at)


def ran_out_of_periods(timeline: Timeline) -> bool:
    """Returns whether a schedule that has no next tick would go on if its calendar had more periods."""
    schedule, periods = timeline.schedule, timeline.periods
    if schedule is None or periods is None:
        return False
    return schedule.end is None or schedule.end >= day_start(periods.end, timeline.zone)


def _cutoff(schedule: Schedule, now: datetime) -> datetime:
    """Returns the instant after which every tick is opened."""
    if schedule.catch_up == "all":
        return now - max(GRACE, schedule.catch_up_window + MICROSECOND)
    return now - GRACE


def _must_open_newest(timeline: Timeline, schedule: Schedule, cutoff: datetime, now: datetime) -> bool:
    """Returns whether the last tick at or before the cutoff must be opened too.

    Unless the policy is `none`, the newest missed tick is opened however old it is. If a missed tick follows
    the cutoff, that one is newer and is opened anyway.
    """
    if schedule.catch_up == "none":
        return False
    following = next(timeline.ticks(cutoff), None)
    return following is None or following.at > now - GRACE


def _summarise_older(timeline: Timeline, due_at: datetime, last: Tick, newer: list[Tick]) -> OlderTicks:
    """Summarises the ticks from `due_at` to `last`, except those in `newer` that share its instant."""
    first = next(timeline.ticks(due_at - MICROSECOND))
    count, exact = timeline.firings.count(first.at - MICROSECOND, last.at)
    if exact:
        count -= sum(tick.at == last.at for tick in newer)
    return OlderTicks(count, first, last, exact)


def _take_due_page(ticks: Iterator[Tick], now: datetime) -> tuple[list[Tick], datetime | None]:
    """Returns a page of the ticks that are due, and the time of the first tick that is not on it."""
    opened: list[Tick] = []
    for tick in ticks:
        if tick.at > now:
            return opened, tick.at
        # The caller resumes from an instant, so ticks that share an instant must stay on one page.
        if len(opened) >= MAX_OPEN and tick.at > opened[0].at:
            return [earlier for earlier in opened if earlier.at < tick.at], tick.at
        opened.append(tick)
    return opened, None
