"""The fake's routes under the API's root. Only those that dagcue uses are implemented."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import product
from typing import Any, TypeVar
from urllib.parse import unquote

from sandbox.fake_airflow import triggering, wire
from sandbox.fake_airflow.wire import ApiError, Call, Json
from sandbox.fake_airflow.world import DagRecord, RunRecord, TaskRecord, World

T = TypeVar("T")
Route = Callable[..., Json]

_PAGE_CAP = 100
_RANGES_2 = ("execution_date", "start_date", "end_date", "updated_at")
_RANGES_3 = ("logical_date", "run_after", "start_date", "end_date", "updated_at")
_RUN_FILTERS_2 = {"limit", "offset", "order_by", "state", "fields"} | {
    f"{column}_{bound}" for column in _RANGES_2 for bound in ("gte", "lte")
}


def _param(call: Call, name: str, default: Any = None) -> Any:
    """Returns the first value of a query parameter."""
    return call.query.get(name, [default])[0]


def _page(world: World, call: Call, key: str, rows: Sequence[T], to_json: Callable[[T], Json]) -> Json:
    """Returns the requested page of rows, with the limit on its size that this version has."""
    limit = int(_param(call, "limit", 100 if world.major == 2 else 50))
    if not (world.version.startswith("3.0.") or (world.major == 2 and key == "task_instances")):
        limit = min(limit, _PAGE_CAP)
    offset = int(_param(call, "offset", 0))
    return {key: [to_json(row) for row in rows[offset : offset + limit]], "total_entries": len(rows)}


def _dag(world: World, name: str) -> DagRecord:
    if name not in world.dags:
        raise ApiError(404, f"The DAG with dag_id: {name} was not found")
    return world.dags[name]


def _run(world: World, dag: str, run_id: str) -> RunRecord:
    if (dag, run_id) not in world.runs:
        raise ApiError(404, f"The DagRun with dag_id: `{dag}` and run_id: `{run_id}` was not found")
    return world.runs[dag, run_id]


def _runs_of(world: World, dag: str, changed_since: str | None = None) -> list[RunRecord]:
    # Airflow 2 lists nothing for an unknown DAG.
    if dag != "~" and world.major > 2:
        _dag(world, dag)
    runs = (
        world.runs_changed_since(datetime.fromisoformat(changed_since))
        if changed_since
        else world.runs.values()
    )
    return [run for run in runs if dag in ("~", run.dag)]


def _in_ranges(world: World, call: Call, runs: list[RunRecord]) -> list[RunRecord]:
    """Keeps the runs that pass the call's `_gte` and `_lte` filters."""
    for column in _RANGES_2 if world.major == 2 else _RANGES_3:
        name = column.replace("execution_date", "logical_date")
        if text := _param(call, f"{column}_gte"):
            first = datetime.fromisoformat(text)
            runs = [run for run in runs if (at := getattr(run, name)) and at >= first]
        if text := _param(call, f"{column}_lte"):
            last = datetime.fromisoformat(text)
            runs = [run for run in runs if (at := getattr(run, name)) and at <= last]
    return runs


def _list_runs(world: World, call: Call, dag: str) -> Json:
    if world.major == 2 and (unknown := call.query.keys() - _RUN_FILTERS_2):
        raise ApiError(400, f"Extra query parameter(s) {', '.join(unknown)} not in spec")
    runs = _in_ranges(world, call, _runs_of(world, dag, _param(call, "updated_at_gte")))
    if states := call.query.get("state"):
        runs = [run for run in runs if run.state in states]
    if (pattern := _param(call, "run_id_pattern")) and not world.version.startswith("3.0."):
        like = re.compile("|".join(map(re.escape, pattern.split("|"))).replace("_", "."), re.IGNORECASE)
        runs = [run for run in runs if like.search(run.run_id)]
    order = _param(call, "order_by", "id")
    if order not in ("id", "-id"):
        raise ApiError(400, f"The fake orders runs by id only, not by '{order}'")
    ordered = runs if order == "id" else runs[::-1]
    return _page(world, call, "dag_runs", ordered, lambda run: wire.run(run, world.major))


def _patch_run(world: World, call: Call, dag: str, run_id: str) -> Json:
    run = _run(world, dag, run_id)
    if call.body["state"] == "failed":
        world.mark_failed(run)
    else:
        world.set_state(run, call.body["state"])
    return wire.run(run, world.major)


def _tasks_of(runs: Sequence[RunRecord]) -> list[tuple[RunRecord, TaskRecord]]:
    return sorted(((run, task) for run in runs for task in run.tasks.values()), key=lambda pair: pair[1].id)


def _list_tasks(world: World, call: Call, dag: str, run_id: str) -> Json:
    pairs = _tasks_of(_runs_of(world, dag) if run_id == "~" else [_run(world, dag, run_id)])
    if since := _param(call, "updated_at_gte"):
        pairs = [pair for pair in pairs if pair[1].updated_at >= datetime.fromisoformat(since)]
    if (group := _param(call, "task_group_id")) and not world.version.startswith(("2.", "3.0.", "3.1.")):
        if group not in (groups := _dag(world, dag).groups):
            raise ApiError(404, {"reason": "not_found", "message": f"Task group {group} not found"})
        pairs = [pair for pair in pairs if pair[1].task in groups[group]]
    return _page(world, call, "task_instances", pairs, lambda pair: wire.task(*pair, world.major))


def _batch_tasks(world: World, call: Call) -> Json:
    dags, run_ids, tasks = (set(call.body.get(key) or ()) for key in ("dag_ids", "dag_run_ids", "task_ids"))
    if dags and run_ids:
        runs = [world.runs[key] for key in product(dags, run_ids) if key in world.runs]
    else:
        runs = [run for run in world.runs.values() if not dags or run.dag in dags]
        runs = [run for run in runs if not run_ids or run.run_id in run_ids]
    pairs = [pair for pair in _tasks_of(runs) if not tasks or pair[1].task in tasks]
    shown = pairs[call.body.get("page_offset", 0) :][: call.body.get("page_limit", 100)]
    return {"task_instances": [wire.task(*pair, world.major) for pair in shown], "total_entries": len(pairs)}


def _list_tries(world: World, call: Call, dag: str, run_id: str, task: str) -> Json:
    run = _run(world, dag, run_id)
    latest = run.tasks[task, -1]
    tries = [wire.task(run, each, world.major) for each in (*latest.earlier_tries, latest)]
    return {"task_instances": tries, "total_entries": len(tries)}


def _list_dag_tasks(world: World, call: Call, name: str) -> Json:
    if name not in world.dags and world.major == 2:
        raise ApiError(404, "DAG not found")
    tasks = [wire.dag_task(world.dags[name], task) for task in _dag(world, name).tasks]
    return {"tasks": tasks, "total_entries": len(tasks)}


def _list_dags(world: World, call: Call) -> Json:
    everything = _param(call, "only_active" if world.major == 2 else "exclude_stale") == "false"
    dags = [dag for _, dag in sorted(world.dags.items()) if everything or wire.is_listed(dag, world.major)]
    return _page(world, call, "dags", dags, lambda dag: wire.dag(dag, world.major))


def _dag_details(world: World, call: Call, name: str) -> Json:
    dag = _dag(world, name)
    if dag.removed and world.major == 2:
        raise ApiError(404, f"The DAG with dag_id: {name} was not found")
    return wire.dag_details(dag, world.major)


def _list_pools(world: World, call: Call) -> Json:
    pools = [
        {"name": name, "slots": slots, "open_slots": free} for name, (slots, free) in world.pools.items()
    ]
    page = _page(world, call, "pools", pools, dict)
    if world.version.startswith(("2.", "3.0.")) and any(pool["slots"] == -1 for pool in page["pools"]):
        raise ApiError(500, "inf is not of type 'integer'")
    return page


def _list_import_errors(world: World, call: Call) -> Json:
    broken = [dag.dag for dag in world.dags.values() if dag.broken]
    errors = [{"filename": f"/dags/{dag}.py", "stack_trace": "RuntimeError: broken"} for dag in broken]
    return _page(world, call, "import_errors", errors, dict)


_TABLE: list[tuple[str, str, Route]] = [
    ("POST", "/dags/*/dagRuns", lambda w, call, dag: triggering.trigger(w, dag, call.body)),
    ("GET", "/dags/*/dagRuns/*", lambda w, _, dag, run_id: wire.run(_run(w, dag, run_id), w.major)),
    ("GET", "/dags/*/dagRuns", _list_runs),
    ("PATCH", "/dags/*/dagRuns/*", _patch_run),
    ("GET", "/dags/*/dagRuns/*/taskInstances", _list_tasks),
    ("POST", "/dags/~/dagRuns/~/taskInstances/list", _batch_tasks),
    ("GET", "/dags/*/dagRuns/*/taskInstances/*/tries", _list_tries),
    ("GET", "/dags/*/tasks", _list_dag_tasks),
    ("GET", "/dags/*/details", _dag_details),
    ("GET", "/dags/*", lambda w, _, dag: wire.dag(_dag(w, dag), w.major)),
    ("GET", "/dags", _list_dags),
    ("GET", "/pools", _list_pools),
    ("GET", "/importErrors", _list_import_errors),
]
_ROUTES = [(method, re.compile(path.replace("*", "([^/]+)")), route) for method, path, route in _TABLE]


def find(method: str, path: str) -> tuple[Route, list[str]] | None:
    """Returns the route for a call and the ids in its path, or None if no route matches."""
    for route_method, pattern, route in _ROUTES:
        if method == route_method and (match := pattern.fullmatch(unquote(path))):
            return route, list(match.groups())
    return None
