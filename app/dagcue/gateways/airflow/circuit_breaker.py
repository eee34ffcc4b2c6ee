"""How hard this process may push one Airflow: it backs off at outage, and ramps up after."""

import threading
from datetime import datetime, timedelta

from dagcue.core.airflow import Unavailable
from dagcue.core.backoff import backoff

LONGEST_PAUSE = timedelta(seconds=30)
LONGEST_RETRY_AFTER = timedelta(minutes=10)
# So many different things must fail in a row before Airflow as a whole is blamed, and not one DAG.
_STREAK = 3
# An answer that takes this share of the time-out shows an Airflow that is struggling.
_SLOW = 0.25


class CircuitBreaker:
    def __init__(self, widest: int, timeout: timedelta) -> None:
        self._lock = threading.Lock()
        self._widest, self._slow = widest, timeout * _SLOW
        self._failing: set[str] = set()
        self._pauses = 0
        self._outage: tuple[str, datetime] | None = None
        # How many sends may be under way, those that wait for a thread included.
        self.window = widest

    def outage(self, now: datetime) -> tuple[str, datetime] | None:
        """Why Airflow is to be left alone, and until when."""
        outage = self._outage
        return outage if outage and now < outage[1] else None

    def report(self, about: str, outcome: object, began: datetime, now: datetime) -> None:
        with self._lock:
            if not isinstance(outcome, Unavailable):
                self._failing.clear()
                self._pauses = 0
                slow = now - began > self._slow
                self.window = max(1, self.window // 2) if slow else min(self._widest, self.window + 1)
            elif not outcome.denied:
                self.window = max(1, self.window // 2)
                self._failing.add(about)
                if (not outcome.reached or len(self._failing) >= _STREAK) and not self.outage(now):
                    self._pause(outcome, now)

    def _pause(self, outcome: Unavailable, now: datetime) -> None:
        pause = backoff(self._pauses + 1, LONGEST_PAUSE)
        if outcome.retry_after:
            pause = timedelta(seconds=min(outcome.retry_after, LONGEST_RETRY_AFTER.total_seconds()))
        self._pauses += 1
        self._outage = outcome.cause, now + pause
        self.window = 1
