"""Copies a whole installation from SQLite to PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from dagcue.store.database import Database, Lock, Transaction
from dagcue.store.migrate import head, revision, upgrade
from dagcue.store.tables import metadata

_BATCH = 1000


class CannotCopy(Exception):
    """The copy was refused or failed, and neither database has changed. The message is one line."""


def copy_database(source: Database, target: Database) -> dict[str, int]:
    """Copies every table in one transaction on the target, and returns the number of rows in each."""
    with _lock_source(source) as source_tx, target.write() as tx:
        if (found := revision(source_tx)) != head():
            raise CannotCopy(
                f"The source has schema {found}, and this dagcue has {head()}. "
                "Run `dagcue db migrate` on it first, with the dagcue that you copy with."
                if found
                else "The source is not a dagcue database."
            )
        # Reading a large table can take longer than a replica may stay idle in a transaction.
        tx.connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        # The lock lasts until the commit, so a replica that starts on the target waits for the whole copy.
        tx.lock(Lock.MIGRATING)
        _require_empty(tx)
        upgrade(tx)
        counts = {table.name: _copy_table(source_tx, tx, table) for table in metadata.sorted_tables}
        # Without statistics, the first queries would be planned for empty tables.
        tx.connection.exec_driver_sql(f"ANALYZE {', '.join(map(_quoted, metadata.sorted_tables))}")
        return counts


@contextmanager
def _lock_source(source: Database) -> Iterator[Transaction]:
    """Opens the source under an exclusive lock, so that nothing can write to it during the copy.

    In WAL mode, SQLite refuses this lock for as long as any other process has the file open.
    """
    with source.read() as tx:
        try:
            for statement in ("PRAGMA busy_timeout=0", "PRAGMA locking_mode=EXCLUSIVE", "BEGIN EXCLUSIVE"):
                tx.connection.exec_driver_sql(statement)
        except sa.exc.OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                raise
            raise CannotCopy(
                "The source is in use. Stop every `dagcue serve`, `dagcue worker` and WSGI server on it "
                "first: what they wrote afterwards would be lost."
            ) from None
        try:
            yield tx
        finally:
            # Only closing the connection releases the lock.
            tx.connection.invalidate()


def _require_empty(tx: Transaction) -> None:
    """Raises CannotCopy unless the target is empty. The empty tables from `dagcue db migrate` are fine."""
    present = set(sa.inspect(tx.connection).get_table_names())
    for table in metadata.sorted_tables:
        if table.name not in present:
            continue
        if revision(tx) is None:
            raise CannotCopy(
                f"The target has a table {table.name} that is not dagcue's. Give a new database."
            )
        if tx.execute(sa.select(1).select_from(table).limit(1)).first():
            raise CannotCopy(
                f"The target is not empty: {table.name} has rows. "
                "Give a new database, and start no dagcue on it before the copy."
            )


def _copy_table(source: Transaction, target: Transaction, table: sa.Table) -> int:
    """Copies one table with PostgreSQL's COPY, verifies the number of rows, and returns that number."""
    # Text and JSON are copied unparsed. SQLite has its own formats for times and booleans, so those are
    # converted by their column types.
    selected = [sa.type_coerce(each, sa.Text) if _is_text(each) else each for each in table.c]
    columns = ", ".join(f'"{each.name}"' for each in table.c)
    driver = target.connection.connection.driver_connection
    assert driver is not None
    try:
        with driver.cursor().copy(f"COPY {_quoted(table)} ({columns}) FROM STDIN") as copy:
            for row in source.execute(sa.select(*selected)).yield_per(_BATCH):
                copy.write_row(row)
    except driver.Error as error:
        # Only the first line is shown, because the rest would quote the row's data.
        cause = error.diag.message_primary or str(error).splitlines()[0]
        raise CannotCopy(f"PostgreSQL did not take the table {table.name}: {cause}") from None
    count = sa.select(sa.func.count()).select_from(table)
    expected, copied = (tx.execute(count).scalar_one() for tx in (source, target))
    if expected != copied:
        raise CannotCopy(f"The table {table.name} has {expected:,} rows, but {copied:,} arrived.")
    _copy_sequence(source, target, table)
    return int(expected)


def _copy_sequence(source: Transaction, target: Transaction, table: sa.Table) -> None:
    """Sets the target's id sequence, if the table has one, to continue from the source's last id."""
    if (serial := table.autoincrement_column) is None:
        return
    last = source.execute(sa.select(sa.func.max(serial))).scalar()
    if table.dialect_options["sqlite"]["autoincrement"]:
        # Such a table never reuses an id, even that of a deleted row, so the highest stored id may be too
        # low.
        last_issued = sa.text("SELECT seq FROM sqlite_sequence WHERE name = :name")
        last = source.execute(last_issued, {"name": table.name}).scalar()
    if last:
        sequence = sa.func.pg_get_serial_sequence(_quoted(table), serial.name)
        target.execute(sa.select(sa.func.setval(sequence, sa.literal(last, sa.BigInteger))))


def _is_text(column: sa.Column[object]) -> bool:
    return isinstance(getattr(column.type, "impl_instance", column.type), sa.Text)


def _quoted(table: sa.Table) -> str:
    return f'"{table.name}"'
