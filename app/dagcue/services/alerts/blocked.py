"""`blocked`: a decision that has been unknown, or held by a fault, for five minutes."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from dagcue.core.alerts.alert import AlertDraft, IncidentEnd
from dagcue.core.alerts.causes import (
    BLOCKED,
    BLOCKED_AFTER,
    Change,
    block_incident_end,
    draft_alert,
    is_faulted,
)
from dagcue.core.decisions.decision import Decision
from dagcue.core.notify import AlertKind
from dagcue.core.states import Reason, State
from dagcue.core.time.instant import format_instant
from dagcue.services.alerts.create import end_incidents, raise_alerts
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import alerts, blocked_timers, rules
from dagcue.store.blocked_timers import Block
from dagcue.store.database import Transaction

BATCH = 500
# A held decision is admitted to find out whether Airflow will take it, and may be held again at once. Only
# after this long without a new fault is the block over.
_PROBATION = timedelta(seconds=5)


def track_blocks(tx: Transaction, changes: Sequence[Change]) -> list[IncidentEnd]:
    """Starts and stops their clocks. A change from one fault to another does neither."""
    held: list[Decision] = []
    probed: list[Decision] = []
    freed: list[Decision] = []
    for before, after in changes:
        if is_faulted(after) and not is_faulted(before):
            held.append(after)
        elif before and is_faulted(before) and not is_faulted(after):
            (probed if before.state is after.state is State.READY else freed).append(after)
    if held:
        blocked_timers.begin(tx, held, tx.now + BLOCKED_AFTER)
    blocked_timers.reschedule(tx, {each.id: tx.now + _PROBATION for each in probed})
    blocked_timers.end(tx, [each.id for each in freed])
    return list(map(block_incident_end, freed))


def alert_blocked(rt: Runtime) -> bool:
    with rt.db.write() as tx:
        due = blocked_timers.claim_due(tx, BATCH)
        over = [each for each, _ in due if not is_faulted(each) and not _on_probation(each, tx.now)]
        blocked_timers.end(tx, [each.id for each in over])
        end_incidents(rt, tx, list(map(block_incident_end, over)))
        ended = {each.id for each in over}
        looks = {each.id: _next_look(each, block, tx.now) for each, block in due if each.id not in ended}
        blocked_timers.reschedule(tx, looks)
        drafts = _drafts(tx, [(each, block) for each, block in due if looks.get(each.id, tx.now) is None])
        raise_alerts(rt, tx, drafts, rules.named(tx, (each.rule for each in drafts)))
    return len(due) == BATCH


def _on_probation(decision: Decision, now: datetime) -> bool:
    recent = decision.reason is Reason.LAUNCHING or now - decision.reason_since < _PROBATION
    return decision.state is State.READY and recent


def _next_look(decision: Decision, block: Block, now: datetime) -> datetime | None:
    """None once it is time to alert."""
    if not is_faulted(decision):
        return now + _PROBATION
    return block.since + BLOCKED_AFTER if now < block.since + BLOCKED_AFTER else None


def _drafts(tx: Transaction, blocked: Sequence[tuple[Decision, Block]]) -> list[AlertDraft]:
    """A paused DAG is told once for each rule, however many decisions queue behind it."""
    paused = {
        each.id: f"{BLOCKED}/{each.planned_run.dag}"
        for each, _ in blocked
        if each.reason is Reason.DAG_PAUSED
    }
    told = (
        alerts.open_incident_names(tx, (each.rule for each, _ in blocked), paused.values())
        if paused
        else set()
    )
    drafts = []
    for each, block in blocked:
        words = f"has been blocked since {format_instant(block.since.replace(microsecond=0))}. {each.message}"
        if incident := paused.get(each.id):
            if (each.rule, incident) in told:
                continue
            told.add((each.rule, incident))
            words += " The rule's other decisions that it holds will raise no alert of their own."
        drafts.append(draft_alert(AlertKind.BLOCKED, each, words, block.since, incident=incident or BLOCKED))
    return drafts
