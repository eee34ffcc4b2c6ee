"""Connections, transactions, locks and the clock."""

import select
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from dagcue.config.settings import Settings
from dagcue.core.errors import ServiceUnavailable
from dagcue.core.time.instant import Clock
from dagcue.store.wakeups import Wakeups, Work

Query = sa.Select[*tuple[Any, ...]]

_BUSY_SECONDS = 30
# A replica that freezes inside a transaction must not keep the others from its locks.
_IDLE_LIMIT = "idle_in_transaction_session_timeout = '20s'"
# A prepared statement keeps its plan. One that was planned while a queue was short would go on scanning the
# whole table after a burst has filled it, until PostgreSQL next analyses that table.
_USE_INDEXES = "SET LOCAL enable_seqscan = off"
_CLOCK_CHECK_SECONDS = 60
# Below this, a difference between the clocks is the measurement's own noise.
_NOTABLE_SKEW = timedelta(milliseconds=20)


class Lock(IntEnum):
    """Held to the end of a transaction. They are taken before any rule row, and rules before decisions."""

    MIGRATING = 0x0DA6C001
    # Shared by routers, exclusive for an edit: an event is routed wholly before or wholly after it.
    ROUTING = 0x0DA6C002
    # Makes the count of unfinished runs true until the places taken from it are committed.
    SLOTS = 0x0DA6C003


def _locking(lock: Lock, shared: bool) -> str:
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    return f"SELECT {function}({lock.value})"


class Transaction:
    def __init__(self, connection: sa.Connection, now: datetime) -> None:
        self.connection = connection
        self.dialect = connection.dialect.name
        self.now = now
        self.wakes: dict[Work, datetime] = {}
        self.after_commit: list[Callable[[], object]] = []

    def execute(
        self, statement: sa.Executable, values: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    ) -> sa.CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, values)

    def insert(self, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that has `on_conflict_do_nothing`."""
        return sqlite.insert(table) if self.dialect == "sqlite" else postgresql.insert(table)

    def lock(self, lock: Lock, *, shared: bool = False) -> None:
        # On SQLite a writer is alone already.
        if self.dialect == "postgresql":
            self.connection.exec_driver_sql(_locking(lock, shared))

    def wake(self, topic: Work, at: datetime | None = None) -> None:
        """Once this commits, the workers have something to do at that time."""
        at = at or self.now
        self.wakes[topic] = min(at, self.wakes.get(topic, at))


class Database:
    def __init__(self, settings: Settings, clock: Clock | None = None) -> None:
        url = sa.make_url(settings.database)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _sqlite(url) if self.is_sqlite else _postgresql(url, settings.pgbouncer)
        self.wakeups = Wakeups(self.engine, settings)
        # Behind a pooler, each transaction may get another session.
        pooled = f"BEGIN; SET LOCAL {_IDLE_LIMIT}" if settings.pgbouncer else "BEGIN"
        self._begin = "BEGIN IMMEDIATE" if self.is_sqlite else pooled
        self._clock = clock
        self._skew = timedelta(0)
        self._next_clock_check = float("inf") if clock or self.is_sqlite else 0.0
        # SQLite would make a second writer poll for the file. A queue here is quicker.
        self._writer: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()

    def now(self) -> datetime:
        """By the database's clock, which every replica shares."""
        return self._clock() if self._clock else datetime.now(UTC) + self._skew

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._connection() as connection:
            yield Transaction(connection, self.now())

    @contextmanager
    def write(
        self, lock: Lock | None = None, *, shared: bool = False, queue: bool = False
    ) -> Iterator[Transaction]:
        """Opens a transaction that commits if the block ends without an exception.

        `lock` is taken first. A worker that drains a work queue passes `queue`, which keeps its queries on
        their indexes however fast the queue grows. Both are sent in the same round trip as the BEGIN.
        """
        begin = [self._begin]
        if queue and not self.is_sqlite:
            begin.append(_USE_INDEXES)
        if lock and not self.is_sqlite:
            begin.append(_locking(lock, shared))
        with self._writer, self._connection() as connection:
            connection.exec_driver_sql("; ".join(begin))
            tx = Transaction(connection, self.now())
            yield tx
            connection.commit()
        self._committed(tx)

    @contextmanager
    def write_one(self) -> Iterator[Transaction]:
        """For a single statement, which is its own transaction and saves two round trips."""
        with self._writer, self._connection() as connection:
            tx = Transaction(connection, self.now())
            yield tx
        self._committed(tx)

    def _committed(self, tx: Transaction) -> None:
        for topic, at in tx.wakes.items():
            self.wakeups.send(topic, (at - self.now()).total_seconds())
        for action in tx.after_commit:
            action()

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                if time.monotonic() > self._next_clock_check:
                    self._check_clock(connection)
                yield connection
        except sa.exc.TimeoutError:
            raise ServiceUnavailable("dagcue's database has no free connection.") from None
        except sa.exc.DBAPIError as error:
            if not (
                isinstance(error, sa.exc.OperationalError)
                or error.connection_invalidated
                or _read_only(error)
            ):
                raise
            cause = " ".join(str(error.orig).split())[:300]
            raise ServiceUnavailable("dagcue's database cannot be used just now.", cause) from error

    def _check_clock(self, connection: sa.Connection) -> None:
        before = datetime.now(UTC)
        theirs = connection.execute(sa.select(sa.func.clock_timestamp())).scalar_one()
        after = datetime.now(UTC)
        # Their reading was made between ours, so only what lies outside the two is skew.
        skew = max(theirs - after, timedelta(0)) + min(theirs - before, timedelta(0))
        self._skew = skew if abs(skew) > _NOTABLE_SKEW else timedelta(0)
        self._next_clock_check = time.monotonic() + _CLOCK_CHECK_SECONDS

    def close(self) -> None:
        self.wakeups.close()
        self.engine.dispose()


def _read_only(error: sa.exc.DBAPIError) -> bool:
    """A standby, as a primary becomes in a failover."""
    return getattr(error.orig, "sqlstate", None) == "25006"


# The drivers run in autocommit, so that a read costs no BEGIN; `write` says BEGIN itself. Their commit
# and rollback still end that transaction, and the pool rolls back whatever is left open.
_COMMON: dict[str, Any] = {
    "hide_parameters": True,
    "pool_size": 10,
    "max_overflow": 20,
    "pool_timeout": 10,
    "pool_use_lifo": True,
}


def _sqlite(url: sa.URL) -> sa.Engine:
    Path(url.database or "").parent.mkdir(parents=True, exist_ok=True)
    engine = sa.create_engine(
        url, connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None}, **_COMMON
    )

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")

    return engine


def _postgresql(url: sa.URL, pgbouncer: bool) -> sa.Engine:
    # A peer that has vanished is noticed in about half a minute, not in the kernel's quarter of an hour.
    network = {
        "connect_timeout": 5,
        "keepalives_idle": 15,
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
    }
    options: dict[str, Any] = {key: value for key, value in network.items() if key not in url.query}
    options |= {"autocommit": True, "prepare_threshold": None if pgbouncer else 2}
    engine = sa.create_engine(url, connect_args=options, **_COMMON)

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        if not pgbouncer:
            # Compiling a query takes far longer than running any of dagcue's.
            connection.execute(f"SET {_IDLE_LIMIT}; SET jit = off")

    @sa.event.listens_for(engine, "checkout")
    def discard_if_closed(connection: Any, *_: object) -> None:
        # An idle connection has something to read only if the server has hung up. This costs no round trip.
        poll = select.poll()
        poll.register(connection, select.POLLIN)
        if poll.poll(0):
            raise sa.exc.InvalidatePoolError

    return engine
