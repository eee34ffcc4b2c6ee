"""Tells the time by PostgreSQL's clock, without asking it each time."""

import time
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

_CHECK_SECONDS = 60
# A smaller difference between the clocks is noise in the measurement, and is ignored.
_MIN_SKEW = timedelta(milliseconds=20)
# If this machine's clock moves by more than this against its monotonic clock, it has been set.
_STEP_SECONDS = 0.5


class ServerClock:
    """This machine's clock, corrected by its measured distance from the server's."""

    def __init__(self) -> None:
        self._skew = timedelta(0)
        self._next_check = 0.0
        self._offset = _wall_offset()

    def now(self) -> datetime:
        return datetime.now(UTC) + self._skew

    def expire(self) -> None:
        """Makes the next `refresh` measure, because the server may be a different one."""
        self._next_check = 0.0

    def refresh(self, connection: sa.Connection) -> None:
        """Measures the skew, if the last measurement is old or this machine's clock has been set since."""
        if time.monotonic() < self._next_check and abs(_wall_offset() - self._offset) < _STEP_SECONDS:
            return
        before = datetime.now(UTC)
        server_time = connection.execute(sa.select(sa.func.clock_timestamp())).scalar_one()
        after = datetime.now(UTC)
        # The database read its clock between our two readings, so only a time outside them shows skew.
        skew = max(server_time - after, timedelta(0)) + min(server_time - before, timedelta(0))
        self._skew = skew if abs(skew) > _MIN_SKEW else timedelta(0)
        self._offset = _wall_offset()
        self._next_check = time.monotonic() + _CHECK_SECONDS


def _wall_offset() -> float:
    return time.time() - time.monotonic()
