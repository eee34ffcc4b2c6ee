"""Stores alerts and their deliveries, in the transaction of their cause."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from dagcue.core.alerts.alert import Ending, Notice, audience
from dagcue.core.alerts.causes import recovered
from dagcue.core.alerts.messages import own_message, tidied
from dagcue.core.expressions.template import Template
from dagcue.core.notify import NEED_A_PERSON
from dagcue.core.rules.stored import StoredRule
from dagcue.services.alerts.queries import alert_url
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import alerts, blocked_timers, outbox, rules
from dagcue.store.alerts import Alert
from dagcue.store.database import Transaction
from dagcue.store.outbox import Delivery
from dagcue.store.wakeups import Topic

Rules = Mapping[str, StoredRule]


def raise_alerts(rt: Runtime, tx: Transaction, notices: Sequence[Notice], stored: Rules) -> None:
    """`stored` holds each notice's rule as it is now. A cause that has been told before is dropped."""
    wanted: dict[tuple[str, str, str], tuple[Notice, dict[str, Template | None]]] = {}
    for notice in notices:
        rule = stored[notice.rule]
        channels = audience(notice, (*rt.catalog.team(rule.team).notify, *rule.rule.notify))
        if channels or notice.kind in NEED_A_PERSON:
            wanted[notice.rule, notice.kind, notice.cause] = notice, channels
    if not wanted:
        return
    ids = alerts.add(tx, [_row(notice, stored[notice.rule].team, tx) for notice, _ in wanted.values()])
    owed = [
        Delivery(ids[key], channel, message=_message(rt, own, notice, stored), due_at=tx.now)
        for key, (notice, channels) in wanted.items()
        if key in ids
        for channel, own in channels.items()
    ]
    if owed:
        outbox.add(tx, owed)
        tx.wake(Topic.DELIVER)


def _row(notice: Notice, team: str, tx: Transaction) -> dict[str, Any]:
    return {
        "kind": notice.kind,
        "team": team,
        "rule": notice.rule,
        "partition": notice.partition.key,
        "decision": notice.decision and notice.decision.id,
        "message": tidied(notice.message),
        "at": tx.now,
        "cause": notice.cause,
        "trouble": notice.trouble,
    }


def _message(rt: Runtime, own: Template | None, notice: Notice, stored: Rules) -> str | None:
    if own is None:
        return None
    it = notice.decision
    link = rt.links.get(it.airflow or "") if it and it.run_state else None
    run_url = link.client.run_url(it.dag or "", it.run_id or "") if it and link else None
    url = alert_url(rt, notice.rule, it.id if it else None)
    return own_message(own, notice, stored[notice.rule].rule, url, run_url)


def end_troubles(rt: Runtime, tx: Transaction, endings: Sequence[Ending]) -> None:
    """One `recovered` for each decision that came right, to every channel that heard of its troubles."""
    by_partition: dict[tuple[str, str], list[Ending]] = defaultdict(list)
    for each in endings:
        by_partition[each.decision.rule, each.decision.partition.key].append(each)
    ended: list[tuple[Alert, Ending]] = []
    for alert in alerts.troubles(tx, by_partition) if endings else ():
        fitting = [
            each for each in by_partition[alert.rule, alert.partition] if each.ends(alert.trouble or "")
        ]
        ended += [(alert, each) for each in fitting[:1]]
    if not ended:
        return
    alerts.end_troubles(tx, [alert.id for alert, _ in ended])
    # The alert of a paused DAG stood for the rule's other decisions too, and those are still held.
    if orphans := {
        it.rule for it, end in ended if not end.well and (it.trouble or "").startswith("blocked/")
    }:
        blocked_timers.look_again(tx, orphans)
        tx.wake(Topic.ALERT)
    _recover(rt, tx, [(alert, ending) for alert, ending in ended if ending.well])


def _recover(rt: Runtime, tx: Transaction, ended: Sequence[tuple[Alert, Ending]]) -> None:
    heard = outbox.of_alerts(tx, [alert.id for alert, _ in ended])
    decided = {ending.decision.id: ending.decision for _, ending in ended}
    troubles: dict[int, list[Alert]] = defaultdict(list)
    for alert, ending in ended:
        troubles[ending.decision.id].append(alert)
    notices = []
    for key, own in troubles.items():
        channels = [delivery.channel for alert in own for delivery in heard[alert.id]]
        notices.append(recovered(decided[key], [alert.kind for alert in own], own[0].id, channels))
    raise_alerts(rt, tx, notices, rules.named(tx, (each.rule for each in notices)))
