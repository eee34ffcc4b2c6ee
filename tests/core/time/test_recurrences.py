"""Intervals, lists of crons, and the letters H, L and W."""

from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, takewhile

import pytest
from croniter import croniter
from hypothesis import given, settings
from hypothesis import strategies as st

from dagcue.core.errors import Invalid
from dagcue.core.rules.run_settings import logical_date
from dagcue.core.time.catch_up import catch_up
from dagcue.core.time.instant import MICROSECOND, parse_instant
from dagcue.core.time.summary import summarise
from tests.core.time.test_timeline_properties import CLOCK_CHANGES
from tests.core.time.timelines import NEW_YORK, errors_of, short, ticks, times, written

seeded = settings(derandomize=True, deadline=None, max_examples=25)

LORD_HOWE, SANTIAGO = "Australia/Lord_Howe", "America/Santiago"


def every(length, start, zone="UTC", grain="tick", **schedule):
    return written({"every": length, "start": start, **schedule}, zone, grain=grain)


def crons(cron, zone="UTC", name="r", grain="tick", **schedule):
    return written({"cron": cron, **schedule}, zone, name, grain=grain)


def local_times(line, after, count):
    found = islice(line.ticks(parse_instant(after)), count)
    return ", ".join(f"{tick.at.astimezone(line.zone):%m-%d %H:%M}" for tick in found)


@pytest.mark.parametrize(
    ("zone", "length", "start", "expected"),
    [
        (NEW_YORK, "14d", "2027-03-01 06:00", "03-01 06:00, 03-15 06:00, 03-29 06:00"),
        (NEW_YORK, "2w", "2027-11-01 06:00", "11-01 06:00, 11-15 06:00, 11-29 06:00"),
        (NEW_YORK, "24h", "2027-03-13T11:00:00Z", "03-13 06:00, 03-14 06:00, 03-15 06:00"),
        (NEW_YORK, "7d", "2027-03-14 02:30", "03-14 03:00, 03-21 02:30, 03-28 02:30"),
        (NEW_YORK, "1d", "2027-11-06 01:30", "11-06 01:30, 11-07 01:30, 11-08 01:30"),
        (SANTIAGO, "2d", "2027-09-05", "09-05 01:00, 09-07 00:00, 09-09 00:00"),
        (SANTIAGO, "1d", "2027-04-02 23:30", "04-02 23:30, 04-03 23:30, 04-04 23:30"),
        (LORD_HOWE, "3d", "2027-09-30 02:15", "09-30 02:15, 10-03 02:30, 10-06 02:15"),
        (NEW_YORK, "36h", "2027-03-13", "03-13 00:00, 03-14 13:00, 03-16 01:00"),
        (NEW_YORK, "36h", "2027-11-06", "11-06 00:00, 11-07 11:00, 11-08 23:00"),
        (NEW_YORK, "90m", "2027-03-14", "03-14 00:00, 03-14 01:30, 03-14 04:00"),
        (NEW_YORK, "90m", "2027-11-07", "11-07 00:00, 11-07 01:30, 11-07 02:00"),
        (LORD_HOWE, "1h", "2027-10-03 00:10", "10-03 00:10, 10-03 01:10, 10-03 02:40"),
        (LORD_HOWE, "1h", "2027-04-04 00:10", "04-04 00:10, 04-04 01:10, 04-04 01:40"),
        (SANTIAGO, "45m", "2027-09-04 23:00", "09-04 23:00, 09-04 23:45, 09-05 01:30"),
    ],
)
def test_whole_days_keep_the_local_time_and_other_intervals_count_elapsed_time(zone, length, start, expected):
    assert local_times(every(length, start, zone), "2027-01-01", 3) == expected


def test_the_first_tick_of_an_interval_covers_the_interval_before_it():
    line = every("36h", "2027-03-02")
    tick = next(line.ticks(parse_instant("2027-01-01")))
    assert (short(tick.partition.start), tick.partition.key) == ("2027-02-28T12:00", "2027-03-02T00:00:00Z")
    assert logical_date("tick", line, tick.partition, None) == tick.at
    assert logical_date("previous_tick", line, tick.partition, None) == tick.partition.start


def test_an_interval_follows_its_calendar_and_its_end_without_drifting():
    skipping = every("3d", "2027-03-01", grain="day", calendar="weekdays", end="2027-03-16")
    assert [key[-2:] for _, key in ticks(skipping, "2027-01-01", 9)] == ["01", "04", "10", "16"]
    moving = every("3d", "2027-03-01", grain="day", calendar="weekdays", on_holiday="next")
    assert ticks(moving, "2027-03-05", 2) == [
        ("2027-03-08T00:00", "2027-03-07"),
        ("2027-03-10T00:00", "2027-03-10"),
    ]


def test_an_interval_catches_up_and_counts_what_is_too_old():
    line = every("90m", "2027-01-01", catch_up="all", catch_up_window="4h")
    due = catch_up(line, parse_instant("2027-01-01"), parse_instant("2027-01-31T00:30"))
    assert [short(each.at)[-5:] for each in due.open] == ["21:00", "22:30", "00:00"]
    assert len(due.open) + len(due.missed) + due.older.count == 30 * 16 + 1


@pytest.mark.parametrize(
    ("schedule", "field", "words"),
    [
        ({"every": "2d"}, "start", "counts from start"),
        ({"every": "59s", "start": "2027-03-01"}, "every", "at least 1m"),
        ({"every": "90.5s", "start": "2027-03-01"}, "every", "whole number of seconds"),
        ({"every": "2d", "cron": "@daily", "start": "2027-03-01"}, "every", "not both"),
        ({"start": "2027-03-01"}, "cron", "or every"),
        ({"cron": []}, "cron", "1 to 24 items"),
        ({"cron": ["@daily", "61 * * * *"]}, "cron.1", "not a valid minute"),
        ({"cron": "H(30-10) * * * *"}, "cron", "run upwards"),
        ({"cron": "0 0 H(20-31) * *"}, "cron", "within 1 to 28"),
        ({"cron": "H(0-9)/15 * * * *"}, "cron", "from 1 to 10"),
        ({"cron": "H(0-60) * * * *"}, "cron", "not a valid minute"),
        ({"cron": "0 0 1W,15W * *"}, "cron", "single day"),
        ({"cron": "0 0 32W * *"}, "cron", "day of month"),
        ({"cron": "0 0 * * 1,L5"}, "cron", "list of crons"),
        ({"cron": "0 0 * * L8"}, "cron", "day of week"),
    ],
)
def test_a_schedule_that_cannot_be_read_says_what_to_write(schedule, field, words):
    with pytest.raises(Invalid) as raised:
        written(schedule)
    assert words in raised.value.errors[f"schedule.{field}"][0]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (
            every("90m", "2027-03-01", grain="day"),
            "(every 1h30m), but a partition runs only once. Use grain tick",
        ),
        (every("1h", "2027-03-01", grain="day"), "Use grain hour"),
        (every("59m", "2027-03-01", grain="hour"), "for one hour"),
        (every("24h30m", "2027-03-01", NEW_YORK, "day"), "for one day"),
        (every("30d", "2027-03-01", grain="month"), "on 2027-03-01 and 2027-03-31"),
        (every("7d", "2027-03-07", grain="week", calendar="weekdays"), "never fires"),
        (every("1d", "2027-03-01", calendar="US", working_day=3), "needs a cron"),
        (crons(["0 2 * * *", "0 3 29 2 *"], grain="day"), "2 times a day on 2028-02-29"),
        (crons(["0 * * * *", "30 9 * * mon"], grain="hour"), "2 times an hour on 2027-03-01"),
        (crons(["0 0 1 * *", "0 0 L * *"], grain="month"), "for one month"),
        (crons(["0 9 * 1 *", "H 9 2 7 *"], calendar="US", working_day=3), "write 'H 9 * 7 *'"),
    ],
)
def test_a_schedule_that_fires_twice_for_a_partition_or_never_is_refused(line, words):
    assert words in " ".join(errors_of(line).values())


@pytest.mark.parametrize(
    ("line", "summary"),
    [
        (every("36h", "2027-03-01", grain="day"), "Every 1d12h (UTC), from 2027-03-01, for that day"),
        (every("24h30m", "2027-03-01", grain="day"), "Every 1d30m (UTC)"),
        (every("3d", "2027-03-01 06:00", grain="day"), "At 06:00 every 3 days (UTC), from 2027-03-01 06:00"),
        (every("14d", "2027-03-05", grain="week"), "At 00:00 on Friday every 2 weeks (UTC)"),
        (crons(["0 2 * * 1-5", "30 9 * * sat"], grain="day"), "Friday, and at 09:30 on Saturday (UTC)"),
        (crons(["0 2 * * *", "0 2 * * mon"], grain="day"), "At 02:00 every day, and at 02:00 on Monday"),
        (crons("H H * * *", grain="day"), "At 14:44 every day (UTC)"),
        (crons("0 9 15W * *", grain="month"), "At 09:00 on the weekday nearest day 15 of the month (UTC)"),
        (crons("0 9 * * L5", grain="month"), "At 09:00 on the last Friday of the month (UTC)"),
    ],
)
def test_each_kind_of_schedule_has_its_sentence(line, summary):
    assert errors_of(line) == {}
    assert summary in summarise(line)


def test_crons_that_a_clock_change_brings_together_fire_once():
    line = crons(["30 1 * * *", "30 2 * * *", "0 3 * * sun"], NEW_YORK)
    assert local_times(line, "2027-03-14", 3) == "03-14 01:30, 03-14 03:00, 03-15 01:30"
    assert times(line, "2027-11-07", 3) == ["2027-11-07T05:30", "2027-11-07T07:30", "2027-11-07T08:00"]


@pytest.mark.parametrize(
    ("name", "cron", "resolved"),
    [
        ("r", "H H * * *", "44 14 * * *"),
        ("daily-cleaning", "H H H H H", "19 12 12 9 2"),
        ("daily-cleaning", "h(0-15) H(2-4) * * H(mon-fri)", "15 2 * * 4"),
        ("daily-cleaning", "H/15 H/6 * * thu", "4-59/15 0-23/6 * * THU"),
        ("daily-cleaning", "H(0-29)/10 * * * *", "9-29/10 * * * *"),
    ],
)
def test_h_has_the_same_value_in_every_process_and_release(name, cron, resolved):
    assert crons(cron, name=name).schedule.cron == resolved


def test_h_spreads_rules_over_its_range_and_picks_days_that_every_month_has():
    fields = [crons("H(0-15) 0 H * *", name=f"r{n}").schedule.cron.split() for n in range(200)]
    assert {int(each[0]) for each in fields} == set(range(16))
    assert {int(each[2]) for each in fields} == set(range(1, 29))


@pytest.mark.parametrize("cron", ["0 0 31 H *", "0 0 30 H(1-3) *", "0 0 31 H/12 *"])
def test_h_may_not_pick_a_month_that_lacks_the_day_whatever_the_name(cron):
    with pytest.raises(Invalid, match="H can pick a month without that day"):
        crons(cron)


def test_h_may_pick_among_months_that_have_the_day_and_a_lone_step_is_a_value():
    assert {crons("0 0 31 H(7-8) *", name=f"r{n}").schedule.cron for n in range(20)} == {
        "0 0 31 7 *",
        "0 0 31 8 *",
    }
    assert crons("H/60 * * * *").schedule.cron == crons("H * * * *").schedule.cron


def test_a_cron_pasted_with_its_jenkins_comment_is_told_to_drop_it():
    with pytest.raises(Invalid, match=r"Leave out the comment: cron: .H 2 \* \* \*."):
        crons("# nightly\nH 2 * * *")


def test_the_letter_after_the_weekday_keeps_its_meaning():
    assert times(crons("0 0 26 * 5L"), "2027-04-01", 2) == ["2027-04-26T00:00", "2027-04-30T00:00"]
    assert times(crons("0 0 26 * L5"), "2027-04-01", 1) == ["2027-11-26T00:00"]


@seeded
@given(
    st.tuples(st.integers(1, 31).map("{}W".format) | st.just("w15"), st.sampled_from(["*", "mon", "1-3"]))
    | st.tuples(st.sampled_from(["*", "20-27", "*/2"]), st.integers(0, 7).map("L{}".format))
    | st.sampled_from([("*", "L5,1#2"), ("31W", "L5"), ("L", "l1,l2")]),
    st.sampled_from(["*", "2,5,8"]),
    st.integers(0, 3000),
)
def test_l_and_w_fire_when_they_do_in_airflow(days, months, later):
    cron, after = f"30 9 {days[0]} {months} {days[1]}", datetime(2027, 1, 1, tzinfo=UTC) + timedelta(later)
    theirs = croniter(cron, after)
    assert [tick.at for tick in islice(crons(cron).ticks(after), 8)] == [
        theirs.get_next(datetime) for _ in range(8)
    ]


@st.composite
def near_clock_changes(draw):
    zone = draw(st.sampled_from(sorted(CLOCK_CHANGES)))
    change = parse_instant(draw(st.sampled_from(CLOCK_CHANGES[zone])))
    return zone, change - timedelta(minutes=draw(st.integers(0, 180) | st.integers(0, 5000)))


@seeded
@given(near_clock_changes(), st.integers(60, 7200) | st.integers(60, 400_000).filter(lambda n: n % 86_400))
def test_elapsed_intervals_are_even_in_both_directions(place, seconds):
    zone, start = place
    line, length = every(f"{seconds}s", start.isoformat(), zone), timedelta(seconds=seconds)
    found = list(islice(line.ticks(start - timedelta(days=9)), 40))
    assert [tick.at for tick in found] == [start + n * length for n in range(40)]
    assert list(line.ticks_before(found[-1].at + MICROSECOND)) == found[::-1]
    assert all(tick.partition.start == tick.at - length for tick in found)
    assert all(line.tick_of(line.parse(tick.partition.key)) == tick.at for tick in found)
    assert line.firings.count(start, found[-1].at) == (39, True)


@seeded
@given(near_clock_changes(), st.integers(1, 20))
def test_whole_days_open_evenly_spaced_dates_once_each(place, days):
    zone, start = place
    line = every(f"{days}d", start.isoformat(), zone, "day")
    found = list(islice(line.ticks(start - timedelta(days=9)), 12))
    assert {line.first_date(b.partition) - line.first_date(a.partition) for a, b in pairwise(found)} == {
        timedelta(days)
    }
    assert all(line.tick_of(tick.partition) == tick.at for tick in found)


@seeded
@given(
    near_clock_changes(),
    st.lists(
        st.sampled_from(
            ["0 * * * *", "30 2 * * *", "0 0,3 * * sun", "30 23 * * sat", "H H * * *", "45 1 * * *"]
        ),
        min_size=2,
        max_size=4,
    ),
)
def test_a_list_fires_whenever_any_of_its_crons_does(place, several):
    zone, start = place

    def fires(cron):
        found = (tick.at for tick in crons(cron, zone).ticks(start))
        return list(takewhile(lambda at: at < start + timedelta(days=5), found))

    assert fires(several) == sorted({at for cron in several for at in fires(cron)})
