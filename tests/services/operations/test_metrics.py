"""What /metrics reports, and that its figures cover all replicas."""

import signal
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from math import inf

import pytest
import sqlalchemy as sa

from dagcue.config.settings import SourceSettings
from dagcue.core.access import Team
from dagcue.services.runtime.meter import CHANGES, SCHEDULE_LAG
from dagcue.services.runtime.metrics import heartbeat, refresh_gauge_counts
from dagcue.store import gauge_counts
from sandbox.replica import Replica, airflow_table
from tests.services.operations.channels import NOTIFY, refusing
from tests.support.scrapes import samples, scraped
from tests.support.service import on_postgresql, on_sqlite
from tests.support.waiting import eventually

DAY = "2027-02-01"
RUN = f"dagcue__r__{DAY}__1"
LOADED = {"name": "loaded", "type": "event", "event": "loaded"}
ROWS = {"name": "rows", "type": "row_count", "source": "warehouse", "table": "orders"}


def timed(dagcue, name, label=""):
    """Returns a histogram's count, and its sum in whole seconds."""
    found = scraped(dagcue)
    return found[f"{name}_seconds_count{label}"], round(found[f"{name}_seconds_sum{label}"])


@on_sqlite
def test_it_takes_a_viewer_and_every_series_starts_at_zero(dagcue):
    assert dagcue.using(None).send("GET", "/metrics").status == 401
    assert dagcue.member("sender", events=["a"]).send("GET", "/metrics").status == 403
    viewer = dagcue.member("viewer")
    assert viewer.send("GET", "/metrics").headers["Content-Type"].startswith("text/plain; version=0.0.4")
    found = scraped(viewer)
    assert found.pop("worker_heartbeat_age_seconds") == inf
    assert found.pop("overdue_seconds{follow}") < 1
    assert found.pop("configurations") == 1
    assert set(found.values()) == {0}
    assert {"decisions{expired}", "decision_changes_total{failed}", "source_errors_total{warehouse}"} <= {
        *found
    }


def test_states_their_changes_and_the_length_of_a_run(dagcue, airflow):
    dagcue.save(conditions=[LOADED])
    dagcue.open("2027-02-02")
    dagcue.emit("loaded", DAY)
    found = scraped(dagcue.settle())
    assert (found["decisions{waiting}"], found["decisions{launched}"], found["decisions{ready}"]) == (1, 1, 0)
    assert found["open_decisions{condition_unmet,waiting}"] == 1

    airflow.set_state("etl", RUN, "running")
    dagcue.jump("90s")
    airflow.set_state("etl", RUN, "failed")
    assert timed(dagcue.wait("1m"), "run_duration", "{failed}") == (1, 90)
    airflow.set_state("etl", RUN, "success")
    found = scraped(dagcue.wait("1m"))
    assert (found["decisions{failed}"], found["decisions{succeeded}"]) == (0, 1)
    entered = ("waiting", "ready", "launched", "failed", "succeeded")
    assert [found[f"decision_changes_total{{{state}}}"] for state in entered] == [2, 1, 1, 1, 1]
    assert [found[f"run_duration_seconds_bucket{{{le},failed}}"] for le in (60.0, 120.0, "+Inf")] == [0, 1, 1]
    assert found["run_duration_seconds_count{succeeded}"] == 0, "being marked is not running again"


def test_latency_runs_from_the_last_event_to_the_launch_on_whichever_replica(start, clock):
    first, second = start(), start()
    first.save(conditions=[LOADED | {"min": 2}])
    first.emit("loaded", DAY, id="early")
    first.jump("1h").post("/v1/airflow/default/hold")
    first.emit("loaded", DAY, id="last")
    first.jump("3s").close()
    clock.advance("40s")
    second.post("/v1/airflow/default/release")
    assert timed(second.settle(), "event_to_launch") == (1, 43)
    assert timed(second, "ready_to_launch") == (1, 40)


@on_sqlite
def test_an_event_that_opens_and_launches_at_once_is_timed(dagcue, warehouse):
    warehouse.load(DAY, 1)
    dagcue.save(conditions=[LOADED, ROWS])
    dagcue.emit("loaded", DAY)
    assert timed(dagcue.jump("7s"), "event_to_launch") == (1, 7)


@on_sqlite
@pytest.mark.parametrize("last", ["tick", "source", "force", "edit", "resume", "stable_for", "time-out"])
def test_a_launch_that_last_waited_for_something_else_is_no_event_latency(dagcue, warehouse, last):
    fields, then = {
        "tick": ({"schedule": {"cron": "0 13 * * *"}}, None),
        "source": ({"conditions": [LOADED, ROWS]}, lambda: warehouse.load(DAY, 1)),
        "force": ({"conditions": [LOADED, ROWS]}, lambda: dagcue.act(dagcue.decision(), "force").ok()),
        "edit": ({"conditions": [LOADED | {"min": 2}]}, lambda: dagcue.patch(conditions=[LOADED])),
        "resume": ({}, lambda: dagcue.post("/v1/rules/r/resume")),
        "stable_for": ({"conditions": [LOADED | {"stable_for": "30m"}]}, None),
        "time-out": ({"conditions": [LOADED, ROWS], "wait": {"timeout": "1h", "on_timeout": "launch"}}, None),
    }[last]
    dagcue.save(**{"conditions": [LOADED]} | fields)
    if last == "resume":
        dagcue.post("/v1/rules/r/pause")
    dagcue.emit("loaded", "2027-03-01")
    dagcue.settle().jump("10m")
    if then:
        then()
    found = scraped(dagcue.jump("1h"))
    assert (found["ready_to_launch_seconds_count"], found["event_to_launch_seconds_count"]) == (1, 0)


def test_a_late_tick_shows_as_overdue_and_then_as_lag(dagcue, clock):
    dagcue.save(schedule={"cron": "0 13 * * *"})
    dagcue.emit("anything")
    clock.set("2027-03-01T13:00:20Z")
    found = scraped(dagcue)
    assert (round(found["overdue_seconds{tick}"]), round(found["overdue_seconds{route}"])) == (20, 3620)
    assert timed(dagcue.settle(), "schedule_lag") == (1, 20)
    assert scraped(dagcue)["overdue_seconds{tick}"] == 0


@on_sqlite
def test_calls_are_timed_and_their_failures_counted(dagcue, warehouse, airflow):
    warehouse.load(DAY, 1)
    warehouse.down()
    airflow.inject("error_before")
    dagcue.save(conditions=[ROWS])
    dagcue.open(DAY)
    dagcue.settle()
    warehouse.up()
    found = scraped(dagcue.wait("3m"))
    assert dagcue.standing() == "launched/run_queued"
    assert (found["source_call_seconds_count{warehouse}"], found["source_errors_total{warehouse}"]) == (2, 1)
    # The 404 with which Airflow said that the failed POST made no run is not an error.
    assert found["airflow_errors_total{default}"] == 1
    assert found["airflow_call_seconds_count{default}"] > 3
    assert found["airflow_call_seconds_sum{default}"] > 0


@on_sqlite
def test_a_viewer_learns_no_name_of_another_team(start, airflow, warehouse):
    dagcue = start(
        sources=[SourceSettings("merger-ledger", "sql", f"sqlite:///{warehouse.path}.gone")],
        airflow={"default": airflow.settings(), "merger-flow": airflow.settings(name="merger-flow")},
        teams=[Team("sales", sources=("ware*",)), Team("merger", ("*",), airflow=("*",), sources=("*",))],
    )
    dagcue.save("merger-rule", team="merger", conditions=[ROWS | {"source": "merger-ledger"}])
    dagcue.open(DAY, "merger-rule")
    dagcue.post("/v1/airflow/merger-flow/hold")
    viewer = dagcue.settle().member("viewer", "sales")
    assert "merger" not in viewer.send("GET", "/metrics").text
    theirs, all_of_it = scraped(viewer), scraped(dagcue)
    assert (theirs["source_errors_total{(other)}"], theirs["source_errors_total{warehouse}"]) == (1, 0)
    assert (theirs["airflow_held{(other)}"], theirs["airflow_held{default}"]) == (1, 0)
    assert all_of_it["source_errors_total{merger-ledger}"] == all_of_it["airflow_held{merger-flow}"] == 1


def test_heartbeats_show_the_newest_and_count_the_living(dagcue, clock):
    heartbeat(dagcue.rt, "a")
    clock.advance("20s")
    heartbeat(dagcue.rt, "b")
    for passing, age, workers in (("5s", 5, 2), ("10s", 15, 1), ("2d", 172_815, 0)):
        clock.advance(passing)
        found = scraped(dagcue)
        assert (round(found["worker_heartbeat_age_seconds"]), found["workers"]) == (age, workers)


def test_old_decisions_are_counted_now_and_then_and_new_ones_always(dagcue, monkeypatch, clock):
    monkeypatch.setattr(gauge_counts, "NEWEST", 2)
    dagcue.save(conditions=[LOADED])
    opened = [dagcue.open(f"2027-02-0{day}") for day in range(1, 6)]
    dagcue.act(opened[0], "cancel").ok()
    refresh_gauge_counts(dagcue.rt)
    for decision in (opened[1], opened[4]):
        dagcue.act(decision, "cancel").ok()
    refresh_gauge_counts(dagcue.rt)
    found = scraped(dagcue)
    assert (found["decisions{waiting}"], found["decisions{cancelled}"]) == (2, 2)
    clock.advance(gauge_counts.RENEW_AFTER)
    refresh_gauge_counts(dagcue.rt)
    assert scraped(dagcue)["decisions{cancelled}"] == 3


def test_replicas_that_add_at_once_lose_nothing(start):
    def work(replica):
        for _ in range(25):
            replica.rt.meter.count(CHANGES, "ready")
            replica.rt.meter.time(SCHEDULE_LAG, 2)
            replica.rt.meter.flush()

    replicas = [start(), start()]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, replicas * 2))
    assert scraped(replicas[0])["decision_changes_total{ready}"] == 100
    assert timed(replicas[1], "schedule_lag") == (100, 200)


def test_what_the_database_did_not_take_is_added_later(dagcue):
    def rename(old, new):
        with dagcue.rt.db.write() as tx:
            tx.execute(sa.text(f"ALTER TABLE {old} RENAME TO {new}"))

    dagcue.rt.meter.count(CHANGES, "ready")
    rename("measures", "away")
    dagcue.rt.meter.flush()
    rename("away", "measures")
    assert scraped(dagcue)["decision_changes_total{ready}"] == 1


@pytest.mark.heavy
@on_postgresql
def test_a_worker_without_http_is_reported_even_after_it_is_killed(database_url, fake_airflow, tmp_path):
    fake_airflow.add_dag("etl")
    (tmp_path / "dagcue.toml").write_text(
        f'database = "{database_url}"\n{airflow_table(fake_airflow.settings())}'
    )
    with (
        Replica(tmp_path, ("serve", "--no-worker", "--processes", "2")) as api,
        Replica(tmp_path, ("worker",)) as worker,
    ):

        def scrape():
            return samples(api.api("GET", "/metrics"))

        api.api("PUT", "/v1/rules/r", {"conditions": [LOADED], "launch": {"dag": "etl"}})
        api.api("POST", "/v1/events", [{"type": "loaded", "partition": f"2020-01-0{n}"} for n in (1, 2, 3)])
        eventually(lambda: scrape()["event_to_launch_seconds_count"] == 3, 60)
        worker.signal_all(signal.SIGKILL)
        for found in (scrape() for _ in range(5)):
            assert found["decision_changes_total{launched}"] == found["decisions{launched}"] == 3
            assert found["worker_heartbeat_age_seconds"] < inf


@on_sqlite
def test_a_run_on_the_real_airflow_is_timed(live):
    dagcue, name = live(), f"metrics-{uuid.uuid4().hex[:8]}"
    dagcue.save(name, "sample_undated", partition={"grain": "key"}, conditions=[LOADED])
    began = datetime.now(UTC)
    dagcue.emit("loaded", "k")
    eventually(lambda: scraped(dagcue)["run_duration_seconds_count{succeeded}"] == 1, 180)
    found, elapsed = scraped(dagcue), (datetime.now(UTC) - began) / timedelta(seconds=1)
    assert found["event_to_launch_seconds_count"] == found["workers"] == 1
    assert 0 < found["event_to_launch_seconds_sum"] < elapsed
    assert 0 < found["run_duration_seconds_sum{succeeded}"] < elapsed
    assert found["airflow_call_seconds_count{default}"] > found["airflow_errors_total{default}"] == 0


def test_the_alert_backlog_has_its_size_and_its_age(start, airflow, clock):
    dagcue = start(channels=refusing(airflow))
    dagcue.save(shadow=True, notify=NOTIFY)
    for day in (DAY, "2027-02-02"):
        dagcue.open(day)
        dagcue.settle().clock.advance("1m")
    found = scraped(dagcue)
    assert (found["alert_backlog"], round(found["alert_backlog_age_seconds"])) == (2, 120)
