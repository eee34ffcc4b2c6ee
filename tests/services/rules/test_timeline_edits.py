"""What becomes of a rule's events when its calendar or its time zone changes."""

import pytest

SUM = {"name": "e", "type": "event", "event": "a", "combine": "sum", "value": "data.n"}


def totals(dagcue):
    return {each["partition"]: each["conditions"][0]["value"] for each in dagcue.settle().decisions()}


def put_holidays(dagcue, *days):
    dagcue.send("PUT", "/v1/calendars/office", {"holidays": list(days)}).ok()


@pytest.fixture
def previous_working_day(dagcue):
    """A rule whose events are for the working day before them, with Wednesday and Thursday open."""
    put_holidays(dagcue)
    schedule = {"cron": "0 6 * * *", "calendar": "office"}
    dagcue.save(schedule=schedule, partition={"offset": -1}, conditions=[SUM | {"min": 1000}])
    dagcue.open("2027-02-24")
    dagcue.open("2027-02-25")
    return dagcue


def test_a_new_holiday_moves_the_events_that_were_placed_by_working_days(previous_working_day):
    dagcue = previous_working_day
    dagcue.emit("a", time="2027-02-26T05:00:00Z", n=10)
    dagcue.emit("a", "2027-02-25", n=1)
    assert totals(dagcue) == {"2027-02-24": 0, "2027-02-25": 11}
    put_holidays(dagcue, "2027-02-25")
    assert totals(dagcue) == {"2027-02-24": 10, "2027-02-25": 1}
    put_holidays(dagcue)
    assert totals(dagcue) == {"2027-02-24": 0, "2027-02-25": 11}


def test_a_sum_stays_unknown_when_only_one_of_its_unreadable_events_moves_away(previous_working_day):
    dagcue = previous_working_day
    dagcue.emit("a", id="z-moves", time="2027-02-26T05:00:00Z")
    dagcue.emit("a", "2027-02-25", id="stays")
    put_holidays(dagcue.settle(), "2027-02-25")
    assert dagcue.settle().message("2027-02-25").startswith("e: event stays: ")
    assert dagcue.message("2027-02-24").startswith("e: event z-moves: ")


def test_an_open_hour_keeps_its_events_and_the_overlap_is_warned_of(dagcue, airflow):
    dagcue.save(partition={"grain": "hour"}, conditions=[SUM | {"min": 3}])
    dagcue.emit("a", time="2027-03-01T11:10:00Z", n=2)
    warnings = dagcue.settle().patch(timezone="Asia/Kolkata")["warnings"]
    assert "both cover 2027-03-01T11:30:00Z to 2027-03-01T12:00:00Z" in warnings[0]
    assert totals(dagcue) == {"2027-03-01T11:00:00Z": 2}
    dagcue.emit("a", time="2027-03-01T11:40:00Z", n=1)
    assert totals(dagcue) == {"2027-03-01T11:00:00Z": 3, "2027-03-01T11:30:00Z": 1}
    assert len(airflow.runs()) == 1
    assert "time zone" not in str(dagcue.jump("4d").get("/v1/rules/r")["warnings"])


def test_an_open_day_keeps_its_hours_and_the_gap_is_warned_of(dagcue):
    dagcue.save(conditions=[SUM | {"min": 1000}])
    dagcue.emit("a", time="2027-03-01T02:00:00Z", n=2)
    rule = dagcue.settle().get("/v1/rules/r") | {"timezone": "America/New_York"}
    for dry_run in (True, False):
        [applied] = dagcue.post("/v1/apply", {"rules": [rule], "dry_run": dry_run})["items"]
        assert "neither covers 2027-03-02T00:00:00Z to 2027-03-02T05:00:00Z" in applied["warnings"][0]
    dagcue.emit("a", "2027-03-01", n=5)
    dagcue.emit("a", time="2027-03-02T06:00:00Z", n=1)
    assert totals(dagcue) == {"2027-03-01": 7, "2027-03-02": 1}


def test_a_change_of_zone_by_whole_hours_needs_no_warning(dagcue):
    dagcue.save(partition={"grain": "hour"}, conditions=[SUM | {"min": 3}])
    dagcue.emit("a", time="2027-03-01T11:10:00Z", n=2)
    assert "time zone" not in str(dagcue.settle().patch(timezone="Asia/Shanghai")["warnings"])
    assert totals(dagcue) == {"2027-03-01T11:00:00Z": 2}
