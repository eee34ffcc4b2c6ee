"""The pages that list and explain decisions, and the actions on them."""

from functools import wraps
from typing import NamedTuple

from flask import Response

from dagcue.console.list_filters import DECISION_FILTERS, decision_filter
from dagcue.console.members import typed_member
from dagcue.console.routes import (
    Handler,
    Routes,
    Visit,
    input_text,
    link,
    paging,
    redirect,
    render,
)
from dagcue.core import fields
from dagcue.core.access import Actor, Role
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.forcing import force_reads_sources, null_fields
from dagcue.core.decisions.precondition import Precondition
from dagcue.core.errors import Conflict, Invalid
from dagcue.core.listing import AlertFilter, Paging
from dagcue.core.states import Reason, State
from dagcue.services.actions import decisions
from dagcue.services.actions.schemas import PreconditionSchema
from dagcue.services.alerts import queries
from dagcue.services.forecasts.estimates import forecasts_of
from dagcue.services.runs.stale_runs import stale_runs
from dagcue.services.views import details, today
from dagcue.services.views.causes import causes_of, impact_of
from dagcue.services.views.details import DecisionDetails
from dagcue.services.views.form_options import teams_of
from dagcue.services.views.lacking import lacking_members
from dagcue.services.views.near_misses import near_misses_of
from dagcue.services.views.troubles import refusing_hooks

routes = Routes()


class ForcePlan(NamedTuple):
    """The decision as a force would leave it, or else why it cannot be forced."""

    planned: Decision | None
    refusal: str | None

    @property
    def nulls(self) -> list[str]:
        """The fields of `conf` that would be sent with no value."""
        run = self.planned.run if self.planned else None
        return list(null_fields(run.conf or {})) if run else []


@routes.add("GET /decisions", Role.VIEWER)
def decisions_page(visit: Visit) -> Response:
    """Lists the decisions that match the filters, or says which filter is not valid."""
    choices = {"states": State, "reasons": sorted(Reason), "teams": teams_of(visit.rt, visit.actor)}
    cursor = paging()
    try:
        page = decisions.list_decisions(visit.rt, visit.actor, decision_filter(visit), cursor)
    except Invalid as error:
        return render("decisions", 422, error=error, **choices)
    zones = today.zones(visit.rt, (each.rule for each in page.items))
    return render("decisions", page=page, zones=zones, carried=DECISION_FILTERS, **choices)


@routes.add("GET /decisions/<id:id>", Role.VIEWER)
def decision_page(visit: Visit, id: int) -> Response:
    view = details.decision_details(visit.rt, visit.actor, id)
    offered = _available_actions(visit.actor, view)
    # This page refreshes itself, so a force that must read a source is planned on a page of its own.
    plans_force = "force" in offered and not force_reads_sources(view.stored.rule)
    return render(
        "decision",
        details=view,
        run_url=visit.rt.run_url(view.decision),
        offered=offered,
        force=_plan_force(visit, view) if plans_force else None,
        causes=causes_of(visit.rt, visit.actor, id),
        impact=impact_of(visit.rt, visit.actor, id),
        lacking=lacking_members(visit.rt, visit.actor, view.decision, view.rule),
        near_misses=near_misses_of(visit.rt, visit.actor, view.decision),
        stale_run=stale_runs(visit.rt, [view.decision]).get(id),
        refusing=refusing_hooks(visit.rt, view.rule) if view.decision.state is State.WAITING else {},
        forecast=forecasts_of(visit.rt, [view.decision]).get(id),
        deadlines=queries.deadlines_of(visit.rt, [view.decision])[id],
        alerts=queries.list_alerts(visit.rt, visit.actor, AlertFilter(decision=id), Paging(10)).items,
    )


@routes.add("GET /decisions/<id:id>/force", Role.EDITOR)
def force_page(visit: Visit, id: int) -> Response:
    """Reads the sources that a force needs, and shows what it would send."""
    view = details.decision_details(visit.rt, visit.actor, id)
    if "force" not in _available_actions(visit.actor, view):
        return redirect(link("decision_page", id=id))
    return render("decision_force", details=view, force=_plan_force(visit, view))


def _plan_force(visit: Visit, view: DecisionDetails) -> ForcePlan:
    shown = Precondition(view.decision.state, view.stored.version)
    try:
        planned = decisions.plan_force(visit.rt, visit.actor, view.decision.id, shown)
    except Conflict as error:
        return ForcePlan(None, str(error))
    if planned.state is State.FAILED:
        return ForcePlan(None, f"It cannot be forced now: {planned.message}")
    return ForcePlan(planned, None)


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
        "force": can_edit and is_current and (waiting or (decision.ended and not decision.has_taken_effect)),
        "cancel": can_edit and (not decision.ended or bool(decision.next_attempt_by)),
    }
    return {verb for verb, offered in possible.items() if offered}


def _as_shown() -> Precondition:
    """Returns the state and the rule's version that the posted form was shown for."""
    typed = {name: input_text(name) or None for name in ("if_state", "if_version")}
    return Precondition(**fields.load(PreconditionSchema(), typed))


def _leads_back(handler: Handler) -> Handler:
    """Has an action that is refused with a Conflict say why, and lead to the decision as it is now."""

    @wraps(handler)
    def handle(visit: Visit, id: int) -> Response:
        try:
            return handler(visit, id)
        except Conflict as error:
            decision = decisions.get_decision(visit.rt, visit.actor, id)
            return render("decision_refused", 409, decision=decision, message=str(error))

    return handle


@routes.add("POST /decisions/<id:id>/retry", Role.EDITOR)
@_leads_back
def retry_decision(visit: Visit, id: int) -> Response:
    next_attempt, opened = decisions.retry(visit.rt, visit.actor, id, _as_shown())
    notice = f"Attempt {next_attempt.attempt} {'is open' if opened else 'had been opened already'}."
    return redirect(link("decision_page", id=next_attempt.id), notice)


@routes.add("POST /decisions/<id:id>/force", Role.EDITOR)
@_leads_back
def force_decision(visit: Visit, id: int) -> Response:
    forced = decisions.force(visit.rt, visit.actor, id, _as_shown())
    in_shadow = forced.reason is Reason.SHADOW
    notice = (
        "Forced, but the rule is in shadow: no run." if in_shadow else "Forced: its conditions are waived."
    )
    return redirect(link("decision_page", id=forced.id), notice)


@routes.add("POST /decisions/<id:id>/cancel", Role.EDITOR)
@_leads_back
def cancel_decision(visit: Visit, id: int) -> Response:
    after = decisions.cancel(visit.rt, visit.actor, id, _as_shown())
    notices = {State.LAUNCHED: "Its run is being stopped.", State.CANCELLED: "Cancelled."}
    return redirect(link("decision_page", id=id), notices.get(after.state, "No other attempt will follow."))


@routes.add("POST /decisions/<id:id>/approve", Role.ANALYST)
@_leads_back
def approve_decision(visit: Visit, id: int) -> Response:
    decisions.approve(visit.rt, visit.actor, id, _as_shown())
    return redirect(link("decision_page", id=id), "Approved.")


@routes.add("POST /rules/<name>/decisions", Role.EDITOR)
def open_decision(visit: Visit, name: str) -> Response:
    member = typed_member("member")
    decision, opened = decisions.open_by_hand(visit.rt, visit.actor, name, input_text("partition"), member)
    if not isinstance(decision, Decision):
        notice = "It opens for every member." if opened else "That partition has its list of members already."
        return redirect(link("rule_page", name=name), notice)
    notice = "Opened." if opened else "That partition has a decision already, which is shown here."
    return redirect(link("decision_page", id=decision.id), notice)
