"""Operator actions on the service as a whole: holding an Airflow, reading the audit log, and readiness."""

import sqlalchemy as sa

from dagcue.core.access import Actor
from dagcue.core.decisions.gates import held_gate
from dagcue.core.errors import NotFound, quoted, suggest
from dagcue.core.listing import Page, Paging
from dagcue.services.decisions.transitions import open_gates
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, audit
from dagcue.store.airflows import AirflowState
from dagcue.store.audit import Record
from dagcue.store.database import Lock


def set_held(rt: Runtime, actor: Actor, name: str, held: bool) -> AirflowState:
    """Puts an Airflow on hold or releases it, and returns its state. A repeated request changes nothing."""
    if name not in rt.airflows:
        raise NotFound(f"There is no Airflow {quoted(name)}. {suggest(name, rt.airflows)}")
    with rt.db.write(Lock.SLOTS) as tx:
        if held != airflows.get_state(tx, name).held:
            airflows.update(tx, name, held_by=actor.name if held else None, held_at=tx.now if held else None)
            action = f"airflow.{'held' if held else 'released'}"
            audit.record(tx, actor, action, name, before={"held": not held}, after={"held": held})
            open_gates(tx, [held_gate(name)])
        return airflows.get_state(tx, name)


def list_audit(rt: Runtime, actor: Actor, equal: dict[str, str], paging: Paging) -> Page[Record]:
    """Returns a page of the audit entries that the actor may see. `equal` gives column values to match."""
    with rt.db.read() as tx:
        return audit.listing(tx, equal, actor.scope, paging)


def check_ready(rt: Runtime) -> None:
    """Raises unless the database can be read.

    Airflow and the sources are not tried, because events and rules must be accepted while those are down.
    """
    with rt.db.read() as tx:
        tx.execute(sa.select(airflows.airflows.c.name).limit(1)).all()
