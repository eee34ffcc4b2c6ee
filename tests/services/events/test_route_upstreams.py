"""Waiting on upstream DAGs and rules, and corrections that run down a chain."""

from datetime import UTC, datetime

import pytest

from dagcue.core.time.instant import parse_instant
from sandbox.fake_airflow import FakeAirflow
from tests.support.service import NO_LIMITS, on_sqlite

DAY = "2027-03-01"
MIDNIGHT = datetime(2027, 3, 1, tzinfo=UTC)
UP = {"name": "up", "type": "dag", "dag": "ingest"}
A = {"name": "a", "type": "event", "event": "a"}
RERUN = {"action": "rerun"}


def after(rule, **fields):
    return {"name": rule, "type": "rule", "rule": rule, **fields}


def made(airflow):
    return [run["dag_run_id"].removeprefix("dagcue__") for run in airflow.runs("etl")]


@pytest.fixture(autouse=True)
def ingest(airflow):
    airflow.add_dag("ingest", tasks=("extract", "publish"))


@pytest.mark.parametrize("fake_airflow", ["3.3.2", "2.11.2"], indirect=True)
def test_an_upstream_that_ends_the_next_day_opens_its_own_date(dagcue, airflow):
    dagcue.save(timezone="America/New_York", conditions=[UP])
    airflow.add_run("ingest", "night", MIDNIGHT, "running")
    assert dagcue.jump("2027-03-02T03:00:00Z").decisions() == []
    airflow.set_state("ingest", "night", "success")
    assert dagcue.wait("5s").decision()["opened_by"] == "upstream"
    assert made(airflow) == [f"r__{DAY}__1"]
    assert not any("Correction" in entry["message"] for entry in dagcue.wait("1m").decision()["history"])


def test_successes_from_before_the_rule_open_nothing_but_count(dagcue, airflow):
    airflow.add_run("ingest", "early", MIDNIGHT, "success")
    dagcue.jump("5s").save(conditions=[UP])
    assert dagcue.wait("10s").decisions() == []
    dagcue.open(DAY)
    assert dagcue.settle().standing() == "launched/run_queued"


@on_sqlite
@pytest.mark.parametrize(
    ("run", "condition", "verdict", "detail"),
    [
        ({"logical_date": "2027-03-01T02:17:00Z"}, {}, "met", "success"),
        ({"logical_date": "2027-03-02T02:17:00Z"}, {}, "unmet", "has no run"),
        ({"logical_date": "2027-03-01T20:00:00Z"}, {}, "met", "success"),
        ({"logical_date": "2027-03-01T20:00:00Z"}, {"match": "local"}, "unmet", "has no run"),
        ({"logical_date": "2027-02-28T20:00:00Z"}, {"match": "local"}, "met", "success"),
        ({"run_after": "2027-02-28T20:00:00Z"}, {}, "met", "success"),
        ({"logical_date": DAY, "state": "failed"}, {}, "unmet", "failed"),
        ({"logical_date": DAY, "state": "failed"}, {"states": ["success", "failed"]}, "met", "failed"),
        ({"logical_date": DAY, "tasks": ()}, {}, "unmet", "no task"),
        ({"logical_date": DAY}, {"task": "extarct"}, "unmet", "no such task"),
        ({"logical_date": DAY}, {"dag": "absent"}, "unknown", "has no DAG absent"),
    ],
)
def test_which_runs_count(dagcue, airflow, run, condition, verdict, detail):
    times = {name: parse_instant(run[name]) for name in ("logical_date", "run_after") if name in run}
    airflow.add_run("ingest", "x", **{"state": "success", **run, **times})
    dagcue.jump("5m").save(timezone="Asia/Shanghai", conditions=[UP | condition])
    dagcue.open(DAY)
    [seen] = dagcue.settle().decision()["conditions"]
    assert (seen["verdict"], detail in seen["detail"]) == (verdict, True), seen


def test_a_task_that_has_succeeded_counts_while_its_run_goes_on(dagcue, airflow):
    dagcue.save(conditions=[UP | {"task": "extract"}])
    airflow.add_run("ingest", "x", MIDNIGHT, "running", {"extract": "running", "publish": None})
    airflow.set_task("ingest", "x", "extract", "success")
    assert dagcue.wait("5s").standing() == "launched/run_queued"


def test_a_mapped_task_has_succeeded_only_when_all_its_instances_have(dagcue, airflow):
    dagcue.save(conditions=[UP | {"task": "copy"}])
    airflow.add_run("ingest", "x", MIDNIGHT, "running", {})
    for index, state in enumerate(("success", "running")):
        airflow.set_task("ingest", "x", "copy", state, map_index=index)
    assert dagcue.wait("5s").decisions() == []
    airflow.set_task("ingest", "x", "copy", "success", map_index=1)
    assert dagcue.wait("5s").standing() == "launched/run_queued"


def test_a_month_of_a_daily_dag_names_the_day_that_failed(dagcue, airflow):
    for day in range(1, 29):
        airflow.add_run(
            "ingest", f"d{day}", datetime(2027, 2, day, tzinfo=UTC), "failed" if day == 17 else "success"
        )
    dagcue.jump("5m").save(
        partition={"grain": "month"}, conditions=[UP | {"each": "day"}], wait={"every": "1h"}
    )
    dagcue.open("2027-02")
    assert (
        dagcue.settle().message()
        == "up: not met for 1 of 28 days: 2027-02-17 (ingest for 2027-02-17: failed)"
    )
    airflow.set_state("ingest", "d17", "success")
    assert dagcue.wait("5s").standing() == "launched/run_queued"


def test_many_decisions_that_wait_on_one_dag_share_their_calls(dagcue, airflow):
    for n in range(30):
        dagcue.save(f"r{n}", conditions=[UP])
        dagcue.open(f"2027-02-{n % 28 + 1:02}", f"r{n}")
    airflow.calls.clear()
    dagcue.settle()
    assert sum("/ingest" in path for _, path in airflow.calls) <= 3
    assert dagcue.standing(rule="r29") == "waiting/condition_unmet"


def test_an_upstream_on_another_airflow_that_is_down_is_unknown_and_then_met(start, airflow, clock):
    with FakeAirflow("2.11.2") as legacy:
        legacy.clock = clock
        dagcue = start(
            airflow={"default": airflow.settings(**NO_LIMITS), "legacy": legacy.settings(name="legacy")}
        )
        dagcue.save(conditions=[UP | {"airflow": "legacy"}])
        legacy.stop()
        dagcue.open(DAY)
        assert dagcue.settle().message() == "up: Airflow 'legacy' refused the connection"
        legacy.start().add_run("ingest", "x", MIDNIGHT, "success")
        assert dagcue.wait("2m").standing() == "launched/run_queued"


def test_a_rule_follows_another_on_the_same_date_in_any_zone(dagcue, airflow):
    dagcue.save("first", timezone="Asia/Shanghai")
    dagcue.save(timezone="America/Los_Angeles", conditions=[after("first")])
    dagcue.open("2027-02-27", "first")
    assert dagcue.settle().decisions() == []
    airflow.auto_finish = True
    dagcue.wait("5s")
    assert made(airflow) == ["first__2027-02-27__1", "r__2027-02-27__1"]


def test_a_rule_can_wait_on_its_own_past_without_running_away(dagcue, airflow):
    airflow.auto_finish = True
    dagcue.save(conditions=[after("r", shift=-1)])
    dagcue.open("2027-02-02")
    dagcue.act(dagcue.open("2027-02-01"), "force").ok()
    dagcue.wait("1m")
    assert made(airflow) == ["r__2027-02-01__1", "r__2027-02-02__1"]


def test_a_week_rolls_up_the_days_that_its_upstream_schedules(dagcue, airflow, warehouse):
    airflow.auto_finish = True
    guard = {
        "name": "n",
        "type": "row_count",
        "source": "warehouse",
        "table": "orders",
        "partition_column": "order_date",
    }
    dagcue.save("daily", schedule={"cron": "0 18 * * mon-fri"}, conditions=[guard | {"otherwise": "skip"}])
    dagcue.save(partition={"grain": "week"}, conditions=[after("daily")])
    for day in (1, 2, 4, 5):
        warehouse.load(f"2027-03-0{day}", 1)
    assert dagcue.wait("4d").message() == "daily: daily has not succeeded for 2027-03-05 (no decision yet)"
    assert dagcue.wait("12h").standing(DAY) == "succeeded/run_succeeded"
    assert dagcue.decision()["conditions"][0]["detail"] == "daily succeeded for 4 partitions"


def test_a_roll_up_needs_at_least_one_success(dagcue):
    never = {"name": "n", "type": "sql", "source": "warehouse", "query": "SELECT 0", "otherwise": "skip"}
    dagcue.save("daily", schedule={"cron": "0 18 * * mon"}, conditions=[never])
    dagcue.save(partition={"grain": "week"}, conditions=[after("daily")])
    dagcue.open(DAY)
    assert dagcue.wait("7h").message() == f"daily: daily has no success within {DAY}"


@on_sqlite
def test_a_finer_upstream_with_no_schedule_is_refused_unless_each_says_what_is_due(dagcue):
    dagcue.save("daily")
    rule = {"partition": {"grain": "week"}, "conditions": [after("daily")], "launch": {"dag": "etl"}}
    assert "each: day" in dagcue.send("PUT", "/v1/rules/r", rule).errors["conditions.0.rule"]
    dagcue.send("PUT", "/v1/rules/r", rule | {"conditions": [after("daily", each="day")]}).ok()


def test_a_coarser_upstream_wakes_every_day_within_it(dagcue, airflow):
    airflow.auto_finish = True
    dagcue.save("monthly", partition={"grain": "month"})
    dagcue.save(conditions=[after("monthly")])
    for day in ("2027-02-03", "2027-02-28", "2027-01-31"):
        dagcue.open(day)
    dagcue.settle().open("2027-02", "monthly")
    assert [each["state"] for each in dagcue.wait("10s").decisions()] == ["succeeded", "succeeded", "waiting"]


def test_an_upstream_rule_that_was_deleted_is_unknown(dagcue):
    dagcue.save("first")
    dagcue.save(conditions=[after("first", otherwise="skip")])
    dagcue.send("DELETE", "/v1/rules/first").ok()
    dagcue.open(DAY)
    assert dagcue.settle().standing() == "waiting/condition_unknown"


@pytest.mark.parametrize(
    ("action", "attempts", "notes"), [("ignore", 1, 0), ("alert", 1, 1), ("rerun", 2, 1)]
)
def test_a_new_version_is_one_correction_and_the_same_version_again_is_none(
    dagcue, airflow, action, attempts, notes
):
    airflow.auto_finish = True
    dagcue.save(conditions=[A], corrections={"action": action})
    for version in (1, 2, 2):
        dagcue.emit("a", DAY, version=version)
        dagcue.wait("5s")
    assert len(made(airflow)) == attempts
    assert sum("Correction" in entry["message"] for entry in dagcue.decisions()[0]["history"]) == notes


def test_corrections_during_a_run_share_one_rerun_after_it(dagcue, airflow):
    dagcue.save(conditions=[A], corrections=RERUN, launch={"conf": {"n": "{{ a.value }}"}})
    for version in range(4):
        dagcue.emit("a", DAY, version=version)
        dagcue.wait("5s")
    assert len(made(airflow)) == 1
    airflow.auto_finish = True
    assert dagcue.wait("1m").decision()["opened_by"] == "correction"
    assert [run["conf"] for run in airflow.runs("etl")] == [{"n": 1}, {"n": 4}]


def test_the_window_runs_from_the_first_attempt(dagcue, airflow):
    airflow.auto_finish = True
    dagcue.save(conditions=[A], corrections=RERUN | {"window": "3d"})
    for version in range(3):
        dagcue.emit("a", DAY, version=version)
        dagcue.wait("5s").jump("2d")
    assert len(made(airflow)) == 2
    assert "did nothing" in dagcue.decision()["history"][-1]["message"]


def test_late_input_reruns_a_decision_that_had_expired(dagcue):
    dagcue.save(conditions=[A], corrections=RERUN, wait={"timeout": "1h"})
    dagcue.open(DAY)
    dagcue.wait("2h").emit("a", DAY)
    assert [each["state"] for each in dagcue.settle().decisions()] == ["expired", "launched"]


def test_an_upstream_run_that_is_cleared_cascades_through_a_diamond_once_each(dagcue, airflow):
    airflow.auto_finish = True
    dagcue.save("a", conditions=[UP], corrections=RERUN)
    dagcue.save("b", conditions=[after("a")], corrections=RERUN)
    dagcue.save("c", conditions=[after("b")], corrections=RERUN)
    dagcue.save("d", conditions=[after("a"), after("c")], corrections=RERUN)
    airflow.add_run("ingest", "x", MIDNIGHT, "success")
    dagcue.wait("30s")
    airflow.clear("ingest", "x")
    dagcue.wait("1m")
    assert made(airflow) == [f"{rule}__{DAY}__{attempt}" for attempt in (1, 2) for rule in "abcd"]


def test_a_correction_that_fails_half_way_down_does_not_hold_the_rules_below_for_ever(dagcue, airflow):
    airflow.auto_finish = True
    dagcue.save("a", conditions=[A], corrections=RERUN)
    dagcue.save("b", conditions=[after("a")], corrections=RERUN)
    dagcue.save("c", conditions=[after("b")], corrections=RERUN)
    dagcue.save("d", conditions=[after("a"), after("c")], corrections=RERUN)
    dagcue.emit("a", DAY, version=1)
    dagcue.wait("30s").post("/v1/rules/b/pause")
    dagcue.emit("a", DAY, version=2)
    assert dagcue.wait("30s").message(rule="d") == f"c: c has not succeeded for {DAY} (about to run again)"
    dagcue.act(dagcue.decision(rule="b"), "cancel").ok()
    dagcue.wait("2m")
    assert made(airflow)[4:] == [f"a__{DAY}__2", f"d__{DAY}__2"]
