"""DAGs that use every part of the provider. They are parsed before any connection exists."""

from datetime import UTC, datetime, timedelta

from airflow_provider_dagcue.notifications import DagcueNotifier
from airflow_provider_dagcue.operators import DagcueOperator
from airflow_provider_dagcue.sensors import DagcueSensor

try:
    from airflow.sdk import DAG
except ImportError:
    from airflow import DAG

START = datetime(2020, 1, 1, tzinfo=UTC)
RETRY = {"retries": 1, "retry_delay": timedelta(seconds=1)}
# Airflow fails a task that is queued again before its executor has reported the last poke.
RESCHEDULE = {"mode": "reschedule", "poke_interval": 10}


class FailsAfterItsFirstSend(DagcueOperator):
    def execute(self, context):
        event_id = super().execute(context)
        if context["ti"].try_number == 1:
            raise RuntimeError("The first try fails on purpose.")
        return event_id


with DAG("gated", schedule=None, start_date=START, default_args={"poke_interval": 1}):
    DagcueSensor(task_id="deferred", rule="rates")
    DagcueSensor(task_id="poked", rule="rates", partition="{{ ds_nodash }}", mode="poke")
    DagcueSensor(task_id="rescheduled", rule="rates", partition="{{ ts }}", **RESCHEDULE)
    DagcueSensor.partial(task_id="member", rule="tenants").expand(member=["acme"])
    DagcueSensor(task_id="skipped", rule="thin")
    DagcueSensor(task_id="expired", rule="brief", **RETRY)
    DagcueSensor(task_id="expired_rescheduled", rule="brief-too", soft_fail=True, **RESCHEDULE)
    DagcueSensor(task_id="timed_out", rule="never", timeout=2, **RETRY)
    DagcueSensor(task_id="timed_out_softly", rule="never", timeout=2, soft_fail=True)
    DagcueSensor(task_id="no_rule", rule="typo", soft_fail=True)
    DagcueSensor(task_id="wrong_token", rule="rates", dagcue_conn_id="wrong")

ended = DagcueNotifier(event="sent.ended", partition="{{ run_id }}")
with DAG("sending", schedule=None, start_date=START, on_success_callback=ended):
    FailsAfterItsFirstSend(task_id="send", event="sent.rows", data={"try": "{{ ti.try_number }}"}, **RETRY)
    callbacks = [
        DagcueNotifier(event="sent.lost", data="{{ no_such_name }}"),
        DagcueNotifier(hint=True, dagcue_conn_id="wrong"),
        DagcueNotifier(hint=True),
        DagcueNotifier(event="sent.task"),
    ]
    DagcueOperator(task_id="hint", hint=True, on_success_callback=callbacks)

with DAG("dateless", schedule=None, start_date=START):
    DagcueSensor(task_id="wait", rule="rates")
