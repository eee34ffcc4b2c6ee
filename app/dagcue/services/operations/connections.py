"""Judges each connection by a probe and by what the real calls to it have found, in any process."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy.exc import SQLAlchemyError

from dagcue.core.access import Actor
from dagcue.core.errors import ServiceUnavailable
from dagcue.core.outcomes import Outcomes, Watched
from dagcue.core.time.stops import Stops, StopView
from dagcue.services.operations.health import Connection, check_connections
from dagcue.services.queues.status import QueueStatus, may_read_dead_letters, queue_statuses
from dagcue.services.runtime.runtime import Runtime
from dagcue.services.views.loops import WorkerStatus, worker_status
from dagcue.services.views.troubles import AIRFLOW_FAILING_FOR
from dagcue.store import airflows, recent_outcomes
from dagcue.store.database import Transaction

# After this long with no read, nobody knows whether a source that failed its last one still would.
_SOURCE_FAILING_FOR = timedelta(minutes=30)


class Health(StrEnum):
    WORKING = "working"
    # The probe failed.
    BROKEN = "broken"
    # The probe passed, but the latest real call failed.
    FAILING = "failing"
    # The probe passed, and the latest real call failed long ago.
    UNCONFIRMED = "unconfirmed"
    # A source accepts connections, but no read has shown that it answers them.
    CONNECTS = "connects"
    ON_HOLD = "on hold"
    NOT_TRIED = "not tried"
    # The database works, and its probe has something to report.
    NOTE = "note"


@dataclass(frozen=True)
class ConnectionStatus:
    probe: Connection
    health: Health
    calls: Outcomes
    # When a source's read last failed because of what one rule asked for.
    bad_read_at: datetime | None
    held: bool
    # An Airflow's holds that are in force or planned.
    holds: Sequence[StopView] = ()


@dataclass(frozen=True)
class Overview:
    connections: list[ConnectionStatus]
    # This is None if the database could not be read.
    worker: WorkerStatus | None
    queues: Mapping[str, QueueStatus] = field(default_factory=dict)
    # The queues whose dead letters the actor may read.
    readable_queues: Sequence[str] = ()


def load_overview(rt: Runtime, actor: Actor) -> Overview:
    """Returns the status of the worker, and of every connection that the actor's teams may use."""
    # A queue's probe reads what the workers have stored.
    rt.meter.flush()
    probes = check_connections(rt, actor)
    names = [each.name for each in probes if each.kind == "queue"]
    readable = [name for name in names if may_read_dead_letters(rt.settings, actor, name)]
    with suppress(ServiceUnavailable, SQLAlchemyError), rt.db.read() as tx:
        queues = {each.name: each for each in queue_statuses(tx, rt.settings, names)}
        return Overview(_statuses(tx, probes), worker_status(rt, tx), queues, readable)
    now, unknown = rt.db.now(), Outcomes()
    return Overview(
        [ConnectionStatus(each, _judge(each, unknown, False, now), unknown, None, False) for each in probes],
        None,
    )


def _statuses(tx: Transaction, probes: list[Connection]) -> list[ConnectionStatus]:
    found = {str(kind): recent_outcomes.of_kind(tx, kind) for kind in Watched}
    statuses = []
    for probe in probes:
        calls = Outcomes() if probe.kind == "database" else found[probe.kind][probe.name]
        stops = airflows.get_state(tx, probe.name).stops if probe.kind == "airflow" else Stops()
        held = bool(stops.in_force(tx.now))
        # Polls can keep failing while other calls work.
        polls = found[Watched.POLL][probe.name]
        if probe.kind == "airflow" and polls.failing_within(AIRFLOW_FAILING_FOR, tx.now):
            calls = polls
        bad_read_at = found[Watched.BAD_READ][probe.name].failed_at if probe.kind == "source" else None
        health = _judge(probe, calls, held, tx.now)
        statuses.append(ConnectionStatus(probe, health, calls, bad_read_at, held, stops.listed(tx.now)))
    return statuses


def _judge(probe: Connection, calls: Outcomes, held: bool, now: datetime) -> Health:
    """Returns a connection's health. A source's probe only connects, and a channel's sends nothing."""
    if probe.ok is False:
        return Health.BROKEN
    match probe.kind:
        case "airflow" if calls.failing_within(AIRFLOW_FAILING_FOR, now):
            return Health.FAILING
        case "airflow" if held or probe.ok is None:
            return Health.ON_HOLD
        case "source" if calls.failures:
            return Health.FAILING if calls.failing_within(_SOURCE_FAILING_FOR, now) else Health.UNCONFIRMED
        case "source" if not calls.worked_at:
            return Health.CONNECTS
        case "channel" if calls.failures:
            return Health.FAILING
        case "channel":
            return Health.WORKING if calls.worked_at else Health.NOT_TRIED
    return Health.WORKING if probe.ok else Health.NOTE
