"""The neighbours beside which another team's launches are timed. The large delete is in `backlog`."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from benchmarks.speed.bench import Bench
from benchmarks.speed.probe import Inlet, two_teams
from benchmarks.speed.results import Result
from benchmarks.speed.service import NEVER, Json, event, rule
from dagcue.services.queues.back_pressure import BEHIND_AFTER
from sandbox.kafka import MockKafka
from sandbox.slow_source import SlowSource
from sandbox.tether import wait_until

# This is longer than Airflow's default `timeout`, so that the samples cover what follows a time-out too.
_HANGING_SECONDS = 25


def busy_rule(name: str, *conditions: Json, **fields: Any) -> Json:
    return rule(name, *conditions, team="busy", **fields)


def _extract_rules(kind: str, rules: int) -> list[Json]:
    """Returns rules that each need their own regular expression."""
    tests = [f"extract(data.path, 'table{n}/part-(\\d+)[.]csv') is not null" for n in range(rules)]
    return [busy_rule(f"r{n}", event(kind, where=test, min=NEVER)) for n, test in enumerate(tests)]


def _file_events(number: int, events: int, rules: int) -> list[Json]:
    """Returns one round's events. Each is wanted by one of the `_extract_rules`."""
    paths = [f"table{n % rules}/part-{n}.csv" for n in range(events)]
    return [{"type": "busy", "id": f"{number}/{it}", "partition": "k", "data": {"path": it}} for it in paths]


def extracts(bench: Bench) -> Iterator[Result]:
    """Routes events past rules that each need their own regular expression. One rule wants each event."""
    rules, events = bench.size(400), bench.size(500)
    with two_teams(bench) as probe:
        dagcue = probe.dagcue
        dagcue.save(_extract_rules("busy", rules))

        def work(number: int) -> None:
            dagcue.send(_file_events(number, events, rules))
            probe.wait_for(lambda: dagcue.database.events_counted() >= events * (number + 1))

        yield probe.beside(f"{rules:,} rules with their own `extract()` and {events:,} events", work)


def shared_queue(bench: Bench) -> Iterator[Result]:
    """Sends both teams' events through one Kafka topic, faster than the other team's rules can take them."""
    rules, per_second = 1000, 200
    with MockKafka() as broker:
        broker.create_topic("shared")
        inlet = Inlet(lambda each: broker.send("shared", [each]), "shared.")
        with two_teams(bench, broker.table("shared"), inlet) as probe:
            dagcue, rounds = probe.dagcue, count()
            dagcue.save(_extract_rules("shared.busy", rules))
            wait_until(lambda: dagcue.api("GET", "/v1/queues")["items"][0]["lag"] == 0, "the queue", 60)

            def work(_: int) -> None:
                broker.send("shared", _file_events(next(rounds), per_second, rules))
                probe.pause(1)

            def is_behind() -> bool:
                work(0)
                return dagcue.database.backlog_seconds("busy") > BEHIND_AFTER.total_seconds()

            title = f"{per_second} messages a second for {rules:,} slow rules, on the same Kafka topic"
            yield probe.beside(
                title, work, begin=lambda: wait_until(is_behind, "a backlog", 120, 0), seconds=20
            )


def fan_out(bench: Bench) -> Iterator[Result]:
    """Sends events that each open and launch a decision of every rule."""
    rules, events = bench.size(2000), bench.size(200)
    with two_teams(bench) as probe:
        probe.dagcue.save([busy_rule(f"r{n}", event("busy")) for n in range(rules)])

        def work(number: int) -> None:
            probe.dagcue.send([{"type": "busy", "id": f"{number}-{n}"} for n in range(events)])
            probe.wait_for(lambda: probe.launches["etl"] >= rules * events * (number + 1))

        yield probe.beside(f"{events:,} events that each match {rules:,} rules", work)


def apply(bench: Bench) -> Iterator[Result]:
    """Applies new rules in one request. Every stored event counts for each of them."""
    rules, events = bench.size(1000), bench.size(500)
    with two_teams(bench) as probe:
        dagcue = probe.dagcue
        dagcue.send([{"type": "busy", "id": f"e{n}", "partition": "k"} for n in range(events)])

        def work(number: int) -> None:
            names = [f"r{number}-{n}" for n in range(rules)]
            dagcue.save([busy_rule(name, event("busy")) for name in names])
            for name in names:
                probe.wait_for(lambda: dagcue.database.matches(name) >= events)  # noqa: B023

        yield probe.beside(f"applying {rules:,} rules over {events:,} stored events", work)


def hanging_details(bench: Bench) -> Iterator[Result]:
    """Sends an event a second for a DAG whose details Airflow never returns."""
    with two_teams(bench) as probe:
        probe.dagcue.save([busy_rule("r", event("busy"))])

        def work(_: int) -> None:
            probe.dagcue.send([{"type": "busy"}])
            probe.pause(1)

        def begin() -> None:
            hang = probe.airflow.inject("hang", "GET", "/dags/etl/details$", times=None)

            def has_hung() -> bool:
                # The DAG is read only once the reading from saving the rule has expired.
                work(0)
                return hang.hits > 0

            wait_until(has_hung, "a read of the DAG", 60, 0)

        yield probe.beside("one DAG whose details hang", work, begin=begin, seconds=_HANGING_SECONDS)


def hanging_posts(bench: Bench) -> Iterator[Result]:
    """Makes 16 decisions ready for a DAG whose POSTs Airflow never answers."""
    with two_teams(bench) as probe:
        probe.dagcue.save([busy_rule("r", event("busy"))])

        def begin() -> None:
            hang = probe.airflow.inject("hang", "POST", "/dags/etl/dagRuns$", times=None)
            probe.dagcue.send([{"type": "busy"}] * 16)
            wait_until(lambda: hang.hits, "a POST", 30, 0.01)

        yield probe.beside(
            "16 hanging POSTs to one DAG", lambda _: probe.pause(1), begin=begin, seconds=_HANGING_SECONDS
        )


def chain(bench: Bench) -> Iterator[Result]:
    """Runs a chain of rules to its end, and then corrects the last one again and again."""
    length = bench.size(520)
    loaded = {"type": "busy", "partition": "2026-01-01"}
    conditions = [[event("busy", where="id == 'first'")]]
    conditions += [[{"type": "rule", "rule": f"r{n}"}] for n in range(length - 1)]
    conditions[-1].append(event("busy"))
    rerun: Json = {"grain": "day", "corrections": {"action": "rerun"}}
    with two_teams(bench) as probe:
        dagcue = probe.dagcue
        dagcue.save([busy_rule(f"r{n}", *each, **rerun) for n, each in enumerate(conditions)])
        probe.airflow.auto_finish = False
        dagcue.send([loaded | {"id": "first"}])
        for _ in range(length):
            probe.finish_run()

        def work(number: int) -> None:
            dagcue.send([loaded | {"id": f"correction-{number}"}])
            probe.wait_for(lambda: probe.launches["etl"] > length + number, 0.01)
            probe.finish_run()

        yield probe.beside(f"corrections at the end of {length:,} chained rules", work)


def slow_source(bench: Bench) -> Iterator[Result]:
    """Sends 20 events a second to ten decisions, whose source takes two seconds to say "not yet"."""
    with SlowSource(lambda: 2) as source, two_teams(bench, source.table("slow")) as probe:
        not_yet = {"type": "http", "source": "slow", "path": "{{ partition.key }}", "value": "body", "min": 2}
        probe.dagcue.save([busy_rule("r", event("busy"), not_yet)])

        def work(number: int) -> None:
            probe.dagcue.send([{"type": "busy", "id": f"e{number}", "partition": f"k{number % 10}"}])
            probe.pause(0.05)

        def begin() -> None:
            work(-1)
            wait_until(lambda: source.reads, "a read of the source", 30, 0.01)

        yield probe.beside("a stream of events on a slow source", work, begin=begin)
