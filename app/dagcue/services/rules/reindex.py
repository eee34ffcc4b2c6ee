"""Matches stored events to a rule that is new or has changed. The rule's checks wait until that is done.

These events count for the rule's conditions, but open no decision. Events that are still to be routed are
matched too, because a router may be about to store them as it saw the rules before the edit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import structlog

from dagcue.core.access import matches_any
from dagcue.core.event import LOOK_BACK, Event
from dagcue.core.rules.matching import Match, event_globs, matchers
from dagcue.core.rules.stored import StoredRule
from dagcue.core.rules.subscribers import EventIndex
from dagcue.services.events.event_inputs import match_safely
from dagcue.services.rules.follow_up_progress import FAILED, store_progress
from dagcue.services.runtime.batches import try_alone, write_or_split
from dagcue.services.runtime.runtime import Runtime
from dagcue.services.runtime.turns import Turns
from dagcue.store import decisions, events, follow_ups, matches, rules
from dagcue.store.database import Transaction
from dagcue.store.follow_ups import INDEXING, FollowUp, Kind
from dagcue.store.wakeups import Work

log = structlog.get_logger()

# The most events that are read for a rule at a time, and the most rules and matches in one transaction.
BATCH = 500
_MAX_RULES = 100
_MAX_MATCHES = 2000


@dataclass
class _Progress:
    """One step of one follow-up, worked out but not stored."""

    follow_up: FollowUp
    stored: StoredRule
    # The serial to go on after, None if no event is left, or `FAILED`.
    cursor: Any = None
    serials: list[int] = field(default_factory=list)
    found: list[tuple[str, Event, Match]] = field(default_factory=list)


def reindex(rt: Runtime, turns: Turns) -> bool:
    """Matches a batch of stored events for the team whose turn it is. Returns whether there was any to do."""
    with rt.db.read() as tx:
        teams = follow_ups.teams_due(tx, INDEXING)
        due = follow_ups.due(tx, INDEXING, _MAX_RULES, turns.take(teams), None) if teams else []
    reindex_batch(rt, due)
    return bool(due)


def reindex_batch(rt: Runtime, due: Sequence[FollowUp]) -> None:
    """Advances those follow-ups, in order, as far as one slice of time allows."""
    if due:
        with rt.db.read() as tx:
            steps = _match(rt, tx, due)
        write_or_split(rt, "reindex", partial(_store, rt, steps))


def _match(rt: Runtime, tx: Transaction, due: Sequence[FollowUp]) -> list[_Progress]:
    stored = rules.named(tx, (each.rule for each in due))
    # Rules that were saved together often want the same events.
    read = cache(
        lambda globs, after: EventIndex(events.of_types(tx, globs, tx.now - LOOK_BACK, after, BATCH))
    )
    is_late = rt.pacing.countdown(rt.pacing.slice_seconds / 2)
    room = rt.pacing.limit("reindex", _MAX_MATCHES)
    steps = []
    for each in due:
        step = _Progress(each, stored[each.rule])
        steps.append(step)
        try:
            globs = frozenset(event_globs(step.stored.rule))
        except Exception:
            log.exception("reindex_failed", rule=each.rule)
            step.cursor = FAILED
            continue
        batch = read(globs, each.cursor)
        granted = rt.catalog.team(each.team).events if each.detail is None else each.detail
        wanted = batch.wanted_by(step.stored.rule)
        for event in wanted:
            if matches_any(event.type, granted):
                step.serials.append(event.serial)
                results = match_safely(step.stored, event)
                step.found += [(each.rule, event, one) for one in results if isinstance(one, Match)]
            if event is not wanted[-1] and (len(step.found) >= room or is_late()):
                step.cursor = event.serial
                return steps
        step.cursor = batch.events[-1].serial if len(batch.events) == BATCH else None
        room -= len(step.found)
        if room <= 0 or is_late():
            break
    return steps


def _store(rt: Runtime, steps: Sequence[_Progress], tx: Transaction, singly: bool) -> None:
    stored = rules.named(tx, (each.stored.name for each in steps), lock=True)
    pending = [each for each in follow_ups.of_rules(tx, stored) if each.kind in INDEXING]
    # Any other was advanced by another worker, or its rule was edited, while it was being matched.
    valid = [
        each
        for each in steps
        if each.follow_up in pending and each.stored.edition == stored[each.stored.name].edition
    ]
    with rt.pacing.batch("reindex", _MAX_MATCHES) as batch:
        if singly:
            for each in valid:
                if not try_alone(tx, "reindex", partial(_store_matches, tx, [each])):
                    each.cursor = FAILED
        else:
            _store_matches(tx, valid)
        batch.done = sum(len(each.found) for each in valid)
    store_progress(rt, tx, [(each.follow_up, each.cursor) for each in valid], stored)
    finished = [each.follow_up for each in valid if each.cursor is None]
    unfinished = {each.rule for each in pending if each not in finished}
    _resume_checks(tx, [stored[name] for name in {each.rule for each in finished} - unfinished])


def _store_matches(tx: Transaction, steps: Sequence[_Progress]) -> None:
    for each in steps:
        if each.follow_up.kind is Kind.REPLACE and each.serials:
            matches.remove_misplaced(
                tx, each.stored.name, matchers(each.stored.rule), each.serials, each.found
            )
    matches.add(tx, [one for each in steps for one in each.found])


def _resume_checks(tx: Transaction, done: Sequence[StoredRule]) -> None:
    """Marks rules as wholly indexed, and has the decisions that waited for that checked again."""
    rules.end_indexing(tx, [each.name for each in done])
    waking = decisions.rules_with_unlaunched(tx, [each.name for each in done])
    new = [FollowUp(each.name, each.team, Kind.RECONSIDER, None, None, tx.now) for each in done]
    follow_ups.add(tx, [each for each in new if each.rule in waking])
    if waking:
        tx.wake(Work.FOLLOW_UP)
