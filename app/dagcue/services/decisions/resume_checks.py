"""Resumes the checks whose sources have answered, unless their decisions have been taken from them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dagcue.core.decisions.decide import Needs
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.overtaken import settle_overtaken
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import State
from dagcue.gateways.readers import REMOTE_READS
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.decisions.check_batch import BATCH, CheckBatch
from dagcue.services.decisions.check_leases import min_every_ends_at
from dagcue.services.decisions.idle_polls import IdlePolls
from dagcue.services.decisions.readings import Reading, Readings
from dagcue.services.decisions.run_checks import Check
from dagcue.services.decisions.transitions import save
from dagcue.services.runtime.batches import run_batch
from dagcue.services.runtime.leases import Leases
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import check_leases, decisions, rules
from dagcue.store.database import Transaction


class ResumedChecks(CheckBatch):
    """One transaction that resumes answered readings. Those that it has no time for are queued again."""

    def __init__(self, rt: Runtime, leases: Leases, readings: Readings, idle: IdlePolls) -> None:
        super().__init__(rt, leases, readings)
        self._idle = idle
        self._taken: list[Reading] = []
        self._unreached: set[Reading] = set()

    def run(self) -> bool:
        """Resumes the batch, and returns whether more may be waiting."""
        try:
            is_full = run_batch(self._rt, "resume_check", BATCH, self._claim, self._resume, self._set_aside)
        finally:
            # If the database has failed, the leases run out and the decisions are checked again.
            for reading in set(self._taken) - self._unreached:
                self._leases.release(reading.decision.claim)
            self._readings.put_back([each for each in self._taken if each in self._unreached])
        return is_full or bool(self._unreached)

    def _claim(self, _: Transaction, limit: int) -> list[Reading]:
        """Takes the batch's readings from the queue. A second attempt gets the same ones."""
        self._taken = self._taken or self._readings.take(limit)
        self._unreached.clear()
        self._start_timer()
        return self._taken

    def _resume(self, tx: Transaction, readings: Sequence[Reading]) -> None:
        """Continues the checks with their answers. Each ends, is voided, or goes on to further reads."""
        if self._is_over():
            self._unreached.update(readings)
            return
        held = _lock_held(tx, readings)
        stored = rules.named(tx, (decision.rule for decision in held.values()))
        checks: dict[Reading, Check] = {}
        changes: list[tuple[Decision, Decision]] = []
        for reading, decision in held.items():
            if _has_changed(reading.stored, stored[decision.rule]):
                changes.append((decision, decision.check_at(tx.now)))
            else:
                checks[reading] = Check(replace(reading.input, decision=decision), reading.all_answers())
        self._check_locally(tx, list(checks.values()))
        overtaken = {
            held[reading].id: check
            for reading, check in checks.items()
            if reading.overtaken or held[reading].revision != reading.decision.revision
        }
        self._take_in_new_input(tx, overtaken.values())
        further = []
        for reading, check in checks.items():
            if isinstance(check.result, Decision):
                changes.append((held[reading], check.result))
            elif isinstance(check.result, Needs):
                reads, was_overtaken = check.result.reads, held[reading].id in overtaken
                further.append(
                    Reading(
                        check.input, reading.stored, check.answers, reads, reading.began_at, was_overtaken
                    )
                )
            else:
                self._unreached.add(reading)
        saved = {each.id: each for each in save(self._rt, tx, changes, Preloaded(stored))}
        undisturbed = saved.keys() - overtaken.keys()
        check_leases.release(tx, undisturbed)
        check_leases.release(tx, saved.keys() - undisturbed, overtaken=True)
        self._lease(tx, further)
        tx.after_commit += [
            partial(self._idle.consider, reading, check.answers, saved[reading.decision.id])
            for reading, check in checks.items()
            if reading.decision.id in undisturbed
        ]

    def _set_aside(self, tx: Transaction, reading: Reading) -> None:
        for decision in _lock_held(tx, [reading]).values():
            self._postpone(tx, decision)
            check_leases.release(tx, [decision.id])

    def _take_in_new_input(self, tx: Transaction, overtaken: Iterable[Check]) -> None:
        """Decides again, with the new input, each overtaken check that has finished, and settles it."""
        again = {
            check: Check(check.input, _answers_of_sources(check.answers))
            for check in overtaken
            if isinstance(check.result, Decision)
        }
        self._check_locally(tx, list(again.values()))
        leases = check_leases.find(tx, [check.input.decision.id for check in again])
        for check, with_input in again.items():
            assert isinstance(check.result, Decision)
            if with_input.result is None:
                check.result = None
                continue
            lease = leases[check.input.decision.id]
            allowed_at = min_every_ends_at(self._rt, check.input, lease)
            check.result = settle_overtaken(
                check.input,
                check.result,
                with_input.result,
                tx.now,
                overtaken_before=lease.overtaken,
                may_read_now=allowed_at is None or allowed_at <= tx.now,
            )


def _lock_held(tx: Transaction, readings: Sequence[Reading]) -> dict[Reading, Decision]:
    """Locks the readings' decisions, and returns each that is still waiting under its reading's lease."""
    by_id = decisions.lock_again(tx, (each.decision for each in readings))
    current = {each: by_id[each.decision.id] for each in readings}
    # Taking a lease raises the revision, so only a decision that has changed can have a newer lease.
    changed = [each.decision.id for each in readings if current[each].revision != each.decision.revision]
    leases = check_leases.find(tx, changed)
    held = {}
    for reading, decision in current.items():
        lease = leases.get(decision.id)
        taken_over = lease is not None and lease.revision != reading.decision.revision
        if decision.state is State.WAITING and not taken_over:
            held[reading] = decision
    return held


def _has_changed(before: StoredRule, after: StoredRule) -> bool:
    """Says whether the rule has been edited, paused or deleted. A tick of its schedule is no change."""
    return before != after and replace(before, next_tick_at=after.next_tick_at) != after


def _answers_of_sources(answers: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
    return {read: answer for read, answer in answers.items() if isinstance(read, REMOTE_READS)}
