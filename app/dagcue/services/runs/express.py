"""Takes a few events all the way to the reserving of their runs, in the transaction that routes them.

Three loops with a transaction each are the cheapest way through a backlog, but more than twice as slow for an
event that comes alone. Whatever cannot go this way is stored as usual, and those loops take it from there.
"""

from collections import defaultdict
from collections.abc import Mapping

import structlog

from dagcue.core.alerts.causes import is_faulted
from dagcue.core.decisions.decision import Decision
from dagcue.core.errors import ServiceUnavailable
from dagcue.core.states import State
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.decisions.check import Checker
from dagcue.services.decisions.on_input import Due
from dagcue.services.decisions.transitions import save
from dagcue.services.events.route import route_events
from dagcue.services.runs.launch import Launcher
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions
from dagcue.store.database import Transaction
from dagcue.store.wakeups import Work

log = structlog.get_logger()

MAX_DECISIONS = 4


class Express:
    def __init__(self, rt: Runtime, checker: Checker, launchers: Mapping[str, Launcher]) -> None:
        self._rt, self._checker, self._launchers = rt, checker, launchers

    def step(self) -> bool:
        """Whether there may be more to route at once."""
        try:
            return route_events(self._rt, self._onward)
        except ServiceUnavailable:
            raise
        except Exception:
            # A fault in checking or launching one decision must not keep every event from being routed.
            log.exception("express_failed")
            return route_events(self._rt)

    def _onward(self, tx: Transaction, due: Due) -> bool:
        """False leaves the checker to do what is left, and to see whether anything else is due."""
        if not 0 < len(due.opened) + len(due.prompted) <= MAX_DECISIONS:
            return False
        waiting = [*due.opened, *decisions.by_id(tx, due.prompted).values()]
        # In a single write, the end of one fault and the start of another would pass for no change.
        if any(map(is_faulted, waiting)):
            return False
        tx.wakes.pop(Work.CHECK, None)
        readied: dict[str, list[tuple[Decision, Decision]]] = defaultdict(list)
        others = []
        for before, after in self._checker.check(tx, waiting, due.rules):
            if after.state is State.READY and after.airflow in self._launchers:
                readied[after.airflow or ""].append((before, after))
            else:
                others.append((before, after))
        save(self._rt, tx, others, Preloaded(due.rules))
        return bool(readied) and all(
            self._launchers[name].take_over(tx, own, due.rules) for name, own in readied.items()
        )
