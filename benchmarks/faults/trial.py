"""One trial: rounds of events, each with a kill, until all are sent; then a calm in which all must end."""

import random
import sqlite3
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from more_itertools import chunked

from benchmarks.faults import workload
from benchmarks.faults.fleet import LEASE_SECONDS, Fleet
from benchmarks.faults.proxy import STEPS, Proxy, Trap
from benchmarks.faults.workload import Key, Verdict
from dagcue.config.settings import AirflowSettings
from sandbox.postgres import Postgres
from sandbox.replica import Replica, airflow_table
from sandbox.tether import SandboxError, wait_until

_AT_RANDOM = "at random"
_FAULT_RATE = 0.03


class AnyAirflow(Protocol):
    def settings(self) -> AirflowSettings: ...
    def add_dag(self, dag: str, paused: bool = ..., max_active_runs: int = ...) -> None: ...
    def runs(self, dag: str | None = ...) -> list[dict[str, Any]]: ...


@dataclass(frozen=True)
class Plan:
    decisions: int
    kills: int
    seed: int = 1
    break_run_id: bool = False
    # How long everything has to end once the faults have stopped.
    calm_seconds: float = 300


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    faults: Counter[str]
    # Lines that dagcue logged as errors: faults of its own.
    errors: list[str]


def run_trial(plan: Plan, airflow: AnyAirflow, folder: Path, tell: Callable[[str], object] = len) -> Outcome:
    dag = f"faults_{uuid.uuid4().hex[:8]}"
    airflow.add_dag(dag, max_active_runs=1000)
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(durable=True))
        proxy = stack.enter_context(Proxy(airflow.settings().url, plan.seed, _FAULT_RATE))
        stack.callback(proxy.shutdown)
        replicas = _replicas(plan, airflow.settings(), proxy, postgres.create_database(), folder)
        fleet = stack.enter_context(closing(Fleet(replicas)))
        storm = _Storm(plan, fleet, proxy, postgres)
        fleet.await_ready(3)
        fleet.insist("POST", "/v1/apply", {"rules": workload.rules(dag)})
        expected = storm.rage(tell)
        proxy.fault_rate = 0
        fleet.await_ready(3)

        def judged() -> Verdict:
            return workload.judge(expected, fleet.decisions(), airflow.runs(dag), storm.unlaunched)

        def is_over() -> bool:
            # With a broken id no run can be followed, so the decisions never come to rest.
            return bool(judged().doubled) if plan.break_run_id else _at_rest(fleet, len(expected))

        with suppress(SandboxError):
            wait_until(is_over, "every decision to end", plan.calm_seconds, 1)
        verdict = judged()
    lines = (line for replica in replicas for line in replica.log.read_text().splitlines())
    return Outcome(
        verdict, fleet.done + proxy.injected, [line for line in lines if '"level": "error"' in line]
    )


def _at_rest(fleet: Fleet, count: int) -> bool:
    unended = fleet.insist("GET", "/v1/decisions?limit=1&state=waiting,ready,launched")["items"]
    return not unended and len(fleet.decisions()) >= count


def _replicas(
    plan: Plan, airflow: AirflowSettings, proxy: Proxy, database: str, folder: Path
) -> list[Replica]:
    with closing(sqlite3.connect(folder / "warehouse.db")) as warehouse:
        warehouse.execute("CREATE TABLE orders (n)")
    replicas = []
    for number in range(3):
        own = folder / str(number)
        own.mkdir()
        through = replace(airflow, url=f"{proxy.url}/{number}")
        (own / "dagcue.toml").write_text(
            f'database = "{database}"\nlease = "{LEASE_SECONDS}s"\n'
            + airflow_table(through, poll="1s", max_per_second=1000, max_queued=1000)
            + f'[sources.warehouse]\ntype = "sql"\nurl = "sqlite:///{folder}/warehouse.db"\n'
        )
        replicas.append(Replica(own, module="benchmarks.faults.broken" if plan.break_run_id else "dagcue"))
    return replicas


class _Storm:
    def __init__(self, plan: Plan, fleet: Fleet, proxy: Proxy, postgres: Postgres) -> None:
        self._plan, self._fleet, self._proxy, self._postgres = plan, fleet, proxy, postgres
        self._chance = random.Random(plan.seed)
        self.unlaunched: set[Key] = set()

    def rage(self, tell: Callable[[str], object]) -> set[Key]:
        events, expected = workload.events(self._plan.decisions, self._chance)
        mishaps = self._mishaps()
        with ThreadPoolExecutor(2) as beside:
            for number, mishap in enumerate(mishaps):
                self._fleet.await_ready(2)
                share = events[number :: len(mishaps)]
                work = [
                    beside.submit(self._send, share, self._chance.randint(1, 8)),
                    beside.submit(self._cancel),
                ]
                mishap()
                for each in work:
                    each.result()
                tell(f"round {number + 1} of {len(mishaps)}")
        return expected

    def _mishaps(self) -> list[Callable[[], object]]:
        kills, steps = self._plan.kills, (*STEPS, _AT_RANDOM)
        fleet, strike = self._fleet, self._strike
        mishaps: list[Callable[[], object]] = [
            partial(strike, fleet.kill, steps[n % len(steps)]) for n in range(kills)
        ]
        frozen = ("before the POST", _AT_RANDOM, "after the POST")
        mishaps += [partial(strike, fleet.freeze, frozen[n % 3]) for n in range(-(-kills // 15))]
        mishaps += [self._restart_postgres] * -(-kills // 40)
        self._chance.shuffle(mishaps)
        return mishaps

    def _strike(self, blow: Callable[[int, str], bool], step: str) -> None:
        pause, pick = self._chance.random() / 2, self._chance.random()
        if step != _AT_RANDOM:
            trap = Trap(step, lambda replica: blow(replica, step))
            self._proxy.arm(trap)
            if trap.sprung.wait(4) or not self._proxy.disarm():
                trap.sprung.wait(60)
                return
        time.sleep(pause)
        ready = self._fleet.await_ready(1)
        blow(ready[int(pick * len(ready))], _AT_RANDOM)

    def _restart_postgres(self) -> None:
        time.sleep(self._chance.random() / 2)
        self._fleet.done["PostgreSQL restarted"] += 1
        self._postgres.restart()

    def _send(self, events: Sequence[dict[str, str]], size: int) -> None:
        for batch in chunked(events, size):
            self._fleet.insist("POST", "/v1/events", batch)

    def _cancel(self) -> None:
        """Races the launches of the events that are being sent."""
        for _ in range(10):
            status, page = self._fleet.once("GET", "/v1/decisions?state=ready&limit=2")
            for decision in page["items"] if status == 200 else ():
                status, reply = self._fleet.once("POST", f"/v1/decisions/{decision['id']}/cancel")
                self._fleet.done[f"cancel answered {status or 'never'}"] += 1
                if status == 200 and reply["run"] is None:
                    self.unlaunched.add((reply["rule"], reply["partition"]))
                return
            time.sleep(0.03)
