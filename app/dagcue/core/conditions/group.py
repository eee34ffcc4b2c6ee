"""The `group` condition, which is met when enough of its members are.

Its schema is in `registry`, because a member can be of any registered type.
"""

from dataclasses import dataclass

from dagcue.core.conditions.base import Condition, ReadContext
from dagcue.core.conditions.evidence import Observation


@dataclass(frozen=True, kw_only=True)
class Group(Condition):
    polled = False

    of: tuple[Condition, ...]
    at_least: int = 1

    @property
    def members(self) -> tuple[Condition, ...]:
        return self.of

    def observe(self, answer: None, context: ReadContext) -> Observation:
        raise NotImplementedError("A group reads nothing: the evaluator counts its members' verdicts.")

    def subject(self) -> str:
        return "the number that hold"
