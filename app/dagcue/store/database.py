"""Database connections, transactions, advisory locks, and the clock that all replicas share."""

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
# A replica that freezes inside a transaction must not hold its locks for ever.
_IDLE_LIMIT = "idle_in_transaction_session_timeout = '20s'"
# A prepared statement keeps its plan. One that was planned while a table was small would go on scanning all
# of it after a burst has filled it, until PostgreSQL next analyses that table. So the hot paths, which need
# prepared statements, forbid such scans. Every other query is planned afresh each time, with no restriction.
_USE_INDEXES = "SET LOCAL enable_seqscan = off"
# How often a statement runs on a connection before it is prepared.
_PREPARE_AFTER = 2
_CLOCK_CHECK_SECONDS = 60
# A smaller difference between the clocks is noise in the measurement, and is ignored.
_MIN_SKEW = timedelta(milliseconds=20)


class Lock(IntEnum):
    """The advisory locks. Each is held until its transaction ends.

    To avoid deadlocks, take these first, then the locks on rules, and then those on decisions.
    """

    MIGRATING = 0x0DA6C001
    # Routers take this shared and a rule edit takes it exclusively, so that an event is routed wholly before
    # or wholly after an edit.
    ROUTING = 0x0DA6C002
    # Keeps the count of unfinished runs accurate until the slots that were granted from it are committed.
    SLOTS = 0x0DA6C003


def _lock_statement(lock: Lock, shared: bool) -> str:
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    return f"SELECT {function}({lock.value})"


class Transaction:
    """A connection, the time at which the transaction began, and what to do after it commits."""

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
        """Builds an INSERT for this dialect, which supports the `on_conflict_*` clauses."""
        return sqlite.insert(table) if self.dialect == "sqlite" else postgresql.insert(table)

    def lock(self, lock: Lock, *, shared: bool = False) -> None:
        """Takes an advisory lock, waiting for it if necessary."""
        # SQLite needs no lock, because it has only one writer at a time.
        if self.dialect == "postgresql":
            self.connection.exec_driver_sql(_lock_statement(lock, shared))

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undoes what the block did, and the callbacks that it added, if it raises. The rest stays."""
        callbacks = len(self.after_commit)
        try:
            with self.connection.begin_nested():
                yield
        except Exception:
            del self.after_commit[callbacks:]
            raise

    def wake(self, work: Work, at: datetime | None = None) -> None:
        """Asks for the workers of that kind to be woken at `at`, or at once, if this transaction commits."""
        at = at or self.now
        self.wakes[work] = min(at, self.wakes.get(work, at))


class Database:
    """The connection pool, and the source of every transaction.

    Any of its transactions raises ServiceUnavailable if the database is down, read-only or out of
    connections.
    """

    def __init__(self, settings: Settings, clock: Clock | None = None) -> None:
        url = sa.make_url(settings.database)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(url) if self.is_sqlite else _postgresql_engine(url, settings.pgbouncer)
        self.wakeups = Wakeups(self.engine, settings)
        # Behind a pooler, each transaction may get a different session, so the limit is set every time.
        pooled = f"BEGIN; SET LOCAL {_IDLE_LIMIT}" if settings.pgbouncer else "BEGIN"
        self._begin = "BEGIN IMMEDIATE" if self.is_sqlite else pooled
        self._can_prepare = not self.is_sqlite and not settings.pgbouncer
        self._clock = clock
        self._skew = timedelta(0)
        self._next_clock_check = float("inf") if clock or self.is_sqlite else 0.0
        # SQLite would make a second writer poll for the file's lock. Waiting on a lock here is faster.
        self._writer: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()

    def now(self) -> datetime:
        """Returns the time by the database's clock, which every replica shares."""
        return self._clock() if self._clock else datetime.now(UTC) + self._skew

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Lends a connection for reads. It sends no BEGIN, so each statement sees the latest commits."""
        with self._connection() as connection:
            yield Transaction(connection, self.now())

    @contextmanager
    def write(
        self, lock: Lock | None = None, *, shared: bool = False, queue: bool = False
    ) -> Iterator[Transaction]:
        """Opens a transaction that commits if the block ends without an exception.

        `lock` is taken first. A worker that drains a work queue passes `queue`, which prepares its statements
        and keeps them on their indexes. Both are sent in the same round trip as the BEGIN.
        """
        begin = [self._begin]
        if queue and not self.is_sqlite:
            begin.append(_USE_INDEXES)
        if lock and not self.is_sqlite:
            begin.append(_lock_statement(lock, shared))
        with self._writer, self._connection(prepare=queue) as connection:
            connection.exec_driver_sql("; ".join(begin))
            tx = Transaction(connection, self.now())
            yield tx
            connection.commit()
        self._after_commit(tx)

    @contextmanager
    def write_one(self) -> Iterator[Transaction]:
        """Lends a connection for one INSERT, which is prepared, commits itself and saves two round trips."""
        with self._writer, self._connection(prepare=True) as connection:
            tx = Transaction(connection, self.now())
            yield tx
        self._after_commit(tx)

    def _after_commit(self, tx: Transaction) -> None:
        """Sends the wake-ups and runs the callbacks that the transaction asked for."""
        for work, at in tx.wakes.items():
            self.wakeups.send(work, (at - self.now()).total_seconds())
        for action in tx.after_commit:
            action()

    @contextmanager
    def _connection(self, *, prepare: bool = False) -> Iterator[sa.Connection]:
        """Takes a connection from the pool, and turns the errors of an outage into ServiceUnavailable."""
        try:
            with self.engine.connect() as connection:
                if self._can_prepare:
                    driver: Any = connection.connection.driver_connection
                    driver.prepare_threshold = _PREPARE_AFTER if prepare else None
                if time.monotonic() > self._next_clock_check:
                    self._measure_skew(connection)
                yield connection
        except sa.exc.TimeoutError:
            raise ServiceUnavailable("dagcue's database has no free connection.") from None
        except sa.exc.DBAPIError as error:
            if not is_outage(error):
                raise
            cause = " ".join(str(error.orig).split())[:300]
            raise ServiceUnavailable("dagcue's database cannot be used just now.", cause) from error

    def _measure_skew(self, connection: sa.Connection) -> None:
        """Measures how far the database's clock is from this machine's."""
        before = datetime.now(UTC)
        server_time = connection.execute(sa.select(sa.func.clock_timestamp())).scalar_one()
        after = datetime.now(UTC)
        # The database read its clock between our two readings, so only a time outside them shows skew.
        skew = max(server_time - after, timedelta(0)) + min(server_time - before, timedelta(0))
        self._skew = skew if abs(skew) > _MIN_SKEW else timedelta(0)
        self._next_clock_check = time.monotonic() + _CLOCK_CHECK_SECONDS

    def close(self) -> None:
        self.wakeups.close()
        self.engine.dispose()


def is_outage(error: Exception) -> bool:
    """Tells whether an error means that the database cannot be used, whatever the statement was."""
    if not isinstance(error, sa.exc.DBAPIError):
        return isinstance(error, ServiceUnavailable)
    return isinstance(error, sa.exc.OperationalError) or error.connection_invalidated or _is_read_only(error)


def _is_read_only(error: sa.exc.DBAPIError) -> bool:
    """Tells whether a write was refused by a standby, which is what a primary becomes in a failover."""
    return getattr(error.orig, "sqlstate", None) == "25006"


# The drivers run in autocommit, so that a read costs no BEGIN, and `write` sends BEGIN itself. The drivers'
# commit and rollback still end that transaction, and the pool rolls back any that is left open.
_ENGINE_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,
    "pool_size": 10,
    "max_overflow": 20,
    "pool_timeout": 10,
    "pool_use_lifo": True,
}


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    Path(url.database or "").parent.mkdir(parents=True, exist_ok=True)
    engine = sa.create_engine(
        url, connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None}, **_ENGINE_OPTIONS
    )

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")

    return engine


def _postgresql_engine(url: sa.URL, pgbouncer: bool) -> sa.Engine:
    # With these, a server that has vanished is noticed in about 30 seconds. The kernel would take 15 minutes.
    network = {
        "connect_timeout": 5,
        "keepalives_idle": 15,
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
    }
    options: dict[str, Any] = {key: value for key, value in network.items() if key not in url.query}
    options |= {"autocommit": True, "prepare_threshold": None}
    engine = sa.create_engine(url, connect_args=options, **_ENGINE_OPTIONS)

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        if not pgbouncer:
            # JIT compilation takes far longer than running any of dagcue's queries.
            connection.execute(f"SET {_IDLE_LIMIT}; SET jit = off")

    @sa.event.listens_for(engine, "checkout")
    def discard_if_closed(connection: Any, *_: object) -> None:
        # An idle connection is readable only if the server has closed it. This test costs no round trip.
        poll = select.poll()
        poll.register(connection, select.POLLIN)
        if poll.poll(0):
            raise sa.exc.InvalidatePoolError

    return engine
