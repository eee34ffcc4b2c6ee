from dataclasses import replace

import pytest

from dagcue.advisor.doctor.bottleneck import TaskLevels, first_limit
from dagcue.advisor.doctor.overview import overview
from dagcue.advisor.doctor.probe import Listing, Unread
from dagcue.advisor.doctor.records import Pool, Run, Task
from dagcue.advisor.doctor.task_limits import PER_DAG, PER_RUN, find_in_source
from tests.advisor.doctor.builders import (
    HEALTHY,
    V2,
    V3,
    ago,
    codes,
    dag_details,
    facts,
    found,
    instance,
    only,
    parallel_tasks,
)

CELERY = {"executor": "CeleryExecutor"}
MAPPED = Task("work", mapped=True)


@pytest.mark.parametrize(
    ("dag", "world", "kind", "allows"),
    [
        (dag_details(), {}, "max_active_runs", 16),
        (dag_details(), {"settings": {"parallelism": 4}}, "parallelism", 4),
        (dag_details(), {"settings": {"parallelism": 4}, "schedulers": 3}, "parallelism", 12),
        (dag_details(*parallel_tasks(40)), {}, "max_active_tasks", 16),
        (dag_details(*parallel_tasks(10)), {"release": V2}, "max_active_tasks", 16),
        (dag_details(*parallel_tasks(10)), {"release": V3}, "parallelism", 32),
        (dag_details(*parallel_tasks(3, pool="db")), {"pools": {"db": Pool(1)}}, "pool", 1),
        (dag_details(*parallel_tasks(9, pool="db", pool_slots=2)), {"pools": {"db": Pool(7)}}, "pool", 3),
        (
            dag_details(*parallel_tasks(3, pool="db"), max_active_runs=1),
            {"pools": {"db": Pool(-1)}},
            "max_active_runs",
            3,
        ),
        (
            dag_details(*parallel_tasks(3, pool="db"), max_active_runs=1),
            {"pools": {"db": Pool(3)}},
            "max_active_runs",
            3,
        ),
        (dag_details(MAPPED, limits={("work", PER_DAG): 2}), {}, PER_DAG, 2),
        (dag_details(MAPPED, limits={("work", PER_RUN): 3}), {}, PER_RUN, 3),
        (
            dag_details(MAPPED),
            {"settings": CELERY | {"worker_concurrency": 4}, "workers": 2},
            "worker_concurrency",
            8,
        ),
        (
            dag_details(MAPPED),
            {"settings": CELERY | {"worker_autoscale": "3,1"}, "workers": 2},
            "worker_concurrency",
            6,
        ),
        (dag_details(MAPPED), {"settings": {"worker_concurrency": 1}, "workers": 1}, "max_active_tasks", 16),
        (dag_details(MAPPED), {"release": V2, "settings": {"parallelism": 0}}, "max_active_tasks", 16),
        (dag_details(MAPPED), {"release": V2, "settings": {"executor": "SequentialExecutor"}}, "executor", 1),
        (dag_details(*parallel_tasks(99, empty=True)), {}, "max_active_runs", 16),
    ],
)
def test_the_lowest_limit_that_a_dag_can_reach_binds(dag, world, kind, allows):
    limit = first_limit(dag, facts(dag, **world).capacity)
    assert (limit.kind, limit.allows) == (kind, allows)


def test_tasks_in_a_row_want_one_slot_and_an_empty_task_hides_no_parallel_one():
    chain = [Task("a", ("b",)), Task("b", ("c",)), Task("c")]
    assert TaskLevels(dag_details(*chain).graph).widest() == 1
    assert (
        TaskLevels(dag_details(Task("start", ("a",), empty=True), Task("a"), Task("b")).graph).widest() == 2
    )


def test_dags_that_one_limit_slows_share_a_finding():
    dags = [dag_details(*parallel_tasks(3, pool="db"), name=name) for name in "ab"]
    finding = only(facts(*dags, pools={"db": Pool(1)}), "limit_binds")
    assert finding.message == (
        "The limit that slows a, b is pool db with 1 slot: 1 task at a time, although one run could start 3."
    )


def test_a_one_slot_pool_is_named_even_for_a_dag_of_one_task():
    finding = only(facts(dag_details(Task("a", pool="db")), pools={"db": Pool(1)}), "limit_binds")
    assert finding.details["pool"] == "db"


@pytest.mark.parametrize("pool", [Pool(0), Pool(1), Unread("no such pool", absent=True)])
def test_a_pool_that_can_never_hold_a_task_is_an_error(pool):
    dag = dag_details(Task("a", pool="db", pool_slots=2))
    assert only(facts(dag, pools={"db": pool}), "limit_blocks").severity == "error"


def test_a_limit_is_not_certain_while_another_is_unread():
    blind = facts(dag_details(Task("a", pool="db")), pools={"db": Unread("denied")})
    assert [dag["certain"] for world in (facts(), blind) for dag in overview(world)["dags"]] == [True, False]
    assert only(blind, "not_checked").message == "The slots of pool db: denied."


def test_celery_is_weighed_against_parallelism_only_once_its_workers_are_counted():
    assert "it takes 2 to fill" in only(facts(settings=CELERY), "not_checked").message
    assert only(facts(settings=CELERY, workers=1), "celery_capacity").fix.startswith("Run 2 workers")
    assert "hands it only 32" in only(facts(settings=CELERY, workers=5), "celery_capacity").message
    assert codes(facts(settings=CELERY, workers=2)) == []


def test_a_small_pod_batch_is_named_with_the_dags_that_it_slows():
    pods = {"executor": "KubernetesExecutor"}
    assert only(facts(dag_details(*parallel_tasks(8)), settings=pods), "pod_batch").details["dags"] == ["etl"]
    assert (
        codes(facts(dag_details(*parallel_tasks(8)), settings=pods | {"worker_pods_creation_batch_size": 16}))
        == []
    )


BUSY = [instance("running"), instance("scheduled", run="r2")]


@pytest.mark.parametrize(
    ("dag", "world", "expected"),
    [
        (dag_details(), {}, []),
        (dag_details(), {"pools": {"default_pool": Pool(1, 1)}}, ["queued_pool"]),
        (dag_details(), {"pools": {"default_pool": Pool(1, 0)}}, ["queued_pool"]),
        (dag_details(), {"pools": {"default_pool": Pool(-1, 9)}}, []),
        (dag_details(max_active_tasks=1), {"release": V2}, ["queued_max_active_tasks"]),
        (dag_details(max_active_tasks=1), {"release": V3}, []),
        (dag_details(limits={("work", PER_DAG): 1}), {}, ["queued_task_limit"]),
        (dag_details(limits={("work", PER_RUN): 1}), {}, []),
        (dag_details(), {"settings": {"parallelism": 1}}, ["queued_parallelism"]),
        (dag_details(), {"settings": {"parallelism": 1}, "schedulers": 2}, []),
        (dag_details(paused=True), {}, ["queued_dag_stopped"]),
        (dag_details(), {"health": HEALTHY | {"scheduler": "unhealthy"}}, ["queued_unexplained"]),
    ],
)
def test_a_waiting_task_is_blamed_on_the_limit_that_is_full(dag, world, expected):
    assert codes(facts(dag, tasks=BUSY, **world), "queued") == expected


def test_tasks_behind_one_pool_are_counted_with_their_longest_wait():
    tasks = [instance("scheduled", waited=seconds, pool="db") for seconds in (5, 600)]
    finding = only(facts(tasks=tasks, pools={"db": Pool(1, 1)}), "queued_pool")
    assert (
        finding.message
        == "2 tasks of etl are waiting, for up to 10.0 min: pool db has 1 slot, with 1 in use."
    )


def test_only_a_long_wait_is_blamed_on_workers_or_left_unexplained():
    assert codes(facts(tasks=[instance("queued"), instance("scheduled")])) == []
    stuck = [instance("queued", waited=90, queue="gpu"), instance("scheduled", waited=90)]
    unexplained, worker = found(facts(tasks=stuck, settings=CELERY, workers=2))
    assert unexplained.code == "queued_unexplained"
    assert "Celery worker listens on gpu" in worker.fix


def test_a_wait_of_unknown_length_is_not_called_a_fault():
    task = replace(instance("scheduled"), scheduled_at=None)
    assert only(facts(tasks=[task], release=V2), "queued_unexplained").severity == "unchecked"


def test_a_queued_run_waits_for_max_active_runs_unless_it_is_not_due():
    runs = [Run("etl", "a", "running"), Run("etl", "b", "queued"), Run("etl", "c", "queued", due_at=ago(-60))]
    assert (
        only(facts(dag_details(max_active_runs=1), runs=runs), "queued_max_active_runs").details["runs"] == 1
    )


def test_a_backlog_beyond_what_is_read_is_reported_as_not_checked():
    world = facts()
    world.activity.tasks["scheduled"] = Listing([instance("scheduled")], 5000)
    assert "reads 1 of 5,000" in only(world, "not_checked").message


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Op(task_id='a', max_active_tis_per_dag=2)", {("a", PER_DAG): 2}),
        ("Op.partial(task_id='b', max_active_tis_per_dagrun=3).expand(x=[])", {("g.b", PER_RUN): 3}),
        ("@task(task_concurrency=1)\ndef a(): ...", {("a", PER_DAG): 1}),
        (
            "d = {'max_active_tis_per_dag': 5}\nOp(task_id='a', max_active_tis_per_dag=None)",
            {("g.b", PER_DAG): 5},
        ),
    ],
)
def test_a_limit_on_one_task_is_read_from_the_source(source, expected):
    assert find_in_source(source, ["a", "g.b"]) == expected


@pytest.mark.parametrize(
    "source",
    [
        "Op(task_id='a', max_active_tis_per_dag=LIMIT)",
        "Op(task_id=f'a{n}', max_active_tis_per_dag=2)",
        "Op(task_id='a', max_active_tis_per_dag=2); Op(task_id='a', max_active_tis_per_dag=3)",
        "from factory import build; build()",
        "def broken(",
    ],
)
def test_a_limit_that_the_source_does_not_spell_out_is_not_guessed(source):
    assert isinstance(find_in_source(source, ["a"]), Unread)
