"""Migrations give the declared schema and run only once, and an older dagcue refuses a newer schema."""

import json
import subprocess
import sys
from contextlib import ExitStack, closing
from decimal import Decimal

import pytest
import sqlalchemy as sa
from alembic import command

from dagcue.core.conditions.event import Matches
from dagcue.gateways.settings import load_settings
from dagcue.store import migrate
from dagcue.store.database import Database, Lock
from dagcue.store.matches import tallies
from dagcue.store.tables import metadata
from sandbox.replica import Replica
from tests.support.commands import refusal, run
from tests.support.service import on_postgresql
from tests.support.waiting import eventually


@pytest.fixture
def db(database_url):
    with closing(Database(load_settings(None, {"DAGCUE_DATABASE": database_url}))) as database:
        yield database


def described(tx):
    """Returns the schema as the database reports it. Alembic's comparison would ignore an index's WHERE."""
    inspector = sa.inspect(tx.connection)
    tables = {
        name: (
            {
                each["name"]: (str(each["type"]), each["nullable"], each["default"])
                for each in inspector.get_columns(name)
            },
            inspector.get_pk_constraint(name),
            sorted(inspector.get_foreign_keys(name), key=str),
            sorted(inspector.get_unique_constraints(name), key=str),
            sorted(inspector.get_check_constraints(name), key=str),
        )
        for name in set(inspector.get_table_names()) - {"alembic_version"}
    }
    indexes = {
        "sqlite": "SELECT sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL",
        "postgresql": "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
    }
    if tx.dialect == "sqlite":
        never_reused = "SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'"
        for name in tx.execute(sa.text(never_reused)).scalars():
            tables[name] += ("autoincrement",)
    return tables, set(tx.execute(sa.text(indexes[tx.dialect])).scalars())


# `described` reads indexes from their SQL, so it does not matter that reflection skips some.
@pytest.mark.filterwarnings("ignore:Skipped unsupported reflection of expression-based index")
def test_migrations_give_the_declared_schema(db):
    migrate.migrate(db)
    with db.write() as tx:
        tables, indexes = described(tx)
        metadata.drop_all(tx.connection)
        metadata.create_all(tx.connection)
        assert (tables, indexes) == described(tx)
    assert tables.keys() == metadata.tables.keys()
    assert any("decisions_unpruned" in each and "history IS NOT NULL" in each for each in indexes)


def test_facts_that_schema_0001_held_as_sentences_become_columns(db):
    late = "Late input came after the 3d for corrections, and did nothing."
    stored = {
        "unchecked": ("Not checked yet.", "Opened by admin."),
        "checked": ("a: no a event for checked yet", f"Opened by the event a {late}"),
        "late": ("Not checked yet.", late),
    }
    with db.write() as tx:
        command.upgrade(migrate.alembic_config(tx.connection), "0001")
        rules, decisions = (
            sa.Table(name, sa.MetaData(), autoload_with=tx.connection) for name in ("rules", "decisions")
        )
        tx.execute(rules.insert(), blank_row(rules, tx.now) | {"name": "r"})
        for key, (message, note) in stored.items():
            history = json.dumps([[tx.now.isoformat(), "waiting", note]], separators=(",", ":"))
            own = {"rule": "r", "partition": key, "state": "waiting", "message": message, "history": history}
            tx.execute(decisions.insert(), blank_row(decisions, tx.now) | own)
    migrate.migrate(db)
    query = "SELECT partition, checked_at IS NOT NULL, late_input_at IS NOT NULL FROM decisions"
    with db.read() as tx:
        found = {key: (bool(checked), bool(noted)) for key, checked, noted in tx.execute(sa.text(query))}
    assert found == {"unchecked": (False, False), "checked": (True, False), "late": (False, True)}


def test_stored_sums_become_exact(db):
    with db.write() as tx:
        command.upgrade(migrate.alembic_config(tx.connection), "0001")
        matches, pruned = (
            sa.Table(name, sa.MetaData(), autoload_with=tx.connection)
            for name in ("matches", "pruned_matches")
        )
        for event, number in enumerate([12345678901234.56, 0.1, 0.2, None]):
            tx.execute(
                matches.insert(),
                blank_row(matches, tx.now) | {"slot": "kept", "event": event, "number": number},
            )
        for slot, total in {"noisy": 0.1 + 0.2, "whole": 2.0**53 - 1}.items():
            tx.execute(pruned.insert(), blank_row(pruned, tx.now) | {"slot": slot, "total": total})
    migrate.migrate(db)
    with db.read() as tx:
        found = tallies(tx, [Matches(key, 0) for key in ("kept", "noisy", "whole")])
    assert [each.total for each in found.values()] == [
        Decimal("12345678901234.86"),
        Decimal("0.3"),
        2**53 - 1,
    ]


@pytest.mark.filterwarnings("ignore:Skipped unsupported reflection of expression-based index")
def test_rows_from_before_members_keep_every_value_and_belong_to_no_member(db):
    own = {
        "rules": {"name": "r"},
        "decisions": {"rule": "r", "partition": "p", "run_id": "dagcue__r__p__1"},
        "matches": {"slot": "s", "event": 1, "rule": "r"},
        "alerts": {"rule": "r", "trouble": "outcome"},
        "deadlines": {"rule": "r", "partition": "p", "name": "nine", "detail": "Kept."},
    }

    def stored(tx):
        return {name: dict(tx.execute(sa.text(f"SELECT * FROM {name}")).one()._mapping) for name in own}

    with db.write() as tx:
        command.upgrade(migrate.alembic_config(tx.connection), "0012")
        for name, values in own.items():
            table = sa.Table(name, sa.MetaData(), autoload_with=tx.connection)
            tx.execute(table.insert(), blank_row(table, tx.now) | values)
        before = stored(tx)
    migrate.migrate(db)
    with db.read() as tx:
        for name, row in stored(tx).items():
            assert row.items() >= before[name].items()
            assert name == "rules" or row["member"] == ""


def test_stored_rules_are_indexed_by_the_dags_that_they_launch_and_wait_on(db):
    branches = [{"when": "true", "dag": "full"}, {"when": "false"}]
    documents = {
        "plain": json.dumps({"launch": {"dag": "load"}}),
        "branched": json.dumps({"launch": {"airflow": "eu", "dag": "thin", "branches": branches}}),
        "deleted": json.dumps({"launch": {"dag": "load"}}),
        "damaged": "{",
    }
    with db.write() as tx:
        command.upgrade(migrate.alembic_config(tx.connection), "0001")
        rules, subscriptions = (
            sa.Table(name, sa.MetaData(), autoload_with=tx.connection) for name in ("rules", "subscriptions")
        )
        for name, document in documents.items():
            own = {"name": name, "document": document, "deleted_at": tx.now if name == "deleted" else None}
            tx.execute(rules.insert(), blank_row(rules, tx.now) | own)
        for topic in ("default/load/", "default/load/publish"):
            tx.execute(subscriptions.insert(), {"kind": "dag", "topic": topic, "rule": "branched"})
    migrate.migrate(db)
    with db.read() as tx:
        found = tx.execute(sa.text("SELECT kind, topic, rule FROM subscriptions WHERE kind != 'dag'")).all()
    assert sorted(found) == [
        ("awaits", "default/load", "branched"),
        ("launches", "default/load", "plain"),
        ("launches", "eu/full", "branched"),
        ("launches", "eu/thin", "branched"),
    ]


def blank_row(table, now):
    required = [each for each in table.c if not each.nullable and not each.primary_key]
    return {
        each.name: now if each.name.endswith(("at", "_since", "time")) else each.type.python_type()
        for each in required
    }


def test_a_migration_that_fails_leaves_nothing_behind(db, database_url):
    last = metadata.sorted_tables[-1].name
    with db.write() as tx:
        tx.execute(sa.text(f"CREATE TABLE {last} (theirs INTEGER)"))
    assert "already exists" in refusal(database_url, "db", "migrate")
    with db.read() as tx:
        assert sa.inspect(tx.connection).get_table_names() == [last]


def test_the_command_says_what_it_did(database_url):
    assert run(database_url, "db", "migrate").output == f"Created schema {migrate.head()}.\n"
    assert run(database_url, "db", "migrate").output == f"The database has schema {migrate.head()} already.\n"


def test_replicas_that_start_together_all_come_up_on_one_schema(db, database_url, tmp_path):
    with ExitStack() as stack:
        replicas = [Replica(tmp_path, env={"DAGCUE_DATABASE": database_url}) for _ in range(3)]
        for replica in replicas:
            stack.callback(replica.kill)
            replica.start(wait=False)
        eventually(lambda: all(replica.is_ready() for replica in replicas), 120)
        assert [replica.request("GET", "/readyz")[0] for replica in replicas] == [200] * 3
    with db.read() as tx:
        assert tx.execute(sa.text("SELECT * FROM alembic_version")).all() == [(migrate.head(),)]


@pytest.mark.heavy
@on_postgresql
def test_of_processes_let_go_at_one_instant_only_one_migrates(db, database_url, tmp_path):
    argv = [sys.executable, "-m", "dagcue", "db", "migrate"]
    waiting = sa.text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
    with ExitStack() as stack:
        with db.write() as tx:
            tx.lock(Lock.MIGRATING)
            options = {"env": {"DAGCUE_DATABASE": database_url}, "cwd": tmp_path, "stdout": subprocess.PIPE}
            processes = [stack.enter_context(subprocess.Popen(argv, **options)) for _ in range(3)]
            eventually(lambda: tx.execute(waiting).scalar() == 3, 120)
        said = sorted(process.communicate()[0].split()[0] for process in processes)
    assert said == [b"Created", b"The", b"The"]


def test_an_older_dagcue_refuses_a_newer_schema_in_one_line(db, database_url, tmp_path):
    migrate.migrate(db)
    with db.write() as tx:
        tx.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    line = "dagcue: database: The database has schema 9999, which a newer dagcue wrote. Upgrade this dagcue."
    assert refusal(database_url, "db", "migrate") == line
    worker = subprocess.run(
        [sys.executable, "-m", "dagcue", "worker"],
        env={"DAGCUE_DATABASE": database_url},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert (worker.returncode, worker.stdout, worker.stderr) == (1, "", line + "\n")
