import json
import threading
from contextlib import ExitStack

import psycopg
import pytest

from dagcue.advisor.doctor import postgres as statistics
from dagcue.advisor.doctor import run_checks, sql
from dagcue.advisor.doctor.probe import Unread
from tests.advisor.doctor.builders import run_cli, run_cli_json, with_code
from tests.support.waiting import eventually


@pytest.fixture
def url(postgres):
    url = postgres.create_database()
    run(url, "CREATE TABLE task_instance (id int)")
    yield url
    postgres.drop_database(url)


def run(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


def findings(url, code):
    return [it for it in run_checks.check_database(statistics.read(sql.postgres_url(url))) if it.code == code]


def test_dead_rows_and_a_table_that_is_never_vacuumed_are_named_until_mended(url):
    run(
        url,
        "ALTER TABLE task_instance SET (autovacuum_enabled = off)",
        "INSERT INTO task_instance SELECT generate_series(1, 30000)",
        "DELETE FROM task_instance WHERE id > 10000",
    )
    [dead] = eventually(lambda: findings(url, "db_dead_rows"))
    assert dead.message.startswith("Table task_instance has 20,000 dead rows and 10,000 live ones.")
    [off] = findings(url, "db_autovacuum")
    run(url, *(it.fix.removeprefix("Run ").partition(".")[0] for it in (dead, off)))
    eventually(lambda: not findings(url, "db_dead_rows") and not findings(url, "db_autovacuum"))


def test_a_table_that_is_scanned_again_and_again_is_named(url):
    run(
        url,
        "INSERT INTO task_instance SELECT generate_series(1, 60000)",
        *["SELECT count(*) FROM task_instance"] * 100,
    )
    [scans] = eventually(lambda: findings(url, "db_sequential_scans"))
    assert "60,000 rows at a time" in scans.message


def test_a_lock_wait_is_blamed_on_its_holder_and_does_not_block_the_doctor(url):
    waiter = threading.Thread(target=run, args=(url, "SELECT 'hunter2' FROM task_instance"))
    with psycopg.connect(url) as holder:
        holder.execute("LOCK task_instance")
        waiter.start()
        [wait] = eventually(lambda: findings(url, "db_lock_wait"))
        assert wait.details == {"pid": holder.info.backend_pid, "waiting": 1}
        assert "table task_instance" in wait.message
        assert "idle in transaction" in wait.message
        assert "hunter2" not in str(wait)
        assert [it.message for it in findings(url, "not_checked")] == [
            "The database's tables: a table is locked."
        ]
    waiter.join()


def test_idle_connections_call_for_a_pooler(url):
    with ExitStack() as stack:
        for _ in range(50):
            stack.enter_context(psycopg.connect(url))
        [idle] = findings(url, "db_idle_connections")
    assert idle.details["idle"] >= 50
    assert "PgBouncer" in idle.fix


def test_a_role_that_cannot_see_other_sessions_is_told_what_to_grant(url):
    run(url, "CREATE ROLE onlooker LOGIN PASSWORD 'pw'")
    theirs = "postgresql://onlooker:pw@" + url.partition("@")[2]
    with psycopg.connect(url):
        [hidden] = findings(theirs, "not_checked")
        assert "pg_monitor" in hidden.fix
        run(url, "GRANT pg_monitor TO onlooker")
        assert findings(theirs, "not_checked") == []


def test_the_connection_cannot_write_and_has_a_time_limit(url):
    def ask(statement):
        return sql.read(
            sql.postgres_url(url), lambda connection: connection.exec_driver_sql(statement).scalar()
        )

    assert ask("SHOW statement_timeout") == "10s"
    assert isinstance(ask("INSERT INTO task_instance VALUES (1) RETURNING id"), Unread)


def test_another_database_is_not_taken_for_airflows(postgres):
    assert "no task_instance table" in findings(postgres.url(), "not_checked")[0].message


def test_the_database_is_examined_even_while_airflow_is_down(url, fake_airflow):
    fake_airflow.stop()
    report = run_cli_json(fake_airflow, "doctor", DAGCUE_AIRFLOW_DB=url.replace("://", "+psycopg2://"))
    assert with_code(report, "airflow_unreachable")
    assert report["largest_tables"][0]["table"] == "task_instance"


def test_a_wrong_password_is_reported_but_not_shown(url, fake_airflow):
    wrong = "postgresql://dagcue:hunter2@" + url.partition("@")[2]
    output = run_cli(fake_airflow, "doctor", "--json", "--airflow-db", wrong).output
    assert "Airflow's database: it refused the user or password." in [
        it["message"] for it in json.loads(output)["findings"]
    ]
    assert "hunter2" not in output
