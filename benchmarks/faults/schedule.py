"""The schedule of a trial: events are sent in rounds, with one fault in each."""

import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from more_itertools import chunked, divide

from benchmarks.faults.brokers import Brokers
from benchmarks.faults.configurations import Configurations
from benchmarks.faults.fleet import Fleet
from benchmarks.faults.proxy import STEPS, Proxy, Trap
from benchmarks.faults.workload import Json, Key, Workload, key_of
from sandbox.postgres import Postgres
from sandbox.tether import SandboxError, wait_until

_AT_RANDOM = "at random"
# A round waits while more decisions than this are ready. Otherwise the faults could all be over while most
# launches were still to come.
_MOST_READY = 500


@dataclass(frozen=True)
class Plan:
    decisions: int
    kills: int
    seed: int = 1
    break_run_id: bool = False
    # Once the faults have stopped, how long it may be before one more decision ends.
    settle_seconds: float = 300
    # Whether replicas run with differing versions of dagcue.toml.
    reconfigure: bool = True
    # Whether some events come through SQS and Kafka.
    queues: bool = False


class FaultSchedule:
    def __init__(
        self,
        plan: Plan,
        fleet: Fleet,
        proxy: Proxy,
        postgres: Postgres,
        configurations: Configurations,
        brokers: Brokers | None,
    ) -> None:
        self._plan, self._fleet, self._proxy, self._postgres = plan, fleet, proxy, postgres
        self._configurations, self._brokers = configurations, brokers
        self._chance = random.Random(plan.seed)
        self.unlaunched: set[Key] = set()

    def run(self, workload: Workload, progress: Callable[[str], object]) -> None:
        """Sends every event while injecting the faults."""
        faults = self._faults()
        member_shares = divide(len(faults), workload.member_events)
        with ThreadPoolExecutor(3) as beside:
            for number, fault in enumerate(faults):
                self._fleet.await_ready(2)
                self._let_launches_catch_up()
                share = [*member_shares[number], *workload.events[number :: len(faults)]]
                work = [
                    beside.submit(self._send, share, self._chance.randint(1, 8)),
                    beside.submit(self._cancel),
                ]
                if self._brokers:
                    work.append(beside.submit(self._brokers.send, workload.messages[number :: len(faults)]))
                fault()
                for each in work:
                    each.result()
                progress(f"round {number + 1} of {len(faults)}")

    def _let_launches_catch_up(self) -> None:
        with suppress(SandboxError):
            wait_until(lambda: self._fleet.count("ready") <= _MOST_READY, "launches", 10, 0.5)

    def _faults(self) -> list[Callable[[], object]]:
        kills, steps = self._plan.kills, (*STEPS, _AT_RANDOM)
        fleet, inject = self._fleet, self._inject
        faults: list[Callable[[], object]] = [
            partial(inject, fleet.kill, steps[n % len(steps)]) for n in range(kills)
        ]
        frozen = ("before the POST", _AT_RANDOM, "after the POST")
        faults += [partial(inject, fleet.freeze, frozen[n % 3]) for n in range(-(-kills // 15))]
        faults += [self._restart_postgres] * -(-kills // 40)
        if self._plan.reconfigure:
            faults += [partial(self._configurations.swap_one, self._chance)] * -(-kills // 20)
            faults += [self._configurations.remove_and_restore] * -(-kills // 100)
        if self._brokers:
            faults += [partial(self._brokers.interrupt, fleet)] * -(-kills // 40)
        self._chance.shuffle(faults)
        return faults

    def _inject(self, action: Callable[[int, str], bool], step: str) -> None:
        """Kills or freezes the next replica to reach that step, or any replica if none reaches it."""
        pause, pick = self._chance.random() / 2, self._chance.random()
        if step != _AT_RANDOM:
            trap = Trap(step, lambda replica: action(replica, step))
            self._proxy.arm(trap)
            if trap.sprung.wait(4) or not self._proxy.disarm():
                trap.sprung.wait(60)
                return
        time.sleep(pause)
        ready = self._fleet.await_ready(1)
        action(ready[int(pick * len(ready))], _AT_RANDOM)

    def _restart_postgres(self) -> None:
        time.sleep(self._chance.random() / 2)
        self._fleet.done["PostgreSQL restarted"] += 1
        self._postgres.restart()

    def _send(self, events: Sequence[Json], size: int) -> None:
        for batch in chunked(events, size):
            self._fleet.request_until_answered("POST", "/v1/events", batch)

    def _cancel(self) -> None:
        """Tries to cancel a ready decision while it is being launched."""
        for _ in range(10):
            status, page = self._fleet.request_once("GET", "/v1/decisions?state=ready&limit=2")
            for decision in page["items"] if status == 200 else ():
                status, reply = self._fleet.request_once("POST", f"/v1/decisions/{decision['id']}/cancel")
                self._fleet.done[f"cancel answered {status or 'never'}"] += 1
                if status == 200 and reply["run"] is None:
                    self.unlaunched.add(key_of(reply))
                return
            time.sleep(0.03)
