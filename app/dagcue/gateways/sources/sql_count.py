"""Counts a table's rows in a partition, however the partition column holds its dates."""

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

_REMEMBER_SECONDS = 300
_REMEMBER_TABLES = 1000
# No UTC offset is larger.
_WIDEST_OFFSET = timedelta(hours=14)

_SPELLING = re.compile(
    r"(?:1[89]|[2-9]\d)\d\d(?P<separator>[-/]?)(?:0[1-9]|1[0-2])(?P=separator)(?:0[1-9]|[12]\d|3[01])"
    r"(?P<clock>(?<=[-/]\d\d)[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?P<offset>Z|UTC|[-+]\d\d(?::?\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)
_PERIOD_KEY = re.compile(r"\d{4}(-\d\d|-Q\d)?")

Column = sa.ColumnClause[Any]
Test = sa.ColumnElement[bool]


@dataclass
class _Table:
    written: str
    clause: sa.TableClause
    learnt_at: float = field(default_factory=time.monotonic)

    def column(self, written: str) -> Column:
        name = check_column(written)
        names = self.clause.c.keys()
        if found := _match(name, names):
            return self.clause.c[found]
        near = get_close_matches(name.text, names, 1)
        hint = f"; did you mean {near[0]}?" if near else ""
        raise UnreadableError(f"has no column {written} in {self.written}{hint}")


class RowCounter:
    """Remembers each table's names. Threads may race to learn one; either result is right."""

    def __init__(self) -> None:
        self._tables: dict[str, _Table] = {}

    def count(self, database: Database, session: Session, read: CountRows) -> int:
        table = self._tables.get(read.table)
        if table and time.monotonic() - table.learnt_at < _REMEMBER_SECONDS:
            try:
                return _count(database, session, table, read)
            except (DBAPIError, UnreadableError):
                # The table may have changed since it was learnt.
                self._tables.pop(read.table, None)
                database.restart(session)
        table = _learn(session.connection, read.table)
        rows = _count(database, session, table, read)
        if len(self._tables) >= _REMEMBER_TABLES:
            self._tables.clear()
        self._tables[read.table] = table
        return rows


def unplaceable(name: str, value: Any) -> UnreadableError:
    return UnreadableError(
        f"holds {str(value)[:40]!r} in {name}, which dagcue cannot place in a partition; it needs dates "
        "with the year first, such as 2027-03-01, 20270301 or 2027-03-01T05:00:00Z"
    )


def _match(name: Name, names: Iterable[str]) -> str | None:
    """SQL's own reading first, then the only name that differs just in letter case."""
    alike = [other for other in names if other.casefold() == name.text.casefold()]
    preferred = [name.text] if name.quoted else [name.text.lower(), name.text]
    return next((text for text in preferred if text in alike), alike[0] if len(alike) == 1 else None)


def _learn(connection: sa.Connection, written: str) -> _Table:
    *above, last = check_table(written)
    inspector = sa.inspect(connection)
    name: str | None = None
    schema: str | None = None
    if len(above) == 1:
        schema = _match(above[0], inspector.get_schema_names())
    if schema or not above:
        name = _match(last, inspector.get_table_names(schema) + inspector.get_view_names(schema))
    # What is not listed may still be there, as a synonym or in another catalog: the database will say.
    if above and not schema:
        quote = connection.dialect.identifier_preparer.quote
        schema = sa.quoted_name(".".join(quote(_unlisted(connection, part)) for part in above), quote=False)
    name = name or _unlisted(connection, last)
    nothing = sa.select(sa.text("*")).select_from(sa.table(name, schema=schema)).where(sa.false())
    with connection.execute(nothing) as result:
        return _Table(written, sa.table(name, *map(sa.column, result.keys()), schema=schema))


def _unlisted(connection: sa.Connection, name: Name) -> str:
    if name.quoted:
        return sa.quoted_name(name.text, quote=True)
    # SQLAlchemy quotes a name with capitals, which would stop these from folding its case.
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
    if session.partition.start is None:
        return database.equals(column, session.partition.key)
    # Asked at each read: after a change of type, a remembered one would count wrongly and raise nothing.
    example = session.connection.scalar(sa.select(column).where(column.is_not(None)).limit(1))
    if example is None:
        return sa.false()
    if not isinstance(example, date):
        return _spelt_in_partition(database, session, column, example)
    if not isinstance(example, datetime):
        return _between(column, *_days(session, column))
    aware = example.tzinfo is not None
    if not aware:
        _check_clock_runs_forward(session, column)
    return _between(column, *(database.instant(session, name, aware=aware) for name in ("start", "end")))


def _spelt_in_partition(database: Database, session: Session, column: Column, example: Any) -> Test:
    """For text and numbers, whose spelling no type guarantees."""
    if isinstance(example, bool) or not isinstance(example, str | int | float | Decimal):
        raise unplaceable(column.name, example)
    extremes = _extremes(session, column, is_text=isinstance(example, str))
    key = session.partition.key
    if _PERIOD_KEY.fullmatch(key) and all(_shape(str(value)) == _shape(key) for value in extremes):
        return database.equals(column, key)
    spellings = [(_spelling(column, value), isinstance(value, str)) for value in extremes]
    styles = sorted({(spelling["separator"], is_text) for spelling, is_text in spellings})
    timed = [spelling for spelling, _ in spellings if spelling["clock"]]
    # Refuses a partition that is not whole days, if any value is a bare date.
    days = _days(session, column) if len(timed) < len(spellings) else None
    if not timed:
        return _spelt_between(column, styles, *days) if days else sa.false()
    if not all(spelling["offset"] for spelling in timed):
        _check_clock_runs_forward(session, column)
    # An index finds the few days that can hold the partition, and only those rows are read as times.
    first = (session.bound("start").astimezone(UTC) - _WIDEST_OFFSET).date()
    last = (session.bound("end").astimezone(UTC) + _WIDEST_OFFSET).date()
    near = _spelt_between(column, styles, first, last + timedelta(days=1))
    return near & database.text_within(session, column, column.name)


def _extremes(session: Session, column: Column, *, is_text: bool) -> list[Any]:
    """The least and greatest values: an index has them, and a spelling that is not ISO sorts to an end."""
    present = column != "" if is_text or session.connection.dialect.name == "sqlite" else sa.true()
    ends = (sa.select(end(column)).where(present).scalar_subquery() for end in (sa.func.min, sa.func.max))
    return [value for value in session.connection.execute(sa.select(*ends)).one() if value is not None]


def _shape(key: str) -> str:
    return re.sub(r"\d", "0", key)


def _spelling(column: Column, value: Any) -> re.Match[str]:
    # A loader that has seen a NULL often writes 20270301 as 20270301.0.
    spelling = _SPELLING.fullmatch(value if isinstance(value, str) else str(value).removesuffix(".0"))
    if spelling is None:
        raise unplaceable(column.name, value)
    return spelling


def _between(column: Column, start: Any, end: Any) -> Test:
    return sa.and_(column >= start, column < end)


def _spelt_between(column: Column, styles: list[tuple[str, bool]], first: date, end: date) -> Test:
    def spell(day: date, separator: str, is_text: bool) -> str | int:
        text = day.isoformat().replace("-", separator)
        return text if is_text else int(text)

    return sa.or_(*(_between(column, spell(first, *style), spell(end, *style)) for style in styles))


def _days(session: Session, column: Column) -> tuple[date, date]:
    start, end = session.wall("start"), session.wall("end")
    if any(bound.time() != datetime.min.time() for bound in (start, end)):
        raise UnreadableError(
            f"holds dates without a time in {column.name}, which cannot tell the rows of a partition that "
            "is not whole days; name a timestamp column, or use grain day"
        )
    return start.date(), end.date()


def _check_clock_runs_forward(session: Session, column: Column) -> None:
    if session.wall("end") <= session.wall("start"):
        raise UnreadableError(
            f"holds times without an offset in {column.name}, which cannot tell this partition from the "
            "next, because the clocks go back"
        )
