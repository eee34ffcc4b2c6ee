"""The provider in a real Airflow with a triggerer, against a dagcue in its own process."""

import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from sandbox.airflow import RealAirflow
from sandbox.airflow_install import DEFAULT_VERSION
from sandbox.replica import Replica, airflow_table
from tests.support.waiting import eventually

pytestmark = [pytest.mark.airflow, pytest.mark.heavy]

DAY, LOGICAL_DATE = "2026-03-02", datetime(2026, 3, 2, tzinfo=UTC)
WRONG_TOKEN = "dagcue_a-token-that-was-revoked"
PATIENCE = 240
CONFIG = {
    # Airflow 3 is slow to answer its first task, which on a busy machine would fail before it starts.
    "workers.execution_api_timeout": "120",
    # Airflow 3.0 counts a callback as a parse that found no DAG, and the sandbox does not parse again.
    "dag_processor.stale_dag_threshold": "86400",
}


def event(name, **fields):
    return {"name": "came", "type": "event", "event": f"feed.{name}", **fields}


GATES = {
    "rates": {"conditions": [event("rates")]},
    "tenants": {"conditions": [event("rates")], "for_each": {"keys": ["tenant"], "members": ["acme"]}},
    "thin": {"conditions": [event("thin", otherwise="skip")]},
    "brief": {"conditions": [event("brief")], "wait": {"timeout": "5s"}},
    "brief-too": {"conditions": [event("never")], "wait": {"timeout": "1s"}},
    "never": {"conditions": [event("never")]},
}


class Story:
    def __init__(self, airflow, dagcue):
        self.airflow, self.dagcue = airflow, dagcue
        for name, rule in GATES.items():
            dagcue.api("PUT", f"/v1/rules/{name}", rule)
        rights = ["sent.*", "airflow.default.hint", "gate.*.open"]
        self.token = dagcue.api(
            "POST", "/v1/tokens", {"name": "airflow", "role": "viewer", "events": rights}
        )["token"]
        for name, token in (("dagcue_default", self.token), ("wrong", WRONG_TOKEN)):
            connection = {"connection_id": name, "conn_type": "dagcue", "host": dagcue.url, "password": token}
            airflow.api("POST", "/connections", connection)

    def tasks(self, dag):
        found = self.airflow.api("GET", f"/dags/{dag}/dagRuns/first/taskInstances")["task_instances"]
        return {each["task_id"]: each for each in found}

    def reach(self, dag, **states):
        def reached():
            tasks = self.tasks(dag)
            assert {name: tasks[name]["state"] for name in states} == states
            return tasks

        return eventually(reached, PATIENCE)

    def clear(self, dag, task):
        body = {"dry_run": False, "task_ids": [task], "only_failed": False, "reset_dag_runs": True}
        self.airflow.api("POST", f"/dags/{dag}/clearTaskInstances", body | {"dag_run_id": "first"})

    def log(self, task):
        """Returns all that the task and its trigger have logged."""
        files = (self.airflow.home / "logs").glob(f"*/*/task_id={task}/**/*.log")
        return "".join(file.read_text() for file in sorted(files))

    def logs(self, task, words):
        def logged():
            assert words in self.log(task)
            return True

        eventually(logged, PATIENCE)

    def emit(self, name, **data):
        self.dagcue.api("POST", "/v1/events", {"type": f"feed.{name}", "partition": DAY, "data": data})

    def events(self, name):
        return self.dagcue.api("GET", f"/v1/events?type=sent.{name}")["items"][::-1]

    def attempts(self, rule):
        return [each["state"] for each in self.dagcue.api("GET", f"/v1/decisions?rule={rule}")["items"][::-1]]

    def assert_no_token_shows(self, dag):
        """Looks at the logs, the rendered templates and the triggers' arguments."""
        logs = [file.read_text() for file in self.airflow.home.rglob("*.log")]
        for text in (*logs, str(self.tasks(dag))):
            assert self.token not in text
            assert WRONG_TOKEN not in text


@pytest.fixture(scope="module")
def story(postgres, tmp_path_factory):
    version = os.environ.get("DAGCUE_TEST_AIRFLOW") or DEFAULT_VERSION
    dags, folder = Path(__file__).with_name("dags"), tmp_path_factory.mktemp("dagcue")
    database_url = postgres.create_database()
    with RealAirflow(version, dags=dags, database_url=database_url, config=CONFIG, triggerer=True) as airflow:
        (folder / "dagcue.toml").write_text(airflow_table(airflow.settings()))
        with Replica(folder) as dagcue:
            yield Story(airflow, dagcue)


def test_sensors_wait_through_an_outage_and_end_as_their_gates_do(story):
    story.airflow.add_run("gated", "first", LOGICAL_DATE)
    failed = dict.fromkeys(("expired", "timed_out", "no_rule", "wrong_token"), "failed")
    skipped = dict.fromkeys(("skipped", "expired_rescheduled", "timed_out_softly"), "skipped")
    waiting = {"deferred": "deferred", "member": "deferred", "poked": "running"}
    tasks = story.reach("gated", **failed, **skipped, **waiting, rescheduled="up_for_reschedule")
    assert [tasks[name]["try_number"] for name in ("expired", "timed_out")] == [1, 1]
    assert (story.attempts("rates"), story.attempts("brief-too")) == (["waiting"], ["expired"])
    story.logs("no_rule", "There is no rule 'typo'.")
    story.logs("wrong_token", "The token is not known.")
    story.logs("timed_out", f"Timed out after 2 seconds. never for {DAY} is waiting")
    story.assert_no_token_shows("gated")

    why = story.dagcue.api("GET", "/v1/decisions?rule=rates")["items"][0]["reason"]["message"]
    for name in ("deferred", "poked"):
        story.logs(name, why)
        assert story.log(name).count(why) == 1

    story.dagcue.stop()
    for name in ("deferred", "poked", "rescheduled"):
        story.logs(name, "Cannot reach dagcue")
    story.dagcue.start()
    story.emit("rates", tenant="acme")
    story.reach("gated", **dict.fromkeys((*waiting, "rescheduled"), "success"))
    returned = story.airflow.xcom("gated", "first", "deferred")
    assert returned | {"decision": 0} == {
        "partition": DAY,
        "decision": 0,
        "attempt": 1,
        "state": "succeeded",
        "reason": "conditions_met",
    }

    story.emit("brief")
    story.clear("gated", "expired")
    story.reach("gated", expired="success")
    assert story.attempts("brief") == ["expired", "succeeded"]
    story.assert_no_token_shows("gated")


def test_a_retry_repeats_its_event_a_rerun_sends_another_and_a_failed_notifier_harms_nothing(story):
    story.airflow.add_run("sending", "first", LOGICAL_DATE)
    assert story.airflow.wait_for_run("sending", "first", timeout=PATIENCE)["state"] == "success"
    assert story.tasks("sending")["send"]["try_number"] == 2
    [sent] = story.events("rows")
    assert (sent["partition"], sent["id"]) == (DAY, story.airflow.xcom("sending", "first", "send"))
    assert [each["partition"] for each in eventually(lambda: story.events("ended"), PATIENCE)] == ["first"]
    assert len(eventually(lambda: story.events("task"), PATIENCE)) == 1
    assert story.log("hint").count("dagcue took the hint about first.") == 2
    assert "Nothing was sent to dagcue." in story.log("hint")
    assert story.events("lost") == []

    story.clear("sending", "send")
    eventually(lambda: len(story.events("ended")) == 2, PATIENCE)
    assert [each["data"] for each in story.events("rows")] == [{"try": "1"}, {"try": "3"}]
    story.assert_no_token_shows("sending")


def test_a_run_without_a_logical_date_is_told_so(story):
    story.airflow.add_run("dateless", "first")
    # Airflow 2 gives every run a logical date, which is then today.
    if story.airflow.major == 2:
        story.reach("dateless", wait="deferred")
    else:
        story.reach("dateless", wait="failed")
        story.logs("wait", "This run has no logical date")
