"""Measures how far a Kafka group is behind, with a client that never joins the group."""

import threading
from collections import Counter
from collections.abc import Sequence

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from dagcue.gateways.protocols import QueueFailure
from dagcue.gateways.queues.kafka_client import KafkaClients

_TIMEOUT_SECONDS = 3


class LagMeter:
    """Reads the group's lag, and keeps the consumer's errors for as long as they seem to hold it up.

    librdkafka reports an error such as a lost permission only once, and never says that it is over. So an
    error stands until its topic has no lag, or the group's offsets in it move.
    """

    def __init__(self, clients: KafkaClients, topics: Sequence[str]) -> None:
        self._clients, self._topics = clients, topics
        self._lock = threading.Lock()
        self._client: Consumer | None = None
        self._errors: dict[str, str] = {}
        self._committed: Counter[str] = Counter()

    def report(self, topic: str | None, cause: str) -> None:
        """Records the consumer's error in one topic, or with None in all of them."""
        affected = [topic] if topic and topic in self._topics else self._topics
        self._errors.update(dict.fromkeys(affected, cause))

    def measure(self) -> int | QueueFailure:
        with self._lock:
            try:
                client = self._client = self._client or self._clients.new_consumer()
                try:
                    lag, committed = self._read_offsets(client)
                finally:
                    # This delivers the client's logs and connection errors.
                    client.poll(0)
            except KafkaException as error:
                if error.args[0].fatal():
                    self._client = None
                return QueueFailure(f"Could not read the offsets: {self._clients.explain(error.args[0])}")
            for topic in self._topics:
                if not lag[topic] or committed[topic] != self._committed[topic]:
                    self._errors.pop(topic, None)
            self._committed = committed
            cause = next(iter(self._errors.copy().values()), None)
            return QueueFailure(cause, lag.total()) if cause else lag.total()

    def close(self) -> None:
        # A measurement that is waiting for a dead broker must not hold up the end of the process.
        if self._lock.acquire(blocking=False):
            client, self._client = self._client, None
            self._lock.release()
            if client:
                client.close()

    def _read_offsets(self, client: Consumer) -> tuple[Counter[str], Counter[str]]:
        """Returns each topic's lag, and the sum of the group's offsets in it."""
        partitions = [(topic, number) for topic in self._topics for number in _partitions(client, topic)]
        stored = _offsets(client.committed([TopicPartition(*each) for each in partitions], _TIMEOUT_SECONDS))
        # As a time, each of these two constants asks for that end of the partition.
        first, end = (
            _offsets(
                client.offsets_for_times([TopicPartition(*it, at) for it in partitions], _TIMEOUT_SECONDS)
            )
            for at in (OFFSET_BEGINNING, OFFSET_END)
        )
        start = end if self._clients.starts_at_the_end else first
        lag: Counter[str] = Counter()
        committed: Counter[str] = Counter()
        for key in partitions:
            position = max(stored[key], first[key]) if 0 <= stored[key] <= end[key] else start[key]
            lag[key[0]] += end[key] - position
            committed[key[0]] += max(stored[key], 0)
        return lag, committed


def _partitions(client: Consumer, topic: str) -> list[int]:
    found = client.list_topics(topic, _TIMEOUT_SECONDS).topics[topic]
    if found.error:
        raise KafkaException(KafkaError(found.error.code(), f"{topic}: {found.error.str()}"))
    return list(found.partitions)


def _offsets(partitions: Sequence[TopicPartition]) -> dict[tuple[str, int], int]:
    for each in partitions:
        if each.error:
            raise KafkaException(each.error)
    return {(each.topic, each.partition): each.offset for each in partitions}
