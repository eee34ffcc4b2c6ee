"""Late input, later attempts and withdrawals. See docs/rules.md and docs/decisions.md."""

import pytest

from dagcue.core.decisions.opening import apply_late_input, withdraw
from dagcue.core.states import OpenedBy, Reason
from tests.core.decisions.builders import (
    LOADED,
    NOW,
    World,
    a_rule,
    after_run,
    check,
    count,
    later,
    opening,
    ready,
    sending,
    standing,
    waiting,
)

RULE = a_rule()
RERUN = a_rule(corrections={"action": "rerun"})
SUCCEEDED = after_run(RULE, "success")
LATE = later(days=2)


def late_input(decision, rule=RULE, now=LATE):
    return apply_late_input(decision, rule, "the event x", now)


@pytest.mark.parametrize(
    "decision",
    [
        pytest.param(ready(RULE), id="ready"),
        pytest.param(SUCCEEDED, id="succeeded"),
        pytest.param(check(a_rule(count(otherwise="skip")), World({"orders": 0})), id="skipped"),
        pytest.param(check(a_rule(LOADED), World(), now=later(days=1)), id="expired"),
    ],
)
def test_by_default_late_input_is_recorded_for_an_alert_and_reruns_nothing(decision):
    after = late_input(decision)
    assert (standing(after), after.corrected_at, after.next_attempt_by) == (standing(decision), LATE, None)


@pytest.mark.parametrize(
    ("decision", "rule"),
    [
        pytest.param(SUCCEEDED, a_rule(corrections={"action": "ignore"}), id="the rule ignores it"),
        pytest.param(withdraw(ready(RULE), Reason.CANCELLED, "No.", NOW), RERUN, id="it was cancelled"),
        pytest.param(waiting(RULE), RERUN, id="nothing has been decided"),
    ],
)
def test_late_input_changes_nothing(decision, rule):
    assert late_input(decision, rule) is decision


@pytest.mark.parametrize(
    ("state", "due_at"),
    [("success", LATE), ("running", None)],
    ids=["at once if the attempt has ended", "not before it ends"],
)
def test_rerun_owes_a_new_attempt(state, due_at):
    after = late_input(after_run(RERUN, state), RERUN)
    assert (after.next_attempt_by, after.due_at) == ("correction", due_at)


@pytest.mark.parametrize(
    ("rule", "now"), [(RULE, LATE), (RERUN, LATE), (RERUN, later(days=4))], ids=["alert", "rerun", "too late"]
)
def test_repeated_late_input_is_noted_once(rule, now):
    once = late_input(SUCCEEDED, rule, now)
    assert len(once.history) == len(SUCCEEDED.history) + 1
    assert late_input(once, rule, now) is once


@pytest.mark.parametrize(
    ("now", "owed"), [(later(days=3), "correction"), (later(days=3, seconds=1), None)], ids=["in", "past"]
)
def test_the_window_is_three_days_from_the_first_attempts_decision(now, owed):
    _, second = opening(RERUN, LATE).owed_attempt(late_input(SUCCEEDED, RERUN))
    assert late_input(check(RERUN, World(), second, LATE), RERUN, now).next_attempt_by == owed


@pytest.mark.parametrize(
    ("by", "kept"),
    [
        pytest.param(OpenedBy.AUTO_RETRY, (("ann",), True, 1), id="an automatic retry keeps them"),
        pytest.param(OpenedBy.MANUAL_RETRY, ((), False, 0), id="a person's retry does not"),
        pytest.param(OpenedBy.CORRECTION, ((), False, 0), id="a correction does not"),
    ],
)
def test_approvals_and_a_force_in_the_next_attempt(by, kept):
    failed = after_run(RULE, "failed", approved_by=("ann",), forced=True)
    old, new = opening(RULE).next_attempt(failed, by, "Again.")
    assert (old.latest, new.latest, new.attempt, new.state) == (False, True, 2, "waiting")
    assert (new.approved_by, new.forced, new.retries_used) == kept


@pytest.mark.parametrize(
    ("decision", "state"),
    [
        pytest.param(waiting(RULE), "cancelled", id="a waiting decision is cancelled"),
        pytest.param(ready(RULE), "cancelled", id="an unsent one is cancelled"),
        pytest.param(sending(RULE), "ready", id="one that is being sent is left"),
        pytest.param(after_run(RULE, "running"), "launched", id="a launched one is left"),
        pytest.param(after_run(a_rule(launch={"retries": 1}), "failed"), "failed", id="a retry is dropped"),
    ],
)
def test_withdrawing(decision, state):
    after = withdraw(decision, Reason.RULE_DELETED, "The rule was deleted.", NOW)
    assert (after.state, after.next_attempt_by) == (state, None)
