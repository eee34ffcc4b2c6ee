"""The second half of a round of routing: stores its matches, applies its inputs and keeps its leftovers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from dagcue.core.backoff import backoff
from dagcue.core.event import Event
from dagcue.core.rules.stored import StoredRule
from dagcue.core.time.instant import MICROSECOND
from dagcue.services.alerts.rule_faults import WILL_RETRY, clear_faults, report_fault
from dagcue.services.decisions.on_input import apply_inputs
from dagcue.services.decisions.router_backlog import queue_for
from dagcue.services.events.chunks import build_chunk, item_id
from dagcue.services.events.round import MAX_DECISIONS, Outcome, Round
from dagcue.services.runtime.batches import try_alone
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import backlog, events, matches, rules
from dagcue.store.backlog import Chunk, Origin
from dagcue.store.database import Transaction
from dagcue.store.wakeups import Work

_LONGEST_BACKOFF = timedelta(minutes=5)
_FAULT = f"Some events or upstream outcomes could not be given to this rule. {WILL_RETRY}"

# Says whether this transaction has claimed an item, given its chunk and its id. If not, another worker has.
IsClaimed = Callable[[Chunk, int], bool]
_ByRule = Mapping[str, Sequence[Outcome]]


def store_round(rt: Runtime, tx: Transaction, round_: Round, is_claimed: IsClaimed, singly: bool) -> None:
    """Stores the part of a round that this transaction has claimed.

    With `singly` it takes one rule at a time, and sets aside the input of any rule for which that raises.
    """
    with rt.pacing.batch("route", MAX_DECISIONS) as batch:
        outcomes = _keep(round_.outcomes, lambda each: is_claimed(each.chunk, item_id(each.item)))
        _store_misses(tx, outcomes, round_.rules)
        later = [
            *_leftover_chunks(round_, is_claimed, tx.now),
            *_store_inputs(rt, tx, _keep(outcomes, lambda each: each.changes_rule), round_.rules, singly),
        ]
        backlog.add(tx, [(queue_for(rt.catalog, chunk), chunk) for chunk in later])
        batch.done = round_.cost
    for chunk in later:
        tx.wake(Work.BACKLOG, chunk.due_at)
    # Checks that came due after these events were received have been waiting for them.
    tx.wake(Work.CHECK)


def _keep(outcomes: _ByRule, wanted: Callable[[Outcome], bool]) -> _ByRule:
    kept = {name: list(filter(wanted, found)) for name, found in outcomes.items()}
    return {name: found for name, found in kept.items() if found}


def _leftover_chunks(round_: Round, is_claimed: IsClaimed, now: datetime) -> Iterator[Chunk]:
    for each in round_.leftovers:
        if items := [item for item in each.items if is_claimed(each.of, item_id(item))]:
            chunk = build_chunk(each.of.team, each.of.origin, items, now)
            # What is left for one rule goes first, or such pieces would pile up behind the rest of the chunk.
            due_at = min(chunk.due_at, each.of.due_at - MICROSECOND) if each.only_rule else chunk.due_at
            yield replace(
                each.of,
                items=chunk.items,
                since=chunk.since,
                due_at=due_at,
                only_rule=each.only_rule,
                after_rule=each.after_rule,
            )


def _store_misses(tx: Transaction, outcomes: _ByRule, matched: Mapping[str, StoredRule]) -> None:
    misses = defaultdict(list)
    for name, found in outcomes.items():
        for each in found:
            for why in each.misses:
                misses[item_id(each.item)].append([name, matched[name].team, why])
    events.add_misses(tx, misses)


def _store_inputs(
    rt: Runtime, tx: Transaction, outcomes: _ByRule, matched: Mapping[str, StoredRule], singly: bool
) -> list[Chunk]:
    """Stores each rule's matches and applies its inputs. Returns chunks for what must be matched again."""
    current = rules.named(tx, outcomes, lock=True)
    ready, failed = {}, []
    again: list[Chunk] = []
    for name, found in outcomes.items():
        stored = current[name]
        if stored.deleted_at:
            continue
        if stored.edition != matched[name].edition:
            again += _chunks_for_rule(stored, found, tx.now)
        elif any(each.failed for each in found):
            failed.append(name)
        elif not singly:
            ready[name] = found
        elif not try_alone(tx, "route", partial(_apply, rt, tx, {name: found}, current)):
            failed.append(name)
    _apply(rt, tx, ready, current)
    for name in failed:
        report_fault(rt, tx, current[name], "route", _FAULT)
        again += [_put_off(each, tx.now) for each in _chunks_for_rule(current[name], outcomes[name], tx.now)]
    return again


def _apply(rt: Runtime, tx: Transaction, outcomes: _ByRule, stored: Mapping[str, StoredRule]) -> None:
    flat = [(name, each) for name, found in outcomes.items() for each in found]
    found = [
        (name, each.item, match)
        for name, each in flat
        if isinstance(each.item, Event)
        for match in each.matches
    ]
    matches.add(tx, found)
    apply_inputs(rt, tx, [one for _, each in flat for one in each.inputs], stored)
    clear_faults(tx, {name for name, each in flat if each.chunk.failures}, "route")


def _chunks_for_rule(stored: StoredRule, outcomes: Sequence[Outcome], now: datetime) -> Iterator[Chunk]:
    """Yields chunks that match the outcomes' items to that one rule again."""
    by_origin: dict[Origin, list[Outcome]] = defaultdict(list)
    for each in outcomes:
        by_origin[each.chunk.origin].append(each)
    for origin, found in by_origin.items():
        chunk = build_chunk(stored.team, origin, [each.item for each in found], now)
        yield replace(chunk, only_rule=stored.name, failures=max(each.chunk.failures for each in found))


def _put_off(chunk: Chunk, now: datetime) -> Chunk:
    failures = chunk.failures + 1
    return replace(chunk, failures=failures, due_at=now + backoff(failures, _LONGEST_BACKOFF))
