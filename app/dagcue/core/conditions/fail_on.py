"""What `fail_on` has in common on `dag` and `rule` conditions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from marshmallow import ValidationError

from dagcue.core import fields
from dagcue.core.conditions.base import Condition


@dataclass(frozen=True, kw_only=True)
class UpstreamCondition(Condition):
    """The base class of conditions that wait for something to end, and can fail if it ends badly."""

    fail_on: tuple[str, ...] = ()

    @property
    def can_fail(self) -> bool:
        return bool(self.fail_on)


def fail_on_field(states: Collection[str]) -> fields.Many:
    return fields.Many(
        "Fail the decision at once if the upstream ends in one of these states, such as `[failed]`.",
        fields.choice("A state.", states),
        least=1,
        most=len(states),
    )


def check_fail_on(data: Mapping[str, Any], default_states: Collection[str]) -> None:
    """Raises ValidationError if a condition's `fail_on` contradicts its other fields."""
    if "fail_on" not in data:
        return
    if both := set(data["fail_on"]) & set(data.get("states", default_states)):
        raise ValidationError(f"{min(both)} is one of the states that count. It cannot also fail.", "fail_on")
    refuse_unless_waiting(data, "fail_on")


def refuse_unless_waiting(data: Mapping[str, Any], subject: str) -> None:
    """Raises ValidationError for an optional condition or a guard, since neither has a wait to cut short."""
    if data.get("optional"):
        raise ValidationError(f"{subject} ends a wait, and nothing waits for this. Drop one.", "optional")
    if data.get("otherwise", "wait") != "wait":
        raise ValidationError(f"{subject} ends a wait, and a guard does not wait. Drop one.", "otherwise")
