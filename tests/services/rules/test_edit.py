"""Creating, editing, applying and deleting rules through the API."""

import pytest

from dagcue.services.rules import apply, edit
from tests.support.service import on_sqlite

YAML = {"Content-Type": "application/yaml"}
LOADED = {"name": "loaded", "type": "event", "event": "orders.loaded"}
ROWS = {"name": "rows", "type": "row_count", "source": "warehouse", "table": "orders"}
MIN_ROWS = {"min_rows": {"value": 100, "min": 10, "max": 1000}}


def test_a_name_and_a_dag_are_enough(dagcue):
    reply = dagcue.send("POST", "/v1/rules", {"name": "r", "launch": {"dag": "etl"}})
    assert (reply.status, reply.headers["ETag"], reply.headers["Location"]) == (201, '"1"', "/v1/rules/r")
    rule = dagcue.get("/v1/rules/r")
    assert (rule["team"], rule["launch"], rule["paused"], rule["next_tick_at"]) == (
        "default",
        {"dag": "etl"},
        False,
        None,
    )


def test_creating_a_name_twice_is_a_conflict(dagcue):
    dagcue.save()
    assert dagcue.send("POST", "/v1/rules", {"name": "r", "launch": {"dag": "other"}}).status == 409
    assert dagcue.get("/v1/rules/r")["launch"]["dag"] == "etl"


@pytest.mark.parametrize("kind", ["application/json", "application/yaml"])
def test_what_was_read_can_be_put_back_and_makes_no_version(dagcue, kind):
    dagcue.save(
        schedule={"cron": "0 2 * * *", "start": "2027-01-01"}, conditions=[LOADED], description="订单"
    )
    read = dagcue.send("GET", "/v1/rules/r", headers={"Accept": kind})
    assert read.headers["Content-Type"].startswith(kind)
    again = dagcue.send("PUT", "/v1/rules/r", data=read.text.encode(), headers={"Content-Type": kind})
    assert again.ok(200)["version"] == 1


def test_a_patch_merges_and_null_removes(dagcue):
    dagcue.save(description="old", wait={"every": "5m", "timeout": "1h"})
    rule = dagcue.patch(description=None, wait={"timeout": "2h"})
    assert (rule["wait"], rule["version"], "description" in rule) == (
        {"every": "5m", "timeout": "2h"},
        2,
        False,
    )


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PUT", "", {"launch": {"dag": "other"}}),
        ("PATCH", "", {"description": "mine"}),
        ("PATCH", "/params", {"min_rows": 50}),
        ("POST", "/versions/1/restore", None),
        ("DELETE", "", None),
    ],
)
def test_a_write_from_a_stale_version_is_refused(dagcue, method, path, body):
    dagcue.save(params=MIN_ROWS)
    dagcue.patch(description="theirs")
    assert dagcue.send(method, f"/v1/rules/r{path}", body, headers={"If-Match": '"1"'}).status == 412
    assert dagcue.get("/v1/rules/r")["version"] == 2
    dagcue.send(method, f"/v1/rules/r{path}", body, headers={"If-Match": 'W/"2"'}).ok()


def test_if_match_never_creates(dagcue):
    assert (
        dagcue.send("PUT", "/v1/rules/r", {"launch": {"dag": "etl"}}, headers={"If-Match": "*"}).status == 412
    )


def test_versions_say_who_changed_what_and_restore_adds_one(dagcue):
    dagcue.save(description="first")
    dagcue.member("editor", name="mei").patch(description="second")
    assert dagcue.post("/v1/rules/r/versions/1/restore")["description"] == "first"
    versions = dagcue.get("/v1/rules/r/versions")["items"]
    assert [(each["version"], each["author"], each["rule"]["description"]) for each in versions] == [
        (3, "admin", "first"),
        (2, "mei", "second"),
        (1, "admin", "first"),
    ]
    assert dagcue.send("POST", "/v1/rules/r/versions/9/restore").status == 404


def test_params_change_only_within_their_bounds(dagcue):
    dagcue.save(params=MIN_ROWS)
    assert dagcue.send("PATCH", "/v1/rules/r/params", {"min_rows": 5}).errors == {
        "min_rows": "Must be at least 10."
    }
    assert (
        "Did you mean 'min_rows'?"
        in dagcue.send("PATCH", "/v1/rules/r/params", {"minrows": 50}).errors["minrows"]
    )
    rule = dagcue.send("PATCH", "/v1/rules/r/params", {"min_rows": 1000}).ok()
    assert (rule["params"]["min_rows"], rule["version"]) == ({"value": 1000, "min": 10, "max": 1000}, 2)


def test_lists_are_newest_first_in_pages(dagcue):
    for name in "abcde":
        dagcue.save(name)
    dagcue.send("DELETE", "/v1/rules/c").ok(204)
    first = dagcue.get("/v1/rules", limit=3)
    second = dagcue.get("/v1/rules", limit=3, cursor=first["next"])
    assert [rule["name"] for rule in first["items"] + second["items"]] == list("edba")
    assert second["next"] is None


def condition(base, **changes):
    return {"conditions": [{**base, **changes}]}


MISTAKES = [
    ({"shedule": {}}, "shedule", "Did you mean 'schedule'?"),
    ({"timezone": "Asia/Beijing"}, "timezone", "Asia/Shanghai"),
    ({"schedule": {"cron": "0 0 2 * * *"}}, "schedule.cron", "five fields"),
    ({"schedule": {"cron": "0 * * * *"}}, "partition.grain", "hour"),
    ({"schedule": {"cron": "@daily", "start": "03/01/2027"}}, "schedule.start", "2027-"),
    ({"schedule": {"cron": "@daily", "calendar": "atlantis"}}, "schedule.calendar", "NYSE"),
    (
        {"schedule": {"cron": "0 2 * * *"}, "timezone": "Asia/Shanghai"},
        "launch.logical_date",
        "6h after the tick",
    ),
    ({"schedule": {"cron": "30 0 * * *"}, "timezone": "Europe/London"}, "launch.logical_date", "30m after"),
    ({"partition": {"grain": "daily"}}, "partition.grain", "day"),
    ({"partition": {"week_start": "sunday"}}, "partition.week_start", "grain: week"),
    ({"wait": {"every": 60}}, "wait.every", "60s"),
    ({"wait": {"every": "0s"}}, "wait.every", "at least 1s"),
    ({"params": {"n": {"value": 5, "max": 3}}}, "params.n.value", "at most 3"),
    ({"conditions": {"name": "x"}}, "conditions", "list"),
    (condition(ROWS, type="rowcount"), "conditions.0.type", "Did you mean 'row_count'?"),
    (condition(ROWS, minimum=5), "conditions.0.minimum", "Did you mean 'min'?"),
    (condition(ROWS, min="100,000"), "conditions.0.min", "no separator"),
    (condition(ROWS, min=5, max=4), "conditions.0.min", "above max"),
    (condition(ROWS, min="{{ params.least }}"), "conditions.0.min", "params has no 'least'"),
    (condition(ROWS, source="warehose"), "conditions.0.source", "Did you mean 'warehouse'?"),
    (condition(ROWS, table="orders; drop table x"), "conditions.0.table", "table"),
    (condition(ROWS, name="partition"), "conditions.0.name", "already means something"),
    (condition(ROWS, name="row-count"), "conditions.0.name", "row_count"),
    (condition(ROWS, expect="value = 1"), "conditions.0.expect", "=="),
    (condition(ROWS, expect="rows.value > 1"), "conditions.0.expect", "write value"),
    (condition(ROWS, each="day"), "conditions.0.each", "week"),
    (condition(ROWS, usual={"within": 30}), "conditions.0.usual.within", "30%"),
    (condition(ROWS, optional=True, otherwise="skip"), "conditions.0.otherwise", "never blocks"),
    (condition(LOADED, where="status == 'ok'"), "conditions.0.where", "data.status"),
    (condition(LOADED, combine="sum"), "conditions.0.value", "data.rows"),
    (condition(LOADED, value="data.rows"), "conditions.0.combine", "sum or latest"),
    ({"conditions": [LOADED, LOADED]}, "conditions.1.name", "Two conditions"),
    (
        condition({"name": "q", "type": "sql", "source": "warehouse"}, query="DELETE FROM orders"),
        "conditions.0.query",
        "SELECT",
    ),
    (
        condition({"name": "q", "type": "sql", "source": "warehouse"}, query="SELECT :day"),
        "conditions.0.query",
        ":partition",
    ),
    (
        condition({"name": "f", "type": "file", "source": "warehouse"}, path="*"),
        "conditions.0.source",
        "needs files",
    ),
    (condition({"name": "u", "type": "rule"}, rule="nowhere"), "conditions.0.rule", "no rule 'nowhere'"),
    (condition({"name": "u", "type": "rule"}, rule="r"), "conditions.0.rule", "shift: -1"),
    (condition({"name": "g", "type": "group"}, of=[LOADED], at_least=2), "conditions.0.at_least", "only 1"),
    (
        condition({"name": "g", "type": "group"}, of=[{**ROWS, "tabel": "x"}]),
        "conditions.0.of.0.tabel",
        "'table'",
    ),
    ({"launch": {"dag": "etl_{{ partition.key }}"}}, "launch.dag", "no template"),
    ({"launch": {"dag": "etl", "airflow": "prod"}}, "launch.airflow", "no Airflow named 'prod'"),
    ({"launch": {"dag": "etl", "conf": {"day": "{{ ds }}"}}}, "launch.conf", "partition.key"),
    ({"launch": {"dag": "etl", "conf": {"day": "{{ partition.date }}"}}}, "launch.conf", "no 'date'"),
    ({"launch": {"dag": "etl", "conf": {"blob": "x" * 70_000}}}, "launch.conf", "Pass a reference"),
    ({"launch": {"dag": "etl", "logical_date": "tick"}}, "launch.logical_date", "needs a schedule"),
    ({"launch": {}}, "launch.dag", "Missing"),
    ({"name": "other"}, "name", "cannot be renamed"),
]


@on_sqlite
def test_a_bad_rule_is_refused_with_the_field_and_the_fix_and_changes_nothing(dagcue):
    before = dagcue.save(description="as it was")
    for fields, field, advice in MISTAKES:
        errors = dagcue.send("PUT", "/v1/rules/r", {"launch": {"dag": "etl"}, **fields}).errors
        assert advice in errors.get(field, ""), (fields, errors)
    assert dagcue.get("/v1/rules/r") == before


@on_sqlite
def test_yaml_is_read_as_people_type_it(dagcue):
    text = (
        "\ufeffname: r\r\ndescription: NO\r\ntimezone: asia/shanghai\r\nconditions:\r\n"
        "schedule: {cron: '@DAILY', start: 2027/03/05}\r\npartition: {grain: Day, offset: '-1'}\r\n"
        "launch:\r\n  dag: etl\r\n  conf: {at: 17:00, day: 2027-03-01, 地区: 华东}\r\n"
    )
    rule = dagcue.send("POST", "/v1/rules", data=text.encode(), headers=YAML).ok()
    assert (rule["description"], rule["next_tick_at"]) == ("NO", "2027-03-04T16:00:00Z")
    assert rule["launch"]["conf"] == {"at": "17:00", "day": "2027-03-01", "地区": "华东"}


@on_sqlite
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("name: r\nconditions:\n  - {name: n, min: 100,000}\n", "line 3: the comma before 000"),
        ("name: r\nlaunch:\n  conf:\n    day: {{ partition.key }}\n", "line 4: a value that starts with {{"),
        ("name: r\nlaunch:\n\tdag: etl\n", "line 3: not valid YAML: a tab"),
        ("name: r\nname: s\n", "line 2: not valid YAML: found duplicate key"),
    ],
)
def test_a_yaml_error_is_named_with_its_line(dagcue, text, said):
    reply = dagcue.send("POST", "/v1/rules", data=text, headers=YAML)
    assert (reply.status, reply.json["detail"][: len(said)]) == (400, said)


def test_the_grain_is_fixed_once_there_are_decisions_even_across_a_delete(dagcue):
    dagcue.save(partition={"grain": "month"})
    dagcue.save()
    dagcue.open("2027-03-01")
    dagcue.send("DELETE", "/v1/rules/r").ok()
    refused = dagcue.send("PUT", "/v1/rules/r", {"partition": {"grain": "month"}, "launch": {"dag": "etl"}})
    assert "new name" in refused.errors["partition.grain"]


def test_no_edit_restore_or_recreation_launches_a_partition_again(dagcue, airflow):
    dagcue.save(conditions=[LOADED])
    dagcue.emit("orders.loaded", "2027-03-01")
    dagcue.settle().patch(description="edited")
    dagcue.settle().post("/v1/rules/r/versions/1/restore")
    dagcue.settle().send("DELETE", "/v1/rules/r").ok()
    assert dagcue.settle().save(conditions=[LOADED])["version"] == 4
    dagcue.emit("orders.loaded", "2027-03-01", id="again")
    dagcue.open("2027-03-01")
    dagcue.wait("1m")
    assert list(airflow.created.values()) == [1]


def test_deleting_cancels_what_waits_and_still_follows_what_runs(dagcue, airflow):
    dagcue.save(conditions=[LOADED])
    dagcue.emit("orders.loaded", "2027-02-27")
    dagcue.open("2027-02-28")
    dagcue.settle().send("DELETE", "/v1/rules/r").ok()
    airflow.auto_finish = True
    dagcue.wait("5s")
    assert dagcue.standing("2027-02-28") == "cancelled/rule_deleted"
    assert dagcue.standing("2027-02-27") == "succeeded/run_succeeded"
    assert dagcue.send("GET", "/v1/rules/r").status == 404


@on_sqlite
def test_what_airflow_says_of_the_dag_comes_back_as_warnings(dagcue, airflow):
    params = {
        "n": {"value": 1, "schema": {"type": "integer", "maximum": 10}},
        "who": {"value": None, "schema": {"type": "string"}},
    }
    airflow.add_dag("odd", paused=True, schedule="0 2 * * *", params=params)
    warnings = " ".join(dagcue.save(dag="odd", launch={"conf": {"n": 11}})["warnings"])
    for said in (
        "is paused",
        "own schedule (0 2 * * *)",
        "refuse conf.n",
        "needs the param who",
        "only by hand",
    ):
        assert said in warnings
    assert "has no DAG absent" in " ".join(dagcue.save(dag="absent")["warnings"])


@on_sqlite
def test_a_rule_can_be_saved_while_airflow_is_down(dagcue, airflow):
    airflow.stop()
    assert "refused the connection" in " ".join(dagcue.save()["warnings"])


def test_rules_that_would_wait_on_each_other_are_refused(dagcue):
    def after(name):
        return [{"name": "up", "type": "rule", "rule": name}]

    dagcue.save("a")
    dagcue.save("b", conditions=after("a"))
    dagcue.save("c", conditions=[{"name": "g", "type": "group", "of": after("b")}])
    refused = dagcue.send("PATCH", "/v1/rules/a", {"conditions": after("c")})
    assert "a -> c -> b -> a" in refused.errors["conditions.0.rule"]


def test_apply_goes_by_a_calendar_that_changed_while_its_rules_were_checked(dagcue, monkeypatch):
    dagcue.send("PUT", "/v1/calendars/office", {}).ok()
    plan_save = apply.plan_save

    def before_a_change(*arguments):
        dagcue.send("PUT", "/v1/calendars/office", {"holidays": ["2027-03-02"]}).ok()
        return plan_save(*arguments)

    monkeypatch.setattr(apply, "plan_save", before_a_change)
    rule = {"name": "r", "schedule": {"cron": "0 6 * * *", "calendar": "office"}, "launch": {"dag": "etl"}}
    dagcue.post("/v1/apply", {"rules": [rule]})
    assert dagcue.get("/v1/rules/r")["next_tick_at"] == "2027-03-03T06:00:00Z"


def test_apply_changes_all_or_none_in_any_order(dagcue):
    down = {
        "name": "down",
        "conditions": [{"name": "up", "type": "rule", "rule": "up"}],
        "launch": {"dag": "etl"},
    }
    up = {"name": "up", "launch": {"dag": "etl"}}
    dagcue.save("old")
    bad = {"name": "bad", "launch": None}
    refused = dagcue.send("POST", "/v1/apply", {"rules": [down, up, bad], "prune": True})
    assert list(refused.errors) == ["rules.2.launch"]
    for dry_run, names in ((True, ["old"]), (False, ["up", "down"])):
        applied = dagcue.post("/v1/apply", {"rules": [down, up], "prune": True, "dry_run": dry_run})["items"]
        assert [(each["name"], each["action"]) for each in applied] == [
            ("down", "created"),
            ("up", "created"),
            ("old", "deleted"),
        ]
        assert [rule["name"] for rule in dagcue.get("/v1/rules")["items"]] == names


def test_an_edit_that_lands_while_another_is_being_checked_is_neither_held_up_nor_lost(dagcue, monkeypatch):
    dagcue.save()
    build_draft = edit.build_draft

    def overtaken(*given):
        monkeypatch.setattr(edit, "build_draft", build_draft)
        dagcue.patch(description="First")
        return build_draft(*given)

    monkeypatch.setattr(edit, "build_draft", overtaken)
    saved = dagcue.patch(shadow=True)
    assert (saved["version"], saved["description"], saved["shadow"]) == (3, "First", True)
