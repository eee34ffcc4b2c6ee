"""Comparing a rule in shadow with the runs of the fake Airflow."""

from datetime import UTC, datetime, timedelta

import pytest

from dagcue.core.access import Team
from dagcue.services.views import real_runs
from tests.services.members.tenants import TICK, for_each
from tests.services.operations.test_retention import prune
from tests.support.service import on_sqlite
from tests.support.shadow import GRAPH, SHADOW, night

PATH = "/v1/rules/r/compare"


def outcomes(found):
    return [(each["partition"][-2:], each["agreement"]) for each in found["items"]]


def test_a_rule_is_compared_through_its_time_in_shadow_and_after_retention(start, airflow):
    dagcue = start(retention=timedelta(days=1))
    airflow.set_graph("etl", GRAPH)
    airflow.add_run("etl", "scheduled__0", datetime(2027, 2, 28, 2, tzinfo=UTC), "success")
    dagcue.jump("1m").save(**SHADOW)
    assert dagcue.get(PATH)["agreement"] == "undecided"
    night(dagcue, airflow, 1)
    night(dagcue, airflow, 2, event=False, sensor="failed")
    night(dagcue, airflow, 3, event=False)
    dagcue.patch(shadow=False)
    night(dagcue, airflow, 4)

    airflow.calls.clear()
    found = dagcue.get(PATH)
    assert outcomes(found) == [("03", "disagree"), ("02", "agree"), ("01", "agree")]
    assert found["items"][0]["message"].startswith("The rule timed out, but the DAG went ahead. Timed out")
    assert found["items"][2]["sooner_seconds"] == 120
    assert (found["total"]["sensor_seconds"], found["total"]["not_in_shadow"]) == (3 * 32 * 60, 1)
    assert all(method == "GET" or path.endswith("/list") for method, path in airflow.calls)
    assert outcomes(dagcue.get(PATH, **{"from": "2 March 2027", "to": "2027-03-02"})) == [("02", "agree")]
    assert prune(dagcue, "60d").decision("2027-03-01")["history"] == []
    assert dagcue.get(PATH)["items"] == found["items"]


@on_sqlite
@pytest.mark.parametrize("fake_airflow", ["2.11.2", "3.3.2"], indirect=True)
def test_every_try_of_a_sensor_counts_up_to_the_limit(dagcue, airflow, monkeypatch):
    airflow.set_graph("etl", GRAPH)
    dagcue.save(**SHADOW)
    dagcue.jump(TICK).emit("loaded", "2027-03-01")
    airflow.add_run("etl", "scheduled__1", datetime(2027, 3, 1, 2, tzinfo=UTC), "running")
    for state in ("up_for_retry", "running", "success"):
        dagcue.jump("10m")
        airflow.set_task("etl", "scheduled__1", "wait", state)
    [item] = dagcue.get(PATH)["items"]
    assert (item["run"]["sensor_seconds"], item["run"]["slot_seconds"]) == (1800, 1200)
    assert dagcue.send("GET", PATH, dag="gone").errors.keys() == {"dag"}
    assert "Did you mean 'wait'?" in dagcue.send("GET", PATH, task="wiat").errors["task"]
    monkeypatch.setattr(real_runs, "MAX_TRY_LISTS", 0)
    assert "Only the last try of 1 task is counted" in dagcue.get(PATH)["notes"][0]
    monkeypatch.setattr(real_runs, "MAX_RUNS", 0)
    assert "at most 0 runs" in dagcue.send("GET", PATH).errors["from"]


@on_sqlite
def test_each_member_is_held_to_the_dag_that_its_branch_chose(dagcue, airflow):
    airflow.set_graph("etl", GRAPH)
    airflow.add_dag("big")
    launch = {**SHADOW["launch"], "branches": [{"when": "member.tenant == 'bolt'", "dag": "big"}]}
    dagcue.save(**SHADOW | {"conditions": [], "launch": launch}, for_each=for_each("acme", "bolt"))
    night(dagcue, airflow, 1, event=False)
    found = {
        each["member"]: (each["decision"]["dag"], each["agreement"]) for each in dagcue.get(PATH)["items"]
    }
    assert found == {"acme": ("etl", "agree"), "bolt": ("big", "disagree")}
    alone = dagcue.get(PATH, member="bolt", dag="etl")
    assert (outcomes(alone), alone["notes"][0][:19]) == ([("01", "agree")], "big is not compared")


@on_sqlite
def test_a_gate_finds_its_sensor_by_its_labels_but_never_in_a_dag_that_is_not_granted(start, airflow):
    dagcue = start(teams=[Team("sales", ("Sales_*",), events=("*",))])
    for dag in ("Sales_ETL", "payroll"):
        airflow.add_dag(dag)
        airflow.set_graph(dag, GRAPH | {"other": ("BashOperator", [])})
    gate = {name: value for name, value in SHADOW.items() if name != "launch"}
    dagcue.send("PUT", "/v1/rules/r", gate | {"team": "sales"}).ok()
    night(dagcue, airflow, 1, dag="Sales_ETL")
    viewer = dagcue.member("viewer", "sales")
    assert viewer.send("GET", PATH).errors.keys() == {"dag"}
    dagcue.patch(labels={"imported/dag": "Sales_ETL", "imported/task": "wait"})
    found = viewer.get(PATH)
    assert (outcomes(found), found["items"][0]["sooner_seconds"]) == ([("01", "agree")], 120)

    airflow.calls.clear()
    refusals = [viewer.send("GET", PATH, dag="payroll"), viewer.send("GET", PATH, airflow="other")]
    for dag in ("payroll", "nothing"):
        dagcue.patch(labels={"imported/dag": dag})
        refusals.append(viewer.send("GET", PATH))
    assert {each.status for each in refusals} == {403}
    assert refusals[2].text.replace("payroll", "nothing") == refusals[3].text
    assert not [path for _, path in airflow.calls if "payroll" in path]
