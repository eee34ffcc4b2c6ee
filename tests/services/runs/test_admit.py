"""What holds a ready decision back: the rule's own limits, and back-pressure for Airflow's sake."""

from datetime import timedelta

import pytest

from dagcue.core.access import Team
from dagcue.core.time.duration import parse_duration
from dagcue.gateways.airflow.circuit_breaker import CircuitBreaker
from dagcue.gateways.airflow.connection import HEALTH
from tests.support.api import standing
from tests.support.service import NO_LIMITS, on_sqlite
from tests.support.waiting import eventually


def keyed(dagcue, name="r", dag="etl", team=None, **launch):
    conditions = [{"name": "a", "type": "event", "event": name}]
    dagcue.save(name, dag, team=team, partition={"grain": "key"}, conditions=conditions, launch=launch)


def send(dagcue, *keys, to="r"):
    dagcue.post("/v1/events", [{"type": to, "id": key} for key in keys])
    return dagcue.settle()


def sent(airflow):
    return [run["dag_run_id"].split("__")[2] for run in airflow.runs()]


def finish(dagcue, airflow, state="success"):
    """Ends the oldest unfinished run, and lets dagcue see it."""
    run = next(run for run in airflow.runs() if run["state"] in ("queued", "running"))
    airflow.set_state(run["dag_id"], run["dag_run_id"], state)
    dagcue.wait("2s")


def team(name, **limits):
    return Team(name, dags=("*",), events=("*",), **limits)


def test_keys_that_come_during_a_run_all_launch_afterwards_in_order(dagcue, airflow):
    keyed(dagcue, max_running=1)
    send(dagcue, "first")
    send(dagcue, "z", "m", "a")
    assert dagcue.standing("m") == "ready/busy"
    assert dagcue.message("m") == "The rule has 1 unfinished run, which is its max_running."
    for count in (2, 3, 4):
        finish(dagcue, airflow)
        assert sent(airflow) == ["first", "z", "m", "a"][:count]


def test_cancelling_the_first_of_a_queue_strands_none_of_the_rest(dagcue, airflow):
    keyed(dagcue, max_running=1)
    send(dagcue, *"abcdef")
    for key in "bcd":
        dagcue.act(dagcue.decision(key), "cancel").ok()
    finish(dagcue, airflow)
    finish(dagcue, airflow)
    assert sent(airflow) == ["a", "e", "f"]


def test_when_busy_skip_drops_what_comes_during_a_run(dagcue, airflow):
    keyed(dagcue, max_running=1, when_busy="skip")
    send(dagcue, "a", "b")
    finish(dagcue, airflow)
    send(dagcue, "c")
    assert (sent(airflow), dagcue.standing("b")) == (["a", "c"], "skipped/busy")


def test_when_busy_latest_keeps_only_the_newest(dagcue, airflow):
    keyed(dagcue, max_running=1, when_busy="latest")
    for key in "abcd":
        send(dagcue, key)
    finish(dagcue, airflow)
    assert sent(airflow) == ["a", "d"]
    assert [dagcue.standing(key) for key in "bc"] == ["skipped/superseded"] * 2


def test_a_dags_own_limit_holds_over_all_its_rules_and_priority_goes_first(dagcue, airflow):
    airflow.add_dag("etl", max_active_runs=1)
    keyed(dagcue, "low")
    keyed(dagcue, "high", priority=5)
    send(dagcue, "l1", "l2", to="low")
    send(dagcue, "h1", to="high")
    assert dagcue.message("h1", "high") == "etl has 1 unfinished run, which is its max_active_runs."
    finish(dagcue, airflow)
    finish(dagcue, airflow)
    assert sent(airflow) == ["l1", "h1", "l2"]


def test_a_raised_limit_is_noticed_with_no_run_ending(dagcue, airflow):
    airflow.add_dag("etl", max_active_runs=1)
    keyed(dagcue)
    send(dagcue, *"abcdefgh")
    airflow.add_dag("etl", max_active_runs=6)
    dagcue.wait("31s")
    assert sorted(sent(airflow)) == list("abcdef")


def test_sequential_waits_for_every_earlier_partition_until_it_is_settled(dagcue, airflow):
    dagcue.save(conditions=[{"name": "a", "type": "event", "event": "a"}], launch={"order": "sequential"})
    dagcue.open("2027-02-01")
    for day in (3, 2):
        dagcue.emit("a", f"2027-02-0{day}")
    assert dagcue.settle().message("2027-02-03") == "Runs go in order, and 2027-02-01 is waiting."
    dagcue.act(dagcue.decision("2027-02-01"), "cancel").ok()
    finish(dagcue.settle(), airflow, "failed")
    assert dagcue.wait("1h").message("2027-02-03") == "Runs go in order, and 2027-02-02 is failed."
    dagcue.act(dagcue.decision("2027-02-02"), "retry").ok()
    finish(dagcue.settle(), airflow)
    assert sent(airflow) == ["2027-02-02", "2027-02-02", "2027-02-03"]


def test_not_while_holds_for_a_run_whoever_started_it(dagcue, airflow):
    airflow.add_run("vacuum_orders", "manual__by__hand", state="running")
    keyed(dagcue, not_while=["vacuum_*"])
    assert send(dagcue, "a").message() == "vacuum_orders has an active run (not_while)."
    finish(dagcue, airflow)
    assert dagcue.wait("5s").standing() == "launched/run_queued"


def test_two_rules_that_exclude_each_other_never_go_together(dagcue, airflow):
    airflow.add_dag("other")
    keyed(dagcue, "a", not_while=["other"])
    keyed(dagcue, "b", "other", not_while=["etl"])
    dagcue.post("/v1/events", [{"type": "a"}, {"type": "b"}])
    dagcue.wait("1m")
    assert len(airflow.runs()) == 1
    finish(dagcue, airflow)
    dagcue.wait("5s")
    assert len(airflow.runs()) == 2


def test_a_full_pool_holds_until_it_has_a_slot(dagcue, airflow):
    airflow.set_pool("warehouse", 4, open_slots=0)
    keyed(dagcue, pool="warehouse")
    assert (send(dagcue, "a").standing(), dagcue.message()) == (
        "ready/capacity",
        "The pool warehouse has no free slot.",
    )
    airflow.set_pool("warehouse", 4, open_slots=1)
    assert dagcue.wait("5s").standing() == "launched/run_queued"


def test_max_queued_counts_queued_runs_over_all_replicas(start, airflow):
    one, other = start({"max_queued": 3}), start({"max_queued": 3})
    keyed(one)
    send(one, "a", "b")
    send(other, "c", "d", "e")
    assert one.message("d") == "Airflow 'default' has 3 queued runs, which is max_queued."
    finish(one, airflow, "running")
    assert len(airflow.runs()) == 4


def test_the_runs_of_a_dag_that_was_paused_do_not_use_up_max_queued(start, airflow):
    dagcue = start({"max_queued": 2})
    airflow.add_dag("other")
    keyed(dagcue)
    keyed(dagcue, "other", "other")
    send(dagcue, "a", "b")
    airflow.pause("etl")
    send(dagcue, "c", to="other").wait("1m")
    assert (dagcue.standing("a"), dagcue.standing("c", "other")) == (
        "launched/dag_paused",
        "launched/run_queued",
    )


def test_a_teams_limit_holds_over_its_rules_and_not_other_teams(start, airflow):
    dagcue = start(teams=[team("sales", max_running=2), team("ops")])
    for name, owner in (("a", "sales"), ("b", "sales"), ("c", "ops")):
        keyed(dagcue, name, team=owner)
        send(dagcue, f"{name}1", f"{name}2", to=name)
    assert sorted(sent(airflow)) == ["a1", "a2", "c1", "c2"]
    assert dagcue.message("b1", "b") == "Team sales has 2 unfinished runs, which is its max_running."


def test_scarce_capacity_rotates_between_teams_whatever_their_priorities(start, airflow):
    dagcue = start({"max_queued": 1}, teams=[team(name) for name in "abc"])
    for name, priority in (("a", 1000), ("b", 0), ("c", 0)):
        keyed(dagcue, name, team=name, priority=priority)
        send(dagcue, *(f"{name}{n}" for n in range(4)), to=name)
    for _ in range(8):
        finish(dagcue, airflow)
    assert [key[0] for key in sent(airflow)] in (list("abcabcabc"), list("acbacbacb"))


def test_the_rate_holds_over_all_replicas_and_is_named(start, airflow, clock):
    airflow.add_dag("etl", max_active_runs=1000)
    one, other = start({"max_per_second": 10}), start({"max_per_second": 10})
    keyed(one)
    send(one, *(f"k{n:02}" for n in range(50)))
    assert one.message("k49") == "Airflow 'default' gets 10 launches a second (max_per_second)."
    for _ in range(3):
        one.wait(timedelta(seconds=0.5))
        other.wait(timedelta(seconds=0.5))
    assert 30 <= len(airflow.runs()) <= 32


@on_sqlite
def test_an_airflow_that_limits_its_calls_gets_two_hundred_runs_once_each(replicas, fake_airflow):
    fake_airflow.add_dag("etl", max_active_runs=1000)
    fake_airflow.calls_per_second = 50
    dagcue = replicas(airflow={"default": fake_airflow.settings(**NO_LIMITS)}).run()
    keyed(dagcue)
    dagcue.post("/v1/events", [{"type": "r", "id": n} for n in range(200)])
    eventually(lambda: len(fake_airflow.created) == 200, timeout=120)
    assert set(fake_airflow.created.values()) == {1}
    assert fake_airflow.throttled < 100


def test_an_unhealthy_scheduler_slows_launches_until_it_is_well(dagcue, airflow):
    airflow.add_dag("etl", max_active_runs=1000)
    airflow.set_health("scheduler", "unhealthy")
    keyed(dagcue)
    send(dagcue, "first")
    eventually(lambda: dagcue.rt.airflows["default"].cached(HEALTH))
    send(dagcue, *(f"k{n:02}" for n in range(60))).wait("5s")
    assert len(airflow.runs()) <= 8
    assert "its scheduler is unhealthy" in dagcue.message("k59")
    airflow.set_health("scheduler", "healthy")
    dagcue.wait("20s")
    assert len(airflow.runs()) == 61


def test_a_hold_keeps_launches_back_on_every_replica_until_it_is_released(start, airflow):
    one, other = start(), start()
    keyed(one)
    assert one.post("/v1/airflow/default/hold")["held"] is True
    assert {standing(each) for each in send(other, *"abcde").wait("5m").decisions()} == {"ready/airflow_held"}
    assert not any(path.endswith("/dagRuns") for _, path in airflow.calls)
    one.post("/v1/airflow/default/release")
    other.settle()
    assert sorted(sent(airflow)) == list("abcde")


@pytest.mark.parametrize("took", ["1s", "6s"])
def test_slow_answers_narrow_the_window_and_quick_ones_widen_it(took, clock):
    pressure = CircuitBreaker(32, timedelta(seconds=20))
    pressure.window = 8
    pressure.report("a run", object(), clock.now, clock.now + parse_duration(took))
    assert pressure.window == {"1s": 9, "6s": 4}[took]
