"""Takes and renews the leases under which checks read sources, and says when the next read may begin."""

from collections.abc import Collection, Sequence
from datetime import datetime

from dagcue.core.conditions.evidence import flatten
from dagcue.core.decisions.evaluate import CheckInput
from dagcue.core.rules.validation import min_every
from dagcue.core.states import State
from dagcue.services.decisions import transitions
from dagcue.services.decisions.readings import Reading
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import check_leases, decisions
from dagcue.store.check_leases import CheckLease
from dagcue.store.database import Transaction
from dagcue.store.leases import Claim


def next_read_at(rt: Runtime, check: CheckInput, lease: CheckLease | None, now: datetime) -> datetime:
    """Returns the earliest time, from now, at which a check may begin to read its sources.

    It waits for a check that is still reading, unless the rule has been edited since, and for `min_every`.
    """
    times = [now, min_every_ends_at(rt, check, lease) or now]
    if lease and lease.expires_at and lease.rule_version == check.version:
        times.append(lease.expires_at)
    return max(times)


def min_every_ends_at(rt: Runtime, check: CheckInput, lease: CheckLease | None) -> datetime | None:
    """Returns when `min_every` will have passed since the decision's last read, if both exist.

    The lease shows a read whose answer was never stored as evidence.
    """
    gap = min_every(check.rule, rt.catalog)
    if not gap:
        return None
    polled = (seen for seen in flatten(check.decision.evidence) if seen.name in check.rule.polled)
    read_times = [*(seen.checked_at for seen in polled), lease.read_at if lease else None]
    return max((at + gap for at in read_times if at), default=None)


def take_check_leases(tx: Transaction, readings: Sequence[Reading], until: datetime) -> list[Reading]:
    """Leases the readings' locked decisions, and returns the readings with their decisions as now stored."""
    leased = transitions.lease_checks(tx, [each.decision for each in readings], until)
    check_leases.take(tx, [each.id for each in leased])
    return [reading.of(decision) for reading, decision in zip(readings, leased, strict=True)]


def extend_check_leases(tx: Transaction, claims: Collection[Claim], until: datetime) -> set[Claim]:
    """Extends this worker's leases on checks, and returns those that it still holds."""
    current = decisions.by_id(tx, {decision_id for decision_id, _ in claims}, lock=True)
    leases = check_leases.find(tx, current.keys()).values()
    held = [each for each in leases if each.expires_at and (each.decision, each.revision) in claims]
    check_leases.extend(tx, [each.decision for each in held], until)
    # A decision with any other due time has been woken or checked since, and keeps that time.
    put_off = [current[each.decision] for each in held if current[each.decision].due_at == each.expires_at]
    transitions.extend_leases(tx, [each.claim for each in put_off if each.state is State.WAITING], until)
    return {(each.decision, each.revision) for each in held}
