"""What a decision's conditions lead to, over time. These tests also keep `dagcue.testing` honest."""

import pytest

from dagcue.testing import ExpectationFailed
from tests.support.service import on_sqlite
from tests.support.simulation import event, query, rule

DAY = "2027-03-01"


def test_a_time_out_ends_with_a_fresh_read_of_everything(simulate):
    sim = simulate(rule(event("a"), query(), wait={"timeout": "1h"}))
    sim.run("r", DAY)
    sim.observe("r", "q", 7)
    sim.wait("59m")
    sim.expect("r", state="waiting", reason="condition_unmet")
    sim.wait("2m")
    decision = sim.decision("r")
    assert decision["reason"]["message"] == f"Timed out after 1h. a: no a event for {DAY} yet"
    assert (decision["state"], decision["conditions"][1]["value"]) == ("expired", 7)


def test_on_timeout_launch_lists_what_is_missing_and_late_input_starts_no_second_run(simulate):
    wait, launch = {"timeout": "1h", "on_timeout": "launch"}, {"conf": {"without": "{{ missing }}"}}
    sim = simulate(rule(event("a"), event("b"), event("c"), wait=wait, launch=launch))
    sim.emit("a", DAY)
    sim.emit("b", DAY)
    sim.wait("61m")
    assert sim.decision("r")["missing"] == ["c"]
    sim.wait("30m")
    sim.emit("c", DAY)
    assert sim.decision("r")["history"][-1]["message"].startswith("Correction: the event c ")
    sim.expect("r", runs=1, conf={"without": ["c"]}, alerts=["correction"])


@pytest.mark.parametrize(("reading", "state"), [({"value": 0}, "skipped"), ({"unknown": True}, "expired")])
def test_on_timeout_launch_waives_neither_a_guard_nor_an_unknown(simulate, reading, state):
    sim = simulate(rule(event("a"), query(otherwise="skip"), wait={"timeout": "1h", "on_timeout": "launch"}))
    sim.observe("r", "q", **reading)
    sim.run("r", DAY)
    sim.wait("61m")
    sim.expect("r", state=state)


def test_a_burst_of_events_is_over_when_none_has_come_for_a_while(simulate):
    sim = simulate(rule(event("a", stable_for="1m")))
    for n in range(3):
        sim.emit("a", DAY, id=str(n))
        sim.wait("59s")
        sim.expect("r", state="waiting")
    sim.wait("1s")
    sim.expect("r", state="launched")


def test_usual_passes_until_there_are_three_and_then_holds_to_the_median(simulate):
    sim = simulate(rule(query(usual={"within": "30%", "last": 3}, otherwise="skip")))
    found = []
    for day, rows in enumerate((100, 10, 110, 69, 90), start=1):
        sim.observe("r", "q", rows)
        sim.run("r", f"2027-02-0{day}")
        found.append((sim.decision("r")["state"], sim.decision("r")["conditions"][0]["detail"]))
    assert found[2] == ("launched", "110, too few earlier values to know what is usual (2 of 3)")
    assert found[3] == ("skipped", "69, needs to be within 30% of the usual 100")
    assert found[4] == ("skipped", "90, needs to be within 30% of the usual 69")


@on_sqlite
def test_usual_can_keep_to_the_same_weekday(simulate):
    sim = simulate(rule(query(usual={"within": "10%", "same_weekday": True}), shadow=True))
    for day in range(1, 29):
        sim.observe("r", "q", 10 if day % 7 == 0 else 100)
        sim.run("r", f"2027-02-{day:02}")
    assert sim.decision("r")["conditions"][0]["detail"] == "10, within 10% of the usual 10"


@on_sqlite
@pytest.mark.parametrize(
    ("values", "at_least", "verdict"),
    [
        ((1, None), 1, "met"),
        ((0, None), 1, "unknown"),
        ((0, None), 2, "unmet"),
        ((1, 0, 1), 2, "met"),
        ((1, 0, None), 2, "unknown"),
    ],
)
def test_a_group_is_unknown_only_where_that_could_change_its_verdict(simulate, values, at_least, verdict):
    members = [query(f"m{n}") for n in range(len(values))]
    sim = simulate(rule({"name": "g", "type": "group", "of": members, "at_least": at_least}))
    for n, value in enumerate(values):
        sim.observe("r", f"m{n}", value)
    sim.run("r", DAY)
    [group] = sim.decision("r")["conditions"]
    assert (group["verdict"], group["value"], len(group["members"])) == (
        verdict,
        values.count(1),
        len(values),
    )


def test_an_event_in_a_group_opens_the_decision(simulate):
    group = {"name": "g", "type": "group", "of": [event("a"), event("b")]}
    sim = simulate(rule(group, launch={"conf": {"a": "{{ a.met }}"}}))
    sim.emit("b", DAY)
    sim.expect("r", DAY, conf={"a": False})


def test_only_a_named_approver_approves(simulate):
    sim = simulate(rule({"name": "ok", "type": "approval", "approvers": ["cfo"]}))
    sim.run("r", DAY)
    assert sim.decision("r")["reason"]["message"] == "ok: needs the approval of cfo"
    assert sim.decision("r")["next_check_at"].startswith("2027-03-08")
    with pytest.raises(ExpectationFailed, match="Only cfo may approve"):
        sim.approve("r", by="intern")
    sim.approve("r")
    assert sim.decision("r")["conditions"][0]["detail"] == "approved by cfo"
    sim.expect("r", state="launched")


@on_sqlite
@pytest.mark.parametrize(
    ("rows", "dag", "conf"),
    [(5, "etl", {"size": "s"}), (50, "etl", {"size": "m"}), (500, "big", {"size": "s", "n": 500})],
)
def test_the_first_branch_that_holds_chooses_the_dag_and_adds_to_conf(simulate, rows, dag, conf):
    branches = [
        {"when": "q.value > 100", "dag": "big", "conf": {"n": "{{ q.value }}"}},
        {"when": "q.value > 10", "conf": {"size": "m"}},
    ]
    sim = simulate(rule(query(), launch={"conf": {"size": "s"}, "branches": branches}))
    sim.observe("r", "q", rows)
    sim.run("r", DAY)
    sim.expect("r", dag=dag, runs=1)
    assert sim.decision("r")["run"]["conf"] == conf


def test_shadow_decides_and_launches_nothing(simulate):
    sim = simulate(rule(shadow=True))
    sim.run("r", DAY)
    sim.expect("r", state="skipped", reason="shadow", runs=0)
    assert "It would launch etl" in sim.why("r")


@pytest.mark.parametrize(("data", "said"), [({}, "path"), ({"path": "x" * 70_000}, "Pass a reference")])
def test_a_conf_that_cannot_be_made_fails_the_decision(simulate, data, said):
    sim = simulate(rule(event("a"), launch={"conf": {"path": "{{ a.data.path }}"}}))
    sim.emit("a", DAY, data=data)
    sim.expect("r", state="failed", reason="template_error")
    assert said in sim.decision("r")["reason"]["message"]


def test_conf_sees_the_partition_in_the_rules_zone_and_the_last_success(simulate):
    conf = {
        "from": "{{ partition.start }}",
        "after": "{{ last_success.partition }}",
        "who": "{{ rule }} {{ attempt }}",
    }
    sim = simulate(rule(timezone="Asia/Shanghai", launch={"conf": conf}))
    for day, after in (("2027-02-27", None), ("2027-02-28", "2027-02-27")):
        sim.run("r", day)
        sim.expect("r", day, conf={"from": f"{day}T00:00:00+08:00", "after": after, "who": "r 1"})
        sim.finish("r", day)
