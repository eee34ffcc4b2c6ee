"""A slow client holds up nobody else, and in the end loses its connection."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import urllib3
from flask import Flask, request

from dagcue.cli import http_server
from dagcue.cli.http_server import HttpServer
from tests.support.waiting import eventually

POST = b"POST /echo HTTP/1.1\r\nHost: x\r\n"
LARGE = b"GET /large HTTP/1.1\r\nHost: x\r\n\r\n"
SLOW_CLIENTS = {
    "silent": b"",
    "idle after a request": b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n",
    "half of the headers": POST,
    "half of the body": POST + b"Content-Length: 9\r\n\r\n{",
    "half of a chunk": POST + b"Transfer-Encoding: chunked\r\n\r\n9\r\n{",
    "not reading the reply": LARGE,
}


class Served:
    """A server with two threads, and an application whose `/wait` answers with the status that it is told."""

    def __init__(self, stack):
        self.stack, self.waiting, self.go_on = stack, [], threading.Event()
        app = Flask("test")
        app.add_url_rule("/healthz", "healthz", lambda: "ok")
        app.add_url_rule("/echo", "echo", lambda: request.get_data(), methods=["POST"])
        app.add_url_rule("/large", "large", lambda: b"x" * 12_000_000)
        app.add_url_rule("/wait/<int:status>", "wait", self._wait)
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = listener.getsockname()
        self.server = HttpServer(app, listener, threads=2)

    def _wait(self, status):
        self.waiting.append(status)
        self.go_on.wait(60)
        return "", status

    def call(self, path, body=None):
        url = f"http://127.0.0.1:{self.address[1]}{path}"
        with urllib3.PoolManager(retries=False, timeout=30) as http:
            return http.request("POST" if body else "GET", url, body=body)

    def connect(self, sent):
        client = self.stack.enter_context(socket.create_connection(self.address, timeout=30))
        client.sendall(sent)
        return client

    def wait_for_connections(self, count):
        eventually(lambda: len(self.server.active_channels) == count, 30)


@pytest.fixture
def served(monkeypatch):
    monkeypatch.setattr(http_server, "_SWEEP_SECONDS", 0.02)
    monkeypatch.setattr(http_server, "IDLE_SECONDS", 600)
    stop = threading.Event()

    def run():
        while not stop.is_set():
            served.server.poll()
        served.server.close()

    with ExitStack() as stack:
        served = Served(stack)
        thread = threading.Thread(target=run)
        thread.start()
        yield served
        stop.set()
        thread.join()


@pytest.mark.parametrize("kind", SLOW_CLIENTS)
def test_slow_clients_hold_no_thread_and_are_closed(served, monkeypatch, kind):
    for _ in range(3):
        served.connect(SLOW_CLIENTS[kind])
    served.wait_for_connections(3)
    assert served.call("/echo", iter([b"in ", b"chunks"])).data == b"in chunks"
    monkeypatch.setattr(http_server, "IDLE_SECONDS", 0.05)
    served.wait_for_connections(0)


def test_a_client_that_asks_for_more_than_is_buffered_and_reads_none_is_closed(served, monkeypatch):
    served.connect(LARGE * 4)
    served.wait_for_connections(1)
    monkeypatch.setattr(http_server, "IDLE_SECONDS", 0.2)
    served.wait_for_connections(0)


def test_a_request_that_keeps_trickling_is_cut_off(served, monkeypatch):
    client = served.connect(POST + b"Content-Length: 99999\r\n\r\n")
    served.wait_for_connections(1)
    monkeypatch.setattr(http_server, "REQUEST_SECONDS", 0.1)

    def is_cut_off():
        with suppress(OSError):
            client.sendall(b"x")
        return not served.server.active_channels

    eventually(is_cut_off)


@pytest.mark.parametrize("expect", [b"", b"Expect: 100-continue\r\n"])
def test_a_body_too_large_to_buffer_is_refused_with_the_usual_problem(served, expect):
    reply = served.connect(POST + expect + b"Content-Length: 999999999\r\n\r\n").makefile("rb").read()
    assert reply.startswith(b"HTTP/1.1 413")
    assert b"application/problem+json" in reply
    assert b"A body may be 1 MiB at most" in reply


@pytest.mark.parametrize("status", [200, 503])
def test_busy_threads_leave_healthz_up_and_their_queue_is_refused_only_in_an_outage(
    served, monkeypatch, status
):
    monkeypatch.setattr(http_server, "QUEUE_SECONDS", 0)
    with ThreadPoolExecutor(6) as clients:
        calls = [clients.submit(served.call, f"/wait/{status}") for _ in range(6)]
        eventually(lambda: len(served.waiting) == 2 and len(served.server.task_dispatcher.queue) == 4)
        assert served.call("/healthz").status == 200
        served.go_on.set()
    assert [call.result().status for call in calls] == [status] * 6
    refused = [call for call in calls if call.result().headers.get("Retry-After") == "5"]
    assert (len(served.waiting), len(refused)) == ((6, 0) if status == 200 else (2, 4))
    assert served.call("/echo", b"again").data == b"again"


def test_stopping_finishes_a_request_under_way_and_closes_idle_connections(served):
    client, _ = served.connect(POST + b"Content-Length: 2\r\n\r\na"), served.connect(b"")
    served.wait_for_connections(2)
    served.server.stop_accepting()
    served.wait_for_connections(1)
    client.sendall(b"b")
    assert client.makefile("rb").read().endswith(b"\r\n\r\nab")
