"""Receiving upstream systems' webhooks, and showing how each hook stands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

import structlog

from dagcue.config.hooks import HookSettings
from dagcue.core.access import Actor, Role
from dagcue.core.documents.read import storable
from dagcue.core.errors import Conflict, NotFound, Unauthenticated, quoted
from dagcue.core.event import Event, Receipt
from dagcue.core.hooks.base import Delivery, Memo, Request
from dagcue.core.hooks.registry import FORMATS
from dagcue.core.hooks.sanitize import fit_to_limits, hide_secrets, limit_events
from dagcue.core.hooks.sns import CONFIRMATION
from dagcue.core.listing import Paging
from dagcue.services.events.ingest import store_events
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import events, hook_memos
from dagcue.store.database import Transaction

log = structlog.get_logger()

MAX_CONFIRMATIONS = 100


@dataclass(frozen=True)
class Received:
    receipts: list[Receipt]
    # The body that a handshake asks for.
    reply: Mapping[str, Any] | None


@dataclass(frozen=True)
class Confirmation:
    """An SNS subscription that waits for someone to open its link."""

    topic: str
    # None where the link that came was not one of SNS.
    url: str | None
    received_at: datetime


@dataclass(frozen=True)
class HookStatus:
    name: str
    format: str
    last_event: Event | None
    confirmations: list[Confirmation]


def get_hook(rt: Runtime, name: str) -> HookSettings:
    """A name is no secret, and a 401 for a slip in the URL would send the operator after the wrong fault."""
    if name not in rt.settings.hooks:
        raise NotFound(f"There is no hook named {quoted(name)}. An operator can add one in dagcue.toml.")
    return rt.settings.hooks[name]


def hooks_of_format(rt: Runtime, format: str) -> list[HookSettings]:
    if not (found := [each for each in rt.settings.hooks.values() if each.format == format]):
        raise NotFound(f"There is no hook of format {format}. An operator can add one in dagcue.toml.")
    return found


def greet(hook: HookSettings, request: Request) -> Mapping[str, str] | None:
    return FORMATS[hook.format].greet(request, hook.secrets[0])


def authenticate_sender(
    rt: Runtime, candidates: Sequence[HookSettings], request: Request, address: str
) -> HookSettings:
    """The one, of hooks of one format, whose secret the sender knows."""
    proof = FORMATS[candidates[0].format].proof
    proved = [hook for hook in candidates if any(proof.holds(request, each) for each in hook.secrets)]
    if not proved:
        rt.rate_limiter.failed_sign_in(address)
        raise Unauthenticated(proof.advice)
    if len(proved) > 1:
        raise Conflict("Several hooks have this secret. End the URL with the hook's name and a slash.")
    rt.rate_limiter.request("hook", proved[0].name)
    return proved[0]


def receive(rt: Runtime, hook: HookSettings, headers: Mapping[str, str], body: bytes) -> Received:
    """Stores all of the delivery's events, or none."""
    reading = FORMATS[hook.format].read(Delivery(headers, body, hook.expressions, partial(_recall, rt, hook)))
    incoming = [fit_to_limits(each, hook.name, hook.secrets) for each in limit_events(reading.events)]
    reply = storable(reading.reply)
    if reading.memo:
        _keep(rt, hook, replace(reading.memo, value=hide_secrets(reading.memo.value, hook.secrets)))
    return Received(store_events(rt, incoming), reply)


def _recall(rt: Runtime, hook: HookSettings, kind: str, key: str) -> Any:
    with rt.db.read() as tx:
        return hook_memos.get(tx, hook.name, kind, key)


def _keep(rt: Runtime, hook: HookSettings, memo: Memo) -> None:
    with rt.db.write() as tx:
        hook_memos.put(tx, hook.name, memo)
        hook_memos.remove_expired(tx)
    if memo.kind == CONFIRMATION and memo.value:
        log.warning("hook_awaits_confirmation", hook=hook.name, topic=memo.key, link_at="GET /v1/hooks")


def list_hooks(rt: Runtime, actor: Actor) -> list[HookStatus]:
    actor.require(Role.ADMIN)
    with rt.db.read() as tx:
        return [_status(tx, hook) for _, hook in sorted(rt.settings.hooks.items())]


def _status(tx: Transaction, hook: HookSettings) -> HookStatus:
    last = events.listing(tx, f"{hook.name}.*", ["*"], Paging(1)).items
    waiting = hook_memos.newest(tx, hook.name, CONFIRMATION, MAX_CONFIRMATIONS)
    confirmations = [Confirmation(topic, value["url"], at) for topic, value, at in waiting]
    return HookStatus(hook.name, hook.format, last[0].event if last else None, confirmations)
