"""dagcue's own rules and decisions: from its API where that is named, else from its database."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol, TypeVar

import sqlalchemy as sa
from marshmallow.fields import Boolean

from dagcue.advisor.doctor import sql
from dagcue.advisor.doctor.probe import Unread, instant
from dagcue.config.settings import Settings
from dagcue.core.access import DEFAULT
from dagcue.gateways.airflow.records import MALFORMED
from dagcue.store.decision_rows import decisions
from dagcue.store.rules import rules

T = TypeVar("T")
# Takes a path of the API and its query, and gives the reply or an `Unread`.
Get = Callable[..., Any]

FIX = (
    "Set DAGCUE_URL and DAGCUE_TOKEN, or run this with the dagcue.toml and working directory of the service."
)

_PAGE = 500
_MOST_RULE_PAGES = 100
_MOST_DECISION_PAGES = 4
_HAS_A_RUN = ("launched", "succeeded", "failed")


@dataclass(frozen=True)
class Target:
    """A DAG that a rule may launch."""

    rule: str
    dag: str
    shadow: bool = False
    paused: bool = False


@dataclass(frozen=True)
class Launch:
    opened_at: datetime
    decided_at: datetime | None
    launched_at: datetime | None


class Ledger(Protocol):
    name: str

    def targets(self, airflow: str) -> list[Target] | Unread: ...

    def launches(self, airflow: str, dag: str, run_ids: Collection[str]) -> dict[str, Launch] | Unread:
        """By run id."""


def open_ledger(settings: Settings, get: Get | None) -> Ledger:
    return _Api(get) if get else _Database(sa.make_url(settings.database))


class _Refused(Exception):
    pass


class _Api:
    name = "dagcue's API"

    def __init__(self, get: Get) -> None:
        self._get = get

    def targets(self, airflow: str) -> list[Target] | Unread:
        def read() -> list[Target]:
            found = list(self._items("/v1/rules", _MOST_RULE_PAGES))
            return [target for rule in found for target in _targets(rule, rule["paused"], airflow)]

        return self._guarded(read)

    def launches(self, airflow: str, dag: str, run_ids: Collection[str]) -> dict[str, Launch] | Unread:
        def read() -> dict[str, Launch]:
            found = {}
            for rule in sorted({run_id.split("__")[1] for run_id in run_ids}):
                wanted = {run_id for run_id in run_ids if run_id.split("__")[1] == rule}
                for it in self._items("/v1/decisions", _MOST_DECISION_PAGES, rule=rule):
                    run = it["run"]
                    if run and (run["airflow"], run["dag"]) == (airflow, dag) and run["run_id"] in wanted:
                        history = ((entry["at"], entry["state"]) for entry in it["history"])
                        launched_at = _launched_at(history) or instant(run["queued_at"])
                        opened_at = datetime.fromisoformat(it["opened_at"])
                        found[run["run_id"]] = Launch(opened_at, instant(it["decided_at"]), launched_at)
                    if wanted <= found.keys():
                        break
            return found

        return self._guarded(read)

    def _items(self, path: str, pages: int, **query: Any) -> Iterator[Any]:
        cursor = None
        for _ in range(pages):
            page = self._get(path, limit=_PAGE, cursor=cursor, **query)
            if isinstance(page, Unread):
                raise _Refused(page.cause)
            yield from page["items"]
            if (cursor := page["next"]) is None:
                return

    def _guarded(self, read: Callable[[], T]) -> T | Unread:
        try:
            return read()
        except _Refused as refused:
            return Unread(str(refused))
        except MALFORMED:
            return Unread("DAGCUE_URL is not the address of a dagcue")


class _Database:
    name = "dagcue's database"

    def __init__(self, url: sa.URL) -> None:
        self._url = url

    def targets(self, airflow: str) -> list[Target] | Unread:
        query = sa.select(rules.c.document, rules.c.paused_at).where(rules.c.deleted_at.is_(None))
        rows = self._rows(query.order_by(rules.c.id.desc()))
        if isinstance(rows, Unread):
            return rows
        return [it for text, paused_at in rows for it in _targets(json.loads(text), bool(paused_at), airflow)]

    def launches(self, airflow: str, dag: str, run_ids: Collection[str]) -> dict[str, Launch] | Unread:
        it = decisions.c
        query = sa.select(it.run_id, it.opened_at, it.decided_at, it.history, it.run_queued_at)
        rows = self._rows(query.where(it.run_id.in_(run_ids), it.airflow == airflow, it.dag == dag))
        if isinstance(rows, Unread):
            return rows
        return {
            run_id: Launch(
                opened_at, decided_at, _launched_at(each[:2] for each in history or ()) or queued_at
            )
            for run_id, opened_at, decided_at, history, queued_at in rows
        }

    def _rows(self, query: sa.Executable) -> list[Any] | Unread:
        if self._url.get_backend_name() == "sqlite" and not Path(self._url.database or "").is_file():
            return Unread(
                f"DAGCUE_URL and DAGCUE_TOKEN are not both set, and there is no {self._url.database}"
            )
        rows = sql.read(self._url, lambda connection: list(connection.execute(query)))
        return Unread(f"{self.name} was asked, but {rows.cause}") if isinstance(rows, Unread) else rows


def _targets(rule: Mapping[str, Any], paused: bool, airflow: str) -> list[Target]:
    launch = rule["launch"]
    if (launch.get("airflow") or DEFAULT) != airflow:
        return []
    dags = dict.fromkeys([launch["dag"], *(branch.get("dag") for branch in launch.get("branches") or ())])
    # A rule is kept as it was written, and `no` is text in YAML 1.2.
    shadow = rule.get("shadow") in Boolean.truthy
    return [Target(rule["name"], str(dag), shadow, paused) for dag in dags if dag]


def _launched_at(history: Iterable[tuple[str, str]]) -> datetime | None:
    return next((instant(at) for at, state in history if state in _HAS_A_RUN), None)
