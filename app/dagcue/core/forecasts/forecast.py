"""A decision's forecast as users see it, with the sentence that explains it."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from itertools import takewhile

from dagcue.core.forecasts.chain import Arrival, Stage
from dagcue.core.forecasts.estimate import Estimate, Outcome, Unreachable, Wait, instant
from dagcue.core.forecasts.usual import percentile
from dagcue.core.member import with_member
from dagcue.core.time.duration import format_duration


@dataclass(frozen=True)
class Forecast:
    # The median and the 90th percentile of when it succeeds.
    finish_at: datetime
    finish_by: datetime
    basis: str


def forecast_of(outcome: Outcome, zone: tzinfo) -> Forecast | None:
    """Returns a stage's forecast, if it has one. Its basis gives times in `zone`."""
    if not isinstance(outcome, Estimate):
        return None
    return Forecast(instant(outcome.median), instant(percentile(outcome.times, 0.9)), basis(outcome, zone))


@dataclass(frozen=True)
class LongestWait:
    """What a stage should wait for longest."""

    # From the stage itself upstream. It ends at another team's first rule.
    rules: list[str]
    # The condition that the last of them waits for, if that is an input from outside.
    condition: str | None = None


def longest_wait(outcome: Outcome) -> LongestWait:
    """Returns the critical path of a stage's forecast, which is empty if there is none."""
    if outcome is None:
        return LongestWait([])
    visible = _visible(outcome.path)
    is_own = visible[-1].team == visible[0].team
    arrival = outcome.arrival if is_own and isinstance(outcome, Estimate) else None
    return LongestWait([each.key.rule for each in visible], arrival.name if arrival else None)


def _visible(path: Sequence[Stage]) -> list[Stage]:
    own = list(takewhile(lambda each: each.team == path[-1].team, reversed(path)))
    return list(reversed(path))[: len(own) + 1]


def basis(outcome: Estimate | Unreachable, zone: tzinfo) -> str:
    """Says in one sentence where a stage's time comes from, or why it has none.

    Of another team's rule it gives only what a `rule` condition shows: its name, and whether it has ended.
    """
    own, first = outcome.path[-1], (visible := _visible(outcome.path))[-1]
    name = with_member(first.key.rule, first.key.member)
    if isinstance(outcome, Unreachable):
        state = f"ended as {first.ended_as}" if first.ended_as else "cannot succeed as things stand"
        return f"{name} for {first.key.partition} {state}."
    is_own = first.team == own.team
    start = _describe_wait(outcome, name, zone) if is_own else f"It waits for {name}, another team's rule"
    runs = visible if is_own and outcome.wait is not Wait.RUN else visible[:-1]
    assert own.running is not None
    source = f"going by {len(own.running.values)} earlier runs"
    if not runs:
        return f"{start}, {source}."
    length = _rounded(sum(each.running.median for each in runs if each.running))
    if len(runs) == 1:
        return f"{start}, and then the run of {own.key.rule} usually takes {length}, {source}."
    between = f"the {len(runs)} runs from {runs[-1].key.rule} to {own.key.rule}"
    return f"{start}, and then {between} usually take {length}, {source}."


def _describe_wait(estimate: Estimate, name: str, zone: tzinfo) -> str:
    ends, running = clock(instant(estimate.wait_ends), zone), estimate.path[0].running
    match estimate.wait:
        case Wait.INPUT:
            return _describe_arrival(estimate, name, zone)
        case Wait.RUN if estimate.is_overdue:
            return f"{name} has run for longer than ever, and is taken to overrun by as much again, to {ends}"
        case Wait.RUN:
            assert running is not None
            return f"{name} usually runs for {_rounded(running.median)}, and should end at {ends}"
        case Wait.TIME:
            return f"A time condition keeps {name} until {ends}"
        case Wait.TICK:
            return f"{name} opens at its tick, at {ends}"
        case Wait.RETRY:
            return f"{name} failed and is retried at {ends}"
        case Wait.TIMEOUT:
            return f"{name} goes on without its inputs at {ends}"
        case Wait.STOP:
            return f"A pause, a hold or its window keeps {name} until {ends}"
        case Wait.LIMITS | Wait.NOTHING if estimate.path[0].has_fault:
            return f"{name} is held by a fault, which is taken to be mended now"
        case Wait.LIMITS:
            return f"{name} is ready and should launch at {ends}"
        case Wait.NOTHING:
            return f"{name} has nothing left to wait for"


def _describe_arrival(estimate: Estimate, name: str, zone: tzinfo) -> str:
    arrival = estimate.arrival
    assert isinstance(arrival, Arrival)
    assert arrival.usual is not None
    usual, weekday = arrival.usual, arrival.anchor.weekday
    usually = clock(instant(arrival.anchor.timestamps([usual.median])[0]), zone)
    days = f" on {calendar.day_name[weekday]}s" if usual.by_weekday and weekday is not None else ""
    start = f"The input {arrival.name} of {name} usually arrives at {usually}{days}"
    expected = clock(instant(estimate.wait_ends), zone)
    if estimate.is_overdue:
        return f"{start} but is later than ever, so it is taken to be as late again, until {expected}"
    return start if expected == usually else f"{start} and is now expected at {expected}"


def clock(at: datetime, zone: tzinfo) -> str:
    return f"{at.astimezone(zone):%H:%M %Z}"


def _rounded(seconds: float) -> str:
    return format_duration(timedelta(seconds=round(seconds if seconds < 60 else 60 * round(seconds / 60))))
