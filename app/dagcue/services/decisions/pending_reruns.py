"""Whether a rule's success is about to be replaced, because a correction is on its way down to it.

A rerun that waits on that rule holds off meanwhile. Otherwise a rule with a short and a long path from the
corrected one would run once for each.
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

# A success that has not reached the rules below it after this long is not going to.
_IN_TRANSIT = timedelta(minutes=1)


class PendingReruns:
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._known: dict[tuple[str, str], bool] = {}

    def will_rerun(self, stored: StoredRule, key: str) -> bool:
        if (stored.name, key) not in self._known:
            self._known[stored.name, key] = False
            self._known[stored.name, key] = self._will_rerun(stored, key)
        return self._known[stored.name, key]

    def _will_rerun(self, stored: StoredRule, key: str) -> bool:
        policy, now = stored.rule.corrections, self._tx.now
        if policy.action != "rerun" or not any(use.kind == "rule" for use in stored.rule.uses):
            return False
        decision = decisions.latest(self._tx, [(stored.name, key)])[stored.name, key]
        if now > (decision.first_decided_at or now) + policy.window:
            return False
        seen = {outcome_id for evidence in flatten(decision.evidence) for outcome_id in evidence.seen}
        for upstream, its_key, attempt in self._inputs(stored, decision):
            if attempt.rerun_pending or (attempt.number > 1 and attempt.state in OPEN):
                return True
            if attempt.succeeded and attempt.ended_at:
                unseen = success_id(attempt.id, attempt.ended_at) not in seen
                if (unseen and now - attempt.ended_at < _IN_TRANSIT) or self.will_rerun(upstream, its_key):
                    return True
        return False

    def _inputs(self, stored: StoredRule, decision: Decision) -> Iterator[tuple[StoredRule, str, Attempt]]:
        whole = stored.rule.timeline
        for condition in stored.rule.named.values():
            if not isinstance(condition, UpstreamRule) or condition.rule == stored.name:
                continue
            if (upstream := rules.live(self._tx, condition.rule)) is None:
                continue
            try:
                reads = [
                    ReadAttempts(upstream.name, stored.team, condition.timeline_of_parts(whole), part)
                    for part in condition.parts(whole, decision.partition)
                ]
                keys = {key for read in reads for key in read.keys(upstream.rule.timeline)[0]}
            except PartitionError:
                continue
            for key, attempt in earlier_decisions.attempts(self._tx, upstream.name, keys).items():
                yield upstream, key, attempt
