"""Fixed DAGs for the tests, on Airflow 2 and 3. Tests share them, so no test may pause or edit one."""

import time
from datetime import UTC, datetime, timedelta

try:
    from airflow.sdk import DAG, Param, task
except ImportError:
    from airflow import DAG
    from airflow.decorators import task
    from airflow.models.param import Param


def sample(name, **options):
    # `max_active_runs` is high so that the runs which one test leaves behind do not delay another test.
    defaults = {"start_date": datetime(2000, 1, 1, tzinfo=UTC), "max_active_runs": 1000}
    return DAG(name, schedule=None, **{**defaults, **options})


@task(task_id="work", multiple_outputs=False)
def echo(day=None, dag_run=None):
    """Returns what the run was given, for a test to read back as an XCom."""
    return {"ds": day, "conf": dict(dag_run.conf or {})}


@task(task_id="work")
def fail():
    raise RuntimeError("This task fails on purpose")


@task(task_id="work")
def sleep(dag_run=None):
    time.sleep((dag_run.conf or {}).get("seconds", 30))


with sample("sample_ok"):
    echo("{{ ds }}")

with sample("sample_undated"):
    echo()

with sample("sample_fails"):
    fail()

with sample("sample_retries"):
    fail.override(retries=1, retry_delay=timedelta(seconds=3))()

with sample("sample_slow"):
    sleep()

with sample("sample_two_tasks"):
    echo.override(task_id="first")() >> echo.override(task_id="second")()

with sample("sample_params", params={"n": Param(1, type="integer", minimum=1, maximum=10)}):
    echo()

with sample("sample_late_start", start_date=datetime(2024, 1, 1, tzinfo=UTC)):
    echo()

with sample("sample_paused", is_paused_upon_creation=True):
    echo()
