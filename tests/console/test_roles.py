"""The console allows exactly what the API allows."""

import json

import pytest

from dagcue.config.channels import ChannelSettings
from dagcue.console.mount import ROUTES
from tests.console.pages import Visitor, visit
from tests.support.queues import idle_queues
from tests.support.service import on_sqlite

pytestmark = on_sqlite

RULE = {
    "name": "secret-plan",
    "team": "sales",
    "params": {"n": {"value": 1}},
    "conditions": [
        {"name": "ok", "type": "approval"},
        {"name": "e", "type": "event", "event": "orders.plan"},
    ],
    "launch": {"dag": "etl"},
}
NEW = RULE | {"name": "another"}
RANGE = {"rule": "secret-plan", "from": "2027-01-01", "to": "2027-01-01"}
DRAFT = {"yaml": json.dumps(RULE), "do": "save"}

# Each console route, with its form and with the equivalent API request and body.
TWINS = {
    "GET /": (None, "GET /v1/decisions", None),
    "GET /attention/<need>": (None, "GET /v1/decisions", None),
    "GET /decisions": (None, "GET /v1/decisions", None),
    "GET /decisions/<id:id>": (None, "GET /v1/decisions/1", None),
    "POST /decisions/<id:id>/approve": (None, "POST /v1/decisions/1/approve", None),
    "POST /decisions/<id:id>/cancel": (None, "POST /v1/decisions/1/cancel", None),
    "POST /decisions/<id:id>/retry": (None, "POST /v1/decisions/1/retry", None),
    "GET /decisions/<id:id>/force": (None, "POST /v1/decisions/1/force?dry_run=true", None),
    "POST /decisions/<id:id>/force": (None, "POST /v1/decisions/1/force", None),
    "POST /decisions/bulk": (
        {"action": "retry", "scope": "all", "state": "expired"},
        "POST /v1/decisions/bulk",
        {"action": "retry", "where": {"state": "expired"}},
    ),
    "GET /graph": (None, "GET /v1/graph", None),
    "GET /report": (None, "GET /v1/report", None),
    "GET /rules": (None, "GET /v1/rules", None),
    "GET /rules/<name>": (None, "GET /v1/rules/secret-plan", None),
    "GET /rules/<name>/compare": (None, "GET /v1/rules/secret-plan/compare", None),
    "GET /rules/<name>/versions": (None, "GET /v1/rules/secret-plan/versions", None),
    "POST /rules/<name>/versions/<id:n>/restore": (
        None,
        "POST /v1/rules/secret-plan/versions/1/restore",
        None,
    ),
    "POST /rules/<name>/decisions": (
        {"partition": "2027-02-02"},
        "POST /v1/rules/secret-plan/decisions",
        {"partition": "2027-02-02"},
    ),
    "POST /rules/<name>/pause": (None, "POST /v1/rules/secret-plan/pause", None),
    "POST /rules/<name>/resume": (None, "POST /v1/rules/secret-plan/resume", None),
    "GET /pause": (None, "POST /v1/apply", {"rules": []}),
    "POST /pause": ({"q": "no-such-rule", "count": "0"}, "POST /v1/apply", {"rules": []}),
    "POST /resume": ({"q": "no-such-rule", "count": "0"}, "POST /v1/apply", {"rules": []}),
    "POST /rules/<name>/delete": (None, "DELETE /v1/rules/secret-plan", None),
    "GET /rules/<name>/params": (None, "PATCH /v1/rules/secret-plan/params", {}),
    "POST /rules/<name>/params": ({"p.n": "2"}, "PATCH /v1/rules/secret-plan/params", {"n": 1}),
    "GET /rules/<name>/edit": (None, "PATCH /v1/rules/secret-plan", {}),
    "POST /rules/<name>/edit": (DRAFT, "PUT /v1/rules/secret-plan", RULE),
    "GET /new-rule": (None, "POST /v1/apply", {"rules": []}),
    "GET /new-rule/dags": (None, "POST /v1/apply", {"rules": []}),
    "POST /new-rule": (DRAFT | {"yaml": json.dumps(NEW)}, "PUT /v1/rules/another", NEW),
    "GET /backfills": (None, "GET /v1/backfills", None),
    "GET /backfills/new": (None, "POST /v1/apply", {"rules": []}),
    "POST /backfills/new": (RANGE, "POST /v1/backfills", RANGE | {"dry_run": True}),
    "GET /backfills/<id:id>": (None, "GET /v1/backfills/1", None),
    "POST /backfills/<id:id>/cancel": (None, "POST /v1/backfills/1/cancel", None),
    "GET /events": (None, "GET /v1/events", None),
    "GET /alerts": (None, "GET /v1/alerts", None),
    "GET /audit": (None, "GET /v1/audit", None),
    "GET /calendars": (None, "GET /v1/calendars", None),
    "GET /calendars/<name>": (None, "GET /v1/calendars/own", None),
    "GET /calendar-form": (None, "PUT /v1/calendars/own", {}),
    "POST /calendar-form": ({"name": "own"}, "PUT /v1/calendars/own", {}),
    "POST /calendars/<name>/delete": (None, "DELETE /v1/calendars/own", None),
    "GET /tokens": (None, "GET /v1/tokens", None),
    "POST /tokens": ({"name": "own", "role": "admin"}, "POST /v1/tokens", {"name": "own", "role": "admin"}),
    "POST /tokens/<name>/revoke": (None, "DELETE /v1/tokens/own", None),
    # The API has no such list. Anyone who may read rules sees it, with only their teams' connections.
    "GET /connections": (None, "GET /v1/rules", None),
    "GET /hooks": (None, "GET /v1/hooks", None),
    "GET /queues/<name>/dead-letters": (None, "GET /v1/queues/own/dead-letters", None),
    "POST /queues/<name>/dead-letters/replay": (None, "POST /v1/queues/own/dead-letters/replay", None),
    "POST /queues/<name>/dead-letters/discard": (None, "POST /v1/queues/own/dead-letters/discard", None),
    "POST /airflow/<name>/hold": (None, "POST /v1/airflow/default/hold", None),
    "POST /airflow/<name>/release": (None, "POST /v1/airflow/default/release", None),
    "POST /channels/<name>/test": (None, "POST /v1/channels/own/test", None),
}
SIGNING_IN = {"GET /sign-in", "POST /sign-in", "GET /sign-in/oidc", "GET /sign-in/oidc/callback"}
OWN_SESSION = {"POST /sign-out", "POST /role"}
MEMBERS = [(role, team) for role in ("viewer", "analyst", "editor") for team in ("sales", "finance")]


def address(path):
    name = {"rules": "secret-plan", "airflow": "default"}.get(path.split("/")[1], "own")
    for blank, value in (("<name>", name), ("<id:id>", "1"), ("<id:n>", "1"), ("<need>", "approval")):
        path = path.replace(blank, value)
    return path


def verdict(status):
    assert status in (200, 201, 202, 204, 303, 403, 404, 409, 503)
    return {403: "forbidden", 404: "hidden"}.get(status, "allowed")


@pytest.fixture
def dagcue(start, teams, airflow):
    # The fake Airflow answers this with a 404, which is enough to show that the test message was allowed.
    channel = ChannelSettings("own", webhook=f"{airflow.url}/inbox", secret="whsec_" + "A" * 32)
    dagcue = start(teams=teams, channels={"own": channel}, queues=idle_queues("own"))
    restock(dagcue)
    dagcue.emit("orders.plan", "2027-02-01")
    dagcue.settle().post("/v1/backfills", RANGE)
    return dagcue


def restock(dagcue):
    """Puts back whatever a request may have deleted, and returns the rule's version."""
    dagcue.send("PUT", "/v1/calendars/own", {}).ok()
    dagcue.send("POST", "/v1/tokens", {"name": "own", "role": "admin"})
    return dagcue.send("PUT", "/v1/rules/secret-plan", RULE).ok()["version"]


def test_every_route_is_in_the_table(dagcue):
    assert {f"{each.method} {each.path}" for each in ROUTES} == TWINS.keys() | SIGNING_IN | OWN_SESSION
    assert {f"{each.method} {each.path}" for each in ROUTES if each.role is None} == SIGNING_IN
    mounted = [each for each in dagcue.app.url_map.iter_rules() if each.endpoint.startswith("console.")]
    assert {each.rule for each in mounted} == {each.path for each in ROUTES} | {"/static/<path:filename>"}


@pytest.mark.parametrize("member", [*MEMBERS, ("admin",)], ids="-".join)
def test_each_role_is_allowed_what_the_api_allows(dagcue, member):
    api = dagcue.member(*member, name="member")
    visitor, by_console, by_api = visit(api), {}, {}
    csrf, version = visitor.get("/").value("csrf"), restock(dagcue)
    for line, (form, twin, body) in TWINS.items():
        method, path = line.split()
        data = {"csrf": csrf, "version": version, **(form or {})} if method == "POST" else None
        page = visitor.open(method, address(path), follow=False, data=data)
        by_console[line] = verdict(page.status)
        if "DELETE" in twin:
            restock(dagcue)
        by_api[line] = verdict(api.send(*twin.split(), body).status)
        if "DELETE" in twin:
            version = restock(dagcue)
        if "finance" in member and method == "GET" and page.status == 200:
            assert "secret-plan" not in page.html, line
            assert "orders.plan" not in page.html, line
    assert by_console == by_api


def test_another_teams_rule_cannot_be_reached_through_a_query(dagcue):
    visitor = visit(dagcue.member("editor", "finance"))
    assert visitor.get("/new-rule", like="secret-plan").status == 404
    for path in ("/", "/rules", "/decisions", "/alerts", "/attention/approval"):
        assert "secret-plan" not in visitor.get(path, team="sales").html
    assert visitor.get("/new-rule/dags", team="sales").html == "[]"
    assert "warehouse" not in visitor.get("/connections").text


def test_nothing_is_served_before_signing_in_and_a_sender_cannot_sign_in(dagcue):
    visitor = Visitor(dagcue)
    refused = visitor.sign_in(dagcue.member("sender", events=["orders.*"]).token)
    assert (refused.status, "can only send events" in refused.text) == (403, True)
    for method, path in map(str.split, TWINS.keys() | OWN_SESSION):
        page = visitor.get(address(path)) if method == "GET" else visitor.post(address(path))
        assert page.path == "/sign-in" if method == "GET" else page.status == 401, path


def test_every_post_needs_the_token_of_its_own_session(dagcue):
    visitor, others = visit(dagcue), visit(dagcue).get("/").value("csrf")
    before = dagcue.get("/v1/audit")
    for route in (each for each in ROUTES if each.method == "POST"):
        for data in ({}, {"csrf": others}):
            page = visitor.open("POST", address(route.path), data=data)
            assert (page.status, "form is out of date" in page.text) == (403, True), route.path
    assert dagcue.get("/v1/audit") == before
