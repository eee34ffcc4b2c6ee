"""SQS queues, on moto."""

import socket
import uuid

import pytest
from botocore.config import Config

from dagcue.config.queues import QueueSettings
from dagcue.core.errors import ServiceUnavailable
from dagcue.core.time.instant import parse_instant
from dagcue.gateways.queues import sqs as gateway
from dagcue.services.operations.health import check_configured
from sandbox.sqs import MockSqs
from tests.console.pages import visit
from tests.support.scrapes import scraped
from tests.support.service import on_sqlite
from tests.support.waiting import eventually

pytestmark = on_sqlite

UPLOAD = {"bucket": {"name": "landing"}, "object": {"key": "a.csv", "sequencer": "1"}}


@pytest.fixture(scope="module")
def server():
    with MockSqs() as sqs:
        yield sqs


@pytest.fixture
def sqs(server, monkeypatch):
    monkeypatch.setattr(gateway, "_POLL_SECONDS", 0)
    server.answers.clear()
    server.calls.clear()
    return server


@pytest.fixture
def url(sqs):
    """A queue that delivers a message again at once, unless it is deleted or held."""
    return sqs.create_queue(uuid.uuid4().hex, VisibilityTimeout="0")


def queues(sqs, url, name="q", **fields):
    return {name: QueueSettings(name, "sqs", url, options=sqs.options, **fields)}


def stored(dagcue):
    return [each["type"] for each in dagcue.get("/v1/events")["items"]][::-1]


def status(dagcue):
    return dagcue.get("/v1/queues")["items"][0]


def test_an_upload_launches_a_run_past_a_bad_message_and_a_dead_queue(sqs, replicas, fake_airflow):
    fake_airflow.add_dag("etl")
    url = sqs.create_queue("uploads")
    both = queues(sqs, url, format="s3") | queues(sqs, f"{url}-gone", "z")
    dagcue = replicas(airflow={"default": fake_airflow.settings()}, queues=both)
    dagcue.save(conditions=[{"name": "upload", "type": "event", "event": "q.ObjectCreated:*"}])
    upload = {"Records": [{"eventName": "ObjectCreated:Put", "s3": UPLOAD}]}
    sqs.send(url, [{"Event": "s3:TestEvent"}, "not json", upload, upload])
    dagcue.run()
    eventually(lambda: fake_airflow.runs("etl"), 30)
    eventually(lambda: dagcue.rt.queues["q"].lag() == 0 and dagcue.get("/v1/queues")["items"][1]["error"])
    assert stored(dagcue) == ["q.ObjectCreated:Put"]
    assert (status(dagcue)["dead_letters"], status(dagcue)["error"]) == (1, None)
    assert dagcue.worker.is_alive


def test_a_crash_before_the_acknowledgement_doubles_nothing(sqs, url, start, consumer_of):
    dagcue = start(queues=queues(sqs, url))
    sqs.send(url, [{"type": "a"}, "bad"])
    sqs.deny("DeleteMessageBatch")
    consumer_of(dagcue).step()
    sqs.answers.clear()
    assert dagcue.rt.queues["q"].lag() == 2
    restarted = start(queues=queues(sqs, url))
    consumer_of(restarted).step()
    assert (stored(dagcue), status(dagcue)["dead_letters"], dagcue.rt.queues["q"].lag()) == (["q.a"], 1, 0)


def test_nothing_is_received_again_while_the_database_is_down(sqs, url, start, consumer_of, outage):
    dagcue = start(queues=queues(sqs, url))
    consumer = consumer_of(dagcue)
    sqs.send(url, [{"type": "a"}])
    for kinds, receives in ((["read"], 0), ([], 1), ([], 1), (["read"], 1)):
        with outage(dagcue, *kinds), pytest.raises(ServiceUnavailable):
            consumer.step()
        assert sqs.calls["ReceiveMessage"] == receives
    assert "Messages" not in sqs.client.receive_message(QueueUrl=url)
    consumer.step()
    assert (stored(dagcue), dagcue.rt.queues["q"].lag()) == (["q.a"], 0)


def test_a_replica_that_a_newer_one_has_superseded_takes_no_message(sqs, url, start, consumer_of):
    dagcue = start(queues=queues(sqs, url))
    sqs.send(url, [{"type": "a"}])
    with dagcue.rt.db.write() as tx:
        tx.connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9000'")
    with pytest.raises(ServiceUnavailable, match="schema 9000"):
        consumer_of(dagcue).step()
    assert sqs.calls["ReceiveMessage"] == 0


def test_a_stop_hands_back_what_it_could_not_store(sqs, url, start, consumer_of, outage):
    dagcue = start(queues=queues(sqs, url))
    consumer = consumer_of(dagcue)
    sqs.send(url, [{"type": "a"}])
    with outage(dagcue), pytest.raises(ServiceUnavailable):
        consumer.step()
    consumer.stop()
    assert len(sqs.client.receive_message(QueueUrl=url)["Messages"]) == 1


@pytest.mark.parametrize("action", ["ReceiveMessage", "DeleteMessageBatch"])
def test_a_lost_permission_shows_everywhere_and_clears_by_itself(sqs, url, start, consumer_of, action):
    dagcue = start(queues=queues(sqs, url))
    consumer = consumer_of(dagcue)
    sqs.send(url, [{"type": "a"}])
    sqs.deny(action)
    assert [consumer.step(), consumer.step()] == [1, 2]
    consumer.measure()
    assert "SQS answered AccessDenied" in status(dagcue)["error"]
    assert (scraped(dagcue)["queue_failing{q}"], scraped(dagcue)["queue_lag{q}"]) == (1, 1)
    assert "a lag of 1 message; a worker reports: Could not" in visit(dagcue).get("/connections").text
    sqs.answers.clear()
    consumer.step()
    consumer.measure()
    assert (status(dagcue)["error"], status(dagcue)["lag"], stored(dagcue)) == (None, 0, ["q.a"])


def test_check_reports_a_failure_that_only_a_worker_can_see(sqs, url, replicas, consumer_of):
    dagcue = replicas(queues=queues(sqs, url))
    assert check_configured(dagcue.settings)[-1].ok
    sqs.deny("ReceiveMessage")
    consumer_of(dagcue).step()
    dagcue.rt.meter.flush()
    checked = check_configured(dagcue.settings)[-1]
    assert (checked.kind, checked.ok) == ("queue", False)
    assert "a worker reports: Could not receive messages" in checked.detail


def test_only_the_deletions_that_sqs_failed_are_tried_again(sqs, start, consumer_of):
    url = sqs.create_queue("partial")
    dagcue, asked = start(queues=queues(sqs, url)), []

    def fail_some(request):
        asked.append([each["ReceiptHandle"] for each in request["Entries"]])
        expired = {"Id": "0", "SenderFault": True, "Code": "ReceiptHandleIsInvalid"}
        internal = {"Id": "2", "SenderFault": False, "Code": "InternalError"}
        return 200, {"Successful": [], "Failed": [expired, internal] if len(asked) == 1 else []}

    sqs.answers["DeleteMessageBatch"] = fail_some
    sqs.send(url, [{"type": each} for each in "abc"])
    assert consumer_of(dagcue).step() == 0
    assert asked[1:] == [asked[0][2:]]


def test_a_fifo_group_keeps_its_order_past_a_bad_message(sqs, start, consumer_of, clock):
    url = sqs.create_queue("q.fifo", FifoQueue="true", ContentBasedDeduplication="true")
    dagcue = start(queues=queues(sqs, url))
    sqs.send(url, ["bad", *({"type": f"n{20 - n}"} for n in range(15))], MessageGroupId="g")
    consumer = consumer_of(dagcue)
    while dagcue.rt.queues["q"].lag():
        clock.advance("1s")
        assert consumer.step() == 0
    found = sorted(dagcue.get("/v1/events")["items"], key=lambda each: parse_instant(each["received_at"]))
    assert [each["type"] for each in found] == [f"q.n{20 - n}" for n in range(15)]


def test_a_queue_is_read_slowly_while_its_own_events_wait_to_be_routed(sqs, start, consumer_of, clock):
    url = sqs.create_queue("busy")
    dagcue = start(queues=queues(sqs, url))
    consumer = consumer_of(dagcue)
    dagcue.emit("unrelated")
    clock.advance("1m")
    sqs.send(url, [{"type": "a"}])
    assert consumer.step() == 0
    clock.advance("11s")
    assert consumer.step() == 1
    dagcue.settle()
    assert consumer.step() == 0


def test_a_queue_that_hangs_is_said_not_to_answer(sqs, start, monkeypatch):
    monkeypatch.setattr(gateway, "_CONFIG", gateway._CONFIG.merge(Config(read_timeout=0.05)))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        settings = QueueSettings("q", "sqs", f"{url}/1/q", options=sqs.options | {"endpoint_url": url})
        failure = start(queues={"q": settings}).rt.queues["q"].receive(1)
    assert failure.cause == "Could not receive messages: SQS did not answer in time"
