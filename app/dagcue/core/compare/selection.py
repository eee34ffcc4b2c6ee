"""Chooses which decisions and runs are compared, and counts those that are left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from dagcue.core.compare.pairing import Decided, Placed, pair
from dagcue.core.compare.window import NEAR, Window
from dagcue.core.member import NO_MEMBER
from dagcue.core.report.expected import Tenure
from dagcue.core.states import State


class LeftOut(StrEnum):
    # It was due before the rule existed, or while the rule was live.
    NOT_IN_SHADOW = "not_in_shadow"
    # A person forced or cancelled the decision, or started the run.
    BY_HAND = "by_hand"


class Pair(NamedTuple):
    """A decision and its run. One of the two may be missing."""

    decided: Decided | None
    placed: Placed | None


@dataclass(frozen=True)
class Scope:
    """What a comparison is about."""

    window: Window
    # The times in which the rule was in shadow, oldest first.
    shadow: Sequence[Tenure]
    member: str | None = None

    def in_shadow(self, at: datetime) -> bool:
        return any(each.start <= at <= each.end for each in self.shadow)


def select_pairs(
    scope: Scope, decided: Sequence[Decided], runs: Sequence[Placed]
) -> tuple[list[Pair], Counter[LeftOut]]:
    """Returns the pairs to compare, and how many are left out for each cause."""
    paired = pair(decided, runs)
    taken = set(paired.values())
    pairs = [Pair(each, paired.get(each)) for each in decided]
    pairs += [Pair(None, each) for each in runs if each not in taken and _is_covered(scope, each, decided)]
    causes = [_why_left_out(scope, each) for each in pairs]
    kept = [each for each, cause in zip(pairs, causes, strict=True) if cause is None]
    return kept, Counter(filter(None, causes))


def _is_covered(scope: Scope, placed: Placed, decided: Sequence[Decided]) -> bool:
    """Says whether the decision of a run that has none would be among those that were asked for."""
    if scope.member and placed.member not in (NO_MEMBER, scope.member):
        return False
    if placed.partition and placed.partition.start:
        return placed.partition.start in scope.window
    # A partition is often decided long after it begins. So this run may belong to one from before the window,
    # unless it came after the window's first decision.
    if scope.window.start and decided and placed.due_at < min(each.times[0] for each in decided) - NEAR:
        return False
    return placed.due_at in scope.window


def _why_left_out(scope: Scope, compared: Pair) -> LeftOut | None:
    decided, placed = compared
    if decided is None:
        assert placed is not None
        if not scope.in_shadow(placed.due_at):
            return LeftOut.NOT_IN_SHADOW
        return LeftOut.BY_HAND if placed.by_hand else None
    decision = decided.decision
    tick_at = decision.tick_at or decided.rule.timeline.tick_of(decision.partition)
    due_at = tick_at or (placed.due_at if placed else decision.opened_at)
    # A partition may be opened by hand ahead of its tick, and is then still to come.
    is_ahead = decision.opened_at < due_at
    if not decided.rule.shadow or not (is_ahead or scope.in_shadow(due_at)):
        return LeftOut.NOT_IN_SHADOW
    return LeftOut.BY_HAND if decision.forced or decision.state is State.CANCELLED else None
