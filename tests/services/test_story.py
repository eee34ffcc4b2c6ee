"""The main job: a night's cleaning runs once its orders are loaded, unless there are too few."""

import pytest

from dagcue.core.rules.alert_validation import NO_CHANNEL

RULE = b"""
name: daily-cleaning
description: Clean yesterday's orders once they are loaded, unless there are too few.
timezone: Asia/Shanghai
schedule: {cron: "0 2 * * *"}
partition: {grain: day, offset: -1}
params:
  min_rows: {value: 100000, min: 1000, max: 1000000, label: Fewest orders worth cleaning}
conditions:
  - {name: loaded, type: event, event: orders.loaded}
  - name: rows
    type: row_count
    source: warehouse
    table: orders
    partition_column: order_date
    min: "{{ params.min_rows }}"
    otherwise: skip
wait: {every: 1m, timeout: 6h}
launch:
  dag: etl
  conf: {day: "{{ partition.key }}", rows: "{{ rows.value }}"}
"""
TICK = "2027-03-01T18:00:00Z"
NAME = "daily-cleaning"


@pytest.fixture
def saved(dagcue):
    return dagcue.send("POST", "/v1/rules", data=RULE, headers={"Content-Type": "application/yaml"}).ok(201)


def test_the_rule_reads_as_a_sentence(saved):
    assert saved["summary"] == (
        "At 02:00 every day (Asia/Shanghai), for the day before: "
        "wait until the event orders.loaded has come; "
        "skip unless the number of rows in orders is at least 100,000; then launch etl. Give up after 6h."
    )
    assert (saved["version"], saved["next_tick_at"], saved["warnings"]) == (1, TICK, [NO_CHANNEL])


@pytest.mark.usefixtures("saved")
def test_enough_rows_launch_one_run_which_is_followed_to_its_end(dagcue, warehouse, airflow):
    warehouse.load("2027-03-01", 100_000)
    dagcue.jump(TICK)
    waiting = dagcue.decision(rule=NAME)
    assert waiting["reason"]["message"] == "loaded: no orders.loaded event for 2027-03-01 yet"
    assert [each["verdict"] for each in waiting["conditions"]] == ["unmet", "pending"]

    dagcue.emit("orders.loaded", "2027-03-01")
    dagcue.settle()
    [run] = airflow.runs()
    assert run["dag_run_id"] == "dagcue__daily-cleaning__2027-03-01__1"
    assert run["conf"] == {"day": "2027-03-01", "rows": 100_000}
    assert run["logical_date"] == "2027-03-01T00:00:00Z"
    assert (run["data_interval_start"], run["data_interval_end"]) == (
        "2027-02-28T16:00:00Z",
        "2027-03-01T16:00:00Z",
    )

    airflow.set_state("etl", run["dag_run_id"], "success")
    done = dagcue.wait("5s").decision(rule=NAME)
    assert [entry["state"] for entry in done["history"]] == [
        "waiting",
        "waiting",
        "ready",
        "launched",
        "succeeded",
    ]
    assert done["run"]["url"].endswith(f"/dags/etl/runs/{run['dag_run_id']}")


@pytest.mark.usefixtures("saved")
def test_one_row_too_few_is_skipped_with_both_numbers(dagcue, warehouse, airflow):
    warehouse.load("2027-03-01", 99_999)
    dagcue.emit("orders.loaded", "2027-03-01")
    dagcue.jump(TICK)
    assert dagcue.standing(rule=NAME) == "skipped/condition_unmet"
    assert dagcue.message(rule=NAME) == "rows: 99,999, needs at least 100,000"
    assert airflow.runs() == []


@pytest.mark.usefixtures("saved")
def test_a_warehouse_that_is_down_holds_the_decision_until_it_is_back(dagcue, warehouse, airflow):
    warehouse.load("2027-03-01", 120_000)
    warehouse.down()
    dagcue.emit("orders.loaded", "2027-03-01")
    dagcue.jump(TICK).wait("10m")
    held = dagcue.decision(rule=NAME)
    assert (held["state"], held["reason"]["code"]) == ("waiting", "condition_unknown")
    assert held["reason"]["message"].startswith("rows: warehouse ")
    assert held["conditions"][1]["value"] is None
    assert len(held["history"]) == 2

    warehouse.up()
    dagcue.wait("6m")
    assert dagcue.standing(rule=NAME) == "launched/run_queued"
    assert list(airflow.created.values()) == [1]
