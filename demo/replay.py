"""dagcue's own services and worker on a clock that is moved by hand, with the fake Airflow."""

import heapq
import itertools
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from dagcue.config.settings import Settings
from dagcue.services.operations.startup import build_runtime, prepare
from dagcue.store.wakeups import Work
from dagcue.worker.next_due import seconds_until_due
from dagcue.worker.worker import Worker
from sandbox.fake_airflow import FakeAirflow

# While a decision only polls, the clock moves on by at least this much, or weeks would take hours.
_STRIDE = timedelta(minutes=30)
_SETTLE_SECONDS = 60


class Replay:
    def __init__(self, settings: Settings, airflow: FakeAirflow, start: datetime) -> None:
        self.now = start
        airflow.clock = lambda: self.now
        fake = airflow.settings(max_per_second=1_000_000)
        self.rt = build_runtime(replace(settings, airflow={fake.name: fake}), lambda: self.now)
        # Sample data need not outlast a power cut, and waiting for the disk would be much of the time.
        sa.event.listen(self.rt.db.engine, "connect", lambda db, _: db.execute("PRAGMA synchronous=OFF"))
        prepare(self.rt)
        self._worker = Worker(self.rt)
        self._agenda: list[tuple[datetime, int, Callable[[], object]]] = []
        self._order = itertools.count()

    def at(self, moment: datetime, action: Callable[..., object], *arguments: object) -> None:
        """What falls after the end of the replay never happens."""
        bound: Callable[[], object] = partial(action, *arguments)
        heapq.heappush(self._agenda, (moment, next(self._order), bound))

    def run_until(self, end: datetime) -> None:
        while True:
            while self._agenda and self._agenda[0][0] <= self.now:
                heapq.heappop(self._agenda)[2]()
            due = self.settle()
            if self.now >= end:
                return
            self.now = max(self.now, min([end, *self._stops(due)]))

    def settle(self) -> dict[Work, float]:
        """Works until nothing is due or in flight. Gives the seconds until each kind of work is."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        while time.monotonic() < deadline:
            worked = [step() for step in self._worker.steps]
            if self._worker.in_flight:
                time.sleep(0.003)
            elif not any(worked) and min((due := seconds_until_due(self.rt)).values(), default=1) > 0:
                return due
        raise TimeoutError(f"The worker did not come to rest at {self.now}.")

    def _stops(self, due: dict[Work, float]) -> list[datetime]:
        stops = [self._agenda[0][0]] if self._agenda else []
        for topic, seconds in due.items():
            wait = timedelta(seconds=seconds)
            # Runs change only when something on the agenda changes them.
            if topic is not Work.FOLLOW:
                stops.append(self.now + (max(wait, _STRIDE) if topic is Work.CHECK else wait))
        return stops
