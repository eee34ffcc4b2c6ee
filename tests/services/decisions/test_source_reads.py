"""Reading sources that are slow, hung or shared, and changes that arrive while a read is in progress."""

import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dagcue.config.settings import SourceSettings
from dagcue.core.conditions.reads import Unreadable
from dagcue.gateways import read_queue
from dagcue.gateways.read_queue import Reader, ReadQueue
from dagcue.gateways.threads import DaemonThreads
from dagcue.services.decisions import run_checks
from tests.support.service import on_sqlite
from tests.support.waiting import eventually

DAY = "2027-03-01"
A = {"name": "a", "type": "event", "event": "a"}


class Service(ThreadingHTTPServer):
    """An HTTP server that answers with `body`. A path that contains "slow" blocks until `released` is set."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.body, self.asked, self.released = {"n": 1}, [], threading.Event()

    def settings(self, name="api", **changes):
        return SourceSettings(name, "http", f"http://127.0.0.1:{self.server_port}/", **changes)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps(self.server.body).encode()
        self.server.asked.append(self.path)
        if "slow" in self.path:
            self.server.released.wait(60)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def service():
    with Service() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def dagcue(start, service):
    return start(sources=[service.settings()])


def http(path, **fields):
    return {"name": "n", "type": "http", "source": "api", "path": path, "value": "body.n", **fields}


def mid_read(dagcue, service, *conditions, **rule):
    """Saves a rule, opens a decision, and returns it once its read has reached the service."""
    dagcue.save(conditions=list(conditions), **rule)
    decision = dagcue.open(DAY)
    dagcue.settle(until=lambda: service.asked)
    return decision


def test_a_value_from_an_event_stays_text_in_the_path(dagcue, service):
    dagcue.save(conditions=[A, http("batches/{{ a.data.batch }}?day={{ partition.key }}")])
    dagcue.emit("a", DAY, batch="x y&z=1")
    assert dagcue.settle().message() == "etl is queued in Airflow."
    assert service.asked == [f"/batches/x%20y%26z%3D1?day={DAY}"]


def test_no_source_is_read_and_nothing_is_due_while_an_event_is_awaited(dagcue, service):
    dagcue.save(conditions=[http("n"), A])
    dagcue.open(DAY)
    assert dagcue.wait("10h").decision()["next_check_at"].startswith("2027-03-02T12:00")
    assert service.asked == []


def test_identical_reads_that_are_due_together_are_made_once(dagcue, service):
    for n in range(20):
        dagcue.save(f"r{n}", conditions=[http("n", min=n + 2)])
        dagcue.open(DAY, f"r{n}")
    dagcue.wait("1m")
    assert service.asked == ["/n", "/n"]


@on_sqlite
def test_five_hundred_rules_stay_on_time_beside_one_whose_reads_hang(dagcue, service, airflow):
    dagcue.save(conditions=[http("slow/{{ partition.key }}")])
    for day in range(1, 11):
        dagcue.open(f"2027-02-{day:02}")
    dagcue.settle(until=lambda: len(service.asked) == 3)
    tick = {"schedule": {"cron": "1 12 * * *"}, "launch": {"dag": "etl"}}
    dagcue.post(
        "/v1/apply",
        {"rules": [{"name": f"r{n}", "conditions": [http(f"n{n}", min=2)], **tick} for n in range(500)]},
    )
    dagcue.clock.set("2027-03-01T12:00:59Z")
    dagcue.settle(until=lambda: True).clock.advance("1s")
    dagcue.settle(until=lambda: len(service.asked) >= 503 and dagcue.worker.in_flight <= 20)
    details = [each["conditions"][0]["detail"] for each in dagcue.get("/v1/decisions", limit=500)["items"]]
    assert set(details) == {"1, needs at least 2"}
    assert airflow.runs() == []


def test_a_read_that_outlasts_its_time_out_is_unknown(start, service):
    dagcue = start(sources=[service.settings(timeout=timedelta(seconds=1))])
    mid_read(dagcue, service, http("slow", otherwise="skip"))
    assert dagcue.settle().message() == "n: api did not answer within 1s"


def test_an_event_that_lands_during_a_read_is_not_overwritten(dagcue, service, airflow):
    dagcue.emit("a", DAY, id="1")
    mid_read(dagcue, service, A, http("slow"), launch={"conf": {"events": "{{ a.value }}"}})
    dagcue.emit("a", DAY, id="2")
    dagcue.step()
    service.released.set()
    dagcue.settle()
    assert [run["conf"] for run in airflow.runs()] == [{"events": 2}]


@pytest.mark.parametrize(
    ("path", "body", "outcome"),
    [
        ("/v1/rules/r/pause", None, "waiting/rule_paused"),
        ("/v1/decisions/1/cancel", None, "cancelled/cancelled"),
        (
            "/v1/apply",
            {"rules": [{"name": "r", "conditions": [http("slow", min=2)], "launch": {"dag": "etl"}}]},
            "waiting/condition_unmet",
        ),
    ],
)
def test_a_pause_a_cancel_or_an_edit_during_a_read_is_not_overwritten(
    dagcue, service, airflow, path, body, outcome
):
    mid_read(dagcue, service, http("slow"))
    dagcue.post(path, body)
    service.released.set()
    assert (dagcue.settle().standing(), airflow.runs()) == (outcome, [])


def test_events_that_void_every_check_cannot_void_the_time_out(dagcue, service):
    service.body = {"n": 0}
    dagcue.emit("a", DAY, id="1")
    dagcue.save(conditions=[A, http("slow")], wait={"timeout": "1h"})
    dagcue.open(DAY)
    dagcue.clock.advance("2h")
    dagcue.settle(until=lambda: service.asked)
    service.released.set()
    for n in range(2, 1000):
        dagcue.emit("a", DAY, id=str(n))
        dagcue.step()
        if (decision := dagcue.decision())["state"] != "waiting":
            break
    assert (decision["state"], decision["conditions"][0]["value"]) == ("expired", n)


def test_a_backfill_does_not_run_ahead_of_a_slow_source(dagcue, service):
    dagcue.save(conditions=[http("slow/{{ partition.key }}")])
    dagcue.post("/v1/backfills", {"rule": "r", "from": "2027-02-01", "to": "2027-02-28"})
    dagcue.settle(until=lambda: service.asked).step()
    assert len(dagcue.decisions()) == 1


def test_a_check_whose_worker_died_is_taken_over(start, service):
    dead, other = start(sources=[service.settings()]), start(sources=[service.settings()])
    mid_read(dead, service, http("slow"))
    service.released.set()
    assert other.wait("10s").standing() == "waiting/condition_unmet"
    assert other.wait("6s").standing() == "launched/run_queued"


def test_a_fault_in_one_check_delays_no_other(dagcue, monkeypatch, logged_errors):
    decide = run_checks.decide
    monkeypatch.setattr(
        run_checks, "decide", lambda case, *rest: decide(case, *rest) if case.rule.name == "fine" else 1 / 0
    )
    for name in ("r", "fine"):
        dagcue.save(name)
        dagcue.open(DAY, name)
    assert (dagcue.settle().standing(), dagcue.standing(rule="fine")) == (
        "waiting/condition_unknown",
        "launched/run_queued",
    )
    assert logged_errors.pop()["event"] == "check_failed"


@on_sqlite
def test_a_fault_in_a_dry_run_is_an_error_and_no_verdict(dagcue, monkeypatch, logged_errors):
    monkeypatch.setattr(run_checks, "decide", lambda *_: 1 / 0)
    reply = dagcue.app.test_client().post(
        "/v1/dry-run",
        json={"rule": {"name": "r", "launch": {"dag": "etl"}}, "partition": DAY},
        headers={"Authorization": f"Bearer {dagcue.token}"},
    )
    assert (reply.status_code, logged_errors.pop()["event"]) == (500, "request_failed")


def test_a_source_that_is_down_is_retried_with_back_off(clock):
    asked = []

    def read(reads):
        asked.append(clock.now.second)
        return [Unreadable("down", outage=True)]

    source = ReadQueue(Reader("db", read, 1, timedelta(seconds=30)), clock, DaemonThreads("db"))
    for n in range(40):
        assert source.submit([(n, "r")])[n].result(10).cause == "down"
        source.expire()
        clock.advance("1s")
    assert asked == [0, 1, 3, 7, 15, 30]


def test_a_reader_that_ignores_its_time_out_has_its_reads_failed(clock, monkeypatch):
    monkeypatch.setattr(read_queue, "GRACE_SECONDS", 0)
    stuck = threading.Event()
    source = ReadQueue(
        Reader("db", lambda reads: [stuck.wait(60)], 1, timedelta(seconds=1)), clock, DaemonThreads("db")
    )
    futures = source.submit([("running", "r"), ("queued", "r")])
    eventually(lambda: source.expire() or all(future.done() for future in futures.values()))
    stuck.set()
    assert [future.result().cause for future in futures.values()] == [
        "db did not answer within 1s",
        "timed out waiting for db: slow reads hold 1 of 1 connections (max_concurrent)",
    ]
