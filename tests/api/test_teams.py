"""A team can neither change nor learn about what belongs to another team."""

from dataclasses import replace

import pytest

from tests.api.company import APPROVAL, DAY, FINANCE, ORDERS, ROWS, SALES, rule
from tests.support.service import on_sqlite

LEDGER = ROWS | {"source": "hush_ledger"}
LISTS = ("rules", "decisions", "backfills", "events", "alerts", "audit")


def waits_on(name):
    return [{"name": "before", "type": "rule", "rule": name}]


def upstream_dag(dag, **fields):
    return [{"name": "before", "type": "dag", "dag": dag, **fields}]


def group(*members):
    return {"name": f"any_{members[0]['name']}", "type": "group", "of": list(members)}


def everything_seen_by(api):
    return "".join(api.send("GET", f"/v1/{each}").text for each in LISTS)


UNGRANTED = {
    "launch.dag": rule(dag="hush_payroll"),
    "launch.airflow": rule(launch={"airflow": "hush_airflow"}),
    "launch.branches.0.dag": rule(launch={"branches": [{"when": "attempt > 1", "dag": "hush_payroll"}]}),
    "launch.not_while.0": rule(launch={"not_while": ["hush_*"]}),
    "launch.not_while.1": rule(launch={"not_while": ["etl*", "*"]}),
    "notify.0.channels.0": rule(notify=[{"channels": ["hush_pager"]}]),
    "deadlines.0.channels.0": rule(
        deadlines=[{"name": "d", "from": "opened", "after": "1h", "channels": ["hush_pager"]}]
    ),
    "conditions.0.source": rule(conditions=[LEDGER]),
    "conditions.1.source": rule(
        conditions=[ORDERS, {"name": "q", "type": "sql", "source": "hush_ledger", "query": "SELECT 1"}]
    ),
    "conditions.0.of.1.source": rule(conditions=[group(ORDERS, LEDGER)]),
    "conditions.0.of.0.of.0.event": rule(conditions=[group(group(ORDERS | {"event": "hush.paid"}))]),
    "conditions.0.event": rule(conditions=[ORDERS | {"event": "*"}]),
    "conditions.0.dag": rule(conditions=upstream_dag("hush_payroll")),
    "conditions.0.airflow": rule(conditions=upstream_dag("ingest_orders", airflow="hush_airflow")),
    "conditions.0.rule": rule(conditions=waits_on("hush-close")),
    "conditions.0.of.0.rule": rule(conditions=[group(*waits_on("hush-close"))]),
}


@on_sqlite
def test_what_is_not_granted_is_refused_in_every_field_and_by_every_way_in(company, airflow):
    company.finance.save("hush-close", "hush_payroll")
    sales = company.sales
    sales.save("r")
    for field, document in UNGRANTED.items():
        for method, path, body, prefix in (
            ("POST", "/v1/rules", document | {"name": "new"}, ""),
            ("PUT", "/v1/rules/r", document, ""),
            ("PATCH", "/v1/rules/r", document, ""),
            ("POST", "/v1/apply", {"rules": [document]}, "rules.0."),
            ("POST", "/v1/preview", {"rule": document}, "rule."),
            ("POST", "/v1/dry-run", {"rule": document}, "rule."),
            ("POST", "/v1/backtest", {"rule": document, "from": DAY, "to": DAY, "live": True}, "rule."),
        ):
            assert list(sales.send(method, path, body).errors) == [prefix + field], (method, path)
    assert [(each["name"], each["version"]) for each in sales.get("/v1/rules")["items"]] == [("r", 1)]


@on_sqlite
def test_grants_bind_an_admin_too_and_a_member_of_two_teams_cannot_mix_them(company):
    mixed = rule(team="sales", conditions=[LEDGER])
    for api in (company.admin, company.member("editor", "sales", "finance")):
        assert list(api.send("POST", "/v1/rules", mixed).errors) == ["conditions.0.source"]
        assert "Say which team" in api.send("POST", "/v1/rules", rule()).errors["team"]


@on_sqlite
def test_a_refusal_reads_the_same_whether_or_not_another_team_has_the_thing(company):
    company.finance.save("hush-close", "hush_payroll")
    for document, real in (
        (lambda it: rule(conditions=[ROWS | {"source": it}]), "hush_ledger"),
        (
            lambda it: rule(conditions=[{"name": "f", "type": "file", "source": it, "path": "a"}]),
            "hush_ledger",
        ),
        (lambda it: rule(launch={"airflow": it}), "hush_airflow"),
        (lambda it: rule(conditions=waits_on(it)), "hush-close"),
        (lambda it: rule(notify=[{"channels": [it]}]), "hush_pager"),
        (lambda it: rule(dag=it), "hush_payroll"),
        (lambda it: rule(team=it), "finance"),
    ):
        theirs, nobodys = (
            company.sales.send("POST", "/v1/rules", document(name)).text.replace(name, "NAME")
            for name in (real, real[:-1] + "x")
        )
        assert theirs == nobodys
        assert real not in nobodys


def test_lists_and_their_filters_hold_only_the_callers_own(company):
    finance, sales = company.finance, company.sales
    finance.save("hush-close", "hush_payroll", conditions=[ORDERS, ORDERS | {"name": "b", "event": "hush.*"}])
    finance.save("hush-picky", "hush_payroll", conditions=[ORDERS | {"where": "data.big == true"}])
    backfill = finance.post("/v1/backfills", {"rule": "hush-close", "from": "2027-01-01", "to": "2027-01-01"})
    sales.save(conditions=[ORDERS])
    company.admin.emit("orders.loaded", DAY, big=False)
    company.admin.emit("hush.paid", DAY)
    company.admin.settle()

    assert "hush" not in everything_seen_by(sales)
    [event] = sales.get("/v1/events")["items"]
    assert ([each["rule"] for each in event["fed"]], event["ignored"]) == (["r"], [])
    for path, query in (
        ("rules", {"team": "finance"}),
        ("decisions", {"team": "finance"}),
        ("decisions", {"rule": "hush-close"}),
        ("decisions", {"rule": "hush-close", "partition": DAY}),
        ("decisions", {"backfill": backfill["id"]}),
        ("backfills", {"rule": "hush-close"}),
        ("events", {"type": "hush.*"}),
        ("events", {"type": "hush.paid"}),
        ("audit", {"team": "finance"}),
        ("audit", {"subject": "hush-close"}),
        ("audit", {"actor": "hush-editor"}),
    ):
        assert finance.get(f"/v1/{path}", **query)["items"], (path, query)
        assert sales.get(f"/v1/{path}", **query) == {"items": [], "next": None}, (path, query)
    assert sales.get("/v1/decisions", rule="hush-close", partition="no date")["items"] == []


def test_an_event_that_fed_only_another_team_reads_as_one_that_nobody_waited_for(company):
    company.finance.save("hush-close", "hush_payroll", conditions=[ORDERS])
    company.admin.emit("orders.loaded", DAY)
    company.admin.emit("orders.other", DAY)
    company.admin.settle()
    other, fed = company.sales.get("/v1/events")["items"]
    assert (fed["fed"], fed["why"]) == ([], other["why"])


def test_a_grant_is_not_read_as_a_pattern_of_the_database(company):
    company.restart(replace(SALES, events=("a_c", "d%*", "Orders.*")), FINANCE)
    for kind in ("a_c", "abc", "d%x", "dx", "orders.loaded"):
        company.admin.emit(kind)
    assert {each["type"] for each in company.sales.get("/v1/events", type="*")["items"]} == {"a_c", "d%x"}


def test_a_glob_that_is_wider_than_its_grant_takes_in_only_granted_events(company):
    company.restart(replace(SALES, events=("zone.?",)), FINANCE)
    company.admin.emit("zone.hush-before", DAY)
    company.admin.settle()
    document = rule(conditions=[ORDERS | {"event": "zone.*", "min": 5}])
    company.sales.post("/v1/rules", document)
    for kind in ("zone.a", "zone.hush-after"):
        company.admin.emit(kind, DAY)
    company.admin.settle()
    tried = company.sales.post("/v1/dry-run", {"rule": document, "partition": DAY})
    [replayed] = company.sales.post("/v1/backtest", {"rule": document, "from": DAY, "to": DAY})["items"]
    assert [it["conditions"][0]["value"] for it in (company.sales.decision(), tried, replayed)] == [1, 1, 1]


@on_sqlite
@pytest.mark.parametrize(("grant", "glob"), [("*ingest*", "[!ingest]*"), ("?", "*")])
def test_not_while_is_no_window_on_dags_that_are_not_granted(company, airflow, grant, glob):
    company.restart(replace(SALES, upstreams=(grant,)), FINANCE)
    airflow.add_run("hush_payroll", "manual", state="running")
    saved = company.sales.send("POST", "/v1/rules", rule(launch={"not_while": [glob]}))
    if saved.status == 201:
        company.sales.open(DAY)
        company.admin.settle()
    assert "hush" not in everything_seen_by(company.sales)


@on_sqlite
def test_a_granted_upstream_rule_gives_its_outcome_and_nothing_more(company, airflow):
    airflow.auto_finish = True
    company.finance.save("fx-rates", "hush_payroll", launch={"conf": {"account": "hush"}})
    company.sales.save(conditions=waits_on("fx-rates"))
    theirs = company.finance.open(DAY, "fx-rates")
    company.admin.wait("1m")
    assert company.sales.standing(DAY).startswith("succeeded")
    assert "hush" not in everything_seen_by(company.sales)
    for path in ("/v1/rules/fx-rates", f"/v1/decisions/{theirs['id']}"):
        assert company.sales.send("GET", path).status == 404


@on_sqlite
def test_a_cycle_through_another_team_is_refused_without_naming_its_other_rules(company):
    company.sales.save("sales-daily")
    company.finance.save("hush-close", "hush_payroll", conditions=waits_on("sales-daily"))
    company.finance.save("fx-rates", "hush_payroll", conditions=waits_on("hush-close"))
    reply = company.sales.send("PATCH", "/v1/rules/sales-daily", {"conditions": waits_on("fx-rates")})
    assert "for ever" in reply.errors["conditions.0.rule"]
    assert "hush" not in reply.text


@pytest.mark.parametrize("deleted", [False, True])
def test_another_teams_rule_name_cannot_be_taken_or_used_to_read_its_past(company, deleted):
    company.finance.save("close", "hush_payroll", conditions=[LEDGER])
    company.finance.open(DAY, "close")
    company.admin.settle()
    if deleted:
        company.finance.send("DELETE", "/v1/rules/close").ok()
    before, mine = everything_seen_by(company.finance), rule("close")
    for method, path, body, status in (
        ("POST", "/v1/rules", mine, 409),
        ("PUT", "/v1/rules/close", mine, 409 if deleted else 404),
        ("POST", "/v1/apply", {"rules": [mine]}, 422),
        ("POST", "/v1/apply", {"rules": [mine], "dry_run": True}, 422),
        ("POST", "/v1/dry-run", {"rule": mine, "partition": DAY}, 422),
        ("POST", "/v1/backtest", {"rule": mine, "from": DAY, "to": DAY}, 422),
    ):
        reply = company.sales.send(method, path, body)
        assert (reply.status, "hush" in reply.text, "finance" in reply.text) == (status, False, False), path
    assert everything_seen_by(company.finance) == before


def test_only_an_admin_moves_a_rule_or_hands_on_a_deleted_name(company):
    both = company.member("editor", "sales", "finance")
    company.finance.save("close", "hush_payroll")
    moved = rule("close", team="sales")
    assert both.send("PUT", "/v1/rules/close", moved).status == 403
    assert both.send("PATCH", "/v1/rules/close", moved).status == 403
    assert "Only an admin" in both.send("POST", "/v1/apply", {"rules": [moved]}).errors["rules.0.team"]
    assert company.finance.send("PATCH", "/v1/rules/close", moved).status == 403
    company.finance.send("DELETE", "/v1/rules/close").ok()
    assert both.send("PUT", "/v1/rules/close", moved).status == 409
    assert company.admin.send("PUT", "/v1/rules/close", moved).status == 201


@pytest.fixture
def moved(company):
    """A rule that an admin has moved from finance to sales, with a decision and a backfill."""
    company.finance.save("close", "hush_payroll", description="hush", conditions=[APPROVAL])
    decision = company.finance.open(DAY, "close")
    backfill = company.finance.post("/v1/backfills", {"rule": "close", "from": DAY, "to": DAY})
    company.admin.save("close", team="sales", conditions=[APPROVAL])
    return "/v1/rules/close", f"/v1/decisions/{decision['id']}", f"/v1/backfills/{backfill['id']}"


def test_a_moved_rule_takes_its_decisions_and_backfills_along(company, moved):
    assert [company.sales.send("GET", path).status for path in moved] == [200] * 3
    assert [company.finance.send("GET", path).status for path in moved] == [404] * 3


def test_a_moved_rules_earlier_versions_are_hidden_and_restore_does_not_move_it_back(company, moved):
    assert [each["version"] for each in company.sales.get("/v1/rules/close/versions")["items"]] == [2]
    assert company.sales.send("POST", "/v1/rules/close/versions/1/restore").status == 404
    assert list(company.admin.send("POST", "/v1/rules/close/versions/1/restore").errors) == ["launch.dag"]


@on_sqlite
def test_each_team_is_told_of_a_move_without_the_others_version(company, moved):
    arrived, left = (api.get("/v1/audit")["items"][0] for api in (company.sales, company.finance))
    assert "hush" not in str(arrived)
    assert (left["actor"], left["subject"]) == ("admin", "close")
    assert "etl" not in str(left)


def test_prune_deletes_only_in_the_teams_of_the_rules_applied(company):
    company.finance.save("hush-close", "hush_payroll")
    for api in (company.sales, company.member("editor", "sales", "finance"), company.admin):
        company.sales.save("stale")
        applied = api.post("/v1/apply", {"rules": [rule(team="sales")], "prune": True})["items"]
        assert [each["name"] for each in applied if each["action"] == "deleted"] == ["stale"]
        assert api.post("/v1/apply", {"rules": [], "prune": True})["items"] == []
    foreign = {"rules": [rule("bait", "hush_payroll", team="finance")], "prune": True}
    assert list(company.sales.send("POST", "/v1/apply", foreign).errors) == ["rules.0.team"]
    assert {each["name"] for each in company.admin.get("/v1/rules")["items"]} == {"r", "hush-close"}


@on_sqlite
def test_an_analyst_tries_other_params_and_can_read_nothing_else_that_way(company):
    saved = rule(params={"least": {"value": 5, "max": 10}}, conditions=[ROWS | {"min": "{{ params.least }}"}])
    company.sales.post("/v1/rules", saved)
    analyst = company.member("analyst", "sales")
    for path, rest in (("/v1/dry-run", {}), ("/v1/backtest", {"from": DAY, "to": DAY, "live": True})):
        for change, status in (
            ({"params": {"least": {"value": 7, "max": 10}}}, 200),
            ({"params": {"least": {"value": 11, "max": 10}}}, 422),
            ({"params": {"least": {"value": 11, "max": 20}}}, 403),
            ({"conditions": [ROWS | {"table": "salaries"}]}, 403),
            ({"name": "unsaved"}, 403),
        ):
            assert analyst.send("POST", path, {"rule": saved | change, **rest}).status == status, change
    assert analyst.send("PATCH", "/v1/rules/r/params", {"least": {"value": 11, "max": 20}}).status == 422


@on_sqlite
def test_naming_someone_as_an_approver_does_not_let_them_into_the_team(company):
    company.sales.save(conditions=[APPROVAL | {"approvers": ["hush-editor"]}])
    decision = company.sales.open(DAY)
    assert [api.act(decision, "approve").status for api in (company.finance, company.sales)] == [404, 403]
