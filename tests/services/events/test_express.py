"""An event that comes alone is launched by the router itself, and by the same terms as any other."""

from datetime import timedelta

import pytest

from dagcue.services.decisions.check import Checker
from dagcue.services.events import route as routing
from dagcue.store import decisions, events
from dagcue.store.database import Lock
from tests.support.service import on_postgresql
from tests.support.waiting import eventually

A = {"name": "a", "type": "event", "event": "a"}
B = {"name": "b", "type": "event", "event": "b"}


def route(dagcue):
    """The router's step, and no other."""
    return dagcue.worker.steps[0]()


def launched(airflow):
    return [run_id.removeprefix("dagcue__").removesuffix("__1") for _, run_id in airflow.created]


@pytest.fixture
def warm(dagcue, airflow):
    """It has just launched the DAG, for the key `first`, so it need not read it again."""
    dagcue.save(partition={"grain": "key"}, conditions=[A])
    dagcue.emit("a", "first")
    return dagcue.settle()


@pytest.mark.parametrize("conditions", [[A], [A, B]])
def test_the_event_that_completes_a_decision_is_launched_in_the_step_that_routes_it(
    warm, airflow, conditions
):
    warm.patch(conditions=conditions)
    for condition in conditions:
        warm.emit(condition["event"], "k")
        route(warm)
    assert eventually(lambda: launched(airflow)[1:]) == ["r__k"]
    history = warm.settle().decision("k")["history"]
    assert list(dict.fromkeys(each["state"] for each in history)) == ["waiting", "ready", "launched"]


@pytest.mark.parametrize(
    ("path", "body", "standing"),
    [
        ("/v1/airflow/default/hold", None, "ready/airflow_held"),
        ("/v1/rules/r/pause", None, "waiting/rule_paused"),
        ("/v1/rules/r", {"launch": {"max_running": 1}}, "ready/busy"),
        ("/v1/rules/r", {"launch": {"max_running": 1, "when_busy": "skip"}}, "skipped/busy"),
        ("/v1/rules/r", {"launch": {"order": "sequential"}}, "ready/busy"),
    ],
)
def test_it_is_held_by_whatever_holds_any_other(warm, airflow, path, body, standing):
    warm.send("PATCH" if body else "POST", path, body).ok()
    warm.emit("a", "k")
    route(warm)
    assert warm.standing("k") == standing
    was_ready = standing != "waiting/rule_paused"
    warm.rt.meter.flush()
    assert (
        f'dagcue_decision_changes_total{{state="ready"}} {1 + was_ready}.0'
        in warm.send("GET", "/metrics").text
    )
    warm.settle()
    assert launched(airflow) == ["r__first"]


def test_it_does_not_take_the_last_place_from_a_decision_that_was_due_before_it(warm, airflow):
    warm.patch(launch={"max_running": 2})
    warm.post("/v1/airflow/default/hold")
    warm.emit("a", "earlier")
    warm.settle().post("/v1/airflow/default/release")
    warm.emit("a", "later")
    route(warm)
    warm.settle()
    assert launched(airflow) == ["r__first", "r__earlier"]


def test_it_does_not_take_a_place_that_came_free_after_its_transaction_began(warm, airflow, clock):
    warm.patch(launch={"max_running": 2})
    warm.post("/v1/airflow/default/hold")
    warm.emit("a", "earlier")
    warm.settle().emit("a", "later")
    began = clock.now
    warm.post("/v1/airflow/default/release")
    clock.now = began
    route(warm)
    clock.advance("1s")
    warm.settle()
    assert launched(airflow) == ["r__first", "r__earlier"]


def test_it_does_not_overtake_a_backlog_that_is_still_to_be_checked(warm, airflow, clock, monkeypatch):
    monkeypatch.setattr(routing, "BATCH", 10)
    warm.patch(launch={"max_running": 2, "when_busy": "latest"})
    warm.post("/v1/events", [{"type": "a", "id": f"k{n:02}"} for n in range(11)])
    assert route(warm)
    clock.advance(timedelta(milliseconds=1))
    route(warm)
    assert warm.settle().standing("k10") == "ready/busy"
    assert launched(airflow) == ["r__first", "r__k00"]


def test_a_fault_that_follows_another_has_its_own_alert(warm, airflow):
    warm.patch(conditions=[A | {"value": "data.n", "combine": "latest"}])
    warm.emit("a", "k")
    airflow.add_dag("etl", paused=True)
    warm.wait("6m").emit("a", "other", n=1)
    warm.settle().emit("a", "k", n=1)
    alerts = warm.wait("6m").get("/v1/alerts")["items"]
    assert [each["kind"] for each in alerts[::-1] if each["partition"] == "k"][:2] == ["blocked", "recovered"]


@on_postgresql
def test_it_does_not_wait_for_the_slots_lock_while_it_holds_a_rule(warm, airflow):
    warm.emit("a", "k")
    with warm.rt.db.write(Lock.SLOTS):
        route(warm)
        assert (warm.standing("k"), warm.worker.in_flight) == ("waiting/condition_unmet", 0)
    warm.settle()
    assert launched(airflow) == ["r__first", "r__k"]


@on_postgresql
def test_a_guard_waits_for_an_event_that_another_replica_is_routing(warm):
    warm.patch(conditions=[A, B | {"otherwise": "skip"}])
    warm.emit("b", "k")
    with warm.rt.db.write() as other:
        [taken], _ = events.take_unrouted(other, 1)
        warm.emit("a", "k")
        route(warm)
        assert warm.standing("k") == "waiting/condition_unmet"
        events.put_back(other, [taken.serial])
    assert warm.settle().standing("k") == "launched/run_queued"


def test_a_fault_in_checking_does_not_keep_events_from_being_routed(warm, monkeypatch, logged_errors):
    warm.emit("a", "k")
    with monkeypatch.context() as broken:
        broken.setattr(Checker, "check", lambda *_: 1 / 0)
        route(warm)
    assert logged_errors.pop()["event"] == "express_failed"
    assert warm.standing("k") == "waiting/condition_unmet"
    assert warm.settle().standing("k") == "launched/run_queued"


def test_a_batch_that_ends_early_leaves_the_rest_unrouted_and_unjudged(warm, monkeypatch):
    monkeypatch.setattr(routing, "_MAX_MATCHES", 1)
    warm.patch(conditions=[A, B | {"otherwise": "skip"}])
    warm.post("/v1/events", [{"type": kind, "partition": "k"} for kind in "ab"])
    assert (route(warm), warm.standing("k")) == (True, "waiting/condition_unmet")
    assert warm.settle().standing("k") == "launched/run_queued"


def test_a_decision_that_is_locked_again_is_as_it_is_stored(warm):
    warm.patch(conditions=[A, B])
    warm.post("/v1/events", [{"type": "a", "partition": key} for key in ("moved", "prompted")])
    ids = [each["id"] for each in warm.settle().decisions()]
    with warm.rt.db.write() as tx:
        earlier = decisions.by_id(tx, ids)
        decisions.move_to_team(tx, "r", "other")
        decisions.prompt(tx, ids[-1:])
        assert decisions.lock_again(tx, earlier.values()) == decisions.by_id(tx, ids) != earlier
