"""Reads dagcue's own rules and decisions, either through its API or straight from its database."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol, TypeVar

import sqlalchemy as sa
from marshmallow.fields import Boolean

from dagcue.advisor.doctor import sql
from dagcue.advisor.doctor.probe import Unread, parse_time
from dagcue.config.settings import Settings
from dagcue.core.access import DEFAULT
from dagcue.gateways.airflow.records import MALFORMED
from dagcue.store.decision_rows import decisions
from dagcue.store.rules import rules

T = TypeVar("T")
# Sends a GET to dagcue's API. It takes a path and query parameters, and returns the reply or an `Unread`.
Get = Callable[..., Any]

# The fix to suggest when the rules or decisions cannot be read.
ACCESS_FIX = (
    "Set DAGCUE_URL and DAGCUE_TOKEN, or run this with the dagcue.toml and working directory of the service."
)

_PAGE_SIZE = 500
_MAX_RULE_PAGES = 100
_MAX_DECISION_PAGES = 4
_STATES_WITH_RUN = ("launched", "succeeded", "failed")


@dataclass(frozen=True)
class Target:
    """A DAG that a rule may launch."""

    rule: str
    dag: str
    shadow: bool = False
    paused: bool = False


@dataclass(frozen=True)
class Launch:
    """When the decision behind a run was opened, decided and launched."""

    opened_at: datetime
    decided_at: datetime | None
    launched_at: datetime | None


class DagcueReader(Protocol):
    """A read-only view of dagcue's rules and decisions."""

    name: str

    def targets(self, airflow: str) -> list[Target] | Unread:
        """Returns the DAGs that rules may launch on the named Airflow."""

    def launches(self, airflow: str, dag: str, run_ids: Collection[str]) -> dict[str, Launch] | Unread:
        """Returns the decision times of the given runs, by run id. Runs that are not found are left out."""


def open_reader(settings: Settings, get: Get | None) -> DagcueReader:
    """Returns a reader that uses dagcue's API if `get` is given, and its database otherwise."""
    return _ApiReader(get) if get else _DatabaseReader(sa.make_url(settings.database))


class _RequestFailed(Exception):
    """A request to dagcue's API failed. The message is the cause."""


class _ApiReader:
    name = "dagcue's API"

    def __init__(self, get: Get) -> None:
        self._get = get

    def targets(self, airflow: str) -> list[Target] | Unread:
        def read() -> list[Target]:
            found = list(self._list_items("/v1/rules", _MAX_RULE_PAGES))
            return [target for rule in found for target in _targets(rule, rule["paused"], airflow)]

        return self._catch_errors(read)

    def launches(self, airflow: str, dag: str, run_ids: Collection[str]) -> dict[str, Launch] | Unread:
        def read() -> dict[str, Launch]:
            found = {}
            # The second part of a run id is the rule's name, and the API lists decisions by rule.
            for rule in sorted({run_id.split("__")[1] for run_id in run_ids}):
                wanted = {run_id for run_id in run_ids if run_id.split("__")[1] == rule}
                for decision in self._list_items("/v1/decisions", _MAX_DECISION_PAGES, rule=rule):
                    run = decision["run"]
                    if run and (run["airflow"], run["dag"]) == (airflow, dag) and run["run_id"] in wanted:
                        history = ((entry["at"], entry["state"]) for entry in decision["history"])
                        launched_at = _launched_at(history) or parse_time(run["queued_at"])
                        opened_at = datetime.fromisoformat(decision["opened_at"])
                        found[run["run_id"]] = Launch(
                            opened_at, parse_time(decision["decided_at"]), launched_at
                        )
                    if wanted <= found.keys():
                        break
            return found

        return self._catch_errors(read)

    def _list_items(self, path: str, max_pages: int, **query: Any) -> Iterator[Any]:
        """Yields the items of a paginated list, reading no more than `max_pages` pages."""
        cursor = None
        for _ in range(max_pages):
            page = self._get(path, limit=_PAGE_SIZE, cursor=cursor, **query)
            if isinstance(page, Unread):
                raise _RequestFailed(page.cause)
            yield from page["items"]
            if (cursor := page["next"]) is None:
                return

    def _catch_errors(self, read: Callable[[], T]) -> T | Unread:
        """Calls `read`, and turns a failed request or a malformed reply into an `Unread`."""
        try:
            return read()
        except _RequestFailed as error:
            return Unread(str(error))
        except MALFORMED:
            return Unread("DAGCUE_URL is not the address of a dagcue")


class _DatabaseReader:
    name = "dagcue's database"

    def __init__(self, url: sa.URL) -> None:
        self._url = url

    def targets(self, airflow: str) -> list[Target] | Unread:
        query = sa.select(rules.c.document, rules.c.paused_at).where(rules.c.deleted_at.is_(None))
        rows = self._fetch_rows(query.order_by(rules.c.id.desc()))
        if isinstance(rows, Unread):
            return rows
        return [
            target
            for text, paused_at in rows
            for target in _targets(json.loads(text), bool(paused_at), airflow)
        ]

    def launches(self, airflow: str, dag: str, run_ids: Collection[str]) -> dict[str, Launch] | Unread:
        columns = decisions.c
        query = sa.select(
            columns.run_id, columns.opened_at, columns.decided_at, columns.history, columns.run_queued_at
        )
        rows = self._fetch_rows(
            query.where(columns.run_id.in_(run_ids), columns.airflow == airflow, columns.dag == dag)
        )
        if isinstance(rows, Unread):
            return rows
        launches = {}
        for run_id, opened_at, decided_at, history, queued_at in rows:
            launched_at = _launched_at(entry[:2] for entry in history or ()) or queued_at
            launches[run_id] = Launch(opened_at, decided_at, launched_at)
        return launches

    def _fetch_rows(self, query: sa.Executable) -> list[Any] | Unread:
        if self._url.get_backend_name() == "sqlite" and not Path(self._url.database or "").is_file():
            return Unread(
                f"DAGCUE_URL and DAGCUE_TOKEN are not both set, and there is no {self._url.database}"
            )
        rows = sql.read(self._url, lambda connection: list(connection.execute(query)))
        return Unread(f"tried to read {self.name}, but {rows.cause}") if isinstance(rows, Unread) else rows


def _targets(rule: Mapping[str, Any], paused: bool, airflow: str) -> list[Target]:
    """Returns the DAGs that one rule document may launch on the named Airflow, including its branches."""
    launch = rule.get("launch")
    if launch is None or (launch.get("airflow") or DEFAULT) != airflow:
        return []
    dags = dict.fromkeys([launch["dag"], *(branch.get("dag") for branch in launch.get("branches") or ())])
    # A rule is stored as it was written, and YAML 1.2 reads `no` as a string, so `bool()` would be wrong.
    shadow = rule.get("shadow") in Boolean.truthy
    return [Target(rule["name"], str(dag), shadow, paused) for dag in dags if dag]


def _launched_at(history: Iterable[tuple[str, str]]) -> datetime | None:
    """Returns when a decision first had a run, given its history as (time, state) pairs."""
    return next((parse_time(at) for at, state in history if state in _STATES_WITH_RUN), None)
