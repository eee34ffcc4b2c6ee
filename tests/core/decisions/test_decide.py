"""What `decide` makes of a waiting decision. The expected values come from docs/rules.md."""

from datetime import timedelta

import pytest

from dagcue.core.decisions.decide import next_poll
from tests.core.decisions.builders import (
    DAY,
    DOWN,
    LOADED,
    NOW,
    World,
    a_rule,
    check,
    count,
    later,
    standing,
    waiting,
)

READY = "ready/launching"
UNMET = "waiting/condition_unmet"
UNKNOWN = "waiting/condition_unknown"
SKIPPED = "skipped/condition_unmet"
FAILED = "failed/condition_failed"
EXPIRED = "expired/timeout"

WAIT_A, WAIT_B = count("a"), count("b")
SKIP_A, SKIP_B = count("a", otherwise="skip"), count("b", otherwise="skip")
FAIL_A, FAIL_B = count("a", otherwise="fail"), count("b", otherwise="fail")
OPTIONAL_A = count("a", optional=True)


@pytest.mark.parametrize(
    ("conditions", "rows", "expected"),
    [
        pytest.param([], {}, READY, id="no condition means ready"),
        pytest.param([WAIT_A], {"a": 10}, READY, id="min is inclusive"),
        pytest.param([WAIT_A], {"a": 9}, UNMET, id="an unmet condition waits"),
        pytest.param([WAIT_A, WAIT_B], {"a": 10, "b": 9}, UNMET, id="every condition must be met"),
        pytest.param([WAIT_A], {"a": DOWN}, UNKNOWN, id="a source that is down is unknown"),
        pytest.param([WAIT_A, WAIT_B], {"a": 9, "b": DOWN}, UNKNOWN, id="unknown is reported before unmet"),
        pytest.param([OPTIONAL_A], {"a": 9}, READY, id="an optional unmet condition does not block"),
        pytest.param([OPTIONAL_A], {"a": DOWN}, READY, id="an optional unknown condition does not block"),
        pytest.param([SKIP_A], {"a": 10}, READY, id="a met guard lets it go"),
        pytest.param([SKIP_A], {"a": 9}, SKIPPED, id="an unmet skip guard skips"),
        pytest.param([FAIL_A], {"a": 9}, FAILED, id="an unmet fail guard fails"),
        pytest.param([SKIP_A], {"a": DOWN}, UNKNOWN, id="an unknown guard is not false"),
        pytest.param([SKIP_A, WAIT_B], {"a": 9, "b": 9}, UNMET, id="waits come before guards"),
        pytest.param([SKIP_A, FAIL_B], {"a": 9, "b": 9}, SKIPPED, id="the first unmet guard decides"),
        pytest.param([SKIP_A, FAIL_B], {"a": 10, "b": 9}, FAILED, id="a met guard passes to the next"),
        pytest.param([SKIP_A, FAIL_B], {"a": DOWN, "b": 9}, UNKNOWN, id="an earlier unknown guard waits"),
        pytest.param([SKIP_A, FAIL_B], {"a": 9, "b": DOWN}, SKIPPED, id="a later unknown guard is ignored"),
        pytest.param([SKIP_A | {"stable_for": "5m"}], {"a": 9}, UNMET, id="a settling guard waits"),
    ],
)
def test_the_outcome_of_a_check(conditions, rows, expected):
    assert standing(check(a_rule(*conditions), World(rows))) == expected


@pytest.mark.parametrize(
    ("events", "rows", "asked"),
    [
        pytest.param(0, 10, [["events"]], id="no source is read while an event is missing"),
        pytest.param(1, 9, [["events"], ["b", "c"]], id="no guard is read while a wait is unmet"),
        pytest.param(1, 10, [["events"], ["b", "c"], ["a"]], id="guards are read last"),
    ],
)
def test_reads_are_asked_for_in_batches_and_cheapest_first(events, rows, asked):
    world = World({"a": 10, "b": rows, "c": 10}, events)
    check(a_rule(SKIP_A, WAIT_B, count("c"), LOADED), world)
    assert world.asked == asked


def test_equal_reads_are_asked_for_once():
    world = World({"a": 10})
    check(a_rule(WAIT_A, WAIT_A | {"name": "again", "min": 5}), world)
    assert world.asked == [["a"]]


def test_a_condition_that_was_not_read_is_pending():
    decision = check(a_rule(WAIT_A, LOADED), World())
    assert [each.verdict for each in decision.evidence] == ["pending", "unmet"]


def test_the_message_gives_the_value_seen_and_the_value_wanted():
    assert check(a_rule(WAIT_A), World({"a": 7})).message == "a: 7, needs at least 10"


@pytest.mark.parametrize(
    ("on_timeout", "conditions", "rows", "expected", "missing"),
    [
        pytest.param("expire", [WAIT_A], {"a": 9}, EXPIRED, (), id="an unmet condition expires"),
        pytest.param("expire", [WAIT_A], {"a": 10}, READY, (), id="the last read can still launch"),
        pytest.param("expire", [SKIP_A], {"a": DOWN}, EXPIRED, (), id="an unknown guard expires"),
        pytest.param("expire", [SKIP_A], {"a": 9}, SKIPPED, (), id="an unmet guard still skips"),
        pytest.param("launch", [WAIT_A, WAIT_B], {"a": 10, "b": 9}, READY, ("b",), id="launch waives unmet"),
        pytest.param("launch", [WAIT_A, WAIT_B], {"a": DOWN, "b": 9}, EXPIRED, (), id="unknown expires"),
        pytest.param("launch", [WAIT_A, FAIL_B], {"a": 9, "b": 9}, FAILED, ("a",), id="guards still apply"),
        pytest.param("launch", [WAIT_A, FAIL_B], {"a": 9, "b": DOWN}, EXPIRED, (), id="so does such a guard"),
    ],
)
def test_the_outcome_at_the_time_out(on_timeout, conditions, rows, expected, missing):
    decision = check(a_rule(*conditions, wait={"on_timeout": on_timeout}), World(rows), now=later(hours=24))
    assert (standing(decision), decision.missing) == (expected, missing)


def test_conf_can_see_what_was_waived():
    rule = a_rule(LOADED, wait={"on_timeout": "launch"}, launch={"conf": {"without": "{{ missing }}"}})
    assert check(rule, World(), now=later(hours=24)).run.conf == {"without": ["loaded"]}


def test_forcing_waives_waits_and_guards_and_uses_the_values_last_read():
    rule = a_rule(WAIT_A, FAIL_B, launch={"conf": {"rows": "{{ a.value }}"}})
    checked = check(rule, World({"a": 7}))
    world = World()
    forced = check(rule, world, checked.but(forced=True))
    assert (standing(forced), forced.missing, forced.run.conf) == (READY, ("a", "b"), {"rows": 7})
    assert world.asked == []


@pytest.mark.parametrize("now", [NOW, later(days=30)], ids=["in time", "past the time-out"])
def test_a_paused_rule_reads_nothing_and_neither_launches_nor_expires(now):
    world = World({"a": 10})
    decision = check(a_rule(WAIT_A), world, now=now, paused=True)
    assert (standing(decision), decision.due_at, world.asked) == ("waiting/rule_paused", None, [])


def test_a_forced_decision_of_a_paused_rule_becomes_ready_for_admission_to_hold():
    rule = a_rule(WAIT_A)
    assert standing(check(rule, World(), waiting(rule, forced=True), paused=True)) == READY


@pytest.mark.parametrize("forced", [False, True], ids=["not forced", "forced"])
def test_a_lost_grant_fails_the_decision_without_a_read(forced):
    rule, world = a_rule(WAIT_A), World({"a": 10})
    decision = check(rule, world, waiting(rule, forced=forced), grant_error="No grant.")
    assert (standing(decision), decision.message, world.asked) == ("failed/not_allowed", "No grant.", [])


@pytest.mark.parametrize(
    ("rows", "forced", "expected"),
    [
        pytest.param(10, False, "skipped/shadow", id="it skips in place of launching"),
        pytest.param(9, False, UNMET, id="it waits as usual"),
        pytest.param(9, True, "skipped/shadow", id="forcing does not launch it"),
    ],
)
def test_a_rule_in_shadow_plans_no_run(rows, forced, expected):
    rule = a_rule(WAIT_A, shadow=True)
    decision = check(rule, World({"a": rows}), waiting(rule, forced=forced))
    assert (standing(decision), decision.run) == (expected, None)


@pytest.mark.parametrize(
    "launch",
    [
        pytest.param({"conf": {"share": "{{ a.value / 0 }}"}}, id="in conf"),
        pytest.param({"branches": [{"when": "a.value / 0 > 1", "dag": "other"}]}, id="in a branch"),
        pytest.param({"conf": {"one": "x" * 40_000, "two": "x" * 40_000}}, id="a conf over 64 KiB"),
    ],
)
def test_a_template_error_fails_the_decision(launch):
    assert standing(check(a_rule(WAIT_A, launch=launch), World({"a": 10}))) == "failed/template_error"


@pytest.mark.parametrize(
    ("rows", "dag", "conf"),
    [
        pytest.param(10, "etl", {"day": DAY, "size": "small"}, id="no branch holds"),
        pytest.param(100, "etl", {"day": DAY, "size": "medium"}, id="a branch adds to conf"),
        pytest.param(1000, "big", {"day": DAY, "size": "small"}, id="only the first that holds applies"),
    ],
)
def test_branches_choose_the_dag_and_conf(rows, dag, conf):
    branches = [
        {"when": "a.value >= 1000", "dag": "big"},
        {"when": "a.value >= 100", "conf": {"size": "medium"}},
    ]
    launch = {"conf": {"day": "{{ partition.key }}", "size": "small"}, "branches": branches}
    run = check(a_rule(WAIT_A, launch=launch), World({"a": rows})).run
    assert (run.dag, run.conf) == (dag, conf)


def test_a_ready_decision_is_due_at_once_and_has_its_run_id_and_business_date():
    decision = check(a_rule(timezone="Asia/Shanghai"), World())
    assert (decision.due_at, decision.run.run_id) == (NOW, f"dagcue__r__{DAY}__1")
    assert decision.run.logical_date == NOW.replace(hour=0)


@pytest.mark.parametrize(
    ("conditions", "wait", "due_at"),
    [
        pytest.param([WAIT_A], {}, later(minutes=1), id="a source is polled every minute"),
        pytest.param([WAIT_A], {"every": "10m"}, later(minutes=10), id="or as wait.every says"),
        pytest.param([WAIT_A], {"every": "10m", "timeout": "4m"}, later(minutes=4), id="or at the time-out"),
        pytest.param([WAIT_A | {"stable_for": "20s"}], {}, later(seconds=20), id="or when it has settled"),
        pytest.param([WAIT_A, LOADED], {}, later(hours=24), id="an event is not polled for"),
    ],
)
def test_when_a_waiting_decision_is_next_checked(conditions, wait, due_at):
    assert check(a_rule(*conditions, wait=wait), World({"a": 9})).due_at == due_at


@pytest.mark.parametrize(
    ("every", "seconds"),
    [
        pytest.param("1m", [60, 120, 240, 300, 300, 300], id="up to five minutes"),
        pytest.param("4s", [4, 8, 16, 32, 64, 64], id="up to 16 times wait.every"),
        pytest.param("10m", [600] * 6, id="never below wait.every"),
    ],
)
def test_the_pause_doubles_while_a_source_is_unknown_and_resets_once_it_answers(every, seconds):
    rule, decision, pauses = a_rule(WAIT_A, wait={"every": every}), None, []
    for rows in [DOWN] * 6 + [9]:
        decision = check(rule, World({"a": rows}), decision)
        pauses.append((decision.due_at - NOW).total_seconds())
    assert pauses == [*seconds, seconds[0]]


def test_decisions_checked_moments_apart_are_next_polled_together():
    polls = {next_poll(timedelta(minutes=1), 0, later(seconds=offset)) for offset in (-5, 0, 5)}
    assert polls == {later(minutes=1)}


def test_the_history_grows_when_a_verdict_changes_but_not_when_only_a_value_does():
    rule = a_rule(WAIT_A, WAIT_B)
    first = check(rule, World({"a": 1, "b": 1}))
    assert check(rule, World({"a": 2, "b": 1}), first).history == first.history
    assert len(check(rule, World({"a": 10, "b": 1}), first).history) == len(first.history) + 1
