"""The real services run on stand-ins for Airflow, sources, channels and threads, given through `Gateways`."""

import socket
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import replace

import pytest

from dagcue.config.channels import ChannelSettings
from dagcue.config.settings import AirflowSettings, Settings, SourceSettings
from dagcue.core.airflow import Absent, Changes, Dag, Run
from dagcue.gateways.protocols import Gateways
from tests.support.api import ADMIN_TOKEN
from tests.support.service import Dagcue

DAY = "2027-03-01"


class Inline(Executor):
    def __init__(self, name, threads=None):
        pass

    def submit(self, fn, /, *args):
        future = Future()
        future.set_result(fn(*args))
        return future


class Outside:
    """An Airflow, a source and a channel in memory."""

    def __init__(self, clock):
        self.clock, self.rows, self.runs, self.confs, self.sent = clock, 0, {}, [], []

    def trigger(self, request):
        self.confs.append(request.conf)
        return self.runs.setdefault(request.run_id, Run(request.dag, request.run_id, "queued"))

    def run(self, dag, run_id):
        return self.runs.get(run_id) or Absent("no such run")

    def changed_runs(self, since, prefix=None):
        return Changes(list(self.runs.values()), self.clock())

    def active_runs(self, prefix=None):
        return [each for each in self.runs.values() if each.state == "queued"]

    def tasks(self, runs, task=None):
        return []

    def dag(self, dag):
        return Dag(dag, False, None, None, None, None, {})

    def pools(self):
        return {}

    def health(self):
        return {}

    def run_url(self, dag, run_id):
        return ""

    def read(self, read):
        return self.rows

    def settings_error(self):
        return None

    def send_text(self, text):
        self.sent.append(text.title)

    def close(self):
        pass


@pytest.fixture
def outside(clock):
    return Outside(clock)


@pytest.fixture
def dagcue(tmp_path, clock, outside, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    settings = Settings(
        f"sqlite:///{tmp_path / 'dagcue.db'}",
        admin_token=ADMIN_TOKEN,
        airflow={"default": AirflowSettings("default", "")},
        sources={"warehouse": SourceSettings("warehouse", "sql", "")},
        channels={"chat": ChannelSettings("chat")},
    )
    gateways = Gateways(lambda *_: outside, lambda _: outside, lambda _: outside, Inline)
    with closing(Dagcue(settings, clock, gateways)) as service:
        yield service


def test_a_rule_waits_launches_and_alerts_with_no_network(dagcue, outside):
    rows = {"name": "rows", "type": "row_count", "source": "warehouse", "table": "orders", "min": 50}
    dagcue.save(
        conditions=[rows], launch={"conf": {"rows": "{{ rows.value }}"}}, notify=[{"channels": ["chat"]}]
    )
    outside.rows = 49
    dagcue.open(DAY)
    assert dagcue.wait("5m").standing() == "waiting/condition_unmet"
    outside.rows = 50
    assert (dagcue.wait("2m").standing(), outside.confs) == ("launched/run_queued", [{"rows": 50}])
    outside.runs = {key: replace(run, state="failed") for key, run in outside.runs.items()}
    assert (dagcue.wait("1m").standing(), outside.sent) == ("failed/run_failed", [f"dagcue: r {DAY}: failed"])
