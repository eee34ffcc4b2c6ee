"""Tells the other replicas which dagcue.toml this process serves with, and learns of theirs."""

import hashlib
import json
import threading
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import structlog
from sqlalchemy.exc import SQLAlchemyError

from dagcue.core.access import Catalog
from dagcue.core.errors import ServiceUnavailable, Superseded
from dagcue.core.expressions.template import compile_template
from dagcue.core.notify import AlertKind, Notify
from dagcue.services.runtime.rollout import LIVE_FOR, REMEMBERED_FOR, Rollout
from dagcue.store import processes
from dagcue.store.database import Database, Transaction
from dagcue.store.processes import Process

log = structlog.get_logger()

_BEAT_SECONDS = LIVE_FOR.total_seconds() / 3
_ANNOUNCE_SECONDS = 1
# A rolling restart should be over by then. The warning is repeated at the same interval.
_WARN_AFTER = timedelta(minutes=10)


class Presence:
    """This process's row in `processes`. A one-off command never announces itself, and so has none."""

    def __init__(self, db: Database, catalog: Catalog) -> None:
        self._db = db
        self.digest = catalog_digest(catalog)
        self._notify = _notify_as_json(catalog)
        self._process: Process | None = None
        # The `notify` entries that newer files give each team, as of the last `read_newer_notify`.
        self.newer_notify: dict[str, tuple[Notify, ...]] = {}
        self._warn_at: datetime | None = None
        self._start_once = threading.Lock()
        self._announced, self._closed = threading.Event(), threading.Event()

    def keep_alive(self) -> None:
        """Announces this process, and starts the thread that calls `beat`. Further calls do nothing.

        It waits only briefly for the announcement, so that a database outage does not hold up a start.
        """
        if self._start_once.acquire(blocking=False):
            threading.Thread(target=self._keep_beating, name="presence", daemon=True).start()
            self._announced.wait(_ANNOUNCE_SECONDS)

    def beat(self) -> None:
        """Records that this process is running, and looks at what the others run with."""
        with self._db.write() as tx:
            if self._process:
                processes.mark_seen(tx, self._process, self._notify)
            process = self._process or processes.add(tx, self.digest, self._notify)
            processes.forget(tx, tx.now - REMEMBERED_FOR)
        self._process = process
        self._announced.set()
        with self._db.read() as tx:
            self.read_newer_notify(tx)
            self._warn_if_lasting(self.rivals(tx), tx.now)

    def rivals(self, tx: Transaction) -> list[Process]:
        """Returns the processes whose dagcue.toml may know what this one's does not."""
        return Rollout.read(tx, self._process).rivals_of(self.digest)

    def read_newer_notify(self, tx: Transaction) -> None:
        """Brings `newer_notify` up to date."""
        newer = {each.digest: each.id for each in Rollout.read(tx, self._process).newer_than(self.digest)}
        found: dict[str, tuple[Notify, ...]] = {}
        for teams in processes.notify_of(tx, list(newer.values())):
            for team, entries in teams.items():
                found[team] = (*found.get(team, ()), *map(_notify_from_json, entries))
        self.newer_notify = found

    def close(self) -> None:
        """Records that this process has stopped, so that the others need not wait to find it silent."""
        was_closed = self._closed.is_set()
        self._closed.set()
        if self._process and not was_closed:
            with suppress(ServiceUnavailable, SQLAlchemyError), self._db.write() as tx:
                processes.mark_stopped(tx, self._process)

    def _keep_beating(self) -> None:
        while not self._closed.is_set():
            try:
                self.beat()
            except Superseded:
                return
            except ServiceUnavailable as error:
                log.warning("database_unavailable", task="presence", cause=error.cause or str(error))
            except Exception:
                log.exception("task_failed", task="presence")
            self._closed.wait(_BEAT_SECONDS)

    def _warn_if_lasting(self, rivals: list[Process], now: datetime) -> None:
        if not rivals:
            self._warn_at = None
            return
        if self._warn_at and now >= self._warn_at:
            log.warning(
                "configurations_differ",
                digest=self.digest,
                others=sorted({each.digest for each in rivals}),
                advice="Restart every replica with the same dagcue.toml.",
            )
            self._warn_at = None
        self._warn_at = min(self._warn_at or now + _WARN_AFTER, now + _WARN_AFTER)


def catalog_digest(catalog: Catalog) -> str:
    """Hashes the names, the grants and the teams' `notify`. Limits, addresses and secrets play no part."""
    grants = ("dags", "upstreams", "airflow", "sources", "channels", "events")
    described = {
        "teams": {
            name: {grant: sorted(getattr(team, grant)) for grant in grants}
            for name, team in catalog.teams.items()
        },
        "notify": _notify_as_json(catalog),
        "airflows": sorted(catalog.airflows),
        "sources": {name: source.type for name, source in catalog.sources.items()},
        "channels": sorted(catalog.channels),
    }
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:12]


def _notify_as_json(catalog: Catalog) -> dict[str, list[dict[str, Any]]]:
    return {
        name: [
            {
                "channels": entry.channels,
                "kinds": sorted(entry.kinds),
                "tasks": entry.tasks,
                "message": entry.message and entry.message.source,
                # Leaving this out when it is unset keeps the digest of a file that does not use it.
                **({"group_by": entry.group_by} if entry.group_by else {}),
            }
            for entry in team.notify
        ]
        for name, team in catalog.teams.items()
        if team.notify
    }


def _notify_from_json(entry: dict[str, Any]) -> Notify:
    # A later version of dagcue may have stored kinds that this one never raises.
    kinds = frozenset(kind for kind in AlertKind if kind in entry["kinds"])
    message = compile_template(entry["message"]) if entry["message"] else None
    return Notify(tuple(entry["channels"]), kinds, tuple(entry["tasks"]), message, entry.get("group_by"))
