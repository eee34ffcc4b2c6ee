"""Brings a database up to this version's schema."""

import sqlite3
import time
from functools import cache
from importlib.resources import files

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from dagcue.store.database import Database, Lock, Transaction
from dagcue.store.fence import UNGUARDED_SCHEMA, build_fence
from dagcue.store.migration_locks import lock_out_replicas


class NewerSchema(Exception):
    """The database has a schema that this version does not know, so a newer dagcue wrote it."""


def alembic_config(connection: sa.Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("dagcue.migrations")).replace("%", "%%"))
    return config


@cache
def head() -> str:
    """Returns the id of this version's schema."""
    return str(ScriptDirectory.from_config(alembic_config()).get_current_head())


def revision(tx: Transaction) -> str | None:
    """Returns the id of the database's schema, or None if it has never been migrated."""
    return MigrationContext.configure(tx.connection).get_current_revision()


def migrate(database: Database) -> str | None:
    """Migrates the database in one transaction, and returns the id of the schema that it had before.

    Replicas that start together take turns, and all but the first find nothing to do.
    """
    if database.is_sqlite:
        _use_wal(database)
    with database.write(Lock.MIGRATING) as tx:
        return upgrade(tx)


def upgrade(tx: Transaction) -> str | None:
    """Runs the missing migrations and returns the earlier schema's id. The caller holds `Lock.MIGRATING`."""
    config, found = alembic_config(tx.connection), revision(tx)
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if found and found not in known:
        raise NewerSchema(
            f"The database has schema {found}, which a newer dagcue wrote. Upgrade this dagcue."
        )
    if found == head():
        return found
    tables = _own_tables(tx)
    if found and tables:
        lock_out_replicas(tx, tables)
    command.upgrade(config, "head")
    if found == UNGUARDED_SCHEMA:
        build_fence(tx, tables)
    return found


def _own_tables(tx: Transaction) -> list[str]:
    """Returns the names of dagcue's tables that exist. The database may hold others too."""
    # That module imports all of this package, and so cannot be imported while this one is.
    from dagcue.store.tables import metadata

    return sorted(metadata.tables.keys() & sa.inspect(tx.connection).get_table_names())


def _use_wal(database: Database) -> None:
    """Switches SQLite to write-ahead logging, retrying for about five seconds while the file is locked."""
    # This statement does not wait for a lock, and several processes may start on a new file at once.
    with database.read() as tx:
        for attempts_left in reversed(range(100)):
            try:
                tx.connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            except sa.exc.OperationalError as error:
                if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY or not attempts_left:
                    raise
                time.sleep(0.05)
            else:
                return
