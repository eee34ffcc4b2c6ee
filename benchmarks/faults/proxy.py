"""A proxy that injects faults between the replicas and Airflow. Replica N calls it under the prefix /N."""

import json
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import urllib3
from more_itertools import divide

# The moments of a launch that can be seen from outside the process.
STEPS = ("reading the DAG", "before the POST", "after the POST", "after the reply", "looking for the run")
FAULTS = ("lost request", "lost reply", "500 before", "500 after", "HTML 502", "HTML 404")
# What can happen to a call about the slow DAG, with the share of those calls that it happens to.
DELAYS = {"hanging call": 0.05, "crawling reply": 0.25}
# How long dagcue waits for Airflow. A call that hangs reaches Airflow only after dagcue has given it up.
TIMEOUT_SECONDS = 3
_CRAWL_PIECES = 5
_PAGES = {
    "500": (500, b"Internal Server Error"),
    "502": (502, b"<h1>Bad Gateway</h1>"),
    "404": (404, b"<h1>Not Found</h1>"),
}


@dataclass
class Trap:
    """Acts on the next replica that reaches a step. The call goes on if `act` returns true."""

    step: str
    act: Callable[[int], bool]
    sprung: threading.Event = field(default_factory=threading.Event)


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream: str, seed: int, fault_rate: float, slow_dag: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream, self.fault_rate = upstream, fault_rate
        self.pool = urllib3.PoolManager(maxsize=32, retries=False, timeout=60)
        self.injected: Counter[str] = Counter()
        self._random, self._lock = random.Random(seed), threading.Lock()
        self._trap: Trap | None = None
        self._owed: list[str] = list(FAULTS)
        self._slow_dag, self._owed_delays = slow_dag, list(DELAYS)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def arm(self, trap: Trap) -> None:
        with self._lock:
            self._trap = trap
            if trap.step == "looking for the run":
                self._owed.append("lost reply")

    def disarm(self) -> bool:
        """Removes the trap, and says whether it was still set."""
        with self._lock:
            trap, self._trap = self._trap, None
        return trap is not None

    def reach(self, step: str | None, replica: int) -> bool:
        with self._lock:
            trap = self._trap
            if trap is None or trap.step != step:
                return True
            self._trap = None
        try:
            return trap.act(replica)
        finally:
            trap.sprung.set()

    def fault(self, undated: bool) -> str:
        """Chooses the fault for one call, if any.

        Every kind is used at least once on a run with no logical date, which only its run id keeps from
        being made twice. That holds even if no such run is sent until the random faults have stopped.
        """
        with self._lock:
            if undated and self._owed:
                kind = self._owed.pop()
            else:
                kind = self._random.choice(FAULTS) if self._random.random() < self.fault_rate else ""
            self.injected.update([kind] if kind else [])
            return kind

    def delay(self, path: str, trigger: bool) -> str:
        """Chooses the delay for one call, if any. Each kind is used at least once on a POST."""
        if f"/dags/{self._slow_dag}/" not in path:
            return ""
        with self._lock:
            if trigger and self._owed_delays:
                kind = self._owed_delays.pop()
            elif self.fault_rate:
                [kind] = self._random.choices([*DELAYS, ""], [*DELAYS.values(), 1 - sum(DELAYS.values())])
            else:
                kind = ""
            self.injected.update([kind] if kind else [])
            return kind

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Ignores the error, which means that a caller was killed and has hung up."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def _relay(self) -> None:
        proxy = self.server
        _, number, path = self.path.split("/", 2)
        replica, body = int(number), self.rfile.read(int(self.headers.get("Content-Length") or 0))
        trigger = self.command == "POST" and path.endswith("/dagRuns")
        fault = proxy.fault(trigger and not json.loads(body).get("logical_date")) if "/dags/" in path else ""
        self.close_connection = True
        if not proxy.reach(self._first_step(path, trigger), replica) or fault == "lost request":
            return
        if fault in ("500 before", "HTML 502", "HTML 404"):
            self._send(*_PAGES[fault.removeprefix("HTML ")[:3]], "text/html")
            return
        delay = proxy.delay(path, trigger)
        if delay == "hanging call":
            time.sleep(TIMEOUT_SECONDS + 1)
        headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
        reply = proxy.pool.request(
            self.command, f"{proxy.upstream}/{path}", body=body or None, headers=headers
        )
        if not proxy.reach("after the POST" if trigger else None, replica) or fault == "lost reply":
            return
        if fault == "500 after":
            self._send(*_PAGES["500"], "text/plain")
        else:
            kind = reply.headers.get("Content-Type", "text/plain")
            self._send(reply.status, reply.data, kind, crawl=delay == "crawling reply")
            proxy.reach("after the reply" if trigger else None, replica)

    do_GET = do_POST = do_PATCH = _relay

    def _first_step(self, path: str, trigger: bool) -> str | None:
        if trigger:
            return "before the POST"
        if path.endswith("/details"):
            return "reading the DAG"
        return "looking for the run" if self.command == "GET" and "/dagRuns/dagcue__" in path else None

    def _send(self, status: int, body: bytes, kind: str, *, crawl: bool = False) -> None:
        self.close_connection = False
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if not crawl:
            self.wfile.write(body)
            return
        for piece in divide(_CRAWL_PIECES, body):
            time.sleep(1 / _CRAWL_PIECES)
            self.wfile.write(bytes(piece))

    def log_message(self, format: str, *args: Any) -> None:
        pass
