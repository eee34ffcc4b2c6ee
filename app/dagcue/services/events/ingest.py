"""Receiving events, and showing what became of them."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain, islice
from typing import Any

from dagcue.core.access import Actor
from dagcue.core.decisions.decision import Decision
from dagcue.core.errors import Forbidden, quoted
from dagcue.core.event import Event, Incoming, Receipt
from dagcue.core.listing import Page, Paging
from dagcue.core.time.instant import MOMENT
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions, events, matches, rules
from dagcue.store.events import Listed
from dagcue.store.wakeups import Work


@dataclass(frozen=True)
class FedCondition:
    rule: str
    condition: str
    partition: str
    # The partition's latest attempt; None until one opens.
    decision: Decision | None


@dataclass(frozen=True)
class TracedEvent:
    event: Event
    routed: bool
    pruned: bool
    fed: list[FedCondition]
    # Each rule that names its type but did not take it, with the reason.
    ignored: list[tuple[str, str]]
    why: str | None


def send_events(rt: Runtime, actor: Actor, incoming: Sequence[Incoming]) -> list[Receipt]:
    for kind in {each.type for each in incoming}:
        prefix, dot, _ = kind.partition(".")
        # Else a token could pass its events off as ones that the hook's sender has signed.
        if dot and prefix in rt.settings.hooks:
            raise Forbidden(
                f"Only the hook {prefix} makes events whose type begins with '{prefix}.'. "
                f"Choose another type, or send it to /v1/hooks/{prefix}. Nothing was stored."
            )
        if not actor.may_send(kind):
            raise Forbidden(f"'{actor.name}' may not send events of type {quoted(kind)}. Nothing was stored.")
    return store_events(rt, incoming)


def store_events(rt: Runtime, incoming: Sequence[Incoming]) -> list[Receipt]:
    """Stores all or none. Matching them to rules is the worker's job."""
    return rt.event_writes.submit(incoming, partial(_store_together, rt)) if incoming else []


def _store_together(rt: Runtime, requests: Sequence[Sequence[Incoming]]) -> list[list[Receipt]]:
    """One statement and one commit for the events of all the requests that are waiting."""
    with rt.db.write_one() as tx:
        # A microsecond apart, so that a batch keeps its order wherever time decides.
        given = [_completed(each, tx.now + place * MOMENT) for place, each in enumerate(chain(*requests))]
        firsts = {(event.type, event.id): event for event in reversed(given)}
        new = events.add(tx, list(firsts.values()))
        if new:
            tx.wake(Work.ROUTE)
    receipts = (
        Receipt(event.id, (key := (event.type, event.id)) not in new or firsts[key] is not event)
        for event in given
    )
    return [list(islice(receipts, len(request))) for request in requests]


def _completed(given: Incoming, now: datetime) -> Event:
    data: Any = {} if given.data is None else given.data
    name = given.id
    if name is None and (given.partition is not None or given.time):
        content = json.dumps([given.partition, given.time and given.time.isoformat(), data], sort_keys=True)
        name = hashlib.sha256(content.encode()).hexdigest()[:32]
    return Event(name or uuid.uuid4().hex, given.type, given.time or now, given.partition, data, now)


def list_events(rt: Runtime, actor: Actor, glob: str | None, paging: Paging) -> Page[TracedEvent]:
    granted = rt.catalog.granted(actor, "events")
    with rt.db.read() as tx:
        page = events.listing(tx, glob, granted, paging)
        fed = matches.fed(tx, [each.event.serial for each in page.items])
        stored = rules.named(tx, (rule for each in fed.values() for rule, _, _ in each))
        fed = {
            serial: [one for one in each if actor.sees(stored[one[0]].team)] for serial, each in fed.items()
        }
        latest = decisions.latest(tx, {(rule, key) for each in fed.values() for rule, _, key in each})
    return Page(
        [
            _traced(
                actor,
                each,
                [FedCondition(*one, latest.get((one[0], one[2]))) for one in fed.get(each.event.serial, ())],
            )
            for each in page.items
        ],
        page.next,
    )


def _traced(actor: Actor, listed: Listed, fed: list[FedCondition]) -> TracedEvent:
    ignored = [(rule, why) for rule, team, why in listed.misses if actor.sees(team)]
    return TracedEvent(listed.event, listed.routed, listed.pruned, fed, ignored, _why(listed, fed, ignored))


def _why(listed: Listed, fed: list[FedCondition], ignored: list[tuple[str, str]]) -> str | None:
    if any(each.decision for each in fed):
        return None
    if listed.pruned:
        return "It is older than the retention, and what it fed is no longer kept."
    if not listed.routed:
        return "It has not been matched to rules yet."
    if fed:
        return f"It will count for {fed[0].rule} once a decision opens for {fed[0].partition}."
    if ignored:
        return f"{ignored[0][0]} did not take it. {ignored[0][1]}"
    return "No rule was waiting for this type."
