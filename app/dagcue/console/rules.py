"""Rules: the list, one rule, its versions, and the acts that need no form."""

import json
from itertools import islice

from flask import Response

from dagcue.console.charts import charts_of
from dagcue.console.routes import PAGE_SIZE, Routes, Visit, go, link, number, paging, render
from dagcue.console.today import search
from dagcue.console.yaml_text import as_yaml, differences
from dagcue.core.access import Role
from dagcue.core.listing import Paging
from dagcue.core.rules.rule import Rule
from dagcue.services.rules import edit, queries
from dagcue.services.views import details, today
from dagcue.services.views.form_options import teams_of

routes = Routes()

_TICKS = 5
_VERSIONS = 20
_INPUTS = {
    "event": "event",
    "rule": "rule",
    "upstream": "DAG",
    "sql": "SQL",
    "files": "files",
    "http": "HTTP",
}


@routes.add("GET /rules", Role.VIEWER)
def rules_page(visit: Visit) -> Response:
    found = today.find_rules(visit.rt, visit.actor, search(), PAGE_SIZE)
    return render("rules", found=found, search=search(), teams=teams_of(visit.rt, visit.actor))


@routes.add("GET /rules/<name>", Role.VIEWER)
def rule_page(visit: Visit, name: str) -> Response:
    dossier = details.rule_details(visit.rt, visit.actor, name)
    stored, rule = dossier.stored, dossier.stored.rule
    return render(
        "rule",
        it=dossier,
        stored=stored,
        warnings=queries.warnings(visit.rt, rule),
        ticks=list(islice(rule.timeline.ticks(visit.rt.db.now()), _TICKS)),
        charts=charts_of(rule, dossier.recent),
        waits_on=_waits_on(rule),
        yaml=as_yaml(stored.fields),
    )


def _waits_on(rule: Rule) -> list[tuple[str, str]]:
    return list(dict.fromkeys((_INPUTS[use.kind], use.name) for use in rule.uses if use.kind in _INPUTS))


@routes.add("GET /rules/<name>/versions", Role.VIEWER)
def versions_page(visit: Visit, name: str) -> Response:
    stored = details.stored_rule(visit.rt, visit.actor, name)
    # One more than is shown, to compare the oldest with.
    found = queries.list_versions(visit.rt, visit.actor, name, Paging(_VERSIONS + 1, paging().cursor)).items
    documents = [*(json.loads(each.document) for each in found), None]
    versions = [
        (each, differences(documents[at + 1], documents[at]), differences(stored.fields, documents[at]))
        for at, each in enumerate(found[:_VERSIONS])
    ]
    older = found[_VERSIONS - 1].version if len(found) > _VERSIONS else None
    return render("versions", stored=stored, versions=versions, older=older)


@routes.add("POST /rules/<name>/versions/<id:n>/restore", Role.EDITOR)
def restore_version(visit: Visit, name: str, n: int) -> Response:
    saved = edit.restore_version(visit.rt, visit.actor, name, n, {number("version")})
    return go(link("rule_page", name=name), f"Restored version {n}, as version {saved.stored.version}.")


@routes.add("POST /rules/<name>/pause", Role.EDITOR)
def pause_rule(visit: Visit, name: str) -> Response:
    edit.set_paused(visit.rt, visit.actor, name, True)
    return go(link("rule_page", name=name), "Paused.")


@routes.add("POST /rules/<name>/resume", Role.EDITOR)
def resume_rule(visit: Visit, name: str) -> Response:
    edit.set_paused(visit.rt, visit.actor, name, False)
    return go(link("rule_page", name=name), "Resumed.")


@routes.add("POST /rules/<name>/delete", Role.EDITOR)
def delete_rule(visit: Visit, name: str) -> Response:
    edit.delete_rule(visit.rt, visit.actor, name, {number("version")})
    return go(link("rules_page"), f"Deleted {name}.")


def saved_notice(saved: edit.Saved) -> Response:
    changed = saved.action != "unchanged"
    notice = f"Saved as version {saved.stored.version}." if changed else "Nothing was changed."
    return go(link("rule_page", name=saved.stored.name), notice)
