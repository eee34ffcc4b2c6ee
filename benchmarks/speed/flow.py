"""Benchmarks of throughput: storing events, and turning them into launches."""

import os
import socket
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.bench import LIFTED, Bench, fake_airflow, in_turns
from benchmarks.speed.database import new_database
from benchmarks.speed.load import post_for
from benchmarks.speed.results import Result, at_least, rate_against_release
from benchmarks.speed.service import NEVER, Json, Service, event, rule
from dagcue.cli.server import THREADS
from dagcue.cli.server_process import ServerProcess
from sandbox.fake_airflow import FakeAirflow
from sandbox.tether import Tethered, free_port, wait_until

_ROUNDS = 4
_BATCH = 100
_WARM_UP_SECONDS = 0.5


def _events() -> Iterator[Json]:
    """Yields events that each count for one of 1,000 decisions, none of which ever launches."""
    for n in count():
        yield {
            "type": "orders.loaded",
            "id": f"e{n}",
            "partition": f"k{n % 1000}",
            "data": {"rows": n, "table": "orders"},
        }


@contextmanager
def _bare_route(bench: Bench) -> Iterator[int]:
    """Serves the baseline route with dagcue's own server and kind of database, and yields its port."""
    port = free_port()
    argv = [
        *(sys.executable, "-m", "gunicorn", "benchmarks.speed.bare:app", "--no-control-socket"),
        *("--bind", f"127.0.0.1:{port}", "--chdir", str(Path(__file__).parents[2])),
        *(
            "--worker-class",
            f"{ServerProcess.__module__}.{ServerProcess.__name__}",
            "--threads",
            str(THREADS),
        ),
    ]

    def listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with TemporaryDirectory() as folder, new_database(bench.database, Path(folder)) as database:
        database.sql("CREATE TABLE bare (id text PRIMARY KEY, body text)")
        # Sixteen writers can keep one of them waiting for longer than SQLite's default allows.
        url = database.url + ("?timeout=60" if bench.database == "sqlite" else "")
        server = Tethered(argv, Path(folder, "bare.log"), env=os.environ | {"BENCH_DATABASE": url})
        try:
            wait_until(listening, "the bare route", 60)
            yield port
        finally:
            server.stop()


def ingest(bench: Bench) -> Iterator[Result]:
    """Compares single and batched events with the baseline route, and batches with the release, in turns.

    The worker catches up before each turn, so that none pays for the backlog of the one before.
    """
    with (
        fake_airflow() as airflow,
        bench.dagcue(airflow.settings()) as current,
        bench.dagcue(airflow.settings(), released=True) as released,
        _bare_route(bench) as bare,
    ):
        for dagcue in (current, released):
            dagcue.save([rule("orders", event("orders.loaded", min=NEVER))])
        events = _events()
        batches = (list(islice(events, _BATCH)) for _ in count())
        ways = {"bare": None, "single": current, "batch": current, "released": released}
        sent = dict.fromkeys(ways.values(), 0)

        def turn(way: str, seconds: float) -> tuple[int, float, float]:
            """Returns how many events were taken, in how long, and how long it was until all were counted."""
            dagcue, is_batch = ways[way], way in ("batch", "released")
            port, token = (dagcue.port, dagcue.sender.token) if dagcue else (bare, "")
            began = time.perf_counter()
            answered, took = post_for(port, token, batches if is_batch else events, seconds)
            taken = answered * _BATCH if is_batch else answered
            sent[dagcue] += taken
            if dagcue:
                dagcue.wait_for_count(sent[dagcue], 0.1)
            return taken, took, time.perf_counter() - began

        for way in ways:
            turn(way, _WARM_UP_SECONDS)
        turns = defaultdict(list)
        for way in in_turns(list(ways), bench.size(_ROUNDS, 1)):
            turns[way].append(turn(way, bench.seconds(3, 0.5)))
    rate, counted = {}, {}
    for way, each in turns.items():
        taken, took, until_counted = map(sum, zip(*each, strict=True))
        rate[way], counted[way] = taken / took, taken / until_counted
    floor, batched = f"bare route: {rate['bare']:,.0f}/s", f"Events in batches of {_BATCH}"
    for way, work, target in (("single", "Single events, 16 connections", 0.5), ("batch", batched, 5)):
        ours = f"{rate[way]:,.0f}/s; {counted[way]:,.0f}/s until all are counted"
        yield at_least(target, work, rate[way] / rate["bare"], ours, floor)
    for rates, work in ((rate, f"{batched}, acknowledged"), (counted, f"{batched}, until all are counted")):
        ratio = rates["batch"] / rates["released"]
        yield rate_against_release(work, ratio, f"{rates['batch']:,.0f}/s", f"{rates['released']:,.0f}/s")


def launches(bench: Bench) -> Iterator[Result]:
    """Sends events as fast as they turn into runs, to the current code and the release in turns."""
    with ExitStack() as stack:
        sides = []
        for released in (False, True):
            airflow = stack.enter_context(fake_airflow())
            dagcue = stack.enter_context(bench.dagcue(airflow.settings(), released=released, **LIFTED))
            dagcue.save([rule(f"rule-{n}", event(f"type.{n}")) for n in range(10)])
            _launch_for(dagcue, airflow, 0)
            sides.append((dagcue, airflow))
        rates = defaultdict(list)
        for side in in_turns(sides, bench.size(_ROUNDS, 1)):
            rates[side].append(_launch_for(*side, bench.seconds(5)))
    ours, theirs = (sum(rates[side]) / len(rates[side]) for side in sides)
    yield rate_against_release(
        "Events to launches, fake Airflow", ours / theirs, f"{ours:.0f}/s", f"{theirs:.0f}/s"
    )


def _launch_for(dagcue: Service, airflow: FakeAirflow, seconds: float) -> float:
    """Keeps 300 launches under way for that long, lets their runs end, and returns the rate."""
    began, before = time.perf_counter(), len(airflow.created)
    sent = before
    while sent == before or time.perf_counter() - began < seconds:
        if sent - len(airflow.created) < 300:
            dagcue.send([{"type": f"type.{n % 10}"} for n in range(50)])
            sent += 50
        else:
            time.sleep(0.01)
    wait_until(lambda: len(airflow.created) == sent, "the last launches", 120, 0.01)
    rate = (sent - before) / (time.perf_counter() - began)
    wait_until(lambda: dagcue.database.decisions("succeeded") == sent, "the runs to be followed", 120)
    return rate
