"""Gathers what `Admission` must know of ready decisions and of their Airflow, and stores its verdicts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import count

from dagcue.core.access import Use
from dagcue.core.airflow import Unavailable
from dagcue.core.decisions.admission import (
    Admission,
    AirflowStatus,
    Candidate,
    find_launch_blocker,
    round_robin,
)
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.launch_outcome import Send
from dagcue.core.rules.rule import Launch
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import State
from dagcue.gateways.airflow.connection import ACTIVE, HEALTH, POOLS, AirflowConnection, Fact
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.decisions.rule_versions import rules_as_decided
from dagcue.services.decisions.transitions import save
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, backfills, launches
from dagcue.store.airflows import AirflowState
from dagcue.store.database import Transaction

# Launches a second while Airflow says that a part of it is unhealthy. Not none: that report can be wrong.
_UNHEALTHY_RATE = 1.0


class Admitter:
    """Its caller holds the slots lock. `start` gets the sends once they are committed."""

    def __init__(
        self, rt: Runtime, airflow: AirflowConnection, start: Callable[[Sequence[Send], datetime], None]
    ) -> None:
        self._rt, self._airflow, self._start = rt, airflow, start
        self._name = airflow.settings.name

    def admit(self, tx: Transaction, due: list[Decision], stored: Mapping[str, StoredRule]) -> set[Fact]:
        """Admits, holds or ends each due decision, and starts the admitted ones' sends after the commit.

        Returns the facts that must first be read from Airflow. Decisions that need one are left due.
        """
        capacity = launches.capacity(tx, self._name, self._rt.airflows)
        candidates = self._candidates(tx, due, stored)
        status, unknown = self._status(capacity.shared, candidates, tx.now)
        informed = [each for each in candidates if each.paused or not unknown & _facts(each)]
        admission = Admission(status, capacity.usage, capacity.shared.paced_until, tx.now)
        sends = self._reserve(tx, round_robin(informed, capacity.shared.served), status, admission)
        changes = [(before, send.decision) for before, send in sends]
        saved = zip(sends, save(self._rt, tx, changes, Preloaded(stored)), strict=True)
        if going := [replace(send, decision=after) for (_, send), after in saved if after.sending]:
            turns = [*capacity.shared.served, *(send.decision.team for send in going)]
            served = list(dict.fromkeys(reversed(turns)))[::-1]
            airflows.update(tx, self._name, paced_until=admission.paced_until, served=served)
            tx.after_commit.insert(0, partial(self._start, going, tx.now + self._rt.settings.lease))
        return unknown

    def _candidates(
        self, tx: Transaction, due: list[Decision], stored: Mapping[str, StoredRule]
    ) -> list[Candidate]:
        decided = rules_as_decided(tx, due, stored)
        latest_only = {each.rule for each in due if decided[each.id].launch.when_busy == "latest"}
        rivals = [each for each in launches.claim_held(tx, self._name, latest_only) if each.id not in decided]
        decided |= rules_as_decided(tx, rivals, stored)
        due = due + rivals
        sequential = {each.rule for each in due if decided[each.id].launch.order == "sequential"}
        firsts = {rule: launches.first_unsettled(tx, rule) for rule in sequential}
        limits = backfills.limits(tx, {each.backfill_id for each in due if each.backfill_id})
        return [
            self._candidate(each, decided[each.id].launch, stored[each.rule], firsts.get(each.rule), limits)
            for each in due
        ]

    def _candidate(
        self,
        decision: Decision,
        launch: Launch,
        stored: StoredRule,
        first: tuple[datetime, str, State] | None,
        backfill_limits: Mapping[int, int],
    ) -> Candidate:
        catalog = self._rt.catalog
        team = catalog.team(decision.team)
        uses = [Use("", "dag", decision.planned_run.dag), Use("", "airflow", self._name)]
        uses += [Use("", "upstream", glob) for glob in launch.not_while]
        grant_error = next(filter(None, (catalog.grant_error(decision.team, use) for use in uses)), None)
        behind = first and launch.order == "sequential" and first[0] < decision.sequence_at
        return Candidate(
            decision,
            launch,
            paused=stored.paused_at is not None,
            deleted=stored.deleted_at is not None,
            grant_error=grant_error,
            team_limit=team.max_running,
            watchable=team.dags + team.upstreams,
            backfill_limit=backfill_limits.get(decision.backfill_id or 0),
            behind=first[1:] if first and behind else None,
        )

    def _status(
        self, shared: AirflowState, candidates: Sequence[Candidate], now: datetime
    ) -> tuple[AirflowStatus, set[Fact]]:
        """And the facts that must be asked for before some of the candidates can be judged."""
        settings, outage = self._airflow.settings, self._airflow.breaker.outage(now)
        status = AirflowStatus(
            self._name, settings.max_queued, settings.max_per_second, shared.held_by, outage
        )
        if shared.held_by or outage:
            return status, set()
        facts = {
            fact: self._airflow.known(fact, now)
            for each in candidates
            if not each.paused
            for fact in _facts(each)
        }
        active = facts.get(ACTIVE) or []
        status = replace(
            status,
            dags={dag: value for (kind, dag), value in facts.items() if kind == "dag"},
            active_dags=active if isinstance(active, Unavailable) else frozenset(run.dag for run in active),
            pools=facts.get(POOLS) or {},
        )
        health = self._airflow.last_known(HEALTH)
        for part in ("metadatabase", "scheduler") if isinstance(health, Mapping) else ():
            if health.get(part) == "unhealthy" and settings.max_per_second > _UNHEALTHY_RATE:
                status = replace(status, max_per_second=_UNHEALTHY_RATE, slowed=f"its {part} is unhealthy")
        return status, {fact for fact, value in facts.items() if value is None}

    def _reserve(
        self, tx: Transaction, candidates: Sequence[Candidate], status: AirflowStatus, admission: Admission
    ) -> list[tuple[Decision, Send]]:
        """Each with what is to be stored of it. Once that is, a send's run id, date and conf never change."""
        fresh = [each for each in candidates if not each.decision.sending]
        admitted = self._with_offsets(tx, admission.admit(fresh))
        sends = {
            each.decision.id: Send(after, each.launch, False)
            for each, after in zip(fresh, admitted, strict=True)
        }
        for each in candidates:
            if each.decision.sending:
                hold = find_launch_blocker(each, status, tx.now)
                after = each.decision if hold else each.decision.with_run(sent_at=tx.now)
                sends[after.id] = Send(after, each.launch, True, hold)
        until = tx.now + self._rt.settings.lease
        for key, send in sends.items():
            if send.decision.sending:
                sends[key] = replace(send, decision=send.decision.leased_until(until))
        return [(each.decision, sends[each.decision.id]) for each in candidates]

    def _with_offsets(self, tx: Transaction, admitted: list[Decision]) -> list[Decision]:
        runs = {each.id: each.planned_run for each in admitted if each.sending}
        dated = {
            key: (run.dag, run.logical_date)
            for key, run in runs.items()
            if run.logical_date and run.logical_offset is None
        }
        taken = launches.taken_offsets(tx, self._name, set(dated.values()))
        offsets = {}
        for key, date in dated.items():
            offsets[key] = next(offset for offset in count() if offset not in taken[date])
            taken[date].add(offsets[key])
        return [
            each.with_run(logical_offset=offsets[each.id]) if each.id in offsets else each
            for each in admitted
        ]


def _facts(candidate: Candidate) -> set[Fact]:
    launch = candidate.launch
    wanted = (
        (("dag", candidate.decision.planned_run.dag), True),
        (ACTIVE, launch.not_while),
        (POOLS, launch.pool),
    )
    return {fact for fact, needed in wanted if needed}
