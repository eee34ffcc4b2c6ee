"""Tracks the facts that admission is waiting for, so that the launcher never blocks on a read of Airflow."""

from collections.abc import Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from dagcue.core.decisions.decision import Decision
from dagcue.gateways.airflow.connection import AirflowConnection, Fact
from dagcue.store.wakeups import Wakeups, Work

# For this long, decisions that wait for Airflow's answer are only passed over, which costs no write. After
# that they are held at a barrier, so that they stand in nobody's way.
PATIENCE = timedelta(seconds=0.25)


@dataclass(eq=False)
class _LookUp:
    future: Future[Any]
    patient_until: datetime
    # The DAGs whose decisions wait for it.
    dags: set[str] = field(default_factory=set)
    # The barriers at which decisions were held once it was overdue.
    barriers: set[str] = field(default_factory=set)


class LookUps:
    """The look-ups that one launcher has started, and whose answers it has yet to act on."""

    def __init__(self, airflow: AirflowConnection, wakeups: Wakeups) -> None:
        self._airflow, self._wakeups = airflow, wakeups
        self._started: dict[Fact, _LookUp] = {}

    def __len__(self) -> int:
        return len(self._started)

    def start(self, needs: Mapping[Fact, Collection[Decision]], now: datetime) -> None:
        """Starts fetching the facts that those decisions need. Each answer wakes the launcher."""
        # Decisions that were woken together compete for what has come free. They wait for each other's facts,
        # or the quickest answer would win, whatever their priorities and their teams' turns.
        rivals = {each.planned_run.dag for waiting in needs.values() for each in waiting if each.barrier}
        for fact, waiting in needs.items():
            if fact not in self._started:
                future = self._airflow.start_fetch(fact, next(iter(waiting)).team)
                self._started[fact] = _LookUp(future, now + PATIENCE)
                future.add_done_callback(lambda _: self._wakeups.send(Work.LAUNCH))
            self._started[fact].dags.update(each.planned_run.dag for each in waiting)
            if any(each.barrier for each in waiting):
                self._started[fact].dags.update(rivals)

    def awaited_dags(self, now: datetime) -> set[str]:
        """Returns the DAGs whose decisions are passed over, because an answer is expected at any moment."""
        return {dag for each in self._started.values() if now < each.patient_until for dag in each.dags}

    def is_overdue(self, fact: Fact, now: datetime) -> bool:
        return fact in self._started and now >= self._started[fact].patient_until

    def open_when_answered(self, fact: Fact, barriers: Collection[str]) -> None:
        """Notes the barriers at which decisions are held until an overdue fact comes."""
        self._started[fact].barriers.update(barriers)

    def collect(self) -> set[str]:
        """Forgets the look-ups that have finished, and returns the barriers that were waiting for them."""
        finished = [fact for fact, each in self._started.items() if each.future.done()]
        return {barrier for fact in finished for barrier in self._started.pop(fact).barriers}
