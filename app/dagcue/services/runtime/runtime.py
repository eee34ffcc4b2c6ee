"""The dependencies of every use case, built once for a process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dagcue.config.settings import Settings
from dagcue.core.access import Catalog
from dagcue.core.decisions.decision import Decision
from dagcue.core.event import Incoming, Receipt
from dagcue.gateways.airflow.connection import AirflowConnection
from dagcue.gateways.protocols import Channel, Gateways, Queue
from dagcue.gateways.readers import Readers
from dagcue.services.runtime.group_commit import GroupCommit
from dagcue.services.runtime.meter import Meter
from dagcue.services.runtime.pacing import Pacing
from dagcue.services.runtime.presence import Presence
from dagcue.services.runtime.rate_limit import RateLimiter
from dagcue.store.database import Database
from dagcue.store.tokens import Token


@dataclass(frozen=True)
class Runtime:
    """The settings, the database and the gateways. Use cases take it as their first argument, `rt`."""

    settings: Settings
    db: Database
    airflows: Mapping[str, AirflowConnection]
    readers: Readers
    meter: Meter
    rate_limiter: RateLimiter
    channels: Mapping[str, Channel]
    queues: Mapping[str, Queue]
    gateways: Gateways
    pacing: Pacing
    presence: Presence
    event_writes: GroupCommit[Sequence[Incoming], list[Receipt]] = field(default_factory=GroupCommit)
    token_reads: GroupCommit[str, Token | None] = field(default_factory=lambda: GroupCommit(lingers=False))

    @property
    def catalog(self) -> Catalog:
        return self.settings.catalog

    def run_url(self, decision: Decision) -> str | None:
        """Returns Airflow's page for the decision's run, if it has launched in a configured Airflow."""
        run = decision.launched_run
        if run is None or run.airflow not in self.airflows:
            return None
        return self.airflows[run.airflow].client.run_url(run.dag, run.run_id)

    def close(self) -> None:
        self.readers.close()
        for airflow in self.airflows.values():
            airflow.close()
        for queue in self.queues.values():
            queue.close()
        self.presence.close()
        self.meter.close()
        self.db.close()
