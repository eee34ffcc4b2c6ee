"""A short, seeded version of `make faults`."""

import pytest

from benchmarks.faults.proxy import DELAYS, FAULTS
from benchmarks.faults.schedule import Plan
from benchmarks.faults.trial import run_trial
from benchmarks.faults.verdict import judge

pytestmark = pytest.mark.usefixtures("postgres")


def test_no_run_is_doubled_lost_or_stuck_through_kills_freezes_and_faults(fake_airflow, tmp_path):
    fake_airflow.auto_finish = True
    outcome = run_trial(Plan(decisions=400, kills=6, seed=7, settle_seconds=120), fake_airflow, tmp_path)
    assert (outcome.verdict.holds, outcome.errors) == (True, []), outcome
    assert outcome.verdict.runs >= 400 - outcome.verdict.cancelled
    assert {*FAULTS, *DELAYS, "PostgreSQL restarted", "team removed and restored"} <= set(outcome.faults)


@pytest.mark.heavy
def test_no_message_of_a_queue_is_lost_or_doubled_through_the_same(fake_airflow, tmp_path):
    fake_airflow.auto_finish = True
    plan = Plan(decisions=200, kills=6, settle_seconds=120, reconfigure=False, queues=True)
    outcome = run_trial(plan, fake_airflow, tmp_path)
    assert (outcome.verdict.holds, outcome.errors, outcome.miscounted_queues) == (True, [], []), outcome


@pytest.mark.heavy
def test_the_trial_fails_when_the_run_id_is_broken(fake_airflow, tmp_path):
    plan = Plan(decisions=40, kills=1, break_run_id=True, settle_seconds=120, reconfigure=False)
    assert run_trial(plan, fake_airflow, tmp_path).verdict.doubled


def test_the_judge_tells_each_way_of_going_wrong():
    states = {
        "fine": "succeeded",
        "twice": "succeeded",
        "lost": "succeeded",
        "stuck": "ready",
        "ghost": "cancelled",
    }
    decisions = [
        {"rule": "r", "partition": key, "state": state, "run": None} for key, state in states.items()
    ]
    runs = [{"conf": {"rule": "r", "partition": key}} for key in ("fine", "twice", "twice", "ghost")]
    verdict = judge({("r", key) for key in [*states, "unopened"]}, decisions, runs, set())
    found = [[key for _, key in keys] for keys in (verdict.doubled, verdict.lost, verdict.stuck)]
    assert found == [["ghost", "twice"], ["lost", "unopened"], ["stuck"]]


def test_the_judge_tells_members_apart_and_finds_a_half_opened_list_and_its_roll_up():
    members = [{"rule": "r", "partition": "k", "member": {"tenant": name}} for name in "ab"]
    confs = [*members, {"rule": "all", "partition": "k", "rolled_up": 2}]
    decisions = [each | {"state": "succeeded"} for each in confs]
    runs = [{"conf": each} for each in confs]
    expected = {("r", "k", "a"), ("r", "k", "b"), ("all", "k")}
    assert judge(expected, decisions, runs, set()).holds
    verdict = judge(expected | {("r", "k", "c")}, decisions, [*runs, runs[0]], set())
    assert (verdict.doubled, verdict.lost) == ([("r", "k", "a")], [("r", "k", "c")])
    assert (verdict.half_opened, verdict.miscounted) == ([("r", "k")], [("all", "k")])
