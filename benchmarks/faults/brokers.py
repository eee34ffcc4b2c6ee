"""The SQS queue and the Kafka topic that the replicas of a trial share."""

import random
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from more_itertools import ilen

from benchmarks.faults.fleet import Fleet
from benchmarks.faults.workload import Json
from sandbox.kafka import MockKafka
from sandbox.sqs import MockSqs
from sandbox.tether import SandboxError, wait_until

_PARTITIONS = 6
_OUTAGE_SECONDS = 2


class Brokers:
    """Sends messages, and counts them. Their events have no id, so dagcue must recognise a redelivery."""

    def __init__(self, sqs: MockSqs, kafka: MockKafka, chance: random.Random) -> None:
        self._sqs, self._kafka, self._chance = sqs, kafka, chance
        self._url = sqs.create_queue("faults", VisibilityTimeout="3")
        kafka.create_topic("kafka", _PARTITIONS)
        self.tables = sqs.table("sqs", self._url) + kafka.table("kafka")
        self._good: Counter[str] = Counter()
        self._bad: Counter[str] = Counter()

    def send(self, messages: Sequence[tuple[str, Json]]) -> None:
        """Sends each event to the queue that it is paired with, behind one message that cannot be read."""
        for name in ("sqs", "kafka"):
            events = [event for queue, event in messages if queue == name]
            self._good[name] += len(events)
            self._bad[name] += 1
            if name == "sqs":
                self._sqs.send(self._url, ["not an event", *events])
            else:
                self._kafka.send(name, [b"\xff", *events], partition=self._chance.randrange(_PARTITIONS))

    def interrupt(self, fleet: Fleet) -> None:
        """Stops Kafka for a moment, while SQS refuses to delete what has been stored."""
        fleet.done["Kafka down, and SQS refusing deletions"] += 1
        self._kafka.down()
        self._sqs.deny("DeleteMessageBatch")
        time.sleep(_OUTAGE_SECONDS)
        self._sqs.answers.clear()
        self._kafka.up()

    def miscounts(self, fleet: Fleet, patience: float) -> list[str]:
        """Waits for both queues to drain, and says how what is stored differs from what was sent."""

        def statuses() -> list[Json]:
            return list(fleet.request_until_answered("GET", "/v1/queues")["items"])

        # A lag that was measured before the last message was sent proves nothing.
        earlier = {each["lag_at"] for each in statuses()}

        def has_drained() -> bool:
            return all(
                it["lag"] == 0 and it["lag_at"] not in earlier and not it["error"] for it in statuses()
            )

        with suppress(SandboxError):
            wait_until(has_drained, "the queues to drain", patience, 0.5)
        wrong = []
        for each in statuses():
            name = each["name"]
            found = ilen(fleet.items("/v1/events", f"type={name}.*")), each["dead_letters"], each["lag"]
            if found != (expected := (self._good[name], self._bad[name], 0)):
                wrong.append(f"{name}: events, dead letters and lag are {found}, not {expected}")
        return wrong
