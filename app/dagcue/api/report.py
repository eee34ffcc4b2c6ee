"""The route for the on-time report."""

from typing import Any

from flask import Response, request
from marshmallow import Schema

from dagcue.api import reply_fields
from dagcue.api.bodies import PRIVATE
from dagcue.api.routes import Call, Routes
from dagcue.core.access import Role
from dagcue.core.report.export import rows_as_csv
from dagcue.core.report.query import Grouping, ReportQuery, ReportRequest
from dagcue.services.views.report import load_report

routes = Routes("Reports")


class LastInputSchema(Schema):
    rule = reply_fields.string("The rule that waited.")
    condition = reply_fields.string("The name of its condition.")
    times = reply_fields.integer("How many of its partitions waited for this last.")


class ReportRowSchema(Schema):
    name = reply_fields.string("The rule, the team, or the label as `tier=gold`.")
    due = reply_fields.integer(
        "The partitions that were due, counting each member. The next eight add up to it."
    )
    on_time = reply_fields.integer("Succeeded, and met every deadline.")
    late = reply_fields.integer("Missed a deadline, and has since succeeded or is still open.")
    failed = reply_fields.integer("Failed or expired, with no success and no retry to come.")
    not_opened = reply_fields.integer("Should have opened and has not, or its tick was missed.")
    no_deadline = reply_fields.integer("Succeeded, and had no deadline.")
    skipped = reply_fields.integer("Skipped by a guard or by `when_busy`.")
    cancelled = reply_fields.integer("Cancelled by a person, or by the deletion of its rule.")
    open = reply_fields.integer("Not finished, and past no deadline.")
    excluded = reply_fields.integer("Not due: in shadow, or backfilled without having been expected.")
    with_deadline = reply_fields.integer("Those on time, late, failed or not opened that had a deadline.")
    on_time_percent = reply_fields.number("`on_time` as a share of `with_deadline`.", null=True)
    waiting_p50_seconds = reply_fields.integer(
        "The median time from opening to the first launch, or to a gate's success.", null=True
    )
    waiting_p95_seconds = reply_fields.integer("The 95th percentile of that.", null=True)
    running_p50_seconds = reply_fields.integer("The median length of the first successful run.", null=True)
    running_p95_seconds = reply_fields.integer("The 95th percentile of that.", null=True)
    forecasts = reply_fields.integer("The successes that had a forecast.")
    forecast_held_percent = reply_fields.number(
        "The share of them done by `finish_by`. Ideally 90.", null=True
    )
    forecast_error_p50_seconds = reply_fields.integer("Their median distance from `finish_at`.", null=True)
    last_inputs = reply_fields.several(
        "The three inputs that were most often last to arrive.", LastInputSchema
    )


class ReportSchema(Schema):
    first = reply_fields.string("The first business date.", attribute="dates.first", data_key="from")
    last = reply_fields.string("The last business date.", attribute="dates.last", data_key="to")
    by = reply_fields.string("What each row is about.", of=Grouping)
    items = reply_fields.several("Worst first.", ReportRowSchema)
    total = reply_fields.one("All the rules together, each counted once.", ReportRowSchema)


@routes.add(
    "GET /v1/report", Role.VIEWER, {200: ReportSchema()}, query=ReportQuery(), also_produces="text/csv"
)
def get_report(call: Call) -> Any:
    """Report how punctual each rule, team or label was.

    It covers at most 366 dates and 400,000 partitions and attempts. The CSV has a line for each of `items`.
    """
    report = load_report(call.rt, call.actor, ReportRequest.of(call.query))
    prefers_csv = request.accept_mimetypes.best_match(("application/json", "text/csv")) == "text/csv"
    if call.query.get("format", "csv" if prefers_csv else "json") == "csv":
        return Response(rows_as_csv(report.items), headers={**PRIVATE, **report.csv_headers})
    return report
