"""Benchmarks on a real Airflow: how soon one run is queued, and how fast a burst is."""

import random
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Any

from benchmarks.speed.bench import LIFTED, Bench, fake_airflow, in_turns
from benchmarks.speed.results import Result, at_least, at_most, ms, p50, p95, rate_against_release
from benchmarks.speed.service import Service, event, rule
from sandbox.airflow import RealAirflow
from sandbox.fake_airflow import FakeAirflow
from sandbox.postgres import Postgres
from sandbox.replica import Client
from sandbox.tether import wait_until

_WARM_UP = 3
# Each of these DAGs is left alone for over ten seconds, which is twice as long as dagcue trusts a reading.
_DAGS = 10
_PAUSE_SECONDS = 0.25, 0.45

_Airflow = RealAirflow | FakeAirflow


@contextmanager
def _airflow(bench: Bench) -> Iterator[tuple[_Airflow, Client]]:
    """Runs an Airflow, and yields it with a client for the bare calls."""
    if bench.real_airflow:
        with Postgres(durable=True) as postgres, RealAirflow(database_url=postgres.create_database()) as real:
            yield real, Client(real.settings().url, real.token())
    else:
        with fake_airflow() as fake:
            yield fake, Client(fake.settings().url, fake.token())


def _queued_at(run: dict[str, Any]) -> float:
    return datetime.fromisoformat(run["queued_at"]).timestamp()


def _trigger(api: Client, dag: str) -> None:
    api.api("POST", f"/api/v2/dags/{dag}/dagRuns", {"dag_run_id": uuid.uuid4().hex, "logical_date": None})


def latency(bench: Bench) -> Iterator[Result]:
    """Times each way of starting a run, from just before the request to Airflow's own `queued_at`.

    Each round has a DAG that dagcue has not read lately. The first event for it is the cold sample. The
    second comes a moment after that reading, and is the warm one.
    """
    dags = [f"dag-{n}" for n in range(_DAGS)]
    with _airflow(bench) as (airflow, api), bench.dagcue(airflow.settings()) as dagcue:
        for dag in ("bare", *dags):
            airflow.add_dag(dag)
        dagcue.save([rule(dag, event(dag), dag=dag) for dag in dags])

        def read_and_trigger(_: str) -> None:
            api.api("GET", "/api/v2/dags/bare/details")
            _trigger(api, "bare")

        def send(dag: str) -> None:
            dagcue.sender.api("POST", "/v1/events", {"type": dag})

        ways = {"GET and POST": read_and_trigger, "cold": send, "POST": lambda _: _trigger(api, "bare")}
        sent = _send_in_rounds(ways | {"warm": send}, dags, _WARM_UP + bench.size(40, 5))
        took = _times_to_queue(airflow, sent, ["GET and POST", "POST"], ["bare"])
        took |= _times_to_queue(airflow, sent, ["cold", "warm"], dags)
    shown = {way: f"{ms(p50(times))} (p95 {ms(p95(times))})" for way, times in took.items()}
    for way, bare, target, work in (
        ("cold", "GET and POST", 1.5, "a DAG that must be read first"),
        ("warm", "POST", 2.5, "a recently read DAG"),
    ):
        ratio = p50(took[way]) / p50(took[bare])
        yield at_most(
            target, f"Webhook to run, p50: {work}", ratio, shown[way], f"bare {bare}: {shown[bare]}"
        )


def _send_in_rounds(
    ways: dict[str, Callable[[str], None]], dags: list[str], rounds: int
) -> list[tuple[str, float]]:
    """Sends by each way in turn, after a random pause. Returns the way and the time of each request."""
    chance, sent = random.Random(1), []
    # Saving the rules read their DAGs, so the first rounds are not cold. They are left out as the warm-up.
    time.sleep(2)
    for number in range(rounds):
        for way, send in ways.items():
            time.sleep(chance.uniform(*_PAUSE_SECONDS))
            sent.append((way, time.time()))
            send(dags[number % len(dags)])
    return sent


def _times_to_queue(
    airflow: _Airflow, sent: list[tuple[str, float]], ways: list[str], dags: list[str]
) -> dict[str, list[float]]:
    """Pairs the requests of those ways with the runs of those DAGs, in order, and leaves out the warm-up."""
    requests = [(way, at) for way, at in sent if way in ways]

    def all_runs() -> list[dict[str, Any]] | None:
        runs = [run for dag in dags for run in airflow.runs(dag)]
        return runs if len(runs) == len(requests) else None

    queued = sorted(map(_queued_at, wait_until(all_runs, "every run", 60, 1)))
    took: dict[str, list[float]] = {way: [] for way in ways}
    for (way, start), end in zip(requests, queued, strict=True):
        took[way].append(end - start)
    return {way: times[_WARM_UP:] for way, times in took.items()}


def burst(bench: Bench) -> Iterator[Result]:
    """Times a burst of runs through dagcue, the release and bare POSTs, twice each, on four connections."""
    size = bench.size(500)
    with (
        _airflow(bench) as (airflow, api),
        bench.dagcue(airflow.settings(), **LIFTED) as current,
        bench.dagcue(airflow.settings(), released=True, **LIFTED) as released,
    ):
        ways = {"bare": None, "current": current, "released": released}
        seconds = dict.fromkeys(ways, 0.0)
        for number, way in enumerate(in_turns(list(ways), 2)):
            dag, dagcue = f"burst-{number}", ways[way]
            airflow.add_dag(dag, max_active_runs=10 * size)
            began = _burst_through(dagcue, dag, size) if dagcue else _bare_burst(api, dag, size)
            seconds[way] += max(map(_queued_at, airflow.runs(dag))) - began
            wait_until(partial(_is_idle, api), "Airflow to finish the burst", 600, 1)
            # One that has launched goes on polling for cleared runs, which must not slow the next turn.
            if dagcue:
                dagcue.stop()
    rate = {way: 2 * size / total for way, total in seconds.items()}
    work, ours = f"A burst of {size} on real Airflow", f"{rate['current']:.0f}/s"
    yield at_least(0.8, work, rate["current"] / rate["bare"], ours, f"bare POSTs: {rate['bare']:.0f}/s")
    yield rate_against_release(work, rate["current"] / rate["released"], ours, f"{rate['released']:.0f}/s")


def _bare_burst(api: Client, dag: str, size: int) -> float:
    """Makes the runs with bare POSTs, and returns when it began."""
    began = time.time()
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(partial(_trigger, api), [dag] * size))
    return began


def _burst_through(dagcue: Service, dag: str, size: int) -> float:
    """Makes the runs by sending events, and returns when it began."""
    if dagcue.process is None:
        dagcue.start()
    dagcue.save([rule(dag, event(dag), dag=dag)])
    began = time.time()
    dagcue.send([{"type": dag}] * size)
    wait_until(lambda: dagcue.database.decisions("launched", "succeeded", rules=dag) == size, dag, 600, 1)
    return began


def _is_idle(api: Client) -> bool:
    return not any(
        api.api("GET", f"/api/v2/dags/~/dagRuns?state={state}&limit=1")["dag_runs"]
        for state in ("queued", "running")
    )
