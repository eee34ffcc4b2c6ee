"""Builds librdkafka's consumers, and passes their logs and errors on without secrets."""

import logging
import re
import time
from typing import Any

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException

from dagcue.config.queues import QueueSettings
from dagcue.gateways.queues.error_text import redactor

log = structlog.get_logger()

_DEFAULTS = {
    "client.id": "dagcue",
    "auto.offset.reset": "earliest",
    "auto.commit.interval.ms": 1000,
    # Fetch a quarter as far ahead as librdkafka would, and top that up sooner.
    "queued.max.messages.kbytes": 16_384,
    "fetch.queue.backoff.ms": 100,
    # librdkafka would take five minutes to notice a topic that has been made, or a permission that is back.
    "topic.metadata.refresh.interval.ms": 30_000,
}
# librdkafka reports every attempt to connect, which is many each second during an outage.
_LOG_EVERY_SECONDS = 60
_CONNECTION_ERROR_SECONDS = 60
_BROKER_NAME = re.compile(r"^\S+/(bootstrap|\d+): ")
_STARTS_AT_THE_END = ("latest", "largest", "end")
_LAST_OPTION = "end.of.the.options"


class KafkaClients:
    """Builds one queue's consumers, and is their logger. Raises ValueError for an option that is wrong."""

    def __init__(self, settings: QueueSettings) -> None:
        self._name, self._redact = settings.name, redactor(settings)
        self.options: dict[str, Any] = _DEFAULTS | dict(settings.options)
        self._quiet_until: dict[str, float] = {}
        self._connection_error, self._connection_failed_at = "", 0.0
        self._check_options()

    @property
    def starts_at_the_end(self) -> bool:
        """Whether a partition in which the group has no offset is read from its end."""
        return str(self.options["auto.offset.reset"]).lower() in _STARTS_AT_THE_END

    def new_consumer(self, **callbacks: Any) -> Consumer:
        """Builds a consumer that commits, in the background, only the offsets given to `store_offsets`."""
        offsets = {"enable.auto.offset.store": False, "enable.auto.commit": True}
        return Consumer(self.options | offsets | {"logger": self, "error_cb": self._on_error, **callbacks})

    def describe(self, error: KafkaError) -> str:
        return self._redact(_BROKER_NAME.sub("", error.str()))

    def explain(self, error: KafkaError) -> str:
        """Describes an error. A request that got no answer is explained by why connecting last failed."""
        is_local = error.code() < KafkaError.UNKNOWN
        is_recent = time.monotonic() - self._connection_failed_at < _CONNECTION_ERROR_SECONDS
        return (self._connection_error if is_local and is_recent else "") or self.describe(error)

    def log(self, level: int, template: str, *parts: object) -> None:
        """Takes a line of librdkafka's log, whose first part names its kind."""
        kind, now = str(parts[:1]), time.monotonic()
        if level < logging.WARNING:
            log.debug("kafka_log", queue=self._name, line=self._redact(template % parts))
        elif now >= self._quiet_until.get(kind, 0):
            self._quiet_until[kind] = now + _LOG_EVERY_SECONDS
            log.warning("kafka_log", queue=self._name, line=self._redact(template % parts))

    def _on_error(self, error: KafkaError) -> None:
        # That one only sums up the errors before it, which name the cause.
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._connection_error, self._connection_failed_at = self.describe(error), time.monotonic()

    def _check_options(self) -> None:
        """Has librdkafka check the options without connecting, by ending them with one that it refuses."""
        try:
            Consumer(self.options | {_LAST_OPTION: True})
        except KafkaException as error:
            if _LAST_OPTION not in error.args[0].str():
                raise ValueError(f"options: {self.describe(error.args[0])}") from None
