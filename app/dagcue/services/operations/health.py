"""Tries each configured connection and says what is wrong with it. Nothing is written or sent."""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from dagcue.config.channels import ChannelSettings
from dagcue.config.load import ConfigError
from dagcue.config.settings import Settings
from dagcue.core.access import Actor, Grant, matches_any
from dagcue.core.airflow import Unavailable
from dagcue.core.errors import ServiceUnavailable
from dagcue.core.time.instant import format_instant
from dagcue.gateways.protocols import AirflowClient, Gateways, Source
from dagcue.gateways.real import REAL_GATEWAYS
from dagcue.services.auth.tokens import ADMIN
from dagcue.services.operations.startup import open_database
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows
from dagcue.store.database import Database
from dagcue.store.migrate import alembic_config

PATIENCE_SECONDS = 10.0
# Without these no run starts. Airflow's other parts may be absent by design.
_VITAL = ("metadatabase", "scheduler")

Finding = tuple[bool | None, str]
# By kind and name.
_Probes = Mapping[tuple[str, str], Callable[[], Finding]]


@dataclass(frozen=True)
class Connection:
    # database, airflow, source or channel.
    kind: str
    name: str
    # None where it is neither working nor broken: not tried, not set up yet, or on hold.
    ok: bool | None
    detail: str


def check_connections(rt: Runtime, actor: Actor, patience: float = PATIENCE_SECONDS) -> list[Connection]:
    """The database, then what the actor's teams may use. All are tried at once, for `patience` seconds."""
    clients = {name: airflow.client for name, airflow in rt.airflows.items()}
    outside = _outside(rt.gateways, rt.settings, actor, rt.db, clients, rt.readers.sources)
    return _try_all(
        rt.gateways, {("database", "dagcue"): partial(_database, rt.db, actor), **outside}, patience
    )


def check_configured(settings: Settings, patience: float = PATIENCE_SECONDS) -> list[Connection]:
    """As `check_connections` for an admin, but with no service: it makes no database and migrates none."""
    gateways = REAL_GATEWAYS
    with ExitStack() as stack:
        db, verdict = _existing_database(settings)
        if db:
            stack.callback(db.close)
        clients = {
            name: stack.enter_context(closing(gateways.airflow(it, None)))
            for name, it in settings.airflow.items()
        }
        sources = {
            name: stack.enter_context(closing(gateways.source(it))) for name, it in settings.sources.items()
        }
        own = partial(_database, db, ADMIN) if db else lambda: verdict
        outside = _outside(gateways, settings, ADMIN, db, clients, sources)
        return _try_all(gateways, {("database", "dagcue"): own, **outside}, patience)


def _existing_database(settings: Settings) -> tuple[Database | None, Finding]:
    """Or, with no database to try, the finding. Connecting to a SQLite file would create it."""
    if settings.database.startswith("sqlite:"):
        file = Path(sa.make_url(settings.database).database or "")
        if not file.exists():
            return None, (None, f"SQLite; `dagcue serve` will create {file}")
    try:
        return open_database(settings), (None, "")
    except ConfigError as error:
        return None, (False, str(error).removeprefix("database: "))


def _outside(
    gateways: Gateways,
    settings: Settings,
    actor: Actor,
    db: Database | None,
    clients: Mapping[str, AirflowClient],
    sources: Mapping[str, Source],
) -> _Probes:
    catalog, channels = settings.catalog, settings.channels

    def granted(names: Collection[str], kind: Grant) -> list[str]:
        globs = catalog.granted(actor, kind)
        return [name for name in names if matches_any(name, globs)]

    return {
        **{
            ("airflow", name): partial(_airflow, name, clients[name], db)
            for name in granted(clients, "airflow")
        },
        **{
            ("source", name): partial(_source, settings.sources[name].type, sources[name])
            for name in granted(sources, "sources")
        },
        **{
            ("channel", name): partial(_channel, gateways, channels[name])
            for name in granted(channels, "channels")
        },
    }


def _try_all(gateways: Gateways, probes: _Probes, patience: float) -> list[Connection]:
    """Runs every probe at once. One that has not answered in time counts as broken, and is left running."""
    executor = gateways.executor("probe")
    futures = {key: executor.submit(probe) for key, probe in probes.items()}
    wait(futures.values(), patience)
    silent = False, f"No answer within {patience:g}s"
    return [Connection(*key, *(each.result() if each.done() else silent)) for key, each in futures.items()]


def _database(db: Database, actor: Actor) -> Finding:
    try:
        with db.read() as tx:
            current = MigrationContext.configure(tx.connection).get_current_revision()
            version = ".".join(map(str, tx.connection.dialect.server_version_info or ()))
    except ServiceUnavailable as error:
        # The driver's words name the host and the account.
        return False, (actor.is_admin and error.cause) or str(error)
    except sa.exc.DatabaseError:
        return False, "It answers, but not as a database that dagcue can read"
    product = f"{'SQLite' if db.is_sqlite else 'PostgreSQL'} {version}"
    scripts = ScriptDirectory.from_config(alembic_config())
    if current == scripts.get_current_head():
        return True, product
    if current is None or current in {script.revision for script in scripts.walk_revisions()}:
        return None, f"{product}; `dagcue serve` will {'upgrade' if current else 'create'} its tables"
    return False, f"{product}; a newer dagcue wrote its schema ({current}). Upgrade this dagcue"


def _airflow(name: str, client: AirflowClient, db: Database | None) -> Finding:
    version = client.version()
    if isinstance(version, Unavailable):
        return False, version.cause
    health = client.verify_access() or client.health()
    if isinstance(health, Unavailable):
        return False, health.cause
    if ailing := [part for part in _VITAL if health.get(part) != "healthy"]:
        return False, f"Airflow {version}; signed in, but it calls its {' and '.join(ailing)} unhealthy"
    if hold := db and _hold(db, name):
        return None, f"Airflow {version}; launches wait, as {hold}"
    others = [part for part, status in health.items() if status == "unhealthy"]
    state = f"it calls its {' and '.join(others)} unhealthy" if others else "healthy"
    return True, f"Airflow {version}; signed in; {state}"


def _hold(db: Database, name: str) -> str | None:
    try:
        with db.read() as tx:
            shared = airflows.get_state(tx, name)
    except (ServiceUnavailable, sa.exc.SQLAlchemyError):
        # The database is down or not set up yet, which its own line says.
        return None
    since = shared.held_at and format_instant(shared.held_at.replace(microsecond=0))
    return f"{shared.held_by} put it on hold at {since}" if shared.held else None


def _source(kind: str, source: Source) -> Finding:
    unreadable = source.probe()
    return (False, unreadable.cause) if unreadable else (True, f"{kind}; connected")


def _channel(gateways: Gateways, settings: ChannelSettings) -> Finding:
    try:
        gateways.channel(settings)
    except ValueError as error:
        return False, str(error)
    return None, f"{'webhook' if settings.webhook else 'Apprise'}; well formed, and nothing was sent"
