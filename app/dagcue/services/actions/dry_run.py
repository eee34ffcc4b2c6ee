"""Tries a rule without saving it: lists its next ticks, decides it now, or replays it over the past.

Nothing here is stored or launched. The rule goes through the same `run_checks` as the worker's, with the
events that `trial_events` adds up for it.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from dagcue.core.access import Actor, Role
from dagcue.core.conditions.event import Matches
from dagcue.core.conditions.evidence import Observation, flatten
from dagcue.core.decisions.admission import window_hold
from dagcue.core.decisions.decision import Decision, Key
from dagcue.core.decisions.evaluate import CheckInput, LastSuccess
from dagcue.core.decisions.opening import Opening
from dagcue.core.errors import Forbidden, Invalid
from dagcue.core.event import LOOK_BACK
from dagcue.core.member import NO_MEMBER, Member
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.stored import StoredRule
from dagcue.core.rules.summary import summary
from dagcue.core.states import OpenedBy, Reason, State
from dagcue.core.time.partition import Partition, PartitionError
from dagcue.core.time.timeline import Tick
from dagcue.gateways.readers import REMOTE_READS
from dagcue.services.actions.decisions import parse_partition
from dagcue.services.actions.partition_range import scheduled_between
from dagcue.services.actions.trial_events import TrialEvents
from dagcue.services.actions.trial_members import member_to_try, members_to_replay
from dagcue.services.decisions.local_reads import answer_locally
from dagcue.services.decisions.run_checks import Check, run_checks
from dagcue.services.rules.queries import warnings_for
from dagcue.services.rules.validate import Draft, validate_rule
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions, earlier_decisions
from dagcue.store.database import Transaction

MAX_BACKTEST = 1000
MAX_LIVE_BACKTEST = 100
UNKNOWN = "unknown"

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Preview:
    rule: Rule
    summary: str
    ticks: list[Tick]
    warnings: list[str]


@dataclass(frozen=True)
class Replay:
    """One partition of a backtest: the decision that was stored, if any, and the one that the rule gives."""

    partition: Partition
    actual: Decision | None
    decision: Decision
    # The state of `decision`, or `unknown` if that rests on a value that was not recorded or read.
    proposed: str

    @property
    def launches(self) -> bool:
        return _launches(self.decision)

    @property
    def differs(self) -> bool:
        """Whether exactly one of the actual and the replayed decision goes on to a launch."""
        if self.actual is None or self.proposed == UNKNOWN or self.actual.state is State.WAITING:
            return False
        return _launches(self.actual) != self.launches


@dataclass(frozen=True)
class Backtest:
    items: list[Replay]
    # The number of members for which the limit had no room.
    members_left_out: int


@dataclass(frozen=True)
class _Trial:
    """One check to make without storing it."""

    input: CheckInput
    # Events that were received later do not count.
    until: datetime | None = None
    # The time in the past as of which `last_success` is read. None means now.
    as_of: datetime | None = None

    @property
    def last_until(self) -> datetime | None:
        """The same for a further check of a decision that would have gone on waiting."""
        return self.input.expires_at if self.until else None

    @property
    def check(self) -> Check:
        """The check itself. In a backtest, a `time` condition goes by how long it would have waited."""
        replayed_at = (self.until or self.input.expires_at) if self.input.settled else None
        return Check(replace(self.input, replayed_at=replayed_at))


def preview(rt: Runtime, actor: Actor, document: Any, after: datetime | None, count: int) -> Preview:
    """Returns a rule's summary, its warnings, and its next `count` ticks after `after` or from now."""
    with rt.db.read() as tx, _errors_under_rule():
        rule = validate_rule(rt, tx, actor, document).rule
    ticks = list(islice(rule.timeline.ticks(after or tx.now), count))
    return Preview(rule, summary(rule), ticks, warnings_for(rt, rule))


def dry_run(rt: Runtime, actor: Actor, document: Any, key: str | None, member: Any = None) -> Decision:
    """Returns what the rule would decide now for one partition and member, reading the real sources.

    Without a key, it takes the partition of the latest tick or, with no schedule, of an event sent now.
    Without a member, a rule with `for_each` is tried for its first.
    """
    with rt.db.read() as tx:
        rule, saved = _validate_trial(rt, tx, actor, document)
    partition = parse_partition(rule, key) if key else _current_partition(rule, tx.now)
    tried = member_to_try(rt, rule, saved, partition, member)
    with rt.db.read() as tx:
        decision = _unsaved_decision(rule, saved, partition, tried, tx.now)
        existing = _actual_decisions(tx, saved, [decision.key]).get(decision.key)
        tallies = TrialEvents(rt, rule, [decision.member_id])
        tallies.load_present(tx, saved, partition, tx.now - LOOK_BACK)
    if existing and existing.state is State.WAITING:
        decision = replace(
            decision, attempt=existing.attempt, evidence=existing.evidence, approved_by=existing.approved_by
        )
    given = CheckInput(decision, rule, decision.rule_version, tx.now + rule.timeout)
    return _decide_all(rt, rule, tallies, [_Trial(given)])[0]


def backtest(
    rt: Runtime, actor: Actor, document: Any, first: str, last: str, *, live: bool, member: Any = None
) -> Backtest:
    """Returns what the rule would have decided for each partition from `first` to `last`.

    It replays the values that the stored decisions recorded, and the events that had come by then. With
    `live`, it reads the sources again and counts every event. Either way, `last_success` is as it was then.
    Without a member, a rule with `for_each` is replayed for as many members as the limit has room for.
    """
    with rt.db.read() as tx:
        rule, saved = _validate_trial(rt, tx, actor, document)
    limit = MAX_LIVE_BACKTEST if live else MAX_BACKTEST
    partitions = scheduled_between(rule, first, last, limit)
    members, left_out = members_to_replay(
        rt, rule, saved, partitions, member, limit // max(len(partitions), 1)
    )
    by_id = {each.id if each else NO_MEMBER: each for each in members}
    subjects = {Key(rule.name, each.key, one): (each, by_id[one]) for each in partitions for one in by_id}
    with rt.db.read() as tx:
        actual = _actual_decisions(tx, saved, subjects)
        trials = [_past_trial(rule, saved, *subjects[key], actual.get(key), tx.now, live) for key in subjects]
        cut_offs: dict[Partition, set[datetime | None]] = defaultdict(set)
        for trial in trials:
            cut_offs[trial.input.decision.partition] |= {trial.until, trial.last_until}
        tallies = TrialEvents(rt, rule, by_id.keys())
        tallies.load_past(tx, cut_offs, _EPOCH)
    outcomes = _decide_all(rt, rule, tallies, trials)
    # A decision that would have gone on waiting gets up to two more checks: one with the events that came
    # before its time-out, and then one at the time-out, if that has passed.
    for timed_out in (False, True):
        again: dict[int, _Trial] = {}
        for position, (trial, outcome) in enumerate(zip(trials, outcomes, strict=True)):
            unmet = outcome.state is State.WAITING and outcome.reason is Reason.CONDITION_UNMET
            applies = trial.input.expires_at <= tx.now if timed_out else trial.until is not None
            if unmet and applies:
                given = replace(trial.input, timed_out=timed_out)
                again[position] = replace(trial, input=given, until=trial.last_until)
        for position, outcome in zip(
            again, _decide_all(rt, rule, tallies, list(again.values())), strict=True
        ):
            outcomes[position] = outcome
    replays = [
        Replay(each.partition, actual.get(each.key), each, _proposed_state(rule, each)) for each in outcomes
    ]
    return Backtest(replays, left_out)


def _proposed_state(rule: Rule, outcome: Decision) -> str:
    """Returns the outcome's state, or `unknown` if it rests on a value that could not be had."""
    # A rule that launches at its time-out expires only if a condition is unknown.
    expired_on_unknown = outcome.state is State.EXPIRED and rule.wait.on_timeout == "launch"
    return UNKNOWN if expired_on_unknown or outcome.reason is Reason.CONDITION_UNKNOWN else outcome.state


def _launches(decision: Decision) -> bool:
    """Says whether the decision became ready or passed as a gate, or would have but for shadow mode."""
    return decision.is_past_conditions or decision.reason is Reason.SHADOW


def _past_trial(
    rule: Rule,
    saved: StoredRule | None,
    partition: Partition,
    member: Member | None,
    actual: Decision | None,
    now: datetime,
    live: bool,
) -> _Trial:
    """Builds the trial that replays one partition, with what its actual decision recorded unless `live`."""
    opened_at = actual.opened_at if actual else rule.timeline.tick_of(partition) or partition.end or now
    if member and rule.for_each:
        # Attributes that are written in the rule are part of what is being tried.
        member = rule.for_each.by_id.get(member.id) or (actual.member if actual else member)
    decision = _unsaved_decision(rule, saved, partition, member, opened_at)
    recorded = {}
    if actual:
        decision = replace(decision, attempt=actual.attempt, approved_by=actual.approved_by)
        for seen in flatten(actual.evidence):
            # The extras describe the whole condition, so only the first part of an `each` carries them.
            for position, (name, value) in enumerate(seen.readings.items()):
                extras = {} if position else seen.extras
                recorded[name] = Observation(value, extras=extras, failed_at=seen.failed_at)
    given = CheckInput(decision, rule, decision.rule_version, opened_at + rule.timeout, settled=True)
    decided_at = actual.decided_at if actual else None
    as_of = decided_at if actual else opened_at
    if live:
        return _Trial(given, as_of=as_of)
    return _Trial(replace(given, recorded=recorded), decided_at, as_of)


@contextmanager
def _errors_under_rule() -> Iterator[None]:
    """Reports validation errors under `rule`, the field of the request that holds the document."""
    try:
        yield
    except Invalid as error:
        raise Invalid(
            {"rule": {"_schema" if key == "document" else key: why for key, why in error.errors.items()}}
        ) from None


def _validate_trial(
    rt: Runtime, tx: Transaction, actor: Actor, document: Any
) -> tuple[Rule, StoredRule | None]:
    """Validates the document, and checks that the actor may try it.

    Returns the rule, and the saved rule whose decisions it can be compared with: the one of the same name, if
    it has the same grain and keys.
    """
    with _errors_under_rule():
        draft = validate_rule(rt, tx, actor, document)
    saved = draft.existing
    if saved and not actor.sees(saved.team):
        raise Invalid({"rule.name": "This name belongs to another team. Choose another."})
    if not actor.can(Role.EDITOR) and not _differs_only_in_params(draft, saved):
        raise Forbidden(
            "An analyst may try a saved rule with other values of its params, and no other change."
        )
    same_grain = saved is not None and saved.rule.timeline.grain == draft.rule.timeline.grain
    return draft.rule, saved if saved and same_grain and saved.rule.keys == draft.rule.keys else None


def _differs_only_in_params(draft: Draft, saved: StoredRule | None) -> bool:
    def without_values(document: dict[str, Any]) -> dict[str, Any]:
        params = document.get("params") or {}
        return document | {"params": {name: param | {"value": None} for name, param in params.items()}}

    return (
        saved is not None
        and not saved.deleted_at
        and without_values(saved.fields) == without_values(draft.document)
    )


def _current_partition(rule: Rule, now: datetime) -> Partition:
    """Returns the partition of the latest tick, or of the first to come, or else of an event sent now."""
    if tick := next(rule.timeline.ticks_before(now), None) or next(rule.timeline.ticks(now), None):
        return tick.partition
    if rule.timeline.grain == "key":
        raise Invalid({"partition": "This rule's partitions are keys. Say which key to try."})
    try:
        return rule.timeline.for_event(now)
    except PartitionError as error:
        raise Invalid({"partition": f"Say which partition to try. {error}"}) from None


def _unsaved_decision(
    rule: Rule, saved: StoredRule | None, partition: Partition, member: Member | None, at: datetime
) -> Decision:
    """Builds a first attempt that is never stored."""
    opening = Opening(rule, saved.version if saved else 0, rule.team, 0, at)
    return opening.first(partition, OpenedBy.MANUAL, "A trial: nothing is stored or launched.", member=member)


def _actual_decisions(
    tx: Transaction, saved: StoredRule | None, keys: Collection[Key]
) -> dict[Key, Decision]:
    """Returns the saved rule's latest decision for each key that has one."""
    return decisions.latest(tx, keys) if saved else {}


def _decide_all(rt: Runtime, rule: Rule, tallies: TrialEvents, trials: Sequence[_Trial]) -> list[Decision]:
    """Decides every trial, taking events from `tallies`. A read that several trials need is made once."""
    checks = {trial.check: trial for trial in trials}
    shared: dict[Hashable, Any] = {}

    def answer(needs: Mapping[Check, Sequence[Hashable]]) -> dict[Check, dict[Hashable, Any]]:
        """Answers every read at once: from the sources, from the database, or from `tallies`."""
        wanted = {read for reads in needs.values() for read in reads if not isinstance(read, Matches)}
        wanted -= shared.keys()
        shared.update(
            rt.readers.read_now((read for read in wanted if isinstance(read, REMOTE_READS)), rule.name)
        )
        with rt.db.read() as tx:
            shared.update(answer_locally(tx, rt.catalog, wanted))
            return {
                check: {read: answer_one(tx, checks[check], read) for read in reads}
                for check, reads in needs.items()
            }

    def answer_one(tx: Transaction, trial: _Trial, read: Hashable) -> Any:
        """Returns the shared answer, unless the answer depends on the time that the trial replays."""
        if isinstance(read, Matches):
            return tallies.answer(read, trial.until)
        if isinstance(read, LastSuccess) and trial.as_of:
            return earlier_decisions.last_success_seen_by(tx, trial.input.decision, trial.as_of)
        return shared[read]

    now = rt.db.now()
    run_checks(checks.keys(), answer, now, postpone_on_error=False)
    return [
        _apply_window(check.result, trial, now)
        for check, trial in checks.items()
        if isinstance(check.result, Decision)
    ]


def _apply_window(decision: Decision, trial: _Trial, now: datetime) -> Decision:
    """Shows a ready decision as held if the rule's window was shut at the time that the trial replays."""
    at = trial.input.expires_at if trial.input.timed_out else trial.as_of or now
    hold = window_hold(trial.input.rule, at) if decision.state is State.READY else None
    return decision.move_to(State.READY, hold.reason, hold.message, now) if hold else decision
