"""Each limit is read from docs/limits.md, so the page cannot drift from the code."""

import gzip
import re
from datetime import date, timedelta

import urllib3

from dagcue.core.documents.read import compact_json
from dagcue.services.actions import trial_events
from sandbox.replica import Replica
from tests.api.company import APPROVAL, DAY, ORDERS, ROWS, channels_at, rule
from tests.core.time.timelines import retail_periods
from tests.support.paths import DOCS
from tests.support.service import on_sqlite

PAGE = (DOCS / "limits.md").read_text(encoding="utf-8")
UNITS = {"": 1, " KiB": 2**10, " MiB": 2**20}
GZIP = {"Content-Encoding": "gzip"}


def stated(row):
    """Returns the limit in that row of the page, as a number and as the digits written there."""
    [(digits, unit)] = re.findall(rf"^\| {re.escape(row)}[^|]*\| ([\d,]+)( [KM]iB)?", PAGE, re.MULTILINE)
    return int(digits.replace(",", "")) * UNITS[unit], digits


def stored(dagcue):
    return [dagcue.get(f"/v1/{each}", limit=1) for each in ("events", "audit")]


def post(path, body):
    return {"method": "POST", "path": f"/v1/{path}", "body": body}


def raw(path, data, **headers):
    return {"method": "POST", "path": f"/v1/{path}", "data": data, "headers": headers}


def as_yaml(text):
    return raw("rules", "name: y\nlaunch: {dag: etl}\n" + text, **{"Content-Type": "application/yaml"})


def saving(**fields):
    return post("rules", rule(**{"name": "new", "team": "default"} | fields))


def condition(base, **fields):
    return saving(conditions=[base | fields])


def query(text):
    return condition({"name": "q", "type": "sql", "source": "warehouse"}, query=text)


def padded_event(size):
    return b'{"type": "a"}'.ljust(size)


def rule_of(size):
    bare = {"name": "new", "launch": {"dag": "etl", "branches": [{"when": "true", "conf": {"a": ""}}] * 3}}
    spare = size - len(compact_json(bare))
    pads = (spare // 3, spare // 3, spare - spare // 3 * 2)
    bare["launch"]["branches"] = [{"when": "true", "conf": {"a": "x" * each}} for each in pads]
    return post("rules", bare)


def days(count):
    return {"from": "1990-01-01", "to": str(date(1990, 1, 1) + timedelta(count - 1))}


def named(base, count):
    return [base | {"name": f"c{number}"} for number in range(count)]


def aliased_text(size):
    # A write ignores `warnings`. 25 characters are in the keys and values around it.
    times, rest = divmod(size - 25, 1000)
    return as_yaml(f"warnings: [&a {'x' * 1000}, {'*a, ' * (times - 1)}'{'x' * rest}']")


REQUESTS = {
    "A body": (413, lambda n: raw("events", padded_event(n))),
    "A body, as sent and after": (413, lambda n: raw("events", gzip.compress(padded_event(n)), **GZIP)),
    "A YAML body": (413, lambda n: as_yaml("#" * (n - 27))),
    "Keys and values in YAML": (413, lambda n: as_yaml(f"warnings: [{'1,' * (n - 9)}]")),
    "Text in YAML": (413, aliased_text),
    "Levels of nesting": (
        422,
        lambda n: raw("events", f'{{"type":"a","data":{"[" * (n - 1)}{"]" * (n - 1)}}}'),
    ),
    "Digits in a whole number": (422, lambda n: post("events", {"type": "a", "data": 10**n - 1})),
    "Events in a list": (413, lambda n: post("events", [{"type": "a"}] * n)),
    "An event's `type`": (422, lambda n: post("events", {"type": "单" * n})),
    "An event's `type`, `id`": (422, lambda n: post("events", {"type": "😀" * 200, "id": "😀" * n})),
    "An event's `type`, `id` or `partition`": (
        422,
        lambda n: post("events", {"type": "a", "partition": "x" * n}),
    ),
    "Items in a page": (422, lambda n: {"method": "GET", "path": "/v1/decisions", "limit": n}),
    "Ticks in a preview": (
        422,
        lambda n: post("preview", {"rule": rule(schedule={"cron": "@daily"}), "count": n}),
    ),
    "Partitions in a backtest": (422, lambda n: post("backtest", {"rule": rule(), **days(n)})),
    "Partitions in a `live`": (422, lambda n: post("backtest", {"rule": rule(), "live": True, **days(n)})),
    "Partitions in a backfill": (422, lambda n: post("backfills", {"rule": "r", **days(n)})),
    "A backfill's `max_running`": (
        422,
        lambda n: post("backfills", {"rule": "r", "max_running": n, **days(1)}),
    ),
    "A calendar's": (422, lambda n: post("calendars/ours", {"holidays": [DAY] * n}) | {"method": "PUT"}),
    "Entries in a calendar's": (
        422,
        lambda n: post("calendars/ours", {"periods": retail_periods(n - 1)}) | {"method": "PUT"},
    ),
    "A token's name": (422, lambda n: post("tokens", {"name": "x" * n, "role": "viewer"})),
    "A token's `events`": (
        422,
        lambda n: post("tokens", {"name": "s", "role": "sender", "events": ["a"] * n}),
    ),
}
RULES = {
    "A rule, as JSON": rule_of,
    "`name`": lambda n: saving(name="x" * n),
    "`name`, and the name of a condition": lambda n: condition(ORDERS, name="x" * n),
    "`description`": lambda n: saving(description="x" * n),
    "`conditions`": lambda n: saving(conditions=named(ORDERS, n)),
    "`conditions`, group": lambda n: condition({"name": "g", "type": "group"}, of=named(ORDERS, n - 1)),
    "`params`": lambda n: saving(params={f"p{number}": {"value": 1} for number in range(n)}),
    "`launch.branches`": lambda n: saving(launch={"branches": [{"when": "true"}] * n}),
    "`launch.not_while`": lambda n: saving(launch={"not_while": ["a"] * n}),
    "`notify`": lambda n: saving(notify=[{"channels": ["oncall"]}] * n),
    "`channels`": lambda n: saving(notify=[{"channels": ["oncall"] * n}]),
    "`deadlines`": lambda n: saving(deadlines=named({"from": "opened", "after": "1h"}, n)),
    "`launch.retries`": lambda n: saving(launch={"retries": n}),
    "`launch.max_running`": lambda n: saving(launch={"max_running": n}),
    "`launch.priority`": lambda n: saving(launch={"priority": -n}),
    "`launch.conf`": lambda n: saving(launch={"conf": {"a": "x" * (n - 8)}}),
    "`schedule.cron`": lambda n: saving(schedule={"cron": "0 2 * * *".ljust(n)}),
    "Crons in": lambda n: saving(schedule={"cron": ["0 2 * * *"] * n}),
    "`partition.offset`": lambda n: saving(schedule={"cron": "@daily"}, partition={"offset": -n}),
    "A condition's `shift`": lambda n: condition(ROWS, partition_column="order_date", shift=-n),
    "`usual.last`": lambda n: condition(ROWS, usual={"within": "30%", "last": n}),
    "`approvers`": lambda n: condition(APPROVAL, approvers=["ana"] * n),
    "Columns in a `filter`": lambda n: condition(ROWS, filter={f"c{number}": 1 for number in range(n)}),
    "A `query`": lambda n: query("SELECT 1".ljust(n)),
    "Brackets nested": lambda n: query(f"SELECT {'(' * n}1{')' * n}"),
    "An expression ": lambda n: condition(ORDERS, where=f"id == '{'x' * (n - 8)}'"),
    "Operations nested": lambda n: condition(ORDERS, where="not " * (n - 1) + "id"),
    "Expressions in a template": lambda n: saving(launch={"conf": {"a": ["{{ rule }}"] * n}}),
    "A pattern or glob": lambda n: condition(ORDERS, where=f"extract(id, '{'x' * n}') == 'x'"),
    "Days in a duration": lambda n: saving(wait={"timeout": f"{n}d"}),
    "Most other text": lambda n: saving(dag="x" * n),
}
CASES = REQUESTS | {row: (422, request) for row, request in RULES.items()}


@on_sqlite
def test_a_request_at_each_limit_is_taken_and_one_past_it_is_told_the_limit_and_changes_nothing(
    start, airflow, subtests
):
    dagcue = start(channels=channels_at(airflow, "oncall"))
    dagcue.save()
    for row, (status, request) in CASES.items():
        with subtests.test(row):
            (most, digits), before = stated(row), stored(dagcue)
            refused = dagcue.send(**request(most + 1))
            assert refused.status == status, refused.text[:300]
            assert digits in refused.json["detail"] or str(most) in refused.json["detail"]
            assert len(refused.text) < 1000
            assert stored(dagcue) == before
            dagcue.send(**request(most)).ok()
        for name in ("new", "y"):
            dagcue.send("DELETE", f"/v1/rules/{name}")


@on_sqlite
def test_too_many_rules_to_apply_are_refused_before_any_is_read(dagcue):
    most, _ = stated("Rules in one")
    assert "rules.0.document" in dagcue.send("POST", "/v1/apply", {"rules": [1] * most}).errors
    assert str(most) in dagcue.send("POST", "/v1/apply", {"rules": [1] * (most + 1)}).errors["rules"]


@on_sqlite
def test_a_rule_has_only_so_many_backfills_running(dagcue):
    dagcue.save()
    most, _ = stated("Backfills running")
    replies = [dagcue.send(**post("backfills", {"rule": "r", **days(1)})) for _ in range(most + 1)]
    assert [reply.status for reply in replies] == [201] * most + [409]


@on_sqlite
def test_a_trial_reads_only_so_many_events(dagcue, monkeypatch):
    assert stated("Stored events")[0] == trial_events.MAX_EVENTS
    monkeypatch.setattr(trial_events, "MAX_EVENTS", 2)
    dagcue.post("/v1/events", [{"type": "orders.loaded"}] * 3)
    refused = dagcue.send("POST", "/v1/dry-run", {"rule": rule(conditions=[ORDERS])})
    assert "too many to try" in refused.errors["rule.conditions"]


@on_sqlite
def test_a_small_request_that_would_unfold_into_a_huge_one_is_refused(dagcue):
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
    merging = "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(14))
    for request, status in (
        (raw("events", gzip.compress(padded_event(2**20)) * 500, **GZIP), 413),
        (as_yaml(f"a0: &a0 x\n{doubling}"), 413),
        (as_yaml(f"a0: &a0 {{x: 1}}\n{merging}"), 413),
        (as_yaml(f"a: &a {'x' * 100_000}\nb: [{'*a,' * 19_000}]"), 413),
        (as_yaml("a: &a [*a]"), 400),
        (as_yaml("a: " + "[" * 200_000), 400),
        (raw("events", "[" * 1_000_000), 400),
        (raw("events", "9" * 1_000_000), 400),
    ):
        assert dagcue.send(**request).status == status, str(request)[:200]


@on_sqlite
def test_a_refusal_stays_short_however_much_was_wrong(dagcue):
    for body in ({f"k{n}": 1 for n in range(50_000)}, {"k" * 500_000: 1}, [{"typ": "a"}] * 1000):
        refused = dagcue.send("POST", "/v1/events", body)
        assert (refused.status, len(refused.text) < 10_000) == (422, True)
    assert "Did you mean 'type'?" in refused.errors["0.typ"]


@on_sqlite
def test_a_body_that_is_not_packed_as_it_says_is_refused(dagcue):
    event = padded_event(100)
    for data in (event, gzip.compress(event)[:-5], gzip.compress(event)[:10] + b"\xff" * 20):
        assert "not gzip" in dagcue.send(**raw("events", data, **GZIP)).json["detail"]
    refused = dagcue.send(**raw("events", event, **{"Content-Encoding": "br"}))
    assert (refused.status, refused.headers["Accept-Encoding"]) == (415, "gzip")
    assert dagcue.get("/v1/events")["items"] == []


def test_a_chunked_body_is_held_to_the_limit_and_never_cut_short(tmp_path):
    most, _ = stated("A body")
    with Replica(tmp_path, ("serve", "--no-worker")) as replica:

        def send(data, **headers):
            chunks = (data[at : at + 50_000] for at in range(0, len(data), 50_000))
            headers["Authorization"] = f"Bearer {replica.token}"
            return urllib3.request("POST", f"{replica.url}/v1/events", body=chunks, headers=headers).status

        assert [send(padded_event(size)) for size in (most, most + 1, most + 100)] == [200, 413, 413]
        assert [send(gzip.compress(padded_event(size)), **GZIP) for size in (most, most + 1)] == [200, 413]
        assert len(replica.api("GET", "/v1/events")["items"]) == 2
