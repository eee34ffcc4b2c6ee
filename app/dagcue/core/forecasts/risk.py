"""Says whether a deadline is at risk, and how soon it is worth asking again."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from dagcue.core.forecasts.estimate import Estimate, Outcome, Unreachable, instant
from dagcue.core.forecasts.usual import percentile
from dagcue.core.time.duration import format_duration

# A partition that has not opened is forecast from this long before its deadline.
HORIZON = timedelta(hours=24)
SOONEST = timedelta(minutes=1)
ROUTINE = timedelta(minutes=5)
_AT_LEISURE = timedelta(minutes=15)
# This is for when nothing is expected to happen. A failure wakes the rules downstream by itself.
_LONGEST = timedelta(hours=1)
# A risk raises an alert once a miss is this likely, or once the deadline is this near.
_LIKELY, _LAST_CALL = 0.8, timedelta(hours=1)


@dataclass(frozen=True)
class Risk:
    """A deadline that is likelier to be missed than met."""

    at: datetime
    # When its goal should be reached. It is None if a failure upstream has put that out of reach.
    expected_at: datetime | None
    # The share of the scenarios in which it is missed.
    chance: float = 1

    def is_worth_a_warning(self, now: datetime) -> bool:
        """Says whether to alert. A close call that is still hours away usually comes right."""
        return self.chance >= _LIKELY or self.at - now <= _LAST_CALL


def _reaching(estimate: Estimate, reach: str) -> Sequence[float]:
    return estimate.launches if reach == "launched" else estimate.times


def risk_of(outcome: Outcome, reach: str, at: datetime) -> Risk | None:
    """Returns the risk to a stage's deadline, if its median forecast is later or it cannot be reached."""
    if not isinstance(outcome, Estimate):
        return Risk(at, None) if outcome else None
    times, limit = _reaching(outcome, reach), at.timestamp()
    expected_at = instant(percentile(times, 0.5))
    return (
        Risk(at, expected_at, sum(each > limit for each in times) / len(times)) if expected_at > at else None
    )


def look_again_at(outcome: Outcome, now: datetime, deadline: tuple[str, datetime] | None = None) -> datetime:
    """Returns when to forecast a stage again. Given a deadline's goal and time, less slack means sooner."""
    if outcome is None:
        return now + _LONGEST
    if isinstance(outcome, Unreachable):
        return now + ROUTINE
    wait, latest = ROUTINE, now + _LONGEST
    if deadline:
        reach, at = deadline
        slack = at - instant(percentile(_reaching(outcome, reach), 0.5))
        if slack < timedelta(0):
            # A close call gets its warning as its last hour begins, so that look is not put off.
            latest = min(latest, at - _LAST_CALL)
            wait = min(wait, latest - now) if latest > now else wait
        else:
            # An overdue input moves the forecast twice as fast as the clock, so this uses up half the slack.
            wait = min(max(slack / 4, SOONEST), _AT_LEISURE)
    return max(now + wait, min(instant(outcome.steady_until), latest))


def describe_slack(slack: timedelta) -> str:
    """Describes the time between a forecast and its deadline, rounded down to a minute."""
    rounded = timedelta(minutes=slack // timedelta(minutes=1))
    return (
        f"{format_duration(-rounded)} short"
        if slack < timedelta(0)
        else f"{format_duration(rounded)} to spare"
    )
