"""The schema of a rule document, and the parsing of a document into a `Rule`."""

from collections.abc import Mapping
from datetime import UTC, timedelta
from functools import cache, lru_cache
from typing import Any

from marshmallow import ValidationError, post_load, validates_schema

from dagcue.core import fields
from dagcue.core.access import DEFAULT
from dagcue.core.conditions.base import identifier
from dagcue.core.conditions.evidence import format_value
from dagcue.core.conditions.registry import MAX_CONDITIONS, ConditionField
from dagcue.core.documents.read import compact_json, from_json
from dagcue.core.errors import Invalid
from dagcue.core.labels import labels_field
from dagcue.core.rules.alert_schema import DeadlineSchema, notify_field
from dagcue.core.rules.calendar_schema import stored_calendar
from dagcue.core.rules.for_each import ForEachSchema
from dagcue.core.rules.rule import Branch, Corrections, Launch, Param, Rule, Wait
from dagcue.core.rules.timeline_schema import PartitionSchema, ScheduleSchema, build_timeline
from dagcue.core.rules.window_schema import WindowSchema
from dagcue.core.time.calendar import Calendar
from dagcue.core.time.instant import parse_zone

MAX_RULE_BYTES = 128 * 1024
# The fields that the API adds to a rule. A write ignores them, so that what was read can be sent back.
READ_ONLY = ("version", "paused", "paused_until", "pauses", "summary", "next_tick_at", "warnings")

_SECOND = timedelta(seconds=1)


class ParamSchema(fields.Strict):
    value = fields.number("What `params.NAME` gives.", required=True)
    min = fields.number("The least value that may be set.")
    max = fields.number("The greatest value that may be set.")
    label = fields.text("What the number means, for the person who changes it.")

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Param:
        param = Param(**data)
        if param.min is not None and param.value < param.min:
            raise ValidationError(f"Must be at least {format_value(param.min)}.", "value")
        if param.max is not None and param.value > param.max:
            raise ValidationError(f"Must be at most {format_value(param.max)}.", "value")
        return param


class WaitSchema(fields.Strict):
    every = fields.duration("How often sources are read. Default `1m`.", least=_SECOND)
    timeout = fields.duration(
        "How long to wait from opening, not counting pauses. "
        "Default `24h`; `7d` for partitions of a week or longer, or with an approval.",
        least=_SECOND,
    )
    on_timeout = fields.choice(
        "Default `expire`. `launch` waives the unmet wait conditions.", ("expire", "launch")
    )

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Wait:
        return Wait(**data)


class CorrectionsSchema(fields.Strict):
    action = fields.choice("What late or new input does. Default `alert`.", ("ignore", "alert", "rerun"))
    window = fields.duration("How long corrections count after attempt 1 was decided. Default `3d`.")

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Corrections:
        return Corrections(**data)


class BranchSchema(fields.Strict):
    when = fields.expression("The branch is taken if this is true.", required=True)
    dag = fields.airflow_id("Launch this DAG instead.")
    conf = fields.template_mapping("Added to `launch.conf`.")

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Branch:
        return Branch(**data)


class LaunchSchema(fields.Strict):
    dag = fields.airflow_id("The DAG to launch.", required=True)
    airflow = fields.text("Which Airflow. Default `default`.")
    conf = fields.template_mapping("The run's conf; its strings are templates. 64 KiB at most.")
    branches = fields.Many(
        "The first branch whose `when` is true applies.", fields.nested("A branch.", BranchSchema), most=20
    )
    logical_date = fields.choice(
        "The run's logical date. Default `date`; `start` for hours and ticks; `none` for keys.",
        ("date", "start", "tick", "previous_tick", "none"),
    )
    partition_key = fields.template_text(
        "The run's partition key, for a partitioned DAG on Airflow 3.2 or later."
    )
    retries = fields.whole("New attempts after a failed run. Default 0.", 0, 100)
    retry_delay = fields.duration("The delay from a failure to its retry. Default `5m`.")
    max_running = fields.whole("The most unfinished runs of this rule.", 1, 100_000)
    when_busy = fields.choice(
        "What a ready decision does at that limit or the DAG's. Default `queue`.", ("queue", "skip", "latest")
    )
    order = fields.choice("`sequential` waits for the rule's earlier decisions.", ("any", "sequential"))
    not_while = fields.Many(
        "Hold while one of these DAGs has an active run.", fields.text("A glob."), most=20
    )
    pool = fields.text("Hold while this Airflow pool has no free slot.")
    priority = fields.whole("Higher first within a team. Default 0.", -1_000_000, 1_000_000)
    window = fields.nested("The hours in which it may launch, in the rule's zone.", WindowSchema)

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Launch:
        return Launch(**data)


class RuleSchema(fields.Strict):
    name = fields.slug("Unique, and part of every run id.", required=True)
    team = fields.text("The owning team. Required where the caller has several.")
    description = fields.text("What it is for.", longest=4000)
    labels = labels_field()
    timezone = fields.text("An IANA zone, such as `Asia/Shanghai`. Default UTC.", parse_zone)
    schedule = fields.nested(
        "When decisions open. Without it, events and upstreams open them.", ScheduleSchema
    )
    partition = fields.nested("The business date or key that a run is for.", PartitionSchema)
    for_each = fields.nested("Makes one decision for each member, such as each tenant.", ForEachSchema)
    params = fields.Named(
        "Numbers that an analyst may change, within their bounds.",
        fields.text("A name.", identifier, longest=63),
        fields.nested("A number and its bounds.", ParamSchema),
        most=50,
    )
    conditions = fields.Many("What must hold.", ConditionField(), most=MAX_CONDITIONS)
    wait = fields.nested("How a decision waits.", WaitSchema)
    launch = fields.nested(
        "What to launch, and what holds it back. A rule without it is a gate, for others to wait on.",
        LaunchSchema,
    )
    corrections = fields.nested("What input that comes after the decision does.", CorrectionsSchema)
    notify = notify_field("Which alerts go to which channels, in addition to the team's own.")
    deadlines = fields.Many(
        "By when it must have launched or succeeded.", fields.nested("A deadline.", DeadlineSchema), most=10
    )
    shadow = fields.flag("Decide as usual, but end as `skipped` in place of launching or succeeding.")

    @validates_schema(pass_original=True, skip_on_field_errors=False)
    def _launch_is_not_null(self, data: dict[str, Any], original: Any, **_: Any) -> None:
        """Refuses a bare `launch:`. Other nulls count as absent, but this one would stop the launches."""
        if isinstance(original, dict) and "launch" in original and original["launch"] is None:
            raise ValidationError("It is empty. Give it a dag, or leave launch out to make a gate.", "launch")


@cache
def _schema() -> RuleSchema:
    return RuleSchema()


def writable(document: Any) -> dict[str, Any]:
    """Returns the document without its read-only fields. Raises Invalid if it is no mapping or too big."""
    if not isinstance(document, dict):
        raise Invalid({"_schema": "A rule is a mapping with a name and, unless it is a gate, launch.dag."})
    kept = {key: value for key, value in document.items() if key not in READ_ONLY}
    if kept.get("description") == "":
        del kept["description"]
    if len(compact_json(kept).encode()) > MAX_RULE_BYTES:
        raise Invalid({"_schema": f"A rule may be {MAX_RULE_BYTES // 1024} KiB at most.{_size_advice(kept)}"})
    return kept


def _size_advice(document: Mapping[str, Any]) -> str:
    """Says how to shrink a rule that is too big, if its written members take up most of it."""
    for_each = document.get("for_each")
    members = for_each.get("members") if isinstance(for_each, dict) else None
    if len(compact_json(members).encode()) <= MAX_RULE_BYTES // 2:
        return ""
    return " In place of for_each.members, list the members with for_each.source and for_each.query."


def calendar_name(document: Mapping[str, Any]) -> str | None:
    """Returns the name under which the calendar that the document refers to would be stored."""
    sections = (document.get("schedule"), document.get("partition"))
    names = (section.get("calendar") for section in sections if isinstance(section, dict))
    return next((name.strip().lower() for name in names if isinstance(name, str)), None)


def parse_rule(document: Mapping[str, Any], calendar: Calendar | None = None) -> Rule:
    """Parses a document into a rule, or raises Invalid. It does not run the checks in `validation`.

    `calendar` is the stored calendar that the document names, if there is one.
    """
    data = fields.load(_schema(), document)
    timing = (data.pop("timezone", UTC), data.pop("schedule", None), data.pop("partition", {}))
    timeline = build_timeline(data["name"], *timing, calendar)
    return Rule(timeline=timeline, **({"team": DEFAULT} | data))


@lru_cache(maxsize=12_000)
def stored_rule(document: str, calendar: str | None) -> Rule:
    """Parses a stored rule. The cache is keyed by the text, so no edit on any replica can make it stale."""
    return parse_rule(from_json(document), stored_calendar(calendar) if calendar else None)
