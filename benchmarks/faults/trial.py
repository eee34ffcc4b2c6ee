"""Runs one trial: starts the replicas, puts them through the faults, and waits for the decisions to end."""

import math
import random
import sqlite3
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlencode

from more_itertools import ilen

from benchmarks.faults import workload
from benchmarks.faults.brokers import Brokers
from benchmarks.faults.configurations import Configurations, sql_source
from benchmarks.faults.fleet import LEASE_SECONDS, Fleet
from benchmarks.faults.proxy import TIMEOUT_SECONDS, Proxy
from benchmarks.faults.schedule import FaultSchedule, Plan
from benchmarks.faults.verdict import Verdict, judge
from benchmarks.faults.workload import Key
from dagcue.config.settings import AirflowSettings
from sandbox.forked_replica import ForkedReplica
from sandbox.kafka import MockKafka
from sandbox.postgres import Postgres
from sandbox.replica import Replica, airflow_table
from sandbox.slow_source import SlowSource
from sandbox.sqs import MockSqs
from sandbox.tether import SandboxError, wait_until

_REPLICAS = 3
_FAULT_RATE = 0.03
_MOST_ERRORS = 1000
_SOURCE_TIMEOUT_SECONDS = 1


class AnyAirflow(Protocol):
    def settings(self) -> AirflowSettings: ...
    def add_dag(self, dag: str, paused: bool = ..., max_active_runs: int = ...) -> None: ...
    def runs(self, dag: str | None = ...) -> list[dict[str, Any]]: ...


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    faults: Counter[str]
    # The first lines that dagcue logged as errors, which it does only for a bug of its own.
    errors: list[str]
    # What dagcue says about a few of the decisions that went wrong.
    examples: list[str]
    # The queues whose stored events and dead letters are not those that were sent.
    miscounted_queues: list[str]


def run_trial(
    plan: Plan, airflow: AnyAirflow, folder: Path, progress: Callable[[str], object] = len
) -> Outcome:
    """Runs three replicas under the plan's faults, and judges the runs that Airflow has afterwards."""
    chance = random.Random(plan.seed)
    work = workload.build(
        f"faults_{uuid.uuid4().hex[:8]}",
        plan.decisions,
        chance,
        changing_teams=plan.reconfigure,
        queues=plan.queues,
    )
    dags = work.dag, work.slow_dag
    for dag in dags:
        airflow.add_dag(dag, max_active_runs=1000)
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(durable=True))
        proxy = stack.enter_context(Proxy(airflow.settings().url, plan.seed, _FAULT_RATE, work.slow_dag))
        stack.callback(proxy.shutdown)
        # One read in twelve takes longer than dagcue waits.
        source = stack.enter_context(SlowSource(lambda: chance.expovariate(2.5 / _SOURCE_TIMEOUT_SECONDS)))
        brokers = _brokers(stack, plan.seed) if plan.queues else None
        fleet = stack.enter_context(closing(Fleet(_replicas(plan, folder))))
        warehouse = _warehouse(folder, work.tenants)
        configurations = _configurations(fleet, airflow, proxy, postgres, source, warehouse, brokers)
        if plan.reconfigure:
            configurations.start_mid_rollout()
        else:
            configurations.start_alike()
        fleet.replicas[0].api("POST", "/v1/apply", {"rules": work.rules})
        schedule = FaultSchedule(plan, fleet, proxy, postgres, configurations, brokers)
        schedule.run(work, progress)
        proxy.fault_rate = 0
        fleet.await_ready(_REPLICAS)
        miscounted = brokers.miscounts(fleet, plan.settle_seconds) if brokers else []
        expected = work.expected | configurations.expected

        def judged() -> Verdict:
            runs = (run for dag in dags for run in airflow.runs(dag))
            return judge(expected, fleet.decisions(), runs, schedule.unlaunched)

        if plan.break_run_id:
            # With a broken id no run can be followed, so the decisions never come to rest.
            with suppress(SandboxError):
                wait_until(lambda: judged().doubled, "a doubled run", plan.settle_seconds, 1)
        else:
            _wait_for_rest(fleet, len(expected), plan.settle_seconds, progress)
        verdict = judged()
        wrong = verdict.doubled[:3] + verdict.lost[:3] + verdict.stuck[:3]
        examples = [_describe(fleet, key) for key in wrong]
    errors = list(islice(_logged_errors(fleet.replicas), _MOST_ERRORS))
    return Outcome(verdict, fleet.done + proxy.injected, errors, examples, miscounted)


def _brokers(stack: ExitStack, seed: int) -> Brokers:
    return Brokers(stack.enter_context(MockSqs()), stack.enter_context(MockKafka()), random.Random(seed))


def _replicas(plan: Plan, folder: Path) -> list[Replica]:
    module = "benchmarks.faults.broken" if plan.break_run_id else "dagcue"
    folders = [folder / str(number) for number in range(_REPLICAS)]
    for own in folders:
        own.mkdir()
    return [ForkedReplica(own, module=module) for own in folders]


def _warehouse(folder: Path, tenants: Sequence[str]) -> str:
    """Creates the database that the rules read, and returns its URL."""
    with closing(sqlite3.connect(folder / "warehouse.db")) as connection, connection:
        connection.execute("CREATE TABLE tenants (id)")
        connection.executemany("INSERT INTO tenants VALUES (?)", zip(tenants))
    return f"sqlite:///{folder}/warehouse.db"


def _configurations(
    fleet: Fleet,
    airflow: AnyAirflow,
    proxy: Proxy,
    postgres: Postgres,
    source: SlowSource,
    warehouse: str,
    brokers: Brokers | None,
) -> Configurations:
    shared = (
        f'database = "{postgres.create_database()}"\nlease = "{LEASE_SECONDS}s"\n'
        + sql_source("warehouse", warehouse)
        + source.table("slow")
        + f'timeout = "{_SOURCE_TIMEOUT_SECONDS}s"\n'
        + (brokers.tables if brokers else "")
    )
    limits = {"poll": "1s", "timeout": f"{TIMEOUT_SECONDS}s", "max_per_second": 1000, "max_queued": 1000}
    bases = [
        shared + airflow_table(replace(airflow.settings(), url=f"{proxy.url}/{number}"), **limits)
        for number in range(_REPLICAS)
    ]
    return Configurations(fleet, bases, warehouse)


def _wait_for_rest(fleet: Fleet, decisions: int, patience: float, progress: Callable[[str], object]) -> None:
    """Waits until that many decisions have ended, or until none has ended for `patience` seconds."""
    fewest, since = math.inf, time.monotonic()
    while time.monotonic() - since < patience:
        left = fleet.count("waiting", "ready", "launched")
        # With none open, some may still have to be opened by events that are not yet routed.
        if not left and ilen(fleet.decisions()) >= decisions:
            return
        if 0 < left < fewest:
            fewest, since = left, time.monotonic()
            progress(f"{left:,} decisions still to end")
        time.sleep(0.5)


def _describe(fleet: Fleet, key: Key) -> str:
    found = fleet.decisions(urlencode(dict(zip(("rule", "partition", "member"), key, strict=False))))
    states = [f"{each['state']} ({each['reason']['code']}): {each['reason']['message']}" for each in found]
    return f"{' '.join(key)}: {'; '.join(states) or 'no decision'}"


def _logged_errors(replicas: Sequence[Replica]) -> Iterator[str]:
    for replica in replicas:
        with replica.log.open(errors="replace") as log:
            yield from (line.strip() for line in log if '"level": "error"' in line)
