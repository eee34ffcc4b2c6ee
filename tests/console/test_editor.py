"""The rule editor, as a form and as YAML."""

import json

import pytest

from dagcue.config.sources import SourceSettings
from dagcue.console.rule_form import form_of
from dagcue.core.conditions.registry import CONDITION_SCHEMAS
from dagcue.core.documents.read_yaml import read_yaml
from dagcue.core.rules.schema import READ_ONLY
from dagcue.services.rules import rebase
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


def test_the_form_has_an_input_for_every_field(console):
    conditions = [{"name": kind, "type": kind} for kind in CONDITION_SCHEMAS]
    sections = {"params": {"n": {}}, "deadlines": [{}], "notify": [{}], "launch": {"branches": [{}]}}
    rule = {"conditions": conditions} | sections
    page = console.get("/new-rule").press("YAML").press("Form", {"yaml": json.dumps(rule)})
    shown = {attrs.get("id") for _, attrs in page.elements}
    wanted = {f"f.{node.name}" for node in form_of(rule).walk() if node.path and node.key != "type"}
    assert wanted - shown == set()
    for position, schema in enumerate(CONDITION_SCHEMAS.values()):
        keys = {field.data_key or name for name, field in schema.fields.items()} - {"type"}
        assert {f"f.conditions.{position}.{key}" for key in keys} <= shown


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


def test_several_crons_are_typed_with_semicolons_and_h_is_previewed_for_the_rules_name(dagcue, console):
    dagcue.save("daily-cleaning", schedule={"cron": "@daily"})
    form, typed = console.get("/rules/daily-cleaning/edit"), {"f.schedule.cron": "H H * * 1,2; 0 9 * * sat"}
    assert (
        "Tue 2 Mar, 12:19"
        in console.post("/new-rule", typed | {"document": '{"name": "daily-cleaning"}', "do": "preview"}).text
    )
    form.press("Save", typed)
    assert dagcue.get("/v1/rules/daily-cleaning")["schedule"] == {"cron": ["H H * * 1,2", "0 9 * * sat"]}
    assert "H H * * 1,2; 0 9 * * sat" in console.get("/rules/daily-cleaning/edit").html


def test_a_dry_run_and_the_effect_store_nothing(dagcue, console, warehouse, counting, airflow):
    dagcue.save(**counting)
    warehouse.load("2027-02-28", 60)
    dagcue.open("2027-02-28")
    page = console.get("/rules/r/edit").press(
        "Dry run", {"f.conditions.0.min": "50", "partition": "2027-02-28"}
    )
    assert "Would launch" in page.text
    assert "1 of 1 waiting decision will launch now" in page.press("See the effect").text
    assert (dagcue.settle().get("/v1/rules/r")["version"], airflow.runs()) == (1, [])


def test_a_wrong_partition_is_not_blamed_on_the_rule(dagcue, console):
    dagcue.save()
    page = console.get("/rules/r/edit").press("Dry run", {"partition": "whenever"})
    assert "whenever" in page.error("partition")
    assert "Before this rule can be saved" not in page.text
    assert [attrs["id"] for _, attrs in page.elements if "aria-invalid" in attrs] == ["partition"]


@pytest.mark.parametrize("view", ["Form", "YAML"])
def test_edits_of_different_fields_are_merged(dagcue, console, view):
    dagcue.save()
    mine = console.get("/rules/r/edit").press(view, {"f.description": "mine"})
    dagcue.member("editor").patch(shadow=True)
    effect = mine.press("See the effect")
    assert "Your draft now includes the changes to shadow" in effect.text
    assert "<del>" not in effect.html
    assert "while you were editing are kept: shadow." in mine.press("Save").text
    assert "Nothing was changed" in effect.press("Save").text
    assert (document(dagcue)["description"], document(dagcue)["shadow"]) == ("mine", True)


@pytest.mark.parametrize("view", ["Form", "YAML"])
def test_two_editors_never_overwrite_each_other_silently(dagcue, console, view):
    dagcue.save()
    mine = console.get("/rules/r/edit").press(view, {"f.description": "mine"})
    dagcue.member("editor").patch(shadow=True, description="theirs")
    told = mine.press("Save")
    assert (told.status, "editor changed this rule while you were editing" in told.text) == (409, True)
    assert "You both changed description" in told.text
    assert "<del>description: theirs</del>" in told.html
    assert told.press("Save").status == 409

    dagcue.patch(description="a third")
    told = told.press("Save mine over theirs")
    assert (told.status, document(dagcue)["description"]) == (409, "a third")
    told.press("Save mine over theirs")
    assert (document(dagcue)["description"], document(dagcue)["shadow"]) == ("mine", True)


def test_a_draft_that_is_saved_again_does_not_undo_a_colleagues_correction(dagcue, console):
    dagcue.save(shadow=True)
    tried = console.get("/rules/r/edit").press("Dry run", {"f.shadow": ""})
    tried.press("Save")
    dagcue.member("editor").patch(shadow=True)
    told = tried.press("Save", {"f.description": "Only this."})
    assert (told.status, "You both changed shadow" in told.text) == (409, True)
    assert document(dagcue)["shadow"] is True


@pytest.mark.parametrize("view", ["Form", "YAML"])
def test_going_back_to_a_saved_draft_can_undo_it(dagcue, console, view):
    dagcue.save(shadow=True)
    original = console.get("/rules/r/edit").press("YAML").value("yaml")
    page = console.get("/rules/r/edit").press(view, {"f.shadow": ""})
    page.press("Save")
    typed = {"yaml": original} if view == "YAML" else {"f.shadow": ["", "true"]}
    undone = page.press("Form", typed).press("Save")
    assert ("Saved as version 3" in undone.text, document(dagcue)["shadow"]) == (True, True)


def test_remove_takes_the_condition_that_was_shown_although_a_colleague_added_one(dagcue, console):
    old, new = ({"name": name, "type": "approval"} for name in ("old", "new"))
    dagcue.save(conditions=[old, new | {"name": "kept"}])
    mine = console.get("/rules/r/edit")
    dagcue.patch(conditions=[new, old, new | {"name": "kept"}])
    mine.press("Remove").press("Save")
    assert [each["name"] for each in document(dagcue)["conditions"]] == ["kept", "new"]


def test_a_draft_that_is_too_far_behind_is_not_merged(dagcue, console, monkeypatch):
    monkeypatch.setattr(rebase, "MAX_BEHIND", 1)
    dagcue.save()
    mine = console.get("/rules/r/edit")
    dagcue.patch(shadow=True)
    dagcue.patch(timezone="Asia/Tokyo")
    told = mine.press("Save", {"f.description": "mine"})
    assert (told.status, "<del>shadow: true</del>" in told.html) == (409, True)
    assert "keeps their other changes" not in told.text


def test_a_merge_that_is_not_a_valid_rule_is_shown_and_not_saved(dagcue, console, counting):
    dagcue.save(params=counting["params"])
    mine = console.get("/rules/r/edit")
    dagcue.patch(params=None)
    told = mine.press("Save", {"f.launch.conf": 'n: "{{ params.least }}"'})
    assert (told.status, dagcue.get("/v1/rules/r")["version"]) == (422, 2)
    assert "now includes the changes to params" in told.text


@pytest.mark.parametrize("typed", ["load_*, check", "[load_*, check]", '["load_*", "check"]'])
def test_an_alerts_tasks_are_typed_as_a_list(console, typed):
    page = console.get("/new-rule").press("+ Add alert").press("YAML", {"f.notify.0.tasks": typed})
    assert read_yaml(page.value("yaml").encode())["notify"] == [{"tasks": ["load_*", "check"]}]


def test_globs_formats_and_long_decimals_go_through_the_form_exactly(start, tmp_path):
    dagcue = start(sources=[SourceSettings("drop", "files", str(tmp_path))])
    console, exact = visit(dagcue), "1234567890.12345678901234567891"
    page = console.get("/new-rule").press("+ A row count").press(f"+ {CONDITION_SCHEMAS['file'].form.title}")
    rows = {"source": "warehouse", "table": "orders", "partition_column": "day", "partition_format": "%Y%m%d"}
    files = {"source": "drop", "path": "*.csv", "exclude": "*.tmp, old", "measure": "modified"}
    typed = {f"f.conditions.0.{key}": text for key, text in (rows | {"min": "87,500", "max": exact}).items()}
    typed |= {f"f.conditions.1.{key}": text for key, text in files.items()}
    typed |= {"f.name": "r", "f.launch.dag": "etl", "f.launch.partition_key": "{{ partition.key }}"}
    assert "Saved as version 1" in page.press("Create the rule", typed).text

    page = console.get("/rules/r/edit")
    assert {name: page.value(name) for name in typed} == typed | {"f.conditions.0.min": "87500"}
    assert f"max: {exact}" in page.press("YAML").value("yaml")
    assert "Nothing was changed" in page.press("YAML").press("Form").press("Save").text
    assert document(dagcue)["conditions"][1]["exclude"] == ["*.tmp", "old"]


def test_restoring_shows_no_change_of_team(start, teams):
    dagcue = start(teams=teams)
    dagcue.save(team="sales", description="one")
    dagcue.patch(team="finance", description="two", launch={"dag": "fin"})
    dialog = (
        visit(dagcue).get("/rules/r/versions").html.partition('id="restore-1"')[2].partition("</dialog>")[0]
    )
    assert "<ins>description: one</ins>" in dialog
    assert "team: sales" not in dialog


def test_a_draft_outlives_the_deletion_of_its_rule(dagcue, console):
    dagcue.save()
    page = console.get("/rules/r/edit")
    dagcue.send("DELETE", "/v1/rules/r").ok()
    told = page.press("Save", {"f.description": "mine"})
    assert (told.status, dagcue.send("GET", "/v1/rules/r").status) == (404, 404)
    told.press("Create the rule")
    assert document(dagcue)["description"] == "mine"
