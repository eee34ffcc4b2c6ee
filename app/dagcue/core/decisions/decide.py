"""The one function that decides, for the worker, a dry run and a backtest alike."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from dagcue.core.backoff import backoff
from dagcue.core.conditions.base import Condition
from dagcue.core.conditions.evidence import Evidence, Verdict, flatten
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.evaluate import Answers, CheckInput, Evaluator, Unanswered
from dagcue.core.decisions.run_request import make_ready
from dagcue.core.decisions.triggering_event import triggering_event_time
from dagcue.core.states import Reason, State
from dagcue.core.text import join_names
from dagcue.core.time.duration import format_duration

# An unreadable source is tried ever less often, down to this, or to 16 times `wait.every` if that is sooner.
LONGEST_BACKOFF = timedelta(minutes=5)


@dataclass(frozen=True)
class Needs:
    """Answer these, and decide again."""

    reads: tuple[Hashable, ...]


def decide(case: CheckInput, answers: Answers, now: datetime) -> Decision | Needs:
    """The waiting decision as it should stand now, or the reads that are needed to say."""
    decision = case.decision.but(rule_version=case.version, checked_at=now)
    if case.grant_error:
        return decision.move_to(State.FAILED, Reason.NOT_ALLOWED, case.grant_error, now)
    if case.paused and not decision.forced:
        return decision.move_to(State.WAITING, Reason.RULE_PAUSED, "The rule is paused.", now)
    judge = Evaluator(case, answers, now)
    try:
        return _Deciding(case, judge, decision, now).outcome()
    except Unanswered:
        return Needs(tuple(judge.needs))


@dataclass(frozen=True)
class _Deciding:
    case: CheckInput
    judge: Evaluator
    decision: Decision
    now: datetime

    def outcome(self) -> Decision:
        rule = self.case.rule
        if self.decision.forced:
            return self._forced()
        waits = [each for each in rule.conditions if not each.is_guard]
        guards = [each for each in rule.conditions if each.is_guard]
        if self.case.timed_out:
            return self._last_look(waits, guards)
        if blocking := self._blocking([each for each in waits if each.name not in rule.polled]):
            return self._waiting(blocking)
        if blocking := self._blocking(waits) or self._undecided(guards):
            return self._waiting(blocking)
        return self._guarded(guards, "All conditions are met." if rule.conditions else "Nothing to wait for.")

    def _blocking(self, conditions: Sequence[Condition]) -> list[Evidence]:
        pairs = zip(conditions, self.judge.weigh(conditions), strict=True)
        return [seen for each, seen in pairs if seen.verdict is not Verdict.MET and not each.optional]

    def _undecided(self, guards: Sequence[Condition]) -> list[Evidence]:
        """The guards to wait for: any still settling, or an unknown one that comes before the first unmet."""
        blocking = self._blocking(guards)
        settling = [seen for seen in blocking if seen.settles_at]
        return settling or [seen for seen in blocking[:1] if seen.verdict is Verdict.UNKNOWN]

    def _guarded(self, guards: Sequence[Condition], why: str) -> Decision:
        for seen in self._blocking(guards)[:1]:
            if self.case.rule.named[seen.name].otherwise == "skip":
                return self._seen().move_to(State.SKIPPED, Reason.CONDITION_UNMET, _told([seen]), self.now)
            return self._seen().move_to(State.FAILED, Reason.CONDITION_FAILED, _told([seen]), self.now)
        return self._ready(why)

    def _last_look(self, waits: Sequence[Condition], guards: Sequence[Condition]) -> Decision:
        rule = self.case.rule
        unmet = self._blocking(waits)
        waivable = rule.wait.on_timeout == "launch" and all(seen.verdict is Verdict.UNMET for seen in unmet)
        if waivable:
            self.judge.missing = tuple(seen.name for seen in unmet)
        undecided = self._undecided(guards)
        timed_out = f"Timed out after {format_duration(rule.timeout)}"
        if blocking := undecided if waivable else unmet or undecided:
            self.judge.missing = ()
            return self._seen().move_to(
                State.EXPIRED, Reason.TIMEOUT, f"{timed_out}. {_told(blocking)}", self.now
            )
        why = f"{timed_out}; going on without {join_names(self.judge.missing)}."
        return self._guarded(guards, why if unmet else "All conditions are met.")

    def _forced(self) -> Decision:
        self.judge.missing = tuple(seen.name for seen in self._blocking(self.case.rule.conditions))
        waived = self.judge.missing
        return self._ready(f"Forced, without {join_names(waived)}." if waived else "Forced.")

    def _ready(self, why: str) -> Decision:
        seen = self._seen()
        triggered = seen.but(
            triggered_at=triggering_event_time(self.case.decision, seen, self.judge.arrivals)
        )
        return make_ready(triggered, self.case.rule, self.judge.scope(), why, self.now)

    def _seen(self) -> Decision:
        return self.decision.but(evidence=self.judge.all_evidence(), missing=self.judge.missing)

    def _waiting(self, blocking: Sequence[Evidence]) -> Decision:
        unknown = [seen for seen in blocking if seen.verdict is Verdict.UNKNOWN]
        failures = self.decision.failures + 1 if unknown else 0
        times = [self.case.expires_at, *(seen.settles_at for seen in blocking if seen.settles_at)]
        if any(seen.name in self.case.rule.polled for seen in blocking):
            times.append(next_poll(self.case.rule.wait.every, failures, self.now))
        reason = Reason.CONDITION_UNKNOWN if unknown else Reason.CONDITION_UNMET
        message = _told(unknown or blocking)
        after = self._seen().move_to(State.WAITING, reason, message, self.now)
        after = after.check_at(min(times)).but(failures=failures)
        unrecorded = after.history == self.decision.history and _verdicts(after) != _verdicts(self.decision)
        return after.with_note(message, self.now) if unrecorded else after


def next_poll(every: timedelta, failures: int, now: datetime) -> datetime:
    wanted = now + max(every, backoff(failures, min(16 * every, LONGEST_BACKOFF), first=every))
    # On a grid, so that decisions which opened apart come due together and share their reads.
    step = min(every.total_seconds() / 4, 15)
    return datetime.fromtimestamp(round(wanted.timestamp() / step) * step, UTC)


def _told(blocking: Sequence[Evidence]) -> str:
    told = "; ".join(f"{seen.name}: {seen.detail}" for seen in blocking[:3])
    return told + (f"; and {len(blocking) - 3} more" if len(blocking) > 3 else "")


def _verdicts(decision: Decision) -> list[tuple[str, Verdict]]:
    return [(seen.name, seen.verdict) for seen in flatten(decision.evidence)]
