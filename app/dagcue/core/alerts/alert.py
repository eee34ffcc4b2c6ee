"""Alerts: their kinds, who asks for them, and what is known of one before it is stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from dagcue.core.decisions.decision import Decision
from dagcue.core.expressions.template import Template
from dagcue.core.notify import AlertKind, Notify
from dagcue.core.time.partition import Partition


@dataclass(frozen=True, kw_only=True)
class AlertDraft:
    """Something that has happened. It becomes an alert if it needs a person, or if someone has asked."""

    kind: AlertKind
    # Unique within the rule and the kind: the same cause is never told twice.
    cause: str
    rule: str
    partition: Partition
    # None for a deadline that passed before any decision opened.
    decision: Decision | None
    message: str
    # Set where `recovered` is to follow: the name by which an `IncidentEnd` finds it.
    incident: str | None = None
    # Beside those that `notify` gives.
    channels: tuple[str, ...] = ()
    task: str | None = None
    deadline: str | None = None


@dataclass(frozen=True)
class IncidentEnd:
    """A incident of the decision's partition is over, if it had one."""

    decision: Decision
    # With all that are filed under it: `blocked` ends `blocked/etl`.
    incident: str
    # False where it is over without having come right, so that no `recovered` follows.
    well: bool

    def ends(self, incident: str) -> bool:
        return self.incident in (incident, incident.partition("/")[0])


def channels_for(draft: AlertDraft, entries: Iterable[Notify]) -> dict[str, Template | None]:
    """Each channel once, with the last message that an entry gives for it."""
    found: dict[str, Template | None] = dict.fromkeys(draft.channels)
    for entry in entries:
        if entry.wants(draft.kind, draft.task):
            found |= {channel: entry.message or found.get(channel) for channel in entry.channels}
    return found


class DeliveryState(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    # The team is no longer granted the channel.
    REFUSED = "refused"
    ABANDONED = "abandoned"
