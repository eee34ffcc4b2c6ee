"""Retention removes what is old and nothing that is still needed.

Most tests set it to its minimum, one day.
"""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from dagcue.services.auth import sessions
from dagcue.services.operations import retention
from dagcue.store import pruning
from dagcue.store.tables import metadata
from tests.services.operations.channels import NOTIFY, refusing
from tests.support.scrapes import scraped
from tests.support.service import on_sqlite
from tests.support.waiting import eventually

DAY = "2027-02-01"
LOADED = {"name": "loaded", "type": "event", "event": "loaded"}
SUMMED = LOADED | {"value": "data.n", "combine": "sum"}
OTHER = {"name": "other", "type": "event", "event": "other"}


@pytest.fixture
def dagcue(start):
    return start(retention=timedelta(days=1))


def prune(dagcue, after="0s"):
    dagcue.clock.advance(after)
    for kind in retention.KINDS:
        while retention.prune_batch(dagcue.rt, kind):
            pass
    return dagcue


def rows(dagcue, table):
    with dagcue.rt.db.read() as tx:
        return tx.execute(sa.select(sa.func.count()).select_from(metadata.tables[table])).scalar()


def payloads(dagcue):
    return [event["data"] for event in dagcue.get("/v1/events")["items"][::-1]]


def finish(dagcue, airflow, state="success"):
    dagcue.settle()
    for run in airflow.runs("etl"):
        if run["state"] == "queued":
            airflow.set_state("etl", run["dag_run_id"], state)
    dagcue.jump("1m")


def test_it_takes_the_details_and_leaves_what_makes_a_repeat_harmless(dagcue, airflow):
    dagcue.save(conditions=[LOADED], launch={"conf": {"n": "{{ loaded.data.n }}"}})
    dagcue.emit("loaded", DAY, id="e", n=5)
    finish(dagcue, airflow)
    whole = dagcue.decision()

    left = prune(dagcue, "31d").decision()
    assert (left["history"], left["conditions"], left["run"]) == ([], [], whole["run"] | {"conf": None})
    assert (whole["pruned"], left["pruned"]) == (False, True)
    kept = ("id", "rule", "partition", "attempt", "state", "reason", "opened_at", "ended_at")
    assert [left[name] for name in kept] == [whole[name] for name in kept]
    [event] = dagcue.get("/v1/events")["items"]
    assert (event["id"], event["data"], rows(dagcue, "matches")) == ("e", None, 0)
    assert "older than the retention" in event["why"]
    found = scraped(dagcue)
    assert found["pruned_total{decisions}"] == found["pruned_total{events}"] == 1

    assert dagcue.emit("loaded", DAY, id="e", n=5)["duplicate"]
    dagcue.emit("loaded", DAY, id="late", n=6)
    assert dagcue.settle().open(DAY)["id"] == whole["id"]
    assert len(airflow.runs()) == 1
    [note] = prune(dagcue, "1d").decision()["history"]
    assert note["message"].startswith("Late input")


def test_nothing_goes_before_the_retention(start, airflow):
    dagcue = start()
    dagcue.save(conditions=[LOADED])
    dagcue.emit("loaded", DAY, n=1)
    finish(dagcue, airflow)
    assert prune(dagcue, "89d").decision()["history"]
    assert payloads(dagcue) == [{"n": 1}]
    assert not prune(dagcue, "2d").decision()["history"]
    assert payloads(dagcue) == [None]


def test_a_run_that_is_still_followed_keeps_its_decision_whole(dagcue, airflow):
    dagcue.save(corrections={"window": "1h"})
    dagcue.open(DAY)
    finish(dagcue, airflow)
    prune(dagcue, "71h")
    airflow.clear("etl", airflow.runs()[0]["dag_run_id"])
    assert dagcue.jump("1m").standing() == "launched/run_queued"
    assert len(prune(dagcue, "60d").decision()["history"]) == 5


def test_events_count_for_thirty_days_for_a_rule_saved_later(dagcue):
    dagcue.emit("loaded", DAY, n=4)
    prune(dagcue.settle(), "719h").save(conditions=[SUMMED | {"min": 4}])
    dagcue.open(DAY)
    assert dagcue.settle().standing() == "launched/run_queued"


def test_an_open_decision_keeps_its_events_until_it_is_old_itself(dagcue, airflow):
    conf = {"n": "{{ loaded.data.n }}"}
    dagcue.save(conditions=[LOADED, OTHER], wait={"timeout": "100d"}, launch={"conf": conf})
    dagcue.emit("loaded", DAY, n=7)
    prune(dagcue.settle(), "60d").emit("other", DAY)
    finish(dagcue, airflow)
    assert airflow.runs()[0]["conf"] == {"n": 7}
    assert payloads(prune(dagcue, "4d")) == [None, {}]


def test_an_unrouted_event_is_kept(dagcue):
    dagcue.emit("loaded", DAY, n=1)
    assert payloads(prune(dagcue, "60d")) == [{"n": 1}]


def test_a_pending_attempt_keeps_its_events(dagcue, airflow):
    launch = {"retries": 1, "retry_delay": "40d", "conf": {"n": "{{ loaded.data.n }}"}}
    dagcue.save(conditions=[LOADED], launch=launch)
    dagcue.emit("loaded", DAY, n=7)
    finish(dagcue, airflow, "failed")
    assert prune(dagcue, "39d").decision()["conditions"]
    dagcue.jump("2d")
    assert [run["conf"] for run in airflow.runs()] == [{"n": 7}] * 2


def test_a_correction_window_keeps_what_a_rerun_needs(dagcue, airflow):
    launch = {"conf": {"all": "{{ len(loaded.events) }}"}}
    dagcue.save(conditions=[LOADED], corrections={"action": "rerun", "window": "60d"}, launch=launch)
    dagcue.emit("loaded", DAY, id="first")
    finish(dagcue, airflow)
    assert prune(dagcue, "59d").decision()["conditions"]
    dagcue.emit("loaded", DAY, id="second")
    assert dagcue.settle().decision()["run"]["conf"] == {"all": 2}


@pytest.mark.parametrize("paused", [False, True])
def test_events_wait_for_a_tick_however_far_off(dagcue, paused):
    yearly = {"schedule": {"cron": "0 0 1 6 *"}, "partition": {"grain": "year", "offset": -1}}
    dagcue.save(**yearly, conditions=[LOADED], launch={"conf": {"n": "{{ loaded.data.n }}"}})
    dagcue.emit("loaded", "2026", n=7)
    dagcue.emit("loaded", "2025", n=1)
    if paused:
        dagcue.post("/v1/rules/r/pause")
    assert payloads(prune(dagcue.settle(), "200d" if paused else "80d")) == [{"n": 7}, None]
    dagcue.post("/v1/rules/r/resume")
    assert dagcue.jump("20d").decision("2026")["run"]["conf"] == {"n": 7}


def test_a_running_backfill_keeps_the_events_of_the_partitions_to_come(dagcue, airflow):
    for day in (1, 2):
        dagcue.emit("loaded", f"2027-01-0{day}", n=day)
    dagcue.settle().save(conditions=[LOADED], launch={"conf": {"n": "{{ loaded.data.n }}"}})
    dagcue.post("/v1/backfills", {"rule": "r", "from": "2027-01-01", "to": "2027-01-02"})
    finish(prune(dagcue.settle(), "60d"), airflow)
    assert [run["conf"] for run in airflow.runs()] == [{"n": 1}, {"n": 2}]


def test_usual_still_knows_the_earlier_values(dagcue):
    usual = SUMMED | {"usual": {"within": "10%"}, "otherwise": "skip"}
    dagcue.save(shadow=True, conditions=[usual, OTHER | {"optional": True}])
    for day in (1, 2, 3):
        dagcue.emit("loaded", f"2027-02-0{day}", n=100)
    old = prune(dagcue.settle(), "60d").decision(DAY)
    assert (old["history"], [(each["name"], each["value"]) for each in old["conditions"]]) == (
        [],
        [("loaded", 100)],
    )
    dagcue.emit("loaded", "2027-02-04", n=50)
    assert dagcue.settle().message().endswith("needs to be within 10% of the usual 100")


def test_a_retry_and_a_backtest_still_have_the_count_and_the_sum(dagcue):
    rule = {"shadow": True, "conditions": [SUMMED | {"min": 12}, LOADED | {"name": "count"}]}
    dagcue.save(**rule)
    for n in (3, 4, 5):
        dagcue.emit("loaded", DAY, n=n)
    prune(dagcue.settle(), "31d").emit("loaded", DAY, n=8)
    prune(dagcue.settle(), "31d")
    assert rows(dagcue, "matches") == 0
    trial = {"rule": rule | {"name": "r", "launch": {"dag": "etl"}}, "from": DAY, "to": DAY}
    assert dagcue.post("/v1/backtest", trial)["items"][0]["proposed"] == "skipped"
    dagcue.emit("loaded", DAY, n=10)
    dagcue.act(dagcue.settle().decision(), "retry").ok()
    assert [each["value"] for each in dagcue.settle().decision()["conditions"]] == [30, 5]


@pytest.mark.parametrize(
    ("condition", "conf", "after_a_new_event"),
    [
        (SUMMED | {"combine": "latest"}, "loaded.value", "skipped/shadow"),
        (LOADED, "loaded.data.n", "skipped/shadow"),
        (LOADED, "loaded.events", "waiting/condition_unknown"),
    ],
)
def test_a_retry_that_needs_removed_data_says_so(dagcue, condition, conf, after_a_new_event):
    dagcue.save(shadow=True, conditions=[condition], launch={"conf": {"n": f"{{{{ {conf} }}}}"}})
    dagcue.emit("loaded", DAY, n=3)
    dagcue.act(prune(dagcue.settle(), "31d").decision(), "retry").ok()
    assert dagcue.settle().standing() == "waiting/condition_unknown"
    assert dagcue.message() == f"loaded: retention has removed the data of 1 loaded event for {DAY}"
    dagcue.emit("loaded", DAY, n=4)
    assert dagcue.settle().standing() == after_a_new_event


@on_sqlite
def test_a_sum_that_could_not_be_read_stays_unknown(dagcue):
    dagcue.save(conditions=[SUMMED], wait={"timeout": "1h"})
    dagcue.emit("loaded", DAY, n=3)
    dagcue.emit("loaded", DAY, n="many")
    dagcue.act(prune(dagcue.settle().jump("2h"), "31d").decision(), "retry").ok()
    assert dagcue.settle().standing() == "waiting/condition_unknown"


def test_routed_signals_go(dagcue, airflow):
    airflow.add_dag("ingest")
    dagcue.save(conditions=[{"name": "up", "type": "dag", "dag": "ingest"}])
    dagcue.settle().clock.advance("1s")
    airflow.add_run("ingest", "upstream", state="success", logical_date=dagcue.clock.now)
    assert rows(prune(dagcue.wait("1m"), "29d"), "signals") == 1
    assert rows(prune(dagcue, "2d"), "signals") == 0


def test_rows_that_stay_hold_up_no_others_and_are_read_again_only_once_a_day(dagcue, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    dagcue.save("kept", shadow=True, conditions=[LOADED], corrections={"window": "40d"})
    dagcue.save("r", shadow=True, conditions=[OTHER])
    for kind in ("loaded", "other"):
        for day in range(1, 6):
            dagcue.emit(kind, f"2027-02-0{day}")
        dagcue.settle()
    assert payloads(prune(dagcue, "31d")) == [{}] * 5 + [None] * 5
    history_lengths = [len(each["history"]) for each in dagcue.decisions("kept") + dagcue.decisions()]
    assert history_lengths == [2] * 5 + [0] * 5

    read = []
    for name in ("claim_decisions", "old_events"):
        query = getattr(pruning, name)
        monkeypatch.setattr(pruning, name, lambda *given, q=query: read.extend(found := q(*given)) or found)
    prune(dagcue, "23h")
    assert read == []
    prune(dagcue, "1h")
    assert len(read) == 10
    assert payloads(prune(dagcue, "9d")) == [None] * 10
    assert not any(each["history"] for each in dagcue.decisions("kept"))


def test_replicas_that_prune_together_count_each_event_once(start, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 8)
    monkeypatch.setattr(retention, "MAX_MATCHES", 5)
    replicas = [start(retention=timedelta(days=1)) for _ in range(3)]
    dagcue = replicas[0]
    for name in ("r", "s"):
        dagcue.save(name, shadow=True, conditions=[SUMMED])
    dagcue.post("/v1/events", [{"type": "loaded", "partition": DAY, "data": {"n": n}} for n in range(60)])
    dagcue.settle().clock.advance("31d")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(prune, replicas))
    assert rows(dagcue, "matches") == 0
    dagcue.act(dagcue.decision(), "retry").ok()
    assert dagcue.settle().decision()["conditions"][0]["value"] == sum(range(60))


@on_sqlite
def test_a_running_worker_prunes_by_itself(dagcue):
    dagcue.emit("loaded", DAY, n=1)
    dagcue.settle().clock.advance("31d")
    dagcue.run()
    eventually(lambda: payloads(dagcue) == [None])


def test_an_undelivered_alert_stays_with_its_decision_and_other_alerts_go(start, airflow):
    dagcue = start(retention=timedelta(days=1), channels=refusing(airflow))
    dagcue.save(shadow=True, notify=NOTIFY)
    dagcue.save("unheard", conditions=[LOADED], wait={"timeout": "1s"})
    for rule in ("r", "unheard"):
        dagcue.open(DAY, rule)
    assert len(dagcue.jump("2s").get("/v1/alerts")["items"]) == 2
    assert [each["rule"] for each in prune(dagcue, "4d").get("/v1/alerts")["items"]] == ["r"]
    assert dagcue.decision()["history"]
    assert not dagcue.decision(rule="unheard")["history"]


def test_sessions_go_when_they_expire_and_the_audit_log_never(dagcue):
    dagcue.save()
    sessions.sign_in_with_token(dagcue.rt, dagcue.token)
    retention.remove_expired(dagcue.rt)
    logged = rows(dagcue, "audit")
    assert rows(dagcue, "sessions") == 1
    retention.remove_expired(prune(dagcue, "400d").rt)
    assert rows(dagcue, "sessions") == 0
    assert rows(dagcue, "audit") == logged > 0
