"""Gathers the facts from Airflow and dagcue. Every list and every loop of requests has an upper limit."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from dagcue.advisor.doctor import records, settings, task_limits
from dagcue.advisor.doctor.dagcue_reader import DagcueReader, Target
from dagcue.advisor.doctor.facts import Activity, Capacity, DagDetails, Facts, ImportFailure
from dagcue.advisor.doctor.postgres import Database
from dagcue.advisor.doctor.probe import Listing, Probe, Unread
from dagcue.advisor.doctor.records import Dag, Pool
from dagcue.advisor.doctor.settings import Config, Source
from dagcue.advisor.doctor.xcoms import XComSampler, XComUsage
from dagcue.core.airflow import Unavailable
from dagcue.gateways.airflow.records import Row

_MAX_DAGS = 5000
_MAX_PER_STATE = 1000
_MAX_IMPORT_ERRORS = 100
_MAX_POOLS = 100
_MAX_LOOKUPS = 100
_EVERY_RUN = "/dags/~/dagRuns"


@dataclass(frozen=True)
class Overrides:
    """What the operator supplies on the command line or in the environment. It overrides Airflow's API."""

    # In order of precedence. All of them take precedence over /config.
    sources: Sequence[Source] = ()
    schedulers: int | None = None
    workers: int | None = None


@dataclass(frozen=True)
class Scope:
    """Which DAGs to read in detail, and the parse times from --parse-report if it was given."""

    # The DAGs to read in detail. If it is empty, they are chosen from all DAGs.
    dags: Sequence[str] = ()
    max_dags: int = 50
    parse_report: Mapping[str, float] | None = None


def gather(
    probe: Probe, reader: DagcueReader, overrides: Overrides, scope: Scope, database: Database | Unread | None
) -> Facts:
    """Reads everything that the checks need. `database` has already been read, and is passed through."""
    config, config_error = read_config(probe, overrides)
    health = probe.airflow.health()
    query = {"only_active" if probe.is_2 else "exclude_stale": "false", "order_by": "dag_id"}
    dags = probe.get_list("/dags", "dags", records.parse_dag, _MAX_DAGS, query)
    known = {} if isinstance(dags, Unread) else {dag.id: dag for dag in dags.items}
    targets = reader.targets(probe.airflow.settings.name)
    rule_targets = [] if isinstance(targets, Unread) else targets
    now, activity = datetime.now(UTC), _read_activity(probe)
    waiting = [] if isinstance(activity, Unread) else activity.tasks["scheduled"].items
    # Read these pools straight away, so that their usage matches the waiting tasks that were just listed.
    pools = read_pools(probe, (task.pool for task in waiting))
    in_scope = _find_dags(probe, scope.dags or known, known)
    candidates = _prioritise(in_scope, [task.dag for task in waiting], rule_targets, scope)
    details = {dag.id: read_details(probe, dag) for dag in candidates[: scope.max_dags]}
    pools |= read_pools(probe, pools_of(details.values()) - pools.keys())
    return Facts(
        now=now,
        version=probe.version,
        capacity=Capacity(config, pools, overrides.schedulers or read_schedulers(probe), overrides.workers),
        config_error=config_error,
        max_concurrent=probe.airflow.settings.max_concurrent,
        health=Unread(health.cause) if isinstance(health, Unavailable) else health,
        dags=dags,
        details=details,
        skipped_dags=len(candidates) - len(details),
        activity=activity,
        import_failures=probe.get_list(
            "/importErrors", "import_errors", parse_import_failure, _MAX_IMPORT_ERRORS
        ),
        parse_report=scope.parse_report,
        xcoms=_measure_xcoms(probe, details),
        targets=targets,
        target_dags=_find_dags(probe, (target.dag for target in rule_targets), known),
        database=database,
    )


def read_config(probe: Probe, overrides: Overrides) -> tuple[Config, Unread | None]:
    """Returns Airflow's settings, and the reason why /config could not be read, if it could not."""
    served = probe.get("/config", settings.from_api)
    if isinstance(served, Unread):
        return settings.resolve(probe.release, overrides.sources), served
    return settings.resolve(probe.release, [*overrides.sources, served]), None


def read_schedulers(probe: Probe) -> int | None:
    """Returns how many schedulers are alive, or None if none is found. Airflow 2's API does not say."""
    if probe.is_2:
        return None
    query = {"job_type": "SchedulerJob", "job_state": "running", "is_alive": "true", "limit": 100}
    # Count the rows, because Airflow's `total_entries` ignores the `is_alive` filter.
    count = probe.get("/jobs", lambda reply: len(reply["jobs"]), query)
    if isinstance(count, Unread) or count == 0:
        return None
    return count


def read_details(probe: Probe, dag: Dag) -> DagDetails:
    """Reads a DAG's task graph, and its per-task limits if Airflow says that it has any."""
    graph = records.read_graph(probe, dag.id)
    if isinstance(graph, Unread) or not dag.has_task_limits:
        return DagDetails(dag, graph)
    return DagDetails(dag, graph, task_limits.read(probe, dag, graph))


def pools_of(dags: Iterable[DagDetails]) -> set[str]:
    """Returns the names of the pools that these DAGs' tasks use."""
    graphs = (details.graph for details in dags if not isinstance(details.graph, Unread))
    return {task.pool for graph in graphs for task in graph.values() if not task.empty}


def read_pools(probe: Probe, names: Iterable[str]) -> dict[str, Pool | Unread]:
    """Reads each of the named pools, up to `_MAX_POOLS` of them."""
    over_limit = Unread(f"dagcue reads only {_MAX_POOLS} pools")
    return {
        name: records.read_pool(probe, name) if number < _MAX_POOLS else over_limit
        for number, name in enumerate(sorted(set(names)))
    }


def parse_import_failure(row: Row) -> ImportFailure:
    """Extracts the exception's class and the line in the DAG file from one of Airflow's import errors."""
    file, trace = str(row["filename"]), str(row["stack_trace"])
    kinds = re.findall(r"^(?:\w+\.)*(\w*(?:Error|Exception|Timeout|Exit))\b", trace, re.MULTILINE)
    lines = re.findall(rf'{re.escape(file)}", line (\d+)', trace)
    return ImportFailure(file, kinds[-1] if kinds else "an error", int(lines[-1]) if lines else None)


def _read_activity(probe: Probe) -> Activity | Unread:
    """Lists the unfinished runs and task instances of all DAGs."""
    runs, tasks = {}, {}
    for state in ("queued", "running"):
        query = {"state": state, "order_by": "id"}
        listed = probe.get_list(_EVERY_RUN, "dag_runs", records.parse_run, _MAX_PER_STATE, query)
        if isinstance(listed, Unread):
            return listed
        runs[state] = listed
    # Read the states in the reverse of the order that a task goes through them, so that a task which advances
    # between two requests is not counted twice.
    for state in ("deferred", "running", "queued", "scheduled"):
        found = records.read_instances(probe, _EVERY_RUN + "/~", _MAX_PER_STATE, state)
        if isinstance(found, Unread):
            return found
        tasks[state] = found
    return Activity(runs, tasks)


def _find_dags(probe: Probe, names: Iterable[str], known: Mapping[str, Dag]) -> dict[str, Dag | Unread]:
    """Returns each named DAG, asking Airflow for those that are not in `known`.

    A DAG can exist without being listed: the list may have been cut short, or may hide it from this account.
    """
    wanted = dict.fromkeys(names)
    unlisted = [name for name in wanted if name not in known]
    fetched = {name: read_dag(probe, name) for name in unlisted[:_MAX_LOOKUPS]}
    over_limit = Unread(f"dagcue looks up only {_MAX_LOOKUPS} unlisted DAGs")
    return {name: known.get(name) or fetched.get(name, over_limit) for name in wanted}


def read_dag(probe: Probe, name: str) -> Dag | Unread:
    # Validate the id first: in a URL, `~` would mean every DAG and `..` would lead to another route.
    if not re.fullmatch(r"[\w.-]+", name) or not name.strip("."):
        return Unread("no DAG can have that id", absent=True)
    return probe.get(records.dag_path(name), records.parse_dag)


def _prioritise(
    dags: Mapping[str, Dag | Unread], waiting: Iterable[str], targets: Iterable[Target], scope: Scope
) -> list[Dag]:
    """Returns the DAGs to read in detail: first those with waiting tasks, then those that rules launch.

    Paused and broken DAGs are left out unless the operator named them.
    """
    busy, launched = set(waiting), {target.dag for target in targets}
    found = (dag for dag in dags.values() if isinstance(dag, Dag))
    eligible = (dag for dag in found if scope.dags or not (dag.error or dag.paused))
    return sorted(eligible, key=lambda dag: (dag.id not in busy, dag.id not in launched, dag.id))


def _measure_xcoms(probe: Probe, dags: Iterable[str]) -> dict[str, XComUsage | Unread]:
    """Measures the XComs of each DAG's last finished run. A DAG with no finished run is left out."""
    sampler, usages = XComSampler(probe), dict[str, XComUsage | Unread]()
    for dag in dags:
        runs = records.read_ended_runs(probe, dag, 1)
        if not isinstance(runs, Listing):
            usages[dag] = runs
        elif runs.items:
            usages[dag] = sampler.measure(runs.items[0])
    return usages
