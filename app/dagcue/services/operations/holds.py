"""Operator actions on the service as a whole: holding an Airflow, reading the audit log, and readiness."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from dagcue.core.access import DAGCUE, Actor, matches_any
from dagcue.core.decisions.barriers import held_barrier
from dagcue.core.errors import NotFound, quoted, suggest
from dagcue.core.listing import Page, Paging
from dagcue.core.time.stop_log import HOLD_LOG, LogEntry
from dagcue.core.time.stop_requests import EndStops, NewStop, apply_request
from dagcue.core.time.stops import Stop, Stops, StopView
from dagcue.services.decisions.transitions import open_barriers
from dagcue.services.rules.pauses import reconsider_rules
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, audit, pauses
from dagcue.store.airflows import AirflowState
from dagcue.store.audit import Record
from dagcue.store.database import Lock, Transaction
from dagcue.store.wakeups import Work


@dataclass(frozen=True)
class HoldView:
    """An Airflow's holds at one moment."""

    name: str
    # Those in force, as one.
    current: Stop | None
    holds: list[StopView]


def get_holds(rt: Runtime, actor: Actor, name: str) -> HoldView:
    _require_airflow(rt, actor, name)
    with rt.db.read() as tx:
        return _view(name, airflows.get_state(tx, name).stops, tx.now)


def change_holds(rt: Runtime, actor: Actor, name: str, asked: NewStop | EndStops) -> HoldView:
    """Adds a hold to an Airflow, or ends some of its holds. A repeated request changes nothing."""
    _require_airflow(rt, actor, name)
    with rt.db.write(Lock.SLOTS) as tx:
        request = asked.resolve(actor.name, tx.now) if isinstance(asked, NewStop) else asked
        before = airflows.get_state(tx, name).stops
        after = apply_request(before, request, tx.now)
        if after.unfinished(tx.now) != before.unfinished(tx.now):
            _store(tx, name, before, after)
            _audit(tx, actor, name, HOLD_LOG.of_request(before, after, tx.now))
        return _view(name, after, tx.now)


def record_holds(rt: Runtime) -> bool:
    """Records the holds that have begun or ended by themselves. Returns whether there were any."""
    with rt.db.read() as tx:
        if not _with_record_due(tx):
            return False
    with rt.db.write(Lock.SLOTS) as tx:
        for each in _with_record_due(tx):
            _store(tx, each.name, each.stops, each.stops.recorded(tx.now))
    return True


def rewind_holds(rt: Runtime) -> None:
    """Corrects every Airflow's holds after the clock has been set back."""
    with rt.db.write(Lock.SLOTS) as tx:
        for each in airflows.all_states(tx):
            if (rewound := each.stops.rewound(tx.now)) != each.stops:
                _store(tx, each.name, each.stops, rewound)


def _with_record_due(tx: Transaction) -> list[AirflowState]:
    return [each for each in airflows.all_states(tx) if each.stops_due_at and each.stops_due_at <= tx.now]


def _store(tx: Transaction, name: str, before: Stops, after: Stops) -> None:
    """Stores changed holds, audits what time has done to them, and wakes the decisions that they held."""
    _audit(tx, DAGCUE, name, HOLD_LOG.of_time(before, tx.now))
    airflows.set_stops(tx, name, after)
    open_barriers(tx, [held_barrier(name)])
    if after.current(tx.now):
        # Only the head of a queue is woken, and the rest would go on naming an earlier end or reason.
        reconsider_rules(tx, pauses.rules_at_barrier(tx, held_barrier(name)))
    if after.due_at:
        tx.wake(Work.OPEN, after.due_at)


def _audit(tx: Transaction, actor: Actor, name: str, entries: Iterable[LogEntry]) -> None:
    audit.record_all(
        tx, actor, [audit.Entry(each.action, name, None, each.before, each.after) for each in entries]
    )


def _view(name: str, stops: Stops, now: datetime) -> HoldView:
    return HoldView(name, stops.current(now), stops.listed(now))


def _require_airflow(rt: Runtime, actor: Actor, name: str) -> None:
    granted = rt.catalog.granted(actor, "airflow")
    known = [each for each in rt.airflows if matches_any(each, granted)]
    if name not in known:
        raise NotFound(f"There is no Airflow {quoted(name)}. {suggest(name, known)}")


def list_audit(rt: Runtime, actor: Actor, equal: dict[str, str], paging: Paging) -> Page[Record]:
    """Returns a page of the audit entries that the actor may see. `equal` gives column values to match."""
    with rt.db.read() as tx:
        return audit.listing(tx, equal, actor.scope, paging)


def check_ready(rt: Runtime) -> None:
    """Raises unless the database can be read, and has a schema that this process knows.

    Airflow and the sources are not tried, because events and rules must be accepted while those are down.
    """
    rt.db.check_schema()
    with rt.db.read() as tx:
        tx.execute(sa.select(airflows.airflows.c.name).limit(1)).all()
