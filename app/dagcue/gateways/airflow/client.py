"""One client for Airflow 2 and Airflow 3. It implements `AirflowClient`, and returns failures as values."""

import functools
import re
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Concatenate, ParamSpec, TypeVar

from more_itertools import chunked

from dagcue.config.settings import AirflowSettings
from dagcue.core.airflow import (
    Absent,
    Broken,
    Changes,
    Conflict,
    Dag,
    DagTask,
    Rejected,
    Run,
    RunRequest,
    Task,
    Unavailable,
)
from dagcue.gateways.airflow import paging, records, replies, trigger_body
from dagcue.gateways.airflow.links import page_url, segment
from dagcue.gateways.airflow.mwaa_session import MwaaSession
from dagcue.gateways.airflow.records import Row
from dagcue.gateways.airflow.session import Session
from dagcue.gateways.airflow.transport import CallFailed, Reply, Request
from dagcue.gateways.protocols import Timing

P = ParamSpec("P")
T = TypeVar("T")

# Airflow's default limit on the size of a page. Its batch routes have no limit.
_PAGE = 100
_TASK_PAGE = 1000
_RUNS_PER_BATCH = 100
_MAX_POOLS = 1000
_MAX_UNLIMITED_IN_A_ROW = 5
# A partitioned run is looked for from this long before its partition, and at any time after.
_EARLIEST_PARTITIONED_RUN = timedelta(days=7)


class _NotFound(Exception):
    """Airflow itself said that something does not exist. `_or_absent` turns this into `Absent`."""


def _or_unavailable(
    method: Callable[Concatenate["Airflow", P], T],
) -> Callable[Concatenate["Airflow", P], T | Unavailable]:
    """Makes a method return `Unavailable` when a call fails or its reply cannot be read."""

    @functools.wraps(method)
    def guarded(self: "Airflow", /, *args: P.args, **kwargs: P.kwargs) -> T | Unavailable:
        try:
            return method(self, *args, **kwargs)
        except CallFailed as failed:
            return failed.outcome
        except paging.UnstableListing:
            return Unavailable(f"{self._session.name} changed a list too fast for it to be read", True)
        except (_NotFound, *records.MALFORMED):
            return Unavailable(f"{self._session.name} gave an answer that dagcue cannot read", True)

    return guarded


def _or_absent(method: Callable[P, T]) -> Callable[P, T | Absent]:
    """Makes a method return `Absent` when it raises `_NotFound`."""

    @functools.wraps(method)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T | Absent:
        try:
            return method(*args, **kwargs)
        except _NotFound as missing:
            return Absent(str(missing))

    return guarded


class Airflow:
    """The client for one Airflow, which threads may share. `clock` times the pause after a refused login."""

    def __init__(
        self,
        settings: AirflowSettings,
        *,
        clock: Callable[[], float] = time.monotonic,
        timing: Timing | None = None,
    ) -> None:
        self.settings = settings
        self._session = (MwaaSession if settings.mwaa else Session)(settings, clock, timing)

    @_or_unavailable
    def warm(self) -> None:
        """Imports the client, detects the version and logs in, so that the first launch need not."""
        self._session.sign_in()

    def verify_access(self) -> Unavailable | None:
        """Lists one DAG to prove that the credentials work. The version and health routes need none."""
        listed = self.get("dags", {"limit": 1})
        return listed if isinstance(listed, Unavailable) else None

    def close(self) -> None:
        self._session.close()

    @_or_unavailable
    def version(self) -> str:
        """Asks Airflow for its version, bypassing the cached one."""
        return self._session.server(refresh=True).version

    @_or_unavailable
    def health(self) -> Mapping[str, str | None]:
        """Returns the status of each of Airflow's components. A reply must include the metadatabase."""
        parts = self._call(Request("GET", "/health" if self._is_airflow_2() else "/monitor/health")).json
        statuses = {name: part.get("status") for name, part in parts.items() if isinstance(part, dict)}
        return {"metadatabase": statuses["metadatabase"], **statuses}

    @_or_unavailable
    @_or_absent
    def dag(self, dag: str) -> Dag:
        try:
            return records.dag(self._call(Request("GET", _dag_path(dag) + "/details"), dag).json)
        except _NotFound:
            # Airflow can drop the details of a DAG whose file has gone, and keep its record.
            return records.dag(self._call(Request("GET", _dag_path(dag)), dag).json)

    @_or_unavailable
    def dags(self) -> list[Dag]:
        """Lists every DAG, including those that have an import error or whose file is gone."""
        query = {"only_active" if self._is_airflow_2() else "exclude_stale": "false", "order_by": "dag_id"}
        return [records.dag(row) for row in self._list("/dags", query, "dags", ("dag_id",))[0]]

    @_or_unavailable
    @_or_absent
    def trigger(self, request: RunRequest) -> Run | Conflict | Broken | Rejected:
        """Asks Airflow to create a run, and classifies the reply. An unclear outcome is never retried."""
        if error := trigger_body.request_error(request):
            return Rejected(error)
        body = trigger_body.body(
            request, is_airflow_2=self._is_airflow_2(), has_partitions=self._has_partitions()
        )
        post = Request("POST", _dag_path(request.dag) + "/dagRuns", body=body)
        reply = self._session.call(self._session.server(), post)
        detail = replies.detail(reply)
        if reply.status == 409 and detail:
            return Conflict(detail)
        if reply.status == 413:
            return Rejected("The request is larger than Airflow accepts")
        if reply.status in (400, 422) and detail:
            return (
                Broken(detail)
                if re.match(r"DAG with .* has import errors", detail, re.I)
                else Rejected(detail)
            )
        # Airflow 3 gives the same 404 for a broken DAG as for one that it has never seen.
        if replies.absence(reply, request.dag) and self._has_import_error(request.dag):
            return Broken(f"DAG '{request.dag}' has import errors")
        return records.run(self._require_success(reply, request.dag).json)

    @_or_unavailable
    @_or_absent
    def run(self, dag: str, run_id: str) -> Run:
        return records.run(self._call(Request("GET", _run_path(dag, run_id)), dag).json)

    @_or_unavailable
    @_or_absent
    def fail_run(self, dag: str, run_id: str) -> Run:
        """Marks a run as failed.

        An ended run is returned as it is, since Airflow would overwrite a success.
        """
        path = _run_path(dag, run_id)
        run = records.run(self._call(Request("GET", path), dag).json)
        if run.state in ("success", "failed"):
            return run
        return records.run(self._call(Request("PATCH", path, body={"state": "failed"}), dag).json)

    @_or_unavailable
    def changed_runs(self, since: datetime, prefix: str | None = None) -> Changes:
        """Lists the runs that have changed since then, or only those whose id has that prefix.

        Airflow stamps a change before it commits it, so the next call must start somewhat before `as_of`.
        """
        return self._list_runs(None, {"updated_at_gte": since.isoformat()}, prefix)

    @_or_unavailable
    def active_runs(self, prefix: str | None = None) -> list[Run]:
        return self._list_runs(None, {"state": ["queued", "running"]}, prefix).runs

    @_or_unavailable
    @_or_absent
    def runs_between(self, dag: str, start: datetime, end: datetime) -> list[Run]:
        """Lists a DAG's runs whose logical date, or `run_after` if they have none, is in [start, end).

        It adds the partitioned runs that may be for that time, because Airflow cannot select by their keys.
        """

        def runs_by(column: str) -> list[Run]:
            return self._list_runs(
                dag, {f"{column}_gte": start.isoformat(), f"{column}_lte": end.isoformat()}
            ).runs

        if self._is_airflow_2():
            runs = runs_by("execution_date")
            self._confirm_dag(dag, runs)
        else:
            runs = [run for run in runs_by("logical_date") if run.logical_date]
            runs += [run for run in runs_by("run_after") if not run.logical_date]
        runs = [run for run in runs if (at := run.logical_date or run.run_after) and start <= at < end]
        if not self._has_partitions():
            return runs
        since = start - max(_EARLIEST_PARTITIONED_RUN, end - start)
        keyed = self._list_runs(dag, {"partition_key_pattern": "%", "run_after_gte": since.isoformat()}).runs
        return list({run.run_id: run for run in runs + [run for run in keyed if run.partition_key]}.values())

    @_or_unavailable
    def tasks(self, runs: Sequence[tuple[str, str]], task: str | None = None) -> list[Task]:
        """Lists the task instances of those (DAG, run id) pairs, or only the instances of one task."""
        found: list[Task] = []
        for batch in map(set, chunked(sorted(set(runs)), _RUNS_PER_BATCH)):
            # Airflow's filter combines every DAG with every run id, so it returns more than was asked for.
            listed = self._task_batch(batch, [] if task is None else [task])
            found += [each for each in listed if (each.dag, each.run_id) in batch]
        return found

    @_or_unavailable
    def group_tasks(self, runs: Sequence[tuple[str, str]], group: str) -> list[Task] | Unavailable:
        """Lists the task instances of one task group in those (DAG, run id) pairs.

        Airflow 2 and 3.0 say nothing of groups, and only the later releases of 3.1 do. On those, a group is
        taken to be the tasks whose ids begin with its own.
        """
        if not self._session.server().version.startswith(("2.", "3.0.", "3.1.")):
            return [task for dag, run_id in runs for task in self._tasks_in_group(dag, run_id, group)]
        tasks = self.tasks(runs)
        if isinstance(tasks, Unavailable):
            return tasks
        return [each for each in tasks if each.task.startswith(f"{group}.")]

    @_or_unavailable
    @_or_absent
    def changed_tasks(self, dag: str, since: datetime) -> list[Task]:
        """Lists a DAG's task instances that have changed since then."""
        path = _dag_path(dag) + "/dagRuns/~/taskInstances"

        def request(offset: int, limit: int, order: Mapping[str, str]) -> Request:
            query = {"updated_at_gte": since.isoformat(), "offset": offset, "limit": limit}
            return Request("GET", path, {**query, **order})

        tasks = self._list_tasks(request, dag)
        if self._is_airflow_2():
            self._confirm_dag(dag, tasks)
        return tasks

    @_or_unavailable
    @_or_absent
    def count_runs(self, dag: str, start: datetime, end: datetime) -> int:
        """Says about how many runs `runs_between` would list, without reading them."""

        def count_by(column: str) -> int:
            query = {f"{column}_gte": start.isoformat(), f"{column}_lte": end.isoformat(), "limit": 1}
            reply = self._call(Request("GET", _dag_path(dag) + "/dagRuns", query), dag)
            return int(reply.json["total_entries"])

        return max(
            map(count_by, ["execution_date"] if self._is_airflow_2() else ["logical_date", "run_after"])
        )

    @_or_unavailable
    @_or_absent
    def dag_tasks(self, dag: str) -> list[DagTask]:
        """Lists the tasks that a DAG defines."""
        # Airflow 2 does not name the DAG in this route's 404.
        reply = self._call(Request("GET", _dag_path(dag) + "/tasks"), "" if self._is_airflow_2() else dag)
        return [records.dag_task(row) for row in reply.json["tasks"]]

    @_or_unavailable
    def named_tasks(self, dag: str, run_ids: Sequence[str], tasks: Sequence[str]) -> list[Task]:
        """Lists the instances of those tasks in those runs of a DAG. Neither list may be empty."""
        return self._task_batch({(dag, run_id) for run_id in run_ids}, tasks)

    @_or_unavailable
    @_or_absent
    def tries(self, task: Task) -> list[Task]:
        """Lists every try of a task instance, oldest first, with those from before it was cleared."""
        mapped = f"/{task.map_index}" if task.map_index >= 0 else ""
        path = f"{_run_path(task.dag, task.run_id)}/taskInstances/{segment(task.task)}{mapped}/tries"
        rows = self._call(Request("GET", path), task.dag).json["task_instances"]
        return sorted(map(records.task, rows), key=lambda each: each.try_number)

    @_or_unavailable
    def pools(self) -> Mapping[str, int]:
        """Returns the number of open pool slots in each pool.

        Airflow 2 and 3.0 cannot show a pool that has no limit, so such a pool is left out there.
        """
        try:
            rows, _ = self._list("/pools", {"order_by": "id"}, "pools", ("name",))
        except CallFailed as failed:
            # Those versions answer 500 for any page that includes a pool with no limit.
            if failed.status != 500 or not self._session.server().version.startswith(("2.", "3.0.")):
                raise
            rows = self._pools_one_by_one()
        return {row["name"]: records.open_slots(row) for row in rows}

    @_or_unavailable
    @_or_absent
    def get(self, path: str, query: Mapping[str, Any] | None = None) -> Any:
        """Returns the JSON from any path under the API's root."""
        return self._call(Request("GET", "/" + path.lstrip("/"), query)).json

    def run_url(self, dag: str, run_id: str) -> str:
        return page_url(self._session.web_url(), self._session.major, dag, run_id)

    def task_url(self, dag: str, run_id: str, task: str) -> str:
        return page_url(self._session.web_url(), self._session.major, dag, run_id, task)

    def _is_airflow_2(self) -> bool:
        return self._session.server().major == 2

    def _has_partitions(self) -> bool:
        server = self._session.server()
        return server.major > 2 and not server.version.startswith(("3.0.", "3.1."))

    def _call(self, request: Request, dag: str = "") -> Reply:
        """Sends a request and returns its successful reply. `dag` is the DAG that a 404 must name."""
        return self._require_success(self._session.call(self._session.server(), request), dag)

    def _require_success(self, reply: Reply, dag: str) -> Reply:
        """Returns the reply if it is a 200 with JSON. Otherwise raises `_NotFound` or `CallFailed`."""
        if reply.status == 200 and reply.json is not None:
            return reply
        if detail := replies.absence(reply, dag):
            raise _NotFound(detail)
        raise CallFailed(replies.unavailable(self._session.name, reply), status=reply.status)

    def _pools_one_by_one(self) -> list[Row]:
        """Reads the pools one per call, skipping those for which Airflow answers 500.

        Many such answers in a row mean that Airflow itself is failing, and raise `CallFailed`.
        """
        rows: list[Row] = []
        failures, total = 0, _MAX_POOLS
        for offset in range(_MAX_POOLS):
            if offset >= total:
                break
            request = Request("GET", "/pools", {"order_by": "id", "offset": offset, "limit": 1})
            reply = self._session.call(self._session.server(), request)
            failures = failures + 1 if reply.status == 500 else 0
            if 0 < failures <= _MAX_UNLIMITED_IN_A_ROW:
                continue
            rows += self._require_success(reply, "").json["pools"]
            total = reply.json["total_entries"]
        return rows

    def _has_import_error(self, dag: str) -> bool:
        try:
            return bool(self._call(Request("GET", _dag_path(dag)), dag).json["has_import_errors"])
        except (CallFailed, _NotFound):
            return False

    def _confirm_dag(self, dag: str, found: Sequence[object]) -> None:
        """Raises `_NotFound` if a listing is empty because the DAG does not exist.

        Airflow 2 returns an empty listing for an unknown DAG, whereas Airflow 3 answers 404.
        """
        if not found:
            self._call(Request("GET", _dag_path(dag)), dag)

    def _list(
        self, path: str, query: Mapping[str, Any], key: str, identity: Sequence[str], dag: str = ""
    ) -> tuple[list[Row], datetime]:
        """Reads every page of a listing. Returns the rows, and Airflow's time at the first page.

        `key` is the field of the reply that holds the rows, and `identity` names the fields that identify a
        row.
        """
        times = []

        def fetch(offset: int, limit: int) -> paging.Page:
            reply = self._call(Request("GET", path, {**query, "offset": offset, "limit": limit}), dag)
            times.append(replies.server_time(reply))
            return paging.Page(reply.json[key], reply.json["total_entries"])

        return paging.read_ordered(fetch, lambda row: tuple(row[name] for name in identity), _PAGE), times[0]

    def _list_runs(self, dag: str | None, filters: Mapping[str, Any], prefix: str | None = None) -> Changes:
        """Lists the runs that match the filters, of one DAG or, if `dag` is None, of all."""
        query = {**filters, "order_by": "id"}
        # Airflow 2 refuses this filter, 3.0 ignores it, and later versions match it anywhere in the id. So
        # the prefix is also tested below.
        if prefix and re.fullmatch(r"[\w.:+-]+", prefix) and not self._is_airflow_2():
            query["run_id_pattern"] = prefix
        path = ("/dags/~" if dag is None else _dag_path(dag)) + "/dagRuns"
        rows, as_of = self._list(path, query, "dag_runs", ("dag_id", "dag_run_id"), dag or "")
        return Changes(
            [records.run(row) for row in rows if row["dag_run_id"].startswith(prefix or "")], as_of
        )

    def _task_batch(self, runs: set[tuple[str, str]], tasks: Sequence[str]) -> list[Task]:
        filters = {
            "dag_ids": sorted({dag for dag, _ in runs}),
            "dag_run_ids": sorted({run for _, run in runs}),
        }
        if tasks:
            filters["task_ids"] = list(tasks)

        def request(offset: int, limit: int, order: Mapping[str, str]) -> Request:
            body = {**filters, **order, "page_offset": offset, "page_limit": limit}
            return Request("POST", "/dags/~/dagRuns/~/taskInstances/list", body=body)

        return self._list_tasks(request)

    def _tasks_in_group(self, dag: str, run_id: str, group: str) -> list[Task]:
        """Asks for one run at a time, because Airflow's batch route cannot select by group."""

        def request(offset: int, limit: int, order: Mapping[str, str]) -> Request:
            query = {"task_group_id": group, "offset": offset, "limit": limit, **order}
            return Request("GET", _run_path(dag, run_id) + "/taskInstances", query)

        try:
            return self._list_tasks(request, dag)
        except _NotFound:
            return []
        except CallFailed as failed:
            # The 404 for an unknown group does not name the DAG, so it does not count as an absence.
            if failed.status == 404:
                return []
            raise

    def _list_tasks(
        self, request: Callable[[int, int, Mapping[str, str]], Request], dag: str = ""
    ) -> list[Task]:
        """Reads a whole listing of task instances.

        `request` builds a page's call from offset, limit and order.
        """
        is_airflow_2 = self._is_airflow_2()

        def fetch(offset: int, limit: int) -> paging.Page:
            page = self._call(request(offset, limit, {} if is_airflow_2 else {"order_by": "id"}), dag).json
            return paging.Page(page["task_instances"], page["total_entries"])

        if is_airflow_2:
            rows = paging.read_unordered(fetch, _TASK_PAGE)
        else:
            rows = paging.read_ordered(fetch, lambda row: row["id"], _TASK_PAGE)
        # A retry gets a new, later id, so one task can be listed twice. The later row wins.
        tasks = map(records.task, rows)
        return list({(each.dag, each.run_id, each.task, each.map_index): each for each in tasks}.values())


def _dag_path(dag: str) -> str:
    """Returns a DAG's path in the API. Raises `_NotFound` for a name that no DAG can have."""
    # `~` would mean every DAG, and `..` would lead to another route.
    if not re.fullmatch(r"[\w.-]+", dag) or not dag.strip("."):
        raise _NotFound(f"No DAG can be named {dag!r}: an id has only letters, digits, '-', '_' and '.'")
    return f"/dags/{segment(dag)}"


def _run_path(dag: str, run_id: str) -> str:
    return f"{_dag_path(dag)}/dagRuns/{segment(run_id)}"
