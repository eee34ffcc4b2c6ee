"""A clock that moves only when it is told to."""

from datetime import datetime, timedelta

from dagcue.core.time.duration import parse_duration
from dagcue.core.time.instant import parse_instant


class VirtualClock:
    """Call it for the time, as with any `Clock`."""

    def __init__(self, start: datetime) -> None:
        self.now = start

    def __call__(self) -> datetime:
        return self.now

    def advance(self, by: timedelta | str) -> None:
        self.now += parse_duration(by) if isinstance(by, str) else by

    def set(self, instant: str) -> None:
        self.now = parse_instant(instant)
