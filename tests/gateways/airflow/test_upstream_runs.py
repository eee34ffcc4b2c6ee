"""Which runs answer a read, and the one state that the instances of a mapped task give."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from dagcue.core.airflow import Run, Task
from dagcue.core.conditions.dag import Dag
from dagcue.core.time.timeline import Timeline
from dagcue.gateways.airflow.upstream_runs import UpstreamReader


@pytest.mark.parametrize(
    ("states", "combined"),
    [
        (["success", "success", "removed"], "success"),
        (["success", "skipped", "removed"], "success"),
        (["failed", "removed"], "failed"),
        (["removed"], "absent"),
        (["success", "up_for_reschedule"], "up_for_reschedule"),
        (["success", None], "none"),
    ],
)
def test_a_removed_instance_does_not_count(states, combined):
    tasks = [Task("d", "r", "t", index, state, 1) for index, state in enumerate(states)]
    client = SimpleNamespace(tasks=lambda *_: tasks)
    reader = UpstreamReader(SimpleNamespace(client=client, settings=SimpleNamespace(name="a"), calls=None))
    [run] = reader.of_task([Run("d", "r", "running", datetime(2027, 3, 1, tzinfo=UTC))], "t")
    assert run.state == combined


@pytest.mark.parametrize(
    ("year_start", "grain", "found"), [(4, "quarter", 1), (1, "quarter", 0), (1, "day", 0)]
)
def test_a_run_whose_key_is_a_fiscal_quarter_reaches_the_rule_that_reads_it_so(year_start, grain, found):
    run = Run("d", "r", "failed", run_after=datetime(2027, 7, 2, tzinfo=UTC), partition_key="2027-Q1")
    client = SimpleNamespace(runs_between=lambda *_: [run])
    calls = SimpleNamespace(submit=lambda _purpose, _dag, call: SimpleNamespace(result=call))
    reader = UpstreamReader(SimpleNamespace(client=client, settings=SimpleNamespace(name="a"), calls=calls))
    timeline = Timeline(UTC, grain, year_start=year_start)
    context = SimpleNamespace(timeline=timeline, partition=timeline.parse("2027-05-01"), scope={})
    condition = Dag(name="up", dag="d", states=("failed",))
    [answer] = reader.read([condition.ask(context)])
    assert condition.observe(answer, context).value == found
