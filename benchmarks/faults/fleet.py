"""Starts, kills, freezes and calls the replicas of a trial."""

import random
import re
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import urllib3

from sandbox.replica import Replica
from sandbox.tether import SandboxError, wait_until

LEASE_SECONDS = 2
_DECISIONS_METRIC = re.compile(r'^dagcue_decisions\{state="(\w+)"\} (\S+)$', re.MULTILINE)


class Fleet:
    def __init__(self, replicas: Sequence[Replica]) -> None:
        self.replicas = replicas
        self.done: Counter[str] = Counter()
        self._frozen: set[int] = set()
        self._lock = threading.RLock()

    def ready(self) -> list[int]:
        """Returns the replicas that can serve, and restarts dead ones as a supervisor would."""
        found = []
        with self._lock:
            for number, replica in enumerate(self.replicas):
                if replica.process is None:
                    replica.start(wait=False)
                try:
                    if number not in self._frozen and replica.is_ready():
                        found.append(number)
                except SandboxError:
                    # It started while PostgreSQL was down.
                    replica.kill()
        return found

    def await_ready(self, count: int) -> list[int]:
        return wait_until(
            lambda: found if len(found := self.ready()) >= count else None, "replicas", 180, 0.05
        )

    def kill(self, number: int, step: str) -> bool:
        with self._lock:
            if self.replicas[number].process:
                self.done[f"killed {step}"] += 1
                self.replicas[number].kill()
        return False

    def restart(self, number: int) -> None:
        """Stops a replica with SIGTERM, as an operator would, and waits until all are serving again."""
        self.await_ready(len(self.replicas))
        with self._lock:
            self.replicas[number].stop()
        self.await_ready(len(self.replicas))

    def freeze(self, number: int, step: str) -> bool:
        """Stops a replica until well past its leases. A POST that it had sent arrives only afterwards."""
        self.done[f"frozen {step}"] += 1
        self._frozen.add(number)
        self.replicas[number].signal_all(signal.SIGSTOP)
        time.sleep(2.5 * LEASE_SECONDS)
        self.replicas[number].signal_all(signal.SIGCONT)
        self._frozen.discard(number)
        return True

    def request_once(self, method: str, path: str, body: Any = None) -> tuple[int, Any]:
        """Calls a replica chosen at random. The status is 0 if there was no answer."""
        awake = [
            each for number, each in enumerate(self.replicas) if number not in self._frozen and each.process
        ]
        with suppress(urllib3.exceptions.HTTPError, IndexError):
            return random.choice(awake).request(method, path, body)
        return 0, None

    def request_until_answered(self, method: str, path: str, body: Any = None) -> Any:
        """Retries until a replica answers, as a sender would."""

        def answered() -> list[Any] | None:
            status, reply = self.request_once(method, path, body)
            if status not in (0, 200, 503):
                raise SandboxError(f"{method} {path} gave {status}: {reply}")
            return [reply] if status == 200 else None

        return wait_until(answered, f"an answer to {method} {path}", 180, 0.05)[0]

    def decisions(self, query: str = "") -> Iterator[dict[str, Any]]:
        return self.items("/v1/decisions", query)

    def items(self, path: str, query: str) -> Iterator[dict[str, Any]]:
        cursor = ""
        while cursor is not None:
            page = self.request_until_answered("GET", f"{path}?limit=1000&cursor={cursor}&{query}")
            yield from page["items"]
            cursor = page["next"]

    def count(self, *states: str) -> int:
        """Returns how many decisions are in those open states, according to the metrics."""
        found = dict(_DECISIONS_METRIC.findall(self.request_until_answered("GET", "/metrics")))
        return sum(int(float(found.get(state, 0))) for state in states)

    def close(self) -> None:
        for replica in self.replicas:
            replica.kill()
