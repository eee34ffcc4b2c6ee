"""Passing over idle polls saves work, and changes nothing that a test could see."""

import random

import pytest

from dagcue.testing import ExpectationFailed, Simulation, stepped_worker
from tests.support.service import EPOCH
from tests.support.simulation import event, query, rule

DAYS = ("2027-02-01", "2027-02-02")


def random_rules(dice):
    def one(name, *more, **launch):
        tests = {
            "min": 2,
            "stable_for": dice.choice([None, "7m"]),
            "otherwise": dice.choice(["wait", "skip"]),
        }
        wait = {"every": dice.choice(["50s", "1m", "4m"]), "timeout": dice.choice(["25m", "3h"])}
        return rule(query(**tests), *more, name=name, dag=name, wait=wait, launch=launch)

    upstream = {
        "name": "up",
        "type": "dag",
        "dag": "a",
        "states": ["running"],
        "optional": dice.random() < 0.5,
    }
    return [one("a", max_running=1, retries=1), one("b", upstream), one("c", event("e"), not_while=["a"])]


def random_step(dice):
    target = {"rule": dice.choice("abc"), "partition": dice.choice(DAYS)}
    reading = dice.choice([{"value": 1}, {"value": 2}, {"value": 3}, {"unknown": True}])
    return dice.choice(
        [
            {"observe": {"rule": target["rule"], "condition": "q", **reading}},
            {"emit": {"type": "e", "partition": target["partition"]}},
            {"run": target},
            {"finish": target | {"rule": "a", "state": dice.choice(["success", "failed"])}},
        ]
    )


def story(seed):
    """Returns every decision after every wait."""
    dice, seen = random.Random(seed), []
    with Simulation(random_rules(dice), EPOCH) as sim:
        for _ in range(5):
            for step in [random_step(dice) for _ in range(8)]:
                try:
                    sim.step(step)
                except ExpectationFailed as refusal:
                    seen.append(refusal.message)
            sim.wait(f"{dice.randrange(1, 1200)}s")
            seen += [sim.decision(name, day) for name in "abc" for day in DAYS]
    return seen


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(6))
def test_decisions_are_the_same_as_when_every_poll_is_made(monkeypatch, seed):
    skipping = story(seed)
    monkeypatch.setattr(stepped_worker, "skip_idle_polls", lambda *_: False)
    assert story(seed) == skipping
    assert any(isinstance(each, dict) for each in skipping)


@pytest.mark.parametrize("reading", [{"value": 0}, {"unknown": True}])
def test_a_day_of_polls_every_second_takes_few_rounds(monkeypatch, reading):
    monkeypatch.setattr(stepped_worker, "MAX_ROUNDS", 50)
    with Simulation([rule(query(), wait={"every": "1s"})], EPOCH) as sim:
        sim.observe("r", "q", **reading)
        sim.run("r", DAYS[0])
        sim.wait("2d")
        assert sim.decision("r")["ended_at"] == "2027-03-02T12:00:00Z"
