"""What a run's state in Airflow does to its decision. See docs/decisions.md and docs/rules.md."""

from itertools import product

import pytest

from dagcue.core.decisions.run_outcome import (
    apply_dag_pause,
    apply_run,
    fail_as_deleted,
    fail_as_empty,
    is_followed,
)
from dagcue.core.states import OpenedBy, State, check_transition
from tests.core.decisions.builders import (
    NOW,
    a_rule,
    a_run,
    after_run,
    follow,
    later,
    ready,
    sending,
    standing,
)

RULE = a_rule()
RETRYING = a_rule(launch={"retries": 2})
STANDING = {
    "queued": "launched/run_queued",
    "running": "launched/run_running",
    "success": "succeeded/run_succeeded",
    "failed": "failed/run_failed",
}


@pytest.mark.parametrize(("first", "second"), list(product(STANDING, repeat=2)))
def test_a_decision_follows_its_run_from_any_state_to_any_other(first, second):
    before = after_run(RULE, first)
    after = follow(before, RULE, second, now=later(hours=1))
    assert (standing(before), standing(after)) == (STANDING[first], STANDING[second])
    assert after.ended_at == (later(hours=1) if second in ("success", "failed") else None)


def test_a_run_that_is_over_when_first_seen_still_shows_its_launch_in_the_history():
    states = [entry.state for entry in after_run(RULE, "success").history]
    assert states == ["waiting", "ready", "launched", "succeeded"]


def test_a_cleared_run_says_so_and_takes_a_slot_again():
    cleared = after_run(RULE, "success", "queued")
    assert (cleared.message.startswith("The run was cleared"), cleared.slot) == (True, "queued")


@pytest.mark.parametrize(
    ("now", "expected"),
    [(later(days=3), "launched"), (later(days=3, seconds=1), "succeeded")],
    ids=["within three days", "too late"],
)
def test_a_clear_counts_for_three_days(now, expected):
    assert follow(after_run(RULE, "success"), RULE, "queued", now=now).state == expected


def test_a_reading_with_nothing_new_changes_nothing():
    running = after_run(RULE, "running")
    assert follow(running, RULE, "running", now=later(minutes=1)) is running


def test_an_older_reading_does_not_undo_a_newer_one():
    done = after_run(RULE, "success")
    assert apply_run(done, a_run(done, "running"), RULE.launch, later(seconds=-1), later(seconds=1)) is done


def test_a_run_is_ignored_until_the_decision_has_been_sent():
    unsent = ready(RULE)
    assert follow(unsent, RULE, "success") is unsent


@pytest.mark.parametrize(
    ("rule", "changes", "due_at"),
    [
        pytest.param(RULE, {}, None, id="there is none by default"),
        pytest.param(RETRYING, {}, later(minutes=5), id="the first comes after five minutes"),
        pytest.param(a_rule(launch={"retries": 1, "retry_delay": "1h"}), {}, later(hours=1), id="or as set"),
        pytest.param(RETRYING, {"retries_used": 1}, later(minutes=5), id="one is left"),
        pytest.param(RETRYING, {"retries_used": 2}, None, id="all are used"),
        pytest.param(RETRYING, {"latest": False}, None, id="a newer attempt exists"),
    ],
)
def test_a_failed_run_schedules_a_retry(rule, changes, due_at):
    failed = after_run(rule, "failed", **changes)
    assert (standing(failed), failed.due_at) == ("failed/run_failed", due_at)
    assert failed.next_attempt_by == ("retries" if due_at else None)


@pytest.mark.parametrize("state", ["queued", "success"], ids=["cleared", "marked successful"])
def test_a_retry_is_dropped_if_the_run_is_no_longer_failed(state):
    decision = after_run(RETRYING, "failed", state)
    assert (decision.next_attempt_by, decision.due_at) == (None, None)


@pytest.mark.parametrize("state", ["success", "failed"])
def test_a_corrections_rerun_is_due_as_soon_as_the_run_ends(state):
    running = after_run(RETRYING, "running").schedule_next_attempt(OpenedBy.CORRECTION, NOW)
    ended = follow(running, RETRYING, state, now=later(hours=1))
    assert (ended.next_attempt_by, ended.due_at) == ("correction", later(hours=1))


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        pytest.param(["failed"], "cancelled/cancelled", id="the run stops"),
        pytest.param(["failed", "queued"], "cancelled/cancelled", id="a later clear changes nothing"),
        pytest.param(["success"], "succeeded/run_succeeded", id="the run succeeds first"),
        pytest.param(["success", "failed"], "failed/run_failed", id="a late cancel is then forgotten"),
    ],
)
def test_after_a_request_to_cancel(states, expected):
    cancelling = after_run(RULE, "running").with_run(cancelled_by="ann")
    assert standing(follow(cancelling, RULE, *states)) == expected


def test_a_cancelled_run_is_not_retried():
    cancelled = follow(after_run(RETRYING, "running").with_run(cancelled_by="ann"), RETRYING, "failed")
    assert (cancelled.next_attempt_by, cancelled.due_at) == (None, None)


def test_a_deleted_run_fails_its_decision_for_good():
    failed = fail_as_deleted(after_run(RETRYING, "running"), NOW)
    assert (standing(failed), failed.due_at, is_followed(failed, NOW)) == ("failed/run_deleted", None, False)


def test_a_success_with_no_task_fails_its_decision_for_good():
    queued = after_run(RULE, "queued")
    failed = fail_as_empty(queued, a_run(queued, "success"), NOW)
    assert (standing(failed), is_followed(failed, NOW)) == ("failed/before_start_date", False)


def test_a_queued_run_does_not_count_as_queued_while_its_dag_is_paused():
    paused = apply_dag_pause(after_run(RULE, "queued"), True, NOW)
    assert (standing(paused), paused.slot) == ("launched/dag_paused", "running")
    resumed = apply_dag_pause(paused, False, NOW)
    assert (standing(resumed), resumed.slot) == ("launched/run_queued", "queued")


def test_pausing_the_dag_does_not_change_a_running_run():
    running = after_run(RULE, "running")
    assert apply_dag_pause(running, True, NOW) is running


def possible_changes(decision, now):
    """Yields all that following can make of a decision, under the conditions that its callers check."""
    for state in STANDING:
        yield follow(decision, RETRYING, state, now=now)
    if is_followed(decision, now):
        yield fail_as_empty(decision, a_run(decision, "success", now), now)
    if decision.state is State.LAUNCHED:
        yield fail_as_deleted(decision, now)
        yield apply_dag_pause(decision, True, now)
        yield apply_dag_pause(decision, False, now)
        yield decision.with_run(cancelled_by="ann")
    yield decision.schedule_next_attempt(OpenedBy.CORRECTION, now)


def test_no_sequence_of_events_in_airflow_leads_to_an_illegal_transition():
    frontier, reached = [sending(RETRYING)], set()
    for minute in range(1, 10):
        new = []
        for before in frontier:
            for after in possible_changes(before, later(minutes=minute)):
                check_transition(before.state, after.state, after.reason)
                key = (standing(after), after.run.state, after.run.cancelled_by, after.next_attempt_by)
                if key not in reached:
                    reached.add(key)
                    new.append(after)
        frontier = new
    assert not frontier
    assert {key[0] for key in reached} > {*STANDING.values(), "cancelled/cancelled", "launched/dag_paused"}
