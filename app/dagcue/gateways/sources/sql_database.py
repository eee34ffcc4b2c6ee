"""Reads safely from a database of any dialect. The SQLite and PostgreSQL modules refine this."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, time, tzinfo
from typing import Any

from sqlalchemy import URL, ColumnElement, Connection, Engine, QueuePool, create_engine, text

from dagcue.config.settings import SourceSettings
from dagcue.core.conditions.reads import Scalar
from dagcue.core.conditions.sql_guard import Token, scan_query
from dagcue.core.time.instant import day_start, local_date
from dagcue.core.time.partition import Partition
from dagcue.gateways.sources.source import Call, UnreadableError

MAX_TEXT = 4096

# What sqlglot calls each of SQLAlchemy's dialects. Any other is scanned as standard SQL.
_LEXERS = {"postgresql": "postgres", "cockroachdb": "postgres", "mariadb": "mysql", "mssql": "tsql"} | {
    name: name
    for name in (
        *("sqlite", "mysql", "snowflake", "bigquery", "oracle", "databricks"),
        *("trino", "presto", "clickhouse", "duckdb", "redshift", "hive"),
    )
}
# The statements to run before each read. A dialect that has none is protected only by the check of the
# query's text, the rollback and the privileges of dagcue's role.
_GUARDS = {
    "mysql": ("SET SESSION max_execution_time = {ms}, time_zone = '{offset}'", "START TRANSACTION READ ONLY"),
    "mariadb": (
        "SET SESSION max_statement_time = {s}, time_zone = '{offset}'",
        "START TRANSACTION READ ONLY",
    ),
    "snowflake": ("ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS = {s} TIMEZONE = '{zone}'",),
    "redshift": ("SET statement_timeout = {ms}", "SET timezone = '{zone}'"),
    "cockroachdb": ("SET TRANSACTION READ ONLY", "SET statement_timeout = {ms}", "SET timezone = '{zone}'"),
    "oracle": ("ALTER SESSION SET TIME_ZONE = '{zone}'", "SET TRANSACTION READ ONLY"),
}


@dataclass(frozen=True)
class Session:
    """The state of one read: its connection, its deadline and its partition."""

    connection: Connection
    call: Call
    partition: Partition
    # The rule's time zone. Its `str` is its IANA name.
    zone: tzinfo

    def bound(self, name: str) -> datetime:
        """Returns the partition's `start` or `end`, in the rule's zone."""
        instant = self.partition.start if name == "start" else self.partition.end
        if instant is None:
            raise UnreadableError(f"was not read: a partition of grain key has no :{name}; use :partition")
        return instant.astimezone(self.zone)

    def wall(self, name: str) -> datetime:
        """Returns the partition's `start` or `end` as a local time without a zone.

        A day always starts at 00:00 here, even if daylight saving time skips that hour.
        """
        instant = self.bound(name)
        day = local_date(instant, self.zone)
        if instant.timestamp() == day_start(day, self.zone).timestamp():
            return datetime.combine(day, time())
        return instant.replace(tzinfo=None)


class Database:
    """The parts of a read that depend on the dialect, with defaults that suit any database."""

    def __init__(self, url: URL, settings: SourceSettings) -> None:
        self._url = url
        self._settings = settings

    def engine(self) -> Engine:
        return create_engine(
            self._url,
            poolclass=QueuePool,
            pool_size=self._settings.max_concurrent,
            max_overflow=-1,
            pool_pre_ping=True,
            connect_args={
                name: value for name, value in self._connect_args().items() if name not in self._url.query
            },
        )

    @contextmanager
    def reading(self, session: Session) -> Iterator[None]:
        """Guards the session for the duration of one read."""
        self.guard(session)
        yield

    def guard(self, session: Session) -> None:
        """Makes the transaction read-only, limits its time and sets its zone, as far as the dialect can."""
        dialect = session.connection.dialect
        seconds = session.call.remaining()
        offset = f"{(session.partition.start or datetime.now(session.zone)).astimezone(session.zone):%z}"
        values = {"s": math.ceil(seconds), "ms": math.ceil(seconds * 1000), "zone": str(session.zone)}
        for guard in _GUARDS.get("mariadb" if getattr(dialect, "is_mariadb", False) else dialect.name, ()):
            session.connection.exec_driver_sql(guard.format(offset=f"{offset[:3]}:{offset[3:5]}", **values))

    def restart(self, session: Session) -> None:
        """Rolls back and guards the session again, because an error may have ended the transaction."""
        session.connection.rollback()
        self.guard(session)

    def first_cell(self, session: Session, query: str) -> Any:
        """Runs a rule's query, and returns the first column of its first row."""
        tokens = self._scan(query)
        values = bind_values(session, tokens, session.wall)
        options = {"stream_results": True}
        return session.connection.execute(
            text(rewrite(query, tokens)), values, execution_options=options
        ).scalar()

    def equals(self, column: ColumnElement[Any], value: Scalar) -> ColumnElement[bool]:
        return column == value

    def instant(self, session: Session, name: str, *, aware: bool) -> datetime:
        """Returns `start` or `end` in the form to compare with a timestamp column."""
        return session.bound(name) if aware else session.wall(name)

    def text_within(self, session: Session, column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
        """Returns a test of whether a text timestamp, with or without an offset, is in the partition."""
        raise UnreadableError(
            f"holds timestamps as text in {name}, which dagcue places only on SQLite and PostgreSQL; "
            "use a sql condition that casts it"
        )

    def _scan(self, query: str) -> tuple[Token, ...]:
        return scan_query(query, _LEXERS.get(self._url.get_backend_name(), ""))

    def _connect_args(self) -> dict[str, Any]:
        seconds = math.ceil(self._settings.timeout.total_seconds())
        if self._url.get_driver_name() in ("pymysql", "mysqldb"):
            return {"connect_timeout": seconds, "read_timeout": seconds + 1}
        return {}


def too_long() -> UnreadableError:
    return UnreadableError(
        f"answered with more than {MAX_TEXT:,} characters; select a count or a short value"
    )


def bind_values(session: Session, tokens: Sequence[Token], bound: Callable[[str], Any]) -> dict[str, Any]:
    """Returns the values of the parameters that `rewrite` leaves in the query.

    Each use of a bind gets its own parameter, so that each can take the type of what it is compared with.
    """
    return {
        f"p{index}": session.partition.key if token.text == "partition" else bound(token.text)
        for index, token in enumerate(tokens)
        if token.kind == "bind"
    }


def rewrite(query: str, tokens: Sequence[Token], changes: Mapping[int, str] | None = None) -> str:
    """Returns the query in the form that SQLAlchemy's `text` needs.

    `changes` replaces tokens by index. Every colon that is not a real bind parameter is escaped.
    """
    pieces = []
    position = tokens[0].start
    for index, token in enumerate(tokens):
        change = (changes or {}).get(index)
        pieces.append(query[position : token.start].replace(":", r"\:"))
        if token.kind == "bind" and change is None:
            pieces.append(f" :p{index} ")
        else:
            pieces.append((query[token.start : token.end] if change is None else change).replace(":", r"\:"))
        position = token.end
    return "".join(pieces)
