"""Finds the event that made a decision ready, for the metric of the time from event to launch."""

from collections.abc import Mapping
from datetime import datetime

from dagcue.core.conditions.evidence import Verdict, flatten
from dagcue.core.decisions.decision import Decision
from dagcue.core.states import OpenedBy, Reason


def triggering_event_time(
    before: Decision, after: Decision, arrivals: Mapping[str, datetime]
) -> datetime | None:
    """Returns when the event that made the decision ready was received.

    `before` and `after` are the decision before and after the check that made it ready. `arrivals` says when
    the newest event of each event condition was received. The result is None if the last thing waited for was
    something else: a tick, a source, a person, an edit or `stable_for`.
    """
    if after.forced or after.missing or before.reason is Reason.RULE_PAUSED:
        return None
    earlier = {seen.name: seen for seen in flatten(before.evidence) if seen.checked_at}
    met = {seen.name for seen in flatten(after.evidence) if seen.verdict is Verdict.MET}
    if earlier:
        unmet = {name for name, seen in earlier.items() if seen.verdict is not Verdict.MET}
        settling = any(seen.settles_at for seen in earlier.values())
        met = set() if settling or before.rule_version != after.rule_version else met & unmet
    newest = max((at for name, at in arrivals.items() if name in met), default=None)
    # On a first check, an event from before the opening counts only if it is what opened the decision.
    if newest and not earlier and before.opened_by is not OpenedBy.EVENT and newest < before.opened_at:
        return None
    return newest
