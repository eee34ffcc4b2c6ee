"""Matches events to rules: new events to all rules, and stored events to a new or changed rule."""

from collections import defaultdict, deque
from collections.abc import Iterator
from datetime import timedelta

import structlog

from dagcue.core.access import matches_any
from dagcue.core.event import Event
from dagcue.core.rules.matching import Match, Miss, event_globs, event_topics, match_event
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import OpenedBy
from dagcue.services.decisions.on_input import Input, apply_inputs
from dagcue.services.decisions.transitions import reconsider_rule
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import events, matches, rules
from dagcue.store.database import Lock, Transaction
from dagcue.store.wakeups import Work

log = structlog.get_logger()

BATCH = 500
# Events received this long before a rule was saved still count for it.
LOOK_BACK = timedelta(days=30)
MAX_MISSES = 20
# One event may feed thousands of rules. A batch ends early at this many, to keep its transaction short.
_MAX_MATCHES = 2000


def route_events(rt: Runtime) -> bool:
    """Matches a batch of new events to rules, and opens or wakes the decisions that they are for.

    Returns whether more may be waiting.
    """
    with rt.db.write(Lock.ROUTING, shared=True, queue=True) as tx:
        batch = events.take_unrouted(tx, BATCH)
        if not batch:
            return False
        found, left = _match_all(rt, tx, batch)
        events.put_back(tx, [event.serial for event in left])
        matches.add(tx, found)
        apply_inputs(rt, tx, [_news(*each) for each in found])
        # Checks that came due after these events were received have been waiting for this batch.
        tx.wake(Work.CHECK)
    return len(batch) == BATCH or bool(left)


def _match_all(
    rt: Runtime, tx: Transaction, batch: list[Event]
) -> tuple[list[tuple[str, Event, Match]], list[Event]]:
    """Each match with its rule's name, and the events that are left for the next batch."""
    topics = {kind: event_topics(kind) for kind in {event.type for event in batch}}
    listening = rules.subscribers(tx, "event", (topic for each in topics.values() for topic in each))
    found: list[tuple[str, Event, Match]] = []
    misses: dict[int, list[list[str]]] = defaultdict(list)
    left = deque(batch)
    while left and len(found) < _MAX_MATCHES:
        event = left.popleft()
        named = {rule.name: rule for topic in topics[event.type] for rule in listening.get(topic, ())}
        for rule in named.values():
            for result in match_if_granted(rt, rule, event):
                if isinstance(result, Match):
                    found.append((rule.name, event, result))
                elif len(misses[event.serial]) < MAX_MISSES:
                    misses[event.serial].append([rule.name, rule.team, result.why])
    events.note_misses(tx, misses)
    return found, list(left)


def match_if_granted(rt: Runtime, stored: StoredRule, event: Event) -> Iterator[Match | Miss]:
    if not matches_any(event.type, rt.catalog.team(stored.team).events):
        return
    try:
        yield from match_event(stored.rule, event)
    except Exception:
        log.exception("match_failed", rule=stored.name, serial=event.serial)
        yield Miss("dagcue could not match it; its log says why")


def _news(rule: str, event: Event, match: Match) -> Input:
    what = f"the event {event.type} {event.id}"
    return Input(rule, match.feeds, what, event.received_at, OpenedBy.EVENT, match.opens)


def index_stored_events(rt: Runtime) -> bool:
    with rt.db.write() as tx:
        stored = rules.claim_indexing(tx)
        if stored:
            index_batch(rt, tx, stored)
    return stored is not None


def index_batch(rt: Runtime, tx: Transaction, stored: StoredRule) -> StoredRule:
    """Takes events that were routed before the rule was as it is now. They count, but they open nothing.

    The caller holds the rule's lock.
    """
    assert stored.index_after is not None
    since, globs = tx.now - LOOK_BACK, event_globs(stored.rule)
    batch = events.of_types(tx, globs, since, stored.index_after, BATCH, routed=True)
    results = ((event, result) for event in batch for result in match_if_granted(rt, stored, event))
    matches.add(tx, [(stored.name, event, result) for event, result in results if isinstance(result, Match)])
    if len(batch) == BATCH:
        tx.wake(Work.OPEN)
        return rules.update(tx, stored.name, index_after=batch[-1].serial)
    reconsider_rule(tx, stored.name)
    return rules.update(tx, stored.name, index_after=None)
