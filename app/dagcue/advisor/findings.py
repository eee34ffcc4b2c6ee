"""The findings that every advisor command reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Severity(StrEnum):
    """How serious a finding is. The members are listed from most to least urgent."""

    ERROR = "error"
    WARNING = "warning"
    ADVICE = "advice"
    UNCHECKED = "unchecked"

    @property
    def fails(self) -> bool:
        """Whether a finding of this severity makes the command exit with status 1."""
        return self in (Severity.ERROR, Severity.WARNING)


@dataclass(frozen=True)
class Finding:
    """One thing that a command found, and how to fix it.

    `details` holds JSON values. The text output shows `file` and `line` as the finding's location, and the
    other details appear only with `--json`.
    """

    code: str
    severity: Severity
    message: str
    fix: str
    details: Mapping[str, Any] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        """Returns the finding as one flat object. A detail cannot override a standard field."""
        standard = {
            "code": self.code,
            "severity": self.severity.value,
            "message": self.message,
            "fix": self.fix,
        }
        return standard | {key: value for key, value in self.details.items() if key not in standard}
