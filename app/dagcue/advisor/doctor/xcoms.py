"""Measures how much data a run passed through XCom.

Airflow does not list sizes, so each value is fetched, measured and discarded.
"""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from dagcue.advisor.doctor.probe import Probe, Unread
from dagcue.advisor.doctor.records import Run, run_path
from dagcue.core.documents.read import compact_json
from dagcue.gateways.airflow.links import segment
from dagcue.gateways.airflow.records import Row

# A value of NOTABLE_BYTES is worth mentioning. A run that stores LARGE_BYTES is a burden on the database.
NOTABLE_BYTES = 100_000
LARGE_BYTES = 1_000_000

_LISTED_PER_RUN = 200
_MEASURED_PER_RUN = 20


@dataclass(frozen=True)
class XComValue:
    """The size in bytes of one XCom value."""

    task: str
    key: str
    size: int
    # How long it took to fetch the value from Airflow.
    seconds: float = 0.0


@dataclass(frozen=True)
class XComUsage:
    """The XComs of one run: how many there are, and the sizes of those that were measured."""

    dag: str
    run: str
    count: int
    measured: tuple[XComValue, ...]
    # Why some values were not measured, or None if all of them were.
    gap: str | None = None

    @property
    def size(self) -> int:
        return sum(value.size for value in self.measured)

    @property
    def largest(self) -> XComValue | None:
        return max(self.measured, key=lambda value: value.size, default=None)

    def as_json(self) -> dict[str, Any]:
        sizes = {"count": self.count, "measured": len(self.measured), "bytes": self.size}
        return {"dag": self.dag, "run_id": self.run, **sizes}


class XComSampler:
    """Measures the XComs of runs, within one budget of values and bytes that all the runs share."""

    def __init__(self, probe: Probe, max_values: int = 200, max_bytes: int = 50_000_000) -> None:
        self._probe = probe
        self._values_left, self._bytes_left = max_values, max_bytes

    def measure(self, run: Run) -> XComUsage | Unread:
        """Counts a run's XComs, and fetches a sample of them to find their sizes."""
        path = f"{run_path(run)}/taskInstances/~/xcomEntries"
        listed = self._probe.get_list(path, "xcom_entries", _parse_entry, _LISTED_PER_RUN)
        if isinstance(listed, Unread):
            return listed
        measured, gap = [], "dagcue fetches only a sample of the values"
        for entry in _interleave(listed.items)[:_MEASURED_PER_RUN]:
            if self._values_left <= 0 or self._bytes_left <= 0:
                break
            value = self._fetch(run, *entry)
            if isinstance(value, Unread):
                gap = value.cause
            else:
                measured.append(value)
                self._bytes_left -= value.size
        return XComUsage(
            run.dag, run.id, listed.total, tuple(measured), gap if len(measured) < listed.total else None
        )

    def _fetch(self, run: Run, task: str, key: str, index: int) -> XComValue | Unread:
        self._values_left -= 1
        path = f"{run_path(run)}/taskInstances/{segment(task)}/xcomEntries/{segment(key)}"
        began = time.monotonic()

        def parse(reply: Any) -> XComValue:
            seconds = time.monotonic() - began
            return XComValue(task, key, len(compact_json(reply["value"]).encode(errors="replace")), seconds)

        query: dict[str, str | int] = {"stringify": "false"}
        if index >= 0:
            query["map_index"] = index
        return self._probe.get(path, parse, query)


def _parse_entry(row: Row) -> tuple[str, str, int]:
    """Returns an XCom's task id, key and map index. The index is -1 if the task is not mapped."""
    return str(row["task_id"]), str(row["key"]), int(row.get("map_index", -1))


def _interleave(entries: list[tuple[str, str, int]]) -> list[tuple[str, str, int]]:
    """Orders the entries so that every (task, key) appears once before any appears twice.

    This keeps the many values of one mapped task from crowding another task's only value out of the sample.
    """
    seen: Counter[tuple[str, str]] = Counter()
    ranked = []
    for entry in entries:
        seen[entry[:2]] += 1
        ranked.append((seen[entry[:2]], entry))
    return [entry for _, entry in sorted(ranked)]
