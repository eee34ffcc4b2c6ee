"""Database connections, transactions, advisory locks, and the clock that all replicas share."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from dagcue.config.settings import Settings
from dagcue.core.errors import ServiceUnavailable
from dagcue.core.time.instant import Clock
from dagcue.store import engines
from dagcue.store.schema_guard import SchemaGuard
from dagcue.store.server_clock import ServerClock
from dagcue.store.sqlite_writer import SqliteWriter
from dagcue.store.wakeups import Wakeups, Work

Query = sa.Select[*tuple[Any, ...]]

# How long a process that is starting waits for another to migrate a SQLite file.
_MIGRATION_WAIT_SECONDS = 600
# A prepared statement keeps its plan. One that was planned while a table was small would go on scanning all
# of it after a burst has filled it, until PostgreSQL next analyses that table. So the hot paths, which need
# prepared statements, forbid such scans. Every other query is planned afresh each time, with no restriction.
_USE_INDEXES = "SET LOCAL enable_seqscan = off"
# How often a statement runs on a connection before it is prepared.
_PREPARE_AFTER = 2


class Lock(IntEnum):
    """The advisory locks. Each is held until its transaction ends.

    To avoid deadlocks, take these first, then the locks on rules, and then those on decisions.
    """

    MIGRATING = 0x0DA6C001
    # Every write transaction takes this shared before it checks the schema, and a migration exclusively.
    SCHEMA = 0x0DA6C004
    # An edit of rules takes this exclusively and a router takes it shared, each only to store what it has
    # worked out. It puts edits in one order, and keeps the backlog still while a rule moves.
    ROUTING = 0x0DA6C002
    # Keeps the count of unfinished runs accurate until the slots that were granted from it are committed.
    SLOTS = 0x0DA6C003


def _lock_statement(lock: Lock, shared: bool) -> str:
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    # A migration may take minutes, and the replicas that wait for it have nothing else to do.
    patience = "SET LOCAL lock_timeout = 0; " if lock is Lock.MIGRATING else ""
    return f"{patience}SELECT {function}({lock.value})"


class Transaction:
    """A connection, the time at which the transaction began, and what to do after it commits."""

    def __init__(self, connection: sa.Connection, now: datetime) -> None:
        self.connection = connection
        self.dialect = connection.dialect.name
        self.now = now
        self.wakes: dict[Work, datetime] = {}
        self.after_commit: list[Callable[[], object]] = []
        # Where no BEGIN has checked the schema, the query by which `insert_all` does so in its statement.
        self.assertion: str | None = None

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

    Any of its transactions raises ServiceUnavailable if the database is down or read-only, or if it has
    waited `engines.WAIT_SECONDS` for a lock or a connection. Given the id of the `schema` that this process
    knows, a write raises Superseded if the database's is newer.
    """

    def __init__(self, settings: Settings, clock: Clock | None = None, schema: str | None = None) -> None:
        self._guard = SchemaGuard(schema) if schema else None
        url = sa.make_url(settings.database)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self._wait_seconds = wait = engines.WAIT_SECONDS
        if self.is_sqlite:
            self.engine = engines.sqlite_engine(url, wait)
        else:
            self.engine = engines.postgresql_engine(url, wait, pgbouncer=settings.pgbouncer)
        self.wakeups = Wakeups(self.engine, settings)
        self._sqlite_writer = SqliteWriter(url.database or "", wait) if self.is_sqlite else None
        # Behind a pooler, each transaction may get a different session, so it is set up every time.
        local = engines.session_settings(wait) if settings.pgbouncer else []
        self._begin = [f"BEGIN ISOLATION LEVEL {engines.ISOLATION}", *(f"SET LOCAL {each}" for each in local)]
        self._owns_sessions = not self.is_sqlite and not settings.pgbouncer
        self._server_clock = None if clock or self.is_sqlite else ServerClock()
        self._clock = self._server_clock.now if self._server_clock else clock
        if not self.is_sqlite:
            sa.event.listen(self.engine, "invalidate", self._on_connection_lost)

    def now(self) -> datetime:
        """Returns the time by the database's clock, which every replica shares."""
        return self._clock() if self._clock else datetime.now(UTC)

    @property
    def is_superseded(self) -> bool:
        """Whether this process has found that a newer dagcue has migrated the database."""
        return self._guard is not None and self._guard.is_superseded

    def check_schema(self) -> None:
        """Raises Superseded if a newer dagcue has migrated the database. A write checks that by itself."""
        if self._guard:
            self._guard.refuse_if_superseded()
            with self.read() as tx:
                self._guard.check(tx.connection)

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
        with self._transaction(lock, shared, queue) as connection:
            tx = Transaction(connection, self.now())
            yield tx
            connection.commit()
        self._after_commit(tx)

    def write_one(self) -> AbstractContextManager[Transaction]:
        """Lends a connection for one `insert_all`, which saves two round trips where it can commit itself.

        On SQLite and behind a pooler it cannot, because only a transaction bounds its wait for a lock.
        """
        return self._autocommit() if self._owns_sessions else self.write()

    @contextmanager
    def _autocommit(self) -> Iterator[Transaction]:
        with self._connection(prepare=True) as connection:
            tx = Transaction(connection, self.now())
            if self._guard:
                self._guard.refuse_if_superseded()
                # This needs no `Lock.SCHEMA`, because a migration also locks the table that is written.
                tx.assertion = self._guard.assertion
            yield tx
        self._after_commit(tx)

    @contextmanager
    def _transaction(self, lock: Lock | None, shared: bool, queue: bool) -> Iterator[sa.Connection]:
        """Lends a connection on which a transaction has begun, has checked the schema and holds the lock."""
        guard = None if lock is Lock.MIGRATING else self._guard
        if guard:
            guard.refuse_if_superseded()
        if writer := self._sqlite_writer:
            wait = _MIGRATION_WAIT_SECONDS if lock is Lock.MIGRATING else self._wait_seconds
            deadline = time.monotonic() + wait
            with writer.queue.held(wait), self._connection() as connection:
                writer.begin(connection, deadline)
                if guard:
                    guard.check(connection)
                yield connection
            return
        begin = [*self._begin]
        if guard:
            # They are two statements, so that the second sees a migration that the first has waited for.
            begin += [_lock_statement(Lock.SCHEMA, shared=True), guard.assertion]
        if queue:
            begin.append(_USE_INDEXES)
        if lock:
            begin.append(_lock_statement(lock, shared))
        with self._connection(prepare=queue) as connection:
            connection.exec_driver_sql("; ".join(begin))
            yield connection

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
                if self._owns_sessions:
                    driver: Any = connection.connection.driver_connection
                    driver.prepare_threshold = _PREPARE_AFTER if prepare else None
                if self._server_clock:
                    self._server_clock.refresh(connection)
                yield connection
        except sa.exc.TimeoutError:
            raise ServiceUnavailable("dagcue's database has no free connection.") from None
        except sa.exc.DBAPIError as error:
            if not is_outage(error):
                self._blame_newer_schema()
                raise
            cause = " ".join(str(error.orig).split())[:300]
            raise ServiceUnavailable("dagcue's database cannot be used just now.", cause) from error

    def _blame_newer_schema(self) -> None:
        """Raises Superseded if the schema is newer, which explains why a statement has failed."""
        if self._guard:
            with suppress(sa.exc.SQLAlchemyError), self.engine.connect() as connection:
                self._guard.check(connection)

    def _on_connection_lost(self, *_: object) -> None:
        """Drops what belongs to the server that was in use, because the next may be another."""
        if self._server_clock:
            self._server_clock.expire()
        self.wakeups.reconnect()

    def close(self) -> None:
        self.wakeups.close()
        self.engine.dispose()


def is_bad_value(error: Exception) -> bool:
    """Tells whether the database or its driver has refused a value, so that trying it again cannot help."""
    cause = error.orig if isinstance(error, sa.exc.StatementError) else error
    return isinstance(error, sa.exc.DataError) or isinstance(cause, ValueError | OverflowError)


def is_outage(error: Exception) -> bool:
    """Tells whether an error means that the database cannot be used, whatever the statement was."""
    if not isinstance(error, sa.exc.DBAPIError):
        return isinstance(error, ServiceUnavailable)
    return isinstance(error, sa.exc.OperationalError) or error.connection_invalidated
