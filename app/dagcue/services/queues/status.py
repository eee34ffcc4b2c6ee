"""Reports how each queue is doing, from the database alone, so that any process can tell."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from dagcue.config.settings import Settings
from dagcue.core.access import Actor, Role, matches_all_under, matches_some_under
from dagcue.core.outcomes import Watched
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import queues, recent_outcomes
from dagcue.store.database import Transaction

# A worker tries a failing queue several times a minute, so an older failure is history.
_FAILING_FOR = timedelta(minutes=2)


@dataclass(frozen=True)
class QueueStatus:
    name: str
    type: str
    # The messages that were not yet acknowledged at `lag_at`.
    lag: int | None
    lag_at: datetime | None
    last_message_at: datetime | None
    error: str | None
    dead_letters: int
    dropped: int


def list_queues(rt: Runtime, actor: Actor) -> list[QueueStatus]:
    """Returns the status of each queue that can make an event which the actor's teams may wait on."""
    actor.require(Role.VIEWER)
    rt.meter.flush()
    with rt.db.read() as tx:
        return queue_statuses(tx, rt.settings, visible_queues(rt.settings, actor))


def visible_queues(settings: Settings, actor: Actor) -> list[str]:
    granted = settings.catalog.granted(actor, "events")
    return [name for name in sorted(settings.queues) if matches_some_under(name, granted)]


def may_read_dead_letters(settings: Settings, actor: Actor, queue: str) -> bool:
    """Says whether the actor is granted all of a queue's events. A dead letter could be any of them."""
    return matches_all_under(queue, settings.catalog.granted(actor, "events"))


def queue_statuses(tx: Transaction, settings: Settings, names: Collection[str]) -> list[QueueStatus]:
    if not names:
        return []
    states, counts = queues.states(tx), queues.count_dead_letters(tx)
    outcomes = [recent_outcomes.of_kind(tx, kind) for kind in (Watched.QUEUE, Watched.QUEUE_LAG)]
    statuses = []
    for name in names:
        causes = (each[name].cause for each in outcomes if each[name].failing_within(_FAILING_FOR, tx.now))
        state = states[name]
        statuses.append(
            QueueStatus(
                name=name,
                type=settings.queues[name].type,
                lag=state.lag,
                lag_at=state.lag_at,
                last_message_at=state.last_message_at,
                error=next(causes, None),
                dead_letters=counts[name],
                dropped=state.dropped or 0,
            )
        )
    return statuses
