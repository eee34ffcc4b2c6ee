"""The threads that consume queues. They wait on a broker, so each queue has its own."""

import threading
import time
from collections.abc import Callable

from dagcue.services.queues.consume import QueueConsumer
from dagcue.services.runtime.runtime import Runtime
from dagcue.worker.loop import run_guarded

_PAUSE_AFTER_ERROR_SECONDS = 1


class QueueLoops:
    """Runs two threads for each queue until `stopping` is set: one consumes it, and one measures its lag."""

    def __init__(self, rt: Runtime, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._threads = []
        for name in rt.queues:
            consumer = QueueConsumer(rt, name)
            self._threads += [
                threading.Thread(target=self._consume, args=[consumer], name=f"consume-{name}", daemon=True),
                threading.Thread(
                    target=self._repeat, args=[consumer.measure], name=f"lag-{name}", daemon=True
                ),
            ]

    @property
    def is_alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def join(self, deadline: float) -> None:
        """Waits for the batches under way to be stored and acknowledged, until a monotonic deadline."""
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _consume(self, consumer: QueueConsumer) -> None:
        self._repeat(consumer.step)
        run_guarded("stop", consumer.stop)

    def _repeat(self, step: Callable[[], float]) -> None:
        """Calls the step again and again, and rests for as many seconds as it returns."""
        while not self._stopping.is_set():
            rest = run_guarded(threading.current_thread().name, step)
            self._stopping.wait(rest if isinstance(rest, int | float) else _PAUSE_AFTER_ERROR_SECONDS)
