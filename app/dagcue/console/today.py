"""Today: what needs a person, then every rule by its newest partitions."""

from dataclasses import dataclass
from datetime import date, timedelta

from flask import Response

from dagcue.console.routes import PAGE_SIZE, Routes, Visit, given, paging, render
from dagcue.core.access import Role
from dagcue.core.decisions.decision import DecisionBrief
from dagcue.core.errors import NotFound
from dagcue.core.rules.stored import StoredRule
from dagcue.core.time.partition import Grain
from dagcue.services.views import today as overview
from dagcue.services.views.form_options import teams_of
from dagcue.services.views.today import Need, RuleSearchResult, Search

routes = Routes()

COLUMNS = 14
_OF_EACH_NEED = 3


@dataclass(frozen=True)
class Row:
    stored: StoredRule
    cells: list[DecisionBrief | None]
    newest: DecisionBrief | None


@dataclass(frozen=True)
class Grid:
    """Daily rules share dated columns, so that a bad day shows as a stripe. Other grains cannot."""

    days: list[date]
    daily: list[Row]
    others: list[Row]


def grid_of(found: RuleSearchResult, today: date) -> Grid:
    daily = {each.name for each in found.page.items if each.rule.timeline.grain is Grain.DAY}
    # East of Greenwich it may be tomorrow already.
    tomorrow = today + timedelta(days=1)
    ahead = any(mark.partition == str(tomorrow) for name in daily for mark in found.marks[name])
    days = [(tomorrow if ahead else today) - timedelta(days=back) for back in reversed(range(COLUMNS))]
    grid = Grid(days, [], [])
    for stored in found.page.items:
        marks = found.marks[stored.name]
        newest = marks[-1] if marks else None
        if stored.name in daily:
            by_key = {mark.partition: mark for mark in marks}
            grid.daily.append(Row(stored, [by_key.get(str(day)) for day in days], newest))
        else:
            grid.others.append(Row(stored, [*[None] * COLUMNS, *marks][-COLUMNS:], newest))
    return grid


def search() -> Search:
    return Search(given("q")[:200], given("team") or None, given("show") or None, given("after"))


@routes.add("GET /", Role.VIEWER)
def today_page(visit: Visit) -> Response:
    rt, wanted = visit.rt, search()
    today = overview.today(rt, visit.actor, wanted, each=_OF_EACH_NEED, rows=PAGE_SIZE, columns=COLUMNS + 2)
    now = rt.db.now()
    grid = grid_of(today.rules, now.date())
    return render("today", today=today, grid=grid, search=wanted, teams=teams_of(rt, visit.actor), now=now)


@routes.add("GET /attention/<need>", Role.VIEWER)
def attention_page(visit: Visit, need: str) -> Response:
    if need not in list(Need):
        raise NotFound(f"Choose from: {', '.join(Need)}.")
    pile = overview.needing_attention(visit.rt, visit.actor, Need(need), given("team") or None, paging())
    return render("attention", need=need, pile=pile)
