"""`transitions.save` is the last guard on a decision's state, whichever way a change was made."""

import re
import traceback
from collections import Counter
from pathlib import Path

import pytest
import sqlalchemy as sa

from dagcue.core.access import Team
from dagcue.core.states import IllegalTransition, Reason, State
from dagcue.services.decisions import transitions
from dagcue.services.decisions.transitions import give_to_team, reconsider
from dagcue.services.operations.retention import prune
from dagcue.store import decisions


@pytest.fixture
def ids(dagcue):
    """The ids of two decisions that are waiting for an event."""
    dagcue.save(conditions=[{"name": "a", "type": "event", "event": "a"}])
    opened = [dagcue.open(day)["id"] for day in ("2027-02-01", "2027-02-02")]
    dagcue.settle()
    return opened


@pytest.mark.parametrize(
    ("state", "reason", "message"),
    [
        (State.SUCCEEDED, Reason.RUN_SUCCEEDED, "cannot go from waiting to succeeded"),
        (State.EXPIRED, Reason.RUN_FAILED, "cannot be expired for the reason run_failed"),
        (State.WAITING, Reason.BUSY, "cannot be waiting for the reason busy"),
    ],
)
def test_an_illegal_change_is_refused_and_none_of_its_batch_is_stored(dagcue, ids, state, reason, message):
    # The exception is caught inside the transaction, which then commits, so no rollback can hide a write.
    with dagcue.rt.db.write() as tx:
        before = decisions.by_id(tx, ids, lock=True)
        first, second = before.values()
        legal = first.move_to(State.EXPIRED, Reason.TIMEOUT, "Timed out.", tx.now)
        illegal = second.but(state=state, reason=reason)
        with pytest.raises(IllegalTransition, match=message):
            transitions.save(dagcue.rt, tx, [(first, legal), (second, illegal)])

    with dagcue.rt.db.read() as tx:
        assert decisions.by_id(tx, ids) == before
    assert dagcue.get("/v1/alerts")["items"] == []


def test_every_write_of_a_decision_is_made_from_transitions(dagcue, airflow):
    writers = Counter()

    @sa.event.listens_for(dagcue.rt.db.engine, "before_cursor_execute")
    def note_writer(connection, cursor, statement, *_):
        if re.match(r"(UPDATE|INSERT INTO|DELETE FROM) decisions\b", statement):
            callers = [frame for frame in traceback.extract_stack() if "/dagcue/services/" in frame.filename]
            writers[Path(callers[-1].filename).name, callers[-1].name] += 1

    dagcue.save(conditions=[{"name": "a", "type": "event", "event": "a"}], launch={"max_running": 1})
    dagcue.open("2027-02-01")
    for day in ("2027-02-01", "2027-02-02", "2027-02-03"):
        dagcue.emit("a", day)
    dagcue.settle().patch(description="edited")
    airflow.auto_finish = True
    dagcue.wait("1m").jump("100d")
    prune(dagcue.rt)
    functions = ("open_all", "save", "check_now", "reconsider", "open_barriers", "_advance_queues", "prune")
    assert writers.keys() == {("transitions.py", name) for name in functions}


def test_giving_the_head_of_a_queue_to_another_team_strands_neither_queue(start, airflow):
    dagcue = start(teams=[Team(name, dags=("*",), max_running=1) for name in ("sales", "ops")])
    for rule, day in (("running", "2027-02-01"), ("head", "2027-02-02"), ("rest", "2027-02-03")):
        dagcue.save(rule, team="sales")
        dagcue.open(day, rule)
    head = dagcue.settle().decision(rule="head")["id"]
    with dagcue.rt.db.write() as tx:
        give_to_team(tx, [head], "ops")
        reconsider(tx, [head, dagcue.decision(rule="running")["id"]])
    assert dagcue.settle().standing(rule="head") == "launched/run_queued"
    airflow.auto_finish = True
    assert dagcue.wait("10s").standing(rule="rest") == "succeeded/run_succeeded"
