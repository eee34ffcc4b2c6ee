"""The rule editor, as a form and as YAML."""

import json

import pytest

from dagcue.core.conditions.registry import CONDITION_SCHEMAS
from dagcue.core.rules.schema import READ_ONLY
from tests.console.pages import visit
from tests.support.service import on_sqlite

pytestmark = on_sqlite

# A rule written in unusual ways, which the form must not normalise.
ODD = {
    "description": "\n  Two lines,\r\nwith 中文 and <b>tags</b>. ",
    "shadow": False,
    "timezone": "asia/shanghai",
    "schedule": {"cron": "0 9 * * *", "start": 20270101, "catch_up": "Latest"},
    "partition": {"offset": "-1"},
    "params": {"n": {"value": 1e-7, "label": "no"}},
    "conditions": [
        {
            "name": "q",
            "type": "SQL",
            "source": "warehouse",
            "query": "SELECT 1\nFROM orders\n",
            "if_null": "0",
        },
        {
            "name": "g",
            "type": "group",
            "of": [{"name": "e", "type": "event", "event": "x", "usual": {"within": "5%"}}],
        },
        {"name": "ok", "type": "approval", "approvers": ["a,b", "c"], "optional": "yes"},
    ],
    "wait": {},
    "deadlines": [{"name": "nine", "at": "17:00"}],
    "launch": {
        "conf": {"a": [1, {"b": None}], "on": "NO", "day": "2027-03-01"},
        "not_while": [],
        "branches": [{"when": "q.value > 1", "conf": {"big": True}}],
    },
}


def document(dagcue, name="r"):
    return {key: value for key, value in dagcue.get(f"/v1/rules/{name}").items() if key not in READ_ONLY}


def test_every_type_of_condition_can_be_added(console):
    page = console.get("/new-rule")
    for kind, schema in CONDITION_SCHEMAS.items():
        assert f"type: {kind}" in page.press(f"+ {schema.form.title}").press("YAML").value("yaml")


def test_a_rule_is_built_in_the_form(dagcue, console):
    page = console.get("/new-rule").press("+ An event", {"f.name": "r", "f.launch.dag": "etl"})
    page = page.press("+ A row count", {"f.conditions.0.event": "orders.loaded"})
    page = page.press("+ Add threshold", {"new.params": "least"}).press("Move up")
    typed = {
        "f.params.least.value": "100",
        "f.conditions.0.source": "warehouse",
        "f.conditions.0.table": "orders",
        "f.conditions.0.min": "{{ params.least }}",
        "f.conditions.1.optional": ["", "true"],
        "f.launch.conf": 'day: "{{ partition.key }}"\r\nn: 1',
        "f.launch.not_while": "a, b*",
    }
    assert "Saved as version 1" in page.press("Create the rule", typed).text
    assert document(dagcue) == {
        "name": "r",
        "team": "default",
        "params": {"least": {"value": 100}},
        "conditions": [
            {
                "name": "rows",
                "type": "row_count",
                "source": "warehouse",
                "table": "orders",
                "min": "{{ params.least }}",
            },
            {"name": "event", "type": "event", "event": "orders.loaded", "optional": True},
        ],
        "launch": {"dag": "etl", "conf": {"day": "{{ partition.key }}", "n": 1}, "not_while": ["a", "b*"]},
    }


def test_what_nobody_touched_stays_exactly_as_it_was(dagcue, console):
    dagcue.save(**ODD)
    before, page = document(dagcue), console.get("/rules/r/edit")
    assert "Nothing was changed" in page.press("Save").text
    assert "Nothing was changed" in page.press("YAML").press("Form").press("Save").text
    page.press("Save", {"f.launch.retries": "2"})
    before["launch"]["retries"] = 2
    assert json.dumps(document(dagcue)) == json.dumps(before)


def test_what_the_form_cannot_show_is_kept_and_named(console):
    odd = "name: r\nlanch: {dag: etl}\nwait: soon\nconditions: [7, {type: magic}]\nparams: {a b: 1}\n"
    form = console.get("/new-rule").press("YAML").press("Form", {"yaml": odd})
    assert "Did you mean 'launch'?" in form.text
    again = form.press("YAML").value("yaml")
    assert all(each in again for each in ("lanch:", "wait: soon", "- 7", "type: magic", "a b: 1"))


def test_emptying_a_sections_fields_removes_the_section(dagcue, console):
    dagcue.save(schedule={"cron": "@daily"}, shadow=True, conditions=[{"name": "ok", "type": "approval"}])
    console.get("/rules/r/edit").press("Remove", {"f.schedule.cron": "", "f.shadow": ""}).press("Save")
    assert document(dagcue) == {"name": "r", "team": "default", "launch": {"dag": "etl"}}


def test_errors_stand_beside_their_fields_and_nothing_typed_is_lost(dagcue, console):
    typed = {"f.name": "r", "f.schedule.cron": "61 * * * *", "f.launch.priority": "high"}
    page = console.get("/new-rule").press("Create the rule", typed)
    assert page.status == 422
    assert {name: page.value(name) for name in typed} == typed
    assert {attrs["id"] for _, attrs in page.elements if "aria-invalid" in attrs} == {
        "f.schedule.cron",
        "f.launch.priority",
        "f.launch.dag",
    }
    assert page.error("f.launch.dag") == "Fill this in."

    broken = console.get("/new-rule").press("YAML", {"f.launch.conf": "day: {{ partition.key }}"})
    assert broken.value("f.launch.conf") == "day: {{ partition.key }}"
    assert "needs quotes" in broken.error("f.launch.conf")
    assert dagcue.get("/v1/rules")["items"] == []


def test_yaml_is_taken_as_people_paste_it_or_refused_with_its_line(dagcue, console):
    page = console.get("/new-rule").press("YAML")
    for button in ("Create the rule", "Form", "Dry run"):
        refused = page.press(button, {"yaml": "# mine\r\nname: r\r\nlaunch:\r\n\tdag: etl"})
        assert "line 4: not valid YAML: a tab is used" in refused.text
        assert refused.value("yaml").startswith("# mine\r\n")
    page.press("Create the rule", {"yaml": "\ufeffname: r\r\nversion: 9\r\nlaunch: {dag: etl}\r\n"})
    assert dagcue.get("/v1/rules/r")["version"] == 1


def test_a_new_rule_never_replaces_one(dagcue, console):
    dagcue.save(description="theirs")
    page = console.get("/new-rule", like="r")
    assert page.value("f.name") == "r-copy"
    assert "a rule of this name already" in page.press("Create the rule", {"f.name": "r"}).error("f.name")


def test_the_form_offers_only_what_the_team_may_use(start, teams, airflow):
    for dag in ("etl_2", "ingest", "fin"):
        airflow.add_dag(dag)
    editor = visit(start(teams=teams).member("editor", "sales", "finance"))
    assert json.loads(editor.get("/new-rule/dags", team="sales").html) == ["etl", "etl_2"]
    assert json.loads(editor.get("/new-rule/dags", team="sales", upstream=1).html) == [
        "etl",
        "etl_2",
        "ingest",
    ]
    for team, offered in (("sales", True), ("finance", False)):
        page = editor.get("/new-rule").press("+ A SQL query", {"f.team": team})
        assert bool(page.all("option", value="warehouse")) is offered


def test_the_schedule_is_previewed_before_the_rest_is_written(console):
    typed = {"document": "{}", "f.schedule.cron": "0 6 * * 2", "f.timezone": "Europe/Berlin", "do": "preview"}
    assert (
        "In Europe/Berlin For partition Tue 2 Mar, 06:00 2027-03-02" in console.post("/new-rule", typed).text
    )


def test_a_dry_run_and_the_effect_store_nothing(dagcue, console, warehouse, counting, airflow):
    dagcue.save(**counting)
    warehouse.load("2027-02-28", 60)
    dagcue.open("2027-02-28")
    page = console.get("/rules/r/edit").press(
        "Dry run", {"f.conditions.0.min": "50", "partition": "2027-02-28"}
    )
    assert "Would launch" in page.text
    assert "1 of 1 waiting decision will launch now" in page.press("See the effect").text
    assert "partition: " in page.press("Dry run", {"partition": "whenever"}).text
    assert (dagcue.settle().get("/v1/rules/r")["version"], airflow.runs()) == (1, [])


@pytest.mark.parametrize("view", ["Form", "YAML"])
def test_two_editors_never_overwrite_each_other_silently(dagcue, console, view):
    dagcue.save()
    mine = console.get("/rules/r/edit").press(view, {"f.description": "mine"})
    dagcue.member("editor").patch(shadow=True)
    told = mine.press("Save")
    assert (told.status, "editor changed this rule while you were editing" in told.text) == (409, True)
    assert "<del>shadow: true</del>" in told.html
    assert told.press("Save").status == 409

    dagcue.patch(description="a third")
    told = told.press("Save mine over theirs")
    assert (told.status, document(dagcue)["description"]) == (409, "a third")
    told.press("Save mine over theirs")
    assert document(dagcue)["description"] == "mine"


def test_a_draft_outlives_the_deletion_of_its_rule(dagcue, console):
    dagcue.save()
    page = console.get("/rules/r/edit")
    dagcue.send("DELETE", "/v1/rules/r").ok()
    told = page.press("Save", {"f.description": "mine"})
    assert (told.status, dagcue.send("GET", "/v1/rules/r").status) == (404, 404)
    told.press("Create the rule")
    assert document(dagcue)["description"] == "mine"
