from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dagcue.core.time.duration import MAX_DURATION, format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[("90s", 90), ("15m", 900), ("1h30m", 5400), ("2d", 172_800), ("0s", 0), ("1w", 604_800)],
        *[(" 1H 30 M ", 5400), ("1.5h", 5400), ("2 hours", 7200), ("１５ｍ", 900), ("+5m", 300)],
    ],
)
def test_durations_are_read_as_people_type_them(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("30", "30s for seconds, 30m for minutes"),
        ("", "such as 90s"),
        ("1h30", "such as 90s"),
        ("1,5h", "such as 90s"),
        ("2 months", "unknown unit 'months'"),
        ("5ms", "unknown unit 'ms'"),
        ("1h1h", "twice"),
        ("-5m", "negative"),
        ("3654d", "10 years"),
        ("9" * 50 + "d", "10 years"),
        ("9" * 5000 + "d", "too long"),
    ],
)
def test_a_bad_duration_says_what_to_write(text, advice):
    with pytest.raises(ValueError, match=advice):
        parse_duration(text)


def test_a_minus_applies_to_the_whole_duration():
    assert parse_duration("-1h30m", signed=True) == -timedelta(minutes=90)


@pytest.mark.parametrize("text", ["0s", "10s", "1m30s", "1h", "2d3h", "-30m", "0.25s"])
def test_durations_are_written_in_their_largest_units(text):
    assert format_duration(parse_duration(text, signed=True)) == text


@settings(derandomize=True, deadline=None)
@given(st.timedeltas(-MAX_DURATION, MAX_DURATION))
def test_a_written_duration_reads_back(duration):
    assert parse_duration(format_duration(duration), signed=True) == duration
