"""A DAG with each kind of task group, on Airflow 2 and 3. The group `broken` fails, and so does the run."""

from datetime import UTC, datetime

try:
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG, TaskGroup, task
except ImportError:
    from airflow import DAG
    from airflow.decorators import task
    from airflow.operators.empty import EmptyOperator
    from airflow.utils.task_group import TaskGroup


@task
def each(item):
    return item


@task
def fails():
    raise RuntimeError("This task fails on purpose")


with DAG("sample_groups", schedule=None, start_date=datetime(2000, 1, 1, tzinfo=UTC), max_active_runs=1000):
    with TaskGroup("load"):
        each.expand(item=[1, 2])
        with TaskGroup("inner"):
            EmptyOperator(task_id="nested")
        with TaskGroup("loose", prefix_group_id=False):
            EmptyOperator(task_id="stray")
    with TaskGroup("load_more"):
        EmptyOperator(task_id="other")
    with TaskGroup("bare", prefix_group_id=False):
        EmptyOperator(task_id="plain")
    with TaskGroup("broken"):
        EmptyOperator(task_id="before") >> fails() >> EmptyOperator(task_id="after")
