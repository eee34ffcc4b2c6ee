from datetime import timedelta

import pytest

from dagcue.core.time.catch_up import CatchUp, catch_up
from dagcue.core.time.instant import parse_instant
from tests.core.time.timelines import NEW_YORK, short, timeline


def run(line, due_at, now):
    return catch_up(line, parse_instant(due_at), parse_instant(now))


@pytest.mark.parametrize(("policy", "skips"), [("all", 0), ("latest", 9), ("none", 10)])
def test_ten_missed_hours(policy, skips):
    result = run(timeline("0 * * * *", "hour", catch_up=policy), "2027-03-01T00:00Z", "2027-03-01T09:30Z")
    assert [tick.at.hour for tick in result.missed] == list(range(skips))
    assert [tick.at.hour for tick in result.open] == list(range(skips, 10))
    assert (result.older, short(result.next_at)) == (None, "2027-03-01T10:00")


@pytest.mark.parametrize(
    ("now", "opened", "missed"), [("05:59:59", 0, 0), ("06:00:59", 1, 0), ("06:01", 0, 1)]
)
def test_a_tick_under_a_minute_late_is_not_missed(now, opened, missed):
    result = run(timeline("0 6 * * *", catch_up="none"), "2027-03-01T06:00Z", f"2027-03-01T{now}Z")
    assert (len(result.open), len(result.missed)) == (opened, missed)


def test_a_tick_that_is_on_time_does_not_displace_the_newest_missed_one():
    result = run(timeline("0 6 * * *", catch_up="latest"), "2027-03-01T06:00Z", "2027-03-04T06:00:10Z")
    assert [[tick.at.day for tick in ticks] for ticks in (result.missed, result.open)] == [[1, 2], [3, 4]]


def test_ticks_outside_the_window_are_missed():
    result = run(timeline("0 6 * * *"), "2027-03-01T06:00Z", "2027-03-06T06:00Z")
    assert [tick.at.day for tick in result.missed] == [1, 2]
    assert [tick.at.day for tick in result.open] == [3, 4, 5, 6]


@pytest.mark.parametrize("policy", ["all", "latest"])
def test_the_newest_missed_tick_is_caught_up_however_old(policy):
    result = run(timeline("@monthly", "month", catch_up=policy), "2027-01-01", "2027-02-20")
    assert [tick.partition.key for tick in result.missed] == ["2027-01"]
    assert [tick.partition.key for tick in result.open] == ["2027-02"]


@pytest.mark.parametrize(("now", "minutes"), [("2027-03-04", 3 * 1440), ("2028-03-01", 366 * 1440)])
def test_a_long_outage_of_an_every_minute_rule_leaves_few_records(now, minutes):
    result = run(timeline("* * * * *", "tick", NEW_YORK, catch_up="latest"), "2027-03-01", now)
    assert (len(result.open), len(result.missed)) == (2, 100)
    assert (result.older.count, result.older.exact) == (minutes + 1 - 102, True)
    assert short(result.older.first.at) == "2027-03-01T00:00"
    assert result.older.last.at == result.missed[0].at - timedelta(minutes=1)


def test_after_decades_the_count_is_a_lower_bound():
    older = run(timeline("* * * * *", "tick", catch_up="none"), "1980-01-01", "2027-01-01").older
    assert not older.exact
    assert 1_000_000 < older.count < 47 * 366 * 1440


@pytest.mark.parametrize(
    ("line", "total"),
    [
        (timeline("* * * * *", "tick"), 1440),
        (timeline("* * * * *", "tick", calendar="weekdays", on_holiday="next"), 3 * 1440),
    ],
)
def test_a_backlog_comes_in_pages_that_lose_and_repeat_nothing(line, total):
    due_at, now = parse_instant("2027-03-01"), parse_instant("2027-03-01T23:59:30Z")
    keys = []
    for _ in range(10):
        result = catch_up(line, due_at, now)
        assert len(result.open) <= 500
        keys += [tick.partition.key for tick in result.open]
        due_at = result.next_at
    assert due_at > now
    assert len(keys) == len(set(keys)) == total


def test_nothing_is_owed_past_the_end():
    result = run(timeline("0 6 * * *", end="2027-03-02T06:00Z"), "2027-03-01T06:00Z", "2027-06-01")
    assert [[tick.at.day for tick in ticks] for ticks in (result.missed, result.open)] == [[1], [2]]
    assert result.next_at is None


def test_a_rule_without_a_schedule_owes_nothing():
    assert run(timeline(), "2027-03-01", "2027-06-01") == CatchUp([], [], None, None)
