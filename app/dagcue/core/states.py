"""The states of a decision, the reasons for each, and the transitions that are allowed between them."""

from collections.abc import Mapping
from enum import StrEnum


class State(StrEnum):
    """Where a decision stands. docs/decisions.md says what each state means to a user."""

    WAITING = "waiting"
    READY = "ready"
    LAUNCHED = "launched"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    SKIPPED = "skipped"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


OPEN = (State.WAITING, State.READY, State.LAUNCHED)


ENDED = tuple(state for state in State if state not in OPEN)


class Reason(StrEnum):
    """Why a decision is in its state. These are the public reason codes."""

    CONDITION_UNMET = "condition_unmet"
    CONDITION_UNKNOWN = "condition_unknown"
    RULE_PAUSED = "rule_paused"

    LAUNCHING = "launching"
    BUSY = "busy"
    CAPACITY = "capacity"
    DAG_PAUSED = "dag_paused"
    DAG_UNAVAILABLE = "dag_unavailable"
    AIRFLOW_UNAVAILABLE = "airflow_unavailable"
    AIRFLOW_HELD = "airflow_held"
    LOGICAL_DATE_IN_FUTURE = "logical_date_in_future"
    OUTSIDE_WINDOW = "outside_window"
    INTERNAL_ERROR = "internal_error"

    RUN_QUEUED = "run_queued"
    RUN_RUNNING = "run_running"
    RUN_SUCCEEDED = "run_succeeded"
    CONDITIONS_MET = "conditions_met"

    MISSED = "missed"
    SUPERSEDED = "superseded"
    SHADOW = "shadow"
    TIMEOUT = "timeout"
    CANCELLED = "cancelled"
    RULE_DELETED = "rule_deleted"

    CONDITION_FAILED = "condition_failed"
    RUN_FAILED = "run_failed"
    RUN_DELETED = "run_deleted"
    LAUNCH_REJECTED = "launch_rejected"
    LOGICAL_DATE_TAKEN = "logical_date_taken"
    BEFORE_START_DATE = "before_start_date"
    TEMPLATE_ERROR = "template_error"
    NOT_ALLOWED = "not_allowed"


# The reasons that mean something is broken, and not merely that it is too soon. They lead to `blocked`.
FAULTS = (
    Reason.CONDITION_UNKNOWN,
    Reason.DAG_PAUSED,
    Reason.DAG_UNAVAILABLE,
    Reason.AIRFLOW_UNAVAILABLE,
    Reason.INTERNAL_ERROR,
)


class OpenedBy(StrEnum):
    """What opened a decision."""

    SCHEDULE = "schedule"
    EVENT = "event"
    UPSTREAM = "upstream"
    MANUAL = "manual"
    BACKFILL = "backfill"
    MANUAL_RETRY = "retry"
    # By the rule's `launch.retries`.
    AUTO_RETRY = "retries"
    CORRECTION = "correction"


# The states that may follow each state. None stands for a decision that has not been stored yet. A decision
# may always stay in its state, and none goes back to `waiting`: running a partition again is a new attempt.
TRANSITIONS: Mapping[State | None, set[State]] = {
    # A missed tick is stored as already skipped.
    None: {State.WAITING, State.SKIPPED},
    # A gate has no run, so it succeeds straight from waiting.
    State.WAITING: {
        State.READY,
        State.SUCCEEDED,
        State.SKIPPED,
        State.FAILED,
        State.EXPIRED,
        State.CANCELLED,
    },
    # A run may be over by the time that it is first seen, so `launched` can be passed over.
    State.READY: {State.LAUNCHED, State.SUCCEEDED, State.SKIPPED, State.FAILED, State.CANCELLED},
    State.LAUNCHED: {State.SUCCEEDED, State.FAILED, State.CANCELLED},
    # Someone may clear an ended run in Airflow, or mark it with the other outcome.
    State.SUCCEEDED: {State.LAUNCHED, State.FAILED},
    State.FAILED: {State.LAUNCHED, State.SUCCEEDED},
    State.SKIPPED: set(),
    State.EXPIRED: set(),
    State.CANCELLED: set(),
}

# The reasons that each state may have.
REASONS: Mapping[State, set[Reason]] = {
    State.WAITING: {Reason.CONDITION_UNMET, Reason.CONDITION_UNKNOWN, Reason.RULE_PAUSED},
    State.READY: {
        Reason.LAUNCHING,
        Reason.RULE_PAUSED,
        Reason.BUSY,
        Reason.CAPACITY,
        Reason.DAG_PAUSED,
        Reason.DAG_UNAVAILABLE,
        Reason.AIRFLOW_UNAVAILABLE,
        Reason.AIRFLOW_HELD,
        Reason.LOGICAL_DATE_IN_FUTURE,
        Reason.OUTSIDE_WINDOW,
        Reason.INTERNAL_ERROR,
    },
    State.LAUNCHED: {
        Reason.RUN_QUEUED,
        Reason.RUN_RUNNING,
        Reason.DAG_PAUSED,
        Reason.AIRFLOW_UNAVAILABLE,
        Reason.INTERNAL_ERROR,
    },
    State.SUCCEEDED: {Reason.RUN_SUCCEEDED, Reason.CONDITIONS_MET},
    State.FAILED: {
        Reason.CONDITION_FAILED,
        Reason.RUN_FAILED,
        Reason.RUN_DELETED,
        Reason.LAUNCH_REJECTED,
        Reason.LOGICAL_DATE_TAKEN,
        Reason.BEFORE_START_DATE,
        Reason.TEMPLATE_ERROR,
        Reason.NOT_ALLOWED,
    },
    State.SKIPPED: {Reason.CONDITION_UNMET, Reason.MISSED, Reason.BUSY, Reason.SUPERSEDED, Reason.SHADOW},
    State.EXPIRED: {Reason.TIMEOUT},
    State.CANCELLED: {Reason.CANCELLED, Reason.RULE_DELETED},
}


class IllegalTransition(Exception):
    """dagcue tried to make a change that `TRANSITIONS` or `REASONS` does not allow. This is always a bug."""


def check_transition(before: State | None, after: State, reason: Reason) -> None:
    """Raises IllegalTransition unless a decision may go from one state to the other for that reason."""
    if after is not before and after not in TRANSITIONS[before]:
        raise IllegalTransition(f"A decision cannot go from {before or 'new'} to {after}.")
    if (before, after) == (State.WAITING, State.SUCCEEDED) and reason is not Reason.CONDITIONS_MET:
        raise IllegalTransition(f"A decision cannot go from waiting to succeeded for the reason {reason}.")
    if reason not in REASONS[after]:
        raise IllegalTransition(f"A decision cannot be {after} for the reason {reason}.")
