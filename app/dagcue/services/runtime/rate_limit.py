"""Limits the rates of requests and of failed sign-ins. Each process counts for itself."""

import math
import threading

from cachetools import LRUCache

from dagcue.config.limits import Limits
from dagcue.core.errors import RateLimited
from dagcue.core.time.instant import Clock

_MAX_BUCKETS = 100_000
_MAX_ADDRESS_LENGTH = 64
# A wait shorter than this is floating-point error, and refuses nobody.
_ROUNDING_SECONDS = 1e-4


class RateLimiter:
    """Keeps a leaky bucket for each token, hook and client address."""

    def __init__(self, limits: Limits, clock: Clock) -> None:
        self._limits, self._clock = limits, clock
        self._lock = threading.Lock()
        # The time at which each bucket will be empty again.
        self._empty_at: LRUCache[tuple[str, str], float] = LRUCache(_MAX_BUCKETS)

    def count_request(self, kind: str, name: str) -> None:
        """Counts an authenticated request, or raises RateLimited. `kind` is `token` or `hook`."""
        limit = self._limits.requests_per_second
        self._count((kind, name), limit, 1, f"More than {limit:,} requests a second for this {kind}.")

    def count_failed_sign_in(self, address: str) -> None:
        """Counts a failed sign-in from an address, or raises RateLimited.

        Call it only after a wrong secret, so that other people's mistakes never lock out a right one.
        """
        limit = self._limits.failed_sign_ins_per_minute
        self._count(
            ("address", address[:_MAX_ADDRESS_LENGTH]),
            limit,
            60,
            f"More than {limit:,} failed sign-ins a minute.",
        )

    def _count(self, key: tuple[str, str], limit: int, seconds: int, message: str) -> None:
        """Adds one to a bucket that allows `limit` in `seconds`, or raises RateLimited if it is full."""
        now = self._clock().timestamp()
        with self._lock:
            empty_at = max(self._empty_at.get(key, now), now)
            # A bucket can seem to be far more than full only because the clock was set back.
            empty_at = now if empty_at > now + 2 * seconds else min(empty_at, now + seconds)
            wait = empty_at - now - seconds * (1 - 1 / limit)
            over_limit = wait > _ROUNDING_SECONDS
            self._empty_at[key] = empty_at if over_limit else empty_at + seconds / limit
        if over_limit:
            raise RateLimited(message, math.ceil(wait))
