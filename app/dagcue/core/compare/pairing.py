"""Pairs a rule's decisions with the real runs that they would have replaced."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from operator import attrgetter, itemgetter

from more_itertools import map_reduce

from dagcue.core.airflow import Run
from dagcue.core.compare.window import NEAR
from dagcue.core.conditions.run_conf import keys_by_name
from dagcue.core.conditions.run_partitions import partition_time_in
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.run_ids import RUN_PREFIX
from dagcue.core.expressions.template import compile_template
from dagcue.core.member import NO_MEMBER, id_of
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.run_settings import logical_date
from dagcue.core.time.alignment import DATE_GRAINS
from dagcue.core.time.instant import MICROSECOND
from dagcue.core.time.partition import Grain, Partition, PartitionError

# Airflow keeps these prefixes of a run id for the runs that it makes itself.
_SCHEDULED = "scheduled__"
_BY_ASSET = ("asset_triggered__", "dataset_triggered__")
_BACKFILL = "backfill__"


@dataclass(frozen=True, eq=False)
class Decided:
    """The first attempt of a partition, with the version of the rule that decided it."""

    decision: Decision
    rule: Rule

    @cached_property
    def logical_date(self) -> datetime | None:
        """The logical date that it would have sent. A gate sends none."""
        rule, decision = self.rule, self.decision
        if rule.is_gate:
            return None
        return logical_date(rule.logical_date, rule.timeline, decision.partition, decision.tick_at)

    @property
    def times(self) -> list[datetime]:
        """The times at which its run could have been due."""
        return [
            at for at in (self.decision.tick_at or self.decision.opened_at, self.decision.decided_at) if at
        ]


@dataclass(frozen=True, eq=False)
class Placed:
    """A real run, with what its dates and its `conf` say that it was for."""

    run: Run
    # When it was due to start.
    due_at: datetime
    # This is None if only its time can tie it to a decision, as for a run that an asset triggered.
    partition: Partition | None
    # This is empty for a run that names no member, which then stands for all of them.
    member: str
    # Whether a person started it, beside the runs that a rule should reproduce.
    by_hand: bool


def place_runs(rule: Rule, runs: Iterable[Run]) -> list[Placed]:
    """Places the runs that the rule did not launch itself, and returns them in order of time."""
    others = [run for run in runs if not run.run_id.startswith(f"{RUN_PREFIX}{rule.name}__")]
    self_starting = {run.dag for run in others if _is_automatic(run)}
    conf_names = _conf_names(rule)
    placed = [
        Placed(
            run,
            due_at,
            _partition_of(rule, run, due_at),
            _member_of(run, conf_names),
            _is_by_hand(run, run.dag in self_starting),
        )
        for run in others
        if (due_at := _due_at(run))
    ]
    return sorted(placed, key=attrgetter("due_at"))


def _is_automatic(run: Run) -> bool:
    if run.run_id.startswith(RUN_PREFIX):
        return run.run_id.endswith("__1")
    return run.run_id.startswith((_SCHEDULED, *_BY_ASSET))


def _is_by_hand(run: Run, dag_starts_itself: bool) -> bool:
    """Says whether a person made the run. Airflow 2 calls a run manual even if another DAG triggered it."""
    if run.run_id.startswith(_BACKFILL) or run.triggered_by in ("ui", "cli"):
        return True
    return dag_starts_itself and not _is_automatic(run) and run.triggered_by != "operator"


def _due_at(run: Run) -> datetime | None:
    if run.run_id.startswith(_SCHEDULED):
        return run.run_after or run.interval_end
    if run.run_id.startswith(_BY_ASSET):
        return run.run_after or run.logical_date
    return run.run_after or run.started_at or run.logical_date


def _partition_of(rule: Rule, run: Run, due_at: datetime) -> Partition | None:
    """Returns the partition that a run's key names, or that its logical date does if a schedule chose it."""
    timeline = rule.timeline
    with suppress(PartitionError):
        if timeline.grain is Grain.KEY:
            return timeline.parse(run.partition_key) if run.partition_key else None
        is_dated = timeline.grain in DATE_GRAINS
        if at := partition_time_in(timeline, run.partition_key, run.partition_date, as_written=is_dated):
            return timeline.containing(at)
        if run.logical_date is None or not run.run_id.startswith((_SCHEDULED, _BACKFILL, RUN_PREFIX)):
            return None
        if is_dated:
            return timeline.of_date(run.logical_date.astimezone(UTC).date())
        if timeline.grain is Grain.TICK and run.run_id.startswith(_SCHEDULED):
            return timeline.shift(timeline.containing(due_at - MICROSECOND), timeline.offset)
        return timeline.containing(run.logical_date)
    return None


def _conf_names(rule: Rule) -> dict[str, str]:
    """Returns the name in a run's conf for each key: the one that `launch.conf` gives it, or else its own."""
    names = {key: key for key in rule.keys}
    if names and rule.launch and rule.launch.conf:
        wanted = tuple((name, compile_template(each)) for name, each in rule.launch.conf.source.items())
        names |= {key: name for name, key in keys_by_name(wanted, rule.keys).items()}
    return names


def _member_of(run: Run, conf_names: dict[str, str]) -> str:
    if not all(name in run.conf for name in conf_names.values()):
        return NO_MEMBER
    return id_of({key: run.conf[name] for key, name in conf_names.items()})


def pair(decided: Sequence[Decided], runs: Sequence[Placed]) -> dict[Decided, Placed]:
    """Gives each decision its run, if it has one. A run serves one decision of each member at most.

    The same logical date is the best match, then the same partition, and then the nearest time.
    """
    pairs: dict[Decided, Placed] = {}
    taken: set[tuple[Placed, str]] = set()
    for _, each, placed in sorted(_candidates(decided, runs), key=itemgetter(0)):
        claim = (placed, each.decision.member_id)
        if each not in pairs and claim not in taken:
            pairs[each] = placed
            taken.add(claim)
    return pairs


def _candidates(
    decided: Sequence[Decided], runs: Sequence[Placed]
) -> Iterator[tuple[tuple[bool, bool, int, float], Decided, Placed]]:
    """Yields each possible pair after its rank, of which the lowest is the best."""
    # Airflow 2 dates such a run by the moment of its trigger, which can be a partition's only by chance.
    dated = [each for each in runs if each.run.logical_date and not each.run.run_id.startswith(_BY_ASSET)]
    by_date = map_reduce(dated, attrgetter("run.logical_date"))
    by_partition = map_reduce(runs, lambda each: each.partition and each.partition.key)
    unplaced = [each for each in by_partition.get(None, ()) if not each.by_hand]
    for each in decided:
        decision = each.decision
        matches = (
            by_date.get(each.logical_date, ()),
            [placed for placed in by_partition.get(decision.partition.key, ()) if not placed.by_hand],
            [placed for at in each.times for placed in _near(unplaced, at)],
        )
        for closeness, found in enumerate(matches):
            for placed in found:
                if placed.member in (NO_MEMBER, decision.member_id):
                    gap = min(abs(placed.due_at - at) for at in each.times).total_seconds()
                    is_other_dag = placed.run.dag != decision.shadow_dag
                    yield (placed.by_hand, is_other_dag, closeness, gap), each, placed


def _near(runs: Sequence[Placed], at: datetime) -> Sequence[Placed]:
    due_at = attrgetter("due_at")
    return runs[bisect_left(runs, at - NEAR, key=due_at) : bisect_right(runs, at + NEAR, key=due_at)]
