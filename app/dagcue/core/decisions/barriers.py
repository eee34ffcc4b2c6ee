"""Names the barriers at which held decisions queue, and works out whom a change must wake.

A *barrier* is the name of a limit. Each team has its own queue at each barrier, and only the front of a
queue has a due time, so a queue of any length costs nothing while its barrier is shut. Each decision that
leaves wakes two more, so once the barrier opens the queue drains in order, and faster with every round.

A decision that only moves on to a wider limit, as from its rule's to its team's, wakes nobody. That limit
would hold the rest too, and two limits that fill in turn would pass the whole queue back and forth for each
launch. It waits there for all of them, and wakes them when it leaves.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from dagcue.core.decisions.decision import Decision
from dagcue.core.states import Reason

ORDER_PREFIX = "order:"

# A barrier and a team.
Queue = tuple[str, str]


def slot_barriers(slot: str, rule: str, team: str, airflow: str, dag: str, backfill: int | None) -> list[str]:
    """Returns the barriers whose limits a run in that kind of slot counts against."""
    barriers = [rule_barrier(rule), dag_barrier(airflow, dag), team_barrier(team)]
    if backfill:
        barriers.append(backfill_barrier(backfill))
    if slot == "queued":
        barriers.append(queued_barrier(airflow))
    return barriers


def barriers_occupied(decision: Decision) -> list[str]:
    """Returns the barriers whose limits the decision's unfinished run counts against."""
    if decision.slot is None:
        return []
    run = decision.planned_run
    return slot_barriers(
        decision.slot, decision.rule, decision.team, run.airflow, run.dag, decision.backfill_id
    )


def order_barrier(decision: Decision) -> str:
    """Returns the barrier for `order: sequential`, which each member of a rule has to itself."""
    barrier = f"{ORDER_PREFIX}{decision.rule}"
    return f"{barrier}/{decision.member.id}" if decision.member else barrier


def backfill_barrier(backfill: int | None) -> str:
    """Returns the barrier for a backfill's `max_running`."""
    return f"backfill:{backfill}"


def rule_barrier(rule: str) -> str:
    """Returns the barrier for a rule's `max_running`."""
    return f"rule:{rule}"


def dag_barrier(airflow: str, dag: str) -> str:
    """Returns the barrier for a DAG's `max_active_runs`."""
    return f"dag:{airflow}/{dag}"


def dag_state_barrier(airflow: str, dag: str) -> str:
    """Returns the barrier for a DAG that is paused, missing, broken or unreadable."""
    return f"state:{airflow}/{dag}"


def stalled_barrier(airflow: str, dag: str) -> str:
    """Returns the barrier for a DAG whose sends are getting no answer."""
    return f"stalled:{airflow}/{dag}"


def failing_barrier(airflow: str, dag: str) -> str:
    """Returns the barrier for a DAG with many sends that have failed and whose outcome is still unknown."""
    return f"failing:{airflow}/{dag}"


def team_barrier(team: str) -> str:
    """Returns the barrier for a team's `max_running`."""
    return f"team:{team}"


def rate_barrier(airflow: str) -> str:
    """Returns the barrier for an Airflow's `max_per_second`."""
    return f"rate:{airflow}"


def queued_barrier(airflow: str) -> str:
    """Returns the barrier for an Airflow's `max_queued`."""
    return f"queued:{airflow}"


def held_barrier(airflow: str) -> str:
    """Returns the barrier for an operator's hold on launches to that Airflow."""
    return f"held:{airflow}"


def own_barriers(decision: Decision) -> list[str]:
    """Returns the barriers at which a ready decision can queue only with others of its rule or its DAG."""
    airflow, dag = decision.planned_run.airflow, decision.planned_run.dag
    return [
        order_barrier(decision),
        backfill_barrier(decision.backfill_id),
        rule_barrier(decision.rule),
        stalled_barrier(airflow, dag),
        dag_barrier(airflow, dag),
    ]


def _limits_by_width(decision: Decision) -> list[str]:
    """Returns a ready decision's limits, so ordered that each would hold a whole queue at any before it."""
    airflow = decision.planned_run.airflow
    return [
        *own_barriers(decision),
        rate_barrier(airflow),
        queued_barrier(airflow),
        team_barrier(decision.team),
    ]


def queue_order(is_backfill: Any, priority: Any, sequence_at: Any, decision_id: Any) -> tuple[Any, ...]:
    """Returns a team's sort key for ready decisions: live work first, then by priority, then oldest first.

    It takes either a decision's values or the table's columns, so that SQL and Python sort alike.
    """
    return is_backfill, -priority, sequence_at, decision_id


@dataclass
class QueueWakeups:
    """What some changes to decisions mean for the queues."""

    # The barriers that may have room now.
    opened: set[str] = field(default_factory=set)
    # How many decisions have left each queue.
    departures: Counter[Queue] = field(default_factory=Counter)
    # The queues whose head has moved on to a wider limit. They need a new head, but not at once.
    left_waiting: set[Queue] = field(default_factory=set)


def queue_wakeups(changes: Iterable[tuple[Decision | None, Decision]]) -> QueueWakeups:
    """Works out which queues must be woken after those changes, given as pairs of before and after."""
    wakeups = QueueWakeups()
    for before, after in changes:
        if before is None:
            continue
        if before.slot != after.slot:
            wakeups.opened.update(set(barriers_occupied(before)).difference(barriers_occupied(after)))
        if before.failures and before.sending and not after.sending:
            wakeups.opened.add(failing_barrier(before.planned_run.airflow, before.planned_run.dag))
        if after.ended and not before.ended:
            wakeups.opened.add(order_barrier(after))
        if before.barrier is None or before.barrier == after.barrier:
            continue
        limits = _limits_by_width(before)
        # The rest of a queue keep their reason, so they may be left only if it still says that they are held.
        is_limit = before.barrier in limits and before.reason in (Reason.BUSY, Reason.CAPACITY)
        width = limits.index(before.barrier) if is_limit else len(limits)
        if after.barrier in limits[width:]:
            wakeups.left_waiting.add((before.barrier, before.team))
            continue
        # A deleted rule's decisions leave in bulk, which is no sign that the barrier has room for as many.
        if after.reason is not Reason.RULE_DELETED or not wakeups.departures[before.barrier, before.team]:
            wakeups.departures[before.barrier, before.team] += 1
        wakeups.opened.update(limits[:width])
    return wakeups
