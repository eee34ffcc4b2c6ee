"""A document as it is written in a file, and what is found to be wrong with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dagcue.rule_files.parse import Lines, join_path, nearest_line


@dataclass(frozen=True)
class Finding:
    """An error, warning or note about a rule file."""

    # One of error, warning and note. A note marks something that could not be checked.
    severity: str
    file: str
    line: int | None
    rule: str | None
    field: str | None
    message: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    @property
    def text(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


@dataclass(frozen=True)
class Written:
    """One rule, test or calendar as it is written in a file, with the lines of its fields."""

    document: dict[str, Any]
    file: str
    lines: Lines
    # Its path within its YAML or JSON document: an index such as "3" in a list, and otherwise "".
    root: str

    @property
    def title(self) -> str:
        """A test's name."""
        return str(self.document.get("test"))

    @property
    def calendar(self) -> str:
        """The name under which a calendar would be stored."""
        return str(self.document.get("calendar")).lower()

    @property
    def name(self) -> str | None:
        """A rule's name."""
        name = self.document.get("name")
        return name if isinstance(name, str) else None

    def line_of(self, path: str) -> int:
        return nearest_line(self.lines, join_path(self.root, path))

    def finding(self, path: str, message: str, severity: str = "error") -> Finding:
        """Returns a finding at the line of the field `path`. The path `document` means all of it."""
        path = "" if path == "document" and path not in self.document else path
        return Finding(severity, self.file, self.line_of(path), self.name, path or None, message)

    def findings(self, errors: Mapping[str, Sequence[str]]) -> list[Finding]:
        return [self.finding(path, message) for path, messages in errors.items() for message in messages]
