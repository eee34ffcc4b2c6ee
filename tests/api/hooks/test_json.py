"""The `json` format, which serves any sender that has no format of its own."""

from tests.api.hooks.senders import Sent, erp
from tests.support.service import on_sqlite

pytestmark = on_sqlite

PLAIN = '[hooks.h]\nformat = "json"\nsecret = "${SECRET}"\n'
FORM = "application/x-www-form-urlencoded"


def test_any_body_is_an_event(hooked_with):
    hooked = hooked_with(PLAIN)
    for raw, media_type, data in [
        (b'\xef\xbb\xbf{"a": 1}\r\n', "application/json", {"a": 1}),
        (b'{"a": "b=c"}', FORM, {"a": "b=c"}),
        (b"job=load&note=%C3%A9t%C3%A9+1", FORM, {"job": "load", "note": "été 1"}),
        (b"done", "text/plain", "done"),
        (b"", "application/json", {}),
        (b"", "application/json", {}),
    ]:
        event = hooked.stored(Sent("json", raw).but(content_type=media_type))
        assert (event["type"], event["data"]) == ("h.event", data)


def test_a_list_is_an_event_for_each_item(hooked_with):
    hooked = hooked_with(PLAIN + 'id = "data.n"')
    assert hooked.duplicates(Sent("json", [{"n": 1}, {"n": 2}, {"n": 1}])) == [False, False, True]


def test_expressions_see_the_body_the_item_and_the_headers_but_no_token(hooked_with):
    hooked = hooked_with(
        PLAIN
        + """each = "body.loads"
        type = "headers['x-kind'] + default(headers.authorization, '')"
        id = "body.batch + '-' + data.table"
        """
    )
    event = hooked.stored(Sent("json", {"batch": "b1", "loads": [{"table": "orders"}]}).but(x_kind="loaded"))
    assert (event["type"], event["id"], event["data"]) == ("h.loaded", "b1-orders", {"table": "orders"})
    assert "not a list" in hooked.send(Sent("json", {"loads": 3})).errors["each"]


def test_a_time_may_be_spelled_as_senders_spell_it(hooked):
    spellings = (1803600000, "1803600000", 1803600000000, 1803600000.0, "2027-02-26 08:00+08:00", "20270226")
    for batch, finished in enumerate(spellings):
        sent = erp(batch=batch)
        assert hooked.stored(sent.but(sent.body | {"finished": finished}))["time"] == "2027-02-26T00:00:00Z"


def test_a_body_that_does_not_fit_the_expressions_is_refused_with_the_reason(hooked):
    body = erp().body
    for changes, field, message in [
        ({"batch": {"date": "20270227"}}, "id", "body.batch.id is missing"),
        ({"kind": ["a"]}, "type", "not text"),
        ({"finished": "03/01/2027"}, "time", "ambiguous"),
        ({"finished": 1e300}, "time", "not a time"),
        ({"finished": 20270226}, "time", "not a time"),
        ({"batch": {"id": 1, "date": "9" * 201}}, "partition", "200 characters"),
    ]:
        assert message in hooked.send(Sent("json", body | changes)).errors[field]
    assert hooked.events() == []


def test_only_true_is_a_success(hooked_with):
    hooked = hooked_with(PLAIN + 'success = "body.ok"')
    outcomes = [hooked.stored(Sent("json", {"ok": ok}))["data"]["outcome"] for ok in (True, False, None)]
    assert outcomes == ["success", "failure", None]
    for ok in ("false", 0):
        assert "not true or false" in hooked.send(Sent("json", {"ok": ok})).errors["success"]
