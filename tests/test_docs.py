"""The manual's examples are valid, its links lead somewhere, and it names each field where that belongs."""

import re
import tomllib
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from dagcue.cli.main import main
from dagcue.config.schema import SettingsSchema
from dagcue.core.conditions.base import ConditionSchema
from dagcue.core.conditions.registry import CONDITION_SCHEMAS
from dagcue.core.documents.read_yaml import read_yaml_documents
from dagcue.core.rule_tests.schema import (
    ApproveSchema,
    ExpectSchema,
    FinishSchema,
    ObserveSchema,
    RuleTestSchema,
    StepSchema,
)
from dagcue.core.rules.json_schema import new_spec
from dagcue.core.rules.schema import parse_rule
from dagcue.core.rules.validation import rule_errors
from dagcue.gateways.sources.registry import SOURCE_TYPES
from dagcue.store.tables import metadata
from dagcue.store.wakeups import Work
from tests.support.paths import DOCS, ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = {page: page.read_text(encoding="utf-8") for page in PAGES}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", TEXT[page], re.MULTILINE | re.DOTALL)


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", TEXT[page], flags=re.MULTILINE | re.DOTALL)
    names = [
        re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
        for title in re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    ]
    return {f"{name}-{count}" if (count := names[:at].count(name)) else name for at, name in enumerate(names)}


def test_every_whole_rule_in_the_manual_is_valid():
    documents = [
        each
        for page in PAGES
        for block in blocks(page, "yaml")
        for each, _ in read_yaml_documents(block.encode())
    ]
    rules = [each for each in documents if isinstance(each, dict) and {"name", "launch"} <= each.keys()]
    assert len(rules) > 10
    for document in rules:
        assert list(rule_errors(parse_rule(document), datetime(2027, 3, 1, tzinfo=UTC))) == [], document[
            "name"
        ]


def test_the_manuals_examples_of_rule_tests_pass(monkeypatch):
    monkeypatch.chdir(ROOT)
    page = DOCS / "testing.md"
    ran = CliRunner().invoke(main, ["test", "rules/daily-cleaning.yaml", "-"], blocks(page, "yaml")[0])
    assert ran.exit_code == 0, ran.output
    names = {}
    exec(blocks(page, "python")[0], names)
    names["test_a_thin_night_is_skipped"]()


def test_every_field_of_a_rule_test_is_named():
    schemas = (RuleTestSchema, StepSchema, ObserveSchema, ExpectSchema, ApproveSchema, FinishSchema)
    assert unnamed({name for each in schemas for name in each().known_keys()}, section("testing.md")) == []


@each_page
def test_its_links_lead_somewhere_and_its_toml_parses(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", TEXT[page]):
        linked = (page.parent / target).resolve() if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
    assert all(tomllib.loads(block) for block in blocks(page, "toml"))


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in TEXT[PAGES[0]]] == []


def section(link):
    """Returns the code spans and blocks of a page of the manual, or of its section `page.md#Heading`."""
    name, _, heading = link.partition("#")
    text = TEXT[DOCS / name]
    if heading:
        level, text = re.search(rf"^(#+) {heading}\n(.*)", text, re.MULTILINE | re.DOTALL).groups()
        text = re.split(rf"^#{{2,{len(level)}}} ", text, flags=re.MULTILINE)[0]
    return code_in(text)


def code_in(text):
    return " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))


def unnamed(names, code):
    return sorted(name for name in names if not re.search(rf"\b{name}\b", code))


RULE_SCHEMAS = new_spec("", "").to_dict()["components"]["schemas"]
CONDITION_FIELDS = set(ConditionSchema().fields)
RULE_SECTIONS = {
    "Rule": "rules.md",
    "Param": "rules.md",
    "ForEach": "members.md#Members",
    "Usual": "rules.md#Tests and options",
    "Wait": "rules.md#Waiting",
    "Corrections": "rules.md#Corrections",
    "Launch": "rules.md#Launching",
    "Branch": "rules.md#Launching",
    "Window": "rules.md#Launching",
    "Partition": "time.md#Partitions",
    "Schedule": "time.md",
    "Notify": "alerts.md",
    "Deadline": "alerts.md#Deadlines",
}
SETTING_SECTIONS = {
    "": "operations.md#Configuration",
    "airflow": "airflow.md",
    "sources": "sources.md",
    "teams": "security.md#Teams",
    "teams.notify": "alerts.md",
    "hooks": "events.md#Hooks",
    "queues": "queues.md",
    "channels": "alerts.md",
    "limits": "limits.md",
    "console": "security.md#Signing in to the console",
    "console.oidc": "security.md#Signing in to the console",
    "console.oidc.groups": "security.md#Signing in to the console",
}


def setting_tables(schema, path=()):
    """Yields the dotted name of each table of dagcue.toml, with the names of its settings."""
    yield ".".join(path), [field.data_key or name for name, field in schema.fields.items()]
    for name, field in schema.fields.items():
        if nested := getattr(getattr(field, "item", None) or getattr(field, "inner", field), "schema", None):
            yield from setting_tables(nested, (*path, name))


@pytest.mark.parametrize("name", [name for name in RULE_SCHEMAS if not name.endswith("Condition")])
def test_each_field_of_a_rule_is_named_where_its_part_of_the_rule_is_described(name):
    assert unnamed(RULE_SCHEMAS[name]["properties"], section(RULE_SECTIONS[name])) == []


@pytest.mark.parametrize("kind", CONDITION_SCHEMAS)
def test_each_type_of_condition_has_a_row_that_names_its_own_fields(kind):
    rows = re.findall(
        rf"^\| `{kind}` \|(.*?)\|", TEXT[DOCS / "rules.md"].partition("### Tests")[0], re.MULTILINE
    )
    assert len(rows) == 1, f"The table of conditions in docs/rules.md needs one row for `{kind}`."
    names = {field.data_key or name for name, field in CONDITION_SCHEMAS[kind].fields.items()}
    assert unnamed(names - CONDITION_FIELDS - {"type"}, code_in(rows[0])) == []


def test_the_fields_that_all_conditions_share_are_named_together():
    assert unnamed(CONDITION_FIELDS - {"name"}, section("rules.md#Tests and options")) == []


@pytest.mark.parametrize(("table", "names"), list(setting_tables(SettingsSchema())))
def test_each_setting_is_named_where_its_table_is_described(table, names):
    assert unnamed(names, section(SETTING_SECTIONS[table])) == []


@pytest.mark.parametrize("kind", SOURCE_TYPES)
def test_each_type_of_source_has_its_settings_named(kind):
    assert unnamed([kind, *SOURCE_TYPES[kind].schema().fields], section("sources.md")) == []


def test_the_architecture_page_lists_every_table_and_loop():
    assert unnamed(metadata.tables, section("architecture.md#The tables")) == []
    assert unnamed(Work, section("architecture.md#The worker's loops")) == []


@pytest.mark.parametrize(
    "page", [ROOT / "CONTRIBUTING.md", DOCS / "architecture.md"], ids=lambda page: page.name
)
def test_every_file_that_the_guides_to_the_code_name_exists(page):
    files = [str(each) for folder in ("app", "tests", "sandbox") for each in (ROOT / folder).rglob("*.py")]
    named = re.findall(r"`([\w/]+\.py)`", TEXT[page])
    assert named
    assert [name for name in named if not any(each.endswith(f"/{name}") for each in files)] == []
