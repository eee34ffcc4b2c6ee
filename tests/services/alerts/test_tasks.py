"""Alerts about tasks, and the callback with which Airflow triggers an early poll."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from dagcue.core.access import EVERYTHING
from dagcue.core.notify import TASK_KINDS, AlertKind, Notify
from tests.services.alerts.receivers import DAY, TO_HOOK, alerts, finish, kinds, run_id
from tests.support.service import on_sqlite

ALL = [{"channels": ["hook"], "kinds": sorted(TASK_KINDS)}]
HINT = "/v1/airflow/default/hint"


def running(dagcue, airflow, day=DAY):
    dagcue.open(day)
    airflow.set_state("etl", run := run_id(dagcue.settle(), day), "running")
    return run


def task_reads(airflow):
    return sum("taskInstances" in path for _, path in airflow.calls)


def test_each_step_of_a_task_is_told_once_even_across_a_restart(dagcue, start, airflow, hook):
    dagcue.save(notify=ALL)
    run = running(dagcue, airflow)
    for state in ("running", "up_for_retry", "running"):
        airflow.set_task("etl", run, "work", state)
        dagcue.wait("5s")
    dagcue = start(channels=dagcue.settings.channels).wait("5s")
    airflow.set_task("etl", run, "work", "failed")
    finish(dagcue, airflow, "failed")
    assert hook.kinds == ["task_started", "task_retrying", "task_started", "task_failed"]
    assert hook.alerts[-1]["message"] == (
        f"r for {DAY} in etl: the task work (try 2) failed.\n{airflow.url}/dags/etl/runs/{run}/tasks/work"
    )


@on_sqlite
def test_steps_that_fell_between_two_readings_are_still_told(dagcue, airflow):
    dagcue.save(notify=ALL)
    run = running(dagcue, airflow)
    for state in ("running", "up_for_retry", "running", "success"):
        airflow.set_task("etl", run, "work", state)
    airflow.set_task("etl", run, "other", "skipped")
    assert sorted(kinds(finish(dagcue, airflow, "success"))) == [
        "task_retrying",
        "task_skipped",
        "task_started",
        "task_succeeded",
    ]


@on_sqlite
def test_a_team_chooses_tasks_by_glob_and_each_mapped_instance_is_told(start, airflow, hook):
    team = replace(EVERYTHING, notify=(Notify(("hook",), frozenset({AlertKind.TASK_FAILED}), ("load_*",)),))
    dagcue = start(teams=[team], channels={"hook": hook.channel("hook")})
    dagcue.save()
    run = running(dagcue, airflow)
    for task, index in (("work", -1), ("load_part", 0), ("load_part", 1)):
        airflow.set_task("etl", run, task, "failed", map_index=index)
    told = [it["message"].split()[7] for it in alerts(dagcue.wait("5s"))]
    assert told == ["load_part[0]", "load_part[1]"]


@on_sqlite
def test_tasks_are_read_in_one_call_for_many_runs_and_only_if_asked_for(dagcue, airflow):
    dagcue.save(notify=TO_HOOK)
    for day in range(10, 20):
        running(dagcue, airflow, f"2027-02-{day}")
    finish(dagcue.wait("10s"), airflow, "success")
    assert task_reads(airflow) == 0
    dagcue.patch(notify=ALL)
    dagcue.jump("3s")
    assert task_reads(airflow) == 1


@pytest.fixture
def polling_hourly(start):
    return start({"poll": timedelta(hours=1)})


def test_a_hint_has_the_run_read_at_once_and_is_not_believed(polling_hourly, airflow):
    polling_hourly.save()
    polling_hourly.open(DAY)
    hint = {"dag_id": "etl", "run_id": run_id(polling_hourly.settle())}
    sender = polling_hourly.member("sender", events=["airflow.default.hint"])
    sender.post(HINT, hint)
    assert polling_hourly.standing() == "launched/run_queued"
    airflow.set_state("etl", hint["run_id"], "success")
    sender.post(HINT, hint)
    assert polling_hourly.standing() == "succeeded/run_succeeded"


@on_sqlite
def test_a_hint_about_an_upstream_brings_the_next_reading_forward(polling_hourly, airflow):
    airflow.add_dag("ingest")
    polling_hourly.save(conditions=[{"name": "up", "type": "dag", "dag": "ingest"}])
    polling_hourly.jump("1m")
    airflow.add_run("ingest", "theirs", datetime(2027, 3, 1, tzinfo=UTC), "success")
    assert polling_hourly.jump("1s").standing() is None
    polling_hourly.post(HINT, {"dag_id": "ingest", "run_id": "theirs"})
    assert polling_hourly.settle().standing() == "launched/run_queued"


@on_sqlite
def test_a_hint_needs_its_own_grant(dagcue):
    hint = {"dag_id": "etl", "run_id": "any"}
    for caller in (dagcue.member("sender", events=["orders.*"]), dagcue.member("viewer")):
        reply = caller.send("POST", HINT, hint)
        assert (reply.status, "airflow.default.hint" in reply.text) == (403, True)
    assert dagcue.send("POST", "/v1/airflow/other/hint", hint).status == 404
