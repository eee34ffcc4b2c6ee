"""Works out which partitions of a rule an event or an upstream outcome is input for."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from dagcue.core.conditions.base import Condition
from dagcue.core.conditions.dag import Dag
from dagcue.core.conditions.event import Events, Matches, Tally, match_key
from dagcue.core.conditions.evidence import format_value
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.conditions.thresholds import as_number
from dagcue.core.documents.read import compact_json
from dagcue.core.event import Event
from dagcue.core.expressions.evaluate import ExpressionError
from dagcue.core.expressions.values import SharedBudget
from dagcue.core.member import NO_MEMBER, Member, MemberError, member_of
from dagcue.core.numbers import add_up, exact
from dagcue.core.rules.rule import Rule
from dagcue.core.time.alignment import bounds, counterpart, is_finer, may_straddle, needing, span_in
from dagcue.core.time.instant import MICROSECOND
from dagcue.core.time.partition import Grain, Partition, PartitionError
from dagcue.core.time.timeline import Timeline

MAX_VALUE_CHARACTERS = 4096
# The largest value that an event may add to a sum, so that no sum can overflow.
MAX_SUMMAND = 1e80
# The outcome of an upstream with coarser partitions feeds at most this many of a rule's partitions.
MAX_FAN_OUT = 1000


class Subscription(NamedTuple):
    """A topic that a rule listens to, in the form that the router looks up."""

    kind: str
    # For an event, this is its type. For a glob, it is the text up to the last dot before the first wildcard.
    # For a rule it is the rule's name, and for a DAG it is the result of `dag_topic`.
    topic: str


@dataclass(frozen=True)
class Match:
    """An event that counts for one condition of a rule."""

    condition: str
    match_key: str
    # The partition of the decision that it feeds.
    feeds: Partition
    # Whether the event opens that decision if it does not exist yet.
    opens: bool
    # The event's value for `combine: latest`, its number for `combine: sum`, or why neither could be read.
    value: Any = None
    number: Decimal | None = None
    error: str | None = None
    # The member that it is for, or None if the rule has none or they all share the event.
    member: Member | None = None

    @property
    def member_id(self) -> str:
        return self.member.id if self.member else NO_MEMBER


@dataclass(frozen=True)
class NonMatch:
    """Why an event of the right type does not count for a condition."""

    why: str


def subscriptions(rule: Rule) -> set[Subscription]:
    found = set()
    for condition in rule.named.values():
        if isinstance(condition, Events):
            found.add(Subscription("event", glob_topic(condition.event)))
        elif isinstance(condition, UpstreamRule):
            found.add(Subscription("rule", condition.rule))
        elif isinstance(condition, Dag):
            found.add(Subscription("dag", dag_topic(condition.airflow, condition.dag, condition.part)))
    return found


def dag_topic(airflow: str, dag: str, part: str | None) -> str:
    return f"{airflow}/{dag}/{part or ''}"


def glob_topic(glob: str) -> str:
    """Returns the topic that a condition with this `event` subscribes to."""
    fixed = glob.replace("?", "*").partition("*")[0]
    return glob if fixed == glob else fixed[: fixed.rfind(".") + 1]


def subscriptions_to(kind: str, topic: str) -> list[Subscription]:
    """Returns every subscription that takes in an event of that type, or a signal of that topic."""
    if kind != "event":
        return [Subscription(kind, topic)]
    prefixes = (topic[: at + 1] for at, each in enumerate(topic) if each == ".")
    return [Subscription(kind, each) for each in dict.fromkeys(("", *prefixes, topic))]


def event_globs(rule: Rule) -> set[str]:
    return {each.event for each in rule.named.values() if isinstance(each, Events)}


def matchers(rule: Rule) -> set[str]:
    """Returns the matcher of each event condition. See `Events.matcher`."""
    conditions = (each for each in rule.named.values() if isinstance(each, Events))
    return {each.matcher(rule.name, rule.timeline, rule.keys) for each in conditions}


def can_open(rule: Rule, condition: Condition) -> bool:
    """Says whether input for this condition opens a decision.

    A condition with `shift` does so only if the rule listens for nothing without one. Otherwise yesterday's
    input would open today's decision, which could time out before today's input is due.
    """
    if rule.timeline.schedule or not _listens(rule, condition):
        return False
    return not condition.shift or all(each.shift for each in rule.named.values() if _listens(rule, each))


def _listens(rule: Rule, condition: Condition) -> bool:
    if isinstance(condition, UpstreamRule):
        return condition.rule != rule.name
    return isinstance(condition, Events | Dag)


def match_event(rule: Rule, event: Event) -> list[Match | NonMatch]:
    """Returns a match or a miss for each condition of the rule whose `event` fits the event's type."""
    results = []
    with SharedBudget():
        for condition in rule.named.values():
            if isinstance(condition, Events) and fnmatchcase(event.type, condition.event):
                try:
                    results.append(_match(rule, condition, event))
                except (ExpressionError, PartitionError) as error:
                    results.append(NonMatch(f"{condition.name}: {error}"))
    return results


def _match(rule: Rule, condition: Events, event: Event) -> Match | NonMatch:
    scope, timeline = event.scope(), rule.timeline
    if condition.where and not condition.where.evaluate(scope):
        return NonMatch(f"{condition.name}: it does not satisfy {condition.where.text}")
    named = condition.partition.evaluate(scope) if condition.partition else event.partition
    if condition.partition and type(named) not in (str, int):
        return NonMatch(
            f"{condition.name}: {condition.partition.text} is {format_value(named)}, not a partition"
        )
    whole, part = _event_partitions(timeline, condition.timeline_of_parts(timeline), named, event)
    try:
        member = _event_member(rule, condition, scope)
    except MemberError as error:
        return NonMatch(f"{condition.name}: it names no member, because {error}")
    matcher = condition.matcher(rule.name, timeline, rule.keys)
    key = match_key(matcher, part.key, member.id if member else NO_MEMBER)
    feeds = timeline.shift(whole, -condition.shift)
    value = _event_value(condition, event, scope)
    return Match(condition.name, key, feeds, can_open(rule, condition), *value, member)


def _event_member(rule: Rule, condition: Events, scope: dict[str, Any]) -> Member | None:
    """Returns the member that an event is for, unless it is for all. Raises MemberError if it names none."""
    if not rule.keys or condition.is_shared:
        return None
    data = scope["data"] if isinstance(scope["data"], dict) else {}
    values = {key: data.get(key) for key in rule.keys}
    values |= {key: each.evaluate(scope) for key, each in condition.key_expressions.items()}
    return member_of(rule.keys, values)


def _event_partitions(
    timeline: Timeline, parts: Timeline, named: Any, event: Event
) -> tuple[Partition, Partition]:
    """Returns the event's partition and, for a condition with `each`, its part of that partition.

    `named` is the partition that the event names, if any. Otherwise the event's time decides.
    """
    if timeline.grain is Grain.KEY:
        key = timeline.parse(event.id if named is None else str(named))
        return key, key
    if named is not None:
        part = parts.parse(str(named))
        return part if parts is timeline else timeline.containing(bounds(part)[0]), part
    whole = timeline.for_event(event.time)
    if parts is timeline:
        return whole, whole
    start, end = bounds(whole)
    elapsed = event.time - bounds(timeline.containing(event.time))[0]
    return whole, parts.containing(min(start + elapsed, end - MICROSECOND))


def _event_value(
    condition: Events, event: Event, scope: dict[str, Any]
) -> tuple[Any, Decimal | None, str | None]:
    """Returns the `value`, `number` and `error` of the event's match."""
    # An event whose value cannot be read still matches: leaving it out would make a sum too small.
    if condition.value is None:
        return None, None, None
    try:
        value = condition.value.evaluate(scope)
        if condition.combine == "sum":
            if not -MAX_SUMMAND <= (number := as_number(condition.value.text, value)) <= MAX_SUMMAND:
                raise ExpressionError(f"{condition.value.text} is too large to add up")
            return None, Decimal(exact(number)), None
        if value is None or len(compact_json(value)) > MAX_VALUE_CHARACTERS:
            raise ExpressionError(f"{condition.value.text} is {'null' if value is None else 'over 4 KiB'}")
    except ExpressionError as error:
        return None, None, f"event {event.id}: {error}"
    return value, None, None


def tally(read: Matches, found: Iterable[tuple[Event, Match]]) -> Tally:
    """Adds up matches in memory, as `store.matches.tallies` does in SQL, for a rule that is not saved."""
    pairs = sorted(found, key=lambda pair: (pair[0].time, pair[0].received_at))
    totals = Tally(
        count=len(pairs),
        total=add_up(match.number or 0 for _, match in pairs),
        any_error=max((match.error for _, match in pairs if match.error), default=None),
        received_at=max((event.received_at for event, _ in pairs), default=None),
    )
    newest = pairs[-read.events :] if read.events else []
    return totals.with_newest([(event, match.value, match.error) for event, match in newest])


def partitions_fed_by_rule(
    timeline: Timeline, condition: UpstreamRule, upstream: Timeline, partition: Partition
) -> tuple[list[Partition], bool]:
    """Returns the partitions that an upstream rule's outcome is input for, and whether it feeds just one.

    It feeds several when the upstream's partitions are coarser than the rule's.
    """
    if timeline.grain is Grain.KEY or upstream.grain is Grain.KEY:
        return [timeline.parse(partition.key)], True
    if may_straddle(timeline, upstream):
        is_coarser = is_finer(timeline.grain, upstream.grain) and not is_finer(upstream.grain, timeline.grain)
        fed = needing(timeline, upstream, partition)
        return [timeline.shift(each, -condition.shift) for each in fed], not is_coarser
    start, end = span_in(timeline, upstream, partition)
    first = timeline.containing(start)
    # A week that straddles two months counts for the month that it begins in, and the other way round.
    if counterpart(timeline, upstream, partition) is not None:
        return [timeline.shift(first, -condition.shift)], True
    finer = zip(
        timeline.between(first, timeline.containing(end - MICROSECOND)), range(MAX_FAN_OUT), strict=False
    )
    within = (each for each, _ in finer if bounds(each)[0] >= start)
    return [timeline.shift(each, -condition.shift) for each in within], False
