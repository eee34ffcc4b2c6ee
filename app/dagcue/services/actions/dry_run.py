"""Trying a rule that is not saved: its next ticks, what it would do now, and what it would have done."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from dagcue.core.access import Actor, Role, matches_any
from dagcue.core.conditions.event import Matches
from dagcue.core.conditions.evidence import Observation, flatten
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.evaluate import CheckInput
from dagcue.core.decisions.opening import Opening
from dagcue.core.errors import Forbidden, Invalid
from dagcue.core.event import Event
from dagcue.core.rules.matching import Match, event_globs, match_event, tally
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.stored import StoredRule
from dagcue.core.rules.summary import summary
from dagcue.core.states import OpenedBy, Reason, State
from dagcue.core.time.partition import Partition
from dagcue.core.time.timeline import Tick
from dagcue.gateways.readers import REMOTE
from dagcue.services.actions.decisions import parse_partition
from dagcue.services.actions.partition_range import scheduled_between
from dagcue.services.decisions.check import Check, run_checks
from dagcue.services.decisions.local_reads import answer_locally
from dagcue.services.events.route import LOOK_BACK
from dagcue.services.rules.queries import warnings
from dagcue.services.rules.validate import Draft, validate_rule
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions, events
from dagcue.store.database import Transaction
from dagcue.store.pruned_matches import add_pruned

MAX_BACKTEST = 1000
MAX_LIVE_BACKTEST = 100
MAX_EVENTS = 200_000
UNKNOWN = "unknown"

_EVER = datetime.fromtimestamp(0, UTC)
MatchIndex = dict[str, list[tuple[Event, Match]]]


@dataclass(frozen=True)
class Preview:
    summary: str
    ticks: list[Tick]
    warnings: list[str]


@dataclass(frozen=True)
class Replay:
    partition: Partition
    actual: Decision | None
    decision: Decision
    # The state of `decision`, or `unknown` where that rests on something that was not recorded or read.
    proposed: str

    @property
    def differs(self) -> bool:
        """Whether one launched and the other would not, or the other way round."""
        if self.actual is None or self.proposed == UNKNOWN or self.actual.state is State.WAITING:
            return False
        return _goes(self.actual) != _goes(self.decision)


@dataclass(frozen=True)
class _Trial:
    case: CheckInput
    # Events that were received later do not count.
    until: datetime | None = None


def preview(rt: Runtime, actor: Actor, document: Any, after: datetime | None, count: int) -> Preview:
    with rt.db.read() as tx, _under_rule():
        rule = validate_rule(rt, tx, actor, document).rule
    return Preview(
        summary(rule), list(islice(rule.timeline.ticks(after or tx.now), count)), warnings(rt, rule)
    )


def dry_run(rt: Runtime, actor: Actor, document: Any, key: str | None) -> Decision:
    """Without a key, for the partition that an event or a tick would have now."""
    with rt.db.read() as tx:
        rule, saved = _tried(rt, tx, actor, document)
        partition = parse_partition(rule, key) if key else _current(rule, tx.now)
        existing = _actual(tx, saved, [partition]).get(partition.key)
        index = _build_index(rt, tx, rule, tx.now - LOOK_BACK)
    decision = _unopened(rule, saved, partition, tx.now)
    if existing and existing.state is State.WAITING:
        decision = replace(
            decision, attempt=existing.attempt, evidence=existing.evidence, approved_by=existing.approved_by
        )
    case = CheckInput(decision, rule, decision.rule_version, tx.now + rule.timeout)
    return _decide_all(rt, rule, index, [_Trial(case)])[0]


def backtest(rt: Runtime, actor: Actor, document: Any, first: str, last: str, *, live: bool) -> list[Replay]:
    with rt.db.read() as tx:
        rule, saved = _tried(rt, tx, actor, document)
        partitions = scheduled_between(rule, first, last, MAX_LIVE_BACKTEST if live else MAX_BACKTEST)
        actual = _actual(tx, saved, partitions)
        index = _build_index(rt, tx, rule, _EVER)
    trials = [_past(rule, saved, each, actual.get(each.key), tx.now, live) for each in partitions]
    outcomes = _decide_all(rt, rule, index, trials)
    # Those that would have gone on waiting: with the events that came in the meantime, then at the time-out.
    for timed_out in (False, True):
        waiting = {
            at: _Trial(
                replace(trial.case, timed_out=timed_out),
                None if live or trial.until is None else trial.case.expires_at,
            )
            for at, (trial, outcome) in enumerate(zip(trials, outcomes, strict=True))
            if outcome.reason is Reason.CONDITION_UNMET and outcome.state is State.WAITING
            if (trial.case.expires_at <= tx.now if timed_out else trial.until)
        }
        for at, outcome in zip(waiting, _decide_all(rt, rule, index, list(waiting.values())), strict=True):
            outcomes[at] = outcome
    return [
        Replay(each, actual.get(each.key), outcome, _proposed(rule, outcome))
        for each, outcome in zip(partitions, outcomes, strict=True)
    ]


def _proposed(rule: Rule, outcome: Decision) -> str:
    # A rule that launches at its time-out expires only for something unknown.
    blind = outcome.state is State.EXPIRED and rule.wait.on_timeout == "launch"
    return UNKNOWN if blind or outcome.reason is Reason.CONDITION_UNKNOWN else outcome.state


def _goes(decision: Decision) -> bool:
    return decision.run is not None or decision.reason is Reason.SHADOW


def _past(
    rule: Rule,
    saved: StoredRule | None,
    partition: Partition,
    actual: Decision | None,
    now: datetime,
    live: bool,
) -> _Trial:
    opened_at = actual.opened_at if actual else rule.timeline.tick_of(partition) or partition.end or now
    decision = _unopened(rule, saved, partition, opened_at)
    recorded = {}
    if actual:
        decision = replace(decision, attempt=actual.attempt, approved_by=actual.approved_by)
        for seen in flatten(actual.evidence):
            # The extras are of the whole, so only one part of an `each` may bring them.
            for place, (name, value) in enumerate(seen.readings.items()):
                recorded[name] = Observation(value, extras={} if place else seen.extras)
    case = CheckInput(decision, rule, decision.rule_version, opened_at + rule.timeout, settled=True)
    return (
        _Trial(case)
        if live
        else _Trial(replace(case, recorded=recorded), actual.decided_at if actual else None)
    )


@contextmanager
def _under_rule() -> Iterator[None]:
    """The document came in the request's field `rule`."""
    try:
        yield
    except Invalid as error:
        raise Invalid(
            {"rule": {"_schema" if key == "document" else key: why for key, why in error.errors.items()}}
        ) from None


def _tried(rt: Runtime, tx: Transaction, actor: Actor, document: Any) -> tuple[Rule, StoredRule | None]:
    """The rule, and the saved one whose past it may see."""
    with _under_rule():
        tried = validate_rule(rt, tx, actor, document)
    saved = tried.existing
    if saved and not actor.sees(saved.team):
        raise Invalid({"rule.name": "This name belongs to another team. Choose another."})
    if not actor.can(Role.EDITOR) and not _differs_only_in_params(tried, saved):
        raise Forbidden(
            "An analyst may try a saved rule with other values of its params, and no other change."
        )
    return tried.rule, saved if saved and saved.rule.timeline.grain == tried.rule.timeline.grain else None


def _differs_only_in_params(tried: Draft, saved: StoredRule | None) -> bool:
    def without_values(document: dict[str, Any]) -> dict[str, Any]:
        params = document.get("params") or {}
        return document | {"params": {name: param | {"value": None} for name, param in params.items()}}

    return (
        saved is not None
        and not saved.deleted_at
        and without_values(saved.fields) == without_values(tried.document)
    )


def _current(rule: Rule, now: datetime) -> Partition:
    if tick := next(rule.timeline.ticks_before(now), None) or next(rule.timeline.ticks(now), None):
        return tick.partition
    if rule.timeline.grain == "key":
        raise Invalid({"partition": "Say which key to try."})
    return rule.timeline.for_event(now)


def _unopened(rule: Rule, saved: StoredRule | None, partition: Partition, at: datetime) -> Decision:
    opening = Opening(rule, saved.version if saved else 0, rule.team, 0, at)
    return opening.first(partition, OpenedBy.MANUAL, "A trial: nothing is stored or launched.")


def _actual(
    tx: Transaction, saved: StoredRule | None, partitions: Sequence[Partition]
) -> dict[str, Decision]:
    found = decisions.latest(tx, [(saved.name, each.key) for each in partitions]) if saved else {}
    return {key: decision for (_, key), decision in found.items()}


def _build_index(rt: Runtime, tx: Transaction, rule: Rule, since: datetime) -> MatchIndex:
    """The index that the rule would have, built in memory."""
    index: MatchIndex = defaultdict(list)
    globs, granted, after, read = event_globs(rule), rt.catalog.team(rule.team).events, 0, 0
    while globs and (batch := events.of_types(tx, globs, since, after, 5000, routed=False)):
        after, read = batch[-1].serial, read + len(batch)
        if read > MAX_EVENTS:
            raise Invalid(
                {"rule.conditions": f"Over {MAX_EVENTS:,} events have these types: too many to try."}
            )
        for event in batch:
            for match in match_event(rule, event) if matches_any(event.type, granted) else ():
                if isinstance(match, Match):
                    index[match.match_key].append((event, match))
    return index


def _decide_all(rt: Runtime, rule: Rule, index: MatchIndex, trials: Sequence[_Trial]) -> list[Decision]:
    """Decides every trial, taking events from `index`. A read that several trials need is made once."""
    until = {Check(trial.case): trial.until for trial in trials}
    shared: dict[Hashable, Any] = {}

    def answer(needs: Mapping[Check, Sequence[Hashable]]) -> dict[Check, dict[Hashable, Any]]:
        wanted = {read for reads in needs.values() for read in reads if not isinstance(read, Matches)}
        wanted -= shared.keys()
        shared.update(rt.readers.read_now((read for read in wanted if isinstance(read, REMOTE)), rule.name))
        answers: dict[Check, dict[Hashable, Any]] = {}
        with rt.db.read() as tx:
            shared.update(answer_locally(tx, rt.catalog, wanted))
            for check, reads in needs.items():
                # A tally depends on the trial's cut-off, so it cannot be shared.
                kept = {
                    read: _tally(read, index, until[check]) for read in reads if isinstance(read, Matches)
                }
                answers[check] = {read: shared[read] for read in reads if read not in kept}
                answers[check].update(add_pruned(tx, kept).items())
        return answers

    run_checks(until.keys(), answer, rt.db.now())
    return [check.result for check in until if isinstance(check.result, Decision)]


def _tally(read: Matches, index: MatchIndex, until: datetime | None) -> Any:
    return tally(
        read,
        (pair for pair in index.get(read.match_key, ()) if until is None or pair[0].received_at <= until),
    )
