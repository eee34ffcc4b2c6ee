"""The base classes of conditions and of their schemas."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, ClassVar

from marshmallow import ValidationError, post_load, validates_schema

from dagcue.core import fields
from dagcue.core.access import Use
from dagcue.core.conditions.evidence import Observation
from dagcue.core.conditions.reads import SourceRead, Unreadable
from dagcue.core.errors import quoted
from dagcue.core.expressions.evaluate import RESERVED, Expression
from dagcue.core.expressions.template import Template, compile_template
from dagcue.core.fields import FormHints
from dagcue.core.member import Member
from dagcue.core.time.partition import Grain, Partition
from dagcue.core.time.timeline import Timeline

Formula = Expression | Template

# The names that expressions about a decision can use, each with its attributes. None means that any attribute
# is accepted, and () that the name has none.
SCOPE: Mapping[str, tuple[str, ...] | None] = {
    "partition": ("key", "start", "end"),
    "params": None,
    "rule": (),
    "attempt": (),
    "missing": None,
    "last_success": ("at", "partition", "values"),
}
# The names that a condition may not take.
_RESERVED_NAMES = {*SCOPE, "value", "body", *RESERVED}
# For each value of `each`, the grains that can be split into such parts.
_SPLITTABLE_GRAINS = {
    Grain.HOUR: (Grain.DAY, Grain.WEEK, Grain.MONTH),
    Grain.DAY: (Grain.WEEK, Grain.MONTH, Grain.QUARTER, Grain.YEAR, Grain.PERIOD),
}


@dataclass(frozen=True)
class ReadContext:
    """What a condition is given to evaluate one partition, or one part of it if it has `each`."""

    rule: str
    team: str
    # The rule's own timeline.
    rule_timeline: Timeline
    # The timeline of the parts if the condition has `each`, and otherwise the same as `rule_timeline`.
    timeline: Timeline
    partition: Partition
    # The names that the condition's expressions and templates can use.
    scope: Mapping[str, Any]
    # The extras of this condition that the rule's expressions read.
    wanted: frozenset[str]
    approved_by: tuple[str, ...]
    # Whether a correction opened the decision.
    rerun: bool
    now: datetime
    member: Member | None = None
    # Whether the decision keeps waiting for as long as the condition is unmet.
    blocks: bool = False
    # Whether the decision can wait no longer, because it has timed out or is being forced.
    out_of_time: bool = False
    # In a backtest, the time of the check that is being replayed.
    replayed_at: datetime | None = None


@dataclass(frozen=True)
class Usual:
    """The `usual` test: the value must be `within` this fraction of the median of the `last` values."""

    within: float
    last: int = 7
    same_weekday: bool = False


@dataclass(frozen=True, kw_only=True)
class Condition(ABC):
    """One value that a rule observes, and the tests that the value must pass.

    A check calls `ask` to get a read, has the read answered, and passes the answer to `observe`. The tests
    (`min`, `max`, `expect` and so on) are the same for every type, and are applied by the evaluator.
    """

    # Whether its value comes from outside dagcue's database, and so must be polled.
    polled: ClassVar[bool] = True
    # What expressions can read from it beside `value` and `met`, such as `files`.
    extras: ClassVar[tuple[str, ...]] = ()
    # Whether an expression that takes the whole condition, as in `{{ upstream }}`, goes without the extras.
    extras_only_by_name: ClassVar[bool] = False

    name: str
    min: Template | None = None
    max: Template | None = None
    expect: Expression | None = None
    usual: Usual | None = None
    stable_for: timedelta | None = None
    shift: int = 0
    each: Grain | None = None
    optional: bool = False
    otherwise: str = "wait"

    @property
    def is_guard(self) -> bool:
        """Whether being unmet skips or fails the decision, instead of making it wait."""
        return self.otherwise != "wait"

    @property
    def repeatable(self) -> bool:
        """Whether its source is cheap to read twice, and the same answer always gives the same value.

        Its polls can then take a shorter way for as long as the answer stays the same.
        """
        return False

    @property
    def is_numeric(self) -> bool:
        """Whether its value may be a number. If not, and it has no test, having a value is enough."""
        return True

    @property
    def has_test(self) -> bool:
        return any(test is not None for test in (self.min, self.max, self.expect))

    @property
    def members(self) -> tuple["Condition", ...]:
        """The conditions inside this one. Only a group has any."""
        return ()

    @property
    def can_fail(self) -> bool:
        """Whether it, or a condition inside it, has `fail_on`."""
        return any(each.can_fail for each in self.members)

    def timeline_of_parts(self, timeline: Timeline) -> Timeline:
        """Returns the timeline whose partitions are the parts of `each`, or else the given one."""
        return replace(timeline, grain=self.each, offset=0, schedule=None) if self.each else timeline

    def parts(self, timeline: Timeline, partition: Partition) -> list[Partition]:
        """Returns the partitions to read for a decision, after applying `shift` and `each`."""
        shifted = timeline.shift(partition, self.shift)
        return timeline.parts(shifted, self.each) if self.each else [shifted]

    def ask(self, context: ReadContext) -> Hashable | None:
        """Returns the read whose answer `observe` needs, if any. It may raise ExpressionError."""
        return None

    @abstractmethod
    def observe(self, answer: Any, context: ReadContext) -> Observation | Unreadable:
        """Turns the answer to the read from `ask` into the value that the condition tests."""

    def value_settings(self) -> object:
        """Returns whatever determines the value apart from the read itself.

        Its `repr` is hashed with the read's into stored evidence, so that a backtest replays a recorded value
        only for a condition that would have computed it in the same way.
        """
        return None

    @abstractmethod
    def subject(self) -> str:
        """Describes the value in words, as in "the number of rows in orders"."""

    def holds(self) -> str:
        """Describes the condition in words when it has no test of its own, as in "orders has rows"."""
        return f"{self.subject()} is true or above zero"

    def uses(self) -> Iterator[Use]:
        """Yields the things outside the rule that it names, so that the team's grants can be checked."""
        return iter(())

    def formulas(self) -> dict[str, Formula | None]:
        """Returns its templates and expressions that are evaluated in the decision's scope, by field."""
        return {"min": self.min, "max": self.max, "expect": self.expect}

    def member_fields(self) -> frozenset[str]:
        """Returns the names of the member's fields that it reads other than through an expression."""
        return frozenset()

    def errors(self, timeline: Timeline) -> Iterator[tuple[str, str]]:
        """Yields a field and a message for each error that is checked only when the rule is saved."""
        if self.shift and timeline.grain is Grain.KEY:
            yield "shift", "Keys have no order, so there is no other partition to shift to."
        if self.each and timeline.grain not in _SPLITTABLE_GRAINS[self.each]:
            yield (
                "each",
                f"each: {self.each} needs a partition.grain of {', '.join(_SPLITTABLE_GRAINS[self.each])}.",
            )
        if self.usual and self.usual.same_weekday and timeline.grain not in (Grain.DAY, Grain.HOUR):
            yield "usual.same_weekday", "This needs a partition.grain of day or hour."


# Says what a condition sees for a decision's partition, in place of its source, or returns None to have the
# source read. Only a rule test has one.
Observer = Callable[[Condition, Partition, ReadContext], Observation | Unreadable | None]


@dataclass(frozen=True, kw_only=True)
class SourceCondition(Condition):
    """The base class of conditions that read one of the operator's sources.

    It declares the use of the source, from which grants and `min_every` are checked, and it finds the
    subclass's templates and expressions among its fields.
    """

    # Each `type` that the source may have in dagcue.toml: keys of `SOURCE_TYPES` in gateways/sources.
    source_types: ClassVar[tuple[str, ...]]

    source: str

    @abstractmethod
    def ask(self, context: ReadContext) -> SourceRead:
        """Returns the read to send to the source. Annotate it with the read's own class."""

    @abstractmethod
    def value_settings(self) -> object:
        """Returns the fields that `observe` uses and the read does not hold, or None if there are none."""

    def uses(self) -> Iterator[Use]:
        yield Use("source", "source", self.source, self.source_types)

    def formulas(self) -> dict[str, Formula | None]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Formula)}


def identifier(name: str) -> str:
    """Returns the name if expressions can refer to it, and otherwise raises ValueError."""
    if not name.isidentifier() or name.startswith("_"):
        raise ValueError(
            f"{quoted(name)} cannot be used in expressions. "
            "Use letters, digits and underscores, starting with a letter, as in row_count."
        )
    return name


def _parse_condition_name(name: str) -> str:
    if name in _RESERVED_NAMES:
        raise ValueError(f"'{name}' already means something in expressions. Choose another name.")
    return identifier(name)


def _parse_bound(value: Any) -> Template:
    templated = isinstance(value, str) and "{{" in value
    return compile_template(value if templated else fields.parse_number(value))


def _parse_percentage(value: Any) -> float:
    text = str(value).strip()
    if not text.endswith(("%", "％")):
        raise ValueError(f"Write a percentage with its sign, as in 30%, not {quoted(value)}.")
    share = float(fields.parse_number(text[:-1])) / 100
    if share < 0:
        raise ValueError("Must not be negative.")
    return share


class UsualSchema(fields.Strict):
    within = fields.Parsed(
        "How far the value may be from the median, such as `30%`.",
        _parse_percentage,
        {"type": "string"},
        required=True,
    )
    last = fields.whole("How many earlier partitions make the median. Default 7.", 3, 100)
    same_weekday = fields.flag("Compare only with the same day of the week.")

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Usual:
        return Usual(**data)


_BOUND_SHAPE = {"type": ["number", "string"]}


@dataclass(frozen=True)
class ConditionForm:
    """How the console's rule form shows one type of condition."""

    # The heading of such a condition, and the text of the button that adds one.
    title: str
    # The fields that most rules need, in order. The rest are folded away until they have a value.
    unfolded: tuple[str, ...]
    # The name that a new condition starts with. The default is its type.
    default_name: str | None = None


class ConditionSchema(fields.Strict):
    """The fields that all conditions share. A subclass sets `builds` and `form`, and adds a `type_field`."""

    builds: ClassVar[type[Condition]]
    form: ClassVar[ConditionForm]

    name = fields.text(
        "What expressions and messages call it.", _parse_condition_name, longest=63, required=True
    )
    min = fields.Parsed(
        "The least value that passes: a number or a template.",
        _parse_bound,
        _BOUND_SHAPE,
        form=FormHints("At least"),
    )
    max = fields.Parsed(
        "The greatest value that passes: a number or a template.",
        _parse_bound,
        _BOUND_SHAPE,
        form=FormHints("At most"),
    )
    expect = fields.expression("Must be true. Sees `value` and the conditions above this one.")
    usual = fields.nested(
        "The value must be near its median over earlier partitions.",
        UsualSchema,
        form=FormHints("Near its usual value"),
    )
    stable_for = fields.duration("Wait until the value has not changed for this long.", least=timedelta(0, 1))
    shift = fields.whole("Read another partition: -1 is the one before.", -1000, 1000)
    each = fields.choice("Test every such part of the partition.", (Grain.HOUR, Grain.DAY))
    optional = fields.flag("Report the verdict without blocking.")
    otherwise = fields.choice(
        "What `unmet` does. Default `wait`. `skip` and `fail` make a guard, read once all waits are met.",
        ("wait", "skip", "fail"),
        form=FormHints("If not met"),
    )

    @validates_schema
    def _check_combinations(self, data: dict[str, Any], **_: Any) -> None:
        least, most = data.get("min"), data.get("max")
        if least and most and least.constant and most.constant and least.source > most.source:
            raise ValidationError("min is above max, so no value could pass.", "min")
        if data.get("optional") and data.get("otherwise", "wait") != "wait":
            raise ValidationError("An optional condition never blocks. Drop one of the two.", "otherwise")
        if data.get("each") and data.get("usual"):
            raise ValidationError("usual compares whole partitions. Use a second condition for it.", "usual")

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Condition:
        del data["type"]
        return self.builds(**data)


def type_field(name: str, value: str) -> fields.Parsed:
    """Returns the `type` field for a condition. `value` completes the sentence "Its value is ..."."""
    return fields.choice(f"Its value is {value}.", (name,), required=True)


def source_field(condition: type[SourceCondition]) -> fields.Parsed:
    """Returns the `source` field for that condition. The form offers the team's sources of the right type."""
    return fields.text(
        f"A source of type `{'` or `'.join(condition.source_types)}` in the operator's file.",
        required=True,
        form=FormHints(picker="sources", source_types=condition.source_types),
    )
