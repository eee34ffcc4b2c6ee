"""This process's connection to one Airflow: its client, call queue, circuit breaker and cache."""

import threading
from collections.abc import Callable, Collection
from concurrent.futures import Executor, Future, wait
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

import structlog
from cachetools import LRUCache

from dagcue.config.settings import AirflowSettings
from dagcue.core.airflow import Absent, Dag, Unavailable
from dagcue.core.time.instant import Clock
from dagcue.gateways.airflow.call_queue import CallQueue, Owner, Purpose
from dagcue.gateways.airflow.circuit_breaker import CircuitBreaker
from dagcue.gateways.protocols import AirflowClient

log = structlog.get_logger()

T = TypeVar("T")
# A cache key. It is ("dag", a DAG's id), ("shown", a DAG's id) for `describe`, or one of the three below.
Fact = tuple[str, str]

ACTIVE: Fact = ("active", "")
POOLS: Fact = ("pools", "")
HEALTH: Fact = ("health", "")

# A launch relies on a cached DAG for at most this long, provided that the DAG could run.
TRUSTED_FOR = timedelta(seconds=5)
# Everything else expires sooner: values that change by the second, failures, and paused or broken DAGs. A DAG
# in use is also refreshed in the background at this age, so that under steady load no launch waits for it.
FRESH_FOR = timedelta(seconds=2)
# How many sends may be claimed for each concurrent call. It is enough for sends to share transactions, and
# few enough that most queued decisions can still be cancelled.
_SENDS_PER_CALL = 8
_SHOWN_FOR = timedelta(minutes=5)
_CACHE_SIZE = 20_000


class AirflowConnection:
    """Makes calls to one Airflow through a circuit breaker, and caches the facts that launches need."""

    def __init__(
        self, client: AirflowClient, settings: AirflowSettings, clock: Clock, pool: Executor
    ) -> None:
        self.client, self.settings, self._clock = client, settings, clock
        self.breaker = CircuitBreaker(_SENDS_PER_CALL * settings.max_concurrent, settings.timeout)
        self.calls = CallQueue(settings.max_concurrent, self.breaker.slow_after, clock, pool)
        self._lock = threading.RLock()
        self._cache: LRUCache[Fact, tuple[datetime, Any]] = LRUCache(_CACHE_SIZE)
        # The latest request for each fact, so that concurrent callers can share one call.
        self._fetches: LRUCache[Fact, Future[Any]] = LRUCache(_CACHE_SIZE)

    def call(self, subject: str, request: Callable[[], T]) -> T | Unavailable:
        """Makes a call unless the circuit breaker is open, and reports the outcome to the breaker."""
        began = self._clock()
        if outage := self.breaker.outage(began):
            return Unavailable(outage[0], reached=False)
        outcome = request()
        self.breaker.report(subject, outcome, began, self._clock())
        return outcome

    def follow_now(self, dag: str, work: Callable[[], T]) -> T | Unavailable:
        """Runs a job that follows one of the DAG's runs in the call queue, for a caller that waits for it."""
        future = self.calls.submit(Purpose.FOLLOWING, dag, work)
        if wait([future], 2 * self.settings.timeout.total_seconds()).done:
            return future.result()
        return Unavailable(
            f"Airflow '{self.settings.name}' is slow to answer calls about {dag}", reached=True
        )

    def fresh(self, fact: Fact, now: datetime) -> Any:
        """Returns a fact from the cache, or None if it is missing or has expired."""
        at, value = self._cached(fact) or (now, None)
        runnable = isinstance(value, Dag) and not value.paused and not value.error
        return value if now - at < (TRUSTED_FOR if runnable else FRESH_FOR) else None

    def cached(self, fact: Fact) -> Any:
        """Returns a fact from the cache however old it is, or None if it is missing."""
        cached = self._cached(fact)
        return cached[1] if cached else None

    def start_fetch(self, fact: Fact, owner: Owner) -> Future[Any]:
        """Starts fetching a fact into the cache, or returns the fetch that is already in progress."""
        kind, dag = fact
        with self._lock:
            latest = self._fetches.get(fact)
            if latest and not latest.done():
                return latest
            future = self._fetches[fact] = self.calls.submit(owner, dag or kind, partial(self.fetch, fact))
            return future

    def refresh(self, fact: Fact, owner: Owner, now: datetime, age: timedelta = FRESH_FOR) -> None:
        """Starts a background fetch of a fact if it is missing or at least `age` old."""
        cached = self._cached(fact)
        if cached is None or now - cached[0] >= age:
            self.start_fetch(fact, owner)

    def warm(self) -> None:
        """Connects and signs in, in the background."""
        self.calls.submit(Purpose.FOLLOWING, "", self.client.warm)

    def forget(self, fact: Fact) -> None:
        with self._lock:
            self._cache.pop(fact, None)

    def describe(self, dags: Collection[str], timeout: float) -> dict[str, Dag | Absent | Unavailable | None]:
        """Returns those DAGs for display, with None for any that is not fetched within `timeout` seconds.

        They are cached apart from the DAGs that launches rely on, so that viewing a page cannot make those
        stale.
        """
        now = self._clock()
        missing = [("shown", dag) for dag in dags if self.fresh(("shown", dag), now) is None]
        wait([self.start_fetch(fact, Purpose.DISPLAY) for fact in missing], timeout)
        return {dag: self.fresh(("shown", dag), now) for dag in dags}

    def recently_described(self, dags: Collection[str]) -> dict[str, Dag | Absent]:
        """Returns what `describe` found for those DAGs in the last few minutes, without calling Airflow."""
        since = self._clock() - _SHOWN_FOR
        found = {dag: self._cached(("shown", dag)) or (since, None) for dag in dags}
        return {
            dag: value for dag, (at, value) in found.items() if at > since and isinstance(value, Dag | Absent)
        }

    def close(self) -> None:
        self.calls.close()
        self.client.close()

    def _cached(self, fact: Fact) -> tuple[datetime, Any] | None:
        with self._lock:
            cached = self._cache.get(fact)
        # An entry from well ahead was made before the clock was set back, and would never expire.
        return cached if cached and cached[0] <= self._clock() + FRESH_FOR else None

    def fetch(self, fact: Fact) -> None:
        """Calls Airflow for a fact and caches the outcome, even if it is a failure. Call it from a job."""
        kind, dag = fact
        client = self.client
        by_kind: dict[str, Callable[[], Any]] = {
            "active": client.active_runs,
            "pools": client.pools,
            "health": client.health,
        }
        request = by_kind.get(kind, lambda: client.dag(dag))
        try:
            # Only the calls that a launch needs go through the breaker, so no other failure stops launches.
            value = request() if kind in ("shown", "health") else self.call(dag or kind, request)
        except Exception:
            log.exception("look_up_failed", airflow=self.settings.name, kind=kind, dag=dag)
            value = Unavailable("dagcue could not read Airflow's answer; its log says why", reached=True)
        with self._lock:
            self._cache[fact] = self._clock(), value
