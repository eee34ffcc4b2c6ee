"""Works out, from the recorded processes, whether a change of dagcue.toml is still being rolled out."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from dagcue.store import processes
from dagcue.store.database import Transaction
from dagcue.store.processes import Process

# A process that has been silent for longer is taken to be dead.
LIVE_FOR = timedelta(seconds=30)
# A rollback looks just like an old replica that restarts while the new ones are down. It is believed once the
# new ones have stayed away for this long.
REMEMBERED_FOR = timedelta(hours=1)


@dataclass(frozen=True)
class Rollout:
    """The processes that still count, in the order in which they started."""

    remembered: Sequence[Process]
    now: datetime

    @classmethod
    def read(cls, tx: Transaction, own: Process | None = None) -> Self:
        """Reads the processes that were seen lately, and the last to start. `own` counts in any case."""
        every = processes.listing(tx)
        kept = {
            each.id: each for each in every if each is every[-1] or tx.now - each.seen_at < REMEMBERED_FOR
        }
        if own:
            kept.setdefault(own.id, own)
        return cls(sorted(kept.values(), key=lambda each: each.id), tx.now)

    @property
    def live(self) -> list[Process]:
        return [each for each in self.remembered if not each.stopped and self.now - each.seen_at < LIVE_FOR]

    def newer_than(self, digest: str) -> list[Process]:
        """Returns the processes with another file that started after the first one with this file.

        They count even when they are down, since a replica that has crashed or is restarting will be back.
        """
        first = next((each.id for each in self.remembered if each.digest == digest), None)
        if first is None:
            return []
        return [each for each in self.remembered if each.id > first and each.digest != digest]

    def rivals_of(self, digest: str) -> list[Process]:
        """Returns the processes with another file that are live or newer. One may be listed twice."""
        return [each for each in self.live if each.digest != digest] + self.newer_than(digest)

    @property
    def digests(self) -> set[str]:
        """The files of the live processes and of their rivals. There is only one once a rollout is over."""
        live = {each.digest for each in self.live}
        return live | {rival.digest for digest in live for rival in self.rivals_of(digest)}
