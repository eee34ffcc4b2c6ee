"""The topics that each rule subscribes to, which is where the router looks rules up."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from dagcue.core.rules.matching import Subscription
from dagcue.core.rules.subscribers import Filter
from dagcue.store.bulk import among, insert_all
from dagcue.store.columns import Json, metadata, required
from dagcue.store.database import Transaction
from dagcue.store.rules import rules

# A row says that a rule subscribes to one topic. `Subscription` explains the kinds and the topics.
subscriptions = sa.Table(
    "subscriptions",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("topic", sa.Text, primary_key=True),
    sa.Column("rule", sa.Text, sa.ForeignKey("rules.name"), primary_key=True),
    # What each of the rule's conditions on this topic requires of an event. See `core.rules.subscribers`.
    sa.Column("filters", Json),
    sa.Index("subscriptions_by_rule", "rule"),
)
c = subscriptions.c

# A row is a topic that has had a subscriber. Its counters tell a router when its cached index is out of date.
topics = sa.Table(
    "topics",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("topic", sa.Text, primary_key=True),
    required("revision", sa.BigInteger),
    # How many edits have moved a subscriber to another team.
    required("moves", sa.BigInteger),
)

# A rule's subscriptions, each with its filters if it has any.
Wanted = Mapping[Subscription, list[Filter] | None]


class TopicState(NamedTuple):
    revision: int
    moves: int


_OF_RULES = sa.select(c.rule, c.kind, c.topic, c.filters).where(among(c.rule, "rules"))
_STATES = sa.select(topics.c.topic, topics.c.revision, topics.c.moves).where(
    topics.c.kind == sa.bindparam("kind"), among(topics.c.topic, "topics")
)
_SUBSCRIBERS = (
    sa.select(c.topic, rules.c.team, c.rule, c.filters)
    .join(rules, rules.c.name == c.rule)
    .where(c.kind == sa.bindparam("kind"), among(c.topic, "topics"))
)
_ON_EVENTS = (
    sa.select(c.rule)
    .join(rules, rules.c.name == c.rule)
    .where(c.kind == "event", rules.c.deleted_at.is_(None))
)


def replace(tx: Transaction, wanted: Mapping[str, Wanted], moved: Collection[str] = ()) -> None:
    """Replaces the subscriptions of rules, given by name. `moved` names those that have changed team.

    The caller holds the routing lock.
    """
    stored: dict[str, dict[Subscription, list[Filter] | None]] = {name: {} for name in wanted}
    for name, kind, topic, filters in tx.execute(_OF_RULES, {"rules": wanted}):
        stored[name][Subscription(kind, topic)] = filters
    changed = [name for name in wanted if wanted[name] != stored[name] or name in moved]
    if not changed:
        return
    tx.execute(subscriptions.delete().where(among(c.rule, "rules")), {"rules": changed})
    rows = [
        {"rule": name, **each._asdict(), "filters": filters}
        for name in changed
        for each, filters in wanted[name].items()
    ]
    insert_all(tx, subscriptions, rows)
    touched = {each for name in changed for each in (*stored[name], *wanted[name])}
    _count_edit(tx, touched, {each for name in moved for each in stored[name]})


def _count_edit(tx: Transaction, touched: Collection[Subscription], moved: Collection[Subscription]) -> None:
    """Raises the revision of the topics that an edit has touched, and counts its moves."""
    rows = [{**each._asdict(), "revision": 0, "moves": 0} for each in touched]
    insert_all(tx, topics, rows, skip_duplicates=True)
    for counter, counted in ((topics.c.revision, touched), (topics.c.moves, moved)):
        for kind in {each.kind for each in counted}:
            update = topics.update().where(topics.c.kind == kind, among(topics.c.topic, "topics"))
            names = [each.topic for each in counted if each.kind == kind]
            tx.execute(update.values({counter: counter + 1}), {"topics": names})


def topic_states(tx: Transaction, kind: str, names: Collection[str]) -> dict[str, TopicState]:
    """Returns the counters of those topics. One that has never had a subscriber is left out."""
    rows = tx.execute(_STATES, {"kind": kind, "topics": names})
    return {topic: TopicState(revision, moves) for topic, revision, moves in rows}


def subscribers(
    tx: Transaction, kind: str, names: Collection[str]
) -> Iterator[tuple[str, str, str, list[Filter] | None]]:
    """Yields the topic, team, rule and filters of each subscription to those topics."""
    if names:
        yield from map(tuple, tx.execute(_SUBSCRIBERS, {"kind": kind, "topics": names}).all())


def rules_on(tx: Transaction, topic: str, teams: Collection[str]) -> list[str]:
    """Returns those teams' rules that subscribe to that topic of events."""
    return list(tx.execute(_ON_EVENTS.where(c.topic == topic, rules.c.team.in_(teams))).scalars())


def any_under(tx: Transaction, prefix: str, teams: Collection[str]) -> bool:
    """Says whether one of those teams' rules subscribes to a topic of events that starts with the prefix."""
    query = _ON_EVENTS.where(sa.func.substr(c.topic, 1, len(prefix)) == prefix, rules.c.team.in_(teams))
    return tx.execute(query.limit(1)).first() is not None


def subscribed_topics(tx: Transaction, kind: str) -> list[str]:
    """Returns the topics of that kind that any rule subscribes to."""
    return list(tx.execute(sa.select(c.topic).where(c.kind == kind).distinct()).scalars())
