"""A rule in shadow beside a real scheduled DAG, whose sensors poke, retry and reschedule."""

import uuid

import pytest

from tests.support.waiting import eventually

pytestmark = [pytest.mark.heavy, pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)]

DAG_FILE = """\
import os
from datetime import datetime, timedelta

try:
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG, BaseSensorOperator
except ImportError:
    from airflow import DAG
    from airflow.operators.empty import EmptyOperator
    from airflow.sensors.base import BaseSensorOperator


class AwaitFile(BaseSensorOperator):
    def poke(self, context):
        if self.task_id == "poked" and context["ti"].try_number == 1:
            raise RuntimeError("The first try fails on purpose")
        return os.path.exists({flag!r})


with DAG(
    {dag!r},
    schedule="* * * * *",
    start_date=datetime(2020, 1, 1),
    catchup=False,
    default_args={{"retries": 2, "retry_delay": timedelta(seconds=1)}},
    is_paused_upon_creation=False,
):
    poked = AwaitFile(task_id="poked", poke_interval=1)
    # With a shorter interval, a busy Airflow 3 takes the end of one poke for the death of the next.
    rested = AwaitFile(task_id="Rested", poke_interval=15, mode="reschedule")
    both = EmptyOperator(task_id="both")
    [poked, rested] >> both >> EmptyOperator(task_id="work")
    both >> AwaitFile(task_id="rates") >> EmptyOperator(task_id="convert")
"""


def test_a_rule_and_a_gate_are_compared_with_a_scheduled_run_and_its_sensors(live, real_airflow, tmp_path):
    dag, flag = f"Compared_{uuid.uuid4().hex[:8]}", tmp_path / "flag"
    flag.touch()
    real_airflow.add_dag_file(dag, DAG_FILE.format(dag=dag, flag=str(flag)))
    try:
        # The run that Airflow makes at once is from before the rules.
        eventually(lambda: any(run["state"] == "success" for run in real_airflow.runs(dag)), 120)
        flag.unlink()
        dagcue = live()
        dated = {"logical_date": "previous_tick" if real_airflow.major == 2 else "tick"}
        shadow = {"shadow": True, "schedule": {"cron": "* * * * *"}, "partition": {"grain": "tick"}}
        dagcue.save("same", dag, **shadow, launch=dated)
        gate = {"labels": {"imported/dag": dag, "imported/task": "Rested"}}
        dagcue.send("PUT", "/v1/rules/gate", shadow | gate).ok()
        never = [{"name": "never", "type": "event", "event": "never"}]
        dagcue.save("strict", dag, **shadow, launch=dated, conditions=never, wait={"timeout": "1s"})

        def oldest(rule):
            items = dagcue.get(f"/v1/rules/{rule}/compare")["items"]
            return items[-1] if items and items[-1]["run"] and items[-1]["decision"] else None

        def settled(rule):
            return (item := oldest(rule)) and item["agreement"] != "undecided" and item

        eventually(lambda: dagcue.decisions("strict"), 90)
        waiting = eventually(
            lambda: (item := oldest("same")) and item["run"]["slot_seconds"] >= 10 and item, 90
        )
        assert (waiting["agreement"], waiting["run"]["outcome"]) == ("undecided", "waiting")
        flag.touch()
        same, gated, strict = (eventually(lambda r=r: settled(r), 90) for r in ("same", "gate", "strict"))
        run_id = same["run"]["run_id"]
        assert dagcue.get("/v1/rules/same/compare")["dags"] == [
            {"dag": dag, "sensors": ["Rested", "poked"], "other_sensors": ["rates"]}
        ]
        assert (same["agreement"], same["message"], strict["agreement"]) == ("agree", None, "disagree")
        assert same["decision"]["logical_date"] == same["run"]["logical_date"]
        assert 10 <= same["run"]["slot_seconds"] < same["run"]["sensor_seconds"]
        assert same["sooner_seconds"] > 0
        # A rescheduled sensor's own record shows only its last poke.
        assert gated["agreement"] == "agree"
        assert gated["run"]["slot_seconds"] < gated["run"]["sensor_seconds"] / 2

        real_airflow.wait_for_run(dag, run_id)
        real_airflow.clear(dag, run_id)
        real_airflow.wait_for_run(dag, run_id)
        again = oldest("same")
        assert (again["run"]["cleared"], again["run"]["at"]) == (True, same["run"]["at"])
    finally:
        flag.touch()
        real_airflow.pause(dag)
        real_airflow.remove_dag(dag, wait=False)
