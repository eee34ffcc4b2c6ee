"""The `rule` condition, which waits for another rule: for one of its decisions, or for a roll-up of many."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from marshmallow import ValidationError, validates_schema

from dagcue.core import fields
from dagcue.core.access import Use
from dagcue.core.conditions.attempts import (
    Attempt,
    Quorum,
    ReadAttempts,
    describe_state,
    is_awaited,
    last_ending,
    outcome_id,
)
from dagcue.core.conditions.base import ConditionForm, ConditionSchema, Formula, ReadContext, type_field
from dagcue.core.conditions.evidence import Observation
from dagcue.core.conditions.fail_on import UpstreamCondition, check_fail_on, fail_on_field
from dagcue.core.conditions.roll_up import MemberRollUp, observe_roll_up, parse_quorum
from dagcue.core.expressions.evaluate import ExpressionError
from dagcue.core.expressions.template import Template, compile_template
from dagcue.core.fields import FormHints
from dagcue.core.member import NO_MEMBER, with_member
from dagcue.core.states import ENDED, State
from dagcue.core.text import join_names, pluralise
from dagcue.core.time.duration import format_duration

_RECHECK_AFTER = timedelta(minutes=1)


@dataclass(frozen=True)
class UpstreamAttempts:
    """The decisions of an upstream rule, or of one of its members, that one decision waits on."""

    # The latest attempt of each partition, by key. It is None if the partition has no decision.
    attempts: Mapping[str, Attempt | None]
    # Whether the upstream's partitions are finer, so that all those within the rule's are needed.
    is_finer: bool
    member: str = NO_MEMBER
    # The partitions that have opened with a list that lacks the member.
    unlisted: frozenset[str] = frozenset()

    def awaited(self, states: Collection[State]) -> list[str]:
        """Describes each partition to wait for. Among finer ones, those without the member are ignored."""
        return [
            f"{with_member(key, self.member)} "
            f"({'not on its list' if key in self.unlisted else describe_state(attempt)})"
            for key, attempt in self.attempts.items()
            if is_awaited(attempt, states, is_finer=self.is_finer)
            and not (self.is_finer and key in self.unlisted)
        ]

    def lacking(self, states: Collection[State]) -> list[Attempt | None]:
        """Returns the latest attempt of each partition that does not count and cannot be ignored."""
        return [each for each in self.attempts.values() if is_awaited(each, states, is_finer=self.is_finer)]


@dataclass(frozen=True, kw_only=True)
class UpstreamRule(UpstreamCondition):
    polled = False
    extras = ("members", "missing")
    extras_only_by_name = True

    rule: str
    states: tuple[State, ...] = (State.SUCCEEDED,)
    fail_on: tuple[State, ...] = ()
    at_least: Template | None = None
    grace: timedelta | None = None

    @property
    def has_percentage(self) -> bool:
        """Whether `at_least` is written as a percentage."""
        return self.at_least is not None and str(self.at_least.source).strip().endswith(("%", "％"))

    def ask(self, context: ReadContext) -> ReadAttempts:
        member = tuple(context.member.keys.items()) if context.member else ()
        # Counts are enough for as long as being short of the quorum only means more waiting.
        quorum = self._quorum(context) if context.blocks and not context.out_of_time else None
        return ReadAttempts(
            self.rule,
            context.team,
            context.timeline,
            context.partition,
            context.rerun,
            member,
            self.states,
            quorum,
            self.grace,
            self.fail_on,
        )

    def _quorum(self, context: ReadContext) -> Quorum:
        if self.at_least is None:
            return Quorum()
        value = self.at_least.render(context.scope)
        try:
            return parse_quorum(value)
        except ValueError as error:
            raise ExpressionError(f"at_least: {str(error).rstrip('.')}") from None

    def observe(self, answer: UpstreamAttempts | MemberRollUp, context: ReadContext) -> Observation:
        if isinstance(answer, UpstreamAttempts):
            return self._observe_attempts(answer, context)
        quorum = self._quorum(context)
        # Saving refuses this too, but cannot see a template's value or a later edit of the upstream.
        if self.at_least and quorum.is_percentage and not answer.is_listed:
            raise ExpressionError(f"at_least: {self.rule} has no list of members to take a percentage of")
        subject = f"{self.rule} {self._states_text()} for {context.partition.key}"
        grace = None if context.out_of_time else self.grace
        return observe_roll_up(answer, subject, quorum, grace, context.now)

    def _observe_attempts(self, answer: UpstreamAttempts, context: ReadContext) -> Observation:
        counted = [each for each in answer.attempts.values() if each and each.counts(self.states)]
        seen = tuple(outcome_id(each.id, each.ended_at) for each in counted)
        if awaited := answer.awaited(self.states):
            # If a correction fails part-way down a chain of rules, nothing notifies the rules below it, so
            # they have to poll.
            rerun_expected = any(each and each.rerun_pending for each in answer.attempts.values())
            recheck_at = context.now + _RECHECK_AFTER if rerun_expected else None
            note = f"{self.rule} has not {self._states_text()} for {join_names(awaited)}"
            failed_at = last_ending(answer.lacking(self.states), self.fail_on)
            return Observation(0, note, seen=seen, look_again_at=recheck_at, failed_at=failed_at)
        if not counted:
            within = with_member(context.partition.key, answer.member)
            failed_at = last_ending(answer.attempts.values(), self.fail_on)
            return Observation(0, f"{self.rule} has no success within {within}", failed_at=failed_at)
        which = pluralise(len(counted), "partition") if answer.is_finer else next(iter(answer.attempts))
        ended_as = " or ".join(sorted({each.state for each in counted}))
        return Observation(1, f"{self.rule} {ended_as} for {with_member(which, answer.member)}", seen=seen)

    def _states_text(self) -> str:
        return " or ".join(self.states)

    def subject(self) -> str:
        return f"the success of rule {self.rule}"

    def holds(self) -> str:
        text = f"rule {self.rule} has {self._states_text()}"
        if self.at_least:
            text += f" for at least {self.at_least.source} of its members"
        return f"{text}, allowing {format_duration(self.grace)} more for the rest" if self.grace else text

    def uses(self) -> Iterator[Use]:
        yield Use("rule", "rule", self.rule)

    def formulas(self) -> dict[str, Formula | None]:
        return super().formulas() | {"at_least": self.at_least}


def _parse_at_least(value: Any) -> Template:
    if not (isinstance(value, str) and "{{" in value):
        parse_quorum(value)
    return compile_template(value)


class UpstreamRuleSchema(ConditionSchema):
    builds = UpstreamRule
    form = ConditionForm("Another rule", ("name", "rule"), default_name="upstream")

    type = type_field("rule", "1 once that rule has succeeded or, in a roll-up, how many of its members have")
    rule = fields.slug(
        "The upstream rule. One with finer partitions, or with keys that this rule lacks, is rolled up.",
        required=True,
    )
    states = fields.Many(
        "The states that count. Default `[succeeded]`.",
        fields.choice("A state.", ENDED),
        least=1,
        most=len(ENDED),
    )
    fail_on = fail_on_field(ENDED)
    at_least = fields.Parsed(
        "How many members a roll-up needs: a number, a percentage or a template. Default: all.",
        _parse_at_least,
        {"type": ["integer", "string"]},
        form=FormHints("Members needed", example="95%"),
    )
    grace = fields.duration("Once `at_least` is reached, how long to wait for members that are still open.")

    @validates_schema
    def _grace_needs_at_least(self, data: dict[str, Any], **_: Any) -> None:
        if "grace" in data and "at_least" not in data:
            raise ValidationError("Without at_least, a roll-up waits for every member anyway.", "grace")

    @validates_schema
    def _check_fail_on(self, data: dict[str, Any], **_: Any) -> None:
        check_fail_on(data, UpstreamRule.states)
