"""Registers the console's pages, static files and template helpers on a Flask application."""

import hashlib
from contextlib import suppress
from functools import cache, partial
from importlib.resources import files

from flask import Blueprint, Flask, Response, g, request

from dagcue.console import (
    activity,
    backfills,
    bulk,
    calendars,
    compare,
    decisions,
    editor,
    filters,
    graph,
    members,
    middleware,
    operations,
    params,
    queues,
    report,
    rules,
    sign_in,
    stops,
    today,
    tokens,
)
from dagcue.console.roles import in_any_role
from dagcue.console.routes import current_link, link
from dagcue.core.access import Role
from dagcue.core.errors import ServiceUnavailable
from dagcue.services.runtime.runtime import Runtime

ROUTES = [
    *sign_in.routes,
    *today.routes,
    *decisions.routes,
    *bulk.routes,
    *rules.routes,
    *compare.routes,
    *stops.routes,
    *params.routes,
    *editor.routes,
    *backfills.routes,
    *activity.routes,
    *graph.routes,
    *report.routes,
    *calendars.routes,
    *tokens.routes,
    *operations.routes,
    *queues.routes,
]


def mount_console(app: Flask, rt: Runtime) -> None:
    """Adds the console to `app` as the blueprint `console`."""
    blueprint = Blueprint("console", __name__, "static", "/static", "templates")
    for route in ROUTES:
        view = partial(middleware.serve, rt, in_any_role(route))
        blueprint.add_url_rule(route.path, route.handler.__name__, view, methods=[route.method])
    blueprint.before_app_request(partial(_no_such_page, rt))
    blueprint.after_request(_cache_assets)
    app.register_blueprint(blueprint)
    app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(filters.FILTERS, **members.FILTERS)
    app.jinja_env.globals.update(
        link=link,
        current_link=current_link,
        asset=_asset,
        can=_can,
        csrf_token=middleware.csrf_token,
        notice=middleware.notice,
    )


def _no_such_page(rt: Runtime) -> Response | None:
    """Shows a browser an error page when no route matches.

    Other clients, and any path under /v1, are left to get the API's problem document.
    """
    error = request.routing_exception
    if error is None or (error.code or 0) < 400:
        return None
    if "text/html" not in request.accept_mimetypes.values() or request.path.startswith("/v1/"):
        return None
    g.rt = rt
    with suppress(ServiceUnavailable):
        middleware.identify(rt)
    return middleware.finish_response(middleware.error_page(error))


def _can(role: str) -> bool:
    return bool(g.person.actor.can(Role(role)))


@cache
def _fingerprint(name: str) -> str:
    return hashlib.sha256(files(__package__).joinpath("static", name).read_bytes()).hexdigest()[:12]


def _asset(name: str) -> str:
    """Returns a static file's URL with a hash of its content, so that browsers can cache it safely."""
    return link("static", filename=name, v=_fingerprint(name))


def _cache_assets(response: Response) -> Response:
    if request.endpoint == "console.static" and response.status_code == 200 and "v" in request.args:
        response.headers["Cache-Control"] = "public, max-age=604800"
    return response
