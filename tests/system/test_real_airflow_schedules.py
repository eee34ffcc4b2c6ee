"""Runs of an interval and of a fiscal period, on a real Airflow."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest

from dagcue.core.time.instant import format_instant
from tests.support.service import on_sqlite
from tests.support.waiting import eventually

pytestmark = [on_sqlite, pytest.mark.heavy]


@pytest.fixture
def dag(real_airflow):
    real_airflow.add_dag(name := f"t{uuid.uuid4().hex[:10]}")
    yield name
    real_airflow.remove_dag(name, wait=False)


def test_an_interval_and_a_period_reach_airflow_with_their_dates(live, real_airflow, dag):
    dagcue = live()
    periods = [{"name": "第1期 2021", "start": "2021-01-31"}, {"start": "2021-02-28"}]
    dagcue.send("PUT", "/v1/calendars/retail", {"periods": periods}).ok()
    dagcue.save(
        "fiscal",
        dag,
        timezone="Asia/Tokyo",
        partition={"grain": "period", "calendar": "retail"},
        launch={"conf": {"period": "{{ partition.key }}"}},
    )
    dagcue.open("2021-02-14", "fiscal")
    tick = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=8)
    dagcue.save(
        "interval", dag, schedule={"every": "36h", "start": tick.isoformat()}, partition={"grain": "tick"}
    )
    for rule in ("fiscal", "interval"):
        eventually(
            lambda rule=rule: (dagcue.decision(rule=rule) or {}).get("state") == "succeeded", timeout=120
        )

    fiscal, interval = sorted(real_airflow.runs(dag), key=lambda run: run["dag_run_id"])
    dates = ("logical_date", "data_interval_start", "data_interval_end")
    assert fiscal["conf"] == {"period": "第1期 2021"}
    assert [format_instant(datetime.fromisoformat(fiscal[each])) for each in dates] == [
        "2021-01-31T00:00:00Z",
        "2021-01-30T15:00:00Z",
        "2021-02-27T15:00:00Z",
    ]
    before = tick - timedelta(hours=36)
    assert [datetime.fromisoformat(interval[each]) for each in dates] == [before, before, tick]
