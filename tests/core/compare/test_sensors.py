"""Which sensors a rule stands for, and what a real run made of them."""

from datetime import timedelta

import pytest

from dagcue.core.airflow import DagTask, Run, Task
from dagcue.core.compare.real_runs import read_run
from dagcue.core.compare.sensors import Sensors, TaskGraph, find_sensors
from tests.core.decisions.builders import LOADED, NOW, a_rule, count, later

IMPORTED = {"labels": {"imported/dag": "etl"}}
OPERATORS = {"wait": "FileSensor", "join": "EmptyOperator", "check": "ShortCircuitOperator"}


def graph(edges, **trigger_rules):
    """Builds tasks from chains such as `wait_a>work wait_b>work`. A name's first word gives its operator."""
    after = {}
    for chain in (each.split(">") for each in edges.split()):
        for name, following in zip(chain, [*chain[1:], None], strict=True):
            after.setdefault(name, []).extend(filter(None, [following]))
    tasks = {}
    for name, downstream in after.items():
        operator = OPERATORS.get(name.partition("_")[0], "BashOperator")
        rule = trigger_rules.get(name, "all_success")
        tasks[name] = DagTask(name, operator, "Sensor" in operator, tuple(downstream), rule)
    return TaskGraph(tasks)


def minute(n):
    return None if n is None else later(minutes=n)


def tried(name, state, start=0, end=None, number=1, queued=None, index=-1):
    times = {"started_at": minute(start), "ended_at": minute(end), "queued_at": minute(queued)}
    return Task("etl", "a", name, index, state, number, **times)


def read(tasks, *tries, rule=None, state="running", start=0, end=None):
    run = Run("etl", "a", state, started_at=minute(start), ended_at=minute(end))
    return read_run(run, find_sensors(rule or a_rule(), tasks), tries, later(minutes=100))


def minutes(real):
    return real.sensor_time / timedelta(minutes=1), real.slot_time / timedelta(minutes=1)


@pytest.mark.parametrize(
    ("edges", "replaced", "others"),
    [
        ("work", "", ""),
        ("join>wait_a>wait_b>work", "wait_a wait_b", ""),
        ("wait_a>x wait_a>y wait_b>y", "wait_a", "wait_b"),
        ("wait_a>x y", "", "wait_a"),
        ("export>wait_a>publish", "", ""),
        ("wait_a>join", "wait_a", ""),
    ],
)
def test_a_rule_replaces_only_the_leading_sensors_that_all_work_waits_for(edges, replaced, others):
    found = find_sensors(a_rule(LOADED), graph(edges))
    assert (" ".join(found.names), " ".join(found.others)) == (replaced, others)


def test_only_an_imported_rule_leaves_out_the_sensor_that_has_no_condition():
    tasks, condition = graph("wait_A>work wait_b>work"), LOADED | {"name": "wait_a"}
    assert find_sensors(a_rule(condition), tasks).names == ("wait_A", "wait_b")
    assert find_sensors(a_rule(condition, **IMPORTED), tasks).names == ("wait_A",)
    assert find_sensors(a_rule(condition, LOADED, **IMPORTED), tasks).names == ("wait_A", "wait_b")


@pytest.mark.parametrize(
    ("trigger_rule", "first", "second", "outcome", "at"),
    [
        ("all_success", "success", "success", "ran", 9),
        ("all_success", "success", "deferred", "waiting", None),
        ("all_success", "failed", "running", "failed", 5),
        ("all_success", "success", "skipped", "skipped", 9),
        ("one_success", "success", "running", "ran", 5),
        ("one_success", "failed", "running", "waiting", None),
        ("all_done", "success", "failed", "ran", 9),
        ("none_failed", "skipped", "skipped", "ran", 9),
        ("none_failed_min_one_success", "skipped", "skipped", "skipped", 5),
    ],
)
def test_a_run_gets_past_its_sensors_as_its_trigger_rules_say(trigger_rule, first, second, outcome, at):
    tasks = graph("wait_a>join>work wait_b>join", join=trigger_rule)
    ended = 9 if second not in ("running", "deferred") else None
    real = read(tasks, tried("wait_a", first, 0, 5), tried("wait_b", second, 0, ended))
    assert (real.outcome, real.at) == (outcome, minute(at))


def test_a_gate_goes_by_its_own_sensor_whatever_follows_it():
    sensors = Sensors(graph("wait>work", work="all_done"), ("wait",), for_gate=True)
    run = Run("etl", "a", "running", started_at=NOW)
    assert read_run(run, sensors, [tried("wait", "failed", 0, 5)], NOW).outcome == "failed"
    ended = Run("etl", "a", "failed", started_at=NOW, ended_at=NOW)
    for tries in ([], [tried("wait", "upstream_failed", 5, 5, number=0)]):
        assert read_run(ended, sensors, tries, NOW).outcome == "not_reached"


@pytest.mark.parametrize(
    ("tries", "expected"),
    [
        pytest.param([tried("wait", "success", 0, 30, queued=0)], (30, 30), id="poke"),
        pytest.param([tried("wait", "success", 29, 30, queued=29)], (30, 1), id="reschedule"),
        pytest.param([tried("wait", "success", 0, 30, queued=28)], (30, 2), id="deferred"),
        pytest.param(
            [tried("wait", "failed", 0, 10), tried("wait", "success", 15, 30, 2)], (30, 25), id="retry"
        ),
        pytest.param([tried("wait", "success", 0, n, index=n) for n in (2, 3)], (5, 5), id="mapped"),
        pytest.param([tried("wait", "up_for_reschedule", 89, 90)], (100, 1), id="unfinished"),
    ],
)
def test_sensor_time_counts_every_try_and_slot_time_only_what_is_certain(tries, expected):
    assert minutes(read(graph("wait>work"), *tries)) == expected


def test_a_sensor_behind_another_waits_only_from_the_end_of_that_one():
    tries = tried("wait_a", "success", 0, 10), tried("wait_b", "success", 24, 25)
    assert minutes(read(graph("wait_a>wait_b>work"), *tries)) == (25, 11)


def test_a_cleared_run_counts_as_it_first_went():
    tries = tried("wait", "failed", 0, 10), tried("wait", "success", 60, 61, 2)
    real = read(graph("wait>work"), *tries, start=60)
    assert (real.outcome, real.at, real.cleared, minutes(real)) == ("failed", minute(10), True, (10, 10))
    real = read(
        graph("work"), tried("work", "success", 1, 2), tried("work", "running", 61, None, 2), start=60
    )
    assert (real.outcome, real.at, real.cleared) == ("ran", minute(1), True)


def test_a_run_without_sensors_is_launched_at_its_start_and_one_that_ends_unserved_has_failed():
    assert read(graph("work")).at == NOW
    assert read(graph("work"), state="queued", start=None).outcome == "waiting"
    assert (
        read(graph("wait>work"), tried("wait", None, None, number=0), state="failed", end=7).outcome
        == "failed"
    )


def test_a_short_circuit_stands_for_a_guard():
    rule, tasks = a_rule(count(otherwise="skip")), graph("check>work")
    check = tried("check", "success", 0, 1)
    assert read(tasks, check, tried("work", "skipped", 1, 1, 0), rule=rule).outcome == "skipped"
    assert read(tasks, check, tried("work", "running", 1), rule=rule).outcome == "ran"
    assert find_sensors(a_rule(), tasks).names == ()
