from concurrent.futures import ThreadPoolExecutor

import pytest

from dagcue.services.auth.tokens import first_admin_token
from tests.support.api import ADMIN_TOKEN
from tests.support.service import on_sqlite


def status(api):
    return api.send("GET", "/v1/me").status


def test_a_revoked_token_fails_at_once_on_another_replica(start):
    one, other = start(), start()
    token = one.member("editor", name="ana").token
    assert status(other.using(token)) == 200
    one.send("DELETE", "/v1/tokens/ana").ok(204)
    assert [status(each.using(token)) for each in (other, one)] == [401, 401]


def test_a_new_token_of_the_same_name_does_not_bring_the_old_one_back(dagcue):
    old = dagcue.member("editor", name="ana")
    assert dagcue.send("POST", "/v1/tokens", {"name": "ana", "role": "viewer"}).status == 409
    dagcue.send("DELETE", "/v1/tokens/ana").ok()
    assert [status(dagcue.member("viewer", name="ana")), status(old)] == [200, 401]


def test_a_token_expires_at_its_instant_whatever_zone_that_was_given_in(dagcue, clock):
    ana = dagcue.member("viewer", expires_at="2027-03-02T08:00:00+08:00")
    clock.set("2027-03-01T23:59:59Z")
    assert status(ana) == 200
    clock.set("2027-03-02T00:00:00Z")
    refused = ana.send("GET", "/v1/me")
    assert (refused.status, refused.json["detail"]) == (401, "The token expired at 2027-03-02T00:00:00Z.")


@on_sqlite
def test_the_secret_is_shown_once(dagcue):
    issued = dagcue.send("POST", "/v1/tokens", {"name": "ana", "role": "viewer"})
    secret = issued.json["token"]
    assert issued.headers["Cache-Control"] == "no-store"
    assert len(secret.removeprefix("dagcue_")) == 43
    for path in ("/v1/tokens", "/v1/audit"):
        assert "ana" in (text := dagcue.send("GET", path).text)
        assert secret not in text


@on_sqlite
def test_only_the_whole_token_in_a_bearer_header_signs_in(dagcue):
    token, nobody = dagcue.member("viewer").token, dagcue.using(None)
    for header in (f"bearer {token}", f"Bearer  {token} "):
        assert nobody.send("GET", "/v1/me", headers={"Authorization": header}).status == 200
    for header in ("", "Bearer", token, f"Basic {token}", f"Bearer {token[:-1]}", f"Bearer {token.upper()}"):
        refused = nobody.send("GET", "/v1/me", headers={"Authorization": header})
        assert (refused.status, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert token[:-1] not in refused.text
    assert nobody.send("GET", "/v1/me", token=token).status == 401


@on_sqlite
def test_a_token_that_could_not_work_as_meant_is_refused(company):
    for fields, field, words in (
        ({"role": "editor"}, "teams", "sales, finance"),
        ({"role": "editor", "teams": ["sale"]}, "teams", "Did you mean 'sales'?"),
        ({"role": "admin", "teams": ["sales"]}, "teams", "every team"),
        ({"role": "sender"}, "events", "orders.*"),
        ({"role": "admin", "events": ["*"]}, "events", "every type"),
        ({"role": "owner"}, "role", "analyst"),
        ({"role": "admin", "expires_at": "2027-01-01"}, "expires_at", "future"),
        ({"role": "admin", "name": "a/b"}, "name", "letters"),
    ):
        assert words in company.admin.send("POST", "/v1/tokens", {"name": "ana"} | fields).errors[field]
    assert company.admin.get("/v1/tokens")["items"] == []


@on_sqlite
@pytest.mark.parametrize("name", ["admin", "dagcue"])
def test_no_token_takes_a_name_that_the_audit_log_gives_to_another(dagcue, name):
    assert dagcue.send("POST", "/v1/tokens", {"name": name, "role": "editor"}).status == 409


def test_a_sender_posts_only_its_types_and_a_batch_with_another_stores_nothing(dagcue):
    sender = dagcue.member("sender", events=["orders.*"])
    for kind in ("payroll.run", "Orders.loaded", "orders"):
        assert sender.send("POST", "/v1/events", [{"type": "orders.loaded"}, {"type": kind}]).status == 403
    assert dagcue.get("/v1/events")["items"] == []
    assert sender.emit("orders.loaded")["duplicate"] is False


@on_sqlite
def test_a_role_below_admin_posts_events_only_if_its_token_lists_them(dagcue):
    event = {"type": "orders.loaded"}
    for role in ("viewer", "analyst", "editor"):
        assert dagcue.member(role).send("POST", "/v1/events", event).status == 403
        assert dagcue.member(role, name=f"{role}-ci", events=["orders.*"]).post("/v1/events", event)


def test_replicas_that_start_together_make_one_admin_token(start):
    started = [start(admin_token=None) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        [token] = filter(None, pool.map(lambda each: first_admin_token(each.rt), started))
    assert started[0].using(token).get("/v1/me")["role"] == "admin"
    assert status(started[0].using(ADMIN_TOKEN)) == 401


@on_sqlite
def test_no_admin_token_is_made_where_the_operator_set_one(dagcue):
    assert first_admin_token(dagcue.rt) is None


def test_a_start_with_no_working_admin_token_makes_another(start, clock):
    dagcue = start(admin_token=None)
    first = dagcue.using(first_admin_token(dagcue.rt))
    brief = first.member("admin", name="brief", expires_at="2027-03-02")
    brief.send("DELETE", "/v1/tokens/admin").ok()
    brief.member("viewer", name="admin")
    assert first_admin_token(dagcue.rt) is None
    clock.advance("1d")
    assert dagcue.using(first_admin_token(dagcue.rt)).get("/v1/me")["role"] == "admin"
