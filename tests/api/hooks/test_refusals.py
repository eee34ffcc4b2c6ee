"""The count of deliveries that a hook has refused, and who may see it."""

import pytest
import sqlalchemy as sa

from dagcue.config.hooks import HookSettings
from dagcue.config.limits import Limits
from dagcue.core.access import Team
from dagcue.services.runtime import meter
from tests.console.pages import visit
from tests.support.service import on_sqlite

SECRET = "the-secret-of-the-hook"
WRONG_SECRET = "The secret or signature was wrong or missing."
EVENT = '{"specversion": "1.0", "id": "1", "source": "erp", "type": "closed"}'


@pytest.fixture
def replica(start, monkeypatch):
    monkeypatch.setattr(meter, "FLUSH_SECONDS", 600)
    teams = [Team("sales", ("etl",), events=("erp.orders*",)), Team("risk", events=("erpx.*",))]
    hooks = {"erp": HookSettings("erp", "cloudevents", (SECRET,))}
    return lambda: start(teams=teams, hooks=hooks)


def deliver(dagcue, token, body=EVENT, **headers):
    headers["Content-Type"] = "application/cloudevents+json"
    return (
        dagcue.app.test_client().post(f"/v1/hooks/erp?token={token}", data=body, headers=headers).status_code
    )


def refused(api):
    [hook] = api.get("/v1/hooks")["items"]
    return hook["refused"]


def test_refusals_add_up_over_replicas_and_none_touches_the_database(replica):
    first, second = replica(), replica()
    assert refused(first) == {"count": 0, "at": None, "reason": None}
    statements = []
    sa.event.listen(second.rt.db.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    first.clock.set("2027-03-01T13:00:00Z")
    statuses = [deliver(second, "wrong") for _ in range(Limits().failed_sign_ins_per_minute + 1)]
    assert (statuses[0], statuses[-1], statements) == (401, 429, [])
    deliver(first, "wrong")
    second.rt.meter.flush()
    assert refused(first) == {
        "count": len(statuses) + 1,
        "at": "2027-03-01T13:00:00Z",
        "reason": WRONG_SECRET,
    }


@on_sqlite
def test_the_reason_quotes_nothing_that_was_sent(replica):
    dagcue = replica()
    deliver(dagcue, SECRET, **{"Content-Encoding": "private-words"})
    assert refused(dagcue)["reason"] == "The body's content type or encoding is not supported."
    deliver(dagcue, SECRET, '{"specversion": "private-words"}')
    assert refused(dagcue)["reason"] == "The body was not what this hook's format expects."
    deliver(dagcue, SECRET, " " * 2**21)
    assert refused(dagcue)["reason"] == "The body was too large, or held too many events."


@pytest.mark.parametrize(("glob", "is_shown"), [("*.orders", True), ("er?.orders", True), ("crm*", False)])
def test_a_rule_waits_on_a_hook_if_its_glob_can_match_the_hooks_events(start, glob, is_shown):
    dagcue = start(hooks={"erp": HookSettings("erp", "cloudevents", (SECRET,))})
    dagcue.save(conditions=[{"name": "e", "type": "event", "event": glob}])
    deliver(dagcue, "wrong")
    assert refused(dagcue)["count"] == 1
    console = visit(dagcue)
    assert ("Refused erp hook" in console.get("/").text) is is_shown
    assert ("erp refused its latest delivery" in console.get("/rules/r").text) is is_shown


@on_sqlite
def test_a_team_that_has_lost_a_hooks_events_sees_no_refusal(replica, start):
    before = replica()
    before.save(team="sales", conditions=[{"name": "e", "type": "event", "event": "erp.orders"}])
    dagcue = start(teams=[Team("sales", ("etl",))], hooks=before.rt.settings.hooks)
    deliver(dagcue, "wrong")
    assert refused(dagcue)["count"] == 1
    console = visit(dagcue.member("viewer", "sales"))
    assert not any(WRONG_SECRET in console.get(path).text for path in ("/", "/rules/r"))


def test_a_team_that_waits_on_a_hook_sees_its_refusals_until_a_delivery_is_accepted(replica):
    dagcue = replica()
    dagcue.save(team="sales", conditions=[{"name": "e", "type": "event", "event": "erp.orders"}])
    sales, risk = dagcue.member("viewer", "sales"), dagcue.member("editor", "risk")
    deliver(dagcue, "wrong")
    assert (refused(sales)["count"], risk.get("/v1/hooks")["items"]) == (1, [])
    console = visit(sales)
    assert f"1 refused last now {WRONG_SECRET}" in console.get("/hooks").text
    assert "Refused erp hook" in console.get("/").text
    assert "Refused erp" not in visit(risk).get("/").text
    waiting = ("/rules/r", f"/decisions/{dagcue.open('2027-02-28')['id']}")
    for path in waiting:
        assert f"erp refused its latest delivery (now). {WRONG_SECRET}" in console.get(path).text

    assert deliver(dagcue, SECRET) == 200
    assert "A later delivery was accepted." in console.get("/hooks").text
    assert "Refused erp" not in console.get("/").text
    assert not any("refused its" in console.get(path).text for path in waiting)
    # The team is not granted events of that type.
    assert sales.get("/v1/hooks")["items"][0]["last_event"] is None
