"""Signing in and out."""

import hmac
import re
import secrets
from urllib.parse import parse_qsl, urlencode

from flask import Response, g, request

from dagcue.config.console import OidcSettings
from dagcue.console.middleware import SESSION, status_of
from dagcue.console.routes import Routes, Visit, given, go, link, own_address, prefix, render, set_cookie
from dagcue.core.access import Role
from dagcue.core.errors import Forbidden, NotFound, RequestError, ServiceUnavailable, Unauthenticated, quoted
from dagcue.services.auth import sessions
from dagcue.services.runtime.runtime import Runtime

routes = Routes()

# Ties the provider's answer to the browser that asked.
FLOW = "dagcue_flow"
_FLOW_SECONDS = 600
# A path of this site. Browsers read `//x`, `/\x` and either with a tab between as another host.
_OWN_PATH = re.compile(r"/(?![/\\])[!-\[\]-~]{0,1000}")


def _destination(wanted: str) -> str:
    return wanted if _OWN_PATH.fullmatch(wanted) else "/"


def _form(rt: Runtime, refusal: RequestError | None = None) -> Response:
    return render(
        "sign_in",
        status_of(refusal) if refusal else 200,
        problem=refusal,
        next=_destination(given("next")),
        oidc=rt.settings.console.oidc,
        # Only where the person opened the address themselves may a token in it sign them in unasked.
        direct=request.headers.get("Sec-Fetch-Site") == "none" and not g.person and not refusal,
    )


def _signed_in(rt: Runtime, secret: str, wanted: str) -> Response:
    if g.person:
        sessions.sign_out(rt, request.cookies[SESSION])
    response = go(prefix() + _destination(wanted))
    set_cookie(response, SESSION, secret, int(rt.settings.console.session.total_seconds()))
    return response


@routes.add("GET /sign-in", None)
def sign_in_page(rt: Runtime) -> Response:
    return _form(rt)


@routes.add("POST /sign-in", None)
def sign_in(rt: Runtime) -> Response:
    try:
        return _signed_in(rt, sessions.sign_in_with_token(rt, given("token")), given("next"))
    except Unauthenticated as refusal:
        rt.rate_limiter.failed_sign_in(request.remote_addr or "")
        return _form(rt, refusal)
    except Forbidden as refusal:
        return _form(rt, refusal)


@routes.add("POST /sign-out", Role.VIEWER)
def sign_out(visit: Visit) -> Response:
    sessions.sign_out(visit.rt, request.cookies[SESSION])
    response = go(link("sign_in_page"))
    set_cookie(response, SESSION, "", 0)
    return response


@routes.add("POST /role", Role.VIEWER)
def act_as(visit: Visit) -> Response:
    sessions.act_as(visit.rt, request.cookies[SESSION], given("role"))
    return go(link("today_page"))


def _oidc(rt: Runtime) -> OidcSettings:
    if rt.settings.console.oidc is None:
        raise NotFound("Single sign-on is not set up here. Sign in with a token.")
    return rt.settings.console.oidc


def _callback() -> str:
    return f"{own_address()}/sign-in/oidc/callback"


@routes.add("GET /sign-in/oidc", None)
def begin_oidc(rt: Runtime) -> Response:
    settings = _oidc(rt)
    from dagcue.console import oidc

    flow = {name: secrets.token_urlsafe(32) for name in ("state", "nonce", "code_verifier")}
    try:
        response = go(oidc.authorization_url(settings, _callback(), flow))
    except ServiceUnavailable as refusal:
        return _form(rt, refusal)
    set_cookie(response, FLOW, urlencode(flow | {"next": _destination(given("next"))}), _FLOW_SECONDS)
    return response


@routes.add("GET /sign-in/oidc/callback", None)
def finish_oidc(rt: Runtime) -> Response:
    settings = _oidc(rt)
    from dagcue.console import oidc

    flow = dict(parse_qsl(request.cookies.get(FLOW, "")))
    try:
        _require_answer_to(flow)
        name, groups = oidc.identity(settings, _callback(), given("code"), flow)
        response = _signed_in(
            rt, sessions.sign_in_with_groups(rt, settings.issuer, name, groups), flow["next"]
        )
    except (Unauthenticated, Forbidden, ServiceUnavailable) as refusal:
        if isinstance(refusal, Unauthenticated):
            rt.rate_limiter.failed_sign_in(request.remote_addr or "")
        response = _form(rt, refusal)
    set_cookie(response, FLOW, "", 0)
    return response


def _require_answer_to(flow: dict[str, str]) -> None:
    whole = flow.keys() >= {"state", "nonce", "code_verifier", "next"}
    if not whole or not hmac.compare_digest(flow["state"].encode(), given("state").encode()):
        raise Unauthenticated("This sign-in was not begun in this browser, or took too long. Try again.")
    if given("error") or not given("code"):
        raise Unauthenticated(
            f"The provider refused: {quoted(given('error_description') or given('error'))}."
        )
