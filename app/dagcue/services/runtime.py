"""The dependencies of every use case, built once for a process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dagcue.config.settings import Settings
from dagcue.core.access import Catalog
from dagcue.core.event import Incoming, Receipt
from dagcue.gateways.channels import Channel
from dagcue.services.convoy import Convoy
from dagcue.services.link import Link
from dagcue.services.meter import Meter
from dagcue.services.readers import Readers
from dagcue.services.throttle import Throttle
from dagcue.store.database import Database
from dagcue.store.tokens import Token


@dataclass(frozen=True)
class Runtime:
    settings: Settings
    db: Database
    links: Mapping[str, Link]
    readers: Readers
    meter: Meter
    throttle: Throttle
    channels: Mapping[str, Channel]
    # By hash, each with the monotonic time at which it must be looked up again.
    recent_tokens: dict[str, tuple[float, Token]] = field(default_factory=dict)
    arrivals: Convoy[Sequence[Incoming], list[Receipt]] = field(default_factory=Convoy)

    @property
    def catalog(self) -> Catalog:
        return self.settings.catalog

    def close(self) -> None:
        self.readers.close()
        for link in self.links.values():
            link.close()
        self.meter.close()
        self.db.close()
