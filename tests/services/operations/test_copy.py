"""`dagcue db copy` moves everything from SQLite to PostgreSQL, or changes nothing."""

from contextlib import closing
from dataclasses import replace

import pytest
import sqlalchemy as sa

from dagcue.config.settings import Settings
from dagcue.services.operations.retention import prune
from dagcue.services.runtime.metrics import heartbeat
from dagcue.store.database import Database
from dagcue.store.tables import metadata
from sandbox.replica import Replica
from tests.support.commands import refusal, run
from tests.support.queues import deliver, idle_queues
from tests.support.scrapes import scraped
from tests.support.service import Dagcue, on_sqlite

pytestmark = on_sqlite

LOADED = {"name": "loaded", "type": "event", "event": "loaded"}
AWKWARD = 'tab\t, line\n, \\N, \\. and 订单 "🙂"'


@pytest.fixture
def target(postgres):
    url = postgres.create_database()
    yield url
    postgres.drop_database(url)


def opened(url):
    return closing(Database(Settings(url)))


def contents(url):
    with opened(url) as db, db.read() as tx:
        return {
            name: sorted(tx.execute(sa.select(table)), key=repr) for name, table in metadata.tables.items()
        }


def tables(url):
    with opened(url) as db, db.read() as tx:
        return sa.inspect(tx.connection).get_table_names()


def execute(url, sql):
    with opened(url) as db, db.write() as tx:
        tx.connection.exec_driver_sql(sql)


def test_dead_letters_are_copied_byte_for_byte(start, database_url, target):
    dagcue = start(queues=idle_queues("q"))
    deliver(dagcue, "q", bad=b"\0\xff\\.\n")
    dagcue.close()
    assert run(database_url, "db", "copy", target).exit_code == 0
    assert [row.body for row in contents(target)["dead_letters"]] == [b"\0\xff\\.\n"]


def test_work_goes_on_after_the_copy_with_nothing_lost_or_repeated(dagcue, airflow, database_url, target):
    dagcue.save(description=AWKWARD, conditions=[LOADED | {"min": 2}])
    dagcue.save("daily", schedule={"cron": "0 13 * * *"})
    editor = dagcue.member("editor")
    for day, name in ((1, "a"), (1, "b"), (2, "c")):
        dagcue.emit("loaded", f"2027-02-0{day}", id=name, text=AWKWARD)
    dagcue.jump("2h").emit("loaded", "2027-02-02", id="unrouted")
    heartbeat(dagcue.rt, "stopped-just-now")
    dagcue.close()
    before = contents(database_url)

    result = run(database_url, "db", "copy", target)
    assert result.exit_code == 0, result.output
    assert f"Copied {sum(map(len, before.values()))} rows." in result.output
    assert contents(target) == before == contents(database_url)

    with closing(Dagcue(replace(dagcue.settings, database=target), dagcue.clock)) as moved:
        assert moved.emit("loaded", "2027-02-01", id="a")["duplicate"]
        moved.using(editor.token).save("new", conditions=[LOADED | {"min": 9}])
        moved.member("viewer")
        moved.emit("loaded", "2027-02-03", id="d")
        airflow.set_state("etl", "dagcue__r__2027-02-01__1", "success")
        assert [each["state"] for each in moved.jump("23h").decisions()] == [
            "succeeded",
            "launched",
            "waiting",
        ]
        assert scraped(moved)["decision_changes_total{launched}"] == 4
    assert len(airflow.runs()) == 4
    assert set(airflow.created.values()) == {1}


def test_a_source_is_refused_while_a_worker_runs_on_it(database_url, target, tmp_path):
    with Replica(tmp_path, ("worker",), env={"DAGCUE_DATABASE": database_url}) as worker:
        with opened(database_url) as db, db.read() as tx:
            tx.execute(sa.select(metadata.tables["rules"])).all()
        assert "The source is in use" in refusal(database_url, "db", "copy", target)
        assert tables(target) == []
        worker.kill()
    assert run(database_url, "db", "copy", target).exit_code == 0


def test_a_target_may_have_the_tables_but_no_rows(dagcue, database_url, target):
    dagcue.close()
    run(target, "db", "migrate")
    assert run(database_url, "db", "copy", target).exit_code == 0
    assert "The target is not empty: airflows has rows" in refusal(database_url, "db", "copy", target)


def test_a_target_with_tables_of_the_same_name_is_refused(dagcue, database_url, target):
    dagcue.close()
    execute(target, "CREATE TABLE events (theirs text)")
    assert "has a table events that is not dagcue's" in refusal(database_url, "db", "copy", target)


def test_a_copy_that_fails_half_way_leaves_the_target_empty(dagcue, database_url, target):
    dagcue.save(conditions=[LOADED])
    dagcue.open("2027-02-01")
    dagcue.close()
    execute(database_url, "UPDATE decisions SET attempt = 99999999999")
    assert "PostgreSQL did not take the table decisions" in refusal(database_url, "db", "copy", target)
    assert tables(target) == []


def test_each_error_gets_one_line_without_the_password(database_url, target, tmp_path):
    assert "There is no file" in refusal(database_url, "db", "copy", target)
    assert not (tmp_path / "dagcue.db").exists()
    (tmp_path / "dagcue.db").write_text("orders,amount\n" * 100)
    assert "not a database" in refusal(database_url, "db", "copy", target)
    (tmp_path / "dagcue.db").write_text("")
    assert "not a dagcue database" in refusal(database_url, "db", "copy", target)
    run(database_url, "db", "migrate")
    assert "PostgreSQL already" in refusal(target, "db", "copy", target)
    assert "must be postgresql://" in refusal(database_url, "db", "copy", database_url)
    wrong = sa.make_url(target).set(password="not-the-password").render_as_string(hide_password=False)
    line = refusal(database_url, "db", "copy", wrong)
    assert "password authentication failed" in line
    assert "not-the-password" not in line
    execute(database_url, "UPDATE alembic_version SET version_num = '0000'")
    assert "The source has schema 0000" in refusal(database_url, "db", "copy", target)


def test_the_id_of_a_pruned_alert_is_not_given_again(dagcue, database_url, target):
    def expire(replica, day):
        replica.open(day)
        return replica.jump("2s").get("/v1/alerts")["items"][0]["id"]

    dagcue.save(conditions=[LOADED], wait={"timeout": "1s"})
    first = expire(dagcue, "2027-02-01")
    dagcue.clock.advance("100d")
    prune(dagcue.rt)
    assert dagcue.get("/v1/alerts")["items"] == []
    dagcue.close()
    run(database_url, "db", "copy", target)
    with closing(Dagcue(replace(dagcue.settings, database=target), dagcue.clock)) as moved:
        assert expire(moved, "2027-02-02") > first


def test_members_that_were_still_to_open_do_so_after_the_copy(dagcue, airflow, database_url, target):
    dagcue.save(for_each={"keys": ["tenant"], "members": ["acme", "订单"]})
    dagcue.open("2027-02-01")
    dagcue.step()
    dagcue.close()
    before = contents(database_url)
    assert before["unopened_members"]
    assert run(database_url, "db", "copy", target).exit_code == 0
    assert contents(target) == before
    with closing(Dagcue(replace(dagcue.settings, database=target), dagcue.clock)) as moved:
        moved.open("2027-02-02")
        assert [each["state"] for each in moved.settle().decisions()] == ["launched"] * 4
    assert len(airflow.runs()) == 4
