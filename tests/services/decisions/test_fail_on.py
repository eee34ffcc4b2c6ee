"""`fail_on`: a decision fails as soon as its upstream has, and no sooner."""

from datetime import UTC, datetime

import pytest

from dagcue.core.errors import Invalid
from dagcue.core.rules.schema import parse_rule
from dagcue.core.rules.summary import summary
from dagcue.services.bulk import act
from tests.support.service import on_sqlite
from tests.support.simulation import event, rule

DAY = "2027-02-28"
DATE = datetime(2027, 2, 28, tzinfo=UTC)
# A poll would come too late to explain any outcome here.
NO_POLL = {"wait": {"every": "12h"}}
FAILED = {"state": "failed", "reason": "condition_failed"}


def on(kind, upstream, **fields):
    return {"name": upstream, "type": kind, kind: upstream, "fail_on": ["failed"], **fields}


def named(name, *conditions, **fields):
    return rule(*conditions, name=name, dag=name, **NO_POLL | fields)


def group(*members, **fields):
    return {"name": "g", "type": "group", "of": list(members), **fields}


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        (on("dag", "a", states=["success", "failed"]), "one of the states that count"),
        (on("rule", "a", fail_on=["succeeded"]), "one of the states that count"),
        (on("rule", "a", fail_on=["waiting"]), "is not one of"),
        (on("dag", "a", fail_on=["upstream_failed"]), "Or name a task"),
        (on("dag", "a", task="t", task_group="g"), "not both"),
        (on("dag", "a", optional=True), "nothing waits for this"),
        (on("rule", "a", otherwise="skip"), "a guard does not wait"),
        (group(group(on("rule", "a"), name="inner"), optional=True), "A member has fail_on"),
    ],
)
def test_settings_that_contradict_it_are_refused(condition, words):
    with pytest.raises(Invalid, match=words):
        parse_rule(rule(condition, team="default"), None)


def test_the_summary_says_it():
    text = summary(parse_rule(rule(on("dag", "a", task_group="load"), team="default"), None))
    assert "until task group load of a has succeeded (giving up on it at once if it ends as failed);" in text


@on_sqlite
@pytest.mark.parametrize("kind", ["rule", "dag"])
def test_it_waits_out_the_retries_then_fails_despite_a_missing_event_and_a_success_corrects(simulate, kind):
    sim = simulate(
        named("a", launch={"retries": 1}),
        named("b", event("e"), on(kind, "a"), corrections={"action": "rerun"}),
        named("unopened", on(kind, "a")),
    )
    for name in "ab":
        sim.run(name, DAY)
    sim.finish("a", state="failed")
    sim.expect("b", state="waiting")
    sim.wait("6m")
    sim.expect("b", state="waiting")
    sim.finish("a", state="failed")
    sim.expect("b", **FAILED, alerts=["failed"])
    sim.expect("unopened", DAY, state="none")
    sim.retry("a")
    sim.finish("a")
    sim.expect("b", state="waiting", attempt=2)
    sim.emit("e", DAY)
    sim.expect("b", state="launched", attempt=2, runs=1)


@on_sqlite
def test_a_group_fails_once_too_few_members_are_left_and_any_part_of_each_is_enough(simulate):
    sim = simulate(
        named("either", group(on("dag", "x"), on("dag", "y", task_group="load"))),
        named("hours", on("dag", "z", each="hour", shift=-1), wait={"on_timeout": "launch", "every": "12h"}),
    )
    for name in ("either", "hours"):
        sim.run(name, DAY)
    sim.observe("either", "x", state="failed", partition=DAY)
    sim.observe("either", "y", state="up_for_retry", partition=DAY)
    sim.expect("either", state="waiting")
    sim.observe("either", "y", state="failed", partition=DAY)
    sim.expect("either", **FAILED)
    sim.observe("hours", "z", 0, partition=DAY)
    sim.observe("hours", "z", state="failed", partition=DAY, part="2027-02-27T05")
    sim.expect("hours", **FAILED)


def test_a_roll_up_fails_once_its_quorum_is_out_of_reach_even_by_a_cancelled_retry(simulate):
    tenants = {"keys": ["tenant"], "members": list("pqr")}
    sim = simulate(
        named("a", for_each=tenants, launch={"retries": 1}),
        named("every", on("rule", "a")),
        named("most", on("rule", "a", at_least=2)),
    )
    for name in ("a", "every", "most"):
        sim.run(name, DAY)
    for member in "pq":
        sim.finish("a", state="failed", member=member)
    sim.expect("every", state="waiting")
    sim.cancel("a", member="p")
    sim.expect("every", **FAILED)
    sim.expect("most", state="waiting")
    sim.cancel("a", member="q")
    sim.expect("most", **FAILED)


@on_sqlite
def test_one_failed_hour_fails_a_daily_roll_up_of_members(simulate):
    hourly = {"schedule": {"cron": "0 * * * *"}, "partition": {"grain": "hour"}}
    sim = simulate(
        named("a", for_each={"keys": ["tenant"], "members": ["p", "q"]}, **hourly),
        named("b", on("rule", "a")),
        named("c", on("rule", "a"), for_each={"keys": ["tenant"], "members": ["p", "q"]}),
    )
    for name in "bc":
        sim.run(name, DAY)
    sim.run("a", f"{DAY}T03")
    sim.finish("a", state="failed", member="p")
    sim.expect("b", **FAILED)
    sim.expect("c", member="p", **FAILED)
    sim.expect("c", member="q", state="waiting")


@on_sqlite
@pytest.mark.parametrize(("other", "outcome"), [("success", "launched"), ("failed", "failed")])
def test_another_run_of_the_date_is_waited_for(dagcue, airflow, other, outcome):
    airflow.add_run("x", "first", DATE, "failed")
    airflow.add_run("x", "second", DATE.replace(hour=1), "running")
    dagcue.save("r", conditions=[on("dag", "x")], **NO_POLL)
    dagcue.open(DAY, "r")
    assert dagcue.wait("5s").decision(DAY, "r")["state"] == "waiting"
    airflow.set_state("x", "second", other)
    assert dagcue.wait("10s").decision(DAY, "r")["state"] == outcome
    span = {"rule": rule(on("dag", "x")), "from": DAY, "to": DAY}
    [replayed] = dagcue.post("/v1/backtest", span)["items"]
    assert replayed["proposed"] == outcome.replace("launched", "ready")


@on_sqlite
def test_causes_lead_to_the_failure_and_a_bulk_retry_reopens_the_chain(dagcue, airflow, monkeypatch):
    def finish(state):
        for each in dagcue.wait("5s").decisions("*", state="launched"):
            airflow.set_state(each["run"]["dag"], each["run"]["run_id"], state)
        dagcue.wait("10s")

    def states():
        return [dagcue.decision(DAY, name)["state"] for name in chain]

    def retry_chain():
        request = {"action": "retry", "where": {"ids": [dagcue.decision(DAY, "a")["id"]]}, "downstream": True}
        assert [each["rule"] for each in dagcue.post("/v1/decisions/bulk", request)["items"]] == list(chain)

    chain = {
        "a": [],
        "b": [on("dag", "a")],
        "c": [group(on("rule", "b"))],
        "d": [on("rule", "a"), on("rule", "c")],
    }
    for name, conditions in chain.items():
        airflow.add_dag(name)
        dagcue.save(name, name, conditions=conditions, **NO_POLL)
        dagcue.open(DAY, name)
    finish("failed")
    assert states() == ["failed"] * 4
    [cause] = dagcue.get(f"/v1/decisions/{dagcue.decision(DAY, 'c')['id']}/causes")["items"]
    assert (cause["kind"], cause["path"]) == ("failed", ["c", "b", "a"])

    # The worker checks each new attempt before the next one opens, which is the worst that it can do.
    take = act._take
    monkeypatch.setattr(act, "_take", lambda *step: (take(*step), dagcue.settle())[0])
    retry_chain()
    assert states() == ["launched", "waiting", "waiting", "waiting"]
    finish("failed")
    assert states() == ["failed"] * 4
    retry_chain()
    for _ in chain:
        finish("success")
    assert states() == ["succeeded"] * 4
    assert [len(airflow.runs(name)) for name in chain] == [3, 1, 1, 1]


@on_sqlite
def test_a_forced_decision_whose_own_run_fails_is_its_own_cause(simulate):
    sim = simulate(named("a"), named("b", on("rule", "a")))
    for name in "ab":
        sim.run(name, DAY)
    sim.finish("a", state="failed")
    assert "* a for 2027-02-28 failed" in sim.why("b")
    sim.force("b")
    sim.finish("b", state="failed")
    assert "* a for 2027-02-28 failed" not in sim.why("b")
