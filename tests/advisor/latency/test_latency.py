import json
from dataclasses import replace
from datetime import timedelta

import pytest

from dagcue.advisor.doctor.bottleneck import TaskLevels
from dagcue.advisor.doctor.dagcue_reader import Launch
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.records import Pool, Run, Task, TaskInstance
from dagcue.advisor.doctor.xcoms import XComUsage, XComValue
from dagcue.advisor.latency import analysis, display, summary
from dagcue.advisor.latency.compare import compare
from dagcue.advisor.latency.remedies import remedy
from dagcue.advisor.latency.sample import Sample
from dagcue.advisor.latency.stages import Stage, time_run
from dagcue.core.errors import Malformed
from tests.advisor.doctor.builders import NOW, V2, V3, dag_details, facts, parallel_tasks

CHAIN = dag_details(Task("a", ("b",)), Task("b"))


def at(seconds):
    return None if seconds is None else NOW + timedelta(seconds=seconds)


def ran(task, scheduled, queued, started, ended, **fields):
    times = {"scheduled_at": scheduled, "queued_at": queued, "started_at": started, "ended_at": ended}
    return TaskInstance("etl", "r", task, "success", **{name: at(it) for name, it in times.items()}, **fields)


def sample(*tasks, dag=CHAIN, runs=3, release=V3, launch=None, xcom=None, **world):
    """Returns a sample of identical runs, each of which was queued at -2 s and started at 0."""
    run = Run("etl", "r", "success", queued_at=at(-2), started_at=at(0))
    if release == V2:
        run, tasks = replace(run, queued_at=None), [replace(it, scheduled_at=None) for it in tasks]
    timing = time_run(run, tasks, TaskLevels(dag.graph).upstream, launch, records_scheduled=release != V2)
    known = facts(dag, release=release, **world)
    volume = (
        XComUsage("etl", "r", 1, (XComValue("a", "return_value", *xcom),))
        if xcom
        else XComUsage("etl", "r", 0, ())
    )
    return Sample(
        airflow="default",
        version=known.version,
        details=dag,
        capacity=known.capacity,
        timings=[timing] * runs,
        xcoms={"r": volume},
    )


def per_run(taken):
    return {stage.value: it.per_run for stage, it in summary.summarise(taken).stages.items()}


def findings(taken):
    return {it.code: it for it in analysis.analyse(taken, summary.summarise(taken))}


TWO = (ran("a", 1, 3, 6, 10), ran("b", 15, 21, 28, 36))


def test_the_stages_of_a_run_add_up_to_its_whole_time():
    assert per_run(sample(*TWO, launch=Launch(at(-100), at(-5), at(-2)))) == {
        "dagcue_wait": 95,
        "dagcue_launch": 3,
        "run_queued": 2,
        "upstream_to_scheduled": 1 + 5,
        "scheduled_to_queued": 2 + 6,
        "queued_to_started": 3 + 7,
        "running": 4 + 8,
    }


def test_each_task_of_each_run_is_a_sample():
    running = summary.summarise(sample(*TWO, runs=10)).stages[Stage.RUNNING]
    assert (running.samples, running.p50, running.p95) == (20, 4, 8)
    assert [summary.percentile(range(1, 101), share) for share in (0.5, 0.95)] == [50, 95]


def test_airflow_2_gives_two_stages_as_one_and_says_what_it_does_not_record():
    taken = sample(*TWO, release=V2)
    assert per_run(taken) == {"upstream_to_queued": 14, "queued_to_started": 10, "running": 12}
    rows = display.lines(taken, summary.summarise(taken), None)
    assert [row.partition("  ")[0] for row in rows if "could not check" in row][2:] == [
        "run queued",
        "upstream ended to scheduled",
        "scheduled to queued",
    ]


def test_a_one_slot_pool_is_named_though_most_tasks_run_longer_than_the_first_waits():
    turns = [ran(f"t{n}", 0, 10 * n, 10 * n + 1, 10 * n + 10, pool="db") for n in range(3)]
    largest = findings(sample(*turns, dag=dag_details(*parallel_tasks(3, pool="db")), pools={"db": Pool(1)}))[
        "largest_stage"
    ]
    assert largest.message == (
        'The largest stage is "scheduled to queued": 20 s of a typical run\'s 32 s. '
        "Task t2, in pool db, spends the most time in it."
    )
    assert "pool db with 1 slot" in largest.fix


def test_a_wait_off_the_critical_path_is_not_the_largest_stage():
    taken = sample(ran("t0", 0, 0, 1, 100), ran("t1", 0, 80, 81, 82), dag=dag_details(*parallel_tasks(2)))
    assert per_run(taken)["scheduled_to_queued"] == 0
    assert findings(taken)["largest_stage"].details["stage"] == "running"


def test_where_the_tasks_own_work_is_largest_the_largest_overhead_is_named_too():
    found = findings(sample(ran("a", 0, 0, 30, 100), settings={"executor": "KubernetesExecutor"}))
    assert found["largest_overhead"].details["settings"] == [
        "[core] executor",
        "[kubernetes_executor] worker_pods_creation_batch_size",
        "[api] workers",
    ]


def test_a_task_waits_for_the_last_upstream_that_ended_before_it_moved():
    dag = dag_details(Task("a", ("c",), mapped=True), Task("b", ("c",)), Task("c"))
    tasks = (ran("a", 0, 0, 0, 5), ran("a", 0, 0, 0, 9), ran("b", 0, 0, 0, 50), ran("c", 10, 10, 10, 60))
    assert per_run(sample(*tasks, dag=dag))["upstream_to_scheduled"] == 1


def test_a_retry_is_not_blamed_on_the_scheduler():
    figures = per_run(sample(ran("a", 300, 301, 302, 303, tries=2)))
    assert figures["earlier_tries"] == 300
    assert "upstream_to_scheduled" not in figures


def test_a_deferred_task_gives_only_its_running_time():
    assert per_run(sample(ran("a", 500, 501, 2, 503))) == {"run_queued": 2, "running": 501}


def test_an_empty_task_and_one_from_before_a_clear_give_no_false_samples():
    assert per_run(sample(ran("a", None, None, 1, 1))) == {"run_queued": 2, "upstream_to_scheduled": 1}
    assert per_run(sample(ran("a", -99, -98, -97, -90), ran("b", 1, 1, 1, 2)))["upstream_to_scheduled"] == 1


@pytest.mark.parametrize(
    ("xcom", "tasks", "expected"),
    [
        ((500, 9.0), TWO, []),
        ((50_000_000, 0.2), TWO, ["xcom_large"]),
        ((50_000_000, 5.0), TWO, ["xcom_slow"]),
        ((50_000_000, 50.0), [ran("a", 0, 100, 101, 102)], ["xcom_large"]),
    ],
)
def test_xcom_is_blamed_only_where_moving_it_takes_a_real_share_of_the_time(xcom, tasks, expected):
    assert [code for code in findings(sample(*tasks, xcom=xcom)) if "xcom" in code] == expected


def test_xcoms_that_cannot_be_read_are_not_shown_as_none():
    taken = replace(sample(*TWO), xcoms={"r": Unread("denied")})
    assert "XCom per run: could not check" in display.lines(taken, summary.summarise(taken), None)


@pytest.mark.parametrize("has_dagcue_runs", [True, False])
def test_access_to_dagcue_is_advised_only_if_it_launched_some_of_the_runs(has_dagcue_runs):
    gap = findings(replace(sample(*TWO), has_dagcue_runs=has_dagcue_runs))["not_checked"]
    assert "dagcue launching" in gap.message
    assert ("DAGCUE_URL" in gap.fix) == has_dagcue_runs


def test_a_remedy_names_only_settings_of_the_version_at_hand():
    said = {
        release: " ".join(remedy(stage, sample(release=release)) for stage in Stage) for release in (V2, V3)
    }
    assert [("schedule_after_task_execution" in it, "[api] workers" in it) for it in said.values()] == [
        (True, False),
        (False, True),
    ]


def compared(before, after):
    return [(it.code, it.details.get("stage")) for it in compare(*map(summary.summarise, (before, after)))]


def test_a_comparison_names_the_stage_that_moved():
    slow, fast = sample(ran("a", 0, 60, 61, 70)), sample(ran("a", 0, 1, 2.3, 12))
    assert compared(slow, fast) == [("stage_faster", "scheduled_to_queued")]
    assert compared(fast, slow) == [("stage_slower", "scheduled_to_queued")]
    assert compared(fast, sample(ran("a", 0, 1.5, 2, 13))) == [("no_change", None)]
    assert compared(slow, replace(fast, timings=fast.timings[:2])) == [("not_checked", None)]


def test_the_table_shows_the_saved_figures_beside_the_new():
    slow, fast = sample(ran("a", 0, 60, 61, 70)), sample(ran("a", 0, 1, 2, 11))
    rows = display.lines(fast, summary.summarise(fast), summary.summarise(slow))
    [row] = [" ".join(row.split()) for row in rows if row.startswith("scheduled to queued")]
    assert row == "scheduled to queued 3 1.00 s 1.00 s 1.00 s 8% 60 s 60 s 60 s"


def test_airflow_2_can_be_compared_with_3():
    before, after = sample(ran("a", 0, 60, 61, 70), release=V2), sample(ran("a", 1, 2, 3, 12))
    assert compared(before, after) == [("stage_faster", "upstream_to_queued")]


SAVED = summary.dump(summary.summarise(sample(*TWO)))


@pytest.mark.parametrize(
    "text", [SAVED, "\ufeff" + SAVED.replace("\n", "\r\n"), json.dumps({"findings": [], **json.loads(SAVED)})]
)
def test_saved_figures_come_back_as_they_were(text):
    assert summary.load(text.encode()) == summary.summarise(sample(*TWO))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"findings": []}',
        SAVED[:200],
        SAVED.replace('"p50": 4.0', '"p50": "4,0"'),
        SAVED.replace('"p50": 4.0', '"p50": NaN'),
        SAVED.replace("running", "walking"),
        SAVED.replace("2027-03-01", "01/03/2027"),
        SAVED.replace('"dag": "etl"', '"dag": null'),
    ],
)
def test_a_damaged_file_is_refused(text):
    with pytest.raises(Malformed):
        summary.load(text.encode())
