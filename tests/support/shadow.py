"""Plays nights of a DAG with a sensor on the fake Airflow, beside a rule in shadow."""

from datetime import UTC, datetime, timedelta

from tests.services.members.tenants import LOADED, NIGHTLY

GRAPH = {"wait": ("FileSensor", ["work"]), "work": ("BashOperator", [])}
SHADOW = {
    **NIGHTLY,
    "shadow": True,
    "conditions": [LOADED],
    "wait": {"timeout": "2h"},
    "launch": {"logical_date": "previous_tick"},
}


def night(dagcue, airflow, day, *, event=True, sensor="success", lag="2m", dag="etl", **data):
    """Plays the night after a date in March. The input comes at 02:30, and the sensor ends `lag` later."""
    logical, run_id = datetime(2027, 3, day, 2, tzinfo=UTC), f"scheduled__{day}"
    dagcue.jump((logical + timedelta(days=1)).isoformat())
    airflow.add_run(dag, run_id, logical, "running", {"work": None, "wait": "running"})
    dagcue.jump("30m")
    if event:
        dagcue.emit("loaded", f"2027-03-{day:02}", **data)
    dagcue.settle().jump(lag)
    airflow.set_task(dag, run_id, "wait", sensor)
    airflow.set_state(dag, run_id, "success" if sensor == "success" else "failed")
    return dagcue.jump("3h")
