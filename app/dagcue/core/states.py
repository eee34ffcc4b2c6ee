"""The states of a decision, and the reasons for them."""

from enum import StrEnum


class State(StrEnum):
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

    RUN_QUEUED = "run_queued"
    RUN_RUNNING = "run_running"
    RUN_SUCCEEDED = "run_succeeded"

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


# What holds a decision because something is broken, not because it is too soon.
FAULTS = (Reason.CONDITION_UNKNOWN, Reason.DAG_PAUSED, Reason.DAG_UNAVAILABLE, Reason.AIRFLOW_UNAVAILABLE)


class OpenedBy(StrEnum):
    SCHEDULE = "schedule"
    EVENT = "event"
    UPSTREAM = "upstream"
    MANUAL = "manual"
    BACKFILL = "backfill"
    RETRY = "retry"
    RETRIES = "retries"
    CORRECTION = "correction"
