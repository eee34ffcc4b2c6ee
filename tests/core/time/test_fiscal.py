"""Fiscal years, and the periods of a calendar."""

from datetime import date, timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dagcue.core.decisions.run_ids import run_id
from dagcue.core.errors import Invalid
from dagcue.core.rules.calendar_schema import calendar_document, parse_calendar
from dagcue.core.time.alignment import counterpart, may_straddle, needing, span_in
from dagcue.core.time.instant import MICROSECOND, parse_instant
from dagcue.core.time.partition import PartitionError
from dagcue.core.time.summary import summarise
from tests.core.time.test_timeline_properties import CLOCK_CHANGES
from tests.core.time.timelines import NEW_YORK, errors_of, retail_periods, short, ticks, written

seeded = settings(derandomize=True, deadline=None, max_examples=25)

RETAIL = parse_calendar({"name": "retail", "periods": retail_periods(12)})
LONG = parse_calendar({"name": "retail", "periods": retail_periods(72, date(2025, 2, 2))})


def fiscal(grain, year_start="april", cron=None, zone="UTC", **partition):
    return written(cron and {"cron": cron}, zone, grain=grain, year_start=year_start, **partition)


def periods(schedule=None, zone="UTC", stored=RETAIL, **partition):
    return written(schedule, zone, stored=stored, grain="period", calendar="retail", **partition)


def table(*entries):
    return parse_calendar({"name": "retail", "periods": [{"name": n, "start": s} for n, s in entries]})


def span(partition):
    return partition.key, short(partition.start), short(partition.end)


@pytest.mark.parametrize(
    ("grain", "text", "expected"),
    [
        ("year", "2027", ("2027", "2027-04-01T00:00", "2028-04-01T00:00")),
        ("year", "2027-03-31", ("2026", "2026-04-01T00:00", "2027-04-01T00:00")),
        ("year", "2027-Q4", ("2027", "2027-04-01T00:00", "2028-04-01T00:00")),
        ("quarter", "2027-Q1", ("2027-Q1", "2027-04-01T00:00", "2027-07-01T00:00")),
        ("quarter", "q4 2027", ("2027-Q4", "2028-01-01T00:00", "2028-04-01T00:00")),
        ("quarter", "Feb 2028", ("2027-Q4", "2028-01-01T00:00", "2028-04-01T00:00")),
        ("quarter", "2027-W17", ("2027-Q1", "2027-04-01T00:00", "2027-07-01T00:00")),
    ],
)
def test_a_fiscal_key_names_the_year_in_which_its_year_starts(grain, text, expected):
    assert span(fiscal(grain).parse(text)) == expected


@pytest.mark.parametrize(("text", "why"), [("2027", "more than one quarter"), ("1970-02-01", "in 1969")])
def test_a_text_that_is_no_one_fiscal_quarter_is_refused(text, why):
    with pytest.raises(PartitionError, match=why):
        fiscal("quarter").parse(text)


def test_a_fiscal_quarter_closes_across_both_clock_changes():
    line = fiscal("quarter", "february", "0 6 1 2,5,8,11 *", NEW_YORK, offset=-1)
    assert errors_of(line) == {}
    assert summarise(line).endswith("for the quarter before (years start in February)")
    assert ticks(line, "2027-01-01", 2) == [("2027-02-01T11:00", "2026-Q4"), ("2027-05-01T10:00", "2027-Q1")]
    assert span(line.parse("2027-Q4")) == ("2027-Q4", "2027-11-01T04:00", "2028-02-01T05:00")


def test_two_ticks_clash_by_the_fiscal_quarter_and_not_the_calendars():
    assert errors_of(fiscal("quarter", "february", "0 0 1 1,2 *")) == {}
    assert (
        "on 2027-12-01 and 2028-01-01"
        in errors_of(fiscal("quarter", "february", "0 0 1 1,12 *"))["partition.grain"]
    )


@pytest.mark.parametrize(
    ("schedule", "partition", "field", "words"),
    [
        (None, {"grain": "month", "year_start": "april"}, "year_start", "quarter or year"),
        (None, {"grain": "day", "calendar": "retail"}, "calendar", "only with grain: period"),
        (None, {"grain": "period", "calendar": "US"}, "calendar", "no stored calendar"),
        (
            {"cron": "@daily", "calendar": "US"},
            {"grain": "period", "calendar": "x"},
            "calendar",
            "one calendar",
        ),
    ],
)
def test_a_fiscal_field_that_cannot_apply_is_refused(schedule, partition, field, words):
    with pytest.raises(Invalid) as raised:
        written(schedule, **partition)
    assert words in raised.value.errors[f"partition.{field}"][0]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (written({"cron": "@daily", "calendar": "US"}, grain="period"), "calendar that has periods"),
        (periods({"cron": "0 6,18 * * *"}), "more than once for one period (2 times a day)"),
        (periods({"cron": "0 6 * * sun", "calendar": "retail"}), "never fires for a period"),
    ],
)
def test_a_rule_that_could_not_run_each_period_once_is_refused(line, words):
    assert words in " ".join(errors_of(line).values())


@pytest.mark.parametrize(
    ("schedule", "first", "last", "words"),
    [
        ({"cron": "0 6 * * *"}, "2027-02-28T06:00", "2028-01-30T06:00", "only the first time in each period"),
        ({"cron": "0 6 * * tue"}, "2027-03-02T06:00", "2028-02-01T06:00", "those of calendar retail"),
        ({"every": "7d", "start": "2027-01-06"}, "2027-03-03T00:00", "2028-02-02T00:00", "on Wednesday"),
        (
            {"cron": "0 6 * * *", "calendar": "retail"},
            "2027-03-01T06:00",
            "2028-01-31T06:00",
            "working days only",
        ),
        (
            {"cron": "0 6 * * *", "calendar": "retail", "on_holiday": "previous"},
            "2027-02-26T06:00",
            "2028-01-28T06:00",
            "to the previous",
        ),
        (
            {"cron": "0 6 * * *", "calendar": "retail", "working_day": 3},
            "2027-03-03T06:00",
            "2028-02-02T06:00",
            "3rd retail working day of each period",
        ),
    ],
)
def test_every_period_is_closed_once_including_the_last(schedule, first, last, words):
    line = periods(schedule, offset=-1)
    found = ticks(line, "1990-01-01", 20)
    assert [key for _, key in found] == [f"2027-P{n:02}" for n in range(1, 13)]
    assert (found[0][0], found[-1][0], errors_of(line)) == (first, last, {})
    assert [short(line.tick_of(line.parse(key))) for _, key in found] == [at for at, _ in found]
    assert len(list(line.ticks_before(parse_instant("2150-01-01")))) == 12
    assert words in summarise(line)


def test_the_last_working_day_counts_from_the_periods_end():
    line = periods({"cron": "0 18 * * *", "calendar": "retail", "working_day": -1})
    assert ticks(line, "2027-01-01", 2) == [
        ("2027-02-26T18:00", "2027-P01"),
        ("2027-03-26T18:00", "2027-P02"),
    ]


@pytest.mark.parametrize(
    ("zone", "start", "end", "expected"),
    [
        (NEW_YORK, "2027-03-14", "2027-11-07", ("2027-03-14T05:00", "2027-11-07T04:00")),
        ("America/Santiago", "2027-04-04", "2027-09-05", ("2027-04-04T04:00", "2027-09-05T04:00")),
        ("Australia/Lord_Howe", "2027-04-04", "2027-10-03", ("2027-04-03T13:00", "2027-10-02T13:30")),
    ],
)
def test_a_period_runs_from_the_first_local_instant_of_its_first_day(zone, start, end, expected):
    line = periods({"cron": "@daily"}, zone, table(("a", start), (None, end)), offset=-1)
    assert span(line.parse("a"))[1:] == expected
    assert ticks(line, "2027-01-01", 2) == [(expected[1], "a")]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (" fy27  p1 ", "FY27 P1"),
        ("ＦＹ２７ Ｐ１", "FY27 P1"),
        ("第２期", "第2期"),
        ("MA\u0308RZ/27", "März/27"),
        ("2027-02", "2027-02"),
        ("202705", "202705"),
        ("28 February 2027", "第2期"),
        ("2027-02-27T23:59:59Z", "FY27 P1"),
    ],
)
def test_a_period_is_found_by_its_name_as_typed_and_then_by_a_date(text, key):
    names = ("FY27 P1", "第2期", "März/27", "2027-02", 202705, "end")
    stored = table(*zip(names, (each["start"] for each in retail_periods(5)), strict=True))
    assert periods(stored=stored).parse(text).key == key
    assert parse_calendar(calendar_document(stored)) == stored


def test_a_name_that_is_spelled_with_a_joiner_is_found_with_or_without_it():
    name = "سه\u200cماهه"
    line = periods(stored=table((name, "2027-03-21"), (None, "2027-06-22")))
    assert line.parse(name).key == line.parse("سهماهه").key == name


def test_periods_whose_names_clean_up_alike_have_their_own_run_ids():
    assert len({run_id("r", name, 1) for name in ("第一期", "第二期", "P 1", "P_1", "P/1")}) == 5


@pytest.mark.parametrize(
    ("text", "shift", "why"),
    [
        ("2027-P13", 0, "neither a period of calendar retail nor a date"),
        ("2027-03", 0, "more than one period"),
        ("2027-01-30", 0, "no periods before 2027-01-31"),
        ("2028-01-30", 0, "no periods after 2028-01-29"),
        ("2027-P01", -1, "no periods before"),
        ("2027-P12", 1, "no periods after"),
    ],
)
def test_there_is_no_partition_outside_the_table(text, shift, why):
    line = periods()
    with pytest.raises(PartitionError, match=why):
        line.shift(line.parse(text), shift)


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ([("a", "2027-01-01")], "only ends the one before"),
        ([("a", "2027-02-01"), ("b", "2027-02-01")], "in order"),
        ([("a", "2027-01-01"), ("A", "2027-02-01"), ("z", "2027-03-01")], "Two periods"),
        ([(None, "2027-01-01"), ("b", "2027-02-01")], "needs a name"),
        ([("a", "2027-01-01"), ("b", "2072-02-01")], "400 days"),
        ([("a\u200b", "2027-01-01"), ("b", "2027-02-01")], "invisible"),
        ([("a", "2027-01"), ("b", "2027-02-01")], "several days"),
        ([("a", "01/02/2027"), ("b", "2027-03-01")], "ambiguous"),
    ],
)
def test_a_table_that_is_not_one_says_why(entries, words):
    with pytest.raises(Invalid, match=words):
        table(*entries)


def test_a_table_warns_ninety_days_before_it_runs_out():
    assert RETAIL.warnings(date(2027, 10, 31)) == []
    assert "no periods after 2028-01-29" in RETAIL.warnings(date(2027, 11, 1))[0]


def needs(own, key, other):
    """Returns the keys of the partitions of `other` that a partition of `own` waits for."""
    partition = own.parse(key)
    if single := counterpart(other, own, partition):
        return [single.key]
    start, end = span_in(other, own, partition)
    return [each.key for each in other.overlapping(start, end) if each.start >= start]


@pytest.mark.parametrize(
    ("own", "key", "other", "expected"),
    [
        (fiscal("quarter"), "2027-Q1", written(None, grain="quarter"), ["2027-Q2"]),
        (fiscal("quarter"), "2027-Q4", written(None, grain="month"), ["2028-01", "2028-02", "2028-03"]),
        (written(None, grain="month"), "2028-02", fiscal("year"), ["2027"]),
        (fiscal("year"), "2027", written(None, grain="year"), ["2028"]),
        (fiscal("quarter", "february"), "2027-Q1", written(None, grain="quarter"), ["2027-Q2"]),
        (written(None, grain="day"), "2027-02-28", periods(), ["2027-P02"]),
        (periods(), "2027-P01", written(None, grain="month"), ["2027-02"]),
        (periods(), "2027-P03", written(None, grain="month"), ["2027-04", "2027-05"]),
        (fiscal("quarter", "february"), "2027-Q2", periods(), ["2027-P04", "2027-P05", "2027-P06"]),
    ],
)
def test_a_partition_waits_for_those_that_begin_in_it_or_else_the_one_that_holds_it(
    own, key, other, expected
):
    assert needs(own, key, other) == expected


@st.composite
def timelines(draw):
    zone = draw(st.sampled_from(sorted(CLOCK_CHANGES)))
    grain = draw(st.sampled_from(["period", "period", "quarter", "year", "month", "week"]))
    if grain == "period":
        return periods(None, zone, LONG)
    if grain in ("quarter", "year"):
        return fiscal(grain, draw(st.sampled_from(["january", "february", "april", "december"])), None, zone)
    return written(None, zone, grain=grain)


DATES = st.dates(date(2027, 1, 1), date(2027, 12, 31))


@seeded
@given(timelines(), DATES)
def test_fiscal_partitions_tile_time_and_their_keys_read_back(line, day):
    middle = line.of_date(day)
    run = [line.shift(middle, n) for n in range(-2, 3)]
    assert list(line.between(run[0], run[-1])) == run
    assert all(one.end == other.start for one, other in pairwise(run))
    assert day - timedelta(366) < line.first_date(middle) <= day
    for each in run:
        assert (
            line.parse(each.key)
            == line.containing(each.start)
            == line.containing(each.end - MICROSECOND)
            == each
        )


@seeded
@given(st.tuples(timelines(), timelines()).filter(lambda pair: may_straddle(*pair)), DATES)
def test_an_upstream_partition_feeds_exactly_those_that_wait_for_it(pair, day):
    own, other = pair
    upstream = other.of_date(day)
    nearby = own.overlapping(upstream.start - timedelta(40), upstream.end + timedelta(40))
    waiting = [each for each in nearby if upstream.key in needs(own, each.key, other)]
    assert needing(own, other, upstream) == waiting
