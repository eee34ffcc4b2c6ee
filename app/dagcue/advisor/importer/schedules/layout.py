"""Finds the ways in which a rule's partitions can stand for a DAG's runs.

Nothing is deduced from the cron's text. Each candidate is tested against a sample of the runs that Airflow's
scheduler would make over a year, so that weekends, month ends and clock changes are covered.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any, NamedTuple

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.schedules.timing import Run, Timing, timeline_of
from dagcue.advisor.importer.values import Untranslatable
from dagcue.core.time.alignment import DATE_GRAINS, bounds
from dagcue.core.time.date_parsing import WEEKDAYS
from dagcue.core.time.instant import local_date
from dagcue.core.time.partition import Grain, Partition
from dagcue.core.time.timeline import Tick, Timeline
from dagcue.core.time.validation import timeline_errors

_DAYS_TRIED = 400
_MIN_RUNS, _MAX_CONSECUTIVE_RUNS = 8, 200
_MONTHS = {Grain.YEAR: 12, Grain.QUARTER: 3, Grain.MONTH: 1}
_HOUR = timedelta(hours=1)


class _Candidate(NamedTuple):
    """The settings that tell one layout from another."""

    grain: Grain
    offset: int
    week_start: str | None = None
    calendar: str | None = None


@dataclass(frozen=True, eq=False)
class Layout:
    """One choice of schedule and partition for a rule, with the partition that it gives each sample run."""

    # The rule's `schedule` and `partition` fields. The schedule is empty if an upstream run opens it.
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
        return all(bounds(partition) == (run.logical, run.interval_end) for run, partition in self.runs)

    @property
    def shrinks_interval(self) -> bool:
        """Whether every partition is less than half as long as the data interval of its run."""
        spans = ((run, *bounds(partition)) for run, partition in self.runs)
        return all(2 * (end - start) < run.interval_end - run.logical for run, start, end in spans)

    @property
    def partition_template(self) -> str:
        """The Jinja with which a task names its run's partition.

        It leaves out the microseconds that dagcue adds to the logical date of a retry.
        """
        if self.is_dated:
            return "{{ ds }}"
        run, partition = self.runs[0]
        # A tick's partition excludes its start, so a logical date that is the start must be moved into it.
        begins_partition = self.timeline.grain is Grain.TICK and run.logical == partition.start
        instant = "(logical_date + macros.timedelta(seconds=1))" if begins_partition else "logical_date"
        return f"{{{{ {instant}.strftime('%Y-%m-%dT%H:%M:%SZ') }}}}"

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


def find_layouts(timing: Timing, now: datetime) -> Iterator[Layout]:
    """Yields the layouts that fit the timing, best first, or raises `Untranslatable` if none does.

    Those whose key is the run's `{{ ds }}` come first. Each is tested only when it is asked for.
    """
    timing = timing.unbounded
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    runs = _sample_runs(timing, today)
    if timing.at_midnight:
        days = Timeline(UTC, Grain.DAY)
        yield Layout({}, {"grain": "day"}, days, tuple((run, days.containing(run.logical)) for run in runs))
        return
    fitting = filter(None, (_try_layout(timing, each, today) for each in _candidates(timing, runs[0])))
    if not (best := next(fitting, None)):
        raise Untranslatable("its schedule fires too rarely for a rule", Cause.SCHEDULE)
    yield best
    yield from fitting


@lru_cache(maxsize=1024)
def _try_layout(timing: Timing, candidate: _Candidate, now: datetime) -> Layout | None:
    """Returns the candidate's layout, or None if it does not fit every sample run."""
    schedule = timing.schedule | ({"calendar": candidate.calendar} if candidate.calendar else {})
    given = {"grain": candidate.grain.value, "offset": candidate.offset, "week_start": candidate.week_start}
    partition = {name: value for name, value in given.items() if value}
    timeline = timeline_of(timing.zone, {"schedule": schedule, "partition": partition})
    placed = _place_runs(timeline, _sample_runs(timing, now))
    return (
        Layout(schedule, partition, timeline, placed)
        if placed and not timeline_errors(timeline, now)
        else None
    )


@lru_cache(maxsize=256)
def _sample_runs(timing: Timing, now: datetime) -> list[Run]:
    """Returns the sample runs: the first few hundred in a row, and the first on or after each day tried."""
    firings = timing.firings
    if timing.every:
        now = max(now, timing.every[1])
    ticks = [each.at for each in islice(firings.after(now), _MIN_RUNS)]
    if not ticks:
        raise Untranslatable("its schedule never fires", Cause.SCHEDULE)
    year = takewhile(lambda each: each.at < now + timedelta(days=_DAYS_TRIED), firings.after(now))
    ticks += [each.at for each in islice(year, _MAX_CONSECUTIVE_RUNS)]
    for day in range(_DAYS_TRIED):
        ticks += [each.at for each in islice(firings.after(now + timedelta(days=day)), 1)]
    return [timing.run_at(tick) for tick in sorted(set(ticks))]


def _candidates(timing: Timing, run: Run) -> Iterator[_Candidate]:
    """Yields the layouts to try, coarsest first."""
    today, ds = local_date(run.tick, timing.zone), run.logical.date()
    months = (ds.year - today.year) * 12 + ds.month - today.month
    days = (ds - today).days
    for grain, length in _MONTHS.items():
        yield _Candidate(grain, months // length)
    yield _Candidate(Grain.WEEK, -(-days // 7), week_start=WEEKDAYS[ds.weekday()])
    if abs(days) <= 1000:
        yield _Candidate(Grain.DAY, days)
    if timing.intervals and timing.crons:
        yield _Candidate(Grain.DAY, -1, calendar="weekdays")
    hours = (run.logical - run.tick) // _HOUR
    is_whole_hour = hours >= -1 and run.logical.astimezone(timing.zone).minute == 0
    if is_whole_hour:
        yield _Candidate(Grain.HOUR, hours)
    yield _Candidate(Grain.TICK, 0)
    # The hour of the logical date says least about the run, but it can single out one of many upstream runs.
    if not is_whole_hour and hours >= -1000:
        yield _Candidate(Grain.HOUR, hours)


def _place_runs(timeline: Timeline, runs: list[Run]) -> tuple[tuple[Run, Partition], ...] | None:
    """Pairs each run with its partition. Returns None if the timeline misses or mislabels any run."""
    placed: list[tuple[Run, Partition]] = []
    ticks: Iterator[Tick] = iter(())
    for run in runs:
        # Most sample runs follow one another, and taking the next tick is much cheaper than a search.
        if (tick := next(ticks, None)) and tick.at == run.tick:
            previous: datetime | None = placed[-1][0].tick
        else:
            ticks = timeline.ticks(run.tick - timedelta(seconds=1))
            tick, previous = next(ticks, None), timeline.previous_tick(run.tick)
        if tick is None or tick.at != run.tick or run.logical not in (run.tick, previous):
            return None
        if not _holds_run(timeline, tick.partition, run):
            return None
        placed.append((run, tick.partition))
    return tuple(placed)


def _holds_run(timeline: Timeline, partition: Partition, run: Run) -> bool:
    """Returns whether the partition is that of the run's logical date."""
    if timeline.grain in DATE_GRAINS:
        return timeline.first_date(partition) == run.logical.date()
    return timeline.grain is Grain.TICK or partition == timeline.containing(run.logical)
