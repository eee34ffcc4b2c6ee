"""Sets up a dagcue and all that surrounds it, and saves or restores what its database holds."""

import json
import os
import re
import sqlite3
import subprocess
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from werkzeug.wrappers import Request, Response

from dagcue.gateways.settings import load_settings
from dagcue.testing.clock import VirtualClock
from sandbox.fake_airflow import FakeAirflow
from sandbox.postgres import find_binaries
from tests.support.api import ADMIN_TOKEN
from tests.support.service import EPOCH, Dagcue, Warehouse
from tests.support.serving import serving

HERE = Path(__file__).parent
RELEASES = sorted(folder for folder in HERE.glob("v*") if folder.is_dir())
# These lines of pg_dump's are comments, commands of psql's, or settings that some versions do not know.
_NOT_PORTABLE = re.compile(r"--|\\|SET (?!client_encoding|standard_conforming_strings)|$")


@dataclass
class Receiver:
    """Takes the alerts of every channel, and answers 503 for the channels that are `down`."""

    down: set = field(default_factory=set)
    taken: list = field(default_factory=list)

    def __call__(self, environ, start_response):
        request = Request(environ)
        channel, alert = request.path.strip("/"), request.get_json()
        if channel in self.down:
            return Response(status=503)(environ, start_response)
        self.taken.append((channel, alert))
        return Response()(environ, start_response)


class Stage:
    """Holds the fakes around one dagcue. Use it as a context manager, and call `start` for the dagcue."""

    def __init__(self, folder, database_url):
        self.database_url = database_url
        self.clock, self.receiver = VirtualClock(EPOCH), Receiver()
        self.warehouse = Warehouse(folder / "warehouse.db")
        self.airflow = FakeAirflow()
        self.airflow.clock = self.clock
        # The run id of every trigger that reached Airflow, whether or not it made a run.
        self.posted = []
        self.airflow.on_trigger = lambda _, body: self.posted.append(body["dag_run_id"])
        self._stack = ExitStack()

    def __enter__(self):
        self._stack.enter_context(self.airflow)
        self._receiver_url = self._stack.enter_context(serving(self.receiver))
        return self

    def __exit__(self, *_):
        self.airflow.clear_faults()
        self._stack.close()

    def start(self, config):
        """Starts dagcue from an operator's file, which migrates the database as an upgrade does."""
        environ = {
            "DAGCUE_DATABASE": self.database_url,
            "DAGCUE_ADMIN_TOKEN": ADMIN_TOKEN,
            "AIRFLOW_URL": self.airflow.url,
            "AIRFLOW_PASSWORD": self.airflow.passwords["admin"],
            "WAREHOUSE_URL": f"sqlite:///{self.warehouse.path}",
            "RECEIVER_URL": self._receiver_url,
            "RECEIVER_SECRET": "whsec_" + "a" * 32,
        }
        self.dagcue = self._stack.enter_context(closing(Dagcue(load_settings(config, environ), self.clock)))
        return self.dagcue

    def finish_runs(self, dag=None, state="success"):
        """Ends every unfinished run in Airflow, or those of one DAG."""
        for run in self.airflow.runs(dag):
            if run["state"] in ("queued", "running"):
                self.airflow.set_state(run["dag_id"], run["dag_run_id"], state)

    def put_back(self, run):
        """Gives the fake Airflow a recorded run, with the times at which it was queued, started and ended."""
        dag, run_id, date = run["dag_id"], run["dag_run_id"], run["logical_date"]
        self.clock.set(run["queued_at"])
        self.airflow.add_run(dag, run_id, date and datetime.fromisoformat(date))
        for at, state in ((run["start_date"], "running"), (run["end_date"], run["state"])):
            if at:
                self.clock.set(at)
                self.airflow.set_state(dag, run_id, state)


@contextmanager
def reopened(release, folder, database_url):
    """Yields a stage as the release left it, with today's dagcue started and its worker yet to move."""
    world = read(release / "world.json")
    restore(database_url, (release / f"{kind_of(database_url)}.sql").read_text(encoding="utf-8"))
    with Stage(folder, database_url) as stage:
        for dag in world["dags"]:
            stage.airflow.add_dag(**dag)
        for run in world["runs"]:
            stage.put_back(run)
        stage.clock.set(world["now"])
        stage.start(release / "dagcue.toml")
        yield stage


def kind_of(database_url):
    return database_url.partition(":")[0]


def dump(database_url):
    """Returns SQL that makes the database again, with its schema, its sequences and its rows."""
    if kind_of(database_url) == "sqlite":
        with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as db:
            return "\n".join(db.iterdump()).replace(" \n", "\n") + "\n"
    command = [find_binaries() / "pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=1000"]
    environ = os.environ | {"PGTZ": "UTC"}
    text = subprocess.check_output([*command, database_url], env=environ, encoding="utf-8", timeout=60)
    return "".join(f"{line}\n" for line in text.splitlines() if not _NOT_PORTABLE.match(line))


def restore(database_url, sql):
    """Runs a dump on an empty database."""
    if kind_of(database_url) == "sqlite":
        with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as db:
            db.executescript(f"{sql} PRAGMA journal_mode=WAL;")
        return
    # The driver is an optional extra, which the tests on SQLite do without.
    import psycopg

    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute(sql.encode())


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))
