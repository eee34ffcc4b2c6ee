"""What each version of Airflow tells of a task group, and how a `dag` condition judges it."""

import secrets
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from sandbox.fake_airflow import FakeAirflow
from tests.support.service import on_sqlite
from tests.support.waiting import eventually

DAG, DAY = "sample_groups", "2027-02-28"
# The groups of sandbox/dags/task_groups.py, as the fake is told of them.
GROUPS = {
    "load": ["load.each", "load.inner.nested", "stray"],
    "load.inner": ["load.inner.nested"],
    "load_more": ["load_more.other"],
    "bare": ["plain"],
}


def waits_for(group, **fields):
    return [{"name": "up", "type": "dag", "dag": DAG, "task_group": group, **fields}]


def knows_groups(airflow):
    return not airflow.version.startswith(("2.", "3.0.", "3.1."))


def add_fake_run(fake, run_id, date, state=None):
    fake.add_dag(DAG, groups=GROUPS)
    tasks = dict.fromkeys(("load.inner.nested", "stray", "load_more.other", "plain"), state)
    fake.add_run(DAG, run_id, date, "running", tasks)
    for index in range(2):
        fake.set_task(DAG, run_id, "load.each", state, map_index=index)


def assert_members(gateway, server, run_id):
    def members(group):
        return sorted((each.task, each.map_index) for each in gateway.group_tasks([(DAG, run_id)], group))

    prefixed, exact = [("load.each", 0), ("load.each", 1), ("load.inner.nested", -1)], knows_groups(server)
    assert members("load") == ([*prefixed, ("stray", -1)] if exact else prefixed)
    assert members("load.inner") == [("load.inner.nested", -1)]
    assert members("bare") == ([("plain", -1)] if exact else [])
    assert members("inner") == members("lod") == gateway.group_tasks([(DAG, "no_such_run")], "load") == []


@pytest.mark.parametrize("version", ["3.3.2", "3.0.6", "2.11.2"])
def test_the_fake_lists_a_group_as_the_real_one_does(connect, version):
    with FakeAirflow(version) as fake:
        add_fake_run(fake, "r", datetime(2020, 1, 1, tzinfo=UTC))
        assert_members(connect(fake.settings()), fake, "r")


@on_sqlite
@pytest.mark.heavy
def test_rules_launch_fail_or_explain_themselves_on_a_real_dags_groups(live, real_airflow, connect):
    # The Airflow may be shared, and every run of a date counts.
    date = datetime(2001, 1, 1, tzinfo=UTC) + timedelta(days=secrets.randbelow(5000))
    day, tag, dagcue = date.date().isoformat(), uuid4().hex[:8], live()
    rules = {
        "load": waits_for("load", fail_on=["failed"]),
        "broken": waits_for("broken", fail_on=["failed"]),
        "bare": waits_for("bare"),
    }
    for name, conditions in rules.items():
        dagcue.save(f"{name}-{tag}", "sample_ok", conditions=conditions, shadow=True, wait={"every": "1h"})
    dagcue.open(day, f"broken-{tag}")
    real_airflow.add_run(DAG, tag, date)
    real_airflow.wait_for_run(DAG, tag)
    dagcue.open(day, f"bare-{tag}")

    def reason(name):
        return (dagcue.decision(day, f"{name}-{tag}") or {}).get("reason", {}).get("code")

    expected = ["shadow", "condition_failed", "shadow" if knows_groups(real_airflow) else "condition_unknown"]
    eventually(lambda: list(map(reason, rules)) == expected, 60)
    gateway = connect(real_airflow.settings(username="user"))
    assert_members(gateway, real_airflow, tag)


@on_sqlite
def test_every_instance_must_count_and_one_failure_is_enough(dagcue, airflow):
    def set_tasks(*changes):
        for task, index, state in changes:
            airflow.set_task(DAG, "r", task, state, map_index=index)
        dagcue.wait("10s")
        return [(dagcue.decision(DAY, name) or {}).get("state") for name in rules]

    rules = {
        "strict": waits_for("load"),
        "lenient": waits_for("load", states=["success", "skipped"]),
        "wary": waits_for("load", fail_on=["skipped"]),
        "mistyped": waits_for("lod"),
    }
    add_fake_run(airflow, "r", datetime(2027, 2, 28, tzinfo=UTC), "running")
    for name, conditions in rules.items():
        dagcue.save(name, conditions=conditions, wait={"every": "12h"})
    for name in ("wary", "mistyped"):
        dagcue.open(DAY, name)
    assert set_tasks() == [None, None, "waiting", "waiting"]
    unknown = dagcue.decision(DAY, "mistyped")["reason"]
    assert unknown["code"] == "condition_unknown"
    assert "has no group lod. Check its id. Before Airflow 3.2" in unknown["message"]
    assert set_tasks(("load.each", 0, "skipped")) == [None, None, "failed", "waiting"]
    rest = ("load.each", 1, "success"), ("load.inner.nested", -1, "success"), ("stray", -1, "success")
    assert set_tasks(*rest)[:2] == [None, "launched"]
    assert set_tasks(("load.each", 0, "success"))[:2] == ["launched", "launched"]
