"""Builds the facts of a healthy Airflow for tests to alter, and runs the commands as an operator does."""

import json
import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner

from dagcue.advisor.doctor import catalog, run_checks
from dagcue.advisor.doctor.facts import Activity, Capacity, DagDetails, Facts
from dagcue.advisor.doctor.postgres import Database, Server, Table
from dagcue.advisor.doctor.probe import Listing
from dagcue.advisor.doctor.records import Dag, Pool, Task, TaskInstance
from dagcue.advisor.doctor.settings import API, Source, resolve
from dagcue.cli.main import main

NOW = datetime(2027, 3, 1, 12, tzinfo=UTC)
V2, V3 = (2, 11), (3, 3)
HEALTHY = {"metadatabase": "healthy", "scheduler": "healthy", "dag_processor": "healthy", "triggerer": None}


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


def config(release=V3, **settings):
    """Returns the settings as /config gives them: all at their defaults, except for those passed in."""
    values = {key: it.default for key, it in catalog.SETTINGS.items() if it.default}
    values |= {"executor": "LocalExecutor", "workers": 4, "xcom_backend": "a.BaseXCom"}
    values |= {"sql_alchemy_conn": "postgresql://db/airflow", **settings}
    texts = {
        places[0]: str(value) for key, value in values.items() if (places := catalog.places(key, release))
    }
    return resolve(release, [Source(API, texts)])


def dag_details(*tasks, name="etl", limits=None, **fields):
    """Returns the details of a DAG with the given tasks, or with one task called `work`."""
    dag = Dag(
        name, f"{name}.py", **{"max_active_tasks": 16, "max_active_runs": 16, "parse_seconds": 0.1, **fields}
    )
    return DagDetails(dag, {task.id: task for task in tasks or [Task("work")]}, limits or {})


def parallel_tasks(width, **fields):
    """Returns `width` independent tasks, which can all run at once."""
    return [Task(f"t{number}", **fields) for number in range(width)]


def instance(state, task="work", run="r1", waited=1, **fields):
    return TaskInstance("etl", run, task, state, scheduled_at=ago(waited), queued_at=ago(waited), **fields)


def listing(items):
    return Listing(list(items), len(items))


def facts(
    *shapes, release=V3, settings=None, pools=None, tasks=(), runs=(), schedulers=1, workers=None, **fields
):
    """Returns the facts of an Airflow that has no findings, with the given parts replaced."""
    shapes = shapes or [dag_details()]
    pools = {"default_pool": Pool(128), **(pools or {})}
    states = ("deferred", "running", "queued", "scheduled")
    healthy = Facts(
        now=NOW,
        version="{}.{}.2".format(*release),
        capacity=Capacity(config(release, **settings or {}), pools, schedulers, workers),
        health=HEALTHY,
        dags=listing([it.dag for it in shapes]),
        details={it.dag.id: it for it in shapes},
        activity=Activity(
            {state: listing([it for it in runs if it.state == state]) for state in ("queued", "running")},
            {state: listing([it for it in tasks if it.state == state]) for state in states},
        ),
        import_failures=listing([]),
        targets=[],
        database=Database(Server(), [Table("task_instance")], []),
    )
    return replace(healthy, **fields)


def found(facts, prefix=""):
    """Runs the checks, and returns the findings whose code starts with `prefix`."""
    return [it for it in run_checks.check_all(facts) if it.code.startswith(prefix)]


def codes(facts, prefix=""):
    return [it.code for it in found(facts, prefix)]


def only(facts, code):
    """Runs the checks, and returns the one finding with this code."""
    [finding] = [it for it in run_checks.check_all(facts) if it.code == code]
    return finding


def run_cli(airflow, *arguments, **environ):
    """Runs a dagcue command against `airflow`, ignoring the developer's own environment variables."""
    env = {name: None for name in os.environ if name.startswith(("DAGCUE_", "AIRFLOW"))}
    if airflow:
        settings = airflow.settings()
        env |= {
            f"DAGCUE_AIRFLOW_{key.upper()}": getattr(settings, key) for key in ("url", "username", "password")
        }
    return CliRunner().invoke(main, list(map(str, arguments)), env=env | environ, catch_exceptions=False)


def run_cli_json(airflow, *arguments, **environ):
    result = run_cli(airflow, *arguments, "--json", **environ)
    assert result.exit_code in (0, 1), result.output
    return json.loads(result.stdout)


def with_code(report, code):
    """Returns the findings in a JSON report that have this code."""
    return [it for it in report["findings"] if it["code"] == code]
