"""A whole dagcue in the test's process, on a real database.

`dagcue` has a fake clock and a fake Airflow, and its worker moves only in `settle` and `wait`.
`live` has the real clock, the worker's own threads and a real Airflow.
"""

import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from dagcue.app import build_app
from dagcue.config.settings import Settings, SourceSettings
from dagcue.core.time.duration import parse_duration
from dagcue.gateways.airflow.transport import load_client
from dagcue.gateways.real import REAL_GATEWAYS
from dagcue.services.operations.startup import build_runtime, prepare
from dagcue.testing.clock import VirtualClock
from dagcue.worker.next_due import seconds_until_due
from dagcue.worker.worker import Worker
from tests.support.api import ADMIN_TOKEN, Api

# A Monday.
EPOCH = datetime(2027, 3, 1, 12, tzinfo=UTC)
NO_LIMITS = {"max_per_second": 1_000_000, "max_queued": 1_000_000}


class Dagcue(Api):
    """One replica. Its methods also call the API as an admin."""

    def __init__(self, settings, clock=None, gateways=REAL_GATEWAYS):
        self.settings, self.clock = settings, clock
        # As at a real start-up, so that no request's time-out is spent on this import.
        load_client()
        self.rt = build_runtime(settings, clock, gateways)
        prepare(self.rt)
        self.rt.presence.beat()
        self.worker = Worker(self.rt)
        self.running = False
        # Each request moves the clock a little, so that what a test does first also happens first.
        super().__init__(
            build_app(self.rt), before=lambda: clock and clock.advance(timedelta(milliseconds=1))
        )

    def step(self):
        """Takes each of the worker's steps once."""
        return [step() for step in self.worker.steps]

    def settle(self, until=None):
        """Works until nothing is due or in flight, or else until `until()` is true."""
        deadline = time.monotonic() + 60
        while True:
            busy = any(self.step())
            idle = not busy and not self.worker.in_flight and min(self._due(), default=1) > 0
            if until() if until else idle:
                return self
            assert time.monotonic() < deadline, "the worker never came to rest"
            if not busy:
                self.rt.readers.expire()
                time.sleep(0.001)

    def wait(self, duration):
        """Lets time pass with the worker running. A long wait is taken in at most 40 steps."""
        span = parse_duration(duration) if isinstance(duration, str) else duration
        end = self.clock.now + span
        self.settle()
        while self.clock.now < end:
            soonest = timedelta(seconds=min(self._due(), default=span.total_seconds()))
            self.clock.now = min(end, self.clock.now + max(soonest, span / 40))
            self.settle()
        return self

    def jump(self, to):
        """Moves the clock with nothing running meanwhile, by a duration or to an instant, and settles."""
        self.clock.set(to) if "-" in to else self.clock.advance(to)
        return self.settle()

    def _due(self):
        return seconds_until_due(self.rt).values()

    def run(self):
        self.rt.presence.keep_alive()
        self.worker.start()
        self.running = True
        return self

    def close(self):
        if self.running:
            self.running = False
            self.worker.stop()
        self.rt.close()


class Warehouse:
    """A SQLite source with a table `orders(order_date, amount, region)`."""

    def __init__(self, path):
        self.path, self._away = path, path.with_suffix(".away")
        self.execute("CREATE TABLE orders (order_date TEXT, amount REAL, region TEXT)")

    def settings(self, **changes):
        return SourceSettings("warehouse", "sql", f"sqlite:///{self.path}", **changes)

    def execute(self, sql, *values):
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute(sql, values)

    def load(self, day, rows, amount=1, region="east"):
        series = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
        self.execute(f"{series} INSERT INTO orders SELECT ?, ?, ? FROM n", rows, day, amount, region)

    def down(self):
        self.path.rename(self._away)

    def up(self):
        self._away.rename(self.path)


@pytest.fixture
def clock():
    return VirtualClock(EPOCH)


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path / "warehouse.db")


@pytest.fixture
def airflow(fake_airflow, clock):
    """The fake, on the fake clock, with a DAG `etl`."""
    fake_airflow.clock = clock
    fake_airflow.add_dag("etl")
    return fake_airflow


@pytest.fixture
def replicas(database_url, warehouse):
    """Builds replicas on one database from `Settings` fields, and closes them afterwards."""
    built = []

    def build(clock=None, *, sources=(), teams=(), **fields):
        named = {each.name: each for each in (warehouse.settings(), *sources)}
        if teams:
            fields["teams"] = {team.name: team for team in teams}
        settings = Settings(database_url, **{"admin_token": ADMIN_TOKEN, "sources": named, **fields})
        built.append(Dagcue(settings, clock))
        return built[-1]

    yield build
    for replica in built:
        replica.close()


@pytest.fixture
def start(replicas, airflow, clock):
    """Starts a replica on the fakes. `limits` are `AirflowSettings` fields. A second call is a restart."""

    def build(limits=None, **fields):
        fields.setdefault("airflow", {"default": airflow.settings(**NO_LIMITS | (limits or {}))})
        return replicas(clock, **fields)

    return build


@pytest.fixture
def dagcue(start):
    return start()


@pytest.fixture
def live(replicas, real_airflow):
    """Starts a running replica on the real Airflow, from `Settings` fields."""

    def build(**fields):
        fields.setdefault("airflow", {"default": real_airflow.settings(poll=timedelta(seconds=1))})
        return replicas(**fields).run()

    return build


# For tests in which the database plays no part, or that are too slow to run twice.
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
on_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
