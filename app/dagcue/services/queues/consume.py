"""Consumes one queue: receives a batch, stores it, and only then acknowledges it."""

from datetime import timedelta

import structlog

from dagcue.core.backoff import backoff
from dagcue.core.errors import ServiceUnavailable
from dagcue.core.outcomes import Watched
from dagcue.core.queues.message import Message
from dagcue.gateways.protocols import QueueFailure
from dagcue.services.queues.back_pressure import is_routing_behind
from dagcue.services.queues.intake import store_messages
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import queues

log = structlog.get_logger()

BATCH = 1000
# While routing is behind, this many messages are taken each second.
SLOW_BATCH = 10
MEASURE_EVERY_SECONDS = 5
_LONGEST_RETRY = timedelta(seconds=15)


class QueueConsumer:
    """One process's share of a queue. `step` and `stop` run on one thread, and `measure` on another."""

    def __init__(self, rt: Runtime, name: str) -> None:
        self._rt, self._name = rt, name
        self._queue, self._format = rt.queues[name], rt.settings.queues[name].message_format
        # No more is received until these are stored and acknowledged, so none can be passed over.
        self._unstored: list[Message] = []
        self._unacknowledged = False
        self._failures = 0
        self._causes: dict[Watched, str | None] = {}

    def step(self) -> float:
        """Takes one batch as far as it can, and returns how many seconds to rest before the next."""
        try:
            self._rt.db.check_schema()
            with self._rt.db.read() as tx:
                # This also shows that the database is up, before anything is taken from the broker.
                is_behind = is_routing_behind(self._rt, tx, self._name)
            failure = self._consume(SLOW_BATCH if is_behind else BATCH)
        except Exception as error:
            self._queue.hold()
            if not isinstance(error, ServiceUnavailable):
                self._note(Watched.QUEUE, "Its messages cannot be stored, and dagcue's log says why")
            raise
        self._note(Watched.QUEUE, failure.cause if failure else None)
        self._failures = self._failures + 1 if failure else 0
        if failure:
            return backoff(self._failures, _LONGEST_RETRY).total_seconds()
        return 1 if is_behind else 0

    def stop(self) -> None:
        """Hands what is not stored back to the broker, for another replica to take."""
        self._queue.leave()

    def measure(self) -> float:
        """Stores the queue's lag, and returns how many seconds to rest before the next measurement."""
        result = self._queue.lag()
        cause, lag = (result.cause, result.lag) if isinstance(result, QueueFailure) else (None, result)
        self._note(Watched.QUEUE_LAG, cause)
        if lag is not None:
            with self._rt.db.write() as tx:
                queues.record_lag(tx, self._name, lag)
        return MEASURE_EVERY_SECONDS

    def _consume(self, most: int) -> QueueFailure | None:
        if not self._unacknowledged:
            received = self._queue.receive(most)
            if isinstance(received, QueueFailure):
                return received
            self._unstored, self._unacknowledged = received, True
        if self._unstored:
            store_messages(self._rt, self._format, self._unstored)
            self._unstored = []
        failure = self._queue.acknowledge()
        self._unacknowledged = failure is not None
        return failure

    def _note(self, kind: Watched, cause: str | None) -> None:
        """Records an outcome, and logs the start and the end of a run of failures."""
        self._rt.meter.note(kind, self._name, cause)
        before, self._causes[kind] = self._causes.get(kind), cause
        if cause and not before:
            log.warning("queue_failing", queue=self._name, cause=cause)
        elif before and not cause:
            log.info("queue_recovered", queue=self._name)
