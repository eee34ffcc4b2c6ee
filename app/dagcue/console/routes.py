"""How a page is declared, and what its handler is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from flask import Response, g, render_template, request, url_for

from dagcue.core import fields
from dagcue.core.access import Actor, Role
from dagcue.core.listing import Paging
from dagcue.services.runtime.runtime import Runtime

PAGE_SIZE = 50
NOTICE = "dagcue_notice"

_NUMBER = fields.whole("An id, a version or a cursor.", 0, 2**63 - 1)
Handler = Callable[..., Response]


@dataclass(frozen=True)
class Visit:
    rt: Runtime
    actor: Actor


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    # The least role that may ask for it; None for what comes before signing in.
    role: Role | None
    handler: Handler


class Routes(list[Route]):
    def add(self, line: str, role: Role | None) -> Callable[[Handler], Handler]:
        """`line` is the method and the path. The handler's name is what `link` calls it."""
        method, path = line.split()

        def register(handler: Handler) -> Handler:
            self.append(Route(method, path, role, handler))
            return handler

        return register


def prefix() -> str:
    return quote(request.script_root)


def own_address() -> str:
    return str(g.rt.settings.url or request.url_root.rstrip("/"))


def link(page: str, /, **values: Any) -> str:
    given: dict[str, Any] = {name: value for name, value in values.items() if value not in (None, "")}
    return url_for(f"console.{page}", **given)


def here(**changes: Any) -> str:
    """This page, with other query parameters."""
    query = {name: value for name, value in request.args.items() if name.isalpha()}
    return link(str(request.endpoint).removeprefix("console."), **query | (request.view_args or {}) | changes)


def render(template: str, status: int = 200, /, **context: Any) -> Response:
    return Response(render_template(f"{template}.html", **context), status)


def go(address: str, notice: str | None = None) -> Response:
    """`notice` is shown once, on the page that follows."""
    response = Response(status=303, headers={"Location": address})
    if notice:
        set_cookie(response, NOTICE, quote(notice), 30)
    return response


def set_cookie(response: Response, name: str, value: str, seconds: int | None = None) -> None:
    secure = request.is_secure or (g.rt.settings.url or "").startswith("https:")
    # Lax, so that a link from an alert arrives signed in.
    response.set_cookie(
        name, value, seconds, path=prefix() or "/", secure=secure, httponly=True, samesite="Lax"
    )


def given(name: str) -> str:
    """From the form of a POST, else from the query."""
    return (request.form if request.method == "POST" else request.args).get(name, "").strip()


def number(name: str) -> int:
    value: int = fields.load(fields.Strict.from_dict({name: _NUMBER})(), {name: given(name)})[name]
    return value


def paging() -> Paging:
    return Paging(PAGE_SIZE, number("cursor") if given("cursor") else None)
