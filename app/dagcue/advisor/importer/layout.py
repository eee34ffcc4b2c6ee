"""The ways to give a DAG's runs partitions.

Nothing here is reasoned from the cron's text. Each claim is tried against a year of the runs that Airflow's
scheduler would make, so that weekends, month ends and clock changes are all met.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any

from dagcue.advisor.importer.timing import Timing
from dagcue.advisor.importer.values import Untranslatable
from dagcue.core.rules.schema import parse_rule
from dagcue.core.time.alignment import DATED, bounds
from dagcue.core.time.cron_ticks import Firings
from dagcue.core.time.instant import local_date
from dagcue.core.time.partition import Grain, Partition
from dagcue.core.time.timeline import Timeline
from dagcue.core.time.validation import timeline_errors

_DAYS_TRIED = 400
_FEWEST_RUNS, _MOST_IN_A_ROW = 8, 200
_MONTHS = {Grain.YEAR: 12, Grain.QUARTER: 3, Grain.MONTH: 1}
_WEEK = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


@dataclass(frozen=True)
class Run:
    """A run as Airflow's scheduler would make it. Its data interval is from `logical` to `tick`, in UTC."""

    tick: datetime
    logical: datetime


@dataclass(frozen=True, eq=False)
class Layout:
    # What it adds to the rule.
    schedule: dict[str, Any]
    partition: dict[str, Any]
    timeline: Timeline
    runs: tuple[tuple[Run, Partition], ...]

    @property
    def is_dated(self) -> bool:
        return self.timeline.grain in DATED

    @property
    def keeps_interval(self) -> bool:
        return all(bounds(partition) == (run.logical, run.tick) for run, partition in self.runs)

    def shift_to(self, targets: list[datetime]) -> int | None:
        """The one shift, if any, that leads from each run's partition to the one that holds its target."""
        wanted = [self.holding(target) for target in targets]
        own = [partition for _, partition in self.runs]
        step = 1 if bounds(wanted[0]) > bounds(own[0]) else -1
        reached, shift = own[0], 0
        while reached != wanted[0]:
            if abs(shift := shift + step) > 1000 or (bounds(reached) > bounds(wanted[0])) == (step > 0):
                return None
            reached = self.timeline.shift(reached, step)
        fits = all(self.timeline.shift(one, shift) == other for one, other in zip(own, wanted, strict=True))
        return shift if fits else None

    def holding(self, logical: datetime) -> Partition:
        """As a `dag` condition places a run: by its `{{ ds }}`, where partitions are dates."""
        if self.is_dated:
            return self.timeline.of_date(logical.astimezone(UTC).date())
        return self.timeline.holding(logical)


def layouts(timing: Timing, now: datetime) -> tuple[Layout, ...]:
    """Those whose key is the run's `{{ ds }}` come first. The last has a partition for each tick."""
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    return _layouts(replace(timing, catchup=False, start=None, end=None), today)


@lru_cache(maxsize=256)
def _layouts(timing: Timing, now: datetime) -> tuple[Layout, ...]:
    runs = _runs(timing, now)
    found = []
    for extra, partition in _candidates(timing, runs[0]):
        document = {"name": "draft", "timezone": str(timing.zone), "launch": {"dag": "draft"}}
        schedule = {"cron": timing.cron, **extra}
        timeline = parse_rule({**document, "schedule": schedule, "partition": partition}).timeline
        if (placed := _placed(timeline, runs)) and not timeline_errors(timeline, now):
            found.append(Layout(schedule, partition, timeline, placed))
    if not found:
        raise Untranslatable("its cron fires too rarely for a rule")
    return tuple(found)


def _runs(timing: Timing, now: datetime) -> list[Run]:
    firings = Firings(timing.cron, timing.zone)
    ticks = [each.at for each in islice(firings.after(now), _FEWEST_RUNS)]
    if not ticks:
        raise Untranslatable("its cron never fires")
    year = takewhile(lambda each: each.at < now + timedelta(days=_DAYS_TRIED), firings.after(now))
    ticks += [each.at for each in islice(year, _MOST_IN_A_ROW)]
    for day in range(_DAYS_TRIED):
        ticks += [each.at for each in islice(firings.after(now + timedelta(days=day)), 1)]
    return [
        Run(tick, next(firings.before(tick)).at if timing.intervals else tick) for tick in sorted(set(ticks))
    ]


def _candidates(timing: Timing, run: Run) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    today, ds = local_date(run.tick, timing.zone), run.logical.date()
    months = (ds.year - today.year) * 12 + ds.month - today.month
    days = (ds - today).days
    for grain, length in _MONTHS.items():
        yield {}, _partition(grain, months // length)
    yield {}, _partition(Grain.WEEK, -(-days // 7)) | {"week_start": _WEEK[ds.weekday()]}
    if abs(days) <= 1000:
        yield {}, _partition(Grain.DAY, days)
    if timing.intervals:
        yield {"calendar": "weekdays"}, _partition(Grain.DAY, -1)
    yield {}, _partition(Grain.HOUR, -timing.intervals)
    yield {}, _partition(Grain.TICK, 0)


def _partition(grain: Grain, offset: int) -> dict[str, Any]:
    return {"grain": grain.value, **({"offset": offset} if offset else {})}


def _placed(timeline: Timeline, runs: list[Run]) -> tuple[tuple[Run, Partition], ...] | None:
    """Each run with its partition, if the timeline ticks for all of them and names them by their dates."""
    placed = []
    for run in runs:
        tick = next(timeline.ticks(run.tick - timedelta(seconds=1)), None)
        if tick is None or tick.at != run.tick or not _names(timeline, tick.partition, run):
            return None
        placed.append((run, tick.partition))
    return tuple(placed)


def _names(timeline: Timeline, partition: Partition, run: Run) -> bool:
    if run.logical != run.tick and timeline.previous_tick(run.tick) != run.logical:
        return False
    if timeline.grain in DATED:
        return timeline.first_date(partition) == run.logical.date()
    return timeline.grain is Grain.TICK or partition.start == run.logical
