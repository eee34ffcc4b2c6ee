"""The causes for which import leaves a task in its DAG."""

from enum import StrEnum


class Cause(StrEnum):
    """Why a task was not translated. The values are part of the output of `dagcue import --json`."""

    UNKNOWN_VALUE = "unknown_value"
    UNSUPPORTED_TYPE = "unsupported_type"
    UNSUPPORTED_ARGUMENT = "unsupported_argument"
    DATES = "dates"
    MID_DAG = "mid_dag"
    DEPENDENCIES = "dependencies"
    SCHEDULE = "schedule"
    INVALID_RULE = "invalid_rule"
    NOT_READ = "not_read"
