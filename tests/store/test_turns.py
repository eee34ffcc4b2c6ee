"""Finding the groups that share a queue."""

import sqlalchemy as sa

from dagcue.store.events import events
from dagcue.store.turns import distinct_values


def test_each_value_among_the_matching_rows_is_found_once(dagcue):
    dagcue.emit("routed")
    dagcue.settle()
    for event_type in ("b", "a", "b", "c"):
        dagcue.emit(event_type)
    found = distinct_values(events.c.type, events.c.routed_at.is_(None))
    with dagcue.rt.db.read() as tx:
        assert list(tx.execute(sa.select(found.c.value)).scalars()) == ["a", "b", "c", None]
