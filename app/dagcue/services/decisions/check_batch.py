"""What the check step's two kinds of transaction share: a time limit, leasing, and setting aside."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

import structlog

from dagcue.core.decisions.decision import Decision
from dagcue.services.decisions.check_leases import take_check_leases
from dagcue.services.decisions.readings import Reading, Readings
from dagcue.services.decisions.run_checks import Check, check_locally, postpone_after_fault
from dagcue.services.decisions.transitions import set_aside
from dagcue.services.runtime.leases import Leases
from dagcue.services.runtime.runtime import Runtime
from dagcue.store.database import Transaction

log = structlog.get_logger()

BATCH = 200
# Each round of calls to `decide` has one slice of time, and all the rounds of a batch have this many.
_BATCH_SLICES = 4


class CheckBatch:
    """The base class of one transaction's worth of checks."""

    def __init__(self, rt: Runtime, leases: Leases, readings: Readings) -> None:
        self._rt, self._leases, self._readings = rt, leases, readings
        self._is_over: Callable[[], bool] = lambda: False

    def _start_timer(self) -> None:
        self._is_over = self._rt.pacing.countdown(_BATCH_SLICES * self._rt.pacing.slice_seconds)

    def _check_locally(self, tx: Transaction, checks: Sequence[Check]) -> None:
        """Runs as many of the checks as there is time for, and leaves the others with no result."""

        def time_round() -> Callable[[], bool]:
            is_late = self._rt.pacing.countdown()
            return lambda: is_late() or self._is_over()

        check_locally(self._rt, tx, checks, time_round)

    def _lease(self, tx: Transaction, readings: Sequence[Reading]) -> None:
        """Leases the readings' decisions. Their sources are read once this transaction commits."""
        if readings:
            until = tx.now + self._rt.settings.lease
            tx.after_commit.append(partial(self._start, take_check_leases(tx, readings, until), until))

    def _start(self, readings: Sequence[Reading], leased_until: datetime) -> None:
        """Starts the reads, and keeps their leases renewed meanwhile."""
        for reading in readings:
            self._leases.hold(reading.decision.claim, leased_until)
        self._readings.start(readings)

    def _postpone(self, tx: Transaction, decision: Decision) -> None:
        """Sets aside a locked decision whose check has raised an exception."""
        log.warning("check_set_aside", decision=decision.id, rule=decision.rule)
        set_aside(self._rt, tx, decision, postpone_after_fault(decision, tx.now))
