"""Works out how often, and for how long, a rule that replaces some sensors must look."""

from dataclasses import dataclass
from datetime import timedelta

from dagcue.advisor.importer.values import Task
from dagcue.core.time.duration import MAX_DURATION, format_duration

# Airflow's own defaults for a sensor.
DEFAULT_EVERY, DEFAULT_TIMEOUT = timedelta(minutes=1), timedelta(days=7)
# How much longer a rule waits if it starts to count before the work that came ahead of its sensor.
WORK_MARGIN = timedelta(days=1)
_RETRY_DELAY = timedelta(minutes=5)
_SECOND = timedelta(seconds=1)


@dataclass(frozen=True)
class WaitSettings:
    """The poll interval and timeout of a rule that replaces some sensors."""

    every: timedelta
    timeout: timedelta
    # The arguments that could not be read, for which Airflow's defaults are used.
    assumed: tuple[str, ...]
    # The ids of the sensors that timed out sooner than the rule will, because a parallel one waited longer.
    lengthened: tuple[str, ...]


def wait_field(every: timedelta, timeout: timedelta) -> dict[str, str]:
    return {"every": format_duration(every), "timeout": format_duration(min(timeout, MAX_DURATION))}


def wait_settings(moved: list[Task]) -> WaitSettings:
    """Returns the shortest poll interval of the sensors, and the timeout of their longest chain.

    `moved` must be in topological order. Sensors in a row each have their own timeout, so those add up.
    """
    assumed = []

    def duration(sensor: Task, name: str, default: timedelta) -> timedelta:
        value = sensor.get(name, default)
        if isinstance(value, int | float | timedelta):
            seconds = value.total_seconds() if isinstance(value, timedelta) else value
            return timedelta(seconds=round(max(1, min(MAX_DURATION / _SECOND, seconds))))
        assumed.append(f"{name} of {sensor.id}")
        return default

    def longest_wait(sensor: Task) -> timedelta:
        timeout = duration(sensor, "timeout", DEFAULT_TIMEOUT)
        # An execution_timeout ends one try, or in reschedule mode one poke. Only `timeout` ends the whole
        # wait, and Airflow does not retry a sensor that has reached it.
        if sensor.get("mode") == "reschedule":
            return timeout
        one_try, retries = duration(sensor, "execution_timeout", MAX_DURATION), sensor.get("retries", 0)
        if one_try >= timeout or not isinstance(retries, int):
            return timeout
        return one_try + max(0, min(retries, 1000)) * (
            duration(sensor, "retry_delay", _RETRY_DELAY) + one_try
        )

    ends: dict[Task, timedelta] = {}
    for sensor in moved:
        begins = max(
            (ends.get(each, timedelta()) for each in sensor.reachable(lambda each: each.upstream)),
            default=timedelta(),
        )
        ends[sensor] = min(begins + longest_wait(sensor), MAX_DURATION)
    every = min(
        duration(each, "poll_interval" if "poll_interval" in each.args else "poke_interval", DEFAULT_EVERY)
        for each in moved
    )
    longest = max(ends.values())
    last = [
        each
        for each in moved
        if not any(later in ends for later in each.reachable(lambda task: task.downstream))
    ]
    return WaitSettings(
        every, longest, tuple(assumed), tuple(each.id for each in last if ends[each] < longest)
    )
