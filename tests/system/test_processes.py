"""Runs dagcue in processes of its own, started and stopped as an operator would."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
import urllib3

from sandbox.replica import Client, Replica, airflow_table
from sandbox.tether import Tethered, free_port
from tests.support.paths import ROOT
from tests.support.service import on_sqlite
from tests.support.waiting import eventually

RULE = {"conditions": [{"name": "a", "type": "event", "event": "a"}], "launch": {"dag": "etl"}}
EVENT = {"type": "a", "partition": "2026-01-01"}


@pytest.fixture
def folder(tmp_path, database_url, fake_airflow):
    fake_airflow.add_dag("etl")
    settings = f'database = "{database_url}"\nlease = "2s"\n{airflow_table(fake_airflow.settings())}'
    (tmp_path / "dagcue.toml").write_text(settings)
    return tmp_path


def state(client):
    return next((each["state"] for each in client.api("GET", "/v1/decisions")["items"]), None)


def run(folder, *arguments):
    command = [sys.executable, "-m", "dagcue", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, check=False)


def test_the_first_start_shows_a_token_once_and_sigterm_stops_it_cleanly(tmp_path):
    replica = Replica(tmp_path, token="")
    with replica:
        [replica.token] = re.findall(r"DAGCUE_TOKEN=(\S+)", replica.log.read_text())
        assert [
            replica.request("GET", path)[0] for path in ("/healthz", "/readyz", "/v1/rules", "/docs")
        ] == [200] * 4
        assert Client(replica.url, "wrong").request("GET", "/v1/rules")[0] == 401
        assert replica.stop() == 0
        replica.start().api("GET", "/v1/rules")
    logged = replica.log.read_text()
    assert logged.count(replica.token) == 1
    entries = [json.loads(line) for line in logged.splitlines() if line.startswith("{")]
    assert [entry["event"] for entry in entries] == ["serving", "stopped"] * 2
    assert (tmp_path / ".dagcue" / "dagcue.db").is_file()


@pytest.mark.parametrize(
    ("command", "settings", "said"),
    [
        (
            "worker",
            "retension = '9d'",
            "dagcue: dagcue.toml: retension: Unknown field. Did you mean 'retention'?",
        ),
        ("serve", "database = 'postgresql://u:hush-hush@127.0.0.1:{port}/x'", "Connection refused"),
        ("serve", "database = 'sqlite:///dagcue.toml'", "not a database"),
    ],
)
def test_a_wrong_setting_stops_start_up_with_one_line(tmp_path, command, settings, said):
    (tmp_path / "dagcue.toml").write_text(settings.format(port=free_port()) + "\n" * 200)
    options = ["--port", "0"] if command == "serve" else []
    ended = run(tmp_path, command, *options)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (1, 1), ended.stderr
    assert said in ended.stderr
    assert "hush" not in ended.stderr


def test_a_port_that_is_taken_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ended = run(tmp_path, "serve", "--port", str(port))
    assert (ended.returncode, ended.stderr) == (
        1,
        f"dagcue: cannot listen on 127.0.0.1:{port}: Address already in use\n",
    )


def test_wsgi_app_on_gunicorn_and_a_worker_beside_it_launch_a_run(folder, fake_airflow):
    port = free_port()
    gunicorn = [
        sys.executable,
        "-m",
        "gunicorn",
        "wsgi:app",
        "--no-control-socket",
        "--preload",
        "--workers",
        "2",
    ]
    where = ["--bind", f"127.0.0.1:{port}", "--chdir", str(folder), "--pythonpath", str(ROOT)]
    server = Tethered(
        [*gunicorn, *where], folder / "gunicorn.log", env=os.environ | {"DAGCUE_ADMIN_TOKEN": "t"}
    )
    client = Client(f"http://127.0.0.1:{port}", "t")

    def answers():
        try:
            return client.request("GET", "/readyz")[0] == 200
        except urllib3.exceptions.HTTPError:
            return False

    try:
        eventually(answers, timeout=120)
        client.api("PUT", "/v1/rules/r", RULE)
        client.api("POST", "/v1/events", EVENT)
        assert state(client) is None
        with Replica(folder, ["worker"]) as worker:
            eventually(lambda: state(client) == "launched", timeout=60)
            assert worker.stop() == 0
    finally:
        server.stop()
    assert list(fake_airflow.created.values()) == [1]


@on_sqlite
def test_sigterm_waits_for_a_post_under_way_and_stores_its_outcome(folder, fake_airflow):
    hang = fake_airflow.inject("hang")
    with Replica(folder) as replica:
        replica.api("PUT", "/v1/rules/r", RULE)
        replica.api("POST", "/v1/events", EVENT)
        eventually(lambda: hang.hits, timeout=60)
        replica.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            replica.process.wait(2)
        hang.release()
        assert replica.stop() == 0
    with Replica(folder, ["serve", "--no-worker"]) as replica:
        assert state(replica) == "launched"


@pytest.mark.parametrize(
    ("database_url", "fault"), [("sqlite", "hang_after"), ("postgresql", "hang")], indirect=["database_url"]
)
def test_a_kill_in_the_middle_of_a_post_loses_nothing_and_repeats_nothing(folder, fake_airflow, fault):
    hang = fake_airflow.inject(fault)
    with Replica(folder) as replica:
        replica.api("PUT", "/v1/rules/r", RULE)
        replica.api("POST", "/v1/events", EVENT)
        eventually(lambda: hang.hits, timeout=60)
        replica.kill()
        replica.start()
        eventually(lambda: state(replica) == "launched", timeout=60)
    hang.release()
    assert list(fake_airflow.created.values()) == [1]


def test_serve_outlasts_half_sent_bodies_trusts_its_proxy_and_finishes_requests_on_sigterm(tmp_path):
    (tmp_path / "dagcue.toml").write_text("[limits]\nproxies = 1\nfailed_sign_ins_per_minute = 1")
    with Replica(tmp_path, ["serve", "--no-worker", "--processes", "2"]) as replica, ExitStack() as stack:

        def call(path, headers, body=None):
            method = "POST" if body else "GET"
            return urllib3.request(method, replica.url + path, headers=headers, body=body, timeout=30)

        signed = {"Authorization": f"Bearer {replica.token}"}
        head = f"POST /v1/events HTTP/1.1\r\nAuthorization: Bearer {replica.token}\r\nContent-Length: 12\r\n"
        slow = [stack.enter_context(socket.create_connection(("127.0.0.1", replica.port))) for _ in range(40)]
        for client in slow:
            client.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert client.recv(100).startswith(b"HTTP/1.1 100")
            client.sendall(b'{"type"')
        assert call("/readyz", {}).status == 200
        assert "1 MiB" in call("/v1/events", signed, iter([b" " * 2**20, b"{}"])).json()["detail"]
        callers = [{"Authorization": "Bearer no", "X-Forwarded-For": f"192.0.2.{n}"} for n in range(3)]
        assert [call("/v1/me", headers).status for headers in callers] == [401] * 3
        replica.process.terminate()
        for client in slow:
            client.sendall(b':"a"}')
        assert {client.recv(12) for client in slow} == {b"HTTP/1.1 200"}
        assert replica.stop() == 0
