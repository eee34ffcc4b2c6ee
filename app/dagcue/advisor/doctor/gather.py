"""Asks Airflow, dagcue and PostgreSQL for the facts. Every loop here has a bound."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from dagcue.advisor.doctor import records, settings, task_limits
from dagcue.advisor.doctor.facts import Activity, Capacity, Facts, ImportFailure, Shape
from dagcue.advisor.doctor.ledger import Ledger, Target
from dagcue.advisor.doctor.postgres import Database
from dagcue.advisor.doctor.probe import Listing, Probe, Unread
from dagcue.advisor.doctor.records import Dag, Pool
from dagcue.advisor.doctor.settings import Config, Source
from dagcue.advisor.doctor.xcoms import Scale, Volume
from dagcue.core.airflow import Unavailable
from dagcue.gateways.airflow.records import Row

_MOST_DAGS = 5000
_MOST_PER_STATE = 1000
_MOST_IMPORT_ERRORS = 100
_MOST_POOLS = 100
_MOST_LOOKUPS = 100
_EVERY_RUN = "/dags/~/dagRuns"


@dataclass(frozen=True)
class Given:
    """What the operator says of the Airflow, beside what it says of itself."""

    # The first that has a setting wins, and all win over /config.
    sources: Sequence[Source] = ()
    schedulers: int | None = None
    workers: int | None = None


@dataclass(frozen=True)
class Scope:
    # Empty for all of them.
    dags: Sequence[str] = ()
    most_dags: int = 50
    parse_report: Mapping[str, float] | None = None


def gather(
    probe: Probe, ledger: Ledger, given: Given, scope: Scope, database: Database | Unread | None
) -> Facts:
    config, refusal = read_config(probe, given)
    health = probe.airflow.health()
    query = {"only_active" if probe.is_2 else "exclude_stale": "false", "order_by": "dag_id"}
    dags = probe.many("/dags", "dags", records.dag, _MOST_DAGS, query)
    known = {} if isinstance(dags, Unread) else {dag.id: dag for dag in dags.items}
    targets = ledger.targets(probe.airflow.settings.name)
    ours = [] if isinstance(targets, Unread) else targets
    now, activity = datetime.now(UTC), _activity(probe)
    waiting = [] if isinstance(activity, Unread) else activity.tasks["scheduled"].items
    # Read at once, while the pools are still as full as they were when those tasks were waiting.
    pools = read_pools(probe, (task.pool for task in waiting))
    due = _due_a_look(_find(probe, scope.dags or known, known), [task.dag for task in waiting], ours, scope)
    shapes = {dag.id: read_shape(probe, dag) for dag in due[: scope.most_dags]}
    pools |= read_pools(probe, pools_of(shapes.values()) - pools.keys())
    return Facts(
        now=now,
        version=probe.version,
        capacity=Capacity(config, pools, given.schedulers or read_schedulers(probe), given.workers),
        config_refusal=refusal,
        our_calls=probe.airflow.settings.max_concurrent,
        health=Unread(health.cause) if isinstance(health, Unavailable) else health,
        dags=dags,
        shapes=shapes,
        passed_over=len(due) - len(shapes),
        activity=activity,
        import_failures=probe.many("/importErrors", "import_errors", import_failure, _MOST_IMPORT_ERRORS),
        parse_report=scope.parse_report,
        xcoms=_xcoms(probe, shapes),
        targets=targets,
        target_dags=_find(probe, (target.dag for target in ours), known),
        database=database,
    )


def read_config(probe: Probe, given: Given) -> tuple[Config, Unread | None]:
    """The settings, and why /config gave none."""
    served = probe.one("/config", settings.from_api)
    if isinstance(served, Unread):
        return settings.resolve(probe.release, given.sources), served
    return settings.resolve(probe.release, [*given.sources, served]), None


def read_schedulers(probe: Probe) -> int | None:
    if probe.is_2:
        return None
    query = {"job_type": "SchedulerJob", "job_state": "running", "is_alive": "true", "limit": 100}
    # The total leaves `is_alive` out of account.
    count = probe.one("/jobs", lambda reply: len(reply["jobs"]), query)
    return None if isinstance(count, Unread) else count or None


def read_shape(probe: Probe, dag: Dag) -> Shape:
    graph = records.read_graph(probe, dag.id)
    if isinstance(graph, Unread) or not dag.has_task_limits:
        return Shape(dag, graph)
    return Shape(dag, graph, task_limits.read(probe, dag, graph))


def pools_of(shapes: Iterable[Shape]) -> set[str]:
    graphs = (shape.graph for shape in shapes if not isinstance(shape.graph, Unread))
    return {task.pool for graph in graphs for task in graph.values() if not task.empty}


def read_pools(probe: Probe, names: Iterable[str]) -> dict[str, Pool | Unread]:
    beyond = Unread(f"dagcue reads only {_MOST_POOLS} pools")
    return {
        name: records.read_pool(probe, name) if number < _MOST_POOLS else beyond
        for number, name in enumerate(sorted(set(names)))
    }


def import_failure(row: Row) -> ImportFailure:
    file, trace = str(row["filename"]), str(row["stack_trace"])
    kinds = re.findall(r"^(?:\w+\.)*(\w*(?:Error|Exception|Timeout|Exit))\b", trace, re.MULTILINE)
    lines = re.findall(rf'{re.escape(file)}", line (\d+)', trace)
    return ImportFailure(file, kinds[-1] if kinds else "an error", int(lines[-1]) if lines else None)


def _activity(probe: Probe) -> Activity | Unread:
    runs, tasks = {}, {}
    for state in ("queued", "running"):
        query = {"state": state, "order_by": "id"}
        listed = probe.many(_EVERY_RUN, "dag_runs", records.run, _MOST_PER_STATE, query)
        if isinstance(listed, Unread):
            return listed
        runs[state] = listed
    # Against the order in which a task passes through them, so that none that moves on is counted twice.
    for state in ("deferred", "running", "queued", "scheduled"):
        found = records.read_instances(probe, _EVERY_RUN + "/~", _MOST_PER_STATE, state)
        if isinstance(found, Unread):
            return found
        tasks[state] = found
    return Activity(runs, tasks)


def _find(probe: Probe, names: Iterable[str], known: Mapping[str, Dag]) -> dict[str, Dag | Unread]:
    """A DAG that the list lacks may be past its end, or hidden from this account, so it is asked for."""
    wanted = dict.fromkeys(names)
    asked = {name: read_dag(probe, name) for name in [it for it in wanted if it not in known][:_MOST_LOOKUPS]}
    beyond = Unread(f"dagcue looks up only {_MOST_LOOKUPS} unlisted DAGs")
    return {name: known.get(name) or asked.get(name, beyond) for name in wanted}


def read_dag(probe: Probe, name: str) -> Dag | Unread:
    # `~` would mean every DAG, and `..` another route.
    if not re.fullmatch(r"[\w.-]+", name) or not name.strip("."):
        return Unread("no DAG can have that id", absent=True)
    return probe.one(records.dag_path(name), records.dag)


def _due_a_look(
    dags: Mapping[str, Dag | Unread], waiting: Iterable[str], targets: Iterable[Target], scope: Scope
) -> list[Dag]:
    """Those with tasks waiting first, then those that rules launch."""
    busy, launched = set(waiting), {target.dag for target in targets}
    found = (dag for dag in dags.values() if isinstance(dag, Dag))
    due = (dag for dag in found if scope.dags or not (dag.error or dag.paused))
    return sorted(due, key=lambda dag: (dag.id not in busy, dag.id not in launched, dag.id))


def _xcoms(probe: Probe, dags: Iterable[str]) -> dict[str, Volume | Unread]:
    scale, volumes = Scale(probe), dict[str, Volume | Unread]()
    for dag in dags:
        runs = records.read_ended_runs(probe, dag, 1)
        if not isinstance(runs, Listing):
            volumes[dag] = runs
        elif runs.items:
            volumes[dag] = scale.weigh(runs.items[0])
    return volumes
