"""Kafka queues, on librdkafka's mock cluster."""

import time
from contextlib import suppress

import pytest
from cloudevents.core.bindings.kafka import to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent
from confluent_kafka import KafkaError
from structlog.testing import capture_logs

from dagcue.config.queues import QueueSettings
from dagcue.core.errors import ServiceUnavailable
from dagcue.gateways.queues import kafka as gateway
from dagcue.gateways.queues import kafka_lag
from sandbox.kafka import FETCH, MockKafka
from tests.support.service import on_sqlite
from tests.support.waiting import eventually

pytestmark = on_sqlite

EVENT = {"type": "a"}


@pytest.fixture
def kafka(monkeypatch):
    monkeypatch.setattr(gateway, "_POLL_SECONDS", 0.05)
    with MockKafka() as cluster:
        cluster.create_topic("t", 2)
        yield cluster


def queues(kafka, **options):
    quick = {"auto.commit.interval.ms": 50, "reconnect.backoff.max.ms": 200, "fetch.error.backoff.ms": 50}
    return {"q": QueueSettings("q", "kafka", topics=("t",), options=kafka.options() | quick | options)}


def stored(dagcue):
    return dagcue.get("/v1/events", limit=1000)["items"]


def status(dagcue):
    return dagcue.get("/v1/queues")["items"][0]


def consume_until(done, *consumers):
    def step():
        for consumer in consumers:
            with suppress(ServiceUnavailable):
                consumer.step()
        return done()

    eventually(step, 40)


def test_a_worker_reads_from_the_earliest_offset_and_commits_when_it_stops(kafka, replicas):
    kafka.send("t", [EVENT, None, b"\xff\0", EVENT], partition=0, timestamp=1_700_000_000_000)
    for number, encode in enumerate((to_binary_event, to_structured_event)):
        record = encode(CloudEvent({"type": "made", "source": "shop", "id": f"{number} %41"}, {"rows": 1}))
        kafka.send("t", [record.value], headers=record.headers, partition=1)
    dagcue = replicas(queues=queues(kafka, **{"auto.commit.interval.ms": 600_000}))
    assert dagcue.rt.queues["q"].lag() == 6
    dagcue.run()
    found = eventually(lambda: len(stored(dagcue)) == 4 and stored(dagcue), 30)
    own = sorted((each["id"][:6], each["time"]) for each in found if each["type"] == "q.a")
    assert own == [("t|0|0|", "2023-11-14T22:13:20Z"), ("t|0|3|", "2023-11-14T22:13:20Z")]
    cloud = sorted((each["id"], each["data"]) for each in found if each["type"] == "q.made")
    assert cloud == [("shop|0 %2541", {"rows": 1}), ("shop|1 %2541", {"rows": 1})]
    assert [each["body"] for each in dagcue.get("/v1/queues/q/dead-letters")["items"]] == ["\\xff\\x00"]
    dagcue.worker.stop()
    dagcue.running = False
    assert dagcue.rt.queues["q"].lag() == 0


def test_an_outage_of_the_database_commits_nothing_and_keeps_the_group(kafka, start, consumer_of, outage):
    dagcue = start(queues=queues(kafka, **{"session.timeout.ms": 2000, "max.poll.interval.ms": 2000}))
    consumer, queue = consumer_of(dagcue), dagcue.rt.queues["q"]
    kafka.send("t", [EVENT], partition=0)
    consume_until(lambda: stored(dagcue) and queue.lag() == 0, consumer)
    member = queue._consumer.memberid()
    with outage(dagcue):
        kafka.send("t", [EVENT] * 3, partition=0)
        consume_until(lambda: queue._paused, consumer)
        kafka.send("t", [EVENT] * 3, partition=1)
        past_the_poll_interval = time.monotonic() + 3
        consume_until(lambda: time.monotonic() > past_the_poll_interval, consumer)
        assert (queue.lag(), len(stored(dagcue))) == (6, 1)
    consume_until(lambda: queue.lag() == 0, consumer)
    assert (len(stored(dagcue)), queue._consumer.memberid()) == (7, member)


def test_a_rebalance_during_an_outage_loses_and_doubles_nothing(kafka, start, consumer_of, outage):
    replicas = [start(queues=queues(kafka, **{"session.timeout.ms": 2000})) for _ in range(2)]
    first, second = map(consumer_of, replicas)
    queue, other = (each.rt.queues["q"] for each in replicas)

    def send():
        for partition in (0, 1):
            kafka.send("t", [EVENT] * 5, partition=partition)

    send()
    with outage(replicas[0]):
        consume_until(lambda: queue._paused, first)
        consume_until(lambda: len(stored(replicas[1])) == 5, first, second)
    send()
    consume_until(lambda: queue.lag() == 0, first, second)
    assert len(queue._consumer.assignment()) == len(other._consumer.assignment()) == 1
    # The first replica gets back a partition that it had paused.
    second.stop()
    send()
    consume_until(lambda: queue.lag() == 0, first)
    assert len(stored(replicas[0])) == 30


def test_a_group_that_starts_at_the_end_misses_nothing_across_its_first_restart(kafka, start, consumer_of):
    kafka.send("t", [{"type": "old"}], partition=0)
    dagcue = start(queues=queues(kafka, **{"auto.offset.reset": "latest", "session.timeout.ms": 2000}))
    consumer, queue = consumer_of(dagcue), dagcue.rt.queues["q"]
    consume_until(lambda: queue._consumer.assignment(), consumer)
    consumer.stop()
    for partition in (0, 1):
        kafka.send("t", [EVENT], partition=partition)
    assert queue.lag() == 2
    consume_until(lambda: queue.lag() == 0, consumer)
    assert [each["type"] for each in stored(dagcue)] == ["q.a", "q.a"]


def test_a_lost_permission_shows_until_messages_flow_again(kafka, start, consumer_of):
    dagcue = start(queues=queues(kafka))
    consumer = consumer_of(dagcue)
    kafka.send("t", [EVENT])
    kafka.refuse(FETCH, KafkaError.TOPIC_AUTHORIZATION_FAILED)
    consume_until(lambda: consumer.measure() and status(dagcue)["error"], consumer)
    consumer.step()
    consumer.measure()
    assert ("authorization failed" in status(dagcue)["error"], status(dagcue)["lag"]) == (True, 1)
    kafka.allow(FETCH)
    consume_until(lambda: consumer.measure() and not status(dagcue)["error"], consumer)
    assert len(stored(dagcue)) == 1


def test_an_unreachable_broker_is_named_without_secrets_and_recovers(
    kafka, start, consumer_of, monkeypatch, capfd
):
    monkeypatch.setattr(kafka_lag, "_TIMEOUT_SECONDS", 0.5)
    dagcue = start(queues=queues(kafka, **{"sasl.password": "hush-hush"}))
    consumer = consumer_of(dagcue)
    kafka.send("t", [EVENT])
    kafka.down()
    with capture_logs() as logs:
        consumer.step()
        consumer.measure()
    assert "Connection refused" in status(dagcue)["error"]
    assert {"kafka_log", "queue_failing"} <= {each["event"] for each in logs}
    assert "hush" not in repr(logs)
    assert capfd.readouterr().err == ""
    kafka.up()
    consume_until(lambda: consumer.measure() and stored(dagcue) and not status(dagcue)["error"], consumer)
