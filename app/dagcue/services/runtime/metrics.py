"""What is counted and timed for Prometheus."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from dagcue.core.decisions.decision import Decision
from dagcue.core.states import OpenedBy, State
from dagcue.services.runtime.meter import (
    CHANGES,
    EVENT_TO_LAUNCH,
    READY_TO_LAUNCH,
    RUN_DURATION,
    SCHEDULE_LAG,
    Meter,
    Metric,
)
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import gauge_counts, metrics

BEAT_EVERY = timedelta(seconds=10)


def observe_changes(rt: Runtime, changes: Sequence[tuple[Decision | None, Decision]]) -> None:
    """Takes decisions before and after, once their change is committed."""
    for before, after in changes:
        if before is None or before.state is not after.state:
            rt.meter.count(CHANGES, after.state)
        if before is None:
            if after.opened_by is OpenedBy.SCHEDULE and not after.ended:
                _between(rt.meter, SCHEDULE_LAG, after.tick_at, after.opened_at)
        elif after.launched_run:
            _observe_run(rt.meter, before, after)


def _observe_run(meter: Meter, before: Decision, after: Decision) -> None:
    was, run = before.launched_run, after.planned_run
    if was is None:
        _between(meter, EVENT_TO_LAUNCH, after.triggered_at, after.reason_since)
        _between(meter, READY_TO_LAUNCH, after.decided_at, after.reason_since)
        if after.ended:
            # The run was over when it was first seen.
            meter.count(CHANGES, State.LAUNCHED)
    # Marking an ended run in Airflow moves its end, but it has not run again.
    started_before = was.started_at if was else None
    if after.ended and (not before.ended or started_before != run.started_at):
        _between(meter, RUN_DURATION, run.started_at, run.ended_at, after.state)


def _between(
    meter: Meter, metric: Metric, start: datetime | None, end: datetime | None, label: str = ""
) -> None:
    if start and end:
        meter.time(metric, (end - start).total_seconds(), label)


def heartbeat(rt: Runtime, worker: str) -> None:
    with rt.db.write() as tx:
        metrics.beat(tx, worker)


def refresh_gauge_counts(rt: Runtime) -> None:
    with rt.db.read() as tx:
        counted = gauge_counts.recount(tx)
    if counted:
        with rt.db.write() as tx:
            gauge_counts.keep(tx, *counted)
