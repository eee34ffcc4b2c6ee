"""A partitioned run is placed by its partition, and not by when it ran."""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from dagcue.core.conditions.dag import Dag, UpstreamRun
from dagcue.core.time.period_table import Period, PeriodTable
from dagcue.core.time.timeline import Timeline

RAN_AT = datetime(2027, 3, 2, 12, tzinfo=UTC)
# This is midnight on 1 March in Taipei.
TAIPEI = datetime(2027, 2, 28, 16, tzinfo=UTC)


@pytest.mark.parametrize(
    ("key", "date", "match", "grain", "placed"),
    [
        ("2027-03-01", None, "ds", "day", "2027-03-01"),
        ("eu|2027-03-01", None, "ds", "day", "2027-03-01"),
        ("2027-03-01T00:00:00", TAIPEI, "ds", "day", "2027-03-01"),
        ("2027-03-01T00:00:00", TAIPEI, "local", "day", "2027-02-28"),
        ("2027-03-01T00:00:00", TAIPEI, "ds", "hour", "2027-02-28T16:00:00Z"),
        ("2027-02", None, "ds", "month", "2027-02"),
        ("eu", None, "ds", "day", "2027-03-02"),
        ("2024", None, "ds", "day", "2027-03-02"),
    ],
)
def test_the_partition_of_a_run(key, date, match, grain, placed):
    run = UpstreamRun("r", "success", None, RAN_AT, RAN_AT, key, date)
    timeline = Timeline(ZoneInfo("America/New_York"), grain)
    assert Dag(name="up", dag="up", match=match).partition_of(run, timeline).key == placed


PERIODS = PeriodTable(
    "retail",
    (
        Period("2027-P01", date(2027, 1, 31)),
        Period("2027-02", date(2027, 3, 1)),
        Period(None, date(2027, 4, 4)),
    ),
)


@pytest.mark.parametrize(
    ("key", "dated", "grain", "placed"),
    [
        ("2027-Q1", None, "quarter", "2027-Q1"),
        ("eu|2026-q3", None, "quarter", "2026-Q3"),
        ("2027-Q1", datetime(2027, 1, 1, tzinfo=UTC), "quarter", "2026-Q4"),
        ("2027-01-15", None, "quarter", "2026-Q4"),
        ("2027", None, "year", "2027"),
        ("2027-Q1", None, "year", "2027"),
        ("2024|2027-05-01", None, "year", "2027"),
        ("eu|2027-p01", None, "period", "2027-P01"),
        ("2027-02", None, "period", "2027-02"),
        ("2027-02-10", None, "period", "2027-P01"),
    ],
)
def test_a_rule_reads_a_key_as_its_own_quarter_year_or_period(key, dated, grain, placed):
    run = UpstreamRun("r", "success", None, RAN_AT, RAN_AT, key, dated)
    own = {"periods": PERIODS} if grain == "period" else {"year_start": 4}
    assert Dag(name="up", dag="up").partition_of(run, Timeline(UTC, grain, **own)).key == placed
