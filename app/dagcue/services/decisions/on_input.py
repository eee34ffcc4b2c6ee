"""What news of an input does to a partition's decision: it opens it, wakes it, or corrects it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from dagcue.core.conditions.evidence import flatten
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.opening import Opening, apply_late_input
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import OpenedBy, State
from dagcue.core.time.instant import MOMENT
from dagcue.core.time.partition import Partition
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.decisions.transitions import check_now, open_all, save
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions, rules
from dagcue.store.database import Transaction


@dataclass(frozen=True)
class Input:
    rule: str
    partition: Partition
    # In words: "the event orders.loaded 17".
    what: str
    at: datetime
    by: OpenedBy
    opens: bool
    # False for news that only calls for another look, such as an upstream failure.
    counts: bool = True
    # For an upstream success, which a check may have read before the news of it comes.
    outcome_id: str | None = None


def apply_inputs(rt: Runtime, tx: Transaction, news: Sequence[Input]) -> None:
    """The caller holds the routing lock."""
    grouped: dict[tuple[str, str], list[Input]] = defaultdict(list)
    for item in news:
        grouped[item.rule, item.partition.key].append(item)
    stored = rules.named(tx, (item.rule for item in news), lock=True)
    latest = decisions.lock_latest(tx, grouped)
    waiting = [row_id for row_id, state in latest.values() if state is State.WAITING]
    check_now(tx, waiting)
    decided = decisions.by_id(tx, (row_id for row_id, state in latest.values() if state is not State.WAITING))
    changes = []
    late_inputs: dict[int, str] = {}
    new: list[Decision] = []
    for key, items in grouped.items():
        rule = stored[key[0]]
        if key not in latest:
            new += _opened(rule, items, tx.now, len(new))
            continue
        before = decided.get(latest[key][0])
        late = _first_unseen(before, items) if before else None
        if before is None or late is None:
            continue
        after = apply_late_input(before, rule.rule, late.what, tx.now)
        if after.ended and after.next_attempt_by is OpenedBy.CORRECTION and after is not before:
            # At once, so that a rule further down which hears of the same correction waits for this one.
            after, following = Opening.of(rule, tx.now).owed_attempt(after)
            new.append(following)
        if after is not before:
            changes.append((before, after))
            late_inputs[before.id] = late.what
    save(rt, tx, changes, Preloaded(stored, late_inputs))
    open_all(rt, tx, new, Preloaded(stored))


def _opened(rule: StoredRule, items: Sequence[Input], now: datetime, place: int) -> list[Decision]:
    for item in items:
        if item.opens and item.counts and item.at >= rule.created_at:
            decision = Opening.of(rule, now).first(item.partition, item.by, f"Opened by {item.what}.")
            # Keys that open together keep the order in which they came.
            return [decision if item.partition.start else replace(decision, sequence_at=now + place * MOMENT)]
    return []


def _first_unseen(decision: Decision, items: Sequence[Input]) -> Input | None:
    seen = {outcome_id for evidence in flatten(decision.evidence) for outcome_id in evidence.seen}
    return next((item for item in items if item.counts and item.outcome_id not in seen), None)
