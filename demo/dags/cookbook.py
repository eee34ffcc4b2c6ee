"""The DAGs that the cookbook's rules launch or wait on. Their tasks only log their run's conf."""

import logging
from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG, task

log = logging.getLogger(__name__)

STATIC = {
    "start_date": datetime(2020, 1, 1, tzinfo=UTC),
    "catchup": False,
    "default_args": {"owner": "sales", "retries": 2, "execution_timeout": timedelta(minutes=30)},
    "tags": ["dagcue", "cookbook"],
}


@task
def work(dag_run=None):
    log.info("Working on %s", dag_run.conf)


with DAG(
    "ingest_customers", schedule=None, description="Trigger it, and build_customer_mart follows.", **STATIC
):
    work.override(task_id="load")() >> work.override(task_id="archive")()

with DAG("build_customer_mart", schedule=None, description="Rule: after-upstream-task", **STATIC):
    work()

with DAG("score_customers", schedule=None, description="Rule: after-shared-gate", **STATIC):
    work()

with DAG("close_books", schedule=None, description="Rule: month-end-close", **STATIC):
    work()

with DAG("import_files", schedule=None, description="Rule: burst-of-files", **STATIC):
    work()

with DAG("process_clicks", schedule=None, description="Rule: rows-or-two-hours", **STATIC):
    work()

with DAG("post_ledger", schedule=None, description="Rule: ledger-equals-bank", **STATIC):
    work()

with DAG("weekly_report", schedule=None, description="Rule: weekly-roll-up", **STATIC):
    work()

with DAG("sales_report", schedule=None, description="Rule: rerun-on-correction", **STATIC):
    work()

with DAG("forecast_stock", schedule=None, description="Rule: go-without-stragglers", **STATIC):
    work()

with DAG("pay_refunds", schedule=None, description="Rule: approve-if-unusual", **STATIC):
    work()

with DAG("load_batch", schedule=None, description="Rule: one-run-per-batch", **STATIC):
    work()

with DAG("load_batch_in_bulk", schedule=None, description="Rule: one-run-per-batch", **STATIC):
    work()

with DAG("refresh_prices", schedule=None, description="Rule: shadow-a-sensor", **STATIC):
    work()

with DAG("load_tenant", schedule=None, description="Rule: one-run-per-tenant", **STATIC):
    work()

with DAG("combine_tenants", schedule=None, description="Rule: all-tenants", **STATIC):
    work()

for dag_id in ("load_prices", "clean_prices", "price_mart", "price_report"):
    with DAG(dag_id, schedule=None, description="The chain that waits for the late file", **STATIC):
        work()
