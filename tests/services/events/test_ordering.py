"""Events that came first count first, however routing and checking interleave."""

import pytest

from dagcue.services.decisions import transitions
from dagcue.services.events import round as round_
from dagcue.store import decisions, events
from tests.support.service import on_postgresql

A = {"name": "a", "type": "event", "event": "a"}
B = {"name": "b", "type": "event", "event": "b"}


def launched(airflow):
    return [run_id.removeprefix("dagcue__").removesuffix("__1") for _, run_id in airflow.created]


@pytest.fixture
def warm(dagcue, airflow):
    """A dagcue that has just launched the DAG for the key `first`, and so has the DAG's state cached."""
    dagcue.save(partition={"grain": "key"}, conditions=[A])
    dagcue.emit("a", "first")
    return dagcue.settle()


def test_a_new_event_does_not_take_the_last_slot_from_a_decision_that_was_due_before_it(warm, airflow):
    warm.patch(launch={"max_running": 2})
    warm.post("/v1/airflow/default/hold")
    warm.emit("a", "earlier")
    warm.settle().post("/v1/airflow/default/release")
    warm.emit("a", "later")
    warm.settle()
    assert launched(airflow) == ["r__first", "r__earlier"]


def test_a_fault_that_follows_another_has_its_own_alert(warm, airflow):
    warm.patch(conditions=[A | {"value": "data.n", "combine": "latest"}])
    warm.emit("a", "k")
    airflow.add_dag("etl", paused=True)
    warm.wait("6m").emit("a", "other", n=1)
    warm.settle().emit("a", "k", n=1)
    alerts = warm.wait("6m").get("/v1/alerts")["items"]
    assert [each["kind"] for each in alerts[::-1] if each["partition"] == "k"][:2] == ["blocked", "recovered"]


@on_postgresql
def test_a_guard_waits_for_an_event_that_another_replica_is_routing(warm):
    warm.patch(conditions=[A, B | {"otherwise": "skip"}])
    warm.emit("b", "k")
    with warm.rt.db.write() as other:
        assert events.claim(other, [each.serial for each in events.unrouted(other, 1)])
        warm.emit("a", "k")
        warm.step()
        assert warm.standing("k") == "waiting/condition_unmet"
        other.connection.rollback()
    assert warm.settle().standing("k") == "launched/run_queued"


def test_a_guard_waits_for_an_event_that_a_round_has_left_in_the_backlog(warm, monkeypatch):
    monkeypatch.setattr(round_, "MAX_DECISIONS", 1)
    warm.patch(conditions=[A, B | {"min": 2, "otherwise": "skip"}])
    warm.post("/v1/events", [{"type": kind, "id": n, "partition": "k"} for n, kind in enumerate("abb")])
    warm.clock.advance("1s")
    assert (any(warm.step()), warm.standing("k")) == (True, "waiting/condition_unmet")
    assert warm.settle().standing("k") == "launched/run_queued"


def test_a_decision_that_is_locked_again_is_as_it_is_stored(warm):
    warm.patch(conditions=[A, B])
    warm.post("/v1/events", [{"type": "a", "partition": key} for key in ("moved", "prompted")])
    ids = [each["id"] for each in warm.settle().decisions()]
    with warm.rt.db.write() as tx:
        earlier = decisions.by_id(tx, ids)
        transitions.give_to_team(tx, ids, "other")
        transitions.check_now(tx, ids[-1:])
        assert decisions.lock_again(tx, earlier.values()) == decisions.by_id(tx, ids) != earlier
