"""Checks waiting decisions.

A check that dagcue's own database can answer is made under the decision's lock, in one transaction. One
that needs a source takes a lease, reads with no transaction open, and commits only on its own revision.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from queue import SimpleQueue
from typing import Any

import structlog

from dagcue.core.conditions.evidence import flatten
from dagcue.core.decisions.decide import LONGEST_BACKOFF, Needs, decide
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.evaluate import CheckInput
from dagcue.core.rules.stored import StoredRule
from dagcue.core.rules.validation import min_every
from dagcue.core.states import Reason, State
from dagcue.gateways.readers import REMOTE
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.decisions.local_reads import answer_locally
from dagcue.services.decisions.transitions import save
from dagcue.services.runtime.leases import Leases
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions, rules
from dagcue.store.database import Transaction
from dagcue.store.wakeups import Work

log = structlog.get_logger()

BATCH = 200


@dataclass(eq=False)
class Check:
    case: CheckInput
    answers: dict[Hashable, Any] = field(default_factory=dict)
    # The outcome, or the reads of the outside that it is waiting for.
    result: Decision | Needs | None = None
    reading: dict[Hashable, Future[Any]] = field(default_factory=dict)
    # Pops once for each answer. The one that empties it hands the check back.
    unanswered: list[int] = field(default_factory=list)


# Takes the reads that each check needs, and returns for each check the answers that it has.
Answerer = Callable[[Mapping[Check, Sequence[Hashable]]], Mapping[Check, Mapping[Hashable, Any]]]


def check_input(rt: Runtime, decision: Decision, stored: StoredRule, now: datetime) -> CheckInput:
    rule = stored.rule
    paused = timedelta(seconds=stored.paused_by(now) - decision.paused_before)
    expires_at = decision.opened_at + rule.timeout + paused
    grant_error = next((message for _, message in rule.grant_errors(rt.catalog, stored.team)), None)
    return CheckInput(
        decision, rule, stored.version, expires_at, now >= expires_at, bool(stored.paused_at), grant_error
    )


def run_checks(checks: Collection[Check], answer: Answerer, now: datetime) -> None:
    """Calls `decide` for each check, and again for as long as `answer` can supply reads that it needs.

    The worker, a dry run and a backtest all use this loop. They differ only in `answer`.
    """
    while checks:
        for check in checks:
            check.result = _decide(check, now)
        needs = {check: check.result.reads for check in checks if isinstance(check.result, Needs)}
        answers = answer(needs) if needs else {}
        checks = [check for check in needs if answers[check]]
        for check in checks:
            check.answers.update(answers[check])


def check_locally(rt: Runtime, tx: Transaction, checks: Sequence[Check]) -> None:
    """Takes each check as far as dagcue's own database can. One that needs a source is left with `Needs`."""

    def answer(needs: Mapping[Check, Sequence[Hashable]]) -> dict[Check, dict[Hashable, Any]]:
        found = answer_locally(tx, rt.catalog, {read for reads in needs.values() for read in reads})
        return {
            check: {read: found[read] for read in reads if read in found} for check, reads in needs.items()
        }

    run_checks(checks, answer, tx.now)


def _decide(check: Check, now: datetime) -> Decision | Needs:
    try:
        return decide(check.case, check.answers, now)
    except Exception:
        return _postpone(check.case.decision, now)


def _postpone(decision: Decision, now: datetime) -> Decision:
    """For a fault of dagcue's own, which must not keep the rest of the batch from their turn."""
    log.exception("check_failed", decision=decision.id, rule=decision.rule)
    message = "dagcue could not check this decision; its log says why."
    unknown = decision.move_to(State.WAITING, Reason.CONDITION_UNKNOWN, message, now)
    return unknown.check_at(now + LONGEST_BACKOFF)


class Checker:
    def __init__(self, rt: Runtime, leases: Leases) -> None:
        self._rt, self._leases = rt, leases
        self._answered: SimpleQueue[Check] = SimpleQueue()
        self._reading: set[Check] = set()

    @property
    def in_flight(self) -> int:
        return len(self._reading)

    def step(self) -> bool:
        """Whether there may be more to do at once."""
        answered = [self._answered.get() for _ in range(min(self._answered.qsize(), BATCH))]
        self._reading.difference_update(answered)
        if answered:
            self._resume(answered)
        with self._rt.db.write(queue=True) as tx:
            due = decisions.claim_waiting(tx, BATCH)
            stored = rules.named(tx, (decision.rule for decision in due))
            save(self._rt, tx, self._check(tx, due, stored), Preloaded(stored))
        return len(due) == BATCH or not self._answered.empty()

    def _check(
        self, tx: Transaction, due: Sequence[Decision], stored: Mapping[str, StoredRule]
    ) -> list[tuple[Decision, Decision]]:
        """Takes locked decisions, and returns for the caller to save those that need no source."""
        begun = [self._begin(decision, stored[decision.rule], tx.now) for decision in due]
        checks = [each for each in begun if isinstance(each, Check)]
        check_locally(self._rt, tx, checks)
        for check in checks:
            self._respect_min_every(check, tx.now)
        pairs = zip(due, begun, strict=True)
        put_off = [(before, after) for before, after in pairs if isinstance(after, Decision)]
        return put_off + self._outcomes(tx, checks)

    def _begin(self, decision: Decision, stored: StoredRule, now: datetime) -> Check | Decision:
        if stored.index_after is not None:
            # Stored events are still being matched to the rule. The end of that makes this due again.
            return decision.check_at(None)
        try:
            return Check(check_input(self._rt, decision, stored, now))
        except Exception:
            return _postpone(decision, now)

    def _respect_min_every(self, check: Check, now: datetime) -> None:
        """Events and edits prompt checks too, and `min_every` holds for those as it does for polls."""
        if isinstance(check.result, Needs) and (gap := min_every(check.case.rule, self._rt.catalog)):
            decision, polled = check.case.decision, check.case.rule.polled
            reads = (seen.checked_at for seen in flatten(decision.evidence) if seen.name in polled)
            if (last := max(filter(None, reads), default=None)) and now < last + gap:
                check.result = decision.check_at(last + gap)

    def _resume(self, answered: list[Check]) -> None:
        for check in answered:
            self._leases.release(check.case.decision.claim)
        with self._rt.db.write(queue=True) as tx:
            current = decisions.lock_again(tx, (check.case.decision for check in answered))
            checks = []
            for check in answered:
                if (decision := current.get(check.case.decision.id)) and self._is_current(
                    tx, check, decision
                ):
                    del current[decision.id]
                    check.case = replace(check.case, decision=decision)
                    check.answers.update({read: future.result() for read, future in check.reading.items()})
                    checks.append(check)
            check_locally(self._rt, tx, checks)
            save(self._rt, tx, self._outcomes(tx, checks))

    def _is_current(self, tx: Transaction, check: Check, current: Decision) -> bool:
        case = check.case
        if current.revision == case.decision.revision:
            return True
        if not case.timed_out or current.state is not State.WAITING:
            return False
        # Events that come faster than a source answers void every check, and would void the time-out too.
        # So the last look stands unless the rule has changed, and takes those events in by asking again.
        check.answers = {read: answer for read, answer in check.answers.items() if isinstance(read, REMOTE)}
        stored = rules.named(tx, [current.rule])[current.rule]
        fresh = check_input(self._rt, current, stored, tx.now)
        return fresh.version == case.version and fresh.timed_out and not fresh.paused

    def _outcomes(self, tx: Transaction, checks: Sequence[Check]) -> list[tuple[Decision, Decision]]:
        """Those that have none yet are leased, and their sources are read once this commits."""
        if reading := [check for check in checks if isinstance(check.result, Needs)]:
            until = tx.now + self._rt.settings.lease
            leases = [(check.case.decision, check.case.decision.leased_until(until)) for check in reading]
            for check, leased in zip(reading, save(self._rt, tx, leases), strict=True):
                check.case = replace(check.case, decision=leased)
            tx.after_commit.append(partial(self._read, reading, until))
        return [(check.case.decision, check.result) for check in checks if isinstance(check.result, Decision)]

    def _read(self, checks: Sequence[Check], leased_until: datetime) -> None:
        wanted = {check: check.result.reads for check in checks if isinstance(check.result, Needs)}
        futures = self._rt.readers.submit(
            (read, check.case.rule.name) for check, reads in wanted.items() for read in reads
        )
        self._reading.update(wanted)
        for check, reads in wanted.items():
            self._leases.hold(check.case.decision.claim, leased_until)
            check.reading = {read: futures[read] for read in reads}
            check.unanswered = list(range(len(reads)))
            for read in reads:
                futures[read].add_done_callback(partial(self._on_answer, check))

    def _on_answer(self, check: Check, _: Future[Any]) -> None:
        if check.unanswered.pop() == 0:
            self._answered.put(check)
            self._rt.db.wakeups.send(Work.CHECK)
