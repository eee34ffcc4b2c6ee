"""Builds rules, decisions and the answers to reads, for tests that need no database and no service."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from dagcue.core.airflow import Run
from dagcue.core.conditions.event import Matches, Tally
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.conditions.row_count import CountRows
from dagcue.core.decisions.decide import Needs, decide
from dagcue.core.decisions.evaluate import CheckInput, EarlierValues, LastSuccess
from dagcue.core.decisions.opening import Opening
from dagcue.core.decisions.run_outcome import apply_run
from dagcue.core.decisions.run_request import make_ready
from dagcue.core.rules.schema import parse_rule
from dagcue.core.states import OpenedBy

# Noon on a Monday. Unless a test says otherwise, decisions open at this time and are for this day.
NOW = datetime(2027, 3, 1, 12, tzinfo=UTC)
DAY = "2027-03-01"
DOWN = Unreadable("warehouse is down")
LOADED = {"name": "loaded", "type": "event", "event": "orders.loaded"}


def later(**duration):
    return NOW + timedelta(**duration)


def count(table="orders", **fields):
    """Returns a `row_count` condition that is named after its table, and by default needs 10 rows."""
    return {"name": table, "type": "row_count", "source": "warehouse", "table": table, "min": 10} | fields


def a_rule(*conditions, launch=(), **fields):
    document = {"name": "r", "team": "sales", "conditions": list(conditions)}
    return parse_rule(document | {"launch": {"dag": "etl", **dict(launch)}} | fields)


def opening(rule, now=NOW):
    return Opening(rule, 1, rule.team, 0, now)


def waiting(rule, partition=DAY, by=OpenedBy.MANUAL, **changes):
    return opening(rule).first(rule.timeline.parse(partition), by, "Opened.").but(**{"id": 1} | changes)


def ready(rule, partition=DAY, **changes):
    return make_ready(waiting(rule, partition, **changes), rule, {}, "Ready.", NOW)


def sending(rule, **changes):
    return ready(rule, **changes).with_run(sent_at=NOW)


def a_run(decision, state, now=NOW):
    """Returns the decision's run as Airflow would report it, had it reached that state at `now`."""
    return Run(
        *decision.planned_run.key,
        state,
        started_at=None if state == "queued" else decision.planned_run.started_at or now,
        ended_at=now if state in ("success", "failed") else None,
    )


def follow(decision, rule, *states, now=NOW):
    """Shows the decision its run in each of those states in turn."""
    for state in states:
        decision = apply_run(decision, a_run(decision, state, now), rule.launch, now, now)
    return decision


def after_run(rule, *states, now=NOW, **changes):
    return follow(sending(rule, **changes), rule, *states, now=now)


def standing(decision):
    return f"{decision.state}/{decision.reason}"


@dataclass
class World:
    """Answers reads, and records in `rounds` what was asked in each batch.

    `rows` gives each table a count, `DOWN`, or a mapping from partition keys to either.
    """

    rows: dict = field(default_factory=dict)
    events: int = 0
    events_received_at: datetime | None = None
    earlier_values: tuple = ()
    last_success: tuple | None = None
    rounds: list = field(default_factory=list)

    def answer(self, reads):
        self.rounds.append(list(reads))
        return {read: self._answer(read) for read in reads}

    def _answer(self, read):
        match read:
            case CountRows():
                rows = self.rows[read.table]
                return rows[read.partition.key] if isinstance(rows, dict) else rows
            case Matches():
                return Tally(count=self.events, received_at=self.events_received_at)
            case EarlierValues():
                return self.earlier_values
            case LastSuccess():
                return self.last_success
        raise AssertionError(f"unexpected read {read}")

    @property
    def asked(self):
        """Each batch of reads, as a list of table names and the word "events"."""
        return [["events" if isinstance(read, Matches) else read.table for read in it] for it in self.rounds]


def check_input(rule, decision=None, now=NOW, **changes):
    decision = decision or waiting(rule)
    expires_at = decision.opened_at + rule.timeout
    return CheckInput(decision, rule, 1, expires_at, timed_out=now >= expires_at, **changes)


def check(rule, world, decision=None, now=NOW, **changes):
    """Calls `decide` as a worker does, answering its reads until it returns a decision."""
    given, answers = check_input(rule, decision, now, **changes), {}
    while isinstance(result := decide(given, answers, now), Needs):
        assert result.reads
        assert not answers.keys() & set(result.reads)
        answers |= world.answer(result.reads)
    return result
