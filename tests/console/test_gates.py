"""The console with gates, which are rules that launch nothing."""

from tests.support.service import on_sqlite

pytestmark = on_sqlite


def test_only_the_checkbox_makes_a_gate_or_unmakes_one(dagcue, console):
    dagcue.save(conditions=[{"name": "a", "type": "event", "event": "a"}])
    page = console.get("/rules/r/edit")
    assert page.press("Save", {"f.launch.dag": ""}).error("f.launch.dag") == "Fill this in."
    assert "no longer launches etl" in page.press("Save", {"gate": "true", "f.launch.conf": "{"}).text
    assert "launch" not in dagcue.get("/v1/rules/r")
    page = console.get("/rules/r/edit")
    assert "Nothing was changed" in page.press("Save").text
    assert "Would wait" in page.press("Dry run").text
    page.press("Save", {"gate": "", "f.launch.dag": "etl"})
    assert dagcue.get("/v1/rules/r")["launch"] == {"dag": "etl"}


def test_a_gates_pages_speak_of_no_launch(dagcue, console):
    dagcue.post("/v1/rules", {"name": "g", "conditions": [{"name": "ok", "type": "approval"}]})
    path = f"/decisions/{dagcue.open('2027-03-01', 'g')['id']}"
    dagcue.settle()
    assert "Nothing: it is a gate" in console.get("/rules/g").text
    waiting = console.get(path)
    assert "The gate succeeds as soon as the other conditions hold" in waiting.text
    assert "The gate succeeds for 2027-03-01 without ok" in console.get(f"{path}/force").text
    passed = console.get(f"{path}/force").press("Force it")
    assert "Succeeded: the gate has passed" in passed.text
    assert "if they hold, succeeds." in passed.text
    for other in ("/", "/rules", "/graph", "/report", "/decisions"):
        assert console.get(other).status == 200
    assert "Gate" in console.get("/rules").text
