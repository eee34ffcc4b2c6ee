"""Values that a database cannot hold are refused before they reach it, so SQLite and PostgreSQL agree."""

import json
from urllib.parse import quote

from dagcue.api.mount import ROUTES
from tests.api.company import DAY, ORDERS, rule
from tests.api.mutation import places, replaced
from tests.support.queues import idle_queues

# These are JSON text, because Python would not serialise all of them.
UNSTORABLE = ['"a\\u0000"', '"\\ud800"', '{"\\u0000": 1}', "NaN", "-Infinity", "1e999", "9" * 101]
HUGE = [2**31, 2**63, -(2**63) - 1, 10**99, 1e308]
ABSURD = ["0000-01-01", "0001-01-01T00:00:00+23:59", "1969-12-31", "2027-02-30", "9999-12-31T23:59:59-23:59"]
EDGES = ["1970-01-01T00:00:00+14:00", "1970-01-01", "2200-12-31", "2200-12-31T23:59:59-12:00"]
IN_A_URL = ["%00", "a%00b", "%ED%A0%80", "%FF", "NaN", "9" * 19, "9" * 3000, "-1", "%D9%A3", "%25", "%C2%B2"]

RULE = rule(
    timezone="Pacific/Kiritimati",
    schedule={"cron": "0 20 * * *", "start": "1970-01-02", "end": "2200-12-30"},
    partition={"offset": -1},
    params={"least": {"value": 1}},
    conditions=[ORDERS | {"shift": -1}],
    launch={"conf": {"a": 1}, "priority": 1},
)
HINT = {"dag_id": "etl", "run_id": "a"}
BODIES = [
    ("POST /v1/airflow/default/hint", HINT),
    (
        "POST /v1/events",
        {"type": "orders.loaded", "id": "1", "partition": DAY, "time": DAY, "data": {"a": 1}},
    ),
    ("PUT /v1/rules/r", RULE),
    ("PATCH /v1/rules/r/params", {"least": 1}),
    ("POST /v1/rules/r/decisions", {"partition": DAY}),
    ("POST /v1/waits/open", {"rule": "r", "partition": DAY, "since": DAY}),
    ("POST /v1/preview", {"rule": RULE, "after": DAY, "count": 2}),
    ("POST /v1/dry-run", {"rule": RULE, "partition": DAY}),
    ("POST /v1/backtest", {"rule": RULE, "from": DAY, "to": DAY}),
    ("POST /v1/backfills", {"rule": "r", "from": DAY, "to": DAY, "max_running": 1, "dry_run": True}),
    ("PUT /v1/calendars/ours", {"holidays": [DAY], "working_days": ["2027-02-27"]}),
    ("POST /v1/tokens", {"name": "ana", "role": "sender", "events": ["a"], "expires_at": "2030-01-01"}),
]
DATES = {"time", "start", "end", "after", "from", "to", "since", "expires_at", "holidays", "working_days"}


def fields_of_bodies():
    for line, body in BODIES:
        for place in places(body):
            # Skip the fields inside a nested rule: testing a rule's fields once is enough.
            if place[0] != "rule" or len(place) == 1:
                yield *line.split(), body, place


def is_date(path, place):
    # An event's partition is any text until a rule reads it.
    return place[-1] in DATES or place[0] in DATES or (place == ("partition",) and "events" not in path)


def test_what_cannot_be_stored_is_refused_in_any_field_and_the_field_is_named(dagcue):
    dagcue.post("/v1/rules", RULE)
    before = dagcue.get("/v1/audit")
    for method, path, body, place in fields_of_bodies():
        for text in UNSTORABLE:
            data = json.dumps(replaced(body, place, "HERE")).replace('"HERE"', text)
            assert list(dagcue.send(method, path, data=data).errors) == [".".join(map(str, place))], data
    assert (dagcue.get("/v1/audit"), dagcue.get("/v1/events")["items"]) == (before, [])


def test_an_absurd_date_is_refused_wherever_a_date_is_read(dagcue):
    dagcue.post("/v1/rules", RULE)
    for method, path, body, place in fields_of_bodies():
        for text in ABSURD if is_date(path, place) else ():
            assert dagcue.send(method, path, replaced(body, place, text)).status == 422, (path, place, text)
    for text in ABSURD:
        assert dagcue.send("GET", "/v1/decisions", rule="r", partition=text).status == 422


def test_huge_numbers_and_the_ends_of_time_are_taken_or_refused_and_trouble_no_worker(dagcue):
    summed = ORDERS | {"combine": "sum", "value": "data.a"}
    dagcue.save("summed", conditions=[summed], timezone="Etc/GMT+12")
    for method, path, body, place in fields_of_bodies():
        dagcue.send("PUT", "/v1/rules/r", RULE).ok()
        for number, value in enumerate([*HUGE, *EDGES, *ABSURD]):
            sent = replaced(body | ({"id": f"{place}{number}"} if "id" in body else {}), place, value)
            reply = dagcue.send(method, path, sent)
            assert reply.status in (200, 201, 204, 404, 409, 422), (path, place, value)
            if reply.status == 201 and "tokens" in path:
                dagcue.send("DELETE", f"/v1/tokens/{reply.json['name']}").ok()
    dagcue.settle()
    for each in ("rules", "decisions", "events", "audit", "calendars"):
        assert dagcue.get(f"/v1/{each}", limit=1000)["items"]


def test_an_odd_name_or_number_in_any_path_is_not_found(dagcue):
    dagcue.save()
    stops = ("/pause", "/resume", "/hold", "/release", "/replay", "/discard")
    bodies = {"open_decision": {"partition": DAY}, "put_rule": rule(), "take_hint": HINT}
    bodies |= {each.handler.__name__: {} for each in ROUTES if each.path.endswith(stops)}
    for route in (each for each in ROUTES if "<" in each.path):
        for text in IN_A_URL:
            path = "/".join(text if "<" in part else part for part in route.path.split("/"))
            body = bodies.get(route.handler.__name__, {"a": 1}) if route.body or route.document else None
            status = dagcue.send(route.method, path, body).status
            assert status in ((404, 422) if route.method == "PUT" else (404,)), (route.method, path[:80])


def test_an_odd_value_in_any_query_is_refused_or_matches_nothing(start):
    dagcue = start(queues=idle_queues("r"))
    dagcue.save(for_each={"keys": ["tenant"], "members": ["acme"]})
    for route in (each for each in ROUTES if each.query):
        path = route.path.replace("<name>", "r").replace("<id:id>", "1")
        for name in (field.data_key or name for name, field in route.query.fields.items()):
            for text in [*IN_A_URL, *map(quote, ABSURD)]:
                reply = dagcue.send(route.method, f"{path}?{name}={text}")
                if "%00" in text or len(text) > 1000:
                    assert list(reply.errors) == [name]
                elif route.method != "GET":
                    assert reply.status in (404, 422), (path, name, text)
                elif path == "/v1/graph":
                    assert reply.status in (404, 422) or reply.ok()["nodes"] == [], (name, text)
                elif reply.status != 422 and name not in ("limit", "cursor"):
                    assert reply.ok()["items"] == [], (path, name, text)
        assert dagcue.send(route.method, f"{path}?%00=1").status == 422


def test_an_odd_header_changes_nothing(dagcue):
    dagcue.save()
    for text in ("\0", "\xff\xfe", "\xb2", '"\xb2"', f'"{"9" * 5000}"', "*/*;q=NaN", "; charset=", 'W/""'):
        for header, status in (
            ("Authorization", 401),
            ("If-Match", 412),
            ("Content-Encoding", 415),
            ("Content-Type", 200),
            ("Accept", 200),
            ("X-Forwarded-For", 200),
        ):
            value = f"Bearer {text}" if header == "Authorization" else text
            reply = dagcue.send("PUT", "/v1/rules/r", data=json.dumps(rule()), headers={header: value})
            assert reply.status == status, (header, text)
    assert dagcue.get("/v1/rules/r")["version"] == 1
