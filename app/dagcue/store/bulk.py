"""Many values as one parameter.

A statement with a placeholder for each value is new text every time, which the driver parses in Python
and the server plans afresh. These keep one text for any number of values.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from dagcue.core.documents.read import compact
from dagcue.store.columns import Json
from dagcue.store.database import Transaction

_encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, default=datetime.isoformat).encode


class _List(sa.TypeDecorator[Any]):
    impl = sa.types.NullType
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> Any:
        return compact(list(value)) if dialect.name == "sqlite" else list(value)


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among)
def _among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = element.clauses
    left, right = compiler.process(column, **options), compiler.process(values, **options)
    if compiler.dialect.name == "sqlite":
        return f"{left} IN (SELECT value FROM json_each({right}))"
    return f"{left} = ANY({right}::{column.type.compile(compiler.dialect)}[])"


def among(column: sa.Column[Any], name: str) -> sa.ColumnElement[bool]:
    """Whether a text or whole-number column is in the list that is bound to `name`."""
    return _Among(column, sa.bindparam(name, type_=_List()))


def insert_all(
    tx: Transaction,
    table: sa.Table,
    rows: Sequence[Mapping[str, Any]],
    *returning: str,
    repeats: bool = False,
) -> Sequence[Any]:
    """In the order given. With `repeats`, a row that is there already is left out, of the result too."""
    if not rows:
        return []
    statement = _insert(tx.dialect, table, tuple(rows[0]), returning, repeats)
    result = tx.execute(statement, rows if tx.dialect == "sqlite" else _as_records(table, rows))
    return result.all() if returning else []


def update_all(tx: Transaction, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Rows name the same columns, and `key` for the value of their `id`."""
    if tx.dialect == "sqlite" or len(rows) == 1:
        tx.execute(_update_each(table), rows)
    else:
        tx.execute(
            _update_together(table, tuple(rows[0])),
            _as_records(table, rows) | {"keys": [row["key"] for row in rows]},
        )


def _as_records(table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    as_text = _json_columns(table)
    plain = [
        {
            name: compact(value) if name in as_text else value
            for name, value in row.items()
            if value is not None
        }
        for row in rows
    ]
    return {"rows": _encode(plain)}


def _records(columns: Iterable[sa.ColumnClause[Any]]) -> sa.TableValuedAlias:
    records = sa.func.json_to_recordset(sa.cast(sa.bindparam("rows", type_=sa.Text), postgresql.JSON))
    return records.table_valued(*columns).render_derived(with_types=True)


@lru_cache
def _json_columns(table: sa.Table) -> frozenset[str]:
    return frozenset(column.name for column in table.c if isinstance(column.type, Json))


@lru_cache
def _insert(
    dialect: str, table: sa.Table, names: tuple[str, ...], returning: tuple[str, ...], repeats: bool
) -> sa.Executable:
    statement: sqlite.Insert | postgresql.Insert = sqlite.insert(table)
    if dialect == "postgresql":
        records = _records(sa.column(name, table.c[name].type) for name in names)
        statement = postgresql.insert(table).from_select(names, sa.select(records))
    if repeats:
        statement = statement.on_conflict_do_nothing()
    return statement.returning(*(table.c[name] for name in returning)) if returning else statement


@lru_cache
def _update_each(table: sa.Table) -> sa.Executable:
    return table.update().where(table.c.id == sa.bindparam("key"))


@lru_cache(maxsize=512)
def _update_together(table: sa.Table, names: tuple[str, ...]) -> sa.Executable:
    records = _records(sa.column(name, table.c["id" if name == "key" else name].type) for name in names)
    values = {name: records.c[name] for name in names if name != "key"}
    # The list keeps the planner from reading a table that was small at the time to its end, for a hash join.
    return table.update().where(table.c.id == records.c.key, among(table.c.id, "keys")).values(values)
