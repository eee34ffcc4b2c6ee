"""Finds breaches of the wake invariant: every open decision has a due time, or something that will wake it.

| A decision with no due time that is | Is woken by |
|---|---|
| launched | The polls of its Airflow. |
| at a barrier | The front of its team's queue there, so some decision in that queue must have a due time. |
| at no barrier | A change to its rule, so the rule must be paused, or have a follow-up under way. |

The queries step through indexes from one queue or rule to the next, so the length of a queue costs nothing.
"""

from collections.abc import Collection

import sqlalchemy as sa

from dagcue.core.decisions.barriers import Queue
from dagcue.store.columns import Instant
from dagcue.store.database import Transaction
from dagcue.store.decision_rows import ASLEEP, decisions
from dagcue.store.follow_ups import follow_ups
from dagcue.store.rules import rules
from dagcue.store.turns import distinct_values

c = decisions.c

_BARRIERS = distinct_values(c.barrier, c.barrier.is_not(None))
_TEAMS_AT_BARRIER = sa.select(c.team).where(c.barrier == _BARRIERS.c.value).limit(1)
_BARRIERS_AND_OUTER_TEAMS = sa.select(
    _BARRIERS.c.value,
    _TEAMS_AT_BARRIER.order_by(c.team).scalar_subquery(),
    _TEAMS_AT_BARRIER.order_by(c.team.desc()).scalar_subquery(),
).where(_BARRIERS.c.value.is_not(None))
_TEAMS_OF_BARRIER = sa.select(distinct_values(c.team, c.barrier == sa.bindparam("barrier")))
_HAS_DUE_TIME = (c.barrier.is_not(None), c.due_at.is_not(None))
_QUEUES_WITH_HEAD = sa.select(c.barrier, c.team).where(*_HAS_DUE_TIME).order_by(c.barrier, c.due_at)
_IN_QUEUE = sa.exists().where(c.barrier == sa.bindparam("barrier"), c.team == sa.bindparam("team"))
_IS_HEADLESS = sa.select(_IN_QUEUE & ~_IN_QUEUE.where(*_HAS_DUE_TIME))

_RULES_OF_SLEEPERS = distinct_values(c.rule, sa.text(ASLEEP))
_RULES_THAT_WAKE_NOBODY = sa.select(rules.c.name).where(
    rules.c.name.in_(sa.select(_RULES_OF_SLEEPERS)),
    rules.c.paused_at.is_(None),
    rules.c.stops_due_at.is_(None) | (rules.c.stops_due_at > sa.bindparam("now", type_=Instant)),
    rules.c.index_after.is_(None),
    ~sa.exists().where(follow_ups.c.rule == rules.c.name),
)
_SLEEPERS = (
    sa.select(c.id).where(sa.text(ASLEEP), c.rule.in_(_RULES_THAT_WAKE_NOBODY)).limit(sa.bindparam("limit"))
)


def headless_queues(tx: Transaction) -> set[Queue]:
    """Returns the queues in which no decision has a due time."""
    queues: set[Queue] = set()
    for barrier, first, last in tx.execute(_BARRIERS_AND_OUTER_TEAMS).all():
        teams: Collection[str | None] = [first]
        if first != last:
            teams = tx.execute(_TEAMS_OF_BARRIER, {"barrier": barrier}).scalars().all()
        queues.update((barrier, team) for team in teams if team is not None)
    queues.difference_update((barrier, team) for barrier, team in tx.execute(_QUEUES_WITH_HEAD).all())
    # The statements above may have seen different moments, so each suspect is judged again by a single one.
    return {
        (barrier, team)
        for barrier, team in queues
        if tx.execute(_IS_HEADLESS, {"barrier": barrier, "team": team}).scalar()
    }


def sleepers(tx: Transaction, limit: int) -> list[int]:
    """Returns the ids of decisions that wait for a change to their rule, when none is to come."""
    return list(tx.execute(_SLEEPERS, {"limit": limit, "now": tx.now}).scalars())
