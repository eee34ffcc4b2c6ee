"""Start-up: builds the runtime from the settings, and prepares the database for it."""

import time

import structlog

from dagcue.config.channels import ChannelSettings
from dagcue.config.load import ConfigError
from dagcue.config.queues import QueueSettings
from dagcue.config.settings import Settings, SourceSettings
from dagcue.core.time.instant import Clock
from dagcue.gateways.airflow.connection import AirflowConnection
from dagcue.gateways.airflow.mwaa_token import missing_sdk
from dagcue.gateways.protocols import Channel, Gateways, Queue, Source
from dagcue.gateways.readers import Readers
from dagcue.gateways.real import REAL_GATEWAYS
from dagcue.services.operations.database import open_database, translate_database_errors
from dagcue.services.runs.follow import CLOCK_MARGIN
from dagcue.services.runtime.meter import Meter
from dagcue.services.runtime.pacing import SLICE_SECONDS, SQLITE_SLICE_SECONDS, Pacing
from dagcue.services.runtime.presence import Presence
from dagcue.services.runtime.rate_limit import RateLimiter
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, clock_spans, outbox, rules
from dagcue.store.migrate import head, migrate

log = structlog.get_logger()


def build_runtime(
    settings: Settings, clock: Clock | None = None, gateways: Gateways = REAL_GATEWAYS
) -> Runtime:
    """Builds all that the services depend on, without connecting to anything.

    A test or a simulation passes its own `clock`, and `gateways` that stand in for the outside world.
    """
    for name, airflow in settings.airflow.items():
        if airflow.mwaa and (error := missing_sdk()):
            raise ConfigError(f"airflow.{name}.mwaa: {error}")
    sources = {name: (_open_source(gateways, each), each) for name, each in settings.sources.items()}
    channels = {name: _open_channel(gateways, each) for name, each in settings.channels.items()}
    queues = {name: _open_queue(gateways, each) for name, each in settings.queues.items()}
    db = open_database(settings, clock, head())
    meter = Meter(db)
    connections = {
        name: AirflowConnection(
            gateways.airflow(each, meter.airflow_call),
            each,
            db.now,
            gateways.executor(f"airflow-{name}", each.max_concurrent),
        )
        for name, each in settings.airflow.items()
    }
    return Runtime(
        settings=settings,
        db=db,
        airflows=connections,
        readers=Readers(sources, connections, db.now, meter.source_call, gateways.executor),
        channels=channels,
        queues=queues,
        gateways=gateways,
        meter=meter,
        # On a simulated clock work takes no time, so batches have the same sizes in every run.
        pacing=Pacing(
            (lambda: clock().timestamp()) if clock else time.monotonic,
            SQLITE_SLICE_SECONDS if db.is_sqlite else SLICE_SECONDS,
        ),
        presence=Presence(db, settings.catalog),
        rate_limiter=RateLimiter(settings.limits, db.now),
    )


def _open_source(gateways: Gateways, settings: SourceSettings) -> Source:
    source = gateways.source(settings)
    if error := source.settings_error():
        raise ConfigError(f"sources.{settings.name}.url: {error}")
    return source


def _open_channel(gateways: Gateways, settings: ChannelSettings) -> Channel:
    try:
        return gateways.channel(settings)
    except ValueError as error:
        raise ConfigError(f"channels.{settings.name}.url: {error}") from None


def _open_queue(gateways: Gateways, settings: QueueSettings) -> Queue:
    try:
        return gateways.queue(settings)
    except ValueError as error:
        raise ConfigError(f"queues.{settings.name}: {error}") from None


def prepare(rt: Runtime) -> None:
    """Migrates the database, and adds the rows for the configured Airflows and channels.

    Logs a warning for each team that has rules but is not configured. Raises ConfigError if the database
    cannot be used.
    """
    with translate_database_errors():
        migrate(rt.db)
        with rt.db.write() as tx:
            airflows.register(tx, rt.airflows, tx.now - CLOCK_MARGIN)
            outbox.register(tx, rt.channels)
            clock_spans.record(tx)
            for team, count in rules.count_outside_teams(tx, list(rt.catalog.teams)).items():
                log.warning("team_not_configured", team=team, rules_that_cannot_launch=count)
