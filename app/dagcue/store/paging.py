"""Cursor pagination, newest first. Rows that are added meanwhile do not shift the later pages."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from dagcue.core.listing import Page, Paging, T
from dagcue.store.database import Query, Transaction


def page(
    tx: Transaction, query: Query, key: sa.Column[int], paging: Paging, build: Callable[[Any], T]
) -> Page[T]:
    """Returns one page of the query in descending order of `key`, with `build` applied to each row."""
    if paging.cursor is not None:
        query = query.where(key < paging.cursor)
    rows = tx.execute(query.order_by(key.desc()).limit(paging.limit + 1)).all()
    shown = rows[: paging.limit]
    return Page(list(map(build, shown)), str(shown[-1]._mapping[key]) if len(rows) > paging.limit else None)


def within_teams(query: Query, team: sa.Column[str], teams: tuple[str, ...] | None) -> Query:
    """Limits the query to those teams' rows. None means every team."""
    return query if teams is None else query.where(team.in_(teams))
