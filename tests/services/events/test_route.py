"""Events: how they are stored, joined on the partition, and combined."""

import pytest

from dagcue.services.events import route
from dagcue.services.rules import reindex
from tests.support.service import on_sqlite


def event(name, **fields):
    return {"name": name, "type": "event", "event": name, **fields}


def days(airflow):
    return [run["dag_run_id"].split("__")[2] for run in airflow.runs()]


def test_a_repeat_changes_nothing_within_a_batch_or_after_it(dagcue):
    batch = [
        {"type": "a", "id": 1, "data": {"n": 1}},
        {"type": "a", "id": "1", "data": {"n": 2}},
        {"type": "b", "id": "1"},
    ]
    assert [each["duplicate"] for each in dagcue.post("/v1/events", batch)["items"]] == [False, True, False]
    assert dagcue.emit("a", id="1", n=3) == {"id": "1", "duplicate": True}
    assert [each["data"] for each in dagcue.get("/v1/events", type="a")["items"]] == [{"n": 1}]


def test_with_no_id_only_an_event_that_says_what_it_is_about_can_repeat(dagcue):
    assert [dagcue.emit("a", "2027-03-01", n=n)["duplicate"] for n in (1, 1, 2)] == [False, True, False]
    assert [
        dagcue.emit("a", time=at)["duplicate"] for at in ("2027-03-01T08:00+08:00", "2027-03-01T00:00Z")
    ] == [False, True]
    assert [dagcue.emit("a")["duplicate"] for _ in range(2)] == [False, False]


def test_one_bad_event_stores_none_of_its_batch(dagcue):
    refused = dagcue.send("POST", "/v1/events", [{"type": "a"}, {"type": "a", "tiem": "now"}])
    assert "Did you mean 'time'?" in refused.errors["1.tiem"]
    assert dagcue.get("/v1/events")["items"] == []


def test_inputs_join_on_the_partition_not_on_arrival(dagcue, airflow):
    dagcue.save(conditions=[event("a"), event("b")])
    dagcue.emit("a", "2027-02-01")
    dagcue.emit("b", "2027-02-02")
    dagcue.settle()
    assert days(airflow) == []
    dagcue.emit("a", "2027-02-02")
    dagcue.settle()
    assert days(airflow) == ["2027-02-02"]
    assert dagcue.message("2027-02-01") == "b: no b event for 2027-02-01 yet"
    assert dagcue.decision("2027-02-01")["next_check_at"].startswith("2027-03-02T12:00")


def test_fifteen_of_sixteen_inputs_launch_nothing_through_restarts_and_edits(start, airflow):
    dagcue = start()
    dagcue.save(conditions=[event(f"e{n}") for n in range(16)])
    for n in range(15):
        dagcue.emit(f"e{n}", "2027-03-01")
        dagcue = start() if n % 5 == 0 else dagcue
        dagcue.settle().patch(description=str(n))
    assert dagcue.settle().message() == "e15: no e15 event for 2027-03-01 yet"
    assert airflow.runs() == []
    dagcue.emit("e15", "2027-03-01")
    assert dagcue.settle().standing() == "launched/run_queued"


@on_sqlite
@pytest.mark.parametrize(
    ("condition", "sent"),
    [
        ({}, {"partition": "20270227"}),
        ({}, {"partition": 20270227}),
        ({}, {"partition": "2027/02/27"}),
        ({}, {"partition": "2027-02-26T20:00:00Z"}),
        ({}, {"time": "2027-02-27T20:00:00Z"}),
        (
            {"partition": "extract(data.key, 'dt=([0-9-]+)')"},
            {"partition": "2027-01-01", "key": "x/dt=2027-02-27/1"},
        ),
    ],
)
def test_an_event_finds_its_partition(dagcue, condition, sent):
    dagcue.save(timezone="Asia/Shanghai", partition={"offset": -1}, conditions=[event("a", **condition)])
    dagcue.emit("a", **sent)
    assert [each["partition"] for each in dagcue.settle().decisions()] == ["2027-02-27"]


def test_each_event_shows_what_it_fed_or_why_it_fed_nothing(dagcue):
    dagcue.save(conditions=[event("a", where="data.status == 'ok'")])
    dagcue.save("later", schedule={"cron": "@daily"}, conditions=[event("b")])
    dagcue.emit("a", "2027-03-01", status="ok")
    dagcue.emit("a", "2027-03-01", status="bad")
    dagcue.emit("a", "03/01/2027", status="ok")
    dagcue.emit("a", "2027-03-01")
    dagcue.emit("b", "2027-03-02")
    dagcue.emit("c")
    assert dagcue.get("/v1/events")["items"][0]["why"] == "It has not been matched to rules yet."
    fed, *others = dagcue.settle().get("/v1/events")["items"][::-1]
    assert (fed["why"], fed["fed"][0]["decision"], fed["fed"][0]["state"]) == (
        None,
        dagcue.decision()["id"],
        "launched",
    )
    reasons = (
        "does not satisfy data.status == 'ok'",
        "03/01/2027",
        "status",
        "once a decision opens",
        "No rule",
    )
    for each, reason in zip(others, reasons, strict=True):
        assert reason in each["why"]


@pytest.mark.parametrize(
    ("glob", "matching"),
    [("a.*", ["a.b", "a.b.c"]), ("*.c", ["a.b.c"]), ("a?b", ["a.b", "a_b"]), ("a_b", ["a_b"])],
)
@pytest.mark.parametrize("sent_first", [False, True])
def test_a_glob_takes_the_same_types_from_new_and_from_stored_events(dagcue, glob, matching, sent_first):
    def send():
        for kind in ("a.b", "a.b.c", "a_b", "A.b", "ab"):
            dagcue.emit(kind, "2027-03-01")
        dagcue.settle()

    if sent_first:
        send()
    conf = {"types": "{{ pluck(e.events, 'type') }}"}
    dagcue.save(schedule={"cron": "0 13 * * *"}, conditions=[event("e", event=glob)], launch={"conf": conf})
    if not sent_first:
        send()
    assert dagcue.jump("1h").decision()["run"]["conf"] == {"types": matching}


def test_events_from_before_the_rule_count_for_thirty_days_and_open_nothing(dagcue):
    dagcue.emit("a", "2027-01-01")
    dagcue.jump("2d").emit("a", "2027-01-02")
    dagcue.jump("29d").emit("a", "2027-01-03")
    dagcue.save(conditions=[event("a")])
    assert dagcue.settle().decisions() == []
    for day in (1, 2, 3):
        dagcue.open(f"2027-01-0{day}")
    assert [each["state"] for each in dagcue.settle().decisions()] == ["waiting", "launched", "launched"]


def test_a_bracket_in_a_grant_stands_for_itself(dagcue):
    sender = dagcue.member("sender", events=["loaded[eu]*"])
    sent = [sender.send("POST", "/v1/events", {"type": kind}) for kind in ("loadede", "loaded[eu].orders")]
    assert [each.status for each in sent] == [403, 200]


def test_a_guard_waits_until_all_stored_events_are_matched_to_a_new_rule(dagcue, monkeypatch):
    monkeypatch.setattr(reindex, "BATCH", 10)
    dagcue.post("/v1/events", [{"type": "a", "id": n, "partition": "2027-03-01"} for n in range(95)])
    dagcue.settle().save(conditions=[event("a", min=95, otherwise="skip")])
    dagcue.open("2027-03-01")
    assert dagcue.settle().standing() == "launched/run_queued"


def test_a_guard_waits_for_acknowledged_events_that_are_not_routed_yet(dagcue, monkeypatch):
    monkeypatch.setattr(route, "BATCH", 10)
    dagcue.save(schedule={"cron": "0 13 * * *"}, conditions=[event("a", min=95, otherwise="skip")])
    dagcue.post("/v1/events", [{"type": "a", "id": n, "partition": "2027-03-01"} for n in range(95)])
    assert dagcue.jump("1h").standing() == "launched/run_queued"


def test_an_edit_of_where_applies_to_the_events_already_stored(dagcue):
    dagcue.save(conditions=[event("a", where="data.region == 'west'")])
    dagcue.emit("a", "2027-03-01", region="east")
    dagcue.open("2027-03-01")
    dagcue.settle().patch(conditions=[event("a", where="data.region == 'east'")])
    decision = dagcue.settle().decision()
    assert (decision["state"], decision["rule_version"]) == ("launched", 2)


def test_a_sum_counts_a_redelivered_batch_once_and_adds_money_exactly(dagcue):
    dagcue.save(conditions=[event("a", combine="sum", value="data.amount", expect="value == 0.6")])
    for name, amount in (("x", 0.1), ("y", "0.2"), ("y", "0.2")):
        dagcue.emit("a", "2027-03-01", id=name, amount=amount)
    assert dagcue.settle().message() == "a: 0.3 from 2 events, needs value == 0.6"
    dagcue.emit("a", "2027-03-01", id="z", amount=0.3)
    assert dagcue.settle().standing() == "launched/run_queued"


def test_a_sum_with_an_unreadable_part_is_unknown_not_smaller(dagcue):
    dagcue.save(conditions=[event("a", combine="sum", value="data.rows", min=10, otherwise="skip")])
    dagcue.post("/v1/events", [{"type": "a", "id": "x", "data": {"rows": 1}}, {"type": "a", "id": "y"}])
    assert dagcue.settle().standing() == "waiting/condition_unknown"
    assert dagcue.message().startswith("a: event y: ")


def test_latest_goes_by_event_time_and_its_data_reaches_conf_unevaluated(dagcue, airflow):
    latest = event("a", combine="latest", value="data.status", expect="value == 'done'")
    dagcue.save(
        conditions=[latest], launch={"conf": {"file": "{{ a.data.file }}", "text": "at {{ a.data.file }}"}}
    )
    dagcue.emit("a", time="2027-03-01T10:00:00Z", status="loading")
    dagcue.emit("a", time="2027-03-01T09:00:00Z", status="done")
    assert dagcue.settle().standing() == "waiting/condition_unmet"
    dagcue.emit("a", time="2027-03-01T11:00:00Z", status="done", file="{{ 1 + 1 }}")
    assert dagcue.settle().decision()["run"]["conf"] == {"file": "{{ 1 + 1 }}", "text": "at {{ 1 + 1 }}"}


def test_a_key_is_the_events_partition_or_else_its_id_and_any_text_makes_a_run(dagcue, airflow):
    dagcue.save(
        partition={"grain": "key"}, conditions=[event("a")], launch={"conf": {"key": "{{ partition.key }}"}}
    )
    keys = ["plain", "Plain", "a/b c.csv", "a_b_c.csv", "a..b", "订单", "x" * 200, "line\n"]
    for key in keys:
        dagcue.emit("a", key)
    dagcue.emit("a", id="by-id")
    dagcue.settle()
    runs = {run["conf"]["key"]: run for run in airflow.runs()}
    assert sorted(runs) == sorted([*keys, "by-id"])
    assert (runs["plain"]["dag_run_id"], runs["plain"]["logical_date"]) == ("dagcue__r__plain__1", None)


def test_shift_reads_another_partition_without_opening_tomorrows_decision(dagcue, airflow):
    dagcue.save(conditions=[event("a"), event("before", event="a", shift=-1)])
    dagcue.emit("a", "2027-02-02")
    assert [each["partition"] for each in dagcue.settle().decisions()] == ["2027-02-02"]
    dagcue.emit("a", "2027-02-01")
    dagcue.settle()
    assert days(airflow) == ["2027-02-02"]


def test_each_names_the_hours_that_are_missing(dagcue):
    dagcue.save(conditions=[event("a", each="hour")])
    hours = [f"2027-02-28T{hour:02}:30:00Z" for hour in range(24)]
    dagcue.post("/v1/events", [{"type": "a", "time": at} for at in hours if "T05" not in at])
    assert dagcue.settle().message().startswith("a: not met for 1 of 24 hours: 2027-02-28T05:00:00Z")
    dagcue.emit("a", hours[5])
    assert dagcue.settle().decision()["conditions"][0]["value"] == 24
    assert dagcue.standing() == "launched/run_queued"
