"""A circuit breaker and an adaptive limit on sends, which keep this process from overloading one Airflow."""

import threading
from datetime import datetime, timedelta

from dagcue.core.airflow import Unavailable
from dagcue.core.backoff import backoff

LONGEST_PAUSE = timedelta(seconds=30)
LONGEST_RETRY_AFTER = timedelta(minutes=10)
# Calls about this many different DAGs must fail in a row before it counts as an outage, so that one bad DAG
# cannot stop every launch.
_FAILURES_FOR_OUTAGE = 3
# A call that takes more than this share of the timeout shows that Airflow is struggling.
_SLOW_SHARE = 0.25


class CircuitBreaker:
    """Pauses calls during an outage, and adjusts how many sends may be in progress.

    The window halves after a slow or failed call, and grows by one after a fast one. One DAG cannot halve it
    twice running. An outage sets it to one, so that traffic ramps up again afterwards.
    """

    def __init__(self, max_window: int, timeout: timedelta) -> None:
        self._lock = threading.Lock()
        self.max_window, self.slow_after = max_window, timeout * _SLOW_SHARE
        self._failing: set[str] = set()
        self._pauses = 0
        self._outage: tuple[str, datetime] | None = None
        # The subject of the call that last halved the window.
        self._narrowed_by: str | None = None
        # How many sends each team may have in progress, including those that wait for a thread.
        self.window = max_window

    def outage(self, now: datetime) -> tuple[str, datetime] | None:
        """Returns the cause and the end of the current pause, or None if calls may be made."""
        outage = self._outage
        # No pause is longer than this, unless the clock has been set back since it began.
        return outage if outage and now < outage[1] <= now + 2 * LONGEST_RETRY_AFTER else None

    def report(self, subject: str, outcome: object, began: datetime, now: datetime) -> None:
        """Records the outcome of a call about `subject`, which names a DAG or a listing.

        A missing permission changes nothing, because it says nothing about Airflow's health.
        """
        with self._lock:
            if not isinstance(outcome, Unavailable):
                self._failing.clear()
                self._pauses = 0
                if now - began > self.slow_after:
                    self._narrow(subject)
                else:
                    self.window = min(self.max_window, self.window + 1)
            elif not outcome.denied:
                self._narrow(subject)
                self._failing.add(subject)
                is_outage = not outcome.reached or len(self._failing) >= _FAILURES_FOR_OUTAGE
                if is_outage and not self.outage(now):
                    self._pause(outcome, now)

    def _narrow(self, subject: str) -> None:
        if subject != self._narrowed_by or self.window == self.max_window:
            self.window = max(1, self.window // 2)
        self._narrowed_by = subject

    def _pause(self, outcome: Unavailable, now: datetime) -> None:
        """Starts a pause for as long as Airflow asked, or else with exponential back-off."""
        pause = backoff(self._pauses + 1, LONGEST_PAUSE)
        if outcome.retry_after:
            pause = timedelta(seconds=min(outcome.retry_after, LONGEST_RETRY_AFTER.total_seconds()))
        self._pauses += 1
        self._outage = outcome.cause, now + pause
        self.window = 1
