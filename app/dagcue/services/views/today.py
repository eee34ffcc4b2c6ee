"""Today: what needs a person, and how each rule's newest partitions went."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from enum import StrEnum

from dagcue.core.access import Actor
from dagcue.core.alerts.causes import approval_names
from dagcue.core.conditions.evidence import Verdict
from dagcue.core.decisions.decision import Decision, DecisionBrief
from dagcue.core.listing import Page, Paging
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import State
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, rules
from dagcue.store import today as overview
from dagcue.store.database import Transaction
from dagcue.store.today import Criterion, Teams, UnopenedPartition

# A failure that nobody has retried leaves Today after this long.
FAILED_FOR = timedelta(days=3)
# Approvals are told from other waits by parsing their rules, so only the newest this many are looked at.
MAX_APPROVALS = 500
MAX_ABSENCES = 500


class Need(StrEnum):
    FAILED = "failed"
    LATE = "late"
    BLOCKED = "blocked"
    APPROVAL = "approval"


@dataclass(frozen=True)
class Search:
    # Each word must occur somewhere in the rule: its name, description, DAG, a table, an event.
    text: str = ""
    team: str | None = None
    # attention, waiting, running or paused.
    show: str | None = None
    after: str = ""


@dataclass(frozen=True)
class AttentionList:
    total: int
    page: Page[Decision]
    # Late too, but with no decision to show for it.
    absences: list[UnopenedPartition]


@dataclass(frozen=True)
class RuleSearchResult:
    total: int
    page: Page[StoredRule]
    marks: dict[str, list[DecisionBrief]]


@dataclass(frozen=True)
class Today:
    piles: dict[Need, AttentionList]
    open: dict[State, int]
    rules: RuleSearchResult


def today(rt: Runtime, actor: Actor, search: Search, *, each: int, rows: int, columns: int) -> Today:
    teams = _teams(actor, search.team)
    with rt.db.read() as tx:
        piles = {need: _pile(tx, need, teams, Paging(each)) for need in Need}
        return Today(piles, overview.open_counts(tx, teams), _find(tx, teams, search, rows, columns))


def needing_attention(
    rt: Runtime, actor: Actor, need: Need, team: str | None, paging: Paging
) -> AttentionList:
    teams = _teams(actor, team)
    with rt.db.read() as tx:
        return _pile(tx, need, teams, paging)


def find_rules(rt: Runtime, actor: Actor, search: Search, rows: int) -> RuleSearchResult:
    with rt.db.read() as tx:
        return _find(tx, _teams(actor, search.team), search, rows, 1)


def zones(rt: Runtime, names: Iterable[str | None]) -> dict[str, tzinfo]:
    """Of rules that the caller has been shown."""
    with rt.db.read() as tx:
        return {name: each.rule.timeline.zone for name, each in rules.named(tx, filter(None, names)).items()}


def held_airflows(rt: Runtime) -> set[str]:
    with rt.db.read() as tx:
        return {name for name in rt.airflows if airflows.get_state(tx, name).held}


def _awaits_approval(rule: Rule, decision: Decision) -> bool:
    unmet = {seen.name for seen in decision.evidence if seen.verdict is Verdict.UNMET}
    return not unmet.isdisjoint(approval_names(rule))


def _teams(actor: Actor, team: str | None) -> Teams:
    return actor.scope if team is None else tuple(filter(actor.sees, [team]))


def _test(tx: Transaction, need: Need, teams: Teams) -> Criterion:
    match need:
        case Need.FAILED:
            return overview.failed_since(tx.now - FAILED_FOR)
        case Need.LATE:
            return overview.late()
        case Need.BLOCKED:
            return overview.blocked()
    waiting = overview.newest(tx, overview.may_need_approval(), teams, MAX_APPROVALS)
    stored = rules.named(tx, (each.rule for each in waiting))
    return overview.among([each.id for each in waiting if _awaits_approval(stored[each.rule].rule, each)])


def _absences(tx: Transaction, teams: Teams) -> list[UnopenedPartition]:
    return overview.unopened_late_partitions(tx, tx.now - FAILED_FOR, teams, MAX_ABSENCES)


def _pile(tx: Transaction, need: Need, teams: Teams, paging: Paging) -> AttentionList:
    test, absences = _test(tx, need, teams), _absences(tx, teams) if need is Need.LATE else []
    total = overview.count(tx, test, teams)
    found = overview.newest(tx, test, teams, paging.limit + 1, paging.cursor) if total else []
    shown = found[: paging.limit]
    page = Page(shown, str(shown[-1].id) if len(found) > len(shown) else None)
    return AttentionList(total + len(absences), page, absences)


def _find(tx: Transaction, teams: Teams, search: Search, rows: int, columns: int) -> RuleSearchResult:
    having = _having(tx, search.show, teams)
    absent = {each.rule for each in _absences(tx, teams)} if search.show == "attention" else ()
    query = overview.matching_rules(
        teams, search.text.split()[:10], having, absent, paused=search.show == "paused"
    )
    page = overview.rules_after(tx, query, search.after, rows)
    marks = overview.newest_briefs(tx, [each.name for each in page.items], columns)
    return RuleSearchResult(overview.count_rules(tx, query), page, marks)


def _having(tx: Transaction, show: str | None, teams: Teams) -> list[Criterion]:
    match show:
        case "attention":
            return [_test(tx, need, teams) for need in Need]
        case "waiting":
            return [overview.open_in([State.WAITING, State.READY])]
        case "running":
            return [overview.open_in([State.LAUNCHED])]
    return []
