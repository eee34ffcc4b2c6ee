"""This process's line to one Airflow: its client, its threads, and what it has lately learnt."""

import threading
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Executor, Future, wait
from datetime import datetime, timedelta
from typing import Any, TypeVar

from cachetools import LRUCache

from dagcue.config.settings import AirflowSettings
from dagcue.core.airflow import Absent, Dag, Unavailable
from dagcue.core.time.instant import Clock
from dagcue.gateways.airflow.circuit_breaker import CircuitBreaker
from dagcue.gateways.protocols import AirflowClient

T = TypeVar("T")
# ("dag", its id), or one of the three below.
Fact = tuple[str, str]

ACTIVE: Fact = ("active", "")
POOLS: Fact = ("pools", "")
HEALTH: Fact = ("health", "")

# A launch goes by what Airflow said of its DAG at most this long ago.
TRUSTED_FOR = timedelta(seconds=5)
# What changes by the second, and bad news, are asked again sooner. A fact in use is renewed at this age too,
# behind the launch, so that in a steady flow no launch waits for it.
FRESH_FOR = timedelta(seconds=2)
# Sends claimed for each call in flight: enough to share transactions, few enough to stay cancellable.
_DEPTH = 8
_SHOWN_FOR = timedelta(minutes=5)
_REMEMBERED = 20_000


class AirflowConnection:
    def __init__(
        self, client: AirflowClient, settings: AirflowSettings, clock: Clock, pool: Executor
    ) -> None:
        self.client, self.settings, self._clock = client, settings, clock
        self.breaker = CircuitBreaker(_DEPTH * settings.max_concurrent, settings.timeout)
        self.pool = pool
        self._lock = threading.RLock()
        self._facts: LRUCache[Fact, tuple[datetime, Any]] = LRUCache(_REMEMBERED)
        # The latest request for each fact, so that callers who come while it is under way can share it.
        self._asking: LRUCache[Fact, Future[Any]] = LRUCache(_REMEMBERED)

    def call(self, about: str, request: Callable[[], T]) -> T | Unavailable:
        """Makes a call unless Airflow is being left alone, and learns from how it went."""
        began = self._clock()
        if outage := self.breaker.outage(began):
            return Unavailable(outage[0], reached=False)
        outcome = request()
        self.breaker.report(about, outcome, began, self._clock())
        return outcome

    def known(self, fact: Fact, now: datetime) -> Any:
        """None if it must be asked first."""
        at, value = self._cached(fact) or (now, None)
        steady = isinstance(value, Dag) and not value.paused and not value.error
        return value if now - at < (TRUSTED_FOR if steady else FRESH_FOR) else None

    def last_known(self, fact: Fact) -> Any:
        cached = self._cached(fact)
        return cached[1] if cached else None

    def learn(self, facts: Iterable[Fact], timeout: float | None = None) -> None:
        wait([self._ask(fact) for fact in facts], timeout)

    def renew(self, facts: Iterable[Fact], now: datetime, age: timedelta = FRESH_FOR) -> None:
        for fact in facts:
            cached = self._cached(fact)
            if cached is None or now - cached[0] >= age:
                self._ask(fact)

    def forget(self, fact: Fact) -> None:
        with self._lock:
            self._facts.pop(fact, None)

    def describe(
        self, dags: Collection[str], patience: float
    ) -> dict[str, Dag | Absent | Unavailable | None]:
        """For people. Kept apart from what launches go by, so that a look can never make those stale."""
        now = self._clock()
        self.learn([("shown", dag) for dag in dags if self.known(("shown", dag), now) is None], patience)
        return {dag: self.known(("shown", dag), now) for dag in dags}

    def described(self, dags: Collection[str]) -> dict[str, Dag | Absent]:
        """What `describe` found in the last few minutes, with no call."""
        since = self._clock() - _SHOWN_FOR
        found = {dag: self._cached(("shown", dag)) or (since, None) for dag in dags}
        return {
            dag: value for dag, (at, value) in found.items() if at > since and isinstance(value, Dag | Absent)
        }

    def close(self) -> None:
        self.pool.shutdown(wait=False, cancel_futures=True)
        self.client.close()

    def _cached(self, fact: Fact) -> tuple[datetime, Any] | None:
        with self._lock:
            return self._facts.get(fact)

    def _ask(self, fact: Fact) -> Future[Any]:
        with self._lock:
            if (asking := self._asking.get(fact)) and not asking.done():
                return asking
            future = self._asking[fact] = self.pool.submit(self._fetch, fact)
            return future

    def _fetch(self, fact: Fact) -> None:
        kind, dag = fact
        client = self.client
        whole: dict[str, Callable[[], Any]] = {
            "active": client.active_runs,
            "pools": client.pools,
            "health": client.health,
        }
        request = whole.get(kind, lambda: client.dag(dag))
        # Only what a launch needs may hold launches back by failing.
        value = request() if kind in ("shown", "health") else self.call(dag or kind, request)
        with self._lock:
            self._facts[fact] = self._clock(), value
