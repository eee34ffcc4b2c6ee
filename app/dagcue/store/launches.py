"""The queries for launching and polling runs: the ready queue, the slots in use and the logical dates."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from more_itertools import interleave_longest

from dagcue.core.decisions.barriers import failing_barrier, queue_order, slot_barriers
from dagcue.core.decisions.decision import Decision, Series
from dagcue.core.states import Reason, State
from dagcue.store.airflows import AirflowState, airflows
from dagcue.store.bulk import among
from dagcue.store.database import Transaction
from dagcue.store.decision_rows import ADMISSION_SCHEDULED, UNSETTLED, decision_from_row, decisions, in_series
from dagcue.store.decisions import fetch
from dagcue.store.turns import distinct_values

c = decisions.c

QUEUE_ORDER = queue_order(c.backfill_id.is_not(None), c.priority, c.sequence_at, c.id)
_IN_AIRFLOW = c.airflow == sa.bindparam("airflow")
_NOW = sa.bindparam("now", type_=c.due_at.type)
_MAY_BE_CLAIMED = (sa.text(ADMISSION_SCHEDULED), _IN_AIRFLOW, sa.not_(sa.Grouping(among(c.dag, "dags"))))
_ANY_DUE = (
    sa.select(decisions)
    .where(*_MAY_BE_CLAIMED, c.due_at <= _NOW)
    .order_by(c.due_at)
    .limit(sa.bindparam("limit"))
    .with_for_update(skip_locked=True)
)
_TEAMS = sa.select(distinct_values(c.team, sa.text(ADMISSION_SCHEDULED), _IN_AIRFLOW))
# COALESCE keeps the planner off the index of due times, after which it would have to sort all that are due.
_FRONT_OF_TEAM = (
    sa.select(c.id)
    .where(*_MAY_BE_CLAIMED, c.team == sa.bindparam("team"), sa.func.coalesce(c.due_at, _NOW) <= _NOW)
    .order_by(*QUEUE_ORDER)
    .limit(sa.bindparam("limit"))
)
_CLAIM_BY_ID = sa.select(decisions).where(among(c.id, "ids")).with_for_update(skip_locked=True)
_NEWEST_UNSENT = (
    sa.select(decisions)
    .where(sa.text(UNSETTLED), c.airflow == sa.bindparam("airflow"))
    .where(c.run_id.is_not(None), c.ended_at.is_(None), c.sent_at.is_(None), c.backfill_id.is_(None))
    .where(sa.not_(sa.Grouping(among(c.id, "besides"))))
    .order_by(c.sequence_at.desc(), c.id.desc())
    .limit(sa.bindparam("limit"))
    .with_for_update(skip_locked=True)
)
_FIRST_UNSETTLED = (
    sa.select(c.sequence_at, c.partition, c.state)
    .where(sa.text(UNSETTLED), c.latest)
    .order_by(c.sequence_at)
    .limit(1)
)
_OWNERS = (c.airflow, c.slot, c.rule, c.team, c.dag, c.backfill_id)
# Among decisions that hold a slot, only one whose send has failed has any failures.
_USAGE = (
    sa.select(*_OWNERS, sa.func.count(), sa.func.count(sa.func.nullif(c.failures, 0)))
    .where(c.slot.is_not(None), among(c.airflow, "configured"))
    .group_by(*_OWNERS)
    .subquery()
)
_CAPACITY = (
    sa.select(airflows, _USAGE).outerjoin(_USAGE, sa.true()).where(airflows.c.name == sa.bindparam("airflow"))
)
_same_date = decisions.alias().c
# Each date is found by its offset 0, and its highest by one look-up, however many members share the date.
_HIGHEST_OFFSETS = sa.select(
    c.dag,
    c.logical_date,
    sa.select(sa.func.max(_same_date.logical_offset))
    .where(
        _same_date.airflow == c.airflow, _same_date.dag == c.dag, _same_date.logical_date == c.logical_date
    )
    .where(_same_date.logical_offset.is_not(None))
    .scalar_subquery(),
).where(
    c.airflow == sa.bindparam("airflow"),
    among(c.dag, "dags"),
    c.logical_date.in_(sa.bindparam("dates", expanding=True)),
    c.logical_offset == sa.literal_column("0"),
)


@dataclass(frozen=True)
class Capacity:
    """What admission must know about an Airflow and the slots in use."""

    state: AirflowState
    # The number of slots in use at each barrier that counts them.
    usage: Counter[str]


def claim_ready(
    tx: Transaction, airflow: str, limit: int, but_teams: Collection[str] = (), but_dags: Collection[str] = ()
) -> list[Decision]:
    """Locks and returns about `limit` ready decisions that are due, from the front of each team's queue.

    It passes over the decisions of `but_teams` and `but_dags`. Every other team gets at least one.
    """
    values = {"now": tx.now, "airflow": airflow, "dags": but_dags, "limit": limit}
    if not but_teams:
        # Usually all that are due fit in one batch. Their order then does not matter, and this is enough.
        rows = tx.execute(_ANY_DUE, values | {"limit": limit + 1}).all()
        if len(rows) <= limit:
            return list(map(decision_from_row, rows))
    teams = set(tx.execute(_TEAMS, values).scalars()) - {None, *but_teams}
    fronts = [
        ids for team in teams if (ids := tx.execute(_FRONT_OF_TEAM, values | {"team": team}).scalars().all())
    ]
    ids = list(interleave_longest(*fronts))[: max(limit, len(fronts))]
    locked = fetch(tx, _CLAIM_BY_ID, ids=ids) if ids else []
    # Someone may have changed one before it was locked.
    return [each for each in locked if each.state is State.READY and each.due_at and each.due_at <= tx.now]


def claim_newest_unsent(
    tx: Transaction, airflow: str, series: Series, besides: Collection[int], limit: int
) -> list[Decision]:
    """Locks the newest ready, unsent decisions that belong to no backfill, for `when_busy: latest`."""
    return fetch(tx, _NEWEST_UNSENT.where(in_series(series)), airflow=airflow, besides=besides, limit=limit)


def claim_unconfigured(tx: Transaction, configured: Collection[str], limit: int) -> list[Decision]:
    """Locks and returns ready, unsent decisions whose Airflow is not among the `configured` ones."""
    query = sa.select(decisions).where(
        c.state == State.READY, c.airflow.not_in(configured), c.sent_at.is_(None)
    )
    # One that was set aside is left alone until it is due.
    query = query.where((c.reason != Reason.INTERNAL_ERROR) | (c.due_at <= tx.now))
    return fetch(tx, query.limit(limit).with_for_update(skip_locked=True))


def capacity(tx: Transaction, name: str, configured: Collection[str]) -> Capacity:
    """Reads an Airflow's shared state and counts the slots in use. The caller holds the slots lock."""
    rows = tx.execute(_CAPACITY, {"airflow": name, "configured": configured}).all()
    width = len(airflows.c)
    usage: Counter[str] = Counter()
    for airflow, slot, rule, team, dag, backfill, count, failing in (row[width:] for row in rows):
        if count:
            usage.update(dict.fromkeys(slot_barriers(slot, rule, team, airflow, dag, backfill), count))
            usage[failing_barrier(airflow, dag)] += failing
    return Capacity(AirflowState(*rows[0][:width]), usage)


def first_unsettled(tx: Transaction, series: Series) -> tuple[datetime, str, State] | None:
    """Returns the `sequence_at`, key and state of the earliest decision that later ones wait for."""
    row = tx.execute(_FIRST_UNSETTLED.where(in_series(series))).first()
    return (row.sequence_at, row.partition, State(row.state)) if row else None


def next_offsets(
    tx: Transaction, airflow: str, wanted: Collection[tuple[str, datetime]]
) -> Counter[tuple[str, datetime]]:
    """Returns the first unused offset of each (DAG, logical date). Offsets are given out in order from 0."""
    following: Counter[tuple[str, datetime]] = Counter()
    if wanted:
        dags, dates = list({dag for dag, _ in wanted}), list({date for _, date in wanted})
        for dag, date, highest in tx.execute(
            _HIGHEST_OFFSETS, {"airflow": airflow, "dags": dags, "dates": dates}
        ):
            following[dag, date] = highest + 1
    return following


def of_runs(tx: Transaction, airflow: str, run_ids: Collection[str]) -> list[Decision]:
    """Returns the decisions that have those run ids on that Airflow."""
    query = sa.select(decisions).where(among(c.run_id, "run_ids"), c.airflow == airflow)
    return fetch(tx, query, run_ids=run_ids) if run_ids else []


def unfinished(tx: Transaction, airflow: str) -> list[Decision]:
    """Returns the decisions that hold a slot on that Airflow."""
    query = sa.select(decisions).where(c.slot.is_not(None), c.airflow == airflow)
    return fetch(tx, query)


def cancelling(tx: Transaction, airflow: str) -> list[Decision]:
    """Returns the decisions that hold a slot on that Airflow and whose run someone has asked to stop."""
    query = sa.select(decisions).where(c.slot.is_not(None), c.airflow == airflow, c.cancelled_by.is_not(None))
    return fetch(tx, query)


def has_unfinished(tx: Transaction, airflow: str) -> bool:
    query = sa.select(c.id).where(c.slot.is_not(None), c.airflow == airflow)
    return tx.execute(query.limit(1)).first() is not None


def has_ended_since(tx: Transaction, airflow: str, since: datetime) -> bool:
    """Tells whether any unpruned decision with a run on that Airflow has ended since then."""
    query = sa.select(c.id).where(c.ended_at >= since, c.history.is_not(None), c.airflow == airflow)
    query = query.where(c.run_state.is_not(None)).order_by(c.ended_at.desc())
    return tx.execute(query.limit(1)).first() is not None
