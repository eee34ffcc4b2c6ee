"""Polls of files that keep finding the same, and all that must still interrupt them."""

import os
from datetime import timedelta

import pytest

from dagcue.config.settings import SourceSettings
from dagcue.core.time.instant import parse_instant
from dagcue.services.decisions import run_checks
from tests.support.service import on_sqlite

DAY = "2027-03-01"
FILE = {"name": "f", "type": "file", "source": "landing", "path": "*.csv", "min": 2}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "1.csv").touch()
    return tmp_path / "in"


@pytest.fixture
def replica(start, folder):
    return lambda **source: start(sources=[SourceSettings("landing", "files", str(folder), **source)])


@pytest.fixture
def full_checks(monkeypatch):
    decide, made = run_checks.decide, []
    monkeypatch.setattr(run_checks, "decide", lambda *given: made.append(1) or decide(*given))
    return made


def run(dagcue, seconds):
    """Lets time pass a second at a time, as the worker's sweep does."""
    for _ in range(seconds):
        dagcue.jump("1s")
    return dagcue


def waiting(dagcue, *conditions, **wait):
    dagcue.save(conditions=list(conditions or [FILE]), wait={"every": "4s", **wait})
    dagcue.open(DAY)
    return run(dagcue.settle(), 5)


def test_they_keep_their_pace_and_their_record_without_a_full_check(replica, full_checks, monkeypatch):
    dagcue = waiting(replica())
    source, listed = dagcue.rt.readers.sources["landing"], []
    read = source.read
    monkeypatch.setattr(source, "read", lambda each: listed.append(each) or read(each))
    full_checks.clear()
    decision = run(dagcue, 20).decision()
    assert (len(listed), full_checks) == (5, [])
    age = dagcue.clock.now - parse_instant(decision["conditions"][0]["checked_at"])
    assert age < timedelta(seconds=4)


@on_sqlite
@pytest.mark.parametrize("by_another", [False, True])
def test_a_new_file_is_noticed_also_if_their_worker_has_died(replica, folder, by_another):
    dagcue = run(waiting(replica()), 8)
    (folder / "2.csv").touch()
    run(replica(), 7) if by_another else run(dagcue, 4)
    assert dagcue.standing() == "launched/run_queued"


@on_sqlite
def test_they_do_not_put_off_the_time_out(replica):
    dagcue = waiting(replica(), timeout="18s")
    assert run(dagcue, 12).standing() == "waiting/condition_unmet"
    assert run(dagcue, 1).standing() == "expired/timeout"


@on_sqlite
def test_they_do_not_overwrite_a_pause(replica):
    dagcue = run(waiting(replica()), 4)
    dagcue.post("/v1/rules/r/pause")
    decision = run(dagcue, 8).decision()
    assert (decision["reason"]["code"], decision["next_check_at"]) == ("rule_paused", None)


@on_sqlite
@pytest.mark.parametrize("test", [{"min": 1, "stable_for": "15s"}, {"measure": "age", "min": 15}])
def test_a_condition_that_time_alone_meets_is_met_on_time(replica, folder, clock, test):
    os.utime(folder / "1.csv", (clock.now.timestamp(),) * 2)
    assert run(waiting(replica(), FILE | test), 12).standing() == "launched/run_queued"


@on_sqlite
def test_a_source_with_min_every_gets_only_full_checks(replica, full_checks):
    dagcue = run(waiting(replica(min_every=timedelta(seconds=4))), 8)
    full_checks.clear()
    run(dagcue, 5)
    assert full_checks
