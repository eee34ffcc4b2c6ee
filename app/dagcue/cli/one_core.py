"""Keeps a busy process's threads on one core.

Only one of them runs Python at a time, so a second core adds little. But the kernel wakes each on whichever
core is idle, and the interpreter's memory then follows the lock from cache to cache. Measured, that costs a
third of the events that a process can take. One that is not busy, or has to share its core, is left free.
"""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_EVERY_SECONDS = 0.25
# Shares of one core.
_BUSY, _FREE_BELOW = 0.7, 0.6


def keep_to_one_core_while_busy() -> None:
    if hasattr(os, "sched_setaffinity") and len(allowed := os.sched_getaffinity(0)) > 1:
        threading.Thread(target=follow_load, args=(_shares(), allowed), name="one-core", daemon=True).start()


def follow_load(shares: Iterable[float], allowed: set[int]) -> None:
    kept = False
    for share in shares:
        if kept != (share > (_FREE_BELOW if kept else _BUSY)):
            kept = not kept
            _confine({_own_core()} if kept else allowed)


def _shares() -> Iterator[float]:
    while True:
        began, used = time.monotonic(), time.process_time()
        time.sleep(_EVERY_SECONDS)
        yield (time.process_time() - used) / (time.monotonic() - began)


def _own_core() -> int:
    """Where the kernel has just chosen to wake this thread."""
    return int(Path("/proc/thread-self/stat").read_text().rpartition(")")[2].split()[36])


def _confine(cores: set[int]) -> None:
    for thread in os.listdir("/proc/self/task"):
        # The thread may have ended, or the core been taken from the container.
        with suppress(OSError):
            os.sched_setaffinity(int(thread), cores)
