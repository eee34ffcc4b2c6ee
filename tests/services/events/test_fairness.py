"""One team's costly rules, or flood of events, delay no other team, and still get all of their input."""

from datetime import timedelta

import pytest

from dagcue.services.decisions import on_input
from dagcue.services.decisions.claim import claim_checks
from dagcue.services.events import event_inputs, route, store_round, upstream_inputs
from dagcue.services.events.route import Router
from dagcue.store import backlog, due_checks
from tests.support.neighbours import BUSY, CALM, apply, on_event, send, values
from tests.support.service import on_sqlite

DAY = "2027-03-01"


@pytest.fixture
def dagcue(start):
    return start(teams=(BUSY, CALM))


@pytest.fixture
def matched(monkeypatch, clock):
    """Lists the rule of each matching of an event. One of team busy takes `cost` on the clock."""

    class Matched(list):
        cost = timedelta(0)

    names, match_event = Matched(), event_inputs.match_event

    def counting(rule, event):
        names.append(rule.name)
        clock.advance(names.cost if rule.team == "busy" else timedelta(0))
        return match_event(rule, event)

    monkeypatch.setattr(event_inputs, "match_event", counting)
    return names


def teams_behind(dagcue):
    with dagcue.rt.db.read() as tx:
        return {queue.team for queue in backlog.queues(tx)}


@pytest.mark.parametrize("event", ["a", "b"], ids=["same type", "another type"])
def test_another_team_launches_while_costly_rules_are_still_being_matched(dagcue, matched, event):
    costly = [on_event(f"busy-{n}", where=f"extract(id, '^(.)|{n}') != ''", min=99) for n in range(12)]
    apply(dagcue, [*costly, on_event("calm", "calm", event, where="id == 'wanted'")])
    dagcue.settle()
    matched.cost = timedelta(milliseconds=2)
    send(dagcue, 30)
    dagcue.emit(event, DAY, id="wanted")
    dagcue.settle(until=lambda: dagcue.standing(rule="calm") == "launched/run_queued")
    assert teams_behind(dagcue) == {"busy"}
    assert set(values(dagcue.wait("6s"), team="busy").values()) == {31 if event == "a" else 30}
    assert len(values(dagcue, team="busy")) == 12


def test_a_round_ends_when_its_time_is_up_and_matches_with_no_transaction_open(dagcue, matched, monkeypatch):
    apply(dagcue, [on_event("slow", min=99)])
    dagcue.settle()
    send(dagcue, 20)
    matched.cost, write, counts = timedelta(milliseconds=10), dagcue.rt.db.write, []
    monkeypatch.setattr(dagcue.rt.db, "write", lambda *a, **k: counts.append(len(matched)) or write(*a, **k))
    Router(dagcue.rt).route_events()
    assert counts == [len(matched)] == [2 if dagcue.rt.db.is_sqlite else 3]


def test_teams_that_are_behind_take_turns(dagcue, matched, monkeypatch):
    monkeypatch.setattr(route, "BATCH", 100)
    apply(dagcue, [on_event(f"{team}-{n}", team, min=999) for team in ("busy", "calm") for n in range(20)])
    dagcue.settle()
    send(dagcue, 100)
    router, turns = Router(dagcue.rt), []
    router.route_events()
    assert matched == []
    for _ in range(4):
        router.route_backlog()
        turns.append({name[:4] for name in matched})
        matched.clear()
    assert turns == [{"busy"}, {"calm"}, {"busy"}, {"calm"}]


def test_an_event_meets_one_of_many_rules_that_differ_by_an_equality(dagcue, matched):
    apply(dagcue, [on_event(f"t{n:02}", where=f"data.tenant == 't{n}'") for n in range(40)])
    dagcue.settle().emit("a", DAY, tenant="t7")
    dagcue.emit("a", DAY, tenant="new")
    dagcue.settle()
    assert (sorted(matched), values(dagcue)) == (["t00", "t07"], {"t07": 1})
    assert "does not satisfy data.tenant == 't0'" in dagcue.get("/v1/events")["items"][0]["why"]

    dagcue.patch("t08", conditions=on_event("t08", where="data.tenant == 'newer'")["conditions"])
    dagcue.settle().emit("a", DAY, tenant="newer")
    assert dagcue.settle().standing(rule="t08") == "launched/run_queued"


def test_a_check_waits_only_for_events_that_could_concern_it(dagcue):
    plain = {"name": "none", "team": "busy", "launch": {"dag": "etl"}}
    apply(dagcue, [on_event("same", event="a*"), on_event("other", event="b"), plain])
    dagcue.settle().emit("a", DAY)
    for rule in ("same", "other", "none"):
        dagcue.open(DAY, rule)
    with dagcue.rt.db.write() as tx:
        assert [each.rule for each in claim_checks(dagcue.rt, tx, 10)] == ["other", "none"]


def test_teams_share_a_batch_of_checks(dagcue):
    apply(dagcue, [on_event("busy"), on_event("calm", "calm")])
    dagcue.settle()
    for day in range(1, 13):
        dagcue.open(f"2027-02-{day:02}", "busy")
    dagcue.open(DAY, "calm")
    with dagcue.rt.db.write() as tx:
        assert [each.rule for each in claim_checks(dagcue.rt, tx, 10)][:3] == ["calm", "busy", "busy"]


def test_checks_that_wait_for_the_router_do_not_hide_those_behind_them(dagcue):
    apply(dagcue, [on_event("held", otherwise="skip"), on_event("free", event="b")])
    dagcue.settle().emit("a", "2027-02-01")
    for day in range(1, 11):
        dagcue.open(f"2027-02-{day:02}", "held")
    dagcue.open(DAY, "free")
    dagcue.clock.advance("1s")
    claimed = []
    for _ in range(2):
        with dagcue.rt.db.write() as tx:
            claimed += [each.rule for each in claim_checks(dagcue.rt, tx, 10)]
    assert claimed == ["free"]
    assert dagcue.wait("2s").standing("2027-02-01", "held") == "launched/run_queued"


@pytest.mark.parametrize("limit", [10, 50])
def test_one_teams_crowd_of_waiting_checks_does_not_put_off_anothers(dagcue, limit):
    apply(dagcue, [on_event("busy"), on_event("calm", "calm")])
    dagcue.settle().emit("a", DAY)
    for day in range(1, 26):
        dagcue.open(f"2027-02-{day:02}", "busy")
    dagcue.open(DAY, "calm")
    dagcue.clock.advance("1s")
    with dagcue.rt.db.write() as tx:
        assert claim_checks(dagcue.rt, tx, limit) == []
    with dagcue.rt.db.write() as tx:
        still_due = [each.rule for each in due_checks.claim(tx, 50)]
    assert "calm" in still_due
    assert still_due.count("busy") < 25


def test_held_checks_that_are_not_quite_a_crowd_leave_room_for_the_rest_of_their_team(dagcue):
    apply(dagcue, [on_event("held"), on_event("free", event="b"), on_event("calm", "calm")])
    dagcue.settle().emit("a", DAY)
    dagcue.open(DAY, "calm")
    for rule, days in (("held", 4), ("free", 10)):
        for day in range(1, days + 1):
            dagcue.open(f"2027-02-{day:02}", rule)
        dagcue.clock.advance("1s")
    for _ in range(2):
        with dagcue.rt.db.write() as tx:
            claimed = [each.rule for each in claim_checks(dagcue.rt, tx, 10)]
    assert claimed == ["free"] * 5


def test_checks_that_were_put_off_go_on_as_soon_as_the_router_catches_up(dagcue, monkeypatch):
    monkeypatch.setattr(route, "BATCH", 1)
    apply(dagcue, [on_event("held", otherwise="skip")])
    dagcue.settle().emit("a", "2027-02-01")
    for day in range(1, 26):
        dagcue.open(f"2027-02-{day:02}", "held")
    Router(dagcue.rt).route_events()
    dagcue.clock.advance("10s")
    for _ in range(2):
        with dagcue.rt.db.write() as tx:
            assert claim_checks(dagcue.rt, tx, 50) == []
    with dagcue.rt.db.write() as tx:
        assert due_checks.claim(tx, 50) == []
    assert dagcue.settle().standing("2027-02-01", "held") == "launched/run_queued"


def test_an_event_in_the_backlog_is_listed_as_not_matched_yet(dagcue, monkeypatch):
    monkeypatch.setattr(route, "BATCH", 1)
    apply(dagcue, [on_event("r")])
    dagcue.settle().emit("a", DAY)
    Router(dagcue.rt).route_events()
    assert dagcue.get("/v1/events")["items"][0]["why"] == "It has not been matched to rules yet."


def meanwhile(monkeypatch, action):
    """Does the action once, after a round has matched and before it stores anything."""
    write_or_split, actions = route.write_or_split, [action]

    def delayed(*arguments, **options):
        if actions:
            actions.pop()()
        return write_or_split(*arguments, **options)

    monkeypatch.setattr(route, "write_or_split", delayed)


@pytest.mark.parametrize("batch", [2, 500], ids=["backlog", "new"])
def test_of_two_replicas_that_match_the_same_events_one_stores_them(dagcue, start, monkeypatch, batch):
    monkeypatch.setattr(route, "BATCH", batch)
    apply(dagcue, [on_event("r", rule={"corrections": {"action": "rerun"}})])
    other = start(teams=(BUSY, CALM)).settle()
    send(dagcue, 2)
    if batch == 2:
        Router(dagcue.rt).route_events()
    meanwhile(monkeypatch, other.settle)
    [decision] = dagcue.settle().decisions()
    assert (decision["state"], decision["conditions"][0]["value"]) == ("launched", 2)
    assert not any("Correction" in str(each) for each in decision["history"])


def test_an_event_is_matched_again_if_its_rule_is_edited_meanwhile(dagcue, monkeypatch):
    apply(dagcue, [on_event("r")])
    dagcue.settle().emit("a", time="2027-03-01T20:00:00Z")
    meanwhile(monkeypatch, lambda: dagcue.patch(timezone="Asia/Shanghai"))
    assert [each["partition"] for each in dagcue.settle().decisions()] == ["2027-03-02"]


def test_an_event_counts_for_a_rule_that_is_created_while_it_is_being_matched(dagcue, monkeypatch):
    dagcue.emit("a", DAY)
    meanwhile(monkeypatch, lambda: apply(dagcue, [on_event("r")]))
    dagcue.settle().open(DAY)
    assert dagcue.settle().standing() == "launched/run_queued"


@pytest.mark.parametrize("when", ["before the backlog", "in the backlog"])
def test_a_rule_that_moves_keeps_the_events_on_their_way_to_it(dagcue, monkeypatch, when):
    monkeypatch.setattr(route, "BATCH", 1)
    apply(dagcue, [on_event("r")])
    dagcue.settle().emit("a", DAY)
    if when == "before the backlog":
        meanwhile(monkeypatch, lambda: dagcue.patch(team="calm"))
    else:
        Router(dagcue.rt).route_events()
        dagcue.patch(team="calm")
    assert (dagcue.settle().standing(), dagcue.decision()["team"]) == ("launched/run_queued", "calm")


@pytest.mark.parametrize("first_team", ["calm", "busy"], ids=["into a team that is behind", "out and back"])
def test_a_rule_that_moves_gets_no_event_twice(start, airflow, first_team):
    airflow.auto_finish = True
    dagcue = start(teams=(BUSY, CALM))
    apply(
        dagcue,
        [on_event("other", min=99), on_event("r", first_team, rule={"corrections": {"action": "rerun"}})],
    )
    dagcue.settle().close()
    without_busy = start(teams=(CALM,))
    without_busy.emit("a", DAY)
    without_busy.wait("1m").patch(team="calm")
    without_busy.wait("1h").close()
    assert len(airflow.runs()) == 1
    dagcue = start(teams=(BUSY, CALM))
    dagcue.patch(team="busy")
    assert (values(dagcue.wait("2m"))["other"], len(airflow.runs())) == (1, 1)


def test_a_rule_that_moves_during_a_round_of_the_backlog_gets_its_event_once(dagcue, monkeypatch):
    monkeypatch.setattr(route, "BATCH", 1)
    apply(dagcue, [on_event("r")])
    dagcue.settle().emit("a", DAY)
    router = Router(dagcue.rt)
    router.route_events()
    meanwhile(monkeypatch, lambda: dagcue.patch(team="calm"))
    router.route_backlog()
    with dagcue.rt.db.read() as tx:
        assert [each.only_rule for each in backlog.of_team(tx, "calm")] == ["r"]


def test_rounds_that_stop_within_a_rule_do_not_leave_ever_more_chunks(dagcue, matched):
    apply(dagcue, [on_event(f"r{n}", min=99) for n in range(10)])
    dagcue.settle()
    send(dagcue, 20)
    matched.cost, router = timedelta(milliseconds=10), Router(dagcue.rt)
    router.route_events()
    for _ in range(8):
        router.route_backlog()
    with dagcue.rt.db.read() as tx:
        assert len(backlog.of_team(tx, "busy")) == 2


def test_a_new_rule_meets_only_the_stored_events_that_pass_its_equality(dagcue, matched):
    for n in range(30):
        dagcue.emit("a", DAY, tenant=f"t{n}")
    dagcue.settle()
    apply(dagcue, [on_event(f"t{n}", where=f"data.tenant in ['t{n}', 't9']", min=99) for n in range(3)])
    assert sorted(matched) == ["t0", "t0", "t1", "t1", "t2", "t2"]
    dagcue.open(DAY, "t1")
    assert values(dagcue.settle()) == {"t1": 2}


def test_a_rule_that_raises_has_its_events_set_aside_until_it_works(dagcue, monkeypatch, logged_errors):
    def failing(rt, tx, inputs, stored):
        on_input.apply_inputs(rt, tx, inputs, stored)
        assert all(each.rule != "bad" for each in inputs)

    apply(dagcue, [on_event("bad", otherwise="skip"), on_event("good")])
    with monkeypatch.context() as patch:
        patch.setattr(store_round, "apply_inputs", failing)
        dagcue.settle().emit("a", DAY)
        dagcue.open(DAY, "bad")
        dagcue.wait("10s")
    assert [dagcue.standing(rule=each) for each in ("bad", "good")] == [
        "waiting/condition_unmet",
        "launched/run_queued",
    ]
    assert "could not be given to this rule" in dagcue.get("/v1/rules/bad")["warnings"][0]
    assert [each["kind"] for each in dagcue.get("/v1/alerts")["items"]] == ["blocked"]
    assert len(logged_errors) == 4
    logged_errors.clear()
    assert dagcue.wait("20s").standing(rule="bad") == "launched/run_queued"
    assert "could not" not in str(dagcue.get("/v1/rules/bad")["warnings"])


@on_sqlite
def test_an_upstream_outcome_that_raises_is_tried_again(dagcue, airflow, monkeypatch, logged_errors):
    airflow.auto_finish = True
    dagcue.save("up", team="calm")
    dagcue.save("down", team="busy", conditions=[{"name": "up", "type": "rule", "rule": "up"}])
    with monkeypatch.context() as patch:
        patch.setattr(upstream_inputs, "partitions_fed_by_rule", None)
        dagcue.open(DAY, "up")
        dagcue.wait("10s")
    assert (dagcue.standing(rule="up"), dagcue.standing(rule="down")) == ("succeeded/run_succeeded", None)
    assert "could not be given" in dagcue.get("/v1/rules/down")["warnings"][0]
    assert logged_errors
    logged_errors.clear()
    assert dagcue.wait("30s").standing(rule="down") == "succeeded/run_succeeded"
