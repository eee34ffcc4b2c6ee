"""The registry of condition types. Register a new one in `CONDITION_SCHEMAS`."""

from collections.abc import Mapping
from typing import Any

from marshmallow import ValidationError, validates_schema
from marshmallow.fields import Field

from dagcue.core import fields
from dagcue.core.conditions import approval, dag, event, file, http, row_count, rule, sql, time_of_day
from dagcue.core.conditions.base import Condition, ConditionForm, ConditionSchema, type_field
from dagcue.core.conditions.fail_on import refuse_unless_waiting
from dagcue.core.conditions.group import Group
from dagcue.core.errors import quoted, suggest
from dagcue.core.fields import FormHints

# The most conditions that a rule may have, counting the members of its groups.
MAX_CONDITIONS = 100


class ConditionField(Field[Condition]):
    """A field that loads a condition of any type, using the schema that its `type` names."""

    def _deserialize(self, value: Any, attr: str | None, data: Any, **_: Any) -> Condition:
        if not isinstance(value, dict):
            raise ValidationError("Must be a mapping with a name and a type.")
        given = value.get("type")
        schema = CONDITION_SCHEMAS.get(str(given).strip().lower())
        if schema is None:
            error = "A condition needs a type." if given is None else f"{quoted(given)} is not a type."
            raise ValidationError({"type": [f"{error} {suggest(str(given or ''), CONDITION_SCHEMAS)}"]})
        condition: Condition = schema.load(value)
        return condition


class GroupSchema(ConditionSchema):
    builds = Group
    form = ConditionForm("Some of several", ("name", "at_least", "of"))

    class Meta:
        exclude = ("usual", "stable_for", "shift", "each")

    type = type_field("group", "the number of its members that are met")
    of = fields.Many(
        "The members.",
        ConditionField(),
        least=1,
        most=MAX_CONDITIONS,
        required=True,
        form=FormHints("Members"),
    )
    at_least = fields.whole(
        "How many members must be met. Default 1.", 0, MAX_CONDITIONS, form=FormHints("How many")
    )

    @validates_schema
    def _check_members(self, data: dict[str, Any], **_: Any) -> None:
        if data.get("at_least", 1) > len(data["of"]):
            raise ValidationError(f"The group has only {len(data['of'])} members.", "at_least")
        for index, member in enumerate(data["of"]):
            if member.is_guard or member.optional:
                field = "otherwise" if member.is_guard else "optional"
                raise ValidationError({"of": {index: {field: ["Set this on the group, not on a member."]}}})
        if any(each.can_fail for each in data["of"]):
            refuse_unless_waiting(data, "A member has fail_on, which")


# By the `type` of a condition in a rule. The console offers them in this order.
CONDITION_SCHEMAS: Mapping[str, ConditionSchema] = {
    "event": event.EventSchema(),
    "row_count": row_count.RowCountSchema(),
    "sql": sql.SqlSchema(),
    "dag": dag.DagSchema(),
    "rule": rule.UpstreamRuleSchema(),
    "file": file.FileSchema(),
    "http": http.HttpSchema(),
    "time": time_of_day.TimeOfDaySchema(),
    "approval": approval.ApprovalSchema(),
    "group": GroupSchema(),
}
