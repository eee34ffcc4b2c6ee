"""A decision: one attempt of one rule for one partition."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple, Self

from dagcue.core.conditions.evidence import Evidence
from dagcue.core.states import OPEN, OpenedBy, Reason, State
from dagcue.core.time.partition import Partition

MAX_HISTORY = 200


class HistoryEntry(NamedTuple):
    at: datetime
    state: State
    message: str


@dataclass(frozen=True, kw_only=True)
class Decision:
    # Zero until it is stored.
    id: int = 0
    rule: str
    team: str
    rule_version: int
    partition: Partition
    # Its place among the rule's decisions: the partition's start or, for a key, when it first opened.
    sequence_at: datetime
    attempt: int = 1
    # Whether no later attempt exists.
    latest: bool = True
    opened_by: OpenedBy
    opened_at: datetime
    tick_at: datetime | None = None
    backfill_id: int | None = None

    state: State = State.WAITING
    reason: Reason = Reason.CONDITION_UNMET
    message: str = "Not checked yet."
    reason_since: datetime
    history: tuple[HistoryEntry, ...] = ()
    # When its conditions were last checked. It is None until the first check has finished.
    checked_at: datetime | None = None
    decided_at: datetime | None = None
    ended_at: datetime | None = None

    # When a worker should next look. While one is at work on it, the end of that worker's lease.
    due_at: datetime | None = None
    # The fencing token: every write raises it, and slow work commits only on the one it started from.
    revision: int = 0
    # Faults in a row, for the back-off.
    failures: int = 0

    evidence: tuple[Evidence, ...] = ()
    missing: tuple[str, ...] = ()
    approved_by: tuple[str, ...] = ()
    forced: bool = False
    # The seconds that its rule had spent paused when it opened. Only later ones extend its time-out.
    paused_before: float = 0

    # Set on becoming ready.
    # When the event came that it last waited for, if that was an event.
    triggered_at: datetime | None = None
    airflow: str | None = None
    dag: str | None = None
    run_id: str | None = None
    conf: dict[str, Any] | None = None
    logical_date: datetime | None = None
    priority: int = 0
    # The limit that it queues behind.
    gate: str | None = None
    # Microseconds added to `logical_date` to make it unique for the DAG.
    logical_offset: int | None = None
    # When the latest POST that may have reached Airflow was begun.
    sent_at: datetime | None = None

    # The run, as last read. `run_state` is set from the moment that the run has been seen.
    run_state: str | None = None
    run_queued_at: datetime | None = None
    run_started_at: datetime | None = None
    run_ended_at: datetime | None = None
    run_read_at: datetime | None = None
    cancelled_by: str | None = None

    # What will open the next attempt, once this one has ended and `due_at` has come.
    next_attempt_by: OpenedBy | None = None
    retries_used: int = 0
    first_decided_at: datetime | None = None
    corrected_at: datetime | None = None
    # When input first came after the window for corrections, so that the history says so only once.
    late_input_at: datetime | None = None

    @property
    def ended(self) -> bool:
        return self.state not in OPEN

    @property
    def sending(self) -> bool:
        """Airflow may or may not have its run."""
        return self.state is State.READY and self.sent_at is not None

    @property
    def sent_logical_date(self) -> datetime | None:
        return self.logical_date and self.logical_date + timedelta(microseconds=self.logical_offset or 0)

    @property
    def slot(self) -> str | None:
        """For an unfinished run: `queued` if it counts against `max_queued` too, else `running`."""
        if self.state is not State.LAUNCHED and not self.sending:
            return None
        queued = self.run_state in (None, "queued") and self.reason is not Reason.DAG_PAUSED
        return "queued" if queued else "running"

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        """From a value for every field, at a tenth of the constructor's cost."""
        made = object.__new__(cls)
        vars(made).update(values)
        return made

    def but(self, **changes: Any) -> Self:
        """`dataclasses.replace` at a tenth of the cost, for the paths that every launch takes many times."""
        assert changes.keys() <= vars(self).keys(), changes
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        return changed

    def with_note(self, message: str, now: datetime) -> Self:
        history = (*self.history, HistoryEntry(now, self.state, message))
        if len(history) > MAX_HISTORY:
            # How it began is worth more than the middle of a long flap.
            history = history[:20] + history[21:]
        return self.but(history=history)

    def move_to(self, state: State, reason: Reason, message: str, now: datetime, **changes: Any) -> Self:
        """In that state for that reason, with nothing due unless `changes` say so.

        The history grows when the state or the reason differs, so a poll leaves no trace in it.
        """
        if (state, reason) == (self.state, self.reason):
            return self.but(**{"message": message, "due_at": None, "gate": None, **changes})
        ended = state not in OPEN
        decided_at = self.decided_at or (None if state is State.WAITING else now)
        fields: dict[str, Any] = {
            "state": state,
            "reason": reason,
            "message": message,
            "reason_since": now,
            "decided_at": decided_at,
            "first_decided_at": self.first_decided_at or decided_at,
            "ended_at": now if ended else None,
            "due_at": now if ended and self.next_attempt_by else None,
            "gate": None,
        }
        return self.but(**(fields | changes)).with_note(message, now)


@dataclass(frozen=True)
class DecisionBrief:
    """As much of a decision as a grid shows."""

    rule: str
    id: int
    partition: str
    state: State
    reason: Reason
    message: str
