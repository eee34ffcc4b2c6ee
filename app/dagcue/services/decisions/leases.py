"""The decisions that this process is at work on outside a transaction."""

from datetime import datetime, timedelta

from dagcue.core.decisions.decision import Decision
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions


class Leases:
    """A lease is short, so that a dead worker's decisions move on soon; a live one keeps renewing."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._until: dict[tuple[int, int], datetime] = {}

    def hold(self, decision: Decision) -> None:
        assert decision.due_at is not None
        self._until[decision.id, decision.revision] = decision.due_at

    def release(self, decision: Decision) -> None:
        self._until.pop((decision.id, decision.revision), None)

    def is_held(self, decision: Decision) -> bool:
        until = self._until.get((decision.id, decision.revision))
        return until is not None and self._rt.db.now() < until

    def renew(self) -> None:
        lease = self._rt.settings.lease
        soon = self._rt.db.now() + lease * 2 / 3
        self._extend(
            [claim for claim, until in self._until.copy().items() if until < soon], lease.total_seconds()
        )

    def give_up(self) -> None:
        """On stopping: whoever comes next need not wait for these to run out."""
        self._extend(list(self._until), 0)
        self._until.clear()

    def _extend(self, claims: list[tuple[int, int]], seconds: float) -> None:
        for at in range(0, len(claims), 1000):
            with self._rt.db.write() as tx:
                until = tx.now + timedelta(seconds=seconds)
                held = decisions.renew(tx, claims[at : at + 1000], until)
            for claim in claims[at : at + 1000]:
                if claim not in held:
                    self._until.pop(claim, None)
                elif claim in self._until:
                    self._until[claim] = until
