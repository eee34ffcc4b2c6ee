"""Reads the first attempts of a rule's partitions, which a comparison sets beside the real runs."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from dagcue.core.compare.window import Window
from dagcue.core.decisions.decision import Decision, Series
from dagcue.store.database import Transaction
from dagcue.store.decision_rows import decisions, in_series
from dagcue.store.decisions import fetch

c = decisions.c


def _within(series: Series, window: Window) -> list[sa.ColumnElement[bool]]:
    tests = [in_series(series), c.attempt == 1]
    if window.start:
        tests.append(c.sequence_at >= window.start)
    if window.end:
        tests.append(c.sequence_at < window.end)
    return tests


def newest_sizes(
    tx: Transaction, series: Series, window: Window, versions: Collection[int], limit: int
) -> list[tuple[datetime, int]]:
    """Returns the start and the number of decisions of the newest partitions that those versions decided."""
    query = (
        sa.select(c.sequence_at, sa.func.count())
        .where(*_within(series, window), c.rule_version.in_(versions))
        .group_by(c.sequence_at)
        .order_by(c.sequence_at.desc())
        .limit(limit)
    )
    return [(start, size) for start, size in tx.execute(query)]


def in_window(tx: Transaction, series: Series, window: Window, limit: int) -> list[Decision]:
    """Returns up to `limit` first attempts in the window. A series without a member takes all members."""
    return fetch(
        tx, sa.select(decisions).where(*_within(series, window)).order_by(c.sequence_at).limit(limit)
    )
