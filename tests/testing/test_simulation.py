"""`dagcue.testing`, as a pytest user meets it."""

import socket
import tempfile
from datetime import date, timedelta

import pytest

from dagcue.testing import ExpectationFailed, InvalidTest, Simulation, stepped_worker
from tests.support.paths import ROOT
from tests.support.service import on_sqlite
from tests.support.simulation import event, query, rule

pytestmark = on_sqlite

DAY = "2027-03-01"
ROWS = {"name": "rows", "type": "row_count", "source": "warehouse", "table": "orders", "min": 50}
UPSTREAM = {"name": "up", "type": "dag", "dag": "ingest"}
KEYED = {"partition": {"grain": "key"}}


def test_49_rows_skip_and_50_launch_with_no_network_and_nothing_left_behind(
    tmp_path, monkeypatch, database_url
):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    document = rule(
        ROWS | {"otherwise": "skip"}, schedule={"cron": "@daily"}, notify=[{"channels": ["chat"]}]
    )
    with Simulation([document], "2027-03-01T12:00:00Z") as sim:
        sim.observe("r", "rows", 49)
        sim.observe("r", "rows", 50, partition=date(2027, 3, 3))
        sim.wait(timedelta(days=2))
        sim.expect("r", "2027-03-02", state="skipped", runs=0)
        sim.finish("r", "3 March 2027", "failed")
        sim.expect("r", "2027-03-03", state="failed", runs=1, alerts=["failed"])
    assert list(tmp_path.iterdir()) == []


def test_it_reads_files_as_apply_does(tmp_path, database_url):
    with Simulation.from_files(ROOT / "rules", start=DAY) as sim:
        sim.emit("batch.ready", "a")
        sim.expect("one-run-per-batch", "a", state="launched")
    (tmp_path / "r.yaml").write_text("name: r\nlaunch:\n  dag: ${DAG}\n")
    with pytest.raises(InvalidTest, match=r"r.yaml:3: launch.dag: The variable DAG is not defined"):
        Simulation.from_files(tmp_path / "r.yaml", start=DAY, variables={})


def test_a_condition_is_unknown_until_it_is_given_a_value_and_sees_that_at_its_next_poll(simulate):
    sim = simulate(rule(ROWS, UPSTREAM))
    sim.run("r", DAY)
    assert [each["verdict"] for each in sim.decision("r")["conditions"]] == ["unknown", "unknown"]
    sim.observe("r", "rows", 50)
    sim.observe("r", "up", 1)
    sim.wait("59s")
    sim.expect("r", state="waiting", reason="condition_unknown")
    sim.wait("1s")
    sim.expect("r", state="launched", reason="run_running")


def test_two_conditions_with_the_same_read_have_their_own_values(simulate):
    sim = simulate(rule(query("a"), query("b"), launch={"conf": {"sum": "{{ a.value + b.value }}"}}))
    sim.observe("r", "a", 1)
    sim.observe("r", "b", 2)
    sim.run("r", DAY)
    sim.expect("r", conf={"sum": 3})


def test_one_part_of_a_partition_can_differ(simulate):
    sim = simulate(rule(ROWS | {"each": "hour"}))
    sim.observe("r", "rows", 50)
    sim.observe("r", "rows", 3, part=f"{DAY}T05:00")
    sim.run("r", DAY)
    assert "not met for 1 of 24 hours" in sim.why("r")


@pytest.mark.parametrize(
    ("start", "ticks"),
    [("2027-03-13T12:00:00Z", ["03-14T07:00", "03-15T06:30"]), ("2027-11-06T12:00:00Z", ["11-07T07:30"])],
)
def test_ticks_follow_a_change_of_the_clocks(simulate, start, ticks):
    sim = simulate(rule(timezone="America/New_York", schedule={"cron": "30 2 * * *"}), start=start)
    sim.wait("2d")
    opened = [sim.decision("r", f"2027-{tick[:5]}")["opened_at"] for tick in ticks]
    assert opened == [f"2027-{tick}:00Z" for tick in ticks]


def test_a_calendar_can_be_given(simulate):
    plant = {"calendar": "Plant", "holidays": ["2027-03-02"], "working_days": ["2027-03-06"]}
    sim = simulate(rule(schedule={"cron": "0 6 * * *", "calendar": "plant"}), calendars=[plant])
    sim.wait("6d")
    assert [day for day in range(2, 8) if sim.decision("r", date(2027, 3, day))] == [3, 4, 5, 6]


@pytest.mark.parametrize("task", [None, "load"])
def test_a_dag_condition_sees_the_runs_of_another_rule(simulate, task):
    sim = simulate(rule(event("a"), name="first", dag="ingest"), rule(UPSTREAM | {"task": task}))
    sim.emit("a", DAY)
    sim.expect("r", state="none")
    sim.finish("first")
    sim.expect("r", DAY, state="launched", alerts=[])


def test_upstream_runs_that_are_observed_count_once_and_can_be_taken_back(simulate):
    sim = simulate(rule(UPSTREAM | {"min": 2}, event("a"), timezone="Asia/Tokyo"))
    for runs in (2, 2, 1):
        sim.observe("r", "up", runs, partition=DAY)
    sim.emit("a", DAY)
    assert sim.decision("r")["conditions"][0]["value"] == 1
    sim.observe("r", "up", 2, partition=DAY)
    sim.expect("r", DAY, state="launched", alerts=[])


def test_conditions_on_one_dag_keep_their_own_observations(simulate):
    sim = simulate(
        rule(UPSTREAM, UPSTREAM | {"name": "a", "task": "a"}, UPSTREAM | {"name": "b", "task": "b"})
    )
    for condition, runs in (("a", 1), ("b", 0), ("up", "1")):
        sim.observe("r", condition, runs, partition=DAY)
    assert [each["value"] for each in sim.decision("r")["conditions"]] == [1, 1, 0]
    sim.observe("r", "b", 1, partition=DAY)
    sim.expect("r", DAY, state="launched")


def test_one_task_can_end_before_its_run(simulate):
    sim = simulate(rule(notify=[{"channels": ["chat"], "kinds": ["task_failed"], "tasks": ["load_*"]}]))
    sim.run("r", DAY)
    sim.finish("r", state="failed", task="extract")
    sim.expect("r", alerts=[])
    sim.finish("r", state="failed", task="load_orders")
    sim.expect("r", state="launched", alerts=["task_failed"])


def test_the_deadline_of_a_running_run_is_missed_on_the_second(simulate):
    sim = simulate(rule(schedule={"cron": "0 13 * * *"}, deadlines=[{"name": "done", "at": "15:00"}]))
    sim.until(f"{DAY}T14:59:59Z")
    sim.expect("r", state="launched", alerts=[])
    sim.wait("1s")
    sim.expect("r", alerts=["deadline_missed"])


def test_not_while_holds_for_days_and_lets_go_within_seconds(simulate):
    blocked = rule(event("b"), launch={"not_while": ["vacuum_*"], "pool": "db"}, **KEYED)
    sim = simulate(rule(event("a"), name="vacuum", dag="vacuum_all", **KEYED), blocked)
    sim.emit("a")
    sim.emit("b")
    sim.wait("20d")
    sim.expect("r", state="ready", reason="busy")
    sim.finish("vacuum")
    sim.wait("5s")
    sim.expect("r", state="launched")


def test_a_future_logical_date_is_waited_for(simulate):
    sim = simulate(rule(event("a")))
    sim.emit("a", "2027-03-05")
    sim.until("2027-03-04T23:59:00Z")
    sim.expect("r", state="ready", reason="logical_date_in_future")
    sim.wait("2m")
    sim.expect("r", state="launched")


def test_a_person_can_force_cancel_and_retry(simulate):
    sim = simulate(rule(event("a")))
    sim.run("r", DAY)
    sim.force("r", DAY)
    sim.cancel("r", DAY)
    sim.expect("r", state="cancelled", runs=1)
    sim.retry("r", DAY)
    sim.expect("r", state="waiting", attempt=2, runs=1)


def test_a_deadline_is_missed_with_no_decision_and_recovers(simulate):
    deadline = {"name": "early", "reach": "launched", "from": "partition_end", "after": "2h"}
    sim = simulate(rule(event("a"), deadlines=[deadline]))
    sim.until("2027-03-02T01:59:00Z")
    sim.expect("r", DAY, alerts=[])
    sim.wait("2m")
    sim.expect("r", DAY, state="none", alerts=["deadline_missed"])
    sim.emit("a", DAY)
    sim.expect("r", DAY, alerts=["deadline_missed", "recovered"])


@pytest.mark.parametrize(
    ("wanted", "said"),
    [
        ({"state": "none"}, "Expected state none, but found launched."),
        ({"reason": "busy", "runs": 0}, "reason busy, but found run_running. Expected runs 0, but found 1."),
        ({"conf": {"n": True}}, "Expected conf.n true, but found 1."),
        ({"conf": {"n": "1"}}, 'Expected conf.n "1", but found 1.'),
        (
            {"conf": {"deep": {"lsit": []}}},
            "Expected conf.deep.lsit [], but there is none. Did you mean 'list'?",
        ),
        ({"conf": {"deep": {"list": [1]}}}, "Expected conf.deep.list [1], but found [1,2]."),
        ({"alerts": ["failed"]}, "Expected alerts failed, but found launched."),
        ({"alerts": []}, "Expected alerts none, but found launched."),
    ],
)
def test_a_failure_says_what_was_expected_and_why(simulate, wanted, said):
    notify = [{"channels": ["chat"], "kinds": ["launched"]}]
    sim = simulate(rule(launch={"conf": {"n": 1, "deep": {"list": [1, 2], "other": 3}}}, notify=notify))
    sim.run("r", DAY)
    sim.expect("r", conf={"n": 1.0, "deep": {"other": 3}})
    with pytest.raises(ExpectationFailed) as failure:
        sim.expect("r", DAY, **wanted)
    assert said in failure.value.message
    assert failure.value.why.startswith(f"r for {DAY}: launched. etl is running.")


def test_with_no_decision_it_says_what_became_of_the_newest_event(simulate):
    sim = simulate(rule(event("loaded")))
    sim.emit("laoded", DAY)
    with pytest.raises(ExpectationFailed, match="laoded: No rule was waiting for this type"):
        sim.finish("r", DAY)


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ({"expect": {"rule": "s", "state": "none"}}, "expect.rule: There is no rule 's'"),
        ({"expect": {"rule": "r", "partition": "02/03/2027", "state": "none"}}, "expect.partition"),
        ({"expect": {"rule": "r", "stat": "none"}}, "Did you mean 'state'?"),
        ({"expect": {"rule": "r", "state": "lauched"}}, "is not one of"),
        ({"expect": {"rule": "r", "alerts": ["faild"]}}, "is not one of"),
        ({"expect": {"rule": "r", "partition": DAY}}, "checks nothing"),
        ({"observe": {"rule": "r", "condition": "row", "value": 1}}, "Did you mean 'rows'?"),
        ({"observe": {"rule": "r", "condition": "a", "value": 1}}, "Use emit"),
        ({"observe": {"rule": "r", "condition": "rows"}}, "exactly one of"),
        ({"observe": {"rule": "r", "condition": "rows", "value": "87,000"}}, "no separator"),
        ({"observe": {"rule": "r", "condition": "rows", "files": []}}, "Only a file condition"),
        ({"observe": {"rule": "r", "condition": "rows", "value": 1, "part": DAY}}, "no `each`"),
        ({"emit": {"type": "a", "data": float("nan")}}, "emit.data"),
        ({"until": "2027-02-01"}, "cannot go back"),
        ({"wait": "1d", "until": DAY}, "exactly one thing"),
        ({"wiat": "1d"}, "Did you mean 'wait'?"),
        ({"run": {"rule": "r"}}, "which partition"),
    ],
)
def test_a_wrong_step_is_an_error_and_never_a_pass(simulate, step, said):
    with pytest.raises(InvalidTest) as error:
        simulate(rule(event("a"), ROWS)).step(step)
    assert said in str(error.value)


def test_a_rule_that_the_service_would_refuse_is_refused(simulate):
    with pytest.raises(InvalidTest, match=r"rules\.0\.conditions\.0\.rule"):
        simulate(rule({"name": "up", "type": "rule", "rule": "absent"}))


def test_a_simulation_that_needs_too_much_work_ends(simulate, monkeypatch):
    monkeypatch.setattr(stepped_worker, "MAX_ROUNDS", 100)
    sim = simulate(rule(schedule={"cron": "* * * * *"}, partition={"grain": "tick"}))
    with pytest.raises(InvalidTest, match="over 100 rounds"):
        sim.wait("365d")
