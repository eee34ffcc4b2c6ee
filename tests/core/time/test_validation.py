import pytest

from dagcue.core.time.instant import parse_instant
from dagcue.core.time.summary import summarise
from dagcue.core.time.validation import timeline_errors
from tests.core.time.timelines import NEW_YORK, timeline

NOW = parse_instant("2027-01-01T12:00Z")


@pytest.mark.parametrize(
    "line",
    [
        timeline(),
        timeline(grain="key"),
        timeline("30 2 * * *", zone=NEW_YORK, offset=-1),
        timeline("0 * * * *", "hour", NEW_YORK),
        timeline("* * * * *", "tick", calendar="US", working_day=1),
        timeline("0 9 * * *", "month", calendar="CN", working_day=3),
        timeline("0 9 * * *", calendar="US", on_holiday="next"),
        timeline("0 9 * * mon", offset=-1, calendar="US", on_holiday="next"),
        timeline("0 9 * * fri,sat", "week", calendar="weekdays"),
        timeline("0 9 29 2 *", "year"),
        timeline("0 9 * * *", start="2020-01-01", end="2021-01-01"),
        timeline("0 9 * * *", end="2021-01-01"),
    ],
)
def test_a_sound_timeline_has_no_errors(line):
    assert timeline_errors(line, NOW) == {}


@pytest.mark.parametrize(
    ("line", "field", "advice"),
    [
        (timeline("0 2,14 * * *"), "partition.grain", "Use grain hour"),
        (timeline("*/15 * * * *"), "partition.grain", "Use grain tick"),
        (timeline("0,30 2 * * *", "hour"), "partition.grain", "Use grain tick"),
        (timeline("0 2 * * *", "month"), "partition.grain", "Use grain day"),
        (timeline("0 2 * * mon", "month"), "partition.grain", "Use grain week"),
        (timeline("@monthly", "year"), "partition.grain", "Use grain month"),
        (timeline("0 2 28,29 2 *", "month"), "partition.grain", "2028-02-28 and 2028-02-29"),
        (timeline("0 2 * * fri,sat", "week", calendar="CN", start="2027-01-01"), "partition.grain", "day"),
        (timeline("0 2 * * 1-5", offset=-1, calendar="US", on_holiday="next"), "schedule.on_holiday", "both"),
        (timeline("0 2 * * sun", calendar="weekdays"), "schedule.cron", "never fires"),
        (timeline("0 2 */31 * mon#2"), "schedule.cron", "never fires"),
        (timeline("0 2 1 * *", start="2027-03-02", end="2027-03-30"), "schedule.end", "never fires"),
        (timeline("0 2 * * *", start="2027-03-02", end="2027-03-01"), "schedule.end", "before the start"),
        (timeline(grain="tick"), "partition.grain", "needs a schedule"),
        (timeline("@daily", "key"), "partition.grain", "remove the schedule"),
        (timeline(grain="key", offset=-1), "partition.offset", "remove the offset"),
        (timeline("@daily", offset=10**20), "partition.offset", "-1000 to 1000"),
        (timeline("@yearly", "year", offset=30, start="2190-01-01"), "partition.offset", "1970 to 2200"),
        (timeline(grain="week", week_start=7), "partition.week_start", "monday"),
        (timeline("@daily", on_holiday="next"), "schedule.on_holiday", "needs schedule.calendar"),
        (timeline("@daily", working_day=1), "schedule.working_day", "needs schedule.calendar"),
        (timeline("@daily", calendar="US", working_day=0), "schedule.working_day", "1 to 31"),
        (timeline("@daily", calendar="weekdays", working_day=24), "schedule.working_day", "24 working days"),
        (timeline("0 9 1 * *", calendar="US", working_day=3), "schedule.cron", "write '0 9 * * *'"),
        (
            timeline("@daily", calendar="US", working_day=3, on_holiday="next"),
            "schedule.on_holiday",
            "remove",
        ),
    ],
)
def test_an_error_names_its_field_and_the_fix(line, field, advice):
    errors = timeline_errors(line, NOW)
    assert list(errors) == [field]
    assert advice in errors[field]


@pytest.mark.parametrize(
    ("line", "summary"),
    [
        (timeline(), "For each day (UTC)"),
        (timeline(grain="key"), "For each key"),
        (timeline(offset=-1), "For each day (UTC), an undated event counting for the day before"),
        (timeline(grain="week", week_start=6), "For each week (UTC) (weeks start on Sunday)"),
        (
            timeline("0 2 * * *", zone="Asia/Shanghai", offset=-1),
            "At 02:00 every day (Asia/Shanghai), for the day before",
        ),
        (
            timeline("0 2 * * *", offset=-2, calendar="US"),
            "At 02:00 every day (UTC), on US working days only, for the day 2 working days before",
        ),
        (
            timeline("0 9 * * *", "month", offset=-1, calendar="CN", working_day=3),
            "At 09:00 on the 3rd CN working day of each month (UTC), for the month before",
        ),
        (
            timeline("0 9 * 6,12 *", "month", calendar="US", working_day=-1),
            "At 09:00 on the last US working day of June and December (UTC), for that month",
        ),
        (
            timeline("0 9 * * *", "tick", calendar="US", on_holiday="next", start="2027-03-01"),
            "At 09:00 every day (UTC), moved from a day off to the next US working day, from 2027-03-01, "
            "for the time since the tick before",
        ),
    ],
)
def test_a_timeline_explains_itself(line, summary):
    assert summarise(line) == summary
