"""Answers the read of a `rule` condition that rolls up the members of its upstream."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from dagcue.core.conditions.attempts import ReadAttempts
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.conditions.roll_up import (
    MAX_DECISIONS,
    MOST_NAMED,
    MemberRollUp,
    failure_times,
    member_outcome,
    members_needed,
    roll_up,
)
from dagcue.core.decisions.member_list import ListState
from dagcue.core.member import Selector
from dagcue.core.rules.rule import Rule
from dagcue.store import member_decisions, member_lists
from dagcue.store.database import Transaction


def read_roll_up(tx: Transaction, read: ReadAttempts, upstream: Rule) -> MemberRollUp | Unreadable:
    """Returns how the upstream's members stand. It raises PartitionError if the partitions do not align.

    Every member that ends wakes the roll-up, so for as long as it must go on waiting it gets only counts.
    """
    keys, is_finer = read.keys(upstream.timeline)
    selector = read.selector(upstream.keys)
    # The lists are read first. A list that is open then has all its decisions in the queries below.
    is_listed = upstream.lists_members
    incomplete = _why_incomplete(tx, upstream, keys) if is_listed else None
    if read.quorum and not is_finer:
        total, counted = member_decisions.count_members(tx, read.rule, keys[0], selector, read.states)
        needed = members_needed(read.quorum, total)
        is_short = incomplete or counted < needed
        grace_ends_at = None if is_short else _running_grace(tx, read, keys[0], selector, needed)
        if is_short or grace_ends_at:
            lacking = member_decisions.first_lacking(
                tx, read.rule, keys[0], selector, read.states, MOST_NAMED
            )
            outcomes = (
                member_outcome(name, [each], read.states, is_finer=False) for name, each in lacking.items()
            )
            failed = _count_failed(tx, read, keys[0], selector)
            return MemberRollUp(
                total, counted, tuple(outcomes), incomplete, grace_ends_at, is_listed, *failed
            )
    by_member = member_decisions.attempts_by_member(tx, read.rule, keys, selector, MAX_DECISIONS + 1)
    if sum(map(len, by_member.values())) > MAX_DECISIONS:
        return Unreadable(f"{read.rule} has over {MAX_DECISIONS:,} decisions to roll up. Do it in two steps")
    if not by_member:
        incomplete = incomplete or f"{read.rule} has no such member for {read.partition.key} yet"
    rolled_up = roll_up(by_member, read.states, is_finer=is_finer)
    times = failure_times(by_member, read, is_finer=is_finer) if read.fail_on else []
    rolled_up = replace(rolled_up, failed=len(times), failed_at=max(times, default=None))
    return replace(rolled_up, incomplete=incomplete, is_listed=is_listed)


def _count_failed(
    tx: Transaction, read: ReadAttempts, key: str, selector: Selector
) -> tuple[int, datetime | None]:
    """Returns how many members have ended in a state of `fail_on`, and when the last of them did."""
    members = read.rule, key, selector, read.fail_on
    count = member_decisions.count_members(tx, *members)[1] if read.fail_on else 0
    return count, member_decisions.nth_ending(tx, *members, count) if count else None


def _running_grace(
    tx: Transaction, read: ReadAttempts, key: str, selector: Selector, needed: int
) -> datetime | None:
    """Returns when the grace of a roll-up that has its quorum ends, if it is still waiting for members."""
    if not read.grace or not member_decisions.any_open(tx, read.rule, key, selector):
        return None
    reached_at = member_decisions.nth_ending(tx, read.rule, key, selector, read.states, max(needed, 1))
    return reached_at + read.grace if reached_at and tx.now < reached_at + read.grace else None


def _why_incomplete(tx: Transaction, upstream: Rule, keys: Sequence[str]) -> str | None:
    """Says why the members of those partitions are not all known, if they are not."""
    lists = member_lists.of_partitions(tx, upstream.name, keys)
    for key in keys:
        if key not in lists:
            return f"{upstream.name} has not opened {key} yet"
        if lists[key].state is not ListState.OPEN:
            return f"{upstream.name} has not opened {key}. {lists[key].message.rstrip('.')}"
    return None
