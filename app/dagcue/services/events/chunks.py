"""Turns new input into chunks for the router, and reads stored chunks back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from more_itertools import chunked

from dagcue.core.event import Event
from dagcue.core.rules.subscribers import Group, Subscribers, count_pairs
from dagcue.services.events.subscriber_cache import Audience
from dagcue.store import events, signals
from dagcue.store.backlog import Chunk, Origin
from dagcue.store.database import Transaction
from dagcue.store.signals import Signal

# The most items that one chunk holds. A rule is loaded, and its decision woken, once for each chunk.
CHUNK_SIZE = 100

Item = Event | Signal


@dataclass(frozen=True, eq=False)
class LoadedChunk:
    """A chunk with its events or signals, and its team's subscribers to them."""

    chunk: Chunk
    items: Sequence[Item]
    subscribers: Sequence[Subscribers]
    # How many reasons for a miss each event has already, by its serial.
    miss_counts: Mapping[int, int] = field(default_factory=dict)

    @cached_property
    def groups(self) -> list[Group]:
        """The rules that could want some of the items."""
        if self.chunk.only_rule:
            return [([self.chunk.only_rule], range(len(self.items)))]
        return [group for each in self.subscribers for group in each.groups(len(self.items), self._scopes)]

    @property
    def pairs(self) -> int:
        """The most times that a rule must be matched to an item."""
        return count_pairs(self.groups)

    def has_rules_after(self, name: str) -> bool:
        return any(names and positions and names[-1] > name for names, positions in self.groups)

    def _scopes(self) -> list[dict[str, Any]]:
        return [each.scope() for each in self.items if isinstance(each, Event)]


def item_id(item: Item) -> int:
    return item.serial if isinstance(item, Event) else item.id


def build_chunk(team: str, origin: Origin, items: Sequence[Item], now: datetime) -> Chunk:
    """Builds a chunk for all of a team's rules, which is due at once."""
    stored = [each.serial if isinstance(each, Event) else signals.to_json(each) for each in items]
    since = min(each.received_at if isinstance(each, Event) else each.at for each in items)
    return Chunk(team, origin, stored, since, min(since, now))


def cut_into_chunks(
    audience: Audience, by_origin: Mapping[Origin, Sequence[Item]], now: datetime
) -> Iterator[LoadedChunk]:
    """Yields the chunks of new input for each team that subscribes to it."""
    for origin, items in by_origin.items():
        for team, subscribers in audience.of(origin).items():
            for some in chunked(items, CHUNK_SIZE):
                yield LoadedChunk(build_chunk(team, origin, some, now), some, subscribers)


def load_chunks(tx: Transaction, audience: Audience, chunks: Sequence[Chunk]) -> Iterator[LoadedChunk]:
    """Reads the items of stored chunks. An event that retention has emptied meanwhile is left out."""
    serials = {serial for each in chunks if each.origin.kind == "event" for serial in each.items}
    listed = events.by_serial(tx, serials)
    miss_counts = {serial: len(each.misses) for serial, each in listed.items()}
    for chunk in chunks:
        kind, topic, _ = chunk.origin
        items: Sequence[Item]
        if kind == "event":
            items = [listed[serial].event for serial in chunk.items if not listed[serial].pruned]
        else:
            items = [signals.from_json(kind, topic, each) for each in chunk.items]
        yield LoadedChunk(chunk, items, audience.of(chunk.origin).get(chunk.team, ()), miss_counts)
