"""How a commit wakes a worker: directly in this process, else by NOTIFY or a file's time stamp.

A ring is only a hint. The worker also looks every second, so a lost one costs time and nothing else.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

import sqlalchemy as sa
import structlog

from dagcue.config.settings import Settings

log = structlog.get_logger()

_CHANNEL = "dagcue"
_FILE_POLL_SECONDS = 0.02
_RECONNECT_SECONDS = 2


class Work(StrEnum):
    ROUTE = "route"
    OPEN = "open"
    CHECK = "check"
    LAUNCH = "launch"
    FOLLOW = "follow"
    ALERT = "alert"
    DELIVER = "deliver"


class Wakeups:
    def __init__(self, engine: sa.Engine, settings: Settings) -> None:
        self._engine = engine
        self._file = Path(f"{engine.url.database}-bell") if engine.dialect.name == "sqlite" else None
        # A pooler in transaction mode cannot carry a LISTEN.
        self._listen_url = settings.database_direct or (None if settings.pgbouncer else settings.database)
        self._worker: Callable[[Work, float], None] | None = None
        self._pending = threading.Event()
        self._closed = threading.Event()
        self._unstarted = threading.Lock()

    def send(self, topic: Work, in_seconds: float = 0) -> None:
        if self._worker:
            self._worker(topic, in_seconds)
        elif in_seconds <= 0:
            # Told by a thread of its own: a NOTIFY inside the transaction would serialise all commits.
            if self._unstarted.acquire(blocking=False):
                threading.Thread(target=self._tell_others, name="bell", daemon=True).start()
            self._pending.set()

    def attach(self, worker: Callable[[Work, float], None] | None) -> None:
        """This process's own worker, which then gets its rings in place of the other processes."""
        self._worker = worker

    def listen(self, heard: Callable[[], None], stop: threading.Event) -> None:
        """Calls `heard` for the rings of other processes, until `stop`."""
        if self._file:
            self._watch_file(self._file, heard, stop)
        elif self._listen_url:
            self._listen(self._listen_url, heard, stop)

    def close(self) -> None:
        self._closed.set()
        self._pending.set()

    def _tell_others(self) -> None:
        while self._pending.wait() and not self._closed.is_set():
            self._pending.clear()
            with suppress(OSError, sa.exc.SQLAlchemyError):
                if self._file:
                    self._file.touch()
                else:
                    with self._engine.connect() as connection:
                        connection.exec_driver_sql(f"NOTIFY {_CHANNEL}")
            # Under load, many commits share one ring.
            self._closed.wait(0.005)

    @staticmethod
    def _watch_file(file: Path, heard: Callable[[], None], stop: threading.Event) -> None:
        last = 0
        while not stop.wait(_FILE_POLL_SECONDS):
            with suppress(OSError):
                if (touched := file.stat().st_mtime_ns) != last:
                    last = touched
                    heard()

    @staticmethod
    def _listen(url: str, heard: Callable[[], None], stop: threading.Event) -> None:
        import psycopg

        while not stop.is_set():
            try:
                with psycopg.connect(
                    url.replace("+psycopg", "", 1), autocommit=True, connect_timeout=5
                ) as db:
                    db.execute(f"LISTEN {_CHANNEL}")
                    while not stop.is_set():
                        if list(db.notifies(timeout=0.5, stop_after=1)):
                            heard()
            except psycopg.Error as error:
                log.debug("listen_failed", cause=type(error).__name__)
                stop.wait(_RECONNECT_SECONDS)
