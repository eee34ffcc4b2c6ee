"""Which ready decisions are sent, and what holds the others. See docs/decisions.md and docs/rules.md."""

from collections import Counter
from dataclasses import replace

import pytest

from dagcue.core.airflow import Absent, Dag, DagError, Unavailable
from dagcue.core.decisions.admission import (
    Admission,
    AirflowStatus,
    Candidate,
    find_launch_blocker,
    round_robin,
)
from dagcue.core.states import State
from dagcue.core.time.stops import Stop
from tests.core.decisions.builders import NOW, a_rule, later, ready, standing

ETL = Dag("etl", paused=False, error=None, schedule=None, max_active_runs=None, start_date=None, params={})
NO_ANSWER = Unavailable("Airflow did not answer.", reached=False)
# When the head of a queue is next considered: soon if only Airflow can say that its barrier has opened, and
# as a fallback if dagcue wakes the queue itself.
SOON, FALLBACK = later(seconds=5), later(seconds=30)
SENT = "sent"


def candidate(day=20, *, rule="r", team="sales", backfill=None, launch=(), **facts):
    """Returns a candidate for that day of February, which is also its id."""
    parsed = a_rule(name=rule, team=team, launch=launch)
    decision = ready(parsed, f"2027-02-{day:02}", id=day, backfill_id=backfill)
    return Candidate(decision, parsed.launch, **facts)


def airflow(dag=ETL, **changes):
    return AirflowStatus(
        **{"name": "default", "max_queued": 100, "max_per_second": 1000, "dags": {"etl": dag}} | changes
    )


def admit(*candidates, status=None, usage=(), paced_until=NOW):
    return Admission(status or airflow(), Counter(dict(usage)), paced_until, NOW).admit(candidates)


def outcomes(decisions):
    return [SENT if each.sending else standing(each) for each in decisions]


def test_a_decision_that_nothing_holds_is_marked_as_sent_and_takes_a_slot():
    [decision] = admit(candidate())
    assert (standing(decision), decision.run.sent_at, decision.slot) == ("ready/launching", NOW, "queued")


DAG_BARRIER = "state:default/etl"
BLOCKERS = {
    "the rule is paused": (candidate(paused=True), airflow(), "rule_paused", None, None),
    "the logical date is tomorrow": (
        Candidate(ready(a_rule(), "2027-03-02"), a_rule().launch),
        airflow(),
        "logical_date_in_future",
        None,
        later(hours=12),
    ),
    "launches are on hold": (
        candidate(),
        airflow(hold=Stop(NOW, by="ann")),
        "airflow_held",
        "held:default",
        FALLBACK,
    ),
    "Airflow has an outage": (
        candidate(),
        airflow(outage=("Airflow is down.", later(seconds=8))),
        "airflow_unavailable",
        "down:default",
        later(seconds=8),
    ),
    "not_while cannot be checked": (
        candidate(launch={"not_while": ["load"]}),
        airflow(active_dags=NO_ANSWER),
        "airflow_unavailable",
        "blind:r",
        SOON,
    ),
    "the pool cannot be checked": (
        candidate(launch={"pool": "db"}),
        airflow(pools=NO_ANSWER),
        "airflow_unavailable",
        "blind:r",
        SOON,
    ),
    "the DAG cannot be read": (candidate(), airflow(NO_ANSWER), "airflow_unavailable", DAG_BARRIER, SOON),
    "the DAG is missing": (candidate(), airflow(Absent("")), "dag_unavailable", DAG_BARRIER, SOON),
    "the DAG is broken": (
        candidate(),
        airflow(replace(ETL, error=DagError.IMPORT_ERROR)),
        "dag_unavailable",
        DAG_BARRIER,
        SOON,
    ),
    "the DAG is paused": (candidate(), airflow(replace(ETL, paused=True)), "dag_paused", DAG_BARRIER, SOON),
}


@pytest.mark.parametrize(("given", "status", "reason", "barrier", "due_at"), BLOCKERS.values(), ids=BLOCKERS)
def test_a_blocker_holds_both_a_first_send_and_a_repeat(given, status, reason, barrier, due_at):
    [held] = admit(given, status=status)
    assert (outcomes([held]), held.barrier, held.due_at) == ([f"ready/{reason}"], barrier, due_at)
    hold = find_launch_blocker(given, status, NOW)
    assert (hold.reason, hold.barrier, hold.until) == (reason, barrier, due_at)


def test_a_failed_read_that_the_rule_does_not_need_holds_nothing():
    assert outcomes(admit(candidate(), status=airflow(pools=NO_ANSWER, active_dags=NO_ANSWER))) == [SENT]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        pytest.param(candidate(deleted=True), "cancelled/rule_deleted", id="a deleted rule"),
        pytest.param(candidate(grant_error="No grant."), "failed/not_allowed", id="a lost grant"),
    ],
)
def test_what_ends_an_unsent_decision_only_holds_a_repeat_whose_run_may_exist(given, expected):
    assert outcomes(admit(given)) == [expected]
    assert find_launch_blocker(given, airflow(), NOW).reason == given.decision.reason


def test_a_logical_date_before_the_dags_start_date_fails():
    status = airflow(replace(ETL, start_date=candidate(20).decision.run.logical_date))
    assert outcomes(admit(candidate(19), candidate(20), status=status)) == ["failed/before_start_date", SENT]


LIMITS = {
    "the rule's max_running": ({"launch": {"max_running": 2}}, airflow(), "busy", "rule:r"),
    "the DAG's max_active_runs": ({}, airflow(replace(ETL, max_active_runs=2)), "busy", "dag:default/etl"),
    "the backfill's limit": ({"backfill": 7, "backfill_limit": 2}, airflow(), "capacity", "backfill:7"),
    "the team's max_running": ({"team_limit": 2}, airflow(), "capacity", "team:sales"),
    "Airflow's max_queued": ({}, airflow(max_queued=2), "capacity", "queued:default"),
}


@pytest.mark.parametrize(("facts", "status", "reason", "barrier"), LIMITS.values(), ids=LIMITS)
def test_a_limit_of_two_counts_earlier_runs_and_those_of_this_round(facts, status, reason, barrier):
    first, second = admit(candidate(1, **facts), candidate(2, **facts), status=status, usage={barrier: 1})
    assert outcomes([first, second]) == [SENT, f"ready/{reason}"]
    assert (second.barrier, second.due_at) == (barrier, FALLBACK)


@pytest.mark.parametrize(
    ("pools", "expected"),
    [
        pytest.param({"db": 0}, ["ready/capacity"] * 2, id="a full pool holds"),
        pytest.param({"db": 1}, [SENT, "ready/capacity"], id="a launch uses up a pool slot"),
        pytest.param({}, [SENT, SENT], id="a pool that is not listed holds nothing"),
    ],
)
def test_a_pool(pools, expected):
    given = [candidate(day, launch={"pool": "db"}) for day in (1, 2)]
    assert outcomes(admit(*given, status=airflow(pools=pools))) == expected


def test_a_full_pool_is_soon_read_again():
    [held] = admit(candidate(launch={"pool": "db"}), status=airflow(pools={"db": 0}))
    assert (held.barrier, held.due_at) == ("pool:default/db", SOON)


@pytest.mark.parametrize(
    ("active", "usage", "watchable", "held"),
    [
        pytest.param({"load_a"}, {}, ("*",), True, id="someone else's run holds"),
        pytest.param(set(), {"dag:default/load_a": 1}, ("*",), True, id="so does one of dagcue's"),
        pytest.param(set(), {"dag:other/load_a": 1}, ("*",), False, id="but not in another Airflow"),
        pytest.param({"report"}, {}, ("*",), False, id="nor of another DAG"),
        pytest.param({"load_a"}, {}, ("load_b",), False, id="nor of a DAG hidden from the team"),
    ],
)
def test_not_while(active, usage, watchable, held):
    given = candidate(launch={"not_while": ["load_*"]}, watchable=watchable)
    [decision] = admit(given, status=airflow(active_dags=frozenset(active)), usage=usage)
    if held:
        assert (standing(decision), decision.barrier, decision.due_at) == ("ready/busy", "not_while:r", SOON)
    else:
        assert decision.sending


def test_not_while_sees_a_launch_of_the_same_round():
    given = [candidate(day, launch={"not_while": ["etl"]}) for day in (1, 2)]
    assert outcomes(admit(*given)) == [SENT, "ready/busy"]


@pytest.mark.parametrize(
    ("when_busy", "backfill", "expected"),
    [
        pytest.param("queue", None, ["ready/busy", "ready/busy"], id="queue keeps all"),
        pytest.param("skip", None, ["skipped/busy", "skipped/busy"], id="skip keeps none"),
        pytest.param("latest", None, ["ready/busy", "skipped/superseded"], id="latest keeps the newest"),
        pytest.param("skip", 7, ["ready/busy", "ready/busy"], id="a backfill always queues"),
    ],
)
def test_when_busy(when_busy, backfill, expected):
    launch = {"max_running": 1, "when_busy": when_busy}
    newer, older = (candidate(day, launch=launch, backfill=backfill) for day in (2, 1))
    assert outcomes(admit(newer, older, usage={"rule:r": 1})) == expected


@pytest.mark.parametrize(
    ("facts", "expected"),
    [({"team_limit": 1}, "ready/capacity"), ({"behind": ("2027-02-01", State.FAILED)}, "ready/busy")],
    ids=["the team's limit", "sequential order"],
)
def test_when_busy_does_not_apply_to_other_holds(facts, expected):
    given = candidate(launch={"when_busy": "skip"}, **facts)
    assert outcomes(admit(given, usage={"team:sales": 1})) == [expected]


def test_only_the_head_of_each_teams_queue_is_due():
    given = [candidate(1), candidate(2), candidate(3, rule="other", team="risk"), candidate(4)]
    held = admit(*given, usage={"queued:default": 100})
    assert [each.due_at for each in held] == [FALLBACK, None, FALLBACK, None]


def test_only_the_two_earliest_that_wait_for_their_turn_in_order_are_due():
    held = admit(*(candidate(day, behind=("2027-02-01", State.FAILED)) for day in (2, 4, 3)))
    assert [(each.barrier, each.due_at) for each in held] == [
        ("order:r", at) for at in (FALLBACK, None, FALLBACK)
    ]
    assert held[1].message == "Runs go in order, and earlier partitions are queued ahead of it."
    assert held[0].message == "Runs go in order, and 2027-02-01 is failed."


def test_the_rate_holds_the_next_launch_until_about_its_turn():
    first, second = admit(candidate(1), candidate(2), status=airflow(max_per_second=1))
    assert (outcomes([first, second]), second.barrier) == ([SENT, "ready/capacity"], "rate:default")
    assert later(seconds=0.9) <= second.due_at <= later(seconds=1)


def test_the_rate_is_kept_over_many_rounds():
    given, paced_until, sent = [candidate(day) for day in range(1, 11)], NOW, 0
    for tenth in range(100):
        admission = Admission(airflow(max_per_second=20), Counter(), paced_until, later(seconds=tenth / 10))
        sent += outcomes(admission.admit(given)).count(SENT)
        paced_until = admission.paced_until
    assert 200 <= sent <= 203


@pytest.mark.parametrize(
    "paced_until",
    [later(hours=-1), later(hours=1)],
    ids=["idle time earns no credit", "a clock that was set back stops nothing"],
)
def test_the_rate_starts_afresh(paced_until):
    decisions = admit(candidate(1), candidate(2), status=airflow(max_per_second=1), paced_until=paced_until)
    assert outcomes(decisions) == [SENT, "ready/capacity"]


TWO_TEAMS = [candidate(1), candidate(2), candidate(3), candidate(4, team="risk"), candidate(5, team="risk")]


@pytest.mark.parametrize(
    ("given", "served", "days"),
    [
        pytest.param([candidate(2), candidate(1)], [], [1, 2], id="the oldest goes first"),
        pytest.param([candidate(1), candidate(2, launch={"priority": 1})], [], [2, 1], id="priority wins"),
        pytest.param(TWO_TEAMS, ["sales", "risk"], [1, 4, 2, 5, 3], id="teams take turns"),
        pytest.param(TWO_TEAMS, ["risk", "sales"], [4, 1, 5, 2, 3], id="the longest unserved starts"),
        pytest.param(TWO_TEAMS, ["sales"], [4, 1, 5, 2, 3], id="a team never served starts"),
        pytest.param(
            [candidate(1), candidate(2, team="risk", launch={"priority": 9})],
            ["sales", "risk"],
            [1, 2],
            id="priority counts only within a team",
        ),
        pytest.param(
            [candidate(1, backfill=7, launch={"priority": 9}), candidate(2, team="risk")],
            ["sales", "risk"],
            [2, 1],
            id="a backfill goes behind every team's live work",
        ),
    ],
)
def test_round_robin(given, served, days):
    assert [each.decision.id for each in round_robin(given, served)] == days
