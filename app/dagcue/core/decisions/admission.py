"""Which ready decisions go to Airflow now, and what holds each of the others.

A held decision queues behind a *gate*, the name of the limit that holds it. Only the first in each team's
queue keeps a due time. When it leaves, it wakes two more, so a queue of any length costs nothing while its
gate is shut and drains in order, ever faster, once it opens.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import chain, zip_longest
from typing import Any

from dagcue.core.access import matches_any
from dagcue.core.airflow import Absent, Dag, Unavailable
from dagcue.core.decisions.decision import Decision
from dagcue.core.rules.rule import Launch
from dagcue.core.states import Reason, State
from dagcue.core.text import pluralise
from dagcue.core.time.instant import format_instant

# How often the first of a queue looks again: soon behind what only Airflow can tell us has changed,
# and rarely behind our own runs, whose end wakes it anyway.
ASK_AGAIN = timedelta(seconds=5)
SAFETY_NET = timedelta(seconds=30)
# A rate may be exceeded by this much time's worth of launches, so that they can go in batches.
BURST = timedelta(seconds=0.1)


@dataclass(frozen=True)
class Candidate:
    decision: Decision
    launch: Launch
    paused: bool = False
    deleted: bool = False
    grant_error: str | None = None
    team_limit: int | None = None
    backfill_limit: int | None = None
    # The DAGs that its team may know of. A `not_while` glob can match more than its text suggests.
    watchable: tuple[str, ...] = ("*",)
    # For `order: sequential`: the partition and state of the earliest decision still in the way.
    behind: tuple[str, State] | None = None


@dataclass(frozen=True)
class AirflowStatus:
    """What is known of one Airflow just now."""

    name: str
    max_queued: int
    max_per_second: float
    held_by: str | None = None
    # Why it is not to be called, and until when.
    outage: tuple[str, datetime] | None = None
    dags: Mapping[str, Dag | Absent | Unavailable] = field(default_factory=dict)
    active_dags: frozenset[str] | Unavailable = frozenset()
    pools: Mapping[str, int] | Unavailable = field(default_factory=dict)
    # Why the rate is lower than the operator's.
    slowed: str | None = None


@dataclass(frozen=True)
class Hold:
    reason: Reason
    message: str
    gate: str | None
    until: datetime | None


def slot_gates(slot: str, rule: str, team: str, airflow: str, dag: str, backfill: int | None) -> list[str]:
    gates = [f"rule:{rule}", f"dag:{airflow}/{dag}", f"team:{team}"]
    if backfill:
        gates.append(f"backfill:{backfill}")
    if slot == "queued":
        gates.append(f"queued:{airflow}")
    return gates


def gates_occupied(it: Decision) -> list[str]:
    """The counted gates at which a decision takes up a place."""
    if it.slot is None:
        return []
    return slot_gates(it.slot, it.rule, it.team, it.planned_run.airflow, it.planned_run.dag, it.backfill_id)


def held_gate(airflow: str) -> str:
    return f"held:{airflow}"


def order_gate(rule: str) -> str:
    return f"order:{rule}"


def round_robin(candidates: Iterable[Candidate], served: Sequence[str]) -> list[Candidate]:
    """One from each team in turn, starting with the team that was served longest ago."""
    queues: dict[str, list[Candidate]] = defaultdict(list)
    for each in sorted(candidates, key=lambda each: _rank(each.decision)):
        queues[each.decision.team].append(each)
    teams = sorted(queues, key=lambda team: served.index(team) if team in served else -1)
    rounds = chain.from_iterable(zip_longest(*(queues[team] for team in teams)))
    return sorted(filter(None, rounds), key=lambda each: each.decision.backfill_id is not None)


def queue_order(is_backfill: Any, priority: Any, sequence_at: Any, decision_id: Any) -> tuple[Any, ...]:
    """Returns a team's sort key for ready decisions: live work first, then by priority, then oldest first.

    It takes either a decision's values or the table's columns, so that SQL and Python sort alike.
    """
    return is_backfill, -priority, sequence_at, decision_id


def _rank(decision: Decision) -> tuple[Any, ...]:
    priority = decision.planned_run.priority
    return queue_order(decision.backfill_id is not None, priority, decision.sequence_at, decision.id)


class Admission:
    """One round, under the lock that makes `usage` true on every replica."""

    def __init__(
        self, status: AirflowStatus, usage: Counter[str], paced_until: datetime, now: datetime
    ) -> None:
        self._status, self._usage, self._now = status, usage, now
        self._pools = {} if isinstance(status.pools, Unavailable) else dict(status.pools)
        ours = f"dag:{status.name}/"
        self._active = {gate.removeprefix(ours) for gate in usage if gate.startswith(ours)}
        if not isinstance(status.active_dags, Unavailable):
            self._active |= status.active_dags
        self._led: set[tuple[str, str]] = set()
        self._interval = timedelta(seconds=1 / status.max_per_second)
        # The instant up to which launches have used the rate. Only a clock set back puts it far ahead.
        plausible = paced_until < now + self._interval + timedelta(minutes=1)
        self.paced_until = max(paced_until, now) if plausible else now

    def admit(self, candidates: Sequence[Candidate]) -> list[Decision]:
        """Each decision as it now stands. Those to be sent have `sent_at` set to now."""
        newest: dict[str, Decision] = {}
        for each in sorted(candidates, key=lambda each: (each.decision.sequence_at, each.decision.id)):
            if each.decision.backfill_id is None:
                newest[each.decision.rule] = each.decision
        return [self._one(each, newest.get(each.decision.rule)) for each in candidates]

    def _one(self, candidate: Candidate, newest: Decision | None) -> Decision:
        decision, now = candidate.decision, self._now
        if candidate.deleted:
            return decision.move_to(State.CANCELLED, Reason.RULE_DELETED, "The rule was deleted.", now)
        if candidate.grant_error:
            return decision.move_to(State.FAILED, Reason.NOT_ALLOWED, candidate.grant_error, now)
        if hold := find_launch_blocker(candidate, self._status, now):
            return self._held(decision, hold)
        run = decision.planned_run
        dag = self._status.dags[run.dag]
        assert isinstance(dag, Dag)
        if run.logical_date and dag.start_date and run.logical_date < dag.start_date:
            return decision.move_to(
                State.FAILED, Reason.BEFORE_START_DATE, _too_early(run.logical_date, dag), now
            )
        if hold := self._busy(candidate, dag):
            policy = "queue" if decision.backfill_id else candidate.launch.when_busy
            if policy == "skip":
                return decision.move_to(State.SKIPPED, Reason.BUSY, hold.message, now)
            if policy == "latest" and newest and newest.id != decision.id:
                message = f"Superseded by {newest.partition.key} while the rule was busy."
                return decision.move_to(State.SKIPPED, Reason.SUPERSEDED, message, now)
        if hold := hold or self._in_the_way(candidate) or self._capacity(candidate):
            return self._held(decision, hold)
        return self._admitted(candidate)

    def _busy(self, candidate: Candidate, dag: Dag) -> Hold | None:
        decision, limit = candidate.decision, candidate.launch.max_running
        own = self._full(f"rule:{decision.rule}", limit, Reason.BUSY, "The rule", "its max_running")
        gate = f"dag:{self._status.name}/{dag.dag}"
        return own or self._full(gate, dag.max_active_runs, Reason.BUSY, dag.dag, "its max_active_runs")

    def _in_the_way(self, candidate: Candidate) -> Hold | None:
        rule = candidate.decision.rule
        if candidate.behind:
            key, state = candidate.behind
            message = f"Runs go in order, and {key} is {state}."
            return Hold(Reason.BUSY, message, order_gate(rule), _on_grid(self._now, SAFETY_NET))
        for dag in sorted(self._active):
            if matches_any(dag, candidate.launch.not_while) and matches_any(dag, candidate.watchable):
                message = f"{dag} has an active run (not_while)."
                return Hold(Reason.BUSY, message, f"not_while:{rule}", _on_grid(self._now, ASK_AGAIN))
        return None

    def _capacity(self, candidate: Candidate) -> Hold | None:
        decision, status, full = candidate.decision, self._status, Reason.CAPACITY
        backfill, team = f"backfill:{decision.backfill_id}", f"team:{decision.team}"
        airflow = f"Airflow '{status.name}'"
        return (
            self._full(backfill, candidate.backfill_limit, full, "The backfill", "its max_running")
            or self._full(team, candidate.team_limit, full, f"Team {decision.team}", "its max_running")
            or self._pool(candidate.launch.pool)
            or self._full(f"queued:{status.name}", status.max_queued, full, airflow, "max_queued", "queued")
            or self._rate()
        )

    def _full(
        self, gate: str, limit: int | None, reason: Reason, who: str, setting: str, kind: str = "unfinished"
    ) -> Hold | None:
        if limit is None or self._usage[gate] < limit:
            return None
        message = f"{who} has {pluralise(limit, f'{kind} run')}, which is {setting}."
        return Hold(reason, message, gate, _on_grid(self._now, SAFETY_NET))

    def _pool(self, pool: str | None) -> Hold | None:
        # A pool that is not listed holds nothing: some versions of Airflow leave out an unlimited one.
        if pool is None or self._pools.get(pool, 1) > 0:
            return None
        message = f"The pool {pool} has no free slot."
        return Hold(
            Reason.CAPACITY, message, f"pool:{self._status.name}/{pool}", _on_grid(self._now, ASK_AGAIN)
        )

    def _rate(self) -> Hold | None:
        status = self._status
        if self.paced_until <= self._now + BURST:
            return None
        why = status.slowed or "max_per_second"
        message = f"Airflow '{status.name}' gets {status.max_per_second:g} launches a second ({why})."
        # Half a burst early: late enough to send several at once, early enough to lose none of the rate.
        return Hold(Reason.CAPACITY, message, f"rate:{status.name}", self.paced_until - BURST / 2)

    def _held(self, decision: Decision, hold: Hold) -> Decision:
        queue = (hold.gate or "", decision.team)
        # In the order gate each waits for a different decision, so none can stand in for another.
        leads = hold.gate in (None, order_gate(decision.rule)) or queue not in self._led
        self._led.add(queue)
        held = decision.move_to(State.READY, hold.reason, hold.message, self._now).but(gate=hold.gate)
        return held.admit_at(hold.until if leads else None)

    def _admitted(self, candidate: Candidate) -> Decision:
        decision, run = candidate.decision, candidate.decision.planned_run
        # After a fault the reason stays until a send works, or each try would leave two lines of history.
        if decision.reason is not Reason.LAUNCHING and not decision.failures:
            decision = decision.move_to(State.READY, Reason.LAUNCHING, f"Launching {run.dag}.", self._now)
        decision = decision.with_run(sent_at=self._now).but(gate=None)
        self._usage.update(gates_occupied(decision))
        self._active.add(run.dag)
        if candidate.launch.pool in self._pools:
            self._pools[candidate.launch.pool] -= 1
        self.paced_until += self._interval
        return decision


def find_launch_blocker(candidate: Candidate, status: AirflowStatus, now: datetime) -> Hold | None:
    """What forbids a POST whatever room there is. It holds back a repeat as it does a first."""
    decision, soon = candidate.decision, _on_grid(now, ASK_AGAIN)
    run = decision.planned_run
    if candidate.deleted or candidate.grant_error:
        return Hold(decision.reason, candidate.grant_error or "The rule was deleted.", None, soon)
    if candidate.paused:
        return Hold(Reason.RULE_PAUSED, "The rule is paused.", None, None)
    if run.logical_date and run.logical_date > now:
        message = f"Airflow would start no task before the logical date, {format_instant(run.logical_date)}."
        return Hold(Reason.LOGICAL_DATE_IN_FUTURE, message, None, run.logical_date)
    if status.held_by:
        message = f"Launches to Airflow '{status.name}' were put on hold by {status.held_by}."
        return Hold(Reason.AIRFLOW_HELD, message, held_gate(status.name), _on_grid(now, SAFETY_NET))
    if status.outage:
        cause, until = status.outage
        return Hold(Reason.AIRFLOW_UNAVAILABLE, cause, f"down:{status.name}", until)
    for needed, fact in (
        (candidate.launch.not_while, status.active_dags),
        (candidate.launch.pool, status.pools),
    ):
        if needed and isinstance(fact, Unavailable):
            return Hold(Reason.AIRFLOW_UNAVAILABLE, fact.cause, f"blind:{decision.rule}", soon)
    dag, gate = status.dags[run.dag], f"state:{status.name}/{run.dag}"
    if isinstance(dag, Unavailable):
        return Hold(Reason.AIRFLOW_UNAVAILABLE, dag.cause, gate, soon)
    if isinstance(dag, Absent):
        return Hold(Reason.DAG_UNAVAILABLE, f"Airflow '{status.name}' has no DAG {run.dag}.", gate, soon)
    if dag.error:
        return Hold(Reason.DAG_UNAVAILABLE, f"The DAG {dag.dag} {dag.error}.", gate, soon)
    if dag.paused:
        return Hold(Reason.DAG_PAUSED, f"The DAG {dag.dag} is paused in Airflow.", gate, soon)
    return None


def _on_grid(now: datetime, step: timedelta) -> datetime:
    """Queues that come due in one round are sorted together, so the best goes first."""
    seconds = step.total_seconds()
    return datetime.fromtimestamp((now.timestamp() // seconds + 1) * seconds, UTC)


def _too_early(logical_date: datetime, dag: Dag) -> str:
    assert dag.start_date is not None
    return (
        f"The logical date {format_instant(logical_date)} is before the start_date of {dag.dag}, "
        f"{format_instant(dag.start_date)}, so no task would run. Move the start_date back, then retry."
    )
