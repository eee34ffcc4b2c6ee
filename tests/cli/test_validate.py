import json

import pytest
from click.testing import CliRunner

from dagcue.cli.main import main

GOOD = "name: a\nschedule: {cron: '0 2 * * *'}\nlaunch: {dag: etl}\n"
BAD = """\
# A comment.
name: a
conditions:
  - {name: loaded, type: event, event: orders.loaded}
  - name: rows
    type: row_count
    source: warehouse
    tabel: orders
launch:
  dag: etl
  retries: many
"""
BAD_PLACES = [(5, "conditions.1.table"), (8, "conditions.1.tabel"), (11, "launch.retries")]


def waiting_on(name, upstream):
    return (
        f"name: {name}\nconditions:\n  - {{name: up, type: rule, rule: {upstream}}}\nlaunch: {{dag: etl}}\n"
    )


def places(ran):
    return [(each["line"], each["field"]) for each in ran.json["findings"]]


def test_a_good_file_needs_no_server_or_token(offline, write):
    ran = offline("validate", write("a.yaml", GOOD)).ok()
    assert (ran.out, ran.err) == ("1 rule checked, with no error.\n", "")


def test_each_fault_has_its_file_line_and_fix(offline, write):
    ran = offline("validate", write("a.yaml", BAD)).exits(1)
    assert "a.yaml:8: error: conditions.1.tabel: Unknown field. Did you mean 'table'?\n" in ran.err
    assert ran.err.endswith("dagcue: 3 errors.\n")


@pytest.mark.parametrize(
    "saved",
    [BAD, "\ufeff" + BAD, BAD.replace("\n", "\r\n"), BAD.rstrip(), BAD.replace("A comment", "订单")],
    ids=["plain", "bom", "crlf", "no final newline", "chinese"],
)
def test_lines_are_the_same_however_the_file_was_saved(offline, write, saved):
    assert places(offline("validate", "--json", write("a.YML", saved)).exits(1)) == BAD_PLACES


def test_lines_count_through_documents_and_lists(offline, write):
    text = GOOD + "---\n---\n- name: b\n  launch: {dag: etl}\n  timezone: Mars\n- {name: c, launch: }\n- 7\n"
    ran = offline("validate", "--json", write("a.yaml", text)).exits(1)
    assert places(ran) == [(8, "timezone"), (9, "launch"), (10, None)]
    assert [each["rule"] for each in ran.json["findings"]] == ["b", "c", None]


def test_a_fault_that_a_merge_brings_in_is_shown_where_it_was_typed(offline, write):
    text = "- &a\n  name: a\n  launch: {dag: etl}\n  timezone: Mars\n- <<: *a\n  name: b\n"
    assert places(offline("validate", "--json", write("a.yaml", text))) == [(4, "timezone")] * 2


@pytest.mark.parametrize("indent", [2, "\t"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_json_has_lines_too(offline, write, indent, newline):
    first = {"name": "a", "description": 'holds " ] , { \\', "schedule": {"cron": "@daily"}}
    second = {"name": "b", "launch": {"dag": "etl", "not_while": ["x", 5]}}
    text = json.dumps([first | {"launch": {"dag": "etl", "conf": {"a": [], "b": {}}}}, second], indent=indent)
    line = 1 + [each.strip() for each in text.splitlines()].index("5")
    ran = offline("validate", "--json", write("a.json", "\ufeff" + text.replace("\n", newline)))
    assert places(ran) == [(line, "launch.not_while.1")]


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("a.yaml", "name: a\nlaunch:\n\tdag: etl\n", "a.yaml:3: error: Not valid YAML: a tab is used"),
        ("a.yaml", "name: a\nname: b\n", "a.yaml:2: error: Not valid YAML: found duplicate key"),
        ("a.yaml", "name: a\nx: {{ ds }}\n", "a.yaml:2: error: A value that starts with {{ needs quotes"),
        ("a.yaml", "name: a\nx: {min: 100,000}\n", "a.yaml:2: error: The comma before 000"),
        ("a.yaml", "name: a\nx:\n  y: .nan\n", "a.yaml:3: error: The value at x.y: Must be a finite"),
        ("a.yaml", "name: a\n# 订单\n".encode("gbk"), "a.yaml:2: error: This is not UTF-8"),
        ("a.yaml", GOOD.encode("utf-16"), "a.yaml:1: error: This is not UTF-8"),
        ("a.yaml", "# Nothing yet.\n", "a.yaml: error: There is no rule here."),
        ("a.yaml", "x: " + "y" * 300_000, "a.yaml: error: YAML may be 256 KiB at most"),
        ("a.json", '{"name": "a",\n}', "error: Not valid JSON"),
        ("a.json", '{"name": "a",\n"n\\u0061me": "b"}', "a.json:2: error: The key 'name' is given twice"),
        ("a.json", '{"name": "a",\n"x": NaN}', "a.json:2: error: The value at x: Must be a finite"),
        ("a.json", "[" * 100 + "]" * 100, "nested more than 32 levels"),
        ("a.json", "null", "a.json:1: error: A rule is a mapping"),
    ],
    ids=range(14),
)
def test_what_cannot_be_read_is_named_with_its_cause(offline, write, name, content, told):
    assert told in offline("validate", write(name, content)).exits(1).err


def test_one_run_names_every_bad_file(offline, write):
    write("rules/a.yaml", "a: [\n")
    write("rules/b.yaml", BAD)
    ran = offline("validate", "--json", "rules", "absent.yaml").exits(1)
    assert {each["file"] for each in ran.json["findings"]} == {"rules/a.yaml", "rules/b.yaml", "absent.yaml"}


def test_a_folder_gives_each_rule_file_once_and_nothing_else(offline, write, folder):
    write("rules/a.yaml", GOOD)
    write("elsewhere/deep/b.yml", waiting_on("b", "a"))
    (folder / "rules/linked").symlink_to(folder / "elsewhere")
    (folder / "rules/loop").symlink_to(folder / "rules")
    for name in ("README.md", ".hidden.yaml", ".git/x.json", "a.yaml~", "rule.schema.json"):
        write(f"rules/{name}", "not: [a rule")
    assert offline("validate", "--json", "rules", "rules/a.yaml").ok().json["rules"] == 2


def test_standard_input_is_a_file_too(offline):
    assert "<stdin>:8: error" in offline("validate", "-", stdin=BAD).exits(1).err


def test_two_rules_of_one_name_are_both_pointed_at(offline, write):
    ran = offline("validate", write("a.yaml", GOOD), write("b.yaml", "\n" + GOOD)).exits(1)
    assert "b.yaml:2: error: name: The rule at a.yaml:1 has this name too." in ran.err


def test_a_cycle_among_the_files_is_an_error(offline, write):
    ran = offline("validate", write("a.yaml", waiting_on("a", "b")), write("b.yaml", waiting_on("b", "a")))
    assert "a.yaml:3: error: conditions.0.rule: These rules would wait" in ran.exits(1).err


def test_an_upstream_outside_the_files_is_noted_and_passes(offline, write):
    ran = offline("validate", write("b.yaml", waiting_on("b", "a"))).ok()
    assert ran.err.startswith("b.yaml:3: note: conditions.0.rule: Not checked: the rule 'a' is not in these")


def test_an_upstream_with_faults_of_its_own_is_not_called_absent(offline, write):
    ran = offline("validate", "--json", write("a.yaml", BAD), write("b.yaml", waiting_on("b", "a")))
    assert places(ran) == BAD_PLACES


@pytest.mark.parametrize(
    "rest",
    [
        "cron: '0 2 * * sat'}",
        "cron: '0 2 * * *', working_day: 26}\npartition: {grain: month}",
        "cron: '0 2 * * *'}\npartition: {grain: week, offset: -1}",
    ],
)
def test_a_stored_calendar_is_noted_and_never_guessed_against_the_rule(offline, write, rest):
    text = f"name: a\nlaunch: {{dag: etl}}\nschedule: {{calendar: Factory, {rest}\n"
    assert (
        "a.yaml:3: note: schedule.calendar: Not checked"
        in offline("validate", write("a.yaml", text)).ok().err
    )


def test_the_rest_of_a_rule_with_a_stored_calendar_is_still_checked(offline, write):
    text = (
        "name: a\nschedule: {calendar: factory, cron: '@daily'}\nlaunch: {dag: etl, conf: {d: '{{ ds }}'}}\n"
    )
    assert "Here, write partition.key" in offline("validate", write("a.yaml", text)).exits(1).err


def test_a_name_that_the_terminal_cannot_hold_is_escaped(write):
    write("订单.py", "from airflow import DAG\nopen('x')")
    assert "\\u8ba2\\u5355.py:2: warning" in CliRunner(charset="cp1252").invoke(main, ["lint", "."]).stdout


def test_at_least_is_refused_unless_the_upstream_has_members_to_roll_up(offline, write):
    down = waiting_on("b", "a").replace("rule: a}", "rule: a, at_least: 2}")
    ran = offline("validate", write("a.yaml", f"{GOOD}---\n{down}"), "--json").exits(1)
    assert places(ran) == [(7, "conditions.0.at_least")]
    offline("validate", write("a.yaml", f"{GOOD}for_each: {{keys: [t], members: [x, y]}}\n---\n{down}")).ok()


@pytest.mark.parametrize(("members", "padding", "advised"), [(1000, 0, True), (1, 140_000, False)])
def test_a_rule_that_its_members_make_too_big_is_told_to_query(offline, write, members, padding, advised):
    for_each = {"keys": ["t"], "members": [f"{n:0140}" for n in range(members)]}
    text = f"{GOOD}description: '{'x' * padding}'\nfor_each: {json.dumps(for_each)}\n"
    error = offline("validate", write("a.yaml", text)).exits(1).err
    assert "128 KiB at most" in error
    assert ("for_each.query" in error) == advised
