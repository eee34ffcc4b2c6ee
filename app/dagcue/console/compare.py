"""The tab that sets a rule's decisions in shadow beside its DAG's real runs."""

from flask import Response

from dagcue.console.routes import PAGE_SIZE, Routes, Visit, input_query, paging, render
from dagcue.core.access import Role
from dagcue.core.compare.query import CompareQuery, CompareRequest
from dagcue.core.compare.verdicts import Agreement
from dagcue.core.errors import Forbidden, Invalid, ServiceUnavailable, Superseded
from dagcue.services.views.compare import compare
from dagcue.services.views.details import stored_rule

routes = Routes()

_STATUSES = {Invalid: 422, Forbidden: 403, ServiceUnavailable: 503, Superseded: 503}


@routes.add("GET /rules/<name>/compare", Role.VIEWER)
def compare_page(visit: Visit, name: str) -> Response:
    """Shows the comparison, with its disagreements first. An error keeps the tabs and the form."""
    stored = stored_rule(visit.rt, visit.actor, name)
    try:
        found = compare(visit.rt, visit.actor, name, CompareRequest(**input_query(CompareQuery())))
    except (Invalid, Forbidden, ServiceUnavailable) as error:
        return render("compare", _STATUSES[type(error)], stored=stored, error=error)
    items = sorted(found.items, key=lambda each: each.agreement is not Agreement.DISAGREE)
    skipped = paging().cursor or 0
    return render(
        "compare",
        stored=stored,
        found=found,
        items=items[skipped : skipped + PAGE_SIZE],
        following=skipped + PAGE_SIZE if skipped + PAGE_SIZE < len(items) else None,
        run_url=visit.rt.airflows[found.airflow].client.run_url if items else None,
    )
