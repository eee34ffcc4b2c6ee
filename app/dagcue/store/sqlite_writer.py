"""Gives out SQLite's one write lock in turn, to threads and to processes, and limits the wait for it.

SQLite alone makes a second writer poll. A loop that runs transactions back to back then keeps the lock for as
long as it has work, because it is hardly ever free when the other looks.
"""

import fcntl
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from dagcue.core.errors import ServiceUnavailable

# SQLite polls at least every 100 ms, so the process at the turnstile needs no longer to take a free lock.
_TURNSTILE_SECONDS = 0.25
_TURNSTILE_POLL_SECONDS = 0.001
# After a shorter wait than this, it is not worth two statements to deduct it from SQLite's own time-out.
_NEGLIGIBLE_SECONDS = 0.25


class FairLock:
    """A lock that threads get in the order in which they asked, which `threading.Lock` does not promise."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        # The first is the holder's. Each of the others is set when its thread's turn comes.
        self._turns: deque[threading.Event] = deque()

    @property
    def waiting(self) -> int:
        return max(len(self._turns) - 1, 0)

    @contextmanager
    def held(self, timeout: float) -> Iterator[None]:
        """Holds the lock for the block. Raises ServiceUnavailable if its turn does not come in time."""
        turn = threading.Event()
        with self._guard:
            self._turns.append(turn)
            is_first = len(self._turns) == 1
        try:
            if not is_first and not turn.wait(timeout):
                raise ServiceUnavailable(
                    "dagcue's database cannot be used just now.", f"No turn to write came in {timeout:g}s"
                )
            yield
        finally:
            with self._guard:
                self._turns.remove(turn)
                if self._turns:
                    self._turns[0].set()


class SqliteWriter:
    """Queues this process's writers, and begins their transactions."""

    def __init__(self, database: str, busy_seconds: float) -> None:
        self.queue = FairLock()
        self._turnstile_file = Path(f"{database}-turn")
        self._busy_seconds = busy_seconds

    def begin(self, connection: sa.Connection, deadline: float) -> None:
        """Takes the file's write lock by `deadline`, on the monotonic clock. The caller holds `queue`."""
        with self._turnstile():
            left = max(deadline - time.monotonic(), 0)
            if abs(left - self._busy_seconds) < _NEGLIGIBLE_SECONDS:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                return
            _set_busy_timeout(connection, left)
            try:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            finally:
                _set_busy_timeout(connection, self._busy_seconds)

    @contextmanager
    def _turnstile(self) -> Iterator[None]:
        """Holds a second file's lock while waiting for the database's, so that the last writer cannot cut in.

        It only sets the order. If it cannot be had, as when its holder is frozen, the writer goes without.
        """
        with ExitStack() as stack:
            with suppress(OSError):
                descriptor = os.open(self._turnstile_file, os.O_RDONLY | os.O_CREAT, 0o644)
                stack.callback(os.close, descriptor)
                give_up_at = time.monotonic() + _TURNSTILE_SECONDS
                while not _try_lock(descriptor) and time.monotonic() < give_up_at:
                    time.sleep(_TURNSTILE_POLL_SECONDS)
            yield


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _set_busy_timeout(connection: sa.Connection, seconds: float) -> None:
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {round(seconds * 1000)}").close()
