"""`row_count`: how many rows a table has."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dagcue.core import fields
from dagcue.core.access import Use
from dagcue.core.conditions.base import (
    Condition,
    ConditionSchema,
    Formula,
    ReadContext,
    source_field,
    type_field,
)
from dagcue.core.conditions.evidence import Observation
from dagcue.core.conditions.reads import CountRows
from dagcue.core.conditions.sql_guard import check_column, check_table
from dagcue.core.expressions.evaluate import ExpressionError
from dagcue.core.expressions.template import Template, compile_template

MAX_FILTERS = 20


@dataclass(frozen=True, kw_only=True)
class RowCount(Condition):
    source: str
    table: str
    partition_column: str | None = None
    filter: Template | None = None

    def ask(self, context: ReadContext) -> CountRows:
        values = self.filter.render(context.scope) if self.filter else {}
        for column, value in values.items():
            if isinstance(value, dict | list):
                raise ExpressionError(f"filter.{column} must be one value, not a list or a mapping")
        equal = tuple(sorted(values.items()))
        zone = context.timeline.zone
        return CountRows(self.source, self.table, self.partition_column, equal, context.partition, zone)

    def observe(self, answer: int, context: ReadContext) -> Observation:
        return Observation(answer)

    def subject(self) -> str:
        return f"the number of rows in {self.table}"

    def holds(self) -> str:
        return f"{self.table} has rows"

    def uses(self) -> Iterator[Use]:
        yield Use("source", "sql", self.source)

    def formulas(self) -> dict[str, Formula | None]:
        return super().formulas() | {"filter": self.filter}


def _table(name: str) -> str:
    check_table(name)
    return name


def _column(name: str) -> str:
    check_column(name)
    return name


def _filter(value: Any) -> Template:
    if not isinstance(value, dict) or len(value) > MAX_FILTERS:
        raise ValueError(f"Must map up to {MAX_FILTERS} columns to values, as in {{region: east}}.")
    for column, wanted in value.items():
        check_column(column)
        if isinstance(wanted, dict | list):
            raise ValueError(f"{column} must equal one value. For anything more, use a sql condition.")
    return compile_template(value)


class RowCountSchema(ConditionSchema):
    builds = RowCount

    type = type_field("row_count", "the number of rows")
    source = source_field("sql")
    table = fields.text("A table or view, with its schema if it needs one.", _table, required=True)
    partition_column = fields.text(
        "Count only the rows of the partition. The column may be a date, a timestamp or ISO text.", _column
    )
    filter = fields.Parsed("Columns, and the value or template each must equal.", _filter, {"type": "object"})
