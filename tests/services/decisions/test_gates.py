"""Gates: rules with no `launch`, which succeed when their conditions hold."""

from dagcue.core.access import Team
from tests.support.api import standing
from tests.support.service import on_sqlite
from tests.support.simulation import event, rule

pytestmark = on_sqlite

DAY = "2027-03-01"
PASSED = "succeeded/conditions_met"
ON_GATE = {"name": "g", "type": "rule", "rule": "g"}


def gate(*conditions, **fields):
    return {"name": "g", "conditions": list(conditions or [event("a")]), **fields}


def save_gate(dagcue, *conditions, **fields):
    return dagcue.post("/v1/rules", gate(*conditions, **fields))


def test_a_gate_succeeds_without_a_run_and_lets_a_rule_launch(dagcue, airflow):
    assert "then succeed. It is a gate" in save_gate(dagcue, event("a"), event("b"))["summary"]
    dagcue.save(conditions=[ON_GATE])
    dagcue.emit("a", DAY)
    assert (dagcue.settle().standing(rule="g"), airflow.runs()) == ("waiting/condition_unmet", [])
    dagcue.emit("b", DAY)
    passed = dagcue.settle().decision(rule="g")
    assert (standing(passed), passed["run"]) == (PASSED, None)
    assert [run["dag_run_id"] for run in airflow.runs()] == [f"dagcue__r__{DAY}__1"]


def test_a_gate_needs_no_airflow_and_no_grant_of_one(replicas, clock):
    dagcue = replicas(clock, teams=[Team("default", airflow=(), events=("a",))])
    dagcue.post("/v1/apply", {"rules": [gate()]})
    dagcue.emit("a", DAY)
    assert dagcue.settle().standing(rule="g") == PASSED


def test_a_hold_of_airflow_stops_neither_a_gate_nor_its_backfill(dagcue):
    save_gate(dagcue)
    dagcue.post("/v1/airflow/default/hold")
    days = ["2027-02-26", "2027-02-27"]
    backfill = dagcue.post("/v1/backfills", {"rule": "g", "from": days[0], "to": days[1], "max_running": 1})
    assert dagcue.settle().get(f"/v1/backfills/{backfill['id']}")["outcome"] == "waiting"
    for day in days:
        dagcue.emit("a", day)
    assert dagcue.wait("1m").get(f"/v1/backfills/{backfill['id']}")["outcome"] == "succeeded"


def test_a_force_is_done_once_and_waits_out_a_pause(dagcue):
    save_gate(dagcue)
    waiting = dagcue.open(DAY, "g")
    dagcue.post("/v1/rules/g/pause")
    assert standing(dagcue.act(waiting, "force").ok()) == "waiting/rule_paused"
    assert dagcue.wait("2m").standing(rule="g") == "waiting/rule_paused"
    dagcue.post("/v1/rules/g/resume")
    passed = dagcue.settle().decision(rule="g")
    assert (standing(passed), passed["missing"]) == (PASSED, ["a"])
    assert dagcue.act(passed, "force").ok()["id"] == waiting["id"]
    assert len(dagcue.decisions("g")) == 1


def test_a_gate_that_has_passed_can_be_retried_but_not_forced_or_cancelled(dagcue):
    save_gate(dagcue)
    dagcue.emit("a", DAY)
    passed = dagcue.settle().decision(rule="g")
    assert [dagcue.act(passed, verb).status for verb in ("force", "cancel")] == [409, 409]
    waiting = dagcue.open("2027-02-01", "g")
    bulk = {"action": "force", "where": {"ids": [passed["id"], waiting["id"]]}}
    outcomes = {each["id"]: each["outcome"] for each in dagcue.post("/v1/decisions/bulk", bulk)["items"]}
    assert outcomes == {passed["id"]: "refused", waiting["id"]: "forced"}
    dagcue.act(passed, "retry").ok()
    assert [standing(each) for each in dagcue.settle().decisions("g")] == [PASSED] * 3


def test_an_edit_to_a_gate_ends_waiting_decisions_as_gates_and_leaves_a_ready_one_its_window(dagcue, airflow):
    dagcue.save(conditions=[event("a")], launch={"window": {"from": "20:00", "to": "22:00"}})
    dagcue.emit("a", "2027-02-27")
    dagcue.open("2027-02-28")
    assert dagcue.settle().standing("2027-02-27") == "ready/outside_window"
    assert "launch" not in dagcue.patch(launch=None)
    dagcue.emit("a", "2027-02-28")
    assert dagcue.settle().standing("2027-02-28") == PASSED
    assert dagcue.standing("2027-02-27") == "ready/outside_window"
    airflow.auto_finish = True
    assert dagcue.jump("8h").wait("10s").standing("2027-02-27") == "succeeded/run_succeeded"


def test_an_edit_from_a_gate_launches_only_what_has_not_passed(dagcue, airflow):
    save_gate(dagcue)
    dagcue.emit("a", "2027-02-27")
    dagcue.open("2027-02-28", "g")
    dagcue.settle().patch("g", launch={"dag": "etl"})
    dagcue.emit("a", "2027-02-28")
    dagcue.settle()
    assert [run["dag_run_id"] for run in airflow.runs()] == ["dagcue__g__2027-02-28__1"]


def test_trials_the_graph_causes_and_the_report_show_a_gate(dagcue):
    save_gate(dagcue)
    dagcue.save(conditions=[ON_GATE])
    dagcue.open(DAY, "g")
    blocked = dagcue.open(DAY)
    [cause] = dagcue.settle().get(f"/v1/decisions/{blocked['id']}/causes")["items"]
    assert cause["message"].startswith(f"g for {DAY} is waiting. a:")
    dagcue.jump("10m").emit("a", DAY)
    dagcue.settle()
    assert standing(dagcue.post("/v1/dry-run", {"rule": gate(), "partition": DAY})) == PASSED
    for tried, wanted in ((gate(), ("succeeded", False)), (gate(event("a", min=2)), ("waiting", True))):
        [replay] = dagcue.post("/v1/backtest", {"rule": tried, "from": DAY, "to": DAY})["items"]
        assert (replay["proposed"], replay["differs"]) == wanted
    edges = {(each["from"], each["to"]) for each in dagcue.get("/v1/graph")["edges"]}
    assert [target for origin, target in edges if origin == "rule:g"] == ["rule:r"]
    [row] = dagcue.get("/v1/report", rule="g", **{"from": DAY, "to": DAY})["items"]
    assert row["waiting_p50_seconds"] == 600


def test_a_forecast_passes_through_a_gate_in_no_time_whatever_airflow_holds(dagcue):
    save_gate(dagcue, event("a"), event("b"), partition={"grain": "key"})
    for key in "vwxyz":
        dagcue.emit("a", key)
    dagcue.settle().clock.advance("10m")
    for key in "vwxyz":
        dagcue.emit("b", key)
    dagcue.settle().post("/v1/airflow/default/hold")
    dagcue.emit("a", "next")
    waiting = dagcue.settle().decision("next", "g")
    assert dagcue.get(f"/v1/decisions/{waiting['id']}")["forecast"]["finish_at"].startswith(f"{DAY}T12:20")


def test_a_gate_meets_and_misses_deadlines_and_goes_on_at_its_time_out(simulate):
    deadlines = [{"name": "soon", "from": "opened", "after": "1h"}]
    sim = simulate(gate(deadlines=deadlines, wait={"timeout": "2h", "on_timeout": "launch"}))
    sim.emit("a", partition="2027-02-28")
    sim.run("g", DAY)
    sim.wait("2h")
    sim.expect("g", "2027-02-28", state="succeeded", alerts=[])
    sim.expect("g", DAY, reason="conditions_met", alerts=["deadline_missed", "recovered"])
    assert "going on without a" in sim.why("g", DAY)


def test_a_correction_cascades_through_a_gate(simulate):
    rerun = {"action": "rerun"}
    sim = simulate(gate(corrections=rerun), rule(ON_GATE, corrections=rerun))
    sim.emit("a", partition=DAY)
    sim.finish("r")
    sim.emit("a", partition=DAY, data={"corrected": True})
    sim.expect("g", DAY, state="succeeded", attempt=2, runs=0)
    sim.expect("r", DAY, state="launched", runs=2)


def test_a_gate_in_shadow_or_stopped_by_a_guard_lets_nothing_go(simulate):
    guarded = gate(event("a"), event("b", otherwise="fail"), name="guarded")
    sim = simulate(gate(shadow=True), guarded, rule(ON_GATE))
    sim.emit("a", partition=DAY)
    sim.expect("g", DAY, state="skipped", reason="shadow")
    sim.expect("guarded", DAY, state="failed", reason="condition_failed")
    sim.expect("r", DAY, runs=0)


def test_a_rule_rolls_up_the_members_of_a_gate(simulate):
    sim = simulate(gate(for_each={"keys": ["tenant"], "members": ["acme", "bolt"]}), rule(ON_GATE))
    sim.emit("a", partition=DAY, data={"tenant": "acme"})
    sim.expect("r", DAY, state="waiting")
    sim.emit("a", partition=DAY, data={"tenant": "bolt"})
    sim.expect("r", DAY, state="launched")


def test_a_slip_is_not_taken_for_a_gate_and_a_gate_has_no_deadline_of_a_run(dagcue):
    def errors(**fields):
        return dagcue.send("POST", "/v1/rules", gate(**fields)).errors

    assert "leave launch out to make a gate" in errors(launch=None)["launch"]
    assert list(errors(launch={})) == ["launch.dag"]
    assert "Did you mean 'launch'?" in errors(lanch={"dag": "etl"})["lanch"]
    deadlines = [
        {"name": "a", "from": "opened", "after": "1h", "reach": "launched"},
        {"name": "b", "from": "queued", "after": "1h"},
    ]
    assert list(errors(deadlines=deadlines)) == ["deadlines.0.reach", "deadlines.1.from"]
    assert "nothing to wait for" in " ".join(save_gate(dagcue, event("a", optional=True))["warnings"])
