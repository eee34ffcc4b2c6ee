"""Keeps the index of each topic's subscribers in memory, and reloads a topic that an edit has touched."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from dagcue.core.rules.matching import Subscription, subscriptions_to
from dagcue.core.rules.subscribers import Filter, Subscribers
from dagcue.store import subscriptions
from dagcue.store.backlog import Origin
from dagcue.store.database import Transaction
from dagcue.store.subscriptions import TopicState


@dataclass(frozen=True)
class _Indexed:
    state: TopicState
    by_team: Mapping[str, Subscribers]


@dataclass(frozen=True)
class Audience:
    """The subscribers of some topics, as they were at one moment."""

    _topics: Mapping[Subscription, _Indexed]

    def of(self, origin: Origin) -> dict[str, list[Subscribers]]:
        """Returns, by team, the subscribers of every topic that input from there falls under."""
        found = defaultdict(list)
        for topic in subscriptions_to(origin.kind, origin.topic):
            if indexed := self._topics.get(topic):
                for team, subscribers in indexed.by_team.items():
                    found[team].append(subscribers)
        return dict(found)

    def has_moved(self, tx: Transaction) -> bool:
        """Says whether any of the subscribers has changed team since that moment."""
        states = _read_states(tx, self._topics)
        return any(states[topic].moves != each.state.moves for topic, each in self._topics.items())


class SubscriberCache:
    """The indexes that this process has built. Several threads may use it."""

    def __init__(self) -> None:
        self._topics: dict[Subscription, _Indexed] = {}

    def audience(self, tx: Transaction, origins: Iterable[Origin]) -> Audience:
        """Returns the current subscribers to input from those origins."""
        # The revisions are read first, so an index is never older than the revision that it is kept under.
        states = _read_states(
            tx, {topic for origin in origins for topic in subscriptions_to(origin.kind, origin.topic)}
        )
        cached = {topic: self._topics.get(topic) for topic in states}
        current = {topic: each for topic, each in cached.items() if each and each.state == states[topic]}
        loaded = _load(tx, {topic: state for topic, state in states.items() if topic not in current})
        self._topics.update(loaded)
        return Audience(current | loaded)


def _by_kind(topics: Collection[Subscription]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for kind, name in topics:
        names[kind].append(name)
    return names


def _read_states(tx: Transaction, topics: Collection[Subscription]) -> dict[Subscription, TopicState]:
    return {
        Subscription(kind, name): state
        for kind, names in _by_kind(topics).items()
        for name, state in subscriptions.topic_states(tx, kind, names).items()
    }


def _load(tx: Transaction, states: Mapping[Subscription, TopicState]) -> dict[Subscription, _Indexed]:
    filters: dict[Subscription, dict[str, dict[str, list[Filter] | None]]] = {topic: {} for topic in states}
    for kind, names in _by_kind(states).items():
        for name, team, rule, own in subscriptions.subscribers(tx, kind, names):
            filters[Subscription(kind, name)].setdefault(team, {})[rule] = own
    return {
        topic: _Indexed(states[topic], {team: Subscribers(each) for team, each in by_team.items()})
        for topic, by_team in filters.items()
    }
