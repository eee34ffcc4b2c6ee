"""Works out which of Airflow's concurrency limits a DAG reaches first."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from dagcue.advisor.doctor.facts import Capacity, DagDetails
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.records import Graph, Pool
from dagcue.advisor.doctor.settings import Reading
from dagcue.advisor.doctor.task_limits import PER_RUN
from dagcue.core.text import pluralise


@dataclass(frozen=True)
class Limit:
    """One concurrency limit, as it applies to one DAG."""

    # One of pool, executor, parallelism and worker_concurrency, or the name of a DAG or task argument.
    kind: str
    # How many of the tasks that it covers may run at once.
    allows: float
    # How many of those tasks one run could start at once. It is infinite if any of them is mapped.
    wanted: float
    # Names the limit and its value, for use in messages.
    text: str
    fix: str
    # True if the limit applies to each run separately, and False if all of the DAG's runs share it.
    per_run: bool = False
    pool: str | None = None

    @property
    def slows_one_run(self) -> bool:
        return self.allows < self.wanted


def first_limit(details: DagDetails, capacity: Capacity) -> Limit | None:
    """Returns the first limit that a DAG reaches, or None if that cannot be worked out.

    That is the lowest limit that slows a single run. Failing that, it is the lowest that the DAG's concurrent
    runs can reach together, and failing that, `max_active_runs` itself.
    """
    if isinstance(details.graph, Unread):
        return None
    levels, max_runs = TaskLevels(details.graph), details.dag.max_active_runs
    limits = [
        *_pool_limits(details.graph, levels, capacity.pools),
        *_dag_limits(details, levels, capacity),
        *_shared_limits(levels.widest(), capacity),
    ]
    concurrent_runs = max_runs or 1
    reached = [
        limit for limit in limits if limit.allows < limit.wanted * (1 if limit.per_run else concurrent_runs)
    ]
    if reached and max_runs != 0:
        return min(reached, key=lambda limit: (not limit.slows_one_run, limit.allows))
    if max_runs is None:
        return None
    width = max(levels.widest(), 1)
    # The width may be infinite, and zero times infinity is NaN.
    allows = max_runs * width if max_runs else 0
    return Limit("max_active_runs", allows, width, f"max_active_runs = {max_runs}", active_runs_fix(capacity))


def active_runs_fix(capacity: Capacity) -> str:
    default = capacity.config.label("max_active_runs_per_dag")
    return f"Raise max_active_runs on the DAG, if its runs may overlap; its default is {default}."


class TaskLevels:
    """Groups a DAG's tasks by their depth in the graph. Tasks on one level can run at the same time."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        upstream: dict[str, set[str]] = {name: set() for name in graph}
        for task in graph.values():
            for name in upstream.keys() & task.downstream:
                upstream[name].add(task.id)
        self.upstream = upstream
        self._depth: dict[str, int] = {}
        try:
            for name in TopologicalSorter(upstream).static_order():
                # An empty task takes no time, so the tasks after it stay on its level.
                depths = (
                    self._depth[parent] + (0 if graph[parent].empty else 1) for parent in upstream[name]
                )
                self._depth[name] = max(depths, default=0)
        except CycleError:
            self._depth = dict.fromkeys(graph, 0)

    def widest(self, among: Collection[str] | None = None) -> float:
        """Returns the most tasks on any one level, counting only those in `among` if it is given.

        A mapped task counts as infinitely many, and an empty task as none.
        """
        widths: dict[int, float] = defaultdict(float)
        for name in self._graph if among is None else among:
            if not self._graph[name].empty:
                widths[self._depth[name]] += math.inf if self._graph[name].mapped else 1
        return max(widths.values(), default=0)


def _pool_limits(graph: Graph, levels: TaskLevels, pools: Mapping[str, Pool | Unread]) -> Iterator[Limit]:
    """Yields a limit for each pool that the DAG uses, unless the pool is unlimited or could not be read."""
    for name in sorted({task.pool for task in graph.values() if not task.empty}):
        tasks = [task for task in graph.values() if task.pool == name and not task.empty]
        pool, wanted = pools.get(name), levels.widest([task.id for task in tasks])
        if isinstance(pool, Unread) and pool.absent:
            fix = f"Create it: airflow pools set {name} SLOTS DESCRIPTION."
            yield Limit("pool", 0, wanted, f"pool {name}, which does not exist", fix, pool=name)
        elif isinstance(pool, Pool) and pool.slots >= 0:
            slots_needed = [task.pool_slots for task in tasks]
            # A task too large for the pool can never start, so report that. Otherwise assume the best case.
            per_task = max(slots_needed) if max(slots_needed) > pool.slots else min(slots_needed)
            text = f"pool {name} with {pluralise(pool.slots, 'slot')}"
            if per_task > 1:
                text += f", of which each task needs {per_task}"
            yield Limit("pool", pool.slots // per_task, wanted, text, pool_fix(name), pool=name)


def pool_fix(name: str) -> str:
    return f"Give pool {name} more slots, if the system it protects can cope, or move tasks to another pool."


def _dag_limits(details: DagDetails, levels: TaskLevels, capacity: Capacity) -> Iterator[Limit]:
    """Yields the limits that are set on the DAG itself and on its tasks."""
    if (maximum := details.dag.max_active_tasks) is not None:
        # Airflow 2 applies this limit across all of a DAG's runs, and Airflow 3 to each run separately.
        per_run = capacity.config.release[0] > 2
        text = f"max_active_tasks = {maximum} {'in each run' if per_run else 'over all its runs'}"
        yield Limit("max_active_tasks", maximum, levels.widest(), text, active_tasks_fix(capacity), per_run)
    if not isinstance(details.task_limits, Unread):
        for (task, name), maximum in details.task_limits.items():
            text, fix = f"{name} = {maximum} on task {task}", f"Raise {name} on task {task}."
            yield Limit(name, maximum, levels.widest([task]), text, fix, per_run=name == PER_RUN)


def active_tasks_fix(capacity: Capacity) -> str:
    default = capacity.config.label("max_active_tasks_per_dag")
    return f"Raise max_active_tasks on the DAG; its default is {default}."


def _shared_limits(wanted: float, capacity: Capacity) -> Iterator[Limit]:
    """Yields the limits that all DAGs share: the executor, `parallelism` and the Celery workers."""
    config = capacity.config
    if config.uses("sequential"):
        fix = f"Set {config.label('executor')} to LocalExecutor, on PostgreSQL."
        yield Limit("executor", 1, wanted, config.describe("executor"), fix)
    if slots := executor_slots(capacity):
        yield Limit("parallelism", slots, wanted, describe_parallelism(capacity), parallelism_fix(capacity))
    if (per_worker := worker_limit(capacity)) and capacity.workers:
        text = f"{per_worker} on {pluralise(capacity.workers, 'worker')}"
        fix = f"Add Celery workers, or raise {per_worker.label} if each has memory to spare."
        yield Limit("worker_concurrency", per_worker.number * capacity.workers, wanted, text, fix)


def executor_slots(capacity: Capacity) -> int | None:
    """Returns `parallelism` summed over the schedulers, or None if it was not read or is 0 (unlimited)."""
    parallelism = capacity.config.get("parallelism")
    if parallelism is None or parallelism.number <= 0:
        return None
    return int(parallelism.number) * (capacity.schedulers or 1)


def describe_parallelism(capacity: Capacity) -> str:
    setting = capacity.config.describe("parallelism")
    if capacity.schedulers is None:
        return f"{setting} per scheduler"
    if capacity.schedulers > 1:
        return f"{setting} on each of {capacity.schedulers} schedulers"
    return setting


def parallelism_fix(capacity: Capacity) -> str:
    return f"Raise {capacity.config.label('parallelism')}, if the workers and the database have capacity."


def worker_limit(capacity: Capacity) -> Reading | None:
    """Returns the setting that limits one Celery worker, or None if there is none or Celery is not used.

    With autoscaling, Celery ignores `worker_concurrency`.
    """
    config = capacity.config
    if not config.uses("celery"):
        return None
    setting = config.get("worker_autoscale") or config.get("worker_concurrency")
    return setting if setting and setting.number > 0 else None
