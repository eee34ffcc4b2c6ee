"""Runs one trial. Events are sent in rounds with a fault in each, and then every decision must end."""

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
    settle_seconds: float = 300


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    faults: Counter[str]
    # The lines that dagcue logged as errors, which it does only for a bug of its own.
    errors: list[str]


def run_trial(
    plan: Plan, airflow: AnyAirflow, folder: Path, progress: Callable[[str], object] = len
) -> Outcome:
    """Runs three replicas under the plan's faults, and judges the runs that Airflow has afterwards."""
    dag = f"faults_{uuid.uuid4().hex[:8]}"
    airflow.add_dag(dag, max_active_runs=1000)
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(durable=True))
        proxy = stack.enter_context(Proxy(airflow.settings().url, plan.seed, _FAULT_RATE))
        stack.callback(proxy.shutdown)
        replicas = _replicas(plan, airflow.settings(), proxy, postgres.create_database(), folder)
        fleet = stack.enter_context(closing(Fleet(replicas)))
        schedule = _FaultSchedule(plan, fleet, proxy, postgres)
        fleet.await_ready(3)
        fleet.request_until_answered("POST", "/v1/apply", {"rules": workload.rules(dag)})
        expected = schedule.run(progress)
        proxy.fault_rate = 0
        fleet.await_ready(3)

        def judged() -> Verdict:
            return workload.judge(expected, fleet.decisions(), airflow.runs(dag), schedule.unlaunched)

        def is_over() -> bool:
            # With a broken id no run can be followed, so the decisions never come to rest.
            return bool(judged().doubled) if plan.break_run_id else _at_rest(fleet, len(expected))

        with suppress(SandboxError):
            wait_until(is_over, "every decision to end", plan.settle_seconds, 1)
        verdict = judged()
    lines = (line for replica in replicas for line in replica.log.read_text().splitlines())
    return Outcome(
        verdict, fleet.done + proxy.injected, [line for line in lines if '"level": "error"' in line]
    )


def _at_rest(fleet: Fleet, count: int) -> bool:
    unended = fleet.request_until_answered("GET", "/v1/decisions?limit=1&state=waiting,ready,launched")[
        "items"
    ]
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


class _FaultSchedule:
    def __init__(self, plan: Plan, fleet: Fleet, proxy: Proxy, postgres: Postgres) -> None:
        self._plan, self._fleet, self._proxy, self._postgres = plan, fleet, proxy, postgres
        self._chance = random.Random(plan.seed)
        self.unlaunched: set[Key] = set()

    def run(self, progress: Callable[[str], object]) -> set[Key]:
        """Sends every event while injecting the faults, and returns the decisions that should result."""
        events, expected = workload.events(self._plan.decisions, self._chance)
        faults = self._faults()
        with ThreadPoolExecutor(2) as beside:
            for number, fault in enumerate(faults):
                self._fleet.await_ready(2)
                share = events[number :: len(faults)]
                work = [
                    beside.submit(self._send, share, self._chance.randint(1, 8)),
                    beside.submit(self._cancel),
                ]
                fault()
                for each in work:
                    each.result()
                progress(f"round {number + 1} of {len(faults)}")
        return expected

    def _faults(self) -> list[Callable[[], object]]:
        kills, steps = self._plan.kills, (*STEPS, _AT_RANDOM)
        fleet, inject = self._fleet, self._inject
        faults: list[Callable[[], object]] = [
            partial(inject, fleet.kill, steps[n % len(steps)]) for n in range(kills)
        ]
        frozen = ("before the POST", _AT_RANDOM, "after the POST")
        faults += [partial(inject, fleet.freeze, frozen[n % 3]) for n in range(-(-kills // 15))]
        faults += [self._restart_postgres] * -(-kills // 40)
        self._chance.shuffle(faults)
        return faults

    def _inject(self, action: Callable[[int, str], bool], step: str) -> None:
        """Kills or freezes the next replica to reach that step, or any replica if none reaches it."""
        pause, pick = self._chance.random() / 2, self._chance.random()
        if step != _AT_RANDOM:
            trap = Trap(step, lambda replica: action(replica, step))
            self._proxy.arm(trap)
            if trap.sprung.wait(4) or not self._proxy.disarm():
                trap.sprung.wait(60)
                return
        time.sleep(pause)
        ready = self._fleet.await_ready(1)
        action(ready[int(pick * len(ready))], _AT_RANDOM)

    def _restart_postgres(self) -> None:
        time.sleep(self._chance.random() / 2)
        self._fleet.done["PostgreSQL restarted"] += 1
        self._postgres.restart()

    def _send(self, events: Sequence[dict[str, str]], size: int) -> None:
        for batch in chunked(events, size):
            self._fleet.request_until_answered("POST", "/v1/events", batch)

    def _cancel(self) -> None:
        """Tries to cancel a ready decision while it is being launched."""
        for _ in range(10):
            status, page = self._fleet.request_once("GET", "/v1/decisions?state=ready&limit=2")
            for decision in page["items"] if status == 200 else ():
                status, reply = self._fleet.request_once("POST", f"/v1/decisions/{decision['id']}/cancel")
                self._fleet.done[f"cancel answered {status or 'never'}"] += 1
                if status == 200 and reply["run"] is None:
                    self.unlaunched.add((reply["rule"], reply["partition"]))
                return
            time.sleep(0.03)
