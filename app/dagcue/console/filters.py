"""The Jinja filters that format states, times and values for a reader."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, tzinfo
from itertools import pairwise
from typing import Any, Protocol

from flask import g
from markupsafe import Markup

from dagcue.console.wanted import summary, wanted
from dagcue.core.conditions.evidence import Verdict, format_value
from dagcue.core.decisions.decision import Decision
from dagcue.core.documents.read import to_json
from dagcue.core.forecasts.risk import describe_slack
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import FAULTS, Reason, State
from dagcue.core.text import pluralise
from dagcue.core.time.instant import format_instant
from dagcue.core.time.stops import Stop, Stops, StopView
from dagcue.core.time.summary import summarise
from dagcue.services.runs.stale_runs import StaleRun, stale_runs

_UNITS = ((86_400, "d"), (3600, "h"), (60, "m"), (1, "s"))
_HEADLINES = {
    Reason.CONDITION_UNKNOWN: "Waiting: something could not be read",
    Reason.RULE_PAUSED: "Held while the rule is paused",
    Reason.LAUNCHING: "Being sent to Airflow",
    Reason.BUSY: "Ready, and waiting for its turn",
    Reason.CAPACITY: "Ready, and waiting for room in Airflow",
    Reason.DAG_PAUSED: "Held: the DAG is paused in Airflow",
    Reason.DAG_UNAVAILABLE: "Held: Airflow cannot run the DAG",
    Reason.AIRFLOW_UNAVAILABLE: "Held: Airflow is not answering",
    Reason.AIRFLOW_HELD: "Held for maintenance of Airflow",
    Reason.LOGICAL_DATE_IN_FUTURE: "Ready, and waiting for its logical date",
    Reason.OUTSIDE_WINDOW: "Ready, and waiting for its launch window",
    Reason.INTERNAL_ERROR: "Held: dagcue ran into an error",
    Reason.CONDITION_UNMET: "Waiting for its conditions",
    Reason.RUN_QUEUED: "Launched, and queued in Airflow",
    Reason.RUN_RUNNING: "Running in Airflow",
    Reason.RUN_SUCCEEDED: "Launched, and the run succeeded",
    Reason.CONDITIONS_MET: "Succeeded: the gate has passed",
    Reason.TIMEOUT: "Not launched: it ran out of time",
    Reason.CANCELLED: "Cancelled by a person",
    Reason.RULE_DELETED: "Cancelled when its rule was deleted",
    Reason.CONDITION_FAILED: "Not launched: a condition failed",
    Reason.RUN_FAILED: "Launched, and the run failed",
    Reason.RUN_DELETED: "Its run was deleted in Airflow",
    Reason.LAUNCH_REJECTED: "Not launched: Airflow refused it",
    Reason.LOGICAL_DATE_TAKEN: "Not launched: another run has its date",
    Reason.BEFORE_START_DATE: "Not launched: it is before the DAG's start date",
    Reason.TEMPLATE_ERROR: "Not launched: a template could not be filled in",
    Reason.NOT_ALLOWED: "Not launched: the team is not allowed this",
}
_SKIP_HEADLINES = {
    Reason.CONDITION_UNMET: "Skipped: a condition was not met",
    Reason.MISSED: "Skipped: its tick was missed",
    Reason.BUSY: "Skipped: an earlier run was still going",
    Reason.SUPERSEDED: "Skipped in favour of a later partition",
    Reason.SHADOW: "It would have launched, but the rule is in shadow",
}
# These take the place of the headlines that speak of a launch.
_GATE_HEADLINES = {
    Reason.TIMEOUT: "Expired: it ran out of time",
    Reason.CONDITION_FAILED: "Failed: a condition was not met",
    Reason.NOT_ALLOWED: "Failed: the team is not allowed this",
    Reason.SHADOW: "It would have succeeded, but the rule is in shadow",
}


class HasState(Protocol):
    """Anything with a decision's state and reason."""

    @property
    def state(self) -> State: ...
    @property
    def reason(self) -> Reason: ...


def look(decision: HasState) -> str:
    """Returns the name of a decision's colour and icon.

    It is the state, except that a wait caused by a fault is `blocked`, so that it stands out.
    """
    return (
        "blocked"
        if decision.state in (State.WAITING, State.READY) and decision.reason in FAULTS
        else decision.state
    )


def headline(decision: Decision, is_gate: bool = False) -> str:
    """Returns a short title for the decision's state and reason."""
    if is_gate and decision.reason in _GATE_HEADLINES:
        return _GATE_HEADLINES[decision.reason]
    headlines = _SKIP_HEADLINES if decision.state is State.SKIPPED else _HEADLINES
    return headlines.get(decision.reason, decision.state.capitalize())


def stale(decisions: Iterable[Decision]) -> dict[int, StaleRun]:
    """Returns the decisions whose runs cannot be seen, by id."""
    return stale_runs(g.rt, decisions)


def what_differs(proposed: Decision, actual: Decision) -> str:
    """Says why `proposed` differs from `actual`.

    For a launch it lists the conditions that are newly met, which says more than that all of them are.
    """
    already_met = {each.name for each in actual.evidence if each.verdict is Verdict.MET}
    newly_met = [
        each for each in proposed.evidence if each.verdict is Verdict.MET and each.name not in already_met
    ]
    details = "; ".join(f"{each.name}: {each.detail}" for each in newly_met)
    return details if details and proposed.is_past_conditions else proposed.message


def clock(at: datetime, zone: tzinfo | None = None, *, seconds: bool = False) -> Markup:
    """Formats a time without its zone's name, for use under a heading that gives the zone."""
    local = at.astimezone(zone or UTC)
    year = "" if local.year == g.rt.db.now().year else f" {local.year}"
    text = f"{local:%a} {local.day} {local:%b}{year}, {local:%H:%M}" + (f":{local:%S}" if seconds else "")
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(format_instant(at), text)


def when(at: datetime, zone: tzinfo | None = None) -> Markup:
    """Formats a time with its zone's name."""
    return Markup('{} <span class="zone">{}</span>').format(clock(at, zone), zone or UTC)


def ago(at: datetime) -> str:
    seconds = (g.rt.db.now() - at).total_seconds()
    if abs(seconds) < 5:
        return "now"
    return f"{roughly(seconds)} ago" if seconds > 0 else f"in {roughly(seconds)}"


def pause(stored: StoredRule) -> Stop | None:
    """Returns the rule's pauses that are in force, as one."""
    return stored.pause(g.rt.db.now())


def listed(stops: Stops) -> list[StopView]:
    """Returns the pauses or holds that are in force or planned."""
    return stops.listed(g.rt.db.now())


def roughly(seconds: float) -> str:
    """Formats a duration in its largest unit, adding the next while that matters: 40s, 12m, 3h 20m, 9d."""
    total = int(abs(seconds))
    for (size, unit), (smaller, next_unit) in pairwise(_UNITS):
        if total >= size:
            rest = total % size // smaller if total < 4 * size and unit != "m" else 0
            return f"{total // size}{unit}" + (f" {rest}{next_unit}" if rest else "")
    return f"{total}s"


def pretty(value: Any) -> str:
    text = to_json(value, indent=2, ensure_ascii=False)
    return text if len(text) <= 20_000 else f"{text[:20_000]}\n... (cut at 20,000 characters)"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        look,
        headline,
        what_differs,
        clock,
        when,
        ago,
        pause,
        listed,
        roughly,
        pretty,
        sentence,
        format_value,
        pluralise,
        stale,
        wanted,
        summary,
        summarise,
        describe_slack,
    )
}
