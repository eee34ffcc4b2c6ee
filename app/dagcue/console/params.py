"""An analyst's edit: new values for a rule's params, with their effect shown before they are saved."""

import re
from dataclasses import replace
from typing import Any

from flask import Response, request

from dagcue.console.charts import charts_of
from dagcue.console.routes import Routes, Visit, given, number, render
from dagcue.console.rules import saved_notice
from dagcue.core.access import Role
from dagcue.core.documents.read import digest
from dagcue.core.errors import Invalid, StaleVersion
from dagcue.core.fields import parse_number
from dagcue.core.listing import Paging
from dagcue.core.rules.stored import StoredRule
from dagcue.services.actions import dry_run, edit_preview
from dagcue.services.actions.edit_preview import EditPreview
from dagcue.services.rules import edit, queries
from dagcue.services.views import details

routes = Routes()

# As the console itself writes numbers. With one comma, as in 1,500, it could be a decimal mark.
_GROUPED = re.compile(r"-?[1-9]\d{0,2}((,\d{3}){2,}(\.\d+)?|,\d{3}\.\d+|,000)")


@routes.add("GET /rules/<name>/params", Role.ANALYST)
def params_page(visit: Visit, name: str) -> Response:
    return render("params", stored=details.stored_rule(visit.rt, visit.actor, name), typed={}, errors={})


@routes.add("POST /rules/<name>/params", Role.ANALYST)
def set_params(visit: Visit, name: str) -> Response:
    """Saves only values whose effect has been shown, on the version that it was shown for."""
    stored, version = details.stored_rule(visit.rt, visit.actor, name), number("version")
    # Only what this person changed, so that a colleague's change to another param is not undone.
    typed = {key: given(f"p.{key}") for key in stored.rule.params if given(f"p.{key}") != given(f"was.{key}")}
    try:
        values = _numbers(typed)
        if given("do") == "save" and request.form.get("shown") == digest(values):
            return saved_notice(edit.set_params(visit.rt, visit.actor, name, values, {version}))
        return _review(visit, stored, typed, values, version)
    except StaleVersion:
        return _review(visit, details.stored_rule(visit.rt, visit.actor, name), typed, values, version)
    except Invalid as error:
        errors = {_param(field): messages for field, messages in error.errors.items()}
        return render("params", 422, stored=stored, typed=typed, errors=errors)


def _param(field: str) -> str:
    return field.removeprefix("rule.").removeprefix("params.").removesuffix(".value")


def _numbers(typed: dict[str, str]) -> dict[str, float]:
    values, errors = {}, {}
    for name, text in typed.items():
        try:
            values[name] = parse_number(text.replace(",", "") if _GROUPED.fullmatch(text) else text)
        except ValueError as error:
            errors[name] = str(error)
    if errors:
        raise Invalid(errors)
    return values


def _review(
    visit: Visit, stored: StoredRule, typed: dict[str, str], values: dict[str, float], version: int
) -> Response:
    rt, actor, document = visit.rt, visit.actor, edit.with_params(stored, values)
    summary = dry_run.preview(rt, actor, document, None, 0).summary
    overtaken = stored.version != version
    newer = queries.list_versions(rt, actor, stored.name, Paging(1)).items[0] if overtaken else None
    shown = effect_context(stored, edit_preview.preview_edit(rt, actor, stored.name, document))
    context = {"typed": typed, "errors": {}, "values": values, "shown": digest(values), "summary": summary}
    return render("params", 409 if overtaken else 200, stored=stored, newer=newer, **context, **shown)


def effect_context(stored: StoredRule, effect: EditPreview) -> dict[str, Any]:
    """The charts show the recorded values against the proposed bounds, and lead to the real decisions."""
    replayed = [replace(each.decision, id=each.actual.id) for each in effect.past or () if each.actual]
    return {"effect": effect, "charts": charts_of(stored.rule, replayed)}
