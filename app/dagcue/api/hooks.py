"""Routes for upstream systems' webhooks."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import structlog
from apispec import APISpec
from flask import Flask, Response, request
from marshmallow import Schema

from dagcue.api import reply_fields
from dagcue.api.bodies import PRIVATE, decoded_body, raw_body, write_body
from dagcue.api.events import ReceiptsSchema, lower_case_headers
from dagcue.api.routes import Call, Routes, ref
from dagcue.config.hooks import HookSettings
from dagcue.core.access import Role
from dagcue.core.errors import RateLimited, RequestError, ServiceUnavailable
from dagcue.core.hooks.base import Request
from dagcue.core.hooks.registry import FORMATS
from dagcue.core.hooks.sanitize import hide_secrets
from dagcue.services.events import hooks
from dagcue.services.runtime.runtime import Runtime

log = structlog.get_logger()

routes = Routes("Hooks")

# What an OpenLineage client adds to its URL.
_LINEAGE = "api/v1/lineage"
_RECEIPTS = ReceiptsSchema()


class LastEventSchema(Schema):
    id = reply_fields.string("Its id.")
    type = reply_fields.string("Its type.")
    received_at = reply_fields.instant("When dagcue stored it.")


class ConfirmationSchema(Schema):
    topic = reply_fields.string("The SNS topic.")
    url = reply_fields.string("Open it to confirm. Null if the link that came was not one of SNS.", null=True)
    received_at = reply_fields.instant("When it came. It is good for two days.")


class HookSchema(Schema):
    name = reply_fields.string("It receives at `POST /v1/hooks/{name}`.")
    format = reply_fields.string("The sender's format.", of=FORMATS)
    last_event = reply_fields.one("The last event that it stored.", LastEventSchema, null=True)
    confirmations = reply_fields.several("Subscriptions that have not delivered yet.", ConfirmationSchema)


class HooksSchema(Schema):
    items = reply_fields.several("All of them, by name.", HookSchema)
    next = reply_fields.string("Always null.", null=True)


@routes.add("GET /v1/hooks", Role.ADMIN, {200: HooksSchema()})
def list_hooks(call: Call) -> Any:
    """List hooks, each with its last event and any SNS subscription that waits to be confirmed."""
    return {"items": hooks.list_hooks(call.rt, call.actor), "next": None}


def mount_receivers(app: Flask, rt: Runtime) -> None:
    """The routes that take a sender's own signature in place of a token."""
    by_name = partial(_by_name, rt)
    # No sender follows a redirect, so each spelling of the address is served as it is.
    for path in ("/v1/hooks/<name>", "/v1/hooks/<name>/", f"/v1/hooks/<name>/{_LINEAGE}"):
        app.add_url_rule(path, "receive_hook", by_name, methods=["POST", "OPTIONS"])
    app.add_url_rule(f"/v1/hooks/{_LINEAGE}", "receive_lineage", partial(_by_secret, rt), methods=["POST"])


def _by_name(rt: Runtime, name: str) -> Response:
    hook, sent = hooks.get_hook(rt, name), _request(rt)
    greeting = hooks.greet(hook, sent)
    if greeting or request.method == "OPTIONS":
        return _reply({"items": []}, {"Allow": "POST, OPTIONS", **(greeting or {})})
    return _receive(rt, [hook], sent)


def _by_secret(rt: Runtime) -> Response:
    """OpenLineage's Python client drops the hook's name from a URL that does not end in a slash."""
    return _receive(rt, hooks.hooks_of_format(rt, "openlineage"), _request(rt))


def _request(rt: Runtime) -> Request:
    tokens = tuple(request.args[name] for name in ("token", "access_token") if name in request.args)
    return Request(request.method, lower_case_headers(), tokens, raw_body(), rt.db.now())


def _receive(rt: Runtime, candidates: Sequence[HookSettings], sent: Request) -> Response:
    try:
        hook = hooks.authenticate_sender(rt, candidates, sent, request.remote_addr or "")
        received = hooks.receive(rt, hook, sent.headers, decoded_body())
    except (RateLimited, ServiceUnavailable):
        raise
    except RequestError as error:
        # Few senders show the reply to anyone.
        why = hide_secrets(str(error), [secret for each in candidates for secret in each.secrets])
        log.warning("hook_refused", hook=",".join(each.name for each in candidates), why=why)
        raise
    return _reply(received.reply or _RECEIPTS.dump({"items": received.receipts}))


def _reply(body: Any, headers: Mapping[str, str] | None = None) -> Response:
    response = write_body(body, 200)
    response.headers.update({**PRIVATE, **(headers or {})})
    return response


def describe_receivers(spec: APISpec) -> None:
    """Their OpenAPI entries."""
    name = {"name": "name", "in": "path", "required": True, "description": "The hook's name."}
    token = {"name": "token", "in": "query", "description": "The hook's secret, if the sender signs nothing."}
    handshake = {
        "type": "object",
        "required": ["validationResponse"],
        "description": "Event Grid's handshake.",
    }
    post = {
        "operationId": "receive_hook",
        "tags": [routes.tag],
        "summary": "Receive a webhook in its sender's own format.",
        "description": "It takes the hook's secret, as a signature or a token, and not a token of dagcue's.",
        "security": [],
        "parameters": [each | {"schema": {"type": "string"}} for each in (name, token)],
        "requestBody": {
            "content": {"application/json": {"schema": {"description": "The sender's payload."}}}
        },
        "responses": {
            "200": {
                "description": "Its events are stored.",
                "content": {"application/json": {"schema": {"anyOf": [ref("Receipts"), handshake]}}},
            },
            "default": {
                "description": "A refusal.",
                "content": {"application/problem+json": {"schema": ref("Problem")}},
            },
        },
    }
    spec.path("/v1/hooks/{name}", operations={"post": post})
