"""`--load-with` runs DAG files in a real Airflow's environment."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from sandbox.airflow_install import DEFAULT_VERSION, install, unsupported

VERSION = os.environ.get("DAGCUE_TEST_AIRFLOW", DEFAULT_VERSION)

AIRFLOW = """
    from datetime import datetime, time, timedelta
    import pendulum
    from airflow.providers.common.sql.sensors.sql import SqlSensor
    from airflow.providers.http.sensors.http import HttpSensor
    from airflow.timetables.trigger import CronTriggerTimetable
    try:
        from airflow.sdk import DAG, Asset, TaskGroup, Variable, dag, task
        from airflow.providers.standard.operators.bash import BashOperator
        from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
        from airflow.providers.standard.sensors.filesystem import FileSensor
        from airflow.providers.standard.sensors.time import TimeSensor
    except ImportError:
        from airflow import DAG, Dataset as Asset
        from airflow.decorators import dag, task
        from airflow.models import Variable
        from airflow.operators.bash import BashOperator
        from airflow.sensors.external_task import ExternalTaskSensor
        from airflow.sensors.filesystem import FileSensor
        from airflow.sensors.time_sensor import TimeSensor
        from airflow.utils.task_group import TaskGroup
    from airflow.hooks.base import BaseHook
    from airflow.utils.state import State
    START = pendulum.datetime(2025, 1, 1, tz="Europe/Berlin")
    ARGS = {"start_date": START, "poke_interval": 120, "timeout": 7200}
    def work(name, **more):
        return BashOperator(task_id=name, bash_command="true", **more)
"""
HEAD = "# An Airflow DAG.\nfrom kit import *\n"
ESTATE = {
    "../plugins/kinds.py": """
        from kit import ExternalTaskSensor, FileSensor
        class Upstream(ExternalTaskSensor):
            SUFFIX = "_daily"
            def __init__(self, *, external_dag_id, timeout=600, **kwargs):
                super().__init__(external_dag_id=external_dag_id + self.SUFFIX, timeout=timeout, **kwargs)
        class Fresh(FileSensor):
            def poke(self, context):
                return True
    """,
    "common/limits.py": "ROWS = 100",
    "common/factory.py": """
        from kit import *
        from common import limits
        from kinds import Upstream
        ARGS["retries"] = 0
        def build(shop, days):
            least = limits.ROWS
            with DAG(f"load_{shop}", schedule="0 6 * * *", default_args=ARGS, max_active_runs=2):
                with TaskGroup("ready") as ready:
                    Upstream(task_id="orders", external_dag_id="orders", allowed_states=[State.SUCCESS],
                             execution_date_fn=lambda at, back=days: at.subtract(days=back))
                    SqlSensor(task_id="rows", conn_id="dw", sql="select count(*) from t where d = '{{ ds }}'",
                              success=lambda n: n > least, failure=None)
                ready >> work("load", outlets=[Asset(f"s3://lake/{shop}")])
    """,
    "shops.py": """
        from common.factory import build
        ARGS["timeout"] = 3600
        build("east", 1), build("west", 2)
    """,
    "orders.py": """
        from kinds import Fresh
        @dag(schedule=CronTriggerTimetable("0 6 * * *", timezone="Europe/Berlin"), default_args=ARGS)
        def orders_daily():
            @task
            def load(given=None): ...
            used = FileSensor(task_id="used", filepath="/in/used")
            [
                FileSensor(task_id="file", filepath="/in/{{ ds }}.csv"),
                HttpSensor(task_id="api", endpoint="ready", response_check=lambda r: r.json()["done"]),
                TimeSensor(task_id="late", target_time=time(7, 30)),
                Fresh(task_id="fresh", filepath="/in/fresh"),
            ] >> load(used.output)
        orders_daily()
    """,
    "report.py": """
        import shops
        with DAG("report", schedule=Asset("s3://lake/east") & Asset("s3://lake/west"), start_date=START):
            work("send")
        with DAG("often", schedule=timedelta(hours=6), start_date=datetime(2025, 1, 1), catchup=True):
            work("send")
    """,
}
if VERSION.startswith("3"):
    ESTATE["twice.py"] = """
        from airflow.timetables.trigger import MultipleCronTriggerTimetable
        twice = MultipleCronTriggerTimetable("0 1 * * *", "30 4 * * *", timezone="UTC")
        made = DAG("twice", schedule=twice, start_date=START, catchup=False)
    """


@pytest.fixture
def python(tmp_path, monkeypatch):
    if reason := unsupported(VERSION):
        pytest.skip(reason)
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "home"))
    return str(install(VERSION) / "python")


def write(importer, files):
    for name, source in {"../plugins/kit.py": AIRFLOW, **files}.items():
        file = importer.dags / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(("" if "/" in name else HEAD) + dedent(source))


def run(importer, *options):
    return json.loads(importer.command("--json", "--dry-run", *options).stdout)


def rules(reply):
    return {draft["rule"]["name"]: draft["rule"] for draft in reply["drafts"]}


def outcomes(reply):
    return sorted(reply["tasks"], key=lambda each: (each["dag"], each["task"]))


@pytest.mark.airflow
@pytest.mark.heavy
def test_loading_and_reading_give_the_same_drafts(importer, python):
    write(importer, ESTATE)
    loaded, read = run(importer, "--load-with", python), run(importer, "--airflow-version", VERSION)
    assert rules(loaded) == rules(read)
    assert outcomes(loaded) == outcomes(read)
    assert sorted(loaded["sources"], key=str) == sorted(read["sources"], key=str)
    assert {"load-east", "load-west", "orders-daily", "report", "often"} <= rules(loaded).keys()
    assert {each["task"] for each in loaded["tasks"] if each["outcome"] == "left"} == {"fresh", "used"}
    assert not list(importer.dags.rglob("__pycache__"))


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True, check=False)
    return state.stdout.strip()[:1] in ("", "Z")


@pytest.mark.airflow
@pytest.mark.heavy
def test_bad_files_are_reported_the_rest_load_and_no_secret_is_shown(importer, python, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_SHOP", '{"name": "east", "api_key": "hush-1"}')
    monkeypatch.setenv("AIRFLOW_CONN_PARTNER", "http://me:hush%2F2@partner.example")
    monkeypatch.setenv("PARTNER_TOKEN", "hush-3")
    child = tmp_path / "child"
    files = {
        "a_exits.py": "raise SystemExit('hush')",
        "b_dies.py": "import os\nos._exit(0)",
        "c_hangs.py": f"""
            import pathlib, subprocess, time
            pathlib.Path({str(child)!r}).write_text(str(subprocess.Popen(["sleep", "120"]).pid))
            time.sleep(120)
        """,
        "d_fails.py": "raise ValueError('hush')",
        "e_lacks_a_module.py": "import absent",
        "f_lacks_a_variable.py": "Variable.get('unset')",
        "g_has_a_cycle.py": "with DAG('cycle', schedule=None):\n    a = work('a')\n    a >> work('b') >> a",
        "h_works.py": """
            import os, urllib.parse
            shop = Variable.get("shop", deserialize_json=True)
            password, key = BaseHook.get_connection("partner").password, shop["api_key"]
            print(shop, password)
            with DAG(shop["name"], schedule="@yearly", start_date=START):
                [
                    FileSensor(task_id="file", filepath=f"/in/{shop['name']}.csv"),
                    FileSensor(task_id=f"in_{key}", filepath="/in/" + os.environ["PARTNER_TOKEN"]),
                    HttpSensor(task_id="api", endpoint="a/" + urllib.parse.quote(password, safe="")),
                    SqlSensor(task_id="sql", conn_id="dw", sql="select 1", success=lambda v: v == key),
                ] >> work("load")
        """,
    }
    write(importer, files)
    reply = run(importer, "--load-with", python, "--load-timeout=20")
    assert "hush" not in json.dumps(reply)
    assert [each["path"] for each in rules(reply)["east"]["conditions"]] == ["east.csv"]
    assert "secret_left_out" in [each["code"] for each in reply["findings"]]
    assert "--load-with" not in json.dumps(reply)
    failed = {
        Path(it["file"]).name[0]: it["message"] for it in reply["findings"] if it["code"] == "not_loaded"
    }
    causes = [
        "ended the process",
        "ended the process",
        "more than 20 s",
        "ValueError",
        "absent",
        "unset",
        "cycle",
    ]
    assert [cause in message for cause, message in zip(causes, failed.values(), strict=True)] == [True] * 7, (
        failed
    )
    assert has_ended(child.read_text())


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (sys.executable, "has no Airflow installed"),
        ("/no/python", "cannot be run"),
        ("true", "while importing"),
    ],
)
def test_a_python_without_airflow_is_wrong_input(importer, given, cause):
    result = importer.command("--load-with", given)
    assert result.exit_code == 2
    assert cause in result.output
