"""Plants faults in a real Airflow, and checks that `doctor` and `latency` report them."""

import json
import os
import re
import subprocess
import uuid
from pathlib import Path

import pytest

from dagcue import advisor
from dagcue.advisor.doctor import catalog
from dagcue.advisor.doctor.checks.tables import CLEANABLE
from sandbox.airflow_install import install
from tests.advisor.doctor.builders import run_cli, run_cli_json, with_code
from tests.support.service import on_sqlite
from tests.support.waiting import eventually

# `hold` occupies the only pool slot until the test creates the gate file, so the test cannot miss the moment
# when `bulky` is waiting.
DAG_FILE = """\
import os, time
from datetime import datetime

try:
    from airflow.sdk import DAG, task
except ImportError:
    from airflow import DAG
    from airflow.decorators import task

with DAG({name!r}, schedule=None, start_date=datetime(2000, 1, 1)):

    @task(pool={name!r}, priority_weight=9, max_active_tis_per_dag=7)
    def hold():
        for _ in range(1200):
            if os.path.exists({gate!r}):
                return
            time.sleep(0.1)

    @task(pool={name!r})
    def bulky():
        return "x" * 1_500_000

    hold(), bulky()
"""
SLOW_FILE = "import time\nfrom airflow import DAG\n\ntime.sleep(2.2)\ndag = DAG({name!r}, schedule=None)\n"
SETTINGS = """\
import json
from airflow.configuration import conf
from airflow.providers_manager import ProvidersManager
from airflow.utils.db_cleanup import config_dict

ProvidersManager().initialize_providers_configuration()
places = [[section, key] for section, keys in conf.as_dict().items() for key in keys]
former = [[*new, *old[:2]] for new, old in conf.deprecated_options.items()]
for new, old in conf.deprecated_sections.items():
    former += [[new, key, old[0], key] for section, key in places if section == new]
values = [[section, key, conf.get(section, key)] for section, key in places]
print(json.dumps({"values": values, "former": former, "cleanable": list(config_dict)}))
"""


@pytest.fixture(scope="module")
def installation(real_airflow, postgres, tmp_path_factory):
    """A function that runs this Airflow version's programs with default settings, on a separate database."""
    binaries, url = install(real_airflow.version), postgres.create_database()
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "PYTHON", "COV"))
    }
    env["AIRFLOW_HOME"] = str(tmp_path_factory.mktemp("airflow"))
    env["AIRFLOW__CORE__LOAD_EXAMPLES"] = "False"
    env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"] = url.replace("://", "+psycopg2://")

    def run(program, *arguments):
        done = subprocess.run([binaries / program, *arguments], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run.url = url
    run("airflow", "db", "migrate")
    yield run
    postgres.drop_database(url)


@pytest.fixture
def name(real_airflow):
    name = f"doctor_{uuid.uuid4().hex[:8]}"
    yield name
    real_airflow.remove_dag(name, wait=False)
    real_airflow.request("DELETE", f"/pools/{name}")


@pytest.mark.heavy
@on_sqlite
def test_a_one_slot_pool_and_a_large_xcom_are_named(real_airflow, live, database_url, name, tmp_path):
    gate, run_id = tmp_path / "gate", f"dagcue__{name.replace('_', '-')}__2020-03-01__1"
    real_airflow.set_pool(name, 1)
    real_airflow.add_dag_file(name, DAG_FILE.format(name=name, gate=str(gate)))
    dagcue = live()
    dagcue.save(name.replace("_", "-"), name)
    dagcue.open("2020-03-01", name.replace("_", "-"))

    def ask(*arguments):
        return run_cli_json(real_airflow, *arguments, DAGCUE_DATABASE=database_url)

    def states():
        status, reply = real_airflow.request("GET", f"/dags/{name}/dagRuns/{run_id}/taskInstances")
        return status == 200 and {it["state"] for it in reply["task_instances"]}

    try:
        eventually(lambda: states() == {"running", "scheduled"}, 120)
        during = ask("doctor", "--dag", name)
    finally:
        gate.touch()
    [queued] = [it for it in with_code(during, "queued_pool") if it["pool"] == name]
    assert (queued["dags"], queued["tasks"]) == ([name], 1)
    assert f"pool {name} with 1 slot" in with_code(during, "limit_binds")[0]["message"]
    assert [(it["limit"], it["allows"], it["certain"]) for it in during["dags"]] == [("pool", 1, True)]
    assert {"setting": "[core] parallelism", "value": 4, "source": "/config"} in during["settings"]
    assert not with_code(during, "setting_ignored")

    assert real_airflow.wait_for_run(name, run_id)["state"] == "success"
    [large] = with_code(ask("doctor", "--dag", name), "xcom_large")
    assert (large["task"], large["key"], large["bytes"]) == ("bulky", "return_value", 1_500_002)

    report = ask("latency", name, "--save", "before.json")
    samples = {stage: it["samples"] for stage, it in report["latency"]["stages"].items()}
    waits = (
        {"upstream_to_queued": 2}
        if real_airflow.major == 2
        else {"run_queued": 1, "upstream_to_scheduled": 2, "scheduled_to_queued": 2}
    )
    assert samples == {"dagcue_wait": 1, "dagcue_launch": 1, **waits, "queued_to_started": 2, "running": 2}
    assert report["latency"]["xcom_bytes"] == 1_500_002
    named_stages = with_code(report, "largest_stage") + with_code(report, "largest_overhead")
    assert named_stages[0]["seconds"] == max(it["per_run"] for it in report["latency"]["stages"].values())
    pooled = report["latency"]["stages"][
        "upstream_to_queued" if real_airflow.major == 2 else "scheduled_to_queued"
    ]
    hold = real_airflow.api("GET", f"/dags/{name}/dagRuns/{run_id}/taskInstances/hold")
    assert pooled["per_run"] >= hold["duration"]
    assert all(f"pool {name} with 1 slot" in it["fix"] for it in named_stages if "pool" in it)

    again = run_cli(real_airflow, "latency", name, "--compare", "before.json", "--save", "before.json")
    assert "no finished run that started after" in again.output
    assert json.loads((tmp_path / "before.json").read_text())["latency"] == report["latency"]


def test_a_slow_file_is_named(real_airflow, installation, name, tmp_path):
    source, options = SLOW_FILE.format(name=name), []
    if real_airflow.version.startswith(("2.", "3.0.")):
        assert any(
            "--parse-report" in it["fix"]
            for it in run_cli_json(real_airflow, "doctor", "--max-dags", 0)["findings"]
        )
        folder = Path(installation("airflow", "config", "get-value", "core", "dags_folder").splitlines()[-1])
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.py").write_text(source)
        (tmp_path / "report.json").write_text(installation("airflow", "dags", "report", "-o", "json"))
        options = ["--parse-report", "report.json"]
    else:
        real_airflow.add_dag_file(name, source)
    report = run_cli_json(real_airflow, "doctor", "--max-dags", 0, *options)
    [slow] = [it for it in with_code(report, "slow_parse") if it["file"].endswith(f"{name}.py")]
    assert slow["seconds"] >= 2.2


def test_a_newly_made_airflow_database_has_nothing_wrong(real_airflow, installation):
    report = run_cli_json(real_airflow, "doctor", "--max-dags", 0, "--airflow-db", installation.url)
    assert len(report["largest_tables"]) == 5
    assert [it for it in report["findings"] if "table" in it or "table" in it.get("what", "")] == []


def test_every_setting_that_is_read_or_advised_exists_in_this_version(real_airflow, installation):
    real = json.loads(installation("python", "-c", SETTINGS).splitlines()[-1])
    values = {(section, key): value for section, key, value in real["values"]}
    release = tuple(map(int, real_airflow.version.split(".")[:2]))
    # `worker_autoscale` has no default, so only the Celery provider lists it, and that is not installed.
    for key in catalog.SETTINGS.keys() - {"worker_autoscale"}:
        if not catalog.places(key, release):
            assert key not in {name for _, name in values}
            continue
        place, *former = catalog.places(key, release)
        assert place in values
        assert set(former) == {tuple(it[2:]) for it in real["former"] if tuple(it[:2]) == place}
        assert catalog.SETTINGS[key].default in (None, values[place].removesuffix(".0"))
    assert not {name for _, name in values} & set(catalog.NONEXISTENT)
    assert set(CLEANABLE) <= set(real["cleanable"])
    # Also check the settings that messages name directly, without going through the catalog.
    for command in ("doctor", "latency"):
        for file in (Path(advisor.__file__).parent / command).rglob("*.py"):
            assert (
                set(re.findall(r"(?<![\w\]])\[([a-z_.]+)\] ([a-z]+_\w+)", file.read_text())) <= values.keys()
            )
