"""Step 3 of 8 from an event to a run: opens, wakes or corrects the decision that an input is for.

Before it, `events.route` has matched an event or an upstream outcome to a rule and a partition. If the
partition has no decision, the input may open one. A waiting decision is made due. For one that has stopped
waiting, the input is late and the rule's `corrections` apply. After it, `decisions.check` evaluates the
decisions that are due.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from dagcue.core.conditions.evidence import flatten
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.opening import Opening, apply_late_input
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import OpenedBy, State
from dagcue.core.time.instant import MICROSECOND
from dagcue.core.time.partition import Partition
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.decisions.transitions import check_now, open_all, save
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions
from dagcue.store.database import Transaction


@dataclass(frozen=True)
class Input:
    """An event or an upstream outcome, as it concerns one partition of one rule."""

    rule: str
    partition: Partition
    # How messages name it, as in "the event orders.loaded 17".
    description: str
    at: datetime
    opened_by: OpenedBy
    # Whether it may open the partition's first decision.
    opens: bool
    # This is False for input that only calls for another check, such as an upstream failure.
    counts: bool = True
    # Identifies an upstream success, which a check may have read before this input arrives.
    outcome_id: str | None = None


def apply_inputs(
    rt: Runtime, tx: Transaction, inputs: Sequence[Input], stored: Mapping[str, StoredRule]
) -> None:
    """Opens, wakes or corrects the latest decision of each input's partition.

    `stored` holds their rules, which the caller has locked.
    """
    grouped: dict[tuple[str, str], list[Input]] = defaultdict(list)
    for item in inputs:
        grouped[item.rule, item.partition.key].append(item)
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
            new += _open_first(rule, items, tx.now, len(new))
            continue
        before = decided.get(latest[key][0])
        if before is None:
            # It is waiting, and has been woken above.
            continue
        if rule.zone_changes:
            # The same date has other hours in each zone, and a decision takes only the input of its own.
            items = [item for item in items if item.partition == before.partition]
        late = _first_unseen(before, items)
        if late is None:
            continue
        after = apply_late_input(before, rule.rule, late.description, tx.now)
        if after.ended and after.next_attempt_by is OpenedBy.CORRECTION and after is not before:
            # The rerun opens at once, so that a downstream rule which gets the same correction waits for it.
            after, following = Opening.of(rule, tx.now).owed_attempt(after)
            new.append(following)
        if after is not before:
            changes.append((before, after))
            late_inputs[before.id] = late.description
    save(rt, tx, changes, Preloaded(stored, late_inputs))
    open_all(rt, tx, new, Preloaded(stored))


def _open_first(rule: StoredRule, items: Sequence[Input], now: datetime, position: int) -> list[Decision]:
    """Returns the decision that the first eligible input opens, as a list of one, or else an empty list.

    Input from before the rule was created opens nothing. `position` counts the batch's earlier new decisions.
    """
    for item in items:
        if item.opens and item.counts and item.at >= rule.created_at:
            decision = Opening.of(rule, now).first(
                item.partition, item.opened_by, f"Opened by {item.description}."
            )
            if item.partition.start:
                return [decision]
            # A key has no start to sort by, so keys keep the order in which they came. Each event has a time
            # of its own, but upstream outcomes may share one.
            is_event = item.opened_by is OpenedBy.EVENT
            return [replace(decision, sequence_at=item.at if is_event else now + position * MICROSECOND)]
    return []


def _first_unseen(decision: Decision, items: Sequence[Input]) -> Input | None:
    """Returns the first input that counts and is not already in the decision's evidence."""
    seen = {outcome_id for evidence in flatten(decision.evidence) for outcome_id in evidence.seen}
    return next((item for item in items if item.counts and item.outcome_id not in seen), None)
