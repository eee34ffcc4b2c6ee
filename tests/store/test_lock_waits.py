"""No request waits for a lock for ever, and SQLite's writers take turns."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
import pytest
import sqlalchemy as sa

from dagcue.config.settings import Settings
from dagcue.core.errors import ServiceUnavailable
from dagcue.store import engines, sqlite_writer
from dagcue.store.database import Database, Lock
from dagcue.store.sqlite_writer import FairLock
from tests.support.service import on_sqlite
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(engines, "WAIT_SECONDS", 0.3)


@contextmanager
def locked(url):
    """Holds off every write to the tables of events and tokens, as another program might."""
    if url.startswith("sqlite"):
        other, statement = sqlite3.connect(sa.make_url(url).database), "BEGIN IMMEDIATE"
    else:
        other, statement = psycopg.connect(url), "LOCK events, tokens IN EXCLUSIVE MODE"
    with closing(other):
        other.execute(statement)
        yield


def test_while_the_database_is_locked_every_write_gets_a_503_and_afterwards_none(dagcue, database_url):
    calls = [("/v1/events", {"type": "a"})] * 6
    calls += [("/v1/tokens", {"name": f"t{n}", "role": "admin"}) for n in range(6)]
    with ThreadPoolExecutor(len(calls)) as threads, locked(database_url):
        replies = list(threads.map(lambda call: dagcue.send("POST", *call), calls, timeout=20))
        assert {(reply.status, reply.headers["Retry-After"]) for reply in replies} == {(503, "5")}
        assert [dagcue.send("GET", path).status for path in ("/healthz", "/v1/rules")] == [200, 200]
    assert {dagcue.send("POST", *call).status for call in calls} == {200, 201}


def test_a_process_that_is_starting_outwaits_a_long_migration(database_url):
    def take_turn(db, lock):
        with db.write(lock):
            return True

    settings = Settings(database_url)
    with (
        closing(Database(settings)) as first,
        closing(Database(settings)) as second,
        closing(Database(settings)) as third,
        ThreadPoolExecutor(1) as thread,
    ):
        with first.write(Lock.MIGRATING) as tx:
            tx.lock(Lock.SLOTS)
            migration = thread.submit(take_turn, second, Lock.MIGRATING)
            for _ in range(2):
                with pytest.raises(ServiceUnavailable):
                    take_turn(third, Lock.SLOTS)
        assert migration.result()


def test_threads_get_the_lock_in_the_order_in_which_they_asked():
    lock, order = FairLock(), []

    def take(name, timeout=60):
        with lock.held(timeout):
            order.append(name)

    with ThreadPoolExecutor(3) as threads:
        with lock.held(0):
            for n in (1, 2, 3):
                threads.submit(take, n)
                eventually(lambda n=n: lock.waiting == n)
                with pytest.raises(ServiceUnavailable):
                    take("impatient", 0)
        take("again")
    assert order == [1, 2, 3, "again"]


@on_sqlite
def test_a_process_that_writes_back_to_back_lets_another_in(database_url, monkeypatch):
    monkeypatch.setattr(engines, "WAIT_SECONDS", 60)
    monkeypatch.setattr(sqlite_writer, "_TURNSTILE_SECONDS", 60)
    order, is_waiting = [], threading.Event()

    def write(db, name):
        with db.write():
            order.append(name)

    # Two Database objects share nothing but the files, as two processes do.
    settings = Settings(database_url)
    with (
        closing(Database(settings)) as busy,
        closing(Database(settings)) as other,
        ThreadPoolExecutor(1) as thread,
    ):
        sa.event.listen(other.engine, "before_cursor_execute", lambda *_: is_waiting.set())
        with busy.write():
            thread.submit(write, other, "other")
            assert is_waiting.wait(60)
        write(busy, "busy")
    assert order == ["other", "busy"]
