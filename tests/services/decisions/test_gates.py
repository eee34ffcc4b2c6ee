"""Gates: rules with no `launch`, which succeed when their conditions hold."""

import pytest

from dagcue.core.access import Team
from tests.support.api import standing
from tests.support.service import on_sqlite
from tests.support.simulation import event

pytestmark = on_sqlite

DAY = "2027-03-01"
PASSED = "succeeded/conditions_met"
ON_GATE = {"name": "g", "type": "rule", "rule": "g"}


def gate(*conditions, **fields):
    return {"name": "g", "conditions": list(conditions or [event("a")]), **fields}


def save_gate(dagcue, *conditions, **fields):
    return dagcue.post("/v1/rules", gate(*conditions, **fields))


def test_a_gate_succeeds_without_a_run_and_lets_a_rule_launch(dagcue, airflow):
    assert "then succeed. It is a gate" in save_gate(dagcue, event("a"), event("b"))["summary"]
    dagcue.save(conditions=[ON_GATE])
    dagcue.emit("a", DAY)
    assert (dagcue.settle().standing(rule="g"), airflow.runs()) == ("waiting/condition_unmet", [])
    dagcue.emit("b", DAY)
    passed = dagcue.settle().decision(rule="g")
    assert (standing(passed), passed["run"]) == (PASSED, None)
    assert [run["dag_run_id"] for run in airflow.runs()] == [f"dagcue__r__{DAY}__1"]


def test_a_gate_needs_no_airflow_and_no_grant_of_one(replicas, clock):
    dagcue = replicas(clock, teams=[Team("default", airflow=(), events=("a",))])
    dagcue.post("/v1/apply", {"rules": [gate()]})
    dagcue.emit("a", DAY)
    assert dagcue.settle().standing(rule="g") == PASSED
