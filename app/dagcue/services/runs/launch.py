"""Step 6 of 8 from an event to a run: starts the sends of admitted decisions, and stores their results.

The launcher drives the steps on both sides of it. It claims the ready decisions that are due, and has
`runs.admit` reserve slots for them under the slots lock. Once that is committed, it runs `runs.send` for each
on a thread pool, under a lease. A later step stores each result, which normally makes the decision
`launched`. After that, `runs.follow` polls the run.
"""

from collections.abc import Sequence
from concurrent.futures import Future
from datetime import datetime, timedelta
from functools import partial
from queue import SimpleQueue

import structlog

from dagcue.core.airflow import Run
from dagcue.core.decisions.launch_outcome import Send, SendResult, apply_send_result
from dagcue.core.states import Reason, State
from dagcue.gateways.airflow.connection import HEALTH, AirflowConnection
from dagcue.services.decisions.transitions import save
from dagcue.services.runs.admit import Admitter
from dagcue.services.runs.send import send_run
from dagcue.services.runtime.leases import Leases
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, decisions, launches, rules
from dagcue.store.database import Lock
from dagcue.store.wakeups import Work

log = structlog.get_logger()

# During an outage nothing is sent, and each step marks this many decisions as held by it.
_HELD_BATCH = 200
_HEALTH_EVERY = timedelta(seconds=15)


class Launcher:
    """The worker's launch step for one Airflow."""

    def __init__(self, rt: Runtime, airflow: AirflowConnection, leases: Leases) -> None:
        self._rt, self._airflow, self._leases = rt, airflow, leases
        self._name = airflow.settings.name
        self._admitter = Admitter(rt, airflow, self._start_sends)
        self._done: SimpleQueue[tuple[Send, SendResult | None]] = SimpleQueue()
        # The id and revision of each decision whose send is under way.
        self._sending: set[tuple[int, int]] = set()

    @property
    def in_flight(self) -> int:
        return len(self._sending)

    def step(self) -> bool:
        """Stores the results of finished sends, then admits as many decisions as the circuit breaker allows.

        Returns whether there may be more to do at once.
        """
        self.record_results()
        window = self._airflow.breaker.window
        if self._airflow.breaker.outage(self._rt.db.now()):
            return self._admit_due(_HELD_BATCH)
        # Wait until half of the window is free, so that a busy launcher claims many in each transaction.
        if 2 * self.in_flight > window or self.in_flight >= window:
            return False
        return self._admit_due(window - self.in_flight)

    def record_results(self) -> None:
        """Stores the result of every send that has finished, unless its decision has changed meanwhile."""
        done = [self._done.get() for _ in range(self._done.qsize())]
        for send, _ in done:
            self._sending.remove(send.decision.claim)
            self._leases.release(send.decision.claim)
        results = {send.decision.id: (send, result) for send, result in done if result}
        if not results:
            return
        with self._rt.db.write(queue=True) as tx:
            all_queued = all(
                isinstance(result.outcome, Run) and result.outcome.state == "queued"
                for _, result in results.values()
            )
            if not all_queued:
                # A slot may come free. The lock lets any admission that is under way commit first, so that a
                # decision which it queues for that slot is there to be woken.
                tx.lock(Lock.SLOTS)
            changes = []
            for before in decisions.lock_again(tx, (send.decision for send, _ in results.values())).values():
                send, result = results[before.id]
                # If Airflow has the run, that is stored whoever holds the lease by now.
                found_run = before.sending and isinstance(result.outcome, Run)
                if before.revision == send.decision.revision or found_run:
                    changes.append((before, apply_send_result(before, send, result, tx.now)))
            save(self._rt, tx, changes)
            airflows.poll_by(tx, self._name, tx.now + self._airflow.settings.poll)
        # The cache is refreshed after the sends, because these calls would slow the POSTs beside them.
        self._airflow.refresh(
            {("dag", send.decision.planned_run.dag) for send, _ in results.values()}, tx.now
        )
        self._airflow.refresh([HEALTH], tx.now, _HEALTH_EVERY)

    def _admit_due(self, limit: int) -> bool:
        """Admits up to `limit` due decisions, then fetches any facts about Airflow that admission lacked.

        Returns whether there may be more to do at once.
        """
        with self._rt.db.write(Lock.SLOTS, queue=True) as tx:
            due = launches.claim_ready(tx, self._name, limit)
            if not due:
                return False
            stored = rules.named(tx, (decision.rule for decision in due))
            unknown = self._admitter.admit(tx, due, stored)
        self._airflow.fetch(unknown)
        return bool(unknown) or len(due) == limit

    def _start_sends(self, sends: Sequence[Send], leased_until: datetime) -> None:
        """Submits committed sends to the thread pool, and keeps their leases renewed meanwhile."""
        for send in sends:
            self._leases.hold(send.decision.claim, leased_until)
            self._sending.add(send.decision.claim)
            holds_lease = partial(self._leases.is_held, send.decision.claim)
            future = self._airflow.pool.submit(send_run, self._airflow, send, holds_lease, self._rt.db.now)
            future.add_done_callback(partial(self._on_send_done, send))

    def _on_send_done(self, send: Send, future: Future[SendResult | None]) -> None:
        """Queues a send's result for the next step to store. It runs on the thread that made the send."""
        result = None
        if not future.cancelled():
            try:
                result = future.result()
            except Exception:
                # The lease runs out, and the next worker looks for the run before it sends again.
                log.exception("send_failed", decision=send.decision.id)
        self._done.put((send, result))
        self._rt.db.wakeups.send(Work.LAUNCH)


def fail_unconfigured(rt: Runtime) -> None:
    """Fails the unsent ready decisions whose Airflow is no longer configured, as no launcher takes them."""
    with rt.db.write() as tx:
        changes = []
        for stray in launches.claim_unconfigured(tx, list(rt.airflows)):
            message = f"Airflow '{stray.planned_run.airflow}' is no longer configured."
            changes.append((stray, stray.move_to(State.FAILED, Reason.NOT_ALLOWED, message, tx.now)))
        save(rt, tx, changes)
