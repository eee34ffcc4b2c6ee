"""A rule's schedule: its crons or its interval, and its bounds, calendar and catch-up policy."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from dagcue.core.time.calendar import Calendar
from dagcue.core.time.cron import ScheduleError, parse_cron, resolve_hashes
from dagcue.core.time.recurrence import Crons, Interval, Recurrence

__all__ = ["CATCH_UP", "MAX_CRONS", "ON_HOLIDAY", "Schedule", "ScheduleError", "parse_cron"]

ON_HOLIDAY = ("skip", "next", "previous")
CATCH_UP = ("all", "latest", "none")
MAX_CRONS = 24


@dataclass(frozen=True, slots=True)
class Schedule:
    """A rule's schedule settings. It has either `cron`, which may be several, or `every`.

    `start` and `end` are inclusive. With `working_day`, a cron gives only the time and the months. `cron` is
    normalised, with each `H` resolved for `rule_name`, and `written_crons` keeps it as it was given.
    """

    cron: str | tuple[str, ...] = ()
    start: datetime | None = None
    end: datetime | None = None
    calendar: Calendar | None = None
    on_holiday: str = "skip"
    working_day: int | None = None
    catch_up: str = "all"
    catch_up_window: timedelta = timedelta(days=3)
    every: Interval | None = None
    rule_name: str = field(default="", compare=False, repr=False)
    written_crons: tuple[str, ...] = field(init=False, compare=False, repr=False)
    recurrence: Recurrence = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        written = (self.cron,) if isinstance(self.cron, str) else self.cron
        if bool(written) == bool(self.every):
            raise ScheduleError("A schedule has either cron or every.")
        crons = tuple(dict.fromkeys(resolve_hashes(parse_cron(each), self.rule_name) for each in written))
        object.__setattr__(self, "written_crons", written)
        object.__setattr__(self, "cron", crons[0] if len(crons) == 1 else crons)
        object.__setattr__(self, "recurrence", self.every or Crons(crons))
        for name, choices in (("on_holiday", ON_HOLIDAY), ("catch_up", CATCH_UP)):
            if getattr(self, name) not in choices:
                raise ScheduleError(f"{name} must be one of {', '.join(choices)}.")

    @property
    def crons(self) -> tuple[str, ...]:
        return (self.cron,) if isinstance(self.cron, str) else self.cron

    @property
    def signature(self) -> object:
        """A value that changes with the times that the schedule names. Digests of it are stored."""
        if self.every:
            return self.every.length.total_seconds(), self.every.start.isoformat(), str(self.every.clock)
        return self.cron

    def covers(self, instant: datetime) -> bool:
        """Returns whether `instant` is between `start` and `end`."""
        return (self.start is None or self.start <= instant) and (self.end is None or instant <= self.end)
