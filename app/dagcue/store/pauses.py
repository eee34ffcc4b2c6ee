"""Queries about the pauses of rules, which are kept in their rows."""

from collections.abc import Iterable
from datetime import datetime

import sqlalchemy as sa

from dagcue.core.labels import LabelSelector
from dagcue.core.listing import RuleFilter
from dagcue.core.rules.stored import StoredRule
from dagcue.store.columns import Instant
from dagcue.store.database import Transaction
from dagcue.store.decision_rows import decisions
from dagcue.store.labels import has_labels
from dagcue.store.paging import within_teams
from dagcue.store.rules import matches, rules

c = rules.c

_DUE = sa.select(rules).where(c.stops_due_at <= sa.bindparam("now", type_=Instant)).order_by(c.stops_due_at)
_FIRST_DUE = _DUE.with_only_columns(c.id).limit(1)
_CLAIM = _DUE.limit(sa.bindparam("limit")).with_for_update(key_share=True, skip_locked=True)


def any_due(tx: Transaction) -> bool:
    return tx.execute(_FIRST_DUE, {"now": tx.now}).first() is not None


def claim_due(tx: Transaction, limit: int) -> list[StoredRule]:
    """Locks and returns up to `limit` rules that have the start or the end of a pause to record."""
    return [StoredRule(*row) for row in tx.execute(_CLAIM, {"now": tx.now, "limit": limit})]


def postpone(tx: Transaction, rule: str, until: datetime) -> None:
    tx.execute(rules.update().where(c.name == rule).values(stops_due_at=until))


def names_matching(tx: Transaction, wanted: RuleFilter, teams: tuple[str, ...] | None) -> list[str]:
    """Returns the names of those teams' undeleted rules that match the filter."""
    query = sa.select(c.name).where(c.deleted_at.is_(None), matches(tx, wanted))
    return list(tx.execute(within_teams(query, c.team, teams)).scalars())


def names_with_any(tx: Transaction) -> list[str]:
    """Returns the rules that have, or have had, a pause."""
    return list(tx.execute(sa.select(c.name).where(c.stops_json.is_not(None))).scalars())


def unfinished(
    tx: Transaction, teams: tuple[str, ...] | None, labels: Iterable[LabelSelector]
) -> list[tuple[str, str | None, datetime | None]]:
    """Returns the name, `stops_json` and `paused_at` of those teams' rules that are paused or will be."""
    query = sa.select(c.name, c.stops_json, c.paused_at).order_by(c.name)
    query = query.where(c.stops_due_at.is_not(None) | c.paused_at.is_not(None), has_labels(c.name, labels))
    return list(tx.execute(within_teams(query, c.team, teams)))


def rules_at_barrier(tx: Transaction, barrier: str) -> list[tuple[str, str]]:
    """Returns the name and the team of each rule that has a decision queued at that barrier."""
    query = sa.select(decisions.c.rule, decisions.c.team).where(decisions.c.barrier == barrier).distinct()
    return list(tx.execute(query))
