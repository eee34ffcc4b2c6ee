"""The read with which a `rule` condition sees an upstream rule's decisions, and what it finds of each."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from dagcue.core.documents.read import digest
from dagcue.core.member import Selector, select
from dagcue.core.numbers import Number
from dagcue.core.states import OPEN, Reason, State
from dagcue.core.time.alignment import counterpart, span_in
from dagcue.core.time.partition import Partition, PartitionError
from dagcue.core.time.timeline import Timeline


@dataclass(frozen=True)
class Quorum:
    """How many members a roll-up needs: a number of them, or a percentage."""

    amount: Number = 100
    is_percentage: bool = True


@dataclass(frozen=True)
class ReadAttempts:
    """Reads another rule's decisions from dagcue's own database.

    The answer is a `MemberRollUp` if that rule has keys that `member` lacks, or else an `UpstreamAttempts`.
    """

    rule: str
    team: str
    timeline: Timeline
    partition: Partition
    # Whether to look further upstream for a correction that has not reached that rule yet.
    look_ahead: bool = False
    # The keys and values of the member whose decision is being checked.
    member: tuple[tuple[str, str], ...] = ()
    states: tuple[State, ...] = (State.SUCCEEDED,)
    # A roll-up that is short of this needs only counts. With None, it needs every member in any case.
    quorum: Quorum | None = None
    # So does one that has its quorum, for as long as it waits this long for the members that are still open.
    grace: timedelta | None = None
    # A roll-up also counts the members that have ended in one of these states.
    fail_on: tuple[State, ...] = ()

    def keys(self, upstream: Timeline) -> tuple[tuple[str, ...], bool]:
        """Returns the keys of the upstream partitions to read, and whether they are finer than the rule's."""
        if single := counterpart(upstream, self.timeline, self.partition):
            return (single.key,), False
        if upstream.schedule is None:
            raise PartitionError(f"{self.rule} has finer partitions and no schedule to say which are due")
        start, end = span_in(upstream, self.timeline, self.partition)
        return _scheduled_keys(upstream, start, end), True

    def selector(self, upstream_keys: tuple[str, ...]) -> Selector:
        """Returns which of the upstream's members to read."""
        return select(upstream_keys, dict(self.member))


@lru_cache(maxsize=64)
def _scheduled_keys(timeline: Timeline, start: datetime, end: datetime) -> tuple[str, ...]:
    return tuple(each.key for each in timeline.scheduled_within(start, end))


@dataclass(frozen=True)
class Attempt:
    """The state of one decision of the upstream rule."""

    id: int
    number: int
    state: State
    reason: Reason
    ended_at: datetime | None
    rerun_pending: bool

    @property
    def is_open(self) -> bool:
        return self.state in OPEN or self.rerun_pending

    @property
    def succeeded(self) -> bool:
        return self.counts((State.SUCCEEDED,))

    def counts(self, states: Collection[State]) -> bool:
        """Says whether it has ended in one of those states, with no other attempt to follow."""
        return self.state in states and not self.rerun_pending


def outcome_id(decision_id: int, ended_at: datetime | None) -> str:
    """Returns an id for one ending of a decision. It changes if the decision ends again."""
    return digest(decision_id, ended_at and ended_at.timestamp())


def is_awaited(attempt: Attempt | None, states: Collection[State], *, is_finer: bool) -> bool:
    """Says whether to keep waiting for a partition. Among finer ones, one that a guard skipped is ignored."""
    if attempt is None or attempt.rerun_pending:
        return True
    skipped_by_guard = (attempt.state, attempt.reason) == (State.SKIPPED, Reason.CONDITION_UNMET)
    return not (attempt.counts(states) or (is_finer and skipped_by_guard))


def last_ending(attempts: Iterable[Attempt | None], states: Collection[State]) -> datetime | None:
    """Returns when the last of those attempts ended in one of the states for good, if any has."""
    times = (each.ended_at for each in attempts if each and each.counts(states))
    return max(filter(None, times), default=None)


def describe_state(attempt: Attempt | None) -> str:
    if attempt is None:
        return "no decision yet"
    return "about to run again" if attempt.rerun_pending else str(attempt.state)
