"""Warns of a `time` condition that would come only after its decision has timed out."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice

from dagcue.core.conditions.time_of_day import TimeOfDay
from dagcue.core.rules.rule import Rule
from dagcue.core.time.alignment import bounds
from dagcue.core.time.duration import format_duration
from dagcue.core.time.partition import PartitionError
from dagcue.core.time.timeline import Tick, Timeline

# Enough to go round the clock once for an hourly rule.
_OPENINGS_TRIED = 25


def time_warnings(rule: Rule, now: datetime) -> Iterator[str]:
    """Yields a warning for each `time` condition that is too late for any of the next partitions."""
    timeline = rule.timeline
    for condition in rule.named.values():
        if not isinstance(condition, TimeOfDay):
            continue
        with suppress(PartitionError):
            waits = [condition.met_from(timeline, it.partition) - it.at for it in _openings(timeline, now)]
            if late := [each for each in waits if each > rule.timeout]:
                origin = "its tick" if timeline.schedule else "its partition ends"
                which = "every decision that opens" if late == waits else "some decisions that open"
                yield (
                    f"The time of {condition.name} comes up to {format_duration(max(late))} after {origin}, "
                    f"so wait.timeout ({format_duration(rule.timeout)}) runs out first for {which} then."
                )


def _openings(timeline: Timeline, now: datetime) -> list[Tick]:
    """Returns the next ticks. Without a schedule, a partition is taken to open when it ends."""
    if timeline.schedule:
        return list(islice(timeline.ticks(now), _OPENINGS_TRIED))
    partitions = (timeline.shift(timeline.containing(now), n) for n in range(_OPENINGS_TRIED))
    return [Tick(bounds(each)[1], each) for each in partitions]
