"""CloudEvents at /v1/events."""

import json

from tests.api.hooks.senders import cloudevent
from tests.support.service import on_sqlite

pytestmark = on_sqlite

BINARY = {"ce-specversion": "1.0", "ce-source": "/shop", "ce-id": "1", "ce-type": "loaded"}


def post(api, body, media_type="application/cloudevents+json"):
    return api.send("POST", "/v1/events", data=json.dumps(body), headers={"Content-Type": media_type})


def test_a_batch_keeps_its_order_and_an_id_is_unique_only_within_its_source(dagcue):
    batch = [cloudevent(source=source).body for source in ("/eu", "/us", "/eu")]
    assert post(dagcue, batch, "Application/CloudEvents-Batch+JSON; charset=utf-8").ok()["items"] == [
        {"id": "/eu|1", "duplicate": False},
        {"id": "/us|1", "duplicate": False},
        {"id": "/eu|1", "duplicate": True},
    ]
    assert post(dagcue, [], "application/cloudevents-batch+json").ok() == {"items": []}


def test_a_rule_can_read_the_partition_the_source_and_the_subject(dagcue, airflow):
    where = "startswith(id, '/eu|') and data.subject == 'orders'"
    dagcue.save(conditions=[{"name": "export", "type": "event", "event": "com.example.*", "where": where}])
    post(dagcue, cloudevent(source="/us", subject="orders", partition="2027-02-26").body).ok()
    post(dagcue, cloudevent(source="/eu", subject="orders", partition=20270227).body, "application/json").ok()
    dagcue.settle()
    assert [run["dag_run_id"] for run in airflow.runs()] == ["dagcue__r__2027-02-27__1"]


def test_a_header_is_unquoted_and_then_decoded_once(dagcue):
    dagcue.send("POST", "/v1/events", {}, headers=BINARY | {"ce-partition": r'"a \"b\" %C3%A9%2541"'}).ok()
    assert dagcue.get("/v1/events")["items"][0]["partition"] == 'a "b" é%41'


def test_a_long_source_is_made_to_fit(dagcue):
    batch = [cloudevent(source="/" + "s" * 300, id=name).body for name in "ab"]
    assert [(len(each["id"]), each["duplicate"]) for each in post(dagcue, batch).ok()["items"]] == [
        (200, False)
    ] * 2


def test_a_bad_one_is_refused_by_name_and_nothing_is_stored(dagcue):
    for changes, field in [
        ({"id": None}, "id"),
        ({"source": ""}, "source"),
        ({"specversion": "2.0"}, "specversion"),
        ({"type": "orders *"}, "type"),
        ({"time": "9999-01-01T00:00:00Z"}, "time"),
        ({"partition": ["a"]}, "partition"),
        ({"data": {"n": float("nan")}}, "data.n"),
        ({"data": None, "data_base64": "a"}, "data_base64"),
    ]:
        bad = cloudevent(**changes).body
        assert list(post(dagcue, bad).errors) == [field]
        assert list(post(dagcue, [cloudevent().body, bad]).errors) == [f"1.{field}"]
    assert list(dagcue.send("POST", "/v1/events", {}, headers=BINARY | {"ce-id": ""}).errors) == ["id"]
    assert post(dagcue, {}, "application/cloudevents+avro").status == 415
    assert post(dagcue, [cloudevent().body] * 1001).status == 413
    assert post(dagcue.member("sender", events=["other.*"]), cloudevent().body).status == 403
    assert dagcue.get("/v1/events")["items"] == []
