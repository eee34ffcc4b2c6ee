"""Runs blocking calls in threads, and gives up on those that do not return in time."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_IDLE_SECONDS = 5
_Job = tuple[Future[Any], Callable[[], object]]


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


class ReusedThreads(Executor):
    """Runs each call at once in a daemon thread, and keeps the thread for a while to run later calls.

    Starting a thread costs more than a quick call, such as a look at a local file.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        # The inbox of each thread that has no call to run.
        self._idle: list[SimpleQueue[_Job]] = []

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            inbox = self._idle.pop() if self._idle else None
        if inbox is None:
            inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), name=self._name, daemon=True).start()
        inbox.put((future, partial(fn, *args, **kwargs)))
        return future

    def _serve(self, inbox: SimpleQueue[_Job]) -> None:
        """Runs the calls that come to the inbox, until none has come for `_IDLE_SECONDS`."""
        while True:
            try:
                self._run(inbox, *inbox.get(timeout=_IDLE_SECONDS))
            except Empty:
                with self._lock:
                    # Otherwise a caller has just taken the inbox, and its call is on the way.
                    if inbox in self._idle:
                        self._idle.remove(inbox)
                        return

    def _run(self, inbox: SimpleQueue[_Job], future: Future[Any], call: Callable[[], object]) -> None:
        try:
            finish = partial(future.set_result, call())
        except Exception as error:
            finish = partial(future.set_exception, error)
        # The thread is offered first, so that the caller finds it for its next call.
        with self._lock:
            self._idle.append(inbox)
        finish()


class Overdue(Exception):
    """The call did not return in time. It may still be running."""


class TooManyOverdue(Exception):
    """The call was not made, because too many earlier ones are still running past their time."""


class TimeLimiter:
    """Puts a time limit on calls that may ignore their own, such as a name look-up or a reply that drips.

    Python cannot kill a thread, so an overdue call is left running. At most `most_overdue` may be.
    """

    def __init__(self, name: str, most_overdue: int) -> None:
        self._threads, self._most_overdue = ReusedThreads(name), most_overdue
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
        try:
            future.exception(seconds)
        except TimeoutError:
            with self._lock:
                self._overdue.append(future)
            raise Overdue from None
        return future.result()
