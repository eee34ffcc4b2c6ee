"""Collects a draft's conditions, and names each after the task that it replaces."""

import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from dagcue.advisor.importer.drafts.waits import requirement_of
from dagcue.advisor.importer.translation import Translation
from dagcue.advisor.importer.values import Task
from dagcue.core.conditions.base import SCOPE
from dagcue.core.expressions.evaluate import RESERVED

Condition = dict[str, Any]


@dataclass
class ConditionNames:
    """Names the conditions of one rule, so that no two share a name."""

    _taken: set[str] = field(default_factory=lambda: {*SCOPE, *RESERVED, "value", "body"})

    def named(self, text: str, condition: Condition) -> Condition:
        """Names a condition and its members, each after its own name or else after the text."""
        name = self._unique(condition.get("name", text))
        members = {"of": [self.named(text, each) for each in condition["of"]]} if "of" in condition else {}
        return {"name": name, **condition, **members} | {"name": name}

    def _unique(self, text: str) -> str:
        stem = re.sub(r"\W+", "_", text).strip("_")
        if not stem.isidentifier() or keyword.iskeyword(stem):
            stem = f"wait_{stem}" if f"wait_{stem}".isidentifier() else "wait"
        candidates = (f"{stem[:58]}_{n}" if n > 1 else stem[:63] for n in count(1))
        name = next(each for each in candidates if each.lower() not in self._taken)
        self._taken.add(name.lower())
        return name


def conditions_of(moved: Mapping[Task, Translation], names: ConditionNames) -> list[Condition]:
    """Returns the conditions that replace the tasks. Sensors joined by `one_success` form a group."""
    result: list[Condition] = []
    groups: dict[Task, list[Condition]] = {}
    for task, translation in moved.items():
        conditions = translation.conditions
        if requirement_of(task) != "any":
            result += [names.named(task.id, each) for each in conditions]
            continue
        if (follower := next(iter(task.downstream))) not in groups:
            result.append(names.named(f"before_{follower.id}", {"type": "group"}))
            result[-1]["of"] = groups.setdefault(follower, [])
        groups[follower].append(names.named(task.id, all_of(conditions)))
    return result


def all_of(conditions: list[Condition]) -> Condition:
    """Returns one condition that holds when all of these do."""
    return (
        conditions[0]
        if len(conditions) == 1
        else {"type": "group", "at_least": len(conditions), "of": conditions}
    )
