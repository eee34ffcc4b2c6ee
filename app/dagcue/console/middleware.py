"""What stands before every page: who is asking, whether the request is their own, and the reply's headers."""

import hmac
import secrets
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, unquote

import structlog
from flask import Response, g, request
from werkzeug.exceptions import HTTPException

from dagcue.console.routes import NOTICE, Route, Visit, go, link, render, set_cookie
from dagcue.core import errors
from dagcue.core.documents.read import storable
from dagcue.services.auth import sessions
from dagcue.services.runtime.runtime import Runtime

log = structlog.get_logger()

SESSION = "dagcue_session"
# Stands in for the session until there is one, so that the sign-in form has a CSRF token too.
VISITOR = "dagcue_visitor"
MAX_FORM_BYTES = 1024 * 1024

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STATUSES: dict[type[Exception], int] = {
    errors.Malformed: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.NameTaken: 409,
    errors.StaleVersion: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.RateLimited: 429,
    errors.ServiceUnavailable: 503,
}
_TITLES = {
    401: "You are not signed in",
    403: "That is not allowed",
    404: "There is no such page",
    409: "Things have changed",
    422: "That will not do",
    503: "Try again in a moment",
}


def serve(rt: Runtime, route: Route, /, **names: Any) -> Response:
    g.rt = rt
    try:
        response = _answer(rt, route, names)
    except Exception as error:
        response = error_page(error)
    return finished(response)


def _answer(rt: Runtime, route: Route, names: dict[str, Any]) -> Response:
    request.max_form_memory_size = MAX_FORM_BYTES
    identify(rt)
    if route.role and not g.person:
        return _to_sign_in()
    if request.method == "POST":
        _require_own_form()
    if "\0" in request.path:
        raise errors.NotFound("No name holds a NUL.")
    storable(request.args.to_dict(flat=False) | {"form": request.form.to_dict(flat=False)})
    if route.role is None:
        return route.handler(rt, **names)
    rt.rate_limiter.request("token", g.person.actor.name)
    g.person.actor.require(route.role)
    return route.handler(Visit(rt, g.person.actor), **names)


def identify(rt: Runtime) -> None:
    secret = request.cookies.get(SESSION)
    g.person = sessions.recognise(rt, secret) if secret else None


def _to_sign_in() -> Response:
    if _in_background():
        return Response(status=401)
    if request.method == "POST":
        raise errors.Unauthenticated("Your session has ended, and nothing was changed. Sign in again.")
    wanted = quote(request.path) + (f"?{request.query_string.decode('latin-1')}" if request.args else "")
    return go(link("sign_in_page", next=None if wanted == "/" else wanted))


def _in_background() -> bool:
    return "X-Background" in request.headers


def csrf_token() -> str:
    if g.get("person"):
        return sessions.keyed(request.cookies[SESSION], "csrf")
    if "visitor" not in g:
        g.visitor = request.cookies.get(VISITOR) or secrets.token_urlsafe(32)
    return sessions.keyed(g.visitor, "csrf")


def _require_own_form() -> None:
    # The header also stops a sibling site, which could have planted a cookie of its choosing.
    foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    sent = request.form.get("csrf", "").encode(errors="replace")
    if foreign or not hmac.compare_digest(sent, csrf_token().encode()):
        raise errors.Forbidden(
            "This form is out of date, or came from another site. Go back, reload the page and try again."
        )


def notice() -> str:
    g.noticed = NOTICE in request.cookies and not _in_background()
    return unquote(request.cookies[NOTICE]) if g.noticed else ""


def finished(response: Response) -> Response:
    response.headers.update(HEADERS)
    if "visitor" in g and VISITOR not in request.cookies:
        set_cookie(response, VISITOR, g.visitor)
    if g.get("noticed"):
        set_cookie(response, NOTICE, "", 0)
    return response


def status_of(refusal: errors.RequestError) -> int:
    return _STATUSES.get(type(refusal), 400)


def error_page(error: Exception) -> Response:
    if isinstance(error, errors.RequestError):
        status, message = status_of(error), str(error)
        if isinstance(error, errors.ServiceUnavailable) and error.cause:
            log.warning("database_unavailable", cause=error.cause)
    elif isinstance(error, HTTPException):
        status, message = error.code or 500, error.description or ""
    else:
        log.error("request_failed", method=request.method, path=request.path, exc_info=error)
        status, message = 500, "dagcue failed on this page; its log says why."
    response = render("error", status, title=_TITLES.get(status, HTTPStatus(status).phrase), message=message)
    if isinstance(error, errors.RateLimited):
        response.headers["Retry-After"] = str(error.retry_after)
    return response
