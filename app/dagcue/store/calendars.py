"""Stored calendars."""

import sqlalchemy as sa

from dagcue.core.listing import Page, Paging
from dagcue.store.columns import Serial, metadata, required
from dagcue.store.database import Transaction
from dagcue.store.paging import page

calendars = sa.Table(
    "calendars",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("name", sa.Text),
    # JSON, as text for the same reason as a rule's.
    required("document", sa.Text),
    sa.UniqueConstraint("name"),
)
c = calendars.c


def get(tx: Transaction, name: str | None) -> str | None:
    return tx.execute(sa.select(c.document).where(c.name == name)).scalar() if name else None


def put(tx: Transaction, name: str, document: str) -> None:
    insert = tx.insert(calendars).values(name=name, document=document)
    tx.execute(insert.on_conflict_do_update(index_elements=[c.name], set_={"document": document}))


def remove(tx: Transaction, name: str) -> None:
    tx.execute(calendars.delete().where(c.name == name))


def listing(tx: Transaction, paging: Paging) -> Page[str]:
    return page(tx, sa.select(calendars), c.id, paging, lambda row: str(row.document))
