"""Takes ready decisions to one Airflow: it reserves under a lock, sends, and records what came of it."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import count
from queue import SimpleQueue

import structlog

from dagcue.core.access import Use
from dagcue.core.admission import Admission, Candidate, Weather, in_turn, standing_hold
from dagcue.core.airflow import Run, Unavailable
from dagcue.core.decision import Decision, Reason, State
from dagcue.core.rule import Launch
from dagcue.core.sending import Send, Sent, after_send
from dagcue.services.alerting import Known
from dagcue.services.leases import Leases
from dagcue.services.link import ACTIVE, HEALTH, POOLS, Fact, Link
from dagcue.services.runtime import Runtime
from dagcue.services.sending import deliver
from dagcue.services.transitions import save
from dagcue.services.versions import rules_as_decided
from dagcue.store import airflows, backfills, decisions, launches, rules
from dagcue.store.airflows import Shared
from dagcue.store.bell import Topic
from dagcue.store.database import Lock, Transaction
from dagcue.store.launches import Room
from dagcue.store.rules import StoredRule

log = structlog.get_logger()

# How many are told at a time why they are held, when nothing can be sent.
_HELD_BATCH = 200
_HEALTH_EVERY = timedelta(seconds=15)
# Launches a second while Airflow says that a part of it is unhealthy. Not none: that report can be wrong.
_UNHEALTHY_RATE = 1.0


class Launcher:
    def __init__(self, rt: Runtime, link: Link, leases: Leases) -> None:
        self._rt, self._link, self._leases = rt, link, leases
        self._name = link.settings.name
        self._done: SimpleQueue[tuple[Send, Sent | None]] = SimpleQueue()
        # By id and revision. A set, as the router's thread starts sends too.
        self._sending: set[tuple[int, int]] = set()

    @property
    def in_flight(self) -> int:
        return len(self._sending)

    def step(self) -> bool:
        """Whether there may be more to do at once."""
        self.record()
        window = self._link.pressure.window
        if self._link.pressure.trouble(self._rt.db.now()):
            return self._claim(_HELD_BATCH)
        # Not for every single place that comes free, so that a busy launcher shares its transactions.
        return (
            2 * self.in_flight <= window and self.in_flight < window and self._claim(window - self.in_flight)
        )

    def record(self) -> None:
        done = [self._done.get() for _ in range(self._done.qsize())]
        for send, _ in done:
            self._sending.remove((send.decision.id, send.decision.revision))
            self._leases.release(send.decision)
        outcomes = {send.decision.id: (send, sent) for send, sent in done if sent}
        if not outcomes:
            return
        with self._rt.db.write() as tx:
            if not all(
                isinstance(sent.outcome, Run) and sent.outcome.state == "queued"
                for _, sent in outcomes.values()
            ):
                # A place may come free, and whoever is about to queue for it must be there to be woken.
                tx.lock(Lock.SLOTS)
            changes = []
            for before in decisions.lock_again(tx, (send.decision for send, _ in outcomes.values())).values():
                send, sent = outcomes[before.id]
                # A run that was seen is a fact, whoever holds the lease by now.
                if before.revision == send.decision.revision or (
                    before.sending and isinstance(sent.outcome, Run)
                ):
                    changes.append((before, after_send(before, send, sent, tx.now)))
            save(self._rt, tx, changes)
            airflows.follow_by(tx, self._name, tx.now + self._link.settings.poll)
        # Only now, or these calls would slow the POSTs that they stand beside.
        self._link.renew({("dag", send.decision.dag or "") for send, _ in outcomes.values()}, tx.now)
        self._link.renew([HEALTH], tx.now, _HEALTH_EVERY)

    def take_over(
        self, tx: Transaction, readied: Sequence[tuple[Decision, Decision]], stored: Mapping[str, StoredRule]
    ) -> set[int]:
        """Admits decisions in the transaction that finds them ready, unless others may be ahead of them.

        Takes each as it is stored and as it now stands, and returns the ids of those that it has saved.
        """
        if self.in_flight + len(readied) > self._link.pressure.window or not tx.try_lock(Lock.SLOTS):
            return set()
        room = launches.room(tx, self._name, self._rt.links)
        if room.contested:
            return set()
        rows = {before.id: before for before, _ in readied}
        saved, unknown = self._admit(tx, [after for _, after in readied], stored, room, rows)
        self._link.renew(unknown, tx.now)
        return saved

    def _claim(self, limit: int) -> bool:
        with self._rt.db.write(Lock.SLOTS) as tx:
            due = launches.claim_ready(tx, self._name, limit)
            if not due:
                return False
            stored = rules.named(tx, (decision.rule for decision in due))
            _, unknown = self._admit(tx, due, stored, launches.room(tx, self._name, self._rt.links), {})
        self._link.learn(unknown)
        return bool(unknown) or len(due) == limit

    def _admit(
        self,
        tx: Transaction,
        due: list[Decision],
        stored: Mapping[str, StoredRule],
        room: Room,
        rows: Mapping[int, Decision],
    ) -> tuple[set[int], set[Fact]]:
        """The ids of those that were judged and saved, and what Airflow must be asked for the rest.

        `rows` has, as they are stored, those that have changed since.
        """
        candidates = self._candidates(tx, due, stored)
        weather, unknown = self._weather(room.shared, candidates, tx.now)
        informed = [each for each in candidates if each.paused or not unknown & _facts(each)]
        admission = Admission(weather, room.usage, room.shared.paced_until, tx.now)
        sends = self._reserve(tx, in_turn(informed, room.shared.served), weather, admission)
        changes = [(rows.get(before.id, before), send.decision) for before, send in sends]
        saved = zip(sends, save(self._rt, tx, changes, Known(stored)), strict=True)
        if going := [replace(send, decision=after) for (_, send), after in saved if after.sending]:
            turns = [*room.shared.served, *(send.decision.team for send in going)]
            served = list(dict.fromkeys(reversed(turns)))[::-1]
            airflows.update(tx, self._name, paced_until=admission.paced_until, served=served)
            tx.afterwards.insert(0, partial(self._start, going))
        return {each.decision.id for each in informed}, unknown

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
        uses = [Use("", "dag", decision.dag or ""), Use("", "airflow", self._name)]
        uses += [Use("", "upstream", glob) for glob in launch.not_while]
        refusal = next(filter(None, (catalog.objection(decision.team, use) for use in uses)), None)
        behind = first and launch.order == "sequential" and first[0] < decision.sequence_at
        return Candidate(
            decision,
            launch,
            paused=stored.paused_at is not None,
            deleted=stored.deleted_at is not None,
            refusal=refusal,
            team_limit=team.max_running,
            watchable=team.dags + team.upstreams,
            backfill_limit=backfill_limits.get(decision.backfill_id or 0),
            behind=first[1:] if first and behind else None,
        )

    def _weather(
        self, shared: Shared, candidates: Sequence[Candidate], now: datetime
    ) -> tuple[Weather, set[Fact]]:
        """And the facts that must be asked for before some of the candidates can be judged."""
        settings, trouble = self._link.settings, self._link.pressure.trouble(now)
        weather = Weather(self._name, settings.max_queued, settings.max_per_second, shared.held_by, trouble)
        if shared.held_by or trouble:
            return weather, set()
        facts = {
            fact: self._link.known(fact, now)
            for each in candidates
            if not each.paused
            for fact in _facts(each)
        }
        active = facts.get(ACTIVE) or []
        weather = replace(
            weather,
            dags={dag: value for (kind, dag), value in facts.items() if kind == "dag"},
            active_dags=active if isinstance(active, Unavailable) else frozenset(run.dag for run in active),
            pools=facts.get(POOLS) or {},
        )
        health = self._link.last_known(HEALTH)
        for part in ("metadatabase", "scheduler") if isinstance(health, Mapping) else ():
            if health.get(part) == "unhealthy" and settings.max_per_second > _UNHEALTHY_RATE:
                weather = replace(weather, max_per_second=_UNHEALTHY_RATE, slowed=f"its {part} is unhealthy")
        return weather, {fact for fact, value in facts.items() if value is None}

    def _reserve(
        self, tx: Transaction, candidates: Sequence[Candidate], weather: Weather, admission: Admission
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
                hold = standing_hold(each, weather, tx.now)
                after = each.decision if hold else replace(each.decision, sent_at=tx.now)
                sends[after.id] = Send(after, each.launch, True, hold)
        until = tx.now + self._rt.settings.lease
        for key, send in sends.items():
            if send.decision.sending:
                sends[key] = replace(send, decision=send.decision.but(due_at=until))
        return [(each.decision, sends[each.decision.id]) for each in candidates]

    def _with_offsets(self, tx: Transaction, admitted: list[Decision]) -> list[Decision]:
        dated = {
            each.id: (each.dag or "", each.logical_date)
            for each in admitted
            if each.sending and each.logical_date and each.logical_offset is None
        }
        taken = launches.taken_offsets(tx, self._name, set(dated.values()))
        offsets = {}
        for key, date in dated.items():
            offsets[key] = next(offset for offset in count() if offset not in taken[date])
            taken[date].add(offsets[key])
        return [
            replace(each, logical_offset=offsets[each.id]) if each.id in offsets else each
            for each in admitted
        ]

    def _start(self, sends: Sequence[Send]) -> None:
        for send in sends:
            self._leases.hold(send.decision)
            self._sending.add((send.decision.id, send.decision.revision))
            still_ours = partial(self._leases.is_held, send.decision)
            future = self._link.pool.submit(deliver, self._link, send, still_ours, self._rt.db.now)
            future.add_done_callback(partial(self._finished, send))

    def _finished(self, send: Send, future: Future[Sent | None]) -> None:
        sent = None
        if not future.cancelled():
            try:
                sent = future.result()
            except Exception:
                # The lease runs out, and the next worker looks for the run before it sends again.
                log.exception("send_failed", decision=send.decision.id)
        self._done.put((send, sent))
        self._rt.db.bell.ring(Topic.LAUNCH)


def _facts(candidate: Candidate) -> set[Fact]:
    launch = candidate.launch
    wanted = (("dag", candidate.decision.dag or ""), True), (ACTIVE, launch.not_while), (POOLS, launch.pool)
    return {fact for fact, needed in wanted if needed}


def fail_strays(rt: Runtime) -> None:
    """No launcher would ever come for a decision whose Airflow has left the operator's file."""
    with rt.db.write() as tx:
        changes = []
        for stray in launches.claim_strays(tx, list(rt.links)):
            message = f"Airflow '{stray.airflow}' is no longer configured."
            changes.append((stray, stray.moved(State.FAILED, Reason.NOT_ALLOWED, message, tx.now)))
        save(rt, tx, changes)
