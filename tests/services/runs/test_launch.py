"""Getting a run into Airflow exactly once, whatever goes wrong on the way."""

from datetime import UTC, datetime

import pytest

from dagcue.services.runs.launch import fail_unconfigured
from sandbox.tether import free_port
from tests.support.api import standing
from tests.support.service import NO_LIMITS, on_sqlite

DAY = "2027-03-01"
RUN = f"dagcue__r__{DAY}__1"
KEYS = {"partition": {"grain": "key"}, "conditions": [{"name": "a", "type": "event", "event": "a"}]}

both_versions = pytest.mark.parametrize("fake_airflow", ["3.3.2", "2.11.2"], indirect=True)


def opened(dagcue, day=DAY, **rule):
    dagcue.save(**rule)
    return dagcue.open(day)


def posts(airflow):
    return sum(method == "POST" and path.endswith("/dagRuns") for method, path in airflow.calls)


def send_keys(dagcue, count):
    dagcue.post("/v1/events", [{"type": "a", "id": f"k{n:03}"} for n in range(count)])


@pytest.mark.parametrize(
    "fault", ["lose_request", "lose_reply", "error_before", "error_after", "proxy_502", "proxy_404"]
)
def test_any_fault_of_the_post_ends_in_one_run(dagcue, airflow, fault):
    airflow.inject(fault, times=2)
    opened(dagcue)
    assert dagcue.wait("10s").standing() == "launched/run_queued"
    assert airflow.created == {("etl", RUN): 1}


@both_versions
def test_ten_keys_and_one_lost_reply_give_ten_runs(dagcue, airflow):
    # Airflow 2 dates each run by its clock, which stands still here, so these also collide and try again.
    airflow.inject("lose_reply")
    dagcue.save(**KEYS)
    send_keys(dagcue, 10)
    assert {standing(each) for each in dagcue.wait("5m").decisions()} == {"launched/run_queued"}
    assert list(airflow.created.values()) == [1] * 10


def test_everything_that_is_sent_is_committed_before_the_post(dagcue, airflow):
    seen = []
    airflow.on_trigger = lambda dag, body: seen.append(
        (dagcue.decision(), dagcue.act(dagcue.decision(), "cancel").status)
    )
    opened(dagcue, launch={"conf": {"n": 1}})
    dagcue.settle()
    [(decision, cancelling)] = seen
    assert (decision["state"], decision["run"]["run_id"], decision["run"]["conf"], cancelling) == (
        "ready",
        RUN,
        {"n": 1},
        409,
    )


@pytest.mark.parametrize("fault", ["hang", "hang_after"])
def test_another_replica_takes_over_from_one_that_froze_in_a_post(start, airflow, fault):
    frozen, other = start(), start()
    hang = airflow.inject(fault)
    opened(frozen)
    frozen.settle(until=lambda: hang.hits)
    assert other.wait("20s").standing() == "launched/run_queued"
    hang.release()
    history = other.decision()["history"]
    assert frozen.settle().decision()["history"] == history
    assert airflow.created == {("etl", RUN): 1}


def test_a_send_whose_lease_ran_out_in_the_queue_is_never_posted(start, airflow):
    frozen, other = start({"max_concurrent": 1}), start()
    # With no run unfinished, the follower goes idle. A poll would otherwise wait for the only connection.
    frozen.settle()
    hang = airflow.inject("hang_after")
    frozen.save(**KEYS)
    send_keys(frozen, 2)
    frozen.settle(until=lambda: hang.hits)
    assert (frozen.worker.in_flight, posts(airflow)) == (2, 1)
    other.wait("20s")
    airflow.delete_run("etl", "dagcue__r__k001__1")
    hang.release()
    frozen.settle()
    assert list(airflow.created.values()) == [1, 1]


@pytest.mark.parametrize("mishap", ["break_dag", "remove_dag", "pause"])
def test_a_run_that_was_made_is_found_though_its_dag_has_since_gone_wrong(dagcue, airflow, mishap):
    # The follower goes idle, or its first poll could find the run.
    dagcue.settle()
    airflow.inject("lose_reply")
    airflow.inject("proxy_502", "GET", RUN)
    opened(dagcue)
    assert dagcue.settle().standing() == "ready/airflow_unavailable"
    getattr(airflow, mishap)("etl")
    assert dagcue.wait("10s").decision()["state"] == "launched"
    assert posts(airflow) == 1


@both_versions
def test_two_rules_and_a_retry_share_a_dag_and_a_date(dagcue, airflow):
    airflow.auto_finish = True
    first = opened(dagcue)
    dagcue.save("other")
    dagcue.open(DAY, "other")
    dagcue.wait("5s").act(first, "retry").ok(201)
    dagcue.settle()
    dates = sorted(datetime.fromisoformat(run["logical_date"]) for run in airflow.runs())
    assert dates == [datetime(2027, 3, 1, microsecond=n, tzinfo=UTC) for n in range(3)]


@both_versions
def test_a_date_that_someone_elses_run_holds_fails_and_a_retry_goes_beside_it(dagcue, airflow):
    airflow.add_run("etl", "by-hand", datetime(2027, 3, 1, tzinfo=UTC))
    decision = opened(dagcue)
    assert dagcue.settle().standing() == "failed/logical_date_taken"
    assert dagcue.decision()["run"] is None
    dagcue.act(decision, "retry").ok()
    assert dagcue.settle().standing() == "launched/run_queued"


def test_a_proxys_404_after_a_conflict_proves_nothing(dagcue, airflow):
    airflow.add_run("etl", RUN, datetime(2027, 3, 1, tzinfo=UTC))
    airflow.inject("proxy_404", "GET", RUN)
    opened(dagcue)
    assert dagcue.wait("5s").standing() == "launched/run_queued"


@both_versions
def test_conf_that_airflow_refuses_fails_with_its_words(dagcue, airflow):
    airflow.add_dag("etl", params={"n": {"value": 1, "schema": {"type": "integer"}}})
    opened(dagcue, launch={"conf": {"n": "many"}})
    assert dagcue.settle().standing() == "failed/launch_rejected"
    assert "param n" in dagcue.message()


def test_a_date_before_the_dags_start_is_not_sent(dagcue, airflow):
    airflow.add_dag("etl", start_date=datetime(2027, 2, 1, tzinfo=UTC))
    opened(dagcue, "2027-01-31")
    assert (dagcue.settle().standing(), posts(airflow)) == ("failed/before_start_date", 0)


def test_a_success_in_which_no_task_ran_is_a_failure(dagcue, airflow):
    airflow.add_dag("etl", tasks=())
    opened(dagcue)
    dagcue.settle()
    airflow.set_state("etl", RUN, "success")
    assert dagcue.wait("5s").standing() == "failed/before_start_date"


@both_versions
@pytest.mark.parametrize(
    ("mishap", "reason", "said"),
    [
        ("pause", "dag_paused", "is paused"),
        ("break_dag", "dag_unavailable", "import error"),
        ("remove_dag", "dag_unavailable", "no longer"),
    ],
)
def test_a_dag_that_cannot_run_holds_the_decision_until_it_can(dagcue, airflow, mishap, reason, said):
    dagcue.save()
    getattr(airflow, mishap)("etl")
    dagcue.open(DAY)
    held = dagcue.wait("1m").decision()
    assert (standing(held), posts(airflow), len(held["history"])) == (f"ready/{reason}", 0, 3)
    assert said in held["reason"]["message"]
    airflow.add_dag("etl")
    assert (dagcue.wait("6s").standing(), posts(airflow)) == ("launched/run_queued", 1)


def test_a_missing_dag_holds_only_its_own_decisions(dagcue, airflow):
    opened(dagcue, dag="absent")
    dagcue.save("fine")
    dagcue.open(DAY, "fine")
    assert dagcue.settle().message() == "Airflow 'default' has no DAG absent."
    assert dagcue.standing(rule="fine") == "launched/run_queued"


def test_a_dag_that_breaks_just_before_the_post_holds_and_can_be_cancelled(dagcue, airflow):
    airflow.on_trigger = lambda dag, body: airflow.break_dag(dag)
    decision = opened(dagcue)
    assert dagcue.settle().standing() == "ready/dag_unavailable"
    assert dagcue.act(decision, "cancel").ok(200)["state"] == "cancelled"


def test_an_airflow_that_is_down_holds_everything_with_its_cause_and_then_gets_it_all(dagcue, airflow):
    dagcue.save(**KEYS)
    airflow.stop()
    send_keys(dagcue, 12)
    held = dagcue.wait("10m").decisions()
    assert {(standing(each), each["reason"]["message"]) for each in held} == {
        ("ready/airflow_unavailable", "Airflow 'default' refused the connection")
    }
    assert dagcue.act(held[0], "cancel").ok(200)["state"] == "cancelled"
    airflow.start()
    dagcue.wait("35s")
    assert list(airflow.created.values()) == [1] * 11


@pytest.mark.parametrize("change", ["expire_tokens", "rotate_key"])
def test_a_token_that_stops_working_costs_one_login_and_no_failure(dagcue, airflow, change):
    opened(dagcue, "2027-02-28")
    dagcue.settle()
    getattr(airflow, change)()
    dagcue.open(DAY)
    assert [entry["state"] for entry in dagcue.settle().decision()["history"]] == [
        "waiting",
        "ready",
        "launched",
    ]
    assert airflow.calls.count(("POST", "/auth/token")) == 2


def test_a_wrong_password_holds_and_is_not_shown(start, airflow):
    dagcue = start({"password": "not-the-password"})
    opened(dagcue)
    assert dagcue.settle().standing() == "ready/airflow_unavailable"
    assert "not-the-password" not in dagcue.message()


def test_one_dag_that_airflow_keeps_failing_on_delays_no_other(dagcue, airflow):
    airflow.add_dag("poison")
    airflow.inject("error_before", path="/poison/dagRuns$", times=1000)
    opened(dagcue, dag="poison")
    dagcue.wait("5m").save("fine")
    dagcue.open(DAY, "fine")
    assert dagcue.settle().standing(rule="fine") == "launched/run_queued"
    assert len(dagcue.decision()["history"]) == 3
    assert posts(airflow) < 20


def test_one_airflow_that_is_down_delays_no_other(start, airflow):
    dead = airflow.settings(name="dead", url=f"http://127.0.0.1:{free_port()}")
    dagcue = start(airflow={"default": airflow.settings(**NO_LIMITS), "dead": dead})
    opened(dagcue, launch={"airflow": "dead"})
    dagcue.save("fine")
    dagcue.open(DAY, "fine")
    assert (dagcue.settle().standing(), dagcue.standing(rule="fine")) == (
        "ready/airflow_unavailable",
        "launched/run_queued",
    )


def test_a_send_of_unknown_outcome_can_be_cancelled_once_no_post_can_still_arrive(dagcue, airflow):
    airflow.inject("lose_request")
    decision = opened(dagcue)
    dagcue.settle().post("/v1/rules/r/pause")
    assert dagcue.wait("10m").act(decision, "cancel").status == 409
    assert dagcue.wait("6m").act(decision, "cancel").ok()["state"] == "cancelled"
    assert airflow.runs() == []


@on_sqlite
@pytest.mark.parametrize(
    ("choice", "date"),
    [
        ("date", "2027-03-01T00:00:00Z"),
        ("start", "2027-02-28T16:00:00Z"),
        ("tick", "2027-03-01T18:00:00Z"),
        ("previous_tick", "2027-02-28T18:00:00Z"),
        ("none", None),
    ],
)
def test_each_choice_of_logical_date(dagcue, airflow, choice, date):
    rule = {"timezone": "Asia/Shanghai", "schedule": {"cron": "0 2 * * *"}, "partition": {"offset": -1}}
    dagcue.jump(dagcue.save(**rule, launch={"logical_date": choice})["next_tick_at"])
    assert [run["logical_date"] for run in airflow.runs()] == [date]


def test_a_future_logical_date_is_waited_for_here_and_not_in_airflow(dagcue, airflow):
    opened(dagcue, "2027-03-02")
    held = dagcue.settle().decision()
    assert (standing(held), held["next_check_at"]) == ("ready/logical_date_in_future", "2027-03-02T00:00:00Z")
    assert dagcue.jump("2027-03-02T00:00:00Z").standing() == "launched/run_queued"


def test_a_ready_decision_keeps_its_version_through_an_edit_and_obeys_a_pause(dagcue, airflow):
    airflow.pause("etl")
    opened(dagcue, launch={"conf": {"v": 1}})
    dagcue.settle().patch(launch={"dag": "other", "conf": {"v": 2}})
    dagcue.post("/v1/rules/r/pause")
    airflow.unpause("etl")
    assert dagcue.wait("1m").standing() == "ready/rule_paused"
    dagcue.post("/v1/rules/r/resume")
    assert dagcue.settle().decision()["rule_version"] == 1
    assert [(run["dag_id"], run["conf"]) for run in airflow.runs()] == [("etl", {"v": 1})]


def test_a_decision_for_an_airflow_that_has_left_the_file_fails(start, airflow):
    airflow.pause("etl")
    before = start()
    opened(before)
    before.settle().rt.presence.close()
    after = start(airflow={})
    fail_unconfigured(after.rt)
    assert after.standing() == "failed/not_allowed"
