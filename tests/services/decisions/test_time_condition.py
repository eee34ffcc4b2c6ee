"""The `time` condition: when it is met, and that the decision is due exactly then."""

import pytest

from dagcue.core.errors import Invalid
from dagcue.core.rules.schema import parse_rule
from dagcue.core.rules.summary import summary
from dagcue.core.rules.time_warnings import time_warnings
from dagcue.core.rules.validation import rule_errors
from dagcue.core.time.instant import format_instant
from tests.support.service import EPOCH, on_sqlite
from tests.support.simulation import event, query, rule

DAY = "2027-03-01"
NIGHTLY = {"schedule": {"cron": "0 1 * * *"}, "partition": {"grain": "day", "offset": -1}}


def time(at="10:00", **fields):
    return {"name": "t", "type": "time", "at": at, **fields}


def parsed(*conditions, **fields):
    return parse_rule(rule(*conditions, team="default", **fields), None)


@pytest.mark.parametrize(
    ("zone", "grain", "key", "fields", "expected"),
    [
        ("UTC", "day", DAY, {}, "2027-03-02T10:00:00Z"),
        ("UTC", "day", DAY, {"days": -1}, "2027-03-01T10:00:00Z"),
        ("UTC", "day", DAY, {"shift": -1, "days": 2}, "2027-03-03T10:00:00Z"),
        ("Asia/Shanghai", "month", "2027-02", {"days": 2}, "2027-03-03T02:00:00Z"),
        ("UTC", "hour", "2027-03-01T22", {}, "2027-03-01T10:00:00Z"),
        ("UTC", "hour", "2027-03-01T23", {}, "2027-03-02T10:00:00Z"),
        # Berlin's clocks go forward on 28 March, and back on 31 October.
        ("Europe/Berlin", "day", "2027-03-26", {"days": 1}, "2027-03-28T08:00:00Z"),
        ("Europe/Berlin", "day", "2027-10-29", {"days": 1}, "2027-10-31T09:00:00Z"),
        ("Europe/Berlin", "day", "2027-03-27", {"at": "02:30"}, "2027-03-28T01:00:00Z"),
        ("Europe/Berlin", "day", "2027-10-30", {"at": "02:30"}, "2027-10-31T00:30:00Z"),
        # Santiago skips the midnight that begins 5 September, and repeats the last hour of 3 April.
        ("America/Santiago", "day", "2027-09-04", {"at": "00:00"}, "2027-09-05T04:00:00Z"),
        ("America/Santiago", "day", "2027-04-03", {"at": "00:00"}, "2027-04-04T04:00:00Z"),
    ],
)
def test_days_count_from_the_local_date_on_which_the_partition_ends(zone, grain, key, fields, expected):
    it = parsed(time(**fields), timezone=zone, partition={"grain": grain})
    assert format_instant(it.conditions[0].met_from(it.timeline, it.timeline.parse(key))) == expected


def test_a_tick_partition_goes_by_the_date_of_its_tick():
    it = parsed(time(), schedule={"cron": "0 6 * * *"}, partition={"grain": "tick"})
    tick = next(it.timeline.ticks(EPOCH))
    assert it.conditions[0].met_from(it.timeline, tick.partition) == tick.at.replace(hour=10)


@pytest.mark.parametrize(
    ("grain", "days", "words"),
    [
        ("day", 0, "it is 10:00 1 day after the partition's date"),
        ("day", -1, "it is 10:00 on the partition's date"),
        ("month", -3, "it is 10:00 2 days before the partition's last day"),
        ("hour", 0, "it is 10:00 on the day that the partition ends"),
    ],
)
def test_the_summary_names_the_day(grain, days, words):
    assert f"wait until {words};" in summary(parsed(time(days=days), partition={"grain": grain}))


def test_a_key_a_bad_time_and_a_field_that_would_do_nothing_are_refused():
    assert "a key has none" in str(list(rule_errors(parsed(time(), partition={"grain": "key"}), EPOCH)))
    for field, value in (("at", "25:00"), ("days", 367), ("otherwise", "skip"), ("min", 1)):
        with pytest.raises(Invalid, match=field):
            parsed(time(**{field: value}))


@pytest.mark.parametrize(
    ("fields", "timeout", "words"),
    [
        (NIGHTLY, "9h", None),
        (NIGHTLY, "8h", "up to 9h after its tick, so wait.timeout (8h) runs out first for every decision"),
        ({"schedule": {"cron": "0 * * * *"}, "partition": {"grain": "hour"}}, "8h", "for some decisions"),
        ({}, "8h", "up to 10h after its partition ends"),
    ],
)
def test_a_time_that_comes_after_the_time_out_is_warned_of(fields, timeout, words):
    warnings = list(time_warnings(parsed(time(), wait={"timeout": timeout}, **fields), EPOCH))
    assert [words in each for each in warnings] == ([True] if words else [])


@on_sqlite
def test_no_source_is_read_and_no_check_made_until_the_time_on_the_day_that_clocks_change(simulate):
    sim = simulate(rule(time(), query(), timezone="Europe/Berlin", **NIGHTLY), start="2027-03-27T12:00Z")
    sim.observe("r", "q", 1)
    sim.until("2027-03-28T07:59:59Z")
    waiting = sim.decision("r")
    assert waiting["reason"]["message"] == "t: not until 2027-03-28 10:00 Europe/Berlin"
    seen = [(each["verdict"], each["checked_at"]) for each in waiting["conditions"]]
    assert seen == [("unmet", "2027-03-28T00:00:00Z"), ("pending", None)]
    sim.wait("1s")
    sim.expect("r", state="launched")


@on_sqlite
def test_it_is_exact_in_an_unknown_group_through_an_expression_and_after_a_pause(simulate):
    at = time("15:00:07", days=-1)
    sim = simulate(
        rule({"name": "g", "type": "group", "of": [query(), at]}, name="grouped", dag="a"),
        rule(at | {"optional": True}, event("e", expect="value > 0 or t.met"), name="read", dag="b"),
        rule(at, name="paused", dag="c"),
    )
    names = ("grouped", "read", "paused")
    for name in names:
        sim.run(name, DAY)
    sim.pause("paused", until="1h")
    sim.until(f"{DAY}T15:00:06Z")
    assert {sim.decision(name)["state"] for name in names} == {"waiting"}
    sim.wait("1s")
    assert {sim.decision(name)["state"] for name in names} == {"launched"}


@on_sqlite
def test_dry_runs_backtests_and_causes_go_by_the_time(dagcue):
    def document(timeout):
        return rule(time(), wait={"timeout": timeout}, **NIGHTLY)

    tried = dagcue.post("/v1/dry-run", {"rule": document("9h"), "partition": DAY})
    assert tried["reason"]["message"] == "t: not until 2027-03-02 10:00 UTC"
    for timeout, state in (("9h", "ready"), ("8h", "expired")):
        span = {"rule": document(timeout), "from": "2027-02-27", "to": DAY}
        items = dagcue.post("/v1/backtest", span)["items"]
        assert [each["proposed"] for each in items] == [state, state, "waiting"]
    dagcue.save("r", conditions=[time()])
    opened = dagcue.open(DAY, "r")
    [cause] = dagcue.settle().get(f"/v1/decisions/{opened['id']}/causes")["items"]
    assert (cause["kind"], cause["condition"]) == ("busy", "t")


@on_sqlite
def test_a_time_that_had_come_is_waited_for_again_after_the_clock_is_set_back(dagcue):
    dagcue.save("r", conditions=[time("15:00", days=-1), event("e")])
    dagcue.open(DAY, "r")
    dagcue.jump(f"{DAY}T20:00:00Z").jump(f"{DAY}T12:05:00Z").emit("e", DAY)
    assert dagcue.wait("5m").jump(f"{DAY}T14:59:59Z").decision(DAY, "r")["state"] == "waiting"
    assert dagcue.jump(f"{DAY}T15:00:00Z").decision(DAY, "r")["state"] == "launched"


@on_sqlite
def test_a_forecast_needs_no_history_of_the_time(dagcue, airflow):
    dagcue.save("r", conditions=[event("e"), time()])
    for day in range(1, 6):
        dagcue.emit("e", f"2027-02-0{day}")
    dagcue.settle().clock.advance("10m")
    for run in airflow.runs():
        airflow.set_state("etl", run["dag_run_id"], "success")
    dagcue.jump("30s").emit("e", DAY)
    opened = dagcue.settle().decision(DAY, "r")
    forecast = dagcue.get(f"/v1/decisions/{opened['id']}")["forecast"]
    assert forecast["finish_at"].startswith("2027-03-02T10:10")
    assert forecast["basis"].startswith("A time condition keeps r until 10:00 UTC, and then the run")
