"""Checks that apply to every page of the console."""

import re

import pytest

from dagcue.console.mount import ROUTES
from dagcue.core.errors import ServiceUnavailable
from dagcue.services.auth import sessions
from tests.console.pages import Page
from tests.support.queues import deliver, idle_queues
from tests.support.service import on_sqlite

pytestmark = on_sqlite

MARKUP = "\"'></textarea></title><mark onclick=x>{{ 7 * 191 }}"
QUERIES = (
    "q",
    "team",
    "show",
    "after",
    "rule",
    "partition",
    "state",
    "type",
    "actor",
    "name",
    "kind",
    "next",
)


@pytest.fixture
def dagcue(start):
    return start(queues=idle_queues("r"))


@pytest.fixture
def paths(dagcue):
    """The path of every page, with markup stored wherever a user's text can appear."""
    event = {"name": "e", "type": "event", "event": "*", "combine": "latest", "value": "data.n", "min": 1}
    fields = {
        "partition": {"grain": "key"},
        "params": {"n": {"value": 1, "label": MARKUP}},
        "conditions": [event, {"name": "ok", "type": "approval", "approvers": [MARKUP]}],
        # A value of `conf` is a template, and the Force dialog shows what it gives.
        "launch": {"conf": {MARKUP[:20]: MARKUP.partition("{{")[0]}},
    }
    dagcue.save(**fields)
    dagcue.patch(description=MARKUP)
    dagcue.emit("<mark>", MARKUP, id=MARKUP, n=2, text=MARKUP)
    deliver(dagcue, "r", bad=MARKUP.encode())
    dagcue.save("daily")
    dagcue.settle().post("/v1/backfills", {"rule": "daily", "from": "2027-01-01", "to": "2027-01-01"})
    blanks = {"calendars/<name>": "calendars/CN", "<name>": "r", "<id:id>": "1", "<need>": "approval"}
    pages = (each.path for each in ROUTES if each.method == "GET" and not re.search("oidc|dags", each.path))
    return [re.sub("|".join(blanks), lambda blank: blanks[blank[0]], path) for path in pages]


def test_users_text_stays_text_and_nothing_is_inline_or_from_elsewhere(console, paths):
    pages = [console.get(path) for path in paths]
    assert {page.status for page in pages} == {200}
    assert all(
        MARKUP in pages[paths.index(path)].text for path in ("/", "/decisions/1", "/rules/r", "/events")
    )
    pages += [console.get(path, **dict.fromkeys(QUERIES, MARKUP)) for path in paths]
    pages += [console.get("/rules/r/edit").press("YAML"), console.get("/rules/<mark>")]
    for page in pages:
        assert (
            "default-src 'none'; script-src 'self'; style-src 'self'"
            in page.headers["Content-Security-Policy"]
        )
        assert "1337" not in page.text
        for tag, attrs in page.elements:
            assert tag not in ("mark", "style"), page.path
            assert not [name for name in attrs if name == "style" or name.startswith("on")], page.path
            if tag in ("script", "link", "img"):
                assert (attrs.get("src") or attrs["href"]).startswith("/static/")


def test_every_input_has_a_name_that_a_screen_reader_can_say(console, paths):
    wrapped = ("checkbox", "radio")
    for page in map(console.get, paths):
        labelled = {each.get("for") for each in page.all("label")} - {None}
        for tag, attrs in page.elements:
            if tag in ("input", "select", "textarea") and attrs.get("type") not in ("hidden", *wrapped):
                assert "aria-label" in attrs or attrs["id"] in labelled, (page.path, attrs)
        ids = [attrs["id"] for _, attrs in page.elements if "id" in attrs]
        assert (len(page.all("h1")), len(ids)) == (1, len(set(ids))), page.path


@pytest.mark.parametrize("value", ["\0", "9" * 30, "é/" * 300], ids=lambda value: ascii(value[:3]))
def test_an_odd_query_is_answered_or_refused_but_never_a_fault(console, paths, value):
    for path in paths:
        for names in (QUERIES, ("cursor", "backfill", "year", "like")):
            assert console.get(path, **dict.fromkeys(names, value)).status in (200, 404, 422), path


def test_an_odd_form_is_refused_but_never_a_fault(dagcue, console):
    dagcue.save()
    for form in ({}, {"document": "[]"}, {"document": "{"}, {"yaml": ""}, {"yaml": "- 1"}, {"yaml": "a\0"}):
        for order in ("save", "preview", "dry-run", "effect", "overwrite", "add", "remove x"):
            page = console.post("/rules/r/edit", {"version": 1, "do": order, **form})
            assert page.status in (400, 422) or (order, page.status) == ("preview", 200), (form, order)
    assert console.post("/new-rule", {"yaml": "x" * 2**20}).status == 413


def test_a_browser_gets_its_errors_as_pages_and_the_api_keeps_its_problems(dagcue, console):
    for path, status in (("/nowhere", 404), ("/decisions/7", 404), ("/rules/r/pause", 405)):
        page = console.get(path)
        assert (page.status, page.headers["Content-Type"]) == (status, "text/html; charset=utf-8")
    for reply in (console.get("/v1/nowhere"), console.get("/v1/rules"), dagcue.send("GET", "/nowhere")):
        assert reply.headers["Content-Type"] == "application/problem+json"


def test_an_outage_and_a_fault_are_pages_too(console, monkeypatch, logged_errors):
    def answer_to(error):
        def fail(*_):
            raise error

        monkeypatch.setattr(sessions, "recognise", fail)
        return Page(console, console.client.get("/"))

    down, broken = (
        answer_to(ServiceUnavailable("The database is away.", "db-7 refused")),
        answer_to(KeyError("inner")),
    )
    assert (down.status, "The database is away." in down.text, "db-7" in down.text) == (503, True, False)
    assert (broken.status, "inner" in broken.text) == (500, False)
    assert [each["event"] for each in logged_errors] == ["request_failed"]
    logged_errors.clear()
