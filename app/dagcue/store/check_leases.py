"""The leases of the checks that are reading sources, and when each decision's sources were last read.

A check's lease has a row of its own because it must outlive changes to the decision. Each event makes the
decision due again, and without this row each would start another read.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from dagcue.store.bulk import among
from dagcue.store.columns import Instant, metadata, required
from dagcue.store.database import Transaction
from dagcue.store.decision_rows import decisions
from dagcue.store.rules import rules

# A row is the latest check of one decision that read a source. It changes only under that decision's lock.
check_leases = sa.Table(
    "check_leases",
    metadata,
    sa.Column("decision", sa.BigInteger, primary_key=True, autoincrement=False),
    required("revision", sa.BigInteger),
    required("rule_version", sa.Integer),
    required("read_at", Instant),
    sa.Column("expires_at", Instant),
    required("overtaken", sa.Boolean),
)
c = check_leases.c


@dataclass(frozen=True)
class CheckLease:
    """A row of `check_leases`."""

    decision: int
    # The revision that taking the lease gave the decision. It tells this lease from any other.
    revision: int
    rule_version: int
    # When the reads began.
    read_at: datetime
    # This is None once the check has ended.
    expires_at: datetime | None
    # Whether input came during the last check that ended.
    overtaken: bool


_IN_IDS = among(c.decision, "ids")
_FIND = sa.select(check_leases).where(_IN_IDS)
_UPDATE = check_leases.update().where(_IN_IDS)
_REMOVE = check_leases.delete().where(_IN_IDS)


def find(tx: Transaction, ids: Collection[int]) -> dict[int, CheckLease]:
    """Returns the latest lease of each of those decisions that has had one."""
    rows = tx.execute(_FIND, {"ids": ids}).all() if ids else []
    return {row[0]: CheckLease(*row) for row in rows}


def take(tx: Transaction, ids: Collection[int]) -> None:
    """Records a lease for each of those decisions, which have just been made due at its expiry."""
    tx.execute(_take(tx.dialect), {"ids": ids, "now": tx.now})


def extend(tx: Transaction, ids: Collection[int], until: datetime) -> None:
    """Moves the expiry of those decisions' leases."""
    if ids:
        tx.execute(_UPDATE, {"ids": ids, "expires_at": until})


def release(tx: Transaction, ids: Collection[int], *, overtaken: bool = False) -> None:
    """Ends those decisions' leases, and records whether input came during their checks."""
    if ids:
        tx.execute(_UPDATE, {"ids": ids, "expires_at": None, "overtaken": overtaken})


def remove(tx: Transaction, ids: Collection[int]) -> None:
    """Removes the rows of decisions that have ended."""
    tx.execute(_REMOVE, {"ids": ids})


@lru_cache
def _take(dialect: str) -> sa.Executable:
    d = decisions.c
    version = sa.select(rules.c.version).where(rules.c.name == d.rule).scalar_subquery()
    now = sa.bindparam("now", type_=Instant)
    leased = sa.select(d.id, d.revision, version, now, d.due_at, sa.false()).where(among(d.id, "ids"))
    insert = sqlite.insert(check_leases) if dialect == "sqlite" else postgresql.insert(check_leases)
    insert = insert.from_select(c.keys(), leased)
    renewed = {name: insert.excluded[name] for name in ("revision", "rule_version", "read_at", "expires_at")}
    return insert.on_conflict_do_update(index_elements=[c.decision], set_=renewed)
