"""Decisions: the list, why one went as it did, and what a person can do about it."""

from flask import Response

from dagcue.console.routes import Routes, Visit, given, go, link, number, paging, render
from dagcue.core.access import Actor, Role
from dagcue.core.errors import Invalid
from dagcue.core.listing import AlertFilter, DecisionFilter, Paging
from dagcue.core.states import State
from dagcue.services.actions import decisions
from dagcue.services.alerts import queries
from dagcue.services.views import details, today
from dagcue.services.views.details import DecisionDetails
from dagcue.services.views.form_options import teams_of

routes = Routes()


@routes.add("GET /decisions", Role.VIEWER)
def decisions_page(visit: Visit) -> Response:
    wanted = DecisionFilter(
        rule=given("rule") or None,
        partition=given("partition") or None,
        states=[state for state in State if state in given("state").split(",")],
        team=given("team") or None,
        backfill=number("backfill") if given("backfill") else None,
    )
    choices, cursor = {"states": State, "teams": teams_of(visit.rt, visit.actor)}, paging()
    try:
        page = decisions.list_decisions(visit.rt, visit.actor, wanted, cursor)
    except Invalid as error:
        return render("decisions", 422, problem=error, **choices)
    zones = today.zones(visit.rt, (each.rule for each in page.items))
    return render("decisions", page=page, zones=zones, **choices)


@routes.add("GET /decisions/<id:id>", Role.VIEWER)
def decision_page(visit: Visit, id: int) -> Response:
    dossier = details.decision_details(visit.rt, visit.actor, id)
    return render(
        "decision",
        it=dossier,
        run_url=visit.rt.run_url(dossier.decision),
        offered=_offered(visit.actor, dossier),
        deadlines=queries.deadlines_of(visit.rt, [dossier.decision])[id],
        alerts=queries.list_alerts(visit.rt, visit.actor, AlertFilter(decision=id), Paging(10)).items,
    )


def _offered(actor: Actor, dossier: DecisionDetails) -> set[str]:
    """Only which buttons to show. The services judge each request for themselves."""
    it, stored = dossier.decision, dossier.stored
    edits, current = actor.can(Role.EDITOR), it.latest and not stored.deleted_at
    lacking = (each for each in stored.rule.approvals if not any(map(each.accepts, it.approved_by)))
    asked = any(each.accepts(actor.name) for each in lacking)
    waiting = it.state is State.WAITING
    possible = {
        "approve": actor.can(Role.ANALYST) and waiting and asked,
        "retry": edits and current and it.ended,
        "force": edits and current and (waiting or (it.ended and not it.launched_run)),
        "cancel": edits and (not it.ended or bool(it.next_attempt_by)),
    }
    return {verb for verb, offered in possible.items() if offered}


@routes.add("POST /decisions/<id:id>/retry", Role.EDITOR)
def retry_decision(visit: Visit, id: int) -> Response:
    following, opened = decisions.retry(visit.rt, visit.actor, id)
    notice = f"Attempt {following.attempt} {'is open' if opened else 'had been opened already'}."
    return go(link("decision_page", id=following.id), notice)


@routes.add("POST /decisions/<id:id>/force", Role.EDITOR)
def force_decision(visit: Visit, id: int) -> Response:
    forced = decisions.force(visit.rt, visit.actor, id)
    return go(link("decision_page", id=forced.id), "Forced: its conditions no longer hold it.")


@routes.add("POST /decisions/<id:id>/cancel", Role.EDITOR)
def cancel_decision(visit: Visit, id: int) -> Response:
    stopping = decisions.cancel(visit.rt, visit.actor, id).state is State.LAUNCHED
    return go(link("decision_page", id=id), "Its run is being stopped." if stopping else "Cancelled.")


@routes.add("POST /decisions/<id:id>/approve", Role.ANALYST)
def approve_decision(visit: Visit, id: int) -> Response:
    decisions.approve(visit.rt, visit.actor, id)
    return go(link("decision_page", id=id), "Approved.")


@routes.add("POST /rules/<name>/decisions", Role.EDITOR)
def open_decision(visit: Visit, name: str) -> Response:
    decision, opened = decisions.open_by_hand(visit.rt, visit.actor, name, given("partition"))
    notice = "Opened." if opened else "That partition has a decision already. This is it."
    return go(link("decision_page", id=decision.id), notice)
