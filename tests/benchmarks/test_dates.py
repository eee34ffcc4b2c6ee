import os
from copy import deepcopy
from datetime import UTC, datetime

import pytest

from benchmarks.dates.check import VERSIONS, ask_airflow, verdicts
from dagcue.advisor.importer.run import Import
from dagcue.advisor.importer.schedules.timing import Installation
from dagcue.advisor.importer.static.files import read_files
from dagcue.advisor.lint.files import DagFiles
from sandbox.airflow_install import DEFAULT_VERSION, install, unsupported

VERSION = os.environ.get("DAGCUE_TEST_AIRFLOW") or DEFAULT_VERSION
DAGS = """
from datetime import datetime, timedelta
from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.sensors.external_task import ExternalTaskSensor
from airflow.sensors.filesystem import FileSensor

DAG("rates", schedule="0 1 * * *", start_date=datetime(2025, 1, 1))
with DAG("etl", schedule="0 2 * * *", start_date=datetime(2025, 1, 1)):
    rates = ExternalTaskSensor(
        task_id="rates", external_dag_id="rates", execution_date_fn=lambda at: at - timedelta(hours=1)
    )
    file = FileSensor(task_id="file", filepath="/in/{{ ds }}.csv")
    rates >> BashOperator(task_id="convert") >> BashOperator(task_id="report")
    rates >> file >> BashOperator(task_id="load")
"""


@pytest.mark.airflow
@pytest.mark.heavy
@pytest.mark.skipif(VERSION not in VERSIONS, reason=f"The check of dates does not run on Airflow {VERSION}.")
def test_the_check_passes_true_drafts_and_catches_one_that_is_off_by_a_day(tmp_path):
    if reason := unsupported(VERSION):
        pytest.skip(reason)
    (tmp_path / "etl.py").write_text(DAGS)
    reading = read_files(DagFiles("glob", ()).read([tmp_path]))
    imported = Import(Installation(int(VERSION[0])), None, datetime.now(UTC)).draft_rules(reading)
    airflow = ask_airflow(install(VERSION) / "python", reading, imported, 10, {})
    assert [each.result for each in verdicts(imported, airflow)] == ["exact"] * 6
    drafts = imported.rules

    def wrong_after(name, change):
        imported.rules = deepcopy(drafts)
        change(next(rule for rule in imported.rules if rule["name"] == name))
        return [(each.what, each.task) for each in verdicts(imported, airflow) if each.result == "wrong"]

    assert wrong_after("etl", lambda rule: rule["conditions"][0].update(shift=-1)) == [("sensor", "rates")]
    other = "tick" if VERSION.startswith("2") else "previous_tick"
    assert wrong_after("etl", lambda rule: rule["launch"].update(logical_date=other)) == [("schedule", None)]
    wrong_gate = wrong_after("etl-file", lambda rule: rule["partition"].update(offset=-2))
    assert wrong_gate == [("sensor", "file"), ("template", None)]
