"""Console sessions. Only a hash of each session's cookie is stored."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from dagcue.store.columns import Instant, Json, metadata, required
from dagcue.store.database import Transaction

# A row is one sign-in to the console.
sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    required("name", sa.Text),
    # How the person signed in: `admin`, `token` or `oidc`.
    required("kind", sa.Text),
    # Identifies the token or the OIDC issuer that was used. `services.auth.sessions` accepts the session only
    # while that is still valid.
    required("proof", sa.Text),
    required("groups", Json),
    # The role that the person chose, among those that their groups grant.
    sa.Column("role", sa.Text),
    required("expires_at", Instant),
    sa.Index("sessions_by_expiry", "expires_at"),
)
c = sessions.c


@dataclass(frozen=True)
class Session:
    """A row of `sessions`."""

    hash: str
    name: str
    kind: str
    proof: str
    groups: list[str]
    role: str | None
    expires_at: datetime


def add(tx: Transaction, session: Session) -> None:
    tx.execute(sessions.insert(), vars(session))


def current(tx: Transaction, hashed: str) -> Session | None:
    """Returns the session with that hash, unless it has expired."""
    row = tx.execute(sa.select(sessions).where(c.hash == hashed, c.expires_at > tx.now)).first()
    return Session(*row) if row else None


def set_role(tx: Transaction, hashed: str, role: str) -> None:
    tx.execute(sessions.update().where(c.hash == hashed).values(role=role))


def remove(tx: Transaction, hashed: str) -> None:
    tx.execute(sessions.delete().where(c.hash == hashed))


def remove_expired(tx: Transaction) -> None:
    tx.execute(sessions.delete().where(c.expires_at <= tx.now))
