"""The same steps give the same states and runs in a simulation as on `dagcue serve` with a real Airflow."""

import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

import pytest

from dagcue.testing import Simulation
from sandbox.replica import Replica, airflow_table
from tests.support.simulation import event, rule
from tests.support.waiting import eventually

ROWS = {"name": "rows", "type": "sql", "source": "warehouse", "query": "SELECT n FROM counts"}
DAYS = ("2019-05-01", "2019-05-02")
# A run of this DAG goes on until the test ends it.
LAUNCH = {
    "dag": "sample_slow",
    "logical_date": "none",
    "conf": {"seconds": 600, "day": "{{ partition.key }}"},
}


def threshold(a, b):
    conf = LAUNCH["conf"] | {"rows": "{{ rows.value }}"}
    guard = ROWS | {"min": 50, "otherwise": "skip"}
    launch = LAUNCH | {"conf": conf, "retries": 1, "retry_delay": "2s"}
    return [rule(event("loaded"), guard, name=a, launch=launch)], [
        {"observe": {"rule": a, "condition": "rows", "value": 49}},
        {"emit": {"type": "loaded", "partition": DAYS[0]}},
        {"observe": {"rule": a, "condition": "rows", "value": 50}},
        {"emit": {"type": "loaded", "partition": DAYS[1]}},
        {"finish": {"rule": a, "partition": DAYS[1], "state": "failed"}},
        {"finish": {"rule": a, "partition": DAYS[1], "state": "success"}},
    ]


def chain(a, b):
    first = rule(event("loaded"), name=a, launch=LAUNCH | {"max_running": 1}, corrections={"action": "rerun"})
    second = rule({"name": "up", "type": "rule", "rule": a}, name=b, launch=LAUNCH)
    return [first, second], [
        {"emit": {"type": "loaded", "partition": DAYS[0]}},
        {"emit": {"type": "loaded", "partition": DAYS[1]}},
        {"finish": {"rule": a, "partition": DAYS[0], "state": "success"}},
        {"cancel": {"rule": a, "partition": DAYS[1]}},
        {"finish": {"rule": b, "partition": DAYS[0], "state": "success"}},
        {"emit": {"type": "loaded", "partition": DAYS[0], "id": "again"}},
        {"finish": {"rule": a, "partition": DAYS[0], "state": "failed"}},
    ]


def waiting(a, b):
    settles = rule(ROWS | {"stable_for": "2s"}, event("loaded"), name=a, wait={"every": "1s"}, launch=LAUNCH)
    expires = rule(event("loaded"), event("never"), name=b, wait={"timeout": "3s"}, launch=LAUNCH)
    return [settles, expires], [
        {"observe": {"rule": a, "condition": "rows", "value": None}},
        {"emit": {"type": "loaded", "partition": DAYS[0]}},
        {"observe": {"rule": a, "condition": "rows", "value": 5}},
        {"force": {"rule": b, "partition": DAYS[0]}},
        {"finish": {"rule": a, "partition": DAYS[0], "state": "success"}},
        {"finish": {"rule": b, "partition": DAYS[0], "state": "success"}},
    ]


def outline(decision):
    """Leaves out times, and whether Airflow has started the run yet."""
    if decision is None:
        return None
    reason, run = decision["reason"]["code"].replace("run_queued", "run_running"), decision["run"] or {}
    verdicts = [(each["verdict"], each["value"]) for each in decision["conditions"]]
    return decision["state"], reason, decision["attempt"], verdicts, run.get("run_id"), run.get("conf")


class Server:
    """Takes a test's steps on a server, a warehouse and an Airflow."""

    def __init__(self, dagcue, airflow, warehouse):
        self._dagcue, self._airflow, self._warehouse = dagcue, airflow, warehouse

    def decision(self, name, day):
        return next(
            iter(self._dagcue.api("GET", f"/v1/decisions?rule={name}&partition={day}")["items"]), None
        )

    def step(self, step):
        [(kind, given)] = step.items()
        if kind == "observe":
            with closing(sqlite3.connect(self._warehouse)) as db, db:
                db.execute("UPDATE counts SET n = ?", [given["value"]])
        elif kind == "emit":
            self._dagcue.api("POST", "/v1/events", given)
        elif kind == "finish":
            run = self.decision(given["rule"], given["partition"])["run"]
            # Until its task runs, Airflow's scheduler is still at work on the run, and could undo the mark.
            path = f"/dags/{run['dag']}/dagRuns/{run['run_id']}/taskInstances"
            eventually(lambda: self._airflow.api("GET", path)["task_instances"][0]["state"] == "running", 120)
            self._airflow.set_state(run["dag"], run["run_id"], given["state"])
        else:
            self._dagcue.api(
                "POST", f"/v1/decisions/{self.decision(given['rule'], given['partition'])['id']}/{kind}"
            )


@pytest.mark.heavy
@pytest.mark.parametrize("scenario", [threshold, chain, waiting])
def test_a_server_comes_to_the_same_states_and_runs_after_every_step(scenario, real_airflow, tmp_path):
    rules, steps = scenario(*(f"faithful-{uuid.uuid4().hex[:8]}" for _ in range(2)))
    names, warehouse = [each["name"] for each in rules], tmp_path / "warehouse.db"
    with closing(sqlite3.connect(warehouse)) as db:
        db.executescript("CREATE TABLE counts (n); INSERT INTO counts VALUES (NULL)")
    source = f'[sources.warehouse]\ntype = "sql"\nurl = "sqlite:///{warehouse}"\n'
    (tmp_path / "dagcue.toml").write_text(airflow_table(real_airflow.settings(), poll="1s") + source)

    def outlines(side):
        return [outline(side.decision(name, day)) for name in names for day in DAYS]

    def agrees(server, wanted, step):
        runs = {each["dag_run_id"]: each["state"] for each in real_airflow.runs("sample_slow")}
        assert outlines(server) == wanted, f"After {step}, with these runs in Airflow: {runs}"
        return True

    with Replica(tmp_path) as dagcue, Simulation(rules, datetime.now(UTC)) as sim:
        dagcue.api("POST", "/v1/apply", {"rules": rules})
        server = Server(dagcue, real_airflow, warehouse)
        for step in steps:
            server.step(step)
            sim.step(step)
            sim.wait("1m")
            eventually(partial(agrees, server, outlines(sim), step), 120)
        run_ids = [each["dag_run_id"] for each in real_airflow.runs("sample_slow")]
        for name in names:
            for day in DAYS:
                sim.expect(
                    name, day, runs=sum(each.startswith(f"dagcue__{name}__{day}__") for each in run_ids)
                )
                alerts = dagcue.api("GET", f"/v1/alerts?rule={name}&partition={day}")["items"]
                sim.expect(name, day, alerts=[each["kind"] for each in alerts])
