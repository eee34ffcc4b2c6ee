"""Leaves work of every kind in a database, and later carries that work on to its end.

`begin` runs only when a release is recorded. `ask` and `carry_on` run against every recorded release, so
give new work a rule of its own, and leave alone what those two do to the rules that are here.
"""

import re
import time
from unittest.mock import patch

from prometheus_client.parser import text_string_to_metric_families

from dagcue.worker.periodic_jobs import periodic_jobs
from tests.support.api import standing
from tests.support.queues import deliver

CONFIG = """\
url = "https://dagcue.example.com"
retention = "30d"

[airflow.default]
url = "${AIRFLOW_URL}"
web_url = "https://airflow.example.com"
username = "admin"
password = "${AIRFLOW_PASSWORD}"
max_per_second = 1000000

[airflow.spare]
url = "${AIRFLOW_URL}"
web_url = "https://spare.example.com"
username = "admin"
password = "${AIRFLOW_PASSWORD}"

[sources.warehouse]
type = "sql"
url = "${WAREHOUSE_URL}"

[channels.tickets]
webhook = "${RECEIVER_URL}/tickets"
secret = "${RECEIVER_SECRET}"

[channels.pager]
webhook = "${RECEIVER_URL}/pager"
secret = "${RECEIVER_SECRET}"

[queues.loads]
type = "sqs"
url = "${RECEIVER_URL}/1/loads"

[queues.loads.options]
endpoint_url = "${RECEIVER_URL}"
region_name = "us-east-1"
aws_access_key_id = "made-up"
aws_secret_access_key = "${RECEIVER_SECRET}"

[teams.sales]
dags = ["*"]
sources = ["warehouse"]
airflow = ["default", "spare"]
channels = ["tickets", "pager"]
events = ["*"]
"""
START = "2027-01-10T12:00:00Z"
DAY = "2027-02-28"
PRUNED_DAY = "2027-01-07"
LATE_DAY = "2027-02-19"
# Airflow would refuse this key in a run id, so the id holds a digest of it.
ODD_KEY = "批次 7/a"
# The last event has no id, so it is recognised by a digest of its content.
OLD_EVENTS = [
    {"type": "volume", "id": "first", "partition": PRUNED_DAY, "data": {"rows": 100}},
    {"type": "volume", "id": "second", "partition": "2027-01-08", "data": {"rows": 110}},
    {"type": "volume", "partition": "2027-01-09", "data": {"rows": 90, "from": "东"}},
]
# Counters are stored, and these do not depend on how fast the machine is.
_STORED_METRICS = ("dagcue_decisions", "dagcue_decision_changes", "dagcue_pruned", "dagcue_alert_backlog")
_LISTS = ("rules", "decisions", "events", "alerts", "backfills", "calendars", "tokens", "audit")
_ROWS = {"name": "rows", "type": "row_count", "source": "warehouse", "table": "orders"}
_CLOSED = b'{"type": "closed", "partition": "2027-P01"}'
_TO_PAGER = [{"channels": ["pager"]}]

# How each rule's decisions stand when the database is dumped, oldest first.
STORED = {
    "volume": ["succeeded/run_succeeded"] * 3,
    "late": ["succeeded/run_succeeded"],
    "cleaning": ["succeeded/run_succeeded", "skipped/condition_unmet", "launched/run_running"],
    "noted": ["succeeded/run_succeeded"],
    "rerun": ["succeeded/run_succeeded", "launched/run_queued"],
    "deleted": ["cancelled/rule_deleted"],
    "joined": ["expired/timeout", "waiting/condition_unmet"],
    "approved": ["waiting/condition_unmet"],
    "downstream": ["waiting/condition_unmet"],
    "unknown": ["waiting/condition_unknown"],
    "retried": ["failed/run_failed"],
    "queued": ["launched/run_queued", "ready/busy", "ready/busy"],
    "dag-paused": ["ready/dag_paused"],
    "on-hold": ["ready/airflow_held"],
    "paused": ["ready/rule_paused", "waiting/rule_paused"],
    "filled": ["succeeded/run_succeeded", "waiting/condition_unmet", "waiting/condition_unmet"],
    "crashed": ["ready/launching", "ready/launching"],
    "fresh": ["waiting/condition_unmet"],
    "tenants": ["waiting/condition_unmet"] * 2,
    "all-tenants": ["waiting/condition_unmet"],
    "planned": ["waiting/rule_paused"],
    "fiscal": ["waiting/condition_unmet"],
}
PAUSED_DAGS = ("dag-paused",)


def begin(stage):
    """Does seven weeks of work, and stops as a crash would. Returns the token and the session it made."""
    for name in STORED:
        stage.airflow.add_dag(name, paused=name in PAUSED_DAGS)
    _work_that_is_pruned(stage)
    _work_that_has_ended(stage)
    _work_that_waits(stage)
    _work_that_is_held(stage)
    _work_of_members_and_gates(stage)
    _work_of_periods_and_queues(stage)
    credentials = _sign_in(stage.dagcue)
    do_chores(stage.dagcue)
    _work_that_is_cut_short(stage)
    found = {name: [standing(each) for each in stage.dagcue.decisions(name)] for name in STORED}
    assert found == STORED, {name: found[name] for name in STORED if found[name] != STORED[name]}
    verdicts = [each["conditions"][0]["verdict"] for each in stage.dagcue.decisions("filled")]
    assert verdicts == ["met", "unmet", "pending"], "the backfill's last partition must be unchecked"
    return credentials


def _event(kind, **fields):
    return {"name": kind.rpartition(".")[2].replace("-", "_"), "type": "event", "event": kind, **fields}


def _save(dagcue, name, **fields):
    """Saves a rule that launches the DAG of its own name and, by default, waits on an event of that name."""
    return dagcue.save(name, name, **{"conditions": [_event(name)], **fields})


def _send(dagcue, kind, partition, id=None, **data):
    dagcue.emit(kind, partition, id or partition, **data)
    return dagcue.settle()


def _finish(stage, dag, state="success"):
    stage.dagcue.settle()
    stage.finish_runs(dag, state)
    stage.dagcue.jump("1m")


def _work_that_is_pruned(stage):
    dagcue = stage.dagcue
    usual = _event("volume", value="data.rows", combine="sum", usual={"within": "30%"}, otherwise="skip")
    launch = {"conf": {"rows": "{{ volume.value }}"}}
    _save(dagcue, "volume", conditions=[usual], launch=launch, corrections={"action": "rerun"})
    for event in OLD_EVENTS:
        dagcue.post("/v1/events", event)
        _finish(stage, "volume")


def _work_that_has_ended(stage):
    dagcue = stage.dagcue
    dagcue.jump("2027-02-20T12:00:00Z")
    _save(dagcue, "late", corrections={"action": "rerun"})
    _send(dagcue, "late", LATE_DAY)
    _finish(stage, "late")
    both = [_event("joined.orders", value="data.rows", combine="sum"), _event("joined.refunds")]
    _save(dagcue, "joined", conditions=both, launch={"conf": {"rows": "{{ orders.value }}"}})
    _send(dagcue, "joined.orders", LATE_DAY, rows=5)

    dagcue.jump("2027-02-24T12:00:00Z")
    _send(dagcue, "late", LATE_DAY, "after-the-window")
    dagcue.send("PUT", "/v1/calendars/office", {"holidays": ["2027-03-02"]}).ok()
    _save(
        dagcue,
        "cleaning",
        description="清洗 the day's orders, unless there are too few.",
        timezone="Asia/Shanghai",
        schedule={"cron": "0 19 * * *", "calendar": "office"},
        params={"least": {"value": 10, "min": 1, "max": 1000}},
        conditions=[
            _ROWS | {"partition_column": "order_date", "min": "{{ params.least }}", "otherwise": "skip"}
        ],
        launch={"conf": {"day": "{{ partition.key }}", "rows": "{{ rows.value }}"}},
        notify=[{"kinds": ["skipped", "task_succeeded"], "channels": ["tickets"]}],
        deadlines=[{"name": "by-nine", "at": "21:00"}],
    )
    for day, rows in (("2027-02-25", 30), ("2027-02-26", 5), ("2027-03-01", 40)):
        stage.warehouse.load(day, rows)
    for day in ("2027-02-25", "2027-02-26"):
        dagcue.jump(f"{day}T11:00:00Z")
        _finish(stage, "cleaning")
    dagcue.send("PATCH", "/v1/rules/cleaning/params", {"least": 20}).ok()
    dagcue.jump("2027-03-01T11:00:00Z")
    stage.airflow.set_state("cleaning", dagcue.decision(rule="cleaning")["run"]["run_id"], "running")

    stage.receiver.down.add("pager")
    _save(dagcue, "noted", notify=_TO_PAGER)
    _save(dagcue, "rerun", corrections={"action": "rerun"})
    for name in ("noted", "rerun"):
        _send(dagcue, name, DAY)
        _finish(stage, name)
        _send(dagcue, name, DAY, "correction")
    # This one comes while the second attempt runs, so a third is owed.
    _send(dagcue, "rerun", DAY, "second-correction")
    _save(dagcue, "deleted")
    dagcue.open(DAY, "deleted")
    dagcue.settle().send("DELETE", "/v1/rules/deleted").ok()


def _work_that_waits(stage):
    dagcue = stage.dagcue
    _send(dagcue, "joined.orders", DAY, rows=7)
    _save(dagcue, "approved", conditions=[{"name": "ok", "type": "approval"}], notify=_TO_PAGER)
    _save(dagcue, "downstream", conditions=[{"name": "joined", "type": "rule", "rule": "joined"}])
    _save(
        dagcue, "unknown", conditions=[_ROWS], deadlines=[{"name": "soon", "from": "opened", "after": "5m"}]
    )
    stage.warehouse.down()
    for name in ("approved", "downstream", "unknown"):
        dagcue.open(DAY, name)
        dagcue.settle()
    dagcue.jump("10m")
    _save(dagcue, "retried", launch={"retries": 1, "retry_delay": "30m"}, notify=_TO_PAGER)
    _send(dagcue, "retried", DAY)
    _finish(stage, "retried", "failed")


def _work_that_is_held(stage):
    dagcue = stage.dagcue
    _save(dagcue, "queued", partition={"grain": "key"}, launch={"max_running": 1})
    for key in ("a", "b", "c"):
        _send(dagcue, "queued", key)
    _save(dagcue, "dag-paused")
    _send(dagcue, "dag-paused", DAY)
    dagcue.post("/v1/airflow/spare/hold")
    for name in ("on-hold", "paused"):
        _save(dagcue, name, launch={"airflow": "spare"})
        _send(dagcue, name, "2027-02-27")
    dagcue.post("/v1/rules/paused/pause")
    _send(dagcue, "paused", DAY).jump("1m")


def _work_of_members_and_gates(stage):
    """Leaves members, a gate that rolls them up and waits for a time, and a pause that ends by itself."""
    dagcue = stage.dagcue
    members = {"keys": ["tenant"], "members": [{"tenant": "acme"}, {"tenant": "东方"}]}
    noon = {"name": "noon", "type": "time", "at": "12:00"}
    launch = {"conf": {"tenant": "{{ member.tenant }}"}}
    _save(dagcue, "tenants", for_each=members, conditions=[noon], launch=launch, labels={"tier": "gold"})
    roll_up = {"name": "tenants", "type": "rule", "rule": "tenants", "fail_on": ["failed"]}
    dagcue.send("PUT", "/v1/rules/all-tenants", {"conditions": [roll_up], "wait": {"timeout": "3d"}}).ok()
    _save(dagcue, "planned", conditions=[{"name": "gate", "type": "rule", "rule": "all-tenants"}])
    for name in ("tenants", "all-tenants", "planned"):
        dagcue.open(DAY, name)
        dagcue.settle()
    dagcue.post("/v1/rules/planned/pause", {"until": "2027-03-02T06:00:00Z", "reason": "A planned move"})
    dagcue.settle()


def _work_of_periods_and_queues(stage):
    """Leaves a fiscal period that has one of its two events from a queue, and a dead letter."""
    dagcue = stage.dagcue
    periods = [{"name": "2027-P01", "start": "2027-01-31"}, {"name": "2027-P02", "start": "2027-02-28"}]
    dagcue.send("PUT", "/v1/calendars/retail", {"periods": [*periods, {"start": "2027-03-28"}]}).ok()
    partition = {"grain": "period", "calendar": "retail"}
    _save(dagcue, "fiscal", partition=partition, conditions=[_event("loads.closed", min=2)])
    deliver(dagcue, "loads", first=_CLOSED, unreadable="不是 JSON".encode() + b"\xff")
    dagcue.settle()


def _sign_in(dagcue):
    """Makes a token and a console session, with secrets that nobody could take for real ones."""
    browser = dagcue.app.test_client()
    csrf = re.search(r'name="csrf" value="(\w+)"', browser.get("/sign-in").text)[1]
    with patch("secrets.token_urlsafe", return_value="made-up-for-the-tests"):
        token = dagcue.member("analyst", "sales", name="ana").token
        browser.post("/sign-in", data={"csrf": csrf, "token": token})
    return {"token": token, "cookies": {"dagcue_session": browser.get_cookie("dagcue_session").value}}


def _work_that_is_cut_short(stage):
    dagcue = stage.dagcue
    # The events are older than the rule, so they count for the backfill and open nothing themselves.
    for day in ("2027-02-01", "2027-02-03", "2027-02-04"):
        _send(dagcue, "filled", day)
    _save(dagcue, "filled")
    _save(dagcue, "crashed")
    _save(dagcue, "fresh", partition={"grain": "key"})
    dagcue.settle().post("/v1/backfills", {"rule": "filled", "from": "2027-02-01", "to": "2027-02-04"})
    # The pause keeps the backfill from going on until the very end.
    dagcue.settle().post("/v1/rules/filled/pause")
    _finish(stage, "filled")

    # Airflow makes the first run and never answers. The second request never gets there.
    for kind, day in (("hang_after", "2027-02-27"), ("hang", DAY)):
        fault = stage.airflow.inject(kind)
        dagcue.emit("crashed", day, day)
        dagcue.settle(until=fault.reached.is_set)

    dagcue.post("/v1/rules/filled/resume")
    _step_until(dagcue, lambda: dagcue.decision("2027-02-03", "filled"))
    dagcue.open(ODD_KEY, "fresh")
    dagcue.emit("fresh", ODD_KEY, "for-an-open-decision")
    dagcue.emit("fresh", "unrouted", "for-no-decision-yet")


def _step_until(dagcue, done):
    """Takes the worker's steps one at a time, so that it can be stopped between any two."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        for step in dagcue.worker.steps:
            step()
            if done():
                return
    raise AssertionError("the worker never got there")


def do_chores(dagcue):
    """Runs each of the worker's periodic jobs once, retention among them."""
    for _, chore in periodic_jobs(dagcue.rt):
        chore()


def ask(dagcue):
    """Reads all that is stored through the API, and returns the items of each reply by its path."""
    paths = [f"/v1/{name}" for name in _LISTS] + ["/v1/rules/cleaning/versions"]
    paths += [f"/v1/queues/{name}/dead-letters" for name in dagcue.settings.queues]
    replies = {path: dagcue.get(path, limit=1000)["items"] for path in paths}
    rule = dagcue.get("/v1/rules/cleaning")
    rule["params"]["least"]["value"] = 35
    backtest = dagcue.post("/v1/backtest", {"rule": rule, "from": "2027-02-25", "to": "2027-03-01"})
    families = text_string_to_metric_families(dagcue.send("GET", "/metrics").text)
    samples = [sample for each in families if each.name in _STORED_METRICS for sample in each.samples]
    metrics = {" ".join([each.name, *each.labels.values()]): each.value for each in samples}
    return replies | {"/v1/backtest": backtest["items"], "/metrics": metrics}


def carry_on(stage):
    """Gives all the stored work what it waits for, and lets two days pass."""
    dagcue = stage.dagcue
    # The leases of the worker that crashed run out.
    dagcue.jump("1m")
    stage.warehouse.load("2027-03-03", 25)
    for dag in PAUSED_DAGS:
        stage.airflow.unpause(dag)
    dagcue.post("/v1/airflow/spare/release")
    dagcue.post("/v1/rules/paused/resume")
    dagcue.act(dagcue.decision(rule="approved"), "approve").ok()
    dagcue.emit("joined.refunds", DAY)
    dagcue.emit("filled", "2027-02-02")
    if "loads" in dagcue.settings.queues:
        deliver(dagcue, "loads", first=_CLOSED, second=_CLOSED)
    for pause in [*["5m"] * 8, "2027-03-02T11:00:00Z", "2027-03-03T11:00:00Z", "5m"]:
        stage.finish_runs()
        dagcue.jump(pause)
        do_chores(dagcue)


def ending(stage):
    """Sums up how every decision, run, backfill and alert has ended."""
    lists = {name: stage.dagcue.get(f"/v1/{name}", limit=1000)["items"] for name in _LISTS}
    return {
        "decisions": sorted(
            [it["rule"], it["partition"], it["attempt"], standing(it), it["run"] and it["run"]["run_id"]]
            for it in lists["decisions"]
        ),
        "new runs": sorted(
            [it["dag_run_id"], it["dag_id"], it["logical_date"], it["data_interval_start"], it["conf"]]
            for it in stage.airflow.runs()
            if it["dag_run_id"] in stage.posted
        ),
        "backfills": [[it["rule"], it["state"], it["done"]] for it in lists["backfills"]],
        "alerts": sorted([it["kind"], it["rule"], it["partition"]] for it in lists["alerts"]),
    }
