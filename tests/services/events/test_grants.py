"""Input that a team is not granted is kept, and counts once dagcue.toml has the grant."""

from dataclasses import replace

import pytest

from dagcue.services.events import route
from dagcue.services.operations.retention import prune
from dagcue.services.rules import reindex
from dagcue.store import backlog
from tests.support.neighbours import BUSY, CALM, apply, on_event, send, values
from tests.support.service import on_sqlite

DAY = "2027-03-01"
WITHOUT = {"team": (CALM,), "grant": (CALM, replace(BUSY, events=("b",)))}


def restart(start, old, teams):
    old.close()
    return start(teams=teams)


@pytest.mark.parametrize("removed", WITHOUT)
def test_events_from_while_a_grant_was_gone_count_once_it_is_back(start, airflow, removed):
    dagcue = start(teams=(BUSY, CALM))
    conf = {"launch": {"dag": "etl", "conf": {"rows": "{{ e.value }}"}}}
    apply(dagcue, [on_event("r", rule=conf, combine="sum", value="data.rows", min=5)])
    dagcue = restart(start, dagcue.settle(), WITHOUT[removed])
    dagcue.emit("a", DAY, rows=100)
    assert dagcue.wait("1h").decisions() == []
    assert "Team busy is not granted this type" in dagcue.get("/v1/events")["items"][0]["why"]
    dagcue = restart(start, dagcue, (BUSY, CALM))
    dagcue.emit("a", DAY, rows=5)
    dagcue.settle()
    assert [run["conf"] for run in airflow.runs()] == [{"rows": 105}]


@pytest.mark.parametrize("removed", WITHOUT)
@pytest.mark.parametrize("batch", [1, 500], ids=["backlog", "new"])
def test_an_older_replica_leaves_events_for_the_newer(start, monkeypatch, removed, batch):
    monkeypatch.setattr(route, "BATCH", batch)
    older, newer = start(teams=WITHOUT[removed]), start(teams=(BUSY, CALM))
    apply(newer, [on_event("r", rule={"partition": {"grain": "key"}})])
    for n in range(10):
        newer.emit("a", f"k{n}")
        first, second = (older, newer) if n % 2 else (newer, older)
        route.Router(first.rt).route_events()
        route.Router(second.rt).route_backlog()
    assert [each["state"] for each in newer.settle().decisions()] == ["launched"] * 10


def test_an_older_replica_matches_stored_events_by_the_grants_that_the_rule_was_saved_with(
    start, monkeypatch
):
    monkeypatch.setattr(reindex, "BATCH", 5)
    older, newer = start(teams=(CALM,)), start(teams=(BUSY, CALM))
    send(newer, 20)
    apply(newer.settle(), [on_event("r")])
    older.settle()
    newer.open(DAY)
    assert values(newer.settle()) == {"r": 20}


@on_sqlite
@pytest.mark.parametrize("kind", ["rule", "dag"])
def test_an_upstream_success_counts_once_its_grant_is_back(start, airflow, kind):
    airflow.auto_finish = True
    airflow.add_dag("load")
    dagcue = start(teams=(BUSY, CALM))
    dagcue.save("load", "load", team="calm")
    dagcue.save(team="busy", conditions=[{"name": "up", "type": kind, kind: "load"}])
    dagcue = restart(start, dagcue.settle(), (CALM, replace(BUSY, dags=("etl",), upstreams=())))
    dagcue.open(DAY, "load")
    assert dagcue.wait("1m").decisions() == []
    assert restart(start, dagcue, (BUSY, CALM)).wait("1m").standing() == "succeeded/run_succeeded"


def test_what_is_never_granted_goes_with_retention(start):
    dagcue = start(teams=(BUSY, CALM))
    apply(dagcue, [on_event("r")])
    dagcue = restart(start, dagcue.settle(), (CALM,))
    dagcue.emit("a", DAY)
    held = []
    for wait in ("29d", "400d"):
        prune(dagcue.settle().jump(wait).rt)
        with dagcue.rt.db.read() as tx:
            held.append(len(backlog.queues(tx)))
    assert held == [1, 0]
