"""Following runs to their end, and what people do with decisions."""

import pytest

from tests.support.api import standing

DAY = "2027-03-01"
RUN = f"dagcue__r__{DAY}__1"
A = {"name": "a", "type": "event", "event": "a"}


def launched(dagcue, **rule):
    dagcue.save(**rule)
    dagcue.open(DAY)
    return dagcue.settle().decision()


def end(dagcue, airflow, state, attempt=1):
    airflow.set_state("etl", f"dagcue__r__{DAY}__{attempt}", state)
    return dagcue.wait("20s")


@pytest.mark.parametrize("fake_airflow", ["3.3.2", "2.11.2"], indirect=True)
def test_a_failed_run_that_is_cleared_and_succeeds_is_followed_all_the_way(dagcue, airflow):
    launched(dagcue)
    assert end(dagcue, airflow, "running").standing() == "launched/run_running"
    assert end(dagcue, airflow, "failed").standing() == "failed/run_failed"
    dagcue.wait("2d")
    airflow.clear("etl", RUN)
    assert dagcue.wait("20s").message().startswith("The run was cleared in Airflow.")
    assert end(dagcue, airflow, "success").standing() == "succeeded/run_succeeded"
    assert end(dagcue, airflow, "failed").standing() == "failed/run_failed"


def test_after_three_days_a_run_is_left_alone_and_airflow_is_not_called(dagcue, airflow):
    launched(dagcue)
    end(dagcue, airflow, "success").wait("3d1m")
    airflow.calls.clear()
    airflow.clear("etl", RUN)
    assert (dagcue.wait("1h").standing(), airflow.calls) == ("succeeded/run_succeeded", [])


def test_a_run_that_ends_while_dagcue_is_down_is_found_afterwards(start, airflow, clock):
    launched(start())
    airflow.set_state("etl", RUN, "success")
    clock.advance("5d")
    assert start().settle().standing() == "succeeded/run_succeeded"


def test_calls_grow_with_pages_not_with_runs(dagcue, airflow):
    airflow.add_dag("etl", max_active_runs=1000)
    dagcue.save(partition={"grain": "key"}, conditions=[A])
    dagcue.post("/v1/events", [{"type": "a", "id": n} for n in range(250)])
    dagcue.wait("10s")
    airflow.calls.clear()
    airflow.auto_finish = True
    assert {each["state"] for each in dagcue.jump("2s").decisions()} == {"succeeded"}
    assert len(airflow.calls) <= 4


def test_a_run_is_deleted_only_by_its_own_get_and_is_never_sent_again(dagcue, airflow):
    launched(dagcue)
    airflow.delete_run("etl", RUN)
    airflow.inject("proxy_404", "GET", RUN, times=1000)
    assert dagcue.wait("2m").decision()["state"] == "launched"
    airflow.clear_faults()
    assert dagcue.wait("1m").standing() == "failed/run_deleted"
    assert airflow.created == {("etl", RUN): 1}


def test_a_redelivery_launches_nothing_and_a_retry_sent_twice_is_one_attempt(dagcue, airflow):
    dagcue.save(conditions=[A])
    dagcue.emit("a", DAY, id="1")
    first = end(dagcue.settle(), airflow, "failed").decision()
    dagcue.emit("a", DAY, id="1")
    assert len(dagcue.settle().decisions()) == 1
    second = dagcue.act(first, "retry").ok(201)
    assert dagcue.settle().act(first, "retry").ok(200)["id"] == second["id"]
    assert [run["dag_run_id"] for run in airflow.runs()] == [RUN, f"dagcue__r__{DAY}__2"]
    assert dagcue.act(second, "retry").status == 409


def test_retries_open_new_attempts_after_the_delay_until_they_are_used_up(dagcue, airflow):
    launched(dagcue, launch={"retries": 2, "retry_delay": "10m"})
    assert end(dagcue, airflow, "failed").message() == "etl failed. Retry 1 of 2 follows in 10m."
    assert len(dagcue.wait("9m").decisions()) == 1
    end(dagcue.wait("1m"), airflow, "failed", 2).wait("10m")
    end(dagcue, airflow, "failed", 3).wait("1h")
    assert [each["opened_by"] for each in dagcue.decisions()] == ["manual", "retries", "retries"]


@pytest.mark.parametrize("mend", ["clear", "mark", "cancel"])
def test_no_retry_follows_a_run_that_someone_has_dealt_with(dagcue, airflow, mend):
    decision = launched(dagcue, launch={"retries": 1})
    end(dagcue, airflow, "failed")
    if mend == "clear":
        airflow.clear("etl", RUN)
    elif mend == "mark":
        airflow.set_state("etl", RUN, "success")
    else:
        assert dagcue.act(decision, "cancel").ok()["state"] == "failed"
    assert len(dagcue.wait("10m").decisions()) == 1


def test_opening_by_hand_twice_gives_the_same_decision_in_any_spelling(dagcue):
    dagcue.save(conditions=[A])
    first = dagcue.send("POST", "/v1/rules/r/decisions", {"partition": "2027/3/1"}).ok(201)
    again = dagcue.send("POST", "/v1/rules/r/decisions", {"partition": 20270301}).ok(200)
    assert (again["id"], again["partition"]) == (first["id"], DAY)
    assert dagcue.decision("1 March 2027")["id"] == first["id"]
    assert (
        "03/01/2027"
        in dagcue.send("POST", "/v1/rules/r/decisions", {"partition": "03/01/2027"}).errors["partition"]
    )


def test_force_waives_the_conditions_and_says_who_did(dagcue, airflow):
    waiting = launched(dagcue, conditions=[A])
    forced = dagcue.act(waiting, "force").ok()
    assert (forced["state"], forced["missing"], forced["forced"]) == ("ready", ["a"], True)
    assert "Forced by admin." in [entry["message"] for entry in forced["history"]]
    end(dagcue.settle(), airflow, "success").act(waiting, "force").ok()
    assert (len(dagcue.settle().decisions()), len(airflow.runs())) == (1, 1)


def test_forcing_a_skipped_decision_opens_one_attempt_with_the_values_that_were_read(
    dagcue, warehouse, airflow
):
    warehouse.load(DAY, 3)
    rows = {
        "name": "rows",
        "type": "row_count",
        "source": "warehouse",
        "table": "orders",
        "min": 9,
        "otherwise": "skip",
    }
    skipped = launched(dagcue, conditions=[rows], launch={"conf": {"n": "{{ rows.value }}"}})
    assert dagcue.act(skipped, "force").ok()["id"] == dagcue.act(skipped, "force").ok()["id"]
    dagcue.settle()
    assert [(run["dag_run_id"][-1], run["conf"]) for run in airflow.runs()] == [("2", {"n": 3})]


def test_a_cancelled_decision_is_not_revived_by_its_event(dagcue, airflow):
    decision = launched(dagcue, conditions=[A], corrections={"action": "rerun"})
    assert standing(dagcue.act(decision, "cancel").ok()) == "cancelled/cancelled"
    dagcue.emit("a", DAY)
    assert (len(dagcue.settle().decisions()), airflow.runs()) == (1, [])


def test_cancelling_a_launched_decision_stops_its_run_and_its_retries(dagcue, airflow):
    cancelled = dagcue.act(launched(dagcue, launch={"retries": 3}), "cancel").ok(200)
    assert (cancelled["state"], airflow.runs()[0]["state"]) == ("cancelled", "failed")
    assert [each["state"] for each in dagcue.wait("1h").decisions()] == ["cancelled"]


def test_cancelling_never_overwrites_a_run_that_has_ended(dagcue, airflow):
    decision = launched(dagcue)
    airflow.set_state("etl", RUN, "success")
    assert dagcue.act(decision, "cancel").status == 409
    assert (dagcue.standing(), airflow.runs()[0]["state"]) == ("succeeded/run_succeeded", "success")


def test_a_cancel_that_airflow_cannot_be_asked_for_changes_nothing(dagcue, airflow):
    decision = launched(dagcue)
    airflow.stop()
    assert dagcue.act(decision, "cancel").status == 503
    airflow.start()
    assert dagcue.wait("1m").standing() == "launched/run_queued"


def test_a_cancel_that_is_cut_off_half_way_is_finished_by_the_worker(dagcue, airflow):
    airflow.inject("proxy_502", "PATCH", RUN)
    dagcue.act(launched(dagcue), "cancel").ok(202)
    assert (dagcue.wait("5s").standing(), airflow.runs()[0]["state"]) == ("cancelled/cancelled", "failed")


def test_decisions_are_listed_by_state(dagcue):
    dagcue.save(conditions=[A])
    for day in ("2027-02-01", "2027-02-02", "2027-02-03"):
        last = dagcue.open(day)
    dagcue.emit("a", "2027-02-01")
    dagcue.settle().act(last, "cancel").ok()
    assert [each["partition"] for each in dagcue.decisions(state="launched,cancelled")] == [
        "2027-02-01",
        "2027-02-03",
    ]
    assert "not one of" in dagcue.send("GET", "/v1/decisions", state="done").errors["state"]
