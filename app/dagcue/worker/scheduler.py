"""Runs the worker's periodic jobs and alarms on APScheduler."""

import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler

from dagcue.worker.loop import run_guarded

# Alarms are set for less than this, so a job that is further off than its interval plus this is stranded.
_LONGEST_ALARM = timedelta(seconds=5)
# Threads start only when they are needed, and a job never overlaps itself. With more threads than jobs, a
# slow job cannot keep the sweep or the renewal of leases waiting.
_THREADS = 32
_RESCUE_SECONDS = 1


class Scheduler:
    """APScheduler, with a guard against steps of the machine's clock."""

    def __init__(self) -> None:
        self._jobs = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(_THREADS)},
            job_defaults={"misfire_grace_time": None, "coalesce": True},
        )
        self._stopped = threading.Event()

    @property
    def running(self) -> bool:
        return bool(self._jobs.running)

    def start(self) -> None:
        self._jobs.start()
        threading.Thread(target=self._keep_rescuing, name="rescue", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._jobs.shutdown(wait=False)

    def every(self, seconds: float, action: Callable[[], object]) -> None:
        """Schedules an action to run now, and then at that interval."""
        name = getattr(action, "func", action).__name__
        self._jobs.add_job(
            run_guarded, "interval", (name, action), seconds=seconds, next_run_time=datetime.now(UTC)
        )

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        """Schedules an action to run once, after a short delay."""
        self._jobs.add_job(action, "date", run_date=datetime.now(UTC) + timedelta(seconds=seconds))

    def _keep_rescuing(self) -> None:
        # This wait goes by the monotonic clock, so it cannot be a job itself.
        while not self._stopped.wait(_RESCUE_SECONDS):
            run_guarded("rescue", self._rescue_jobs)

    def _rescue_jobs(self) -> None:
        """Runs the jobs that are due later than they can have been scheduled for.

        APScheduler goes by the wall clock. If that is set back, every job would wait for it to catch up.
        """
        for job in self._jobs.get_jobs():
            now = datetime.now(UTC)
            if job.next_run_time > now + getattr(job.trigger, "interval", timedelta(0)) + _LONGEST_ALARM:
                with suppress(JobLookupError):
                    job.modify(next_run_time=now)
