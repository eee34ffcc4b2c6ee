"""The rate at which Kafka messages become stored events."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import NamedTuple

from confluent_kafka import KafkaError

from benchmarks.speed.bench import Bench, fake_airflow, in_turns
from benchmarks.speed.load import post_for
from benchmarks.speed.results import Result, at_least
from benchmarks.speed.service import NEVER, SEEDING_SECONDS, Json, Service, event, rule
from sandbox.kafka import FETCH, MockKafka
from sandbox.tether import wait_until

_ROUNDS = 4
_BATCH = 100
_PARTITIONS = 8


class _Turn(NamedTuple):
    """A turn's number of events, and the seconds until they were stored and until the worker was done."""

    events: int
    to_store: float
    to_finish: float


def _events(kind: str) -> Iterator[Json]:
    for n in count():
        data = {"rows": n, "table": "orders"}
        yield {"type": kind, "id": f"e{n}", "partition": f"k{n % 1000}", "data": data}


def _stored(dagcue: Service) -> int:
    """Returns how many events are stored. None is a duplicate, so their serials have no gaps."""
    return int(dagcue.database.sql("SELECT max(serial) FROM events")[0][0] or 0)


def _consume(broker: MockKafka, dagcue: Service, messages: list[Json]) -> float:
    """Returns how long the messages take to be stored. Fetches are refused until all have been produced."""
    wanted = _stored(dagcue) + len(messages)
    broker.refuse(FETCH, KafkaError.REQUEST_TIMED_OUT, 100_000)
    broker.send("orders", messages)
    broker.allow(FETCH)
    began = time.perf_counter()
    wait_until(lambda: _stored(dagcue) >= wanted, "the messages to be stored", SEEDING_SECONDS, 0.02)
    return time.perf_counter() - began


def _take_turns(bench: Bench, *, with_rules: bool) -> dict[str, list[_Turn]]:
    """Gives one installation events from Kafka and in batched requests, in turns.

    Kafka gets as many as the latest turn of requests stored. The worker routes all of a turn's events before
    the next, so that none pays for the one before.
    """
    turns: dict[str, list[_Turn]] = defaultdict(list)
    with MockKafka() as broker, fake_airflow() as airflow:
        broker.create_topic("orders", _PARTITIONS)
        table = broker.table("orders") + '"fetch.error.backoff.ms" = 20\n'
        with bench.dagcue(airflow.settings(), table) as dagcue:
            if with_rules:
                dagcue.save([rule(name, event(f"{name}.loaded", min=NEVER)) for name in ("orders", "posted")])
            messages, posted = _events("loaded"), _events("posted.loaded")
            batches = (list(islice(posted, _BATCH)) for _ in count())
            for way in in_turns(["post", "kafka"], 1 + bench.size(_ROUNDS, 2)):
                before = _stored(dagcue)
                if way == "kafka":
                    took = _consume(broker, dagcue, list(islice(messages, turns["post"][-1].events)))
                else:
                    took = post_for(dagcue.port, dagcue.sender.token, batches, bench.seconds(3, 0.5))[1]
                stored_at = time.perf_counter()
                if with_rules:
                    dagcue.wait_for_count(_stored(dagcue), 0.1)
                else:
                    dagcue.wait_until_at_rest()
                turns[way].append(
                    _Turn(_stored(dagcue) - before, took, took + time.perf_counter() - stored_at)
                )
    return turns


def _compare(work: str, turns: dict[str, list[_Turn]], seconds: Callable[[_Turn], float]) -> Result:
    # The first turn of each is a warm-up.
    rate = {way: sum(each.events for each in it[1:]) / sum(map(seconds, it[1:])) for way, it in turns.items()}
    measured, baseline = f"{rate['kafka']:,.0f}/s", f"batches of {_BATCH} posted: {rate['post']:,.0f}/s"
    return at_least(0.8, work, rate["kafka"] / rate["post"], measured, baseline)


def kafka(bench: Bench) -> Iterator[Result]:
    """Compares Kafka with batched requests, where a rule counts every event and where no rule wants any."""
    turns = _take_turns(bench, with_rules=True)
    yield _compare("Kafka messages stored, while a rule counts them", turns, lambda each: each.to_store)
    yield _compare("Kafka messages, until all are counted", turns, lambda each: each.to_finish)
    turns = _take_turns(bench, with_rules=False)
    yield _compare("Kafka messages stored, which no rule wants", turns, lambda each: each.to_store)
