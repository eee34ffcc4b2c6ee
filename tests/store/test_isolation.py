"""A transaction sees what was committed while it waited for a lock, whatever the server's default is."""

from contextlib import closing
from dataclasses import replace

import psycopg
import pytest
import sqlalchemy as sa

from dagcue.gateways.settings import load_settings
from dagcue.store.database import Database, Lock


@pytest.fixture
def strict_url(postgres):
    url = postgres.create_database()
    with psycopg.connect(url, autocommit=True) as other:
        name = other.info.dbname
        other.execute(f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
        other.execute("CREATE TABLE t (n int)")
    return url


@pytest.mark.parametrize("pgbouncer", [False, True])
def test_a_write_sees_later_commits_on_a_server_whose_default_is_stricter(strict_url, pgbouncer):
    settings = replace(load_settings(None, {"DAGCUE_DATABASE": strict_url}), pgbouncer=pgbouncer)
    with closing(Database(settings)) as db:
        with db.write(Lock.MIGRATING) as tx, psycopg.connect(strict_url, autocommit=True) as other:
            other.execute("INSERT INTO t VALUES (1)")
            assert tx.execute(sa.text("SELECT count(*) FROM t")).scalar() == 1
        with db.write_one() as tx:
            assert tx.execute(sa.text("SHOW transaction_isolation")).scalar() == "read committed"
