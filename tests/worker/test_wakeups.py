"""Wake-ups and alarms drive the worker, so work is done even with its periodic sweep turned off."""

from datetime import UTC, datetime, timedelta

import pytest

from dagcue.worker import worker
from tests.support.waiting import eventually

A = {"name": "a", "type": "event", "event": "a"}


@pytest.fixture
def build(replicas, fake_airflow, monkeypatch):
    monkeypatch.setattr(worker, "SWEEP_SECONDS", 3600)
    fake_airflow.add_dag("etl")
    return lambda **limits: replicas(airflow={"default": fake_airflow.settings(**limits)})


def test_an_event_taken_by_one_process_wakes_the_worker_of_another(build, fake_airflow):
    api = build()
    build().run()
    api.save(partition={"grain": "key"}, conditions=[A])
    # A wake-up sent before the worker has begun to listen is lost, so the first event may need repeating.
    eventually(lambda: api.emit("a") and fake_airflow.runs(), timeout=30)
    api.emit("a", id="last")
    eventually(lambda: api.standing("last") == "launched/run_queued", timeout=30)


def test_an_alarm_wakes_a_launch_that_the_rate_held_back(build, fake_airflow):
    dagcue = build(max_per_second=5).run()
    dagcue.save(partition={"grain": "key"}, conditions=[A])
    dagcue.post("/v1/events", [{"type": "a"}] * 5)
    eventually(lambda: len(fake_airflow.runs()) == 5, timeout=30)


def test_a_tick_that_was_stored_by_another_process_comes_on_the_real_clock(replicas, fake_airflow):
    fake_airflow.add_dag("etl")
    clock = Shifted(timedelta(seconds=-datetime.now(UTC).second))
    api = replicas(clock, airflow={"default": fake_airflow.settings()})
    replicas(clock, airflow={"default": fake_airflow.settings()}).run()
    tick = api.save(schedule={"cron": "* * * * *"}, partition={"grain": "tick"})["next_tick_at"]
    clock.by = datetime.fromisoformat(tick) - timedelta(seconds=1.5) - datetime.now(UTC)
    eventually(fake_airflow.runs, timeout=90)
    assert api.decisions()[0]["opened_by"] == "schedule"


class Shifted:
    """The real clock, moved by an offset that a test can change."""

    def __init__(self, by):
        self.by = by

    def __call__(self):
        return datetime.now(UTC) + self.by

    def advance(self, _):
        pass
