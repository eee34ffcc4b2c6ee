"""Lists, newest first, by a cursor that stays right while rows are added."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from dagcue.core.listing import Page, Paging, T
from dagcue.store.database import Query, Transaction


def page(
    tx: Transaction, query: Query, key: sa.Column[int], paging: Paging, build: Callable[[Any], T]
) -> Page[T]:
    if paging.cursor is not None:
        query = query.where(key < paging.cursor)
    rows = tx.execute(query.order_by(key.desc()).limit(paging.limit + 1)).all()
    shown = rows[: paging.limit]
    return Page(list(map(build, shown)), str(shown[-1]._mapping[key]) if len(rows) > paging.limit else None)


def within_teams(query: Query, team: sa.Column[str], teams: tuple[str, ...] | None) -> Query:
    """Only those teams' rows; None stands for every team."""
    return query if teams is None else query.where(team.in_(teams))
