"""Which run a decision is set beside, and whether the two agree."""

from datetime import UTC, datetime, timedelta

import pytest

from dagcue.core.airflow import Run
from dagcue.core.compare.comparison import Comparison, judge
from dagcue.core.compare.pairing import Decided, place_runs
from dagcue.core.compare.real_runs import RealRun, RunOutcome
from dagcue.core.compare.selection import Scope, select_pairs
from dagcue.core.compare.window import Window
from dagcue.core.member import Member
from dagcue.core.report.expected import Tenure
from dagcue.core.states import OpenedBy, Reason, State
from tests.core.decisions.builders import LOADED, a_rule, waiting

NIGHTLY = {"schedule": {"cron": "0 2 * * *"}, "partition": {"grain": "day", "offset": -1}}
RULE = a_rule(LOADED, shadow=True, launch={"logical_date": "previous_tick"}, **NIGHTLY)
ON_INPUT = a_rule(LOADED, shadow=True)
MINUTE = timedelta(minutes=1)


def march(day, hour=2, minute=0):
    return datetime(2027, 3, day, hour, minute, tzinfo=UTC)


def decided(day, standing="skipped/shadow", rule=RULE, at=None, **changes):
    """Returns the decision of a date in March. By default it is made at 02:30 on the next day."""
    state, reason = standing.split("/")
    at = at or march(day + 1, 2, 30)
    tick = march(day + 1) if rule.timeline.schedule else None
    fields = {"state": State(state), "reason": Reason(reason), "opened_at": tick or at, "tick_at": tick}
    fields |= {"decided_at": None if state == "waiting" else at, "shadow_dag": "etl"}
    return Decided(waiting(rule, f"2027-03-{day:02}", OpenedBy.SCHEDULE).but(**fields | changes), rule)


def scheduled(day, dag="etl", ended=True):
    """Returns the run that Airflow 2 makes for a date in March."""
    ended_at = march(day + 1, 4) if ended else None
    return Run(
        dag, f"scheduled__{day}", "success", march(day), ended_at=ended_at, interval_end=march(day + 1)
    )


def compared(decisions, runs, outcome="ran", took=40, now=None, rule=RULE, window=None):
    scope = Scope(window or Window(), [Tenure(1, march(1, 12), march(20))])
    pairs, left_out = select_pairs(scope, decisions, place_runs(rule, runs))
    real = {
        placed: RealRun(
            placed.run,
            RunOutcome(outcome),
            None if outcome == "waiting" else placed.due_at + took * MINUTE,
            placed.due_at,
            took * MINUTE,
        )
        for _, placed in pairs
        if placed
    }
    return Comparison("r", "default", {}, judge(pairs, real, ["etl", "big"], now or march(20)), left_out)


def run_ids(found):
    return [(each.partition, each.real and each.real.run.run_id) for each in found.items]


@pytest.mark.parametrize(
    ("standing", "agreeing"),
    [
        ("skipped/shadow", {"ran"}),
        ("expired/timeout", {"failed", "skipped"}),
        ("failed/condition_failed", {"failed", "skipped"}),
        ("skipped/condition_unmet", {"skipped"}),
        ("skipped/missed", {"skipped"}),
        ("failed/template_error", set()),
    ],
)
def test_each_outcome_agrees_only_with_its_like(standing, agreeing):
    found = {each: compared([decided(1, standing)], [scheduled(1)], each).agreement for each in RunOutcome}
    expected = {each: "agree" if each in agreeing else "disagree" for each in RunOutcome}
    assert found == expected | {"waiting": "undecided", "not_reached": "undecided"}


def test_a_decision_that_waits_is_undecided():
    assert compared([decided(1, "waiting/condition_unmet")], [scheduled(1)]).agreement == "undecided"


@pytest.mark.parametrize(("decisions", "runs"), [([decided(1)], []), ([], [scheduled(1)])])
def test_a_missing_side_is_a_disagreement_only_after_an_hour(decisions, runs):
    assert compared(decisions, runs, now=march(2, 3, 29)).agreement == "undecided"
    assert compared(decisions, runs, now=march(2, 3, 40)).agreement == "disagree"


def test_a_missing_side_is_no_disagreement_if_it_may_follow_or_neither_would_work():
    assert compared([decided(1), decided(2)], [scheduled(1, ended=False)]).items[0].agreement == "undecided"
    assert compared([], [scheduled(1)], "skipped").agreement == "agree"
    assert compared([decided(1, "skipped/missed")], []).items[0].agreement == "agree"
    early_input = [decided(1, rule=ON_INPUT, at=march(1, 13))]
    assert compared(early_input, [], rule=ON_INPUT, now=march(2, 23)).agreement == "undecided"
    assert compared(early_input, [], rule=ON_INPUT, now=march(3, 0)).agreement == "disagree"


def test_the_whole_agrees_only_once_a_real_run_does():
    missed = decided(1, "skipped/missed")
    assert compared([missed], []).agreement == "undecided"
    expired = decided(1, "expired/timeout", rule=ON_INPUT)
    assert compared([expired], [], rule=ON_INPUT).agreement == "undecided"
    assert compared([missed, decided(2)], [scheduled(2)]).agreement == "agree"


def test_the_lead_counts_the_launch_window_and_a_long_one_is_marked_early():
    [close], [early] = (compared([decided(1)], [scheduled(1)], took=n).items for n in (33, 90))
    assert (close.sooner_by, close.unmet_for, close.is_remarkable) == (3 * MINUTE, None, False)
    assert (early.agreement, early.unmet_for) == ("agree", 60 * MINUTE)
    assert "The sensors waited 1h longer" in early.message
    launch = {"logical_date": "previous_tick", "window": {"from": "06:00", "to": "08:00"}}
    held = decided(1, rule=a_rule(LOADED, shadow=True, launch=launch, **NIGHTLY))
    assert compared([held], [scheduled(1)]).median_sooner_by == -200 * MINUTE
    assert compared([decided(1, opened_by=OpenedBy.BACKFILL)], [scheduled(1)]).median_sooner_by is None


def test_the_logical_date_pairs_first_and_another_time_of_that_date_is_pointed_out():
    as_airflow_3 = a_rule(LOADED, shadow=True, launch={"logical_date": "tick"}, **NIGHTLY)
    found = compared([decided(1, rule=as_airflow_3)], [scheduled(1), scheduled(2)], rule=as_airflow_3)
    assert run_ids(found) == [("2027-03-01", "scheduled__2"), ("2027-03-01", "scheduled__1")]
    assert found.agreement == "disagree"
    [item] = compared([decided(1, rule=ON_INPUT)], [scheduled(1)], rule=ON_INPUT).items
    assert item.agreement == "agree"
    assert "logical date 2027-03-01T00:00:00Z, and the run has 2027-03-01T02:00:00Z" in item.message


@pytest.mark.parametrize(
    "run",
    [
        Run("etl", "asset_triggered__a", "success", run_after=march(2, 2, 31)),
        Run("etl", "dataset_triggered__a", "success", march(2, 2, 31)),
        Run("etl", "manual__a", "success", march(2, 2, 31), started_at=march(2, 2, 32)),
        Run("etl", "manual__a", "success", run_after=march(2, 2, 31), triggered_by="operator"),
        Run("etl", "asset_triggered__a", "success", run_after=march(9), partition_key="2027-03-01"),
    ],
)
def test_a_run_that_an_asset_or_another_dag_started_is_paired_by_its_time_or_key(run):
    found = compared([decided(day, rule=ON_INPUT) for day in (1, 2)], [run], rule=ON_INPUT)
    assert run_ids(found) == [("2027-03-02", None), ("2027-03-01", run.run_id)]


def test_what_a_person_did_and_what_was_not_in_shadow_is_left_out():
    live = a_rule(LOADED, launch={"logical_date": "previous_tick"}, **NIGHTLY)
    decisions = [decided(1), decided(2, forced=True), decided(3, "succeeded/run_succeeded", live)]
    others = [
        Run("etl", "manual__a", "success", march(2, 2, 30), started_at=march(2, 2, 30)),
        Run("etl", "scheduled__0", "success", march(1) - timedelta(days=1), interval_end=march(1)),
        Run("etl", "dagcue__r__2027-03-04__1", "success", march(4)),
    ]
    found = compared(decisions, [*map(scheduled, (1, 2, 3, 25)), *others])
    assert run_ids(found) == [("2027-03-01", "scheduled__1")]
    assert found.left_out == {"by_hand": 2, "not_in_shadow": 3}


def test_a_branch_must_choose_the_dag_that_ran():
    found = compared(
        [decided(1, shadow_dag="big"), decided(2, shadow_dag="big")], [scheduled(1), scheduled(2, "big")]
    )
    assert [each.agreement for each in found.items] == ["agree", "disagree"]
    assert found.items[1].message.startswith("The rule would have launched big, but etl has the run.")


def test_members_share_a_run_unless_its_conf_names_one():
    for_each = {"keys": ["tenant"], "members": ["acme", "bolt"]}
    rule = a_rule(LOADED, shadow=True, for_each=for_each, launch={"conf": {"who": "{{ member.tenant }}"}})
    both = [decided(1, rule=rule, member=Member({"tenant": name})) for name in ("acme", "bolt")]
    shared = compared(both, [scheduled(1)], rule=rule)
    assert (shared.counts, shared.sensor_time) == ({"agree": 2}, 40 * MINUTE)
    own = Run("etl", "manual__b", "success", run_after=march(2, 2, 31), conf={"who": "bolt"})
    found = compared(both, [own], rule=rule)
    assert [(each.member, each.agreement) for each in found.items] == [
        ("acme", "disagree"),
        ("bolt", "agree"),
    ]


def test_the_default_window_has_the_newest_whole_partitions_that_fit():
    def start(*sizes):
        return Window().newest([(march(31 - n), size) for n, size in enumerate(sizes)]).start

    assert (start(), start(*[1] * 30), start(*[1] * 31)) == (None, None, march(2))
    assert (start(400, 400, 400), start(5000, 1)) == (march(30), march(31))


def test_a_fiscal_rule_reads_the_key_of_a_run_as_its_own_quarter():
    rule = a_rule(LOADED, shadow=True, partition={"grain": "quarter", "year_start": "april"})
    run = Run("etl", "asset_triggered__a", "success", run_after=march(9), partition_key="2026-Q4")
    assert [each.partition.key for each in place_runs(rule, [run])] == ["2026-Q4"]
