"""Runs each hook and rule in docs/events.md, from a delivery to a launch."""

import re
import uuid

import urllib3

from dagcue.core.hooks.registry import FORMATS
from sandbox.replica import Replica, airflow_table
from tests.api.hooks import senders
from tests.api.hooks.manual import DOCS, EXAMPLES, environment
from tests.api.hooks.senders import KEY, SAMPLES, SECRET
from tests.support.service import on_sqlite
from tests.support.waiting import eventually

UPLOAD = ("2027-02-27", {"key": KEY, "bytes": 2048})
LAUNCHES = {
    "dbt": ("2027-03-01", {"dbt_run": "90210"}),
    "fivetran": ("2027-03-01", {"sync": "s-1"}),
    "airbyte": ("2027-03-01", {"rows": 1500}),
    "openlineage": ("2027-02-27", {"rows": 1500}),
    "github": ("9f2c1e7", {"commit": "9f2c1e7"}),
    "s3": UPLOAD,
    "sns": UPLOAD,
    "pubsub": UPLOAD,
    "eventgrid": UPLOAD,
    "cloudevents": ("2027-02-27", {"rows": 1500}),
    "standard-webhooks": ("2027-02", {"month": "2027-02"}),
    "json": ("2027-02-27", {"batch": 88}),
}
FAILURES = [
    senders.dbt(status="Errored", code=20),
    senders.fivetran("FAILURE_WITH_TASK"),
    senders.airbyte(success=False),
    senders.openlineage("FAIL"),
    senders.github("failure"),
    senders.erp("ERROR"),
]


def save_examples(hooked, airflow):
    for example in EXAMPLES.values():
        airflow.add_dag(example.rule["launch"]["dag"])
        hooked.api.post("/v1/rules", example.rule)


def test_every_format_has_an_example_and_a_sample():
    assert set(EXAMPLES) == set(SAMPLES) == set(LAUNCHES) == set(FORMATS)


def test_each_example_launches_once_however_often_it_is_delivered(hooked, airflow):
    save_examples(hooked, airflow)
    assert hooked.duplicates(*SAMPLES.values()) == [False] * len(FORMATS)
    hooked.api.settle()
    assert hooked.duplicates(*SAMPLES.values()) == [True] * len(FORMATS)
    hooked.api.settle()
    assert {run["dag_run_id"]: run["conf"] for run in airflow.runs()} == {
        f"dagcue__{EXAMPLES[format].rule['name']}__{partition}__1": conf
        for format, (partition, conf) in LAUNCHES.items()
    }
    assert [[fed["state"] for fed in each["fed"]] for each in hooked.events()] == [["launched"]] * len(
        FORMATS
    )


@on_sqlite
def test_no_example_launches_on_a_failure_and_each_event_says_why(hooked, airflow):
    save_examples(hooked, airflow)
    hooked.duplicates(*FAILURES)
    hooked.api.settle()
    assert airflow.runs() == []
    assert [each["data"]["outcome"] for each in hooked.events()] == ["failure"] * len(FAILURES)
    assert all(re.search("does not satisfy|No rule was waiting", each["why"]) for each in hooked.events())


@on_sqlite
def test_events_find_the_partitions_that_the_manual_says(dagcue):
    page = (DOCS / "events.md").read_text("utf-8")
    rows = re.findall(r"^\| (?:`([\d/TZ:-]+)` )?\| (?:`(\S+)` )?\| `?([\w-]+)`? \|$", page, re.MULTILINE)
    conditions = [{"name": "loaded", "type": "event", "event": "e"}]
    dagcue.save(timezone="Asia/Shanghai", partition={"offset": -1}, conditions=conditions)
    for partition, time, _ in rows:
        dagcue.emit("e", partition or None, time=time or None)
    listed = dagcue.settle().get("/v1/events")["items"][::-1]
    assert len(rows) == 7
    assert [each["fed"][0]["partition"] if each["fed"] else "nothing" for each in listed] == [
        row[2] for row in rows
    ]


def test_an_upload_through_sns_runs_a_real_dag_and_no_token_is_logged(real_airflow, tmp_path):
    example, name = EXAMPLES["sns"], f"upload-{uuid.uuid4().hex[:12]}"
    (tmp_path / "dagcue.toml").write_text(
        f'log_level = "debug"\n{airflow_table(real_airflow.settings())}{example.table}'
    )
    key = "orders/2019-06-17 été.csv"
    link = "https://sns.eu-west-1.amazonaws.com/?Action=ConfirmSubscription&Token=c0ffee15900d"

    def deliver(sent, secret=SECRET):
        return urllib3.request(
            "POST", f"{replica.url}/v1/hooks/aws?token={secret}", body=sent.raw, headers=sent.headers
        )

    with Replica(tmp_path, env=environment(example.table)) as replica:
        launch = example.rule["launch"] | {"dag": "sample_ok"}
        replica.api("POST", "/v1/rules", example.rule | {"name": name, "launch": launch})
        assert deliver(senders.sns(), "a-wrong-token").status == 401
        assert deliver(senders.sns(Type="SubscriptionConfirmation", SubscribeURL=link)).status == 200
        for _ in range(2):
            assert deliver(senders.sns({"Records": [senders.record(key=key)]})).status == 200
        [decision] = eventually(lambda: replica.api("GET", "/v1/decisions?state=succeeded")["items"], 240)

    seen = real_airflow.xcom("sample_ok", decision["run"]["run_id"], "work")
    assert seen == {"ds": "2019-06-17", "conf": {"key": key, "bytes": 2048}}
    assert len([run for run in real_airflow.runs("sample_ok") if name in run["dag_run_id"]]) == 1
    logged = replica.log.read_text()
    assert "hook_refused" in logged
    assert "hook_awaits_confirmation" in logged
    assert not any(each in logged for each in (SECRET, "a-wrong-token", "c0ffee15900d"))
