"""End-to-end tests from rules to runs on a real Airflow, with the worker's own threads and the real clock."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import standing
from tests.support.service import on_sqlite
from tests.support.waiting import eventually

pytestmark = on_sqlite

A = {"name": "a", "type": "event", "event": "a"}
QUICK = {"every": "1s"}


@pytest.fixture
def name():
    """A unique name. Runs outlive a test, so each test has rules and DAGs of its own."""
    return f"t{uuid.uuid4().hex[:10]}"


@pytest.fixture
def day():
    """A random day, so that tests which share the sample DAGs rarely use the same logical date."""
    return str((datetime(2021, 1, 1, tzinfo=UTC) + timedelta(days=uuid.uuid4().int % 1000)).date())


@pytest.fixture
def own_dag(real_airflow, name):
    added = []

    def add(suffix="", **options):
        added.append(name + suffix)
        real_airflow.add_dag(added[-1], **options)
        return added[-1]

    yield add
    for dag in added:
        real_airflow.remove_dag(dag, wait=False)


def reaches(dagcue, rule, wanted, partition=None, attempt=1):
    """Waits until that attempt's `state/reason` starts with `wanted`, and returns the decision."""

    def there():
        decision = dagcue.decision(partition, rule)
        assert decision
        assert (standing(decision)[: len(wanted)], decision["attempt"]) == (wanted, attempt), decision[
            "reason"
        ]
        return decision

    return eventually(there, timeout=120)


def test_an_event_and_a_row_count_launch_one_run_through_a_source_outage(
    live, real_airflow, warehouse, name, day
):
    dagcue = live()
    rows = {
        "name": "rows",
        "type": "row_count",
        "source": "warehouse",
        "table": "orders",
        "partition_column": "order_date",
    }
    conditions, launch = (
        [A, rows | {"min": 1000, "otherwise": "skip"}],
        {"conf": {"rows": "{{ rows.value }}"}},
    )
    dagcue.save(name, "sample_ok", timezone="Asia/Shanghai", conditions=conditions, wait=QUICK, launch=launch)
    warehouse.load(day, 1000)
    warehouse.load("2020-12-31", 999)
    dagcue.emit("a", "2020-12-31")
    reaches(dagcue, name, "skipped/condition_unmet")
    warehouse.down()
    dagcue.emit("a", day)
    reaches(dagcue, name, "waiting/condition_unknown", day)
    warehouse.up()
    run = reaches(dagcue, name, "succeeded", day)["run"]
    assert real_airflow.xcom("sample_ok", run["run_id"], "work") == {"ds": day, "conf": {"rows": 1000}}
    assert [each["dag_run_id"] for each in real_airflow.runs("sample_ok") if name in each["dag_run_id"]] == [
        run["run_id"]
    ]


def test_a_paused_dag_holds_then_runs_and_is_followed_after_a_mark_and_a_clear(
    live, real_airflow, own_dag, name
):
    dagcue = live()
    assert "is paused" in " ".join(dagcue.save(name, own_dag(paused=True))["warnings"])
    dagcue.open("2024-05-01", name)
    reaches(dagcue, name, "ready/dag_paused")
    assert real_airflow.runs(name) == []
    real_airflow.unpause(name)
    run_id = reaches(dagcue, name, "succeeded")["run"]["run_id"]
    real_airflow.set_state(name, run_id, "failed")
    reaches(dagcue, name, "failed/run_failed")
    real_airflow.clear(name, run_id)
    reaches(dagcue, name, "succeeded")


@pytest.mark.heavy
@pytest.mark.airflow
def test_a_gate_waits_on_a_task_through_a_hold_and_a_rule_waits_on_the_gate(
    live, real_airflow, own_dag, name, day
):
    dagcue, gate = live(), f"{name}-gate"
    loaded = {"name": "loaded", "type": "dag", "dag": own_dag(tasks=("load", "archive")), "task": "load"}
    assert "launch" not in dagcue.post("/v1/rules", {"name": gate, "conditions": [loaded], "wait": QUICK})
    dagcue.save(name, "sample_ok", conditions=[{"name": "inputs", "type": "rule", "rule": gate}])
    dagcue.post("/v1/airflow/default/hold")
    dagcue.open(day, gate)
    eventually(lambda: dagcue.decision(rule=gate)["conditions"][0]["verdict"] == "unmet", timeout=60)
    assert dagcue.decision(rule=name) is None
    real_airflow.add_run(name, "theirs", datetime.fromisoformat(day).replace(tzinfo=UTC))
    assert reaches(dagcue, gate, "succeeded/conditions_met", day)["run"] is None
    reaches(dagcue, name, "ready/airflow_held", day)
    dagcue.post("/v1/airflow/default/release")
    run = reaches(dagcue, name, "succeeded/run_succeeded", day)["run"]
    assert real_airflow.xcom("sample_ok", run["run_id"], "work")["ds"] == day
    assert [each["dag_run_id"] for each in real_airflow.runs(name)] == ["theirs"]


def test_a_missing_dag_and_a_broken_one_hold_with_their_reasons(live, real_airflow, own_dag, name):
    dagcue = live()
    dagcue.save(name, name)
    dagcue.open("2024-05-01", name)
    assert "has no DAG" in reaches(dagcue, name, "ready/dag_unavailable")["reason"]["message"]
    dagcue.post("/v1/airflow/default/hold")
    real_airflow.break_dag(own_dag())
    dagcue.post("/v1/airflow/default/release")
    eventually(lambda: "import error" in dagcue.message(rule=name), timeout=60)


def test_rules_retries_and_strangers_share_a_date_without_a_second_run(live, real_airflow, own_dag, name):
    dagcue = live()
    real_airflow.add_run(own_dag(), "by-hand", datetime(2024, 5, 1, tzinfo=UTC))
    dagcue.save(name, name)
    dagcue.open("2024-05-01", name)
    dagcue.act(reaches(dagcue, name, "failed/logical_date_taken"), "retry").ok()
    dagcue.save(f"{name}-b", name)
    dagcue.open("2024-05-01", f"{name}-b")
    reaches(dagcue, name, "succeeded", attempt=2)
    reaches(dagcue, f"{name}-b", "succeeded")
    assert [run["logical_date"][:10] for run in real_airflow.runs(name)] == ["2024-05-01"] * 3


def test_what_airflow_refuses_or_would_not_run_fails_with_the_reason(live, name, day):
    dagcue = live()
    assert "refuse conf.n" in " ".join(
        dagcue.save(name, "sample_params", launch={"conf": {"n": 11}})["warnings"]
    )
    dagcue.open(day, name)
    reaches(dagcue, name, "failed/launch_rejected")
    dagcue.save(f"{name}-b", "sample_late_start")
    dagcue.open(day, f"{name}-b")
    reaches(dagcue, f"{name}-b", "failed/before_start_date")


def test_a_date_before_the_tasks_own_start_date_is_no_success(live, real_airflow, name):
    source = (
        "from datetime import datetime\nfrom airflow import DAG\n"
        "try:\n    from airflow.providers.standard.operators.empty import EmptyOperator\n"
        "except ImportError:\n    from airflow.operators.empty import EmptyOperator\n"
        f"with DAG({name!r}, schedule=None, is_paused_upon_creation=False):\n"
        "    EmptyOperator(task_id='work', start_date=datetime(2025, 1, 1))\n"
    )
    real_airflow.add_dag_file(name, source)
    dagcue = live()
    dagcue.save(name, name)
    dagcue.open("2024-05-01", name)
    reaches(dagcue, name, "failed/before_start_date")
    real_airflow.remove_dag(name, wait=False)


def test_cancel_stops_a_run_and_the_next_in_the_queue_goes(live, real_airflow, name):
    dagcue = live()
    launch = {"max_running": 1, "conf": {"seconds": "{{ a.data.seconds }}"}}
    dagcue.save(name, "sample_slow", partition={"grain": "key"}, conditions=[A], launch=launch)
    dagcue.emit("a", "长 a/b..csv", seconds=20)
    running = reaches(dagcue, name, "launched/run_running")
    dagcue.emit("a", "next", seconds=0)
    reaches(dagcue, name, "ready/busy", "next")
    assert dagcue.act(running, "cancel").ok()["state"] == "cancelled"
    assert real_airflow.wait_for_run("sample_slow", running["run"]["run_id"])["state"] == "failed"
    reaches(dagcue, name, "succeeded", "next")


def test_a_failed_run_is_retried_as_a_new_attempt(live, name, day):
    dagcue = live()
    dagcue.save(name, "sample_fails", launch={"retries": 1, "retry_delay": "1s"})
    dagcue.open(day, name)
    assert reaches(dagcue, name, "failed/run_failed", attempt=2)["opened_by"] == "retries"


def test_not_while_and_a_full_pool_hold_until_airflow_says_otherwise(live, real_airflow, own_dag, name):
    real_airflow.add_run(own_dag("_vacuum", paused=True), "by-hand")
    real_airflow.set_pool(name, 0)
    dagcue = live()
    dagcue.save(name, own_dag(), launch={"not_while": [f"{name}_*"], "pool": name})
    dagcue.open("2024-05-01", name)
    reaches(dagcue, name, "ready/busy")
    real_airflow.set_state(f"{name}_vacuum", "by-hand", "failed")
    reaches(dagcue, name, "ready/capacity")
    real_airflow.set_pool(name, 1)
    reaches(dagcue, name, "succeeded")


def test_a_backfill_runs_each_working_day_once(live, real_airflow, own_dag, name):
    dagcue = live()
    dagcue.save(name, own_dag(), schedule={"cron": "0 6 * * *", "calendar": "CN", "end": "2025-01-01"})
    started = dagcue.post(
        "/v1/backfills", {"rule": name, "from": "2024-09-28", "to": "2024-10-08", "max_running": 2}
    )
    eventually(lambda: dagcue.get(f"/v1/backfills/{started['id']}")["state"] == "done", timeout=120)
    runs = sorted((run["logical_date"][5:10], run["state"]) for run in real_airflow.runs(name))
    assert runs == [("09-29", "success"), ("09-30", "success"), ("10-08", "success")]


def test_a_correction_cascades_from_an_upstream_dag_through_two_rules(live, real_airflow, own_dag, name):
    upstream, dag, dagcue = own_dag("_up", tasks=("extract", "publish")), own_dag(), live()
    rerun = {"action": "rerun"}
    dagcue.save(
        f"{name}-a", dag, conditions=[{"name": "up", "type": "dag", "dag": upstream}], corrections=rerun
    )
    dagcue.save(
        f"{name}-b", dag, conditions=[{"name": "up", "type": "rule", "rule": f"{name}-a"}], corrections=rerun
    )
    dagcue.save(
        f"{name}-t", dag, conditions=[{"name": "up", "type": "dag", "dag": upstream, "task": "extract"}]
    )
    real_airflow.add_run(upstream, "night", datetime(2024, 5, 1, 2, 17, tzinfo=UTC))
    reaches(dagcue, f"{name}-b", "succeeded", "2024-05-01")
    reaches(dagcue, f"{name}-t", "succeeded", "2024-05-01")
    real_airflow.clear(upstream, "night")
    reaches(dagcue, f"{name}-b", "succeeded", "2024-05-01", attempt=2)
    made = sorted(
        run["dag_run_id"].removeprefix(f"dagcue__{name}-").replace("2024-05-01", "")
        for run in real_airflow.runs(dag)
    )
    assert made == ["a____1", "a____2", "b____1", "b____2", "t____1"]
