"""Plays a chain through in a fixed set of scenarios, to find when each of its stages launches and finishes.

An upstream that two branches share has the same time in both within a scenario, so it is not counted twice.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from operator import add

from dagcue.core.forecasts.chain import Arrival, FixedTime, Input, Join, Stage
from dagcue.core.forecasts.usual import SCENARIOS, Usual, dealt, percentile


class Wait(StrEnum):
    """What the far end of a critical path is waiting for."""

    NOTHING = "nothing"
    INPUT = "input"
    TIME = "time"
    TICK = "tick"
    RETRY = "retry"
    TIMEOUT = "timeout"
    STOP = "stop"
    LIMITS = "limits"
    RUN = "run"


@dataclass(frozen=True)
class Estimate:
    """When something happens in each scenario, in Unix time, and what decides that."""

    times: Sequence[float]
    # The critical path: the stages that it waits for longest, from the furthest upstream to itself.
    path: tuple[Stage, ...] = ()
    wait: Wait = Wait.NOTHING
    # When that wait is expected to end, the input that it is for, and whether it is the longest ever.
    wait_ends: float = 0
    arrival: Arrival | FixedTime | None = None
    is_overdue: bool = False
    # For a stage, when its run is sent.
    launches: Sequence[float] = ()
    # The passing of time cannot change the estimate before this.
    steady_until: float = 0

    @cached_property
    def median(self) -> float:
        return percentile(self.times, 0.5)


@dataclass(frozen=True)
class Unreachable:
    """It cannot happen until someone acts, because the first stage of `path` has ended badly."""

    path: tuple[Stage, ...]


# None means that there is too little to go by.
Outcome = Estimate | Unreachable | None


def instant(timestamp: float) -> datetime:
    return datetime.fromtimestamp(math.ceil(round(timestamp, 3)), UTC)


class Estimator:
    """Estimates stages at one instant, each of them once. The same chain always gives the same result."""

    def __init__(self, now: datetime) -> None:
        self._now, self._timestamp = now, now.timestamp()
        self._known: dict[Stage, Outcome] = {}

    def estimate(self, awaited: Input) -> Outcome:
        """Returns when an input arrives, a join is complete, or a stage succeeds."""
        if isinstance(awaited, Arrival):
            return self._arrival(awaited)
        if isinstance(awaited, FixedTime):
            is_ahead = awaited.at > self._now
            fixed = self._at(awaited.at, Wait.TIME if is_ahead else Wait.NOTHING)
            return replace(fixed, arrival=awaited if is_ahead else None)
        if isinstance(awaited, Join):
            return self._join(awaited)
        if awaited not in self._known:
            self._known[awaited] = self._stage(awaited)
        return self._known[awaited]

    def _arrival(self, arrival: Arrival) -> Outcome:
        if arrival.usual is None:
            return None
        elapsed = arrival.anchor.seconds_to(self._now)
        outcomes = arrival.usual.outcomes(elapsed if arrival.is_lacking else None)
        times = self._not_past(arrival.anchor.timestamps(outcomes))
        return Estimate(
            # Inputs with the same name and history are most likely one and the same, so they vary together.
            dealt(times, f"{arrival.name} {arrival.usual.median}"),
            wait=Wait.INPUT,
            wait_ends=times[SCENARIOS // 2],
            arrival=arrival,
            is_overdue=arrival.is_lacking and arrival.usual.is_overdue(elapsed),
            steady_until=times[0],
        )

    def _join(self, join: Join) -> Outcome:
        if join.needed <= 0:
            return self._at(self._now, Wait.NOTHING)
        outcomes = list(map(self.estimate, join.parts))
        lost = [each for each in outcomes if isinstance(each, Unreachable)]
        if lost and len(outcomes) - len(lost) < join.needed:
            return lost[0]
        known = sorted((each for each in outcomes if isinstance(each, Estimate)), key=lambda it: it.median)
        if None in outcomes or len(known) < join.needed:
            return None
        if len(known) == 1:
            return known[0]
        scenarios, grace = zip(*(each.times for each in known), strict=True), join.grace.total_seconds()
        if join.needed == len(known):
            times = list(map(max, scenarios))
        else:
            times = [min(each[join.needed - 1] + grace, each[-1]) for each in map(sorted, scenarios)]
        return replace(known[join.needed - 1], times=times, steady_until=min(it.steady_until for it in known))

    def _stage(self, stage: Stage) -> Outcome:
        if stage.ended_as:
            return Unreachable((stage,))
        if stage.sent_at:
            if stage.running is None:
                return None
            running = self._under_way(stage.running, stage.sent_at, Wait.RUN, f"{stage.key} run")
            return replace(running, path=(stage,), launches=[stage.sent_at.timestamp()] * SCENARIOS)
        ready = self._ready(stage)
        if isinstance(ready, Unreachable):
            return Unreachable((*ready.path, stage))
        sent = ready and self._after_stops(stage, self._after_limits(stage, ready))
        if sent is None or stage.running is None:
            return None
        times = list(map(add, sent.times, dealt(stage.running.outcomes(), f"{stage.key} run")))
        return replace(sent, times=times, path=(*sent.path, stage), launches=sent.times)

    def _ready(self, stage: Stage) -> Outcome:
        """Returns when the stage has opened and has its inputs, or has given up on them."""
        ready = self._join(Join(stage.inputs, len(stage.inputs)))
        if stage.gives_up_at and ready:
            limit = self._at(stage.gives_up_at, Wait.TIMEOUT)
            if isinstance(ready, Unreachable):
                return limit
            times = list(map(min, ready.times, limit.times))
            steady_until = min(ready.steady_until, limit.steady_until)
            ready = replace(
                ready if ready.median < limit.median else limit, times=times, steady_until=steady_until
            )
        if stage.opens_at is None or not isinstance(ready, Estimate):
            return ready
        opens = self._at(stage.opens_at, Wait.RETRY if stage.is_retry else Wait.TICK)
        return replace(
            ready if ready.median > opens.median else opens,
            times=list(map(max, ready.times, opens.times)),
            steady_until=ready.steady_until if stage.inputs else opens.steady_until,
        )

    def _after_limits(self, stage: Stage, ready: Estimate) -> Estimate:
        if stage.queueing is None:
            return ready
        name = f"{stage.key} limits"
        if stage.ready_at:
            return self._under_way(stage.queueing, stage.ready_at, Wait.LIMITS, name)
        return replace(ready, times=list(map(add, ready.times, dealt(stage.queueing.outcomes(), name))))

    def _after_stops(self, stage: Stage, ready: Estimate) -> Estimate | None:
        if stage.may_launch_at is None:
            return ready
        allowed = [stage.may_launch_at(instant(each)) for each in ready.times]
        times = [each.timestamp() for each in allowed if each]
        if len(times) < SCENARIOS:
            return None
        middle = percentile(times, 0.5)
        if middle <= ready.median + 1:
            return replace(ready, times=times)
        return Estimate(times, wait=Wait.STOP, wait_ends=middle, steady_until=ready.steady_until)

    def _under_way(self, usual: Usual, since: datetime, wait: Wait, name: str) -> Estimate:
        """Estimates the end of something that began at `since` and has not ended."""
        began = since.timestamp()
        elapsed = self._timestamp - began
        times = [began + each for each in usual.outcomes(elapsed)]
        return Estimate(
            dealt(times, name),
            wait=wait,
            wait_ends=times[SCENARIOS // 2],
            is_overdue=usual.is_overdue(elapsed),
            steady_until=times[0],
        )

    def _at(self, at: datetime, wait: Wait) -> Estimate:
        timestamp = max(at.timestamp(), self._timestamp)
        return Estimate([timestamp] * SCENARIOS, wait=wait, wait_ends=timestamp, steady_until=timestamp)

    def _not_past(self, ascending: list[float]) -> list[float]:
        now = self._timestamp
        return ascending if ascending[0] >= now else [max(each, now) for each in ascending]
