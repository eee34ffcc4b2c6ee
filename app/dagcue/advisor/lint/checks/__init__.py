"""The registry of lint checks, by finding code."""

from dagcue.advisor.lint.check import Check
from dagcue.advisor.lint.checks import (
    branch_on_outside_data,
    global_side_effect,
    large_xcom,
    moving_start_date,
    own_schedule,
    parse_time_client,
    parse_time_io,
    removed_api,
    replaceable_sensor,
)

CHECKS: dict[str, Check] = {
    "parse_time_io": parse_time_io.check,
    "parse_time_client": parse_time_client.check,
    "global_side_effect": global_side_effect.check,
    "moving_start_date": moving_start_date.check,
    "large_xcom": large_xcom.check,
    "own_schedule": own_schedule.check,
    "replaceable_sensor": replaceable_sensor.check,
    "branch_on_outside_data": branch_on_outside_data.check,
    "removed_api": removed_api.check,
}
