import subprocess
import sys
from datetime import date, timedelta

import pytest

from dagcue.core.time.calendar import Calendar, CalendarError, builtin_calendar


@pytest.mark.parametrize(
    ("name", "day", "working"),
    [
        ("weekdays", "2027-01-01", True),
        ("Weekdays", "2027-01-02", False),
        ("US", "2027-01-18", False),
        ("US", "2027-12-31", False),  # New Year's Day 2028, observed the year before.
        ("US", "2027-02-12", True),
        ("us-ny", "2027-02-12", False),
        ("US", "2027-03-26", True),
        ("nyse", "2027-03-26", False),
        ("CN", "2026-02-14", True),  # A Saturday, worked to make up for the Spring Festival.
        ("SSE", "2026-02-14", False),
        ("cn", "2026-02-20", False),
        ("CN", "2011-12-31", True),  # Worked for a holiday of the next year.
        ("SA", "2027-01-03", True),
        ("SA", "2027-01-08", False),
    ],
)
def test_builtin_calendars_know_their_working_days(name, day, working):
    assert builtin_calendar(name).is_working(date.fromisoformat(day)) is working


@pytest.mark.parametrize("name", ["", "sales", "US-", "US-XX", "CN-NY", "HolidayBase"])
def test_other_names_are_not_builtin(name):
    assert builtin_calendar(name) is None


def test_own_dates_override_the_published_ones():
    ours = Calendar("ours", "US", working_days={date(2027, 1, 18)}, holidays={date(2027, 1, 19)})
    assert [ours.is_working(date(2027, 1, day)) for day in (17, 18, 19, 20)] == [False, True, False, True]


def test_calendars_are_values_whatever_the_case_of_their_codes():
    assert {Calendar("c", "usa", "us-ny"), Calendar("c", "US", "NY")} == {Calendar("c", "US", "NY")}


@pytest.mark.parametrize(
    ("fields", "field", "advice"),
    [
        ({"country": "Atlantis"}, "country", "such as CN"),
        ({"market": "NYSEE"}, "market", "Did you mean NYSE"),
        ({"country": "US", "market": "NYSE"}, "market", "not both"),
        ({"subdivision": "NY"}, "subdivision", "needs its country"),
        ({"country": "US", "subdivision": "ZZ"}, "subdivision", "NY"),
        ({"holidays": {date(27, 1, 1)}}, "holidays", "1970 to 2200"),
        ({"holidays": {date(2027, 1, 1) + timedelta(n) for n in range(5001)}}, "holidays", "most is 5000"),
        ({"holidays": {date(2027, 1, 1)}, "working_days": {date(2027, 1, 1)}}, "working_days", "both"),
    ],
)
def test_a_bad_calendar_names_its_field(fields, field, advice):
    with pytest.raises(CalendarError, match=advice) as caught:
        Calendar("ours", **fields)
    assert caught.value.field == field


@pytest.mark.parametrize("name", ["CN", "SSE"])
def test_china_warns_before_its_swapped_days_run_out(name):
    assert builtin_calendar(name).warnings(date(2025, 6, 1)) == []
    this_year, next_year = builtin_calendar(name).warnings(date(2060, 11, 1))
    assert "make-up" in this_year
    assert "2061" in next_year


def test_listing_the_swapped_days_ends_the_warning():
    assert Calendar("ours", "CN", working_days={date(2060, 2, 7)}).warnings(date(2060, 1, 1)) == []


def test_a_year_without_any_holiday_data_warns():
    assert builtin_calendar("US").warnings(date(2060, 1, 1)) == []
    assert "no holidays in 2190" in builtin_calendar("US").warnings(date(2190, 1, 1))[0]


def test_the_holidays_package_is_not_loaded_until_needed():
    script = (
        "import sys, dagcue.core.time.catch_up, dagcue.core.time.calendar as c;"
        "c.builtin_calendar('weekdays'); print('holidays' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
