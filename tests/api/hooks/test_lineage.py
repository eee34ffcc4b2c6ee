"""OpenLineage: datasets, counts and nominal times."""

import pytest
import sqlalchemy as sa

from dagcue.store.hook_memos import hook_memos
from tests.api.hooks.senders import Sent, dataset, openlineage
from tests.support.service import on_sqlite


def rows_by_dataset(hooked, kind):
    events = [each for each in hooked.events() if each["type"] == f"lineage.{kind}"]
    return {each["data"]["name"]: (each["data"]["row_count"], each["partition"]) for each in events}


@on_sqlite
def test_a_count_that_was_not_reported_is_not_zero(hooked):
    hooked.duplicates(openlineage(outputs=[dataset("a", 0), dataset("b", None)]), openlineage("FAIL", []))
    assert rows_by_dataset(hooked, "COMPLETE") == {"a": (0, "2027-02-27"), "b": (None, "2027-02-27")}
    assert rows_by_dataset(hooked, "FAIL") == {None: (None, "2027-02-27")}


def test_complete_has_what_the_runs_earlier_events_said(hooked):
    complete = openlineage(outputs=[dataset("b", 7)], nominal=())
    hooked.duplicates(
        openlineage("START", [dataset("a", None), dataset("b", None)]),
        openlineage("START", [dataset("another run's")], run="r-2"),
        openlineage("RUNNING", [dataset("a", 5), dataset("b", 1)], nominal=()),
    )
    assert hooked.duplicates(complete, complete) == [False, False, True, True]
    assert rows_by_dataset(hooked, "COMPLETE") == {"a": (5, "2027-02-27"), "b": (7, "2027-02-27")}


def test_a_run_is_forgotten_after_a_week(hooked):
    hooked.duplicates(openlineage("START"))
    hooked.api.clock.advance("8d")
    hooked.duplicates(openlineage(outputs=[], nominal=()), openlineage("START", run="r-2"))
    assert rows_by_dataset(hooked, "COMPLETE") == {None: (None, None)}
    with hooked.api.rt.db.read() as tx:
        assert tx.execute(sa.select(hook_memos.c.key)).scalars().all() == ["r-2"]


@on_sqlite
@pytest.mark.parametrize(
    ("zone", "grain", "nominal", "partition"),
    [
        ("America/New_York", "day", ("2027-02-27T00:00:00+00:00", "2027-02-28T00:00:00+00:00"), "2027-02-27"),
        ("Asia/Shanghai", "day", ("2027-02-26T16:00:00Z", "2027-02-27T16:00:00Z"), "2027-02-27"),
        ("UTC", "day", ("2027-02-27T00:00:00+08:00", "2027-02-28T00:00:00+08:00"), "2027-02-27"),
        ("America/Sao_Paulo", "month", ("2027-02-01T00:00:00Z", "2027-03-01T00:00:00Z"), "2027-02"),
        ("UTC", "hour", ("2027-02-27T00:00:00Z", "2027-02-27T01:00:00Z"), "2027-02-27T00:00:00Z"),
        ("UTC", "day", ("2027-02-27T02:00:00.000Z",), "2027-02-27"),
        ("UTC", "day", (), "2027-02-28"),
    ],
)
def test_the_nominal_time_names_the_partition(hooked, zone, grain, nominal, partition):
    conditions = [{"name": "written", "type": "event", "event": "lineage.COMPLETE"}]
    hooked.api.save(timezone=zone, partition={"grain": grain, "offset": -1}, conditions=conditions)
    hooked.duplicates(openlineage(nominal=nominal))
    assert hooked.api.settle().decision()["partition"] == partition


@on_sqlite
def test_facets_that_are_dropped_may_hold_what_could_not_be_stored(hooked):
    sent, plan = openlineage(), {"mean": float("nan"), "sql": "\0"}
    for _ in range(100):
        plan = {"child": plan}
    sent.body["run"]["facets"]["spark.logicalPlan"] = plan
    assert hooked.stored(sent)["data"]["row_count"] == 1500


@on_sqlite
def test_a_description_of_a_job_or_a_dataset_is_no_event(hooked):
    for body in ({"job": {"name": "j"}, "outputs": [dataset()]}, {"dataset": dataset()}):
        assert hooked.send(Sent("openlineage", body)).ok(200) == {"items": []}
