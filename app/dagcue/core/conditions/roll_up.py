"""Rolls up the members of an upstream rule: counts those that are done, and says whether that is enough."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Any

from dagcue.core.conditions.attempts import (
    Attempt,
    Quorum,
    ReadAttempts,
    describe_state,
    is_awaited,
    last_ending,
    outcome_id,
)
from dagcue.core.conditions.evidence import Observation
from dagcue.core.errors import quoted
from dagcue.core.fields import parse_number
from dagcue.core.numbers import exact
from dagcue.core.states import State
from dagcue.core.text import pluralise
from dagcue.core.time.duration import format_duration

# How many of the members that it lacks a roll-up names in its message.
MOST_NAMED = 5
# The most upstream decisions that one roll-up reads, as when it spans both hours and members.
MAX_DECISIONS = 50_000


@dataclass(frozen=True)
class MemberOutcome:
    """How one upstream member stands, over all the partitions that the roll-up spans."""

    member: str
    # What keeps it from counting, such as `waiting` or `failed`. It is None if the member counts.
    obstacle: str | None
    is_open: bool
    # The attempts by which it counts.
    counted: tuple[Attempt, ...] = ()


@dataclass(frozen=True)
class MemberRollUp:
    """The members of an upstream rule that one decision waits on."""

    total: int
    counted: int
    # Every member or, if the read asked only for counts, the first few that are lacking.
    outcomes: tuple[MemberOutcome, ...]
    # Why the members are not all known, such as that their list could not be read.
    incomplete: str | None = None
    # If it has only counts because its grace is still running, this is when that ends.
    grace_ends_at: datetime | None = None
    # Without a list, `total` is only the number of members so far.
    is_listed: bool = True
    # How many members have ended in a state of `fail_on`, and when the last of them did.
    failed: int = 0
    failed_at: datetime | None = None


def parse_quorum(value: Any) -> Quorum:
    """Parses a whole number or a percentage, or raises ValueError."""
    text = value.strip() if isinstance(value, str) else ""
    is_percentage = text.endswith(("%", "％"))
    try:
        amount = parse_number(text[:-1] if is_percentage else value)
    except ValueError:
        amount = -1
    if not (0 <= amount <= 100 if is_percentage else amount >= 0 and amount == int(amount)):
        raise ValueError(f"{quoted(value)} is not a whole number, or a percentage from 0% to 100%.")
    return Quorum(amount, is_percentage)


def members_needed(quorum: Quorum, total: int) -> int:
    """Returns how many of `total` members make the quorum. A percentage is rounded up."""
    if quorum.is_percentage:
        return math.ceil(Fraction(exact(quorum.amount)) * total / 100)
    return int(quorum.amount)


def member_outcome(
    member: str, attempts: Sequence[Attempt], states: Collection[State], *, is_finer: bool
) -> MemberOutcome:
    """Judges a member by its latest attempt in each partition that it belongs to."""
    is_open = any(each.is_open for each in attempts)
    awaited = [each for each in attempts if is_awaited(each, states, is_finer=is_finer)]
    counted = tuple(each for each in attempts if each.counts(states))
    if awaited or not counted:
        return MemberOutcome(member, describe_state((awaited or attempts)[0]), is_open)
    return MemberOutcome(member, None, is_open, counted)


def roll_up(
    by_member: Mapping[str, Sequence[Attempt]], states: Collection[State], *, is_finer: bool
) -> MemberRollUp:
    """Builds the roll-up of every member, given the latest attempts of each."""
    outcomes = tuple(
        member_outcome(member, by_member[member], states, is_finer=is_finer) for member in sorted(by_member)
    )
    return MemberRollUp(len(outcomes), sum(each.obstacle is None for each in outcomes), outcomes)


def failure_times(
    by_member: Mapping[str, Sequence[Attempt]], read: ReadAttempts, *, is_finer: bool
) -> list[datetime]:
    """Returns a time for each member that cannot count, because it has ended in a state of `fail_on`."""
    times = []
    for attempts in by_member.values():
        if member_outcome("", attempts, read.states, is_finer=is_finer).obstacle:
            awaited = [each for each in attempts if is_awaited(each, read.states, is_finer=is_finer)]
            times.append(last_ending(awaited or attempts, read.fail_on))
    return list(filter(None, times))


def observe_roll_up(
    answer: MemberRollUp, subject: str, quorum: Quorum, grace: timedelta | None, now: datetime
) -> Observation:
    """Returns the number of members that count, and whether the roll-up may go on with those.

    `subject` completes "3 of 4 members of ...". `grace` is None if there is none, or no time is left for it.
    """
    lacking = [each for each in answer.outcomes if each.obstacle]
    done = [each for each in answer.outcomes if not each.obstacle]
    counted = [attempt for each in done for attempt in each.counted]
    seen = Observation(
        answer.counted,
        f"{answer.counted:,} of {pluralise(answer.total, 'member')} of {subject}",
        {"members": [each.member for each in done], "missing": [each.member for each in lacking]},
        tuple(outcome_id(each.id, each.ended_at) for each in counted),
        lacking=tuple(each.member for each in lacking),
        passes=False,
    )
    if answer.incomplete:
        # Whoever else turns out to be listed, one failure is too many if all are needed.
        failed_at = answer.failed_at if quorum == Quorum() else None
        note = f"{answer.incomplete}; {pluralise(answer.failed, 'member')} cannot count"
        return replace(seen, note=note if failed_at else answer.incomplete, failed_at=failed_at)
    needed, named = members_needed(quorum, answer.total), _name_some(lacking, answer.total - answer.counted)
    if answer.counted < needed:
        wanted = "all" if needed == answer.total else f"{needed:,}"
        note = f"{seen.note}, needs {wanted}{named and f'; lacks {named}'}"
        # Without a list, members that are still to come could make up a number.
        is_out_of_reach = answer.total - answer.failed < needed and (answer.is_listed or quorum.is_percentage)
        return replace(seen, note=note, failed_at=answer.failed_at if is_out_of_reach else None)
    if grace and (answer.grace_ends_at or any(each.is_open for each in lacking)):
        ends_at = answer.grace_ends_at or _reached_at(done, needed, now) + grace
        # Counts alone never pass, because the run needs the members' names.
        if now < ends_at or answer.grace_ends_at:
            note = f"{seen.note}, which is enough; waiting up to {format_duration(grace)} for {named}"
            return replace(seen, note=note, look_again_at=ends_at)
    return replace(seen, note=f"{seen.note}{named and f', without {named}'}", passes=True)


def _reached_at(done: Sequence[MemberOutcome], needed: int, now: datetime) -> datetime:
    """Returns when the member that made up the quorum ended. With a quorum of none, the first one counts."""
    times = sorted(max(attempt.ended_at or now for attempt in each.counted) for each in done)
    return times[max(needed, 1) - 1] if times else now


def _name_some(lacking: Sequence[MemberOutcome], count: int) -> str:
    named = ", ".join(f"{each.member} ({each.obstacle})" for each in lacking[:MOST_NAMED])
    return f"{named} and {count - MOST_NAMED:,} more" if count > MOST_NAMED else named
