"""An analyst changes a rule's params, and sees the effect before saving."""

import pytest

from tests.console.pages import visit
from tests.support.service import on_sqlite


@pytest.fixture
def page(dagcue, warehouse, counting):
    """The rule's page, after one day has launched, one has expired, and two are waiting."""
    counting["params"]["other"] = {"value": 1}
    dagcue.save(**counting, wait={"timeout": "1h"})
    for days in ({"2027-02-25": 120, "2027-02-26": 90}, {"2027-02-27": 85, "2027-02-28": 20}):
        dagcue.jump("2h")
        for day, rows in days.items():
            warehouse.load(day, rows)
            dagcue.open(day)
        dagcue.settle()
    return visit(dagcue.member("analyst")).get("/rules/r")


def values(dagcue):
    return {name: param["value"] for name, param in dagcue.get("/v1/rules/r")["params"].items()}


def test_the_effect_is_shown_before_anything_is_saved_and_comes_true(dagcue, page):
    effect = page.press("See the effect", {"p.least": "80"})
    assert "1 of 2 waiting decisions will launch now" in effect.text
    assert "2027-02-27 Would launch rows: 85 (at least 80)" in effect.text
    assert "1 of the last 2 partitions would have gone differently" in effect.text
    assert "2027-02-26 Expired Would launch rows: 90 (at least 80)" in effect.text
    assert values(dagcue)["least"] == 100

    assert "Saved as version 2" in effect.press("Save").text
    states = [each["state"] for each in dagcue.settle().decisions()]
    assert states == ["launched", "expired", "launched", "waiting"]


@on_sqlite
def test_a_value_whose_effect_was_not_shown_is_not_saved(dagcue, page):
    again = page.press("See the effect", {"p.least": "80"}).press("Save", {"p.least": "15"})
    assert "2 of 2 waiting decisions will launch now" in again.text
    assert values(dagcue)["least"] == 100


@on_sqlite
def test_a_slip_is_explained_beside_its_field_and_kept(page):
    for typed, told in (("5", "Must be at least 10."), ("1,500", "not a number"), ("lots", "not a number")):
        refused = page.press("See the effect", {"p.least": typed})
        assert (refused.status, refused.value("p.least")) == (422, typed)
        assert told in refused.error("p.least")
    for typed, meant in (("80,000", "80,000"), (" 1,250,000 ", "1,250,000"), ("８０", "80")):
        assert f"is at least {meant};" in page.press("See the effect", {"p.least": typed}).text


@on_sqlite
def test_a_colleagues_change_is_shown_and_kept(dagcue, page):
    effect = page.press("See the effect", {"p.least": "80"})
    dagcue.send("PATCH", "/v1/rules/r/params", {"other": 2}).ok()
    overtaken = effect.press("Save")
    assert (overtaken.status, "admin changed this rule" in overtaken.text) == (409, True)
    assert values(dagcue) == {"least": 100, "other": 2}
    overtaken.press("Save")
    assert values(dagcue) == {"least": 80, "other": 2}


@on_sqlite
def test_a_stray_old_partition_does_not_stop_the_replay(dagcue, page):
    dagcue.act(dagcue.open("2019-01-01"), "cancel").ok()
    assert "1 of the last 2 partitions" in page.press("See the effect", {"p.least": "80"}).text


@on_sqlite
def test_a_rule_with_keys_still_shows_what_would_launch(dagcue, console):
    batches = {"name": "e", "type": "event", "event": "x", "min": "{{ params.n }}"}
    dagcue.save(partition={"grain": "key"}, params={"n": {"value": 2}}, conditions=[batches])
    dagcue.emit("x", "batch-1")
    dagcue.settle().post("/v1/rules/r/pause")
    text = console.get("/rules/r/params").press("See the effect", {"p.n": "1"}).text
    assert "1 of 1 waiting decision will launch once the rule is resumed" in text
    assert "cannot be replayed" in text
