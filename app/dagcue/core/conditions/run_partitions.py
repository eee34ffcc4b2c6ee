"""Reads the time that the key of a partitioned Airflow run stands for."""

from contextlib import suppress
from datetime import datetime, time, timedelta, tzinfo

from dagcue.core.time.date_parsing import ParsedDate, TimeError, parse_date_text
from dagcue.core.time.instant import instant_of, local_instant
from dagcue.core.time.partition import Grain, PartitionError
from dagcue.core.time.timeline import Timeline

# The grains whose keys may stand for other dates in one rule than in another.
NAMED_GRAINS = (Grain.QUARTER, Grain.YEAR, Grain.PERIOD)
_LONGEST_MONTH = timedelta(days=31)


def partition_time_in(
    timeline: Timeline, key: str | None, date: datetime | None, *, as_written: bool
) -> datetime | None:
    """Returns what `partition_time` does, but reads a period, a quarter or a year as the timeline's own."""
    if key and timeline.grain in NAMED_GRAINS:
        for part in key.split("|"):
            with suppress(TimeError, PartitionError):
                # A partition date comes from Airflow's timetable, which knows best what its quarter is.
                if _is_period(timeline, part) or (not date and _is_quarter_or_year(part, key)):
                    return timeline.parse(part).start
    return partition_time(key, date, timeline.zone, as_written=as_written)


def _is_period(timeline: Timeline, part: str) -> bool:
    return timeline.periods is not None and timeline.periods.find(part) is not None


def _is_quarter_or_year(part: str, key: str) -> bool:
    """Says whether that part of a key names several months. A number beside other parts is an id."""
    if part.isdecimal() and part != key:
        return False
    parsed = parse_date_text(part)
    return parsed.last - parsed.first > _LONGEST_MONTH


def partition_time(
    key: str | None, date: datetime | None, zone: tzinfo, *, as_written: bool
) -> datetime | None:
    """Returns the instant that places a run with that key and partition date, or None if they name none.

    With `as_written`, the key's date and time are read in `zone`, whatever zone its timetable has.
    """
    parsed = _date_in(key) if key else None
    if parsed and as_written:
        return local_instant(parsed.first, parsed.clock or time(), zone)
    return instant_of(parsed, zone) if parsed and not date else date


def _date_in(key: str) -> ParsedDate | None:
    # Airflow joins the parts of a compound key with a bar. A short number is more likely an id than a year.
    for part in key.split("|"):
        if not (part.isdecimal() and len(part) < 8):
            with suppress(TimeError):
                return parse_date_text(part)
    return None
