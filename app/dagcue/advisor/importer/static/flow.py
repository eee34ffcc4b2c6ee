"""Describes how a block of statements may end, when it is not known which of its branches runs."""

from dataclasses import dataclass
from enum import Flag, auto
from typing import Any


class Way(Flag):
    """The ways to leave a block. A block that is sure to raise has none."""

    NONE = 0
    NEXT = auto()
    CONTINUE = auto()
    BREAK = auto()
    RETURN = auto()


@dataclass(frozen=True)
class Ending:
    """Every way in which a block may end, with each value that it may return."""

    ways: Way = Way.NEXT
    results: tuple[Any, ...] = ()

    def __or__(self, other: "Ending") -> "Ending":
        return Ending(self.ways | other.ways, self.results + other.results)

    def without(self, ways: Way) -> "Ending":
        return Ending(self.ways & ~ways, self.results)
