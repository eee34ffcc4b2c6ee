"""Concurrent requests share one statement, and each still gets its own result."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dagcue.core.access import Role
from dagcue.core.errors import ServiceUnavailable, Unauthenticated
from dagcue.services.auth import tokens
from dagcue.services.runtime import group_commit
from dagcue.services.runtime.group_commit import GroupCommit
from dagcue.store import engines
from tests.support.waiting import eventually


@pytest.mark.parametrize("fails", [False, True])
def test_callers_that_arrive_during_a_write_share_the_next_one(fails):
    group, batches, go_on = GroupCommit(), [], threading.Event()

    def write(items):
        batches.append(sorted(items))
        go_on.wait(60)
        if fails and len(items) > 1:
            raise OSError("down")
        return [10 * item for item in items]

    with ThreadPoolExecutor(4) as threads:
        first = threads.submit(group.submit, 1, write)
        eventually(lambda: batches)
        rest = [threads.submit(group.submit, item, write) for item in (2, 3, 4)]
        eventually(lambda: group.waiting == 3)
        go_on.set()
    assert (batches, first.result()) == ([[1], [2, 3, 4]], 10)
    assert [str(each.exception() or each.result()) for each in rest] == (
        ["down"] * 3 if fails else ["20", "30", "40"]
    )


def test_of_many_senders_of_one_event_exactly_one_is_told_that_it_is_new(dagcue):
    def send(number):
        items = dagcue.post("/v1/events", [{"type": "a", "id": "shared"}, {"type": "a", "id": number}])[
            "items"
        ]
        assert items[1] == {"id": str(number), "duplicate": False}
        return items[0]["duplicate"]

    with ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(send, range(40))) == [False] + [True] * 39


def test_callers_give_up_on_a_write_that_hangs_and_later_ones_go_on(monkeypatch):
    monkeypatch.setattr(engines, "WAIT_SECONDS", 0.05)
    group, began, go_on = GroupCommit(), threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(group.submit, 1, lambda items: [began.set(), go_on.wait(60)])
        assert began.wait(60)
        with pytest.raises(ServiceUnavailable):
            group.submit(2, list)
        go_on.set()
    assert group.submit(3, list) == 3


def test_a_batch_that_waited_behind_an_outage_does_not_wait_it_out_again(monkeypatch):
    monkeypatch.setattr(group_commit, "_SHARE_OUTAGE_SECONDS", 0)
    group, began = GroupCommit(), threading.Event()

    def time_out(_):
        began.set()
        eventually(lambda: group.waiting)
        raise ServiceUnavailable("locked")

    with ThreadPoolExecutor(1) as thread:
        thread.submit(group.submit, 1, time_out)
        assert began.wait(60)
        with pytest.raises(ServiceUnavailable, match="locked"):
            group.submit(2, list)
    assert group.submit(3, list) == 3


def test_requests_share_a_token_look_up_but_never_one_that_began_before_a_revocation(dagcue, monkeypatch):
    kept, revoked = (tokens.create_token(dagcue.rt, tokens.ADMIN, name, Role.ADMIN)[1] for name in "ab")
    look_up, sizes, go_on = tokens._look_up_together, [], threading.Event()

    def slow_look_up(rt, hashes):
        found = look_up(rt, hashes)
        sizes.append(len(hashes))
        go_on.wait(60)
        return found

    monkeypatch.setattr(tokens, "_look_up_together", slow_look_up)
    with ThreadPoolExecutor(3) as threads:
        before = threads.submit(tokens.authenticate, dagcue.rt, revoked)
        eventually(lambda: sizes)
        tokens.revoke_token(dagcue.rt, tokens.ADMIN, "b")
        other, after = (threads.submit(tokens.authenticate, dagcue.rt, each) for each in (kept, revoked))
        eventually(lambda: dagcue.rt.token_reads.waiting == 2)
        go_on.set()
    assert (sizes, before.result().name, other.result().name) == ([1, 2], "b", "a")
    assert isinstance(after.exception(), Unauthenticated)
