"""The state machine of a decision agrees with the manual, and refuses what the manual does not allow."""

import re

import pytest

from dagcue.core.states import REASONS, TRANSITIONS, IllegalTransition, Reason, State, check_transition
from tests.support.paths import DOCS


def reasons_in_the_manual():
    section = (DOCS / "decisions.md").read_text().split("## States and reasons")[1].split("\n## ")[0]
    found, state = {}, None
    for first, reasons, note in re.findall(r"^\|(.*?)\| (`.*?)\|(.*)\|$", section, re.MULTILINE):
        # A row with an empty first cell belongs to the state above it.
        state = first.strip(" `") or state
        for each in (state, *re.findall(r"Also in `(\w+)`", note)):
            found.setdefault(each, set()).update(re.findall(r"`(\w+)`", reasons))
    return found


def test_the_manual_lists_exactly_the_reasons_of_each_state():
    assert reasons_in_the_manual() == REASONS


def test_every_reason_has_a_state_and_every_state_is_in_both_tables():
    assert set().union(*REASONS.values()) == set(Reason)
    assert set(REASONS) == set(TRANSITIONS) - {None} == set(State)


def change(before, after):
    state, reason = after.split("/")
    check_transition(before and State(before), State(state), Reason(reason))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param(None, "waiting/condition_unmet", id="a new decision waits"),
        pytest.param(None, "skipped/missed", id="a missed tick is stored as skipped"),
        pytest.param("ready", "ready/busy", id="the reason may change within a state"),
        pytest.param("expired", "expired/timeout", id="a final state may be saved again"),
        pytest.param("ready", "succeeded/run_succeeded", id="a run may be over when first seen"),
        pytest.param("launched", "cancelled/cancelled", id="a run may be cancelled"),
        pytest.param("succeeded", "launched/run_queued", id="an ended run may be cleared"),
        pytest.param("failed", "succeeded/run_succeeded", id="a failed run may be marked successful"),
    ],
)
def test_a_legal_transition_passes(before, after):
    assert change(before, after) is None


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        pytest.param(None, "ready/launching", "from new to ready", id="a new decision is never ready"),
        pytest.param("waiting", "launched/run_queued", "from waiting to launched", id="no launch unready"),
        pytest.param("waiting", "succeeded/run_succeeded", "waiting to succeeded", id="only a gate does"),
        pytest.param("ready", "waiting/rule_paused", "from ready to waiting", id="nothing waits twice"),
        pytest.param("launched", "ready/launching", "from launched to ready", id="nothing is sent twice"),
        pytest.param("launched", "skipped/busy", "from launched to skipped", id="a run is not skipped"),
        pytest.param("waiting", "expired/missed", "expired for the reason missed", id="a wrong reason"),
        pytest.param("ready", "ready/timeout", "ready for the reason timeout", id="a wrong new reason"),
    ],
)
def test_an_illegal_transition_raises(before, after, message):
    with pytest.raises(IllegalTransition, match=message):
        change(before, after)


@pytest.mark.parametrize("final", [State.SKIPPED, State.EXPIRED, State.CANCELLED])
def test_nothing_follows_a_final_state(final):
    for state in set(State) - {final}:
        with pytest.raises(IllegalTransition):
            check_transition(final, state, min(REASONS[state]))
