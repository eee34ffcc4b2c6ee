"""Reads the whole of a listing that may change between pages, without skipping a row that stays in it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from dagcue.gateways.airflow.records import Row

_OVERLAP = 5
_MAX_RETRIES = 20


class UnstableListing(Exception):
    """The listing changed too fast to be read completely."""


@dataclass(frozen=True)
class Page:
    rows: list[Row]
    total: int


# Takes an offset and a limit, and returns that page.
Fetch = Callable[[int, int], Page]


def read_ordered(fetch: Fetch, identity: Callable[[Row], Hashable], size: int) -> list[Row]:
    """Reads every row of a listing whose order no update changes.

    When rows leave the listing, because a run ends or is deleted, later rows move back across the page
    boundary. So pages overlap, and a page that has no row in common with the earlier ones is read again from
    further back.
    """
    seen: dict[Hashable, Row] = {}
    offset = retries = 0
    while retries <= _MAX_RETRIES:
        page = fetch(offset, size)
        rows = {identity(row): row for row in page.rows}
        if offset and seen.keys().isdisjoint(rows):
            offset = max(min(offset - size // 2, page.total - size), 0)
            retries += 1
            continue
        # A server that ignores the offset would otherwise be read for ever.
        if rows.keys() <= seen.keys():
            retries += 1
        seen |= rows
        if offset + len(page.rows) >= page.total and len(page.rows) < size:
            return list(seen.values())
        # Airflow silently caps a page at its own limit.
        size = max(len(page.rows), 2)
        offset += max(len(page.rows) - min(_OVERLAP, size // 2), 0)
    raise UnstableListing


def read_unordered(fetch: Fetch, size: int) -> list[Row]:
    """Reads every row of an unordered listing, by asking for a page that is large enough for all of them.

    Airflow 2 lists task instances in no fixed order, so paging could skip some, but it sets no limit on the
    size of a page.
    """
    for _ in range(3):
        page = fetch(0, size)
        if page.total <= len(page.rows) < size:
            return page.rows
        size += page.total
    raise UnstableListing
