"""Stores a signal for each upstream run or task that has just ended, for `events.upstream_inputs`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, partial

from more_itertools import chunked

from dagcue.core.airflow import Absent, Run, Task, Unavailable
from dagcue.core.conditions.dag import ENDED_STATES, GROUP_MARK, Dag, UpstreamRun
from dagcue.core.errors import ServiceUnavailable
from dagcue.core.rules.matching import dag_topic
from dagcue.core.rules.stored import StoredRule
from dagcue.gateways.airflow.call_queue import Purpose
from dagcue.gateways.airflow.connection import AirflowConnection
from dagcue.gateways.airflow.upstream_runs import UpstreamReader
from dagcue.services.alerts.rule_faults import clear_faults, report_fault
from dagcue.services.events.upstream_inputs import run_signal
from dagcue.services.runs.dag_jobs import DagJobs, OwedChanges, RunReading
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import rules, signals, subscriptions
from dagcue.store.database import Transaction
from dagcue.store.wakeups import Work

_BATCH = 500


class UpstreamPoller:
    """The part of a follower's poll that covers the DAGs and tasks that rules wait on."""

    def __init__(self, rt: Runtime, airflow: AirflowConnection) -> None:
        self._rt, self._client, self._name = rt, airflow.client, airflow.settings.name
        self._reader = UpstreamReader(airflow)
        jobs = DagJobs("poll_upstream", airflow.calls, Purpose.UPSTREAMS)
        self.owed = OwedChanges(jobs, self._catch_up, partial(rt.db.wakeups.send, Work.FOLLOW))
        # The parts that rules wait on in each DAG, as `Dag.part` names them. An empty name is the whole run.
        self._tasks: dict[str, set[str]] = {}
        # The DAGs that have been read without an exception since this process started, or since the last one.
        self._sound: set[str] = set()

    def topics(self, tx: Transaction) -> list[str]:
        """Returns the DAGs and tasks of this Airflow that some rule waits on."""
        return [
            topic
            for topic in subscriptions.subscribed_topics(tx, "dag")
            if topic.startswith(f"{self._name}/")
        ]

    def poll(self, topics: Collection[str], changed: Sequence[RunReading], since: datetime) -> None:
        """Starts a job for each upstream DAG that has an ended run among `changed`, or a watched task."""
        tasks: dict[str, set[str]] = defaultdict(set)
        for _, dag, task in (topic.split("/") for topic in topics):
            tasks[dag].add(task)
        self._tasks = dict(tasks)
        for each in changed:
            if each.run.state in ENDED_STATES and "" in self._tasks.get(each.run.dag, ()):
                self.owed.add(each.run.dag, [each], since)
        for dag, names in tasks.items():
            if names != {""}:
                self.owed.add(dag, [], since)
        self.owed.start_jobs()

    def _catch_up(self, dag: str, ended: Sequence[RunReading], since: datetime) -> bool:
        """Calls `_signal_ends`. If that raises, the rules that wait on the DAG show a fault."""
        names, step = self._tasks.get(dag, set()), f"upstream/{self._name}/{dag}"
        if not names:
            return True
        try:
            done = self._signal_ends(dag, names, [each.run for each in ended], since)
        except ServiceUnavailable:
            raise
        except Exception:
            self._sound.discard(dag)
            with self._rt.db.write() as tx:
                for stored in self._waiting_rules(tx, dag, names):
                    report_fault(
                        self._rt, tx, stored, step, f"dagcue could not poll {dag}; its log says why."
                    )
            raise
        if done and dag not in self._sound:
            with self._rt.db.write() as tx:
                clear_faults(tx, (stored.name for stored in self._waiting_rules(tx, dag, names)), step)
            self._sound.add(dag)
        return done

    def _waiting_rules(self, tx: Transaction, dag: str, names: set[str]) -> list[StoredRule]:
        topics = [dag_topic(self._name, dag, name or None) for name in names]
        waiting = {rule for _, _, rule, _ in subscriptions.subscribers(tx, "dag", topics)}
        return list(rules.named(tx, sorted(waiting)).values())

    def _compared_conf(self, dag: str, names: set[str]) -> set[str]:
        """Returns the names in the conf of the DAG's runs that any rule compares."""
        with self._rt.db.read() as tx:
            waiting = self._waiting_rules(tx, dag, names)
        compared: set[str] = set()
        for stored in waiting:
            # A rule that cannot be read must not hold up the others. Its own checks report the fault.
            with suppress(Exception):
                for each in stored.rule.named.values():
                    if isinstance(each, Dag) and (each.airflow, each.dag) == (self._name, dag):
                        compared.update(name for name, _ in each.conf)
        return compared

    def _signal_ends(self, dag: str, names: set[str], ended: Sequence[Run], since: datetime) -> bool:
        """Stores signals for a DAG's ended runs, and for the named tasks that have ended since `since`.

        Returns False if Airflow did not answer, so that the same span is read again.
        """
        compared = cache(partial(self._compared_conf, dag, names))
        runs = self._reader.of_runs(ended)
        task_runs = self._read_ended_tasks(dag, names - {""}, since, compared)
        if isinstance(runs, Unavailable) or isinstance(task_runs, Unavailable):
            # Trying again would not help with a DAG that dagcue is not allowed to read.
            return all(not isinstance(each, Unavailable) or each.denied for each in (runs, task_runs))
        found = [(dag_topic(self._name, dag, None), run) for run in runs] + task_runs
        for batch in chunked(((topic, run) for topic, run in found if _is_news(run)), _BATCH):
            kept = compared()
            with self._rt.db.write() as tx:
                signals.add(tx, [run_signal(topic, run, tx.now, kept) for topic, run in batch])
                tx.wake(Work.OPEN)
        return True

    def _read_ended_tasks(
        self, dag: str, names: set[str], since: datetime, compared: Callable[[], set[str]]
    ) -> list[tuple[str, UpstreamRun]] | Unavailable:
        """Returns the state of each named task, with its topic, in runs where an instance has just ended."""
        changed = self._client.changed_tasks(dag, since) if names else []
        if isinstance(changed, Absent):
            return []
        if isinstance(changed, Unavailable):
            return changed
        found = []
        for name in names:
            # A task does not say which groups it is in, so any that has ended may be in this one.
            is_group, bare = name.startswith(GROUP_MARK), name.removeprefix(GROUP_MARK)
            ended = {
                each.run_id: each
                for each in changed
                if (is_group or each.task == name) and each.state in (*ENDED_STATES, "removed")
            }
            runs = []
            for task in ended.values():
                run = self._run_of(task, needs_conf=bool(compared()))
                if isinstance(run, Unavailable):
                    return run
                runs.append(run)
            # Every instance is read, because a mapped task has ended only when all its instances have.
            seen = self._reader.of_group(runs, bare) if is_group else self._reader.of_task(runs, name)
            if isinstance(seen, Unavailable):
                return seen
            found += [(dag_topic(self._name, dag, name), run) for run in seen]
        return found

    def _run_of(self, task: Task, *, needs_conf: bool) -> Run | Unavailable:
        """Returns a task's run. It is read only for its conf, or if it has no date and may be partitioned."""
        known = Run(task.dag, task.run_id, "", task.logical_date, task.run_after)
        found = known if task.logical_date and not needs_conf else self._client.run(task.dag, task.run_id)
        return known if isinstance(found, Absent) else found


def _is_news(run: UpstreamRun) -> bool:
    """Says whether a run, task or group has ended, or a task of the group has ended without success."""
    return run.state in ENDED_STATES or any(each in ENDED_STATES for each in set(run.states) - {"success"})
