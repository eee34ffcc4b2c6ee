"""Runs read-only database queries with short timeouts."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa

from dagcue.advisor.doctor.probe import Unread

T = TypeVar("T")

# Maps a phrase in the driver's error to the cause that is shown. The driver's own message is never shown,
# because it can quote part of the URL.
_CAUSES = {
    "statement timeout": "the query took more than 10 s",
    "lock timeout": "a table is locked",
    "authentication failed": "it refused the user or password",
    "no password supplied": "it requires a password",
    "pg_hba.conf": "it does not admit this user from this host",
    "permission denied": "the user lacks a permission",
    "connection refused": "it refused the connection",
    "resolve host": "its host name does not resolve; in a URL, write an @ in the password as %40",
    "timeout expired": "it did not answer within 5 s",
    "too many": "it has no free connection",
    "slots are reserved": "it has no free connection",
    "does not exist": "the database, user or table does not exist",
    "no such table": "it has no tables that belong to dagcue",
}


def postgres_url(text: str) -> sa.URL:
    """Parses a PostgreSQL URL and sets its driver to psycopg, so Airflow's own URL can be used as it is."""
    try:
        url = sa.make_url(text.strip())
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise ValueError("Must be postgresql://user:password@host/name. Only PostgreSQL can be examined.")
    return url.set(drivername="postgresql+psycopg")


def read(url: sa.URL, work: Callable[[sa.Connection], T]) -> T | Unread:
    """Connects, calls `work` in a read-only transaction, and returns its result or why it failed."""
    try:
        with _engine(url).connect() as connection:
            return read_in_transaction(connection, work)
    except ImportError:
        return Unread("the driver is missing: install dagcue[postgres]")
    except (sa.exc.SQLAlchemyError, UnicodeError) as error:
        return _unread(error)


def read_in_transaction(connection: sa.Connection, work: Callable[[sa.Connection], T]) -> T | Unread:
    """Calls `work` in a read-only transaction of its own, and then rolls back.

    The limits are set on the transaction and not on the session, because a connection pooler could hand the
    session to Airflow afterwards.
    """
    try:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            connection.exec_driver_sql("SET LOCAL statement_timeout = '10s'")
            connection.exec_driver_sql("SET LOCAL lock_timeout = '1s'")
        return work(connection)
    except sa.exc.DBAPIError as error:
        return _unread(error)
    finally:
        connection.rollback()


def _engine(url: sa.URL) -> sa.Engine:
    if url.get_backend_name() == "sqlite":
        uri = Path(url.database or "").resolve().as_uri() + "?mode=ro"
        return sa.create_engine(
            "sqlite://", creator=lambda: sqlite3.connect(uri, uri=True), poolclass=sa.NullPool
        )
    options = {"connect_timeout": 5, "application_name": "dagcue doctor", "prepare_threshold": None}
    return sa.create_engine(url, connect_args=options, poolclass=sa.NullPool)


def _unread(error: Exception) -> Unread:
    """Translates a driver's error into a cause that is safe to show."""
    message = str(getattr(error, "orig", "")).lower()
    return Unread(
        next((cause for phrase, cause in _CAUSES.items() if phrase in message), "it could not be read")
    )
