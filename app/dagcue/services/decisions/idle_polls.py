"""Polls the sources of idle decisions cheaply, shortly before their checks come due.

Most polls find nothing new. So the worker that last checked an idle decision remembers its reads, and makes
them again with no lease. If the answers are the same, one write records the time and moves the check on by
one poll. Otherwise the decision gets a full check at once.

A poll never decides anything, and the full check stays due in the database meanwhile. Nothing is lost if the
poll is late, or if this worker dies and another takes the decision.
"""

import heapq
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from dagcue.core.conditions.event import Matches
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.unchanged import after_same_answers, is_idle
from dagcue.core.rules.validation import min_every
from dagcue.gateways.readers import REMOTE_READS
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.decisions.readings import Reading, Readings
from dagcue.services.decisions.transitions import save
from dagcue.services.runtime.batches import run_batch
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions
from dagcue.store.database import Transaction

BATCH = 500
# How long before its check a decision is polled. Workers look for due work once a second, and set an alarm
# for what is due within the next, so a poll that is stored in time costs no alarm.
_LEAD = timedelta(seconds=2.2)
# A source that takes longer than this might not answer before the check comes due, and be read twice.
_QUICK = timedelta(seconds=1)
# A poll that has its answers waits this long for those that began with it.
_GATHER_SECONDS = 1.1
# These bound the memory that polls take. A decision over either limit gets full checks.
_MAX_POLLS = 20_000
_MAX_ANSWER_CHARACTERS = 10_000


class IdlePolls:
    """The idle decisions of one worker. A `Reading` holds each one's reads and their last answers."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._readings = Readings(rt, _GATHER_SECONDS)
        # The polls that have not begun, by decision id, and a heap of their due times and ids.
        self._waiting: dict[int, Reading] = {}
        self._queue: list[tuple[datetime, int]] = []

    @property
    def in_flight(self) -> int:
        return len(self._readings)

    def has_work(self) -> bool:
        """Says whether `step` has anything to do. Any thread may ask."""
        first = self._queue[:1]
        return self._readings.any_answered or any(at - _LEAD <= self._rt.db.now() for at, _ in first)

    def consider(self, reading: Reading, answers: Mapping[Hashable, Any], after: Decision) -> None:
        """Takes over the polls of a decision whose full check has just been stored, if it is idle."""
        self._waiting.pop(after.id, None)
        # A change can cost a second read straight after the first, which `min_every` would forbid.
        if not is_idle(reading.input, after) or min_every(reading.input.rule, self._rt.catalog):
            return
        # New matches raise the decision's revision. Nothing shows a change to the other local answers.
        remote = {read: answer for read, answer in answers.items() if not isinstance(read, Matches)}
        if not all(isinstance(read, REMOTE_READS) for read in remote):
            return
        is_small = len(self._queue) < _MAX_POLLS and len(repr(remote)) <= _MAX_ANSWER_CHARACTERS
        if is_small and self._rt.db.now() - reading.began_at <= _QUICK:
            self._schedule([replace(reading, answers=remote, reads=tuple(remote)).of(after)])

    def step(self) -> bool:
        """Stores a batch of answered polls, and begins those that are due. Returns whether there is more."""
        more = self._readings.any_answered and self._store_answered()
        now = self._rt.db.now()
        due: list[Reading] = []
        while self._queue and self._queue[0][0] - _LEAD <= now and len(due) < BATCH:
            due_at, decision_id = heapq.heappop(self._queue)
            poll = self._waiting.get(decision_id)
            if poll and poll.decision.due_at == due_at:
                del self._waiting[decision_id]
                # Once the full check is due, it is too late to save it.
                if due_at > now:
                    due.append(poll)
        if due:
            self._readings.start(due)
        return more or len(due) == BATCH

    def _schedule(self, polls: Sequence[Reading]) -> None:
        for poll in polls:
            decision = poll.decision
            if decision.due_at and decision.due_at < poll.input.expires_at:
                self._waiting[decision.id] = poll
                heapq.heappush(self._queue, (decision.due_at, decision.id))

    def _store_answered(self) -> bool:
        # If storing raises, the polls are dropped. The full checks then find the fault and set it aside.
        def take(_: Transaction, limit: int) -> list[Reading]:
            return self._readings.take(limit)

        return run_batch(self._rt, "idle_poll", BATCH, take, self._store, lambda tx, poll: None)

    def _store(self, tx: Transaction, polls: Sequence[Reading]) -> None:
        """Stores the outcomes of the polls whose decisions nothing else has touched since."""
        current = decisions.lock_again(tx, (poll.decision for poll in polls))
        untouched = [poll for poll in polls if current[poll.decision.id] == poll.decision]
        same = [poll for poll in untouched if poll.all_answers() == poll.answers]
        changes = [(poll.decision, after_same_answers(poll.input, tx.now)) for poll in same]
        changed = set(untouched).difference(same)
        changes += [(poll.decision, poll.decision.check_at(tx.now)) for poll in changed]
        saved = save(self._rt, tx, changes, Preloaded({poll.stored.name: poll.stored for poll in untouched}))
        again = [poll.of(after) for poll, after in zip(same, saved, strict=False)]
        tx.after_commit.append(partial(self._schedule, again))
