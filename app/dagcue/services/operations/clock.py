"""Notices that the clock has been set back, and has the stored times repaired."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import structlog

from dagcue.core.time.clock_steps import StepBack, find_step_back
from dagcue.services.operations.clock_repair import repair_times
from dagcue.services.runtime.meter import CLOCK_STEPS
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import clock_spans
from dagcue.store.wakeups import Work

log = structlog.get_logger()

_LOOK_EVERY = timedelta(seconds=10)
_FINISHED = object()


class ClockWatcher:
    """The worker's step that records what the clock shows, and repairs what a step back leaves behind.

    The record of the later time stays until the repair is complete, so another worker finishes one that is
    cut short.
    """

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._looked_at: datetime | None = None
        self._repair: Iterator[None] = iter(())

    def step(self) -> bool:
        """Does one batch of a repair, or else looks at the clock if it is time. Returns whether to go on."""
        if next(self._repair, _FINISHED) is not _FINISHED:
            return True
        db = self._rt.db
        if self._looked_at and abs(db.now() - self._looked_at) < _LOOK_EVERY:
            return False
        with db.write() as tx:
            clock_spans.record(tx)
            step = find_step_back(clock_spans.listing(tx), tx.now)
        self._looked_at = tx.now
        if step:
            self._repair = self._repair_and_report(step)
        return step is not None

    def _repair_and_report(self, step: StepBack) -> Iterator[None]:
        log.warning("clock_set_back", seconds=round(step.by.total_seconds()), ticks_rewound=step.was_ahead)
        yield from repair_times(self._rt, step)
        with self._rt.db.write() as tx:
            is_first = clock_spans.settle_future(tx, step)
            clock_spans.record(tx)
            for work in Work:
                tx.wake(work)
        if is_first:
            self._rt.meter.count(CLOCK_STEPS)
        log.info("clock_repaired")
