"""Cleans one day's orders. The DAG says what runs, and a rule says when.

There is no schedule, sensor, count or branch here, and nothing is read while the file is parsed. The rule
daily-cleaning launches this DAG once a day's orders are loaded and are worth cleaning. The tasks only log
what real ones would do.
"""

import logging
from datetime import UTC, datetime, timedelta

from airflow.sdk import Param, dag, task

log = logging.getLogger(__name__)


@dag(
    schedule=None,
    # This is early because Airflow runs no task for a logical date before it, and a backfill may go far back.
    start_date=datetime(2020, 1, 1, tzinfo=UTC),
    catchup=False,
    # dagcue holds further runs itself, where they can be seen and cancelled.
    max_active_runs=2,
    default_args={
        "owner": "sales",
        "retries": 2,
        "retry_delay": timedelta(seconds=10),
        "execution_timeout": timedelta(minutes=30),
    },
    # dagcue checks a rule's conf against these when the rule is saved.
    params={
        "day": Param(type="string", format="date", description="The business date to clean."),
        "rows": Param(0, type="integer", minimum=0, description="How many orders the rule counted."),
    },
    tags=["dagcue"],
    doc_md=__doc__,
)
def etl_cleaning():
    @task
    def clean(params=None):
        log.info("Cleaning the %s orders of %s", params["rows"], params["day"])
        return f"orders_clean/{params['day']}"

    @task
    def publish(partition):
        log.info("Publishing %s", partition)

    publish(clean())


etl_cleaning()
