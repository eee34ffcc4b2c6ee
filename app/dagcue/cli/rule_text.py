"""Writes rules as YAML, for `export` and `apply --diff`."""

import difflib
from collections.abc import Mapping
from typing import Any

from dagcue.core.documents.write import ordered_as, write_yaml
from dagcue.terminal.output import escaped


def as_yaml(rule: Mapping[str, Any]) -> str:
    # The service adds `team` last, where nobody would look for it, so move it to the top.
    first = {field: rule[field] for field in ("name", "team") if field in rule}
    return escaped(write_yaml(first | dict(rule)))


def differences(before: Mapping[str, Any] | None, after: Mapping[str, Any] | None) -> list[str]:
    """Returns the lines of a unified diff between two rules, without its header."""
    old, new = (as_yaml(each).splitlines() if each else [] for each in (ordered_as(before, after), after))
    return list(difflib.unified_diff(old, new, lineterm=""))[2:]
