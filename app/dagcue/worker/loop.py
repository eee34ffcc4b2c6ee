"""A thread that sleeps until it is woken, then takes steps until none finds more to do."""

import threading
import time
from collections.abc import Callable, Sequence

import structlog

from dagcue.core.errors import ServiceUnavailable

log = structlog.get_logger()

Step = Callable[[], bool]

_AFTER_A_FAULT_SECONDS = 1
_LONGEST_GATHERING_SECONDS = 0.2


def guarded(name: str, action: Callable[[], object]) -> object | None:
    """What the action returned, or None if it failed. The work is stored, and will be found again."""
    try:
        return action() or False
    except ServiceUnavailable as error:
        log.warning("database_unavailable", task=name, cause=error.cause or str(error))
    except Exception:
        log.exception("task_failed", task=name)
    return None


class Loop(threading.Thread):
    def __init__(
        self, name: str, steps: Sequence[Step], stopping: threading.Event, gathers: bool = False
    ) -> None:
        """With `gathers`, a steady trickle of work is left to gather into batches, which cost far less."""
        super().__init__(name=name, daemon=True)
        self.steps, self._stopping = steps, stopping
        self._woken, self._gathers = threading.Event(), gathers

    def wake(self) -> None:
        if not self._woken.is_set():
            self._woken.set()

    def run(self) -> None:
        while self._woken.wait() and not self._stopping.is_set():
            self._woken.clear()
            began = time.monotonic()
            results = [guarded(self.name, step) for step in self.steps]
            if any(results):
                self.wake()
            elif None in results:
                self._stopping.wait(_AFTER_A_FAULT_SECONDS)
            elif self._gathers and self._woken.is_set():
                # More came during the round. Work that comes alone never waits.
                self._stopping.wait(min(4 * (time.monotonic() - began), _LONGEST_GATHERING_SECONDS))
