"""The work for one check or launch does not grow with the number of decisions that are held or due."""

from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from dagcue.core.access import Team
from dagcue.services.decisions.claim import claim_checks
from dagcue.services.decisions.wake_stranded import wake_stranded
from dagcue.store.decision_rows import decisions

MANY = 3000
QUEUES = {
    "max_running": {"max_running": 1},
    "sequential": {"order": "sequential"},
    "sequential and max_running": {"order": "sequential", "max_running": 1},
}


def execute(dagcue, statement):
    with dagcue.rt.db.read() as tx:
        result = tx.execute(sa.text(statement))
        return result.scalar() if result.returns_rows else None


def open_days(dagcue, count, rule="r"):
    for day in range(1, count + 1):
        dagcue.open(f"2027-02-{day:02}", rule)
    return dagcue.settle()


def copy_last(dagcue, rule="r"):
    """Lengthens the queue that the rule's newest decision is in, by copying its row."""
    names = [f'"{column.name}"' for column in decisions.c if column.name != "id"]
    unique = {name: f"{name} || '-' || i" for name in ('"partition"', '"run_id"')}
    values = ", ".join(unique.get(name, name) for name in names)
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {MANY})"
    copies = f"SELECT {values} FROM decisions, n WHERE id = {dagcue.decision(rule=rule)['id']}"
    execute(dagcue, f"{numbers} INSERT INTO decisions ({', '.join(names)}) {copies}")
    return dagcue


@contextmanager
def fewer_reads_than(dagcue, rows):
    """Asserts that the database reads fewer rows and index entries of `decisions` than that in the block."""
    engine = dagcue.rt.db.engine
    if engine.dialect.name == "sqlite":
        # SQLite counts only instructions, and needs at least four of them for each row.
        hundreds = []
        sa.event.listen(
            engine, "checkout", lambda db, *_: db.set_progress_handler(lambda: hundreds.append(1), 100)
        )
        yield
        assert 100 * len(hundreds) / 4 < rows
        return

    def read_so_far():
        connections = [engine.connect() for _ in range(engine.pool.checkedin())]
        for each in connections:
            each.exec_driver_sql("SELECT pg_stat_force_next_flush()")
            each.close()
        scanned = execute(dagcue, "SELECT seq_tup_read FROM pg_stat_user_tables WHERE relname = 'decisions'")
        return scanned + execute(
            dagcue, "SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'decisions'"
        )

    execute(dagcue, "ANALYZE")
    before = read_so_far()
    yield
    assert read_so_far() - before < rows


def finish(dagcue, airflow, dag="etl"):
    run = next(run for run in airflow.runs(dag) if run["state"] == "queued")
    airflow.set_state(dag, run["dag_run_id"], "success")
    dagcue.jump("2s")


@pytest.mark.parametrize("launch", QUEUES.values(), ids=QUEUES)
def test_a_launch_reads_none_of_a_long_queue(dagcue, airflow, launch):
    dagcue.save(launch=launch)
    open_days(dagcue, 20)
    for _ in range(8):
        finish(dagcue, airflow)
    copy_last(dagcue)
    with fewer_reads_than(dagcue, MANY):
        finish(dagcue, airflow)
        wake_stranded(dagcue.rt)
    assert len(airflow.runs()) == 10


def test_a_batch_reads_only_the_front_of_what_is_due(dagcue, airflow):
    dagcue.save(launch={"max_running": 1})
    open_days(dagcue, 3).post("/v1/rules/r/pause")
    dagcue.settle().post("/v1/rules/r/resume")
    copy_last(dagcue)
    [launcher] = dagcue.worker._steps.launchers.values()
    with fewer_reads_than(dagcue, 2 * MANY if dagcue.rt.db.is_sqlite else MANY):
        assert launcher.step()


def test_a_new_decision_under_when_busy_latest_reads_few_of_those_that_are_held(dagcue, airflow):
    airflow.pause("etl")
    dagcue.save(launch={"when_busy": "latest"})
    open_days(copy_last(open_days(dagcue, 3)), 15)
    dagcue.open("2027-02-20")
    with fewer_reads_than(dagcue, MANY):
        dagcue.settle()


def test_two_limits_that_fill_in_turn_do_not_pass_a_queue_back_and_forth(start, airflow):
    dagcue = start(teams=[Team("sales", dags=("*",), max_running=1)])
    airflow.add_dag("other")
    dagcue.save(team="sales", launch={"max_running": 1})
    dagcue.save("other", "other", team="sales", launch={"priority": 5})
    open_days(open_days(dagcue, 12), 1, "other")
    last = dagcue.decision()
    finish(dagcue, airflow)
    assert dagcue.standing("2027-02-02") == "ready/capacity"
    finish(dagcue, airflow, "other")
    assert dagcue.decision()["history"] == last["history"]
    finish(dagcue, airflow)
    assert len(airflow.runs("etl")) == 3


def test_a_batch_of_checks_reads_few_of_those_that_are_due(start):
    dagcue = start(teams=[Team(name, dags=("*",), events=("*",)) for name in ("busy", "calm")])
    for team in ("busy", "calm"):
        dagcue.save(team, team=team, conditions=[{"name": "a", "type": "event", "event": "a"}])
    dagcue.settle().open("2027-02-01", "busy")
    copy_last(dagcue, "busy").open("2027-02-01", "calm")
    with fewer_reads_than(dagcue, MANY / 4), dagcue.rt.db.write() as tx:
        assert {each.team for each in claim_checks(dagcue.rt, tx, 10)} == {"busy", "calm"}
