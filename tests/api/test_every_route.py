"""Calls every route as every role, from inside and outside the team, and with no token."""

import re
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import pytest

from dagcue.api.mount import ROUTES
from dagcue.config.hooks import HookSettings
from tests.api.company import APPROVAL, DAY, FINANCE, SALES, rule
from tests.support.queues import idle_queues
from tests.support.service import on_sqlite

ROLES = ("sender", "viewer", "analyst", "editor", "admin")
# A caller from another team whose role is high enough gets a status, or one of the next two. FILTERED is a
# normal reply that leaves out the other team's data.
FILTERED = "filtered"
# SHARED is the same reply as anyone gets, because the resource belongs to no team.
SHARED = "shared"


@dataclass
class Row:
    least: str
    inside: int
    outside: int | str | None = None
    body: Any = None
    # What an admin must do before the request can succeed.
    first: str | None = None


def theirs(name, **fields):
    fields = {"team": "finance", "params": {"least": {"value": 1}}, "conditions": [APPROVAL], **fields}
    return rule(name, "hush_payroll", **fields)


def tried(**rest):
    return lambda name: {"rule": theirs(name), **rest}


TABLE = {
    "GET /v1/rules": Row("viewer", 200, FILTERED),
    "POST /v1/rules": Row("editor", 201, 403, lambda name: theirs(f"{name}-new")),
    "GET /v1/rules/{name}": Row("viewer", 200, 404),
    "PUT /v1/rules/{name}": Row("editor", 200, 404, lambda name: theirs(name, shadow=True)),
    "PATCH /v1/rules/{name}": Row("editor", 200, 404, {"shadow": True}),
    "DELETE /v1/rules/{name}": Row("editor", 204, 404),
    "PATCH /v1/rules/{name}/params": Row("analyst", 200, 404, {"least": 2}),
    "POST /v1/rules/{name}/pause": Row("editor", 200, 404),
    "POST /v1/rules/{name}/resume": Row("editor", 200, 404, first="/v1/rules/{name}/pause"),
    "POST /v1/pause": Row("editor", 200, 404, lambda name: {"rules": [name]}),
    "POST /v1/resume": Row("editor", 200, 404, lambda name: {"rules": [name]}),
    "GET /v1/rules/{name}/compare": Row("viewer", 200, 404),
    "GET /v1/rules/{name}/versions": Row("viewer", 200, 404),
    "POST /v1/rules/{name}/versions/{n}/restore": Row("editor", 200, 404),
    "POST /v1/apply": Row("editor", 200, 422, lambda name: {"rules": [theirs(name, shadow=True)]}),
    "POST /v1/preview": Row("viewer", 200, 403, tried()),
    "POST /v1/dry-run": Row("analyst", 200, 403, tried()),
    "POST /v1/backtest": Row("analyst", 200, 403, tried(**{"from": DAY, "to": DAY})),
    "POST /v1/rules/{name}/decisions": Row("editor", 201, 404, {"partition": "2027-01-01"}),
    "GET /v1/rules/{name}/members": Row("viewer", 200, 404),
    "GET /v1/decisions": Row("viewer", 200, FILTERED),
    "POST /v1/decisions/bulk": Row(
        "editor", 200, FILTERED, {"action": "cancel", "where": {"state": "waiting"}, "dry_run": True}
    ),
    "GET /v1/decisions/{id}": Row("viewer", 200, 404),
    "GET /v1/decisions/{id}/causes": Row("viewer", 200, 404),
    "GET /v1/decisions/{id}/impact": Row("viewer", 200, 404),
    "POST /v1/decisions/{id}/retry": Row("editor", 201, 404, first="/v1/decisions/{id}/cancel"),
    "POST /v1/decisions/{id}/force": Row("editor", 200, 404),
    "POST /v1/decisions/{id}/cancel": Row("editor", 200, 404),
    "POST /v1/decisions/{id}/approve": Row("analyst", 200, 404),
    # Another team's rule is refused within the reply, as test_task_waits.py shows.
    "POST /v1/waits": Row("viewer", 200, SHARED, lambda name: {"items": [{"rule": name, "partition": DAY}]}),
    "POST /v1/waits/open": Row("viewer", 200, 404, lambda name: {"rule": name, "partition": DAY}),
    "POST /v1/events": Row("sender", 200, 403, {"type": "hush.paid"}),
    "GET /v1/events": Row("viewer", 200, FILTERED),
    "GET /v1/hooks": Row("viewer", 200, SHARED),
    "GET /v1/queues": Row("viewer", 200, FILTERED),
    "GET /v1/queues/{name}/dead-letters": Row("viewer", 200, 404),
    "POST /v1/queues/{name}/dead-letters/replay": Row("editor", 200, 404, {"ids": [1]}),
    "POST /v1/queues/{name}/dead-letters/discard": Row("admin", 200, body={"ids": [1]}),
    "GET /v1/alerts": Row("viewer", 200, FILTERED),
    "GET /v1/graph": Row("viewer", 200, FILTERED),
    "GET /v1/report": Row("viewer", 200, FILTERED),
    "POST /v1/channels/{name}/test": Row("editor", 200, 404),
    "POST /v1/airflow/{name}/hint": Row("sender", 204, 403, {"dag_id": "hush_payroll", "run_id": "a"}),
    "POST /v1/backfills": Row("editor", 201, 404, lambda name: {"rule": name, "from": DAY, "to": DAY}),
    "GET /v1/backfills": Row("viewer", 200, FILTERED),
    "GET /v1/backfills/{id}": Row("viewer", 200, 404),
    "POST /v1/backfills/{id}/cancel": Row("editor", 200, 404),
    "GET /v1/calendars": Row("viewer", 200, SHARED),
    "GET /v1/calendars/{name}": Row("viewer", 200, SHARED),
    "PUT /v1/calendars/{name}": Row("admin", 200, body={"holidays": []}),
    "DELETE /v1/calendars/{name}": Row("admin", 204),
    "GET /v1/airflow/{name}": Row("viewer", 200, SHARED),
    "POST /v1/airflow/{name}/hold": Row("admin", 200),
    "POST /v1/airflow/{name}/release": Row("admin", 200),
    "POST /v1/tokens": Row("admin", 201, body=lambda name: {"name": f"{name}-new", "role": "admin"}),
    "GET /v1/tokens": Row("admin", 200),
    "DELETE /v1/tokens/{name}": Row("admin", 204),
    "GET /v1/me": Row("sender", 200, SHARED),
    "GET /v1/audit": Row("viewer", 200, FILTERED),
    "GET /metrics": Row("viewer", 200, FILTERED),
}
# These routes ignore dagcue's tokens, so they answer everyone alike. A hook takes its own secret.
WITHOUT_TOKEN = {
    "GET /healthz": 200,
    "GET /readyz": 200,
    "GET /openapi.json": 200,
    "GET /docs": 200,
    "GET /docs/start.js": 200,
    "GET /docs/assets/{filename}": 200,
    "POST /v1/hooks/{name}": 401,
    "POST /v1/hooks/{name}/": 401,
    "POST /v1/hooks/{name}/api/v1/lineage": 401,
    "POST /v1/hooks/api/v1/lineage": 401,
}


def line_of(method, flask_path):
    return f"{method} " + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", flask_path)


class Walk:
    def __init__(self, company):
        hook = HookSettings("lineage", "openlineage", ("the-hooks-secret",))
        senders = {"hooks": {hook.name: hook}, "queues": idle_queues("hush_queue")}
        finance = replace(FINANCE, events=(*FINANCE.events, "hush_queue.*"))
        self.admin = admin = company.restart(SALES, finance, **senders).admin
        self.callers = {("admin", "finance"): admin}
        for team, events in (("finance", ["hush.*", "airflow.default.hint"]), ("sales", ["orders.*"])):
            for role in ROLES[:-1]:
                posts = {"events": events} if role in ("sender", "editor") else {}
                self.callers[role, team] = company.member(role, team, **posts)
        self._numbers = count()
        # Create a backfill, so that every list has something of finance's in it.
        self.target("POST /v1/backfills/{id}", Row("admin", 200))
        admin.save("hush-late", "hush_payroll", team="finance", conditions=[APPROVAL], wait={"timeout": "1s"})
        admin.open(DAY, "hush-late")
        admin.emit("hush.paid")
        admin.wait("2s")

    def target(self, line, row):
        """Creates the resource that the route acts on afresh, and returns the request."""
        admin, (method, path) = self.admin, line.split()
        name = f"hush-{next(self._numbers)}"
        names = {"name": name, "n": 1}
        admin.post("/v1/rules", theirs(name))
        match path.split("/")[2:3]:
            case ["rules"] if path.endswith("/members"):
                admin.patch(name, for_each={"keys": ["tenant"], "members": ["acme"]})
                admin.open(DAY, name)
            case ["decisions"]:
                names["id"] = admin.open(DAY, name)["id"]
            case ["backfills"]:
                names["id"] = admin.post("/v1/backfills", {"rule": name, "from": DAY, "to": DAY})["id"]
            case ["calendars"]:
                admin.send("PUT", f"/v1/calendars/{name}", {"holidays": [DAY]}).ok()
            case ["tokens"]:
                admin.member("admin", name=name)
            case ["channels"]:
                names["name"] = "hush_pager"
            case ["queues"]:
                names["name"] = "hush_queue"
            case ["airflow"]:
                names["name"] = "default"
        if row.first:
            admin.post(row.first.format(**names))
        return method, path.format(**names), row.body(name) if callable(row.body) else row.body

    def state(self):
        return [self.admin.get(f"/v1/{each}", limit=1) for each in ("audit", "events")]


def expected(row, role, team):
    # A sender's routes depend on the token's `events`, which this viewer and this analyst lack.
    if ROLES.index(role) < ROLES.index(row.least) or (
        row.least == "sender" and row.outside == 403 and role in ROLES[1:3]
    ):
        return 403
    return row.inside if team == "finance" or row.outside in (FILTERED, SHARED) else row.outside


def walk_route(walk, line, row):
    request = walk.target(line, row)
    wanted = {caller: expected(row, *caller) for caller in walk.callers}
    before = walk.state()
    for token in (None, "dagcue_unknown"):
        assert walk.admin.using(token).send(*request).status == 401
    for caller in (each for each, status in wanted.items() if status >= 400):
        assert walk.callers[caller].send(*request).status == wanted[caller], caller
    assert walk.state() == before
    for caller in (each for each, status in wanted.items() if status < 400):
        reply = walk.callers[caller].send(*request)
        assert reply.status == wanted[caller], (caller, reply.text)
        if row.outside == FILTERED:
            assert bool(re.search("hush|finance", reply.text)) == (caller[1] == "finance"), caller
        if request[0] != "GET":
            request = walk.target(line, row)


@pytest.fixture
def walk(company):
    return Walk(company)


@on_sqlite
def test_no_route_is_missing_from_the_table(dagcue):
    served = {
        line_of(method, each.rule)
        for each in dagcue.app.url_map.iter_rules()
        if not each.endpoint.startswith("console")
        for method in each.methods - {"HEAD", "OPTIONS"}
    }
    assert served == TABLE.keys() | WITHOUT_TOKEN.keys()


def test_each_route_answers_each_caller_as_the_table_says(walk, clock, subtests):
    for line, row in TABLE.items():
        # Let time pass, so that the wrong tokens do not reach the limit on failed sign-ins.
        clock.advance("1m")
        with subtests.test(line):
            walk_route(walk, line, row)


@on_sqlite
def test_a_token_makes_no_difference_to_the_routes_that_take_none(walk, clock):
    for line, status in WITHOUT_TOKEN.items():
        clock.advance("1m")
        method, path = line.format(name="lineage", filename="swagger-ui.css").split()
        for api in (walk.admin.using(None), *walk.callers.values()):
            reply = api.send(method, path, {} if method == "POST" else None)
            assert (reply.status, "hush" in reply.text) == (status, False), line


@on_sqlite
def test_the_reference_lists_each_route_with_its_least_role(dagcue):
    listed = {
        line_of(method.upper(), path): re.findall(r"Least role: `(\w+)`", operation.get("description", ""))
        for path, operations in dagcue.get("/openapi.json")["paths"].items()
        for method, operation in operations.items()
    }
    with_role = {line: roles[0] for line, roles in listed.items() if roles}
    assert with_role == {line: row.least for line, row in TABLE.items()}
    assert with_role == {line_of(route.method, route.path): route.role for route in ROUTES}
    assert listed.keys() - with_role.keys() <= WITHOUT_TOKEN.keys()


def with_an_unknown_field(body):
    """Yields copies of a body, each with the field `zzz` in another of the mappings that have a schema."""
    yield body | {"zzz": 1}
    for name, value in body.items():
        if isinstance(value, dict) and name != "params":
            yield from (body | {name: each} for each in with_an_unknown_field(value))
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield from (body | {name: [each]} for each in with_an_unknown_field(value[0]))


@on_sqlite
def test_each_route_refuses_an_unknown_field_or_parameter_and_changes_nothing(walk, subtests):
    for line, row in TABLE.items():
        with subtests.test(line):
            method, path, body = walk.target(line, row)
            before = walk.state()
            replies = [walk.admin.send(method, path, each) for each in with_an_unknown_field(body or {})]
            replies += [walk.admin.send(method, path, body, zzz=value) for value in ("1", "")]
            for reply in replies:
                assert [field.rpartition(".")[2] for field in reply.errors] == ["zzz"]
            assert walk.state() == before


@on_sqlite
def test_a_route_that_takes_no_body_takes_an_empty_one_and_no_other(walk, subtests):
    for line, row in TABLE.items():
        if row.body is None:
            with subtests.test(line):
                method, path, _ = walk.target(line, row)
                others = [walk.admin.send(method, path, data=each).status for each in ("for=1h", "[1]")]
                assert others == [400, 422]
                for data in ("", "\n", "{}", "null"):
                    assert walk.admin.send(method, path, data=data).status == row.inside
                    method, path, _ = walk.target(line, row)


@on_sqlite
def test_a_patch_cannot_remove_a_field_that_does_not_exist(dagcue):
    saved = dagcue.save(params={"least": {"value": 1}})
    patch = {"shadw": None, "launch": {"retires": None}, "params": {"least": {"mni": None}}}
    errors = dagcue.send("PATCH", "/v1/rules/r", patch).errors
    assert errors.keys() == {"shadw", "launch.retires", "params.least.mni"}
    assert errors["launch.retires"] == "Unknown field. Did you mean 'retries'?"
    known = {"shadow": None, "params": {"least": None}, "launch": {"conf": {"any": None}}}
    assert dagcue.send("PATCH", "/v1/rules/r", saved | known).status == 200
