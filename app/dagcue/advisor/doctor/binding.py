"""Which of Airflow's limits a DAG meets first."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from dagcue.advisor.doctor.facts import Capacity, Shape
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.records import Graph, Pool
from dagcue.advisor.doctor.settings import Reading
from dagcue.advisor.doctor.task_limits import PER_RUN
from dagcue.core.text import pluralise


@dataclass(frozen=True)
class Limit:
    # pool, parallelism, worker_concurrency, or the argument of a DAG or task.
    kind: str
    # How many of the tasks that it covers may run at once.
    allows: float
    # How many of them one run could start at once. A mapped task makes that infinite.
    wanted: float
    text: str
    fix: str
    # It counts within each run, as against over all of them.
    per_run: bool = False
    pool: str | None = None

    @property
    def slows_one_run(self) -> bool:
        return self.allows < self.wanted


def binding(shape: Shape, capacity: Capacity) -> Limit | None:
    """The lowest limit that slows a single run, else the lowest that the DAG's runs can reach together."""
    if isinstance(shape.graph, Unread):
        return None
    stages, runs = Stages(shape.graph), shape.dag.max_active_runs
    limits = [
        *_pools(shape.graph, stages, capacity.pools),
        *_own(shape, stages, capacity),
        *_shared(stages.widest(), capacity),
    ]
    reached = [it for it in limits if it.allows < it.wanted * (1 if it.per_run else runs or 1)]
    if reached and runs != 0:
        return min(reached, key=lambda it: (not it.slows_one_run, it.allows))
    if runs is None:
        return None
    width = max(stages.widest(), 1)
    text = f"max_active_runs = {runs}"
    return Limit("max_active_runs", runs and runs * width, width, text, active_runs_fix(capacity))


def active_runs_fix(capacity: Capacity) -> str:
    default = capacity.config.label("max_active_runs_per_dag")
    return f"Raise max_active_runs on the DAG, if its runs may overlap; its default is {default}."


class Stages:
    """Tasks at the same depth of the graph can run together."""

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
                self._depth[name] = max(
                    (self._depth[it] + (not graph[it].empty) for it in upstream[name]), default=0
                )
        except CycleError:
            self._depth = dict.fromkeys(graph, 0)

    def widest(self, among: Collection[str] | None = None) -> float:
        widths: dict[int, float] = defaultdict(float)
        for name in self._graph if among is None else among:
            if not self._graph[name].empty:
                widths[self._depth[name]] += math.inf if self._graph[name].mapped else 1
        return max(widths.values(), default=0)


def _pools(graph: Graph, stages: Stages, pools: Mapping[str, Pool | Unread]) -> Iterator[Limit]:
    for name in sorted({task.pool for task in graph.values() if not task.empty}):
        tasks = [task for task in graph.values() if task.pool == name and not task.empty]
        pool, wanted = pools.get(name), stages.widest([task.id for task in tasks])
        if isinstance(pool, Unread) and pool.absent:
            fix = f"Create it: airflow pools set {name} SLOTS DESCRIPTION."
            yield Limit("pool", 0, wanted, f"pool {name}, which does not exist", fix, pool=name)
        elif isinstance(pool, Pool) and pool.slots >= 0:
            takes = [task.pool_slots for task in tasks]
            each = max(takes) if max(takes) > pool.slots else min(takes)
            text = f"pool {name} with {pluralise(pool.slots, 'slot')}" + f", {each} to a task" * (each > 1)
            yield Limit("pool", pool.slots // each, wanted, text, pool_fix(name), pool=name)


def pool_fix(name: str) -> str:
    return f"Give pool {name} more slots, if what it protects can take them, or move tasks to another pool."


def _own(shape: Shape, stages: Stages, capacity: Capacity) -> Iterator[Limit]:
    if (most := shape.dag.max_active_tasks) is not None:
        # Airflow 2 counts it over all of a DAG's runs, and Airflow 3 within each.
        per_run = capacity.config.release[0] > 2
        text = f"max_active_tasks = {most} {'in each run' if per_run else 'over all its runs'}"
        yield Limit("max_active_tasks", most, stages.widest(), text, active_tasks_fix(capacity), per_run)
    if not isinstance(shape.task_limits, Unread):
        for (task, name), most in shape.task_limits.items():
            text, fix = f"{name} = {most} on task {task}", f"Raise {name} on task {task}."
            yield Limit(name, most, stages.widest([task]), text, fix, per_run=name == PER_RUN)


def active_tasks_fix(capacity: Capacity) -> str:
    default = capacity.config.label("max_active_tasks_per_dag")
    return f"Raise max_active_tasks on the DAG; its default is {default}."


def _shared(wanted: float, capacity: Capacity) -> Iterator[Limit]:
    config = capacity.config
    if config.uses("sequential"):
        fix = f"Set {config.label('executor')} to LocalExecutor, on PostgreSQL."
        yield Limit("executor", 1, wanted, config.describe("executor"), fix)
    if slots := executor_slots(capacity):
        yield Limit("parallelism", slots, wanted, describe_parallelism(capacity), parallelism_fix(capacity))
    if (each := per_worker(capacity)) and capacity.workers:
        text = f"{each} on {pluralise(capacity.workers, 'worker')}"
        fix = f"Add Celery workers, or raise {each.label} if each has memory to spare."
        yield Limit("worker_concurrency", each.number * capacity.workers, wanted, text, fix)


def executor_slots(capacity: Capacity) -> int | None:
    """None where it was not read, or is 0: no limit."""
    parallelism = capacity.config.get("parallelism")
    return (
        int(parallelism.number) * (capacity.schedulers or 1)
        if parallelism and parallelism.number > 0
        else None
    )


def describe_parallelism(capacity: Capacity) -> str:
    count = capacity.schedulers
    each = " per scheduler" if count is None else f" on each of {count} schedulers" * (count > 1)
    return capacity.config.describe("parallelism") + each


def parallelism_fix(capacity: Capacity) -> str:
    return f"Raise {capacity.config.label('parallelism')}, if the workers and the database have room."


def per_worker(capacity: Capacity) -> Reading | None:
    """What bounds one Celery worker. With autoscaling, Celery ignores `worker_concurrency`."""
    config = capacity.config
    if not config.uses("celery"):
        return None
    each = config.get("worker_autoscale") or config.get("worker_concurrency")
    return each if each and each.number > 0 else None
