"""A `rule` condition joins on the keys that both rules have, and rolls up over the others."""

from unittest.mock import Mock

import pytest

from dagcue.store import member_decisions
from tests.services.members.tenants import (
    DAY,
    LOADED,
    NIGHTLY,
    TENANTS,
    TICK,
    finish,
    for_each,
    latest,
    states,
)
from tests.support.service import on_sqlite

UP = {"name": "up", "type": "rule", "rule": "r"}
LISTS = {"conf": {"with": "{{ up.members }}", "without": "{{ up.missing }}"}}


@pytest.fixture
def roll_up(dagcue):
    """Saves the tenants' rule and a roll-up of it, and lets the tick come."""

    def build(corrections="alert", **settings):
        dagcue.save(**NIGHTLY, for_each=for_each())
        dagcue.save("all", conditions=[UP | settings], launch=LISTS, corrections={"action": corrections})
        return dagcue.jump(TICK)

    return build


def test_a_roll_up_needs_every_member_and_names_those_that_it_lacks(roll_up, airflow):
    dagcue = finish(roll_up(), airflow, "bolt")
    assert dagcue.message(rule="all") == (
        f"up: 1 of 3 members of r succeeded for {DAY}, needs all; lacks acme (launched), cato (launched)"
    )
    done = finish(dagcue, airflow, "acme", "cato").decision(rule="all")
    assert (done["conditions"][0]["value"], done["run"]["conf"]) == (
        3,
        {"with": list(TENANTS), "without": []},
    )
    assert dagcue.get("/v1/alerts")["items"] == []


@on_sqlite
@pytest.mark.parametrize(
    ("counted", "state"), [(["succeeded"], "waiting"), (["succeeded", "cancelled"], "launched")]
)
def test_only_the_given_states_count(roll_up, airflow, counted, state):
    dagcue = finish(roll_up(states=counted), airflow, "acme", "bolt")
    dagcue.act(latest(dagcue)["cato"], "cancel").ok()
    assert dagcue.settle().decision(rule="all")["state"] == state


@on_sqlite
@pytest.mark.parametrize(("corrections", "attempts"), [("alert", 1), ("rerun", 2)])
def test_a_straggler_gets_its_grace_and_is_then_a_correction_only_for_rerun(
    roll_up, airflow, corrections, attempts
):
    dagcue = finish(roll_up(corrections, at_least="60%", grace="30m"), airflow, "acme")
    finish(dagcue.jump("20m"), airflow, "bolt")
    assert "which is enough; waiting up to 30m for cato (launched)" in dagcue.jump("29m").message(rule="all")
    first = dagcue.jump("1m").decision(rule="all")
    assert first["run"]["conf"] == {"with": ["acme", "bolt"], "without": ["cato"]}

    airflow.set_state("etl", first["run"]["run_id"], "success")
    assert finish(dagcue, airflow, "cato").decision(rule="all")["attempt"] == attempts
    assert dagcue.get("/v1/alerts")["items"] == []


def test_a_roll_up_reads_every_member_only_once_its_grace_is_over(roll_up, airflow, monkeypatch):
    read_all = Mock(wraps=member_decisions.attempts_by_member)
    monkeypatch.setattr(member_decisions, "attempts_by_member", read_all)
    dagcue = finish(roll_up(at_least=1, grace="30m"), airflow, "acme")
    finish(dagcue.jump("20m"), airflow, "bolt").jump("9m")
    assert (dagcue.decision(rule="all")["state"], read_all.call_count) == ("waiting", 0)
    conf = dagcue.jump("1m").decision(rule="all")["run"]["conf"]
    assert (conf, read_all.call_count) == ({"with": ["acme", "bolt"], "without": ["cato"]}, 1)


@on_sqlite
def test_the_grace_ends_as_soon_as_no_member_is_open(roll_up, airflow):
    dagcue = finish(roll_up(at_least=2, grace="30m"), airflow, "acme", "bolt")
    assert dagcue.decision(rule="all")["state"] == "waiting"
    assert finish(dagcue, airflow, "cato", state="failed").decision(rule="all")["run"]["conf"]["without"] == [
        "cato"
    ]


@on_sqlite
def test_a_second_success_of_a_member_that_counted_is_a_correction(roll_up, airflow):
    dagcue = finish(roll_up(), airflow, *TENANTS)
    dagcue.act(latest(dagcue)["bolt"], "retry").ok()
    [alert] = finish(dagcue, airflow, "bolt").get("/v1/alerts")["items"]
    assert f"the success of rule r for {DAY} of bolt" in alert["message"]


@on_sqlite
def test_a_roll_up_that_goes_on_at_its_time_out_lists_all_that_it_lacks(dagcue):
    many = [f"t{number}" for number in range(9)]
    dagcue.save(**NIGHTLY, for_each=for_each(*many), conditions=[LOADED])
    dagcue.save(
        "all", **NIGHTLY, conditions=[UP], launch=LISTS, wait={"timeout": "1h", "on_timeout": "launch"}
    )
    assert dagcue.jump(TICK).message(rule="all").endswith("t4 (waiting) and 4 more")
    assert dagcue.jump("1h").decision(rule="all")["run"]["conf"]["without"] == many


@on_sqlite
def test_a_partition_that_has_not_opened_is_not_everyone_being_done(dagcue):
    dagcue.save(**NIGHTLY, for_each=for_each())
    dagcue.save("all", conditions=[UP | {"at_least": "0%"}])
    dagcue.open(DAY, "all")
    assert dagcue.settle().message(rule="all") == f"up: r has not opened {DAY} yet"
    assert dagcue.jump(TICK).decision(rule="all")["state"] == "launched"


@on_sqlite
def test_members_join_on_their_shared_key(dagcue, airflow):
    dagcue.save(**NIGHTLY, for_each=for_each())
    dagcue.save("listed", for_each=for_each(), conditions=[UP])
    dagcue.save("unlisted", for_each={"keys": ["tenant"]}, conditions=[UP])
    finish(dagcue.jump(TICK), airflow, "bolt")
    assert states(dagcue, "listed") == {"acme": "waiting", "bolt": "launched", "cato": "waiting"}
    assert states(dagcue, "unlisted") == {"bolt": "launched"}


@on_sqlite
def test_an_upstream_without_members_holds_every_member(dagcue, airflow):
    dagcue.save(**NIGHTLY)
    dagcue.save("each", **NIGHTLY, for_each=for_each(), conditions=[UP])
    assert set(states(dagcue.jump(TICK), "each").values()) == {"waiting"}
    airflow.set_state("etl", dagcue.decision()["run"]["run_id"], "success")
    assert set(states(dagcue.jump("5s"), "each").values()) == {"launched"}
    assert dagcue.get("/v1/alerts")["items"] == []


@pytest.mark.parametrize("keys", [("region", "store"), ("store", "region")])
def test_stores_roll_up_into_their_own_region_whatever_its_name_holds(dagcue, airflow, keys):
    regions = ["e*", "e%", "e_", "east", "EAST", "e/[a]"]
    stores = [{"region": region, "store": store} for region in regions for store in "12"]
    dagcue.save(**NIGHTLY, for_each=for_each(*stores, keys=keys))
    dagcue.save("regions", for_each=for_each(*regions, keys=["region"]), conditions=[UP])
    for each in dagcue.jump(TICK).decisions():
        if each["member"]["region"] != "east" or each["member"]["store"] == "1":
            airflow.set_state("etl", each["run"]["run_id"], "success")
    found = latest(dagcue.jump("5s"), "regions")
    values = {region: (each["conditions"][0]["value"], each["state"]) for region, each in found.items()}
    assert values == dict.fromkeys(regions, (2, "launched")) | {"east": (1, "waiting")}


@on_sqlite
def test_a_member_counts_for_a_day_once_all_its_hours_are_done(dagcue, airflow):
    hourly = {"schedule": {"cron": "0 13,14 * * *"}, "partition": {"grain": "hour"}}
    dagcue.save(**hourly, for_each=for_each("acme", "bolt"))
    dagcue.save("all", conditions=[UP])
    finish(dagcue.jump("1h"), airflow, "acme", "bolt", partition="2027-03-01T13:00:00Z")
    assert "has not opened 2027-03-01T14" in dagcue.message(rule="all")
    finish(dagcue.jump("1h"), airflow, "acme", partition="2027-03-01T14:00:00Z")
    assert dagcue.message(rule="all").endswith("needs all; lacks bolt (launched)")
    finish(dagcue, airflow, "bolt", partition="2027-03-01T14:00:00Z")
    assert dagcue.decision(rule="all")["state"] == "launched"


@on_sqlite
@pytest.mark.parametrize(
    ("upstream", "settings", "field", "words"),
    [
        (None, {"at_least": 2}, "at_least", "has no key that this rule lacks"),
        ({"keys": ["tenant"]}, {"at_least": "95%"}, "at_least", "no list of members"),
        (for_each(), {"at_least": "101%"}, "at_least", "from 0% to 100%"),
        (for_each(), {"grace": "1m"}, "grace", "Without at_least"),
        (for_each(), {"states": ["waiting"]}, "states.0", "is not one of"),
    ],
)
def test_settings_that_cannot_apply_are_refused(dagcue, upstream, settings, field, words):
    dagcue.save(for_each=upstream, conditions=[LOADED])
    rule = {"conditions": [UP | settings], "launch": {"dag": "etl"}}
    assert words in dagcue.send("PUT", "/v1/rules/all", rule).errors[f"conditions.0.{field}"]


@on_sqlite
def test_a_member_that_joins_or_leaves_within_a_day_needs_only_its_own_hours(dagcue, airflow):
    hourly = {"schedule": {"cron": "0 13,14 * * *"}, "partition": {"grain": "hour"}}
    dagcue.save(**hourly, for_each=for_each("acme", "bolt"))
    dagcue.save("daily", for_each=for_each(*TENANTS, "dora"), conditions=[UP])
    finish(dagcue.jump("1h"), airflow, "acme", "bolt", partition="2027-03-01T13:00:00Z")
    assert set(states(dagcue, "daily").values()) == {"waiting"}
    dagcue.patch(for_each=for_each("acme", "cato"))
    finish(dagcue.jump("1h"), airflow, "cato", partition="2027-03-01T14:00:00Z")
    expected = {"acme": "waiting", "bolt": "launched", "cato": "launched", "dora": "waiting"}
    assert states(dagcue, "daily") == expected


@on_sqlite
def test_a_join_says_when_the_upstreams_list_lacks_its_member(dagcue):
    dagcue.save(**NIGHTLY, for_each=for_each("acme"))
    dagcue.save("each", **NIGHTLY, for_each=for_each("bolt"), conditions=[UP])
    assert dagcue.jump(TICK).message(rule="each").endswith(f"{DAY} of bolt (not on its list)")


@on_sqlite
def test_the_members_so_far_are_not_quietly_taken_for_all_of_them(dagcue, airflow):
    dagcue.save(for_each={"keys": ["tenant"]}, conditions=[LOADED])
    assert "Give a number as at_least" in " ".join(dagcue.save("all", conditions=[UP])["warnings"])
    saved = dagcue.save("most", conditions=[UP | {"at_least": "{{ '50%' }}"}])
    assert "at_least" not in " ".join(saved["warnings"])
    dagcue.emit("loaded", DAY, tenant="acme")
    assert "no list of members" in finish(dagcue, airflow, "acme").message(rule="most")
    assert dagcue.decision(rule="most")["run"] is None
