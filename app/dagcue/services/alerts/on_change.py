"""What a change to decisions means for alerts, blocks and deadlines, inside its transaction.

Alerts follow the rule as it is now, not the version that decided: whoever edits `notify` or `deadlines`
means the runs under way too.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from more_itertools import chunked

from dagcue.core.alerts import causes
from dagcue.core.alerts.alert import AlertDraft
from dagcue.core.alerts.causes import Change
from dagcue.core.decisions.decision import Decision
from dagcue.core.notify import NEED_A_PERSON, AlertKind, requested_kinds
from dagcue.core.rules.rule import Rule
from dagcue.core.states import State
from dagcue.services.alerts.blocked import track_blocks
from dagcue.services.alerts.create import Rules, end_incidents, raise_alerts
from dagcue.services.alerts.deadlines import timed_partition, update_timers
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import rules
from dagcue.store.database import Transaction

# Deleting a rule changes all its decisions at once, and a statement takes only so many values.
_BATCH = 5000


@dataclass(frozen=True)
class Preloaded:
    """What the writer of some changes has at hand already."""

    # As read in this transaction, which has edited none of them.
    rules: Rules = field(default_factory=dict)
    # By decision id, what its alert should name: the tasks that failed, or the input that came late.
    details: Mapping[int, str] = field(default_factory=dict)


def alert_on_changes(
    rt: Runtime, tx: Transaction, changes: Sequence[Change], known: Preloaded | None
) -> None:
    for batch in chunked(changes, _BATCH):
        _alert_on(rt, tx, batch, known or Preloaded())


def _alert_on(rt: Runtime, tx: Transaction, changes: Sequence[Change], known: Preloaded) -> None:
    endings = track_blocks(tx, changes)
    if news := [(before, after) for before, after in changes if _may_be_news(before, after)]:
        unread = (after.rule for _, after in news if after.rule not in known.rules)
        stored = {**known.rules, **rules.named(tx, unread)}
        events = [
            (kind, after)
            for before, after in news
            for kind in _wanted(rt, before, after, stored[after.rule].rule)
        ]
        timed = [
            after for before, after in news if stored[after.rule].rule.deadlines and _times(before, after)
        ]
        misses, reached = update_timers(
            tx, [timed_partition(stored[each.rule], each) for each in timed], stored
        )
        raise_alerts(rt, tx, [*_drafts(events, stored, known.details), *misses], stored)
        endings += [*reached, *(each for change in news for each in causes.outcome_incident_ends(*change))]
    end_incidents(rt, tx, endings)


def _progress(it: Decision | None) -> object:
    if it is None:
        return None
    run = it.launched_run
    return it.state, it.ended_at, run and run.queued_at, run and run.started_at


def _may_be_news(before: Decision | None, after: Decision) -> bool:
    if before is None or _progress(before) != _progress(after) or before.corrected_at != after.corrected_at:
        return True
    return after.state is State.WAITING and before.evidence is not after.evidence


def _times(before: Decision | None, after: Decision) -> bool:
    """An attempt that another has followed can still meet the partition's deadlines, but moves none."""
    return _progress(before) != _progress(after) and (after.latest or after.state is State.SUCCEEDED)


def _wanted(rt: Runtime, before: Decision | None, after: Decision, rule: Rule) -> list[AlertKind]:
    return [
        kind
        for kind in causes.kinds_for_change(before, after, causes.approval_names(rule))
        if kind in NEED_A_PERSON
        or kind in requested_kinds((*rule.notify, *rt.catalog.team(after.team).notify))
    ]


def _drafts(
    events: Sequence[tuple[AlertKind, Decision]], stored: Rules, details: Mapping[int, str]
) -> list[AlertDraft]:
    drafts = []
    missed: dict[str, list[Decision]] = defaultdict(list)
    for kind, each in events:
        if kind is AlertKind.MISSED:
            missed[each.rule].append(each)
        else:
            drafts.append(causes.alert_for(kind, each, stored[each.rule].rule, details.get(each.id, "")))
    return [*drafts, *map(causes.missed_alert, missed.values())]
