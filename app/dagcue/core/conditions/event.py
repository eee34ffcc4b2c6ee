"""The `event` condition, which counts or combines the events that upstream systems have sent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any, Self

from marshmallow import ValidationError, validates_schema

from dagcue.core import fields
from dagcue.core.access import Use
from dagcue.core.conditions.base import Condition, ConditionForm, ConditionSchema, ReadContext, type_field
from dagcue.core.conditions.evidence import Observation, format_value
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.documents.read import digest
from dagcue.core.event import EVENT_SCOPE, Event
from dagcue.core.expressions.evaluate import Expression, compile_expression
from dagcue.core.fields import FormHints
from dagcue.core.member import NO_MEMBER, with_member
from dagcue.core.numbers import simplest
from dagcue.core.text import pluralise
from dagcue.core.time.timeline import Timeline

# More than this would not fit in a run's conf.
MAX_LISTED_EVENTS = 1000

# The `member` of a condition whose events count for every member.
ALL_MEMBERS = "all"


@dataclass(frozen=True)
class Matches:
    """Reads the events stored under one match key in dagcue's own database. The answer is a `Tally`."""

    match_key: str
    # How many of the newest events to fetch in full.
    events: int


@dataclass(frozen=True)
class Tally:
    """A summary of the events that matched one condition for one partition."""

    count: int = 0
    total: Decimal = Decimal(0)
    # The newest event's value, or the error in computing it.
    value: Any = None
    error: str | None = None
    # An error in computing the value of any of the events, which makes the sum unknown.
    any_error: str | None = None
    received_at: datetime | None = None
    # The newest events, as many as the read asked for, with the oldest of them first.
    events: tuple[Event, ...] = ()
    # How many of the counted events have had their data removed by retention. If the newest has, `events` is
    # empty.
    pruned: int = 0

    def with_newest(self, newest: Sequence[tuple[Event, Any, str | None]]) -> Self:
        """Returns a copy with the newest events, which are given oldest first with their value and error."""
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
    # `ALL_MEMBERS`, or an expression for each key that is not simply under its name in the event's data.
    member: dict[str, Expression] | str | None = None

    @property
    def is_shared(self) -> bool:
        return self.member == ALL_MEMBERS

    @property
    def key_expressions(self) -> dict[str, Expression]:
        return self.member if isinstance(self.member, dict) else {}

    def matcher(self, rule: str, timeline: Timeline, keys: Sequence[str] = ()) -> str:
        """Returns a digest of everything that decides which events match, and for which partition and member.

        It is part of the stored match key, so an edit that leaves it unchanged keeps the events matched so
        far.
        """
        formulas = [each and each.text for each in (self.where, self.partition, self.value)]
        schedule = timeline.schedule
        ticks = schedule and (schedule.signature if timeline.grain == "tick" else None)
        calendar = schedule and schedule.calendar and schedule.calendar.name
        placing = (str(timeline.zone), str(timeline.grain), timeline.offset, timeline.week_start)
        shape = (self.combine == "sum", self.shift, self.each and str(self.each))
        parts: list[object] = [rule, self.event, formulas, shape, placing, ticks, calendar]
        if timeline.year_start != 1 or timeline.periods:
            parts.append(timeline.periods.calendar if timeline.periods else timeline.year_start)
        if keys and not self.is_shared:
            parts += [(key, (given := self.key_expressions.get(key)) and given.text) for key in keys]
        return digest(*parts)

    def ask(self, context: ReadContext) -> Matches:
        keys = list(context.member.keys) if context.member else []
        matcher = self.matcher(context.rule, context.rule_timeline, keys)
        return Matches(
            match_key(matcher, context.partition.key, self._member_id(context)), self._events_needed(context)
        )

    def _member_id(self, context: ReadContext) -> str:
        return context.member.id if context.member and not self.is_shared else NO_MEMBER

    def _events_needed(self, context: ReadContext) -> int:
        """Returns how many of the newest events must be fetched in full."""
        if "events" in context.wanted:
            return MAX_LISTED_EVENTS
        return int("data" in context.wanted or self.combine == "latest")

    def observe(self, answer: Tally, context: ReadContext) -> Observation | Unreadable:
        needs_pruned_data = "events" in context.wanted or (self._events_needed(context) and not answer.events)
        if answer.pruned and needs_pruned_data:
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
        values = {"count": answer.count, "sum": simplest(answer.total), "latest": answer.value}
        value = values[self.combine]
        if not answer.count:
            wanted = with_member(context.partition.key, self._member_id(context))
            note = f"no {self.event} event{self._where_text()} for {wanted} yet"
        elif self.combine == "count":
            note = pluralise(answer.count, f"{self.event} event")
        else:
            note = f"{format_value(value)} from {pluralise(answer.count, 'event')}"
        return Observation(value, note, extras, changed_at=answer.received_at)

    def subject(self) -> str:
        if self.value is None:
            return f"the number of {self._events_text()}"
        combined = "sum of" if self.combine == "sum" else self.combine
        return f"the {combined} {self.value.text} of {self._events_text()}"

    def holds(self) -> str:
        if self.value:
            return super().holds()
        return f"the event {self.event} has come{self._where_text()}"

    def _events_text(self) -> str:
        return f"{self.event} events{self._where_text()}"

    def _where_text(self) -> str:
        return f" with {self.where.text}" if self.where else ""

    def uses(self) -> Iterator[Use]:
        yield Use("event", "event", self.event)

    def errors(self, timeline: Timeline) -> Iterator[tuple[str, str]]:
        yield from super().errors(timeline)
        formulas = {"where": self.where, "partition": self.partition, "value": self.value}
        formulas |= {f"member.{key}": each for key, each in self.key_expressions.items()}
        for field, formula in formulas.items():
            names = {path[0] for path in formula.paths} if formula else set()
            for name in sorted(names - set(EVENT_SCOPE)):
                yield (
                    field,
                    f"'{name}' is not known here. An event has {', '.join(EVENT_SCOPE)}; try data.{name}.",
                )


def match_key(matcher: str, partition: str, member: str = NO_MEMBER) -> str:
    """Returns the key under which one condition's events for one partition and member are stored."""
    # The member is hashed to a fixed length, because both it and the partition may hold any text.
    return f"{matcher}:{digest(member)}:{partition}" if member else f"{matcher}:{partition}"


def matcher_of(key: str) -> str:
    return key.partition(":")[0]


def _parse_member(value: Any) -> dict[str, Expression] | str:
    if isinstance(value, str) and value.strip().lower() == ALL_MEMBERS:
        return ALL_MEMBERS
    if not isinstance(value, dict) or not value or not all(isinstance(each, str) for each in value.values()):
        raise ValueError("Write all, or an expression for each key, as in {tenant: data.customer.id}.")
    return {key: compile_expression(text) for key, text in value.items()}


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
    member = fields.Parsed(
        "With `for_each`: an expression for each key, or `all` for an event that every member shares. "
        "Default: each key's own name in `data`.",
        _parse_member,
        {"type": ["object", "string"]},
        form=FormHints(example="tenant: data.customer.id"),
    )
    value = fields.expression("What `sum` and `latest` take from each event.")
    combine = fields.choice("Default `count`. `latest` goes by event time.", ("count", "sum", "latest"))

    @validates_schema
    def _value_goes_with_combine(self, data: dict[str, Any], **_: Any) -> None:
        counting = data.get("combine", "count") == "count"
        if counting and "value" in data:
            raise ValidationError("Say how to combine the events' values: sum or latest.", "combine")
        if not counting and "value" not in data:
            raise ValidationError("Say what to take from each event, as in data.rows.", "value")
