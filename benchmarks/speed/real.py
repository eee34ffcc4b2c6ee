"""Benchmarks on a real Airflow: how soon one run is queued, and how fast a burst is."""

import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any

from benchmarks.speed.bench import LIFTED, Bench, Result, ms, on_event, p50, p95
from sandbox.airflow import RealAirflow
from sandbox.replica import Client
from sandbox.tether import wait_until

SAMPLES = 40
_WARM_UP = 3
_BURST = 500
_ASSET_DAG = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset

with DAG("on_asset", schedule=[Asset("bench")], is_paused_upon_creation=False):
    EmptyOperator(task_id="work")
"""


def _queued_at(run: dict[str, Any]) -> float:
    return datetime.fromisoformat(run["queued_at"]).timestamp()


def _trigger(api: Client, dag: str, run_id: str) -> None:
    api.api("POST", f"/api/v2/dags/{dag}/dagRuns", {"dag_run_id": run_id, "logical_date": None})


def latency(bench: Bench) -> Iterator[Result]:
    """Times each way of starting a run, from just before the request to Airflow's own `queued_at`."""
    with bench.real_airflow() as airflow, bench.dagcue(airflow.settings()) as dagcue:
        api = Client(airflow.settings().url, airflow.token())
        airflow.add_dag_file("on_asset", _ASSET_DAG)
        cold = [f"cold_{n}" for n in range(5)]
        for dag in ("bare", "warm", *cold):
            airflow.add_dag(dag)
        dagcue.save([on_event(dag.replace("_", "-"), dag, dag=dag) for dag in ("warm", *cold)])
        asset = airflow.api("GET", "/assets")["assets"][0]["id"]
        ways: dict[str, Callable[[int], object]] = {
            "bare": lambda n: _trigger(api, "bare", f"r{n}"),
            "warm": lambda n: dagcue.sender.api("POST", "/v1/events", {"type": "warm"}),
            "cold": lambda n: dagcue.sender.api("POST", "/v1/events", {"type": cold[n % len(cold)]}),
            "on_asset": lambda n: api.api("POST", "/api/v2/assets/events", {"asset_id": asset}),
        }
        sent = _in_turns(ways, airflow)
        took = {}
        for way, times in sent.items():
            queued = sorted(
                _queued_at(run) for dag in (cold if way == "cold" else [way]) for run in airflow.runs(dag)
            )
            took[way] = [end - start for start, end in zip(times, queued, strict=True)][_WARM_UP:]
    bare = took["bare"]
    floor = f"bare POST: {ms(p50(bare))} / {ms(p95(bare))}"
    for way, work in (
        ("warm", "a DAG launched in the last few seconds"),
        ("cold", "a DAG that must be read first"),
    ):
        ratios = p50(took[way]) / p50(bare), p95(took[way]) / p95(bare)
        ours = f"{ms(p50(took[way]))} / {ms(p95(took[way]))} ({ratios[0]:.1f}x / {ratios[1]:.1f}x)"
        yield Result(
            f"Webhook to run queued, p50 / p95: {work}",
            ours,
            floor,
            "2x / 3x",
            ratios[0] <= 2 and ratios[1] <= 3,
        )
        sooner, assets = p50(took["on_asset"]) / p50(took[way]), f"asset event: {ms(p50(took['on_asset']))}"
        yield Result(
            "The same p50, against Airflow's own way", f"{sooner:.1f}x sooner", assets, "10x", sooner >= 10
        )


def _in_turns(ways: dict[str, Callable[[int], object]], airflow: RealAirflow) -> dict[str, list[float]]:
    """Sends by each way in turn, after a random pause, and returns when each request was sent."""
    chance = random.Random(1)
    sent: dict[str, list[float]] = {way: [] for way in ways}
    for n in range(_WARM_UP + SAMPLES):
        for way, send in ways.items():
            time.sleep(chance.uniform(0.25, 0.65))
            sent[way].append(time.time())
            send(n)
        # Two asset events that the scheduler finds together make one run.
        wait_until(lambda: len(airflow.runs("on_asset")) == len(sent["on_asset"]), "the asset's run", 60)
    return sent


def burst(bench: Bench) -> Iterator[Result]:
    """Times 500 runs through dagcue and through bare POSTs, twice each, on four connections."""
    with bench.real_airflow() as airflow, bench.dagcue(airflow.settings(), **LIFTED) as dagcue:
        api = Client(airflow.settings().url, airflow.token())
        seconds = {"bare": 0.0, "dagcue": 0.0}
        for number, way in enumerate(("bare", "dagcue", "dagcue", "bare")):
            dag = f"burst-{number}"
            airflow.add_dag(dag, max_active_runs=10 * _BURST)
            dagcue.save([on_event(dag, dag, dag=dag)])
            began = time.time()
            if way == "bare":
                with ThreadPoolExecutor(4) as threads:
                    list(threads.map(_trigger, [api] * _BURST, [dag] * _BURST, map(str, range(_BURST))))
            else:
                dagcue.send([{"type": dag}] * _BURST)
                launched = f"decisions WHERE rule = '{dag}' AND run_state IS NOT NULL"
                wait_until(lambda: dagcue.count(launched) == _BURST, "the burst", 600, 1)  # noqa: B023
            seconds[way] += max(map(_queued_at, airflow.runs(dag))) - began
            wait_until(lambda: _is_idle(airflow), "Airflow to finish the burst", 600, 2)
    rates = {way: 2 * _BURST / total for way, total in seconds.items()}
    share = rates["dagcue"] / rates["bare"]
    ours, floor = f"{rates['dagcue']:.0f}/s ({share:.0%})", f"bare POSTs: {rates['bare']:.0f}/s"
    yield Result("A burst of 500 on real Airflow", ours, floor, "80%", share >= 0.8)


def _is_idle(airflow: RealAirflow) -> bool:
    return all(
        not airflow.api("GET", "/dags/~/dagRuns", state=state, limit=1)["dag_runs"]
        for state in ("queued", "running")
    )
