"""Rules of grain `period` and fiscal years in the running service. The clock starts on 1 March 2027."""

from dagcue.core.time.instant import parse_instant
from dagcue.testing import Simulation
from tests.core.time.timelines import retail_periods
from tests.support.service import on_sqlite

RETAIL = "/v1/calendars/retail"
PERIOD = {"grain": "period", "calendar": "retail"}
CLOSE = {"schedule": {"cron": "0 6 * * *"}, "partition": PERIOD | {"offset": -1}}


def store(dagcue, count):
    return dagcue.send("PUT", RETAIL, {"periods": retail_periods(count)})


def opened(dagcue, rule="r"):
    return [each["partition"] for each in dagcue.decisions(rule)]


@on_sqlite
def test_a_table_that_runs_out_warns_then_alerts_and_the_rule_catches_up_once_it_is_extended(dagcue):
    assert "no periods after 2027-03-27" in store(dagcue, 2).ok()["warnings"][0]
    late = [{"name": "closed", "from": "partition_end", "after": "2d"}]
    assert "no periods after 2027-03-27" in str(dagcue.save(**CLOSE, deadlines=late)["warnings"])
    dagcue.jump("2027-03-28T06:00:00Z")
    assert opened(dagcue) == ["2027-P02"]
    assert "no further tick" in str(dagcue.get("/v1/rules/r")["warnings"])
    [alert] = [each for each in dagcue.get("/v1/alerts")["items"] if each["kind"] == "blocked"]
    assert "no periods after 2027-03-27" in alert["message"]

    dagcue.jump("2027-05-03T00:00:00Z")
    refused = dagcue.send("POST", "/v1/rules/r/decisions", {"partition": "2027-04-15"})
    assert "no periods after" in refused.errors["partition"]
    store(dagcue, 12).ok()
    dagcue.settle()
    assert opened(dagcue) == ["2027-P02", "2027-P03"]
    rule = dagcue.get("/v1/rules/r")
    assert (rule["next_tick_at"], "periods" in str(rule["warnings"])) == ("2027-05-30T06:00:00Z", False)


def test_a_period_that_has_opened_keeps_its_name_and_dates_and_others_may_change(dagcue):
    store(dagcue, 12).ok()
    dagcue.save(**CLOSE)
    dagcue.open("2027-p02")
    for index, change in ((1, {"name": "Feb"}), (2, {"start": "2027-04-04"})):
        entries = retail_periods(12)
        entries[index] |= change
        assert "r has opened 2027-P02" in dagcue.send("PUT", RETAIL, {"periods": entries}).errors["periods"]
    assert dagcue.get("/v1/rules/r")["next_tick_at"] == "2027-03-28T06:00:00Z"
    assert "would break the rule r" in dagcue.send("PUT", RETAIL, {}).json["detail"]
    entries = retail_periods(12)[1:]
    entries[2]["start"] = "2027-04-25"
    assert dagcue.send("PUT", RETAIL, {"periods": entries}).ok()["periods"] == entries

    dagcue.send("PUT", "/v1/calendars/other", {"periods": retail_periods(12)}).ok()
    moved = dagcue.send("PATCH", "/v1/rules/r", {"partition": {"calendar": "other"}})
    assert "cannot change" in moved.errors["partition.calendar"]


@on_sqlite
def test_the_start_of_the_year_is_fixed_once_a_rule_has_decisions(dagcue):
    dagcue.save(partition={"grain": "year", "year_start": "april"})
    assert dagcue.open("2027-02-01")["partition"] == "2026"
    edit = dagcue.send("PATCH", "/v1/rules/r", {"partition": {"year_start": "july"}})
    assert "cannot change" in edit.errors["partition.year_start"]


@on_sqlite
def test_an_event_that_came_before_its_period_was_listed_counts_once_it_is(dagcue):
    store(dagcue, 1).ok()
    late = [{"name": "closed", "from": "partition_end", "after": "2d"}]
    dagcue.save(partition=PERIOD, conditions=[{"name": "got", "type": "event", "event": "x"}], deadlines=late)
    assert "no periods after" in str(
        dagcue.send("POST", "/v1/dry-run", {"rule": dagcue.get("/v1/rules/r")}).text
    )
    dagcue.emit("x", "2027-p02")
    dagcue.settle()
    assert opened(dagcue) == []
    store(dagcue, 12).ok()
    dagcue.open("2027-03-01")
    dagcue.settle()
    assert dagcue.decision()["state"] == "launched"


@on_sqlite
def test_periods_are_backfilled_by_name_and_reported_by_date(dagcue):
    store(dagcue, 3).ok()
    dagcue.save(**CLOSE)
    dagcue.jump("2027-05-02T06:00:00Z")
    dagcue.post("/v1/backfills", {"rule": "r", "from": "2027-p01", "to": "2027-P03"})
    dagcue.wait("1m")
    assert "2027-P01" in opened(dagcue)
    [row] = dagcue.get("/v1/report", **{"from": "2027-01-01", "to": "2027-12-31"})["items"]
    assert row["due"] >= 2


def test_a_fiscal_quarter_waits_for_each_of_its_periods(tmp_path):
    (tmp_path / "rules.yaml").write_text(
        f"""
calendar: retail
periods: {retail_periods(4)}
---
name: close
schedule: {{cron: "0 6 * * *"}}
partition: {{grain: period, calendar: retail, offset: -1}}
launch: {{dag: close, conf: {{period: "{{{{ partition.key }}}}"}}}}
---
name: quarter
partition: {{grain: quarter, year_start: february}}
conditions: [{{name: closed, type: rule, rule: close}}]
wait: {{timeout: 90d, every: 1d}}
launch: {{dag: quarter}}
"""
    )
    with Simulation.from_files(tmp_path, start=parse_instant("2027-03-01")) as simulation:
        simulation.until("2027-03-28T07:00:00Z")
        simulation.expect("close", "2027-p02", state="launched", conf={"period": "2027-P02"})
        simulation.finish("close", "2027-P02")
        simulation.expect("quarter", "2027-Q1", state="waiting")
        simulation.until("2027-05-02T07:00:00Z")
        simulation.finish("close", "2027-P03")
        simulation.expect("quarter", "2027-Q1", state="launched", runs=1)
