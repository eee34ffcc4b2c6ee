"""Step 1 of 8 from an event to a run: stores the events that senders post.

Before it, the API or a webhook (`events.hooks`) has authenticated and parsed the request. This step drops
duplicates, commits the rest and wakes the worker, all before the sender gets its reply. After it,
`events.route` matches the stored events to rules.
"""

import hashlib
import uuid
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from itertools import chain, islice
from typing import Any

from dagcue.core.access import Actor
from dagcue.core.documents.read import to_json
from dagcue.core.errors import Forbidden, quoted
from dagcue.core.event import Event, Incoming, Receipt
from dagcue.core.time.instant import MICROSECOND
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import events
from dagcue.store.wakeups import Work


def send_events(rt: Runtime, actor: Actor, incoming: Sequence[Incoming]) -> list[Receipt]:
    """Stores an actor's events. If the actor may not send one of them, raises Forbidden and stores none."""
    for event_type in {each.type for each in incoming}:
        _refuse_if_reserved(rt, event_type)
        if not actor.may_send(event_type):
            raise Forbidden(
                f"'{actor.name}' may not send events of type {quoted(event_type)}. Nothing was stored."
            )
    return store_events(rt, incoming)


def _refuse_if_reserved(rt: Runtime, event_type: str) -> None:
    """Raises Forbidden for a hook's or a queue's type, so that no token can pass events off as theirs."""
    prefix, dot, _ = event_type.partition(".")
    if dot and (prefix in rt.settings.hooks or prefix in rt.settings.queues):
        kind, place = (
            ("hook", f"/v1/hooks/{prefix}") if prefix in rt.settings.hooks else ("queue", "that queue")
        )
        raise Forbidden(
            f"Only the {kind} {prefix} makes events whose type begins with '{prefix}.'. "
            f"Choose another type, or send it to {place}. Nothing was stored."
        )


def store_events(rt: Runtime, incoming: Sequence[Incoming]) -> list[Receipt]:
    """Stores all of the events or none, and returns a receipt for each. The worker routes them later."""
    if not incoming:
        return []
    return rt.event_writes.submit(incoming, partial(_store_together, rt))


def _store_together(rt: Runtime, requests: Sequence[Sequence[Incoming]]) -> list[list[Receipt]]:
    """Stores the events of several requests in one statement, and returns each request's receipts."""
    with rt.db.write_one() as tx:
        # The events are stamped a microsecond apart, so that sorting by time keeps the batch's order.
        received = [_build_event(each, tx.now + n * MICROSECOND) for n, each in enumerate(chain(*requests))]
        first_copies = {(event.type, event.id): event for event in reversed(received)}
        inserted = events.add(tx, list(first_copies.values()))
        if inserted:
            tx.wake(Work.ROUTE)

    def is_duplicate(event: Event) -> bool:
        key = event.type, event.id
        return key not in inserted or first_copies[key] is not event

    receipts = (Receipt(event.id, is_duplicate(event)) for event in received)
    return [list(islice(receipts, len(request))) for request in requests]


def _build_event(incoming: Incoming, now: datetime) -> Event:
    """Builds the event to store, with defaults for the id, time and data that the sender left out.

    An event that has a partition or a time gets an id from its content, so that a repeat is recognised. One
    with neither gets a random id, because a repeat cannot be told from a new event.
    """
    data: Any = {} if incoming.data is None else incoming.data
    event_id = incoming.id
    if event_id is None and (incoming.partition is not None or incoming.time):
        content = to_json(
            [incoming.partition, incoming.time and incoming.time.isoformat(), data], sort_keys=True
        )
        event_id = hashlib.sha256(content.encode()).hexdigest()[:32]
    return Event(
        event_id or uuid.uuid4().hex, incoming.type, incoming.time or now, incoming.partition, data, now
    )
