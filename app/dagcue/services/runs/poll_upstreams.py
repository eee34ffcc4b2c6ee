"""Stores a signal for each upstream run or task that has just ended, for `events.upstream_inputs`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from dagcue.core.airflow import Absent, Run, Unavailable
from dagcue.core.conditions.dag import UpstreamRun
from dagcue.core.rules.matching import dag_topic
from dagcue.gateways.airflow.connection import AirflowConnection
from dagcue.gateways.airflow.upstream_runs import UpstreamReader
from dagcue.services.events.upstream_inputs import run_signal
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import signals, subscriptions
from dagcue.store.database import Transaction
from dagcue.store.wakeups import Work

_ENDED = ("success", "failed", "skipped", "upstream_failed")


class UpstreamPoller:
    """The part of a follower's poll that covers the DAGs and tasks that rules wait on."""

    def __init__(self, rt: Runtime, airflow: AirflowConnection) -> None:
        self._rt, self._client, self._name = rt, airflow.client, airflow.settings.name
        self._reader = UpstreamReader(airflow)

    def topics(self, tx: Transaction) -> list[str]:
        """Returns the DAGs and tasks of this Airflow that some rule waits on."""
        return [
            topic
            for topic in subscriptions.subscribed_topics(tx, "dag")
            if topic.startswith(f"{self._name}/")
        ]

    def poll(self, topics: Collection[str], changed: Sequence[Run], since: datetime) -> bool:
        """Stores signals for the topics' runs that have ended among `changed`, and their tasks since `since`.

        Returns False if Airflow did not answer, so that the next poll reads the same span again.
        """
        tasks: dict[str, set[str]] = defaultdict(set)
        for _, dag, task in (topic.split("/") for topic in topics):
            tasks[dag].add(task)
        found: list[tuple[str, UpstreamRun]] = []
        for dag, names in tasks.items():
            # An empty task name stands for the whole run.
            ended = [run for run in changed if run.dag == dag and run.state in _ENDED and "" in names]
            runs, task_runs = self._reader.of_runs(ended), self._read_ended_tasks(dag, names - {""}, since)
            if isinstance(runs, Unavailable) or isinstance(task_runs, Unavailable):
                # One DAG that dagcue is not allowed to read must not hold up the poll of all the others.
                if all(not isinstance(each, Unavailable) or each.denied for each in (runs, task_runs)):
                    continue
                return False
            found += [(dag_topic(self._name, dag, None), run) for run in runs] + task_runs
        if ended_runs := [(topic, run) for topic, run in found if run.state in _ENDED]:
            with self._rt.db.write() as tx:
                signals.add(tx, [run_signal(topic, run, tx.now) for topic, run in ended_runs])
                tx.wake(Work.OPEN)
        return True

    def _read_ended_tasks(
        self, dag: str, names: set[str], since: datetime
    ) -> list[tuple[str, UpstreamRun]] | Unavailable:
        """Returns the state of each named task, with its topic, in runs where an instance has just ended."""
        changed = self._client.changed_tasks(dag, since) if names else []
        if isinstance(changed, Absent):
            return []
        if isinstance(changed, Unavailable):
            return changed
        found = []
        for name in names:
            runs = {
                task.run_id: Run(dag, task.run_id, "", task.logical_date, task.run_after)
                for task in changed
                if task.task == name and task.state in _ENDED
            }
            # Every instance is read, because a mapped task has ended only when all its instances have.
            seen = self._reader.of_task(list(runs.values()), name)
            if isinstance(seen, Unavailable):
                return seen
            found += [(dag_topic(self._name, dag, name), run) for run in seen]
        return found
