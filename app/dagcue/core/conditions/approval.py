"""The `approval` condition, which waits for a person to approve the decision."""

from dataclasses import dataclass

from dagcue.core import fields
from dagcue.core.conditions.base import Condition, ConditionForm, ConditionSchema, ReadContext, type_field
from dagcue.core.conditions.evidence import Observation


@dataclass(frozen=True, kw_only=True)
class Approval(Condition):
    polled = False

    approvers: tuple[str, ...] = ()

    def accepts(self, name: str) -> bool:
        """Returns whether an approval by that name counts. With no `approvers`, any name does."""
        return not self.approvers or name in self.approvers

    def observe(self, answer: None, context: ReadContext) -> Observation:
        if name := next(filter(self.accepts, context.approved_by), None):
            return Observation(1, f"approved by {name}")
        return Observation(0, f"needs the approval of {self._approvers_text()}")

    def subject(self) -> str:
        return f"the approval of {self._approvers_text()}"

    def holds(self) -> str:
        return f"{self._approvers_text()} has approved"

    def _approvers_text(self) -> str:
        return " or ".join(self.approvers) or "an analyst or editor of the team"


class ApprovalSchema(ConditionSchema):
    builds = Approval
    form = ConditionForm("An approval", ("name", "approvers"))

    class Meta:
        exclude = ("min", "max", "usual", "stable_for", "shift", "each")

    type = type_field("approval", "1 once the decision is approved")
    approvers = fields.Many(
        "Who may approve. Default: any analyst or editor of the team.",
        fields.text("A token's name."),
        least=1,
        most=50,
    )
