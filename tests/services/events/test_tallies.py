"""A dry run adds up events in memory and the worker does so in SQL. The two must always agree."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest

from dagcue.core.conditions.event import MAX_LISTED_EVENTS, Matches
from dagcue.core.rules.matching import Match, match_event, tally
from dagcue.store import events, matches, rules
from tests.support.service import EPOCH

CONDITIONS = [
    {"name": "counted", "type": "event", "event": "a", "where": "data.region == 'east'"},
    {"name": "summed", "type": "event", "event": "a", "combine": "sum", "value": "data.amount"},
    {"name": "newest", "type": "event", "event": "a", "combine": "latest", "value": "data.amount"},
]


def random_event(rng):
    data = {"region": rng.choice(["east", "west"])}
    # Some events lack the amount, which gives their matches an error.
    if rng.random() < 0.85:
        data["amount"] = rng.choice([rng.randint(-50, 50), round(rng.uniform(0, 100), 2)])
    return {
        "type": "a",
        # There are few ids and few times, so that events repeat, tie, and arrive out of order.
        "id": f"{rng.randrange(150):03}",
        "time": (EPOCH - timedelta(hours=rng.randrange(4))).isoformat(),
        "partition": f"2027-02-{rng.randint(1, 10):02}",
        "data": data,
    }


@pytest.mark.parametrize("seed", range(3))
def test_tallies_in_memory_and_in_the_database_agree(dagcue, seed):
    rng = random.Random(seed)
    # The schedule keeps the events from opening decisions, which this test has no use for.
    dagcue.save(schedule={"cron": "@daily"}, conditions=CONDITIONS)
    for _ in range(4):
        dagcue.post("/v1/events", [random_event(rng) for _ in range(25)])
    dagcue.settle()

    with dagcue.rt.db.read() as tx:
        rule = rules.live(tx, "r").rule
        found = {"a key with no events": []}
        for event in events.of_types(tx, ["a"], EPOCH, 0, 1000):
            for match in match_event(rule, event):
                if isinstance(match, Match):
                    found.setdefault(match.match_key, []).append((event, match))
        reads = [Matches(key, newest) for key in found for newest in (0, 1, 3, MAX_LISTED_EVENTS)]
        in_database = matches.tallies(tx, reads)

    for read in reads:
        in_memory = tally(read, rng.sample(found[read.match_key], len(found[read.match_key])))
        # Floats that are added in another order may differ in their last digits.
        assert in_database[read].total == pytest.approx(in_memory.total)
        assert replace(in_database[read], total=0) == replace(in_memory, total=0)
    tallies = in_database.values()
    assert any(each.error for each in tallies)
    assert any(each.any_error and not each.error and each.events for each in tallies)
    assert any(each.total and not each.any_error for each in tallies)
    assert any(each.count > len(each.events) == 3 for each in tallies)
