"""Stores alerts and their deliveries, in the transaction of their cause."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from dagcue.core.alerts.alert import AlertDraft, IncidentEnd, channels_for
from dagcue.core.alerts.causes import recovered_alert
from dagcue.core.alerts.messages import clean_message, render_custom_message
from dagcue.core.expressions.template import Template
from dagcue.core.notify import NEED_A_PERSON
from dagcue.core.rules.stored import StoredRule
from dagcue.services.alerts.queries import alert_url
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import alerts, blocked_timers, outbox, rules
from dagcue.store.alerts import Alert
from dagcue.store.database import Transaction
from dagcue.store.outbox import Delivery
from dagcue.store.wakeups import Work

Rules = Mapping[str, StoredRule]


def raise_alerts(rt: Runtime, tx: Transaction, drafts: Sequence[AlertDraft], stored: Rules) -> None:
    """`stored` holds each draft's rule as it is now. A cause that has been told before is dropped."""
    wanted: dict[tuple[str, str, str], tuple[AlertDraft, dict[str, Template | None]]] = {}
    for draft in drafts:
        rule = stored[draft.rule]
        channels = channels_for(draft, (*rt.catalog.team(rule.team).notify, *rule.rule.notify))
        if channels or draft.kind in NEED_A_PERSON:
            wanted[draft.rule, draft.kind, draft.cause] = draft, channels
    if not wanted:
        return
    ids = alerts.add(tx, [_row(draft, stored[draft.rule].team, tx) for draft, _ in wanted.values()])
    owed = [
        Delivery(ids[key], channel, message=_message(rt, own, draft, stored), due_at=tx.now)
        for key, (draft, channels) in wanted.items()
        if key in ids
        for channel, own in channels.items()
    ]
    if owed:
        outbox.add(tx, owed)
        tx.wake(Work.DELIVER)


def _row(draft: AlertDraft, team: str, tx: Transaction) -> dict[str, Any]:
    return {
        "kind": draft.kind,
        "team": team,
        "rule": draft.rule,
        "partition": draft.partition.key,
        "decision": draft.decision and draft.decision.id,
        "message": clean_message(draft.message),
        "at": tx.now,
        "cause": draft.cause,
        "incident": draft.incident,
    }


def _message(rt: Runtime, own: Template | None, draft: AlertDraft, stored: Rules) -> str | None:
    if own is None:
        return None
    it = draft.decision
    run_url = rt.run_url(it) if it else None
    url = alert_url(rt, draft.rule, it.id if it else None)
    return render_custom_message(own, draft, stored[draft.rule].rule, url, run_url)


def end_incidents(rt: Runtime, tx: Transaction, endings: Sequence[IncidentEnd]) -> None:
    """One `recovered` for each decision that came right, to every channel that heard of its incidents."""
    by_partition: dict[tuple[str, str], list[IncidentEnd]] = defaultdict(list)
    for each in endings:
        by_partition[each.decision.rule, each.decision.partition.key].append(each)
    ended: list[tuple[Alert, IncidentEnd]] = []
    for alert in alerts.open_incidents(tx, by_partition) if endings else ():
        fitting = [
            each for each in by_partition[alert.rule, alert.partition] if each.ends(alert.incident or "")
        ]
        ended += [(alert, each) for each in fitting[:1]]
    if not ended:
        return
    alerts.close_incidents(tx, [alert.id for alert, _ in ended])
    # The alert of a paused DAG stood for the rule's other decisions too, and those are still held.
    if orphans := {
        it.rule for it, end in ended if not end.well and (it.incident or "").startswith("blocked/")
    }:
        blocked_timers.rearm(tx, orphans)
        tx.wake(Work.ALERT)
    _recover(rt, tx, [(alert, ending) for alert, ending in ended if ending.well])


def _recover(rt: Runtime, tx: Transaction, ended: Sequence[tuple[Alert, IncidentEnd]]) -> None:
    heard = outbox.of_alerts(tx, [alert.id for alert, _ in ended])
    decided = {ending.decision.id: ending.decision for _, ending in ended}
    incidents: dict[int, list[Alert]] = defaultdict(list)
    for alert, ending in ended:
        incidents[ending.decision.id].append(alert)
    drafts = []
    for key, own in incidents.items():
        channels = [delivery.channel for alert in own for delivery in heard[alert.id]]
        drafts.append(recovered_alert(decided[key], [alert.kind for alert in own], own[0].id, channels))
    raise_alerts(rt, tx, drafts, rules.named(tx, (each.rule for each in drafts)))
