"""From a queue's message to a run on a real Airflow."""

import uuid

import pytest

from dagcue.config.queues import QueueSettings
from sandbox.sqs import MockSqs
from tests.support.scrapes import scraped
from tests.support.service import on_sqlite
from tests.support.waiting import eventually
from tests.system.test_real_airflow import day, name, reaches  # noqa: F401

pytestmark = [on_sqlite, pytest.mark.airflow, pytest.mark.heavy]


def test_an_upload_that_is_announced_twice_launches_one_run(live, real_airflow, name, day):  # noqa: F811
    upload = {"bucket": {"name": "landing"}, "object": {"key": "a+b.csv", "sequencer": uuid.uuid4().hex}}
    notification = {
        "Records": [{"eventName": "ObjectCreated:Put", "eventTime": f"{day}T12:00:00Z", "s3": upload}]
    }
    with MockSqs() as sqs:
        url = sqs.create_queue(name)
        dagcue = live(
            queues={"uploads": QueueSettings("uploads", "sqs", url, format="s3", options=sqs.options)}
        )
        condition = {"name": "upload", "type": "event", "event": "uploads.*"}
        dagcue.save(
            name, "sample_ok", conditions=[condition], launch={"conf": {"key": "{{ upload.data.key }}"}}
        )
        sqs.send(url, [notification, "not a notification", notification])
        run_id = reaches(dagcue, name, "succeeded", day)["run"]["run_id"]
        eventually(lambda: scraped(dagcue)["queue_messages_total{uploads}"] == 3)
    assert real_airflow.xcom("sample_ok", run_id, "work") == {"ds": day, "conf": {"key": "a b.csv"}}
    assert [each["dag_run_id"] for each in real_airflow.runs("sample_ok") if name in each["dag_run_id"]] == [
        run_id
    ]
