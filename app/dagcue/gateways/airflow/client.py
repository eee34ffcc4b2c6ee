"""One client for Airflow 2 and Airflow 3. It implements `AirflowClient`, and returns failures as values."""

import functools
import re
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Concatenate, ParamSpec, TypeVar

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
from dagcue.gateways.airflow import paging, records, replies, task_listings, trigger_body
from dagcue.gateways.airflow.api import Api, NotFound, dag_path, run_path
from dagcue.gateways.airflow.direct_session import DirectSession
from dagcue.gateways.airflow.links import page_url, segment
from dagcue.gateways.airflow.mwaa_session import MwaaSession
from dagcue.gateways.airflow.records import Row
from dagcue.gateways.airflow.session import Session
from dagcue.gateways.airflow.transport import CallFailed, Request
from dagcue.gateways.protocols import Timing

P = ParamSpec("P")
T = TypeVar("T")

_MAX_POOLS = 1000
_MAX_UNLIMITED_IN_A_ROW = 5
# A partitioned run is looked for from this long before its partition, and at any time after.
_EARLIEST_PARTITIONED_RUN = timedelta(days=7)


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
        except (NotFound, *records.MALFORMED):
            return Unavailable(f"{self._session.name} gave an answer that dagcue cannot read", True)

    return guarded


def _or_absent(method: Callable[P, T]) -> Callable[P, T | Absent]:
    """Makes a method return `Absent` when it raises `NotFound`."""

    @functools.wraps(method)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T | Absent:
        try:
            return method(*args, **kwargs)
        except NotFound as missing:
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
        kind = MwaaSession if settings.mwaa else DirectSession
        self._session: Session = kind(settings, clock, timing)
        self._api = Api(self._session)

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
        parts = self._api.call(Request("GET", "/health" if self._is_airflow_2() else "/monitor/health")).json
        statuses = {name: part.get("status") for name, part in parts.items() if isinstance(part, dict)}
        return {"metadatabase": statuses["metadatabase"], **statuses}

    @_or_unavailable
    @_or_absent
    def dag(self, dag: str) -> Dag:
        try:
            return records.dag(self._api.call(Request("GET", dag_path(dag) + "/details"), dag).json)
        except NotFound:
            # Airflow can drop the details of a DAG whose file has gone, and keep its record.
            return records.dag(self._api.call(Request("GET", dag_path(dag)), dag).json)

    @_or_unavailable
    def dags(self) -> list[Dag]:
        """Lists every DAG, including those that have an import error or whose file is gone."""
        query = {"only_active" if self._is_airflow_2() else "exclude_stale": "false", "order_by": "dag_id"}
        return [records.dag(row) for row in self._api.read_all("/dags", query, "dags", ("dag_id",))[0]]

    @_or_unavailable
    @_or_absent
    def trigger(self, request: RunRequest) -> Run | Conflict | Broken | Rejected:
        """Asks Airflow to create a run, and classifies the reply. An unclear outcome is never retried."""
        if error := trigger_body.request_error(request):
            return Rejected(error)
        body = trigger_body.body(
            request, is_airflow_2=self._is_airflow_2(), has_partitions=self._has_partitions()
        )
        post = Request("POST", dag_path(request.dag) + "/dagRuns", body=body)
        reply = self._api.send(post)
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
        return records.run(self._api.require_success(reply, request.dag).json)

    @_or_unavailable
    @_or_absent
    def run(self, dag: str, run_id: str) -> Run:
        return records.run(self._api.call(Request("GET", run_path(dag, run_id)), dag).json)

    @_or_unavailable
    @_or_absent
    def fail_run(self, dag: str, run_id: str) -> Run:
        """Marks a run as failed.

        An ended run is returned as it is, since Airflow would overwrite a success.
        """
        path = run_path(dag, run_id)
        run = records.run(self._api.call(Request("GET", path), dag).json)
        if run.state in ("success", "failed"):
            return run
        return records.run(self._api.call(Request("PATCH", path, body={"state": "failed"}), dag).json)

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
            self._api.confirm_dag(dag, runs)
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
        return task_listings.of_runs(self._api, runs, task)

    @_or_unavailable
    def group_tasks(self, runs: Sequence[tuple[str, str]], group: str) -> list[Task]:
        """Lists the task instances of one task group in those (DAG, run id) pairs."""
        return task_listings.of_group(self._api, runs, group)

    @_or_unavailable
    @_or_absent
    def changed_tasks(self, dag: str, since: datetime) -> list[Task]:
        """Lists a DAG's task instances that have changed since then."""
        return task_listings.changed(self._api, dag, since)

    @_or_unavailable
    @_or_absent
    def count_runs(self, dag: str, start: datetime, end: datetime) -> int:
        """Says about how many runs `runs_between` would list, without reading them."""

        def count_by(column: str) -> int:
            query = {f"{column}_gte": start.isoformat(), f"{column}_lte": end.isoformat(), "limit": 1}
            reply = self._api.call(Request("GET", dag_path(dag) + "/dagRuns", query), dag)
            return int(reply.json["total_entries"])

        return max(
            map(count_by, ["execution_date"] if self._is_airflow_2() else ["logical_date", "run_after"])
        )

    @_or_unavailable
    @_or_absent
    def dag_tasks(self, dag: str) -> list[DagTask]:
        """Lists the tasks that a DAG defines."""
        # Airflow 2 does not name the DAG in this route's 404.
        reply = self._api.call(Request("GET", dag_path(dag) + "/tasks"), "" if self._is_airflow_2() else dag)
        return [records.dag_task(row) for row in reply.json["tasks"]]

    @_or_unavailable
    def named_tasks(self, dag: str, run_ids: Sequence[str], tasks: Sequence[str]) -> list[Task]:
        """Lists the instances of those tasks in those runs of a DAG. Neither list may be empty."""
        return task_listings.of_batch(self._api, {(dag, run_id) for run_id in run_ids}, tasks)

    @_or_unavailable
    @_or_absent
    def tries(self, task: Task) -> list[Task]:
        """Lists every try of a task instance, oldest first, with those from before it was cleared."""
        mapped = f"/{task.map_index}" if task.map_index >= 0 else ""
        path = f"{run_path(task.dag, task.run_id)}/taskInstances/{segment(task.task)}{mapped}/tries"
        rows = self._api.call(Request("GET", path), task.dag).json["task_instances"]
        return sorted(map(records.task, rows), key=lambda each: each.try_number)

    @_or_unavailable
    def pools(self) -> Mapping[str, int]:
        """Returns the number of open pool slots in each pool.

        Airflow 2 and 3.0 cannot show a pool that has no limit, so such a pool is left out there.
        """
        try:
            rows, _ = self._api.read_all("/pools", {"order_by": "id"}, "pools", ("name",))
        except CallFailed as failed:
            # Those versions answer 500 for any page that includes a pool with no limit.
            if failed.status != 500 or not self._api.server().is_before("3.1"):
                raise
            rows = self._pools_one_by_one()
        return {row["name"]: records.open_slots(row) for row in rows}

    @_or_unavailable
    @_or_absent
    def get(self, path: str, query: Mapping[str, Any] | None = None) -> Any:
        """Returns the JSON from any path under the API's root."""
        return self._api.call(Request("GET", "/" + path.lstrip("/"), query)).json

    def run_url(self, dag: str, run_id: str) -> str:
        return page_url(self._session.web_url(), self._session.major, dag, run_id)

    def task_url(self, dag: str, run_id: str, task: str) -> str:
        return page_url(self._session.web_url(), self._session.major, dag, run_id, task)

    def _is_airflow_2(self) -> bool:
        return self._api.server().major == 2

    def _has_partitions(self) -> bool:
        return not self._api.server().is_before("3.2")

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
            reply = self._api.send(request)
            failures = failures + 1 if reply.status == 500 else 0
            if 0 < failures <= _MAX_UNLIMITED_IN_A_ROW:
                continue
            rows += self._api.require_success(reply).json["pools"]
            total = reply.json["total_entries"]
        return rows

    def _has_import_error(self, dag: str) -> bool:
        try:
            return bool(self._api.call(Request("GET", dag_path(dag)), dag).json["has_import_errors"])
        except (CallFailed, NotFound):
            return False

    def _list_runs(self, dag: str | None, filters: Mapping[str, Any], prefix: str | None = None) -> Changes:
        """Lists the runs that match the filters, of one DAG or, if `dag` is None, of all."""
        query = {**filters, "order_by": "id"}
        # Airflow 2 refuses this filter, 3.0 ignores it, and later versions match it anywhere in the id. So
        # the prefix is also tested below.
        if prefix and re.fullmatch(r"[\w.:+-]+", prefix) and not self._is_airflow_2():
            query["run_id_pattern"] = prefix
        path = ("/dags/~" if dag is None else dag_path(dag)) + "/dagRuns"
        rows, as_of = self._api.read_all(path, query, "dag_runs", ("dag_id", "dag_run_id"), dag or "")
        return Changes(
            [records.run(row) for row in rows if row["dag_run_id"].startswith(prefix or "")], as_of
        )
