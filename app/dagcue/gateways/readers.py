"""Hands each read of the outside to the lane of its source or Airflow."""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from dagcue.config.settings import SourceSettings
from dagcue.core.conditions.dag import UpstreamRuns
from dagcue.core.conditions.reads import SourceRead, Unreadable
from dagcue.core.time.instant import Clock
from dagcue.gateways.airflow.connection import AirflowConnection
from dagcue.gateways.airflow.upstream_runs import UpstreamReader
from dagcue.gateways.protocols import NewExecutor, Source, Timing
from dagcue.gateways.read_queue import Reader, ReadQueue

# The reads that `Readers` answers. All others are answered from dagcue's own database.
REMOTE = (SourceRead, UpstreamRuns)


class Readers:
    def __init__(
        self,
        sources: Mapping[str, tuple[Source, SourceSettings]],
        connections: Mapping[str, AirflowConnection],
        clock: Clock,
        timing: Timing,
        executor: NewExecutor,
    ) -> None:
        self.sources = {name: source for name, (source, _) in sources.items()}
        self._lanes = {
            ("source", name): ReadQueue(
                Reader(name, partial(_each, name, source, timing), own.max_concurrent, own.timeout),
                clock,
                executor(name),
            )
            for name, (source, own) in sources.items()
        }
        for name, airflow in connections.items():
            # Half of the Airflow's calls at most, so that waiting never crowds out launching.
            threads = max(1, airflow.settings.max_concurrent // 2)
            # A read of runs takes several calls.
            patience = 3 * airflow.settings.timeout
            reader = Reader(
                f"Airflow '{name}'", UpstreamReader(airflow).read, threads, patience, _dag_and_task
            )
            self._lanes["airflow", name] = ReadQueue(reader, clock, executor(f"upstreams-{name}"))

    def submit(self, reads: Iterable[tuple[Any, str]]) -> dict[Hashable, Future[Any]]:
        """Takes each read with the rule that wants it. Every future gets an answer, never an exception."""
        by_lane: dict[tuple[str, str], list[tuple[Hashable, str]]] = defaultdict(list)
        for read, rule in reads:
            lane = ("airflow", read.airflow) if isinstance(read, UpstreamRuns) else ("source", read.source)
            by_lane[lane].append((read, rule))
        futures: dict[Hashable, Future[Any]] = {}
        for lane, wanted in by_lane.items():
            futures |= self._lanes[lane].submit(wanted)
        return futures

    def read_now(self, reads: Iterable[Hashable], rule: str) -> dict[Hashable, Any]:
        futures = self.submit((read, rule) for read in reads)
        while wait(futures.values(), timeout=1).not_done:
            self.expire()
        return {read: future.result() for read, future in futures.items()}

    def expire(self) -> None:
        for lane in self._lanes.values():
            lane.expire()

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.close()
        for source in self.sources.values():
            source.close()


def _each(name: str, source: Source, timing: Timing, reads: Sequence[Hashable]) -> list[Any]:
    answers: list[Any] = []
    for read in reads:
        began = time.monotonic()
        answers.append(source.read(read))
        timing(name, time.monotonic() - began, isinstance(answers[-1], Unreadable))
    return answers


def _dag_and_task(read: UpstreamRuns) -> Hashable:
    return read.dag, read.task
