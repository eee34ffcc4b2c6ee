"""The pages that list and explain decisions, and the actions on them."""

from flask import Response

from dagcue.console.routes import Routes, Visit, input_number, input_text, link, paging, redirect, render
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
    """Lists the decisions that match the filters, or says why the partition filter is not valid."""
    filters = DecisionFilter(
        rule=input_text("rule") or None,
        partition=input_text("partition") or None,
        states=[state for state in State if state in input_text("state").split(",")],
        team=input_text("team") or None,
        backfill=input_number("backfill") if input_text("backfill") else None,
    )
    choices, cursor = {"states": State, "teams": teams_of(visit.rt, visit.actor)}, paging()
    try:
        page = decisions.list_decisions(visit.rt, visit.actor, filters, cursor)
    except Invalid as error:
        return render("decisions", 422, error=error, **choices)
    zones = today.zones(visit.rt, (each.rule for each in page.items))
    return render("decisions", page=page, zones=zones, **choices)


@routes.add("GET /decisions/<id:id>", Role.VIEWER)
def decision_page(visit: Visit, id: int) -> Response:
    view = details.decision_details(visit.rt, visit.actor, id)
    return render(
        "decision",
        details=view,
        run_url=visit.rt.run_url(view.decision),
        offered=_available_actions(visit.actor, view),
        deadlines=queries.deadlines_of(visit.rt, [view.decision])[id],
        alerts=queries.list_alerts(visit.rt, visit.actor, AlertFilter(decision=id), Paging(10)).items,
    )


def _available_actions(actor: Actor, view: DecisionDetails) -> set[str]:
    """Returns the actions to show buttons for. The services still authorise each request themselves."""
    decision, stored = view.decision, view.stored
    can_edit = actor.can(Role.EDITOR)
    is_current = decision.latest and not stored.deleted_at
    missing_approvals = (
        each for each in stored.rule.approvals if not any(map(each.accepts, decision.approved_by))
    )
    is_approver = any(each.accepts(actor.name) for each in missing_approvals)
    waiting = decision.state is State.WAITING
    possible = {
        "approve": actor.can(Role.ANALYST) and waiting and is_approver,
        "retry": can_edit and is_current and decision.ended,
        "force": can_edit and is_current and (waiting or (decision.ended and not decision.launched_run)),
        "cancel": can_edit and (not decision.ended or bool(decision.next_attempt_by)),
    }
    return {verb for verb, offered in possible.items() if offered}


@routes.add("POST /decisions/<id:id>/retry", Role.EDITOR)
def retry_decision(visit: Visit, id: int) -> Response:
    next_attempt, opened = decisions.retry(visit.rt, visit.actor, id)
    notice = f"Attempt {next_attempt.attempt} {'is open' if opened else 'had been opened already'}."
    return redirect(link("decision_page", id=next_attempt.id), notice)


@routes.add("POST /decisions/<id:id>/force", Role.EDITOR)
def force_decision(visit: Visit, id: int) -> Response:
    forced = decisions.force(visit.rt, visit.actor, id)
    return redirect(link("decision_page", id=forced.id), "Forced: its conditions are waived.")


@routes.add("POST /decisions/<id:id>/cancel", Role.EDITOR)
def cancel_decision(visit: Visit, id: int) -> Response:
    stopping = decisions.cancel(visit.rt, visit.actor, id).state is State.LAUNCHED
    return redirect(link("decision_page", id=id), "Its run is being stopped." if stopping else "Cancelled.")


@routes.add("POST /decisions/<id:id>/approve", Role.ANALYST)
def approve_decision(visit: Visit, id: int) -> Response:
    decisions.approve(visit.rt, visit.actor, id)
    return redirect(link("decision_page", id=id), "Approved.")


@routes.add("POST /rules/<name>/decisions", Role.EDITOR)
def open_decision(visit: Visit, name: str) -> Response:
    decision, opened = decisions.open_by_hand(visit.rt, visit.actor, name, input_text("partition"))
    notice = "Opened." if opened else "That partition has a decision already, which is shown here."
    return redirect(link("decision_page", id=decision.id), notice)
