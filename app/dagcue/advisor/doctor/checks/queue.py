"""Why tasks and runs are waiting right now, by the tests that Airflow's scheduler applies."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from dagcue.advisor.doctor import binding
from dagcue.advisor.doctor.facts import Activity, Facts
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.records import Instance, Pool, Run
from dagcue.advisor.doctor.task_limits import PER_DAG, PER_RUN
from dagcue.advisor.doctor.wording import some, span, unchecked
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.text import pluralise

# With no limit in its way, anything younger than this is only passing through.
_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class _Cause:
    code: str
    why: str
    fix: str
    pool: str | None = None
    severity: Severity = Severity.WARNING


def check(facts: Facts) -> Iterator[Finding]:
    activity = facts.activity
    if isinstance(activity, Unread):
        yield unchecked("why tasks are queued", activity.cause)
        return
    judge = _Judge(facts, activity)
    held: dict[tuple[_Cause | None, str], list[tuple[str, float | None]]] = defaultdict(list)
    for task in activity.tasks["scheduled"].items:
        held[judge.scheduled(task), "task"].append((task.dag, judge.age(task.scheduled_at)))
    for task in activity.tasks["queued"].items:
        held[judge.queued(task), "task"].append((task.dag, judge.age(task.queued_at)))
    for run in activity.runs["queued"].items:
        held[judge.run(run), "run"].append((run.dag, judge.age(run.queued_at)))
    yield from (_finding(cause, noun, waits) for (cause, noun), waits in held.items() if cause)
    for noun, listings in (("run", activity.runs), ("task", activity.tasks)):
        for state, listing in listings.items():
            if listing.partial and state != "deferred":
                cause = f"dagcue reads {len(listing.items):,} of {listing.total:,}, so counts are too low"
                yield unchecked(f"the rest of the {state} {noun}s", cause, "Clear the backlog named above.")


def _finding(cause: _Cause, noun: str, waits: list[tuple[str, float | None]]) -> Finding:
    dags = sorted({dag for dag, _ in waits})
    longest = max((age for _, age in waits if age is not None), default=None)
    since = "" if longest is None else f", for {'up to ' * (len(waits) > 1)}{span(longest)}"
    verb = "is" if len(waits) == 1 else "are"
    message = f"{pluralise(len(waits), noun)} of {some(dags)} {verb} waiting{since}: {cause.why}."
    details = {"dags": dags, f"{noun}s": len(waits)} | ({"pool": cause.pool} if cause.pool else {})
    return Finding(cause.code, cause.severity, message, cause.fix, details)


class _Judge:
    def __init__(self, facts: Facts, activity: Activity) -> None:
        self._facts, self._capacity = facts, facts.capacity
        self._dags = {} if isinstance(facts.dags, Unread) else {dag.id: dag for dag in facts.dags.items}
        self._slots_taken = activity.tasks["running"].total + activity.tasks["queued"].total
        self._running_runs = Counter(run.dag for run in activity.runs["running"].items)
        self._in_pool: Counter[str] = Counter()
        # By (DAG, run, task), with None for "any".
        self._active: Counter[tuple[str, str | None, str | None]] = Counter()
        for it in (*activity.tasks["running"].items, *activity.tasks["queued"].items):
            self._in_pool[it.pool] += it.pool_slots
            self._active.update((it.dag, run, task) for run in (it.run, None) for task in (it.task, None))
        if facts.config.release >= (3, 3):
            # A deferred task keeps its place under its own limits, though not under the DAG's.
            for it in activity.tasks["deferred"].items:
                self._active.update((it.dag, run, it.task) for run in (it.run, None))

    def age(self, since: datetime | None) -> float | None:
        return None if since is None else max((self._facts.now - since).total_seconds(), 0)

    def scheduled(self, task: Instance) -> _Cause | None:
        return (
            self._paused(task.dag)
            or self._pool(task)
            or self._dag_limit(task)
            or self._task_limit(task)
            or self._parallelism()
            or self._unexplained(task.scheduled_at)
        )

    def queued(self, task: Instance) -> _Cause | None:
        if (self.age(task.queued_at) or 0) < _PATIENCE_SECONDS:
            return None
        config = self._capacity.config
        if each := binding.per_worker(self._capacity):
            fix = (
                f"Check that a Celery worker listens on {task.queue}. If all are "
                f"busy, add one or raise {each}."
            )
        elif config.uses("kubernetes"):
            batch = config.describe("worker_pods_creation_batch_size")
            fix = f"Look for pending pods (quota, nodes, image pulls). If there are none, raise {batch}."
        else:
            fix = "Look in the scheduler's log for a worker that failed to start, and at the machine's load."
        return _Cause("queued_worker", f"handed to queue {task.queue}, but not started by any worker", fix)

    def run(self, run: Run) -> _Cause | None:
        if run.due_at and run.due_at > self._facts.now:
            return None
        if paused := self._paused(run.dag):
            return paused
        most = self._dags[run.dag].max_active_runs if run.dag in self._dags else None
        if most is not None and self._running_runs[run.dag] >= most:
            why = f"max_active_runs = {most} is reached"
            return _Cause("queued_max_active_runs", why, binding.active_runs_fix(self._capacity))
        # Airflow 2 does not say when a run was queued.
        return self._unexplained(run.queued_at and max(run.queued_at, run.due_at or run.queued_at))

    def _paused(self, name: str) -> _Cause | None:
        dag = self._dags.get(name)
        if dag and dag.paused:
            fix = "Unpause it in Airflow, or mark the runs failed."
            return _Cause("queued_dag_stopped", "the DAG is paused", fix, severity=Severity.ADVICE)
        if dag and dag.error:
            fix = "Mend or restore its file, or mark the runs failed."
            return _Cause("queued_dag_stopped", f"the DAG {dag.error}", fix)
        return None

    def _pool(self, task: Instance) -> _Cause | None:
        name, pool = task.pool, self._capacity.pools.get(task.pool)
        if isinstance(pool, Unread) and pool.absent:
            return _Cause("queued_pool", f"pool {name} does not exist", f"Create pool {name}.", name)
        if not isinstance(pool, Pool) or pool.slots < 0:
            return None
        taken = max(pool.occupied, self._in_pool[name])
        if taken + task.pool_slots <= pool.slots:
            return None
        why = f"pool {name} has {pluralise(pool.slots, 'slot')}, with {min(taken, pool.slots)} in use"
        why += f", and each task needs {task.pool_slots}" * (task.pool_slots > 1)
        return _Cause("queued_pool", why, binding.pool_fix(name), name)

    def _dag_limit(self, task: Instance) -> _Cause | None:
        most = self._dags[task.dag].max_active_tasks if task.dag in self._dags else None
        if most is None or self._active[task.dag, None if self._facts.is_2 else task.run, None] < most:
            return None
        why = f"max_active_tasks = {most} is reached"
        return _Cause("queued_max_active_tasks", why, binding.active_tasks_fix(self._capacity))

    def _task_limit(self, task: Instance) -> _Cause | None:
        shape = self._facts.shapes.get(task.dag)
        if shape is None or isinstance(shape.task_limits, Unread):
            return None
        for name, run in ((PER_DAG, None), (PER_RUN, task.run)):
            most = shape.task_limits.get((task.task, name))
            if most is not None and self._active[task.dag, run, task.task] >= most:
                why = f"{name} = {most} on task {task.task} is reached"
                return _Cause("queued_task_limit", why, f"Raise {name} on task {task.task}.")
        return None

    def _parallelism(self) -> _Cause | None:
        slots = binding.executor_slots(self._capacity)
        if slots is None or self._slots_taken < slots:
            return None
        why = f"{binding.describe_parallelism(self._capacity)} is reached"
        return _Cause("queued_parallelism", why, binding.parallelism_fix(self._capacity))

    def _unexplained(self, since: datetime | None) -> _Cause | None:
        health = self._facts.health
        if not isinstance(health, Unread) and health.get("scheduler", "healthy") != "healthy":
            return _Cause("queued_unexplained", "no scheduler is running", "Start the scheduler.")
        fix = "Run this again. If they still wait, see what could not be checked, and the scheduler's log."
        if since is None:
            why = "no limit that dagcue could read is reached, and this Airflow does not record since when"
            return _Cause("queued_unexplained", why, fix, severity=Severity.UNCHECKED)
        if (self.age(since) or 0) < _PATIENCE_SECONDS:
            return None
        return _Cause("queued_unexplained", "no limit that dagcue could read is reached", fix)
