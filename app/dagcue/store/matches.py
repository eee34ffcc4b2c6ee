"""The index that says which events count for each condition of a rule's partition."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from dagcue.core.conditions.event import Matches, Tally
from dagcue.core.event import Event
from dagcue.core.rules.matching import Match
from dagcue.store.bulk import among, insert_all
from dagcue.store.columns import Instant, Json, metadata, required
from dagcue.store.database import Transaction
from dagcue.store.events import EVENT_COLUMNS, events
from dagcue.store.pruned_matches import merge_pruned, pruned_matches

# A row says that one event counts under one match key, which stands for a condition and a partition.
matches = sa.Table(
    "matches",
    metadata,
    # The primary key makes an event count only once. The stored name is the released one.
    sa.Column("slot", sa.Text, key="match_key", primary_key=True),
    sa.Column("event", sa.BigInteger, primary_key=True),
    required("rule", sa.Text),
    required("condition", sa.Text),
    # The partition key of the decision that the event is an input to.
    required("feeds", sa.Text),
    required("time", Instant),
    required("received_at", Instant),
    sa.Column("value", Json),
    sa.Column("number", sa.Double),
    # Why the event's value could not be read. The stored name is the released one.
    sa.Column("problem", sa.Text, key="error"),
    sa.Index("matches_by_event", "event"),
    sa.Index("matches_by_decision", "rule", "feeds"),
)
c = matches.c

_IN_KEYS = among(c.match_key, "match_keys")
_UNPRUNED_TOTALS = (
    c.match_key,
    sa.func.count(),
    sa.func.sum(c.number),
    sa.null(),
    sa.func.max(c.received_at),
)
# Pruned and unpruned totals are read in one statement, so that retention cannot move events from one table to
# the other between two reads. Only the rows from `pruned_matches` have a time.
_TOTALS: sa.Executable = sa.union_all(
    sa.select(pruned_matches, sa.null().label("error")).where(
        among(pruned_matches.c.match_key, "match_keys")
    ),
    sa.select(*_UNPRUNED_TOTALS, sa.func.max(c.error)).where(_IN_KEYS).group_by(c.match_key),
)
_AGE = sa.func.row_number().over(partition_by=c.match_key, order_by=(c.time.desc(), c.received_at.desc()))
_RANKED = sa.select(c.match_key, c.event, c.value, c.error, _AGE.label("age")).where(_IN_KEYS).subquery()
_NEWEST = (
    sa.select(_RANKED.c.match_key, _RANKED.c.value, _RANKED.c.error, *EVENT_COLUMNS)
    .join(events, events.c.serial == _RANKED.c.event)
    .where(_RANKED.c.age <= sa.bindparam("count"))
    .order_by(_RANKED.c.age.desc())
)


def add(tx: Transaction, found: Sequence[tuple[str, Event, Match]]) -> None:
    """Stores the matches, each given with its rule's name and its event. Duplicates are skipped."""
    rows = [
        {
            "match_key": match.match_key,
            "event": event.serial,
            "rule": rule,
            "condition": match.condition,
            "feeds": match.feeds.key,
            "time": event.time,
            "received_at": event.received_at,
            "value": match.value,
            "number": match.number,
            "error": match.error,
        }
        for rule, event, match in found
    ]
    insert_all(tx, matches, rows, skip_duplicates=True)


def tallies(tx: Transaction, reads: Collection[Matches]) -> dict[Matches, Tally]:
    """Answers each read with the count and sum of its events, pruned ones too, and the newest events."""
    if not reads:
        return {}
    rows = tx.execute(_TOTALS, {"match_keys": {read.match_key for read in reads}}).all()
    totals = {
        match_key: Tally(count, total or 0, any_error=error, received_at=at)
        for match_key, count, total, time, at, error in rows
        if time is None
    }
    newest: dict[Matches, list[tuple[Event, Any, str | None]]] = defaultdict(list)
    for count in {read.events for read in reads if read.events and read.match_key in totals}:
        wanted = [read.match_key for read in reads if read.events == count and read.match_key in totals]
        for match_key, value, error, *event in tx.execute(_NEWEST, {"match_keys": wanted, "count": count}):
            newest[Matches(match_key, count)].append((Event(*event), value, error))
    found = {read: totals.get(read.match_key, Tally()).with_newest(newest[read]) for read in reads}
    return merge_pruned(found, {row.match_key: row for row in rows if row.time})


def conditions_by_event(tx: Transaction, serials: Collection[int]) -> dict[int, list[tuple[str, str, str]]]:
    """Returns, by event serial, each (rule, condition, partition key) that the event counts for."""
    query = sa.select(c.event, c.rule, c.condition, c.feeds).where(c.event.in_(serials)).distinct()
    found = defaultdict(list)
    for serial, rule, condition, key in tx.execute(query.order_by(c.rule, c.condition)):
        found[serial].append((rule, condition, key))
    return found


def events_for_partition(tx: Transaction, rule: str, key: str, limit: int) -> list[Event]:
    """Returns the newest events that count for a rule's partition."""
    serials = sa.select(c.event).where(c.rule == rule, c.feeds == key)
    query = sa.select(*EVENT_COLUMNS).where(events.c.serial.in_(serials)).order_by(events.c.serial.desc())
    return [Event(*row) for row in tx.execute(query.limit(limit))]
