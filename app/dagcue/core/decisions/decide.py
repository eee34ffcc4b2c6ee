"""Decides what becomes of a waiting decision. The worker, dry runs and backtests all use `decide`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from dagcue.core.backoff import backoff
from dagcue.core.conditions.base import Condition
from dagcue.core.conditions.evidence import Evidence, Verdict, flatten
from dagcue.core.conditions.time_of_day import TimeOfDay
from dagcue.core.decisions.arrivals import last_input, times_met
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.evaluate import Answers, CheckInput, Evaluator, Unanswered
from dagcue.core.decisions.forcing import needed_for_launch
from dagcue.core.decisions.gate import pass_gate
from dagcue.core.decisions.run_request import make_ready
from dagcue.core.decisions.triggering_event import triggering_event_time
from dagcue.core.expressions.values import SharedBudget
from dagcue.core.states import Reason, State
from dagcue.core.text import join_names
from dagcue.core.time.duration import format_duration

# The back-off for an unreadable source stops growing at this, or at 16 times `wait.every` if that is less.
LONGEST_BACKOFF = timedelta(minutes=5)
_FREQUENT = timedelta(seconds=5)


@dataclass(frozen=True)
class Needs:
    """The reads that `decide` still needs. The caller answers them and calls `decide` again."""

    reads: tuple[Hashable, ...]


def decide(check: CheckInput, answers: Answers, now: datetime) -> Decision | Needs:
    """Returns the decision as it should be now, or the reads that are needed before that can be known.

    It does no I/O. The caller adds the answer to each read to `answers`, and calls it again until it returns
    a decision.
    """
    decision = check.decision.but(rule_version=check.version, checked_at=now)
    if check.grant_error:
        return decision.move_to(State.FAILED, Reason.NOT_ALLOWED, check.grant_error, now)
    # A pause holds a forced run once it is ready. A gate is never ready, so it is held here.
    if check.paused and (check.rule.is_gate or not decision.forced):
        return decision.move_to(
            State.WAITING, Reason.RULE_PAUSED, f"The rule is paused{check.pause_terms}", now
        )
    with SharedBudget() as budget:
        evaluator = Evaluator(check, answers, now, budget)
        try:
            outcome = _Decider(check, evaluator, decision, now).outcome()
        except Unanswered:
            return Needs(tuple(evaluator.needs))
    if check.forcing and outcome.reason is Reason.TEMPLATE_ERROR:
        # Reading afresh must never cost a force the run that the values last read would give it.
        as_last_read = decide(replace(check, forcing=False), answers, now)
        if isinstance(as_last_read, Needs) or as_last_read.reason is not Reason.TEMPLATE_ERROR:
            return as_last_read
    return outcome


@dataclass(frozen=True)
class _Decider:
    """One call of `decide`. A method raises `Unanswered` if it needs a read that has no answer yet."""

    check: CheckInput
    evaluator: Evaluator
    decision: Decision
    now: datetime

    def outcome(self) -> Decision:
        """Evaluates the conditions in order, and returns the decision that follows from them."""
        rule = self.check.rule
        if self.decision.forced:
            return self._force()
        waits = [each for each in rule.conditions if not each.is_guard]
        guards = [each for each in rule.conditions if each.is_guard]
        watched = [each for each in waits if each.can_fail]
        if failed := [seen for seen in self._blocking(watched) if seen.failed_at]:
            message = f"An upstream ended in a state of fail_on. {_describe(failed)}"
            return self._with_evidence().move_to(State.FAILED, Reason.CONDITION_FAILED, message, self.now)
        if self.check.timed_out:
            return self._after_timeout(waits, guards)
        # Conditions that need no source come first, so that no source is read while one of them is unmet.
        # Guards come last, so that a count is not judged on half a load.
        first = [each for each in waits if each.name not in rule.polled or each.can_fail]
        blocking = self._blocking(first) or self._blocking(waits) or self._undecided_guards(guards)
        if blocking:
            return self._keep_waiting(blocking)
        why = "All conditions are met." if rule.conditions else "Nothing to wait for."
        return self._apply_guards(guards, why)

    def _blocking(self, conditions: Sequence[Condition]) -> list[Evidence]:
        """Evaluates the conditions, and returns the evidence of those that are neither met nor optional."""
        pairs = zip(conditions, self.evaluator.evaluate(conditions), strict=True)
        return [seen for each, seen in pairs if seen.verdict is not Verdict.MET and not each.optional]

    def _undecided_guards(self, guards: Sequence[Condition]) -> list[Evidence]:
        """Returns the guards that must be waited for before the guards can decide.

        Those are the ones whose value is still settling or, failing that, the first guard that is not met if
        it is unknown. Before the time-out, so are those whose upstreams are being retried.
        """
        blocking = self._blocking(guards)
        awaited = [seen for seen in blocking if seen.name in self.decision.awaits]
        if awaited and not self.check.timed_out:
            return awaited
        if settling := [seen for seen in blocking if seen.settles_at]:
            return settling
        if blocking and blocking[0].verdict is Verdict.UNKNOWN:
            return [blocking[0]]
        return []

    def _apply_guards(self, guards: Sequence[Condition], why: str) -> Decision:
        """Skips or fails the decision as its first unmet guard says, or else makes it ready."""
        blocking = self._blocking(guards)
        if not blocking:
            return self._make_ready(why)
        first = blocking[0]
        decision, message = self._with_evidence(), _describe([first])
        if self.check.rule.named[first.name].otherwise == "skip":
            return decision.move_to(State.SKIPPED, Reason.CONDITION_UNMET, message, self.now)
        return decision.move_to(State.FAILED, Reason.CONDITION_FAILED, message, self.now)

    def _after_timeout(self, waits: Sequence[Condition], guards: Sequence[Condition]) -> Decision:
        """Makes the last check of a decision whose time is up, and expires it unless it can go on.

        `on_timeout: launch` waives unmet conditions. It never waives an unknown one, or a guard.
        """
        rule = self.check.rule
        unmet = self._blocking(waits)
        waivable = rule.wait.on_timeout == "launch" and all(seen.verdict is Verdict.UNMET for seen in unmet)
        if waivable:
            self.evaluator.missing = tuple(seen.name for seen in unmet)
        undecided = self._undecided_guards(guards)
        blocking = unmet if unmet and not waivable else undecided
        timed_out = f"Timed out after {format_duration(rule.timeout)}"
        if blocking:
            self.evaluator.missing = ()
            return self._with_evidence().move_to(
                State.EXPIRED, Reason.TIMEOUT, f"{timed_out}. {_describe(blocking)}", self.now
            )
        why = f"{timed_out}; going on without {join_names(self.evaluator.missing)}."
        return self._apply_guards(guards, why if unmet else "All conditions are met.")

    def _force(self) -> Decision:
        """Makes the decision ready, and lists the conditions that are not met as missing.

        If its run cannot be worked out, the message also says what the launch had to go without.
        """
        waived = self._blocking(self.check.rule.conditions)
        self.evaluator.missing = names = tuple(seen.name for seen in waived)
        forced = self._make_ready(f"Forced, without {join_names(names)}." if names else "Forced.")
        needed = [seen for seen in waived if seen.name in needed_for_launch(self.check.rule)]
        if forced.reason is Reason.TEMPLATE_ERROR and needed:
            return forced.but(message=f"{forced.message} ({_describe(needed)})")
        return forced

    def _make_ready(self, why: str) -> Decision:
        decision = self._with_evidence()
        triggered_at = triggering_event_time(self.check.decision, decision, self.evaluator.arrivals)
        decision = decision.but(triggered_at=triggered_at, last_input=last_input(decision, self.check.rule))
        if self.check.rule.is_gate:
            return pass_gate(decision, self.check.rule, why, self.now)
        return make_ready(decision, self.check.rule, self.evaluator.scope(), why, self.now)

    def _with_evidence(self) -> Decision:
        evidence = self.evaluator.all_evidence()
        met_at = times_met(self.decision, evidence, self.now)
        return self.decision.but(evidence=evidence, met_at=met_at, missing=self.evaluator.missing)

    def _keep_waiting(self, blocking: Sequence[Evidence]) -> Decision:
        """Records what blocks the decision, and schedules its next check.

        That is at the time-out, when a value will have settled, or at the next poll, whichever is first.
        Events and approvals need no poll, because they wake the decision themselves.
        """
        unknown = [seen for seen in blocking if seen.verdict is Verdict.UNKNOWN]
        failures = self.decision.failures + 1 if unknown else 0
        times = [self.check.expires_at, *(seen.settles_at for seen in blocking if seen.settles_at)]
        times += self._times_to_come()
        if any(seen.name in self.check.rule.polled for seen in blocking):
            times.append(next_poll(self.check.rule.wait.every, failures, self.now))
        reason = Reason.CONDITION_UNKNOWN if unknown else Reason.CONDITION_UNMET
        message = _describe(unknown or blocking)
        after = self._with_evidence().move_to(State.WAITING, reason, message, self.now)
        after = after.check_at(min(times)).but(failures=failures)
        # `move_to` adds no history while the reason stays the same, but a changed verdict is worth a line.
        if after.history == self.decision.history and _verdicts(after) != _verdicts(self.decision):
            return after.with_note(message, self.now)
        return after

    def _times_to_come(self) -> list[datetime]:
        """Returns when each `time` condition will be met. Even an optional one can change a verdict."""
        named = self.check.rule.named
        times = (seen for seen in self.evaluator.evaluated() if isinstance(named[seen.name], TimeOfDay))
        return [seen.settles_at for seen in times if seen.settles_at]


def next_poll(every: timedelta, failures: int, now: datetime) -> datetime:
    """Returns when to read the sources again, backing off after that many failed reads in a row."""
    wanted = now + max(every, backoff(failures, min(16 * every, LONGEST_BACKOFF), first=every))
    # Round to a grid, so that decisions which opened at different times come due together and share reads.
    # Frequent polls all share one batch, since the cost of a batch is most of theirs.
    seconds = every.total_seconds()
    step = seconds if every <= _FREQUENT else min(seconds / 4, 15)
    return datetime.fromtimestamp(round(wanted.timestamp() / step) * step, UTC)


def _describe(blocking: Sequence[Evidence]) -> str:
    described = "; ".join(f"{seen.name}: {seen.detail}" for seen in blocking[:3])
    return described + (f"; and {len(blocking) - 3} more" if len(blocking) > 3 else "")


def _verdicts(decision: Decision) -> list[tuple[str, Verdict]]:
    return [(seen.name, seen.verdict) for seen in flatten(decision.evidence)]
