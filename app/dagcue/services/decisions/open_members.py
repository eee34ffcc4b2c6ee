"""Reads the list of a partition's members, and opens a decision for each, a batch at a time.

The whole list is checked and stored before the first member opens, so a bad list opens nothing, and a crash
leaves nothing half done for long. Any worker may read a list: the first answer to be stored fixes it.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

from dagcue.core.alerts.member_lists import list_alerts, list_incident_ends
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.conditions.sql import ListRows
from dagcue.core.decisions.decision import Decision, Key
from dagcue.core.decisions.member_list import InvalidList, ListState, MemberList, listed_members
from dagcue.core.decisions.opening import Opening
from dagcue.core.member import Member
from dagcue.core.rules.stored import StoredRule
from dagcue.services.alerts.create import end_incidents, raise_alerts
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.alerts.rule_faults import WILL_RETRY, report_item_fault
from dagcue.services.decisions.transitions import open_all
from dagcue.services.runtime.batches import try_alone, write_or_split
from dagcue.services.runtime.runtime import Runtime
from dagcue.services.runtime.turns import Turns
from dagcue.store import decisions, member_lists, rules, signals
from dagcue.store.database import Transaction
from dagcue.store.signals import Signal
from dagcue.store.wakeups import Work

# The most members that one transaction opens.
BATCH = 1000
# Under `order: sequential`, a list waits for the earlier ones. They wake it, and this is the fallback.
_RECHECK_ORDER = timedelta(seconds=30)

# A list's members, or why they could not be had.
_Listed = Sequence[Member] | Unreadable


@dataclass(frozen=True)
class _Reading:
    """A read of a list's source that is under way."""

    listed: MemberList
    stored: StoredRule
    future: Future[Any]


class MemberOpener:
    """The worker's step for lists of members."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._turns = Turns()
        self._readings: dict[int, _Reading] = {}

    @property
    def in_flight(self) -> int:
        return len(self._readings)

    def step(self) -> bool:
        """Stores a list that has been read or, failing that, advances one that is due."""
        if answered := next((each for each in self._readings.values() if each.future.done()), None):
            del self._readings[answered.listed.id]
            # The rows are checked here, because that takes a while and needs no lock.
            members = listed_members(answered.stored.rule, answered.future.result())
            self._change(answered.listed, partial(self._store_reading, answered, members))
            return True
        with self._rt.db.read() as tx:
            teams = member_lists.teams_due(tx)
            due = member_lists.first_due(tx, self._turns.take(teams)) if teams else None
        if due:
            self._change(due, self._advance)
        return due is not None

    def _change(
        self, seen: MemberList, change: Callable[[Transaction, MemberList, StoredRule], None]
    ) -> None:
        """Calls `change` with the list and its rule, under the rule's lock. A list that raises is put off."""

        def attempt(tx: Transaction, has_raised: bool) -> None:
            stored = rules.named(tx, [seen.rule], lock=True)[seen.rule]
            listed = member_lists.of_partitions(tx, seen.rule, [seen.partition.key]).get(seen.partition.key)
            if listed is None or not listed.is_pending:
                return
            if not has_raised:
                change(tx, listed, stored)
            elif not try_alone(tx, "open_members", partial(change, tx, listed, stored)):
                message = f"The members of {listed.partition.key} could not be opened. {WILL_RETRY}"
                due_at = report_item_fault(self._rt, tx, listed.rule, "open_members", message)
                member_lists.put(tx, replace(listed, due_at=due_at))

        write_or_split(self._rt, "open_members", attempt)

    def _advance(self, tx: Transaction, listed: MemberList, stored: StoredRule) -> None:
        rule = stored.rule
        if listed.due_at is None or listed.due_at > tx.now:
            return
        if stored.deleted_at:
            member_lists.remove(tx, [listed.id])
        elif listed.state is ListState.OPENING:
            self._open_some(tx, listed, stored)
        elif rule.for_each is None or not rule.for_each.is_listed:
            self._open_without_list(tx, listed, stored)
        elif (read := rule.for_each.ask(rule.timeline, listed.partition)) is None:
            self._store_members(tx, listed, stored, listed_members(rule, None))
        elif error := self._grant_error(stored):
            self._store_members(tx, listed, stored, Unreadable(error))
        else:
            # If this worker dies, another reads the list once the lease is up.
            member_lists.put(tx, replace(listed, due_at=tx.now + self._rt.settings.lease))
            tx.after_commit.append(partial(self._start_reading, listed, stored, read))

    def _grant_error(self, stored: StoredRule) -> str | None:
        errors = dict(stored.rule.grant_errors(self._rt.catalog, stored.team))
        return errors.get("for_each.source")

    def _open_without_list(self, tx: Transaction, listed: MemberList, stored: StoredRule) -> None:
        """Drops a list that an edit has made needless. If the rule has no members, its partition opens."""
        member_lists.remove(tx, [listed.id])
        if not stored.rule.keys and not decisions.latest(tx, [Key(listed.rule, listed.partition.key)]):
            open_all(self._rt, tx, [listed.decision_for(Opening.of(stored, tx.now), None)])

    def _start_reading(self, listed: MemberList, stored: StoredRule, read: ListRows) -> None:
        if listed.id not in self._readings:
            future = self._rt.readers.submit([(read, listed.rule)])[read]
            self._readings[listed.id] = _Reading(listed, stored, future)
            future.add_done_callback(lambda _: self._rt.db.wakeups.send(Work.OPEN))

    def _store_reading(
        self, reading: _Reading, members: _Listed, tx: Transaction, listed: MemberList, stored: StoredRule
    ) -> None:
        if listed.state is not ListState.READING:
            return
        if stored.edition == reading.stored.edition:
            self._store_members(tx, listed, stored, members)
        else:
            member_lists.put(tx, replace(listed, due_at=tx.now))

    def _store_members(
        self, tx: Transaction, listed: MemberList, stored: StoredRule, members: _Listed
    ) -> None:
        """Fixes the list, or records why it cannot be fixed yet."""
        if isinstance(members, Unreadable):
            after = listed.after_failed_read(stored, members.cause, tx.now)
        else:
            after = listed.with_members(members, tx.now)
            member_lists.add_unopened(tx, listed.id, members)
        self._put(tx, after)
        drafts = list_alerts(after, tx.now, is_invalid=isinstance(members, InvalidList))
        raise_alerts(self._rt, tx, drafts, {stored.name: stored})
        end_incidents(self._rt, tx, list_incident_ends(after))

    def _open_some(self, tx: Transaction, listed: MemberList, stored: StoredRule) -> None:
        # A member's decision can wait only for an earlier one that exists.
        if stored.rule.is_sequential and member_lists.has_earlier_pending(tx, listed):
            self._put(tx, replace(listed, due_at=tx.now + _RECHECK_ORDER))
            return
        with self._rt.pacing.batch("open_members", BATCH) as batch:
            members, has_more = member_lists.take_unopened(tx, listed.id, batch.limit)
            # All members open as of one moment, so that they time out together and can share reads.
            opening = Opening.of(stored, listed.fixed_at or tx.now)
            _store_opened(self._rt, tx, stored, [listed.decision_for(opening, each) for each in members])
            batch.done = len(members)
        self._put(tx, replace(listed, due_at=tx.now) if has_more else listed.opened())

    def _put(self, tx: Transaction, listed: MemberList) -> None:
        """Stores a changed list. One that has come to an end wakes the roll-ups and the lists behind it."""
        member_lists.put(tx, listed)
        if not listed.is_pending:
            member_lists.wake(tx, listed.rule, ListState.OPENING)
            facts = {"partition": listed.partition.key, "success": None}
            signals.add(tx, [Signal("rule", listed.rule, tx.now, facts)])
        tx.wake(Work.OPEN, listed.due_at)


def _store_opened(rt: Runtime, tx: Transaction, stored: StoredRule, new: Sequence[Decision]) -> None:
    """Stores members' first decisions, except for those that a person or a backfill has opened already."""
    existing = decisions.latest(tx, [each.key for each in new])
    open_all(rt, tx, [each for each in new if each.key not in existing], Preloaded({stored.name: stored}))
