"""Finds the ways in which a rule's partitions can stand for a DAG's runs.

Nothing is deduced from the cron's text. Each candidate is tested against a sample of the runs that Airflow's
scheduler would make over a year, so that weekends, month ends and clock changes are covered.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any

from dagcue.advisor.importer.schedules.timing import Timing
from dagcue.advisor.importer.values import Untranslatable
from dagcue.core.rules.schema import parse_rule
from dagcue.core.time.alignment import DATE_GRAINS, bounds
from dagcue.core.time.cron_ticks import Firings
from dagcue.core.time.instant import local_date
from dagcue.core.time.partition import Grain, Partition
from dagcue.core.time.timeline import Timeline
from dagcue.core.time.validation import timeline_errors

_DAYS_TRIED = 400
_MIN_RUNS, _MAX_CONSECUTIVE_RUNS = 8, 200
_MONTHS = {Grain.YEAR: 12, Grain.QUARTER: 3, Grain.MONTH: 1}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


@dataclass(frozen=True)
class Run:
    """A run as Airflow's scheduler would make it. Its data interval is from `logical` to `tick`, in UTC."""

    tick: datetime
    logical: datetime


@dataclass(frozen=True, eq=False)
class Layout:
    """One choice of schedule and partition for a rule, with the partition that it gives each sample run."""

    # The rule's `schedule` and `partition` fields.
    schedule: dict[str, Any]
    partition: dict[str, Any]
    timeline: Timeline
    runs: tuple[tuple[Run, Partition], ...]

    @property
    def is_dated(self) -> bool:
        return self.timeline.grain in DATE_GRAINS

    @property
    def keeps_interval(self) -> bool:
        """Whether each partition spans exactly the data interval of its run."""
        return all(bounds(partition) == (run.logical, run.tick) for run, partition in self.runs)

    def shift_to(self, targets: list[datetime]) -> int | None:
        """Returns the number of partitions from each sample run's own to the one that holds its target.

        Returns None if that number is not the same for every run.
        """
        wanted = [self.containing(target) for target in targets]
        own = [partition for _, partition in self.runs]
        step = 1 if bounds(wanted[0]) > bounds(own[0]) else -1
        reached, shift = own[0], 0
        while reached != wanted[0]:
            shift += step
            has_overshot = (bounds(reached) > bounds(wanted[0])) == (step > 0)
            if has_overshot or abs(shift) > 1000:
                return None
            reached = self.timeline.shift(reached, step)
        fits = all(self.timeline.shift(one, shift) == other for one, other in zip(own, wanted, strict=True))
        return shift if fits else None

    def containing(self, logical: datetime) -> Partition:
        """Returns the partition in which a `dag` condition places a run with this logical date.

        Where partitions are dates, that is the one for the run's `{{ ds }}`.
        """
        if self.is_dated:
            return self.timeline.of_date(logical.astimezone(UTC).date())
        return self.timeline.containing(logical)


def find_layouts(timing: Timing, now: datetime) -> tuple[Layout, ...]:
    """Returns the layouts that fit the timing, best first.

    Those whose key is the run's `{{ ds }}` come first, and the last has a partition for each tick.
    """
    # Dropping what the layouts do not depend on lets DAGs with the same cron share a cache entry.
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    return _cached_layouts(replace(timing, catchup=False, start=None, end=None), today)


@lru_cache(maxsize=256)
def _cached_layouts(timing: Timing, now: datetime) -> tuple[Layout, ...]:
    runs = _sample_runs(timing, now)
    found = []
    for extra, partition in _candidates(timing, runs[0]):
        document = {"name": "draft", "timezone": str(timing.zone), "launch": {"dag": "draft"}}
        schedule = {"cron": timing.cron, **extra}
        timeline = parse_rule({**document, "schedule": schedule, "partition": partition}).timeline
        if (placed := _place_runs(timeline, runs)) and not timeline_errors(timeline, now):
            found.append(Layout(schedule, partition, timeline, placed))
    if not found:
        raise Untranslatable("its cron fires too rarely for a rule")
    return tuple(found)


def _sample_runs(timing: Timing, now: datetime) -> list[Run]:
    """Returns the sample runs: the first few hundred in a row, and the first on or after each day tried."""
    firings = Firings(timing.cron, timing.zone)
    ticks = [each.at for each in islice(firings.after(now), _MIN_RUNS)]
    if not ticks:
        raise Untranslatable("its cron never fires")
    year = takewhile(lambda each: each.at < now + timedelta(days=_DAYS_TRIED), firings.after(now))
    ticks += [each.at for each in islice(year, _MAX_CONSECUTIVE_RUNS)]
    for day in range(_DAYS_TRIED):
        ticks += [each.at for each in islice(firings.after(now + timedelta(days=day)), 1)]
    return [
        Run(tick, next(firings.before(tick)).at if timing.intervals else tick) for tick in sorted(set(ticks))
    ]


def _candidates(timing: Timing, run: Run) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Yields the extra `schedule` fields and the `partition` of each layout to try, coarsest first."""
    today, ds = local_date(run.tick, timing.zone), run.logical.date()
    months = (ds.year - today.year) * 12 + ds.month - today.month
    days = (ds - today).days
    for grain, length in _MONTHS.items():
        yield {}, _partition(grain, months // length)
    yield {}, _partition(Grain.WEEK, -(-days // 7)) | {"week_start": _WEEKDAYS[ds.weekday()]}
    if abs(days) <= 1000:
        yield {}, _partition(Grain.DAY, days)
    if timing.intervals:
        yield {"calendar": "weekdays"}, _partition(Grain.DAY, -1)
    yield {}, _partition(Grain.HOUR, -1 if timing.intervals else 0)
    yield {}, _partition(Grain.TICK, 0)


def _partition(grain: Grain, offset: int) -> dict[str, Any]:
    return {"grain": grain.value, **({"offset": offset} if offset else {})}


def _place_runs(timeline: Timeline, runs: list[Run]) -> tuple[tuple[Run, Partition], ...] | None:
    """Pairs each run with its partition. Returns None if the timeline misses or mislabels any run."""
    placed = []
    for run in runs:
        tick = next(timeline.ticks(run.tick - timedelta(seconds=1)), None)
        if tick is None or tick.at != run.tick or not _matches_run(timeline, tick.partition, run):
            return None
        placed.append((run, tick.partition))
    return tuple(placed)


def _matches_run(timeline: Timeline, partition: Partition, run: Run) -> bool:
    """Returns whether the timeline gives the run its logical date, and a partition that starts on it."""
    if run.logical != run.tick and timeline.previous_tick(run.tick) != run.logical:
        return False
    if timeline.grain in DATE_GRAINS:
        return timeline.first_date(partition) == run.logical.date()
    return timeline.grain is Grain.TICK or partition.start == run.logical
