"""Airflow 2 and 3 behind one interface. Whatever the network does, the answer is a value."""

import functools
import re
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, Concatenate, ParamSpec, TypeVar

from more_itertools import chunked

from dagcue.config.settings import AirflowSettings
from dagcue.core.airflow import (
    Absent,
    Broken,
    Changes,
    Conflict,
    Dag,
    Rejected,
    Run,
    RunRequest,
    Task,
    Unavailable,
)
from dagcue.gateways.airflow import paging, records, replies, trigger_body
from dagcue.gateways.airflow.links import page_url, segment
from dagcue.gateways.airflow.records import Row
from dagcue.gateways.airflow.session import Session
from dagcue.gateways.airflow.transport import CallFailed, Reply, Request
from dagcue.gateways.protocols import Timing

P = ParamSpec("P")
T = TypeVar("T")

# Airflow's default cap on a page. Its batch routes have none.
_PAGE = 100
_TASK_PAGE = 1000
_RUNS_PER_BATCH = 100
_MOST_POOLS = 1000
_MOST_UNLIMITED_IN_A_ROW = 5


class _Missing(Exception):
    """Airflow's own 404, on its way to becoming `Absent`."""


def _answers(
    method: Callable[Concatenate["Airflow", P], T],
) -> Callable[Concatenate["Airflow", P], T | Unavailable]:
    @functools.wraps(method)
    def guarded(self: "Airflow", /, *args: P.args, **kwargs: P.kwargs) -> T | Unavailable:
        try:
            return method(self, *args, **kwargs)
        except CallFailed as failed:
            return failed.outcome
        except paging.Unsettled:
            return Unavailable(f"{self._session.name} changed a list too fast for it to be read", True)
        except (_Missing, *records.MALFORMED):
            return Unavailable(f"{self._session.name} gave an answer that dagcue cannot read", True)

    return guarded


def _or_absent(method: Callable[P, T]) -> Callable[P, T | Absent]:
    @functools.wraps(method)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T | Absent:
        try:
            return method(*args, **kwargs)
        except _Missing as missing:
            return Absent(str(missing))

    return guarded


class Airflow:
    """Safe to share between threads. `clock` times the pause after a refused login."""

    def __init__(
        self,
        settings: AirflowSettings,
        *,
        clock: Callable[[], float] = time.monotonic,
        timing: Timing | None = None,
    ) -> None:
        self.settings = settings
        self._session = Session(settings, clock, timing)

    @_answers
    def warm(self) -> None:
        """Imports the client, detects the version and logs in, so that the first launch need not."""
        self._session.sign_in()

    def verify_access(self) -> Unavailable | None:
        """Lists one DAG. The version and the health need no credentials, so they prove nothing of those."""
        listed = self.get("dags", {"limit": 1})
        return listed if isinstance(listed, Unavailable) else None

    def close(self) -> None:
        self._session.close()

    @_answers
    def version(self) -> str:
        return self._session.server(afresh=True).version

    @_answers
    def health(self) -> Mapping[str, str | None]:
        parts = self._ask(Request("GET", "/health" if self._is_2() else "/monitor/health")).json
        statuses = {name: part.get("status") for name, part in parts.items() if isinstance(part, dict)}
        return {"metadatabase": statuses["metadatabase"], **statuses}

    @_answers
    @_or_absent
    def dag(self, dag: str) -> Dag:
        try:
            return records.dag(self._ask(Request("GET", _dag_path(dag) + "/details"), dag).json)
        except _Missing:
            # Airflow can drop the details of a DAG whose file has gone, and keep its record.
            return records.dag(self._ask(Request("GET", _dag_path(dag)), dag).json)

    @_answers
    def dags(self) -> list[Dag]:
        """Those with a `error` too."""
        query = {"only_active" if self._is_2() else "exclude_stale": "false", "order_by": "dag_id"}
        return [records.dag(row) for row in self._list("/dags", query, "dags", ("dag_id",))[0]]

    @_answers
    @_or_absent
    def trigger(self, request: RunRequest) -> Run | Conflict | Broken | Rejected:
        if flaw := trigger_body.request_error(request):
            return Rejected(flaw)
        post = Request(
            "POST", _dag_path(request.dag) + "/dagRuns", body=trigger_body.body(request, self._is_2())
        )
        reply = self._session.call(self._session.server(), post)
        said = replies.detail(reply)
        if reply.status == 409 and said:
            return Conflict(said)
        if reply.status == 413:
            return Rejected("The request is larger than Airflow accepts")
        if reply.status in (400, 422) and said:
            return Broken(said) if re.match(r"DAG with .* has import errors", said, re.I) else Rejected(said)
        # Airflow 3 answers for a broken DAG as it does for one it has never seen.
        if replies.absence(reply, request.dag) and self._has_import_error(request.dag):
            return Broken(f"DAG '{request.dag}' has import errors")
        return records.run(self._accepted(reply, request.dag).json)

    @_answers
    @_or_absent
    def run(self, dag: str, run_id: str) -> Run:
        return records.run(self._ask(Request("GET", _run_path(dag, run_id)), dag).json)

    @_answers
    @_or_absent
    def fail_run(self, dag: str, run_id: str) -> Run:
        """A run that has ended is returned as it is: Airflow would overwrite even a success."""
        path = _run_path(dag, run_id)
        run = records.run(self._ask(Request("GET", path), dag).json)
        if run.state in ("success", "failed"):
            return run
        return records.run(self._ask(Request("PATCH", path, body={"state": "failed"}), dag).json)

    @_answers
    def changed_runs(self, since: datetime, prefix: str | None = None) -> Changes:
        """Airflow stamps a change before it commits, so ask next from somewhat before `as_of`."""
        return self._runs(None, {"updated_at_gte": since.isoformat()}, prefix)

    @_answers
    def active_runs(self, prefix: str | None = None) -> list[Run]:
        return self._runs(None, {"state": ["queued", "running"]}, prefix).runs

    @_answers
    @_or_absent
    def runs_between(self, dag: str, start: datetime, end: datetime) -> list[Run]:
        """By logical date in [start, end), or by `run_after` for a run that has none."""

        def by(column: str) -> list[Run]:
            return self._runs(
                dag, {f"{column}_gte": start.isoformat(), f"{column}_lte": end.isoformat()}
            ).runs

        if self._is_2():
            runs = by("execution_date")
            self._confirm_dag(dag, runs)
        else:
            runs = [run for run in by("logical_date") if run.logical_date]
            runs += [run for run in by("run_after") if not run.logical_date]
        return [run for run in runs if (at := run.logical_date or run.run_after) and start <= at < end]

    @_answers
    def tasks(self, runs: Sequence[tuple[str, str]], task: str | None = None) -> list[Task]:
        found: list[Task] = []
        for batch in map(set, chunked(sorted(set(runs)), _RUNS_PER_BATCH)):
            # The filter matches every DAG with every run id, which is more than the pairs asked for.
            found += [each for each in self._task_batch(batch, task) if (each.dag, each.run_id) in batch]
        return found

    @_answers
    @_or_absent
    def changed_tasks(self, dag: str, since: datetime) -> list[Task]:
        path = _dag_path(dag) + "/dagRuns/~/taskInstances"

        def request(offset: int, limit: int, order: Mapping[str, str]) -> Request:
            query = {"updated_at_gte": since.isoformat(), "offset": offset, "limit": limit}
            return Request("GET", path, {**query, **order})

        tasks = self._tasks(request, dag)
        if self._is_2():
            self._confirm_dag(dag, tasks)
        return tasks

    @_answers
    def pools(self) -> Mapping[str, int]:
        """Open slots by name. Airflow 2 and 3.0 cannot show a pool with no limit, so it is left out."""
        try:
            rows, _ = self._list("/pools", {"order_by": "id"}, "pools", ("name",))
        except CallFailed as failed:
            # They answer 500 for any page that holds one.
            if failed.status != 500 or not self._session.server().version.startswith(("2.", "3.0.")):
                raise
            rows = self._pools_one_by_one()
        return {row["name"]: records.open_slots(row) for row in rows}

    @_answers
    @_or_absent
    def get(self, path: str, query: Mapping[str, Any] | None = None) -> Any:
        return self._ask(Request("GET", "/" + path.lstrip("/"), query)).json

    def run_url(self, dag: str, run_id: str) -> str:
        return page_url(self.settings.web_url or self.settings.url, self._session.major, dag, run_id)

    def task_url(self, dag: str, run_id: str, task: str) -> str:
        return page_url(self.settings.web_url or self.settings.url, self._session.major, dag, run_id, task)

    def _is_2(self) -> bool:
        return self._session.server().major == 2

    def _ask(self, request: Request, dag: str = "") -> Reply:
        return self._accepted(self._session.call(self._session.server(), request), dag)

    def _accepted(self, reply: Reply, dag: str) -> Reply:
        if reply.status == 200 and reply.json is not None:
            return reply
        if said := replies.absence(reply, dag):
            raise _Missing(said)
        raise CallFailed(replies.unavailable(self._session.name, reply), status=reply.status)

    def _pools_one_by_one(self) -> list[Row]:
        """Passes over those that cannot be shown. Many in a row mean that Airflow itself is failing."""
        rows: list[Row] = []
        failures, total = 0, _MOST_POOLS
        for offset in range(_MOST_POOLS):
            if offset >= total:
                break
            request = Request("GET", "/pools", {"order_by": "id", "offset": offset, "limit": 1})
            reply = self._session.call(self._session.server(), request)
            failures = failures + 1 if reply.status == 500 else 0
            if not 0 < failures <= _MOST_UNLIMITED_IN_A_ROW:
                rows += self._accepted(reply, "").json["pools"]
                total = reply.json["total_entries"]
        return rows

    def _has_import_error(self, dag: str) -> bool:
        try:
            return bool(self._ask(Request("GET", _dag_path(dag)), dag).json["has_import_errors"])
        except (CallFailed, _Missing):
            return False

    def _confirm_dag(self, dag: str, found: Sequence[object]) -> None:
        """Airflow 2 lists nothing for a DAG that it does not know, where Airflow 3 answers 404."""
        if not found:
            self._ask(Request("GET", _dag_path(dag)), dag)

    def _list(
        self, path: str, query: Mapping[str, Any], key: str, identity: Sequence[str], dag: str = ""
    ) -> tuple[list[Row], datetime]:
        """Every row, and Airflow's time at the first page."""
        times = []

        def fetch(offset: int, limit: int) -> paging.Page:
            reply = self._ask(Request("GET", path, {**query, "offset": offset, "limit": limit}), dag)
            times.append(replies.server_time(reply))
            return paging.Page(reply.json[key], reply.json["total_entries"])

        return paging.read_ordered(fetch, lambda row: tuple(row[name] for name in identity), _PAGE), times[0]

    def _runs(self, dag: str | None, filters: Mapping[str, Any], prefix: str | None = None) -> Changes:
        query = {**filters, "order_by": "id"}
        # Airflow 2 refuses this filter, 3.0 ignores it, and later ones match it anywhere in the id.
        if prefix and re.fullmatch(r"[\w.:+-]+", prefix) and not self._is_2():
            query["run_id_pattern"] = prefix
        path = ("/dags/~" if dag is None else _dag_path(dag)) + "/dagRuns"
        rows, as_of = self._list(path, query, "dag_runs", ("dag_id", "dag_run_id"), dag or "")
        return Changes(
            [records.run(row) for row in rows if row["dag_run_id"].startswith(prefix or "")], as_of
        )

    def _task_batch(self, runs: set[tuple[str, str]], task: str | None) -> list[Task]:
        filters = {"dag_ids": sorted({dag for dag, _ in runs}), "dag_run_ids": sorted({id for _, id in runs})}
        if task is not None:
            filters["task_ids"] = [task]

        def request(offset: int, limit: int, order: Mapping[str, str]) -> Request:
            body = {**filters, **order, "page_offset": offset, "page_limit": limit}
            return Request("POST", "/dags/~/dagRuns/~/taskInstances/list", body=body)

        return self._tasks(request)

    def _tasks(self, request: Callable[[int, int, Mapping[str, str]], Request], dag: str = "") -> list[Task]:
        is_2 = self._is_2()

        def fetch(offset: int, limit: int) -> paging.Page:
            page = self._ask(request(offset, limit, {} if is_2 else {"order_by": "id"}), dag).json
            return paging.Page(page["task_instances"], page["total_entries"])

        if is_2:
            rows = paging.read_unordered(fetch, _TASK_PAGE)
        else:
            rows = paging.read_ordered(fetch, lambda row: row["id"], _TASK_PAGE)
        # A retry gets a new, later id, so one task can be met twice. The later is the newer.
        tasks = map(records.task, rows)
        return list({(each.dag, each.run_id, each.task, each.map_index): each for each in tasks}.values())


def _dag_path(dag: str) -> str:
    # `~` would mean every DAG, and `..` another route.
    if not re.fullmatch(r"[\w.-]+", dag) or not dag.strip("."):
        raise _Missing(f"No DAG can be named {dag!r}: an id has only letters, digits, '-', '_' and '.'")
    return f"/dags/{segment(dag)}"


def _run_path(dag: str, run_id: str) -> str:
    return f"{_dag_path(dag)}/dagRuns/{segment(run_id)}"
