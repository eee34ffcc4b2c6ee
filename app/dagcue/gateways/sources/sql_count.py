"""Counts a table's rows in a partition, whatever type and format the partition column has."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from dagcue.core.conditions.reads import Scalar
from dagcue.core.conditions.row_count import CountRows
from dagcue.core.conditions.sql_guard import Name, check_column, check_table
from dagcue.gateways.sources.source import UnreadableError
from dagcue.gateways.sources.sql_database import Database, Session

_CACHE_SECONDS = 300
_MAX_CACHED_TABLES = 1000
# No UTC offset is larger.
_WIDEST_OFFSET = timedelta(hours=14)

# A date with the year first, and perhaps a time and an offset: 20270301, 2027/03/01, 2027-03-01T05:00Z.
_DATE_FORMAT = re.compile(
    r"(?:1[89]|[2-9]\d)\d\d(?P<separator>[-/]?)(?:0[1-9]|1[0-2])(?P=separator)(?:0[1-9]|[12]\d|3[01])"
    r"(?P<clock>(?<=[-/]\d\d)[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?P<offset>Z|UTC|[-+]\d\d(?::?\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)
# The key of a year, a month or a quarter.
_PERIOD_KEY = re.compile(r"\d{4}(-\d\d|-Q\d)?")

Column = sa.ColumnClause[Any]
Test = sa.ColumnElement[bool]


@dataclass
class _Table:
    """A table with the real names of its columns."""

    # The name as the rule spells it.
    written: str
    clause: sa.TableClause
    reflected_at: float = field(default_factory=time.monotonic)

    def column(self, written: str) -> Column:
        """Returns the column that a rule's spelling refers to, or raises with the nearest name."""
        name = check_column(written)
        names = self.clause.c.keys()
        if found := _match_name(name, names):
            return self.clause.c[found]
        near = get_close_matches(name.text, names, 1)
        hint = f"; did you mean {near[0]}?" if near else ""
        raise UnreadableError(f"has no column {written} in {self.written}{hint}")


class RowCounter:
    """Counts rows, and caches the names of each table and its columns.

    There is no lock. Two threads may reflect the same table at once, and either result is right.
    """

    def __init__(self) -> None:
        self._tables: dict[str, _Table] = {}

    def count(self, database: Database, session: Session, read: CountRows) -> int:
        table = self._tables.get(read.table)
        if table and time.monotonic() - table.reflected_at < _CACHE_SECONDS:
            try:
                return _count(database, session, table, read)
            except (DBAPIError, UnreadableError):
                # The table may have changed since it was cached, so reflect it and try again.
                self._tables.pop(read.table, None)
                database.restart(session)
        table = _reflect_table(session.connection, read.table)
        rows = _count(database, session, table, read)
        if len(self._tables) >= _MAX_CACHED_TABLES:
            self._tables.clear()
        self._tables[read.table] = table
        return rows


def unplaceable(name: str, value: Any) -> UnreadableError:
    """Returns the error for a value in a partition column that is not a date in a known format."""
    return UnreadableError(
        f"holds {str(value)[:40]!r} in {name}, which dagcue cannot place in a partition; it needs dates "
        "with the year first, such as 2027-03-01, 20270301 or 2027-03-01T05:00:00Z"
    )


def _match_name(name: Name, names: Iterable[str]) -> str | None:
    """Finds the real name by SQL's rules for letter case, or else the only one that differs just in case."""
    alike = [other for other in names if other.casefold() == name.text.casefold()]
    preferred = [name.text] if name.quoted else [name.text.lower(), name.text]
    for text in preferred:
        if text in alike:
            return text
    return alike[0] if len(alike) == 1 else None


def _reflect_table(connection: sa.Connection, written: str) -> _Table:
    """Looks up the table's real name and its columns."""
    *qualifiers, last = check_table(written)
    inspector = sa.inspect(connection)
    name: str | None = None
    schema: str | None = None
    if len(qualifiers) == 1:
        schema = _match_name(qualifiers[0], inspector.get_schema_names())
    if schema or not qualifiers:
        name = _match_name(last, inspector.get_table_names(schema) + inspector.get_view_names(schema))
    # A table that is not listed may still exist, as a synonym or in another catalog, so let the database
    # decide.
    if qualifiers and not schema:
        quote = connection.dialect.identifier_preparer.quote
        schema = sa.quoted_name(
            ".".join(quote(_unlisted_name(connection, part)) for part in qualifiers), quote=False
        )
    name = name or _unlisted_name(connection, last)
    no_rows = sa.select(sa.text("*")).select_from(sa.table(name, schema=schema)).where(sa.false())
    with connection.execute(no_rows) as result:
        return _Table(written, sa.table(name, *map(sa.column, result.keys()), schema=schema))


def _unlisted_name(connection: sa.Connection, name: Name) -> str:
    """Returns how to write a name that the database's catalog does not list."""
    if name.quoted:
        return sa.quoted_name(name.text, quote=True)
    # SQLAlchemy quotes a name that has capitals, which would stop these databases from folding its case.
    folds = connection.dialect.requires_name_normalize or connection.dialect.name == "postgresql"
    return name.text.lower() if folds else name.text


def _count(database: Database, session: Session, table: _Table, read: CountRows) -> int:
    tests = [_equals(database, table.column(name), value) for name, value in read.filter]
    if read.partition_column is not None:
        tests.append(_in_partition(database, session, table.column(read.partition_column)))
    statement = sa.select(sa.func.count()).select_from(table.clause).where(*tests)
    return int(session.connection.execute(statement).scalar_one())


def _equals(database: Database, column: Column, value: Scalar) -> Test:
    if value is None:
        return column.is_(None)
    return database.equals(column, int(value) if isinstance(value, float) and value.is_integer() else value)


def _in_partition(database: Database, session: Session, column: Column) -> Test:
    """Returns the WHERE clause that selects the partition's rows."""
    if session.partition.start is None:
        return database.equals(column, session.partition.key)
    # Sample the column at every read. If its type were cached and then changed, the count would be wrong with
    # no error.
    example = session.connection.scalar(sa.select(column).where(column.is_not(None)).limit(1))
    if example is None:
        return sa.false()
    if not isinstance(example, date):
        return _formatted_in_partition(database, session, column, example)
    if not isinstance(example, datetime):
        return _between(column, *_day_bounds(session, column))
    aware = example.tzinfo is not None
    if not aware:
        _check_clock_runs_forward(session, column)
    return _between(column, *(database.instant(session, name, aware=aware) for name in ("start", "end")))


def _formatted_in_partition(database: Database, session: Session, column: Column, example: Any) -> Test:
    """Does the same as `_in_partition` for text and numbers, whose format is inferred from the data."""
    if isinstance(example, bool) or not isinstance(example, str | int | float | Decimal):
        raise unplaceable(column.name, example)
    extremes = _min_and_max(session, column, is_text=isinstance(example, str))
    key = session.partition.key
    if _PERIOD_KEY.fullmatch(key) and all(
        _mask_digits(str(value)) == _mask_digits(key) for value in extremes
    ):
        return database.equals(column, key)
    formats = [(_match_date_format(column, value), isinstance(value, str)) for value in extremes]
    styles = sorted({(found["separator"], is_text) for found, is_text in formats})
    timed = [found for found, _ in formats if found["clock"]]
    # If any value is a date without a time, this raises unless the partition is whole days.
    days = _day_bounds(session, column) if len(timed) < len(formats) else None
    if not timed:
        return _formatted_between(column, styles, *days) if days else sa.false()
    if not all(found["offset"] for found in timed):
        _check_clock_runs_forward(session, column)
    # First narrow to the few days that can hold the partition, which an index can do, so that only those rows
    # are parsed as times.
    first = (session.bound("start").astimezone(UTC) - _WIDEST_OFFSET).date()
    last = (session.bound("end").astimezone(UTC) + _WIDEST_OFFSET).date()
    near = _formatted_between(column, styles, first, last + timedelta(days=1))
    return near & database.text_within(session, column, column.name)


def _min_and_max(session: Session, column: Column, *, is_text: bool) -> list[Any]:
    """Returns the column's least and greatest values, as samples of its format.

    An index finds them cheaply, and a value in a format other than ISO tends to sort to one end.
    """
    present = column != "" if is_text or session.connection.dialect.name == "sqlite" else sa.true()
    ends = (sa.select(end(column)).where(present).scalar_subquery() for end in (sa.func.min, sa.func.max))
    return [value for value in session.connection.execute(sa.select(*ends)).one() if value is not None]


def _mask_digits(key: str) -> str:
    return re.sub(r"\d", "0", key)


def _match_date_format(column: Column, value: Any) -> re.Match[str]:
    # A loader that has seen a NULL often turns the column into floats, and writes 20270301 as 20270301.0.
    found = _DATE_FORMAT.fullmatch(value if isinstance(value, str) else str(value).removesuffix(".0"))
    if found is None:
        raise unplaceable(column.name, value)
    return found


def _between(column: Column, start: Any, end: Any) -> Test:
    return sa.and_(column >= start, column < end)


def _formatted_between(column: Column, styles: list[tuple[str, bool]], first: date, end: date) -> Test:
    """Selects the days from `first` up to `end`. Each style is a separator and whether it is text."""

    def format_day(day: date, separator: str, is_text: bool) -> str | int:
        text = day.isoformat().replace("-", separator)
        return text if is_text else int(text)

    return sa.or_(*(_between(column, format_day(first, *style), format_day(end, *style)) for style in styles))


def _day_bounds(session: Session, column: Column) -> tuple[date, date]:
    """Returns the partition's start and end as dates, or raises if it is not whole days."""
    start, end = session.wall("start"), session.wall("end")
    if any(bound.time() != datetime.min.time() for bound in (start, end)):
        raise UnreadableError(
            f"holds dates without a time in {column.name}, which cannot tell the rows of a partition that "
            "is not whole days; name a timestamp column, or use grain day"
        )
    return start.date(), end.date()


def _check_clock_runs_forward(session: Session, column: Column) -> None:
    """Raises for the first pass of an hour that repeats when the clocks go back."""
    if session.wall("end") <= session.wall("start"):
        raise UnreadableError(
            f"holds times without an offset in {column.name}, which cannot tell this partition from the "
            "next, because the clocks go back"
        )
