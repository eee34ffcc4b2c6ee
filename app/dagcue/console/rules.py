"""The pages that list rules and show one rule or its versions, and the actions that need no form."""

from itertools import islice

from flask import Response

from dagcue.console.charts import charts_of
from dagcue.console.member_lines import with_members, written_members
from dagcue.console.members import chosen_member, read_grid_request
from dagcue.console.routes import PAGE_SIZE, Routes, Visit, input_number, link, paging, redirect, render
from dagcue.console.stops import read_end_stops, read_new_stop
from dagcue.console.today import read_search
from dagcue.console.yaml_text import as_yaml, differences
from dagcue.core.access import Role
from dagcue.core.documents.read import from_json
from dagcue.core.listing import Paging
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.warnings import edit_warnings
from dagcue.core.text import join_names, truncate
from dagcue.services.rules import edit, pauses, queries
from dagcue.services.rules.commit import Saved
from dagcue.services.rules.rebase import Rebased
from dagcue.services.views import details, members, today
from dagcue.services.views.form_options import teams_of
from dagcue.services.views.troubles import refusing_hooks

routes = Routes()

_NEXT_TICKS = 5
_VERSIONS_PER_PAGE = 20
_MEMBERS_IN_YAML = 50
# The label for each kind of input that a rule can wait on.
_INPUT_LABELS = {
    "event": "event",
    "rule": "rule",
    "upstream": "DAG",
    "sql": "SQL",
    "files": "files",
    "http": "HTTP",
}


@routes.add("GET /rules", Role.VIEWER)
def rules_page(visit: Visit) -> Response:
    found = today.find_rules(visit.rt, visit.actor, read_search(), PAGE_SIZE)
    return render("rules", found=found, search=read_search(), teams=teams_of(visit.rt, visit.actor))


@routes.add("GET /rules/<name>", Role.VIEWER)
def rule_page(visit: Visit, name: str) -> Response:
    view = details.rule_details(visit.rt, visit.actor, name, chosen_member())
    stored, rule, document = view.stored, view.stored.rule, view.stored.fields
    member = chosen_member() if rule.for_each else None
    shows_grid = rule.for_each and member is None
    written = written_members(document)
    return render(
        "rule",
        details=view,
        stored=stored,
        warnings=queries.rule_view(visit.rt, stored).warnings,
        refusing=refusing_hooks(visit.rt, rule),
        ticks=list(islice(rule.timeline.ticks(visit.rt.db.now()), _NEXT_TICKS)),
        charts=charts_of(rule, view.recent),
        waits_on=_waits_on(rule),
        member=member,
        grid=members.load_grid(visit.rt, visit.actor, name, read_grid_request()) if shows_grid else None,
        yaml=as_yaml(with_members(document, written[:_MEMBERS_IN_YAML]) if written else document),
        members_left_out=max(0, len(written) - _MEMBERS_IN_YAML),
    )


def _waits_on(rule: Rule) -> list[tuple[str, str]]:
    inputs = [
        (use.source_types[0] if use.source_types else use.kind, use.name)
        for use in rule.uses
        if use.source_types or use.kind in _INPUT_LABELS
    ]
    return list(dict.fromkeys((_INPUT_LABELS.get(kind, kind), name) for kind, name in inputs))


@routes.add("GET /rules/<name>/versions", Role.VIEWER)
def versions_page(visit: Visit, name: str) -> Response:
    """Lists versions, each with what it changed and what restoring it would change."""
    stored = details.stored_rule(visit.rt, visit.actor, name)
    # Fetch one more than is shown, to compare the oldest with.
    found = queries.list_versions(
        visit.rt, visit.actor, name, Paging(_VERSIONS_PER_PAGE + 1, paging().cursor)
    ).items
    documents = [*(from_json(each.document) for each in found), None]
    versions = [
        (
            each,
            differences(documents[index + 1], documents[index]),
            differences(stored.fields, edit.as_restored(stored, each)),
        )
        for index, each in enumerate(found[:_VERSIONS_PER_PAGE])
    ]
    older = found[_VERSIONS_PER_PAGE - 1].version if len(found) > _VERSIONS_PER_PAGE else None
    return render("versions", stored=stored, versions=versions, older=older)


@routes.add("POST /rules/<name>/versions/<id:n>/restore", Role.EDITOR)
def restore_version(visit: Visit, name: str, n: int) -> Response:
    saved = edit.restore_version(visit.rt, visit.actor, name, n, {input_number("version")})
    if saved.action == "unchanged":
        return redirect_after_save(saved)
    return redirect(link("rule_page", name=name), f"Restored version {n}, as version {saved.stored.version}.")


@routes.add("POST /rules/<name>/pause", Role.EDITOR)
def pause_rule(visit: Visit, name: str) -> Response:
    asked = read_new_stop()
    stored = pauses.change_pauses(visit.rt, visit.actor, name, asked)
    is_planned = asked.start and stored.stops.to_come(visit.rt.db.now())
    return redirect(link("rule_page", name=name), "The pause is planned." if is_planned else "Paused.")


@routes.add("POST /rules/<name>/resume", Role.EDITOR)
def resume_rule(visit: Visit, name: str) -> Response:
    asked = read_end_stops()
    pauses.change_pauses(visit.rt, visit.actor, name, asked)
    return redirect(link("rule_page", name=name), "That pause is removed." if asked.id else "Resumed.")


@routes.add("POST /rules/<name>/delete", Role.EDITOR)
def delete_rule(visit: Visit, name: str) -> Response:
    edit.delete_rule(visit.rt, visit.actor, name, {input_number("version")})
    return redirect(link("rules_page"), f"Deleted {name}.")


def redirect_after_save(saved: Saved, rebased: Rebased | None = None) -> Response:
    """Redirects to the rule's page, and says what was saved and what it was merged with."""
    changed = saved.action != "unchanged"
    notice = f"Saved as version {saved.stored.version}." if changed else "Nothing was changed."
    if rebased and rebased.merge.from_theirs:
        fields = truncate(join_names(rebased.merge.from_theirs, 4), 200)
        notice += f" Changes that were saved while you were editing are kept: {fields}."
    notice = " ".join([notice, *edit_warnings(saved.before, saved.stored.rule)])
    return redirect(link("rule_page", name=saved.stored.name), notice)
