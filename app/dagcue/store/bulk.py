"""Helpers that pass many values to a statement as one parameter.

A statement with a placeholder for each value has a different text for each number of values, which the driver
must parse in Python and the server must plan again. These helpers keep the text the same.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from dagcue.core.documents.read import compact_json, to_json
from dagcue.store.columns import Json
from dagcue.store.database import Transaction

_encode = partial(to_json, separators=(",", ":"), ensure_ascii=False, default=datetime.isoformat)


class _List(sa.TypeDecorator[Any]):
    """A bound list. SQLite gets it as JSON text, and PostgreSQL as an array."""

    impl = sa.types.NullType
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> Any:
        return compact_json(list(value)) if dialect.name == "sqlite" else list(value)


class _Among(FunctionElement[bool]):
    """The SQL expression that `among` builds."""

    inherit_cache = True


@compiles(_Among)
def _compile_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = element.clauses
    left, right = compiler.process(column, **options), compiler.process(values, **options)
    if compiler.dialect.name == "sqlite":
        return f"{left} IN (SELECT value FROM json_each({right}))"
    return f"{left} = ANY({right}::{column.type.compile(compiler.dialect)}[])"


def among(column: sa.Column[Any], name: str) -> sa.ColumnElement[bool]:
    """Tests whether a text or integer column's value is in the list that is bound to `name`."""
    return _Among(column, sa.bindparam(name, type_=_List()))


class _AmongRows(FunctionElement[bool]):
    """The SQL expression that `among_rows` builds."""

    inherit_cache = True


@compiles(_AmongRows)
def _compile_among_rows(element: _AmongRows, compiler: SQLCompiler, **options: Any) -> str:
    *columns, rows = (compiler.process(each, **options) for each in element.clauses)
    if compiler.dialect.name == "sqlite":
        values, table = "json_extract(value, '$[{}]')", f"json_each({rows})"
    else:
        values, table = "value ->> {}", f"json_array_elements(CAST({rows} AS json))"
    selected = ", ".join(map(values.format, range(len(columns))))
    return f"({', '.join(columns)}) IN (SELECT {selected} FROM {table})"


class _Rows(sa.TypeDecorator[Any]):
    """A bound list of tuples of text, as JSON."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> Any:
        return compact_json(list(map(list, value)))


def among_rows(columns: Sequence[sa.Column[Any]], name: str) -> sa.ColumnElement[bool]:
    """Tests whether the values of some text columns are one of the tuples that are bound to `name`."""
    return _AmongRows(*columns, sa.bindparam(name, type_=_Rows()))


def insert_all(
    tx: Transaction,
    table: sa.Table,
    rows: Sequence[Mapping[str, Any]],
    *returning: str,
    skip_duplicates: bool = False,
) -> Sequence[Any]:
    """Inserts rows that all name the same columns, in the order given. Returns the `returning` columns.

    With `skip_duplicates`, a row that conflicts with a stored one is neither inserted nor returned.
    """
    if not rows:
        return []
    statement = insert_statement(tx.dialect, table, tuple(rows[0]), returning, skip_duplicates, tx.assertion)
    result = tx.execute(statement, rows if tx.dialect == "sqlite" else as_records(table, rows))
    return result.all() if returning else []


def update_all(tx: Transaction, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Updates rows by id. Every row must name the same columns, and hold its id under `key`."""
    if tx.dialect == "sqlite" or len(rows) == 1:
        tx.execute(_update_each(table), rows)
    else:
        tx.execute(
            _update_together(table, tuple(rows[0])),
            as_records(table, rows) | {"keys": [row["key"] for row in rows]},
        )


def as_records(table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Encodes the rows as the JSON parameter that `_records` reads."""
    json_columns = _json_columns(table)
    records = [
        {
            name: compact_json(value) if name in json_columns else value
            for name, value in row.items()
            if value is not None
        }
        for row in rows
    ]
    return {"rows": _encode(records)}


def _records(columns: Iterable[sa.ColumnClause[Any]]) -> sa.TableValuedAlias:
    """Builds a PostgreSQL table expression with those columns from the JSON parameter `rows`."""
    records = sa.func.json_to_recordset(sa.cast(sa.bindparam("rows", type_=sa.Text), postgresql.JSON))
    return records.table_valued(*columns).render_derived(with_types=True)


@lru_cache
def _json_columns(table: sa.Table) -> frozenset[str]:
    return frozenset(column.name for column in table.c if isinstance(column.type, Json))


@lru_cache
def insert_statement(
    dialect: str,
    table: sa.Table,
    names: tuple[str, ...],
    returning: tuple[str, ...],
    skip_duplicates: bool,
    assertion: str | None = None,
) -> sa.Insert:
    """Builds the INSERT. PostgreSQL reads all rows from one parameter, and SQLite takes them row by row."""
    statement: sqlite.Insert | postgresql.Insert = sqlite.insert(table)
    if dialect == "postgresql":
        records = _records(sa.column(name, table.c[name].type) for name in names)
        rows = sa.select(records).where(sa.text(f"({assertion}) = 1")) if assertion else sa.select(records)
        statement = postgresql.insert(table).from_select(names, rows)
    if skip_duplicates:
        statement = statement.on_conflict_do_nothing()
    return statement.returning(*(table.c[name] for name in returning)) if returning else statement


@lru_cache
def _update_each(table: sa.Table) -> sa.Executable:
    return table.update().where(table.c.id == sa.bindparam("key"))


@lru_cache(maxsize=512)
def _update_together(table: sa.Table, names: tuple[str, ...]) -> sa.Executable:
    """Builds a PostgreSQL UPDATE that changes all the rows in one statement."""
    records = _records(sa.column(name, table.c["id" if name == "key" else name].type) for name in names)
    values = {name: records.c[name] for name in names if name != "key"}
    # The join alone would select the same rows. The list of keys stops the planner from choosing a hash join
    # that scans the whole table, as it would if the table was small when the plan was made.
    return table.update().where(table.c.id == records.c.key, among(table.c.id, "keys")).values(values)
