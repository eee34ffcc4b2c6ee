"""Queries across many rules. None reads more decisions than are open, lately failed, or on one page."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

import sqlalchemy as sa

from dagcue.core.decisions.decision import Decision, DecisionBrief
from dagcue.core.listing import Page
from dagcue.core.rules.deadline import TimerState
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import FAULTS, OPEN, Reason, State
from dagcue.store.database import Query, Transaction
from dagcue.store.deadlines import deadlines
from dagcue.store.decision_rows import decisions
from dagcue.store.decisions import fetch
from dagcue.store.paging import within_teams
from dagcue.store.rules import rules, subscriptions

c = decisions.c
Criterion = sa.ColumnElement[bool]
Teams = tuple[str, ...] | None

# As text, because a planner takes a partial index only for a query that repeats its words. The `||` keeps
# SQLite from choosing `decisions_by_state`, and reading every failure that there has ever been.
_UNANSWERED = sa.text("(state || '') IN ('failed', 'expired') AND latest AND sequel IS NULL")
sa.Index("decisions_unanswered", c.ended_at, sqlite_where=_UNANSWERED, postgresql_where=_UNANSWERED)
_OPEN = sa.text("state IN ('waiting', 'ready', 'launched')")
sa.Index("decisions_open", c.reason, c.state, c.team, c.rule, sqlite_where=_OPEN, postgresql_where=_OPEN)

_LIVE = rules.c.deleted_at.is_(None)


@dataclass(frozen=True)
class UnopenedPartition:
    """A partition that is past a deadline, and for which nothing has opened a decision."""

    rule: str
    partition: str
    since: datetime


def failed_since(since: datetime) -> Criterion:
    """Failed or expired, with no later attempt made or coming, in a rule that still exists."""
    exists = sa.exists().where(rules.c.name == c.rule, _LIVE).correlate(decisions)
    return sa.and_(_UNANSWERED, c.ended_at >= since, exists)


def late() -> Criterion:
    timer = deadlines.c
    its_own = timer.rule == c.rule, timer.partition == c.partition
    missed = sa.exists().where(*its_own, timer.state.in_((TimerState.MISSED, TimerState.LATE)))
    return sa.and_(_OPEN, missed.correlate(decisions))


def unopened_late_partitions(
    tx: Transaction, since: datetime, teams: Teams, limit: int
) -> list[UnopenedPartition]:
    """Newest first."""
    timer = deadlines.c
    opened = sa.exists().where(c.rule == timer.rule, c.partition == timer.partition)
    query = (
        sa.select(timer.rule, timer.partition, sa.func.min(timer.changed_at).label("since"))
        .where(timer.due_at.is_(None), timer.changed_at >= since, timer.state == TimerState.MISSED, ~opened)
        .where(timer.rule.in_(within_teams(sa.select(rules.c.name).where(_LIVE), rules.c.team, teams)))
        .group_by(timer.rule, timer.partition)
    )
    return [
        UnopenedPartition(*row)
        for row in tx.execute(query.order_by(sa.desc("since"), timer.rule).limit(limit))
    ]


def blocked() -> Criterion:
    return sa.and_(_OPEN, c.reason.in_(FAULTS))


def open_in(states: Collection[State]) -> Criterion:
    return sa.and_(_OPEN, c.state.in_(states))


def among(ids: Collection[int]) -> Criterion:
    return c.id.in_(ids)


def _ids(test: Criterion, teams: Teams) -> sa.CTE:
    # Materialised, or a planner may walk a whole team's decisions in the order of ids to save a sort.
    found = sa.select(c.id, c.team, c.rule).where(test).cte().prefix_with("MATERIALIZED")
    query = sa.select(found.c.id, found.c.rule)
    return (query if teams is None else query.where(found.c.team.in_(teams))).cte()


def count(tx: Transaction, test: Criterion, teams: Teams) -> int:
    return int(tx.execute(sa.select(sa.func.count()).select_from(_ids(test, teams))).scalar_one())


def newest(
    tx: Transaction, test: Criterion, teams: Teams, limit: int, before: int | None = None
) -> list[Decision]:
    found = _ids(test, teams)
    query = sa.select(found.c.id).order_by(found.c.id.desc()).limit(limit)
    ids = tx.execute(query if before is None else query.where(found.c.id < before)).scalars().all()
    return fetch(tx, sa.select(decisions).where(c.id.in_(ids)).order_by(c.id.desc())) if ids else []


def open_counts(tx: Transaction, teams: Teams) -> dict[State, int]:
    counts = dict.fromkeys(OPEN, 0)
    query = sa.select(c.reason, c.state, c.team, sa.func.count()).where(_OPEN)
    for _, state, team, number in tx.execute(query.group_by(c.reason, c.state, c.team)):
        counts[State(state)] += number if teams is None or team in teams else 0
    return counts


def may_need_approval() -> Criterion:
    """Only the parsed rule can say for sure. This spares parsing the many that cannot."""
    asks = sa.select(rules.c.name).where(_LIVE, rules.c.document.icontains("approval"))
    return sa.and_(_OPEN, c.reason == Reason.CONDITION_UNMET, c.rule.in_(asks))


def matching_rules(
    teams: Teams, words: Sequence[str], having: Sequence[Criterion], besides: Collection[str], *, paused: bool
) -> Query:
    """`having` keeps the rules that have a decision which passes one of those tests, and those `besides`."""
    query = within_teams(sa.select(rules).where(_LIVE), rules.c.team, teams)
    query = query.where(*(rules.c.document.icontains(word, autoescape=True) for word in words))
    if having:
        names = sa.union_all(*(sa.select(_ids(test, None).c.rule) for test in having))
        query = query.where(rules.c.name.in_(names) | rules.c.name.in_(besides))
    return query.where(rules.c.paused_at.is_not(None)) if paused else query


def count_rules(tx: Transaction, query: Query) -> int:
    return int(tx.execute(query.with_only_columns(sa.func.count(rules.c.id))).scalar_one())


def rules_after(tx: Transaction, query: Query, name: str, limit: int) -> Page[StoredRule]:
    """By name, from after that one."""
    query = query.where(rules.c.name > name).order_by(rules.c.name).limit(limit + 1)
    found = [StoredRule(*row) for row in tx.execute(query)]
    return Page(found[:limit], found[limit - 1].name if len(found) > limit else None)


@cache
def _marks(rules_count: int) -> sa.CompoundSelect[*tuple[Any, ...]]:
    """One short walk of `decisions_sequence` for each rule, in a single round trip."""
    one = sa.select(c.rule, c.id, c.partition, c.state, c.reason, c.message, c.sequence_at).where(c.latest)
    one = one.order_by(c.sequence_at.desc()).limit(sa.bindparam("limit"))
    walks = (one.where(c.rule == sa.bindparam(f"r{at}")).subquery() for at in range(rules_count))
    return sa.union_all(*map(sa.select, walks))


def newest_briefs(tx: Transaction, names: Sequence[str], limit: int) -> dict[str, list[DecisionBrief]]:
    """By rule, the latest attempts of its newest partitions, oldest first."""
    found: dict[str, list[DecisionBrief]] = defaultdict(list)
    values = {f"r{at}": name for at, name in enumerate(names)} | {"limit": limit}
    rows = tx.execute(_marks(len(names)), values).all() if names else []
    for rule, row_id, key, state, reason, message, _ in sorted(rows, key=lambda row: (row[-1], row[1])):
        found[rule].append(DecisionBrief(rule, row_id, key, State(state), Reason(reason), message))
    return found


def recent(tx: Transaction, rule: str, limit: int) -> list[Decision]:
    """The latest attempts of a rule's newest partitions, oldest first."""
    query = sa.select(decisions).where(c.rule == rule, c.latest).order_by(c.sequence_at.desc())
    return fetch(tx, query.limit(limit))[::-1]


def waiting_of(rule: str) -> Criterion:
    return sa.and_(_OPEN, c.state == State.WAITING, c.rule == rule)


def waiting_on(
    tx: Transaction, rule: str, dag_topics: Collection[str], teams: Teams, limit: int
) -> list[str]:
    """The rules that wait on this rule, or on one of the DAGs whose topics begin so."""
    kind, topic = subscriptions.c.kind, subscriptions.c.topic
    on_dag = sa.or_(sa.false(), *(sa.func.substr(topic, 1, len(each)) == each for each in dag_topics))
    listening = sa.select(subscriptions.c.rule).where(
        (kind == "rule") & (topic == rule) | (kind == "dag") & on_dag
    )
    query = sa.select(rules.c.name).where(rules.c.name.in_(listening), rules.c.name != rule)
    return list(
        tx.execute(within_teams(query, rules.c.team, teams).order_by(rules.c.name).limit(limit)).scalars()
    )
