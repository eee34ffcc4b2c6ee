"""The steps that run around every page: the session, the CSRF check, security headers and error pages."""

import hmac
import secrets
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, unquote

import structlog
from flask import Response, g, request
from werkzeug.exceptions import HTTPException

from dagcue.console import drafts
from dagcue.console.routes import NOTICE, Route, Visit, link, redirect, render, set_cookie
from dagcue.core import errors
from dagcue.core.documents.read import check_storable
from dagcue.services.auth import sessions
from dagcue.services.runtime.runtime import Runtime

log = structlog.get_logger()

SESSION = "dagcue_session"
# This cookie stands in for the session until there is one, so that the sign-in form has a CSRF token too.
VISITOR = "dagcue_visitor"
MAX_FORM_BYTES = 1024 * 1024


class _EarlierSession(errors.Forbidden):
    """A draft has the CSRF token of a session that has since been replaced."""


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
    _EarlierSession: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.NameTaken: 409,
    errors.StaleVersion: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.RateLimited: 429,
    errors.ServiceUnavailable: 503,
    errors.Superseded: 503,
}
_TITLES = {
    401: "You are not signed in",
    403: "That is not allowed",
    404: "There is no such page",
    409: "That conflicts with the current state",
    422: "That input is not valid",
    503: "Try again in a moment",
}


def serve(rt: Runtime, route: Route, /, **path_values: Any) -> Response:
    """Handles one console request, and turns any exception into an error page."""
    g.rt = rt
    try:
        response = _dispatch(rt, route, path_values)
    except Exception as error:
        return finish_response(error_page(error))
    response = finish_response(response)
    if route.role and drafts.is_draft():
        response.headers.update(drafts.BACK_HEADERS)
    return response


def _dispatch(rt: Runtime, route: Route, path_values: dict[str, Any]) -> Response:
    """Checks the session, CSRF token, input, rate limit and role, then calls the route's handler."""
    request.max_form_memory_size = MAX_FORM_BYTES
    identify(rt)
    if route.role and not g.person:
        return _ask_to_sign_in()
    if request.method == "POST":
        if route.role:
            drafts.check_author()
        _check_csrf(route)
    if "\0" in request.path:
        raise errors.NotFound("The path contains a NUL character, which no name can have.")
    check_storable(request.args.to_dict(flat=False) | {"form": request.form.to_dict(flat=False)})
    if route.role is None:
        return route.handler(rt, **path_values)
    rt.rate_limiter.count_request("token", g.person.actor.name)
    g.person.actor.require(route.role)
    return route.handler(Visit(rt, g.person.actor), **path_values)


def identify(rt: Runtime) -> None:
    """Sets `g.person` to whoever the session cookie belongs to, or to None."""
    secret = request.cookies.get(SESSION)
    g.person = sessions.recognise(rt, secret) if secret else None


def _ask_to_sign_in() -> Response:
    """Answers a request that has no session. Only a page that a person opened is redirected to sign in."""
    if _in_background():
        return Response(status=401)
    if request.method == "POST":
        raise errors.Unauthenticated("Your session has ended, and nothing was changed. Sign in again.")
    destination = quote(request.path) + (f"?{request.query_string.decode('latin-1')}" if request.args else "")
    return redirect(link("sign_in_page", next=None if destination == "/" else destination))


def _in_background() -> bool:
    """Returns whether a script made the request, as when a page refreshes itself."""
    return "X-Background" in request.headers


def csrf_token() -> str:
    """Returns the CSRF token, which is derived from the session cookie or else from the visitor cookie."""
    if g.get("person"):
        return sessions.keyed_hash(request.cookies[SESSION], "csrf")
    if "visitor" not in g:
        g.visitor = request.cookies.get(VISITOR) or secrets.token_urlsafe(32)
    return sessions.keyed_hash(g.visitor, "csrf")


def _check_csrf(route: Route) -> None:
    """Rejects a POST that has the wrong CSRF token, or that the browser says came from another site."""
    # The header also stops a sibling subdomain, which could have set a visitor cookie of its own choosing.
    from_other_site = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    sent = request.form.get("csrf", "").encode(errors="replace")
    accepted = [csrf_token()]
    # A sign-in form may have been opened before another tab signed in.
    if route.role is None and request.cookies.get(VISITOR):
        accepted.append(sessions.keyed_hash(request.cookies[VISITOR], "csrf"))
    if not from_other_site and any(hmac.compare_digest(sent, each.encode()) for each in accepted):
        return
    if drafts.can_keep(403):
        raise _EarlierSession("This form is from before you last signed in, so nothing has been changed yet.")
    raise errors.Forbidden(
        "This form is out of date, or came from another site. Go back, reload the page and try again."
    )


def notice() -> str:
    """Returns the notice that a redirect left for this page, and marks its cookie to be cleared."""
    g.notice_shown = NOTICE in request.cookies and not _in_background()
    return unquote(request.cookies[NOTICE]) if g.notice_shown else ""


def finish_response(response: Response) -> Response:
    """Adds the security headers, sets a new visitor cookie, and clears a notice that has been shown."""
    response.headers.update(HEADERS)
    if "visitor" in g and VISITOR not in request.cookies:
        set_cookie(response, VISITOR, g.visitor)
    if g.get("notice_shown"):
        set_cookie(response, NOTICE, "", 0)
    return response


def status_of(error: errors.RequestError) -> int:
    return _STATUSES.get(type(error), 400)


def error_page(error: Exception) -> Response:
    """Renders the page for any exception. An unexpected one is logged, and its text is not shown."""
    if isinstance(error, errors.RequestError):
        status, message = status_of(error), str(error)
        if isinstance(error, errors.ServiceUnavailable) and error.cause:
            log.warning("database_unavailable", cause=error.cause)
    elif isinstance(error, HTTPException):
        status, message = error.code or 500, error.description or ""
    else:
        log.error("request_failed", method=request.method, path=request.path, exc_info=error)
        status, message = 500, "dagcue failed on this page; its log says why."
    title = _TITLES.get(status, HTTPStatus(status).phrase)
    if drafts.can_keep(status):
        title = "You are signed in again" if isinstance(error, _EarlierSession) else title
        response = drafts.kept_draft_page(status, title, message)
    else:
        response = render("error", status, title=title, message=message)
    if isinstance(error, errors.RateLimited):
        response.headers["Retry-After"] = str(error.retry_after)
    elif status == 503:
        response.headers["Retry-After"] = "5"
    return response
