"""Step 4 of 8 from an event to a run: checks the conditions of the waiting decisions that are due.

Before it, `decisions.on_input` has opened or woken the decision; a tick or a person can open one too. This
step makes the reads that the pure function `decide` asks for, and stores the result: the decision goes on
waiting, ends, or becomes ready. After it, `runs.admit` takes the ready ones.

A check that dagcue's own database can answer is made in one transaction, under the decision's lock. A check
that needs a source takes a lease and reads with no transaction open. Its result is stored only if the
decision's revision has not changed meanwhile, with one exception for time-outs (see `Checker._revalidate`).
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
from dagcue.gateways.readers import REMOTE_READS
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.decisions.claim import claim_checks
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
    """One check of one decision, with the answers that it has gathered so far."""

    input: CheckInput
    answers: dict[Hashable, Any] = field(default_factory=dict)
    # The outcome, or the reads that the check still needs.
    result: Decision | Needs | None = None
    futures: dict[Hashable, Future[Any]] = field(default_factory=dict)
    # A countdown that needs no lock, since `pop` is atomic. The answer that pops 0 is the last.
    unanswered: list[int] = field(default_factory=list)


# Takes the reads that each check needs, and returns for each check the answers that it has.
Answerer = Callable[[Mapping[Check, Sequence[Hashable]]], Mapping[Check, Mapping[Hashable, Any]]]


def check_input(rt: Runtime, decision: Decision, stored: StoredRule, now: datetime) -> CheckInput:
    """Gathers what `decide` needs besides reads. Time that the rule spent paused extends the time-out."""
    rule = stored.rule
    paused = timedelta(seconds=stored.total_paused_seconds(now) - decision.paused_before)
    expires_at = decision.opened_at + rule.timeout + paused
    grant_error = next((message for _, message in rule.grant_errors(rt.catalog, stored.team)), None)
    return CheckInput(
        decision, rule, stored.version, expires_at, now >= expires_at, bool(stored.paused_at), grant_error
    )


def run_checks(
    checks: Collection[Check], answer: Answerer, now: datetime, *, postpone_on_error: bool
) -> None:
    """Calls `decide` for each check, and again for as long as `answer` can supply reads that it needs.

    The worker, a dry run and a backtest all use this loop. They differ in `answer`, and in that the worker
    postpones a decision whose check raises, where a caller who is waiting must get the error.
    """
    while checks:
        for check in checks:
            try:
                check.result = decide(check.input, check.answers, now)
            except Exception:
                if not postpone_on_error:
                    raise
                check.result = _postpone(check.input.decision, now)
        needs = {check: check.result.reads for check in checks if isinstance(check.result, Needs)}
        answers = answer(needs) if needs else {}
        checks = [check for check in needs if answers[check]]
        for check in checks:
            check.answers.update(answers[check])


def check_locally(rt: Runtime, tx: Transaction, checks: Sequence[Check]) -> None:
    """Runs the checks with dagcue's own database alone. One that needs a source is left with `Needs`."""

    def answer(needs: Mapping[Check, Sequence[Hashable]]) -> dict[Check, dict[Hashable, Any]]:
        found = answer_locally(tx, rt.catalog, {read for reads in needs.values() for read in reads})
        return {
            check: {read: found[read] for read in reads if read in found} for check, reads in needs.items()
        }

    run_checks(checks, answer, tx.now, postpone_on_error=True)


def _postpone(decision: Decision, now: datetime) -> Decision:
    """Logs the exception being handled, and postpones the decision so that a bug cannot block its batch."""
    log.exception("check_failed", decision=decision.id, rule=decision.rule)
    message = "dagcue could not check this decision; its log says why."
    unknown = decision.move_to(State.WAITING, Reason.CONDITION_UNKNOWN, message, now)
    return unknown.check_at(now + LONGEST_BACKOFF)


class Checker:
    """The worker's check step. It tracks the checks whose sources are being read between two steps."""

    def __init__(self, rt: Runtime, leases: Leases) -> None:
        self._rt, self._leases = rt, leases
        # The checks whose reads of sources have all finished. Reader threads add to it.
        self._answered: SimpleQueue[Check] = SimpleQueue()
        self._in_flight: set[Check] = set()

    @property
    def in_flight(self) -> int:
        return len(self._in_flight)

    def step(self) -> bool:
        """Resumes the checks whose reads have finished, then checks a batch of due decisions.

        Returns whether there may be more to do at once.
        """
        answered = [self._answered.get() for _ in range(min(self._answered.qsize(), BATCH))]
        self._in_flight.difference_update(answered)
        if answered:
            self._resume(answered)
        with self._rt.db.write(queue=True) as tx:
            due = claim_checks(self._rt, tx, BATCH)
            stored = rules.named(tx, (decision.rule for decision in due))
            save(self._rt, tx, self._check_batch(tx, due, stored), Preloaded(stored))
        return len(due) == BATCH or not self._answered.empty()

    def _check_batch(
        self, tx: Transaction, due: Sequence[Decision], stored: Mapping[str, StoredRule]
    ) -> list[tuple[Decision, Decision]]:
        """Checks locked decisions, and returns the changes for the caller to save.

        A decision that needs a source has no change yet. It is leased, and resumed in a later step.
        """
        begun = [self._begin(decision, stored[decision.rule], tx.now) for decision in due]
        checks = [each for each in begun if isinstance(each, Check)]
        check_locally(self._rt, tx, checks)
        for check in checks:
            self._respect_min_every(check, tx.now)
        pairs = zip(due, begun, strict=True)
        postponed = [(before, after) for before, after in pairs if isinstance(after, Decision)]
        return postponed + self._finish_or_lease(tx, checks)

    def _begin(self, decision: Decision, stored: StoredRule, now: datetime) -> Check | Decision:
        """Returns a new check or, if the decision cannot be checked now, the decision postponed."""
        if stored.index_after is not None:
            # Older events are still being matched to the rule. `index_batch` wakes this when it is done.
            return decision.check_at(None)
        try:
            return Check(check_input(self._rt, decision, stored, now))
        except Exception:
            return _postpone(decision, now)

    def _respect_min_every(self, check: Check, now: datetime) -> None:
        """Postpones a check that would read a source again sooner than its `min_every` allows.

        Events and edits prompt checks too, and the limit applies to those as it does to polls.
        """
        if not isinstance(check.result, Needs):
            return
        decision, rule = check.input.decision, check.input.rule
        gap = min_every(rule, self._rt.catalog)
        if not gap:
            return
        read_times = (seen.checked_at for seen in flatten(decision.evidence) if seen.name in rule.polled)
        last_read = max(filter(None, read_times), default=None)
        if last_read and now < last_read + gap:
            check.result = decision.check_at(last_read + gap)

    def _resume(self, answered: list[Check]) -> None:
        """Continues the checks whose reads have finished, and drops those that have gone stale."""
        for check in answered:
            self._leases.release(check.input.decision.claim)
        with self._rt.db.write(queue=True) as tx:
            current = decisions.lock_again(tx, (check.input.decision for check in answered))
            checks = []
            for check in answered:
                decision = current.get(check.input.decision.id)
                if decision and self._revalidate(tx, check, decision):
                    del current[decision.id]
                    check.input = replace(check.input, decision=decision)
                    check.answers.update({read: future.result() for read, future in check.futures.items()})
                    checks.append(check)
            check_locally(self._rt, tx, checks)
            save(self._rt, tx, self._finish_or_lease(tx, checks))

    def _revalidate(self, tx: Transaction, check: Check, current: Decision) -> bool:
        """Says whether a check's answers still apply to the decision as it is now stored.

        They do if the revision is the same. But events that come faster than a source answers make every
        check stale, so the decision would never time out. The check at the time-out therefore stands unless
        the rule has been edited or paused. It loses its local answers here, so that it reads the newer
        events.
        """
        original = check.input
        if current.revision == original.decision.revision:
            return True
        if not original.timed_out or current.state is not State.WAITING:
            return False
        check.answers = {
            read: answer for read, answer in check.answers.items() if isinstance(read, REMOTE_READS)
        }
        stored = rules.named(tx, [current.rule])[current.rule]
        fresh = check_input(self._rt, current, stored, tx.now)
        return fresh.version == original.version and fresh.timed_out and not fresh.paused

    def _finish_or_lease(self, tx: Transaction, checks: Sequence[Check]) -> list[tuple[Decision, Decision]]:
        """Returns the changes from the checks that have finished, and leases the decisions of the others.

        The sources that the others need are read once this transaction commits.
        """
        if unfinished := [check for check in checks if isinstance(check.result, Needs)]:
            until = tx.now + self._rt.settings.lease
            leases = [
                (check.input.decision, check.input.decision.leased_until(until)) for check in unfinished
            ]
            for check, leased in zip(unfinished, save(self._rt, tx, leases), strict=True):
                check.input = replace(check.input, decision=leased)
            tx.after_commit.append(partial(self._start_reads, unfinished, until))
        return [
            (check.input.decision, check.result) for check in checks if isinstance(check.result, Decision)
        ]

    def _start_reads(self, checks: Sequence[Check], leased_until: datetime) -> None:
        """Starts the reads of sources that the checks need, and keeps their leases renewed meanwhile."""
        wanted = {check: check.result.reads for check in checks if isinstance(check.result, Needs)}
        futures = self._rt.readers.submit(
            (read, check.input.rule.name) for check, reads in wanted.items() for read in reads
        )
        self._in_flight.update(wanted)
        for check, reads in wanted.items():
            self._leases.hold(check.input.decision.claim, leased_until)
            check.futures = {read: futures[read] for read in reads}
            check.unanswered = list(range(len(reads)))
            for read in reads:
                futures[read].add_done_callback(partial(self._on_answer, check))

    def _on_answer(self, check: Check, _: Future[Any]) -> None:
        """Counts a finished read, on the thread that finished it. The last one queues the check to resume."""
        if check.unanswered.pop() == 0:
            self._answered.put(check)
            self._rt.db.wakeups.send(Work.CHECK)
