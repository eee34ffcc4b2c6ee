"""Lists task instances, by whichever route and paging an Airflow's version has."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from more_itertools import chunked

from dagcue.core.airflow import Task
from dagcue.gateways.airflow import paging, records
from dagcue.gateways.airflow.api import Api, NotFound, dag_path, run_path
from dagcue.gateways.airflow.transport import CallFailed, Request

# Airflow's batch routes have no limit on the size of a page.
_PAGE = 1000
_RUNS_PER_BATCH = 100


def of_runs(api: Api, runs: Sequence[tuple[str, str]], task: str | None = None) -> list[Task]:
    """Lists the task instances of those (DAG, run id) pairs, or only the instances of one task."""
    found: list[Task] = []
    for batch in map(set, chunked(sorted(set(runs)), _RUNS_PER_BATCH)):
        # Airflow's filter combines every DAG with every run id, so it returns more than was asked for.
        listed = of_batch(api, batch, [] if task is None else [task])
        found += [each for each in listed if (each.dag, each.run_id) in batch]
    return found


def of_batch(api: Api, runs: set[tuple[str, str]], tasks: Sequence[str]) -> list[Task]:
    """Lists the instances of those tasks, or of all, in any of the DAGs with any of the run ids."""
    filters = {
        "dag_ids": sorted({dag for dag, _ in runs}),
        "dag_run_ids": sorted({run for _, run in runs}),
    }
    if tasks:
        filters["task_ids"] = list(tasks)

    def request(offset: int, limit: int, order: Mapping[str, str]) -> Request:
        body = {**filters, **order, "page_offset": offset, "page_limit": limit}
        return Request("POST", "/dags/~/dagRuns/~/taskInstances/list", body=body)

    return _read_all(api, request)


def of_group(api: Api, runs: Sequence[tuple[str, str]], group: str) -> list[Task]:
    """Lists the task instances of one task group in those (DAG, run id) pairs.

    Airflow 2 and 3.0 say nothing of groups, and only the later releases of 3.1 do. On those, a group is taken
    to be the tasks whose ids begin with its own.
    """
    if api.server().is_before("3.2"):
        return [each for each in of_runs(api, runs) if each.task.startswith(f"{group}.")]
    # Airflow's batch route cannot select by group.
    return [task for dag, run_id in runs for task in _of_group_in_run(api, dag, run_id, group)]


def changed(api: Api, dag: str, since: datetime) -> list[Task]:
    """Lists a DAG's task instances that have changed since then."""
    path = dag_path(dag) + "/dagRuns/~/taskInstances"

    def request(offset: int, limit: int, order: Mapping[str, str]) -> Request:
        query = {"updated_at_gte": since.isoformat(), "offset": offset, "limit": limit}
        return Request("GET", path, {**query, **order})

    tasks = _read_all(api, request, dag)
    if api.server().major == 2:
        api.confirm_dag(dag, tasks)
    return tasks


def _of_group_in_run(api: Api, dag: str, run_id: str, group: str) -> list[Task]:
    def request(offset: int, limit: int, order: Mapping[str, str]) -> Request:
        query = {"task_group_id": group, "offset": offset, "limit": limit, **order}
        return Request("GET", run_path(dag, run_id) + "/taskInstances", query)

    try:
        return _read_all(api, request, dag)
    except NotFound:
        return []
    except CallFailed as failed:
        # The 404 for an unknown group does not name the DAG, so it does not count as an absence.
        if failed.status == 404:
            return []
        raise


def _read_all(
    api: Api, request: Callable[[int, int, Mapping[str, str]], Request], dag: str = ""
) -> list[Task]:
    """Reads a whole listing. `request` builds a page's call from offset, limit and order."""
    is_airflow_2 = api.server().major == 2

    def fetch(offset: int, limit: int) -> paging.Page:
        page = api.call(request(offset, limit, {} if is_airflow_2 else {"order_by": "id"}), dag).json
        return paging.Page(page["task_instances"], page["total_entries"])

    if is_airflow_2:
        rows = paging.read_unordered(fetch, _PAGE)
    else:
        rows = paging.read_ordered(fetch, lambda row: row["id"], _PAGE)
    # A retry gets a new, later id, so one task can be listed twice. The later row wins.
    tasks = map(records.task, rows)
    return list({(each.dag, each.run_id, each.task, each.map_index): each for each in tasks}.values())
