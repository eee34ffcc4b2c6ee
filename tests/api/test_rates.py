"""Rate limits, and the caller's address and path prefix behind a proxy."""

from datetime import timedelta

import pytest

from dagcue.config.limits import Limits
from dagcue.gateways.settings import load_settings
from tests.api.company import rule
from tests.support.service import on_sqlite

pytestmark = on_sqlite


@pytest.fixture
def limited(replicas, clock):
    return lambda **limits: replicas(clock, limits=Limits(**limits))


def sign_in(dagcue, token="wrong", peer="192.0.2.1", forwarded=None):
    headers = {"Authorization": f"Bearer {token}"} | ({"X-Forwarded-For": forwarded} if forwarded else {})
    return dagcue.app.test_client().get("/v1/me", headers=headers, environ_base={"REMOTE_ADDR": peer})


def test_a_token_past_its_rate_is_told_when_to_come_back_and_slows_no_other(limited, clock):
    dagcue = limited(requests_per_second=3)
    busy, quiet = (dagcue.member("sender", name=name, events=["*"]) for name in ("busy", "quiet"))
    replies = [busy.send("POST", "/v1/events", {"type": "a"}) for _ in range(5)]
    assert [reply.status for reply in replies] == [200, 200, 200, 429, 429]
    assert "3 requests a second" in replies[-1].json["detail"]
    quiet.emit("a")
    clock.advance(timedelta(seconds=int(replies[-1].headers["Retry-After"])))
    assert len(dagcue.get("/v1/events")["items"]) == 4
    assert [busy.send("GET", "/v1/me").status for _ in range(4)] == [200, 200, 200, 429]


def test_a_clock_that_is_set_back_locks_nobody_out_for_long(limited, clock):
    dagcue = limited(requests_per_second=3)
    dagcue.get("/v1/me")
    clock.advance(timedelta(hours=-1))
    assert dagcue.send("GET", "/v1/me").headers.get("Retry-After", "1") == "1"
    clock.advance("1s")
    dagcue.get("/v1/me")


def test_failed_sign_ins_are_counted_by_address_and_never_lock_out_a_right_token(limited, clock):
    dagcue = limited(failed_sign_ins_per_minute=2)
    replies = [sign_in(dagcue) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [401, 401, 429]
    assert replies[-1].headers["Retry-After"] == "30"
    assert sign_in(dagcue, dagcue.token).status_code == 200
    assert sign_in(dagcue, peer="192.0.2.2").status_code == 401
    clock.advance("30s")
    assert sign_in(dagcue).status_code == 401


def test_a_forwarded_address_is_not_believed_by_default(limited):
    dagcue = limited(failed_sign_ins_per_minute=1)
    assert [sign_in(dagcue, forwarded=f"192.0.2.{n}").status_code for n in (7, 8)] == [401, 429]


def test_behind_a_proxy_the_address_is_the_one_that_the_proxy_added(limited):
    dagcue = limited(failed_sign_ins_per_minute=1, proxies=1)
    chains = ("192.0.2.7", "192.0.2.8", "192.0.2.9, 192.0.2.7")
    assert [sign_in(dagcue, forwarded=chain).status_code for chain in chains] == [401, 401, 429]


@pytest.mark.parametrize("passed_on", ["", "/tools/dagcue"])
def test_under_a_path_prefix_links_carry_it_whether_or_not_the_proxy_strips_it(start, passed_on):
    dagcue = start(url="https://example.com/tools/dagcue/")
    client, token = dagcue.app.test_client(), {"Authorization": f"Bearer {dagcue.token}"}
    created = client.post(f"{passed_on}/v1/rules", json=rule(), headers=token)
    assert created.headers["Location"] == "/tools/dagcue/v1/rules/r"
    assert client.get(f"{passed_on}/openapi.json").json["servers"] == [{"url": "/tools/dagcue"}]


def test_the_operators_file_sets_them(tmp_path, database_url):
    file = tmp_path / "dagcue.toml"
    file.write_text("[limits]\nrequests_per_second = 7\nfailed_sign_ins_per_minute = 8\nproxies = 2\n")
    assert load_settings(file, {}).limits == Limits(7, 8, 2)
