"""Round-robin among the teams that have work waiting."""

from collections.abc import Iterable
from itertools import count


class Turns:
    """Remembers the order in which teams were last served by one loop."""

    def __init__(self) -> None:
        self._numbers = count(1)
        self._last: dict[str, int] = {}

    def take(self, teams: Iterable[str]) -> str:
        """Gives the turn to whichever of the teams has gone the longest without one."""
        team = min(teams, key=lambda each: self._last.get(each, 0))
        self._last[team] = next(self._numbers)
        return team
