"""Which spellings of a date the date functions accept, and what each one means."""

import pytest

from dagcue.core.expressions.evaluate import ExpressionError, compile_expression


def read_date(value):
    return compile_expression("add_days(value, 0)").evaluate({"value": value})


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("2027-03-01", "2027-03-01"),
        ("2027/3/1", "2027-03-01"),
        ("20270301", "2027-03-01"),
        (20270301, "2027-03-01"),
        ("2027-03", "2027-03-01"),
        ("2027/3", "2027-03-01"),
        pytest.param(" 2027-03-01" + " " * 200, "2027-03-01", id="padded"),
        ("2027-03-01 05", "2027-03-01T05:00:00"),
        ("2027-03-01t05:00z", "2027-03-01T05:00:00Z"),
        ("2027/3/1 05:00:00 UTC", "2027-03-01T05:00:00Z"),
        ("2027-03-01T0500+08", "2027-03-01T05:00:00+08:00"),
        ("20270301T050000-00:00", "2027-03-01T05:00:00Z"),
        ("2027-03-01T05:00:00,123456789012+0530", "2027-03-01T05:00:00.123456+05:30"),
        ("1971-03-01T00:00:00-00:44:30", "1971-03-01T00:00:00-00:44:30"),
    ],
)
def test_a_date_keeps_its_time_and_offset(value, expected):
    assert read_date(value) == expected


@pytest.mark.parametrize("value", ["0001-01-01", "1900-01-01", "9999-12-31T23:59:59Z"])
def test_a_year_that_no_partition_can_have_is_accepted(value):
    assert read_date(value) == value


@pytest.mark.parametrize("value", ["2027.03.01", "2027_03_01", "2027年3月1日", "2027-Mar-01"])
def test_a_day_with_the_year_first_is_spelled_as_for_a_partition(value):
    assert read_date(value) == "2027-03-01"


@pytest.mark.parametrize(
    "value",
    [
        *("13/01/2027", "1 March 2027", "27-03-01"),
        *("2027", "2027-Q1", "2027-W09"),
        *(202703, 1801011200, "20270301050000", 2027.03, "2027.03", True),
        *("2027-02-29", "0000-01-01", "2027-03T05:00", "2027-03-01T25:00", "2027-03-01T", ""),
    ],
)
def test_anything_but_a_real_date_with_the_year_first_is_refused(value):
    with pytest.raises(ExpressionError, match="year first"):
        read_date(value)
