"""Registers the API on a Flask application, and runs the steps that all of its routes share."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from flask import Flask, Response, g, request
from werkzeug.routing import IntegerConverter, Map

from dagcue.api import (
    access,
    airflows,
    alerts,
    backfills,
    bulk,
    calendars,
    causes,
    compare,
    decisions,
    docs_page,
    dry_runs,
    events,
    graph,
    hooks,
    metrics,
    pauses,
    queues,
    report,
    rules,
    task_waits,
)
from dagcue.api.bodies import (
    MAX_BODY_BYTES,
    NO_FIELDS,
    PRIVATE,
    read_body,
    read_optional_body,
    read_query,
    refuse_fields,
    write_body,
)
from dagcue.api.openapi import openapi_document
from dagcue.api.problems import as_problem
from dagcue.api.proxy import configure_proxy
from dagcue.api.reply_fields import MAX_ID
from dagcue.api.routes import Call, Reply, Route
from dagcue.core import fields
from dagcue.core.access import Actor
from dagcue.core.errors import NotFound, ServiceUnavailable, Unauthenticated
from dagcue.services.auth.tokens import authenticate
from dagcue.services.operations.holds import check_ready
from dagcue.services.runtime.runtime import Runtime

ROUTES = [
    *rules.routes,
    *pauses.routes,
    *dry_runs.routes,
    *decisions.routes,
    *causes.routes,
    *bulk.routes,
    *task_waits.routes,
    *events.routes,
    *hooks.routes,
    *queues.routes,
    *alerts.routes,
    *backfills.routes,
    *calendars.routes,
    *airflows.routes,
    *graph.routes,
    *report.routes,
    *compare.routes,
    *access.routes,
    *metrics.routes,
]

_cached_openapi = cache(partial(openapi_document, ROUTES))


class _IdConverter(IntegerConverter):
    """Matches a database id in a path. A number too large for a 64-bit column gives a 404."""

    regex = "[0-9]{1,19}"

    def __init__(self, url_map: Map) -> None:
        super().__init__(url_map, max=MAX_ID)


def mount_api(app: Flask, rt: Runtime, is_working: Callable[[], bool]) -> None:
    """Adds the API's routes, its error handler and the health checks to `app`.

    `is_working` says whether this process's worker, if it has one, is alive.
    """
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    configure_proxy(app, rt.settings)
    app.url_map.converters["id"] = _IdConverter
    app.register_error_handler(Exception, as_problem)
    app.register_blueprint(docs_page.blueprint)
    hooks.mount_receivers(app, rt)
    for route in ROUTES:
        app.add_url_rule(
            route.path, route.handler.__name__, partial(_serve, rt, route), methods=[route.method]
        )

    @app.get("/openapi.json")
    def openapi() -> Response:
        return write_body(_cached_openapi() | {"servers": [{"url": request.script_root or "/"}]}, 200)

    @app.get("/healthz")
    def healthz() -> Response:
        return write_body({"status": "ok"}, 200)

    @app.get("/readyz")
    def readyz() -> Response:
        check_ready(rt)
        if not is_working():
            raise ServiceUnavailable("This process's worker has stopped.")
        return write_body({"status": "ok"}, 200)


def _serve(rt: Runtime, route: Route, /, **path_values: Any) -> Response:
    """Handles one request: authenticates, checks the role, parses, calls the handler and writes the reply."""
    g.rt = rt
    actor = _authenticate_request(rt)
    actor.require(route.role)
    if "\0" in request.path:
        raise NotFound("The path contains a NUL character, which no name can have.")
    query = read_query(route.query or NO_FIELDS) if request.query_string else {}
    if route.optional_body:
        body = read_optional_body()
    else:
        body = read_body(yaml=route.yaml) if route.body or route.document else None
    if route.body:
        body = fields.load(route.body, body)
    elif not (route.document or route.media):
        refuse_fields()
    result = route.handler(Call(rt, actor, body, query), **path_values)
    if isinstance(result, Response):
        return result
    reply = result if isinstance(result, Reply) else Reply(result)
    schema = route.replies[reply.status]
    response = (
        write_body(schema.dump(reply.value), reply.status, yaml=route.yaml)
        if schema
        else Response(status=204)
    )
    response.headers.update({**PRIVATE, **reply.headers})
    return response


def _authenticate_request(rt: Runtime) -> Actor:
    """Returns the actor that the bearer token names, and applies the rate limits."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated("Send a token, as in Authorization: Bearer dagcue_...")
    try:
        actor = authenticate(rt, secret.strip())
    except Unauthenticated:
        rt.rate_limiter.count_failed_sign_in(request.remote_addr or "")
        raise
    rt.rate_limiter.count_request("token", actor.name)
    return actor
