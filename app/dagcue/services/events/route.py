"""Step 2 of 8 from an event to a run: matches stored events to the rules that wait on them.

Before it, `events.ingest` has stored the events. This step stores each match, which is what a check of an
`event` condition later counts. After it, in the same transaction, `decisions.on_input` opens or wakes the
decisions that the matches are for.

The module also matches older events to a rule that is new or has changed.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from datetime import timedelta

import structlog

from dagcue.core.access import matches_any
from dagcue.core.event import Event
from dagcue.core.rules.matching import Match, NonMatch, event_globs, event_topics, match_event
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
# Events that were received up to this long before a rule was saved still count for it.
LOOK_BACK = timedelta(days=30)
# An event keeps at most this many reasons why rules did not match it.
MAX_MISSES = 20
# One event may feed thousands of rules. A batch ends early at this many, to keep its transaction short.
MAX_MATCHES = 2000


def route_events(rt: Runtime) -> bool:
    """Matches a batch of new events to rules, and opens or wakes the decisions that they are for.

    Returns whether more may be waiting.
    """
    with rt.db.write(Lock.ROUTING, shared=True, queue=True) as tx:
        batch = events.take_unrouted(tx, BATCH)
        if not batch:
            return False
        found, remaining = _match_all(rt, tx, batch)
        events.put_back(tx, [event.serial for event in remaining])
        matches.add(tx, found)
        apply_inputs(rt, tx, [_to_input(*each) for each in found])
        # Checks that came due after these events were received have been waiting for this batch.
        tx.wake(Work.CHECK)
    return len(batch) == BATCH or bool(remaining)


def _match_all(
    rt: Runtime, tx: Transaction, batch: list[Event]
) -> tuple[list[tuple[str, Event, Match]], list[Event]]:
    """Matches events to their subscribers until `MAX_MATCHES` is reached, and stores why any rule missed.

    Returns each match with its rule's name and its event, and the events that are left for the next batch.
    """
    topics = {event_type: event_topics(event_type) for event_type in {event.type for event in batch}}
    subscribers = rules.subscribers(tx, "event", (topic for each in topics.values() for topic in each))
    found: list[tuple[str, Event, Match]] = []
    misses: dict[int, list[list[str]]] = defaultdict(list)
    remaining = deque(batch)
    while remaining and len(found) < MAX_MATCHES:
        event = remaining.popleft()
        candidates = {rule.name: rule for topic in topics[event.type] for rule in subscribers.get(topic, ())}
        for rule in candidates.values():
            for result in match_if_granted(rt, rule, event):
                if isinstance(result, Match):
                    found.append((rule.name, event, result))
                elif len(misses[event.serial]) < MAX_MISSES:
                    misses[event.serial].append([rule.name, rule.team, result.why])
    events.note_misses(tx, misses)
    return found, list(remaining)


def match_if_granted(rt: Runtime, stored: StoredRule, event: Event) -> Iterator[Match | NonMatch]:
    """Matches an event to a rule, unless the rule's team is not granted the event's type.

    A bug in matching is logged and counts as a miss, so that it cannot block the events behind this one.
    """
    if not matches_any(event.type, rt.catalog.team(stored.team).events):
        return
    try:
        yield from match_event(stored.rule, event)
    except Exception:
        log.exception("match_failed", rule=stored.name, serial=event.serial)
        yield NonMatch("dagcue could not match it; its log says why")


def _to_input(rule: str, event: Event, match: Match) -> Input:
    description = f"the event {event.type} {event.id}"
    return Input(rule, match.feeds, description, event.received_at, OpenedBy.EVENT, match.opens)


def index_stored_events(rt: Runtime) -> bool:
    """Matches one batch of older events to a rule that needs it. Returns whether there was such a rule."""
    with rt.db.write() as tx:
        stored = rules.claim_indexing(tx)
        if stored:
            index_batch(rt, tx, stored)
    return stored is not None


def index_batch(rt: Runtime, tx: Transaction, stored: StoredRule) -> StoredRule:
    """Matches a batch of the events that were routed before the rule was saved, and returns the updated rule.

    These events count for the rule's conditions, but open no decision. After the last batch, its waiting
    decisions are checked again. The caller holds the rule's lock.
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
