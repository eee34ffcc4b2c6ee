"""Alerts from a real Airflow."""

import re
import threading
from datetime import timedelta
from uuid import uuid4

import pytest
from flask import request
from werkzeug.serving import make_server

from tests.services.alerts.receivers import TO_HOOK, alerts
from tests.support.paths import DOCS
from tests.support.service import on_sqlite
from tests.support.waiting import eventually

pytestmark = on_sqlite
TIMEOUT = 240
# With keys the runs have no logical date, so they cannot collide with the runs of earlier tests.
BY_KEY = {"partition": {"grain": "key"}}


@pytest.fixture
def name():
    return f"alerts-{uuid4().hex[:8]}"


@pytest.fixture
def dagcue(live, hook):
    return live(channels={"hook": hook.channel("hook")})


def test_a_deadline_is_missed_with_no_run_at_all(dagcue, real_airflow, hook, name):
    conditions = [{"name": "upstream", "type": "dag", "dag": "sample_paused"}]
    deadlines = [{"name": "soon", "reach": "launched", "from": "opened", "after": "8s", "channels": ["hook"]}]
    dagcue.save(name, "sample_ok", conditions=conditions, deadlines=deadlines)
    dagcue.open("2019-07-19", name)
    [alert] = eventually(lambda: hook.alerts, TIMEOUT)
    assert (alert["kind"], "upstream" in alert["message"]) == ("deadline_missed", True)
    assert not [run for run in real_airflow.runs("sample_ok") if name in run["dag_run_id"]]


def test_a_task_retries_and_then_fails(dagcue, hook, name):
    kinds = ["task_retrying", "task_failed", "failed"]
    dagcue.save(
        name, "sample_retries", **BY_KEY, notify=[{"channels": ["hook"], "kinds": kinds, "tasks": "wo*"}]
    )
    dagcue.open("k", name)
    eventually(lambda: "failed" in hook.kinds, TIMEOUT)
    assert hook.kinds == kinds
    assert "the task work (try 1) did not succeed" in hook.alerts[0]["message"]
    assert re.search(rf"Failed task work: http\S+{name}\S+work$", hook.alerts[2]["message"])


def test_a_run_is_marked_successful_by_hand(dagcue, real_airflow, hook, name):
    dagcue.save(
        name, "sample_fails", **BY_KEY, notify=[{"channels": ["hook"], "kinds": ["failed", "succeeded"]}]
    )
    dagcue.open("k", name)
    eventually(lambda: hook.kinds == ["failed"], TIMEOUT)
    real_airflow.set_state("sample_fails", dagcue.decision(rule=name)["run"]["run_id"], "success")
    eventually(lambda: hook.kinds == ["failed", "succeeded", "recovered"], TIMEOUT)


def test_a_channel_that_is_down_across_a_restart_still_gets_its_alert(dagcue, live, hook, name):
    hook.down()
    dagcue.save(name, "sample_fails", **BY_KEY, notify=TO_HOOK)
    dagcue.open("k", name)
    eventually(lambda: [it for it in alerts(dagcue, name) if it["deliveries"][0]["last_error"]], TIMEOUT)
    dagcue.close()
    restarted = live(channels=dagcue.settings.channels)
    hook.up()
    eventually(lambda: alerts(restarted, name)[0]["deliveries"][0]["state"] == "delivered", TIMEOUT)
    assert hook.kinds == ["failed"]


@pytest.fixture
def hinting(live, real_airflow, name):
    """A dagcue that polls only hourly, and the manual's example DAG set up to call it back."""
    dagcue = live(airflow={"default": real_airflow.settings(poll=timedelta(hours=1))})
    dagcue.hints = []

    @dagcue.app.after_request
    def note(reply):
        dagcue.hints += [reply.status_code] * request.path.endswith("/hint")
        return reply

    server = make_server("127.0.0.1", 0, dagcue.app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    token = dagcue.member("sender", events=["airflow.default.hint"]).token
    connection = {"conn_type": "http", "host": "127.0.0.1", "port": server.port}
    extra = f'{{"Authorization": "Bearer {token}"}}'
    real_airflow.api("POST", "/connections", {"connection_id": name, "extra": extra, **connection})
    manual = (DOCS / "airflow.md").read_text()
    [source] = re.findall(r"```python\n(from airflow.*?)```", manual, re.DOTALL)
    source = source.replace('"dagcue"', repr(name)).replace("etl_cleaning", name)
    if real_airflow.major == 2:
        source = source.replace("airflow.sdk", "airflow.decorators")
    try:
        real_airflow.add_dag_file(name, source)
        yield dagcue
    finally:
        real_airflow.remove_dag(name, wait=False)
        real_airflow.api("DELETE", f"/connections/{name}")
        server.shutdown()


def test_the_stock_notifier_has_a_run_read_without_a_poll(hinting, name):
    hinting.save(name, name, **BY_KEY)
    hinting.open("k", name)
    assert eventually(lambda: hinting.hints, TIMEOUT) == [204]
    assert hinting.standing(rule=name) == "succeeded/run_succeeded"
