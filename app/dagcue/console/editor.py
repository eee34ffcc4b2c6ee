"""The rule editor, as a form or as YAML.

The page holds the draft, and nothing is stored until it is saved.
"""

import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

from flask import Response, request
from marshmallow.fields import Field

from dagcue.console.form_layout import Layout
from dagcue.console.member_lines import written_members
from dagcue.console.members import typed_member
from dagcue.console.params import effect_context
from dagcue.console.routes import Routes, Visit, input_number, input_text, render
from dagcue.console.rule_form import apply_form, form_of, rearrange
from dagcue.console.rules import redirect_after_save
from dagcue.console.yaml_text import as_yaml, differences
from dagcue.core.access import DEFAULT, Role
from dagcue.core.documents.read import compact_json, read_json
from dagcue.core.documents.read_yaml import read_yaml
from dagcue.core.errors import (
    Conflict,
    Forbidden,
    Invalid,
    Malformed,
    NameTaken,
    NotFound,
    StaleVersion,
    TooLarge,
)
from dagcue.core.listing import Paging
from dagcue.core.rules.schema import writable
from dagcue.services.actions import dry_run, edit_preview
from dagcue.services.rules import calendars, edit
from dagcue.services.rules.rebase import Rebased, rebase
from dagcue.services.views import details, form_options

routes = Routes()

_PREVIEW_TICKS = 5
# The key for errors that belong to no single input.
_WHOLE_RULE = "document"
# The commands that act on the whole rule, and so cannot go on while it conflicts with a newer version.
_WHOLE_RULE_COMMANDS = ("save", "overwrite", "dry-run", "effect")
_REQUIRED_MESSAGE = Field.default_error_messages["required"]


@dataclass
class Draft:
    """The rule being edited, rebuilt from the submitted form on each request."""

    # The name of the saved rule and the version that the edit began from. Both are None for a new rule.
    name: str | None
    version: int | None
    document: dict[str, Any]
    # The text of the YAML view, or None while the form is shown.
    yaml: str | None = None
    errors: dict[str, list[str]] = field(default_factory=dict)
    # The text of inputs that could not be parsed, and so is not in the document.
    typed: dict[str, str] = field(default_factory=dict)
    # Set once the draft has been merged with a version that was saved after it began.
    rebased: Rebased | None = None

    @property
    def team(self) -> str:
        return str(self.document.get("team"))

    def adopt(self, rebased: Rebased) -> None:
        """Makes the draft an edit of the rule's current version."""
        if self.yaml is not None and rebased.merge.from_theirs:
            self.yaml = as_yaml(rebased.merge.document)
        self.version, self.document, self.rebased = rebased.stored.version, rebased.merge.document, rebased

    def add_error(self, error: Exception) -> None:
        """Records an error under the inputs that it concerns. An input keeps its first error."""
        found = error.errors if isinstance(error, Invalid) else {_WHOLE_RULE: [str(error)]}
        for name, messages in found.items():
            path = _WHOLE_RULE if name == "rule" else name.removeprefix("rule.")
            if messages == [_REQUIRED_MESSAGE]:
                messages = ["Fill this in."]
            self.errors.setdefault(path, messages)


@routes.add("GET /new-rule", Role.EDITOR)
def new_rule_page(visit: Visit) -> Response:
    if input_text("like"):
        document = details.stored_rule(visit.rt, visit.actor, input_text("like")).fields
        document["name"] = f"{document['name'][:58]}-copy"
    else:
        team = next(iter(form_options.teams_of(visit.rt, visit.actor)), None)
        document = {"name": None, "team": team, "launch": {}}
    return _editor_page(visit, Draft(None, None, document))


@routes.add("POST /new-rule", Role.EDITOR)
def write_new_rule(visit: Visit) -> Response:
    return _handle_submit(visit, _read_draft(None, None))


@routes.add("GET /rules/<name>/edit", Role.EDITOR)
def edit_rule_page(visit: Visit, name: str) -> Response:
    stored = details.stored_rule(visit.rt, visit.actor, name)
    return _editor_page(visit, Draft(name, stored.version, stored.fields))


@routes.add("POST /rules/<name>/edit", Role.EDITOR)
def edit_rule(visit: Visit, name: str) -> Response:
    draft = _read_draft(name, input_number("version"))
    try:
        details.stored_rule(visit.rt, visit.actor, name)
    except NotFound:
        gone = "This rule is no longer there: it may have been deleted. Saving would create it again."
        return _editor_page(visit, Draft(None, None, draft.document, draft.yaml), 404, gone=gone)
    return _handle_submit(visit, draft)


@routes.add("GET /new-rule/dags", Role.EDITOR)
def dag_choices(visit: Visit) -> Response:
    airflow, upstream = input_text("airflow") or DEFAULT, bool(input_text("upstream"))
    names = form_options.dags_for(visit.rt, visit.actor, input_text("team"), airflow, upstream=upstream)
    return Response(compact_json(names), mimetype="application/json")


def _shown_document() -> dict[str, Any] | None:
    """Returns the draft as the page was rendered with it, or None if that had YAML which did not parse."""
    return writable(read_json((input_text("document") or "{}").encode())) or None


def _read_draft(name: str | None, version: int | None) -> Draft:
    """Builds the draft from the posted YAML, or from the form's document and inputs."""
    draft = Draft(name, version, {}, request.form.get("yaml"))
    if draft.yaml is None:
        draft.document = writable(read_json(input_text("document").encode()))
        # Take each input's last value: a ticked checkbox follows the hidden field that stands for unticked.
        draft.errors = apply_form(draft.document, {key: sent[-1] for key, sent in request.form.lists()})
        draft.typed = {each: request.form[f"f.{each}"] for each in draft.errors}
        return draft
    try:
        draft.document = writable(read_yaml(draft.yaml.encode()))
    except (Malformed, Invalid, TooLarge) as error:
        draft.add_error(error)
    return draft


def _handle_submit(visit: Visit, draft: Draft) -> Response:
    """Handles the button that was pressed, and shows any error on the editor's page."""
    command = input_text("do")
    if command == "preview":
        return render("editor_preview", **_preview_context(visit, draft))
    try:
        if not draft.errors:
            return _merge_and_run(visit, draft, command)
    except StaleVersion:
        draft.errors[_WHOLE_RULE] = ["Someone saved this rule at the same moment. Save again to merge."]
        return _editor_page(visit, draft, 409)
    except NameTaken:
        # The service's own message advises a PUT, which means nothing in a form.
        draft.errors["name"] = ["There is a rule of this name already. Choose another."]
    except Conflict as error:
        draft.errors["name"] = [str(error)]
    except Forbidden as error:
        draft.add_error(error)
        return _editor_page(visit, draft, 403)
    except Invalid as error:
        draft.add_error(error)
    return _editor_page(visit, draft, 422)


def _merge_and_run(visit: Visit, draft: Draft, command: str) -> Response:
    """Merges the draft with any newer version and runs the command, or else shows the conflict."""
    # A button that adds, removes or moves a part names it by position, which a merge may change.
    focus = rearrange(draft.document, command, input_text(f"new.{command.partition(' ')[2]}"))
    rebased = None
    if draft.name and draft.version is not None:
        rebased = rebase(visit.rt, visit.actor, draft.name, draft.version, draft.document, _shown_document())
    if rebased:
        overruled = command == "overwrite" and input_number("newer") == rebased.stored.version
        if overruled or not rebased.merge.conflicts:
            draft.adopt(rebased)
        elif command in _WHOLE_RULE_COMMANDS:
            changes = differences(rebased.stored.fields, rebased.merge.document)
            return _editor_page(visit, draft, 409, conflict=rebased, changes=changes)
    return _run_command(visit, draft, command, focus)


def _run_command(visit: Visit, draft: Draft, command: str, focus: str) -> Response:
    """Runs a command on a draft that has parsed. Any other command shows the draft again, at `focus`."""
    rt, actor, name, document = visit.rt, visit.actor, draft.name, draft.document
    match command:
        case "save" | "overwrite":
            if name is None or draft.version is None:
                return redirect_after_save(edit.create_rule(rt, actor, document))
            saved = edit.put_rule(rt, actor, name, document, {draft.version})
            return redirect_after_save(saved, draft.rebased)
        case "dry-run":
            return _trial_page(visit, draft, _dry_run)
        case "effect" if name:
            return _trial_page(visit, draft, _effect)
        case "yaml" if draft.yaml is None:
            draft.yaml = _editable_yaml(document)
        case "form":
            draft.yaml = None
    return _editor_page(visit, draft, focus=focus)


def _editable_yaml(document: dict[str, Any]) -> str:
    """Returns the draft as YAML, or raises `Invalid` if its members make that too long to read back."""
    text = as_yaml(document)
    try:
        if written_members(document):
            read_yaml(text.encode())
    except TooLarge:
        raise Invalid({_WHOLE_RULE: "It lists too many members for the YAML view. Use the form."}) from None
    return text


def _dry_run(visit: Visit, draft: Draft) -> dict[str, Any]:
    key = input_text("partition") or None
    return {"tried": dry_run.dry_run(visit.rt, visit.actor, draft.document, key, typed_member("member"))}


def _effect(visit: Visit, draft: Draft) -> dict[str, Any]:
    rt, actor, name = visit.rt, visit.actor, str(draft.name)
    stored = details.stored_rule(rt, actor, name)
    effect = edit_preview.preview_edit(rt, actor, name, draft.document, typed_member("member"))
    return {"changes": differences(stored.fields, draft.document), **effect_context(stored, effect)}


def _trial_page(visit: Visit, draft: Draft, trial: Callable[[Visit, Draft], dict[str, Any]]) -> Response:
    """Shows a trial. An error in its partition or its member is kept apart from the rule's errors."""
    try:
        outcome = trial(visit, draft)
    except Invalid as error:
        # The errors of the rule itself are all under `rule`.
        if not error.errors.keys() & {"partition", "member"}:
            raise
        partition, member = error.errors.get("partition"), error.errors.get("member")
        return _editor_page(visit, draft, 422, partition_errors=partition, member_errors=member)
    return _editor_page(visit, draft, **outcome)


def _preview_context(visit: Visit, draft: Draft) -> dict[str, Any]:
    """Validates the draft, adds the errors to it, and returns the preview's template context.

    The schedule's ticks are shown even while the rest of the rule is unfinished.
    """
    rt, preview = visit.rt, None
    if draft.yaml is None or not draft.errors:
        try:
            preview = dry_run.preview(rt, visit.actor, draft.document, None, 0)
        except (Invalid, Forbidden) as error:
            draft.add_error(error)
    timeline = form_options.timeline_of(rt, draft.document)
    ticks = list(islice(timeline.ticks(rt.db.now()), _PREVIEW_TICKS)) if timeline else []
    return {
        "draft": draft,
        "preview": None if draft.errors else preview,
        "timeline": timeline,
        "ticks": ticks,
    }


@cache
def _zones() -> list[str]:
    return sorted(
        name for name in zoneinfo.available_timezones() if "/" in name and not name.startswith("Etc")
    )


def _editor_page(visit: Visit, draft: Draft, status: int = 200, **context: Any) -> Response:
    """Renders the editor with the draft and its preview."""
    rt, submit_errors = visit.rt, dict(draft.errors)
    preview = _preview_context(visit, draft)
    # Empty fields are marked as errors only after a submission has been refused.
    form = form_of(draft.document)
    blank = {node.name for node in form.walk() if node.value is None and status != 422}
    field_errors = {name: messages for name, messages in draft.errors.items() if name not in blank}
    return render(
        "editor",
        status,
        document=compact_json(draft.document),
        form=form,
        layout=Layout(form_options.options_for(rt, visit.actor, draft.team), field_errors, draft.typed),
        submit_errors=submit_errors,
        zones=_zones(),
        calendars=[each.name for each in calendars.list_calendars(rt, Paging(200)).items],
        **preview,
        **context,
    )
