"""Reads Kafka topics as one member of a consumer group, with confluent-kafka."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from dagcue.config.queues import QueueSettings
from dagcue.core.queues.message import Message, broker_time, kafka_id
from dagcue.gateways.protocols import QueueFailure
from dagcue.gateways.queues.kafka_client import KafkaClients
from dagcue.gateways.queues.kafka_lag import LagMeter

_POLL_SECONDS = 0.5
_TIMEOUT_SECONDS = 5
# These are part of a group's normal life. At worst some messages come again.
_HARMLESS = (
    KafkaError._PARTITION_EOF,
    KafkaError._NO_OFFSET,
    KafkaError._ASSIGNMENT_LOST,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
)

_Partition = tuple[str, int]


class KafkaQueue:
    """Implements `Queue`. It joins its group at the first `receive`."""

    def __init__(self, settings: QueueSettings) -> None:
        self._topics = list(dict.fromkeys(settings.topics))
        self._clients = KafkaClients(settings)
        self._meter = LagMeter(self._clients, self._topics)
        self._consumer: Consumer | None = None
        # The last record of each partition that has been received and not acknowledged.
        self._last: dict[_Partition, Any] = {}
        # A partition stays paused when it is taken away, so it stays here until it is ours again.
        self._paused: set[_Partition] = set()
        # What `hold` was given from a partition that it had not paused yet.
        self._early: list[Any] = []

    def receive(self, most: int) -> list[Message] | QueueFailure:
        try:
            consumer = self._consumer or self._join()
            self._resume(consumer)
            records, self._early = self._early or _fetch(consumer, most), []
            records = self._without_errors(records)
            self._last = {(each.topic(), each.partition()): each for each in records}
            return list(map(_to_message, records))
        except Exception as error:
            # A new consumer starts from the committed offsets, so what this one had fetched is not lost.
            self.leave()
            if not isinstance(error, KafkaException):
                raise
            return QueueFailure(f"Could not receive messages: {self._clients.describe(error.args[0])}")

    def acknowledge(self) -> None:
        """Marks the offsets to be committed, which happens within a second, at a rebalance and at `leave`."""
        last, self._last = self._last, {}
        for record in last.values():
            assert self._consumer is not None
            # This fails for a partition that has gone to another member, which reads the messages again.
            with suppress(KafkaException):
                self._consumer.store_offsets(record)

    def hold(self) -> None:
        """Pauses the partitions and polls, because a member that stops polling is put out of its group."""
        if consumer := self._consumer:
            with suppress(KafkaException):
                if running := _assigned(consumer) - self._paused:
                    consumer.pause(_as_list(running))
                    self._paused |= running
                if (record := consumer.poll(0)) is not None:
                    self._early.append(record)

    def leave(self) -> None:
        consumer, self._consumer = self._consumer, None
        self._last, self._paused, self._early = {}, set(), []
        if consumer:
            with suppress(KafkaException):
                consumer.close()

    def lag(self) -> int | QueueFailure:
        return self._meter.measure()

    def close(self) -> None:
        self._meter.close()

    def _join(self) -> Consumer:
        self._consumer = self._clients.new_consumer(on_commit=self._on_commit)
        self._consumer.subscribe(self._topics, on_assign=self._on_assign)
        return self._consumer

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Commits the end of each partition that the group is about to start there.

        Until it has an offset, each restart or rebalance would start at the end again, and skip messages.
        """
        if not (partitions and self._clients.starts_at_the_end):
            return
        new = [each for each in consumer.committed(partitions, _TIMEOUT_SECONDS) if each.offset < 0]
        if ends := [TopicPartition(each.topic, each.partition, OFFSET_END) for each in new if not each.error]:
            found = consumer.offsets_for_times(ends, _TIMEOUT_SECONDS)
            consumer.commit(offsets=found, asynchronous=False)

    def _resume(self, consumer: Consumer) -> None:
        if self._paused and (ours := self._paused & _assigned(consumer)):
            consumer.resume(_as_list(ours))
            self._paused -= ours

    def _without_errors(self, records: list[Any]) -> list[Any]:
        """Reports the errors that came among the records, and raises one that has ended the consumer."""
        messages = []
        for record in records:
            error = record.error()
            if error is None:
                messages.append(record)
            elif error.fatal() or error.code() == KafkaError._FATAL:
                raise KafkaException(error)
            else:
                self._report("receive messages", record.topic(), error)
        return messages

    def _on_commit(self, error: KafkaError | None, partitions: list[TopicPartition]) -> None:
        if error:
            self._report("commit offsets", None, error)
        for each in partitions:
            if each.error:
                self._report("commit offsets", each.topic, each.error)

    def _report(self, action: str, topic: str | None, error: KafkaError) -> None:
        if error.code() not in _HARMLESS:
            self._meter.report(topic, f"Could not {action}: {self._clients.describe(error)}")


def _fetch(consumer: Consumer, most: int) -> list[Any]:
    """Waits for one record, and adds those that are already here. `consume` alone waits for a full batch."""
    first = consumer.poll(_POLL_SECONDS)
    return [] if first is None else [first, *consumer.consume(most - 1, 0)]


def _assigned(consumer: Consumer) -> set[_Partition]:
    return {(each.topic, each.partition) for each in consumer.assignment()}


def _as_list(partitions: Iterable[_Partition]) -> list[TopicPartition]:
    return [TopicPartition(*each) for each in partitions]


def _to_message(record: Any) -> Message:
    body, (_, milliseconds) = record.value(), record.timestamp()
    message_id = kafka_id(record.topic(), record.partition(), record.offset(), milliseconds, body)
    return Message(message_id, body, _headers(record), broker_time(milliseconds))


def _headers(record: Any) -> dict[str, str]:
    try:
        headers = record.headers() or ()
    except (UnicodeDecodeError, SystemError):
        # The driver raises for a name that is not UTF-8.
        return {}
    return {name: value.decode(errors="backslashreplace") for name, value in headers if value is not None}
