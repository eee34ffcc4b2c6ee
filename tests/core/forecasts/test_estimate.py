from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from dagcue.core.decisions.decision import Key
from dagcue.core.forecasts.chain import Arrival, Join, Stage
from dagcue.core.forecasts.estimate import Estimator, Unreachable
from dagcue.core.forecasts.forecast import basis, forecast_of, longest_wait
from dagcue.core.forecasts.history import Anchor, History, Past, anchor_of
from dagcue.core.forecasts.risk import describe_slack, look_again_at, risk_of
from dagcue.core.forecasts.usual import Usual, percentile, usual_of
from dagcue.core.rules.schema import parse_rule
from dagcue.core.states import OpenedBy

MIDNIGHT = datetime(2027, 3, 1, tzinfo=UTC)


def at(minutes):
    return MIDNIGHT + timedelta(minutes=minutes)


def usual(*minutes):
    return Usual(tuple(60.0 * each for each in minutes))


def file(*minutes):
    return Arrival("orders", Anchor(MIDNIGHT, UTC), usual(*minutes))


def stage(name, *inputs, team="sales", **fields):
    return Stage(Key(name, "2027-03-01"), team, inputs, **{"running": usual(*[30] * 5)} | fields)


def estimate(awaited, minutes=0):
    return Estimator(at(minutes)).estimate(awaited)


def forecast(awaited, minutes=0):
    return forecast_of(estimate(awaited, minutes), UTC)


def test_a_chain_adds_its_runs_to_its_slowest_input_and_says_so():
    report = stage("report", stage("quick"), stage("load", file(*[120] * 5)))
    made = forecast(report)
    assert (made.finish_at, made.finish_by) == (at(180), at(180))
    assert made.basis == (
        "The input orders of load usually arrives at 02:00 UTC, and then the 2 runs from load to report "
        "usually take 1h, going by 5 earlier runs."
    )
    assert longest_wait(estimate(report)).rules == ["report", "load"]


def test_an_input_that_has_missed_its_usual_time_is_expected_at_its_late_time():
    load = stage("load", file(*[120] * 12, *[300] * 5))
    assert forecast(load).finish_at == at(150)
    assert forecast(load, 130).finish_at == at(330)


def test_an_input_that_is_later_than_ever_is_taken_to_be_as_late_again():
    made = forecast(stage("load", file(110, 115, 120, 125, 130)), 180)
    assert made.finish_at == at(240 + 30) < made.finish_by
    assert "later than ever" in made.basis


def test_a_run_is_timed_by_the_runs_that_took_at_least_as_long():
    running = stage("load", running=usual(*[10] * 9, *[60] * 5), sent_at=at(0))
    assert [forecast(running, minutes).finish_at for minutes in (1, 20)] == [at(10), at(60)]


def test_an_upstream_that_two_branches_share_counts_once():
    load = stage("load", file(60, 90, 120, 150, 300))
    one, both = stage("report", stage("a", load)), stage("report", stage("a", load), stage("b", load))
    assert forecast(one).finish_at == forecast(both).finish_at


def test_a_gap_in_the_history_anywhere_leaves_no_forecast():
    assert usual_of([(None, 60)] * 4, None, least=0) is None
    assert forecast(stage("report", stage("load", running=None))) is None
    assert forecast(stage("report", replace(file(1), usual=None))) is None


@pytest.mark.parametrize(("grace", "finish"), [(0, 90), (10, 100), (600, 150)])
def test_a_quorum_waits_for_the_rest_only_within_its_grace(grace, finish):
    members = tuple(stage(f"m{n}", opens_at=at(n)) for n in (0, 30, 90))
    assert forecast(stage("all", Join(members, 2, timedelta(minutes=grace)))).finish_at == at(finish)


def test_a_failure_puts_a_deadline_out_of_reach_unless_the_rule_goes_on_without_it():
    failed = stage("load", ended_as="failed")
    outcome = estimate(stage("report", failed, stage("new", running=None)))
    assert isinstance(outcome, Unreachable)
    assert risk_of(outcome, "succeeded", at(600)).is_worth_a_warning(at(0))
    assert forecast(stage("report", failed, gives_up_at=at(60))).finish_at == at(90)


def test_a_stop_puts_the_launch_off_and_one_with_no_end_leaves_no_forecast():
    assert forecast(stage("load", may_launch_at=lambda ready: max(ready, at(100)))).finish_at == at(130)
    assert forecast(stage("load", may_launch_at=lambda _: None)) is None


@pytest.mark.parametrize("secret", [stage("secret", file(*[60] * 5)), stage("secret", ended_as="failed")])
def test_nothing_is_said_of_what_lies_behind_another_teams_rule(secret):
    outcome = estimate(stage("report", stage("granted", replace(secret, team="hr"), team="hr")))
    assert longest_wait(outcome).rules == ["report", "granted"]
    assert "granted" in (sentence := basis(outcome, UTC))
    assert not any(word in sentence for word in ("secret", "orders", "failed", "01:00"))


def test_a_deadline_to_launch_leaves_the_run_out():
    outcome = estimate(stage("load", file(*[60] * 5)))
    assert risk_of(outcome, "launched", at(70)) is None
    assert risk_of(outcome, "succeeded", at(70)).expected_at == at(90)


def test_a_close_call_warns_only_in_its_last_hour():
    risk = risk_of(estimate(stage("load", file(200, 220, 240, 260, 280))), "succeeded", at(265))
    assert [risk.is_worth_a_warning(at(minutes)) for minutes in (0, 205)] == [False, True]
    assert describe_slack(risk.at - risk.expected_at) == "5m short"


@pytest.mark.parametrize(("now", "again"), [(170, 200), (199, 204), (201, 205), (204.5, 205), (205, 210)])
def test_a_close_call_is_forecast_again_as_its_last_hour_begins(now, again):
    outcome = estimate(stage("load", file(200, 220, 240, 260, 280)), now)
    assert look_again_at(outcome, at(now), ("succeeded", at(265))) == at(again)


def test_nothing_is_forecast_again_before_anything_can_have_happened():
    outcome = estimate(stage("load", file(*[50] * 5)))
    assert look_again_at(outcome, at(0), ("succeeded", at(82))) == at(50)


def test_a_weekday_counts_only_if_it_stands_out_from_the_noise():
    noise = [(day % 7, 100.0 + (day * 37) % 11) for day in range(56)]
    assert not usual_of(noise, 0, least=0).by_weekday
    slow_mondays = [(weekday, value + (60 if weekday == 0 else 0)) for weekday, value in noise]
    monday, tuesday = (usual_of(slow_mondays, weekday, least=0) for weekday in (0, 1))
    assert monday.by_weekday
    assert 160 <= monday.median <= 170
    assert percentile(tuesday.outcomes(), 0.9) <= 112


@pytest.mark.parametrize("change", ["2027-03-28", "2027-10-31"])
@pytest.mark.parametrize("has_times", [True, False])
def test_an_input_keeps_its_local_time_when_the_clocks_change(change, has_times):
    zone = ZoneInfo("Europe/Berlin")
    conditions = [{"name": "orders", "type": "event", "event": "orders"}]
    document = {"name": "r", "timezone": str(zone), "partition": {"grain": "day"}, "conditions": conditions}
    rule = parse_rule(document | {"launch": {"dag": "etl"}})
    today = datetime.fromisoformat(change).replace(tzinfo=zone)
    past = []
    for midnight in (today - timedelta(days=ago) for ago in range(1, 8)):
        came = midnight.replace(hour=6).astimezone(UTC)
        # Decisions of the first release have no `met_at`.
        met_at = {"orders": came} if has_times else None
        past.append(Past(OpenedBy.EVENT, midnight.astimezone(UTC), None, came, met_at, came, came, came))
    anchor = anchor_of(rule.timeline, today.astimezone(UTC), None, today)
    arrival = Arrival("orders", anchor, History(rule, past, anchor.weekday).arrival("orders"))
    assert Estimator(today).estimate(arrival).median == today.replace(hour=6).timestamp()
