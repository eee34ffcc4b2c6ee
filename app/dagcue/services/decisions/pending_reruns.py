"""Predicts whether a rule's success is about to be replaced, because a correction upstream will reach it.

A rerun that waits on that rule holds off meanwhile. Otherwise a rule that depends on the corrected one by
both a short and a long path would run once for each path.
"""

from collections.abc import Iterator
from datetime import timedelta

from dagcue.core.conditions.evidence import flatten
from dagcue.core.conditions.rule import Attempt, ReadAttempts, UpstreamRule, success_id
from dagcue.core.decisions.decision import Decision
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import OPEN
from dagcue.core.time.partition import PartitionError
from dagcue.store import decisions, earlier_decisions, rules
from dagcue.store.database import Transaction

# A success that has not reached its downstream rules after this long is assumed never to.
_MAX_ROUTING_DELAY = timedelta(minutes=1)


class PendingReruns:
    """Walks up the chain of upstream rules within one transaction, and caches what it finds."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._cache: dict[tuple[str, str], bool] = {}

    def will_rerun(self, stored: StoredRule, key: str) -> bool:
        """Says whether a correction upstream is going to rerun the rule's partition."""
        if (stored.name, key) not in self._cache:
            # This provisional answer ends the recursion if the rules lead back to the same partition.
            self._cache[stored.name, key] = False
            self._cache[stored.name, key] = self._predict(stored, key)
        return self._cache[stored.name, key]

    def _predict(self, stored: StoredRule, key: str) -> bool:
        policy, now = stored.rule.corrections, self._tx.now
        if policy.action != "rerun" or not any(use.kind == "rule" for use in stored.rule.uses):
            return False
        decision = decisions.latest(self._tx, [(stored.name, key)])[stored.name, key]
        if now > (decision.first_decided_at or now) + policy.window:
            return False
        seen = {outcome_id for evidence in flatten(decision.evidence) for outcome_id in evidence.seen}
        for upstream, upstream_key, attempt in self._upstream_attempts(stored, decision):
            if attempt.rerun_pending or (attempt.number > 1 and attempt.state in OPEN):
                return True
            if attempt.succeeded and attempt.ended_at:
                unseen = success_id(attempt.id, attempt.ended_at) not in seen
                being_routed = unseen and now - attempt.ended_at < _MAX_ROUTING_DELAY
                if being_routed or self.will_rerun(upstream, upstream_key):
                    return True
        return False

    def _upstream_attempts(
        self, stored: StoredRule, decision: Decision
    ) -> Iterator[tuple[StoredRule, str, Attempt]]:
        """Yields each upstream attempt that the decision waits on, with its rule and its partition key."""
        timeline = stored.rule.timeline
        for condition in stored.rule.named.values():
            if not isinstance(condition, UpstreamRule) or condition.rule == stored.name:
                continue
            if (upstream := rules.live(self._tx, condition.rule)) is None:
                continue
            try:
                reads = [
                    ReadAttempts(upstream.name, stored.team, condition.timeline_of_parts(timeline), part)
                    for part in condition.parts(timeline, decision.partition)
                ]
                keys = {key for read in reads for key in read.keys(upstream.rule.timeline)[0]}
            except PartitionError:
                continue
            for key, attempt in earlier_decisions.attempts(self._tx, upstream.name, keys).items():
                yield upstream, key, attempt
