"""Times one team's launches, first in quiet and then while another team's work is under way."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, takewhile
from typing import Any

from benchmarks.speed.bench import LIFTED, Bench, fake_airflow
from benchmarks.speed.results import Result, at_most, ms, p95
from benchmarks.speed.service import Json, Service, event, rule
from sandbox.fake_airflow import FakeAirflow
from sandbox.tether import SandboxError, wait_until

_TEAMS = """
[teams.quiet]
dags = ["probe"]
events = ["probe", "*.probe"]

[teams.busy]
dags = ["etl"]
events = ["busy", "*.busy"]
sources = ["*"]
"""
_TARGET = 20
_MEAN_GAP_SECONDS = 0.1
_QUIET_SECONDS = 5
# How long a launch is waited for once sampling has ended.
_PATIENCE_SECONDS = 10
# With fewer samples than this there is no 95th percentile to speak of.
_FEWEST_SAMPLES = 20


class _SamplingEnded(Exception):
    """Stops a neighbour that has not finished its work."""


@dataclass(frozen=True)
class Inlet:
    """The way by which the probe's events come."""

    send: Callable[[Json], object]
    # What dagcue puts before the type of an event that comes this way.
    prefix: str = ""


class Probe:
    """An installation with two teams. A neighbour works as `busy`, and the probe launches as `quiet`."""

    def __init__(self, bench: Bench, dagcue: Service, airflow: FakeAirflow, inlet: Inlet) -> None:
        self._bench, self.dagcue, self.airflow, self._inlet = bench, dagcue, airflow, inlet
        # How many runs each DAG has been asked for.
        self.launches: Counter[str] = Counter()
        self._keys = map(str, count())
        self._launched_at: dict[str, float] = {}
        self._ended = threading.Event()
        self._peak_memory = 0
        airflow.on_trigger = self._note_launch
        launch = {"conf": {"key": "{{ partition.key }}"}}
        dagcue.save([rule("probe", event(f"{inlet.prefix}probe"), dag="probe", team="quiet", launch=launch)])

    def beside(
        self,
        neighbour: str,
        work: Callable[[int], object],
        *,
        begin: Callable[[], object] = lambda: None,
        repeat: bool = True,
        seconds: float = 10,
    ) -> Result:
        """Compares the p95 from event to launch in quiet with that beside a neighbour.

        Sampling starts once `begin` has returned. `work` is given the number of a round, and returns when
        dagcue has finished that round's work. With `repeat`, the next round then starts at once. Sampling
        ends after `seconds`, or with the last round, so every sample is taken while a round is under way.
        """
        self.dagcue.settle()
        self._sample(0.5)
        self._peak_memory = 0
        quiet, _ = self._sample(self._bench.seconds(_QUIET_SECONDS))
        memory_before = self._peak_memory
        begin()
        neighbour_thread = _Neighbour(work, repeat, self._ended)
        neighbour_thread.start()
        try:
            busy, unlaunched = self._sample(self._bench.seconds(seconds, 3), neighbour_thread.is_alive)
        finally:
            self._ended.set()
        if neighbour_thread.error:
            raise neighbour_thread.error
        if not busy:
            raise SandboxError("The neighbour finished before any sample was taken.")
        details = [f"p95 {ms(p95(busy))}", f"worst {ms(max(busy))}", f"{len(busy)} samples"]
        if unlaunched:
            details.append(f"{unlaunched} not launched when the wait ended")
        details.append(f"peak memory {self._peak_memory / 1e6:.0f} MB")
        baseline = f"quiet: p95 {ms(p95(quiet))}, {len(quiet)} samples, {memory_before / 1e6:.0f} MB"
        title = f"Another team's event to launch, beside {neighbour}"
        result = at_most(_TARGET, title, p95(busy) / p95(quiet), ", ".join(details), baseline)
        if len(busy) < _FEWEST_SAMPLES:
            return replace(result, dagcue=f"{result.dagcue}; too few samples to judge", met=False)
        return replace(result, met=result.met and not unlaunched)

    def finish_run(self) -> None:
        """Waits for the neighbour's next run, makes it succeed, and tells dagcue so with a hint.

        It is for work in which each run waits for the one before, which would otherwise take a poll each.
        Turn Airflow's `auto_finish` off first.
        """
        run_id = wait_until(lambda: self.dagcue.database.launched_run("etl"), "the next run", 300, 0.005)
        self.airflow.set_state("etl", run_id, "success")
        self.dagcue.sender.api("POST", "/v1/airflow/default/hint", {"dag_id": "etl", "run_id": run_id})

    def wait_for(self, is_done: Callable[[], object], every: float = 0.1) -> None:
        """Waits, on the neighbour's thread, until a round's work is done or sampling has ended."""
        while not is_done():
            self.pause(every)

    def pause(self, seconds: float) -> None:
        if self._ended.wait(seconds):
            raise _SamplingEnded

    def _sample(self, seconds: float, goes_on: Callable[[], bool] = lambda: True) -> tuple[list[float], int]:
        """Sends events at random moments. Returns the time to each launch, and how many did not launch.

        No event waits for the one before. If it did, a long stall would spoil only one sample, and the
        percentile would hide it. One that does not launch counts with the time that it was waited for.
        """
        chance, processes = random.Random(1), self.dagcue.processes()
        sent_at: dict[str, float] = {}
        senders = ThreadPoolExecutor(8)
        until = time.perf_counter() + seconds
        while time.perf_counter() < until and goes_on():
            key = next(self._keys)
            sent_at[key] = time.perf_counter()
            senders.submit(self._inlet.send, {"type": "probe", "id": key})
            time.sleep(chance.uniform(0.5, 1.5) * _MEAN_GAP_SECONDS)
            self._peak_memory = max(self._peak_memory, *(each.memory_info().rss for each in processes))
        patience = self._bench.seconds(_PATIENCE_SECONDS, 3)
        with suppress(SandboxError):
            wait_until(lambda: all(key in self._launched_at for key in sent_at), "launches", patience, 0.05)
        senders.shutdown(wait=False, cancel_futures=True)
        now = time.perf_counter()
        took = [self._launched_at.get(key, now) - began for key, began in sent_at.items()]
        return took, sum(key not in self._launched_at for key in sent_at)

    def _note_launch(self, dag: str, body: dict[str, Any]) -> None:
        self.launches[dag] += 1
        if dag == "probe":
            self._launched_at.setdefault(body["conf"]["key"], time.perf_counter())


class _Neighbour(threading.Thread):
    """Runs a neighbour's rounds. It is a daemon, as it may be left waiting for a reply."""

    def __init__(self, work: Callable[[int], object], repeat: bool, ended: threading.Event) -> None:
        super().__init__(daemon=True)
        self._ended = ended
        self._work, self._rounds = work, count() if repeat else range(1)
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            for number in takewhile(lambda _: not self._ended.is_set(), self._rounds):
                self._work(number)
        except _SamplingEnded:
            pass
        except Exception as error:
            self.error = error


@contextmanager
def two_teams(bench: Bench, tables: str = "", inlet: Inlet | None = None) -> Iterator[Probe]:
    with (
        fake_airflow("probe") as airflow,
        bench.dagcue(airflow.settings(), _TEAMS + tables, **LIFTED) as dagcue,
    ):
        yield Probe(bench, dagcue, airflow, inlet or Inlet(partial(dagcue.sender.api, "POST", "/v1/events")))
