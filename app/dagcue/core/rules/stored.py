"""A rule as it is saved: its document, its version, and whether it is paused or deleted."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from dagcue.core.rules.rule import Rule
from dagcue.core.rules.schema import stored_rule


@dataclass(frozen=True)
class StoredRule:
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
    paused_seconds: float
    next_tick_at: datetime | None
    index_after: int | None

    @property
    def rule(self) -> Rule:
        return stored_rule(self.document, self.calendar)

    @property
    def fields(self) -> dict[str, Any]:
        document: dict[str, Any] = json.loads(self.document)
        return document

    def paused_by(self, now: datetime) -> float:
        """All the seconds that it has spent paused until then."""
        return self.paused_seconds + ((now - self.paused_at).total_seconds() if self.paused_at else 0)
