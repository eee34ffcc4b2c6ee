"""API tokens, of which only a hash is kept."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from dagcue.core.access import Role
from dagcue.core.listing import Page, Paging
from dagcue.store.columns import Instant, Json, Serial, metadata, required
from dagcue.store.database import Transaction
from dagcue.store.paging import page

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("hash", sa.Text),
    required("name", sa.Text),
    required("role", sa.Text),
    required("teams", Json),
    required("events", Json),
    sa.Column("expires_at", Instant),
    required("created_by", sa.Text),
    required("created_at", Instant),
    sa.UniqueConstraint("hash"),
    sa.UniqueConstraint("name"),
)
c = tokens.c


@dataclass(frozen=True)
class Token:
    name: str
    role: Role
    teams: tuple[str, ...]
    events: tuple[str, ...]
    expires_at: datetime | None
    created_by: str
    created_at: datetime


_BY_HASH = sa.select(tokens).where(c.hash == sa.bindparam("hash"))


def _token(row: Any) -> Token:
    return Token(row.name, Role(row.role), tuple(row.teams), tuple(row.events), *row[-3:])


def add(tx: Transaction, token: Token, hashed: str) -> bool:
    """False if the name is taken."""
    insert = tx.insert(tokens).on_conflict_do_nothing().returning(c.id)
    return tx.execute(insert, {**vars(token), "hash": hashed}).first() is not None


def by_hash(tx: Transaction, hashed: str) -> Token | None:
    row = tx.execute(_BY_HASH, {"hash": hashed}).first()
    return _token(row) if row else None


def by_name(tx: Transaction, name: str) -> Token | None:
    row = tx.execute(sa.select(tokens).where(c.name == name)).first()
    return _token(row) if row else None


def remove(tx: Transaction, name: str) -> Token | None:
    row = tx.execute(tokens.delete().where(c.name == name).returning(tokens)).first()
    return _token(row) if row else None


def has_admin(tx: Transaction) -> bool:
    working = c.expires_at.is_(None) | (c.expires_at > tx.now)
    return tx.execute(sa.select(c.id).where(c.role == Role.ADMIN, working).limit(1)).first() is not None


def listing(tx: Transaction, paging: Paging) -> Page[Token]:
    return page(tx, sa.select(tokens), c.id, paging, _token)
