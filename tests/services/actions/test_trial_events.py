"""Which events a dry run loads, and that it adds them up as the worker does."""

import pytest

from dagcue.services.actions import trial_events
from dagcue.store import events
from tests.support.service import on_sqlite

DAY = "2027-03-01"
SUM = {"name": "a", "type": "event", "event": "a", "combine": "sum", "value": "data.n", "min": 1000}


@pytest.fixture
def loaded(monkeypatch):
    """The sizes of the batches of events that have been loaded."""
    of_types, sizes = events.of_types, []

    def noting(*given):
        batch = of_types(*given)
        sizes.extend([len(batch)] if batch else [])
        return batch

    monkeypatch.setattr(events, "of_types", noting)
    monkeypatch.setattr(trial_events, "_BATCH", 2)
    return sizes


def values(dagcue, *conditions):
    rule = {"name": "r", "conditions": list(conditions), "launch": {"dag": "etl"}}
    tried = dagcue.post("/v1/dry-run", {"rule": rule, "partition": DAY})
    return [each["value"] for each in tried["conditions"]]


def send(dagcue):
    dagcue.save(conditions=[SUM])
    for hour in (3, 5, 1, 2, 4):
        dagcue.emit("a", DAY, time=f"{DAY}T0{hour}:00:00Z", n=hour)
    dagcue.settle()


def test_a_saved_condition_loads_only_the_events_that_are_not_routed_yet(dagcue, loaded):
    send(dagcue)
    loaded.clear()
    assert (values(dagcue, SUM | {"min": 2000}), loaded) == ([15], [])
    dagcue.emit("a", DAY, n=100)
    assert (values(dagcue, SUM), loaded) == ([115], [1])


@on_sqlite
def test_changed_conditions_are_matched_in_batches_and_count_each_event_once(dagcue, loaded):
    send(dagcue)
    loaded.clear()
    doubled = SUM | {"value": "2 * data.n"}
    changed = [doubled | {"name": "b"}, doubled | {"name": "c"}, SUM | {"name": "d", "combine": "latest"}]
    assert (values(dagcue, SUM, *changed), loaded) == ([15, 30, 30, 5], [2, 2, 1])


@on_sqlite
def test_a_rule_without_event_conditions_loads_none(dagcue, loaded):
    send(dagcue)
    loaded.clear()
    assert (values(dagcue), loaded) == ([], [])
