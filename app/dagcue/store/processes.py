"""The serving processes, each with a digest of the dagcue.toml that it runs with."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from dagcue.store.columns import Instant, Json, Serial, metadata, required
from dagcue.store.database import Transaction

# A row is one process that serves requests or runs a worker, or lately did.
processes = sa.Table(
    "processes",
    metadata,
    # Ids give the order in which the processes started, whatever the clock did meanwhile.
    sa.Column("id", Serial, primary_key=True),
    required("digest", sa.Text),
    # Each team's `notify` entries, so that a process with an older file can address alerts by them.
    required("notify", Json),
    required("started_at", Instant),
    required("seen_at", Instant),
    required("stopped", sa.Boolean),
    sqlite_autoincrement=True,
)
c = processes.c


@dataclass(frozen=True)
class Process:
    """A row of `processes`, without its `notify`."""

    id: int
    digest: str
    started_at: datetime
    seen_at: datetime
    stopped: bool


_ALL = sa.select(c.id, c.digest, c.started_at, c.seen_at, c.stopped).order_by(c.id)


def add(tx: Transaction, digest: str, notify: Any) -> Process:
    values = {"digest": digest, "started_at": tx.now, "seen_at": tx.now, "stopped": False}
    added = tx.execute(processes.insert().returning(c.id), values | {"notify": notify})
    return Process(added.scalar_one(), digest, tx.now, tx.now, False)


def mark_seen(tx: Transaction, process: Process, notify: Any) -> None:
    """Records that a process is running. If its row was removed, it comes back with the same id."""
    insert = tx.insert(processes).values(vars(process) | {"notify": notify, "seen_at": tx.now})
    tx.execute(
        insert.on_conflict_do_update(index_elements=[c.id], set_={"seen_at": tx.now, "stopped": False})
    )


def mark_stopped(tx: Transaction, process: Process) -> None:
    tx.execute(processes.update().where(c.id == process.id).values(seen_at=tx.now, stopped=True))


def forget(tx: Transaction, seen_before: datetime) -> None:
    """Removes the processes that were last seen before that time, except the one that started last."""
    newest = sa.select(sa.func.max(c.id)).scalar_subquery()
    old = sa.select(c.id).where(c.seen_at < seen_before, c.id < newest).with_for_update(skip_locked=True)
    tx.execute(processes.delete().where(c.id.in_(old)))


def listing(tx: Transaction) -> list[Process]:
    """Returns every process, in the order in which they started."""
    return [Process(*row) for row in tx.execute(_ALL)]


def notify_of(tx: Transaction, ids: list[int]) -> list[Any]:
    """Returns the stored `notify` of those processes, in the order in which they started."""
    return list(tx.execute(sa.select(c.notify).where(c.id.in_(ids)).order_by(c.id)).scalars()) if ids else []
