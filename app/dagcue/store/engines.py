"""Builds the connection pools, and says how each notices that its server has gone or changed."""

import select
import sqlite3
from decimal import Decimal
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dagcue.core.numbers import add_up

# How long anything waits for a lock or for a free connection. After that, the database counts as unavailable.
WAIT_SECONDS = 5.0

# The drivers run in autocommit, so that a read costs no BEGIN, and `write` sends BEGIN itself. The drivers'
# commit and rollback still end that transaction, and the pool rolls back any that is left open.
_POOL_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,
    "pool_size": 10,
    "max_overflow": 20,
    "pool_use_lifo": True,
}
# With these, a server that has vanished is noticed in about 30 seconds. The kernel would take 15 minutes.
_NETWORK_OPTIONS = {
    "connect_timeout": 5,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}
# Each number of rows is a statement of its own, which SQLite must compile and each connection then keeps.
_SQLITE_ROWS_PER_INSERT = 20
_PRIMARY_ONLY = {"target_session_attrs": "read-write"}
# PostgreSQL's code for a write that a standby refused. A primary becomes a standby in a failover.
READ_ONLY = "25006"
# What a transaction reads after it has waited for a lock must include the holder's commit. A server's default
# may be stricter, and would then hide that commit.
ISOLATION = "READ COMMITTED"
# A connection needs this function on SQLite, and this setting on PostgreSQL, to write past `fence.py`.
FENCE_FUNCTION = "dagcue_was_upgraded_stop_this_process"
FENCE_SETTING = "dagcue.checks_schema"


def sqlite_engine(url: sa.URL, wait_seconds: float) -> sa.Engine:
    Path(url.database or "").parent.mkdir(parents=True, exist_ok=True)
    options = {"timeout": wait_seconds, "isolation_level": None}
    engine = sa.create_engine(
        url,
        connect_args=options,
        pool_timeout=wait_seconds,
        insertmanyvalues_page_size=_SQLITE_ROWS_PER_INSERT,
        **_POOL_OPTIONS,
    )

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
        connection.create_function("add_exact", -1, _add_exact, deterministic=True)
        connection.create_function(FENCE_FUNCTION, 0, lambda: None)

    return engine


def _add_exact(*numbers: str) -> str:
    return str(add_up(map(Decimal, numbers)))


def session_settings(wait_seconds: float) -> list[str]:
    """Returns the PostgreSQL settings that every write needs.

    They bound how long a session holds a lock idly or waits for one, and let it through the fence.
    """
    return [
        "idle_in_transaction_session_timeout = '20s'",
        f"lock_timeout = {round(wait_seconds * 1000)}",
        f"{FENCE_SETTING} = 'on'",
    ]


def postgresql_engine(url: sa.URL, wait_seconds: float, *, pgbouncer: bool) -> sa.Engine:
    options = _connect_options(url, primary_only=_has_several_hosts(url))
    engine = sa.create_engine(url, connect_args=options, pool_timeout=wait_seconds, **_POOL_OPTIONS)

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        if not pgbouncer:
            # JIT compilation takes far longer than running any of dagcue's queries.
            settings = [*session_settings(wait_seconds), "jit = off"]
            settings.append(f"default_transaction_isolation = '{ISOLATION}'")
            connection.execute("; ".join(f"SET {each}" for each in settings))

    @sa.event.listens_for(engine, "checkout")
    def discard_if_closed(connection: Any, *_: object) -> None:
        # An idle connection is readable only if the server has closed it. This test costs no round trip.
        poll = select.poll()
        poll.register(connection, select.POLLIN)
        if poll.poll(0):
            raise sa.exc.InvalidatePoolError

    @sa.event.listens_for(engine, "handle_error")
    def discard_if_read_only(context: sa.engine.ExceptionContext) -> None:
        # This replaces every pooled connection. It also closes this one inside its transaction, which makes
        # a pooler drop its own connection to the old server.
        if getattr(context.original_exception, "sqlstate", None) == READ_ONLY:
            context.is_disconnect = True

    return engine


def listener_options(url: sa.URL) -> dict[str, Any]:
    """Returns psycopg's arguments for a connection that listens. It needs a primary, where NOTIFY is sent."""
    _, from_url = url.get_dialect()().create_connect_args(url)
    return {**from_url, **_connect_options(url, primary_only=True)}


def _connect_options(url: sa.URL, *, primary_only: bool) -> dict[str, Any]:
    """Returns the driver's options, except for those that the URL sets."""
    defaults = {**_NETWORK_OPTIONS, **(_PRIMARY_ONLY if primary_only else {})}
    options: dict[str, Any] = {key: value for key, value in defaults.items() if key not in url.query}
    return options | {"autocommit": True, "prepare_threshold": None}


def _has_several_hosts(url: sa.URL) -> bool:
    return "," in ",".join(url.normalized_query.get("host") or [url.host or ""])
