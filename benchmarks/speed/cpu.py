"""Measures the CPU time of dagcue and of its PostgreSQL."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import psutil

from benchmarks.speed.results import ms


@dataclass(frozen=True)
class Cpu:
    """Seconds of CPU. SQLite runs inside dagcue, so its work is in `dagcue`."""

    dagcue: float = 0
    postgres: float = 0

    @property
    def total(self) -> float:
        return self.dagcue + self.postgres

    def __add__(self, other: "Cpu") -> "Cpu":
        return Cpu(self.dagcue + other.dagcue, self.postgres + other.postgres)

    def __sub__(self, other: "Cpu") -> "Cpu":
        return Cpu(self.dagcue - other.dagcue, self.postgres - other.postgres)

    def __truediv__(self, count: float) -> "Cpu":
        return Cpu(self.dagcue / count, self.postgres / count)

    def __str__(self) -> str:
        return ms(self.total) + (f" ({ms(self.postgres)} in PostgreSQL)" if self.postgres else "")


def process_tree(pid: int) -> list[psutil.Process]:
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """Adds up the CPU time of the processes, and of their children that have already ended."""
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
