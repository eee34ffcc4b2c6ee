"""What is due, for the worker's alarm clock."""

from dagcue.services.runtime.runtime import Runtime
from dagcue.store import next_due
from dagcue.store.wakeups import Work


def seconds_until_due(rt: Runtime) -> dict[Work, float]:
    with rt.db.read() as tx:
        due = next_due.next_due(tx, list(rt.airflows), list(rt.channels))
    now = rt.db.now()
    return {topic: (at - now).total_seconds() for topic, at in due.items()}
