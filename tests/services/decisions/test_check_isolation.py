"""One check can neither stop nor hold up the others, and no replica judges what it does not know."""

from concurrent.futures import Future
from dataclasses import replace

import pytest

from dagcue.core.access import Team
from dagcue.core.conditions.http import Fetch
from dagcue.services.decisions import run_checks, transitions
from dagcue.store import earlier_decisions, rules
from tests.services.decisions.test_source_reads import DAY, http
from tests.support.service import on_sqlite

SET_ASIDE = "dagcue could not check this decision; its log says why."
OPEN_TO_ALL = {"dags": ("*",), "sources": ("*",), "upstreams": ("*",)}


def check_step(dagcue):
    return dagcue.worker._steps.checker.step()


@pytest.mark.parametrize("where", ["local read", "submit", "future", "follow-up"])
def test_a_check_that_raises_is_set_aside_and_the_others_go_on(
    start_held, reads, monkeypatch, logged_errors, where
):
    dagcue = start_held()
    alert_on_changes = transitions.alert_on_changes

    def submit(wanted):
        wanted = list(wanted)
        futures = reads.submit(wanted)
        reads.answer()
        if (bad := Fetch("api", "r")) in futures and where == "submit":
            raise RuntimeError("planted")
        if bad in futures and where == "future":
            futures[bad] = Future()
            futures[bad].set_exception(RuntimeError("planted"))
        return futures

    def follow_up(rt, tx, changes, preloaded):
        assert not any(after.rule == "r" and after.checked_at for _, after in changes), "planted"
        alert_on_changes(rt, tx, changes, preloaded)

    for name in ("before", "r", "after"):
        conf = {"last": "{{ last_success.at }}"} if name == "r" else {}
        dagcue.save(name, conditions=[http(name)], launch={"conf": conf})
        dagcue.open(DAY, name)
    monkeypatch.setattr(dagcue.rt.readers, "submit", submit)
    if where == "local read":
        monkeypatch.setattr(earlier_decisions, "last_success", lambda *_: 1 / 0)
    if where == "follow-up":
        monkeypatch.setattr(transitions, "alert_on_changes", follow_up)
    dagcue.settle()
    assert (dagcue.standing(), dagcue.message()) == ("waiting/condition_unknown", SET_ASIDE)
    assert {dagcue.standing(rule=name) for name in ("before", "after")} == {"launched/run_queued"}
    assert len(logged_errors) == 1
    logged_errors.clear()


def make_costly(dagcue, monkeypatch, only_with_answers=False):
    """Makes each call of `decide` take a second of the fake clock, and returns the rules that it is for."""
    decide, decided = run_checks.decide, []

    def costly(check, answers, now):
        if answers or not only_with_answers:
            dagcue.clock.advance("1s")
            decided.append(check.rule.name)
        return decide(check, answers, now)

    monkeypatch.setattr(run_checks, "decide", costly)
    return decided


@on_sqlite
def test_a_batch_stops_when_its_time_is_up_and_leaves_the_rest_due(dagcue, monkeypatch):
    dagcue.save()
    for day in range(1, 4):
        dagcue.open(f"2027-02-0{day}")
    make_costly(dagcue, monkeypatch)
    assert check_step(dagcue)
    assert [each["state"] for each in dagcue.decisions()] == ["ready", "waiting", "waiting"]
    assert {each["state"] for each in dagcue.settle().decisions()} == {"launched"}


@on_sqlite
def test_teams_take_turns_to_resume_their_checks(start_held, reads, monkeypatch):
    dagcue = start_held(teams=[Team(name, **OPEN_TO_ALL) for name in ("busy", "quiet")])
    for team, days in (("busy", 5), ("quiet", 1)):
        dagcue.save(team, team=team, conditions=[http(team)])
        for day in range(days):
            dagcue.open(f"2027-02-0{day + 1}", team)
        check_step(dagcue)
    resumed = make_costly(dagcue, monkeypatch, only_with_answers=True)
    reads.answer()
    dagcue.settle()
    assert resumed == ["busy", "quiet", "busy", "busy", "busy", "busy"]


@on_sqlite
@pytest.mark.parametrize("reading", [False, True])
def test_a_check_withdraws_a_decision_whose_rule_is_being_deleted(start_held, reads, reading):
    dagcue = start_held()
    dagcue.save(conditions=[http("n")])
    dagcue.open(DAY)
    if reading:
        check_step(dagcue)
    with dagcue.rt.db.write() as tx:
        rules.update(tx, "r", deleted_at=tx.now)
    reads.answer()
    assert dagcue.settle().standing() == "cancelled/rule_deleted"


@on_sqlite
def test_the_longest_chain_of_conditions_is_checked(dagcue):
    deep = "(" * 15 + "c{}.value" + " + 0)" * 15
    chain = [
        {"name": f"c{n}", "type": "event", "event": "a", "otherwise": "skip" if n < 99 else "wait"}
        | ({"expect": f"{deep.format(n - 1)} > 0"} if n else {})
        for n in range(100)
    ]
    dagcue.save(conditions=chain)
    dagcue.emit("a", DAY)
    assert dagcue.settle().standing() == "launched/run_queued"


@on_sqlite
@pytest.mark.parametrize("lacking", ["team", "dags", "source", "upstreams"])
def test_a_replica_with_an_older_file_leaves_what_it_does_not_know(
    start, start_held, reads, airflow, lacking
):
    airflow.auto_finish = True
    mine, theirs = Team("mine", **OPEN_TO_ALL), Team("theirs", **OPEN_TO_ALL)
    if lacking == "source":
        older = start(teams=[mine, theirs])
    else:
        older = start_held(teams=[theirs] if lacking == "team" else [replace(mine, **{lacking: ()}), theirs])
    older.rt.presence.beat()
    newer = start_held(teams=[mine, theirs])
    newer.rt.presence.beat()
    newer.save("up", team="theirs")
    newer.open(DAY, "up")
    newer.wait("10s")
    up = {"name": "up", "type": "rule", "rule": "up"}
    newer.save(team="mine", conditions=[up, http("n")], wait={"timeout": "1m"})
    newer.open(DAY)
    for _ in range(3):
        older.jump("30s")
    assert (newer.message(), reads.asked) == ("Not checked yet.", [])
    newer.clock.advance("2s")
    newer.settle(until=lambda: reads.asked)
    reads.answer()
    assert newer.settle().decision()["run"]


@on_sqlite
def test_a_read_of_a_source_that_is_not_configured_is_unknown(dagcue):
    [answer] = dagcue.rt.readers.read_now([Fetch("gone", "n")], "r").values()
    assert answer.cause == "gone is not in dagcue.toml"
