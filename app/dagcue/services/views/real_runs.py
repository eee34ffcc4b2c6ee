"""Reads from Airflow what a comparison needs. No transaction may be open meanwhile."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import TypeVar

from more_itertools import chunked, map_reduce

from dagcue.core.airflow import Absent, Run, Task, Unavailable
from dagcue.core.compare.query import MAX_RUNS, MAX_TASK_INSTANCES, MAX_TRY_LISTS, NARROW
from dagcue.core.compare.real_runs import needs_tries
from dagcue.core.compare.sensors import TaskGraph
from dagcue.core.errors import Invalid, ServiceUnavailable
from dagcue.gateways.airflow.call_queue import Purpose
from dagcue.gateways.airflow.connection import AirflowConnection

T = TypeVar("T")

# This is less than the time for which the command line waits for a reply.
_SECONDS_IN_ALL = 90
_RUNS_PER_CALL = 100


class RealRunReader:
    """Makes one comparison's calls, within its limits. Each read takes its turn in the call queue."""

    def __init__(self, airflow: AirflowConnection) -> None:
        self._airflow, self._client = airflow, airflow.client
        self._deadline = time.monotonic() + _SECONDS_IN_ALL
        self._runs = self._instances = self._try_lists = 0

    @property
    def tries_unread(self) -> int:
        """The number of task instances whose earlier tries the limit had no room for."""
        return max(self._try_lists - MAX_TRY_LISTS, 0)

    def dag_ids(self) -> list[str]:
        return [each.dag for each in self._call("", self._client.dags)]

    def graph(self, dag: str) -> TaskGraph | None:
        """Returns a DAG's tasks, or None if Airflow has no such DAG."""
        tasks = self._call(dag, partial(self._client.dag_tasks, dag))
        return None if isinstance(tasks, Absent) else TaskGraph({each.task: each for each in tasks})

    def runs(self, dag: str, start: datetime, end: datetime) -> list[Run]:
        count = self._call(dag, partial(self._client.count_runs, dag, start, end))
        if isinstance(count, Absent):
            return []
        self._runs += count
        if self._runs > MAX_RUNS:
            raise Invalid({"from": f"A comparison reads at most {MAX_RUNS:,} runs. {NARROW}"})
        runs = self._call(dag, partial(self._client.runs_between, dag, start, end))
        return [] if isinstance(runs, Absent) else runs

    def tries(self, dag: str, run_ids: Sequence[str], tasks: Sequence[str]) -> dict[str, list[Task]]:
        """Returns every try of those tasks, by run id. Pass the newest runs first, in case of the limit."""
        self._instances += len(run_ids) * len(tasks)
        if self._instances > MAX_TASK_INSTANCES:
            limit = f"A comparison reads at most {MAX_TASK_INSTANCES:,} task instances."
            raise Invalid({"from": f"{limit} {NARROW}"})
        found: list[Task] = []
        for batch in chunked(run_ids if tasks else (), _RUNS_PER_CALL):
            instances = self._call(dag, partial(self._client.named_tasks, dag, batch, tasks))
            for instance in sorted(instances, key=lambda each: batch.index(each.run_id)):
                found += self._tries_of(instance)
        return map_reduce(found, attrgetter("run_id"))

    def _tries_of(self, instance: Task) -> list[Task]:
        if not needs_tries(instance):
            return [instance]
        self._try_lists += 1
        if self.tries_unread:
            return [instance]
        tries = self._call(instance.dag, partial(self._client.tries, instance))
        earlier = () if isinstance(tries, Absent) else tries
        # A cleared instance keeps the number of its last try until it runs again.
        last_earlier = instance.try_number - (instance.state is not None)
        return [*(each for each in earlier if each.state and each.try_number <= last_earlier), instance]

    def _call(self, dag: str, read: Callable[[], T | Unavailable]) -> T:
        """Returns the answer to a read, or raises ServiceUnavailable."""
        future = self._airflow.calls.submit(Purpose.DISPLAY, dag, read)
        if not wait([future], max(self._deadline - time.monotonic(), 0)).done:
            name = self._airflow.settings.name
            raise ServiceUnavailable(f"Airflow '{name}' took over {_SECONDS_IN_ALL} seconds. {NARROW}")
        answer = future.result()
        if isinstance(answer, Unavailable):
            raise ServiceUnavailable(f"The real runs cannot be read: {answer.cause.rstrip('.')}.")
        return answer
