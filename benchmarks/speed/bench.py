"""What the benchmarks share: servers, a dagcue to measure, and the shape of a result."""

import statistics
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import psycopg
from more_itertools import chunked

from dagcue.config.settings import AirflowSettings
from sandbox.airflow import RealAirflow
from sandbox.fake_airflow import FakeAirflow
from sandbox.postgres import Postgres
from sandbox.replica import Client, Replica, airflow_table

LIFTED: dict[str, Any] = {"max_per_second": 1_000_000, "max_queued": 1_000_000}


@dataclass(frozen=True)
class Result:
    work: str
    dagcue: str
    baseline: str
    target: str
    met: bool


class Service(Replica):
    """`dagcue serve` on a database of its own, with a sender's token beside the admin's."""

    database: str
    sender: Client

    def sql(self, statement: str) -> list[tuple[Any, ...]]:
        with psycopg.connect(self.database, autocommit=True) as db:
            cursor = db.execute(statement.encode())
            return cursor.fetchall() if cursor.description else []

    def count(self, where: str) -> int:
        return int(self.sql(f"SELECT count(*) FROM {where}")[0][0])

    def save(self, rules: Sequence[dict[str, Any]]) -> None:
        for batch in chunked(rules, 500):
            self.api("POST", "/v1/apply", {"rules": batch})

    def send(self, events: Sequence[dict[str, Any]]) -> None:
        for batch in chunked(events, 1000):
            self.sender.api("POST", "/v1/events", batch)

    def processes(self) -> list[psutil.Process]:
        assert self.process is not None
        own = psutil.Process(self.process.pid)
        return [own, *own.children(recursive=True)]


class Bench:
    """Starts the servers. All of them share one PostgreSQL, with fsync and synchronous commit on."""

    def __init__(self, stack: ExitStack, folder: Path) -> None:
        self.postgres = stack.enter_context(Postgres(durable=True))
        self._folder = folder

    def folder(self) -> Path:
        own = self._folder / uuid.uuid4().hex[:8]
        own.mkdir()
        return own

    @contextmanager
    def dagcue(self, airflow: AirflowSettings, more: str = "", **limits: object) -> Iterator[Service]:
        service = Service(self.folder())
        service.database = self.postgres.create_database()
        settings = f'database = "{service.database}"\n{airflow_table(airflow, **limits)}{more}'
        (service.folder / "dagcue.toml").write_text(settings)
        with service:
            token = service.api("POST", "/v1/tokens", {"name": "bench", "role": "sender", "events": ["*"]})
            service.sender = Client(service.url, token["token"])
            yield service
        self.postgres.drop_database(service.database)

    @contextmanager
    def fake_airflow(self) -> Iterator[FakeAirflow]:
        with FakeAirflow() as fake:
            fake.add_dag("etl", max_active_runs=1_000_000)
            fake.auto_finish = True
            yield fake

    def real_airflow(self) -> RealAirflow:
        return RealAirflow(database_url=self.postgres.create_database())


def on_event(name: str, *types: str, dag: str = "etl", grain: str = "key", **fields: Any) -> dict[str, Any]:
    conditions = [{"name": f"e{n}", "type": "event", "event": kind} for n, kind in enumerate(types)]
    return {
        "name": name,
        "partition": {"grain": grain},
        "conditions": conditions,
        "launch": {"dag": dag},
        **fields,
    }


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def p50(samples: Sequence[float]) -> float:
    return statistics.median(samples)


def p95(samples: Sequence[float]) -> float:
    return statistics.quantiles(samples, n=20, method="inclusive")[-1]


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms"


@contextmanager
def timed(samples: list[float]) -> Iterator[None]:
    began = time.perf_counter()
    yield
    samples.append(time.perf_counter() - began)
