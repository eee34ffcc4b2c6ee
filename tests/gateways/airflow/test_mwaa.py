"""dagcue signs in to MWAA, keeps its session, and says what is wrong when it cannot. AWS is a stand-in."""

import json
import logging
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import timedelta

import pytest
import urllib3
from click.testing import CliRunner
from structlog.testing import capture_logs

from dagcue.cli.main import main
from dagcue.config.load import ConfigError
from dagcue.core.airflow import Absent, RunRequest, Unavailable
from dagcue.gateways.airflow import mwaa_token
from dagcue.gateways.airflow.client import Airflow
from dagcue.gateways.settings import load_settings
from dagcue.gateways.sources import extras
from dagcue.services.auth.tokens import ADMIN
from dagcue.services.operations.connections import load_overview
from sandbox.fake_airflow.wire import Answer
from sandbox.mwaa import FakeMwaa
from tests.support.service import NO_LIMITS, on_sqlite
from tests.support.waiting import eventually

HOUR = 3600
EVENT = [{"name": "a", "type": "event", "event": "a"}]
both_versions = pytest.mark.parametrize("fake_airflow", ["2.11.2", "3.3.2"], indirect=True)


class Clock:
    seconds = 1000.0

    def __call__(self):
        return self.seconds


@pytest.fixture(scope="module")
def service_models():
    """Reading AWS's service models takes most of a sign-in's time here, so all tests share them."""
    from botocore.loaders import create_loader

    return create_loader()


@pytest.fixture
def in_front_of(tmp_path, monkeypatch, service_models):
    """Puts a stand-in for MWAA in front of an Airflow, and points AWS's SDK at it."""
    monkeypatch.setattr("botocore.session.create_loader", lambda *_: service_models)
    with ExitStack() as stack:

        def start(airflow, password):
            basic = urllib3.make_headers(basic_auth=f"admin:{password}")["authorization"]
            authorization = basic if airflow.major == 2 else f"Bearer {airflow.token()}"
            mwaa = stack.enter_context(FakeMwaa(tmp_path, airflow.url, airflow.major, authorization))
            for name in [each for each in os.environ if each.startswith("AWS_")]:
                monkeypatch.delenv(name)
            for name, value in mwaa.environ().items():
                monkeypatch.setenv(name, value)
            return mwaa

        yield start


@pytest.fixture
def mwaa(in_front_of, fake_airflow):
    mwaa = in_front_of(fake_airflow, fake_airflow.passwords["admin"])
    mwaa.clock = Clock()
    return mwaa


@pytest.fixture
def client(mwaa):
    with closing(Airflow(mwaa.settings(), clock=mwaa.clock)) as client:
        yield client


def works(client):
    return client.verify_access() is None


def command(mwaa, folder, *words):
    table = f'[airflow.aws]\nmwaa = "my-environment"\nregion = "eu-west-1"\nca_file = "{mwaa.ca_file}"'
    (folder / "dagcue.toml").write_text(f'database = "sqlite:///{folder}/check.db"\n{table}')
    return CliRunner().invoke(main, [*words, "--config", str(folder / "dagcue.toml")], catch_exceptions=False)


@on_sqlite
@both_versions
def test_a_run_is_launched_once_across_a_lost_reply_and_an_ended_session(start, airflow, mwaa, caplog):
    caplog.set_level(logging.INFO)
    with capture_logs() as logged:
        dagcue = start(airflow={"default": mwaa.settings(**NO_LIMITS)})
        dagcue.save(conditions=EVENT)
        lost = airflow.inject("lose_reply", "POST", "/dagRuns$")
        dagcue.emit("a", "2027-01-01")
        dagcue.settle()
        mwaa.sessions.clear()
        dagcue.emit("a", "2027-01-02")
        dagcue.settle()
    assert (lost.hits, list(airflow.created.values())) == (1, [1, 1])
    decisions = dagcue.decisions()
    assert [each["state"] for each in decisions] == ["launched"] * 2
    page = "grid?dag_run_id=dagcue__r__" if airflow.major == 2 else "runs/dagcue__r__"
    assert decisions[0]["run"]["url"].startswith(f"https://{mwaa.hostname}/dags/etl/{page}")
    shown = json.dumps([decisions, logged], default=str) + caplog.text
    assert [secret for secret in mwaa.secrets if secret in shown] == []


@both_versions
def test_only_airflows_own_404_shows_that_a_run_is_absent(client, fake_airflow):
    fake_airflow.add_dag("etl")
    assert isinstance(client.run("etl", "never"), Absent)
    fake_airflow.inject("proxy_404", "GET", "/never")
    assert isinstance(client.run("etl", "never"), Unavailable)


@pytest.mark.parametrize("status", [404, 409])
def test_an_error_in_awss_own_shape_is_not_taken_for_airflows(client, fake_airflow, status):
    fake_airflow.add_dag("etl")
    fake_airflow.inject(Answer(status, {"message": "etl: no such resource"}), "POST", "/dagRuns$")
    assert isinstance(client.trigger(RunRequest("etl", "r", None, None, {})), Unavailable)


def test_a_redirect_that_a_new_session_does_not_cure_is_not_blamed_on_a_url(client, fake_airflow):
    fake_airflow.inject(Answer(302, "Sign in"), "GET", "/dags$", times=None)
    assert "did not accept a new session" in client.verify_access().cause


def test_a_session_is_renewed_before_it_ends_and_kept_while_aws_is_down(client, mwaa):
    assert works(client)
    mwaa.clock.seconds += 10 * HOUR
    assert (works(client), mwaa.logins) == (True, 1)
    mwaa.clock.seconds += 1.5 * HOUR
    mwaa.aws_error = 500, "InternalServerException"
    assert (works(client), works(client), mwaa.aws_calls) == (True, True, 2)
    mwaa.aws_error = None
    mwaa.clock.seconds += 60
    assert (works(client), mwaa.logins) == (True, 2)


@pytest.mark.parametrize(
    ("fake_airflow", "status"), [("2.11.2", 403), ("2.11.2", 302), ("3.3.2", 401)], indirect=["fake_airflow"]
)
def test_threads_share_one_sign_in_at_the_start_and_when_a_session_ends_early(client, mwaa, status):
    mwaa.ended_status = status
    for logins in (1, 2):
        with ThreadPoolExecutor(6) as pool:
            assert all(pool.map(works, [client] * 6))
        assert mwaa.logins == logins
        mwaa.sessions.clear()


def test_the_pause_between_failed_sign_ins_grows_and_it_recovers_by_itself(client, mwaa):
    mwaa.aws_error = 429, "ThrottlingException"
    for _ in range(120):
        failure = client.verify_access()
        mwaa.clock.seconds += 1
    assert (failure.throttled, failure.reached) == (True, False)
    assert 5 <= mwaa.aws_calls <= 10
    mwaa.aws_error = None
    mwaa.clock.seconds += 90
    assert works(client)


def test_a_call_that_the_role_may_not_make_names_the_role_and_causes_one_sign_in(client, mwaa, fake_airflow):
    fake_airflow.add_dag("etl")
    fake_airflow.denied_dags.add("etl")
    failures = [client.dag("etl") for _ in range(5)]
    assert all(each.denied and "must be User or higher" in each.cause for each in failures)
    assert mwaa.logins == 2


@pytest.mark.parametrize("fake_airflow", ["2.11.2"], indirect=True)
def test_it_follows_an_environment_to_a_new_address_and_a_new_version(client, mwaa, fake_airflow):
    def recovers():
        assert not works(client)
        mwaa.clock.seconds += 60
        return works(client)

    assert works(client)
    mwaa.move()
    assert recovers()
    fake_airflow.version, mwaa.major = "3.3.2", 3
    mwaa.authorization = f"Bearer {fake_airflow.token()}"
    assert recovers()
    assert client.run_url("etl", "r") == f"https://{mwaa.hostname}/dags/etl/runs/r"


def test_a_dropped_connection_makes_it_ask_for_the_address_again(client, mwaa, monkeypatch):
    def drop(*_):
        raise urllib3.exceptions.ProtocolError("Connection aborted.")

    assert works(client)
    with monkeypatch.context() as patch:
        patch.setattr("dagcue.gateways.airflow.transport.Transport._exchange", drop)
        assert client.verify_access().reached
    mwaa.move()
    mwaa.clock.seconds += 60
    assert works(client)


def test_a_link_does_not_wait_for_a_sign_in_but_starts_one(mwaa):
    with closing(Airflow(mwaa.settings(web_url="https://airflow.example"))) as client:
        assert client.run_url("etl", "r") == "https://console.aws.amazon.com/mwaa/home"
        eventually(lambda: client.run_url("etl", "r") == "https://airflow.example/dags/etl/runs/r")
    assert mwaa.logins == 1


@pytest.mark.parametrize(
    ("settings", "environ", "said"),
    [
        ({"mwaa": "other"}, {}, "no MWAA environment 'other' in this account and region"),
        ({"region": None}, {}, "no AWS region is set"),
        ({"region": None}, {"AWS_REGION": "eu-west-1"}, None),
        ({"region": None}, {"AWS_DEFAULT_REGION": "eu-west-1"}, None),
        ({}, {"AWS_ACCESS_KEY_ID": "other"}, "did not accept this machine's credentials"),
        ({}, {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "this machine has no AWS credentials"),
        ({}, {"AWS_PROFILE": "missing"}, "failed with ProfileNotFound"),
        ({"ca_file": None}, {}, "certificate that is not trusted"),
    ],
)
def test_a_failed_sign_in_says_what_to_put_right(mwaa, monkeypatch, settings, environ, said):
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    with closing(Airflow(mwaa.settings(**settings))) as client:
        failure = client.verify_access()
    assert failure is None if said is None else said in failure.cause


@on_sqlite
def test_check_doctor_and_connections_work_and_name_a_missing_permission(start, mwaa, tmp_path):
    assert "Airflow 3.3.2; signed in; healthy" in command(mwaa, tmp_path, "check", "--json").output
    mwaa.aws_error = 403, "AccessDeniedException"
    dagcue = start(airflow={"default": mwaa.settings()})
    for said in (
        command(mwaa, tmp_path, "check", "--json").output,
        command(mwaa, tmp_path, "doctor", "--json").output,
        repr(load_overview(dagcue.rt, ADMIN)),
    ):
        assert "allow airflow:CreateWebLoginToken on arn:aws:airflow:eu-west-1:" in said
        assert ":role/my-environment/User" in said
        assert "111122223333" not in said


@on_sqlite
def test_a_missing_extra_stops_start_up_with_the_line_that_installs_it(start, mwaa, client, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: name != "boto3")
    with pytest.raises(ConfigError, match=r"airflow.default.mwaa: .* pip install 'dagcue\[mwaa\]'"):
        start(airflow={"default": mwaa.settings()})
    assert mwaa_token.missing_sdk() in client.version().cause


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('mwaa = "e"\nurl = "http://a"', "one of url and mwaa"),
        ('mwaa = "e"\ntoken = "t"', "one of mwaa and token"),
        ('mwaa = "arn:aws:airflow:eu-west-1:1:environment/e"', "not an ARN"),
        ('mwaa = "e"\nregion = "Ireland"', "such as .eu-west-1"),
        ('url = "http://a"\nregion = "eu-west-1"', "only with mwaa"),
    ],
)
def test_a_wrong_setting_is_refused(tmp_path, table, said):
    (tmp_path / "dagcue.toml").write_text(f"[airflow.aws]\n{table}")
    with pytest.raises(ConfigError, match=said):
        load_settings(tmp_path / "dagcue.toml", {})


@pytest.mark.heavy
@on_sqlite
def test_a_real_airflow_behind_it_runs_each_decision_once(in_front_of, real_airflow, live, tmp_path):
    mwaa = in_front_of(real_airflow, real_airflow.password)
    dag = f"mwaa_{uuid.uuid4().hex[:8]}"
    real_airflow.add_dag(dag)
    limits = {"poll": timedelta(seconds=1), "max_concurrent": real_airflow.max_concurrent}
    dagcue = live(airflow={"default": mwaa.settings(**limits)})
    dagcue.save(dag=dag, conditions=EVENT)
    for count, day in enumerate(("2025-01-01", "2025-01-02"), 1):
        dagcue.emit("a", day)
        eventually(lambda n=count: len(dagcue.decisions(state="succeeded")) == n, 180)
        mwaa.sessions.clear()
    assert len(real_airflow.runs(dag)) == 2
    assert mwaa.logins >= 2
    assert json.loads(command(mwaa, tmp_path, "doctor", "--json").stdout)["version"] == real_airflow.version
