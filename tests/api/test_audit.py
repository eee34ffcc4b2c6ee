import pytest

from tests.api.company import APPROVAL, DAY, ORDERS, rule
from tests.support.service import on_sqlite


@pytest.fixture
def audited(company):
    """Makes a request, and returns the one entry that it added."""

    def entries():
        return company.admin.get("/v1/audit", limit=1000)["items"]

    def send(api, method, path, body=None):
        known = len(entries())
        api.send(method, path, body).ok()
        [entry] = entries()[: -known or None]
        assert entry["actor"] == api.get("/v1/me")["name"]
        return entry["action"], entry["before"], entry["after"]

    return send


def test_each_change_of_a_rule_has_the_rule_before_and_after(company, audited):
    def at(value):
        return rule(team="sales", params={"least": {"value": value}})

    sales, path = company.sales, "/v1/rules/r"
    assert audited(sales, "POST", "/v1/rules", at(1)) == ("rule.created", None, at(1))
    for method, where, body, before, after in (
        ("PUT", path, at(2), 1, 2),
        ("PATCH", path, {"params": {"least": {"value": 3}}}, 2, 3),
        ("PATCH", f"{path}/params", {"least": 4}, 3, 4),
        ("POST", "/v1/apply", {"rules": [at(5)]}, 4, 5),
        ("POST", f"{path}/versions/1/restore", None, 5, 1),
    ):
        assert audited(sales, method, where, body) == ("rule.updated", at(before), at(after))
    assert audited(sales, "POST", f"{path}/pause") == ("rule.paused", {"paused": False}, {"paused": True})
    assert audited(sales, "POST", f"{path}/resume") == ("rule.resumed", {"paused": True}, {"paused": False})
    assert audited(sales, "DELETE", path) == ("rule.deleted", at(1), None)
    assert len(company.member("viewer", "sales").get("/v1/audit", subject="r")["items"]) == 9


@on_sqlite
def test_a_pruned_rule_is_recorded_as_deleted(company, audited):
    company.sales.save("stale")
    company.sales.save("r")
    entry = audited(company.sales, "POST", "/v1/apply", {"rules": [rule()], "prune": True})
    assert entry == ("rule.deleted", rule("stale", team="sales"), None)


def test_each_act_on_a_decision_or_backfill_has_its_state_before_and_after(company, audited):
    sales = company.sales
    sales.save(conditions=[ORDERS])

    def act(verb):
        action, before, after = audited(sales, "POST", f"/v1/decisions/{sales.decision()['id']}/{verb}")
        return action, before["state"], after["state"], after["attempt"]

    action, before, after = audited(sales, "POST", "/v1/rules/r/decisions", {"partition": DAY})
    assert (action, before, after["partition"]) == ("decision.opened", None, DAY)
    assert act("cancel") == ("decision.cancelled", "waiting", "cancelled", 1)
    assert act("retry") == ("decision.retried", "cancelled", "waiting", 2)
    assert act("force") == ("decision.forced", "waiting", "ready", 2)
    action, before, after = audited(sales, "POST", "/v1/backfills", {"rule": "r", "from": DAY, "to": DAY})
    assert (action, before, after["first"], after["last"]) == ("backfill.started", None, DAY, DAY)
    action, before, after = audited(sales, "POST", f"/v1/backfills/{after['id']}/cancel")
    assert (action, before["state"], after["state"]) == ("backfill.cancelled", "running", "cancelled")


@on_sqlite
def test_an_approval_shows_in_its_entry(company, audited):
    company.sales.save(conditions=[APPROVAL])
    path = f"/v1/decisions/{company.sales.open(DAY)['id']}/approve"
    action, before, after = audited(company.member("analyst", "sales"), "POST", path)
    assert (action, before.get("approved_by"), after.get("approved_by")) == (
        "decision.approved",
        [],
        ["analyst-sales"],
    )


def test_what_belongs_to_no_team_is_recorded_for_admins_alone(company, audited):
    admin, token = company.admin, {"role": "viewer", "teams": ["sales"], "events": [], "expires_at": None}
    assert audited(admin, "POST", "/v1/tokens", {"name": "ana"} | token) == ("token.created", None, token)
    assert audited(admin, "DELETE", "/v1/tokens/ana") == ("token.revoked", token, None)
    free, held = {"held": False}, {"held": True}
    assert audited(admin, "POST", "/v1/airflow/default/hold") == ("airflow.held", free, held)
    assert audited(admin, "POST", "/v1/airflow/default/release") == ("airflow.released", held, free)
    _, nothing, first = audited(admin, "PUT", "/v1/calendars/ours", {"holidays": [DAY]})
    action, before, second = audited(admin, "PUT", "/v1/calendars/ours", {"holidays": ["2027-03-08"]})
    assert (action, nothing, before, first["holidays"]) == ("calendar.saved", None, first, [DAY])
    assert audited(admin, "DELETE", "/v1/calendars/ours") == ("calendar.deleted", second, None)
    assert company.sales.get("/v1/audit")["items"] == []


def test_what_changed_nothing_leaves_no_entry(company):
    sales = company.sales
    sales.save()
    sales.open(DAY)
    before = company.admin.get("/v1/audit")
    sales.save()
    sales.open(DAY)
    sales.post("/v1/rules/r/resume")
    sales.post("/v1/apply", {"rules": [rule("other")], "prune": True, "dry_run": True})
    sales.post("/v1/backfills", {"rule": "r", "from": DAY, "to": DAY, "dry_run": True})
    assert sales.send("POST", "/v1/apply", {"rules": [rule("good"), rule("bad", "hush_payroll")]}).errors
    assert company.admin.get("/v1/audit") == before


def test_pages_neither_skip_nor_repeat_while_entries_are_added(company):
    for number in range(5):
        company.sales.save(f"r{number}")
    seen, cursor = [], ""
    while cursor is not None:
        page = company.sales.get("/v1/audit", limit=2, cursor=cursor)
        seen, cursor = seen + [each["subject"] for each in page["items"]], page["next"]
        company.sales.save(f"later{len(seen)}")
    assert seen == ["r4", "r3", "r2", "r1", "r0"]
