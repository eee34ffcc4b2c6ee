"""Judges whether a decision in shadow and a real run agree, and says why."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property

from dagcue.core.compare.pairing import Decided, Placed
from dagcue.core.compare.real_runs import RealRun, RunOutcome
from dagcue.core.states import OpenedBy, Reason, State
from dagcue.core.time.duration import format_duration
from dagcue.core.time.instant import format_instant

# How long one side may lack what the other has, before that is a disagreement.
PATIENCE = timedelta(hours=1)
# A sensor may take this long to notice its input, or two of the rule's polls if that is longer.
_SENSOR_LAG = timedelta(minutes=5)


class Agreement(StrEnum):
    AGREE = "agree"
    DISAGREE = "disagree"
    UNDECIDED = "undecided"


class RuleOutcome(StrEnum):
    # For a gate, this means that it would have opened.
    LAUNCH = "launch"
    SKIP = "skip"
    EXPIRE = "expire"
    FAIL = "fail"
    WAIT = "wait"


_RULE_OUTCOMES = {
    State.WAITING: RuleOutcome.WAIT,
    State.SKIPPED: RuleOutcome.SKIP,
    State.EXPIRED: RuleOutcome.EXPIRE,
    State.FAILED: RuleOutcome.FAIL,
}
# What the real run may have done, for each reason. A sensor with `soft_fail` skips where another would fail.
_AGREES_WITH = {
    Reason.TIMEOUT: (RunOutcome.FAILED, RunOutcome.SKIPPED),
    Reason.CONDITION_FAILED: (RunOutcome.FAILED, RunOutcome.SKIPPED),
    Reason.CONDITION_UNMET: (RunOutcome.SKIPPED,),
    Reason.MISSED: (RunOutcome.SKIPPED,),
}
_INCONCLUSIVE = (RunOutcome.WAITING, RunOutcome.NOT_REACHED)
_RULE_WORDS = {
    RuleOutcome.LAUNCH: "The rule would have gone ahead",
    RuleOutcome.SKIP: "The rule skipped it",
    RuleOutcome.EXPIRE: "The rule timed out",
    RuleOutcome.FAIL: "The rule failed",
    RuleOutcome.WAIT: "The rule is still waiting",
    None: "The rule has no decision",
}
_RUN_WORDS = {
    RunOutcome.RAN: "the DAG went ahead",
    RunOutcome.SKIPPED: "the DAG skipped its work",
    RunOutcome.FAILED: "the DAG failed before its work",
    RunOutcome.WAITING: "the DAG is still waiting",
    RunOutcome.NOT_REACHED: "the DAG never reached the sensor",
    None: "Airflow has no run",
}


@dataclass(frozen=True)
class Item:
    """One decision beside one real run. One of the two may be missing."""

    decided: Decided | None
    placed: Placed | None
    real: RealRun | None
    now: datetime
    # The DAGs that are compared. A launch of any other cannot be checked.
    dags: Collection[str] = ()
    # Whether Airflow may yet make the missing run, because an earlier one holds it up.
    run_may_follow: bool = False

    @property
    def partition(self) -> str | None:
        partition = self.decided.decision.partition if self.decided else self.placed and self.placed.partition
        return partition.key if partition else None

    @property
    def member(self) -> str | None:
        return (
            self.decided.decision.member_id if self.decided else self.placed and self.placed.member
        ) or None

    @cached_property
    def rule_outcome(self) -> RuleOutcome | None:
        if self.decided is None:
            return None
        decision = self.decided.decision
        if decision.reason is Reason.SHADOW:
            return RuleOutcome.LAUNCH
        return _RULE_OUTCOMES.get(decision.state, RuleOutcome.LAUNCH)

    @cached_property
    def decided_at(self) -> datetime | None:
        """When the rule reached its outcome. A launch also waits for its window and its logical date."""
        decided = self.decided
        at = decided.decision.decided_at if decided else None
        if decided is None or at is None or self.rule_outcome is not RuleOutcome.LAUNCH:
            return at
        at, window = max(at, decided.logical_date or at), decided.rule.window
        return window.earliest_launch(at, decided.rule.timeline.zone) if window else at

    @cached_property
    def agreement(self) -> Agreement:
        decided, real = self.decided, self.real
        if self.rule_outcome is RuleOutcome.WAIT or (real and real.outcome in _INCONCLUSIVE):
            return Agreement.UNDECIDED
        if decided is None:
            return self._without_decision()
        if real is None:
            return self._without_run(decided)
        if self.rule_outcome is RuleOutcome.LAUNCH:
            agrees = real.outcome is RunOutcome.RAN and not self._other_dag
        else:
            agrees = real.outcome in _AGREES_WITH.get(decided.decision.reason, ())
        return Agreement.AGREE if agrees else Agreement.DISAGREE

    def _without_decision(self) -> Agreement:
        assert self.real is not None
        assert self.placed is not None
        if self.real.outcome is RunOutcome.SKIPPED:
            return Agreement.AGREE
        return self._missing_since((self.real.at or self.placed.due_at) + PATIENCE)

    def _without_run(self, decided: Decided) -> Agreement:
        decision, rule = decided.decision, decided.rule
        at = self.decided_at or decision.opened_at
        if self.run_may_follow:
            return Agreement.UNDECIDED
        if tick_at := decision.tick_at or rule.timeline.tick_of(decision.partition):
            # With `catchup=False`, Airflow passes over the same ticks.
            is_missed = decision.reason is Reason.MISSED
            return Agreement.AGREE if is_missed else self._missing_since(max(at, tick_at) + PATIENCE)
        if self.rule_outcome is not RuleOutcome.LAUNCH:
            return Agreement.AGREE
        # The DAG may run on a schedule, and so only some time after the partition has ended.
        return self._missing_since(max(at, decision.partition.end or at) + rule.timeout)

    def _missing_since(self, overdue_at: datetime) -> Agreement:
        return Agreement.DISAGREE if self.now >= overdue_at else Agreement.UNDECIDED

    @property
    def _other_dag(self) -> str | None:
        """The DAG that the rule would have launched, if it is compared and the run is of another."""
        dag = self.decided.decision.shadow_dag if self.decided else None
        return dag if self.real and dag != self.real.run.dag and dag in self.dags else None

    @property
    def _is_timed(self) -> bool:
        """Whether the rule would have launched, and no person chose the time of either side."""
        if self.decided is None or self.placed is None or self.rule_outcome is not RuleOutcome.LAUNCH:
            return False
        opened_by_hand = self.decided.decision.opened_by in (OpenedBy.MANUAL, OpenedBy.BACKFILL)
        return not opened_by_hand and not self.placed.by_hand

    @cached_property
    def sooner_by(self) -> timedelta | None:
        """How long before the real run the rule would have launched. It is negative if the rule was later."""
        real = self.real
        if not (self._is_timed and real and real.outcome is RunOutcome.RAN and real.at and self.decided_at):
            return None
        return real.at - self.decided_at

    @cached_property
    def unmet_for(self) -> timedelta | None:
        """How long the sensors went on waiting after the rule would have launched, if that is suspect."""
        real, decided = self.real, self.decided
        if not (self._is_timed and decided and self.decided_at and real and real.waiting_since):
            return None
        waited = (real.at or self.now) - max(self.decided_at, real.waiting_since)
        return waited if waited > max(_SENSOR_LAG, 2 * decided.rule.wait.every) else None

    @property
    def message(self) -> str:
        """Says what each side did, and whatever else a person should know before trusting the rule."""
        joiner = "but" if self.agreement is Agreement.DISAGREE else "and"
        run_words = _RUN_WORDS[self.real.outcome if self.real else None]
        sentences = [f"{_RULE_WORDS[self.rule_outcome]}, {joiner} {run_words}."]
        if self.real and self._other_dag:
            sentences = [
                f"The rule would have launched {self._other_dag}, but {self.real.run.dag} has the run."
            ]
        if (
            self.decided
            and self.agreement is Agreement.DISAGREE
            and self.rule_outcome is not RuleOutcome.LAUNCH
        ):
            sentences.append(self.decided.decision.message.rstrip(".") + ".")
        return " ".join(sentences + self._cautions())

    @property
    def is_remarkable(self) -> bool:
        """Whether its message says more than that both sides went ahead."""
        both_went_ahead = self.agreement is Agreement.AGREE and self.rule_outcome is RuleOutcome.LAUNCH
        return not both_went_ahead or bool(self._cautions())

    def _cautions(self) -> list[str]:
        cautions = []
        if self.unmet_for:
            waited = format_duration(timedelta(seconds=round(self.unmet_for.total_seconds())))
            cautions.append(f"The sensors waited {waited} longer: check that the rule asks for as much.")
        if self.decided and self.real and self.rule_outcome is RuleOutcome.LAUNCH:
            sent, had = self.decided.logical_date, self.real.run.logical_date
            if had and sent != had and not self.decided.rule.is_gate:
                own = f"the logical date {format_instant(sent)}" if sent else "no logical date"
                cautions.append(f"The rule would send {own}, and the run has {format_instant(had)}.")
        if self.real and self.real.cleared:
            cautions.append("The run was cleared later; this is how it first went.")
        if self.decided and not self.decided.decision.latest:
            cautions.append("The rule has a later attempt; this is its first.")
        return cautions
