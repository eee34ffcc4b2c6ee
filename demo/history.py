"""Sample history: some weeks of the sample company's life, decided by dagcue's real services.

No decision is written directly. Only the clock is replayed, and the runs go to the fake Airflow. It ends at
the present with no run unfinished and no tick owed, so the live service finds nothing to make up for.

`python -m demo.history` adds it to the database of the dagcue.toml in the working directory.
"""

import logging
import os
import random
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from itertools import takewhile
from pathlib import Path
from typing import Any

import structlog

from dagcue.cli.rule_files import read_rules
from dagcue.config.load import load_settings
from dagcue.config.settings import Settings
from dagcue.core.access import DEFAULT, Actor, Role
from dagcue.core.event import Incoming
from dagcue.core.listing import DecisionFilter, Paging
from dagcue.core.rules.schema import parse_rule
from dagcue.core.states import State
from dagcue.services.actions import decisions
from dagcue.services.auth.tokens import ADMIN
from dagcue.services.events import ingest
from dagcue.services.rules import edit
from dagcue.services.rules.apply import apply_rules
from demo.company import RULES, Company
from demo.replay import Replay
from demo.story import NIGHTS, RULE
from sandbox.fake_airflow import FakeAirflow

DAYS = 28
DAY, HOUR, MINUTE = timedelta(days=1), timedelta(hours=1), timedelta(minutes=1)
# Two rules are saved later than the rest: one ticks every 15 minutes, and one needs a whole week behind it.
_FREQUENT, _WEEKLY = "rows-or-two-hours", "weekly-roll-up"
# So many nights ago there were too few orders.
_THIN = (4, 5, 10, 13, 17, 18, 22, 25)
_CONTROLLER = Actor("controller", Role.ANALYST, (DEFAULT,))


class _Life:
    """What happens to the company. `ago` counts days back from today; mishaps are placed by it."""

    def __init__(self, replay: Replay, airflow: FakeAirflow, company: Company, end: datetime) -> None:
        self._replay, self._at, self._rt = replay, replay.at, replay.rt
        self._airflow, self._company, self._end = airflow, company, end
        self._chance = random.Random(7)
        self._documents = {each.name: each.document for each in read_rules([RULES]).rules}
        self._doomed: set[tuple[str, date]] = set()
        airflow.on_trigger = self._launched
        airflow.add_dag("ingest_customers", tasks=("load", "archive"))
        for document in self._documents.values():
            for dag in parse_rule(document).dags.values():
                airflow.add_dag(dag)

    def live(self) -> None:
        self._apply(*(name for name in self._documents if name not in (_FREQUENT, _WEEKLY)))
        self._at(self._replay.now + 7 * DAY, self._apply, _WEEKLY)
        self._plan_cleaning()
        self._plan_clicks()
        days = (self._end.date() - self._replay.now.date()).days
        # The books start earlier, since the first tick may ask for the Friday before a long weekend.
        for ago in range(days + 4, -1, -1):
            midnight = datetime.combine(self._end.date() - ago * DAY, time(), UTC)
            self._plan_money(midnight, ago)
            if ago <= days:
                self._plan_deliveries(midnight, ago)
        self._replay.run_until(self._end)
        self._finish_runs()

    def _finish_runs(self) -> None:
        """The real Airflow has none of these runs, so one left unfinished would be reported as deleted."""
        for _ in range(100):
            if not self._in_states(None, State.READY, State.LAUNCHED):
                return
            for run in self._airflow.runs():
                if run["state"] in ("queued", "running"):
                    self._airflow.set_state(run["dag_id"], run["dag_run_id"], "success")
            self._replay.run_until(self._replay.now + timedelta(seconds=2))
        raise TimeoutError("The sample history's runs did not finish.")

    def _apply(self, *names: str | None) -> None:
        apply_rules(self._rt, ADMIN, [self._documents[name] for name in names], prune=False, dry_run=False)

    def _plan_cleaning(self) -> None:
        """Its last nights are left for the story, by pausing the rule before them."""
        timeline = parse_rule(self._documents[RULE]).timeline
        ticks = list(takewhile(lambda tick: tick.at <= self._end, timeline.ticks(self._replay.now)))
        self._at(ticks[-NIGHTS].at - HOUR, edit.set_paused, self._rt, ADMIN, RULE, True)
        for ago, tick in enumerate(reversed(ticks[:-NIGHTS]), NIGHTS):
            day = date.fromisoformat(tick.partition.key)
            rows = self._chance.randint(*(72_000, 99_000) if ago in _THIN else (101_000, 129_000))
            loaded_at = tick.at + self._minutes(-40, 50)
            self._at(loaded_at, self._company.load_orders, day, rows)
            self._at(loaded_at, self._emit, "orders.loaded", str(day), {"rows": rows})
            if ago == 6:
                self._doomed.add(("etl_cleaning", day))
                self._at(tick.at + 5 * HOUR, self._retry_cleaning)
            elif ago == 8:
                self._at(tick.at + 7 * HOUR, self._emit, "orders.loaded", str(day), {"corrected": True})
            elif ago == 11:
                self._at(loaded_at, self._company.take_warehouse_down)
                self._at(tick.at + 2 * HOUR, self._company.bring_warehouse_back)

    def _plan_clicks(self) -> None:
        self._at(self._end - 4 * HOUR, self._apply, _FREQUENT)
        for quarter in range(1, 16):
            rows = self._chance.randint(400, 2600)
            self._at(self._end - quarter * 15 * MINUTE, self._company.add_clicks, rows)

    def _plan_deliveries(self, midnight: datetime, ago: int) -> None:
        day, yesterday = midnight.date(), midnight.date() - DAY
        self._at(midnight + self._minutes(60, 150), self._ingest, midnight - DAY)
        if ago in (4, 15):
            self._doomed.add(("build_customer_mart", yesterday))
        if ago != 9:
            files = [f"partner/{yesterday}/part-{n}.csv" for n in range(self._chance.randint(3, 12))]
            self._at(midnight + 5 * HOUR, self._company.upload, *files)
            self._at(midnight + 5 * HOUR + 5 * MINUTE, self._replay.settle)
        self._at(midnight + 4.5 * HOUR, self._company.upload, f"rates/{day:%Y%m%d}.csv")
        for region in ("east", "west", "north"):
            if region != "north" or ago not in (0, 5, 13):
                self._at(midnight + 5 * HOUR, self._emit, "stock.counted", str(yesterday), {"region": region})
        if ago % 3 == 1:
            rows = self._chance.choice((40_000, 250_000, 1_800_000))
            self._at(
                midnight + self._minutes(540, 900), self._emit, "batch.ready", f"B-{day:%m%d}", {"rows": rows}
            )

    def _plan_money(self, midnight: datetime, ago: int) -> None:
        yesterday = midnight.date() - DAY
        total = round(self._chance.uniform(180_000, 260_000), 2)
        self._company.book(yesterday, total, round(total - 1250.4 * (ago == self._mismatch_ago()), 2))
        self._company.refund(
            yesterday, round(self._chance.uniform(3800, 4800) * (3 if ago in (1, 12) else 1), 2)
        )
        if ago > 1:
            self._at(midnight + 16 * HOUR, self._approve)

    def _mismatch_ago(self) -> int:
        """The last Thursday but for today and yesterday: both it and the day before are worked."""
        return 2 + (self._end.weekday() - 5) % 7

    def _minutes(self, least: int, most: int) -> timedelta:
        return timedelta(seconds=self._chance.randint(60 * least, 60 * most))

    def _emit(self, type: str, partition: str, data: Any) -> None:
        ingest.send_events(self._rt, ADMIN, [Incoming(type=type, partition=partition, data=data)])

    def _ingest(self, logical_date: datetime) -> None:
        self._airflow.add_run("ingest_customers", f"scheduled__{logical_date:%F}", logical_date, "success")

    def _in_states(self, rule: str | None, *states: State) -> list[int]:
        page = decisions.list_decisions(self._rt, ADMIN, DecisionFilter(rule=rule, states=states), Paging())
        return [each.id for each in page.items]

    def _retry_cleaning(self) -> None:
        for failed in self._in_states(RULE, State.FAILED):
            decisions.retry(self._rt, ADMIN, failed)

    def _approve(self) -> None:
        for rule in ("approve-if-unusual", "month-end-close"):
            for waiting in self._in_states(rule, State.WAITING):
                decisions.approve(self._rt, _CONTROLLER, waiting)

    def _launched(self, dag: str, body: dict[str, Any]) -> None:
        """On the fake's thread, while the replay waits for this very call."""
        day = datetime.fromisoformat(body["logical_date"]).date() if body.get("logical_date") else None
        fails = day and (dag, day) in self._doomed
        self._doomed -= {(dag, day)}
        if dag == "process_clicks":
            self._company.process_clicks()
        now, run, set_state = self._replay.now, body["dag_run_id"], self._airflow.set_state
        if (ends_at := now + self._minutes(3, 14)) < self._end:
            self._at(now, set_state, dag, run, "running")
            self._at(ends_at, set_state, dag, run, "failed" if fails else "success")


def make_history(settings: Settings, company: Company, end: datetime, days: int = DAYS) -> None:
    start = datetime.combine(end.date() - days * DAY, time(), UTC)
    with FakeAirflow() as airflow:
        replay = Replay(settings, airflow, start)
        with closing(replay.rt):
            _Life(replay, airflow, company, end).live()


if __name__ == "__main__":
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    make_history(load_settings(Path("dagcue.toml"), os.environ), Company(Path.cwd()), datetime.now(UTC))
