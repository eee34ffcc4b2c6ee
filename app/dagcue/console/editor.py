"""Writing a rule, in a form or as YAML. The page holds the draft; nothing is stored until it is saved."""

import zoneinfo
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

from flask import Response, request
from marshmallow.fields import Field

from dagcue.console.form_layout import CONDITION_TYPES, Layout
from dagcue.console.params import effect_context
from dagcue.console.routes import Routes, Visit, given, number, render
from dagcue.console.rule_form import apply_inputs, form_of, rearrange
from dagcue.console.rules import saved_notice
from dagcue.console.yaml_text import as_yaml, differences
from dagcue.core.access import DEFAULT, Role
from dagcue.core.documents.read import compact, read_json, read_yaml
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
from dagcue.services.rules import calendars, edit, queries
from dagcue.services.views import details, form_options

routes = Routes()

_TICKS = 5
# Errors under this name belong to no one input.
_WHOLE = "document"
_LACKING = Field.default_error_messages["required"]


@dataclass
class Draft:
    # Of the saved rule that is being edited, and the version that the edit began from.
    name: str | None
    version: int | None
    document: dict[str, Any]
    # None while the form is shown.
    yaml: str | None = None
    errors: dict[str, list[str]] = field(default_factory=dict)
    # Inputs whose text is not in the document, because it could not be read.
    typed: dict[str, str] = field(default_factory=dict)

    @property
    def team(self) -> str:
        return str(self.document.get("team"))

    def refuse(self, refusal: Exception) -> None:
        found = refusal.errors if isinstance(refusal, Invalid) else {_WHOLE: [str(refusal)]}
        for name, messages in found.items():
            place = _WHOLE if name == "rule" else name.removeprefix("rule.")
            if messages == [_LACKING]:
                place, messages = "launch.dag" if place == "launch" else place, ["Fill this in."]
            self.errors.setdefault(place, messages)


@routes.add("GET /new-rule", Role.EDITOR)
def new_rule_page(visit: Visit) -> Response:
    if given("like"):
        document = details.stored_rule(visit.rt, visit.actor, given("like")).fields
        document["name"] = f"{document['name'][:58]}-copy"
    else:
        document = {"name": None, "team": next(iter(form_options.teams_of(visit.rt, visit.actor)), None)}
    return _page(visit, Draft(None, None, document))


@routes.add("POST /new-rule", Role.EDITOR)
def write_new_rule(visit: Visit) -> Response:
    return _act(visit, _submitted(None, None))


@routes.add("GET /rules/<name>/edit", Role.EDITOR)
def edit_rule_page(visit: Visit, name: str) -> Response:
    stored = details.stored_rule(visit.rt, visit.actor, name)
    return _page(visit, Draft(name, stored.version, stored.fields))


@routes.add("POST /rules/<name>/edit", Role.EDITOR)
def edit_rule(visit: Visit, name: str) -> Response:
    draft = _submitted(name, number("version"))
    try:
        details.stored_rule(visit.rt, visit.actor, name)
    except NotFound:
        gone = "This rule is no longer there: it may have been deleted. Saving would create it anew."
        return _page(visit, Draft(None, None, draft.document, draft.yaml), 404, gone=gone)
    return _act(visit, draft)


@routes.add("GET /new-rule/dags", Role.EDITOR)
def dag_choices(visit: Visit) -> Response:
    airflow, upstream = given("airflow") or DEFAULT, bool(given("upstream"))
    names = form_options.dags_for(visit.rt, visit.actor, given("team"), airflow, upstream=upstream)
    return Response(compact(names), mimetype="application/json")


def _submitted(name: str | None, version: int | None) -> Draft:
    draft = Draft(name, version, {}, request.form.get("yaml"))
    if draft.yaml is None:
        draft.document = writable(read_json(given("document").encode()))
        # A ticked box comes after the empty field that stands for an unticked one.
        draft.errors = apply_inputs(draft.document, {key: sent[-1] for key, sent in request.form.lists()})
        draft.typed = {each: request.form[f"f.{each}"] for each in draft.errors}
        return draft
    try:
        draft.document = writable(read_yaml(draft.yaml.encode()))
    except (Malformed, Invalid, TooLarge) as refusal:
        draft.refuse(refusal)
    return draft


def _act(visit: Visit, draft: Draft) -> Response:
    order = given("do")
    if order == "preview":
        return render("editor_preview", **_preview(visit, draft))
    try:
        if not draft.errors:
            return _carry_out(visit, draft, order)
    except StaleVersion:
        return _overtaken(visit, draft)
    except NameTaken:
        # The service's own message advises a PUT, which means nothing in a form.
        draft.errors["name"] = ["There is a rule of this name already. Choose another."]
    except Conflict as refusal:
        draft.errors["name"] = [str(refusal)]
    except Forbidden as refusal:
        draft.refuse(refusal)
        return _page(visit, draft, 403)
    except Invalid as refusal:
        draft.refuse(refusal)
    return _page(visit, draft, 422)


def _carry_out(visit: Visit, draft: Draft, order: str) -> Response:
    rt, actor, name, document = visit.rt, visit.actor, draft.name, draft.document
    match order:
        case "save" | "overwrite":
            if name is None:
                return saved_notice(edit.create_rule(rt, actor, document))
            seen = number("version" if order == "save" else "newer")
            return saved_notice(edit.put_rule(rt, actor, name, document, {seen}))
        case "dry-run":
            return _page(visit, draft, tried=dry_run.dry_run(rt, actor, document, given("partition") or None))
        case "effect" if name:
            stored = details.stored_rule(rt, actor, name)
            shown = effect_context(stored, edit_preview.preview_edit(rt, actor, name, document))
            return _page(visit, draft, changes=differences(stored.fields, document), **shown)
        case "yaml" if draft.yaml is None:
            draft.yaml = as_yaml(document)
        case "form":
            draft.yaml = None
    new_name = given(f"new.{order.partition(' ')[2]}")
    return _page(visit, draft, focus=rearrange(document, order, new_name))


def _overtaken(visit: Visit, draft: Draft) -> Response:
    """Keeps the draft, and shows what saving it would do to the other person's version."""
    stored = details.stored_rule(visit.rt, visit.actor, draft.name or "")
    versions = queries.list_versions(visit.rt, visit.actor, stored.name, Paging(1, stored.version + 1))
    return _page(
        visit, draft, 409, newer=versions.items[0], changes=differences(stored.fields, draft.document)
    )


def _preview(visit: Visit, draft: Draft) -> dict[str, Any]:
    """Adds what is wrong to the draft's errors. The schedule is shown even while the rest is unfinished."""
    rt, preview = visit.rt, None
    if draft.yaml is None or not draft.errors:
        try:
            preview = dry_run.preview(rt, visit.actor, draft.document, None, 0)
        except (Invalid, Forbidden) as refusal:
            draft.refuse(refusal)
    timeline = form_options.timeline_of(rt, draft.document)
    ticks = list(islice(timeline.ticks(rt.db.now()), _TICKS)) if timeline else []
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


def _page(visit: Visit, draft: Draft, status: int = 200, **context: Any) -> Response:
    rt, refused = visit.rt, dict(draft.errors)
    preview = _preview(visit, draft)
    # Fields that nobody has filled in yet are marked only once saving has been tried.
    form = form_of(draft.document)
    blank = {node.name for node in form.walk() if node.value is None and status != 422}
    beside = {name: messages for name, messages in draft.errors.items() if name not in blank}
    return render(
        "editor",
        status,
        document=compact(draft.document),
        form=form,
        layout=Layout(form_options.options_for(rt, visit.actor, draft.team), beside, draft.typed),
        refused=refused,
        condition_types=CONDITION_TYPES,
        zones=_zones(),
        calendars=[each.name for each in calendars.list_calendars(rt, Paging(200)).items],
        **preview,
        **context,
    )
