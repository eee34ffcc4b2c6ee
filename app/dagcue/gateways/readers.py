"""Routes each remote read to the read queue of its source or its Airflow."""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from dagcue.config.settings import SourceSettings
from dagcue.core.conditions.dag import UpstreamRuns
from dagcue.core.conditions.reads import SourceRead, Unreadable
from dagcue.core.time.instant import Clock
from dagcue.gateways.airflow.connection import AirflowConnection
from dagcue.gateways.airflow.upstream_runs import UpstreamReader
from dagcue.gateways.protocols import NewExecutor, ReadTiming, Source
from dagcue.gateways.read_queue import Reader, ReadQueue
from dagcue.gateways.shared_reads import batch_key, read_together

# The reads that `Readers` answers. All others are answered from dagcue's own database.
REMOTE_READS = (SourceRead, UpstreamRuns)


class Readers:
    """Holds one read queue for each source, and one for each Airflow."""

    def __init__(
        self,
        sources: Mapping[str, tuple[Source, SourceSettings]],
        connections: Mapping[str, AirflowConnection],
        clock: Clock,
        timing: ReadTiming,
        executor: NewExecutor,
    ) -> None:
        self.sources = {name: source for name, (source, _) in sources.items()}
        self._queues = {
            ("source", name): ReadQueue(
                Reader(
                    name,
                    partial(read_together, partial(_timed_read, name, source, timing)),
                    settings.max_concurrent,
                    settings.timeout,
                    batch_key,
                ),
                clock,
                executor(name),
            )
            for name, (source, settings) in sources.items()
        }
        for name, airflow in connections.items():
            # Use at most half of the Airflow's concurrent calls, so that reads never crowd out launches.
            threads = max(1, airflow.settings.max_concurrent // 2)
            # Reading a DAG's runs takes several calls.
            timeout = 3 * airflow.settings.timeout
            reader = Reader(
                f"Airflow '{name}'", UpstreamReader(airflow).read, threads, timeout, _dag_and_task
            )
            self._queues["airflow", name] = ReadQueue(reader, clock, executor(f"upstreams-{name}"))

    def submit(self, reads: Iterable[tuple[Any, str]]) -> dict[Hashable, Future[Any]]:
        """Queues reads, each given with the name of the rule that needs it, and returns their futures.

        A future never raises. A read that fails is answered with `Unreadable`.
        """
        by_queue: dict[tuple[str, str], list[tuple[Hashable, str]]] = defaultdict(list)
        for read, rule in reads:
            key = ("airflow", read.airflow) if isinstance(read, UpstreamRuns) else ("source", read.source)
            by_queue[key].append((read, rule))
        futures: dict[Hashable, Future[Any]] = {}
        for key, wanted in by_queue.items():
            if key in self._queues:
                futures |= self._queues[key].submit(wanted)
            else:
                futures |= {read: _not_configured(key[1]) for read, _ in wanted}
        return futures

    def read_now(self, reads: Iterable[Hashable], rule: str) -> dict[Hashable, Any]:
        """Makes the reads and blocks until all are answered."""
        futures = self.submit((read, rule) for read in reads)
        while wait(futures.values(), timeout=1).not_done:
            self.expire()
        return {read: future.result() for read, future in futures.items()}

    def expire(self) -> None:
        """Fails the reads that are overdue. Whoever waits on the futures must call this regularly."""
        for queue in self._queues.values():
            queue.expire()

    def close(self) -> None:
        for queue in self._queues.values():
            queue.close()
        for source in self.sources.values():
            source.close()


def _not_configured(name: str) -> Future[Any]:
    """Returns the finished future for a read of a source or an Airflow that this process does not have."""
    future: Future[Any] = Future()
    future.set_result(Unreadable(f"{name} is not in dagcue.toml"))
    return future


def _timed_read(name: str, source: Source, timing: ReadTiming, read: Hashable) -> Any:
    """Makes the read, and reports how long it took and how it went."""
    started = time.monotonic()
    answer = source.read(read)
    timing(name, time.monotonic() - started, answer if isinstance(answer, Unreadable) else None)
    return answer


def _dag_and_task(read: UpstreamRuns) -> Hashable:
    """Returns the batch key, so that queued reads of the same DAG and task are made together."""
    return read.dag, read.task, read.task_group
