"""A whole comparison: its items in order, and their totals."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from statistics import median

from dagcue.core.compare.pairing import Decided, Placed
from dagcue.core.compare.real_runs import RealRun
from dagcue.core.compare.selection import LeftOut, Pair
from dagcue.core.compare.sensors import Sensors
from dagcue.core.compare.verdicts import Agreement, Item


@dataclass(frozen=True)
class Comparison:
    rule: str
    airflow: str
    # The sensors of each DAG that was compared.
    sensors: Mapping[str, Sensors] = field(default_factory=dict)
    # Newest first.
    items: Sequence[Item] = ()
    left_out: Counter[LeftOut] = field(default_factory=Counter)
    notes: Sequence[str] = ()

    @cached_property
    def counts(self) -> Counter[Agreement]:
        return Counter(each.agreement for each in self.items)

    @property
    def agreement(self) -> Agreement:
        """The verdict on the whole. To agree takes a real run: two sides that did nothing prove nothing."""
        if self.counts[Agreement.DISAGREE]:
            return Agreement.DISAGREE
        is_confirmed = any(each.real and each.agreement is Agreement.AGREE for each in self.items)
        return Agreement.AGREE if is_confirmed else Agreement.UNDECIDED

    @property
    def early(self) -> int:
        """How often the rule would have launched well before the sensors were satisfied."""
        return sum(each.unmet_for is not None for each in self.items)

    @property
    def median_sooner_by(self) -> timedelta | None:
        seconds = [each.sooner_by.total_seconds() for each in self.items if each.sooner_by is not None]
        return timedelta(seconds=median(seconds)) if seconds else None

    @property
    def sensor_time(self) -> timedelta:
        return sum((each.sensor_time for each in self._finished_runs), timedelta())

    @property
    def slot_time(self) -> timedelta:
        return sum((each.slot_time for each in self._finished_runs), timedelta())

    @cached_property
    def _finished_runs(self) -> Collection[RealRun]:
        """The runs that are past their sensors, each once however many members share it."""
        return {each.placed: each.real for each in self.items if each.real and each.real.at}.values()


def judge(
    pairs: Sequence[Pair], real: Mapping[Placed, RealRun], dags: Collection[str], now: datetime
) -> list[Item]:
    """Returns an item for each pair, newest first."""
    newest = max(real, key=lambda each: each.due_at, default=None)

    def is_held_up(decided: Decided | None) -> bool:
        # At `max_active_runs`, the scheduler makes no run until an earlier one has ended.
        return bool(decided and newest and not newest.run.ended_at and newest.due_at < decided.times[0])

    return [
        Item(decided, placed, real[placed] if placed else None, now, dags, is_held_up(decided))
        for decided, placed in sorted(pairs, key=_order)
    ]


def _order(compared: Pair) -> tuple[float, str]:
    decided, placed = compared
    if decided:
        return -decided.decision.sequence_at.timestamp(), decided.decision.member_id
    assert placed is not None
    start = placed.partition.start if placed.partition else None
    return -(start or placed.due_at).timestamp(), placed.member
