"""The named calendars that rules can refer to."""

import sqlalchemy as sa

from dagcue.core.listing import Page, Paging
from dagcue.store.columns import Serial, metadata, required
from dagcue.store.database import Transaction
from dagcue.store.paging import page

# A row is one named calendar.
calendars = sa.Table(
    "calendars",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("name", sa.Text),
    # The calendar as JSON. Like a rule's document, it stays text because the text is the key to its parsed
    # form.
    required("document", sa.Text),
    sa.UniqueConstraint("name"),
)
c = calendars.c


def get(tx: Transaction, name: str | None) -> str | None:
    """Returns a calendar's JSON text, or None if `name` is None or unknown."""
    return tx.execute(sa.select(c.document).where(c.name == name)).scalar() if name else None


def put(tx: Transaction, name: str, document: str) -> None:
    """Creates or replaces a calendar."""
    insert = tx.insert(calendars).values(name=name, document=document)
    tx.execute(insert.on_conflict_do_update(index_elements=[c.name], set_={"document": document}))


def remove(tx: Transaction, name: str) -> None:
    tx.execute(calendars.delete().where(c.name == name))


def listing(tx: Transaction, paging: Paging) -> Page[str]:
    return page(tx, sa.select(calendars), c.id, paging, lambda row: str(row.document))
