"""Runs blocking calls in threads, and gives up on those that do not return in time."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def new_executor(name: str, threads: int | None = None) -> Executor:
    """Makes a pool of that many threads or, without a number, an executor with a thread for each call."""
    return ThreadPoolExecutor(threads, name) if threads else DaemonThreads(name)


class DaemonThreads(Executor):
    """Starts a daemon thread for each call. Unlike a pool's, a hung one does not keep the process alive."""

    def __init__(self, name: str) -> None:
        self._name = name

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def call() -> None:
            try:
                future.set_result(fn(*args, **kwargs))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=call, name=self._name, daemon=True).start()
        return future


class Overdue(Exception):
    """The call did not return in time. It may still be running."""


class TooManyOverdue(Exception):
    """The call was not made, because too many earlier ones are still running past their time."""


class TimeLimiter:
    """Puts a time limit on calls that may ignore their own, such as a name look-up or a reply that drips.

    Python cannot kill a thread, so an overdue call is left running. At most `most_overdue` may be.
    """

    def __init__(self, name: str, most_overdue: int) -> None:
        self._threads, self._most_overdue = DaemonThreads(name), most_overdue
        self._lock = threading.Lock()
        self._overdue: list[Future[Any]] = []

    @property
    def overdue(self) -> int:
        """The number of calls that were given up on and have not returned yet."""
        with self._lock:
            self._overdue = [each for each in self._overdue if not each.done()]
            return len(self._overdue)

    def call(self, work: Callable[[], T], seconds: float) -> T:
        """Returns what `work` returns, or raises what it raises, unless it takes longer than `seconds`."""
        if self.overdue >= self._most_overdue:
            raise TooManyOverdue
        future = self._threads.submit(work)
        if wait([future], seconds).not_done:
            with self._lock:
                self._overdue.append(future)
            raise Overdue
        return future.result()
