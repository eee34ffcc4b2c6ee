"""A process writes nothing to a schema that is newer than it knows, however closely it races a migration."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
import pytest
import sqlalchemy as sa
from alembic import command
from structlog.testing import capture_logs

from dagcue.core.errors import ServiceUnavailable, Superseded
from dagcue.gateways.settings import load_settings
from dagcue.services.runtime.leases import Leases
from dagcue.store import migrate, migration_locks
from dagcue.store.database import Database, Lock
from dagcue.store.migration_locks import lock_out_replicas
from dagcue.store.tables import metadata
from tests.support.api import ADMIN_TOKEN
from tests.support.service import on_postgresql, on_sqlite
from tests.support.waiting import eventually

EVENT = {"type": "a", "partition": "2027-01-01"}
# The errors that the first release answers with a 503.
OUTAGES = (sqlite3.OperationalError, psycopg.errors.ReadOnlySqlTransaction)
WAITING = sa.text("SELECT count(*) FROM pg_locks WHERE NOT granted")


@pytest.fixture
def newer(database_url):
    """The connection pool of a newer dagcue."""
    with closing(Database(load_settings(None, {"DAGCUE_DATABASE": database_url}))) as database:
        yield database


@contextmanager
def migrating(db):
    with db.write(Lock.MIGRATING) as tx:
        lock_out_replicas(tx, sorted(metadata.tables))
        tx.execute(sa.text("UPDATE alembic_version SET version_num = '9000'"))
        yield tx


def upgrade(db, *statements):
    with migrating(db) as tx:
        for statement in statements:
            tx.execute(sa.text(statement))


def everything(db):
    with db.read() as tx:
        return {name: tx.execute(table.select()).all() for name, table in metadata.tables.items()}


def call(dagcue, method, path, body=None):
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    return dagcue.app.test_client().open(path, method=method, json=body, headers=headers)


def write_nothing(db):
    with db.write():
        pass


@pytest.mark.parametrize(
    "first", [("POST", "/v1/events", EVENT), ("POST", "/v1/rules/r/pause", {}), ("GET", "/readyz")], ids=str
)
def test_a_superseded_replica_does_no_work_and_says_so_once(dagcue, airflow, newer, first):
    dagcue.save(conditions=[{"name": "a", "type": "event", "event": "a"}])
    dagcue.emit("a", "2027-01-02")
    upgrade(newer)
    before = everything(newer)
    with capture_logs() as logged:
        replies = [call(dagcue, *each) for each in (first, ("POST", "/v1/events", EVENT), ("GET", "/readyz"))]
        dagcue.worker.start()
        eventually(lambda: not dagcue.worker.is_alive)
        dagcue.worker.stop()
    for reply in replies:
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "5")
        assert "upgraded the database to schema 9000" in reply.json["detail"]
    assert [each["event"] for each in logged] == ["schema_is_newer"]
    assert [call(dagcue, "GET", path).status_code for path in ("/healthz", "/v1/rules")] == [200, 200]
    assert (everything(newer), airflow.runs()) == (before, [])


def test_a_read_that_the_newer_schema_breaks_is_a_503(dagcue, newer):
    upgrade(newer, "ALTER TABLE rules RENAME COLUMN document TO body")
    assert call(dagcue, "GET", "/v1/rules").status_code == 503


@on_sqlite
def test_an_admitted_launch_is_left_to_the_newer_replica(dagcue, newer):
    leases = Leases(dagcue.rt, lambda *_: set())
    leases.hold((1, 1), dagcue.rt.db.now() + dagcue.rt.settings.lease)
    assert leases.is_held((1, 1))
    upgrade(newer)
    with pytest.raises(Superseded):
        write_nothing(dagcue.rt.db)
    assert not leases.is_held((1, 1))


@on_postgresql
def test_writes_that_wait_for_a_migration_are_refused_when_it_commits(replicas, newer):
    one, other = replicas(), replicas()
    # The INSERT is prepared after its first few runs, and must see the new schema then too.
    for number in range(4):
        one.emit("a", "2027-01-01", f"e{number}")
    with ThreadPoolExecutor() as pool, migrating(newer) as tx:
        insert = pool.submit(call, one, "POST", "/v1/events", EVENT)
        transaction = pool.submit(write_nothing, other.rt.db)
        eventually(lambda: tx.execute(WAITING).scalar() >= 2)
        tx.connection.commit()
    assert insert.result().status_code == 503
    assert isinstance(transaction.exception(), Superseded)
    assert len(everything(newer)["events"]) == 4


@on_postgresql
def test_a_migration_waits_for_a_write_that_has_checked_the_schema(dagcue, newer):
    with ThreadPoolExecutor() as pool:
        with dagcue.rt.db.write() as tx:
            migration = pool.submit(upgrade, newer)
            eventually(lambda: tx.execute(WAITING).scalar())
            assert tx.execute(sa.text("SELECT * FROM alembic_version")).scalar() == migrate.head()
        migration.result()


@on_postgresql
def test_a_migration_gives_way_to_a_reader_that_takes_tables_in_another_order(dagcue, newer, database_url):
    with ThreadPoolExecutor() as pool:
        with psycopg.connect(database_url) as reader:
            reader.execute("SELECT * FROM tokens")
            migration = pool.submit(upgrade, newer)
            eventually(lambda: reader.execute(WAITING.text).fetchone()[0])
            reader.execute("SELECT * FROM airflows")
        migration.result()


@on_postgresql
def test_a_migration_that_cannot_get_its_locks_says_so_and_replicas_carry_on(
    dagcue, newer, database_url, monkeypatch
):
    monkeypatch.setattr(migration_locks, "PATIENCE_SECONDS", 0)
    with psycopg.connect(database_url) as backup:
        backup.execute("SELECT * FROM tokens")
        with pytest.raises(ServiceUnavailable, match="Nothing was migrated, because a long transaction"):
            upgrade(newer)
        assert call(dagcue, "POST", "/v1/events", EVENT).status_code == 200


def test_a_connection_of_the_first_release_can_write_to_none_of_its_tables(newer, database_url, tmp_path):
    with newer.write() as tx:
        command.upgrade(migrate.alembic_config(tx.connection), "0001")
        tables = set(sa.inspect(tx.connection).get_table_names()) - {"alembic_version"}
    if newer.is_sqlite:
        old = sqlite3.connect(database_url.removeprefix("sqlite:///"), isolation_level=None)
    else:
        old = psycopg.connect(database_url, autocommit=True)
    with closing(old):
        old.execute("DELETE FROM events")
        migrate.migrate(newer)
        for table in tables:
            column = metadata.tables[table].c[0].name
            for write in (
                f"DELETE FROM {table}",
                f"INSERT INTO {table} DEFAULT VALUES",
                f'UPDATE {table} SET "{column}" = NULL',
            ):
                with pytest.raises(OUTAGES, match=r"(?i)stop.this.process"):
                    old.execute(write)
            old.execute(f"SELECT * FROM {table}")
            with newer.write() as tx:
                tx.execute(sa.text(f"DELETE FROM {table}"))
        if newer.is_sqlite:
            # The manual's commands for a backup and for shrinking the file pass the fence.
            old.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
            old.execute("VACUUM")
    # So does a later migration that changes or replaces a table.
    upgrade(newer, "ALTER TABLE events DROP COLUMN misses", "ALTER TABLE audit RENAME TO audit_log")
