"""Takes every lock that a migration needs before it begins, so that it cannot deadlock with a replica."""

import time

import sqlalchemy as sa
import structlog

from dagcue.core.errors import ServiceUnavailable
from dagcue.store.database import Lock, Transaction

log = structlog.get_logger()

PATIENCE_SECONDS = 60.0
# PostgreSQL looks for a deadlock after a wait of one second, by default. An attempt gives way before that.
_ATTEMPT_MILLISECONDS = 500
# The wait for replicas' writes to end. It is shorter than the wait of the writes that queue up behind it.
_DRAIN_MILLISECONDS = 3000
_PAUSE_SECONDS = 0.5
# PostgreSQL's codes for a lock's time-out, a statement's time-out and a deadlock.
_BUSY = ("55P03", "57014", "40P01")


def lock_out_replicas(tx: Transaction, tables: list[str]) -> None:
    """Waits for the transactions under way to end, and holds back all others until `tx` does.

    Replicas carry on between its attempts. Raises ServiceUnavailable if the tables stay in use.
    """
    # On SQLite the migration is the only writer already, and readers do not wait for it.
    if tx.dialect == "sqlite":
        return
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while not _try_locks(tx, ", ".join(tables)):
        if time.monotonic() >= give_up_at:
            raise ServiceUnavailable(
                "Nothing was migrated, because a long transaction, such as a backup, is using dagcue's "
                "tables. Try again when it has ended."
            )
        log.info("migration_waiting", cause="A transaction is using dagcue's tables.")
        time.sleep(_PAUSE_SECONDS)
    tx.connection.exec_driver_sql("SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0")


def _try_locks(tx: Transaction, tables: str) -> bool:
    """Takes all the locks or none."""
    execute = tx.connection.exec_driver_sql
    try:
        with tx.savepoint():
            execute(f"SET LOCAL lock_timeout = {_DRAIN_MILLISECONDS}")
            # This holds up no replica, and waits long enough for PostgreSQL to cancel an autovacuum.
            execute(f"LOCK TABLE {tables} IN SHARE UPDATE EXCLUSIVE MODE")
            tx.lock(Lock.SCHEMA)
            # Reads, and the first release's writes, take their tables in any order and without `Lock.SCHEMA`.
            execute(f"SET LOCAL statement_timeout = {_ATTEMPT_MILLISECONDS}")
            execute(f"LOCK TABLE {tables} IN ACCESS EXCLUSIVE MODE")
    except sa.exc.OperationalError as error:
        if getattr(error.orig, "sqlstate", None) not in _BUSY:
            raise
        return False
    return True
