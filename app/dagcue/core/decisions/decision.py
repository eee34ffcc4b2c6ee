"""A decision: one attempt of one rule for one partition and, with `for_each`, one member."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple, Self

from dagcue.core.conditions.evidence import Evidence
from dagcue.core.member import NO_MEMBER, Member, with_member
from dagcue.core.states import OPEN, OpenedBy, Reason, State, check_transition
from dagcue.core.time.partition import Partition

MAX_HISTORY = 200
# When the history is full, this many of its first entries stay and the next oldest is dropped.
_KEPT_FROM_THE_START = 20


class _Copyable:
    """Builds and copies a frozen dataclass without calling its constructor.

    Every launch copies its decision many times, and `dataclasses.replace` costs ten times as much.
    """

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        """Builds an instance from a value for every field."""
        made = object.__new__(cls)
        vars(made).update(values)
        return made

    def but(self, **changes: Any) -> Self:
        """Returns a copy with those fields changed."""
        assert changes.keys() <= vars(self).keys(), changes
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        return changed


class Key(NamedTuple):
    """What a decision shares with its other attempts, and with no other decision."""

    rule: str
    partition: str
    member: str = NO_MEMBER


class Series(NamedTuple):
    """A rule and one of its members. "Earlier" and "the latest" always mean within one series."""

    rule: str
    member: str = NO_MEMBER


class HistoryEntry(NamedTuple):
    at: datetime
    state: State
    message: str


@dataclass(frozen=True, kw_only=True)
class DecisionRun(_Copyable):
    """The one Airflow run that a decision asks for, and what is known of it so far."""

    # These are fixed when the decision becomes ready, so that a repeated POST asks for the same run.
    airflow: str
    dag: str
    run_id: str
    # Retention sets this to None.
    conf: dict[str, Any] | None = None
    logical_date: datetime | None = None
    partition_key: str | None = None
    priority: int = 0

    # The microseconds that are added to `logical_date`, because Airflow wants each of a DAG's to be unique.
    logical_offset: int | None = None
    # When the latest POST that may have reached Airflow began. It is committed before the POST is made.
    sent_at: datetime | None = None

    # The run as Airflow last reported it. `state` is None until dagcue has seen the run there.
    state: str | None = None
    queued_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    # When that report was read, so that an older one cannot overwrite it.
    read_at: datetime | None = None
    # Who has asked for the run to be stopped.
    cancelled_by: str | None = None

    @property
    def key(self) -> tuple[str, str]:
        """The DAG and the run id, which together name a run within its Airflow."""
        return self.dag, self.run_id

    @property
    def sent_logical_date(self) -> datetime | None:
        """The logical date as Airflow gets it, with the offset added."""
        return self.logical_date and self.logical_date + timedelta(microseconds=self.logical_offset or 0)


@dataclass(frozen=True, kw_only=True)
class Decision(_Copyable):
    """One attempt of one rule for one partition. Methods return a changed copy, which `transitions` saves."""

    # This is zero until the decision is stored.
    id: int = 0
    rule: str
    team: str
    rule_version: int
    partition: Partition
    member: Member | None = None
    # Orders the rule's decisions. It is the partition's start or, for a key, when the key first opened.
    sequence_at: datetime
    attempt: int = 1
    # Whether this is the partition's newest attempt.
    latest: bool = True
    opened_by: OpenedBy
    opened_at: datetime
    tick_at: datetime | None = None
    backfill_id: int | None = None
    # The fingerprint of the bulk request that opened it, by which a repeat of that request is known.
    bulk_request: str | None = None
    # The conditions whose upstreams were retried along with it. It waits for them even if they are guards,
    # and `fail_on` ignores their failures from before it opened.
    awaits: tuple[str, ...] = ()

    state: State = State.WAITING
    reason: Reason = Reason.CONDITION_UNMET
    message: str = "Not checked yet."
    reason_since: datetime
    history: tuple[HistoryEntry, ...] = ()
    # When its conditions were last checked. It is None until the first check has finished.
    checked_at: datetime | None = None
    # When it stopped waiting.
    decided_at: datetime | None = None
    ended_at: datetime | None = None

    # The earliest time at which a worker may take the decision. One column and one index serve four kinds
    # of work, so set it through the method that names the kind: `check_at`, `admit_at`, `leased_until` or
    # `schedule_next_attempt`.
    due_at: datetime | None = None
    # While its check is put off for events that are still to be routed, this is when the check first came
    # due. Only events from before then hold it up.
    due_since: datetime | None = None
    # Work that is done outside a transaction is stored only if this has not changed meanwhile. Every write
    # raises it, except those that cannot affect such work: queue wake-ups, lease renewals and team moves.
    revision: int = 0
    # The number of failed reads or sends in a row, which sets the back-off.
    failures: int = 0

    evidence: tuple[Evidence, ...] = ()
    # When each condition that is met came to be so, and the one that the decision waited for longest.
    # Retention keeps both, for forecasts and reports. Decisions stored by the first release have neither.
    met_at: dict[str, datetime] | None = None
    last_input: str | None = None
    # The conditions that a time-out or a person waived.
    missing: tuple[str, ...] = ()
    approved_by: tuple[str, ...] = ()
    forced: bool = False
    # The seconds that its rule had spent paused when it opened. Only later pauses extend its time-out.
    paused_before: float = 0
    # When the event that made it ready was received, if an event did. Only a metric reads this.
    triggered_at: datetime | None = None

    # This is set when the decision becomes ready.
    run: DecisionRun | None = None
    # The DAG that it would have launched, after `branches`, if its rule was in shadow.
    shadow_dag: str | None = None
    # The name of the limit that it is queued behind. See `admission`.
    barrier: str | None = None

    # What will open the next attempt, once this one has ended.
    next_attempt_by: OpenedBy | None = None
    retries_used: int = 0
    # When the partition's first attempt stopped waiting. The window for corrections counts from then.
    first_decided_at: datetime | None = None
    corrected_at: datetime | None = None
    # When input first came after the window for corrections, so that the history says so only once.
    late_input_at: datetime | None = None

    @property
    def member_id(self) -> str:
        return self.member.id if self.member else NO_MEMBER

    @property
    def key(self) -> Key:
        return Key(self.rule, self.partition.key, self.member_id)

    @property
    def series(self) -> Series:
        return Series(self.rule, self.member_id)

    @property
    def subject(self) -> str:
        """Its partition and its member, as a message names them."""
        return with_member(self.partition.key, self.member_id)

    @property
    def ended(self) -> bool:
        return self.state not in OPEN

    @property
    def claim(self) -> tuple[int, int]:
        """The id and the revision, which together name a lease on the decision."""
        return self.id, self.revision

    @property
    def planned_run(self) -> DecisionRun:
        """The run of a decision that the caller knows to be ready, or to have been ready."""
        assert self.run is not None, f"decision {self.id} has never been ready"
        return self.run

    @property
    def launched_run(self) -> DecisionRun | None:
        """The run, if dagcue has seen it in Airflow."""
        return self.run if self.run and self.run.state else None

    @property
    def passed_gate(self) -> bool:
        """Whether it succeeded without a run, because the version of its rule that decided it is a gate."""
        return self.reason is Reason.CONDITIONS_MET

    @property
    def is_past_conditions(self) -> bool:
        """Whether its conditions let it go on: it has planned a run, or has passed as a gate."""
        return self.run is not None or self.passed_gate

    @property
    def has_taken_effect(self) -> bool:
        """Whether others may have acted on it: Airflow has its run, or it has passed as a gate."""
        return self.launched_run is not None or self.passed_gate

    @property
    def sending(self) -> bool:
        """Whether a POST has begun and its outcome is unknown, so Airflow may or may not have the run."""
        return self.state is State.READY and self.planned_run.sent_at is not None

    @property
    def slot(self) -> str | None:
        """The kind of concurrency slot that its unfinished run takes up, or None if it has no such run.

        Both kinds count against every `max_running`. A `queued` one counts against `max_queued` too.
        """
        if self.state is not State.LAUNCHED and not self.sending:
            return None
        queued = self.planned_run.state in (None, "queued") and self.reason is not Reason.DAG_PAUSED
        return "queued" if queued else "running"

    def with_run(self, **changes: Any) -> Self:
        """Changes those fields of its run."""
        return self.but(run=self.planned_run.but(**changes))

    def with_note(self, message: str, now: datetime) -> Self:
        """Adds a line to the history."""
        history = (*self.history, HistoryEntry(now, self.state, message))
        if len(history) > MAX_HISTORY:
            history = history[:_KEPT_FROM_THE_START] + history[_KEPT_FROM_THE_START + 1 :]
        return self.but(history=history)

    def move_to(self, state: State, reason: Reason, message: str, now: datetime) -> Self:
        """Puts the decision in that state for that reason, or raises IllegalTransition.

        This clears `barrier`, and `due_at` too unless the decision ends with another attempt pending.
        The history grows only if the state or the reason changes, so a poll that finds nothing adds no line.
        """
        check_transition(self.state, state, reason)
        ended = state not in OPEN
        due_at = now if ended and self.next_attempt_by else None
        moved = self.but(message=message, barrier=None, due_at=due_at, due_since=None)
        if (state, reason) == (self.state, self.reason):
            return moved
        decided_at = self.decided_at or (None if state is State.WAITING else now)
        return moved.but(
            state=state,
            reason=reason,
            reason_since=now,
            decided_at=decided_at,
            first_decided_at=self.first_decided_at or decided_at,
            ended_at=now if ended else None,
        ).with_note(message, now)

    def check_at(self, at: datetime | None) -> Self:
        """Sets when a waiting decision's conditions are next checked. With None, only a change wakes it."""
        assert self.state is State.WAITING
        return self.but(due_at=at, due_since=None)

    def admit_at(self, at: datetime | None) -> Self:
        """Sets when the launcher next considers a ready decision. With None, it waits to be woken."""
        assert self.state is State.READY
        return self.but(due_at=at)

    def leased_until(self, until: datetime) -> Self:
        """Keeps other workers away while this one reads a source or sends the run."""
        assert self.state in (State.WAITING, State.READY)
        return self.but(due_at=until, due_since=None)

    def schedule_next_attempt(self, by: OpenedBy, at: datetime) -> Self:
        """Has the next attempt open at that time or, if this one is still open, as soon as it ends."""
        return self.cancel_next_attempt().but(next_attempt_by=by, due_at=at if self.ended else self.due_at)

    def cancel_next_attempt(self) -> Self:
        """Calls off the next attempt, if one was owed. The message then stops announcing a retry."""
        announces_retry = self.next_attempt_by is OpenedBy.AUTO_RETRY and self.reason is Reason.RUN_FAILED
        message = f"{self.planned_run.dag} failed." if announces_retry else self.message
        return self.but(next_attempt_by=None, message=message, due_at=None if self.ended else self.due_at)


class StateCount(NamedTuple):
    """How many members' decisions are in one state for one reason."""

    state: State
    reason: Reason
    members: int


@dataclass(frozen=True)
class DecisionBrief:
    """The few fields of a decision that a cell of the console's grid shows."""

    rule: str
    id: int
    partition: str
    state: State
    reason: Reason
    message: str
