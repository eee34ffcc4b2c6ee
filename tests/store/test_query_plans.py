"""A table that grows quickly is still read through its indexes, before PostgreSQL has analysed it again."""

import sqlalchemy as sa

from dagcue.store.decision_rows import decisions
from tests.support.service import on_postgresql

GROWTH = 20_000


def execute(dagcue, statement):
    with dagcue.rt.db.read() as tx:
        result = tx.execute(sa.text(statement))
        return result.scalar() if result.returns_rows else None


def rows_scanned(dagcue):
    """Counts the rows of `decisions` that sequential scans have read. The pool hands out one connection."""
    execute(dagcue, "SELECT pg_stat_force_next_flush()")
    return execute(dagcue, "SELECT seq_tup_read FROM pg_stat_user_tables WHERE relname = 'decisions'")


def launch_and_look(dagcue, keys):
    for key in keys:
        dagcue.emit("a", str(key))
        decision = dagcue.wait("3s").decision(str(key))
        assert dagcue.get(f"/v1/decisions/{decision['id']}")["state"] == "succeeded"


@on_postgresql
def test_no_plan_made_for_a_small_table_is_used_once_it_is_large(dagcue, airflow):
    airflow.auto_finish = True
    dagcue.save(partition={"grain": "key"}, conditions=[{"name": "a", "type": "event", "event": "a"}])
    execute(dagcue, "ALTER TABLE decisions SET (autovacuum_enabled = off)")
    launch_and_look(dagcue, range(3))
    execute(dagcue, "ANALYZE")
    launch_and_look(dagcue, range(3, 15))

    names = [f'"{column.name}"' for column in decisions.c if column.name != "id"]
    unique = {name: f"{name} || '-' || n" for name in ('"partition"', '"run_id"')}
    values = ", ".join(unique.get(name, name) for name in names)
    copies = f"SELECT {values} FROM decisions, generate_series(1, {GROWTH}) n WHERE id = 1"
    execute(dagcue, f"INSERT INTO decisions ({', '.join(names)}) {copies}")

    before = rows_scanned(dagcue)
    launch_and_look(dagcue, range(15, 18))
    assert rows_scanned(dagcue) - before < GROWTH
