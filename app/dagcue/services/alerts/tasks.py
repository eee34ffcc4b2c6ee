"""Reads task states from Airflow in batches, to name a failed run's tasks and to raise task alerts."""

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
from dagcue.services.runtime.configurations import learn_of_teams, team_notify
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import rules, task_watches

_BATCH = 1000

Tasks = Mapping[tuple[str, str], Sequence[Task]]


def task_subscriptions(rule: Rule) -> set[Subscription]:
    """Returns the subscription that marks a rule as wanting task alerts, if it wants any."""
    return {Subscription(task_watches.KIND, "")} if TASK_KINDS & requested_kinds(rule.notify) else set()


def _task_notify_entries(rt: Runtime, stored: StoredRule) -> list[Notify]:
    """Returns the `notify` entries of the rule and its team that ask for task alerts."""
    every = (*team_notify(rt, stored.team), *stored.rule.notify)
    return [each for each in every if each.kinds & TASK_KINDS]


def wants_task_alerts(rt: Runtime, stored: StoredRule) -> bool:
    return bool(_task_notify_entries(rt, stored))


def _read_tasks(airflow: AirflowConnection, wanted: Collection[Decision]) -> Tasks | None:
    """Reads the tasks of the decisions' runs, by run and in starting order.

    Returns None if Airflow did not answer.
    """
    tasks = airflow.client.tasks([each.planned_run.key for each in wanted]) if wanted else []
    if isinstance(tasks, Unavailable):
        return None
    by_run: dict[tuple[str, str], list[Task]] = defaultdict(list)
    for task in sorted(tasks, key=lambda t: (t.started_at is None, t.started_at, t.task, t.map_index)):
        by_run[task.dag, task.run_id].append(task)
    return by_run


def _task_url(airflow: AirflowConnection, task: Task) -> str:
    return airflow.client.task_url(task.dag, task.run_id, task.task)


def _draft_alerts(
    rt: Runtime,
    airflow: AirflowConnection,
    runs: Collection[Decision],
    tasks: Tasks,
    stored: Mapping[str, StoredRule],
) -> list[AlertDraft]:
    """Drafts an alert for each step that a task has taken, if a `notify` entry asks for it."""
    drafts = []
    for each in runs:
        entries = _task_notify_entries(rt, stored[each.rule])
        if not entries:
            continue
        for task in tasks.get(each.planned_run.key, ()):
            drafts += [
                task_alert(each, task, kind, tries, _task_url(airflow, task))
                for kind, tries in task_steps(each, task)
                if any(entry.wants(kind, task.task) for entry in entries)
            ]
    return drafts


def _store_alerts(rt: Runtime, drafts: Sequence[AlertDraft], stored: Mapping[str, StoredRule]) -> None:
    for batch in chunked(drafts, _BATCH):
        with rt.db.write() as tx:
            raise_alerts(rt, tx, batch, stored)


def _teams_with_task_alerts(rt: Runtime) -> list[str]:
    teams = {*rt.catalog.teams, *rt.presence.newer_notify}
    return [team for team in sorted(teams) if TASK_KINDS & requested_kinds(team_notify(rt, team))]


def read_ended_runs_tasks(
    rt: Runtime, airflow: AirflowConnection, changed: Sequence[tuple[Decision, Run]]
) -> dict[int, str]:
    """Raises the last task alerts of those runs that have just ended.

    Returns a description of the failed tasks of each failed run, by decision id.
    """
    failed = [each for each, run in changed if run.state == "failed" and not each.planned_run.cancelled_by]
    ended = [each for each, run in changed if run.state in ("success", "failed")]
    with rt.db.read() as tx:
        stored = rules.named(tx, (each.rule for each in ended))
        learn_of_teams(rt, tx, {each.team for each in stored.values()})
    with_task_alerts = [each for each in ended if _task_notify_entries(rt, stored[each.rule])]
    tasks = _read_tasks(airflow, [*failed, *with_task_alerts])
    _store_alerts(rt, _draft_alerts(rt, airflow, with_task_alerts, tasks or {}, stored), stored)
    return {
        each.id: describe_failed_tasks(
            None if tasks is None else tasks.get(each.planned_run.key, ()),
            lambda task: _task_url(airflow, task),
        )
        for each in failed
    }


class TaskWatcher:
    """The part of a follower's poll that raises task alerts for runs that are still running."""

    def __init__(self, rt: Runtime, airflow: AirflowConnection) -> None:
        self._rt, self._airflow = rt, airflow
        # This cache only saves writes. It is the database that keeps a cause from raising two alerts.
        self._raised: set[tuple[str, str]] = set()

    def poll(self) -> None:
        """Raises alerts for what the tasks have done since the last poll that Airflow answered."""
        with self._rt.db.read() as tx:
            running = task_watches.running(tx, self._airflow.settings.name, _teams_with_task_alerts(self._rt))
            stored = rules.named(tx, (each.rule for each in running))
        if (tasks := _read_tasks(self._airflow, running)) is not None:
            drafts = _draft_alerts(self._rt, self._airflow, running, tasks, stored)
            _store_alerts(
                self._rt, [each for each in drafts if (each.kind, each.dedup_key) not in self._raised], stored
            )
            self._raised = {(each.kind, each.dedup_key) for each in drafts}
