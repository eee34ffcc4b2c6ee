"""Routes for rules."""

from dataclasses import replace
from typing import Any

from flask import request
from marshmallow import Schema, post_dump
from marshmallow import fields as ma

from dagcue.api import reply_fields
from dagcue.api.patches import unknown_removals
from dagcue.api.routes import Call, Reply, Routes, ref
from dagcue.api.rule_filter import RuleFilterSchema
from dagcue.api.stop_replies import StopSchema
from dagcue.core import fields
from dagcue.core.access import Role
from dagcue.core.documents.read import from_json
from dagcue.core.errors import Invalid
from dagcue.core.listing import RuleFilter
from dagcue.core.rules.kept_params import kept_values, reset_warnings
from dagcue.core.rules.schema import RuleSchema
from dagcue.core.rules.stop_schemas import EndStopsSchema, NewStopSchema
from dagcue.core.rules.warnings import edit_warnings
from dagcue.core.time.stop_requests import EndStops, NewStop
from dagcue.services.rules import apply, edit, pauses, queries
from dagcue.services.rules.commit import Saved
from dagcue.services.rules.edit import Expected
from dagcue.services.rules.queries import RuleView

routes = Routes("Rules")


class SavedRuleSchema(Schema):
    """The rule's own fields as they were written, followed by these read-only ones."""

    version = reply_fields.integer("It goes up with every change, and is the ETag.")
    paused = reply_fields.boolean("While paused, nothing launches or expires.")
    paused_until = reply_fields.instant("When it resumes by itself, if it is paused and does.", null=True)
    pauses = reply_fields.several("Its pauses that are in force, then those that are planned.", StopSchema)
    summary = reply_fields.string("The rule in plain English.")
    next_tick_at = reply_fields.instant("When its schedule next fires.", null=True)
    warnings = reply_fields.strings("What may keep it from working, such as a paused DAG.")

    @post_dump(pass_original=True)
    def _prepend_document(self, data: dict[str, Any], view: RuleView, **_: Any) -> dict[str, Any]:
        return view.document | data


class VersionSchema(Schema):
    version = reply_fields.integer("The version's number.")
    author = reply_fields.string("Who saved it.")
    at = reply_fields.instant("When it was saved.")
    note = reply_fields.string("How it came about.")
    rule = ma.Function(
        lambda version: from_json(version.document),
        required=True,
        metadata={"description": "The rule as it was in that version.", "type": "object"},
    )


class RuleQuery(reply_fields.PageQuery, RuleFilterSchema):
    """A page of the rules that match."""


class ApplySchema(fields.Strict):
    rules = fields.Many(
        "Whole rules. They may wait on each other, in any order.",
        ma.Raw(metadata={"allOf": [ref("Rule")]}),
        most=apply.MAX_RULES,
        required=True,
    )
    prune = fields.flag("Delete the other rules of the teams that these belong to.", load_default=False)
    keep_params = fields.flag(
        "Keep each param's stored value if it is within its new bounds, and warn of the others.",
        load_default=False,
    )
    dry_run = fields.flag("Say what would change, and change nothing.", load_default=False)


class AppliedRuleSchema(Schema):
    name = reply_fields.string("The rule.")
    action = reply_fields.string("What was done.", of=("created", "updated", "unchanged", "deleted"))
    version = reply_fields.integer("Its version now.")
    before = reply_fields.anything("The rule before; null if it is new.")
    after = reply_fields.anything("The rule now; null if it was deleted.")
    warnings = reply_fields.strings("What may keep it from working.")
    kept_params = reply_fields.anything("With `keep_params`, the values kept in place of others, by param.")


class AppliedSchema(Schema):
    items = reply_fields.several(
        "The rules in the order given, then those that were deleted.", AppliedRuleSchema
    )


_RULE = SavedRuleSchema()
_EDIT = {"yaml": True, "if_match": True}


def _expected_versions() -> Expected:
    """Returns the versions that `If-Match` accepts: None without the header, and empty for `*`."""
    if "If-Match" not in request.headers:
        return None
    if request.if_match.star_tag:
        return ()
    # Accept weak tags too: a proxy that compresses a reply weakens its ETag, but the version is still exact.
    tags = request.if_match.as_set(include_weak=True)
    versions = {int(tag) for tag in tags if tag and tag.isdecimal() and len(tag) < 10}
    # No rule has version 0, so a header that names no version matches nothing.
    return versions or {0}


def _rule_reply(view: RuleView, status: int = 200) -> Reply:
    headers = {"ETag": f'"{view.version}"'}
    if status == 201:
        headers["Location"] = f"{request.script_root}/v1/rules/{view.document['name']}"
    return Reply(view, status, headers)


def _saved_reply(call: Call, saved: Saved) -> Reply:
    view = queries.rule_view(call.rt, saved.stored)
    warnings = [*edit_warnings(saved.before, saved.stored.rule), *view.warnings]
    return _rule_reply(replace(view, warnings=warnings), 201 if saved.action == "created" else 200)


@routes.add(
    "GET /v1/rules", Role.VIEWER, {200: reply_fields.page_of(SavedRuleSchema)}, query=RuleQuery(), yaml=True
)
def list_rules(call: Call) -> Any:
    """List rules.

    Listing does not call Airflow, so `warnings` reflect only what Airflow has reported recently.
    """
    return queries.list_rules(call.rt, call.actor, RuleFilter(**call.filters), call.paging)


@routes.add("POST /v1/rules", Role.EDITOR, {201: _RULE}, document=ref("Rule"), yaml=True)
def create_rule(call: Call) -> Reply:
    """Create a rule."""
    return _saved_reply(call, edit.create_rule(call.rt, call.actor, call.body))


@routes.add("GET /v1/rules/<name>", Role.VIEWER, {200: _RULE}, yaml=True)
def get_rule(call: Call, name: str) -> Reply:
    """Read a rule."""
    return _rule_reply(queries.get_rule(call.rt, call.actor, name))


@routes.add("PUT /v1/rules/<name>", Role.EDITOR, {200: _RULE, 201: _RULE}, document=ref("Rule"), **_EDIT)
def put_rule(call: Call, name: str) -> Reply:
    """Create or replace a rule.

    An unchanged rule gets no new version. The change applies at once to waiting decisions.
    """
    return _saved_reply(call, edit.put_rule(call.rt, call.actor, name, call.body, _expected_versions()))


@routes.add("PATCH /v1/rules/<name>", Role.EDITOR, {200: _RULE}, document={"type": "object"}, **_EDIT)
def patch_rule(call: Call, name: str) -> Reply:
    """Change part of a rule.

    The body is a JSON Merge Patch: null removes a field, and a list is replaced whole.
    """
    removals = unknown_removals(RuleSchema(), call.body)
    # A rule that was read may be sent back with its read-only fields.
    if errors := {path: message for path, message in removals if path not in _RULE.fields}:
        raise Invalid(errors)
    return _saved_reply(call, edit.patch_rule(call.rt, call.actor, name, call.body, _expected_versions()))


@routes.add("DELETE /v1/rules/<name>", Role.EDITOR, {204: None}, if_match=True)
def delete_rule(call: Call, name: str) -> Reply:
    """Delete a rule.

    Decisions that have not been sent to Airflow are cancelled. All of its decisions are kept, so a new rule
    with the same name does not repeat them.
    """
    edit.delete_rule(call.rt, call.actor, name, _expected_versions())
    return Reply(None, 204)


_VALUES = fields.Named("Values.", fields.text("A param."), fields.number("Its value."), most=50)
_NUMBERS = {"type": "object", "additionalProperties": {"type": "number"}}


@routes.add("PATCH /v1/rules/<name>/params", Role.ANALYST, {200: _RULE}, document=_NUMBERS, **_EDIT)
def set_params(call: Call, name: str) -> Reply:
    """Set params, within their bounds."""
    values = fields.load(_VALUES, call.body)
    return _saved_reply(call, edit.set_params(call.rt, call.actor, name, values, _expected_versions()))


@routes.add(
    "POST /v1/rules/<name>/pause", Role.EDITOR, {200: _RULE}, body=NewStopSchema(), optional_body=True
)
def pause_rule(call: Call, name: str) -> Reply:
    """Pause a rule.

    Nothing launches or expires, and no event is lost. With no body, the pause begins now and lasts until
    the rule is resumed. It stands beside any other pause of the rule.
    """
    stored = pauses.change_pauses(call.rt, call.actor, name, NewStop(**call.body))
    return _rule_reply(queries.rule_view(call.rt, stored))


@routes.add(
    "POST /v1/rules/<name>/resume", Role.EDITOR, {200: _RULE}, body=EndStopsSchema(), optional_body=True
)
def resume_rule(call: Call, name: str) -> Reply:
    """Resume a rule.

    `catch_up` applies to the ticks that passed meanwhile. With no body, it ends every pause that is in
    force, and leaves those that are planned.
    """
    stored = pauses.change_pauses(call.rt, call.actor, name, EndStops(**call.body))
    return _rule_reply(queries.rule_view(call.rt, stored))


@routes.add(
    "GET /v1/rules/<name>/versions",
    Role.VIEWER,
    {200: reply_fields.page_of(VersionSchema)},
    query=reply_fields.PageQuery(),
)
def list_versions(call: Call, name: str) -> Any:
    """List a rule's versions."""
    return queries.list_versions(call.rt, call.actor, name, call.paging)


@routes.add("POST /v1/rules/<name>/versions/<id:n>/restore", Role.EDITOR, {200: _RULE}, if_match=True)
def restore_version(call: Call, name: str, n: int) -> Reply:
    """Restore a version, as a new one."""
    return _saved_reply(call, edit.restore_version(call.rt, call.actor, name, n, _expected_versions()))


@routes.add("POST /v1/apply", Role.EDITOR, {200: AppliedSchema()}, body=ApplySchema(), yaml=True)
def apply_rules(call: Call) -> Any:
    """Create or replace several rules atomically.

    If any is refused, none changes.
    """
    documents = call.body.pop("rules")
    results = apply.apply_rules(call.rt, call.actor, documents, **call.body)
    remaining = [saved.stored for saved in results if saved.action != "deleted"]
    warnings_by_rule = queries.warnings_for_all(call.rt, remaining)
    items = [_applied_fields(saved, warnings_by_rule.get(saved.stored.name, [])) for saved in results]
    if call.body["keep_params"]:
        for given, item in zip(documents, items, strict=False):
            item["kept_params"] = kept_values(given, item["before"] or {})
            item["warnings"] += reset_warnings(given, item["before"] or {})
    return {"items": items}


def _applied_fields(saved: Saved, warnings: list[str]) -> dict[str, Any]:
    stored = saved.stored
    after = None if saved.action == "deleted" else stored.fields
    change = {"action": saved.action, "before": saved.before, "after": after}
    return {
        "name": stored.name,
        "version": stored.version,
        "warnings": [*edit_warnings(saved.before, stored.rule), *warnings] if after else [],
        "kept_params": {},
        **change,
    }
