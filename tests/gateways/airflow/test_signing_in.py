"""How the gateway gets credentials, renews them, and reports those that fail."""

import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from dagcue.core.airflow import Run, RunRequest
from dagcue.gateways.airflow.direct_session import LOGIN_PAUSE_SECONDS
from sandbox.fake_airflow.wire import Answer

POOLS = {"default_pool": 128}
LOGIN = ("POST", "/auth/token")
both_versions = pytest.mark.parametrize("fake_airflow", ["3.3.2", "2.11.2"], indirect=True)


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def launch_many(gateway, name, count=24):
    requests = [RunRequest("etl", f"{name}{n}", None, None, {}) for n in range(count)]
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(gateway.trigger, requests))


def printing(file):
    """Returns a command that prints the file, and appends an `x` to a file beside it at each run."""
    script = "import sys; open(sys.argv[1] + '.runs', 'a').write('x'); print(open(sys.argv[1]).read())"
    return (sys.executable, "-S", "-c", script, str(file))


def test_making_a_gateway_calls_nothing_and_warming_it_leaves_one_call_to_launch(fake_airflow, connect):
    fake_airflow.add_dag("etl")
    gateway = connect(fake_airflow.settings())
    assert fake_airflow.calls == []
    gateway.warm()
    assert fake_airflow.calls == [("GET", "/api/v2/version"), LOGIN]
    launch_many(gateway, "r", 1)
    assert fake_airflow.calls[2:] == [("POST", "/api/v2/dags/etl/dagRuns")]


@pytest.mark.parametrize("event", ["expire_tokens", "rotate_key"])
def test_all_threads_share_one_fresh_login(fake_airflow, connect, event):
    fake_airflow.add_dag("etl")
    gateway = connect(fake_airflow.settings())
    answers = launch_many(gateway, "before")
    getattr(fake_airflow, event)()
    answers += launch_many(gateway, "after")
    assert all(isinstance(answer, Run) for answer in answers)
    assert fake_airflow.calls.count(LOGIN) == 2
    assert list(fake_airflow.created.values()) == [1] * 48


def test_a_wrong_password_is_tried_once_and_again_after_a_pause(fake_airflow, connect):
    clock = Clock()
    gateway = connect(fake_airflow.settings(password="new"), clock=clock)
    answers = {(answer.cause, answer.reached) for answer in launch_many(gateway, "r")}
    assert answers == {("Airflow 'default' did not accept the username and password", False)}
    assert fake_airflow.calls.count(LOGIN) == 1
    fake_airflow.passwords["admin"] = "new"
    clock.now += LOGIN_PAUSE_SECONDS
    assert gateway.pools() == POOLS


def test_a_login_that_fails_on_the_way_is_not_a_sent_trigger_and_starts_no_pause(fake_airflow, connect):
    gateway = connect(fake_airflow.settings(), clock=Clock())
    fake_airflow.inject("lose_reply", path="/auth/token")
    assert not launch_many(gateway, "r", 1)[0].reached
    assert gateway.pools() == POOLS


def test_a_missing_permission_costs_one_login_and_hides_no_change_of_key(fake_airflow, connect):
    fake_airflow.add_dag("etl")
    fake_airflow.denied_dags.add("etl")
    gateway = connect(fake_airflow.settings(), clock=Clock())
    assert all(gateway.run("etl", "r").denied for _ in range(10))
    assert fake_airflow.calls.count(LOGIN) == 2
    fake_airflow.rotate_key()
    assert gateway.pools() == POOLS


def test_tokens_that_are_never_accepted_cause_no_login_storm(fake_airflow, connect):
    gateway = connect(fake_airflow.settings(), clock=Clock())
    fake_airflow.inject(Answer(403, {"detail": "Invalid JWT token"}), "GET", "/pools", times=None)
    assert not any(gateway.pools().denied for _ in range(10))
    assert fake_airflow.calls.count(LOGIN) == 2


@both_versions
def test_a_password_in_any_script_signs_in(fake_airflow, connect):
    fake_airflow.passwords["admin"] = "密码:ü"
    assert connect(fake_airflow.settings()).pools() == POOLS


def test_an_expired_static_token_is_reported_and_sent_only_once(fake_airflow, connect):
    token = fake_airflow.token()
    gateway = connect(fake_airflow.settings(token=token))
    assert gateway.pools() == POOLS
    fake_airflow.expire_tokens()
    assert gateway.pools().cause == "Airflow 'default' did not accept dagcue's credentials (HTTP 401)"
    assert fake_airflow.calls.count(("GET", "/api/v2/pools")) == 2
    assert LOGIN not in fake_airflow.calls


@pytest.mark.parametrize("saved_as", ["{}", "{}\n", "\ufeff{}\r\n", "Bearer {}\n"])
def test_a_replaced_token_file_counts_at_once(fake_airflow, connect, tmp_path, saved_as):
    file = tmp_path / "token"
    gateway = connect(fake_airflow.settings(token_file=file))
    assert gateway.pools().cause.endswith("cannot be read: No such file or directory")
    for _ in range(2):
        fake_airflow.expire_tokens()
        file.write_bytes(saved_as.format(fake_airflow.token()).encode())
        assert gateway.pools() == POOLS
    assert fake_airflow.calls.count(("GET", "/api/v2/pools")) == 2


@pytest.mark.parametrize(
    ("content", "says"),
    [(b" \n", "gives no token"), (b"s3cret\nmore", "on one line"), ("s3cret".encode("utf-16"), "in UTF-8")],
)
def test_a_token_file_that_holds_no_token_is_named_but_not_quoted(
    fake_airflow, connect, tmp_path, content, says
):
    (tmp_path / "token").write_bytes(content)
    answer = connect(fake_airflow.settings(token_file=tmp_path / "token")).pools()
    assert answer.cause.startswith("The token_file of Airflow 'default'")
    assert says in answer.cause
    assert "s3cret" not in answer.cause


@both_versions
def test_a_token_command_runs_once_and_again_when_its_token_is_refused(fake_airflow, connect, tmp_path):
    fake_airflow.add_dag("etl")
    fake_airflow.guard_everything()
    file = tmp_path / "a token; $HOME"
    gateway = connect(fake_airflow.settings(token_command=printing(file)))
    for runs in ("x", "xx"):
        fake_airflow.expire_tokens()
        file.write_text(fake_airflow.token())
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(lambda _: gateway.pools(), range(16))) == [POOLS] * 16
        assert (tmp_path / f"{file.name}.runs").read_text() == runs


@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("import sys; print('s3cret'); sys.exit('s3cret')", "ended with status 1"),
        ("import time; time.sleep(60)", "did not finish within 1 s"),
        ("pass", "gives no token"),
    ],
)
def test_a_token_command_that_fails_is_named_but_not_quoted(fake_airflow, connect, script, says):
    argv = (sys.executable, "-S", "-c", script)
    answer = connect(fake_airflow.settings(token_command=argv, timeout=timedelta(seconds=1))).pools()
    assert says in answer.cause
    assert "s3cret" not in answer.cause
    assert not answer.reached


def test_a_token_command_that_does_not_exist_is_reported(fake_airflow, connect, tmp_path):
    answer = connect(fake_airflow.settings(token_command=(str(tmp_path / "missing"),))).pools()
    assert answer.cause == "The token_command of Airflow 'default' cannot be run: No such file or directory"
