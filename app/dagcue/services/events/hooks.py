"""Receives upstream systems' webhooks, and reports the status of each hook."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import structlog

from dagcue.config.hooks import HookSettings
from dagcue.core.access import Actor, Role, matches_some_under
from dagcue.core.documents.read import check_storable
from dagcue.core.errors import Conflict, NotFound, RateLimited, Unauthenticated, quoted
from dagcue.core.event import Event, Receipt
from dagcue.core.hooks.base import Delivery, Request
from dagcue.core.hooks.registry import FORMATS
from dagcue.core.hooks.sanitize import fit_to_limits, limit_events
from dagcue.core.hooks.sns import CONFIRMATION
from dagcue.core.listing import Paging
from dagcue.core.outcomes import Outcomes, Watched
from dagcue.services.events import hook_refusals
from dagcue.services.events.hook_refusals import count_refusal
from dagcue.services.events.ingest import store_events
from dagcue.services.events.memos import Memos
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import events, hook_memos, recent_outcomes
from dagcue.store.database import Transaction

log = structlog.get_logger()

MAX_CONFIRMATIONS = 100


@dataclass(frozen=True)
class Received:
    """The result of a delivery."""

    receipts: list[Receipt]
    # The response body, if the delivery is a handshake that asks for one.
    reply: Mapping[str, Any] | None


@dataclass(frozen=True)
class Confirmation:
    """An SNS subscription that waits for someone to open its link."""

    topic: str
    # None if the link that was received is not an SNS URL.
    url: str | None
    received_at: datetime


@dataclass(frozen=True)
class Refusals:
    """How many deliveries a hook has refused, and when and why it last did."""

    count: int
    at: datetime | None
    reason: str | None


@dataclass(frozen=True)
class HookStatus:
    name: str
    format: str
    last_event: Event | None
    confirmations: list[Confirmation]
    refused: Refusals
    # Whether no delivery has been accepted since the last refusal.
    refusing: bool


def get_hook(rt: Runtime, name: str) -> HookSettings:
    """Returns the settings of a hook, or raises `NotFound`.

    Names are not secret, and a 401 for a typo in the URL would send the operator looking for the wrong fault.
    """
    if name not in rt.settings.hooks:
        raise NotFound(f"There is no hook named {quoted(name)}. An operator can add one in dagcue.toml.")
    return rt.settings.hooks[name]


def hooks_of_format(rt: Runtime, format: str) -> list[HookSettings]:
    if not (found := [each for each in rt.settings.hooks.values() if each.format == format]):
        raise NotFound(f"There is no hook of format {format}. An operator can add one in dagcue.toml.")
    return found


def answer_handshake(hook: HookSettings, request: Request) -> Mapping[str, str] | None:
    """Returns the response headers if the request is an unauthenticated handshake, and otherwise None."""
    return FORMATS[hook.format].answer_handshake(request, hook.secrets[0])


def authenticate_sender(
    rt: Runtime, candidates: Sequence[HookSettings], request: Request, address: str
) -> HookSettings:
    """Returns the hook whose secret the sender knows, among `candidates` of one format.

    Applies the rate limits: to the client's address after a failure, and to the hook after a success.
    """
    auth = FORMATS[candidates[0].format].auth
    matching = [hook for hook in candidates if any(auth.verify(request, each) for each in hook.secrets)]
    if not matching:
        count_refusal(rt, candidates, hook_refusals.WRONG_SECRET)
        rt.rate_limiter.count_failed_sign_in(address)
        raise Unauthenticated(auth.error_message)
    if len(matching) > 1:
        count_refusal(rt, matching, hook_refusals.SHARED_SECRET)
        raise Conflict("Several hooks have this secret. End the URL with the hook's name and a slash.")
    try:
        rt.rate_limiter.count_request("hook", matching[0].name)
    except RateLimited:
        count_refusal(rt, matching, hook_refusals.TOO_MANY)
        raise
    return matching[0]


def receive(rt: Runtime, hook: HookSettings, headers: Mapping[str, str], body: bytes) -> Received:
    """Parses a delivery, and stores all of its events or none."""
    hook_format = FORMATS[hook.format]
    # The memo is committed before the events, so a delivery that is sent after this one's reply sees it.
    with ExitStack() as stack:
        memos = Memos(rt, hook.name, hook.secrets, stack)
        get_memo = memos.get_locked if hook_format.locks_memos else memos.get
        parsed = hook_format.parse(Delivery(headers, body, hook.expressions, get_memo))
        incoming = [fit_to_limits(each, hook.name, hook.secrets) for each in limit_events(parsed.events)]
        reply = check_storable(parsed.reply)
        if parsed.memo:
            memos.put(parsed.memo)
    if parsed.memo and parsed.memo.kind == CONFIRMATION and parsed.memo.value:
        log.warning(
            "hook_awaits_confirmation", hook=hook.name, topic=parsed.memo.key, link_at="GET /v1/hooks"
        )
    receipts = store_events(rt, incoming)
    rt.meter.note(Watched.HOOK, hook.name, None)
    return Received(receipts, reply)


def list_hooks(rt: Runtime, actor: Actor) -> list[HookStatus]:
    """Returns the status of each hook that can make an event which the actor's teams may wait on."""
    actor.require(Role.VIEWER)
    granted = rt.catalog.granted(actor, "events")
    visible = [hook for name, hook in sorted(rt.settings.hooks.items()) if matches_some_under(name, granted)]
    rt.meter.flush()
    with rt.db.read() as tx:
        deliveries = recent_outcomes.of_kind(tx, Watched.HOOK)
        return [_status(tx, actor, hook, granted, deliveries[hook.name]) for hook in visible]


def _status(
    tx: Transaction, actor: Actor, hook: HookSettings, granted: Sequence[str], deliveries: Outcomes
) -> HookStatus:
    last = events.listing(tx, f"{hook.name}.*", granted, Paging(1)).items
    # Whoever opens a confirmation link subscribes the hook to that topic.
    memos = hook_memos.newest(tx, hook.name, CONFIRMATION, MAX_CONFIRMATIONS) if actor.is_admin else []
    return HookStatus(
        hook.name,
        hook.format,
        last[0].event if last else None,
        [Confirmation(topic, value["url"], at) for topic, value, at in memos],
        Refusals(deliveries.total_failures, deliveries.failed_at, deliveries.cause),
        refusing=deliveries.failures > 0,
    )
