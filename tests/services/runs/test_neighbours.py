"""A DAG whose calls hang or fail, or a decision that raises, delays no other."""

from datetime import UTC, datetime

import pytest

from dagcue.core.access import Team
from dagcue.core.decisions import run_outcome
from dagcue.services.runs import admit, launch, poll_upstreams
from tests.support.api import standing
from tests.support.service import on_sqlite

DAY = "2027-03-01"
MIDNIGHT = datetime(2027, 3, 1, tzinfo=UTC)
TASK_LISTING = "taskInstances/list"


@pytest.fixture
def dagcue(start, airflow):
    airflow.add_dag("bad", max_active_runs=1000)
    teams = [Team(name, dags=("*",), events=("*",), upstreams=("*",)) for name in ("sales", "ops")]
    service = start({"max_queued": 100}, teams=teams)
    keyed(service, "bad", "bad")
    keyed(service, "r", "etl", "ops")
    yield service
    airflow.clear_faults()
    service.settle()


def keyed(dagcue, name, dag, team="sales"):
    conditions = [{"name": "a", "type": "event", "event": name}]
    dagcue.save(name, dag, team=team, partition={"grain": "key"}, conditions=conditions)


def send(dagcue, rule, count=1):
    dagcue.post("/v1/events", [{"type": rule, "id": f"k{n}"} for n in range(count)])


def reaches(dagcue, wanted, rule="r"):
    """Works, with time passing and calls left hanging, until the rule's newest decision stands so."""
    ends_at = dagcue.clock.now + 3 * dagcue.settings.airflow["default"].timeout

    def is_there():
        dagcue.clock.now = min(ends_at, dagcue.clock.now + dagcue.settings.lease / 200)
        dagcue.worker._steps.decision_leases.renew()
        return dagcue.standing(rule=rule) == wanted

    dagcue.settle(until=is_there)


def standings(dagcue, rule):
    return {standing(each) for each in dagcue.decisions(rule)}


def raise_for(monkeypatch, module, name, is_planted):
    """Makes a function raise whenever `is_planted` says so of its arguments."""
    real = getattr(module, name)

    def planted(*args):
        if is_planted(*args):
            raise RuntimeError("planted")
        return real(*args)

    monkeypatch.setattr(module, name, planted)


@pytest.mark.parametrize("team", ["sales", "ops"])
@pytest.mark.parametrize(("method", "path"), [("GET", "/bad/details"), ("POST", "/bad/dagRuns$")])
def test_a_dag_that_hangs_stops_no_other_launch_and_no_following(dagcue, airflow, method, path, team):
    keyed(dagcue, "r", "etl", team)
    hang = airflow.inject("hang", method, path, times=None)
    send(dagcue, "bad", 110)
    dagcue.settle(until=lambda: hang.hits)
    send(dagcue, "r")
    reaches(dagcue, "launched/run_queued")
    airflow.set_state("etl", "dagcue__r__k0__1", "success")
    reaches(dagcue, "succeeded/run_succeeded")
    assert dagcue.rt.airflows["default"].describe(["etl"], 10)["etl"].dag == "etl"
    assert hang.hits <= 3
    hang.release()
    assert len(dagcue.settle().decisions("bad", state="launched")) == 100


def test_another_teams_launch_waits_for_no_timer_beside_hanging_posts(dagcue, airflow):
    hang = airflow.inject("hang", "POST", "/bad/dagRuns$", times=None)
    send(dagcue, "bad", 40)
    dagcue.settle(until=lambda: hang.hits)
    send(dagcue, "r")
    dagcue.settle(until=lambda: airflow.runs("etl"))


@on_sqlite
def test_a_team_with_many_hanging_dags_leaves_a_call_for_the_others(dagcue, airflow):
    for n in range(6):
        keyed(dagcue, f"bad{n}", f"bad{n}")
    hang = airflow.inject("hang", "GET", r"/bad\d/details", times=None)
    for n in range(6):
        send(dagcue, f"bad{n}")
    dagcue.settle(until=lambda: hang.hits == 3)
    send(dagcue, "r")
    dagcue.settle(until=lambda: airflow.runs("etl"))


@on_sqlite
def test_look_ups_for_the_console_that_hang_stop_no_launch(dagcue, airflow):
    hang = airflow.inject("hang", "GET", r"/shown\d/details", times=None)
    dagcue.rt.airflows["default"].describe([f"shown{n}" for n in range(8)], 0)
    dagcue.settle(until=lambda: hang.hits == 3)
    send(dagcue, "r")
    dagcue.settle(until=lambda: airflow.runs("etl"))


@on_sqlite
def test_a_dag_whose_every_call_fails_is_no_outage_and_leaves_slots_for_others(dagcue, airflow):
    airflow.inject("error_before", None, "/bad/dagRuns", times=None)
    send(dagcue, "bad", 110)
    assert standings(dagcue.settle(), "bad") == {"ready/airflow_unavailable"}
    breaker = dagcue.rt.airflows["default"].breaker
    assert (breaker.outage(dagcue.clock.now), breaker.window) == (None, breaker.max_window // 2)
    send(dagcue, "r")
    assert dagcue.settle().standing() == "launched/run_queued"
    airflow.clear_faults()
    assert len(dagcue.jump("30s").decisions("bad", state="launched")) == 99


@pytest.mark.parametrize(
    ("mishap", "path"),
    [("stays queued", "/bad/details"), ("is deleted", "/bad/dagRuns/"), ("fails", TASK_LISTING)],
)
@on_sqlite
def test_a_hanging_call_about_one_dags_run_stops_the_following_of_no_other(dagcue, airflow, mishap, path):
    send(dagcue, "bad")
    send(dagcue, "r")
    dagcue.wait("5s")
    hang = airflow.inject("hang", None, path, times=None)
    if mishap == "is deleted":
        airflow.delete_run("bad", "dagcue__bad__k0__1")
    elif mishap == "fails":
        airflow.set_state("bad", "dagcue__bad__k0__1", "failed")
    dagcue.clock.advance("31s")
    dagcue.settle(until=lambda: hang.hits)
    airflow.set_state("etl", "dagcue__r__k0__1", "success")
    reaches(dagcue, "succeeded/run_succeeded")
    assert hang.hits == 1


@on_sqlite
def test_failures_for_three_dags_in_a_row_are_an_outage(dagcue, airflow):
    for dag in "xyz":
        keyed(dagcue, dag, dag)
    airflow.inject("proxy_502", "GET", "/details", times=None)
    for dag in "xyz":
        send(dagcue, dag)
    assert dagcue.settle().rt.airflows["default"].breaker.outage(dagcue.clock.now)


def wait_on_tasks(dagcue, airflow):
    """Has a rule wait on a task of each of two upstream DAGs, and both tasks succeed."""
    for dag in ("stuck", "fine"):
        airflow.add_dag(dag, tasks=("load",))
        condition = {"name": "up", "type": "dag", "dag": dag, "task": "load"}
        dagcue.save(f"after-{dag}", team="ops", conditions=[condition])
    dagcue.wait("5s")
    for dag in ("stuck", "fine"):
        airflow.add_run(dag, "by-hand", MIDNIGHT, state="running")
        airflow.set_task(dag, "by-hand", "load", "success")


def test_an_upstream_that_fails_delays_no_other_and_is_not_lost_in_a_restart(dagcue, airflow, start):
    wait_on_tasks(dagcue, airflow)
    airflow.inject("proxy_502", "GET", "/stuck/", times=None)
    assert dagcue.wait("20s").standing(rule="after-fine") == "launched/run_queued"
    assert dagcue.decisions("after-stuck") == []
    airflow.clear_faults()
    restarted = start(teams=dagcue.settings.teams.values())
    assert restarted.wait("5s").standing(rule="after-stuck") == "launched/run_queued"


@on_sqlite
def test_an_upstream_that_hangs_delays_no_other(dagcue, airflow):
    wait_on_tasks(dagcue, airflow)
    airflow.inject("hang", "GET", "/stuck/", times=None)
    reaches(dagcue, "launched/run_queued", "after-fine")


@on_sqlite
def test_an_upstream_whose_poll_raises_is_shown_on_its_rules(dagcue, airflow, monkeypatch, logged_errors):
    wait_on_tasks(dagcue, airflow)
    raise_for(monkeypatch, poll_upstreams, "run_signal", lambda topic, *_: "stuck" in topic)
    assert dagcue.wait("5s").standing(rule="after-fine") == "launched/run_queued"
    assert any("could not poll stuck" in each for each in dagcue.get("/v1/rules/after-stuck")["warnings"])
    monkeypatch.undo()
    assert dagcue.wait("5s").standing(rule="after-stuck") == "launched/run_queued"
    assert not any("could not poll" in each for each in dagcue.get("/v1/rules/after-stuck")["warnings"])
    logged_errors.clear()


@pytest.mark.parametrize(
    ("module", "name", "is_planted"),
    [
        (admit, "_needed_facts", lambda candidate: candidate.decision.rule == "bad"),
        (launch, "send_run", lambda airflow, send, *_: send.decision.rule == "bad"),
        (launch, "apply_send_result", lambda decision, *_: decision.rule == "bad"),
    ],
    ids=["admitting", "sending", "recording"],
)
def test_a_launch_that_raises_is_set_aside_and_alerts(
    dagcue, airflow, monkeypatch, logged_errors, module, name, is_planted
):
    raise_for(monkeypatch, module, name, is_planted)
    # A poll would find the run that was made, and so end the fault.
    airflow.inject("proxy_502", "GET", "/~/dagRuns", times=None)
    send(dagcue, "bad")
    send(dagcue, "r", 3)
    assert standings(dagcue.settle(), "r") == {"launched/run_queued"}
    assert dagcue.standing(rule="bad") == "ready/internal_error"
    assert [each["kind"] for each in dagcue.jump("6m").get("/v1/alerts")["items"]] == ["blocked"]
    monkeypatch.undo()
    assert dagcue.jump("5m").standing(rule="bad") == "launched/run_queued"
    assert set(airflow.created.values()) == {1}
    logged_errors.clear()


@pytest.mark.parametrize("state", ["running", "success", "failed"])
def test_a_run_whose_change_raises_is_set_aside(dagcue, airflow, monkeypatch, logged_errors, state):
    send(dagcue, "bad")
    send(dagcue, "r")
    dagcue.settle()
    raise_for(monkeypatch, run_outcome, "apply_run", lambda decision, *_: decision.rule == "bad")
    for run in airflow.runs():
        airflow.set_state(run["dag_id"], run["dag_run_id"], state)
    assert dagcue.wait("10s").standing(rule="bad") == "launched/internal_error"
    assert dagcue.decision()["run"]["state"] == state
    monkeypatch.undo()
    assert dagcue.jump("31s").standing(rule="bad") == dagcue.standing()
    logged_errors.clear()


@pytest.mark.parametrize(
    ("tasks", "end"), [((), "failed/before_start_date"), (("a",), "succeeded/run_succeeded")]
)
def test_a_quick_success_is_not_believed_until_its_tasks_have_been_listed(dagcue, airflow, tasks, end):
    airflow.add_dag("etl", tasks=tasks)
    dagcue.save("daily", team="ops")
    airflow.inject("proxy_502", "POST", TASK_LISTING, times=None)
    dagcue.open(DAY, "daily")
    dagcue.settle()
    airflow.set_state("etl", f"dagcue__daily__{DAY}__1", "success")
    assert dagcue.wait("10s").standing(rule="daily") == "launched/airflow_unavailable"
    airflow.clear_faults()
    assert dagcue.wait("3s").standing(rule="daily") == end


@on_sqlite
def test_a_run_with_no_task_is_no_success_when_a_lost_reply_leads_to_it(dagcue, airflow):
    airflow.add_dag("etl", tasks=())
    airflow.add_run("etl", f"dagcue__daily__{DAY}__1", MIDNIGHT, state="success")
    dagcue.save("daily", team="ops")
    dagcue.jump("1h").open(DAY, "daily")
    assert dagcue.wait("35s").standing(rule="daily") == "failed/before_start_date"


def test_the_higher_priority_gets_a_freed_slot_though_its_dag_is_slower_to_read(start, airflow):
    dagcue = start({"max_queued": 1})
    for name, priority in (("first", 0), ("low", 0), ("high", 5)):
        airflow.add_dag(name)
        dagcue.save(name, name, launch={"priority": priority})
        dagcue.open(DAY, name)
        dagcue.settle()
    dagcue.wait("6s")
    hang = airflow.inject("hang", "GET", "/high/details")
    airflow.set_state("first", f"dagcue__first__{DAY}__1", "running")
    dagcue.clock.advance("2s")
    connection = dagcue.rt.airflows["default"]
    dagcue.settle(until=lambda: hang.hits and connection.fresh(("dag", "low"), dagcue.clock.now))
    dagcue.step()
    hang.release()
    assert [run["dag_id"] for run in dagcue.settle() and airflow.runs()] == ["first", "high"]
