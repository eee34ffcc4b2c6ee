"""Stores how far follow-ups have got, and sets aside those that raised an exception."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from dagcue.core.backoff import backoff
from dagcue.core.rules.stored import StoredRule
from dagcue.services.alerts.rule_faults import WILL_RETRY, clear_faults, report_fault
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import follow_ups
from dagcue.store.database import Transaction
from dagcue.store.follow_ups import FollowUp
from dagcue.store.wakeups import Work

# Stands in for the cursor of a follow-up whose step raised an exception.
FAILED = object()

_LONGEST_BACKOFF = timedelta(minutes=5)
_FAULT = f"The rule's last change could not be put wholly into effect. {WILL_RETRY}"


def store_progress(
    rt: Runtime, tx: Transaction, advanced: Sequence[tuple[FollowUp, Any]], stored: Mapping[str, StoredRule]
) -> None:
    """Stores each follow-up's new cursor, or removes it if that is None. The caller has locked the rules."""
    unfinished = []
    for each, cursor in advanced:
        if cursor is FAILED:
            report_fault(rt, tx, stored[each.rule], "edit", _FAULT)
            delay = backoff(each.failures + 1, _LONGEST_BACKOFF)
            unfinished.append(replace(each, due_at=tx.now + delay, failures=each.failures + 1))
        elif cursor is not None:
            # It goes to the back of the queue, so that a long one takes turns with the others.
            unfinished.append(replace(each, cursor=cursor, due_at=tx.now, failures=0))
    follow_ups.update(tx, unfinished)
    follow_ups.remove(tx, [each.id for each, cursor in advanced if cursor is None])
    clear_faults(
        tx, (each.rule for each, cursor in advanced if each.failures and cursor is not FAILED), "edit"
    )
    for each in unfinished:
        tx.wake(Work.FOLLOW_UP, each.due_at)
