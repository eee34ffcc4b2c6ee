"""No step or job of the worker can hold up another, and nor can the machine's clock."""

import threading
from datetime import datetime, timedelta

from apscheduler.schedulers import base

from dagcue.worker import scheduler, worker
from tests.support.service import on_sqlite
from tests.support.waiting import eventually


@on_sqlite
def test_ticks_open_while_another_step_and_the_periodic_jobs_hang(start, monkeypatch):
    released, hanging = threading.Event(), []

    def hang(*_):
        hanging.append(1)
        released.wait(60)

    monkeypatch.setattr("dagcue.worker.steps.feed_backfills", hang)
    monkeypatch.setattr(worker, "periodic_jobs", lambda rt: [(3600, hang)] * 6)
    dagcue = start()
    dagcue.save(schedule={"cron": "0 13 * * *"})
    dagcue.run()
    try:
        eventually(lambda: len(hanging) == 7)
        dagcue.clock.advance("1h")
        eventually(dagcue.decision)
    finally:
        released.set()


def test_jobs_go_on_after_the_machines_clock_is_set_back(monkeypatch):
    class Stepped(datetime):
        by = timedelta(days=2)

        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + cls.by

    for module in (scheduler, base):
        monkeypatch.setattr(module, "datetime", Stepped)
    monkeypatch.setattr(scheduler, "_RESCUE_SECONDS", 0.01)
    jobs, runs = scheduler.Scheduler(), []
    jobs.every(3600, lambda: runs.append(1))
    jobs.start()
    try:
        eventually(lambda: len(runs) == 1)
        Stepped.by = timedelta(0)
        eventually(lambda: len(runs) == 2)
    finally:
        jobs.stop()
