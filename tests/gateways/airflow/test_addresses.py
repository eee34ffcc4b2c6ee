"""How the gateway handles path prefixes and TLS, and the links that it builds."""

import ssl

import pytest
import trustme

from dagcue.config.settings import AirflowSettings
from dagcue.core.airflow import Absent, Run, RunRequest
from sandbox.fake_airflow import FakeAirflow

REQUEST = RunRequest("etl", "r1", None, None, {})


@pytest.fixture
def private(tmp_path):
    """An Airflow whose certificate comes from the CA in ca.pem."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with FakeAirflow(tls=context) as fake:
        fake.add_dag("etl")
        yield fake


@pytest.mark.parametrize("version", ["3.3.2", "2.11.2"])
@pytest.mark.parametrize("typed_after", ["", "/", "/api/v2", "/api/v1/"])
def test_airflow_is_found_under_a_path_prefix(connect, version, typed_after):
    with FakeAirflow(version, prefix="/team/airflow") as fake:
        fake.add_dag("etl")
        gateway = connect(fake.settings(url=fake.url + typed_after))
        assert isinstance(gateway.trigger(REQUEST), Run)
        assert isinstance(gateway.run("etl", "other"), Absent)
        assert gateway.run_url("etl", "r1").startswith(f"{fake.url}/dags/etl/")


def test_a_private_ca_is_trusted_once_named(private, connect, tmp_path):
    untrusted = connect(private.settings()).trigger(REQUEST)
    assert "set ca_file" in untrusted.cause
    assert not untrusted.reached
    assert private.calls == []
    assert isinstance(connect(private.settings(ca_file=tmp_path / "ca.pem")).trigger(REQUEST), Run)


@pytest.mark.parametrize("content", [None, "not a certificate"])
def test_a_ca_file_that_cannot_be_used_is_named(private, connect, tmp_path, content):
    if content:
        (tmp_path / "other.pem").write_text(content)
    answer = connect(private.settings(ca_file=tmp_path / "other.pem")).trigger(REQUEST)
    assert answer.cause == "Airflow 'default' has a ca_file that cannot be read as PEM certificates"


def test_a_ca_file_saved_on_windows_is_read(private, connect, tmp_path):
    file = tmp_path / "ca.pem"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert isinstance(connect(private.settings(ca_file=file)).trigger(REQUEST), Run)


def test_a_url_without_a_scheme_is_reported(fake_airflow, connect):
    answer = connect(fake_airflow.settings(url=fake_airflow.url.removeprefix("http://"))).version()
    assert answer.cause == "Airflow 'default' has a url that is not an http or https address"


def test_links_hold_no_credentials_and_take_airflow_3s_form_at_first(connect):
    gateway = connect(AirflowSettings("default", "https://me:s3cret@127.0.0.1:8443/airflow/"))
    page = "https://127.0.0.1:8443/airflow/dags/etl/runs/r%2B1%3A2"
    assert gateway.run_url("etl", "r+1:2") == page
    assert gateway.task_url("etl", "r+1:2", "group.load") == f"{page}/tasks/group.load"


@pytest.mark.parametrize("fake_airflow", ["2.11.2"], indirect=True)
def test_links_use_web_url_and_airflow_2s_form_once_it_is_known(fake_airflow, connect):
    gateway = connect(fake_airflow.settings(web_url="https://airflow.example/"))
    gateway.warm()
    page = "https://airflow.example/dags/etl/grid?dag_run_id=r%2B1"
    assert gateway.run_url("etl", "r+1") == page
    assert gateway.task_url("etl", "r+1", "load") == f"{page}&task_id=load"
