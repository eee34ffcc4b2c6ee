"""The check loop's work queue: the waiting decisions that are due.

It reads only what is needed to pick among them, because most of a busy team's may have to wait.
"""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from dagcue.core.states import State
from dagcue.store.backlog import ROUTER_HAS_WORK
from dagcue.store.database import Transaction
from dagcue.store.decision_rows import CHECK_SCHEDULED, decisions
from dagcue.store.turns import distinct_values

c = decisions.c


class DueCheck(NamedTuple):
    """A waiting decision whose check is due."""

    id: int
    rule: str
    team: str
    # When it came due. Being put off for the router does not change this.
    since: datetime
    # Whether any input at all was still to be routed when it was claimed.
    router_has_work: bool


_OLDEST = (
    sa.select(c.id, c.rule, c.team, sa.func.coalesce(c.due_since, c.due_at), ROUTER_HAS_WORK)
    .where(c.due_at <= sa.bindparam("now"))
    .order_by(c.due_at)
    .limit(sa.bindparam("limit"))
    .with_for_update(skip_locked=True)
)
_DUE = _OLDEST.where(c.state == State.WAITING)
_DUE_OF_TEAM = _OLDEST.where(sa.text(CHECK_SCHEDULED), c.team == sa.bindparam("of"))
_TEAMS = distinct_values(c.team, sa.text(CHECK_SCHEDULED))
_FIRST_CHECKS = sa.select(
    _TEAMS.c.value,
    sa.select(sa.func.min(c.due_at))
    .where(sa.text(CHECK_SCHEDULED), c.team == _TEAMS.c.value)
    .scalar_subquery(),
).where(_TEAMS.c.value.is_not(None))


def claim(tx: Transaction, limit: int, team: str | None = None) -> list[DueCheck]:
    """Locks and returns up to `limit` due checks, of one team or of any, the most overdue first."""
    values = {"now": tx.now, "limit": limit}
    rows = tx.execute(_DUE, values) if team is None else tx.execute(_DUE_OF_TEAM, values | {"of": team})
    return list(map(DueCheck._make, rows.all()))


def teams(tx: Transaction) -> list[str]:
    """Returns the teams that have a check due, starting with the team that is the least far behind."""
    due = [(at, team) for team, at in tx.execute(_FIRST_CHECKS) if at <= tx.now]
    return [team for _, team in sorted(due, reverse=True)]
