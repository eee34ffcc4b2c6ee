from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import pytest

from dagcue.core.time.instant import TimeError, format_instant, next_local_time, parse_instant, parse_zone

NEW_YORK = ZoneInfo("America/New_York")


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-01T05:00:00Z",
        "2027-03-01t05:00:00z",
        "2027-03-01 05:00",
        "2027-03-01T05",
        "2027-03-01 05:00:00 UTC",
        "2027-03-01T13:00:00+08:00",
        "2027-03-01 13:00:00 +0800",
        "2027-03-01 13:00:00+08",
        "2027-02-28T23:30:00.000-05:30",
        "2027/3/1 13:00 GMT+8",
        "20270301T050000Z",
        "20270301050000",
        "Mon, 01 Mar 2027 05:00:00 GMT",
        "March 1, 2027 5:00 AM",
        "2027年3月1日 05:00",
        "\ufeff２０２７－０３－０１ ０５：００\r\n",
    ],
)
def test_everyday_timestamps_name_the_same_instant(text):
    instant = parse_instant(text)
    assert instant == datetime(2027, 3, 1, 5, tzinfo=UTC)
    assert instant.tzinfo is UTC


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-03-01", "2027-03-01T05:00:00Z"),
        ("2027-03-01 12:00 am", "2027-03-01T05:00:00Z"),
        ("2027-03-01T00:00:00Z", "2027-03-01T00:00:00Z"),
        ("2027-03-14 02:30:15.5", "2027-03-14T07:00:00Z"),
        ("2027-11-07 01:30", "2027-11-07T05:30:00Z"),
        ("2027-03-01T23:59:59.999999999Z", "2027-03-01T23:59:59.999999Z"),
        ("2016-12-31T23:59:60Z", "2016-12-31T23:59:59.999999Z"),
    ],
)
def test_the_zone_fills_in_for_an_offset_and_nothing_rounds_into_the_next_day(text, expected):
    assert format_instant(parse_instant(text, NEW_YORK)) == expected


def test_a_date_as_an_inclusive_end_lasts_all_day():
    assert format_instant(parse_instant("2027-03-31", end_of_day=True)) == "2027-03-31T23:59:59.999999Z"
    assert format_instant(parse_instant("2027-03-31 06:00", end_of_day=True)) == "2027-03-31T06:00:00Z"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("yesterday", "like 2027-03-01"),
        ("", "like 2027-03-01"),
        ("2027-03-01 05:00 CST", "like 2027-03-01"),
        ("2027-02-30", "not a real date"),
        ("2027-03-01T25:00", "not a real date"),
        ("2027-03-01T05:00+99:00", "under 24 hours"),
        ("2027-03", "several days"),
        ("0001-01-01T00:00:00+14:00", "1970 to 2200"),
        ("9999-12-31T23:59:59-12:00", "1970 to 2200"),
        ("1970-01-01T00:00:00+01:00", "1970 to 2200"),
        ("2" * 100_000, "too long"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_timestamp_says_why(text, advice):
    with pytest.raises(TimeError, match=advice):
        parse_instant(text)


def test_zone_names_forgive_case_and_spaces():
    assert parse_zone(" america/new york ") is NEW_YORK
    assert parse_zone("utc").key == "UTC"


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("Asia/Shangai", "Did you mean Asia/Shanghai"),
        ("Asia/Beijing", "Did you mean Asia/Shanghai"),
        ("London", "Did you mean Europe/London"),
        ("GMT+8", "region and city"),
        *[(name, "not a time zone") for name in ("localtime", "../UTC", "/UTC", "Asia", "", "UTC\0")],
    ],
)
def test_an_unknown_zone_is_refused_with_advice(name, advice):
    with pytest.raises(TimeError, match=advice):
        parse_zone(name)


@pytest.mark.parametrize(
    ("after", "at", "expected"),
    [
        ("2027-03-01T07:00:00Z", time(9), "2027-03-01T14:00:00Z"),
        ("2027-03-01T14:00:00Z", time(9), "2027-03-02T14:00:00Z"),
        ("2027-03-14T05:00:00Z", time(2, 30), "2027-03-14T07:00:00Z"),
        ("2027-11-07T04:00:00Z", time(1, 30), "2027-11-07T05:30:00Z"),
        ("2027-11-07T06:10:00Z", time(1, 30), "2027-11-08T06:30:00Z"),
    ],
)
def test_the_next_local_time_comes_once_a_day_through_dst(after, at, expected):
    assert format_instant(next_local_time(parse_instant(after), at, NEW_YORK)) == expected
