"""Defines the stages of a run, and works out how long one run spent in each."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from dagcue.advisor.doctor.dagcue_reader import Launch
from dagcue.advisor.doctor.records import Run, TaskInstance


class Stage(StrEnum):
    DAGCUE_WAIT = "dagcue_wait"
    DAGCUE_LAUNCH = "dagcue_launch"
    RUN_QUEUED = "run_queued"
    UPSTREAM_TO_SCHEDULED = "upstream_to_scheduled"
    SCHEDULED_TO_QUEUED = "scheduled_to_queued"
    # Replaces the two stages above on Airflow 2, which does not record when a task was scheduled.
    UPSTREAM_TO_QUEUED = "upstream_to_queued"
    QUEUED_TO_STARTED = "queued_to_started"
    RUNNING = "running"
    EARLIER_TRIES = "earlier_tries"


TITLES = {
    Stage.DAGCUE_WAIT: "dagcue waiting for conditions",
    Stage.DAGCUE_LAUNCH: "dagcue launching",
    Stage.RUN_QUEUED: "run queued",
    Stage.UPSTREAM_TO_SCHEDULED: "upstream ended to scheduled",
    Stage.SCHEDULED_TO_QUEUED: "scheduled to queued",
    Stage.UPSTREAM_TO_QUEUED: "upstream ended to queued",
    Stage.QUEUED_TO_STARTED: "queued to started",
    Stage.RUNNING: "running",
    Stage.EARLIER_TRIES: "earlier tries and retry delays",
}
# The stages that each task goes through, as opposed to the run as a whole.
TASK_STAGES = tuple(Stage)[3:]

# Different machines record the start and the end of a stage, so allow this many seconds of clock skew.
_CLOCK_SKEW_SECONDS = 1.0


@dataclass(frozen=True)
class Interval:
    """The time that a run, or one of its tasks, spent in one stage."""

    stage: Stage
    seconds: float
    task: TaskInstance | None = None


@dataclass(frozen=True)
class Timing:
    """The intervals of one run."""

    run: Run
    intervals: list[Interval] = field(default_factory=list)
    # The critical path: the run's own intervals, and those of the chain of tasks that ended last.
    path: list[Interval] = field(default_factory=list)


def time_run(
    run: Run,
    tasks: Sequence[TaskInstance],
    upstream: Mapping[str, set[str]],
    launch: Launch | None,
    *,
    records_scheduled: bool,
) -> Timing:
    """Splits a run into intervals, and finds those on its critical path.

    `upstream` maps each task id to the ids of its upstream tasks. `launch` is None unless dagcue's decision
    for the run was found. `records_scheduled` says whether this Airflow records when a task was scheduled.
    """
    run_intervals = _between(Stage.RUN_QUEUED, run.queued_at, run.started_at)
    if launch:
        run_intervals += _between(Stage.DAGCUE_WAIT, launch.opened_at, launch.decided_at)
        run_intervals += _between(Stage.DAGCUE_LAUNCH, launch.decided_at, launch.launched_at)
    chain = _Dependencies(run, tasks, upstream)

    def intervals(instances: Sequence[TaskInstance]) -> list[Interval]:
        return [
            interval
            for task in instances
            for interval in _task_intervals(task, chain.ready_at(task), records_scheduled)
        ]

    return Timing(
        run, run_intervals + intervals(chain.tasks), run_intervals + intervals(chain.critical_path())
    )


class _Dependencies:
    """Works out which upstream task each task of a run waited for."""

    def __init__(self, run: Run, tasks: Sequence[TaskInstance], upstream: Mapping[str, set[str]]) -> None:
        self._run, self._upstream = run, upstream
        # Clearing a run resets its start time but keeps the tasks that were not cleared, so leave out tasks
        # that ended before the run started.
        ran = (
            task for task in tasks if task.started_at and task.ended_at and task.state != "upstream_failed"
        )
        self.tasks = sorted(
            (task for task in ran if not run.started_at or _end(task) >= run.started_at), key=_end
        )
        self._by_name: dict[str, list[TaskInstance]] = defaultdict(list)
        for task in self.tasks:
            self._by_name[task.task].append(task)

    def predecessor(self, task: TaskInstance) -> TaskInstance | None:
        """Returns the last upstream task to end before this one was scheduled, queued or started.

        With a trigger rule such as `one_success`, other upstream tasks may end later.
        """
        moved_at = min(filter(None, (task.scheduled_at, task.queued_at, task.started_at)))
        ended = []
        for name in self._upstream.get(task.task, ()):
            instances = self._by_name.get(name, [])
            count = bisect_right(instances, moved_at, key=_end)
            if count:
                ended.append(instances[count - 1])
        return max(ended, key=_end, default=None)

    def ready_at(self, task: TaskInstance) -> datetime | None:
        """Returns when the task became ready to run, or None if the DAG no longer has that task."""
        if task.task not in self._upstream:
            return None
        predecessor = self.predecessor(task)
        return predecessor.ended_at if predecessor else self._run.started_at

    def critical_path(self) -> list[TaskInstance]:
        """Returns the task that ended last, followed by the chain of tasks that it waited for."""
        chain = self.tasks[-1:]
        while chain and len(chain) < len(self.tasks):
            predecessor = self.predecessor(chain[-1])
            if predecessor is None:
                break
            chain.append(predecessor)
        return chain


def _end(task: TaskInstance) -> datetime:
    assert task.ended_at
    return task.ended_at


def _task_intervals(task: TaskInstance, ready_at: datetime | None, records_scheduled: bool) -> list[Interval]:
    """Splits one task's time into intervals, from when it became ready until it ended."""
    scheduler_stage = Stage.UPSTREAM_TO_SCHEDULED if records_scheduled else Stage.UPSTREAM_TO_QUEUED
    # Airflow keeps only the times of the last try, so the wait before a retry includes the earlier tries.
    first_stage = Stage.EARLIER_TRIES if task.tries > 1 else scheduler_stage
    if task.queued_at is None:
        # The task was empty or skipped, so the scheduler ended it without queueing it.
        return _between(scheduler_stage, ready_at, task.started_at, task)
    running = _between(Stage.RUNNING, task.started_at, task.ended_at, task)
    if task.started_at and (task.queued_at - task.started_at).total_seconds() > _CLOCK_SKEW_SECONDS:
        # The task deferred, or is a sensor that reschedules. Its start time is from the first time that it
        # ran and its other times are from the last, so its waits cannot be measured.
        return running
    return [
        *_between(first_stage, ready_at, task.scheduled_at if records_scheduled else task.queued_at, task),
        *_between(Stage.SCHEDULED_TO_QUEUED, task.scheduled_at, task.queued_at, task),
        *_between(Stage.QUEUED_TO_STARTED, task.queued_at, task.started_at, task),
        *running,
    ]


def _between(
    stage: Stage, start: datetime | None, end: datetime | None, task: TaskInstance | None = None
) -> list[Interval]:
    """Returns a list of one interval, or an empty list if a time is missing or they are out of order."""
    if start is None or end is None:
        return []
    seconds = (end - start).total_seconds()
    if seconds < -_CLOCK_SKEW_SECONDS:
        return []
    return [Interval(stage, max(seconds, 0.0), task)]
