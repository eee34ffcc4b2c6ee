"""Benchmarks of throughput: storing events, and turning them into launches."""

import os
import socket
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, islice, pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from benchmarks.speed.bench import LIFTED, Bench, Result, Service, on_event
from benchmarks.speed.load import post_for
from dagcue.cli.server import THREADS
from sandbox.tether import Tethered, free_port, wait_until

_ROUNDS = 3
_SECONDS = 5
_LAUNCH_SECONDS = 60
_WINDOW = 10


def _events() -> Iterator[dict[str, Any]]:
    """Yields events that each count for one of 1,000 decisions, none of which ever launches."""
    for n in count():
        yield {
            "type": "orders.loaded",
            "id": f"e{n}",
            "partition": f"k{n % 1000}",
            "data": {"rows": n, "table": "orders"},
        }


@contextmanager
def _bare_route(bench: Bench, dagcue: Service) -> Iterator[int]:
    """Serves the baseline route with dagcue's gunicorn settings and database, and yields its port."""
    dagcue.sql("CREATE TABLE bare (id text PRIMARY KEY, body text)")
    port = free_port()
    options = (
        f"--bind 127.0.0.1:{port} --threads {THREADS} --no-control-socket --chdir {Path(__file__).parents[2]}"
    )
    argv = [sys.executable, "-m", "gunicorn", "benchmarks.speed.bare:app", *options.split()]
    server = Tethered(argv, bench.folder() / "bare.log", env=os.environ | {"BENCH_DATABASE": dagcue.database})

    def listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listening, "the bare route", 60)
        yield port
    finally:
        server.stop()


def ingest(bench: Bench) -> Iterator[Result]:
    """Compares single and batched events with the baseline route, in turns.

    The worker catches up before each turn, so that none pays for the backlog of the one before.
    """
    with (
        bench.fake_airflow() as airflow,
        bench.dagcue(airflow.settings()) as dagcue,
        _bare_route(bench, dagcue) as bare,
    ):
        dagcue.save([on_event("orders", "orders.loaded", "never")])
        events = _events()
        batches = (list(islice(events, 100)) for _ in count())
        ways = {
            "bare": (bare, events, 1),
            "single": (dagcue.port, events, 1),
            "batch": (dagcue.port, batches, 100),
        }
        taken, seconds, routed = (
            defaultdict[str, int](int),
            defaultdict[str, float](float),
            defaultdict[str, float](float),
        )
        for round_ in range(_ROUNDS + 1):
            for way, (port, bodies, size) in ways.items():
                began = time.perf_counter()
                answered, took = post_for(port, dagcue.sender.token, bodies, _SECONDS if round_ else 0.5)
                wait_until(lambda: not dagcue.count("events WHERE routed_at IS NULL"), "routing", 600, 0.25)
                if round_:
                    taken[way] += answered * size
                    seconds[way] += took
                    routed[way] += time.perf_counter() - began
                time.sleep(1)
    floor = taken["bare"] / seconds["bare"]
    for way, work, target in (
        ("single", "Single events, 16 connections", 0.5),
        ("batch", "Events in batches of 100", 5),
    ):
        rate = taken[way] / seconds[way]
        ours = f"{rate:,.0f}/s ({rate / floor:.2f}x); {taken[way] / routed[way]:,.0f}/s until all are routed"
        yield Result(work, ours, f"bare route: {floor:,.0f}/s", f"{target:g}x", rate / floor >= target)


def launches(bench: Bench) -> Iterator[Result]:
    """Sends events as fast as they turn into runs, while each run is also followed to its end."""
    with bench.fake_airflow() as airflow, bench.dagcue(airflow.settings(), **LIFTED) as dagcue:
        dagcue.save([on_event(f"rule-{n}", f"type.{n}") for n in range(10)])
        dagcue.send([{"type": "type.0"}])
        wait_until(lambda: airflow.created, "the first run", 60)
        began, sent, marks = time.perf_counter(), 1, [1]
        while len(marks) <= _LAUNCH_SECONDS // _WINDOW:
            if time.perf_counter() - began >= len(marks) * _WINDOW:
                marks.append(len(airflow.created))
            if sent - len(airflow.created) < 300:
                dagcue.send([{"type": f"type.{n % 10}"} for n in range(50)])
                sent += 50
            else:
                time.sleep(0.01)
        followed = dagcue.count("decisions WHERE state = 'succeeded'") / marks[-1]
    floor = _bare_launches(bench)
    rate = (marks[-1] - marks[0]) / _LAUNCH_SECONDS
    slowest = min(after - before for before, after in pairwise(marks)) / _WINDOW
    ours = f"{rate:.0f}/s ({rate / floor:.2f}x); slowest 10 s: {slowest:.0f}/s"
    ours += f"; {followed:.0%} already followed to their end"
    yield Result(
        "Events to launches for a minute, fake Airflow",
        ours,
        f"bare POSTs: {floor:,.0f}/s",
        "200/s",
        slowest >= 200,
    )


def _bare_launches(bench: Bench) -> float:
    with bench.fake_airflow() as airflow:
        settings = airflow.settings()
        runs = ({"dag_run_id": f"r{n}", "logical_date": None} for n in count())
        port, path = urlsplit(settings.url).port or 0, "/api/v2/dags/etl/dagRuns"
        answered, took = post_for(port, airflow.token(), runs, _SECONDS, settings.max_concurrent, path)
    return answered / took
