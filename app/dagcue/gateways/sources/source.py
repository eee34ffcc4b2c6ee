"""What every source does alike: answer in time, never raise, and keep secrets out of causes."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from dagcue.config.settings import SourceSettings
from dagcue.config.sources import SourceSchema
from dagcue.core.conditions.reads import SourceRead, Unreadable
from dagcue.core.time.duration import format_duration
from dagcue.gateways.sources.error_text import Redactor, fit, network_fault
from dagcue.gateways.threads import Overdue, TimeLimiter, TooManyOverdue

R = TypeVar("R", bound=SourceRead)
T = TypeVar("T")

# Lets a driver's own time-out fire first, which also stops the work at the other end.
_GRACE_SECONDS = 0.5
# A thread in a driver that ignores time-outs cannot be ended, only counted.
MAX_ABANDONED = 32


class UnreadableError(Exception):
    """Ends a read. `problem` follows the source's name, and is our own words, so it holds no secret."""

    def __init__(self, problem: str, *, outage: bool = False) -> None:
        super().__init__(problem)
        self.outage = outage


class Call:
    """One read in progress."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        # The source has shown that it is there, so a failure from here on is this read's alone.
        self.reached = False
        # Called from another thread to unblock the read once it is given up.
        self.abort: Callable[[], object] | None = None

    @property
    def overdue(self) -> bool:
        return time.monotonic() >= self._deadline

    def remaining(self) -> float:
        """Seconds left, which is never zero: drivers take that for no limit."""
        if self.overdue:
            raise TimeoutError
        return max(0.001, self._deadline - time.monotonic())


class BaseSource(ABC, Generic[R]):
    """The base class of source types. `R` is the read, or the union of reads, that the source answers.

    A subclass sets `reads` and implements `check`, `_read` and `_probe`. The last two may block and may raise
    anything: this class enforces the timeout, turns errors into `Unreadable` and redacts secrets. They are
    called from several threads at once. The constructor must do no IO.
    """

    # The classes that make up `R`.
    reads: tuple[type[R], ...]
    # To give the type settings of its own, subclass `SourceSchema`. They arrive in `settings.extra`.
    schema: ClassVar[type[SourceSchema]] = SourceSchema

    def __init__(self, settings: SourceSettings) -> None:
        self.settings = settings
        self._redact = Redactor(settings)
        self.limiter = TimeLimiter(f"source-{settings.name}", MAX_ABANDONED)

    def read(self, read: Any) -> Any:
        """Returns the answer to the read, or `Unreadable`, within the source's timeout."""
        if not isinstance(read, self.reads):
            return self._unreadable(f"is of type {self.settings.type}, which this condition cannot read")
        return self._in_time(partial(self._read, read))

    def probe(self) -> Unreadable | None:
        """Try the connection."""
        return self._in_time(self._probe)

    def settings_error(self) -> str | None:
        return self.check(self.settings)

    def close(self) -> None:
        """Release idle connections. A later read opens new ones."""

    @staticmethod
    @abstractmethod
    def check(settings: SourceSettings) -> str | None:
        """What is wrong with the settings, without quoting them."""

    @abstractmethod
    def _read(self, read: R, call: Call) -> object:
        """Returns the answer to the read. Sets `call.reached` as soon as the source has responded."""

    @abstractmethod
    def _probe(self, call: Call) -> None:
        """Connects to the source, and raises if it cannot."""

    def _in_time(self, work: Callable[[Call], T]) -> T | Unreadable:
        """Work in a thread of its own: a name look-up, a frozen server or a dead mount heeds no time-out."""
        seconds = self.settings.timeout.total_seconds()
        call = Call(seconds)
        try:
            return self.limiter.call(partial(self._attempt, work, call), seconds + _GRACE_SECONDS)
        except TooManyOverdue:
            return self._unreadable(f"has left {MAX_ABANDONED} earlier reads unanswered", outage=True)
        except RuntimeError:
            return self._unreadable("was not read, because dagcue could not start a thread")
        except Overdue:
            if call.abort:
                with suppress(Exception):
                    call.abort()
            return self._late(call)

    def _attempt(self, work: Callable[[Call], T], call: Call) -> T | Unreadable:
        try:
            if problem := self.check(self.settings):
                raise UnreadableError(f"is set up wrongly: {problem}", outage=True)
            return work(call)
        except UnreadableError as error:
            return self._unreadable(str(error), outage=error.outage)
        except Exception as error:
            if call.overdue or isinstance(error, TimeoutError):
                return self._late(call)
            return self._unreadable(self._explain(error, call), outage=not call.reached)

    def _explain(self, error: Exception, call: Call) -> str:
        return network_fault(error) or f"could not be read: {self._redact(error)}"

    def _late(self, call: Call) -> Unreadable:
        limit = format_duration(self.settings.timeout)
        return self._unreadable(f"did not answer within {limit}", outage=not call.reached)

    def _unreadable(self, problem: str, *, outage: bool = False) -> Unreadable:
        return Unreadable(fit(f"{self.settings.name} {problem}"), outage)
