"""The behaviour of Airflow that dagcue relies on.

Each test runs on the fake, as 3.x and 2.x, and a real one.
"""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from dagcue.core.airflow import Absent, Broken, Conflict, Rejected, Run, RunRequest, Unavailable
from dagcue.gateways.airflow.client import Airflow
from sandbox.fake_airflow import FakeAirflow
from tests.support.waiting import eventually

DAY = timedelta(days=1)
START = datetime(2001, 1, 1, tzinfo=UTC)
N = {"value": 1, "schema": {"type": "integer", "minimum": 1, "maximum": 10}}


class Stage:
    """An Airflow with DAGs of its own, and a gateway that has only the role that the manual asks for."""

    def __init__(self, server):
        self.server = server
        self.gateway = Airflow(server.settings(username="user"))
        self.tag = uuid4().hex[:8]
        self.dags = []
        self.days = 0
        self.live = self.add_dag("live", tasks=("first", "second"), params={"n": N}, start_date=START)
        self.paused = self.add_dag("paused", paused=True, max_active_runs=3)

    def add_dag(self, name, **options):
        self.dags.append(f"contract_{self.tag}_{name}")
        self.server.add_dag(self.dags[-1], **options)
        return self.dags[-1]

    def new_date(self):
        self.days += 3
        return START + self.days * DAY

    def request(self, dag, **changes):
        fields = {"run_id": f"dagcue__{uuid4().hex}", "logical_date": self.new_date(), "interval": None}
        return RunRequest(dag, **{**fields, "conf": {}, **changes})

    def launch(self, dag, **changes):
        run = self.gateway.trigger(self.request(dag, **changes))
        assert isinstance(run, Run), run
        return run

    def wait(self, run, state="success"):
        eventually(lambda: self.gateway.run(run.dag, run.run_id).state == state, 90)
        return self.gateway.run(run.dag, run.run_id)

    def raw(self, run):
        return next(found for found in self.server.runs(run.dag) if found["dag_run_id"] == run.run_id)

    def later(self):
        """Returns an instant on Airflow's clock that is after every change so far."""
        now = datetime.now(UTC)
        return eventually(lambda: (as_of := self.gateway.changed_runs(now, "none").as_of) > now and as_of)


@pytest.fixture(scope="module", params=["3.3.2", "2.11.2", pytest.param("real", marks=pytest.mark.airflow)])
def stage(request):
    if request.param == "real":
        stage = Stage(request.getfixturevalue("real_airflow"))
        yield stage
        for dag in stage.dags:
            stage.server.remove_dag(dag, wait=False)
            stage.server.request("DELETE", f"/dags/{dag}")
    else:
        with FakeAirflow(request.param) as fake:
            fake.auto_finish = True
            stage = Stage(fake)
            yield stage
    stage.gateway.close()


def ids(runs):
    return [run.run_id for run in runs]


def test_version_and_health_are_read(stage):
    assert stage.gateway.warm() is None
    assert stage.gateway.version() == stage.server.version
    health = stage.gateway.health()
    assert (health["metadatabase"], health["scheduler"], health["triggerer"]) == ("healthy", "healthy", None)


def test_a_dag_is_described(stage):
    live, paused = stage.gateway.dag(stage.live), stage.gateway.dag(stage.paused)
    assert (live.dag, live.paused, live.error, live.schedule) == (stage.live, False, None, None)
    assert (live.start_date, live.max_active_runs, live.params) == (START, 16, {"n": N})
    assert (paused.paused, paused.max_active_runs, paused.params) == (True, 3, {})


def test_a_dag_with_its_own_schedule_shows_it(stage):
    dag = stage.add_dag("cron", paused=True, schedule="0 2 * * *")
    listed = {each.dag: each for each in stage.gateway.dags()}
    assert stage.gateway.dag(dag).schedule == listed[dag].schedule == "0 2 * * *"
    assert (listed[stage.live].schedule, listed[stage.live].paused, listed[dag].paused) == (None, False, True)


@pytest.mark.parametrize("dag", ["no_such_dag", "没有", "~", "..", "a/b"])
def test_an_unknown_dag_is_absent_to_every_call(stage, dag):
    gateway = stage.gateway
    assert isinstance(gateway.dag(dag), Absent)
    assert isinstance(gateway.trigger(stage.request(dag)), Absent)
    assert isinstance(gateway.run(dag, "any"), Absent)
    assert isinstance(gateway.fail_run(dag, "any"), Absent)
    assert isinstance(gateway.runs_between(dag, START, START + DAY), Absent)
    assert isinstance(gateway.changed_tasks(dag, START), Absent)


def test_a_trigger_keeps_all_that_it_was_given(stage):
    date = stage.new_date() + timedelta(microseconds=7)
    conf = {"text": "订单 🚚", "nothing": None, "list": [1, 2.5, {"deep": True}]}
    run_id = f"dagcue__r-{stage.tag}__2001-01-01T05:00:00+00:00__1"
    run = stage.launch(
        stage.paused, run_id=run_id, logical_date=date, interval=(date - DAY, date), conf=conf, note="why"
    )
    assert (run.dag, run.run_id, run.state, run.logical_date) == (stage.paused, run_id, "queued", date)
    assert (run.started_at, run.ended_at) == (None, None)
    assert (run.queued_at is not None) == (run.run_after is not None) == (stage.server.major == 3)
    assert stage.gateway.run(run.dag, run_id) == run
    raw = stage.raw(run)
    assert (raw["conf"], raw["note"]) == (conf, "why")
    assert datetime.fromisoformat(raw["data_interval_start"]) == date - DAY


def test_a_note_that_airflow_could_not_store_does_not_cost_the_run(stage):
    assert stage.raw(stage.launch(stage.paused, note="\0" + "n" * 1500))["note"] == "n" * 1000


def test_runs_without_a_logical_date_do_not_collide(stage):
    runs = [stage.launch(stage.paused, logical_date=None) for _ in range(2)]
    assert [run.logical_date is None for run in runs] == [stage.server.major == 3] * 2


def test_a_repeated_run_id_conflicts_and_keeps_the_first_conf(stage):
    run = stage.launch(stage.paused, conf={"try": 1})
    for date in (run.logical_date, stage.new_date()):
        again = stage.gateway.trigger(
            stage.request(run.dag, run_id=run.run_id, logical_date=date, conf={"try": 2})
        )
        assert isinstance(again, Conflict)
        assert "INSERT" not in again.detail
    assert stage.raw(run)["conf"] == {"try": 1}
    assert stage.launch(stage.live, run_id=run.run_id).dag == stage.live


def test_a_taken_logical_date_conflicts_until_it_differs_by_a_microsecond(stage):
    taken = stage.launch(stage.paused).logical_date
    request = stage.request(stage.paused, logical_date=taken)
    assert isinstance(stage.gateway.trigger(request), Conflict)
    assert isinstance(stage.gateway.run(stage.paused, request.run_id), Absent)
    assert stage.launch(stage.paused, logical_date=taken + timedelta(microseconds=1)).state == "queued"


def test_identical_triggers_at_once_make_one_run(stage):
    request = stage.request(stage.paused)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(stage.gateway.trigger, [request] * 8))
    assert sum(isinstance(answer, Run) for answer in answers) == 1
    # Airflow 2 can answer the loser of the race with a 500.
    assert all(isinstance(answer, Run | Conflict) or answer.reached for answer in answers)
    assert [run["dag_run_id"] for run in stage.server.runs(stage.paused)].count(request.run_id) == 1


def test_conf_that_breaks_a_param_is_rejected_by_name(stage):
    request = stage.request(stage.live, conf={"n": 11})
    answer = stage.gateway.trigger(request)
    assert isinstance(answer, Rejected)
    assert "Invalid input for param n" in answer.detail
    assert isinstance(stage.gateway.run(stage.live, request.run_id), Absent)


def test_a_repeat_is_checked_against_params_first_only_on_airflow_3(stage):
    run = stage.launch(stage.live)
    again = stage.gateway.trigger(stage.request(run.dag, run_id=run.run_id, conf={"n": 11}))
    assert isinstance(again, Rejected if stage.server.major == 3 else Conflict)


@pytest.mark.parametrize("run_id", ["scheduled__x", "backfill__x", ""])
def test_a_run_id_that_airflow_refuses_is_rejected(stage, run_id):
    answer = stage.gateway.trigger(stage.request(stage.paused, run_id=run_id))
    assert isinstance(answer, Rejected)


def test_a_run_succeeds_and_runs_again_when_cleared(stage):
    run = stage.wait(stage.launch(stage.live))
    assert run.started_at <= run.ended_at
    stage.server.pause(stage.live)
    try:
        stage.server.clear(run.dag, run.run_id)
        cleared = stage.gateway.run(run.dag, run.run_id)
        assert (cleared.state, cleared.started_at, cleared.ended_at) == ("queued", None, None)
        assert {task.state for task in stage.gateway.tasks([(run.dag, run.run_id)])} == {None}
    finally:
        stage.server.unpause(stage.live)
    assert stage.wait(run).ended_at > run.ended_at


def test_a_run_before_the_start_date_succeeds_with_no_tasks(stage):
    run = stage.wait(stage.launch(stage.live, logical_date=START - DAY))
    assert stage.gateway.tasks([(run.dag, run.run_id)]) == []


def test_failing_a_queued_run_ends_it(stage):
    run = stage.launch(stage.paused)
    failed = stage.gateway.fail_run(run.dag, run.run_id)
    assert (failed.state, failed.started_at) == ("failed", None)
    assert [task.state for task in stage.gateway.tasks([(run.dag, run.run_id)])] == ["skipped"]


def test_failing_a_run_never_overwrites_a_success(stage):
    run = stage.wait(stage.launch(stage.live))
    assert stage.gateway.fail_run(run.dag, run.run_id) == run
    assert stage.raw(run)["state"] == "success"


def test_a_deleted_run_is_absent_and_its_id_is_free_again(stage):
    run = stage.launch(stage.paused)
    stage.server.delete_run(run.dag, run.run_id)
    assert isinstance(stage.gateway.run(run.dag, run.run_id), Absent)
    assert isinstance(stage.gateway.fail_run(run.dag, run.run_id), Absent)
    assert stage.launch(run.dag, run_id=run.run_id, logical_date=run.logical_date).state == "queued"


def test_changed_runs_are_those_touched_since(stage):
    prefix = f"chg{stage.tag}_"
    idle, touched = (stage.launch(stage.paused, run_id=prefix + name) for name in ("idle", "touched"))
    assert ids(stage.gateway.changed_runs(START, prefix).runs) == ids([idle, touched])
    since = stage.later()
    assert stage.gateway.changed_runs(since, prefix).runs == []
    stage.server.set_state(touched.dag, touched.run_id, "failed")
    changes = stage.gateway.changed_runs(since, prefix)
    assert [(run.run_id, run.state) for run in changes.runs] == [(touched.run_id, "failed")]
    assert since <= changes.as_of <= datetime.now(UTC)


def test_a_prefix_matches_only_the_start_and_only_to_the_letter(stage):
    prefix = f"svc{stage.tag}_"
    for run_id in (prefix + "1", prefix[:-1] + "X1", prefix.upper() + "1", "x" + prefix):
        stage.launch(stage.paused, run_id=run_id)
    assert ids(stage.gateway.changed_runs(START, prefix).runs) == [prefix + "1"]
    assert ids(stage.gateway.active_runs(prefix)) == [prefix + "1"]


def test_listings_span_pages(stage):
    prefix, first = f"page{stage.tag}_", START - 500 * DAY
    runs = [
        stage.launch(stage.paused, run_id=f"{prefix}{n}", logical_date=first + n * DAY) for n in range(103)
    ]
    stage.gateway.fail_run(stage.paused, runs[0].run_id)
    assert ids(stage.gateway.changed_runs(START, prefix).runs) == ids(runs)
    assert ids(stage.gateway.active_runs(prefix)) == ids(runs[1:])
    assert ids(stage.gateway.runs_between(stage.paused, first, first + 103 * DAY)) == ids(runs)
    assert sorted(ids(stage.gateway.tasks([(run.dag, run.run_id) for run in runs]))) == sorted(ids(runs))
    assert set(ids(stage.gateway.changed_tasks(stage.paused, START))) >= set(ids(runs))


def test_runs_between_takes_the_start_and_leaves_the_end(stage):
    start = stage.new_date()
    tiny = timedelta(microseconds=1)
    runs = [
        stage.launch(stage.paused, logical_date=at)
        for at in (start - tiny, start, start + DAY - tiny, start + DAY)
    ]
    assert stage.gateway.runs_between(stage.paused, start, start + DAY) == runs[1:3]
    assert stage.gateway.runs_between(stage.live, start, start + DAY) == []


def test_a_run_with_no_logical_date_belongs_to_when_it_ran(stage):
    dated, undated = stage.launch(stage.paused), stage.launch(stage.paused, logical_date=None)
    now = datetime.now(UTC)
    found = ids(stage.gateway.runs_between(stage.paused, now - DAY, now + DAY))
    assert (found.count(undated.run_id), found.count(dated.run_id)) == (1, 0)


def test_tasks_are_read_for_exactly_the_runs_named(stage):
    done, waiting = stage.wait(stage.launch(stage.live)), stage.launch(stage.paused)
    stage.launch(stage.paused, run_id=done.run_id)
    runs = [(done.dag, done.run_id), (waiting.dag, waiting.run_id), (done.dag, "no-such-run")]
    found = {(task.run_id, task.task): task.state for task in stage.gateway.tasks(runs)}
    assert found == {
        (done.run_id, "first"): "success",
        (done.run_id, "second"): "success",
        (waiting.run_id, "work"): None,
    }
    [task] = stage.gateway.tasks(runs, "second")
    assert (task.dag, task.map_index, task.try_number, task.logical_date) == (
        done.dag,
        -1,
        1,
        done.logical_date,
    )
    assert task.started_at <= task.ended_at
    assert stage.gateway.tasks([]) == []


def test_changed_tasks_are_those_touched_since(stage):
    stage.launch(stage.paused)
    run = stage.launch(stage.paused)
    since = stage.later()
    assert stage.gateway.changed_tasks(run.dag, since) == []
    stage.gateway.fail_run(run.dag, run.run_id)
    assert [(t.run_id, t.state) for t in stage.gateway.changed_tasks(run.dag, since)] == [
        (run.run_id, "skipped")
    ]


def test_pools_give_their_open_slots(stage):
    for name, slots in (("contract_unlimited", -1), ("contract_two", 2)):
        stage.server.set_pool(name, slots)
    pools = stage.gateway.pools()
    assert pools["contract_two"] == 2
    hides_it = stage.server.version.startswith(("2.", "3.0."))
    assert pools.get("contract_unlimited") == (None if hides_it else 1_000_000)


def test_a_dag_that_breaks_refuses_even_a_repeat_and_keeps_its_runs(stage):
    dag = stage.add_dag("breaks", paused=True)
    run = stage.launch(dag)
    stage.server.break_dag(dag)
    assert stage.gateway.dag(dag).error == "has an import error"
    assert isinstance(stage.gateway.trigger(stage.request(dag, run_id=run.run_id)), Broken)
    assert stage.gateway.run(dag, run.run_id) == run
    stage.server.add_dag(dag, paused=True)
    assert stage.gateway.dag(dag).error is None
    assert stage.launch(dag).state == "queued"


def test_a_dag_whose_file_goes_refuses_even_a_repeat_and_keeps_its_runs(stage):
    dag = stage.add_dag("goes", paused=True)
    run = stage.launch(dag)
    stage.server.remove_dag(dag)
    listed = {each.dag: each for each in stage.gateway.dags()}
    assert stage.gateway.dag(dag).error == listed[dag].error == "is no longer in Airflow's DAG folder"
    assert isinstance(stage.gateway.trigger(stage.request(dag, run_id=run.run_id)), Absent)
    assert stage.gateway.run(dag, run.run_id) == run


def test_any_get_gives_plain_json_but_an_unknown_path_proves_nothing(stage):
    assert stage.gateway.get("pools", {"limit": 1})["pools"][0]["name"] == "default_pool"
    assert isinstance(stage.gateway.get("/dags/no_such_dag"), Absent)
    assert isinstance(stage.gateway.get("/no/such/path"), Unavailable)


def test_a_wrong_url_is_not_mistaken_for_absence(stage, connect):
    answer = connect(stage.server.settings(url=stage.server.url + "/wrong")).run(stage.live, "any")
    assert isinstance(answer, Unavailable)
    assert not answer.reached
    assert "check its url" in answer.cause


def test_a_wrong_password_has_no_effect_and_is_not_repeated_back(stage, connect):
    answer = connect(stage.server.settings(password="hunter2")).trigger(stage.request(stage.paused))
    assert not answer.reached
    assert "password" in answer.cause or "credentials" in answer.cause
    assert "hunter2" not in answer.cause


def test_a_viewer_is_denied_a_trigger_and_can_still_read(stage, connect):
    viewer = connect(stage.server.settings(username="viewer"))
    answer = viewer.trigger(stage.request(stage.paused))
    assert (answer.denied, answer.reached) == (True, False)
    assert viewer.dag(stage.paused).paused


def test_a_token_signs_in_and_a_bad_one_is_not_a_missing_permission(stage, connect):
    bad = connect(stage.server.settings(token="not-a-token")).pools()
    assert (bad.reached, bad.denied) == (False, stage.server.major == 2)
    if stage.server.major == 3:
        assert "default_pool" in connect(stage.server.settings(token=stage.server.token())).pools()
