"""Counters, histograms and outcomes, which a process keeps in memory and stores every few seconds.

Any replica can therefore report the totals of all of them, including those that serve no HTTP and those that
have died.
"""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import structlog
from sqlalchemy.exc import SQLAlchemyError

from dagcue.core.conditions.reads import Unreadable
from dagcue.core.errors import ServiceUnavailable
from dagcue.core.outcomes import Outcomes, Subject, Watched
from dagcue.store import metrics, recent_outcomes
from dagcue.store.database import Database
from dagcue.store.metrics import Key

log = structlog.get_logger()

FLUSH_SECONDS = 5
SUM = "sum"

_CALL_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_DELAY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600)
_RUN_BUCKETS = (1, 5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 14400, 28800, 86400)


@dataclass(frozen=True)
class Metric:
    """The definition of a counter or a histogram, with at most one label."""

    name: str
    help: str
    label: str | None = None
    # The upper bounds of a histogram's buckets. A counter has none.
    bounds: tuple[float, ...] = ()


CHANGES = Metric("dagcue_decision_changes_total", "Times that a decision entered each state.", "state")
EVENT_TO_LAUNCH = Metric(
    "dagcue_event_to_launch_seconds",
    "From receiving the event that a decision last waited for, to Airflow having its run.",
    bounds=_DELAY_BUCKETS,
)
READY_TO_LAUNCH = Metric(
    "dagcue_ready_to_launch_seconds", "From being ready to Airflow having the run.", bounds=_DELAY_BUCKETS
)
SCHEDULE_LAG = Metric(
    "dagcue_schedule_lag_seconds", "From a tick to its decision opening.", bounds=_DELAY_BUCKETS
)
RUN_DURATION = Metric("dagcue_run_duration_seconds", "From a run's start to its end.", "state", _RUN_BUCKETS)
SOURCE_CALLS = Metric("dagcue_source_call_seconds", "Reads of a source.", "source", _CALL_BUCKETS)
SOURCE_ERRORS = Metric("dagcue_source_errors_total", "Reads of a source that gave no value.", "source")
AIRFLOW_CALLS = Metric("dagcue_airflow_call_seconds", "HTTP calls to an Airflow.", "airflow", _CALL_BUCKETS)
AIRFLOW_ERRORS = Metric(
    "dagcue_airflow_errors_total", "Calls to an Airflow that got no answer, or 401, 403, 429, 5xx.", "airflow"
)
QUEUE_MESSAGES = Metric("dagcue_queue_messages_total", "Messages taken from a queue, with repeats.", "queue")
CLOCK_STEPS = Metric("dagcue_clock_steps_total", "Times that stored times were repaired after a step back.")
STRANDED = Metric("dagcue_stranded_total", "Decisions that a sweep woke because nothing else would have.")
PRUNED = Metric("dagcue_pruned_total", "Rows that retention has emptied or removed.", "kind")

_probing = ContextVar("probing", default=False)


@contextmanager
def probing() -> Iterator[None]:
    """Keeps this thread's calls out of the outcomes, so that a probe that works cannot hide real failures."""
    token = _probing.set(True)
    try:
        yield
    finally:
        _probing.reset(token)


class Meter:
    """Collects this process's measurements, and flushes them to the database on a timer."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock, self._flush_lock = threading.Lock(), threading.Lock()
        self._amounts: dict[Key, float] = defaultdict(float)
        self._outcomes: dict[Subject, Outcomes] = defaultdict(Outcomes)
        # The timer runs only while there is something to flush, so an idle process does no work.
        self._timer: threading.Timer | None = None
        self._closed = False

    def count(self, metric: Metric, label: str = "", amount: float = 1) -> None:
        self._add({(metric.name, label, SUM): amount})

    def time(self, metric: Metric, seconds: float, label: str = "") -> None:
        """Records a duration in a histogram."""
        # Two machines' clocks may put an end just before its start.
        seconds = max(seconds, 0)
        bucket = bisect_left(metric.bounds, seconds)
        bound = str(metric.bounds[bucket]) if bucket < len(metric.bounds) else "inf"
        self._add({(metric.name, label, SUM): seconds, (metric.name, label, bound): 1})

    def note(self, kind: Watched, name: str, cause: str | None) -> None:
        """Records that a try worked, or why it failed. Every team that may use `name` sees the cause."""
        if not _probing.get():
            with self._lock:
                self._outcomes[kind, name] = self._outcomes[kind, name].plus(
                    Outcomes.of_one(cause, self._db.now())
                )
                self._start_timer()

    def source_call(self, source: str, seconds: float, failure: Unreadable | None) -> None:
        self.time(SOURCE_CALLS, seconds, source)
        if failure is None:
            self.note(Watched.SOURCE, source, None)
            return
        self.count(SOURCE_ERRORS, source)
        if failure.of_source:
            self.note(Watched.SOURCE, source, failure.of_source)
        else:
            self.note(Watched.BAD_READ, source, "One rule's read failed.")

    def airflow_call(self, airflow: str, seconds: float, cause: str | None) -> None:
        self.time(AIRFLOW_CALLS, seconds, airflow)
        self.note(Watched.AIRFLOW, airflow, cause)
        if cause:
            self.count(AIRFLOW_ERRORS, airflow)

    def flush(self) -> None:
        """Adds what has been collected to the database. If that fails, it is kept for the next flush."""
        with self._flush_lock:
            with self._lock:
                amounts, self._amounts = self._amounts, defaultdict(float)
                outcomes, self._outcomes = self._outcomes, defaultdict(Outcomes)
                if self._timer:
                    self._timer.cancel()
                self._timer = None
            if not amounts and not outcomes:
                return
            try:
                with self._db.write() as tx:
                    metrics.add(tx, amounts)
                    recent_outcomes.add(tx, outcomes)
            except (ServiceUnavailable, SQLAlchemyError) as error:
                log.debug("metrics_not_stored", cause=type(error).__name__)
                with self._lock:
                    for subject, earlier in outcomes.items():
                        self._outcomes[subject] = earlier.plus(self._outcomes[subject])
                self._add(amounts)

    def close(self) -> None:
        self._closed = True
        self.flush()

    def _add(self, amounts: dict[Key, float]) -> None:
        with self._lock:
            for key, amount in amounts.items():
                self._amounts[key] += amount
            self._start_timer()

    def _start_timer(self) -> None:
        """Schedules a flush, unless one is pending. The caller holds the lock."""
        if self._timer is None and not self._closed:
            self._timer = threading.Timer(FLUSH_SECONDS, self.flush)
            self._timer.name, self._timer.daemon = "meter", True
            self._timer.start()
