"""Forces, cancels, bulk retries and resumed backfills, on a real Airflow."""

import uuid
from datetime import datetime
from itertools import pairwise

import pytest

from tests.support.service import on_sqlite
from tests.support.waiting import eventually

pytestmark = on_sqlite

LOADED = {"name": "loaded", "type": "event", "event": "orders.loaded"}
DAY = "2021-07-05"


@pytest.fixture
def name():
    return f"t{uuid.uuid4().hex[:10]}"


def test_a_force_before_the_event_sends_a_conf_that_the_dag_accepts(live, real_airflow, warehouse, name):
    dagcue = live()
    warehouse.load(DAY, 3)
    rows = {
        "name": "rows",
        "type": "row_count",
        "source": "warehouse",
        "table": "orders",
        "otherwise": "skip",
    }
    launch = {"logical_date": "none", "conf": {"n": "{{ rows.value }}"}}
    dagcue.save(name, "sample_params", conditions=[LOADED, rows | {"min": 9}], launch=launch)
    waiting = dagcue.open(DAY, name)
    run_id = dagcue.act(waiting, "force").ok()["run"]["run_id"]
    eventually(lambda: dagcue.standing(DAY, name) == "succeeded/run_succeeded", 240)
    assert real_airflow.xcom("sample_params", run_id, "work")["conf"] == {"n": 3}


def test_a_cancel_meant_for_a_waiting_decision_does_not_stop_its_run(live, real_airflow, name):
    dagcue = live()
    launch = {"logical_date": "none", "conf": {"seconds": 1}}
    dagcue.save(name, "sample_slow", conditions=[LOADED], launch=launch)
    waiting = dagcue.open(DAY, name)
    dagcue.emit("orders.loaded", DAY)
    eventually(lambda: dagcue.decision(DAY, name)["state"] in ("launched", "succeeded"), 60)
    assert "not waiting" in dagcue.act(waiting, "cancel?if_state=waiting").ok(409)["detail"]
    run_id = dagcue.decision(DAY, name)["run"]["run_id"]
    assert real_airflow.wait_for_run("sample_slow", run_id)["state"] == "success"


def test_a_resumed_backfill_runs_the_day_that_was_cancelled(live, name):
    dagcue = live()
    dagcue.save(name, "sample_undated", conditions=[LOADED], launch={"logical_date": "none"})
    span = {"rule": name, "from": DAY, "to": DAY}
    first = dagcue.post("/v1/backfills", span)
    eventually(lambda: dagcue.decision(DAY, name), 60)
    dagcue.post(f"/v1/backfills/{first['id']}/cancel")
    dagcue.emit("orders.loaded", DAY)
    second = dagcue.post("/v1/backfills", span | {"rerun": "unfinished"})
    eventually(lambda: dagcue.get(f"/v1/backfills/{second['id']}")["outcome"] == "succeeded", 240)


def test_a_hold_with_an_end_releases_its_run_by_itself_once(live, real_airflow, name):
    dagcue = live()
    dagcue.save(name, "sample_params", launch={"logical_date": "none", "conf": {"n": 1}})
    ends_at = dagcue.post("/v1/airflow/default/hold", {"until": "5s", "reason": "Upgrade"})["held_until"]
    held = dagcue.open(DAY, name)
    eventually(lambda: dagcue.decision(DAY, name)["state"] in ("launched", "succeeded"), 60)
    history = dagcue.get(f"/v1/decisions/{held['id']}")["history"]
    assert any(each["message"].endswith(f"until {ends_at}. Reason: Upgrade") for each in history)
    [run] = [each for each in real_airflow.runs("sample_params") if name in each["dag_run_id"]]
    # Airflow 2 does not say when a run was queued, but dates one without a logical date by its own clock.
    made_at = run.get("queued_at") or run["logical_date"]
    assert datetime.fromisoformat(made_at) >= datetime.fromisoformat(ends_at)


@pytest.mark.heavy
def test_one_bulk_retry_mends_a_failed_chain_with_one_run_each(live, real_airflow, name):
    dagcue = live()
    chain = [f"{name}-{step}" for step in "abc"]
    common = {"launch": {"logical_date": "none"}, "corrections": {"action": "rerun"}}
    dagcue.save(chain[0], "sample_fails", **common)
    for upstream, rule in pairwise(chain):
        after = {"name": "up", "type": "rule", "rule": upstream}
        dagcue.save(rule, "sample_undated", conditions=[after], wait={"timeout": "1s"}, **common)
    for rule in chain:
        dagcue.open(DAY, rule)

    def states():
        return [dagcue.decision(DAY, rule)["state"] for rule in chain]

    eventually(lambda: states() == ["failed", "expired", "expired"], 240)
    dagcue.patch(chain[0], launch={"dag": "sample_undated"})
    for rule in chain[1:]:
        dagcue.patch(rule, wait=None)
    request = {"action": "retry", "where": {"state": "failed", "since": "6h"}, "downstream": True}
    assert [each["rule"] for each in dagcue.post("/v1/decisions/bulk", request)["items"]] == chain
    eventually(lambda: states() == ["succeeded"] * 3, 240)

    assert dagcue.post("/v1/decisions/bulk", request)["items"] == []
    assert len(dagcue.decisions(f"{name}-*")) == 6
    runs = [dagcue.decision(DAY, rule)["run"] for rule in chain]
    assert {real_airflow.wait_for_run("sample_undated", run["run_id"])["state"] for run in runs} == {
        "success"
    }
    moment = datetime.fromisoformat
    assert all(moment(first["ended_at"]) <= moment(then["queued_at"]) for first, then in pairwise(runs))
