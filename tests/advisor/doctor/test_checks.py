from dataclasses import replace

import pytest

from dagcue.advisor.doctor import gather, parse_report
from dagcue.advisor.doctor.dagcue_reader import Target
from dagcue.advisor.doctor.facts import Capacity, Facts
from dagcue.advisor.doctor.postgres import Database, Server, Session, Table
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.records import Dag, Run
from dagcue.advisor.doctor.settings import resolve
from dagcue.advisor.doctor.xcoms import XComUsage, XComValue
from dagcue.core.airflow import DagError
from dagcue.core.errors import Malformed
from tests.advisor.doctor.builders import (
    HEALTHY,
    NOW,
    V2,
    V3,
    ago,
    codes,
    dag_details,
    facts,
    found,
    instance,
    listing,
    only,
)

STORE = {
    "xcom_backend": "airflow.providers.common.io.xcom.backend.XComObjectStorageBackend",
    "xcom_objectstorage_path": "s3://aws@bucket/xcom",
}


@pytest.mark.parametrize("release", [V2, V3])
def test_a_healthy_airflow_on_its_defaults_has_no_findings(release):
    assert found(facts(release=release)) == []


def test_what_could_not_be_read_is_reported_as_not_checked():
    blind = Facts(now=NOW, version="3.3.2", capacity=Capacity(resolve(V3, [])), config_error=Unread("denied"))
    assert set(codes(blind)) == {"not_checked"}
    said = " ".join(it.message for it in found(blind))
    for subject in (
        "health",
        "queued",
        "limits",
        "Import errors",
        "parse times",
        "rules",
        "settings",
        "database",
    ):
        assert subject in said


@pytest.mark.parametrize(
    ("release", "settings", "code", "words"),
    [
        (V3, {"sql_alchemy_conn": "sqlite:////a.db"}, "sqlite", "runs on SQLite"),
        (V2, {"executor": "SequentialExecutor"}, "sequential_executor", "one task at a time"),
        (
            V3,
            {"dagbag_import_timeout": 50},
            "parse_timeouts",
            "[dag_processor] dag_file_processor_timeout = 50",
        ),
        (V2, {"dagbag_import_timeout": 120}, "parse_timeouts", "[core] dag_file_processor_timeout = 50"),
        (V3, {"dagbag_import_timeout": 0}, "parse_timeouts", "turns that timeout off"),
        (V3, {"parallelism": 128}, "scheduler_loop", "needs 8 loops"),
        (V2, {"max_tis_per_query": 512}, "scheduler_loop", "is above [core] parallelism"),
        (V3, {"scheduler_idle_sleep_time": 10}, "scheduler_loop", "an idle scheduler"),
        (V3, {"parallelism": 128, "workers": 1, "max_tis_per_query": 0}, "api_workers", "[api] workers = 1"),
        (V3, {"sql_alchemy_max_overflow": -1}, "sql_pool", "take all"),
        (V3, {"sql_alchemy_pool_size": 0}, "sql_pool", "sql_alchemy_pool_size = 0"),
        (
            V3,
            {"sql_alchemy_pool_size": 1, "sql_alchemy_max_overflow": 0},
            "sql_pool",
            "queue for a connection",
        ),
        (V3, {"sql_alchemy_pool_enabled": False}, "sql_pool", "a new connection"),
        (V3, {"sql_alchemy_pool_size": 50}, "sql_pool", "can open 360 connections. PostgreSQL allows 100"),
        (V3, STORE, "xcom_threshold", "= -1 (/config) keeps every XCom in the database"),
        (V3, STORE | {"xcom_objectstorage_threshold": 0}, "xcom_threshold", "sends every XCom out"),
        (V3, STORE | {"xcom_objectstorage_threshold": 10**9}, "xcom_threshold", "up to 1.0 GB"),
        (
            V3,
            STORE | {"xcom_objectstorage_threshold": 9, "xcom_objectstorage_path": ""},
            "xcom_backend",
            "no URL",
        ),
        (V3, {"xcom_objectstorage_path": "s3://b/x"}, "xcom_backend", "keeps every XCom"),
    ],
)
def test_a_harmful_setting_gives_its_one_finding(release, settings, code, words):
    [finding] = found(facts(release=release, settings=settings))
    assert finding.code == code
    assert words in finding.message


def test_a_sensible_threshold_is_left_alone():
    assert found(facts(settings=STORE | {"xcom_objectstorage_threshold": 100_000})) == []


def test_too_few_web_workers_for_dagcue_are_named_on_airflow_2():
    assert (
        "[webserver] workers = 1"
        in only(facts(release=V2, settings={"workers": 1}, max_concurrent=4), "api_workers").message
    )


def test_batch_sizes_are_weighed_against_the_runs_and_dags_that_there_are():
    runs = [Run("etl", str(number), "running") for number in range(200)]
    assert "10 loops to look once" in only(facts(runs=runs), "scheduler_loop").message
    daily = [dag_details(name=f"d{number}", schedule="0 0 * * *") for number in range(60)]
    assert "6 loops to create" in only(facts(*daily), "scheduler_loop").message


@pytest.mark.parametrize(
    ("release", "health", "deferred", "expected"),
    [
        (V3, {"scheduler": "unhealthy"}, 0, [("scheduler", "error")]),
        (V3, {"metadatabase": "unhealthy"}, 0, [("metadatabase", "error")]),
        (V3, {"dag_processor": None}, 0, [("dag_processor", "error")]),
        (V2, {"dag_processor": None}, 0, []),
        (V2, {"dag_processor": "unhealthy"}, 0, [("dag_processor", "error")]),
        (V3, {"triggerer": None}, 1, [("triggerer", "error")]),
        (V3, {"triggerer": "unhealthy"}, 0, [("triggerer", "warning")]),
    ],
)
def test_a_part_that_is_needed_must_be_alive(release, health, deferred, expected):
    world = facts(release=release, health=HEALTHY | health, tasks=[instance("deferred")] * deferred)
    assert [(it.details["part"], it.severity) for it in found(world)] == expected


def test_an_import_error_gives_its_place_and_kind_but_not_its_text():
    trace = (
        'Traceback:\n  File "/dags/a.py", line 7, in <module>\nsqlalchemy.exc.OperationalError: pw=hunter2'
    )
    failure = gather.parse_import_failure({"filename": "a.py", "stack_trace": trace})
    finding = only(facts(import_failures=listing([failure])), "import_error")
    assert finding.details == {"file": "a.py", "line": 7}
    assert "OperationalError" in finding.message
    assert "hunter2" not in str(finding)


def test_a_slow_file_is_set_against_the_interval_and_the_time_out():
    near, slow = found(
        facts(dag_details(name="a", parse_seconds=10), dag_details(name="b", parse_seconds=25))
    )
    assert (near.severity, near.details["file"], slow.severity) == ("error", "b.py", "warning")
    assert "busy 25% of the time" in slow.message


def test_a_file_of_many_dags_counts_once_towards_a_round_of_parsing():
    dags = [dag_details(name=f"d{number}", parse_seconds=1.5) for number in range(100)]
    assert "parsing_processes to 5" in only(facts(*dags), "parse_backlog").fix
    assert codes(facts(*(replace(it, dag=replace(it.dag, file="one.py")) for it in dags))) == []


def test_a_file_long_unparsed_is_named():
    assert only(facts(dag_details(parsed_at=ago(3600))), "parse_stale").details["files"] == ["etl.py"]
    assert codes(facts(dag_details(parsed_at=ago(90)))) == []


def test_a_report_supplies_the_parse_times_that_an_api_lacks():
    world = facts(dag_details(parse_seconds=None), release=V2)
    assert "--parse-report" in only(world, "not_checked").fix
    raw = b'[2027-03-01T00:00:00] INFO - x\r\n[{"file": "/a.py", "duration": "0:00:03.500000"}]\r\nbye\r\n'
    assert only(replace(world, parse_report=parse_report.read(raw)), "slow_parse").details["seconds"] == 3.5


@pytest.mark.parametrize(
    "raw", [b"", b"file | duration", b'[{"file": "a"}]', b'[{"file": "a", "duration": 1']
)
def test_another_file_is_not_taken_for_a_report(raw):
    with pytest.raises(Malformed, match="airflow dags report -o json"):
        parse_report.read(raw)


@pytest.mark.parametrize(
    ("target", "dag", "expected"),
    [
        ({}, Dag("etl"), []),
        ({}, Unread("gone", absent=True), [("rule_dag_missing", "error")]),
        ({}, Unread("denied"), [("not_checked", "unchecked")]),
        ({}, Dag("etl", error=DagError.IMPORT_ERROR), [("rule_dag_broken", "error")]),
        ({}, Dag("etl", paused=True), [("rule_dag_paused", "warning")]),
        ({"paused": True}, Dag("etl", paused=True), [("rule_dag_paused", "advice")]),
        ({}, Dag("etl", schedule="@daily"), [("rule_dag_scheduled", "warning")]),
        ({"shadow": True}, Dag("etl", schedule="@daily"), []),
    ],
)
def test_a_rule_needs_a_dag_that_is_there_unpaused_and_unscheduled(target, dag, expected):
    world = facts(targets=[Target("r", "etl", **target)], target_dags={"etl": dag})
    assert [(it.code, it.severity) for it in found(world)] == expected


@pytest.mark.parametrize(("name", "hint"), [("etk", " Did you mean 'etl'?"), ("billing", "")])
def test_a_missing_dag_gets_a_suggestion_only_if_one_has_a_similar_name(name, hint):
    world = facts(targets=[Target("r", name)], target_dags={name: Unread("gone", absent=True)})
    assert only(world, "rule_dag_missing").fix == f"Deploy the DAG, or correct launch.dag.{hint}"


@pytest.mark.parametrize(
    ("count", "size", "expected"),
    [
        (1, 99, []),
        (1, 200_000, [("xcom_large", "advice")]),
        (1, 2_000_000, [("xcom_large", "warning")]),
        (5000, 9, [("xcom_many", "advice")]),
    ],
)
def test_xcoms_are_judged_by_size_and_count(count, size, expected):
    volume = XComUsage("etl", "r1", count, (XComValue("work", "return_value", size),))
    assert [(it.code, it.severity) for it in found(facts(xcoms={"etl": volume}))] == expected


def database(*things, **server):
    tables = [it for it in things if isinstance(it, Table)]
    sessions = [it for it in things if isinstance(it, Session)]
    return facts(
        database=Database(
            Server(**{"max_connections": 200, **server}), [*tables, Table("task_instance")], sessions
        )
    )


@pytest.mark.parametrize(
    ("world", "code", "words"),
    [
        (database(Table("xcom", size=2 * 10**9)), "db_large_table", "DATE --tables xcom --skip-archive"),
        (database(Table("log", size=10**11)), "db_large_table", "partition it by dttm"),
        (database(Table("dag_run", size=10**11)), "db_large_table", "Do not partition"),
        (database(Table("_airflow_deleted__log__1", size=10**10)), "db_large_table", "drop-archived"),
        (database(Table('a"; b', rows=10, dead=9000)), "db_dead_rows", 'VACUUM (ANALYZE) "a""; b".'),
        (database(autovacuum=False), "db_autovacuum", "Turn on autovacuum"),
        (database(Table("log", rows=2_000_000)), "db_autovacuum", "scale_factor = 0.02"),
        (
            database(Table("log", rows=10**5, scans=500, rows_scanned=5 * 10**7)),
            "db_sequential_scans",
            "replica",
        ),
        (database(Session(7, "bi", state="active", seconds=600)), "db_long_query", "read replica"),
        (
            database(Session(7, "a", state="idle in transaction", seconds=600)),
            "db_idle_transaction",
            "End it",
        ),
        (database(*(Session(n, "a", state="active") for n in range(170))), "db_connections", "PgBouncer"),
        (database(standby=True), "not_checked", "primary"),
    ],
)
def test_each_database_fault_gives_its_finding_and_fix(world, code, words):
    [finding] = found(world)
    assert finding.code == code
    assert words in finding.fix


def test_a_busy_database_that_copes_is_left_alone():
    small = Table("slot_pool", rows=3, dead=40, scans=10**7, rows_scanned=3 * 10**7)
    tuned = Table("log", rows=2_000_000, dead=30_000, scale_factor=0.02, scans=30, rows_scanned=6 * 10**7)
    assert found(database(small, tuned, Session(1, "a", state="active", seconds=0.01, blocked_by=[2]))) == []


def test_a_chain_of_lock_waits_is_blamed_on_its_head_and_a_deadlock_does_not_hang():
    def waits(pid, behind):
        return Session(pid, "a", state="active", seconds=5, blocked_by=[behind])

    assert only(database(Session(1, "a"), waits(2, 1), waits(3, 2)), "db_lock_wait").details == {
        "pid": 1,
        "waiting": 2,
    }
    assert set(codes(database(waits(1, 2), waits(2, 1)))) == {"db_lock_wait"}
