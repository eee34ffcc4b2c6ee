"""Which decisions a schedule's ticks open, including after an outage or a pause."""

import pytest

from tests.support.api import standing
from tests.support.service import on_sqlite

HOURLY = {"partition": {"grain": "hour"}}
A = {"name": "a", "type": "event", "event": "a"}


def launched(airflow):
    return [run["dag_run_id"].split("__")[2] for run in airflow.runs()]


def test_a_rule_created_after_its_time_first_runs_tomorrow(dagcue, airflow):
    assert dagcue.save(schedule={"cron": "0 6 * * *"})["next_tick_at"] == "2027-03-02T06:00:00Z"
    dagcue.jump("2027-03-02T05:59:59Z")
    assert dagcue.decisions() == []
    dagcue.wait("2s")
    assert launched(airflow) == ["2027-03-02"]
    assert dagcue.decision()["opened_by"] == "schedule"


def test_an_event_opens_nothing_before_the_tick_but_counts_for_it(dagcue, airflow):
    dagcue.save(schedule={"cron": "0 6 * * *"}, conditions=[A])
    dagcue.jump("2027-03-02T05:00:00Z").emit("a")
    assert dagcue.settle().decisions() == []
    dagcue.jump("2027-03-02T06:00:00Z")
    assert launched(airflow) == ["2027-03-02"]
    dagcue.jump("2027-03-03T06:00:00Z").jump("2027-03-03T07:10:00Z")
    assert dagcue.standing() == "waiting/condition_unmet"
    dagcue.emit("a")
    dagcue.settle()
    assert launched(airflow) == ["2027-03-02", "2027-03-03"]


@pytest.mark.parametrize(("policy", "runs", "skips"), [("all", 10, 0), ("latest", 1, 9), ("none", 0, 10)])
def test_ten_missed_ticks(start, airflow, policy, runs, skips):
    dagcue = start({"max_concurrent": 1})
    dagcue.save(schedule={"cron": "@hourly", "catch_up": policy}, **HOURLY)
    dagcue.jump("2027-03-01T22:30:00Z")
    hours = [f"2027-03-01T{hour}:00:00Z" for hour in range(13, 23)]
    assert launched(airflow) == hours[10 - runs :]
    assert [each["partition"] for each in dagcue.decisions() if standing(each) == "skipped/missed"] == hours[
        :skips
    ]


def test_three_days_of_missed_minutes_give_the_newest_missed_run_and_bounded_records(dagcue, airflow):
    dagcue.save(schedule={"cron": "* * * * *"}, partition={"grain": "tick"})
    dagcue.jump("2027-03-04T12:00:30Z")
    assert sorted(launched(airflow)) == ["2027-03-04T11:59:00Z", "2027-03-04T12:00:00Z"]
    missed = dagcue.decisions(state="skipped")
    assert len(missed) == 101
    assert missed[0]["reason"]["message"].startswith("4,218 ticks from 2027-03-01T12:01:00Z")


def test_replicas_share_a_tick_and_an_edit_through_any_holds_for_all(start, airflow, clock):
    replicas = [start() for _ in range(4)]
    replicas[0].save(schedule={"cron": "0 6 * * *"})
    replicas[1].settle().patch(schedule={"cron": "0 7 * * *"}, launch={"conf": {"edited": True}})
    for instant, expected in (("2027-03-02T06:30:00Z", []), ("2027-03-02T07:00:00Z", [{"edited": True}])):
        clock.set(instant)
        for replica in replicas[::-1]:
            replica.settle()
        assert [run["conf"] for run in airflow.runs()] == expected


def test_moving_the_time_later_does_not_run_the_day_twice(dagcue, airflow):
    dagcue.save(schedule={"cron": "0 13 * * *"})
    dagcue.jump("2027-03-01T13:00:00Z").patch(schedule={"cron": "0 15 * * *"})
    dagcue.jump("2027-03-01T15:00:00Z")
    assert (launched(airflow), len(dagcue.decisions())) == (["2027-03-01"], 1)


def test_start_and_end_bound_the_ticks(dagcue, airflow):
    dagcue.save(schedule={"cron": "0 6 * * *", "start": "2027-03-03", "end": "2027-03-04"})
    dagcue.wait("6d")
    assert launched(airflow) == ["2027-03-03", "2027-03-04"]
    assert dagcue.get("/v1/rules/r")["next_tick_at"] is None


def test_a_pause_stops_ticks_and_catch_up_applies_on_resume_even_after_an_edit(dagcue, airflow):
    dagcue.save(schedule={"cron": "0 6 * * *", "catch_up": "latest"})
    assert dagcue.post("/v1/rules/r/pause")["paused"] is True
    dagcue.wait("3d").patch(description="edited while paused")
    assert dagcue.settle().decisions() == []
    dagcue.post("/v1/rules/r/resume")
    assert [standing(each) for each in dagcue.settle().decisions()] == ["skipped/missed"] * 2 + [
        "launched/run_queued"
    ]
    assert launched(airflow) == ["2027-03-04"]


@on_sqlite
@pytest.mark.parametrize(
    ("cron", "partition", "key", "logical_date"),
    [
        ("0 6 * * mon", {"grain": "week", "offset": -1}, "2027-03-01", "2027-03-01T00:00:00Z"),
        ("0 6 * * mon", {"grain": "week", "week_start": "sunday"}, "2027-03-07", "2027-03-07T00:00:00Z"),
        ("0 6 1 * *", {"grain": "month", "offset": -1}, "2027-03", "2027-03-01T00:00:00Z"),
        ("0 6 1 1,4,7,10 *", {"grain": "quarter", "offset": -1}, "2027-Q1", "2027-01-01T00:00:00Z"),
        ("@yearly", {"grain": "year", "offset": -1}, "2027", "2027-01-01T00:00:00Z"),
        ("5 * * * *", {"grain": "hour", "offset": -1}, "2027-03-01T11:00:00Z", "2027-03-01T11:00:00Z"),
        ("*/15 * * * *", {"grain": "tick"}, "2027-03-01T12:15:00Z", "2027-03-01T12:00:00Z"),
    ],
)
def test_every_grain_has_its_key_and_logical_date(dagcue, airflow, cron, partition, key, logical_date):
    dagcue.jump(dagcue.save(schedule={"cron": cron}, partition=partition)["next_tick_at"])
    [run] = airflow.runs()
    assert (run["dag_run_id"], run["logical_date"]) == (f"dagcue__r__{key}__1", logical_date)


def test_a_holiday_makes_no_decision_and_the_offset_counts_working_days(dagcue, airflow):
    dagcue.clock.set("2027-01-15T12:00:00Z")
    dagcue.save(schedule={"cron": "0 6 * * *", "calendar": "NYSE"}, partition={"offset": -1})
    assert dagcue.jump("2027-01-18T23:00:00Z").decisions() == []
    dagcue.jump("2027-01-19T06:00:00Z")
    assert launched(airflow) == ["2027-01-15"]


def test_a_change_to_a_stored_calendar_moves_the_ticks_of_its_rules(dagcue):
    dagcue.send("PUT", "/v1/calendars/office", {"holidays": ["2027/03/02"]}).ok(201)
    assert (
        dagcue.save(schedule={"cron": "0 6 * * *", "calendar": "office"})["next_tick_at"]
        == "2027-03-03T06:00:00Z"
    )
    calendar = dagcue.get("/v1/calendars/office")
    dagcue.send("PUT", "/v1/calendars/office", calendar | {"holidays": ["2027-03-02", "2027-03-03"]}).ok(200)
    assert dagcue.get("/v1/rules/r")["next_tick_at"] == "2027-03-04T06:00:00Z"
    assert dagcue.send("DELETE", "/v1/calendars/office").status == 409


def test_a_calendar_that_would_break_a_rule_is_refused(dagcue):
    dagcue.send("PUT", "/v1/calendars/office", {}).ok()
    dagcue.save(schedule={"cron": "0 6 * * fri,sat", "calendar": "office"}, partition={"grain": "week"})
    refused = dagcue.send("PUT", "/v1/calendars/office", {"working_days": ["2027-03-06"]})
    assert "would break the rule r" in refused.errors["document"]
    assert dagcue.get("/v1/calendars/office")["working_days"] == []


@on_sqlite
def test_preview_lists_ticks_across_a_change_of_clocks_and_stores_nothing(dagcue):
    rule = {
        "name": "r",
        "timezone": "America/New_York",
        "schedule": {"cron": "30 2 * * *"},
        "launch": {"dag": "etl"},
    }
    preview = dagcue.post("/v1/preview", {"rule": rule, "after": "2027-03-13T00:00:00Z", "count": 3})
    assert preview["ticks"] == [
        {"at": "2027-03-13T07:30:00Z", "partition": "2027-03-13"},
        {"at": "2027-03-14T07:00:00Z", "partition": "2027-03-14"},
        {"at": "2027-03-15T06:30:00Z", "partition": "2027-03-15"},
    ]
    assert preview["summary"].endswith(": launch etl.")
    assert dagcue.get("/v1/rules")["items"] == []
    assert list(dagcue.send("POST", "/v1/preview", {"rule": rule | {"timezone": "Mars"}}).errors) == [
        "rule.timezone"
    ]
