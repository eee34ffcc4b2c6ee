"""Counts a launcher's unfinished sends by team and by DAG, so that none can use up the room of others."""

from collections import Counter
from datetime import datetime

from dagcue.core.decisions.decision import Decision
from dagcue.gateways.airflow.circuit_breaker import CircuitBreaker
from dagcue.services.runs.look_ups import PATIENCE


class SendWindow:
    """Gives each team as many unfinished sends as the circuit breaker's window.

    A DAG is *stalled* while Airflow answers none of its sends. Those then stop counting against the window,
    so that the team's other DAGs can go on, up to twice the largest window in all.
    """

    def __init__(self, breaker: CircuitBreaker) -> None:
        self._breaker = breaker
        # The number of unfinished sends for each DAG and team.
        self._sends: dict[str, Counter[str]] = {}
        # When each of those DAGs last had a send answered or, failing that, began the first.
        self._progress_at: dict[str, datetime] = {}

    def __len__(self) -> int:
        return sum(teams.total() for teams in self._sends.values())

    def add(self, decision: Decision, now: datetime) -> None:
        dag = decision.planned_run.dag
        self._sends.setdefault(dag, Counter())[decision.team] += 1
        self._progress_at.setdefault(dag, now)

    def remove(self, decision: Decision, now: datetime, *, answered: bool) -> None:
        dag = decision.planned_run.dag
        self._sends[dag][decision.team] -= 1
        if not self._sends[dag].total():
            del self._sends[dag], self._progress_at[dag]
        elif answered:
            self._progress_at[dag] = now

    def room(self, now: datetime) -> tuple[int, set[str]]:
        """Returns how many decisions may be claimed now, and the teams that may have none of them.

        A team waits until half of its window is free, so that a busy launcher claims many at a time.
        """
        window = self._breaker.window
        total: Counter[str] = Counter()
        moving: Counter[str] = Counter()
        for dag, teams in self._sends.items():
            total.update(teams)
            if not self._is_stalled(dag, now):
                moving.update(teams)
        full = {
            team
            for team, count in total.items()
            if 2 * moving[team] > window or count >= 2 * self._breaker.max_window
        }
        return window - max((count for team, count in moving.items() if team not in full), default=0), full

    def backed_up_dags(self, now: datetime) -> frozenset[str]:
        """Returns the stalled DAGs that have so many unfinished sends that they may be given no more."""
        return frozenset(
            dag
            for dag, teams in self._sends.items()
            if self._is_stalled(dag, now) and 2 * teams.total() >= self._breaker.max_window
        )

    def _is_stalled(self, dag: str, now: datetime) -> bool:
        return now - self._progress_at[dag] >= PATIENCE
