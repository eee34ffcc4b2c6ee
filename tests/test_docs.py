"""The manual's examples are valid, its links lead somewhere, and it names all that can be written."""

import re
import tomllib
from datetime import UTC, datetime

import pytest

from dagcue.config.schema import SettingsSchema
from dagcue.core.documents.read import read_yaml_documents
from dagcue.core.rules.json_schema import new_spec
from dagcue.core.rules.schema import parse_rule
from dagcue.core.rules.validation import rule_errors
from dagcue.core.states import Reason
from tests.support.paths import ROOT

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


@each_page
def test_its_links_lead_somewhere_and_its_toml_parses(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", TEXT[page]):
        linked = (page.parent / target).resolve() if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
    assert all(tomllib.loads(block) for block in blocks(page, "toml"))


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in TEXT[PAGES[0]]] == []


def setting_names(schema):
    for name, field in schema.fields.items():
        yield field.data_key or name
        if nested := getattr(getattr(field, "item", None) or getattr(field, "inner", field), "schema", None):
            yield from setting_names(nested)


def test_the_manual_names_every_field_setting_and_reason():
    schemas = new_spec("", "").to_dict()["components"]["schemas"].values()
    names = {name for schema in schemas for name in schema.get("properties", ())}
    names |= {*setting_names(SettingsSchema()), *Reason}
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", "\n".join(TEXT.values()), re.DOTALL))
    assert sorted(name for name in names if not re.search(rf"\b{name}\b", code)) == []
