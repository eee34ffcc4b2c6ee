"""The thread that runs one step of the worker."""

import threading
import time
from collections.abc import Callable

import structlog

from dagcue.core.errors import ServiceUnavailable, Superseded

log = structlog.get_logger()

# Does one batch of work, and returns whether there may be more to do at once.
Step = Callable[[], bool]

_PAUSE_AFTER_ERROR_SECONDS = 1
_MAX_LINGER_SECONDS = 0.2
_MAX_GIVE_WAY_SECONDS = 5


def run_guarded(name: str, action: Callable[[], object]) -> object | None:
    """Calls the action and logs any exception. Returns None if it failed, and otherwise its result or False.

    No work is lost by a failure, because what is due stays in the database and is found again.
    """
    try:
        return action() or False
    except Superseded:
        return None
    except ServiceUnavailable as error:
        log.warning("database_unavailable", task=name, cause=error.cause or str(error))
    except Exception:
        log.exception("task_failed", task=name)
    return None


class Loop(threading.Thread):
    """Sleeps until it is woken, then runs its step again and again until that has no more to do.

    Each step has a loop to itself, so one that is slow or failing holds up no other.

    With `lingers`, it pauses briefly when work keeps trickling in, so that the work is done in batches, which
    cost far less. `report` is told of each failure of the step, and with None of the success that follows.

    With `gives_way`, it rests after each step, so that it works for no more than a tenth of the time.
    """

    def __init__(
        self,
        name: str,
        step: Step,
        stopping: threading.Event,
        report: Callable[[str | None], None],
        lingers: bool = False,
        gives_way: bool = False,
    ) -> None:
        super().__init__(name=name, daemon=True)
        self.step, self._stopping, self._report = step, stopping, report
        self._woken, self._lingers = threading.Event(), lingers
        self._gives_way = gives_way

    def wake(self) -> None:
        if not self._woken.is_set():
            self._woken.set()

    def run(self) -> None:
        failed = False
        while self._woken.wait() and not self._stopping.is_set():
            self._woken.clear()
            began = time.monotonic()
            result = run_guarded(self.name, self.step)
            if failed or result is None:
                failed = result is None
                self._report("It keeps failing, and dagcue's log says why." if failed else None)
            if result:
                self.wake()
                if self._gives_way:
                    self._stopping.wait(min(9 * (time.monotonic() - began), _MAX_GIVE_WAY_SECONDS))
            elif result is None:
                self._stopping.wait(_PAUSE_AFTER_ERROR_SECONDS)
            elif self._lingers and self._woken.is_set():
                # More work arrived during this round, so let it build up. Isolated work never waits.
                self._stopping.wait(min(4 * (time.monotonic() - began), _MAX_LINGER_SECONDS))
