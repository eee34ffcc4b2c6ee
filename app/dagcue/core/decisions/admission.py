"""Decides which ready decisions go to Airflow now, and what holds each of the others.

A held decision queues behind a *barrier*, which is the name of the limit that holds it. See `barriers`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import chain, zip_longest
from typing import Any

from dagcue.core.access import matches_any
from dagcue.core.airflow import Absent, Dag, Unavailable
from dagcue.core.decisions import barriers
from dagcue.core.decisions.decision import Decision, Series
from dagcue.core.decisions.opening import BACKFILL_CANCELLED, withdraw
from dagcue.core.rules.rule import Launch, Rule
from dagcue.core.states import Reason, State
from dagcue.core.text import pluralise
from dagcue.core.time.instant import format_instant
from dagcue.core.time.stops import Stop

# How often the head of a queue is reconsidered when only a read of Airflow can show that its barrier is open.
AIRFLOW_RECHECK = timedelta(seconds=5)
# The same when dagcue wakes the queue itself, as at the end of a run. It is a fallback for a lost wake-up.
FALLBACK_RECHECK = timedelta(seconds=30)
# A deferred decision is tried again this soon. Each try is a race between the replicas, of which only some
# may be able to launch it.
_DEFERRED_FOR = timedelta(seconds=1)
# A rate may be exceeded by this much time's worth of launches, so that they can go in batches.
BURST = timedelta(seconds=0.1)
# A DAG gets no new send while this many of its failed ones are unresolved, since each holds a slot.
MAX_FAILING_SENDS = 16
# How many at the front of an order barrier's queue have a due time. The second can then name the first.
_FRONT_IN_ORDER = 2


@dataclass(frozen=True)
class Candidate:
    """A ready decision, with the settings and limits that apply to it."""

    decision: Decision
    launch: Launch
    paused: bool = False
    deleted: bool = False
    grant_error: str | None = None
    team_limit: int | None = None
    backfill_limit: int | None = None
    backfill_cancelled: bool = False
    # Globs for the DAGs that the team may see. A `not_while` glob can match others, which must be ignored.
    watchable: tuple[str, ...] = ("*",)
    # For `order: sequential`, the partition key and state of the earliest decision that must go first.
    behind: tuple[str, State] | None = None
    # If this process cannot judge the decision yet, this is the barrier at which it waits meanwhile.
    deferred_at: str | None = None
    # With `paused`, the pause's end and reason, as `Stop.terms` words them.
    pause_terms: str = "."
    # What `window_hold` gives for the rule's current version.
    outside_window: "Hold | None" = None


@dataclass(frozen=True)
class AirflowStatus:
    """What is known about one Airflow at this moment."""

    name: str
    max_queued: int
    max_per_second: float
    # The operator's hold, if one is in force.
    hold: Stop | None = None
    # While the circuit breaker is open, this is the cause and the time at which Airflow is next tried.
    outage: tuple[str, datetime] | None = None
    dags: Mapping[str, Dag | Absent | Unavailable] = field(default_factory=dict)
    active_dags: frozenset[str] | Unavailable = frozenset()
    pools: Mapping[str, int] | Unavailable = field(default_factory=dict)
    # Why `max_per_second` is lower than the operator's setting, if it is.
    rate_lowered_because: str | None = None
    # The DAGs for which many sends are waiting for an answer.
    backed_up_dags: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Hold:
    """Why a ready decision cannot be sent now, the barrier that it queues at, and when to reconsider it."""

    reason: Reason
    message: str
    barrier: str | None
    until: datetime | None


def round_robin(candidates: Iterable[Candidate], served: Sequence[str]) -> list[Candidate]:
    """Orders candidates so that teams take turns, and all backfills come after live work.

    `served` lists the teams from the least to the most recently served. A team that is not in it goes first.
    """
    queues: dict[str, list[Candidate]] = defaultdict(list)
    for each in sorted(candidates, key=lambda each: _rank(each.decision)):
        queues[each.decision.team].append(each)
    teams = sorted(queues, key=lambda team: served.index(team) if team in served else -1)
    rounds = chain.from_iterable(zip_longest(*(queues[team] for team in teams)))
    return sorted(filter(None, rounds), key=lambda each: each.decision.backfill_id is not None)


def _rank(decision: Decision) -> tuple[Any, ...]:
    priority = decision.planned_run.priority
    return barriers.queue_order(decision.backfill_id is not None, priority, decision.sequence_at, decision.id)


class Admission:
    """One round of admitting decisions to one Airflow.

    `usage` counts the slots in use at each barrier. The caller holds the slots lock, so no other replica can
    change those counts. Afterwards it stores `paced_until`, which carries the rate limit to the next round.
    """

    def __init__(
        self, status: AirflowStatus, usage: Counter[str], paced_until: datetime, now: datetime
    ) -> None:
        self._status, self._usage, self._now = status, usage, now
        self._pools = {} if isinstance(status.pools, Unavailable) else dict(status.pools)
        prefix = barriers.dag_barrier(status.name, "")
        self._active = {barrier.removeprefix(prefix) for barrier in usage if barrier.startswith(prefix)}
        if not isinstance(status.active_dags, Unavailable):
            self._active |= status.active_dags
        self._queues_with_head: set[barriers.Queue] = set()
        self._interval = timedelta(seconds=1 / status.max_per_second)
        # Each launch moves `paced_until` on by one interval. It is far ahead only if the clock was set back,
        # and then it is ignored.
        plausible = paced_until < now + self._interval + timedelta(minutes=1)
        self.paced_until = max(paced_until, now) if plausible else now

    def admit(self, candidates: Sequence[Candidate]) -> list[Decision]:
        """Admits, holds or ends each candidate in the order given, and returns the changed decisions.

        Those that are to be sent have `sent_at` set to now.
        """
        newest: dict[Series, Decision] = {}
        for each in sorted(candidates, key=lambda each: (each.decision.sequence_at, each.decision.id)):
            if each.decision.backfill_id is None:
                newest[each.decision.series] = each.decision
        return _sleep_behind_front(
            [self._admit_one(each, newest.get(each.decision.series)) for each in candidates]
        )

    def _admit_one(self, candidate: Candidate, newest: Decision | None) -> Decision:
        """Admits, holds or ends one candidate. `newest` is the one that `when_busy: latest` keeps."""
        decision, now = candidate.decision, self._now
        if candidate.deleted:
            return withdraw(decision, Reason.RULE_DELETED, "The rule was deleted.", now)
        if candidate.backfill_cancelled:
            return withdraw(decision, Reason.CANCELLED, BACKFILL_CANCELLED, now)
        if candidate.grant_error:
            return decision.move_to(State.FAILED, Reason.NOT_ALLOWED, candidate.grant_error, now)
        if hold := find_launch_blocker(candidate, self._status, now):
            return self._enqueue(decision, hold)
        run = decision.planned_run
        dag = self._status.dags[run.dag]
        assert isinstance(dag, Dag)
        if run.logical_date and dag.start_date and run.logical_date < dag.start_date:
            return decision.move_to(
                State.FAILED, Reason.BEFORE_START_DATE, _before_start_date_message(run.logical_date, dag), now
            )
        if hold := self._busy_hold(candidate, dag):
            policy = "queue" if decision.backfill_id else candidate.launch.when_busy
            if policy == "skip":
                return decision.move_to(State.SKIPPED, Reason.BUSY, hold.message, now)
            if policy == "latest" and newest and newest.id != decision.id:
                message = f"Superseded by {newest.partition.key} while the rule was busy."
                return decision.move_to(State.SKIPPED, Reason.SUPERSEDED, message, now)
        hold = (
            self._order_hold(candidate)
            or hold
            or self._not_while_hold(candidate)
            or self._capacity_hold(candidate)
        )
        if hold:
            return self._enqueue(decision, hold)
        return self._reserve(candidate)

    def _busy_hold(self, candidate: Candidate, dag: Dag) -> Hold | None:
        """Returns a hold if the rule or its DAG is at its limit. `when_busy` applies only to these two."""
        decision, limit = candidate.decision, candidate.launch.max_running
        own = self._limit_hold(
            barriers.rule_barrier(decision.rule), limit, Reason.BUSY, "The rule", "its max_running"
        )
        barrier = barriers.dag_barrier(self._status.name, dag.dag)
        return own or self._limit_hold(
            barrier, dag.max_active_runs, Reason.BUSY, dag.dag, "its max_active_runs"
        )

    def _order_hold(self, candidate: Candidate) -> Hold | None:
        if candidate.behind is None:
            return None
        key, state = candidate.behind
        message, barrier = (
            f"Runs go in order, and {key} is {state}.",
            barriers.order_barrier(candidate.decision),
        )
        return Hold(Reason.BUSY, message, barrier, _next_multiple(self._now, FALLBACK_RECHECK))

    def _not_while_hold(self, candidate: Candidate) -> Hold | None:
        rule = candidate.decision.rule
        for dag in sorted(self._active):
            if matches_any(dag, candidate.launch.not_while) and matches_any(dag, candidate.watchable):
                message = f"{dag} has an active run (not_while)."
                return Hold(
                    Reason.BUSY, message, f"not_while:{rule}", _next_multiple(self._now, AIRFLOW_RECHECK)
                )
        return None

    def _capacity_hold(self, candidate: Candidate) -> Hold | None:
        """Returns a hold for the first shared limit that has been reached, if any has."""
        decision, status, full = candidate.decision, self._status, Reason.CAPACITY
        backfill, team = barriers.backfill_barrier(decision.backfill_id), barriers.team_barrier(decision.team)
        airflow = f"Airflow '{status.name}'"
        return (
            self._troubled_dag_hold(decision.planned_run.dag)
            or self._limit_hold(backfill, candidate.backfill_limit, full, "The backfill", "its max_running")
            or self._limit_hold(team, candidate.team_limit, full, f"Team {decision.team}", "its max_running")
            or self._pool_hold(candidate.launch.pool)
            or self._limit_hold(
                barriers.queued_barrier(status.name), status.max_queued, full, airflow, "max_queued", "queued"
            )
            or self._rate_hold()
        )

    def _troubled_dag_hold(self, dag: str) -> Hold | None:
        """Returns a hold if the DAG's earlier sends fail or hang, so that it cannot take up every slot."""
        name = self._status.name
        if self._usage[barriers.failing_barrier(name, dag)] >= MAX_FAILING_SENDS:
            reason, barrier = Reason.AIRFLOW_UNAVAILABLE, barriers.failing_barrier(name, dag)
            message = f"Airflow '{name}' keeps failing earlier launches of {dag}."
        elif dag in self._status.backed_up_dags:
            reason, barrier = Reason.CAPACITY, barriers.stalled_barrier(name, dag)
            message = f"Airflow '{name}' is slow to answer earlier launches of {dag}."
        else:
            return None
        return Hold(reason, message, barrier, _next_multiple(self._now, AIRFLOW_RECHECK))

    def _limit_hold(
        self,
        barrier: str,
        limit: int | None,
        reason: Reason,
        who: str,
        setting: str,
        kind: str = "unfinished",
    ) -> Hold | None:
        """Returns a hold if the barrier is at its limit. `who`, `setting` and `kind` go into the message."""
        if limit is None or self._usage[barrier] < limit:
            return None
        message = f"{who} has {pluralise(limit, f'{kind} run')}, which is {setting}."
        return Hold(reason, message, barrier, _next_multiple(self._now, FALLBACK_RECHECK))

    def _pool_hold(self, pool: str | None) -> Hold | None:
        # A pool that is not listed holds nothing: some versions of Airflow leave out an unlimited one.
        if pool is None or self._pools.get(pool, 1) > 0:
            return None
        message = f"The pool {pool} has no free slot."
        return Hold(
            Reason.CAPACITY,
            message,
            f"pool:{self._status.name}/{pool}",
            _next_multiple(self._now, AIRFLOW_RECHECK),
        )

    def _rate_hold(self) -> Hold | None:
        status = self._status
        if self.paced_until <= self._now + BURST:
            return None
        why = status.rate_lowered_because or "max_per_second"
        message = f"Airflow '{status.name}' gets {status.max_per_second:g} launches a second ({why})."
        # Come back half a burst early. That is late enough to send a batch, and early enough to lose none of
        # the rate.
        return Hold(
            Reason.CAPACITY, message, barriers.rate_barrier(status.name), self.paced_until - BURST / 2
        )

    def _enqueue(self, decision: Decision, hold: Hold) -> Decision:
        """Puts the decision in its team's queue at the hold's barrier. Only the head gets a due time."""
        queue = (hold.barrier or "", decision.team)
        # The order barrier sorts its queue differently, so `_sleep_behind_front` picks its front.
        is_due = (
            hold.barrier in (None, barriers.order_barrier(decision)) or queue not in self._queues_with_head
        )
        self._queues_with_head.add(queue)
        held = decision.move_to(State.READY, hold.reason, hold.message, self._now).but(barrier=hold.barrier)
        return held.admit_at(hold.until if is_due else None)

    def _reserve(self, candidate: Candidate) -> Decision:
        """Marks the decision as being sent, and counts it against every limit for the rest of the round."""
        decision, run = candidate.decision, candidate.decision.planned_run
        # After a failed send, keep the reason until one works. Otherwise each try would add two lines of
        # history.
        if decision.reason is not Reason.LAUNCHING and not decision.failures:
            decision = decision.move_to(State.READY, Reason.LAUNCHING, f"Launching {run.dag}.", self._now)
        decision = decision.with_run(sent_at=self._now).but(barrier=None)
        self._usage.update(barriers.barriers_occupied(decision))
        self._active.add(run.dag)
        if candidate.launch.pool in self._pools:
            self._pools[candidate.launch.pool] -= 1
        self.paced_until += self._interval
        return decision


def _sleep_behind_front(decided: Sequence[Decision]) -> list[Decision]:
    """Takes the due time from all but the earliest decisions in each queue at an order barrier.

    They are not considered again until they near the front, so they get a message that stays true.
    """
    in_order = [each for each in decided if each.barrier == barriers.order_barrier(each)]
    places: Counter[tuple[Series, str]] = Counter()
    asleep = {}
    for each in sorted(in_order, key=lambda each: (each.sequence_at, each.id)):
        places[each.series, each.team] += 1
        if places[each.series, each.team] > _FRONT_IN_ORDER:
            message = "Runs go in order, and earlier partitions are queued ahead of it."
            asleep[each.id] = each.but(message=message).admit_at(None)
    return [asleep.get(each.id, each) for each in decided]


def _deferral(decision: Decision, barrier: str, until: datetime) -> Hold:
    """Returns a hold for a decision of which nothing new is known.

    It keeps its place if it is queued only with its like. Otherwise it steps aside, to `barrier`.
    """
    run = decision.planned_run
    if decision.barrier in (
        *barriers.own_barriers(decision),
        barriers.dag_state_barrier(run.airflow, run.dag),
    ):
        return Hold(decision.reason, decision.message, decision.barrier, until)
    if decision.sending or decision.reason is Reason.LAUNCHING:
        return Hold(decision.reason, decision.message, barrier, until)
    return Hold(Reason.LAUNCHING, f"Launching {run.dag}.", barrier, until)


def find_launch_blocker(candidate: Candidate, status: AirflowStatus, now: datetime) -> Hold | None:
    """Returns a hold for anything that forbids a POST even when no limit has been reached.

    Unlike the limits, these also apply when a send is repeated.
    """
    decision, soon = candidate.decision, _next_multiple(now, AIRFLOW_RECHECK)
    run = decision.planned_run
    if candidate.deleted or candidate.grant_error:
        return Hold(decision.reason, candidate.grant_error or "The rule was deleted.", None, soon)
    if candidate.paused:
        return Hold(Reason.RULE_PAUSED, f"The rule is paused{candidate.pause_terms}", None, None)
    if candidate.outside_window:
        return candidate.outside_window
    if run.logical_date and run.logical_date > now:
        message = f"Airflow would start no task before the logical date, {format_instant(run.logical_date)}."
        return Hold(Reason.LOGICAL_DATE_IN_FUTURE, message, None, run.logical_date)
    if status.hold:
        return _operator_hold(status.name, status.hold, now)
    if status.outage:
        cause, until = status.outage
        return Hold(Reason.AIRFLOW_UNAVAILABLE, cause, f"down:{status.name}", until)
    if candidate.deferred_at:
        return _deferral(decision, candidate.deferred_at, now + _DEFERRED_FOR)
    # The rule cannot honour `not_while` or `pool` unless Airflow has answered the read that it needs.
    unread_barrier = f"blind:{decision.rule}"
    if candidate.launch.not_while and isinstance(status.active_dags, Unavailable):
        return Hold(Reason.AIRFLOW_UNAVAILABLE, status.active_dags.cause, unread_barrier, soon)
    if candidate.launch.pool and isinstance(status.pools, Unavailable):
        return Hold(Reason.AIRFLOW_UNAVAILABLE, status.pools.cause, unread_barrier, soon)
    dag, barrier = status.dags[run.dag], barriers.dag_state_barrier(status.name, run.dag)
    if isinstance(dag, Unavailable):
        return Hold(Reason.AIRFLOW_UNAVAILABLE, dag.cause, barrier, soon)
    if isinstance(dag, Absent):
        return Hold(Reason.DAG_UNAVAILABLE, f"Airflow '{status.name}' has no DAG {run.dag}.", barrier, soon)
    if dag.error:
        return Hold(Reason.DAG_UNAVAILABLE, f"The DAG {dag.dag} {dag.error}.", barrier, soon)
    if dag.paused:
        return Hold(Reason.DAG_PAUSED, f"The DAG {dag.dag} is paused in Airflow.", barrier, soon)
    return None


def window_hold(rule: Rule, now: datetime) -> Hold | None:
    """Returns a hold until the rule's `launch.window` opens, or None if it is open or there is none.

    It has no barrier. The decisions all come due at the opening, and are then claimed in the queue's order.
    """
    window, zone = rule.window, rule.timeline.zone
    opens_at = window.earliest_launch(now, zone) if window else now
    if opens_at == now:
        return None
    message = f"It launches only from {window} ({zone}). The window opens at {format_instant(opens_at)}."
    return Hold(Reason.OUTSIDE_WINDOW, message, None, opens_at)


def _operator_hold(airflow: str, stop: Stop, now: datetime) -> Hold:
    message = f"Launches to Airflow '{airflow}' were put on hold by {stop.by}{stop.terms}"
    recheck_at = _next_multiple(now, FALLBACK_RECHECK)
    until = min(recheck_at, stop.ends_at or recheck_at)
    return Hold(Reason.AIRFLOW_HELD, message, barriers.held_barrier(airflow), until)


def _next_multiple(now: datetime, step: timedelta) -> datetime:
    """Returns the next multiple of `step` after now.

    Queues then come due in the same round, where their heads are sorted together and the right one goes
    first.
    """
    seconds = step.total_seconds()
    return datetime.fromtimestamp((now.timestamp() // seconds + 1) * seconds, UTC)


def _before_start_date_message(logical_date: datetime, dag: Dag) -> str:
    assert dag.start_date is not None
    return (
        f"The logical date {format_instant(logical_date)} is before the start_date of {dag.dag}, "
        f"{format_instant(dag.start_date)}, so no task would run. Move the start_date back, then retry."
    )
