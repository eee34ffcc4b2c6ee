"""Opens the decisions that come due with time: those of schedule ticks, and retries and reruns."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial

from more_itertools import interleave_longest

from dagcue.core.backoff import backoff
from dagcue.core.decisions.clock_repair import reopens_at_tick
from dagcue.core.decisions.decision import Decision, Key
from dagcue.core.decisions.opening import BACKFILL_CANCELLED, Opening, withdraw
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import OpenedBy, Reason
from dagcue.core.time.catch_up import CatchUp, catch_up, ran_out_of_periods
from dagcue.core.time.instant import format_instant
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.alerts.rule_faults import WILL_RETRY, clear_faults, report_fault, report_item_fault
from dagcue.services.decisions.open_partitions import open_partitions
from dagcue.services.decisions.transitions import open_all, save, set_aside
from dagcue.services.runtime.batches import run_batch
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import backfills, decisions, rules, ticks
from dagcue.store.database import Transaction
from dagcue.store.wakeups import Work

BATCH = 200
# After an outage, each rule may have hundreds of ticks to catch up. A batch ends early at this many
# decisions, because storing them takes far longer than working them out.
_MAX_OPENED = 500
_LONGEST_BACKOFF = timedelta(minutes=1)


def open_ticks(rt: Runtime) -> bool:
    """Opens decisions for a batch of rules whose tick is due. Returns whether more may be waiting."""
    with rt.db.read() as tx:
        teams = ticks.teams_due(tx)
    if not teams:
        return False
    claim = partial(_claim_in_turns, teams)
    return run_batch(rt, "tick", BATCH, claim, partial(_open_due_ticks, rt), partial(_postpone_ticks, rt))


def _claim_in_turns(teams: Sequence[str], tx: Transaction, limit: int) -> list[StoredRule]:
    """Locks an equal share of each team's due rules, and returns them with the teams taking turns."""
    shares = []
    for position, team in enumerate(teams):
        shares.append(ticks.claim_due(tx, team, max(1, limit // (len(teams) - position))))
        limit -= len(shares[-1])
    return list(interleave_longest(*shares))


def _open_due_ticks(rt: Runtime, tx: Transaction, claimed: Sequence[StoredRule]) -> None:
    """Opens the rules' ticks and moves their cursors. It may stop early, once each team has had a turn."""
    is_late, first_round = rt.pacing.countdown(), len({each.team for each in claimed})
    new: dict[Key, Decision] = {}
    next_ticks: dict[str, datetime | None] = {}
    for stored in claimed:
        due = catch_up(stored.rule.timeline, stored.next_tick_at or tx.now, tx.now)
        new |= {each.key: each for each in _decisions_for_ticks(stored, due, tx.now)}
        next_ticks[stored.name] = due.next_at
        if len(next_ticks) >= first_round and (len(new) >= _MAX_OPENED or is_late()):
            break
    _store_opened(rt, tx, new, Preloaded({stored.name: stored for stored in claimed}))
    ticks.set_next(tx, next_ticks)
    for stored in claimed:
        if stored.name in next_ticks and next_ticks[stored.name] is None:
            _report_end_of_periods(rt, tx, stored)
    clear_faults(
        tx, (each.name for each in claimed if each.tick_retry_at and each.name in next_ticks), "tick"
    )
    # A team may have more due than its share.
    tx.wake(Work.OPEN)


def _store_opened(rt: Runtime, tx: Transaction, new: dict[Key, Decision], preloaded: Preloaded) -> None:
    """Stores the decisions of ticks, except where the partition has been dealt with already.

    It may have been opened by hand, by a backfill, under an earlier schedule, or while the clock was ahead.
    """
    existing = decisions.latest(tx, new, lock=True)
    changes, opened = [], []
    for key, decision in new.items():
        before = existing.get(key)
        if before is None:
            opened.append(decision)
        elif not decision.ended and reopens_at_tick(before, decision.tick_at):
            changes.append((before, before.cancel_next_attempt().but(latest=False)))
            opened.append(decision.but(attempt=before.attempt + 1))
    save(rt, tx, changes, preloaded)
    open_partitions(rt, tx, opened, preloaded.rules)


def _report_end_of_periods(rt: Runtime, tx: Transaction, stored: StoredRule) -> None:
    """Reports a rule whose ticks have ended only because its calendar has no further periods."""
    timeline = stored.rule.timeline
    if timeline.periods and ran_out_of_periods(timeline):
        message = f"{timeline.periods.ending} The rule has no further tick until an admin adds some."
        report_fault(rt, tx, stored, "periods", message)


def _postpone_ticks(rt: Runtime, tx: Transaction, stored: StoredRule) -> None:
    """Reports a rule whose ticks raised an exception, and backs off. `catch_up` applies once they work."""
    message = f"The tick at {format_instant(stored.next_tick_at or tx.now)} could not be opened. {WILL_RETRY}"
    fault = report_fault(rt, tx, stored, "tick", message)
    retry_at = tx.now + backoff(fault.failures, _LONGEST_BACKOFF)
    ticks.postpone(tx, stored.name, retry_at)
    tx.wake(Work.OPEN, retry_at)


def _decisions_for_ticks(stored: StoredRule, due: CatchUp, now: datetime) -> Iterator[Decision]:
    """Yields a decision for each tick that is to open, and a skipped one for each that was missed.

    The oldest missed ticks, which `catch_up` only counts, share one skipped decision.
    """
    opening, schedule = Opening.of(stored, now), stored.rule.timeline.schedule
    policy = f"and catch_up is {schedule and schedule.catch_up}"
    if older := due.older:
        count = f"{'' if older.exact else 'At least '}{older.count:,}"
        span = f"from {format_instant(older.first.at)} to {format_instant(older.last.at)}"
        yield opening.missed(
            older.last.partition, f"{count} ticks {span} were missed, {policy}.", older.last.at
        )
    for tick in due.missed:
        window = " within catch_up_window" if schedule and schedule.catch_up == "all" else ""
        why = f"The tick at {format_instant(tick.at)} was missed, {policy}{window}."
        yield opening.missed(tick.partition, why, tick.at)
    for tick in due.open:
        yield opening.first(
            tick.partition, OpenedBy.SCHEDULE, f"Opened by the tick at {format_instant(tick.at)}.", tick.at
        )


def open_next_attempts(rt: Runtime) -> bool:
    """Opens a batch of the retries and reruns that are due. Returns whether more may be waiting."""
    with rt.db.read() as tx:
        if not decisions.with_next_attempt_due(tx, 1):
            return False
    work, postpone = partial(_open_attempts, rt), partial(_postpone_attempt, rt)
    return run_batch(rt, "next_attempt", BATCH, _claim_ended, work, postpone)


def _claim_ended(tx: Transaction, limit: int) -> list[Decision]:
    """Locks and returns up to `limit` ended decisions whose next attempt is due, and locks their rules."""
    due = decisions.with_next_attempt_due(tx, limit)
    rules.named(tx, (rule for _, rule in due), lock=True)
    locked = decisions.by_id(tx, (decision_id for decision_id, _ in due), lock=True).values()
    if len(due) == limit:
        tx.wake(Work.OPEN)
    # The list was read without a lock, so another worker may have opened an attempt since.
    return [
        each
        for each in locked
        if each.ended and each.next_attempt_by and each.due_at and each.due_at <= tx.now
    ]


def _open_attempts(rt: Runtime, tx: Transaction, ended: Sequence[Decision]) -> None:
    stored = rules.named(tx, (each.rule for each in ended))
    cancelled = backfills.cancelled_among(tx, {each.backfill_id for each in ended if each.backfill_id})
    changes, new = [], []
    for decision in ended:
        if stored[decision.rule].deleted_at or not decision.latest:
            changes.append((decision, decision.cancel_next_attempt()))
            continue
        if decision.next_attempt_by is OpenedBy.AUTO_RETRY and decision.backfill_id in cancelled:
            changes.append((decision, withdraw(decision, Reason.CANCELLED, BACKFILL_CANCELLED, tx.now)))
            continue
        after, following = Opening.of(stored[decision.rule], tx.now).owed_attempt(decision)
        changes.append((decision, after))
        new.append(following)
    save(rt, tx, changes, Preloaded(stored))
    open_all(rt, tx, new, Preloaded(stored))


def _postpone_attempt(rt: Runtime, tx: Transaction, ended: Decision) -> None:
    """Puts off a next attempt that raised an exception, and says so on the rule and in the history."""
    message = f"The next attempt for {ended.subject} could not be opened. {WILL_RETRY}"
    after = ended.but(due_at=report_item_fault(rt, tx, ended.rule, "next_attempt", message))
    if all(entry.message != message for entry in ended.history):
        after = after.with_note(message, tx.now)
    set_aside(rt, tx, ended, after)
