"""`event`: what upstream systems have announced."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self

from marshmallow import ValidationError, validates_schema

from dagcue.core import fields
from dagcue.core.access import Use
from dagcue.core.conditions.base import Condition, ConditionForm, ConditionSchema, ReadContext, type_field
from dagcue.core.conditions.evidence import Observation, format_value, round_noise
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.documents.read import digest
from dagcue.core.event import EVENT_SCOPE, Event
from dagcue.core.expressions.evaluate import Expression
from dagcue.core.fields import FormHints
from dagcue.core.text import pluralise
from dagcue.core.time.timeline import Timeline

# More than this would not fit in a run's conf.
MAX_LISTED_EVENTS = 1000


@dataclass(frozen=True)
class Matches:
    """Asks dagcue's own index; answered by a `Tally`."""

    match_key: str
    # How many of the newest events to bring.
    events: int


@dataclass(frozen=True)
class Tally:
    count: int = 0
    total: float = 0
    # Of the newest event.
    value: Any = None
    error: str | None = None
    # Of any event.
    any_error: str | None = None
    received_at: datetime | None = None
    # Oldest first.
    events: tuple[Event, ...] = ()
    # How many of `count` have lost their data to retention. `events` is empty if the newest has.
    pruned: int = 0

    def with_newest(self, newest: Sequence[tuple[Event, Any, str | None]]) -> Self:
        """Adds the newest events, each with its value and its error, oldest first."""
        if not newest:
            return self
        _, value, error = newest[-1]
        return replace(self, value=value, error=error, events=tuple(event for event, _, _ in newest))


@dataclass(frozen=True, kw_only=True)
class Events(Condition):
    polled = False
    extras = ("data", "events")

    event: str
    where: Expression | None = None
    partition: Expression | None = None
    value: Expression | None = None
    combine: str = "count"

    def matcher(self, rule: str, timeline: Timeline) -> str:
        """Names all that decides which events count, and where. Other edits keep the index."""
        formulas = [each and each.text for each in (self.where, self.partition, self.value)]
        schedule = timeline.schedule
        ticks = schedule and (schedule.cron if timeline.grain == "tick" else None)
        calendar = schedule and schedule.calendar and schedule.calendar.name
        placing = (str(timeline.zone), str(timeline.grain), timeline.offset, timeline.week_start)
        shape = (self.combine == "sum", self.shift, self.each and str(self.each))
        return digest(rule, self.event, formulas, shape, placing, ticks, calendar)

    def ask(self, context: ReadContext) -> Matches:
        return Matches(
            match_key(self.matcher(context.rule, context.whole), context.partition.key), self._newest(context)
        )

    def _newest(self, context: ReadContext) -> int:
        """How many events it needs whole."""
        if "events" in context.wanted:
            return MAX_LISTED_EVENTS
        return int("data" in context.wanted or self.combine == "latest")

    def observe(self, answer: Tally, context: ReadContext) -> Observation | Unreadable:
        if answer.pruned and self._newest(context) and ("events" in context.wanted or not answer.events):
            return Unreadable(
                f"retention has removed the data of {pluralise(answer.pruned, f'{self.event} event')} "
                f"for {context.partition.key}"
            )
        if error := {"sum": answer.any_error, "latest": answer.error}.get(self.combine):
            return Unreadable(error)
        extras: dict[str, Any] = {"data": answer.events[-1].data if answer.events else None}
        if "events" in context.wanted:
            if answer.count > MAX_LISTED_EVENTS:
                return Unreadable(f"{answer.count:,} events are too many to list (1,000 at most)")
            extras["events"] = [event.scope() for event in answer.events]
        value = {"count": answer.count, "sum": round_noise(answer.total), "latest": answer.value}[
            self.combine
        ]
        if not answer.count:
            note = f"no {self.event} event for {context.partition.key} yet"
        elif self.combine == "count":
            note = pluralise(answer.count, f"{self.event} event")
        else:
            note = f"{format_value(value)} from {pluralise(answer.count, 'event')}"
        return Observation(value, note, extras, changed_at=answer.received_at)

    def subject(self) -> str:
        if self.value is None:
            return f"the number of {self._events()}"
        return f"the {self.combine} {'of ' * (self.combine == 'sum')}{self.value.text} of {self._events()}"

    def holds(self) -> str:
        if self.value:
            return super().holds()
        return f"the event {self.event} has come" + (f" with {self.where.text}" if self.where else "")

    def _events(self) -> str:
        return f"{self.event} events" + (f" with {self.where.text}" if self.where else "")

    def uses(self) -> Iterator[Use]:
        yield Use("event", "event", self.event)

    def errors(self, timeline: Timeline) -> Iterator[tuple[str, str]]:
        yield from super().errors(timeline)
        for field, formula in (("where", self.where), ("partition", self.partition), ("value", self.value)):
            for name in sorted({path[0] for path in formula.paths} - set(EVENT_SCOPE)) if formula else ():
                yield (
                    field,
                    f"'{name}' is not known here. An event has {', '.join(EVENT_SCOPE)}; try data.{name}.",
                )


def match_key(matcher: str, partition: str) -> str:
    """The key under which the index keeps one condition's events for one partition."""
    return f"{matcher}:{partition}"


class EventSchema(ConditionSchema):
    builds = Events
    form = ConditionForm("An event", ("name", "event", "where"))

    type = type_field("event", "the count, sum or latest value of the partition's matching events")
    event = fields.matching(
        "The event's type; `*` stands for any text.",
        r"[^\s{}\[\]]+",
        "a type such as orders.loaded or orders.*, with no space, bracket or template",
        longest=200,
        required=True,
        form=FormHints("Event type", example="orders.loaded"),
    )
    where = fields.expression("Only events for which this is true. Sees `id`, `type`, `time` and `data`.")
    partition = fields.expression("The partition that an event is for. Default: its own, else its time.")
    value = fields.expression("What `sum` and `latest` take from each event.")
    combine = fields.choice("Default `count`. `latest` goes by event time.", ("count", "sum", "latest"))

    @validates_schema
    def _value_goes_with_combine(self, data: dict[str, Any], **_: Any) -> None:
        counting = data.get("combine", "count") == "count"
        if counting and "value" in data:
            raise ValidationError("Say how to combine the events' values: sum or latest.", "combine")
        if not counting and "value" not in data:
            raise ValidationError("Say what to take from each event, as in data.rows.", "value")
