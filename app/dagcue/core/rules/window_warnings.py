"""Warns of a deadline that a rule's `launch.window` keeps it from ever meeting."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from dagcue.core.rules.deadline import Deadline, Origin
from dagcue.core.rules.rule import Rule
from dagcue.core.time.instant import next_local_time
from dagcue.core.time.timeline import Tick

# Enough to go round the clock once for an hourly rule. The search stops at a tick that can be on time.
_TICKS_TRIED = 25


def window_warnings(rule: Rule, now: datetime) -> Iterator[str]:
    """Yields a warning for each deadline that passes before the window opens, for all the next ticks."""
    if rule.window is None:
        return
    for deadline in rule.deadlines:
        ticks = islice(rule.timeline.ticks(now), _TICKS_TRIED)
        verdicts = (_passes_while_shut(rule, deadline, tick) for tick in ticks)
        if next(verdicts, False) and all(verdicts):
            yield (
                f"The deadline {deadline.name} cannot be met: it passes before launch.window "
                f"({rule.window}) opens."
            )


def _passes_while_shut(rule: Rule, deadline: Deadline, tick: Tick) -> bool:
    assert rule.window is not None
    zone = rule.timeline.zone
    origins = {
        Origin.AT: None if deadline.at is None else next_local_time(tick.at, deadline.at, zone),
        Origin.PARTITION_END: tick.partition.end,
        Origin.OPENED: tick.at,
    }
    origin, opens_at = origins.get(deadline.origin), rule.window.earliest_launch(tick.at, zone)
    return origin is not None and opens_at > tick.at and opens_at >= origin + deadline.after
