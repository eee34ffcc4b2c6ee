"""When a deadline falls, and what becomes of its timer. The expected values come from docs/alerts.md."""

from datetime import timedelta

import pytest

from dagcue.core.alerts.deadline_messages import MissedDeadline, miss_alerts
from dagcue.core.alerts.deadline_timers import TimedPartition, update_timer
from dagcue.core.decisions.opening import withdraw
from dagcue.core.states import OpenedBy, Reason, State
from tests.core.decisions.builders import (
    DAY,
    NOW,
    a_rule,
    after_run,
    follow,
    later,
    opening,
    ready,
    waiting,
)

# The tick is at NOW, so both of these fall at DUE.
AT = {"at": "14:00"}
OPENED = {"from": "opened", "after": "2h"}
AVERAGE = {"from": "average_runtime"}
EARLY, DUE, LATE = later(hours=1), later(hours=2), later(hours=3)


def rule_with(deadline, **fields):
    return a_rule(schedule={"cron": "0 12 * * *"}, deadlines=[{"name": "d"} | deadline], **fields)


RULE = rule_with(AT)
WAITING = waiting(RULE, by=OpenedBy.SCHEDULE)
RUNNING = after_run(RULE, "running")
MISSED_TICK = opening(RULE).missed(WAITING.partition, "Missed.", NOW)
SECOND_ATTEMPT = WAITING.but(attempt=2, opened_by=OpenedBy.MANUAL_RETRY, opened_at=EARLY)


def ended(state, at):
    return follow(RUNNING, RULE, state, now=at)


def skipped(reason):
    return WAITING.move_to(State.SKIPPED, reason, "Skipped.", NOW)


def timer_after(deadline, *steps, old=None, runtimes=(), rule_created_at=NOW, **fields):
    """Updates one timer for each step, which is a decision, or None, and the time at which it is seen."""
    rule = rule_with(deadline, **fields)
    for decision, now in steps:
        subject = TimedPartition(rule, rule_created_at, rule.timeline.parse(DAY), decision)
        old = update_timer(rule.deadlines[0], old, subject, [timedelta(minutes=n) for n in runtimes], now)
    return old


@pytest.mark.parametrize(
    ("deadline", "decision", "at"),
    [
        pytest.param(AT, WAITING, DUE, id="at is a time after the tick"),
        pytest.param({"at": "09:00"}, WAITING, later(hours=21), id="an earlier time is the next day"),
        pytest.param(AT | {"after": "-30m"}, WAITING, later(minutes=90), id="a negative after warns ahead"),
        pytest.param({"from": "partition_end", "after": "1h"}, WAITING, later(hours=13), id="partition_end"),
        pytest.param(OPENED, WAITING, DUE, id="opened"),
        pytest.param(
            {"from": "queued", "after": "1h"}, after_run(RULE, "queued", now=EARLY), DUE, id="queued"
        ),
        pytest.param(AT, None, DUE, id="at needs no decision"),
    ],
)
def test_when_a_deadline_falls(deadline, decision, at):
    timer = timer_after(deadline, (decision, EARLY))
    assert (timer.state, timer.at, timer.due_at) == ("pending", at, at)


def test_at_is_in_the_rules_zone():
    assert timer_after(AT, (None, NOW), timezone="America/New_York").at == later(hours=7)


def test_a_deadline_from_queued_is_unset_until_there_is_a_run():
    assert timer_after({"from": "queued", "after": "1h"}, (WAITING, LATE)).state == "unset"


@pytest.mark.parametrize(
    ("runtimes", "state", "at"),
    [((10, 20), "unset", None), ((10, 20, 60), "pending", later(minutes=30))],
    ids=["two runs are too few", "three give the start plus their mean"],
)
def test_average_runtime(runtimes, state, at):
    timer = timer_after(AVERAGE, (RUNNING, NOW), runtimes=runtimes)
    assert (timer.state, timer.at) == (state, at)


@pytest.mark.parametrize(
    ("decision", "state"),
    [
        pytest.param(WAITING, "missed", id="it is still waiting"),
        pytest.param(RUNNING, "missed", id="it is still running"),
        pytest.param(ended("failed", EARLY), "missed", id="the run failed"),
        pytest.param(WAITING.move_to(State.EXPIRED, Reason.TIMEOUT, "", NOW), "missed", id="it expired"),
        pytest.param(skipped(Reason.BUSY), "missed", id="it was skipped as busy"),
        pytest.param(skipped(Reason.SUPERSEDED), "missed", id="it was superseded"),
        pytest.param(skipped(Reason.CONDITION_UNMET), "excused", id="a guard skipped it"),
        pytest.param(skipped(Reason.SHADOW), "excused", id="the rule is in shadow"),
        pytest.param(withdraw(WAITING, Reason.CANCELLED, "", NOW), "excused", id="a person cancelled it"),
        pytest.param(ended("success", EARLY), "met", id="it succeeded"),
    ],
)
@pytest.mark.parametrize("deadline", [AT, OPENED], ids=["at", "opened"])
def test_the_state_when_the_time_comes(deadline, decision, state):
    before = timer_after(deadline, (WAITING, NOW), (decision, EARLY))
    assert before.state == ("pending" if state == "missed" else state)
    after = timer_after(deadline, (decision, DUE), old=before)
    assert (after.state, after.due_at) == (state, None)


@pytest.mark.parametrize(
    ("deadline", "decision", "state"),
    [
        pytest.param(AT, None, "missed", id="at fires though no decision opened"),
        pytest.param(AT, MISSED_TICK, "missed", id="at fires for a missed tick"),
        pytest.param(OPENED, MISSED_TICK, "excused", id="opened does not"),
        pytest.param(AT, WAITING.but(backfill_id=7), "excused", id="a backfill is excused from at"),
        pytest.param(OPENED, WAITING.but(backfill_id=7), "missed", id="but not from opened"),
        pytest.param(AT | {"reach": "launched"}, RUNNING, "met", id="a run reaches launched"),
        pytest.param(AT | {"reach": "launched"}, ready(RULE), "missed", id="being ready does not"),
    ],
)
def test_which_partitions_a_deadline_applies_to(deadline, decision, state):
    assert timer_after(deadline, (decision, NOW), (decision, DUE)).state == state


@pytest.mark.parametrize(
    ("steps", "state"),
    [
        pytest.param([(RUNNING, DUE), (ended("success", LATE), LATE)], "late", id="missed, then reached"),
        pytest.param([(ended("success", EARLY), LATE)], "met", id="it ended in time while dagcue was down"),
        pytest.param([(ended("success", LATE), LATE)], "late", id="it ended late while dagcue was down"),
        pytest.param([(ended("success", EARLY), EARLY), (RUNNING, LATE)], "met", id="a clear leaves it met"),
    ],
)
def test_a_run_is_judged_by_when_it_ended_in_airflow(steps, state):
    assert timer_after(AT, (RUNNING, NOW), *steps).state == state


@pytest.mark.parametrize(
    ("deadline", "outcome", "state", "at"),
    [
        pytest.param(OPENED, "failed", "pending", DUE, id="a retry keeps the first attempt's time"),
        pytest.param(OPENED, "success", "pending", LATE, id="a rerun after success starts a new one"),
        pytest.param(AT, "success", "met", DUE, id="a fixed deadline stays met"),
    ],
)
def test_attempts_share_a_deadline_until_it_is_reached(deadline, outcome, state, at):
    timer = timer_after(deadline, (WAITING, NOW), (ended(outcome, EARLY), EARLY), (SECOND_ATTEMPT, EARLY))
    assert (timer.state, timer.at) == (state, at)


@pytest.mark.parametrize(
    ("opened_by", "rule_created_at", "state"),
    [
        pytest.param(OpenedBy.SCHEDULE, NOW, "missed", id="a tick that was caught up fires"),
        pytest.param(OpenedBy.SCHEDULE, LATE, "unset", id="unless the rule did not exist yet"),
        pytest.param(OpenedBy.MANUAL, NOW, "unset", id="a decision opened late by hand never fires"),
    ],
)
def test_a_deadline_that_had_passed_when_the_decision_opened(opened_by, rule_created_at, state):
    decision = WAITING.but(opened_by=opened_by, opened_at=LATE)
    assert timer_after(AT, (decision, LATE), rule_created_at=rule_created_at).state == state


@pytest.mark.parametrize(
    ("edited", "state"), [("12:30", "missed"), ("18:00", "pending")], ids=["into the past", "to later"]
)
def test_an_edit_moves_a_pending_deadline(edited, state):
    pending = timer_after(AT, (WAITING, NOW))
    assert timer_after({"at": edited}, (WAITING, EARLY), old=pending).state == state


def test_the_alert_for_a_deadline_that_was_reached_late_says_when():
    decision = ended("success", LATE)
    timer = timer_after(AT, (RUNNING, NOW), (decision, LATE))
    subject = TimedPartition(RULE, NOW, decision.partition, decision)
    [alert] = miss_alerts([MissedDeadline(RULE.deadlines[0], timer, subject, paused_at=None)])
    assert alert.message == (
        f"r for {DAY} missed the deadline d: it had not succeeded by {DAY} 14:00 UTC. "
        f"It succeeded later, at {DAY} 15:00 UTC."
    )
