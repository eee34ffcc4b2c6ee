"""Finds the groups that share a work queue, such as its teams, so that they can take turns."""

from typing import Any

import sqlalchemy as sa


def distinct_values(column: sa.Column[Any], *where: sa.ColumnElement[bool] | sa.TextClause) -> sa.CTE:
    """Builds a table of a column's distinct values, named `value`, followed by one NULL.

    It steps through an index that starts with the column, at one look-up for each value. DISTINCT would read
    every row, which makes a long queue slow to drain.
    """
    first = sa.select(column).where(*where).order_by(column).limit(1).correlate_except(column.table)
    found = sa.select(first.scalar_subquery().label("value")).cte(recursive=True)
    following = first.where(column > found.c.value).scalar_subquery()
    return found.union_all(sa.select(following).where(found.c.value.is_not(None)))
