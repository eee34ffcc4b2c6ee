"""What the outcome of a send does to its decision. The expected values come from docs/decisions.md."""

import pytest

from dagcue.core.airflow import Absent, Broken, Conflict, Rejected, Unavailable
from dagcue.core.decisions.admission import Hold
from dagcue.core.decisions.launch_outcome import Send, SendResult, apply_send_result
from dagcue.core.states import Reason
from tests.core.decisions.builders import NOW, a_rule, a_run, later, sending, standing

RULE = a_rule()
SENT = sending(RULE)
NOT_REACHED = Unavailable("The connection was refused.", reached=False)
REPLY_LOST = Unavailable("The request timed out.", reached=True)


def after(outcome, decision=SENT, repeat=False, now=NOW):
    return apply_send_result(decision, Send(decision, RULE.launch, repeat), SendResult(outcome, now), now)


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        pytest.param(a_run(SENT, "queued"), "launched/run_queued", id="the run was created"),
        pytest.param(a_run(SENT, "success"), "succeeded/run_succeeded", id="the run is already over"),
        pytest.param(Rejected("bad conf"), "failed/launch_rejected", id="Airflow refuses the request"),
        pytest.param(Conflict("taken"), "failed/logical_date_taken", id="another run has the date"),
    ],
)
def test_a_definite_answer_ends_the_sending(outcome, expected):
    decision = after(outcome)
    assert (standing(decision), decision.due_at) == (expected, None)


@pytest.mark.parametrize(
    ("outcome", "repeat", "reason", "may_exist"),
    [
        pytest.param(NOT_REACHED, False, "airflow_unavailable", False, id="the POST never arrived"),
        pytest.param(REPLY_LOST, False, "airflow_unavailable", True, id="the reply was lost"),
        pytest.param(NOT_REACHED, True, "airflow_unavailable", True, id="an earlier POST may have arrived"),
        pytest.param(Absent("no DAG"), False, "dag_unavailable", False, id="the DAG is missing"),
        pytest.param(Broken("import error"), False, "dag_unavailable", False, id="the DAG is broken"),
    ],
)
def test_a_fault_is_tried_again_and_keeps_the_slot_if_the_run_may_exist(outcome, repeat, reason, may_exist):
    decision = after(outcome, repeat=repeat)
    assert (standing(decision), decision.due_at) == (f"ready/{reason}", later(seconds=1))
    assert (decision.sending, decision.run.run_id) == (may_exist, SENT.run.run_id)


def test_a_conflict_without_a_logical_date_is_tried_again():
    decision = after(Conflict("taken"), sending(a_rule(launch={"logical_date": "none"})))
    assert (standing(decision), decision.due_at) == ("ready/launching", later(seconds=1))


def test_failed_sends_back_off_to_half_a_minute_and_add_one_line_of_history():
    decision, delays = SENT, []
    for _ in range(7):
        decision = after(REPLY_LOST, decision, repeat=True)
        delays.append((decision.due_at - NOW).total_seconds())
    assert delays == [1, 2, 4, 8, 16, 30, 30]
    assert len(decision.history) == len(SENT.history) + 1
    assert after(a_run(SENT, "queued"), decision, repeat=True).failures == 0


@pytest.mark.parametrize(("minutes", "may_exist"), [(14, True), (16, False)], ids=["before", "after"])
def test_a_held_repeat_gives_its_post_fifteen_minutes_to_arrive(minutes, may_exist):
    hold = Hold(Reason.RULE_PAUSED, "The rule is paused.", None, None)
    decision = after(hold, repeat=True, now=later(minutes=minutes))
    assert (standing(decision), decision.sending) == ("ready/rule_paused", may_exist)
    assert decision.due_at is not None
