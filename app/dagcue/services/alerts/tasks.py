"""Reads tasks for alerts, in batches: those of failed runs, and those of the rules that ask."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from more_itertools import chunked

from dagcue.core.airflow import Run, Task, Unavailable
from dagcue.core.alerts.alert import AlertDraft
from dagcue.core.alerts.causes import describe_failed_tasks
from dagcue.core.alerts.tasks import task_alert, task_steps
from dagcue.core.decisions.decision import Decision
from dagcue.core.notify import TASK_KINDS, Notify, requested_kinds
from dagcue.core.rules.matching import Subscription
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.stored import StoredRule
from dagcue.gateways.airflow.connection import AirflowConnection
from dagcue.services.alerts.create import raise_alerts
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import rules, task_watches

_BATCH = 1000

Tasks = Mapping[tuple[str, str], Sequence[Task]]


def task_subscriptions(rule: Rule) -> set[Subscription]:
    return {Subscription(task_watches.KIND, "")} if TASK_KINDS & requested_kinds(rule.notify) else set()


def _entries(rt: Runtime, stored: StoredRule) -> list[Notify]:
    every = (*rt.catalog.team(stored.team).notify, *stored.rule.notify)
    return [each for each in every if each.kinds & TASK_KINDS]


def _read(airflow: AirflowConnection, wanted: Collection[Decision]) -> Tasks | None:
    tasks = airflow.client.tasks([each.planned_run.key for each in wanted]) if wanted else []
    if isinstance(tasks, Unavailable):
        return None
    by_run: dict[tuple[str, str], list[Task]] = defaultdict(list)
    for task in sorted(tasks, key=lambda it: (it.started_at is None, it.started_at, it.task, it.map_index)):
        by_run[task.dag, task.run_id].append(task)
    return by_run


def _url(airflow: AirflowConnection, task: Task) -> str:
    return airflow.client.task_url(task.dag, task.run_id, task.task)


def _drafts(
    rt: Runtime,
    airflow: AirflowConnection,
    runs: Collection[Decision],
    tasks: Tasks,
    stored: Mapping[str, StoredRule],
) -> list[AlertDraft]:
    drafts = []
    for each in runs:
        entries = _entries(rt, stored[each.rule])
        for task in tasks.get(each.planned_run.key, ()) if entries else ():
            drafts += [
                task_alert(each, task, kind, tries, _url(airflow, task))
                for kind, tries in task_steps(each, task)
                if any(entry.wants(kind, task.task) for entry in entries)
            ]
    return drafts


def _raise(rt: Runtime, drafts: Sequence[AlertDraft], stored: Mapping[str, StoredRule]) -> None:
    for batch in chunked(drafts, _BATCH):
        with rt.db.write() as tx:
            raise_alerts(rt, tx, batch, stored)


def _teams_that_ask(rt: Runtime) -> list[str]:
    return [team.name for team in rt.catalog.teams.values() if TASK_KINDS & requested_kinds(team.notify)]


def read_ended_runs_tasks(
    rt: Runtime, airflow: AirflowConnection, news: Sequence[tuple[Decision, Run]]
) -> dict[int, str]:
    """Tells how the tasks of runs that have just ended stand. Returns, by decision, what failed in each."""
    failed = [each for each, run in news if run.state == "failed" and not each.planned_run.cancelled_by]
    ended = [each for each, run in news if run.state in ("success", "failed")]
    with rt.db.read() as tx:
        stored = rules.named(tx, (each.rule for each in ended))
    asking = [each for each in ended if _entries(rt, stored[each.rule])]
    tasks = _read(airflow, [*failed, *asking])
    _raise(rt, _drafts(rt, airflow, asking, tasks or {}, stored), stored)
    return {
        each.id: describe_failed_tasks(
            None if tasks is None else tasks.get(each.planned_run.key, ()),
            lambda task: _url(airflow, task),
        )
        for each in failed
    }


class TaskWatcher:
    def __init__(self, rt: Runtime, airflow: AirflowConnection) -> None:
        self._rt, self._airflow = rt, airflow
        self._teams = _teams_that_ask(rt)
        # Only saves writes. The database is what keeps a cause from being told twice.
        self._told: set[tuple[str, str]] = set()

    def watch(self) -> None:
        """Tells what is new in the tasks of running runs. A reading that fails is made up by the next."""
        with self._rt.db.read() as tx:
            running = task_watches.running(tx, self._airflow.settings.name, self._teams)
            stored = rules.named(tx, (each.rule for each in running))
        if (tasks := _read(self._airflow, running)) is not None:
            drafts = _drafts(self._rt, self._airflow, running, tasks, stored)
            _raise(self._rt, [each for each in drafts if (each.kind, each.cause) not in self._told], stored)
            self._told = {(each.kind, each.cause) for each in drafts}
