"""A rule as it is saved: its document, its version, and whether it is paused or deleted."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from dagcue.core.rules.rule import Rule
from dagcue.core.rules.schema import stored_rule


@dataclass(frozen=True)
class StoredRule:
    """A row of the rules table. `document` and `calendar` are JSON text, which `rule` parses."""

    id: int
    name: str
    team: str
    version: int
    document: str
    calendar_name: str | None
    calendar: str | None
    created_at: datetime
    deleted_at: datetime | None
    paused_at: datetime | None
    # The total length of its finished pauses.
    paused_seconds: float
    next_tick_at: datetime | None
    # While stored events are being matched against a new or edited rule, this is how far that has got.
    index_after: int | None
    # After its ticks have failed to open, this is when they are tried again.
    tick_retry_at: datetime | None = None

    @property
    def rule(self) -> Rule:
        return stored_rule(self.document, self.calendar)

    @property
    def fields(self) -> dict[str, Any]:
        """The document as a dict."""
        document: dict[str, Any] = json.loads(self.document)
        return document

    def total_paused_seconds(self, now: datetime) -> float:
        """Returns the total seconds that the rule has spent paused up to `now`."""
        return self.paused_seconds + ((now - self.paused_at).total_seconds() if self.paused_at else 0)
