"""Tells the worker when to wake each of its loops."""

from datetime import datetime

from dagcue.services.decisions.router_backlog import granted_queues
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import next_due
from dagcue.store.wakeups import Work


def due_times(rt: Runtime) -> dict[Work, datetime]:
    """Returns when each kind of work is next due. A kind with nothing scheduled is left out."""
    with rt.db.read() as tx:
        due = next_due.next_due(tx, list(rt.airflows), list(rt.channels))
        if queues := granted_queues(tx, rt.catalog):
            due[Work.BACKLOG] = min(queues.values())
    return due


def seconds_until_due(rt: Runtime) -> dict[Work, float]:
    """Returns the seconds until each kind of work is next due, which are negative if it is overdue."""
    due, now = due_times(rt), rt.db.now()
    return {work: (at - now).total_seconds() for work, at in due.items()}
