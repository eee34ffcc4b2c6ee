"""Dead letters, and who may see a queue."""

import json
from datetime import timedelta

import pytest

from dagcue.core.access import Team
from dagcue.core.expressions.evaluate import compile_expression
from dagcue.core.hooks import sanitize
from dagcue.core.queues.message import Message
from dagcue.services.operations.retention import prune
from dagcue.services.queues import intake
from tests.console.pages import visit
from tests.support.queues import deliver, idle_queues
from tests.support.scrapes import scraped
from tests.support.service import on_sqlite

LETTERS = "/v1/queues/q/dead-letters"
KINDED = {"format": "json", "expressions": {"type": compile_expression("body.kind")}}


@pytest.fixture
def dagcue(start):
    return start(queues=idle_queues("q", "other"))


def letters(dagcue, **query):
    return {each["message_id"]: each for each in dagcue.get(LETTERS, **query)["items"]}


def test_a_replay_after_the_format_is_mended_stores_each_event_once(dagcue, start):
    long = json.dumps({"kind": "posted", "text": "x" * 5000}).encode()
    for _ in range(2):
        deliver(dagcue, "q", long=long, broken=b'{"kind": \0\xff', huge=b"x" * 2**21)
    found = letters(dagcue)
    assert [(each["size"], len(each["body"]), each["replayable"]) for each in found.values()] == [
        (2**21, 4096, False),
        (11, 17, True),
        (len(long), 4096, True),
    ]
    assert letters(dagcue, id=found["long"]["id"])["long"]["body"] == long.decode()
    mended = start(queues=idle_queues("q", **KINDED))
    assert mended.post(f"{LETTERS}/replay", {"ids": []}) == {"replayed": 0, "failed": 0}
    assert mended.post(f"{LETTERS}/replay") == {"replayed": 1, "failed": 2}
    deliver(mended, "q", long=long)
    assert [(each["type"], each["id"]) for each in mended.get("/v1/events")["items"]] == [
        ("q.posted", "long")
    ]
    chosen = {"ids": [found["huge"]["id"]]}
    assert dagcue.post("/v1/queues/other/dead-letters/discard", chosen) == {"discarded": 0}
    assert mended.post(f"{LETTERS}/discard", chosen) == {"discarded": 1}
    assert list(letters(mended)) == ["broken"]
    assert [each["action"] for each in mended.get("/v1/audit")["items"]] == [
        "queue.discarded",
        "queue.replayed",
    ]


def test_the_oldest_go_at_the_limit_and_with_retention_and_are_counted(dagcue, monkeypatch, clock):
    monkeypatch.setattr(intake, "MAX_DEAD_LETTERS", 3)
    monkeypatch.setattr(intake, "MAX_DEAD_LETTER_BYTES", 100)
    deliver(dagcue, "other", kept=b"x")
    deliver(dagcue, "q", **dict.fromkeys("abcd", b"x"), good=b'{"type": "a"}')
    assert (list(letters(dagcue)), len(dagcue.get("/v1/events")["items"])) == (["d", "c", "b"], 1)
    clock.advance(timedelta(days=60))
    deliver(dagcue, "q", e=b"x" * 99)
    assert [(each["dead_letters"], each["dropped"]) for each in dagcue.get("/v1/queues")["items"]] == [
        (1, 0),
        (2, 3),
    ]
    clock.advance(timedelta(days=31))
    prune(dagcue.rt)
    assert list(letters(dagcue)) == ["e"]
    metrics = scraped(dagcue)
    names = "queue_dead_letters{q}", "queue_dropped_total{q}", "queue_messages_total{q}"
    assert [metrics[name] for name in (*names, "pruned_total{dead_letters}")] == [1, 3, 6, 2]


@on_sqlite
def test_a_fault_of_dagcues_own_sets_one_message_aside(dagcue, monkeypatch, logged_errors):
    parse = intake.parse_message
    monkeypatch.setattr(intake, "parse_message", lambda it, form: 1 / 0 if it.id == "a" else parse(it, form))
    deliver(dagcue, "q", a=b'{"type": "a"}', b=b'{"type": "b"}')
    assert [each["event"] for each in logged_errors] == ["message_failed"]
    logged_errors.clear()
    monkeypatch.undo()
    assert dagcue.post(f"{LETTERS}/replay") == {"replayed": 1, "failed": 0}


def test_a_message_that_the_database_cannot_hold_is_set_aside(dagcue, monkeypatch, logged_errors):
    # Without this check, half of a surrogate pair gets as far as the database's driver.
    monkeypatch.setattr(sanitize, "check_storable", lambda value: value)
    good = b'{"type": "a"}'
    messages = [
        Message("before", good),
        Message("event", b'{"type": "a", "data": "\\ud800"}'),
        Message("letter", b"bad", {"note": "\ud800"}),
        Message("after", good),
    ]
    intake.store_messages(dagcue.rt, dagcue.settings.queues["q"].message_format, messages)
    assert sorted(each["id"] for each in dagcue.get("/v1/events")["items"]) == ["after", "before"]
    assert sorted(letters(dagcue)) == ["event", "letter"]
    assert [each["event"] for each in logged_errors] == ["message_failed"]
    logged_errors.clear()
    assert dagcue.post(f"{LETTERS}/replay") == {"replayed": 0, "failed": 2}
    logged_errors.clear()


@on_sqlite
def test_a_team_sees_a_queue_by_its_grant_and_its_letters_only_by_a_whole_one(start):
    grants = {"whole": "q.*", "part": "q.?", "none": "qq.*"}
    teams = [Team(name, events=(glob,)) for name, glob in grants.items()]
    dagcue = start(teams=teams, queues=idle_queues("q"))
    deliver(dagcue, "q", a=b"bad")
    seen = []
    for team in grants:
        viewer = dagcue.member("viewer", team)
        listed, in_metrics = len(viewer.get("/v1/queues")["items"]), "queue_lag{q}" in scraped(viewer)
        linked = "/queues/q/dead-letters" in str(visit(viewer).get("/connections").elements)
        seen.append((listed, in_metrics, linked, viewer.send("GET", LETTERS).status))
    assert seen == [(1, True, True, 200), (1, True, False, 403), (0, False, False, 404)]
    assert "Only the queue q" in dagcue.send("POST", "/v1/events", {"type": "q.a"}).json["detail"]


@on_sqlite
def test_a_lineage_runs_start_is_remembered_for_its_end(start):
    dagcue = start(queues=idle_queues("q", format="openlineage"))
    run = {"run": {"runId": "r"}, "job": {"namespace": "n", "name": "j"}, "eventTime": "2027-03-01T01:00:00Z"}
    began = run | {"eventType": "START", "outputs": [{"namespace": "n", "name": "orders"}]}
    deliver(dagcue, "q", a=json.dumps(began).encode(), b=json.dumps(run | {"eventType": "COMPLETE"}).encode())
    assert [each["data"]["name"] for each in dagcue.get("/v1/events", type="q.COMPLETE")["items"]] == [
        "orders"
    ]


@on_sqlite
def test_lineage_messages_that_come_again_make_no_event_from_what_later_ones_said(start):
    dagcue = start(queues=idle_queues("q", format="openlineage"))
    bodies = {}
    for minute, (kind, outputs) in enumerate([("START", ""), ("FAIL", "a"), ("RUNNING", "b"), ("ABORT", "")]):
        run = {"run": {"runId": "r"}, "eventType": kind, "eventTime": f"2027-03-01T01:0{minute}:00Z"}
        bodies[kind] = json.dumps(run | {"outputs": [{"name": each} for each in outputs]}).encode()
    for _ in range(2):
        deliver(dagcue, "q", **bodies)
        found = [(each["type"], each["data"]["name"]) for each in dagcue.get("/v1/events")["items"]]
        assert sorted(found, key=str) == [
            ("q.ABORT", "b"),
            ("q.FAIL", "a"),
            ("q.RUNNING", "b"),
            ("q.START", None),
        ]


@on_sqlite
def test_the_console_leads_from_today_to_a_replay_and_a_discard(dagcue, start):
    deliver(dagcue, "q", a=b'{"kind": "posted"}', b=b'{"<mark>')
    console = visit(start(queues=idle_queues("q", **KINDED)))
    assert "It has 2 dead letters" in console.get("/").text
    connections = console.get("/connections")
    assert "SQS refused the connection" in connections.text
    page = connections.follow(href="/queues/q/dead-letters")
    assert ('{"<mark>' in page.text, page.all("mark")) == (True, [])
    page = page.press("Replay all")
    assert "Replayed 1 dead letter. 1 still cannot be read." in page.text
    assert "No dead letters" in page.press("Discard").text
