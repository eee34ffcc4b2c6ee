"""Rules, their versions, and the topics that each subscribes to."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from dagcue.core.listing import Page, Paging
from dagcue.core.rules.matching import Subscription
from dagcue.core.rules.stored import StoredRule
from dagcue.store.bulk import among
from dagcue.store.columns import Instant, Serial, metadata, partial_index, required
from dagcue.store.database import Transaction
from dagcue.store.paging import page, within_teams

# This is SQL text, because a query must repeat the condition of a partial index in order to use it.
TICKING = "paused_at IS NULL AND next_tick_at IS NOT NULL"

# A row is one rule in its current version. Deleting a rule only sets `deleted_at`, because its decisions must
# stay to stop a re-created rule from launching a partition again. The row is locked while the rule's
# decisions are opened or given input.
rules = sa.Table(
    "rules",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("name", sa.Text),
    required("team", sa.Text),
    required("version", sa.Integer),
    # The rule as JSON. It stays text because the text is the key to the cache of parsed rules.
    required("document", sa.Text),
    sa.Column("calendar_name", sa.Text),
    # A copy of the stored calendar of that name, so that loading a rule takes one row.
    sa.Column("calendar", sa.Text),
    required("created_at", Instant),
    sa.Column("deleted_at", Instant),
    sa.Column("paused_at", Instant),
    # The total length of the pauses that have ended.
    required("paused_seconds", sa.Float),
    sa.Column("next_tick_at", Instant),
    # While set, stored events after this serial are still to be matched to the rule's conditions.
    sa.Column("index_after", sa.BigInteger),
    # After its ticks have failed to open, this is when they are tried again.
    sa.Column("tick_retry_at", Instant),
    sa.UniqueConstraint("name"),
    partial_index("rules_due", "next_tick_at", where="paused_at IS NULL"),
    partial_index("rules_ticks", "team", "next_tick_at", where=TICKING),
    partial_index("rules_tick_retries", "tick_retry_at", where="tick_retry_at IS NOT NULL"),
    partial_index("rules_indexing", "index_after", where="index_after IS NOT NULL"),
)

# A row is one saved version of a rule, with the calendar that it had then.
versions = sa.Table(
    "rule_versions",
    metadata,
    sa.Column("rule", sa.Text, sa.ForeignKey("rules.name"), primary_key=True),
    sa.Column("version", sa.BigInteger, primary_key=True),
    required("document", sa.Text),
    sa.Column("calendar", sa.Text),
    required("author", sa.Text),
    required("at", Instant),
    required("note", sa.Text),
)

# A row says that a rule subscribes to one topic. `Subscription` explains the kinds and the topics.
subscriptions = sa.Table(
    "subscriptions",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("topic", sa.Text, primary_key=True),
    sa.Column("rule", sa.Text, sa.ForeignKey("rules.name"), primary_key=True),
    sa.Index("subscriptions_by_rule", "rule"),
)


@dataclass(frozen=True)
class Version:
    """A row of `versions`."""

    rule: str
    version: int
    document: str
    calendar: str | None
    author: str
    at: datetime
    note: str


_NAMED = sa.select(rules).where(among(rules.c.name, "names"))
_LOCKED = _NAMED.order_by(rules.c.id).with_for_update(key_share=True)
_INSERT = rules.insert().returning(rules)
_UPDATE = rules.update().where(rules.c.name == sa.bindparam("key")).returning(rules)
_UNSUBSCRIBE = subscriptions.delete().where(subscriptions.c.rule == sa.bindparam("key"))
_SUBSCRIBED = (
    sa.select(subscriptions.c.topic, rules)
    .join(rules, rules.c.name == subscriptions.c.rule)
    .where(subscriptions.c.kind == sa.bindparam("kind"))
    .where(among(subscriptions.c.topic, "topics"))
)


def named(tx: Transaction, names: Iterable[str], *, lock: bool = False) -> dict[str, StoredRule]:
    """Returns those rules by name, including deleted ones. With `lock`, it waits for their locks."""
    if not (wanted := list(set(names))):
        return {}
    return {row.name: StoredRule(*row) for row in tx.execute(_LOCKED if lock else _NAMED, {"names": wanted})}


def live(tx: Transaction, name: str, *, lock: bool = False) -> StoredRule | None:
    """Returns the rule with that name, unless it is missing or deleted."""
    found = named(tx, [name], lock=lock).get(name)
    return found if found and not found.deleted_at else None


def listing(tx: Transaction, teams: tuple[str, ...] | None, paging: Paging) -> Page[StoredRule]:
    query = within_teams(sa.select(rules).where(rules.c.deleted_at.is_(None)), rules.c.team, teams)
    return page(tx, query, rules.c.id, paging, lambda row: StoredRule(*row))


def on_calendar(tx: Transaction, name: str) -> list[StoredRule]:
    """Locks and returns the undeleted rules that use that calendar."""
    query = sa.select(rules).where(rules.c.calendar_name == name, rules.c.deleted_at.is_(None))
    return [
        StoredRule(*row) for row in tx.execute(query.order_by(rules.c.id).with_for_update(key_share=True))
    ]


def add(tx: Transaction, **values: Any) -> StoredRule:
    return StoredRule(*tx.execute(_INSERT, values).one())


def update(tx: Transaction, name: str, **values: Any) -> StoredRule:
    return StoredRule(*tx.execute(_UPDATE, {"key": name, **values}).one())


def claim_indexing(tx: Transaction) -> StoredRule | None:
    """Locks and returns a rule that still has stored events to match against its conditions."""
    # Taking the rule that is furthest behind lets several rules advance in turn.
    query = sa.select(rules).where(rules.c.index_after.is_not(None)).order_by(rules.c.index_after).limit(1)
    row = tx.execute(query.with_for_update(key_share=True, skip_locked=True)).first()
    return StoredRule(*row) if row else None


def add_version(tx: Transaction, stored: StoredRule, author: str, note: str) -> None:
    tx.execute(
        versions.insert(),
        vars(Version(stored.name, stored.version, stored.document, stored.calendar, author, tx.now, note)),
    )


def version(tx: Transaction, name: str, number: int) -> Version | None:
    row = tx.execute(sa.select(versions).where(versions.c.rule == name, versions.c.version == number)).first()
    return Version(*row) if row else None


def versions_of(tx: Transaction, name: str, paging: Paging) -> Page[Version]:
    query = sa.select(versions).where(versions.c.rule == name)
    return page(tx, query, versions.c.version, paging, lambda row: Version(*row))


def subscribe(tx: Transaction, name: str, wanted: Collection[Subscription]) -> None:
    """Replaces a rule's subscriptions."""
    tx.execute(_UNSUBSCRIBE, {"key": name})
    if wanted:
        tx.execute(subscriptions.insert(), [{"rule": name, **vars(each)} for each in wanted])


def subscribers(tx: Transaction, kind: str, topics: Iterable[str]) -> dict[str, list[StoredRule]]:
    """Returns the rules that subscribe to each of those topics."""
    found: dict[str, list[StoredRule]] = defaultdict(list)
    if wanted := list(set(topics)):
        for topic, *row in tx.execute(_SUBSCRIBED, {"kind": kind, "topics": wanted}):
            found[topic].append(StoredRule(*row))
    return found


def topics(tx: Transaction, kind: str) -> list[str]:
    """Returns the topics of that kind that any rule subscribes to."""
    query = sa.select(subscriptions.c.topic).where(subscriptions.c.kind == kind).distinct()
    return list(tx.execute(query).scalars())


def count_outside_teams(tx: Transaction, teams: Collection[str]) -> dict[str, int]:
    """Counts the undeleted rules of each team that is not among `teams`."""
    query = sa.select(rules.c.team, sa.func.count()).where(rules.c.deleted_at.is_(None))
    rows = tx.execute(query.where(rules.c.team.not_in(teams)).group_by(rules.c.team))
    return {row.team: row[1] for row in rows}


def of_teams(tx: Transaction, teams: Collection[str]) -> list[StoredRule]:
    """Returns the undeleted rules of those teams."""
    query = sa.select(rules).where(rules.c.team.in_(teams), rules.c.deleted_at.is_(None))
    return [StoredRule(*row) for row in tx.execute(query.order_by(rules.c.id))] if teams else []
