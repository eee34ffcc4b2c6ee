"""Routes for metrics."""

from collections.abc import Iterable
from dataclasses import dataclass

from flask import Response
from prometheus_client import generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from dagcue.api.routes import Call, Routes
from dagcue.core.access import Role
from dagcue.services.operations.metrics_export import scrape

routes = Routes("Operations")


@dataclass
class _FixedCollector(Collector):
    """Presents metrics that have already been gathered as a collector, which `generate_latest` requires."""

    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


@routes.add("GET /metrics", Role.VIEWER, {200: None}, produces="text/plain")
def get_metrics(call: Call) -> Response:
    """Give the metrics of all replicas together, in Prometheus's text format."""
    return Response(
        generate_latest(_FixedCollector(scrape(call.rt, call.actor))),
        content_type="text/plain; version=0.0.4; charset=utf-8",
        headers={"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"},
    )
