"""The worker: a loop for each kind of work, and APScheduler as their alarm clock.

Every worker is equal and holds no state that matters: what is due is in the database.
"""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from dagcue.services.actions.backfills import feed_backfills
from dagcue.services.alerts.blocked import alert_blocked
from dagcue.services.alerts.deadline_watches import watch_deadlines
from dagcue.services.alerts.deadlines import fire_deadlines
from dagcue.services.alerts.deliver import AlertSender, abandon_unconfigured_channels
from dagcue.services.decisions.check import Checker
from dagcue.services.decisions.open_scheduled import open_next_attempts, open_ticks
from dagcue.services.decisions.transitions import extend_leases
from dagcue.services.events.route import index_stored_events, route_events
from dagcue.services.events.route_upstreams import route_signals
from dagcue.services.runs.follow import Follower
from dagcue.services.runs.launch import Launcher
from dagcue.services.runtime.leases import Leases
from dagcue.services.runtime.runtime import Runtime
from dagcue.store.airflows import FOLLOWER_LEASES
from dagcue.store.outbox import CHANNEL_LEASES
from dagcue.store.wakeups import Work
from dagcue.worker.loop import Loop, Step, guarded
from dagcue.worker.next_due import seconds_until_due
from dagcue.worker.periodic_jobs import periodic_jobs

# How often the agenda is read. It finds what other processes left, and what lies further off than this.
SWEEP_SECONDS = 1
# How long stopping waits for POSTs that are under way.
STOP_SECONDS = 8
# And for a message to a channel, which is sent again if its outcome was not stored.
_DELIVERY_SECONDS = 2


class Worker:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._stopping = threading.Event()
        self._decision_leases = Leases(rt, extend_leases)
        self._follower_leases = Leases(rt, FOLLOWER_LEASES.extend)
        self._channel_leases = Leases(rt, CHANNEL_LEASES.extend)
        self._checker = Checker(rt, self._decision_leases)
        self._launchers = {
            name: Launcher(rt, airflow, self._decision_leases) for name, airflow in rt.airflows.items()
        }
        self._followers = [Follower(rt, airflow, self._follower_leases) for airflow in rt.airflows.values()]
        self._alert_sender = AlertSender(rt, self._channel_leases)
        opening = (open_ticks, route_signals, open_next_attempts, feed_backfills, index_stored_events)
        # A loop each, so that a slow Airflow or a long tick holds up nothing else.
        steps: dict[Work, list[list[Step]]] = {
            Work.ROUTE: [[partial(route_events, rt)]],
            Work.OPEN: [[partial(step, rt) for step in opening]],
            Work.CHECK: [[self._checker.step]],
            Work.LAUNCH: [[launcher.step] for launcher in self._launchers.values()],
            Work.FOLLOW: [[follower.step] for follower in self._followers],
            Work.ALERT: [[partial(step, rt) for step in (fire_deadlines, watch_deadlines, alert_blocked)]],
            Work.DELIVER: [[self._alert_sender.step]],
        }
        self._loops = {
            work: [Loop(work, each, self._stopping, work is Work.ROUTE) for each in steps[work]]
            for work in steps
        }
        self._alarms: dict[Work, float] = {}
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(4)},
            job_defaults={"misfire_grace_time": None, "coalesce": True},
        )

    @property
    def steps(self) -> list[Step]:
        """For whoever would rather take the steps by hand than `start`."""
        return [step for loop in self._each_loop() for step in loop.steps]

    @property
    def in_flight(self) -> int:
        """Reads and sends whose outcome is not stored yet."""
        sends = self._alert_sender.in_flight + sum(
            launcher.in_flight for launcher in self._launchers.values()
        )
        return self._checker.in_flight + sends

    @property
    def is_alive(self) -> bool:
        return self._scheduler.running and all(loop.is_alive() for loop in self._each_loop())

    def start(self) -> None:
        rt = self._rt
        rt.db.wakeups.attach(self._wake)
        self._every(SWEEP_SECONDS, self._sweep)
        self._every(rt.settings.lease.total_seconds() / 6, self._renew)
        self._every(3600, partial(abandon_unconfigured_channels, rt))
        for seconds, chore in periodic_jobs(rt):
            self._every(seconds, chore)
        self._scheduler.start()
        heard = partial(guarded, "sweep", self._sweep)
        threading.Thread(
            target=rt.db.wakeups.listen, args=(heard, self._stopping), name="listen", daemon=True
        ).start()
        for airflow in rt.airflows.values():
            airflow.pool.submit(airflow.client.warm)
        for loop in self._each_loop():
            loop.start()
            loop.wake()

    def stop(self) -> None:
        """Claims nothing more, stores the outcome of the POSTs under way, and hands the rest back."""
        deadline = time.monotonic() + STOP_SECONDS
        self._rt.db.wakeups.attach(None)
        self._stopping.set()
        self._alert_sender.wind_down()
        self._scheduler.shutdown(wait=False)
        for loop in self._each_loop():
            loop.wake()
        for loop in self._each_loop():
            loop.join(max(0, deadline - time.monotonic()))
        for launcher in self._launchers.values():
            while (
                guarded("stop", launcher.record) is not None
                and launcher.in_flight
                and time.monotonic() < deadline
            ):
                time.sleep(0.02)
        guarded("stop", self._decision_leases.give_up)
        guarded("stop", partial(self._alert_sender.stop, min(deadline - time.monotonic(), _DELIVERY_SECONDS)))

    def _each_loop(self) -> list[Loop]:
        return [loop for loops in self._loops.values() for loop in loops]

    def _every(self, seconds: float, action: Callable[[], object]) -> None:
        name = getattr(action, "func", action).__name__
        self._scheduler.add_job(
            guarded, "interval", (name, action), seconds=seconds, next_run_time=datetime.now(UTC)
        )

    def _wake(self, work: Work, in_seconds: float = 0) -> None:
        if in_seconds <= 0:
            for loop in self._loops[work]:
                loop.wake()
        elif in_seconds <= SWEEP_SECONDS and not self._stopping.is_set():
            now = time.monotonic()
            if not now < self._alarms.get(work, 0) <= now + in_seconds + 0.001:
                self._alarms[work] = now + in_seconds
                at = datetime.now(UTC) + timedelta(seconds=in_seconds)
                self._scheduler.add_job(self._alarm, "date", (work,), run_date=at)

    def _alarm(self, work: Work) -> None:
        self._wake(work)
        # A later time for this work may have been passed over while this alarm was set.
        guarded("sweep", self._sweep)

    def _sweep(self) -> None:
        for work, seconds in seconds_until_due(self._rt).items():
            self._wake(work, seconds)

    def _renew(self) -> None:
        self._rt.readers.expire()
        for leases in (self._decision_leases, self._follower_leases, self._channel_leases):
            leases.renew()
