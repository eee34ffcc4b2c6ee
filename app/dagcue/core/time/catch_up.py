"""Which of the ticks that have come due are opened, and which are passed over."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain, islice, takewhile

from dagcue.core.time.instant import MOMENT
from dagcue.core.time.schedule import Schedule
from dagcue.core.time.timeline import Tick, Timeline

GRACE = timedelta(minutes=1)
MAX_OPEN = 500
MAX_MISSED = 100


@dataclass(frozen=True, slots=True)
class Older:
    """The missed ticks that share one record. Unless `exact`, there are at least `count`."""

    count: int
    first: Tick
    last: Tick
    exact: bool = True


@dataclass(frozen=True, slots=True)
class CatchUp:
    """In time order: `older`, `missed`, `open`, then the tick at `next_at`, which may be due already."""

    open: list[Tick]
    missed: list[Tick]
    older: Older | None
    next_at: datetime | None


def catch_up(timeline: Timeline, due_at: datetime, now: datetime) -> CatchUp:
    """Sort the ticks in [due_at, now] by the schedule's policy, without walking through a long outage."""
    if (schedule := timeline.schedule) is None:
        return CatchUp([], [], None, None)
    cutoff = _cutoff(schedule, now)
    owed = timeline.ticks(max(cutoff, due_at - MOMENT))
    if due_at > cutoff:
        opened, next_at = _page(owed, now)
        return CatchUp(opened, [], None, next_at)

    passed = takewhile(lambda tick: tick.at >= due_at, timeline.ticks_before(cutoff + MOMENT))
    rescued = list(islice(passed, 1)) if _owes_newest(timeline, schedule, cutoff, now) else []
    missed = list(islice(passed, MAX_MISSED))[::-1]
    older = None
    if last := next(passed, None):
        older = _older(timeline, due_at, last, [*missed, *rescued])
    opened, next_at = _page(chain(rescued, owed), now)
    return CatchUp(opened, missed, older, next_at)


def _cutoff(schedule: Schedule, now: datetime) -> datetime:
    """Every tick after this instant is opened."""
    if schedule.catch_up == "all":
        return now - max(GRACE, schedule.catch_up_window + MOMENT)
    return now - GRACE


def _owes_newest(timeline: Timeline, schedule: Schedule, cutoff: datetime, now: datetime) -> bool:
    """The newest missed tick is opened however old, so it is owed unless it is past the cutoff anyway."""
    if schedule.catch_up == "none":
        return False
    following = next(timeline.ticks(cutoff), None)
    return following is None or following.at > now - GRACE


def _older(timeline: Timeline, due_at: datetime, last: Tick, newer: list[Tick]) -> Older:
    first = next(timeline.ticks(due_at - MOMENT))
    count, exact = timeline.firings.count(first.at - MOMENT, last.at)
    if exact:
        count -= sum(tick.at == last.at for tick in newer)
    return Older(count, first, last, exact)


def _page(ticks: Iterator[Tick], now: datetime) -> tuple[list[Tick], datetime | None]:
    opened: list[Tick] = []
    for tick in ticks:
        if tick.at > now:
            return opened, tick.at
        # The caller resumes from an instant, so the ticks of one instant stay on one page.
        if len(opened) >= MAX_OPEN and tick.at > opened[0].at:
            return [earlier for earlier in opened if earlier.at < tick.at], tick.at
        opened.append(tick)
    return opened, None
