"""After a PostgreSQL failover, dagcue leaves the old server even if that one stays up."""

import threading
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
import sqlalchemy as sa

from dagcue.config.schema import SettingsSchema
from dagcue.config.settings import Settings
from dagcue.core import fields
from dagcue.core.errors import ServiceUnavailable
from dagcue.store import server_clock
from dagcue.store.database import Database
from sandbox.postgres import Postgres
from tests.support.service import on_postgresql
from tests.support.waiting import eventually


def ask(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def parsed(url):
    return fields.load(SettingsSchema(), {"database": url})["database"]


@contextmanager
def listening(db):
    heard, stop = threading.Event(), threading.Event()
    listener = threading.Thread(target=db.wakeups.listen, args=(heard.set, stop))
    listener.start()
    try:
        yield heard
    finally:
        stop.set()
        listener.join()


@on_postgresql
def test_one_refused_write_replaces_every_read_only_session(dagcue, database_url):
    db, name = dagcue.rt.db, sa.make_url(database_url).database
    with psycopg.connect(database_url, autocommit=True) as admin, ExitStack() as sessions:
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        db.engine.dispose()
        for _ in range(5):
            sessions.enter_context(db.read())
        admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
    assert [dagcue.send("POST", "/v1/events", {"type": "a"}).status for _ in range(6)] == [503] + [200] * 5


@on_postgresql
def test_with_several_hosts_writes_wake_ups_and_the_clock_follow_the_primary(database_url):
    new = sa.make_url(database_url)
    # The new primary's clock is an hour ahead.
    ask(database_url, f"ALTER DATABASE {new.database} SET search_path = public, pg_catalog")
    ahead = "SELECT pg_catalog.clock_timestamp() + interval '1 hour'"
    ask(database_url, f"CREATE FUNCTION clock_timestamp() RETURNS timestamptz LANGUAGE sql AS $${ahead}$$")

    def write():
        with db.write() as tx:
            tx.execute(sa.text("CREATE TEMPORARY TABLE t (n int) ON COMMIT DROP"))
            port = tx.execute(sa.text("SELECT inet_server_port()")).scalar()
            return port, round((tx.now - datetime.now(UTC)) / timedelta(hours=1))

    with Postgres() as old:
        ask(old.url(), f"CREATE DATABASE {new.database}")
        ask(old.url(), f"ALTER ROLE dagcue PASSWORD '{new.password}'")
        old_url = new.set(port=old.port).render_as_string(hide_password=False)
        both = database_url.replace("@", f"@127.0.0.1:{old.port},")
        with closing(Database(Settings(parsed(both)))) as db, listening(db) as heard:
            assert write() == (old.port, 0)
            eventually(lambda: ask(old_url, "NOTIFY dagcue") or heard.is_set())
            ask(old_url, "ALTER SYSTEM SET default_transaction_read_only = on")
            ask(old_url, "SELECT pg_reload_conf()")
            eventually(lambda: ask(old_url, "SHOW transaction_read_only") == "on")
            with pytest.raises(ServiceUnavailable):
                eventually(lambda: not write())
            assert write() == (new.port, 1)
            heard.clear()
            eventually(lambda: ask(database_url, "NOTIFY dagcue") or heard.is_set())


@on_postgresql
def test_the_skew_is_measured_again_once_this_machines_clock_is_set(database_url, monkeypatch):
    statements = []
    with closing(Database(Settings(database_url))) as db:
        sa.event.listen(db.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
        for offset in (0, 0, 7200, 7200):
            monkeypatch.setattr(server_clock, "_wall_offset", lambda offset=offset: offset)
            with db.read():
                pass
    assert len(statements) == 2


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("u:p@a:1,b:2/d?sslmode=require", "u:p@/d?host=a:1&host=b:2&sslmode=require"),
        ("a,b:2", "/?host=a&host=b:2"),
        ("u:p@a,b/d", "u:p@a,b/d"),
        ("u:1,b?c@a/d", "u:1,b?c@a/d"),
    ],
)
def test_a_url_may_list_hosts_as_libpq_does(given, read):
    assert parsed(f"postgresql://{given}") == f"postgresql+psycopg://{read}"
