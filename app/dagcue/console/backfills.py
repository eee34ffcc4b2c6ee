"""Backfills: planning one, starting it, and watching it."""

from flask import Response

from dagcue.console.routes import Routes, Visit, given, go, link, paging, render
from dagcue.core import fields
from dagcue.core.access import Role
from dagcue.core.documents.read import digest
from dagcue.core.errors import Invalid, NotFound
from dagcue.core.listing import DecisionFilter
from dagcue.services.actions import backfills, decisions
from dagcue.services.actions.backfills import BackfillRequest
from dagcue.services.actions.schemas import BackfillFieldsSchema
from dagcue.services.views import today

routes = Routes()


@routes.add("GET /backfills", Role.VIEWER)
def backfills_page(visit: Visit) -> Response:
    page = backfills.list_backfills(visit.rt, visit.actor, given("rule") or None, paging())
    return render(
        "backfills", page=page, zones=today.zones(visit.rt, (each.backfill.rule for each in page.items))
    )


@routes.add("GET /backfills/new", Role.EDITOR)
def new_backfill_page(visit: Visit) -> Response:
    return render("backfill_form", errors={})


@routes.add("POST /backfills/new", Role.EDITOR)
def start_backfill(visit: Visit) -> Response:
    """Starts only the order whose plan has been shown."""
    typed = {name: given(name) or None for name in ("rule", "from", "to", "rerun", "max_running")}
    try:
        order = BackfillRequest(**fields.load(BackfillFieldsSchema(), typed))
        if given("do") == "start" and given("shown") == digest(order):
            started = backfills.start_backfill(visit.rt, visit.actor, order).backfill
            return go(link("backfill_page", id=started.id), "The backfill has started.")
        plan = backfills.plan_backfill(visit.rt, visit.actor, order)
    except Invalid as error:
        return render("backfill_form", 422, errors=error.errors)
    except NotFound as error:
        return render("backfill_form", 404, errors={"rule": [str(error)]})
    return render("backfill_form", errors={}, plan=plan, shown=digest(order))


@routes.add("GET /backfills/<id:id>", Role.VIEWER)
def backfill_page(visit: Visit, id: int) -> Response:
    progress = backfills.get_backfill(visit.rt, visit.actor, id)
    page = decisions.list_decisions(visit.rt, visit.actor, DecisionFilter(backfill=id), paging())
    return render(
        "backfill", progress=progress, page=page, zones=today.zones(visit.rt, [progress.backfill.rule])
    )


@routes.add("POST /backfills/<id:id>/cancel", Role.EDITOR)
def cancel_backfill(visit: Visit, id: int) -> Response:
    backfills.cancel_backfill(visit.rt, visit.actor, id)
    return go(link("backfill_page", id=id), "Cancelled. Runs that Airflow already has go on.")
