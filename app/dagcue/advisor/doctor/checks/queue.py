"""Explains why tasks and runs are waiting right now, by applying the same tests as Airflow's scheduler."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from dagcue.advisor.doctor import bottleneck
from dagcue.advisor.doctor.facts import Activity, Facts
from dagcue.advisor.doctor.formatting import format_duration, format_names, unchecked
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.records import Pool, Run, TaskInstance
from dagcue.advisor.doctor.task_limits import PER_DAG, PER_RUN
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.text import pluralise

# A wait shorter than this is normal, and is reported only if a limit explains it.
_NORMAL_WAIT_SECONDS = 60


@dataclass(frozen=True)
class _Cause:
    """A reason for waiting. Tasks or runs with equal causes share one finding."""

    code: str
    why: str
    fix: str
    pool: str | None = None
    severity: Severity = Severity.WARNING


def check(facts: Facts) -> Iterator[Finding]:
    """Reports the waiting tasks and runs, grouped by what they are waiting for."""
    activity = facts.activity
    if isinstance(activity, Unread):
        yield unchecked("why tasks are queued", activity.cause)
        return
    causes = _CauseFinder(facts, activity)
    # Maps a cause and the noun "task" or "run" to the DAG id and waiting time of each one that it holds up.
    waiting: dict[tuple[_Cause | None, str], list[tuple[str, float | None]]] = defaultdict(list)
    for task in activity.tasks["scheduled"].items:
        waiting[causes.for_scheduled_task(task), "task"].append((task.dag, causes.age(task.scheduled_at)))
    for task in activity.tasks["queued"].items:
        waiting[causes.for_queued_task(task), "task"].append((task.dag, causes.age(task.queued_at)))
    for run in activity.runs["queued"].items:
        waiting[causes.for_queued_run(run), "run"].append((run.dag, causes.age(run.queued_at)))
    yield from (_finding(cause, noun, waits) for (cause, noun), waits in waiting.items() if cause)
    for noun, listings in (("run", activity.runs), ("task", activity.tasks)):
        for state, listing in listings.items():
            if listing.partial and state != "deferred":
                cause = f"dagcue reads {len(listing.items):,} of {listing.total:,}, so counts are too low"
                yield unchecked(f"the rest of the {state} {noun}s", cause, "Clear the backlog named above.")


def _finding(cause: _Cause, noun: str, waits: list[tuple[str, float | None]]) -> Finding:
    dags = sorted({dag for dag, _ in waits})
    longest = max((age for _, age in waits if age is not None), default=None)
    if longest is None:
        since = ""
    elif len(waits) == 1:
        since = f", for {format_duration(longest)}"
    else:
        since = f", for up to {format_duration(longest)}"
    verb = "is" if len(waits) == 1 else "are"
    message = f"{pluralise(len(waits), noun)} of {format_names(dags)} {verb} waiting{since}: {cause.why}."
    details = {"dags": dags, f"{noun}s": len(waits)}
    if cause.pool:
        details["pool"] = cause.pool
    return Finding(cause.code, cause.severity, message, cause.fix, details)


class _CauseFinder:
    """Finds the cause of a wait. A method returns None if it finds nothing to report."""

    def __init__(self, facts: Facts, activity: Activity) -> None:
        self._facts, self._capacity = facts, facts.capacity
        self._dags = {} if isinstance(facts.dags, Unread) else {dag.id: dag for dag in facts.dags.items}
        self._slots_taken = activity.tasks["running"].total + activity.tasks["queued"].total
        self._running_runs = Counter(run.dag for run in activity.runs["running"].items)
        self._in_pool: Counter[str] = Counter()
        # Counts active tasks by (DAG, run, task). None in a key stands for all runs or all tasks.
        self._active: Counter[tuple[str, str | None, str | None]] = Counter()
        for active in (*activity.tasks["running"].items, *activity.tasks["queued"].items):
            self._in_pool[active.pool] += active.pool_slots
            self._active.update(
                (active.dag, run, task) for run in (active.run, None) for task in (active.task, None)
            )
        if facts.config.release >= (3, 3):
            # A deferred task still counts towards its per-task limits, but not towards the DAG's.
            for active in activity.tasks["deferred"].items:
                self._active.update((active.dag, run, active.task) for run in (active.run, None))

    def age(self, since: datetime | None) -> float | None:
        return None if since is None else max((self._facts.now - since).total_seconds(), 0)

    def for_scheduled_task(self, task: TaskInstance) -> _Cause | None:
        """Returns the first thing that keeps the scheduler from queueing a task."""
        return (
            self._stopped_dag(task.dag)
            or self._pool(task)
            or self._dag_limit(task)
            or self._task_limit(task)
            or self._parallelism()
            or self._unexplained(task.scheduled_at)
        )

    def for_queued_task(self, task: TaskInstance) -> _Cause | None:
        """Blames the workers if a task has been queued for a long time without starting."""
        if (self.age(task.queued_at) or 0) < _NORMAL_WAIT_SECONDS:
            return None
        config = self._capacity.config
        if per_worker := bottleneck.worker_limit(self._capacity):
            fix = (
                f"Check that a Celery worker listens on {task.queue}. If all are "
                f"busy, add one or raise {per_worker}."
            )
        elif config.uses("kubernetes"):
            batch = config.describe("worker_pods_creation_batch_size")
            fix = f"Look for pending pods (quota, nodes, image pulls). If there are none, raise {batch}."
        else:
            fix = "Look in the scheduler's log for a worker that failed to start, and at the machine's load."
        return _Cause("queued_worker", f"handed to queue {task.queue}, but not started by any worker", fix)

    def for_queued_run(self, run: Run) -> _Cause | None:
        """Returns what keeps a run from starting. A run that is not yet due is not waiting."""
        if run.due_at and run.due_at > self._facts.now:
            return None
        if stopped := self._stopped_dag(run.dag):
            return stopped
        maximum = self._dags[run.dag].max_active_runs if run.dag in self._dags else None
        if maximum is not None and self._running_runs[run.dag] >= maximum:
            why = f"max_active_runs = {maximum} is reached"
            return _Cause("queued_max_active_runs", why, bottleneck.active_runs_fix(self._capacity))
        if run.queued_at is None:
            # Airflow 2 does not say when a run was queued.
            return self._unexplained(None)
        return self._unexplained(max(run.queued_at, run.due_at or run.queued_at))

    def _stopped_dag(self, name: str) -> _Cause | None:
        dag = self._dags.get(name)
        if dag and dag.paused:
            fix = "Unpause it in Airflow, or mark the runs failed."
            return _Cause("queued_dag_stopped", "the DAG is paused", fix, severity=Severity.ADVICE)
        if dag and dag.error:
            fix = "Fix or restore its file, or mark the runs failed."
            return _Cause("queued_dag_stopped", f"the DAG {dag.error}", fix)
        return None

    def _pool(self, task: TaskInstance) -> _Cause | None:
        name, pool = task.pool, self._capacity.pools.get(task.pool)
        if isinstance(pool, Unread) and pool.absent:
            return _Cause("queued_pool", f"pool {name} does not exist", f"Create pool {name}.", name)
        if not isinstance(pool, Pool) or pool.slots < 0:
            return None
        taken = max(pool.occupied, self._in_pool[name])
        if taken + task.pool_slots <= pool.slots:
            return None
        why = f"pool {name} has {pluralise(pool.slots, 'slot')}, with {min(taken, pool.slots)} in use"
        if task.pool_slots > 1:
            why += f", and each task needs {task.pool_slots}"
        return _Cause("queued_pool", why, bottleneck.pool_fix(name), name)

    def _dag_limit(self, task: TaskInstance) -> _Cause | None:
        maximum = self._dags[task.dag].max_active_tasks if task.dag in self._dags else None
        # Airflow 2 applies this limit across all of a DAG's runs, and Airflow 3 to each run separately.
        run = None if self._facts.is_2 else task.run
        if maximum is None or self._active[task.dag, run, None] < maximum:
            return None
        why = f"max_active_tasks = {maximum} is reached"
        return _Cause("queued_max_active_tasks", why, bottleneck.active_tasks_fix(self._capacity))

    def _task_limit(self, task: TaskInstance) -> _Cause | None:
        details = self._facts.details.get(task.dag)
        if details is None or isinstance(details.task_limits, Unread):
            return None
        for name, run in ((PER_DAG, None), (PER_RUN, task.run)):
            maximum = details.task_limits.get((task.task, name))
            if maximum is not None and self._active[task.dag, run, task.task] >= maximum:
                why = f"{name} = {maximum} on task {task.task} is reached"
                return _Cause("queued_task_limit", why, f"Raise {name} on task {task.task}.")
        return None

    def _parallelism(self) -> _Cause | None:
        slots = bottleneck.executor_slots(self._capacity)
        if slots is None or self._slots_taken < slots:
            return None
        why = f"{bottleneck.describe_parallelism(self._capacity)} is reached"
        return _Cause("queued_parallelism", why, bottleneck.parallelism_fix(self._capacity))

    def _unexplained(self, since: datetime | None) -> _Cause | None:
        """Returns the cause for a wait that no limit explains, unless the wait is known to be short."""
        health = self._facts.health
        if not isinstance(health, Unread) and health.get("scheduler", "healthy") != "healthy":
            return _Cause("queued_unexplained", "no scheduler is running", "Start the scheduler.")
        fix = "Run this again. If they still wait, see what could not be checked, and the scheduler's log."
        if since is None:
            why = "no limit that dagcue could read is reached, and Airflow did not record when the wait began"
            return _Cause("queued_unexplained", why, fix, severity=Severity.UNCHECKED)
        if (self.age(since) or 0) < _NORMAL_WAIT_SECONDS:
            return None
        return _Cause("queued_unexplained", "no limit that dagcue could read is reached", fix)
