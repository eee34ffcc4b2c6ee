"""The network faults that a test can inject between dagcue and the fake Airflow."""

import re
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, get_args

from sandbox.fake_airflow import wire
from sandbox.fake_airflow.wire import Answer, Call

# `lose_reply` and the two that end in `_after` let Airflow act on the call first.
Kind = Literal[
    "lose_request",
    "lose_reply",
    "error_before",
    "error_after",
    "proxy_502",
    "proxy_404",
    "hang",
    "hang_after",
]
_LONGEST_HANG_SECONDS = 300


@dataclass
class Fault:
    """One injected fault. `reached` is set when a call first meets it, and `hits` counts such calls."""

    kind: Kind | Answer
    method: str | None
    path: str
    times: int | None
    hits: int = 0
    reached: threading.Event = field(default_factory=threading.Event)
    _released: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        if not isinstance(self.kind, Answer) and self.kind not in get_args(Kind):
            raise ValueError(f"No fault is named {self.kind!r}; choose from {', '.join(get_args(Kind))}")

    def release(self) -> None:
        """Ends the fault, and lets the calls that are hanging in it continue."""
        self._released.set()

    def matches(self, call: Call) -> bool:
        active = not self._released.is_set() and (self.times is None or self.hits < self.times)
        return active and self.method in (None, call.method) and re.search(self.path, call.path) is not None

    def apply(self, act: Callable[[], Answer]) -> Answer | None:
        """Applies the fault to a call, which `act` would carry out. Returns None to close without a reply."""
        answer = act() if self.kind in ("lose_reply", "error_after", "hang_after") else None
        self.reached.set()
        match self.kind:
            case Answer():
                return self.kind
            case "hang" | "hang_after":
                self._released.wait(_LONGEST_HANG_SECONDS)
                return answer or act()
            case "error_before" | "error_after":
                return Answer(500, "Internal Server Error")
            case "proxy_502" | "proxy_404":
                return wire.page(int(self.kind[-3:]))
        return None


class Network:
    """What a call passes through before it reaches the API: the call log, the rate limit and the faults."""

    def __init__(self) -> None:
        self.calls: list[tuple[str, str]] = []
        self.faults: list[Fault] = []
        self.calls_per_second: int | None = None
        self.throttled = 0
        self.most_in_flight = 0
        self._in_flight = 0
        self._admitted: deque[float] = deque()
        self._lock = threading.Lock()

    def deliver(self, call: Call, act: Callable[[], Answer]) -> Answer | None:
        """Logs a call and passes it to `act`, unless the rate limit or a fault intervenes."""
        with self._lock:
            self.calls.append((call.method, call.path))
            if not self._admit():
                self.throttled += 1
                return Answer(429, {"detail": "Too Many Requests"}, {"Retry-After": "1"})
            fault = next((fault for fault in self.faults if fault.matches(call)), None)
            if fault:
                fault.hits += 1
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            return fault.apply(act) if fault else act()
        finally:
            with self._lock:
                self._in_flight -= 1

    def _admit(self) -> bool:
        """Tells whether the rate limit allows another call. It uses real time, not the fake's clock."""
        if self.calls_per_second is None:
            return True
        now = time.monotonic()
        while self._admitted and self._admitted[0] <= now - 1:
            self._admitted.popleft()
        if len(self._admitted) >= self.calls_per_second:
            return False
        self._admitted.append(now)
        return True
