"""Finds what is wrong outside any one decision: a stalled worker, or a failing connection or hook."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta

from dagcue.core.access import Actor, Grant, matches_any, matches_some_under
from dagcue.core.outcomes import Outcomes, Watched
from dagcue.core.rules.matching import event_globs
from dagcue.core.rules.rule import Rule
from dagcue.services.events.awaited import is_awaited
from dagcue.services.queues.status import QueueStatus, queue_statuses, visible_queues
from dagcue.services.runtime.runtime import Runtime
from dagcue.services.views.loops import WorkerStatus, worker_status
from dagcue.store import recent_outcomes
from dagcue.store.database import Transaction
from dagcue.store.today import Teams

# An Airflow is called at least every 30 seconds while there is work for it, so an older failure is history.
AIRFLOW_FAILING_FOR = timedelta(minutes=2)
# Many senders deliver once a day, and do not try again.
_HOOK_REFUSING_FOR = timedelta(days=1)
# Polls and deliveries are retried within seconds, so fewer failures than this need nobody.
_FAILURES_IN_A_ROW = 3


@dataclass(frozen=True)
class Troubles:
    """The state of the worker, and the failing Airflows, channels, hooks and queues."""

    worker: WorkerStatus
    airflows: dict[str, Outcomes]
    channels: dict[str, Outcomes]
    hooks: dict[str, Outcomes]
    queues: list[QueueStatus]

    def __bool__(self) -> bool:
        failing = self.airflows, self.channels, self.hooks, self.queues
        return any((self.worker.stopped, self.worker.stalled, *failing))


def find_troubles(rt: Runtime, tx: Transaction, actor: Actor, teams: Teams) -> Troubles:
    """Returns the troubles of the connections that the actor may use, and of hooks that `teams` wait on."""

    def failing(kind: Watched, names: Iterable[str], grant: Grant) -> dict[str, Outcomes]:
        found, globs = recent_outcomes.of_kind(tx, kind), rt.catalog.granted(actor, grant)
        granted = (name for name in names if matches_any(name, globs))
        return {name: found[name] for name in granted if found[name].failures >= _FAILURES_IN_A_ROW}

    polls = failing(Watched.POLL, rt.airflows, "airflow")
    queues = queue_statuses(tx, rt.settings, visible_queues(rt.settings, actor))
    shown = rt.catalog.teams if teams is None else teams
    return Troubles(
        worker_status(rt, tx),
        {name: each for name, each in polls.items() if each.failing_within(AIRFLOW_FAILING_FOR, tx.now)},
        failing(Watched.CHANNEL, rt.channels, "channels"),
        {name: each for name, each in _refusing(rt, tx).items() if is_awaited(tx, rt.catalog, name, shown)},
        [each for each in queues if each.error or each.dead_letters],
    )


def refusing_hooks(rt: Runtime, rule: Rule) -> dict[str, Outcomes]:
    """Returns the hooks that the rule waits on, and that refused their latest delivery."""
    globs, granted = event_globs(rule), rt.catalog.team(rule.team).events
    names = {
        it for it in rt.settings.hooks if matches_some_under(it, globs) and matches_some_under(it, granted)
    }
    if not names:
        return {}
    with rt.db.read() as tx:
        return {name: each for name, each in _refusing(rt, tx).items() if name in names}


def _refusing(rt: Runtime, tx: Transaction) -> Mapping[str, Outcomes]:
    found = recent_outcomes.of_kind(tx, Watched.HOOK)
    return {
        name: found[name]
        for name in rt.settings.hooks
        if found[name].failing_within(_HOOK_REFUSING_FOR, tx.now)
    }
