"""Checking a decision's conditions: thresholds, guards, waiting and time-outs."""

from datetime import timedelta

import pytest

from dagcue.config.settings import SourceSettings
from tests.support.service import on_sqlite

DAY = "2027-03-01"
ROWS = {
    "name": "rows",
    "type": "row_count",
    "source": "warehouse",
    "table": "orders",
    "partition_column": "order_date",
}


def event(name, **fields):
    return {"name": name, "type": "event", "event": name, **fields}


def sql(query, name="q", **fields):
    return {"name": name, "type": "sql", "source": "warehouse", "query": query, **fields}


def decided(dagcue, *conditions, day=DAY, **rule):
    dagcue.save(conditions=list(conditions), **rule)
    dagcue.open(day)
    return dagcue.settle()


def verdicts(dagcue):
    return [each["verdict"] for each in dagcue.decision()["conditions"]]


@on_sqlite
@pytest.mark.parametrize(
    ("query", "tests", "outcome"),
    [
        ("SELECT 5", {"min": 5, "max": 5}, "launched/run_queued"),
        ("SELECT 5", {"max": 4, "otherwise": "skip"}, "skipped/condition_unmet"),
        ("SELECT 5", {"min": 6, "otherwise": "fail"}, "failed/condition_failed"),
        ("SELECT 5", {"min": 1, "expect": "value % 2 == 0"}, "waiting/condition_unmet"),
        ("SELECT 0", {}, "waiting/condition_unmet"),
        ("SELECT 0", {"max": 0}, "launched/run_queued"),
        ("SELECT 'done'", {"expect": "value == 'done'"}, "launched/run_queued"),
        ("SELECT 'done'", {"otherwise": "skip"}, "waiting/condition_unknown"),
        ("SELECT NULL", {"max": 0}, "waiting/condition_unknown"),
        ("SELECT 1 WHERE 0", {"otherwise": "skip"}, "waiting/condition_unknown"),
        ("SELECT NULL", {"max": 0, "if_null": 0}, "launched/run_queued"),
        ("SELECT count(*) FROM absent", {"otherwise": "skip"}, "waiting/condition_unknown"),
        ("SELECT 0", {"optional": True}, "launched/run_queued"),
        ("SELECT count(*) FROM absent", {"optional": True}, "launched/run_queued"),
    ],
)
def test_what_a_value_decides(dagcue, query, tests, outcome):
    assert decided(dagcue, sql(query, **tests)).standing() == outcome


def test_a_count_that_stays_above_its_threshold_launches_once(dagcue, warehouse, airflow):
    decided(dagcue, ROWS | {"min": 10, "filter": {"region": "{{ lower('EAST') }}"}}, wait={"every": "1s"})
    warehouse.load(DAY, 9)
    warehouse.load(DAY, 50, region="west")
    assert dagcue.wait("5s").message() == "rows: 9, needs at least 10"
    assert len(dagcue.decision()["history"]) == 2
    warehouse.load(DAY, 1)
    dagcue.wait("100s")
    assert list(airflow.created.values()) == [1]


def test_a_guard_is_not_judged_on_half_a_load(dagcue, warehouse):
    warehouse.load(DAY, 5)
    decided(
        dagcue,
        ROWS | {"min": 10, "otherwise": "skip"},
        sql("SELECT count(*) FROM orders WHERE region = 'last'"),
    )
    assert verdicts(dagcue) == ["pending", "unmet"]
    warehouse.load(DAY, 5, region="last")
    assert dagcue.wait("2m").standing() == "launched/run_queued"


def test_expect_compares_with_a_condition_above_and_shows_both_sides(dagcue, warehouse):
    warehouse.load(DAY, 3)
    dagcue.emit("sent", DAY, rows=4)
    decided(
        dagcue, event("sent", combine="latest", value="data.rows"), ROWS | {"expect": "value == sent.value"}
    )
    assert dagcue.message() == "rows: 3, needs value == sent.value (sent.value is 4)"


def test_an_event_may_be_compared_with_a_source_above_it(dagcue, warehouse):
    warehouse.load(DAY, 3)
    dagcue.emit("sent", DAY, rows=4)
    decided(dagcue, ROWS, event("sent", combine="latest", value="data.rows", expect="value == rows.value"))
    warehouse.load(DAY, 1)
    assert dagcue.wait("2m").standing() == "launched/run_queued"


def test_what_depends_on_an_unknown_is_unknown(dagcue):
    decided(dagcue, sql("SELECT NULL", "a", optional=True), sql("SELECT 1", expect="a.met", otherwise="skip"))
    assert dagcue.message() == "q: depends on a, which is unknown"


def test_an_unreadable_source_is_tried_less_and_less_often(dagcue, warehouse, clock):
    warehouse.down()
    decided(dagcue, ROWS)
    times = []
    for _ in range(5):
        times.append(dagcue.decision()["next_check_at"])
        dagcue.jump(times[-1])
    assert [at[11:16] for at in times] == ["12:01", "12:03", "12:07", "12:12", "12:17"]


def test_a_waiting_decision_follows_an_edit_at_once(dagcue, warehouse):
    warehouse.load(DAY, 80)
    decided(dagcue, ROWS | {"min": "{{ params.n }}"}, params={"n": {"value": 100}})
    dagcue.send("PATCH", "/v1/rules/r/params", {"n": 80}).ok()
    decision = dagcue.settle().decision()
    assert (decision["state"], decision["rule_version"], decision["conditions"][0]["min"]) == (
        "launched",
        2,
        80,
    )


def test_what_is_there_at_the_time_out_still_launches(dagcue, warehouse):
    decided(dagcue, ROWS, wait={"every": "2h", "timeout": "1h"})
    warehouse.load(DAY, 1)
    assert dagcue.jump("5h").standing() == "launched/run_queued"


def test_a_pause_loses_no_event_and_does_not_count_towards_the_time_out(dagcue, airflow):
    decided(dagcue, event("a"), wait={"timeout": "1h"})
    dagcue.wait("40m").post("/v1/rules/r/pause")
    dagcue.emit("a", "2027-02-28")
    dagcue.wait("2d")
    assert [each["reason"]["code"] for each in dagcue.decisions()] == ["rule_paused"] * 2
    dagcue.post("/v1/rules/r/resume")
    assert dagcue.wait("19m").standing(DAY) == "waiting/condition_unmet"
    assert dagcue.standing("2027-02-28") == "launched/run_queued"
    assert dagcue.wait("2m").standing(DAY) == "expired/timeout"


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


def watch(start, inbox, rule=None, **condition):
    dagcue = start(sources=[SourceSettings("inbox", "files", str(inbox))])
    files = {
        "name": "drop",
        "type": "file",
        "source": "inbox",
        "path": "{{ partition.key }}_*.csv",
        **condition,
    }
    launch = {"conf": {"files": "{{ drop.files }}"}}
    return decided(dagcue, files, wait={"every": "10s", "timeout": "10m"}, launch=launch, **(rule or {}))


def test_a_burst_of_files_gives_one_run_that_lists_them_all(start, inbox, airflow):
    dagcue = watch(start, inbox, stable_for="60s")
    for n in range(50):
        (inbox / f"{DAY}_{n:02}.csv").write_text("x")
        if n % 10 == 9:
            dagcue.wait("6s")
    assert "waiting until it has not changed for 1m" in dagcue.wait("50s").message()
    dagcue.wait("25s")
    assert [len(run["conf"]["files"]) for run in airflow.runs()] == [50]


@on_sqlite
@pytest.mark.parametrize("otherwise", ["wait", "skip"])
def test_an_endless_trickle_is_ended_by_the_time_out(start, inbox, otherwise):
    (inbox / f"{DAY}_first.csv").write_text("x")
    dagcue = watch(start, inbox, stable_for="60s", min=1000, otherwise=otherwise)
    for n in range(21):
        (inbox / f"{DAY}_{n}.csv").write_text("x")
        dagcue.jump("30s")
    assert dagcue.standing() == "expired/timeout"


@on_sqlite
def test_no_file_has_no_age(start, inbox):
    assert watch(start, inbox, measure="age", max=3600).message() == f"drop: no file matches {DAY}_*.csv"


@on_sqlite
def test_bytes_are_those_of_all_matching_files(start, inbox):
    for name, size in ((f"{DAY}_a.csv", 3), (f"{DAY}_b.csv", 4), ("other.csv", 100)):
        (inbox / name).write_text("x" * size)
    assert watch(start, inbox, measure="bytes", min=8).message() == "drop: 7, needs at least 8"


def test_min_every_bounds_a_rules_polls_and_the_checks_that_events_prompt(start, warehouse):
    dagcue = start(sources=[warehouse.settings(min_every=timedelta(minutes=1))])
    refused = dagcue.send(
        "PUT", "/v1/rules/r", {"conditions": [ROWS], "wait": {"every": "5s"}, "launch": {"dag": "etl"}}
    )
    assert "every 1m at the fastest" in refused.errors["wait.every"]
    dagcue.emit("a", DAY)
    decided(dagcue, event("a"), ROWS, wait={"every": "1h"})
    warehouse.load(DAY, 1)
    dagcue.emit("a", DAY, id="more")
    assert dagcue.wait("50s").standing() == "waiting/condition_unmet"
    assert dagcue.wait("15s").standing() == "launched/run_queued"
