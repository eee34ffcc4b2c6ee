"""The queries behind the overview pages, which span many rules.

Their cost does not grow with history: each reads only decisions that are open, recently failed or corrected,
or on one page.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

import sqlalchemy as sa

from dagcue.core.decisions.decision import Decision, DecisionBrief, Series, StateCount
from dagcue.core.labels import LabelSelector
from dagcue.core.listing import Page
from dagcue.core.member import NO_MEMBER
from dagcue.core.rules.deadline import TimerState
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import FAULTS, Reason, State
from dagcue.store.database import Query, Transaction
from dagcue.store.deadlines import deadlines
from dagcue.store.decision_rows import HAS_MEMBER, decisions, in_series
from dagcue.store.decisions import fetch
from dagcue.store.labels import has_labels
from dagcue.store.paging import within_teams
from dagcue.store.rules import rules
from dagcue.store.subscriptions import subscriptions

c = decisions.c
# A condition on the decisions table, to pass to `count`, `newest` or `matching_rules`.
Criterion = sa.ColumnElement[bool]
Teams = tuple[str, ...] | None

# These conditions are text because a planner uses a partial index only if the query repeats its condition.
# The `||` stops SQLite from choosing `decisions_by_state` and reading every failure that was ever stored.
# `sequel` is the stored name of `next_attempt_by`.
_UNRETRIED_FAILURE = sa.text("(state || '') IN ('failed', 'expired') AND latest AND sequel IS NULL")
sa.Index(
    "decisions_unanswered", c.ended_at, sqlite_where=_UNRETRIED_FAILURE, postgresql_where=_UNRETRIED_FAILURE
)
_UNANSWERED_CORRECTION = sa.text("corrected_at IS NOT NULL AND latest AND sequel IS NULL")
sa.Index(
    "decisions_corrected",
    c.corrected_at,
    sqlite_where=_UNANSWERED_CORRECTION,
    postgresql_where=_UNANSWERED_CORRECTION,
)
_OPEN = sa.text("state IN ('waiting', 'ready', 'launched')")
sa.Index("decisions_open", c.reason, c.state, c.team, c.rule, sqlite_where=_OPEN, postgresql_where=_OPEN)

_LIVE = rules.c.deleted_at.is_(None)
_OF_LIVE_RULE = sa.exists().where(rules.c.name == c.rule, _LIVE).correlate(decisions)


@dataclass(frozen=True)
class UnopenedPartition:
    """A partition that is past a deadline, and for which nothing has opened a decision."""

    rule: str
    partition: str
    since: datetime


@dataclass(frozen=True)
class Totals:
    """How many decisions meet a criterion. Those of a rule with `for_each` are counted apart, by rule."""

    plain: int
    by_rule: dict[str, list[StateCount]]

    @property
    def rows(self) -> int:
        """The total in which a rule with `for_each` counts once."""
        return self.plain + len(self.by_rule)

    @property
    def of_members(self) -> int:
        return sum(each.members for counts in self.by_rule.values() for each in counts)


def failed_since(since: datetime) -> Criterion:
    """Selects decisions of undeleted rules that failed or expired since then and have no next attempt."""
    return sa.and_(_UNRETRIED_FAILURE, c.ended_at >= since, _OF_LIVE_RULE)


def corrected_since(since: datetime) -> Criterion:
    """Selects decisions of undeleted rules that have had a correction since then, and no next attempt."""
    return sa.and_(_UNANSWERED_CORRECTION, c.corrected_at >= since, c.state != State.CANCELLED, _OF_LIVE_RULE)


def late(*, indexed: bool = True) -> Criterion:
    """Selects open decisions that have missed a deadline.

    Pass `indexed=False` where a narrower index serves, so that the one of all open decisions is not chosen.
    """
    timer = deadlines.c
    same_partition = timer.rule == c.rule, timer.partition == c.partition, timer.member == c.member
    missed = sa.exists().where(*same_partition, timer.state.in_((TimerState.MISSED, TimerState.LATE)))
    return sa.and_(_OPEN if indexed else c.ended_at.is_(None), missed.correlate(decisions))


def unopened_late_partitions(
    tx: Transaction, since: datetime, teams: Teams, limit: int
) -> list[UnopenedPartition]:
    """Returns the partitions that missed a deadline since then and have no decision, newest first."""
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
    """Selects open decisions that a fault is holding."""
    return sa.and_(_OPEN, c.reason.in_(FAULTS))


def open_in(states: Collection[State]) -> Criterion:
    return sa.and_(_OPEN, c.state.in_(states))


def labelled(criterion: Criterion, labels: Collection[LabelSelector]) -> Criterion:
    """Narrows a criterion to the rules with those labels. The `||` is there for the reason in `of_rule`."""
    return sa.and_(criterion, has_labels(c.rule.concat(""), labels))


def rules_labelled(query: Query, labels: Collection[LabelSelector]) -> Query:
    """Narrows a query of rules to those with the labels."""
    return query.where(has_labels(rules.c.name, labels))


def among(ids: Collection[int]) -> Criterion:
    return c.id.in_(ids)


def of_rule(criterion: Criterion, rule: str) -> Criterion:
    """Narrows a criterion to one rule. The `||` keeps a planner from reading all of that rule's history."""
    return sa.and_(criterion, c.rule.concat("") == rule)


def without_member(criterion: Criterion) -> Criterion:
    return sa.and_(criterion, c.member.concat("") == NO_MEMBER)


def _ids(criterion: Criterion, teams: Teams) -> sa.CTE:
    """Builds a CTE of the id and the rule of those teams' decisions that meet the criterion."""
    # Without MATERIALIZED, a planner may scan all of a team's decisions in id order to save a sort.
    found = sa.select(c.id, c.team, c.rule).where(criterion).cte().prefix_with("MATERIALIZED")
    query = sa.select(found.c.id, found.c.rule)
    return (query if teams is None else query.where(found.c.team.in_(teams))).cte()


def count(tx: Transaction, criterion: Criterion, teams: Teams) -> int:
    """Counts those teams' decisions that meet the criterion."""
    return int(tx.execute(sa.select(sa.func.count()).select_from(_ids(criterion, teams))).scalar_one())


def totals(tx: Transaction, criterion: Criterion, teams: Teams) -> Totals:
    """Counts those teams' decisions that meet the criterion."""
    columns = c.reason, c.state, c.team, c.rule
    groups = sa.select(*columns, sa.func.count()).where(criterion).group_by(*columns).subquery()
    # Asking this once for each group lets `decisions_open` give the counts without reading the table.
    # The order makes it one seek in an index. For an EXISTS, PostgreSQL may scan the table.
    members = sa.select(c.member).where(c.rule == groups.c.rule, sa.text(HAS_MEMBER))
    first_member = members.order_by(c.member).limit(1).scalar_subquery()
    plain, by_rule = 0, defaultdict(list)
    for reason, state, team, rule, number, member in tx.execute(sa.select(groups, first_member)):
        if teams is not None and team not in teams:
            continue
        if member:
            by_rule[rule].append(StateCount(State(state), Reason(reason), number))
        else:
            plain += number
    return Totals(plain, dict(by_rule))


def newest(
    tx: Transaction,
    criterion: Criterion,
    teams: Teams,
    limit: int,
    before: int | None = None,
    once: Collection[str] = (),
) -> list[Decision]:
    """Returns those teams' newest decisions that meet the criterion, with ids below `before` if given.

    Of each rule that is named in `once`, only its newest decision is considered.
    """
    found = _ids(criterion, teams)
    if once:
        row = sa.case((found.c.rule.in_(once), 0), else_=found.c.id)
        found = sa.select(sa.func.max(found.c.id).label("id")).group_by(found.c.rule, row).cte()
    query = sa.select(found.c.id).order_by(found.c.id.desc()).limit(limit)
    ids = tx.execute(query if before is None else query.where(found.c.id < before)).scalars().all()
    return fetch(tx, sa.select(decisions).where(c.id.in_(ids)).order_by(c.id.desc())) if ids else []


def may_need_approval() -> Criterion:
    """Selects open decisions with an unmet condition whose rule contains the word "approval".

    Only the parsed rule can tell for sure. This filter saves parsing the many rules that cannot need one.
    """
    mentioning = sa.select(rules.c.name).where(_LIVE, rules.c.document.icontains("approval"))
    return sa.and_(_OPEN, c.reason == Reason.CONDITION_UNMET, c.rule.in_(mentioning))


def matching_rules(
    teams: Teams, words: Sequence[str], having: Sequence[Criterion], besides: Collection[str], *, paused: bool
) -> Query:
    """Builds a query for those teams' undeleted rules whose document contains all the `words`.

    If `having` is not empty, a rule must also have a decision that meets one of its criteria, or be named in
    `besides`. With `paused`, only paused rules are selected.
    """
    query = within_teams(sa.select(rules).where(_LIVE), rules.c.team, teams)
    query = query.where(*(rules.c.document.icontains(word, autoescape=True) for word in words))
    if having:
        names = sa.union_all(*(sa.select(_ids(criterion, None).c.rule) for criterion in having))
        query = query.where(rules.c.name.in_(names) | rules.c.name.in_(besides))
    return query.where(rules.c.paused_at.is_not(None)) if paused else query


def count_rules(tx: Transaction, query: Query) -> int:
    return int(tx.execute(query.with_only_columns(sa.func.count(rules.c.id))).scalar_one())


def rule_names(tx: Transaction, query: Query) -> list[str]:
    return list(tx.execute(query.with_only_columns(rules.c.name).order_by(rules.c.name)).scalars())


def rules_after(tx: Transaction, query: Query, name: str, limit: int) -> Page[StoredRule]:
    """Returns a page of the query's rules in order of name, starting after `name`."""
    query = query.where(rules.c.name > name).order_by(rules.c.name).limit(limit + 1)
    found = [StoredRule(*row) for row in tx.execute(query)]
    return Page(found[:limit], found[limit - 1].name if len(found) > limit else None)


@cache
def _briefs_query(rules_count: int) -> sa.CompoundSelect[*tuple[Any, ...]]:
    """Builds one statement that makes a short scan of `decisions_sequence` for each of that many rules."""
    one = sa.select(c.rule, c.id, c.partition, c.state, c.reason, c.message, c.sequence_at).where(c.latest)
    one = one.where((c.state != State.CANCELLED) | (c.sequence_at <= sa.bindparam("now")))
    one = one.order_by(c.sequence_at.desc()).limit(sa.bindparam("limit"))
    scans = (one.where(c.rule == sa.bindparam(f"r{index}")).subquery() for index in range(rules_count))
    return sa.union_all(*map(sa.select, scans))


def newest_briefs(tx: Transaction, names: Sequence[str], limit: int) -> dict[str, list[DecisionBrief]]:
    """Returns, for each rule, the latest attempts of its newest partitions, oldest first.

    A partition that was cancelled and has not begun is left out, or it would hide the real ones until then.
    """
    found: dict[str, list[DecisionBrief]] = defaultdict(list)
    values = {f"r{index}": name for index, name in enumerate(names)} | {"limit": limit, "now": tx.now}
    rows = tx.execute(_briefs_query(len(names)), values).all() if names else []
    for rule, row_id, key, state, reason, message, _ in sorted(rows, key=lambda row: (row[-1], row[1])):
        found[rule].append(DecisionBrief(rule, row_id, key, State(state), Reason(reason), message))
    return found


def recent(tx: Transaction, rule: str, limit: int, member: str = NO_MEMBER) -> list[Decision]:
    """Returns the latest attempts of the newest partitions of a rule, or of one member, oldest first."""
    query = sa.select(decisions).where(in_series(Series(rule, member)), c.latest)
    query = query.order_by(c.sequence_at.desc())
    return fetch(tx, query.limit(limit))[::-1]


def waiting_of(rule: str, member: str = NO_MEMBER) -> Criterion:
    """Selects a rule's waiting decisions, or one member's."""
    return sa.and_(_OPEN, c.state == State.WAITING, in_series(Series(rule, member)))


def waiting_on(
    tx: Transaction, rule: str, dag_topics: Collection[str], teams: Teams, limit: int
) -> list[str]:
    """Returns the other rules that wait on this rule, or on a DAG topic with one of those prefixes."""
    kind, topic = subscriptions.c.kind, subscriptions.c.topic
    on_dag = sa.or_(sa.false(), *(sa.func.substr(topic, 1, len(each)) == each for each in dag_topics))
    subscribed = sa.select(subscriptions.c.rule).where(
        (kind == "rule") & (topic == rule) | (kind == "dag") & on_dag
    )
    query = sa.select(rules.c.name).where(rules.c.name.in_(subscribed), rules.c.name != rule)
    return list(
        tx.execute(within_teams(query, rules.c.team, teams).order_by(rules.c.name).limit(limit)).scalars()
    )
