"""`transitions.save` is the last guard on a decision's state, whichever way a change was made."""

import pytest

from dagcue.core.states import IllegalTransition, Reason, State
from dagcue.services.decisions import transitions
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
