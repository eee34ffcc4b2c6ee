"""The parts of the provider that need no Airflow, against a real dagcue and servers that misbehave."""

import asyncio
import time
from datetime import UTC, date, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest
from werkzeug import Response

from airflow_provider_dagcue import polling, waits
from airflow_provider_dagcue.client import Client, DagcueError, DagcueUnavailable, base_url
from airflow_provider_dagcue.events import build_event, default_event_id, require_event_or_hint
from airflow_provider_dagcue.waits import build_wait, open_gate, read_standings
from dagcue.api import task_waits
from tests.api.company import DAY, ORDERS
from tests.support.service import on_sqlite
from tests.support.serving import serving

TOKEN = "dagcue_the-secret"
WAIT = build_wait("g", DAY, None, None)


@pytest.fixture
def client(dagcue):
    dagcue.send("PUT", "/v1/rules/g", {"conditions": [ORDERS]}).ok()
    with serving(dagcue.app) as url:
        yield Client(url, dagcue.member("viewer", events=["orders.*", "gate.*.open"]).token + "\r\n")


@pytest.mark.parametrize(
    ("fields", "url"),
    [
        ((" https://example.com/dagcue/ ",), "https://example.com/dagcue"),
        (("HTTP://example.com", 8750), "http://example.com:8750"),
        (("http://example.com:1/a", 2), "http://example.com:1/a"),
        (("example.com",), "https://example.com"),
        (("example.com", 8750, "HTTP"), "http://example.com:8750"),
        (("example.com", None, "tools/dagcue"), "https://example.com/tools/dagcue"),
        (("localhost:8750",), "http://localhost:8750"),
        (("[::1]", 8750), "http://[::1]:8750"),
    ],
)
def test_a_connection_gives_the_address_however_its_fields_are_filled_in(fields, url):
    assert base_url(*fields) == url


def test_a_malformed_connection_is_refused_without_repeating_its_secret():
    for host in (
        None,
        "ftp://secret",
        "https://a:secret@b",
        "https://a?token=secret",
        "a:secret",
        "http://[",
    ):
        with pytest.raises(DagcueError, match="host must be an address") as raised:
            base_url(host)
        assert "secret" not in str(raised.value)
    for token in (None, " ", "secret\n1", "“secret”"):
        with pytest.raises(DagcueError, match=r"^The connection's password must be a dagcue token"):
            Client("https://example.com", token)


@pytest.mark.parametrize(
    ("reply", "outcome", "words"),
    [
        (Response("<h1>Bad gateway</h1>", 502), "waiting", "answered 502."),
        (Response('{"detail": "Too many."}', 429), "waiting", "answered 429. Too many."),
        (Response(f'{{"detail": "Not {TOKEN}."}}', 401), "refused", "answered 401. Not ***."),
        (Response("<h1>Sign in</h1>", 200), "refused", "final address"),
        (Response("", 302, {"Location": "/sign-in"}), "refused", "answered 302."),
    ],
)
def test_a_busy_server_is_waited_out_and_any_other_wrong_answer_is_refused(reply, outcome, words):
    with serving(reply) as url:
        [standing] = read_standings(Client(url, TOKEN), [WAIT])
    assert standing["outcome"] == outcome
    assert words in standing["message"]


def test_an_outage_reads_the_same_each_time_so_that_it_is_logged_once():
    with serving(Response()) as url:
        client = Client(url, TOKEN)
    [first], [second] = read_standings(client, [WAIT]), read_standings(client, [WAIT])
    assert first == second
    assert (first["outcome"], first["message"].endswith("Connection refused")) == ("waiting", True)


def test_an_event_is_sent_again_while_dagcue_is_busy_for_as_long_as_it_asks(monkeypatch):
    pauses, statuses = [], iter([429, 503, 200, 503])
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=pauses.append))

    def busy(environ, start):
        status = next(statuses)
        return Response('{"items": []}', status, {"Retry-After": "7"} if status == 429 else {})(
            environ, start
        )

    with serving(busy) as url:
        assert Client(url, TOKEN).post_with_retries("/v1/events", {}, 60, 5) == {"items": []}
        with pytest.raises(DagcueUnavailable):
            Client(url, TOKEN).post_with_retries("/v1/events", {}, 0, 5)
    assert pauses == [7, 2]


@on_sqlite
def test_a_malformed_wait_fails_alone_and_native_values_are_understood(client):
    partitions = ("", date(2027, 2, 26), datetime(2027, 2, 26, 5, tzinfo=UTC), 20270226, "x" * 201)
    standings = read_standings(client, [build_wait("g", each, None, None) for each in partitions])
    assert [each["outcome"] for each in standings] == ["refused", "waiting", "waiting", "waiting", "refused"]
    assert {each["partition"] for each in standings[1:4]} == {DAY}
    assert "The token is not known" in read_standings(Client(client.url, TOKEN), [WAIT])[0]["message"]
    assert waits.MAX_WAITS == task_waits.MAX_WAITS


@on_sqlite
def test_an_event_takes_the_dates_and_decimals_that_a_query_returns(client, dagcue):
    data = {"rows": Decimal(10**20 + 1), "sum": Decimal("1.5"), "day": date(2027, 2, 26)}
    client.call("POST", "/v1/events", build_event("orders.loaded", date(2027, 2, 26), data, 7))
    [event] = dagcue.get("/v1/events")["items"]
    assert (event["id"], event["partition"]) == ("7", DAY)
    assert event["data"] == {"rows": 10**20 + 1, "sum": 1.5, "day": DAY}
    with pytest.raises(DagcueError, match="A set cannot be sent"):
        client.call("POST", "/v1/events", build_event("orders.loaded", DAY, {1}, 8))


def test_an_events_default_id_survives_a_retry_and_nothing_else():
    def event_id(day=1, run_id="a", **changes):
        run = SimpleNamespace(dag_id="d" * 250, run_id=run_id, start_date=datetime(2027, 3, day, tzinfo=UTC))
        task = {"task_id": "t", "map_index": -1, "max_tries": 2, "try_number": 1} | changes
        return default_event_id({"dag_run": run, "ti": SimpleNamespace(**task)}, DAY)

    assert event_id() == event_id(try_number=2)
    others = ({}, {"max_tries": 3}, {"day": 2}, {"run_id": "b"}, {"map_index": 0}, {"task_id": "u"})
    assert len({event_id(**each) for each in others}) == len(others)
    assert len(event_id()) <= 200


def test_arguments_must_describe_either_an_event_or_a_hint():
    for arguments in ((None, False), ("orders.loaded", True), (None, True, {"rows": 1})):
        with pytest.raises(ValueError, match="hint"):
            require_event_or_hint(*arguments)


async def last_of(poller, wait, deadline=0):
    return [each async for each in poller.follow(wait, 1, deadline)][-1]


@on_sqlite
def test_hundreds_of_sensors_share_their_requests_and_one_that_is_cancelled_harms_no_other(client, dagcue):
    sizes = []

    async def read(batch):
        sizes.append(len(batch))
        return read_standings(client, batch)

    async def open_one(wait):
        return open_gate(client, wait)

    async def sensors():
        poller = polling.Poller(read, open_one)
        opening = build_wait("g", "2027-01-01", None, dagcue.clock.now)
        first, *rest = [asyncio.create_task(last_of(poller, each)) for each in [WAIT] * 600 + [opening]]
        await asyncio.sleep(0)
        first.cancel()
        return await asyncio.gather(*rest)

    *unopened, opened = asyncio.run(sensors())
    assert sizes == [500, 101]
    assert ({each["partition"] for each in unopened}, opened["attempt"]) == ({DAY}, 1)


def test_a_sensor_waits_out_a_fault_in_the_triggerer_and_looks_once_more_at_its_deadline(monkeypatch):
    monkeypatch.setattr(polling, "GATHER_SECONDS", 0)
    answers = iter([None, {"outcome": "succeeded", "can_open": False}])

    async def read(_):
        if answer := next(answers):
            return [answer]
        raise LookupError("The conn_id isn't defined")

    async def follow():
        return [each async for each in polling.Poller(read, None).follow(WAIT, 3600, time.time() + 0.2)]

    fault, done = asyncio.run(follow())
    assert fault["message"] == "The triggerer cannot ask dagcue: The conn_id isn't defined"
    assert done["outcome"] == "succeeded"
