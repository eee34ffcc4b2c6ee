"""Step 6 of 8 from an event to a run: starts the sends of admitted decisions, and stores their results.

The launcher drives the steps on both sides of it. It claims the ready decisions that are due, and has
`runs.admit` reserve slots for them under the slots lock. Once that is committed, it runs `runs.send` for each
in the call queue, under a lease. A later step stores each result, which normally makes the decision
`launched`. After that, `runs.follow` polls the run.
"""

from collections.abc import Collection, Sequence
from concurrent.futures import Future
from datetime import datetime, timedelta
from functools import partial
from queue import SimpleQueue

import structlog

from dagcue.core.airflow import Run, Unavailable
from dagcue.core.decisions.barriers import stalled_barrier
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.launch_outcome import (
    Crashed,
    Send,
    SendResult,
    apply_send_result,
    postpone_after_error,
)
from dagcue.core.states import Reason, State
from dagcue.gateways.airflow.call_queue import Purpose
from dagcue.gateways.airflow.connection import HEALTH, AirflowConnection
from dagcue.services.decisions.transitions import open_barriers, save, set_aside
from dagcue.services.runs.admit import Admitter
from dagcue.services.runs.look_ups import PATIENCE, LookUps
from dagcue.services.runs.send import send_run
from dagcue.services.runs.send_window import SendWindow
from dagcue.services.runtime.batches import run_batch
from dagcue.services.runtime.configurations import may_refuse
from dagcue.services.runtime.known_items import run_each
from dagcue.services.runtime.leases import Leases
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, decisions, launches
from dagcue.store.database import Lock, Transaction
from dagcue.store.wakeups import Work

log = structlog.get_logger()

# The most decisions in one transaction that sends nothing, such as one that marks them as held by an outage.
_BATCH = 200
_HEALTH_EVERY = timedelta(seconds=15)

_Finished = tuple[Send, SendResult | None]


class Launcher:
    """The worker's launch step for one Airflow. It never waits for Airflow itself."""

    def __init__(self, rt: Runtime, airflow: AirflowConnection, leases: Leases) -> None:
        self._rt, self._airflow, self._leases = rt, airflow, leases
        self._name = airflow.settings.name
        self._look_ups = LookUps(airflow, rt.db.wakeups)
        self._window = SendWindow(airflow.breaker)
        self._admitter = Admitter(rt, airflow, self._look_ups, self._start_sends)
        self._done: SimpleQueue[_Finished] = SimpleQueue()
        self._backed_up: frozenset[str] = frozenset()

    @property
    def in_flight(self) -> int:
        """The number of sends that have begun and have no stored result."""
        return len(self._window)

    @property
    def looking_up(self) -> int:
        return len(self._look_ups)

    def step(self) -> bool:
        """Stores the results of finished sends, then admits as many decisions as there is room for.

        Returns whether there may be more to do at once.
        """
        self.record_results()
        now = self._rt.db.now()
        self._open_answered_barriers(now)
        if self._airflow.breaker.outage(now):
            return self._admit_due(_BATCH, (), ())
        limit, full_teams = self._window.room(now)
        awaited_dags = self._look_ups.awaited_dags(now)
        has_room = not full_teams or not full_teams.issuperset(self._rt.catalog.teams)
        more = has_room and self._admit_due(limit, full_teams, awaited_dags)
        if not more and (full_teams or self._look_ups.awaited_dags(now)):
            # If no answer comes first, what was passed over must then be moved out of the way.
            self._rt.db.wakeups.send(Work.LAUNCH, PATIENCE.total_seconds())
        return more or not self._done.empty()

    def record_results(self) -> None:
        """Stores the results of a batch of finished sends, unless their decisions have changed meanwhile."""
        done = [self._done.get() for _ in range(min(self._done.qsize(), _BATCH))]
        now = self._rt.db.now()
        for send, result in done:
            answered = result is not None and not isinstance(result.outcome, Unavailable | Crashed)
            self._window.remove(send.decision, now, answered=answered)
            self._leases.release(send.decision.claim)
        results = [(send, result) for send, result in done if result]
        if not results:
            return
        all_queued = all(
            isinstance(result.outcome, Run) and result.outcome.state == "queued" for _, result in results
        )
        # Otherwise a slot may come free. The lock lets any admission that is under way commit first, so that
        # a decision which it queues for that slot is there to be woken.
        lock = None if all_queued else Lock.SLOTS
        run_each(self._rt, "record_send", results, self._store_results, self._set_result_aside, lock)
        # The cache is refreshed after the sends, because these calls would slow the POSTs beside them.
        for dag, team in {(send.decision.planned_run.dag, send.decision.team) for send, _ in results}:
            self._airflow.refresh(("dag", dag), team, now)
        self._airflow.refresh(HEALTH, Purpose.FOLLOWING, now, _HEALTH_EVERY)

    def _store_results(self, tx: Transaction, finished: Sequence[tuple[Send, SendResult]]) -> None:
        results = {send.decision.id: (send, result) for send, result in finished}
        changes = []
        for before in decisions.lock_again(tx, (send.decision for send, _ in results.values())).values():
            send, result = results[before.id]
            # If Airflow has the run, that is stored whoever holds the lease by now.
            found_run = before.sending and isinstance(result.outcome, Run)
            if before.revision == send.decision.revision or found_run:
                changes.append((before, apply_send_result(before, send, result, tx.now)))
        save(self._rt, tx, changes)
        airflows.poll_by(tx, self._name, tx.now + self._airflow.settings.poll)

    def _set_result_aside(self, tx: Transaction, finished: tuple[Send, SendResult]) -> None:
        sent = finished[0].decision
        current = decisions.lock_again(tx, [sent])[sent.id]
        if current.revision == sent.revision:
            _postpone(self._rt, tx, current)

    def _open_answered_barriers(self, now: datetime) -> None:
        """Wakes the decisions that were held for an answer from Airflow which has now come."""
        earlier, self._backed_up = self._backed_up, self._window.backed_up_dags(now)
        barriers = self._look_ups.collect() | {
            stalled_barrier(self._name, dag) for dag in earlier - self._backed_up
        }
        if barriers:
            with self._rt.db.write(queue=True) as tx:
                open_barriers(tx, barriers)

    def _admit_due(self, limit: int, but_teams: Collection[str], but_dags: Collection[str]) -> bool:
        """Admits up to `limit` due decisions, and returns whether there may be more to do at once."""
        # Admitting one decision can change others of its rule, which matters when each is tried alone.
        stored: set[int] = set()

        def claim(tx: Transaction, most: int) -> list[Decision]:
            stored.clear()
            return launches.claim_ready(tx, self._name, most, but_teams, but_dags)

        def admit(tx: Transaction, claimed: Sequence[Decision]) -> None:
            due = [each for each in claimed if each.id not in stored]
            stored.update(each.id for each in self._admitter.admit(tx, due, self._backed_up))

        return run_batch(self._rt, "admit", limit, claim, admit, partial(_postpone, self._rt), Lock.SLOTS)

    def _start_sends(self, sends: Sequence[Send], leased_until: datetime) -> None:
        """Submits committed sends to the call queue, and keeps their leases renewed meanwhile."""
        now = self._rt.db.now()
        for send in sends:
            decision = send.decision
            self._leases.hold(decision.claim, leased_until)
            self._window.add(decision, now)
            holds_lease = partial(self._leases.is_held, decision.claim)
            work = partial(send_run, self._airflow, send, holds_lease, self._rt.db.now)
            future = self._airflow.calls.submit(decision.team, decision.planned_run.dag, work)
            future.add_done_callback(partial(self._on_send_done, send))

    def _on_send_done(self, send: Send, future: Future[SendResult | None]) -> None:
        """Queues a send's result for the next step to store. It runs on the thread that made the send."""
        result = None
        if not future.cancelled():
            try:
                result = future.result()
            except Exception:
                log.exception("send_failed", decision=send.decision.id)
                result = SendResult(Crashed(), self._rt.db.now())
        self._done.put((send, result))
        self._rt.db.wakeups.send(Work.LAUNCH)


def _postpone(rt: Runtime, tx: Transaction, decision: Decision) -> None:
    set_aside(rt, tx, decision, postpone_after_error(decision, tx.now))


def fail_unconfigured(rt: Runtime) -> None:
    """Fails the unsent ready decisions whose Airflow is no longer configured, as no launcher takes them."""

    def claim(tx: Transaction, limit: int) -> list[Decision]:
        strays = launches.claim_unconfigured(tx, list(rt.airflows), limit)
        return strays if strays and may_refuse(rt, tx) else []

    def fail(tx: Transaction, strays: Sequence[Decision]) -> None:
        changes = []
        for stray in strays:
            message = f"Airflow '{stray.planned_run.airflow}' is no longer configured."
            changes.append((stray, stray.move_to(State.FAILED, Reason.NOT_ALLOWED, message, tx.now)))
        save(rt, tx, changes)

    while run_batch(rt, "fail_unconfigured", _BATCH, claim, fail, partial(_postpone, rt)):
        pass
