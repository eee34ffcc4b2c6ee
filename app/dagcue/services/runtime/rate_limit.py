"""Rates of requests and of failed sign-ins, counted in this process."""

import math
import threading

from cachetools import LRUCache

from dagcue.config.limits import Limits
from dagcue.core.errors import RateLimited
from dagcue.core.time.instant import Clock

_REMEMBERED = 100_000
_LONGEST_ADDRESS = 64


class RateLimiter:
    def __init__(self, limits: Limits, clock: Clock) -> None:
        self._limits, self._clock = limits, clock
        self._lock = threading.Lock()
        # By key, the time at which its bucket will be empty again.
        self._drained: LRUCache[tuple[str, str], float] = LRUCache(_REMEMBERED)

    def request(self, kind: str, name: str) -> None:
        """Counts a request of a `token` or to a `hook` that has proved who it is."""
        limit = self._limits.requests_per_second
        self._take((kind, name), limit, 1, f"More than {limit:,} requests a second for this {kind}.")

    def failed_sign_in(self, address: str) -> None:
        """Call it after a wrong secret, so that a right one is never locked out by another's mistakes."""
        limit = self._limits.failed_sign_ins_per_minute
        self._take(
            ("address", address[:_LONGEST_ADDRESS]),
            limit,
            60,
            f"More than {limit:,} failed sign-ins a minute.",
        )

    def _take(self, key: tuple[str, str], limit: int, seconds: int, message: str) -> None:
        now = self._clock().timestamp()
        with self._lock:
            # Never more than full, or a clock that is set back would lock everyone out for that long.
            drained = min(max(self._drained.get(key, now), now), now + seconds)
            early = drained - now - seconds * (1 - 1 / limit)
            self._drained[key] = drained if early > 1e-4 else drained + seconds / limit
        if early > 1e-4:
            raise RateLimited(message, math.ceil(early))
