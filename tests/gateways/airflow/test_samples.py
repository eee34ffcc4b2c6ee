"""On a real Airflow, the sample DAGs behave as other tests expect."""

import secrets
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from dagcue.core.airflow import Rejected, Run, RunRequest
from tests.support.waiting import eventually


@pytest.fixture
def gateway(real_airflow, connect):
    return connect(real_airflow.settings())


def trigger(gateway, dag, dated=True, **conf):
    # The Airflow may be shared, and a DAG's logical dates must be unique.
    date = datetime(2020, 2, 3, tzinfo=UTC) + timedelta(microseconds=secrets.randbelow(10**10))
    return gateway.trigger(RunRequest(dag, f"sample__{uuid4().hex}", date if dated else None, None, conf))


def test_each_sample_ends_as_its_name_says(gateway, real_airflow):
    runs = {
        "ok": trigger(gateway, "sample_ok", rows=3),
        "undated": trigger(gateway, "sample_undated", dated=False),
        "fails": trigger(gateway, "sample_fails"),
        "retries": trigger(gateway, "sample_retries"),
        "two_tasks": trigger(gateway, "sample_two_tasks"),
        "params": trigger(gateway, "sample_params", n=10),
        "late_start": trigger(gateway, "sample_late_start"),
    }
    assert all(isinstance(run, Run) for run in runs.values()), runs
    ends = {}
    for name, run in runs.items():
        state = real_airflow.wait_for_run(run.dag, run.run_id)["state"]
        ends[name] = state, sorted((t.task, t.try_number) for t in gateway.tasks([(run.dag, run.run_id)]))
    assert ends == {
        "ok": ("success", [("work", 1)]),
        "undated": ("success", [("work", 1)]),
        "fails": ("failed", [("work", 1)]),
        "retries": ("failed", [("work", 2)]),
        "two_tasks": ("success", [("first", 1), ("second", 1)]),
        "params": ("success", [("work", 1)]),
        "late_start": ("success", []),
    }
    given = real_airflow.xcom("sample_ok", runs["ok"].run_id, "work")
    assert given == {"ds": "2020-02-03", "conf": {"rows": 3}}
    assert isinstance(trigger(gateway, "sample_params", n=0), Rejected)
    assert gateway.dag("sample_paused").paused


def test_failing_a_running_run_fails_its_task(gateway):
    run = trigger(gateway, "sample_slow")

    def states():
        return [task.state for task in gateway.tasks([(run.dag, run.run_id)])]

    eventually(lambda: states() == ["running"], 90)
    assert gateway.fail_run(run.dag, run.run_id).state == "failed"
    assert states() == ["failed"]
