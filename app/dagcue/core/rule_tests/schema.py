"""The schema of a rule test and of each of its steps. docs/testing.md describes them."""

from collections.abc import Mapping
from typing import Any

from marshmallow import ValidationError, pre_load, validates_schema
from marshmallow import fields as ma

from dagcue.core import fields
from dagcue.core.conditions.dag import TASK_STATES
from dagcue.core.event_schema import NewEventSchema
from dagcue.core.hooks.sanitize import MAX_EVENTS
from dagcue.core.member import MAX_MEMBERS
from dagcue.core.notify import AlertKind
from dagcue.core.rules.stop_schemas import EndStopsSchema, NewStopSchema
from dagcue.core.states import Reason, State

MAX_STEPS = 5000
MAX_FILES = 1000
NO_DECISION = "none"
# The ways in which `observe` can say what a condition reads.
READINGS = ("value", "state", "unreadable", "body", "files")


def _anything(description: str) -> ma.Raw:
    return ma.Raw(allow_none=True, metadata={"description": description})


def _parse_file(given: Any) -> tuple[str, int]:
    match given:
        case str(path) if path:
            return path, 1
        case {"path": str(path), "size": int(size), **rest} if path and size >= 0 and not rest:
            return path, size
    raise ValueError("Write a path, or a path and a size in bytes, as in {path: in/a.csv, size: 120}.")


def _parse_mapping(given: Any) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise ValueError("Must be a mapping of names to values.")
    return given


class TargetSchema(fields.Strict):
    rule = fields.text("The rule.", required=True)
    partition = fields.partition("Its partition, in any spelling. Default: that of its newest decision.")
    member = fields.member_or_keys("With `for_each`, one member.")


class ObserveSchema(fields.Strict):
    rule = fields.text("The rule.", required=True)
    condition = fields.text("One of its conditions that reads from outside.")
    members = fields.Many(
        "In place of `condition`, what the query of `for_each` gives.",
        fields.member_or_keys("A member. A mapping may hold attributes too."),
        most=MAX_MEMBERS + 1,
    )
    member = fields.member_or_keys("Only for this member's decisions.")
    partition = fields.partition("Only for this partition's decisions.")
    part = fields.partition("Only for this hour or day of a condition with `each`.")
    value = _anything("The condition's value. For `sql`, null is a NULL.")
    # Every marshmallow schema already has an attribute named `unknown`.
    unreadable = fields.flag("The source cannot be read.", data_key="unknown")
    state = fields.choice("For `dag`, the state of its one run, or of its task or group.", TASK_STATES)
    body = _anything("For `http`, the reply from which the rule's `value` is picked.")
    files = fields.Many(
        "For `file`, what the source holds. The rule's `path` picks among them.",
        fields.Parsed("A path, or `{path, size}`.", _parse_file, {"type": ["string", "object"]}),
        most=MAX_FILES,
    )

    @pre_load
    def _drop_nulls(self, data: Any, **options: Any) -> Any:
        """Keeps a null `value` or `body`, since a source can give one."""
        if not isinstance(data, dict):
            return data
        kept = {key: data[key] for key in ("value", "body") if key in data}
        return super()._drop_nulls(data, **options) | kept

    @validates_schema
    def _has_one_reading(self, data: dict[str, Any], **_: Any) -> None:
        if "condition" not in data:
            given = data.keys() - {"rule", "partition"}
            if given not in ({"members"}, {"unreadable"}) or data.get("unreadable") is False:
                advice = "Name the condition. For a rule's list, give only members or unknown: true."
                raise ValidationError(advice, "condition")
        elif "members" in data:
            raise ValidationError("Give a condition or members, but not both.", "members")
        elif sum(each in data for each in READINGS) != 1 or data.get("unreadable") is False:
            raise ValidationError("Give exactly one of value, unknown: true, state, body and files.")


class FinishSchema(TargetSchema):
    state = fields.choice("How the run ends. Default `success`.", ("success", "failed"))
    task = fields.airflow_id("End only this task of the run, which goes on running.")


class ApproveSchema(TargetSchema):
    by = fields.text("Who approves. Default: the first of the rule's approvers.")


class PauseStepSchema(NewStopSchema):
    rule = fields.text("The rule.", required=True)


class ResumeStepSchema(EndStopsSchema):
    rule = fields.text("The rule.", required=True)


class ExpectSchema(TargetSchema):
    state = fields.choice("The latest attempt's state, or `none` for no decision.", (*State, NO_DECISION))
    reason = fields.choice("Its reason's code.", Reason)
    attempt = fields.whole("Its number.", 1, 1_000_000)
    dag = fields.text("The DAG of its run.")
    conf = fields.Parsed("Some or all of its run's conf.", _parse_mapping, {"type": "object"})
    runs = fields.whole("How many runs all of the partition's attempts have made.", 0, 1_000_000)
    alerts = fields.Many(
        "Kinds of alert that the partition has had. An empty list means that it has had none.",
        fields.choice("A kind.", AlertKind),
        most=100,
    )

    @pre_load
    def _drop_nulls(self, data: Any, **_: Any) -> Any:
        """Refuses a null, which would check nothing where it seems to check for an absence."""
        for key in data if isinstance(data, dict) else ():
            if data[key] is None:
                raise ValidationError(
                    "Give it a value, such as `state: none`, `runs: 0` or `alerts: []`.", key
                )
        return data

    @validates_schema
    def _checks_something(self, data: dict[str, Any], **_: Any) -> None:
        if data.keys() <= {"rule", "partition", "member"}:
            raise ValidationError("This checks nothing. Add state, reason, runs, conf or alerts.")


class _Events(ma.Field[Any]):
    """One event or a list of events, which is loaded as a tuple."""

    _many = fields.Many("", fields.nested("", NewEventSchema), least=1, most=MAX_EVENTS)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **_: Any) -> Any:
        if isinstance(value, list):
            return self._many.deserialize(value)
        return (self._many.inner.deserialize(value),)


_EVENT = {"$ref": "#/components/schemas/NewEvent"}


class StepSchema(fields.Strict):
    observe = fields.nested("Sets what a condition reads from outside, from now on.", ObserveSchema)
    emit = _Events(
        metadata={
            "description": "Sends an event, or a list of them, as to `/v1/events`.",
            "anyOf": [_EVENT, {"type": "array", "items": _EVENT}],
        }
    )
    wait = fields.duration("Lets this much time pass.")
    until = fields.instant("Lets time pass up to this instant, which is in UTC unless it has an offset.")
    finish = fields.nested("Ends a launched run.", FinishSchema)
    approve = fields.nested("Approves a waiting decision.", ApproveSchema)
    retry = fields.nested("Opens the next attempt of an ended decision.", TargetSchema)
    force = fields.nested("Waives a decision's conditions.", TargetSchema)
    cancel = fields.nested("Cancels a decision, and stops its run.", TargetSchema)
    run = fields.nested("Opens a partition's decision by hand.", TargetSchema)
    pause = fields.nested("Pauses a rule, now or at a planned time.", PauseStepSchema)
    resume = fields.nested("Ends a rule's pauses.", ResumeStepSchema)
    expect = fields.nested("Checks the latest attempt.", ExpectSchema)

    @validates_schema(pass_original=True)
    def _does_one_thing(self, data: dict[str, Any], original: Any, **_: Any) -> None:
        if len(data) != 1 or len(original) != 1:
            raise ValidationError(
                "A step does exactly one thing. Begin each with a dash, as in `- wait: 1d`."
            )
        if "run" in data and "partition" not in data["run"]:
            raise ValidationError("Say which partition to open.", "run")


class RuleTestSchema(fields.Strict):
    test = fields.text("What the test shows.", longest=1000, numbers=True, required=True)
    start = fields.instant("Where the clock starts. The rules are saved at this time.", required=True)
    steps = fields.Many(
        "What happens, in order.", fields.nested("A step.", StepSchema), most=MAX_STEPS, required=True
    )

    @validates_schema
    def _expects_something(self, data: dict[str, Any], **_: Any) -> None:
        if not any("expect" in step for step in data["steps"]):
            raise ValidationError("It has no expect step, so it could never fail. Add one.", "steps")


_TEST, _STEP, _TARGET = RuleTestSchema(), StepSchema(), TargetSchema()


def parse_test(document: Mapping[str, Any]) -> dict[str, Any]:
    """Checks a test's form and returns its loaded fields, or raises Invalid."""
    loaded: dict[str, Any] = fields.load(_TEST, document)
    return loaded


def parse_step(step: Mapping[str, Any]) -> tuple[str, Any]:
    """Returns a step's kind and what it is given, or raises Invalid."""
    [(kind, given)] = fields.load(_STEP, step).items()
    return kind, given


def parse_target(given: Mapping[str, Any]) -> dict[str, Any]:
    """Loads the name of a rule and of one of its partitions, or raises Invalid."""
    loaded: dict[str, Any] = fields.load(_TARGET, given)
    return loaded
