"""The `time` condition, which is met from a local time on a date that the partition fixes."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time

from dagcue.core import fields
from dagcue.core.conditions.base import Condition, ConditionForm, ConditionSchema, ReadContext, type_field
from dagcue.core.conditions.evidence import Observation
from dagcue.core.fields import FormHints
from dagcue.core.text import pluralise
from dagcue.core.time.alignment import DATE_GRAINS
from dagcue.core.time.instant import DAY, local_date, local_instant
from dagcue.core.time.partition import Grain, Partition, PartitionError
from dagcue.core.time.timeline import Timeline

MAX_DAYS = 366


@dataclass(frozen=True, kw_only=True)
class TimeOfDay(Condition):
    polled = False

    at: time
    days: int = 0

    def met_from(self, timeline: Timeline, partition: Partition) -> datetime:
        """Returns when it is met for a decision's partition. Its `shift` may raise PartitionError."""
        return self._instant(timeline, timeline.shift(partition, self.shift))

    def _instant(self, timeline: Timeline, partition: Partition) -> datetime:
        if partition.end is None:
            raise PartitionError(f"{partition.key} is a key, which has no date")
        day = local_date(partition.end, timeline.zone) + self.days * DAY
        return local_instant(day, self.at, timeline.zone)

    def observe(self, answer: None, context: ReadContext) -> Observation:
        zone, instant = context.timeline.zone, self._instant(context.timeline, context.partition)
        local = instant.astimezone(zone)
        when = f"{local.date()} {_clock_text(local.time())} {zone}"
        if instant <= min(context.now, context.replayed_at or context.now):
            return Observation(1, f"{when} has come")
        return Observation(0, f"not until {when}", look_again_at=instant)

    def subject(self) -> str:
        return f"whether {self.holds()}"

    def holds(self) -> str:
        return self._text(self.days, "the day that the partition ends")

    def holds_for(self, grain: Grain) -> str:
        """Describes it for a rule of that grain. A date ends at midnight, which is on the next day."""
        if grain not in DATE_GRAINS:
            return self.holds()
        return self._text(self.days + 1, f"the partition's {'date' if grain is Grain.DAY else 'last day'}")

    def _text(self, days: int, origin: str) -> str:
        side = "after" if days > 0 else "before"
        day = f"{pluralise(abs(days), 'day')} {side} {origin}" if days else f"on {origin}"
        return f"it is {_clock_text(self.at)} {day}"

    def errors(self, timeline: Timeline) -> Iterator[tuple[str, str]]:
        yield from super().errors(timeline)
        if timeline.grain is Grain.KEY:
            yield "type", "A time counts from the partition's end, and a key has none. Use launch.window."


def _clock_text(at: time) -> str:
    return at.isoformat("seconds" if at.second else "minutes")


class TimeOfDaySchema(ConditionSchema):
    builds = TimeOfDay
    form = ConditionForm("A time of day", ("name", "at", "days"), default_name="not_before")

    class Meta:
        exclude = ("min", "max", "expect", "usual", "stable_for", "each", "otherwise")

    type = type_field("time", "1 once that time has come")
    at = fields.Parsed(
        "The time of day, in the rule's zone.",
        fields.parse_time_of_day,
        {"type": "string", "examples": ["10:00"]},
        form=FormHints(example="10:00"),
        required=True,
    )
    days = fields.whole(
        "Days after the date on which the partition ends. Default 0. 1 March ends at 00:00 on 2 March, "
        "so -1 is a daily partition's own date.",
        -MAX_DAYS,
        MAX_DAYS,
    )
