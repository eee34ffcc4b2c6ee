"""The pages that list events, alerts and the audit log, newest first."""

from flask import Response

from dagcue.console.routes import Routes, Visit, input_text, paging, render
from dagcue.console.yaml_text import differences
from dagcue.core.access import Role
from dagcue.core.listing import AlertFilter
from dagcue.core.notify import AlertKind
from dagcue.services.alerts import queries
from dagcue.services.events import ingest
from dagcue.services.operations import holds
from dagcue.services.views import today
from dagcue.services.views.form_options import teams_of

routes = Routes()


@routes.add("GET /events", Role.VIEWER)
def events_page(visit: Visit) -> Response:
    return render(
        "events", page=ingest.list_events(visit.rt, visit.actor, input_text("type")[:200] or None, paging())
    )


@routes.add("GET /alerts", Role.VIEWER)
def alerts_page(visit: Visit) -> Response:
    kinds = [kind for kind in AlertKind if kind == input_text("kind")]
    filters = AlertFilter(rule=input_text("rule") or None, kinds=kinds, team=input_text("team") or None)
    page = queries.list_alerts(visit.rt, visit.actor, filters, paging())
    zones = today.zones(visit.rt, (each.rule for each in page.items))
    return render("alerts", page=page, zones=zones, kinds=AlertKind, teams=teams_of(visit.rt, visit.actor))


@routes.add("GET /audit", Role.VIEWER)
def audit_page(visit: Visit) -> Response:
    filters = {name: input_text(name) for name in ("actor", "action", "subject") if input_text(name)}
    page = holds.list_audit(visit.rt, visit.actor, filters, paging())
    return render("audit", page=page, differences=differences)
