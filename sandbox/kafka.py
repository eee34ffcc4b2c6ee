"""Runs librdkafka's mock cluster, which speaks Kafka's protocol on loopback from a thread of this process.

It keeps only the newest 5 MB of each partition.
"""

import ctypes
import json
from collections.abc import Iterable
from ctypes import c_char_p, c_int, c_int16, c_size_t, c_void_p
from typing import Any, Self

from confluent_kafka import Producer, cimpl

from sandbox.tether import SandboxError

# The numbers of some of Kafka's requests.
FETCH, OFFSET_COMMIT = 1, 8

_BROKER = 1
_ERROR_BYTES = 512


class MockKafka:
    """One broker. confluent-kafka has no interface to the mock's faults, so this calls librdkafka itself."""

    def __init__(self) -> None:
        self._library = library = ctypes.CDLL(cimpl.__file__)
        for name in ("rd_kafka_conf_new", "rd_kafka_new", "rd_kafka_mock_cluster_new"):
            getattr(library, name).restype = c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = c_char_p
        error = ctypes.create_string_buffer(_ERROR_BYTES), c_size_t(_ERROR_BYTES)
        settings = c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(settings, b"log_level", b"0", *error)
        self._owner = c_void_p(library.rd_kafka_new(0, settings, *error))
        self._cluster = c_void_p(library.rd_kafka_mock_cluster_new(self._owner, 1))
        self._call("group_initial_rebalance_delay_ms", 0)
        self.address = self._call("cluster_bootstraps").decode()
        self.producer = Producer({"bootstrap.servers": self.address, "log_level": 0})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.producer.purge()
        self.producer.close()
        self._call("cluster_destroy")
        self._library.rd_kafka_destroy(self._owner)

    def options(self, group: str = "dagcue") -> dict[str, Any]:
        """Returns a consumer's options. The session is short, because the mock's rebalances last as long."""
        timing = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 200, "fetch.wait.max.ms": 50}
        return {"bootstrap.servers": self.address, "group.id": group, **timing}

    def table(self, name: str) -> str:
        """Returns the table of dagcue.toml for a queue on the topic of the same name."""
        options = "".join(f'"{key}" = {json.dumps(value)}\n' for key, value in self.options(name).items())
        return f'[queues.{name}]\ntype = "kafka"\ntopics = ["{name}"]\n[queues.{name}.options]\n{options}'

    def create_topic(self, name: str, partitions: int = 1) -> None:
        self._call("topic_create", name.encode(), partitions, 1)

    def send(self, topic: str, bodies: Iterable[Any], **fields: Any) -> None:
        """Sends messages and waits for the broker to have them. A body that is not bytes or None is JSON."""
        for body in bodies:
            raw = body if isinstance(body, bytes | None) else json.dumps(body).encode()
            self.producer.produce(topic, raw, **fields)
        if self.producer.flush(60):
            raise SandboxError("The mock cluster did not take the messages.")

    def down(self) -> None:
        self._call("broker_set_down", _BROKER)

    def up(self) -> None:
        self._call("broker_set_up", _BROKER)

    def refuse(self, request: int, code: int, times: int = 1000) -> None:
        """Answers the next requests of that kind with an error."""
        codes = (c_int * times)(*[code] * times)
        self._call("push_request_errors_array", c_int16(request), c_size_t(times), codes)

    def allow(self, request: int) -> None:
        self._call("clear_request_errors", c_int16(request))

    def _call(self, name: str, *arguments: object) -> Any:
        return getattr(self._library, f"rd_kafka_mock_{name}")(self._cluster, *arguments)
