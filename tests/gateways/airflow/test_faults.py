"""Whatever the network does, a call is sent once and its outcome says whether it may have had an effect."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from dagcue.core.airflow import Absent, Conflict, Rejected, Run, RunRequest, Unavailable
from sandbox.fake_airflow.wire import Answer, page
from tests.support.waiting import eventually

pytestmark = pytest.mark.parametrize("fake_airflow", ["3.3.2", "2.11.2"], indirect=True)

THEN = datetime(2020, 1, 1, tzinfo=UTC)
REQUEST = RunRequest("etl", "r1", THEN, None, {})


@pytest.fixture
def gateway(fake_airflow, connect):
    fake_airflow.add_dag("etl")
    gateway = connect(fake_airflow.settings())
    gateway.warm()
    fake_airflow.calls.clear()
    return gateway


@pytest.mark.parametrize(
    ("fault", "created"),
    [
        ("lose_request", False),
        ("lose_reply", True),
        ("error_before", False),
        ("error_after", True),
        ("proxy_502", False),
        ("proxy_404", False),
    ],
)
def test_a_trigger_with_an_unclear_end_is_sent_once_and_a_look_settles_it(
    fake_airflow, gateway, fault, created
):
    fake_airflow.inject(fault)
    assert gateway.trigger(REQUEST).reached
    assert len(fake_airflow.calls) == 1
    assert isinstance(gateway.run("etl", "r1"), Run if created else Absent)
    assert isinstance(gateway.trigger(REQUEST), Conflict if created else Run)
    assert fake_airflow.created == {("etl", "r1"): 1}


@pytest.mark.parametrize("fault", ["lose_reply", Answer(503, "busy", {"Retry-After": "30"})])
def test_a_read_is_not_retried_either(fake_airflow, gateway, fault):
    fake_airflow.inject(fault, "GET", "")
    assert isinstance(gateway.run("etl", "r1"), Unavailable)
    assert len(fake_airflow.calls) == 1


def test_a_redirect_is_not_followed(fake_airflow, gateway):
    fake_airflow.inject(Answer(307, "", {"Location": fake_airflow.url + "/elsewhere"}))
    assert "redirect" in gateway.trigger(REQUEST).cause
    assert len(fake_airflow.calls) == 1


def test_a_trigger_that_times_out_may_still_land(fake_airflow, connect):
    fake_airflow.add_dag("etl")
    gateway = connect(fake_airflow.settings(timeout=timedelta(seconds=0.5)))
    eventually(lambda: gateway.warm() is None)
    hang = fake_airflow.inject("hang")
    assert gateway.trigger(REQUEST) == Unavailable("Airflow 'default' did not answer within 0.5 s", True)
    hang.release()
    assert eventually(lambda: fake_airflow.created) == {("etl", "r1"): 1}


def test_an_airflow_that_is_down_was_not_reached_and_is_used_when_it_is_back(fake_airflow, gateway):
    fake_airflow.stop()
    for _ in range(2):
        assert gateway.trigger(REQUEST) == Unavailable("Airflow 'default' refused the connection", False)
    fake_airflow.start()
    assert isinstance(gateway.trigger(REQUEST), Run)


def test_a_kept_connection_that_the_server_closed_fails_no_call(fake_airflow, gateway):
    fake_airflow.drop_connections()
    assert isinstance(gateway.trigger(REQUEST), Run)


@pytest.mark.parametrize(
    "body",
    [
        page(404).body,
        {"detail": "Not Found"},
        {"error": "API route not found"},
        {"message": "no Route matched for etl"},
        {"detail": "no backend"},
        {"detail": "no route for /api/v2/dags/etl/dagRuns/r1"},
    ],
)
def test_only_airflows_own_404_proves_absence(fake_airflow, gateway, body):
    fake_airflow.inject(Answer(404, body), "GET", "/r1")
    assert isinstance(gateway.run("etl", "r1"), Unavailable)


@pytest.mark.parametrize("status", [400, 409, 422])
def test_a_proxys_page_neither_rejects_nor_conflicts(fake_airflow, gateway, status):
    fake_airflow.inject(page(status))
    assert gateway.trigger(REQUEST).reached


def test_a_request_too_large_is_rejected_whoever_says_so(fake_airflow, gateway):
    fake_airflow.inject(page(413))
    assert isinstance(gateway.trigger(REQUEST), Rejected)


@pytest.mark.parametrize("value", [float("nan"), "\ud800", THEN], ids=["nan", "surrogate", "datetime"])
def test_conf_that_json_cannot_carry_is_rejected_unsent(fake_airflow, gateway, value):
    assert isinstance(gateway.trigger(RunRequest("etl", "r1", None, None, {"x": [value]})), Rejected)
    assert fake_airflow.calls == []


def test_a_rejection_names_the_field_and_leaves_out_the_input(fake_airflow, gateway):
    error = {"loc": ["body", "conf"], "msg": "Input should be a dictionary", "input": "s3cret"}
    fake_airflow.inject(Answer(422, {"detail": [error]}))
    assert gateway.trigger(REQUEST) == Rejected("conf: Input should be a dictionary")


@pytest.mark.parametrize("body", ["<html>Sign in</html>", 7, {"dag_id": None, "dag_runs": [1], "pools": 1}])
def test_a_200_that_makes_no_sense_is_unavailable_to_every_call(fake_airflow, gateway, body):
    fake_airflow.inject(Answer(200, body), None, "", times=None)
    answers = [
        gateway.trigger(REQUEST),
        gateway.run("etl", "r1"),
        gateway.fail_run("etl", "r1"),
        gateway.dag("etl"),
        gateway.dags(),
        gateway.changed_runs(THEN, None),
        gateway.active_runs(),
        gateway.runs_between("etl", THEN, THEN),
        gateway.tasks([("etl", "r1")]),
        gateway.changed_tasks("etl", THEN),
        gateway.pools(),
        gateway.health(),
    ]
    assert [answer.reached for answer in answers] == [True] * len(answers)
    assert not gateway.version().reached


def test_too_many_calls_are_throttled_without_effect(fake_airflow, gateway):
    fake_airflow.calls_per_second = 0
    answer = gateway.trigger(REQUEST)
    assert (answer.throttled, answer.reached, answer.retry_after) == (True, False, 1)
    assert not fake_airflow.created


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        ("Wed, 01 Jan 2020 00:01:30 GMT", 90),
        ("-3", 0),
        ("1e99", 3600),
        ("nan", None),
        ("soon", None),
    ],
)
def test_retry_after_is_read_in_either_form_and_bounded(fake_airflow, gateway, header, seconds):
    fake_airflow.clock = lambda: THEN
    fake_airflow.inject(Answer(503, "busy", {"Retry-After": header}))
    assert gateway.trigger(REQUEST).retry_after == seconds


def test_no_more_than_max_concurrent_calls_are_in_flight(fake_airflow, connect):
    gateway = connect(fake_airflow.settings(max_concurrent=3))
    hang = fake_airflow.inject("hang", "GET", "/pools", times=None)
    with ThreadPoolExecutor(10) as pool:
        answers = [pool.submit(gateway.pools) for _ in range(10)]
        eventually(lambda: hang.hits >= 3 and all(answer.running() for answer in answers))
        hang.release()
    assert [answer.result() for answer in answers] == [{"default_pool": 128}] * 10
    assert fake_airflow.most_in_flight == 3


@pytest.mark.parametrize("seen_down", [True, False])
def test_a_change_of_version_is_noticed_and_never_reads_as_absence(fake_airflow, gateway, seen_down):
    gateway.trigger(REQUEST)
    fake_airflow.stop()
    if seen_down:
        assert not gateway.run("etl", "r1").reached
    fake_airflow.version = "2.11.2" if fake_airflow.major == 3 else "3.3.2"
    fake_airflow.start()
    assert isinstance(gateway.run("etl", "r1"), Run if seen_down else Unavailable)
    assert isinstance(gateway.run("etl", "r1"), Run)
    assert gateway.version() == fake_airflow.version
