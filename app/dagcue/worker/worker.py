"""The worker, which has a loop for each step of the work and uses APScheduler to wake them on time.

All workers are equal, and any of them can be lost: what is due is kept in the database, not in memory.
"""

import threading
import time
from functools import partial

from dagcue.core.outcomes import Watched
from dagcue.services.alerts.deliver import abandon_unconfigured_channels
from dagcue.services.operations.clock import ClockWatcher
from dagcue.services.runtime.runtime import Runtime
from dagcue.store.wakeups import Work
from dagcue.worker.loop import Loop, Step, run_guarded
from dagcue.worker.next_due import seconds_until_due
from dagcue.worker.periodic_jobs import periodic_jobs
from dagcue.worker.queue_loops import QueueLoops
from dagcue.worker.scheduler import Scheduler
from dagcue.worker.steps import Steps

# How often the database is polled for due work. This sweep finds work that other processes left, work whose
# wake-up was lost, and work that was too far off for an alarm.
SWEEP_SECONDS = 1
# An alarm is set only for work that will be due before the next sweep.
_ALARM_HORIZON_SECONDS = SWEEP_SECONDS
# How long `stop` waits for the POSTs to Airflow that are under way.
STOP_SECONDS = 8
# How long it waits for a message to a channel. A message whose outcome was not stored is sent again.
_STOP_DELIVERY_SECONDS = 2


class Worker:
    """Runs all the background work of one process, from `start` until `stop`."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._stopping = threading.Event()
        self._steps = Steps(rt)
        self._loops = {
            work: [self._new_loop(work, step, lingers=work is Work.ROUTE) for step in steps]
            for work, steps in self._steps.by_work.items()
        }
        self._clock_loop = self._new_loop("clock", ClockWatcher(rt).step)
        self._queue_loops = QueueLoops(rt, self._stopping)
        # When the alarm last set for each kind of work goes off, by the monotonic clock.
        self._alarms: dict[Work, float] = {}
        self._scheduler = Scheduler()

    @property
    def steps(self) -> list[Step]:
        """The steps of every loop, for a caller that runs them itself in place of calling `start`."""
        return [loop.step for loop in self._all_loops()]

    @property
    def in_flight(self) -> int:
        return self._steps.in_flight

    @property
    def is_alive(self) -> bool:
        are_loops_alive = self._queue_loops.is_alive and all(loop.is_alive() for loop in self._all_loops())
        return self._scheduler.running and are_loops_alive

    def start(self) -> None:
        """Starts the scheduler, the listener for other processes' wake-ups, and the loops."""
        rt = self._rt
        rt.db.wakeups.attach(self._wake)
        self._scheduler.every(SWEEP_SECONDS, self._sweep)
        self._scheduler.every(rt.settings.lease.total_seconds() / 6, self._renew)
        self._scheduler.every(3600, partial(abandon_unconfigured_channels, rt))
        for seconds, job in periodic_jobs(rt):
            self._scheduler.every(seconds, job)
        self._scheduler.start()
        on_wakeup = partial(run_guarded, "sweep", self._sweep)
        threading.Thread(
            target=rt.db.wakeups.listen, args=(on_wakeup, self._stopping), name="listen", daemon=True
        ).start()
        for airflow in rt.airflows.values():
            airflow.warm()
        for loop in self._all_loops():
            loop.start()
            loop.wake()
        self._queue_loops.start()

    def stop(self) -> None:
        """Stops claiming work, stores the outcomes of the sends under way, and gives up its leases."""
        deadline = time.monotonic() + STOP_SECONDS
        self._rt.db.wakeups.attach(None)
        self._end_loops()
        self._scheduler.stop()
        for loop in self._all_loops():
            loop.join(max(0, deadline - time.monotonic()))
        for launcher in self._steps.launchers.values():
            while (
                run_guarded("stop", launcher.record_results) is not None
                and launcher.in_flight
                and time.monotonic() < deadline
            ):
                time.sleep(0.02)
        run_guarded("stop", self._steps.decision_leases.give_up)
        run_guarded("stop", self._steps.check_leases.give_up)
        run_guarded(
            "stop",
            partial(self._steps.alert_sender.stop, min(deadline - time.monotonic(), _STOP_DELIVERY_SECONDS)),
        )
        self._queue_loops.join(deadline)

    def _end_loops(self) -> None:
        self._stopping.set()
        self._steps.alert_sender.stop_sending()
        for loop in self._all_loops():
            loop.wake()

    def _new_loop(self, name: str, step: Step, lingers: bool = False) -> Loop:
        report = partial(self._rt.meter.note, Watched.LOOP, name)
        return Loop(name, step, self._stopping, report, lingers, gives_way=name == Work.FORECAST)

    def _all_loops(self) -> list[Loop]:
        return [self._clock_loop, *(loop for loops in self._loops.values() for loop in loops)]

    def _wake(self, work: Work, in_seconds: float = 0) -> None:
        """Wakes the loops for a kind of work, now or by an alarm. Far-off work is left to a later sweep."""
        if in_seconds <= 0:
            for loop in self._loops[work]:
                loop.wake()
        elif in_seconds <= _ALARM_HORIZON_SECONDS and not self._stopping.is_set():
            now = time.monotonic()
            has_earlier_alarm = now < self._alarms.get(work, 0) <= now + in_seconds + 0.001
            if not has_earlier_alarm:
                self._alarms[work] = now + in_seconds
                self._scheduler.after(in_seconds, partial(self._on_alarm, work))

    def _on_alarm(self, work: Work) -> None:
        self._wake(work)
        # While this alarm was pending, `_wake` ignored later times for this work. The sweep finds them.
        run_guarded("sweep", self._sweep)

    def _sweep(self) -> None:
        """Asks the database what is due, and wakes the loops for it."""
        if self._rt.db.is_superseded:
            # The loops can store nothing more, and the queues' consumers must make way for newer ones.
            self._end_loops()
            return
        self._clock_loop.wake()
        for work, seconds in seconds_until_due(self._rt).items():
            self._wake(work, seconds)
        if self._steps.checker.idle_polls.has_work():
            self._wake(Work.CHECK)

    def _renew(self) -> None:
        """Times out overdue reads of sources, and renews this worker's leases."""
        self._rt.readers.expire()
        self._steps.check_leases.renew()
        for leases in (self._steps.decision_leases, self._steps.follower_leases, self._steps.channel_leases):
            leases.renew()
