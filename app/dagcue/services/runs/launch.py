"""Takes ready decisions to one Airflow: it reserves under a lock, sends, and records what came of it."""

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

# How many are told at a time why they are held, when nothing can be sent.
_HELD_BATCH = 200
_HEALTH_EVERY = timedelta(seconds=15)


class Launcher:
    def __init__(self, rt: Runtime, airflow: AirflowConnection, leases: Leases) -> None:
        self._rt, self._airflow, self._leases = rt, airflow, leases
        self._name = airflow.settings.name
        self._admitter = Admitter(rt, airflow, self._start)
        self._done: SimpleQueue[tuple[Send, SendResult | None]] = SimpleQueue()
        # The id and revision of each decision whose send is under way.
        self._sending: set[tuple[int, int]] = set()

    @property
    def in_flight(self) -> int:
        return len(self._sending)

    def step(self) -> bool:
        """Whether there may be more to do at once."""
        self.record()
        window = self._airflow.breaker.window
        if self._airflow.breaker.outage(self._rt.db.now()):
            return self._claim(_HELD_BATCH)
        # Not for every single place that comes free, so that a busy launcher shares its transactions.
        return (
            2 * self.in_flight <= window and self.in_flight < window and self._claim(window - self.in_flight)
        )

    def record(self) -> None:
        done = [self._done.get() for _ in range(self._done.qsize())]
        for send, _ in done:
            self._sending.remove(send.decision.claim)
            self._leases.release(send.decision.claim)
        outcomes = {send.decision.id: (send, sent) for send, sent in done if sent}
        if not outcomes:
            return
        with self._rt.db.write(queue=True) as tx:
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
                    changes.append((before, apply_send_result(before, send, sent, tx.now)))
            save(self._rt, tx, changes)
            airflows.follow_by(tx, self._name, tx.now + self._airflow.settings.poll)
        # Only now, or these calls would slow the POSTs that they stand beside.
        self._airflow.renew({("dag", send.decision.planned_run.dag) for send, _ in outcomes.values()}, tx.now)
        self._airflow.renew([HEALTH], tx.now, _HEALTH_EVERY)

    def _claim(self, limit: int) -> bool:
        with self._rt.db.write(Lock.SLOTS, queue=True) as tx:
            due = launches.claim_ready(tx, self._name, limit)
            if not due:
                return False
            stored = rules.named(tx, (decision.rule for decision in due))
            unknown = self._admitter.admit(tx, due, stored)
        self._airflow.learn(unknown)
        return bool(unknown) or len(due) == limit

    def _start(self, sends: Sequence[Send], leased_until: datetime) -> None:
        for send in sends:
            self._leases.hold(send.decision.claim, leased_until)
            self._sending.add(send.decision.claim)
            still_ours = partial(self._leases.is_held, send.decision.claim)
            future = self._airflow.pool.submit(send_run, self._airflow, send, still_ours, self._rt.db.now)
            future.add_done_callback(partial(self._finished, send))

    def _finished(self, send: Send, future: Future[SendResult | None]) -> None:
        sent = None
        if not future.cancelled():
            try:
                sent = future.result()
            except Exception:
                # The lease runs out, and the next worker looks for the run before it sends again.
                log.exception("send_failed", decision=send.decision.id)
        self._done.put((send, sent))
        self._rt.db.wakeups.send(Work.LAUNCH)


def fail_unconfigured(rt: Runtime) -> None:
    """No launcher would ever come for a decision whose Airflow has left the operator's file."""
    with rt.db.write() as tx:
        changes = []
        for stray in launches.claim_strays(tx, list(rt.airflows)):
            message = f"Airflow '{stray.planned_run.airflow}' is no longer configured."
            changes.append((stray, stray.move_to(State.FAILED, Reason.NOT_ALLOWED, message, tx.now)))
        save(rt, tx, changes)
