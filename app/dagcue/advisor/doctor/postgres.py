"""Reads statistics from Airflow's PostgreSQL.

It never reads table rows or the text of queries, because both can contain secrets.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import sqlalchemy as sa

from dagcue.advisor.doctor import sql
from dagcue.advisor.doctor.probe import Unread

T = TypeVar("T")


@dataclass(frozen=True)
class Server:
    """The server's settings. The fields are in the order of the columns of `_SERVER`."""

    max_connections: int = 100
    autovacuum: bool = True
    scale_factor: float = 0.2
    standby: bool = False


@dataclass(frozen=True)
class Table:
    """One table's statistics. The fields are in the order of the columns of `_TABLES`."""

    name: str
    size: int = 0
    rows: int = 0
    dead: int = 0
    scans: int = 0
    rows_scanned: int = 0
    index_scans: int = 0
    # Seconds since the last manual or automatic vacuum, or None if there has been none.
    vacuumed: float | None = None
    autovacuum: bool = True
    # The table's own autovacuum_vacuum_scale_factor, or None if it uses the server's.
    scale_factor: float | None = None


@dataclass(frozen=True)
class Session:
    """One client connection. The fields are in the order of the columns of `_SESSIONS`."""

    pid: int
    user: str
    # False if it is connected to another database on the same server.
    in_this_database: bool = True
    # None if our role is not allowed to see it.
    state: str | None = "idle"
    # How long it has been in that state.
    seconds: float | None = 0
    blocked_by: tuple[int, ...] | list[int] = ()
    # The table whose lock it is waiting for. None if it is waiting for a row, or is not waiting.
    table: str | None = None


@dataclass(frozen=True)
class Database:
    """The results of the three queries. Each can fail without affecting the others."""

    server: Server | Unread
    tables: list[Table] | Unread
    sessions: list[Session] | Unread


_SERVER = """
SELECT current_setting('max_connections')::int,
       current_setting('autovacuum')::bool AND current_setting('track_counts')::bool,
       current_setting('autovacuum_vacuum_scale_factor')::float8,
       pg_is_in_recovery()
"""

# n_live_tup counts only from the last reset of the statistics, so if it is 0 the planner's estimate is used.
_TABLES = """
SELECT s.relname, coalesce(pg_total_relation_size(s.relid), 0),
       CASE WHEN s.n_live_tup > 0 THEN s.n_live_tup ELSE greatest(c.reltuples::bigint - s.n_dead_tup, 0) END,
       s.n_dead_tup, coalesce(s.seq_scan, 0), coalesce(s.seq_tup_read, 0), coalesce(s.idx_scan, 0),
       extract(epoch FROM now() - greatest(s.last_vacuum, s.last_autovacuum))::float8,
       coalesce((SELECT option_value::bool FROM pg_options_to_table(c.reloptions)
                 WHERE option_name = 'autovacuum_enabled'), true),
       (SELECT option_value::float8 FROM pg_options_to_table(c.reloptions)
        WHERE option_name = 'autovacuum_vacuum_scale_factor')
FROM pg_stat_user_tables s JOIN pg_class c ON c.oid = s.relid
ORDER BY 2 DESC LIMIT 1000
"""

# pg_blocking_pids briefly stops the lock manager, so it is called only for sessions that are waiting.
_SESSIONS = """
WITH waiting AS (
    SELECT DISTINCT ON (l.pid) l.pid, c.relname
    FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation WHERE NOT l.granted
)
SELECT a.pid, a.usename, a.datname = current_database(), a.state,
       extract(epoch FROM clock_timestamp() - a.state_change)::float8,
       CASE WHEN w.pid IS NULL THEN '{}' ELSE pg_blocking_pids(a.pid) END, w.relname
FROM pg_stat_activity a LEFT JOIN waiting w USING (pid)
WHERE a.pid <> pg_backend_pid() AND a.datname IS NOT NULL AND a.usename IS NOT NULL
  AND coalesce(a.backend_type, 'client backend') = 'client backend'
"""


def read(url: sa.URL) -> Database | Unread:
    return sql.read(url, _read)


def _read(connection: sa.Connection) -> Database:
    def rows(build: Callable[..., T], query: str) -> list[T] | Unread:
        return sql.read_in_transaction(
            connection, lambda reading: [build(*row) for row in reading.exec_driver_sql(query)]
        )

    server, sessions = rows(Server, _SERVER), rows(Session, _SESSIONS)
    return Database(server if isinstance(server, Unread) else server[0], rows(Table, _TABLES), sessions)
