"""A chain of four rules whose first file is late today, which puts the last one's deadline at risk.

Its times are set by when the demo starts, so that the file is late and the deadline still ahead at any hour.
"""

from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from typing import Any

CHAIN = ("load-prices", "clean-prices", "price-mart", "price-report")
# The days on which the file came on time, which is one more than a forecast needs.
USUAL_DAYS = 6
FILE_AFTER_TICK = timedelta(minutes=30)
_TICK_BEFORE_START = timedelta(hours=2)
# This is well inside the deadline's last hour at the start, when even a close call has had its warning.
_DEADLINE_AFTER_TICK = _TICK_BEFORE_START + timedelta(minutes=50)


def todays_tick(start: datetime) -> datetime:
    return (start - _TICK_BEFORE_START).replace(second=0, microsecond=0)


def file_path(day: date | str) -> str:
    return f"prices/{day}.csv"


def chain_rules(tick: datetime) -> list[dict[str, Any]]:
    """Returns the four rules. Only the first has a schedule, and only the last has a deadline."""
    file = {"name": "prices", "type": "file", "source": "landing", "path": file_path("{{ partition.key }}")}
    first = _rule(CHAIN[0], file) | {"schedule": {"cron": f"{tick.minute} {tick.hour} * * *"}}
    later = [
        _rule(name, {"name": "upstream", "type": "rule", "rule": above}) for above, name in pairwise(CHAIN)
    ]
    partition_end = datetime.combine(tick.date() + timedelta(days=1), time(), UTC)
    minutes = (tick + _DEADLINE_AFTER_TICK - partition_end) // timedelta(minutes=1)
    deadline = {"name": "before-trading", "from": "partition_end", "after": f"{minutes}m", "warn": True}
    return [first, *later[:-1], later[-1] | {"deadlines": [deadline]}]


def _rule(name: str, condition: dict[str, str]) -> dict[str, Any]:
    launch = {"dag": name.replace("-", "_")}
    return {"name": name, "partition": {"grain": "day"}, "conditions": [condition], "launch": launch}
