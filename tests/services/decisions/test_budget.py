"""However many costly expressions a rule has, one check or one event takes a bounded number of steps."""

import pytest

from dagcue.core.expressions import values
from tests.support.service import on_sqlite

pytestmark = on_sqlite


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(values, "MAX_SHARED_STEPS", 1000)


def conditions(count, **fields):
    return [
        {"name": f"c{n}", "type": "event", "event": "a", "where": f"data.items != [{n}]", **fields}
        for n in range(count)
    ]


def test_the_conditions_of_one_rule_share_a_budget_for_each_event(dagcue):
    dagcue.save("few", conditions=conditions(2))
    dagcue.save("many", conditions=conditions(3))
    dagcue.emit("a", "2027-03-01", items=list(range(400)))
    assert dagcue.settle().standing(rule="few") == "launched/run_queued"
    assert dagcue.message(rule="many").startswith("c2: no a event")
    assert "the rule takes more than 1,000 steps in all" in str(
        dagcue.get("/v1/events")["items"][0]["ignored"]
    )


def test_a_check_that_reads_too_many_parts_is_unknown(dagcue):
    dagcue.save(conditions=conditions(3, each="hour"))
    dagcue.open("2027-03-01")
    verdicts = [each["verdict"] for each in dagcue.settle().decision()["conditions"]]
    assert verdicts == ["unmet", "unmet", "unknown"]
    assert "steps in all" in dagcue.decision()["conditions"][2]["detail"]
