"""How much a run passed through XCom. Airflow lists no sizes, so values are fetched, measured and dropped."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from dagcue.advisor.doctor.probe import Probe, Unread
from dagcue.advisor.doctor.records import Run, run_path
from dagcue.core.documents.read import compact
from dagcue.gateways.airflow.links import segment
from dagcue.gateways.airflow.records import Row

# A value is worth a word from the first size, and is a burden on the database from the second.
NOTABLE_BYTES = 100_000
LARGE_BYTES = 1_000_000

_LISTED_PER_RUN = 200
_MEASURED_PER_RUN = 20


@dataclass(frozen=True)
class Value:
    task: str
    key: str
    size: int
    # How long Airflow took to hand it over.
    seconds: float = 0.0


@dataclass(frozen=True)
class Volume:
    dag: str
    run: str
    count: int
    measured: tuple[Value, ...]
    # Why some values were not measured.
    gap: str | None = None

    @property
    def size(self) -> int:
        return sum(value.size for value in self.measured)

    @property
    def largest(self) -> Value | None:
        return max(self.measured, key=lambda value: value.size, default=None)

    def as_json(self) -> dict[str, Any]:
        sizes = {"count": self.count, "measured": len(self.measured), "bytes": self.size}
        return {"dag": self.dag, "run_id": self.run, **sizes}


class Scale:
    """Stops fetching once it has had so many values or bytes, over all the runs it is given."""

    def __init__(self, probe: Probe, values: int = 200, size: int = 50_000_000) -> None:
        self._probe = probe
        self._values, self._size = values, size

    def weigh(self, run: Run) -> Volume | Unread:
        path = f"{run_path(run)}/taskInstances/~/xcomEntries"
        listed = self._probe.many(path, "xcom_entries", _entry, _LISTED_PER_RUN)
        if isinstance(listed, Unread):
            return listed
        measured, gap = [], "dagcue fetches only so many"
        for entry in _each_kind_first(listed.items)[:_MEASURED_PER_RUN]:
            if self._values <= 0 or self._size <= 0:
                break
            value = self._fetch(run, *entry)
            if isinstance(value, Unread):
                gap = value.cause
            else:
                measured.append(value)
                self._size -= value.size
        return Volume(
            run.dag, run.id, listed.total, tuple(measured), gap if len(measured) < listed.total else None
        )

    def _fetch(self, run: Run, task: str, key: str, index: int) -> Value | Unread:
        self._values -= 1
        path = f"{run_path(run)}/taskInstances/{segment(task)}/xcomEntries/{segment(key)}"
        began = time.monotonic()

        def measure(reply: Any) -> Value:
            seconds = time.monotonic() - began
            return Value(task, key, len(compact(reply["value"]).encode(errors="replace")), seconds)

        return self._probe.one(
            path, measure, {"stringify": "false"} | ({"map_index": index} if index >= 0 else {})
        )


def _entry(row: Row) -> tuple[str, str, int]:
    return str(row["task_id"]), str(row["key"]), int(row.get("map_index", -1))


def _each_kind_first(entries: list[tuple[str, str, int]]) -> list[tuple[str, str, int]]:
    """So that one mapped task's many values do not crowd out another task's only one."""
    seen: Counter[tuple[str, str]] = Counter()
    ranked = []
    for entry in entries:
        seen[entry[:2]] += 1
        ranked.append((seen[entry[:2]], entry))
    return [entry for _, entry in sorted(ranked)]
