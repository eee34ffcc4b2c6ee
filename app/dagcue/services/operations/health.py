"""Tries each configured connection and reports what is wrong with it. Nothing is written or sent."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import wait
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from dagcue.config.channels import ChannelSettings
from dagcue.config.settings import Settings
from dagcue.core.access import Actor, Grant, matches_any
from dagcue.core.airflow import Unavailable
from dagcue.core.errors import ServiceUnavailable
from dagcue.core.text import pluralise
from dagcue.core.time.instant import format_instant
from dagcue.gateways.airflow.transport import load_client
from dagcue.gateways.protocols import AirflowClient, Gateways, Queue, QueueFailure, Source
from dagcue.gateways.real import REAL_GATEWAYS
from dagcue.services.auth.tokens import ADMIN
from dagcue.services.operations.database import DatabaseConfigError, open_database
from dagcue.services.queues.status import queue_statuses, visible_queues
from dagcue.services.runtime.meter import probing
from dagcue.services.runtime.rollout import Rollout
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows
from dagcue.store.database import Database
from dagcue.store.migrate import alembic_config

TIMEOUT_SECONDS = 10.0
# No run starts without these components. Airflow's others may be absent by design.
_REQUIRED_COMPONENTS = ("metadatabase", "scheduler")

# The `ok` and the `detail` of a `Connection`.
_Result = tuple[bool | None, str]
# The function that tries each connection, by the connection's kind and name.
_Probes = Mapping[tuple[str, str], Callable[[], _Result]]


@dataclass(frozen=True)
class Connection:
    """The result of trying one connection."""

    # One of `database`, `airflow`, `source`, `channel` and `queue`.
    kind: str
    name: str
    # This is None if it is neither working nor broken: it was not tried, is not set up yet, or is on hold.
    ok: bool | None
    detail: str


def check_connections(rt: Runtime, actor: Actor, timeout: float = TIMEOUT_SECONDS) -> list[Connection]:
    """Tries the database and every connection that the actor's teams may use.

    All are tried in parallel, and one that has not answered in time is reported as broken.
    """
    clients = {name: airflow.client for name, airflow in rt.airflows.items()}
    gateway_probes = _gateway_probes(rt.gateways, rt.settings, actor, rt.db, clients, rt.readers.sources)
    queue_probes: _Probes = {
        ("queue", name): partial(_probe_queue, rt.settings, name, rt.queues[name], rt.db)
        for name in visible_queues(rt.settings, actor)
    }
    database_probe = partial(_probe_database, rt.db, actor)
    probes: _Probes = {("database", "dagcue"): database_probe, **gateway_probes, **queue_probes}
    return _run_probes(rt.gateways, probes, timeout)


def check_configured(settings: Settings, timeout: float = TIMEOUT_SECONDS) -> list[Connection]:
    """Tries every configured connection without a running service. It creates and migrates no database."""
    gateways = REAL_GATEWAYS
    if settings.airflow:
        # On a busy machine the import alone can outlast the timeout, and Airflow would get the blame.
        load_client()
    with ExitStack() as stack:
        db, result = _open_existing_database(settings)
        if db:
            stack.callback(db.close)
        clients = {
            name: stack.enter_context(closing(gateways.airflow(each, None)))
            for name, each in settings.airflow.items()
        }
        sources = {
            name: stack.enter_context(closing(gateways.source(each)))
            for name, each in settings.sources.items()
        }
        database_probe = partial(_probe_database, db, ADMIN) if db else lambda: result
        gateway_probes = _gateway_probes(gateways, settings, ADMIN, db, clients, sources)
        queue_probes: _Probes = {
            ("queue", name): partial(_open_and_probe_queue, gateways, settings, name, db)
            for name in settings.queues
        }
        probes: _Probes = {("database", "dagcue"): database_probe, **gateway_probes, **queue_probes}
        return _run_probes(gateways, probes, timeout)


def _open_existing_database(settings: Settings) -> tuple[Database | None, _Result]:
    """Opens the database, or returns None with the result to report for it.

    A missing SQLite file is not opened, because connecting would create it.
    """
    if settings.database.startswith("sqlite:"):
        file = Path(sa.make_url(settings.database).database or "")
        if not file.exists():
            return None, (None, f"SQLite; `dagcue serve` will create {file}")
    try:
        return open_database(settings), (None, "")
    except DatabaseConfigError as error:
        return None, (False, error.cause)


def _gateway_probes(
    gateways: Gateways,
    settings: Settings,
    actor: Actor,
    db: Database | None,
    clients: Mapping[str, AirflowClient],
    sources: Mapping[str, Source],
) -> _Probes:
    """Builds a probe for each Airflow, source and channel that the actor's teams may use."""
    catalog, channels = settings.catalog, settings.channels

    def granted(names: Collection[str], kind: Grant) -> list[str]:
        globs = catalog.granted(actor, kind)
        return [name for name in names if matches_any(name, globs)]

    return {
        **{
            ("airflow", name): partial(_probe_airflow, name, clients[name], db)
            for name in granted(clients, "airflow")
        },
        **{
            ("source", name): partial(_probe_source, settings.sources[name].type, sources[name])
            for name in granted(sources, "sources")
        },
        **{
            ("channel", name): partial(_probe_channel, gateways, channels[name])
            for name in granted(channels, "channels")
        },
    }


def _run_probes(gateways: Gateways, probes: _Probes, timeout: float) -> list[Connection]:
    """Runs every probe at once. One that has not answered in time counts as broken, and is left running."""
    executor = gateways.executor("probe")
    futures = {key: executor.submit(probe) for key, probe in probes.items()}
    wait(futures.values(), timeout)
    timed_out = False, f"No answer within {timeout:g}s"
    return [Connection(*key, *(each.result() if each.done() else timed_out)) for key, each in futures.items()]


def _probe_database(db: Database, actor: Actor) -> _Result:
    """Reports the database's version, and whether its schema is current."""
    try:
        with db.read() as tx:
            current = MigrationContext.configure(tx.connection).get_current_revision()
            version = ".".join(map(str, tx.connection.dialect.server_version_info or ()))
    except ServiceUnavailable as error:
        # The driver's message names the host and the account, so only an admin sees it.
        return False, error.cause if actor.is_admin and error.cause else str(error)
    except sa.exc.DatabaseError:
        return False, "It answers, but not as a database that dagcue can read"
    product = f"{'SQLite' if db.is_sqlite else 'PostgreSQL'} {version}"
    scripts = ScriptDirectory.from_config(alembic_config())
    if current == scripts.get_current_head():
        difference = _describe_difference(db)
        return (None, f"{product}; {difference}") if difference else (True, product)
    if current is None or current in {script.revision for script in scripts.walk_revisions()}:
        return None, f"{product}; `dagcue serve` will {'upgrade' if current else 'create'} its tables"
    return False, f"{product}; a newer dagcue wrote its schema ({current}). Upgrade this dagcue"


def _describe_difference(db: Database) -> str | None:
    """Says how the replicas' files differ, or returns None if they agree."""
    try:
        with db.read() as tx:
            rollout = Rollout.read(tx)
    except ServiceUnavailable:
        return None
    if len(rollout.digests) <= 1:
        return None
    live = Counter(each.digest for each in rollout.live)
    files = ", ".join(f"{live[digest]} running with {digest}" for digest in sorted(rollout.digests))
    return (
        f"replicas differ in dagcue.toml ({files}), so work that lacks a grant waits. "
        "Unless a restart is under way, restart them all with one file"
    )


@probing()
def _probe_airflow(name: str, client: AirflowClient, db: Database | None) -> _Result:
    """Reports an Airflow's version, whether the credentials work, its health, and any hold."""
    version = client.version()
    if isinstance(version, Unavailable):
        return False, version.cause
    health = client.verify_access() or client.health()
    if isinstance(health, Unavailable):
        return False, health.cause
    if unhealthy := [part for part in _REQUIRED_COMPONENTS if health.get(part) != "healthy"]:
        return (
            False,
            f"Airflow {version}; signed in, but it reports its {' and '.join(unhealthy)} as unhealthy",
        )
    hold = _describe_hold(db, name) if db else None
    if hold:
        return None, f"Airflow {version}; launches are waiting, because {hold}"
    others = [part for part, status in health.items() if status == "unhealthy"]
    state = f"it reports its {' and '.join(others)} as unhealthy" if others else "healthy"
    return True, f"Airflow {version}; signed in; {state}"


def _describe_hold(db: Database, name: str) -> str | None:
    """Says who put an Airflow on hold and when, or returns None if it is not on hold."""
    try:
        with db.read() as tx:
            hold = airflows.get_state(tx, name).stops.current(tx.now)
    except (ServiceUnavailable, sa.exc.SQLAlchemyError):
        # The database is down or not set up yet, and its own probe reports that.
        return None
    if hold is None:
        return None
    since = format_instant(hold.starts_at.replace(microsecond=0))
    return f"{hold.by} put it on hold at {since}{hold.terms}".removesuffix(".")


def _probe_source(kind: str, source: Source) -> _Result:
    unreadable = source.probe()
    return (False, unreadable.cause) if unreadable else (True, f"{kind}; connected")


def _probe_channel(gateways: Gateways, settings: ChannelSettings) -> _Result:
    """Reports whether a channel's settings are well formed, without sending to it."""
    try:
        gateways.channel(settings)
    except ValueError as error:
        return False, str(error)
    kind = "Apprise" if settings.url else "webhook" if settings.webhook else "PagerDuty"
    return None, f"{kind}; well formed, and nothing was sent"


def _open_and_probe_queue(gateways: Gateways, settings: Settings, name: str, db: Database | None) -> _Result:
    try:
        queue = gateways.queue(settings.queues[name])
    except ValueError as error:
        return False, str(error)
    with closing(queue):
        return _probe_queue(settings, name, queue, db)


def _probe_queue(settings: Settings, name: str, queue: Queue, db: Database | None) -> _Result:
    """Reports a queue's lag. A probe takes no message, so only the workers can tell whether they may."""
    lag = queue.lag()
    if isinstance(lag, QueueFailure):
        return False, lag.cause
    detail = f"{settings.queues[name].type}; connected; a lag of {pluralise(lag, 'message')}"
    if db is None:
        return True, detail
    # If the database is down or not set up yet, its own probe reports that.
    with suppress(ServiceUnavailable, sa.exc.SQLAlchemyError), db.read() as tx:
        [status] = queue_statuses(tx, settings, [name])
        if status.error:
            return False, f"{detail}; a worker reports: {status.error}"
        if status.dead_letters:
            return None, f"{detail}; {pluralise(status.dead_letters, 'dead letter')}"
    return True, detail
