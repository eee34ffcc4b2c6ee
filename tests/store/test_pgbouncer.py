"""dagcue works behind a real PgBouncer in transaction mode."""

import threading
from contextlib import closing, suppress
from datetime import timedelta

import psycopg
import pytest
import sqlalchemy as sa

from dagcue.config.settings import Settings
from dagcue.core.errors import ServiceUnavailable
from dagcue.store import engines
from dagcue.store.database import Database
from dagcue.store.wakeups import Work
from tests.support.api import ADMIN_TOKEN
from tests.support.pgbouncer import pgbouncer
from tests.support.scrapes import scraped
from tests.support.service import NO_LIMITS, Dagcue, on_postgresql
from tests.support.waiting import eventually

pytestmark = on_postgresql


@pytest.fixture
def pooled(database_url, request):
    """The same database through PgBouncer. With the parameter True, each transaction gets a clean session."""
    with pgbouncer(database_url, getattr(request, "param", False)) as url:
        yield url


@pytest.mark.parametrize("direct", [False, True])
def test_two_replicas_migrate_launch_and_follow(pooled, database_url, fake_airflow, direct):
    fake_airflow.add_dag("etl")
    fake_airflow.auto_finish = True
    settings = Settings(
        pooled,
        pgbouncer=True,
        database_direct=database_url if direct else None,
        admin_token=ADMIN_TOKEN,
        airflow={"default": fake_airflow.settings(**NO_LIMITS, poll=timedelta(seconds=1))},
    )
    with closing(Dagcue(settings).run()) as first, closing(Dagcue(settings).run()) as second:
        loaded = {"name": "loaded", "type": "event", "event": "loaded"}
        first.save(partition={"grain": "key"}, conditions=[loaded])
        second.save(
            "next", partition={"grain": "key"}, conditions=[{"name": "r", "type": "rule", "rule": "r"}]
        )
        for number in range(20):
            for replica in (first, second):
                replica.emit("loaded", f"k{number}")
        eventually(lambda: scraped(first)["decisions{succeeded}"] == 40, 60)
    assert list(fake_airflow.created.values()) == [1] * 40


def test_a_commit_through_the_pooler_wakes_a_worker_that_listens_directly(pooled, database_url):
    settings = Settings(pooled, pgbouncer=True, database_direct=database_url)
    heard, stop = threading.Event(), threading.Event()
    with closing(Database(settings)) as api, closing(Database(settings)) as worker:
        listener = threading.Thread(target=worker.wakeups.listen, args=(heard.set, stop))
        listener.start()
        try:
            eventually(lambda: api.wakeups.send(Work.ROUTE) or heard.is_set())
        finally:
            stop.set()
            listener.join()


@pytest.mark.parametrize("pooled", [True], indirect=True)
def test_a_frozen_replica_loses_its_locks_on_whichever_session_it_gets(pooled):
    with closing(Database(Settings(pooled, pgbouncer=True))) as db, db.write() as tx:
        assert tx.execute(sa.text("SHOW idle_in_transaction_session_timeout")).scalar() == "20s"


def test_the_pooler_is_made_to_drop_its_read_only_sessions(pooled, database_url):
    def insert():
        with suppress(ServiceUnavailable), db.write_one() as tx:
            return tx.execute(sa.text("INSERT INTO t VALUES (1)")).rowcount

    name = sa.make_url(database_url).database
    with (
        psycopg.connect(database_url, autocommit=True) as admin,
        closing(Database(Settings(pooled, pgbouncer=True))) as db,
    ):
        admin.execute(f"CREATE TABLE t (n int); ALTER DATABASE {name} SET default_transaction_read_only = on")
        with db.write(), db.write(), db.write():
            pass
        admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
        refusals = [insert() for _ in range(8)].count(None)
    assert 1 <= refusals <= 3


def test_a_single_insert_through_the_pooler_does_not_wait_for_ever(pooled, database_url, monkeypatch):
    monkeypatch.setattr(engines, "WAIT_SECONDS", 0.1)
    with psycopg.connect(database_url) as other, closing(Database(Settings(pooled, pgbouncer=True))) as db:
        other.execute("CREATE TABLE t (n int); COMMIT; BEGIN; LOCK t")
        with pytest.raises(ServiceUnavailable), db.write_one() as tx:
            tx.execute(sa.text("INSERT INTO t VALUES (1)"))
