"""Step 5 of 8 from an event to a run: decides which ready decisions may go to Airflow now.

Before it, `decisions.check` has made the decision ready. This step, which the launcher calls, gathers the
slots in use and the cached facts about Airflow. It passes them to the pure `Admission`, and stores the
result: each decision is admitted, held at a barrier, or ended. After it, once that is committed,
`runs.launch` starts sending the admitted ones.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from dagcue.core.access import Use
from dagcue.core.airflow import Unavailable
from dagcue.core.decisions.admission import (
    Admission,
    AirflowStatus,
    Candidate,
    find_launch_blocker,
    round_robin,
    window_hold,
)
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.launch_outcome import Send
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import State
from dagcue.gateways.airflow.connection import ACTIVE, HEALTH, POOLS, AirflowConnection, Fact
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.decisions.rule_versions import rules_as_decided
from dagcue.services.decisions.transitions import save
from dagcue.services.runs.look_ups import LookUps
from dagcue.services.runtime.configurations import may_refuse
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, backfills, launches, rules
from dagcue.store.airflows import AirflowState
from dagcue.store.backfills import Allowance
from dagcue.store.database import Transaction

# Launches per second while Airflow reports that a part of it is unhealthy. It is not zero, because that
# report can be wrong.
_UNHEALTHY_RATE = 1.0
# How many of a rule's held decisions join each round under `when_busy: latest`. Only one is held while the
# rule is busy, but any number may be held for another reason.
_NEWEST_HELD = 10


class Admitter:
    """Admits decisions to one Airflow. Its caller holds the slots lock.

    `start` is called after the commit, with the sends and the time at which their leases run out.
    """

    def __init__(
        self,
        rt: Runtime,
        airflow: AirflowConnection,
        look_ups: LookUps,
        start: Callable[[Sequence[Send], datetime], None],
    ) -> None:
        self._rt, self._airflow, self._look_ups, self._start = rt, airflow, look_ups, start
        self._name = airflow.settings.name

    def admit(
        self, tx: Transaction, due: Sequence[Decision], backed_up_dags: frozenset[str]
    ) -> list[Decision]:
        """Admits, holds or ends each due decision, and starts the admitted ones' sends after the commit.

        One that needs a fact which the cache lacks is left due, and the fact is looked up. Returns the
        decisions that it stored.
        """
        stored = rules.named(tx, (decision.rule for decision in due))
        capacity = launches.capacity(tx, self._name, self._rt.airflows)
        candidates = self._defer_refusals(tx, self._build_candidates(tx, list(due), stored))
        status, unknown = self._cached_status(capacity.state, candidates, tx.now)
        status = replace(status, backed_up_dags=backed_up_dags)
        answerable = self._await_facts(tx, candidates, unknown)
        admission = Admission(status, capacity.usage, capacity.state.paced_until, tx.now)
        sends = self._reserve(tx, round_robin(answerable, capacity.state.served), status, admission)
        changes = [(before, send.decision) for before, send in sends]
        saved = save(self._rt, tx, changes, Preloaded(stored))
        pairs = zip(sends, saved, strict=True)
        admitted = [replace(send, decision=after) for (_, send), after in pairs if after.sending]
        if admitted:
            turns = [*capacity.state.served, *(send.decision.team for send in admitted)]
            # Each team keeps only its latest turn, so the team that was served longest ago comes first.
            served = list(dict.fromkeys(reversed(turns)))[::-1]
            airflows.update(tx, self._name, paced_until=admission.paced_until, served=served)
            tx.after_commit.insert(0, partial(self._start, admitted, tx.now + self._rt.settings.lease))
        return saved

    def _defer_refusals(self, tx: Transaction, candidates: list[Candidate]) -> list[Candidate]:
        """Leaves the candidates that lack a grant for another replica, whose dagcue.toml may have it."""
        if not any(each.grant_error for each in candidates) or may_refuse(self._rt, tx):
            return candidates
        return [
            replace(each, grant_error=None, deferred_at=f"grant:{each.decision.rule}")
            if each.grant_error
            else each
            for each in candidates
        ]

    def _await_facts(
        self, tx: Transaction, candidates: Sequence[Candidate], unknown: set[Fact]
    ) -> list[Candidate]:
        """Looks up the unknown facts after the commit, and returns the candidates that are not left waiting.

        A candidate whose look-up is overdue is returned too, to be held until the answer comes.
        """
        answerable = []
        needs: dict[Fact, list[Decision]] = defaultdict(list)
        for each in candidates:
            missing = _needed_facts(each) & unknown
            overdue = min((fact for fact in missing if self._look_ups.is_overdue(fact, tx.now)), default=None)
            if overdue:
                kind, dag = overdue
                barrier = f"unread:{self._name}/{kind}/{dag}"
                self._look_ups.open_when_answered(overdue, {barrier, each.decision.barrier or barrier})
                answerable.append(replace(each, deferred_at=barrier))
            elif missing:
                for fact in missing:
                    needs[fact].append(each.decision)
            else:
                answerable.append(each)
        if needs:
            tx.after_commit.append(partial(self._look_ups.start, needs, tx.now))
        return answerable

    def _build_candidates(
        self, tx: Transaction, due: list[Decision], stored: Mapping[str, StoredRule]
    ) -> list[Candidate]:
        """Builds a candidate from each due decision.

        For a rule with `when_busy: latest` it adds the newest decisions that are held, since the newest
        supersedes the rest.
        """
        decided = rules_as_decided(tx, due, stored)
        latest_only = {each.series for each in due if decided[each.id].planned_launch.when_busy == "latest"}
        held = [
            each
            for series in latest_only
            for each in launches.claim_newest_unsent(tx, self._name, series, list(decided), _NEWEST_HELD)
        ]
        decided |= rules_as_decided(tx, held, stored)
        due = due + held
        sequential = {each.series for each in due if decided[each.id].is_sequential}
        first_unsettled = {series: launches.first_unsettled(tx, series) for series in sequential}
        allowances = backfills.allowances(tx, {each.backfill_id for each in due if each.backfill_id})
        return [
            self._build_candidate(
                each,
                decided[each.id],
                stored[each.rule],
                first_unsettled.get(each.series),
                allowances,
                tx.now,
            )
            for each in due
        ]

    def _build_candidate(
        self,
        decision: Decision,
        decided: Rule,
        stored: StoredRule,
        first: tuple[datetime, str, State] | None,
        allowances: Mapping[int, Allowance],
        now: datetime,
    ) -> Candidate:
        """Pairs a decision with its limits. `first` is the earliest unsettled one of its series, if any."""
        catalog, launch = self._rt.catalog, decided.planned_launch
        team = catalog.team(decision.team)
        uses = [Use("", "dag", decision.planned_run.dag), Use("", "airflow", self._name)]
        uses += [Use("", "upstream", glob) for glob in launch.not_while]
        grant_error = next(filter(None, (catalog.grant_error(decision.team, use) for use in uses)), None)
        behind = None
        if first and launch.order == "sequential":
            sequence_at, key, state = first
            if sequence_at < decision.sequence_at:
                behind = key, state
        pause = stored.pause(now)
        allowance = allowances.get(decision.backfill_id or 0, Allowance())
        return Candidate(
            decision,
            launch,
            paused=pause is not None,
            pause_terms=pause.terms if pause else ".",
            # A rule that has since become a gate has no window, which must not let this run out of hours.
            outside_window=window_hold(decided if stored.rule.is_gate else stored.rule, now),
            deleted=stored.deleted_at is not None,
            grant_error=grant_error,
            team_limit=team.max_running,
            watchable=team.dags + team.upstreams,
            backfill_limit=allowance.max_running,
            backfill_cancelled=allowance.is_cancelling,
            behind=behind,
        )

    def _cached_status(
        self, shared: AirflowState, candidates: Sequence[Candidate], now: datetime
    ) -> tuple[AirflowStatus, set[Fact]]:
        """Returns Airflow's status from the cache, and the facts that candidates need but the cache lacks."""
        settings, outage = self._airflow.settings, self._airflow.breaker.outage(now)
        hold = shared.stops.current(now)
        status = AirflowStatus(self._name, settings.max_queued, settings.max_per_second, hold, outage)
        if hold or outage:
            return status, set()
        facts = {fact: self._airflow.fresh(fact, now) for each in candidates for fact in _needed_facts(each)}
        active = facts.get(ACTIVE) or []
        status = replace(
            status,
            dags={dag: value for (kind, dag), value in facts.items() if kind == "dag"},
            active_dags=active if isinstance(active, Unavailable) else frozenset(run.dag for run in active),
            pools=facts.get(POOLS) or {},
        )
        health = self._airflow.cached(HEALTH)
        if isinstance(health, Mapping) and settings.max_per_second > _UNHEALTHY_RATE:
            for part in ("metadatabase", "scheduler"):
                if health.get(part) == "unhealthy":
                    why = f"its {part} is unhealthy"
                    status = replace(status, max_per_second=_UNHEALTHY_RATE, rate_lowered_because=why)
        return status, {fact for fact, value in facts.items() if value is None}

    def _reserve(
        self, tx: Transaction, candidates: Sequence[Candidate], status: AirflowStatus, admission: Admission
    ) -> list[tuple[Decision, Send]]:
        """Runs admission, and pairs each decision with a `Send` that holds its new version.

        The admitted ones are leased. A decision that has been sent before keeps its slot, so it skips
        admission, and its run is looked up before it is sent again. Once this is committed, the run id,
        logical date and conf of a send never change.
        """
        unsent = [each for each in candidates if not each.decision.sending]
        admitted = self._assign_offsets(tx, admission.admit(unsent))
        sends = {
            each.decision.id: Send(after, each.launch, repeat=False)
            for each, after in zip(unsent, admitted, strict=True)
        }
        for each in candidates:
            if each.decision.sending:
                hold = find_launch_blocker(each, status, tx.now)
                after = each.decision if hold else each.decision.with_run(sent_at=tx.now)
                sends[after.id] = Send(after, each.launch, repeat=True, hold=hold)
        until = tx.now + self._rt.settings.lease
        for decision_id, send in sends.items():
            if send.decision.sending:
                sends[decision_id] = replace(send, decision=send.decision.leased_until(until))
        return [(each.decision, sends[each.decision.id]) for each in candidates]

    def _assign_offsets(self, tx: Transaction, admitted: list[Decision]) -> list[Decision]:
        """Gives each run that is to be sent the smallest offset not yet used for its DAG and logical date.

        Airflow allows a DAG only one run for each logical date, so further runs are moved on by microseconds.
        """
        runs = {each.id: each.planned_run for each in admitted if each.sending}
        without_offset = {
            decision_id: (run.dag, run.logical_date)
            for decision_id, run in runs.items()
            if run.logical_date and run.logical_offset is None
        }
        following = launches.next_offsets(tx, self._name, set(without_offset.values()))
        offsets = {}
        for decision_id, dag_and_date in without_offset.items():
            offsets[decision_id] = following[dag_and_date]
            following[dag_and_date] += 1
        return [
            each.with_run(logical_offset=offsets[each.id]) if each.id in offsets else each
            for each in admitted
        ]


def _needed_facts(candidate: Candidate) -> set[Fact]:
    """Returns the facts about Airflow that admission needs for this candidate."""
    is_stopped = candidate.paused or candidate.outside_window
    if is_stopped or candidate.deleted or candidate.grant_error or candidate.deferred_at:
        return set()
    facts: set[Fact] = {("dag", candidate.decision.planned_run.dag)}
    if candidate.launch.not_while:
        facts.add(ACTIVE)
    if candidate.launch.pool:
        facts.add(POOLS)
    return facts
