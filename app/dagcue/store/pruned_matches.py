"""What is left of the matches that retention removed: their count and their sum.

Without it, a retry or a backfill of an old partition would take events that are gone for none at all.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from more_itertools import chunked

from dagcue.core.conditions.event import Matches, Tally
from dagcue.store.bulk import among
from dagcue.store.columns import Instant, metadata, required
from dagcue.store.database import Transaction

pruned_matches = sa.Table(
    "pruned_matches",
    metadata,
    sa.Column("slot", sa.Text, key="match_key", primary_key=True),
    required("events", sa.BigInteger),
    # None if the value of one could not be read.
    sa.Column("total", sa.Double),
    # The latest of their times, and of when they were received.
    required("time", Instant),
    required("received_at", Instant),
)
c = pruned_matches.c

_IN_KEYS = sa.select(pruned_matches).where(among(c.match_key, "match_keys"))
_NO_VALUE = "the value of an event that retention has since removed could not be read"


def _of_keys(tx: Transaction, match_keys: Collection[str]) -> dict[str, Any]:
    pages = chunked(match_keys, 10_000)
    return {row.match_key: row for page in pages for row in tx.execute(_IN_KEYS, {"match_keys": page})}


def absorb(tx: Transaction, removed: Sequence[Any]) -> None:
    """Takes rows of `matches`. The caller holds the locks of their rules."""
    parts = defaultdict(list)
    for row in removed:
        parts[row.match_key].append((1, None if row.error else row.number or 0, row.time, row.received_at))
    for match_key, row in _of_keys(tx, parts).items():
        parts[match_key].append(tuple(row)[1:])
    rows = []
    for match_key, each in parts.items():
        counts, totals, times, receipts = zip(*each, strict=True)
        values = match_key, sum(counts), None if None in totals else sum(totals), max(times), max(receipts)
        rows.append(dict(zip(c.keys(), values, strict=True)))
    if rows:
        insert = tx.insert(pruned_matches)
        latest = {column.key: column for column in insert.excluded if column.key != "match_key"}
        tx.execute(insert.on_conflict_do_update(index_elements=[c.match_key], set_=latest), rows)


def add_pruned(tx: Transaction, kept: Mapping[Matches, Tally]) -> dict[Matches, Tally]:
    """Those tallies of the events that are kept, with the removed ones added."""
    return with_removed(kept, _of_keys(tx, {read.match_key for read in kept}))


def with_removed(kept: Mapping[Matches, Tally], gone: Mapping[str, Any]) -> dict[Matches, Tally]:
    """`add_pruned`, for whoever has read this table's rows already, by match_key."""
    return {
        read: _with(each, gone[read.match_key]) if read.match_key in gone else each
        for read, each in kept.items()
    }


def _with(kept: Tally, gone: Any) -> Tally:
    has_latest = kept.events and kept.events[-1].time >= gone.time
    return replace(
        kept,
        count=kept.count + gone.events,
        total=kept.total + (gone.total or 0),
        any_error=kept.any_error or (_NO_VALUE if gone.total is None else None),
        received_at=max(filter(None, (kept.received_at, gone.received_at))),
        events=kept.events if has_latest else (),
        pruned=gone.events,
    )
