from datetime import date, timedelta

import pytest

from dagcue.core.time.calendar import Calendar
from dagcue.core.time.instant import parse_instant
from dagcue.core.time.partition import PartitionError
from tests.core.time.timelines import NEW_YORK, short, ticks, timeline, times


@pytest.mark.parametrize(
    ("zone", "cron", "day", "expected"),
    [
        (NEW_YORK, "30 2 * * *", "2027-03-14", ["2027-03-14T07:00", "2027-03-15T06:30"]),
        (NEW_YORK, "30 1 * * *", "2027-11-07", ["2027-11-07T05:30", "2027-11-08T06:30"]),
        ("America/Havana", "0 0 * * *", "2027-03-14", ["2027-03-14T05:00", "2027-03-15T04:00"]),
        ("America/Havana", "0 0 * * *", "2027-11-07", ["2027-11-07T04:00", "2027-11-08T05:00"]),
        ("America/Nuuk", "30 23 * * *", "2027-03-27", ["2027-03-28T01:00", "2027-03-29T00:30"]),
        ("America/Nuuk", "30 23 * * *", "2027-10-30", ["2027-10-31T00:30", "2027-11-01T01:30"]),
        ("Australia/Lord_Howe", "15 2 * * *", "2027-10-03", ["2027-10-02T15:30", "2027-10-03T15:15"]),
        ("Australia/Lord_Howe", "45 1 * * *", "2027-04-04", ["2027-04-03T14:45", "2027-04-04T15:15"]),
    ],
)
def test_a_daily_time_fires_once_for_its_own_day_when_clocks_change(zone, cron, day, expected):
    line = timeline(cron, zone=zone)
    eve = line.parse(day).start - timedelta(minutes=1)
    following = str(date.fromisoformat(day) + timedelta(1))
    assert ticks(line, eve.isoformat(), 2) == list(zip(expected, [day, following], strict=True))


@pytest.mark.parametrize("cron", ["30 * * * *", "30 0-23 * * *"])
@pytest.mark.parametrize("day", ["2027-03-14", "2027-11-07"])
def test_an_hourly_cron_fires_for_every_real_hour_when_clocks_change(cron, day):
    expected = [(f"{day}T{hour:02}:30", f"{day}T{hour:02}:00:00Z") for hour in range(4, 10)]
    assert ticks(timeline(cron, "hour", NEW_YORK), f"{day}T04:00Z", 6) == expected


def test_chosen_hours_fire_after_the_gap_and_once_in_the_fold():
    line = timeline("*/30 1,2 * * *", "tick", NEW_YORK)
    spring = ["2027-03-14T06:00", "2027-03-14T06:30", "2027-03-14T07:00", "2027-03-15T05:00"]
    autumn = ["2027-11-07T05:00", "2027-11-07T05:30", "2027-11-07T07:00", "2027-11-07T07:30"]
    assert (times(line, "2027-03-14", 4), times(line, "2027-11-07", 4)) == (spring, autumn)


def test_a_time_pushed_out_of_the_gap_does_not_double_an_hour():
    line = timeline("30 2,3 * * *", "hour", NEW_YORK)
    assert times(line, "2027-03-14", 2) == ["2027-03-14T07:30", "2027-03-15T06:30"]


@pytest.mark.parametrize("grain", ["hour", "tick"])
def test_a_time_pushed_past_midnight_does_not_double_the_next_days_first_tick(grain):
    line = timeline("0 0,23 * * *", grain, "America/Nuuk")
    assert times(line, "2027-03-27T12:00Z", 2) == ["2027-03-28T01:00", "2027-03-29T00:00"]


def test_resuming_inside_the_repeated_hour_does_not_go_back():
    assert times(timeline("30 1 * * *", zone=NEW_YORK), "2027-11-07T06:10Z", 1) == ["2027-11-08T06:30"]


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("0 3 * * 0", [3, 10]),
        ("0 3 * * 7", [3, 10]),
        ("0 3 * * sun", [3, 10]),
        ("0 3 * * 1-5", [1, 4, 5, 6, 7, 8, 11]),
        ("0 3 * * fri-sun", [1, 2, 3, 8]),
        ("0 0 13 * 5", [1, 8, 13, 15, 22, 29]),
        ("0 0 */2 * 5", [1, 15, 29]),
        ("0 0 L * *", [31]),
        ("0 0 * * mon#2", [11]),
    ],
)
def test_day_fields_mean_what_they_mean_to_debian_cron(cron, days):
    keys = [key for _, key in ticks(timeline(cron), "2026-12-31T23:00Z", len(days))]
    assert keys == [f"2027-01-{day:02}" for day in days]


def test_the_rarest_cron_is_still_found():
    assert times(timeline("0 0 * 2 mon#5"), "2072-03-01", 1) == ["2112-02-29T00:00"]


def test_a_rule_made_in_the_afternoon_first_fires_tomorrow():
    assert times(timeline("0 6 * * *"), "2027-03-01T15:00Z", 1) == ["2027-03-02T06:00"]


def test_start_and_end_are_inclusive_and_do_not_bind_a_backfill():
    line = timeline("0 6 * * *", start="2027-03-02T06:00Z", end="2027-03-03T06:00Z")
    assert times(line, "2020-01-01", 9) == ["2027-03-02T06:00", "2027-03-03T06:00"]
    assert short(line.previous_tick(parse_instant("2027-03-02T06:00Z"))) == "2027-03-01T06:00"
    assert short(line.tick_of(line.parse("2020-01-01"))) == "2020-01-01T06:00"


def test_without_a_schedule_nothing_ticks():
    line = timeline()
    day = line.parse("2027-03-01")
    assert list(line.ticks(day.start)) == line.scheduled_within(day.start, day.end) == []
    assert line.tick_of(day) is line.previous_tick(day.start) is None


def test_a_holiday_is_no_tick_and_the_offset_counts_working_days():
    line = timeline("0 6 * * *", offset=-1, calendar="US")
    assert ticks(line, "2027-01-15", 2) == [
        ("2027-01-15T06:00", "2027-01-14"),
        ("2027-01-19T06:00", "2027-01-15"),
    ]
    assert line.tick_of(line.parse("2027-01-18")) is None
    assert short(line.tick_of(line.parse("2027-01-15"))) == "2027-01-19T06:00"


def test_a_make_up_saturday_ticks():
    assert times(timeline("0 6 * * *", calendar="CN"), "2026-02-14", 2) == [
        "2026-02-14T06:00",
        "2026-02-24T06:00",
    ]


@pytest.mark.parametrize(
    ("on_holiday", "at", "days"),
    [("next", "2027-01-19T06:00", [16, 17, 18, 19]), ("previous", "2027-01-15T06:00", [15, 16, 17, 18])],
)
def test_ticks_moved_onto_one_instant_all_appear_with_their_own_partitions(on_holiday, at, days):
    line = timeline("0 6 * * *", calendar="US", on_holiday=on_holiday)
    assert ticks(line, at[:10], 4) == [(at, f"2027-01-{day}") for day in days]


def test_a_tick_moved_into_another_year_keeps_its_partition():
    line = timeline("0 6 1 * *", "month", offset=-1, calendar="US", on_holiday="previous")
    assert ticks(line, "2026-12-15", 1) == [("2026-12-31T06:00", "2026-12")]


@pytest.mark.parametrize(
    ("cron", "day", "at"),
    [("30 2 * * sun", "2027-03-14", "2027-03-15T06:30"), ("30 1 * * sun", "2027-11-07", "2027-11-08T06:30")],
)
def test_a_tick_moved_off_a_clock_change_keeps_its_time_of_day(cron, day, at):
    assert ticks(timeline(cron, zone=NEW_YORK, calendar="US", on_holiday="next"), day, 1) == [(at, day)]


def test_a_tick_partition_spans_the_days_that_were_skipped():
    line = timeline("0 6 * * *", "tick", calendar="US")
    assert short(line.parse("2027-01-19T06:00Z").start) == "2027-01-15T06:00"


@pytest.mark.parametrize(
    ("cron", "nth", "expected"),
    [
        ("0 9 * * *", 3, [("2027-01-06T09:00", "2026-12"), ("2027-02-03T09:00", "2027-01")]),
        ("0 9 * * *", -1, [("2027-01-29T09:00", "2026-12"), ("2027-02-26T09:00", "2027-01")]),
        ("0 9 * 1,4 *", 1, [("2027-01-04T09:00", "2026-12"), ("2027-04-01T09:00", "2027-03")]),
        ("0 9 * * *", 23, [("2027-03-31T09:00", "2027-02")]),
    ],
)
def test_working_day_picks_the_day_in_the_crons_months(cron, nth, expected):
    line = timeline(cron, "month", offset=-1, calendar="US", working_day=nth)
    assert ticks(line, "2027-01-01", len(expected)) == expected


def test_every_minute_of_one_working_day():
    line = timeline("* * * * *", "tick", calendar="US", working_day=3)
    assert times(line, "2027-01-06T23:58Z", 2) == ["2027-01-06T23:59", "2027-02-03T00:00"]


def test_searches_end_on_a_calendar_that_is_closed_for_years():
    closed = Calendar("closed", holidays={date(2026, 1, 1) + timedelta(n) for n in range(5000)})
    line = timeline("0 6 * * *", calendar=closed, on_holiday="next", end="2035-01-01")
    assert ticks(line, "2027-01-01", 1) == []
    with pytest.raises(PartitionError, match="no working day within a year"):
        line.shift(line.parse("2030-01-01"), -1)


def test_a_roll_up_sees_only_what_the_schedule_opens():
    week = timeline(grain="week").parse("2027-01-18")
    line = timeline("0 6 * * *", offset=-1, calendar="US", end="2027-01-22T06:00Z")
    keys = [partition.key for partition in line.scheduled_within(week.start, week.end)]
    assert keys == ["2027-01-19", "2027-01-20", "2027-01-21"]


def test_a_roll_up_counts_a_partition_where_it_begins():
    april = timeline(grain="month").parse("2027-04")
    weeks = timeline("0 6 * * mon", "week", offset=-1).scheduled_within(april.start, april.end)
    assert [week.key for week in weeks] == ["2027-04-05", "2027-04-12", "2027-04-19", "2027-04-26"]


def test_a_roll_up_of_a_year_of_minutes_is_refused():
    year = timeline(grain="year").parse("2027")
    with pytest.raises(PartitionError, match="50,000"):
        timeline("* * * * *", "tick").scheduled_within(year.start, year.end)
