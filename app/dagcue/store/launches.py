"""The queries for launching and polling runs: the ready queue, the slots in use and the logical dates."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from dagcue.core.decisions.admission import queue_order, slot_gates
from dagcue.core.decisions.decision import Decision
from dagcue.core.states import State
from dagcue.store.airflows import AirflowState, airflows
from dagcue.store.bulk import among
from dagcue.store.database import Transaction
from dagcue.store.decision_rows import UNSETTLED, decisions
from dagcue.store.decisions import fetch

c = decisions.c

QUEUE_ORDER = queue_order(c.backfill_id.is_not(None), c.priority, c.sequence_at, c.id)
_IS_DUE = (c.state == State.READY, c.due_at <= sa.bindparam("now"), c.airflow == sa.bindparam("airflow"))
# Numbers each team's due decisions in queue order, so that a batch takes from every team in turn.
_TURNS = (
    sa.select(c.id, sa.func.row_number().over(partition_by=c.team, order_by=QUEUE_ORDER).label("turn"))
    .where(*_IS_DUE)
    .subquery()
)
_DUE = (
    sa.select(decisions)
    .where(c.id.in_(sa.select(_TURNS.c.id).order_by(_TURNS.c.turn).limit(sa.bindparam("limit"))), *_IS_DUE)
    .with_for_update(of=decisions, skip_locked=True)
)
_OWNERS = (c.slot, c.rule, c.team, c.airflow, c.dag, c.backfill_id)
_USAGE = sa.select(*_OWNERS, sa.func.count()).where(c.slot.is_not(None)).group_by(*_OWNERS).subquery()
_CAPACITY = (
    sa.select(airflows, _USAGE).outerjoin(_USAGE, sa.true()).where(airflows.c.name == sa.bindparam("airflow"))
)
_OFFSETS = sa.select(c.dag, c.logical_date, c.logical_offset).where(
    c.airflow == sa.bindparam("airflow"),
    among(c.dag, "dags"),
    c.logical_date.in_(sa.bindparam("dates", expanding=True)),
    c.logical_offset.is_not(None),
)


@dataclass(frozen=True)
class Capacity:
    """What admission must know about an Airflow and the slots in use."""

    state: AirflowState
    # The number of slots in use at each gate that counts them.
    usage: Counter[str]


def claim_ready(tx: Transaction, airflow: str, limit: int) -> list[Decision]:
    """Locks and returns up to `limit` ready decisions that are due, from the front of each team's queue."""
    return fetch(tx, _DUE, now=tx.now, airflow=airflow, limit=limit)


def claim_unsent(tx: Transaction, airflow: str, rules: Collection[str]) -> list[Decision]:
    """Locks those rules' ready, unsent decisions that belong to no backfill, for `when_busy: latest`."""
    query = sa.select(decisions).where(c.rule.in_(rules), c.state == State.READY, c.airflow == airflow)
    query = query.where(c.sent_at.is_(None), c.backfill_id.is_(None))
    return fetch(tx, query.with_for_update(skip_locked=True)) if rules else []


def claim_unconfigured(tx: Transaction, configured: Collection[str]) -> list[Decision]:
    """Locks and returns ready, unsent decisions whose Airflow is not among the `configured` ones."""
    query = sa.select(decisions).where(
        c.state == State.READY, c.airflow.not_in(configured), c.sent_at.is_(None)
    )
    return fetch(tx, query.limit(1000).with_for_update(skip_locked=True))


def capacity(tx: Transaction, name: str, configured: Collection[str]) -> Capacity:
    """Reads an Airflow's shared state and counts the slots in use. The caller holds the slots lock."""
    rows = tx.execute(_CAPACITY, {"airflow": name}).all()
    width = len(airflows.c)
    usage: Counter[str] = Counter()
    for slot, rule, team, airflow, dag, backfill, count in (row[width:] for row in rows):
        if airflow in configured:
            usage.update(dict.fromkeys(slot_gates(slot, rule, team, airflow, dag, backfill), count))
    return Capacity(AirflowState(*rows[0][:width]), usage)


def first_unsettled(tx: Transaction, rule: str) -> tuple[datetime, str, State] | None:
    """Returns the `sequence_at`, key and state of the rule's earliest decision that later ones wait for."""
    query = sa.select(c.sequence_at, c.partition, c.state).where(c.rule == rule, sa.text(UNSETTLED), c.latest)
    row = tx.execute(query.order_by(c.sequence_at).limit(1)).first()
    return (row.sequence_at, row.partition, State(row.state)) if row else None


def taken_offsets(
    tx: Transaction, airflow: str, wanted: Collection[tuple[str, datetime]]
) -> dict[tuple[str, datetime], set[int]]:
    """Returns the logical date offsets that are already in use for each (DAG, logical date)."""
    taken: dict[tuple[str, datetime], set[int]] = defaultdict(set)
    if wanted:
        dags, dates = list({dag for dag, _ in wanted}), list({date for _, date in wanted})
        for dag, date, offset in tx.execute(_OFFSETS, {"airflow": airflow, "dags": dags, "dates": dates}):
            taken[dag, date].add(offset)
    return taken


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
