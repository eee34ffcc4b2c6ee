"""Makes limited, read-only requests to Airflow. A failure is returned as an `Unread`, and is not raised."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from dagcue.core.airflow import Absent, Unavailable
from dagcue.gateways.airflow.client import Airflow
from dagcue.gateways.airflow.records import MALFORMED, Row

T = TypeVar("T")

_PAGE_SIZE = 100
# A circuit breaker: Airflow may already be overloaded, so stop calling it after this many failures in a row.
_MAX_FAILURES = 5


@dataclass(frozen=True)
class Unread:
    """Stands in for something that could not be read. `cause` says why, and never contains a secret."""

    cause: str
    # True if the thing that was asked for does not exist.
    absent: bool = False


@dataclass(frozen=True)
class Listing(Generic[T]):
    """The first items of a list, and the length of the whole list."""

    items: list[T]
    total: int

    @property
    def partial(self) -> bool:
        return len(self.items) < self.total


class Probe:
    """A client for Airflow's API that sends only GET requests, one at a time."""

    def __init__(self, airflow: Airflow, version: str) -> None:
        self.airflow = airflow
        self.version = version
        major, minor, *_ = [int(part) for part in version.split(".")[:2] if part.isdecimal()] + [0, 0]
        self.release = (max(major, 2), minor)
        self.is_2 = major < 3
        self._failures: list[Unread] = []

    def get(self, path: str, parse: Callable[[Any], T], query: Mapping[str, Any] | None = None) -> T | Unread:
        """Fetches `path` and returns the parsed reply, or an `Unread` that says why it could not.

        A request that Airflow forbids does not count towards the circuit breaker, since Airflow is answering.
        """
        if len(self._failures) >= _MAX_FAILURES:
            return self._failures[-1]
        reply = self.airflow.get(path, query)
        if isinstance(reply, Unavailable):
            if not reply.denied:
                self._failures.append(Unread(f"{reply.cause}, so dagcue stopped sending requests"))
            return Unread(reply.cause)
        self._failures.clear()
        if isinstance(reply, Absent):
            return Unread(reply.detail, absent=True)
        try:
            return parse(reply)
        except MALFORMED:
            return Unread("Airflow gave an answer that dagcue cannot read")

    def get_list(
        self,
        path: str,
        key: str,
        parse: Callable[[Row], T],
        limit: int,
        query: Mapping[str, Any] | None = None,
    ) -> Listing[T] | Unread:
        """Pages through a list, and returns its first `limit` rows with the total count.

        `key` is the field of the reply that holds the rows.
        """

        def page(reply: Any) -> Listing[T]:
            return Listing([parse(row) for row in reply[key]], int(reply["total_entries"]))

        # Airflow 2 lists task instances in no fixed order, so pages could overlap. It does not cap the size
        # of their page, though, so fetch them all in one.
        page_size = limit if self.is_2 and key == "task_instances" else _PAGE_SIZE
        items: list[T] = []
        while True:
            bounds = {"offset": len(items), "limit": min(page_size, limit - len(items))}
            found = self.get(path, page, {**(query or {}), **bounds})
            if isinstance(found, Unread):
                return found
            items += found.items
            if not found.items or len(items) >= min(found.total, limit):
                return Listing(items[:limit], found.total if found.items else len(items))


def connect(airflow: Airflow) -> Probe | Unread:
    """Signs in and returns a probe, so that a wrong password gives one finding and not one for each check."""
    version = airflow.warm() or airflow.version()
    if isinstance(version, Unavailable):
        return Unread(version.cause)
    probe = Probe(airflow, version)
    # A token, or a password on Airflow 2, is not verified until it is used in a real request.
    first = airflow.get("/dags", {"limit": 1})
    return Unread(first.cause) if isinstance(first, Unavailable) and not first.reached else probe


def parse_time(text: str | None) -> datetime | None:
    """Parses an ISO 8601 time, assuming UTC if it has no offset."""
    if text is None:
        return None
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
