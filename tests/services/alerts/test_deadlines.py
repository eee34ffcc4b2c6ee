"""Deadlines, with and without a decision. The clock starts on Monday 2027-03-01 at 12:00 UTC."""

from datetime import timedelta

import pytest

from dagcue.core.time.date_parsing import FIRST_YEAR, LAST_YEAR
from dagcue.store import alerts as stored_alerts
from dagcue.store.wakeups import Work
from dagcue.worker.next_due import seconds_until_due
from tests.services.alerts.receivers import DAY, LOADED, ROWS, alerts, finish, kinds, run_id
from tests.support.service import on_sqlite

NIGHTLY = {"schedule": {"cron": "0 6 * * *"}, "partition": {"offset": -1}}
BY_TEN = {"name": "by-ten", "at": "10:00", "channels": ["hook"]}
TICK, TEN = "2027-03-02T06:00:00Z", "2027-03-02T10:00:00Z"


def timers(dagcue, partition=None):
    return [(it["name"], it["state"], it["at"]) for it in dagcue.decision(partition)["deadlines"]]


def states(dagcue, partition=None):
    return [state for _, state, _ in timers(dagcue, partition)]


def test_no_input_by_the_deadline_is_one_alert_that_names_it_and_then_a_recovery(dagcue, airflow, hook):
    dagcue.save(**NIGHTLY, conditions=LOADED, deadlines=[BY_TEN])
    dagcue.jump(TICK).jump("2027-03-02T09:59:59Z")
    assert (timers(dagcue), hook.kinds) == ([("by-ten", "pending", TEN)], [])
    dagcue.jump(TEN).jump("30m")
    [alert] = hook.alerts
    assert alert["at"] == TEN
    assert alert["message"] == (
        f"r for {DAY} missed the deadline by-ten: it had not succeeded by 2027-03-02 10:00 UTC. "
        f"Its state is waiting: loaded: no orders.loaded event for {DAY} yet"
    )
    assert (dagcue.decision()["id"], states(dagcue)) == (alert["decision"], ["missed"])

    dagcue.jump("10m").emit("orders.loaded", DAY)
    finish(dagcue, airflow, "success")
    assert (hook.kinds, states(dagcue)) == (["deadline_missed", "recovered"], ["late"])


@on_sqlite
def test_a_run_that_fails_and_is_mended_in_time_misses_nothing(dagcue, airflow):
    dagcue.save(**NIGHTLY, deadlines=[BY_TEN])
    finish(dagcue.jump(TICK).jump("1h"), airflow, "failed")
    airflow.clear("etl", run_id(dagcue))
    finish(dagcue.jump("30m"), airflow, "success").jump("5h")
    assert (kinds(dagcue), states(dagcue)) == (["failed", "recovered"], ["met"])


@on_sqlite
def test_at_is_a_time_in_the_rules_zone(dagcue):
    dagcue.save(
        **NIGHTLY, timezone="Asia/Shanghai", conditions=LOADED, deadlines=[BY_TEN | {"after": "-30m"}]
    )
    assert timers(dagcue.jump("2027-03-01T22:00:00Z")) == [("by-ten", "pending", "2027-03-02T01:30:00Z")]


@on_sqlite
def test_several_deadlines_escalate_and_all_who_heard_hear_of_the_recovery(start, hook, other_hook, airflow):
    dagcue = start(channels={"hook": hook.channel("hook"), "boss": other_hook.channel("boss")})
    dagcue.save(
        **NIGHTLY, deadlines=[BY_TEN | {"name": "soon", "after": "-1h"}, BY_TEN | {"channels": ["boss"]}]
    )
    dagcue.jump(TICK).jump("210m")
    assert (hook.kinds, other_hook.kinds) == (["deadline_missed"], [])
    finish(dagcue.jump("1h"), airflow, "success")
    assert hook.kinds == other_hook.kinds == ["deadline_missed", "recovered"]
    assert kinds(dagcue).count("recovered") == 1


@on_sqlite
def test_a_rule_saved_after_its_deadline_says_nothing_of_the_past(dagcue):
    dagcue.save(
        **NIGHTLY,
        conditions=LOADED,
        deadlines=[BY_TEN, {"name": "end", "from": "partition_end", "after": "11h"}],
    )
    dagcue.open("2027-02-20")
    assert kinds(dagcue.wait("12h")) == []
    assert states(dagcue) == ["unset", "unset"]


@on_sqlite
def test_a_holiday_has_no_deadline(dagcue, clock):
    clock.set("2027-01-17T12:00:00Z")
    dagcue.save(
        schedule={"cron": "0 6 * * *", "calendar": "NYSE"}, partition={"offset": -1}, deadlines=[BY_TEN]
    )
    assert kinds(dagcue.jump("2027-01-19T06:00:00Z")) == []
    assert timers(dagcue, "2027-01-15") == [("by-ten", "pending", "2027-01-19T10:00:00Z")]


@on_sqlite
def test_a_guards_skip_a_cancel_and_a_backfill_miss_nothing(dagcue):
    dagcue.save("guarded", **NIGHTLY, conditions=[ROWS[0] | {"otherwise": "skip"}], deadlines=[BY_TEN])
    dagcue.save(**NIGHTLY, conditions=LOADED, deadlines=[BY_TEN])
    dagcue.post("/v1/backfills", {"rule": "r", "from": "2027-02-20", "to": "2027-02-21"})
    dagcue.jump(TICK).act(dagcue.decision(DAY), "cancel").ok()
    assert kinds(dagcue.jump("5h"), None) == []
    assert states(dagcue, DAY) == states(dagcue, "2027-02-20") == ["excused"]


def test_attempts_share_a_deadline(dagcue, airflow):
    deadlines = [
        {"name": "open", "from": "opened", "after": "1h"},
        {"name": "queue", "from": "queued", "after": "2h"},
    ]
    dagcue.save(launch={"retries": 1, "retry_delay": "30m"}, deadlines=deadlines)
    dagcue.open(DAY)
    before = timers(finish(dagcue, airflow, "failed"))
    assert timers(dagcue.jump("40m")) == before
    assert dagcue.decision()["attempt"] == 2
    assert states(dagcue.jump("30m")) == ["missed", "pending"]
    finish(dagcue, airflow, "success").jump("2h")
    assert (kinds(dagcue), states(dagcue)) == (["failed", "deadline_missed", "recovered"], ["late", "met"])


@on_sqlite
def test_a_run_that_is_still_failed_at_its_deadline_misses_it(dagcue, airflow):
    dagcue.save(**NIGHTLY, deadlines=[BY_TEN, BY_TEN | {"name": "begun", "reach": "launched"}])
    finish(dagcue.jump(TICK), airflow, "failed").jump(TEN)
    assert alerts(dagcue)[-1]["message"].endswith("Its state is failed: etl failed.")
    assert states(dagcue) == ["met", "missed"]


def test_an_edit_adds_moves_and_removes_the_deadline_of_a_run_under_way(dagcue):
    dagcue.save(**NIGHTLY)
    dagcue.jump(TICK).patch(deadlines=[BY_TEN])
    assert timers(dagcue) == [("by-ten", "pending", TEN)]
    dagcue.patch(deadlines=[BY_TEN | {"at": "11:00"}])
    assert kinds(dagcue.jump("270m")) == []
    dagcue.patch(deadlines=[BY_TEN])
    assert kinds(dagcue.settle()) == ["deadline_missed"]
    dagcue.patch(deadlines=[BY_TEN | {"name": "noon", "at": "12:00"}])
    dagcue.patch(deadlines=None)
    assert (kinds(dagcue.jump("3h")), timers(dagcue)) == (["deadline_missed"], [])


def test_a_deleted_rule_keeps_no_deadline(dagcue):
    dagcue.save(**NIGHTLY, deadlines=[BY_TEN])
    dagcue.jump(TICK).send("DELETE", "/v1/rules/r").ok()
    assert Work.ALERT not in seconds_until_due(dagcue.rt)


@on_sqlite
def test_the_average_runtime_needs_history_and_says_so(dagcue, airflow):
    dagcue.save(deadlines=[{"name": "slow", "from": "average_runtime", "after": "5m"}])

    def started(day):
        dagcue.open(day)
        airflow.set_state("etl", run_id(dagcue.settle()), "running")

    for done, minutes in enumerate((10, 20, 30)):
        started(f"2027-02-1{done}")
        [timer] = dagcue.decision()["deadlines"]
        assert (timer["at"], timer["detail"]) == (
            None,
            f"There is not enough history: {done} of 3 successful runs.",
        )
        finish(dagcue.jump(f"{minutes}m"), airflow, "success")
    started(DAY)
    assert kinds(dagcue.jump("24m")) == []
    [alert] = alerts(dagcue.jump("2m"))
    assert (
        "The last 3 successful runs took 20m on average. Its state is launched: etl is running."
        in alert["message"]
    )


@on_sqlite
def test_the_average_that_a_failed_run_set_fires_while_its_retry_waits(dagcue, airflow):
    dagcue.save(deadlines=[{"name": "slow", "from": "average_runtime", "after": "10m"}])
    for day in ("2027-02-10", "2027-02-11", "2027-02-12", DAY):
        dagcue.open(day)
        airflow.set_state("etl", run_id(dagcue.settle()), "running")
        finish(dagcue, airflow, "failed" if day == DAY else "success")
    dagcue.post("/v1/airflow/default/hold")
    dagcue.act(dagcue.decision(), "retry").ok()
    assert kinds(dagcue.settle().jump("11m")) == ["failed", "deadline_missed"]


@on_sqlite
def test_a_schedule_that_is_brought_forward_is_expected_sooner(dagcue):
    dagcue.save(schedule={"cron": "0 6 20 * *"}, deadlines=[BY_TEN])
    dagcue.settle().patch(**NIGHTLY)
    dagcue.post("/v1/rules/r/pause")
    assert [it["partition"] for it in alerts(dagcue.jump(TEN))] == [DAY]


@on_sqlite
@pytest.mark.parametrize("day", [f"{FIRST_YEAR}-01-01", f"{LAST_YEAR}-12-31"])
def test_a_partition_at_the_edge_of_time_opens_with_no_alert(dagcue, day):
    dagcue.save(**NIGHTLY, conditions=LOADED, deadlines=[BY_TEN, {"name": "end", "from": "partition_end"}])
    dagcue.open(day)
    assert kinds(dagcue.settle()) == []


def test_an_event_that_never_comes_misses_the_deadline_of_a_partition_that_never_opened(
    dagcue, airflow, hook
):
    deadline = {"name": "loaded", "from": "partition_end", "after": "6h", "channels": ["hook"]}
    dagcue.save(conditions=LOADED, deadlines=[deadline])
    dagcue.jump(TICK)
    [alert] = hook.alerts
    assert (alert["partition"], alert["decision"], alert["url"]) == (DAY, None, "https://dagcue.test/rules/r")
    assert alert["message"].endswith("It needs: loaded (the event orders.loaded has come).")

    dagcue.emit("orders.loaded", DAY)
    finish(dagcue, airflow, "success")
    dagcue.emit("orders.loaded", "2027-03-02")
    finish(dagcue, airflow, "success").jump("1d")
    assert hook.kinds == ["deadline_missed", "recovered"]
    assert "4 earlier partitions missed it too." in alerts(dagcue.jump("5d"))[-1]["message"]
    assert len(alerts(dagcue)) == 3


@on_sqlite
def test_a_deadline_before_the_tick_fires_once(dagcue):
    dagcue.save(
        **NIGHTLY, conditions=LOADED, deadlines=[{"name": "early", "from": "partition_end", "after": "-1h"}]
    )
    [alert] = alerts(dagcue.jump("2027-03-01T23:00:00Z"))
    assert f"No decision has opened: its tick is at {TICK}." in alert["message"]
    assert (len(alerts(dagcue.jump(TICK))), states(dagcue)) == (1, ["missed"])


def test_a_paused_rule_misses_its_deadline_once_for_each_pause(dagcue):
    dagcue.save(**NIGHTLY, deadlines=[BY_TEN])
    dagcue.post("/v1/rules/r/pause")
    [alert] = alerts(dagcue.jump(TEN).jump("1d").jump("1d"))
    assert (alert["at"], alert["decision"], "The rule is paused." in alert["message"]) == (TEN, None, True)
    dagcue.post("/v1/rules/r/resume")
    assert (len(alerts(dagcue.settle())), states(dagcue)) == (1, ["missed"])
    dagcue.post("/v1/rules/r/pause")
    assert len(alerts(dagcue.jump("1d"))) == 2


@on_sqlite
@pytest.mark.parametrize(
    ("catch_up", "told"), [("all", ["deadline_missed"]), ("none", ["missed", "deadline_missed"])]
)
def test_the_deadlines_of_an_outage_are_one_alert(dagcue, catch_up, told):
    hourly = {
        "schedule": {"cron": "0 * * * *", "catch_up": catch_up},
        "partition": {"grain": "hour", "offset": -1},
    }
    dagcue.save(
        **hourly, conditions=LOADED, deadlines=[{"name": "d", "from": "partition_end", "after": "10m"}]
    )
    assert kinds(dagcue.jump("10h30m")) == told
    assert "9 earlier partitions missed it too." in alerts(dagcue)[-1]["message"]


@on_sqlite
@pytest.mark.parametrize(("ends", "told"), [("3h", []), ("5h", ["deadline_missed", "recovered"])])
def test_a_run_that_ended_while_dagcue_was_down_is_judged_by_when_it_ended(
    dagcue, airflow, clock, ends, told
):
    dagcue.save(**NIGHTLY, deadlines=[BY_TEN])
    run = run_id(dagcue.jump(TICK))
    clock.advance(ends)
    airflow.set_state("etl", run, "success")
    airflow.inject("error_before", "GET", "/dagRuns$")
    assert kinds(dagcue.jump("2027-03-02T12:00:00Z").wait("1m")) == told


@on_sqlite
def test_a_deadline_fires_while_airflow_is_down(dagcue, airflow):
    dagcue.save(**NIGHTLY, deadlines=[BY_TEN])
    dagcue.jump(TICK)
    airflow.stop()
    assert kinds(dagcue.jump(TEN).jump("20s")) == ["deadline_missed"]


def test_retention_keeps_what_is_undelivered_or_still_open(dagcue, hook, clock):
    def prune():
        with dagcue.rt.db.write() as tx:
            return stored_alerts.prune(tx, clock.now + timedelta(seconds=1), 100), stored_alerts.backlog(tx)

    hook.down()
    dagcue.save(**NIGHTLY, conditions=LOADED, deadlines=[BY_TEN])
    dagcue.jump(TICK).jump(TEN)
    assert prune() == (0, 1)
    dagcue.act(dagcue.decision(), "cancel").ok()
    assert prune() == (1, 1)
    hook.up()
    [alert] = alerts(dagcue.jump("1m"))
    assert (prune(), alerts(dagcue)) == ((1, 0), [])
    assert alerts(dagcue.jump("1d"))[0]["id"] > alert["id"]
