"""One item that raises does not stop its batch."""

from functools import partial

import pytest
import sqlalchemy as sa

from dagcue.core.errors import ServiceUnavailable
from dagcue.services.runtime.batches import run_batch
from dagcue.store import calendars


def run(dagcue, names, fail):
    """Stores a calendar for each name and calls `fail` for "bad". Returns what was stored and announced."""
    announced = []

    def work(tx, items):
        for name in items:
            calendars.put(tx, name, "done")
            tx.after_commit.append(partial(announced.append, name))
            if name == "bad":
                fail(tx)

    def set_aside(tx, name):
        calendars.put(tx, f"{name}-reason", "set aside")

    run_batch(dagcue.rt, "test", 10, lambda tx, limit: names, work, set_aside)
    with dagcue.rt.db.read() as tx:
        return [name for name in ("a", "bad", "bad-reason", "z") if calendars.get(tx, name)], announced


@pytest.mark.parametrize(
    "fail",
    [lambda tx: 1 / 0, lambda tx: tx.execute(sa.text("INSERT INTO calendars (name) VALUES ('a')"))],
    ids=["python", "sql"],
)
def test_the_item_that_raises_is_undone_and_set_aside(dagcue, logged_errors, fail):
    assert run(dagcue, ["a", "bad", "z"], fail) == (["a", "bad-reason", "z"], ["a", "z"])
    assert len(logged_errors) == 1
    logged_errors.clear()


def test_an_outage_sets_nothing_aside(dagcue):
    def fail(tx):
        raise ServiceUnavailable("Down.")

    with pytest.raises(ServiceUnavailable):
        run(dagcue, ["a", "bad"], fail)
    assert run(dagcue, [], fail) == ([], [])
