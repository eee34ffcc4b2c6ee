"""How a route is declared. One declaration gives its role check, its parsing and its OpenAPI entry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from marshmallow import Schema

from dagcue.core.access import Actor, Role
from dagcue.core.listing import Paging
from dagcue.services.runtime.runtime import Runtime

_PAGING = ("limit", "cursor")


@dataclass(frozen=True)
class Call:
    rt: Runtime
    actor: Actor
    body: Any
    query: dict[str, Any]

    @property
    def paging(self) -> Paging:
        return Paging(**{name: self.query[name] for name in _PAGING if name in self.query})

    @property
    def filters(self) -> dict[str, Any]:
        return {name: value for name, value in self.query.items() if name not in _PAGING}


@dataclass(frozen=True)
class Reply:
    """What a handler returns when the value alone does not say it all."""

    value: Any
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Route:
    method: str
    # In Flask's notation.
    path: str
    # The least role that may call it.
    role: Role
    tag: str
    handler: Callable[..., Any]
    # By status. None for a reply with no body.
    replies: Mapping[int, Schema | None]
    query: Schema | None = None
    # Loads the body before the handler sees it.
    body: Schema | None = None
    # Or only describes it, as JSON Schema, where the handler takes the document as it came.
    document: Mapping[str, Any] | None = None
    # Or describes it by media type, where the handler reads the request itself.
    media: Mapping[str, Mapping[str, Any]] | None = None
    # Whether people write its body, so that it may be YAML and a repeated key is a slip.
    yaml: bool = False
    if_match: bool = False
    # The media type of a reply that is not JSON, for which the handler returns Flask's own response.
    produces: str | None = None


class Routes(list[Route]):
    def __init__(self, tag: str) -> None:
        self.tag = tag

    def add(
        self, line: str, role: Role, replies: Mapping[int, Schema | None], **options: Any
    ) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        """`line` is the method and the path. The handler's docstring is its public description."""
        method, path = line.split()

        def register(handler: Callable[..., Any]) -> Callable[..., Any]:
            self.append(Route(method, path, role, self.tag, handler, replies, **options))
            return handler

        return register


def ref(name: str) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{name}"}
