"""Shows what an edit would do before it is saved, both to past partitions and to the waiting decisions."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dagcue.core.access import Actor
from dagcue.core.decisions.decision import Decision, Key
from dagcue.core.errors import Invalid
from dagcue.core.member import NO_MEMBER
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import State
from dagcue.core.time.partition import Partition
from dagcue.services.actions import dry_run
from dagcue.services.actions.dry_run import Backtest, Replay
from dagcue.services.actions.members import named_member
from dagcue.services.rules.edit import visible_rule
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import member_standings, today
from dagcue.store.database import Transaction

MAX_PAST = 45
# The limit is low because each waiting decision takes a dry run, which reads the real sources.
MAX_WAITING = 12
_CONCURRENT_DRY_RUNS = 4


@dataclass(frozen=True)
class EditPreview:
    """The effect of an edit. `waiting` holds only the newest of the `waiting_total` decisions."""

    # The decided partitions, oldest first. It is None if they are keys, which cannot be replayed.
    past: list[Replay] | None
    # The same partitions under the rule as it is saved now, by key.
    current: dict[Key, Replay]
    # Each waiting decision, with what it would become.
    waiting: list[tuple[Decision, Decision]]
    waiting_total: int
    paused: bool
    # With `for_each`, the number of members that `past` had no room for.
    members_left_out: int = 0
    # The id of the member that it is limited to, if any.
    member: str = NO_MEMBER
    # Whether the edited rule is a gate, which succeeds where another would launch.
    is_gate: bool = False

    @property
    def differing(self) -> list[tuple[Replay, Replay]]:
        """The partitions that only one of the two rules launches, as replayed with and without the edit.

        What really happened is no measure of the edit, because it also reflects earlier versions.
        """
        return [(edited, current) for edited, current in self._pairs if edited.launches != current.launches]

    @property
    def unknown(self) -> int:
        return len(self.past or ()) - len(self._pairs)

    @property
    def _pairs(self) -> list[tuple[Replay, Replay]]:
        """Both replays of each partition for which both have an outcome."""
        return [
            (edited, current)
            for edited in self.past or ()
            if (current := self.current.get(edited.decision.key))
            and dry_run.UNKNOWN not in (edited.proposed, current.proposed)
        ]

    @property
    def launching(self) -> int:
        return sum(after.is_past_conditions for _, after in self.waiting)


def preview_edit(rt: Runtime, actor: Actor, name: str, document: Any, member: Any = None) -> EditPreview:
    """Replays recent partitions with and without the edit, and dry-runs it on the newest waiting ones.

    With a member, it does both for that member alone.
    """
    with rt.db.read() as tx:
        stored = visible_rule(tx, actor, name)
        only = NO_MEMBER if member is None else named_member(stored.rule, member).id
        decided = _recent_partitions(tx, stored)
        total = today.count(tx, today.waiting_of(name, only), None)
        waiting = today.newest(tx, today.waiting_of(name, only), None, MAX_WAITING)
    replayed = None if stored.rule.timeline.grain == "key" else _replay(rt, actor, document, decided, member)
    past, left_out = (replayed.items, replayed.members_left_out) if replayed else (None, 0)
    current = {}
    if past:
        # The saved rule may no longer be valid, as when it has lost a grant. Nothing is then compared.
        with suppress(Invalid):
            as_saved = _replay(rt, actor, stored.fields, decided, member)
            current = {each.decision.key: each for each in as_saved.items}
    with rt.gateways.executor("edit-preview", _CONCURRENT_DRY_RUNS) as pool:
        after = pool.map(
            lambda each: dry_run.dry_run(rt, actor, document, each.partition.key, each.member), waiting
        )
        outcomes = list(zip(waiting, after, strict=True))
    paused, is_gate = stored.paused_at is not None, "launch" not in document
    return EditPreview(past, current, outcomes, total, paused, left_out, only, is_gate)


def _recent_partitions(tx: Transaction, stored: StoredRule) -> list[Partition]:
    if stored.rule.keys:
        return member_standings.newest_partitions(tx, stored.name, MAX_PAST)
    return [
        each.partition for each in today.recent(tx, stored.name, MAX_PAST) if each.state is not State.WAITING
    ]


def _replay(rt: Runtime, actor: Actor, document: Any, decided: list[Partition], member: Any) -> Backtest:
    """Backtests the document over the range of the decided partitions, and keeps those that were decided."""
    spans = [(each.key, each.start, each.end) for each in decided]
    dated = [(key, start, end - start) for key, start, end in spans if start and end]
    if not dated:
        return Backtest([], 0)
    # A backtest takes a whole range, so a stray old partition must not stretch it past the limit.
    last, newest, _ = dated[-1]
    shortest = min(length for _, _, length in dated)
    first = next(key for key, start, _ in dated if (newest - start) / shortest < dry_run.MAX_BACKTEST * 0.9)
    replays = dry_run.backtest(rt, actor, document, first, last, live=False, member=member)
    kept = [each for each in replays.items if each.actual and each.actual.state is not State.WAITING]
    return Backtest(kept, replays.members_left_out)
