"""The pages that explain one decision and one rule."""

import pytest

from tests.console.pages import visit
from tests.support.service import on_sqlite

pytestmark = on_sqlite

EVENT = {"name": "loaded", "type": "event", "event": "orders.loaded"}
ACTS = {"Approve", "Retry", "Force the launch", "Cancel it"}


def test_it_shows_what_was_seen_against_what_was_wanted_in_the_rules_zone(
    dagcue, console, warehouse, counting
):
    dagcue.save(timezone="Asia/Shanghai", **counting | {"conditions": [EVENT, *counting["conditions"]]})
    warehouse.load("2027-02-28", 99)
    dagcue.emit("orders.loaded", "2027-02-28", id="load-1", files=3)
    text = console.get(f"/decisions/{dagcue.settle().decision()['id']}").text
    assert "Waiting for its conditions" in text
    assert "Wanted The number of rows in orders is at least 100 Seen 99, needs at least 100" in text
    assert "Since Mon 1 Mar, 20:00 Asia/Shanghai . Next check in 59s. Its time runs out in 23h" in text
    assert 'orders.loadedload-1 Mon 1 Mar, 20:00:00 { "files": 3 }' in text


def test_a_past_decision_is_told_by_the_version_that_judged_it(dagcue, console, warehouse, counting):
    dagcue.save(**counting)
    warehouse.load("2027-02-28", 150)
    dagcue.open("2027-02-28")
    run = dagcue.settle().decision()["run"]
    dagcue.send("PATCH", "/v1/rules/r/params", {"least": 200}).ok()
    page = console.get("/decisions/1")
    assert "is at least 100 Seen 150" in page.text
    assert page.all("a", href=run["url"])


def test_only_the_acts_that_would_work_are_offered_and_they_do(dagcue, console, airflow):
    dagcue.save(conditions=[EVENT, {"name": "ok", "type": "approval"}])
    dagcue.open("2027-02-28")
    dagcue.settle()
    assert visit(dagcue.member("viewer")).get("/decisions/1").buttons & ACTS == set()
    analysts = visit(dagcue.member("analyst")).get("/decisions/1")
    assert analysts.buttons & ACTS == {"Approve"}
    assert "Approved by analyst" in analysts.press("Approve").text

    waiting = console.get("/decisions/1")
    assert waiting.buttons & ACTS == {"Force the launch", "Cancel it"}
    cancelled = waiting.press("Cancel it")
    assert cancelled.buttons & ACTS == {"Retry", "Force the launch"}
    assert [cancelled.press("Retry").path for _ in range(2)] == ["/decisions/2"] * 2
    assert console.get("/decisions/1").buttons & ACTS == set()
    assert "Went on without loaded" in console.get("/decisions/2").press("Force the launch").text
    dagcue.settle()
    assert [run["dag_run_id"] for run in airflow.runs()] == ["dagcue__r__2027-02-28__2"]


def test_an_act_that_has_been_overtaken_says_so(dagcue, console):
    dagcue.save(conditions=[{"name": "ok", "type": "approval"}])
    opened = dagcue.open("2027-02-28")
    page = console.get("/decisions/1")
    dagcue.act(opened, "cancel").ok()
    refused = page.press("Approve")
    assert (refused.status, "Only a waiting decision can be approved" in refused.text) == (409, True)


def test_the_decision_of_a_deleted_rule_can_still_be_read(dagcue, console):
    dagcue.save(conditions=[EVENT])
    dagcue.open("2027-02-28")
    assert "Deleted r." in console.get("/rules/r").press("Delete the rule").text
    page = console.get("/decisions/1")
    assert ("Cancelled when its rule was deleted" in page.text, page.buttons & ACTS) == (True, set())


def test_events_that_the_team_may_no_longer_read_are_left_out(start, teams):
    dagcue = start(teams=teams)
    dagcue.save(team="sales", conditions=[EVENT])
    dagcue.emit("orders.loaded", "2027-02-28", margin="confidential")
    dagcue.settle().patch(team="finance", conditions=None, launch={"dag": "fin"})
    assert "confidential" in visit(dagcue).get("/decisions/1").text
    assert "confidential" not in visit(dagcue.member("viewer", "finance")).get("/decisions/1").text


def test_a_rule_shows_its_sentence_and_its_ticks_in_its_own_zone(dagcue, console):
    saved = dagcue.save(
        timezone="America/New_York", schedule={"cron": "30 2 * * 0"}, partition={"offset": -1}
    )
    text = console.get("/rules/r").text
    assert saved["summary"] in text
    assert (
        "In America/New_York For partition Sun 7 Mar, 02:30 2027-03-06 Sun 14 Mar, 03:00 2027-03-13" in text
    )


def test_the_chart_is_to_scale_and_never_draws_unknown_as_zero(dagcue, console, warehouse, counting):
    dagcue.save(**counting)
    for day, rows in (("2027-02-26", 200), ("2027-02-27", 50)):
        warehouse.load(day, rows)
        dagcue.open(day)
    dagcue.settle()
    warehouse.down()
    dagcue.open("2027-02-28")
    dagcue.settle()
    page = console.get("/rules/r")
    assert [(bar["class"], float(bar["height"])) for bar in page.all("rect")] == [
        ("met", 130),
        ("unmet", 32.5),
    ]
    assert {line["y1"] for line in page.all("line", **{"class": "bound"})} == {"65.0"}
    assert ">?</text>" in page.html


@pytest.mark.parametrize(
    "values", [(0, 0), (-5, 2.5), (1e-9, 3e-9), (1e99, -1e300), ("text", True), (5e-324, 0)]
)
def test_any_values_can_be_charted(dagcue, console, values):
    dagcue.save(conditions=[EVENT | {"combine": "latest", "value": "data.n", "expect": "value == 7"}])
    for day, value in enumerate(values, 1):
        dagcue.emit("orders.loaded", f"2027-02-0{day}", n=value)
    dagcue.settle()
    bars = console.get("/rules/r").all("rect")
    assert len(bars) == sum(type(each) in (int, float) and abs(each) < 1e100 for each in values)
    assert all(-1 <= float(bar["y"]) <= float(bar["y"]) + float(bar["height"]) <= 131 for bar in bars)


def test_a_rule_shows_what_it_waits_on_and_what_waits_on_it(dagcue, console):
    dagcue.save("first", conditions=[EVENT])
    dagcue.save("by-rule", "other", conditions=[{"name": "up", "type": "rule", "rule": "first"}])
    dagcue.save("by-dag", "other", conditions=[{"name": "up", "type": "dag", "dag": "etl", "task": "work"}])
    dagcue.save("apart", "other", conditions=[{"name": "up", "type": "dag", "dag": "etl_2"}])
    told = "Waits on event orders.loaded Launches DAG etl Waited on by rule by-dag rule by-rule "
    assert console.get("/rules/first").text.endswith(told)
    assert "Waits on rule first" in console.get("/rules/by-rule").text


def test_versions_show_their_differences_and_restore_unless_overtaken(dagcue, console):
    dagcue.save(description="one")
    dagcue.patch(description="two")
    page = console.get("/rules/r/versions")
    assert "<del>description: one</del><ins>description: two</ins>" in "".join(
        map(str.strip, page.html.splitlines())
    )
    dagcue.patch(description="three")
    assert page.press("Restore").status == 409
    assert "Restored version 1, as version 4" in console.get("/rules/r/versions").press("Restore", nth=1).text
    assert dagcue.get("/v1/rules/r")["description"] == "one"


def test_a_rule_is_paused_resumed_and_opened_by_hand(dagcue, console):
    dagcue.save()
    paused = console.get("/rules/r").press("Pause")
    assert dagcue.get("/v1/rules/r")["paused"]
    page = paused.press("Resume")
    assert "ambiguous" in page.press("Open it", {"partition": "03/01/2027"}).text
    assert "r for 2027-02-28" in page.press("Open it", {"partition": "2027/02/28"}).text
    assert "2027-02-28" in console.get("/decisions", rule="r", partition="20270228", state="waiting").text
    assert console.get("/decisions", rule="r", partition="soon").status == 422
