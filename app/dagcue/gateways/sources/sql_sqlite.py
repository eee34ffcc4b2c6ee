"""SQLite: opened read-only for each read, so that a file that is moved or replaced is noticed at once."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote, urlsplit

from sqlalchemy import (
    Boolean,
    ColumnElement,
    Engine,
    NullPool,
    bindparam,
    create_engine,
    literal_column,
    text,
)
from sqlalchemy.exc import OperationalError
from sqlalchemy.types import NullType

from dagcue.core.conditions.reads import Scalar
from dagcue.gateways.sources.source import UnreadableError
from dagcue.gateways.sources.sql_comparisons import comparisons
from dagcue.gateways.sources.sql_count import unplaceable
from dagcue.gateways.sources.sql_database import Database, Session, bind_values, rewrite

# The longest text or blob that a query may read or make.
_MAX_VALUE_BYTES = 16 * 1024 * 1024
# About a millisecond of work. Each check takes Python's lock, so it must not be much more often.
_STEPS_PER_CHECK = 100_000
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_PRAGMAS = {"database_list", "table_info", "table_xinfo", "data_version"}


class Sqlite(Database):
    def engine(self) -> Engine:
        return create_engine("sqlite://", creator=self._connect, poolclass=NullPool)

    def guard(self, session: Session) -> None:
        connection = _driver(session)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
        connection.set_authorizer(_authorize)
        connection.set_progress_handler(lambda: session.call.overdue, _STEPS_PER_CHECK)
        session.call.abort = connection.interrupt

    @contextmanager
    def reading(self, session: Session) -> Iterator[None]:
        refusals: list[UnreadableError] = []

        def refuse(name: str, value: Any) -> None:
            refusals.append(unplaceable(name, value))
            raise refusals[-1]

        _driver(session).create_function("dagcue_unplaceable", 2, refuse)
        self.guard(session)
        try:
            yield
        except OperationalError as error:
            # SQLite reports only that a function failed.
            raise (refusals[-1] if refusals else error) from None

    def first_cell(self, session: Session, query: str) -> Any:
        tokens = self._scan(query)
        # SQLite reads a misspelt "name" as a string, but never a misspelt `name`.
        changes = {index: _quote(token.text) for index, token in enumerate(tokens) if token.kind == "name"}
        for comparison in comparisons(tokens):
            column = "".join(
                changes.get(i, query[tokens[i].start : tokens[i].end]) for i in comparison.column
            )
            tests = " AND ".join(_compare(session, column, *test) for test in comparison.tests)
            changes |= dict.fromkeys(comparison.span, "") | {comparison.span[0]: f"({tests})"}
        # A bare date at midnight sorts before every spelling of a time on that day.
        values = bind_values(session, tokens, lambda name: str(session.wall(name)).removesuffix(" 00:00:00"))
        return session.connection.execute(text(rewrite(query, tokens, changes)), values).scalar()

    def equals(self, column: ColumnElement[Any], value: Scalar) -> ColumnElement[bool]:
        """A column of a view, or with no declared type, converts nothing: 5 there is not '5'."""
        spellings: list[Any] = [str(value)]
        if isinstance(value, bool):
            spellings += [int(value), str(value).lower(), str(value).upper()]
        elif isinstance(value, float):
            spellings.append(value)
        elif _is_integer(str(value)):
            spellings.append(int(str(value)))
        return column.in_([bindparam(None, spelling, NullType()) for spelling in spellings])

    def text_within(self, session: Session, column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
        tests = (_compare(session, _quote(name), *test) for test in ((">=", "start"), ("<", "end")))
        return literal_column(f"({' AND '.join(tests)})", Boolean)

    def _connect(self) -> sqlite3.Connection:
        name = self._url.database or ""
        path = Path(unquote(urlsplit(name).path) if name.startswith("file:") else name).absolute()
        if not path.is_file():
            raise UnreadableError("cannot find its database file", outage=True)
        # Short of the time-out, so that the cause is the lock and not the clock.
        patience = self._settings.timeout.total_seconds() * 0.8
        connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", patience, uri=True, isolation_level=None)
        try:
            # Opening reads nothing, so it would pass a file that is no database.
            connection.execute("PRAGMA schema_version")
        except sqlite3.Error:
            connection.close()
            raise
        return connection


def _driver(session: Session) -> sqlite3.Connection:
    return cast(sqlite3.Connection, session.connection.connection.driver_connection)


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    allowed = (
        action in _READING
        or (action == sqlite3.SQLITE_PRAGMA and subject in _PRAGMAS)
        # How SQLite asks to set up json_each and its like; the file cannot be written.
        or (action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _is_integer(numeral: str) -> bool:
    return len(numeral) <= 18 and numeral.removeprefix("-").isdecimal() and str(int(numeral)) == numeral


def _compare(session: Session, column: str, operator: str, bound: str) -> str:
    """SQL that compares a column with a bound as times, however each row spells its own.

    It is SQL and not a Python function, which would wait for Python's lock at every row.
    """
    wall = session.wall(bound).replace(microsecond=0)
    utc = session.bound(bound).astimezone(UTC).replace(tzinfo=None, microsecond=0)
    label = column.replace("`", "").replace("'", "''")
    date = "[0-9][0-9][0-9][0-9]{0}[01][0-9]{0}[0-3][0-9]".format
    # SQLite reads +08:00 but neither +08 nor +0800, and rounds a fraction up into the next day.
    zone = f"upper(ltrim(substr({column}, 17), ':.0123456789 '))"
    offset = f"substr({zone}, 1, 3) || ':' || substr(replace({zone}, ':', '') || '00', 4, 2)"
    clock = f"upper(replace(substr({column}, 1, 16 + 3 * (substr({column}, 17, 1) = ':')), '/', '-'))"
    fraction = f"rtrim(substr({column}, 20, max(0, length({column}) - 19 - length({zone}))), ' 0.')"
    return f"""coalesce(CASE
        {" ".join(_shortcuts(column, operator, wall, utc))}
        WHEN {column} GLOB '{date("")}' THEN {column} || '000000' {operator} '{wall:%Y%m%d%H%M%S}'
        WHEN {column} NOT GLOB '{date("[-/]")}*' THEN NULL
        WHEN {zone} = '' THEN datetime({clock}) || {fraction} {operator} '{wall}'
        WHEN {zone} IN ('Z', 'UTC') THEN datetime({clock}) || {fraction} {operator} '{utc}'
        ELSE datetime({clock} || {offset}) || {fraction} {operator} '{utc}'
    END, CASE WHEN {column} <> '' THEN dagcue_unplaceable('{label}', {column}) END)"""


def _shortcuts(column: str, operator: str, wall: datetime, utc: datetime) -> Iterator[str]:
    """Cases that need no date arithmetic, which costs SQLite microseconds a row."""
    date = "????-??-??"
    before, after = ((utc + timedelta(days=days)).date() for days in (-1, 2))
    yield f"WHEN {column} < '{before}' AND {column} GLOB '{date}*' THEN 0 {operator} 1"
    yield f"WHEN {column} >= '{after}' AND {column} GLOB '{date}*' THEN 1 {operator} 0"
    yield f"WHEN {column} GLOB '{date}' THEN {column} || ' 00:00:00' {operator} '{wall}'"
    # For these two operators, what follows the seconds cannot change the order.
    for ending, bound in (("", wall), ("*Z", utc), ("*+00:00", utc)) if operator in (">=", "<") else ():
        for gap in " T":
            spelt = bound.isoformat(gap)
            yield f"WHEN {column} GLOB '{date}{gap}??:??:??{ending}' THEN {column} {operator} '{spelt}'"
