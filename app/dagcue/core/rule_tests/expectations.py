"""Compares what has become of a partition with what an `expect` step wants."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dagcue.core.decisions.decision import Decision
from dagcue.core.documents.read import compact_json
from dagcue.core.errors import suggest
from dagcue.core.notify import AlertKind
from dagcue.core.rule_tests.schema import NO_DECISION
from dagcue.core.text import truncate


@dataclass(frozen=True)
class Outcome:
    """What has become of one partition of one rule."""

    latest: Decision | None
    runs: int
    alerts: Sequence[AlertKind]


def mismatches(wanted: Mapping[str, Any], outcome: Outcome) -> Iterator[str]:
    """Yields a sentence for each field of an `expect` step that does not hold."""
    latest = outcome.latest
    run = latest.run if latest else None
    found = {
        "state": latest.state if latest else NO_DECISION,
        "reason": latest and latest.reason,
        "attempt": latest and latest.attempt,
        "dag": run and run.dag,
        "runs": outcome.runs,
    }
    for name, actual in found.items():
        if name in wanted and wanted[name] != actual:
            yield f"Expected {name} {wanted[name]}, but found {'none' if actual is None else actual}."
    if "conf" in wanted and run:
        yield from _differences("conf", wanted["conf"], run.conf)
    elif "conf" in wanted:
        yield f"Expected conf {_shown(wanted['conf'])}, but there is no run."
    if "alerts" in wanted:
        kinds, had = set(wanted["alerts"]), set(outcome.alerts)
        if not (kinds <= had if kinds else not had):
            expected, actual = (", ".join(sorted(each)) or "none" for each in (kinds, had))
            yield f"Expected alerts {expected}, but found {actual}."


def _differences(path: str, wanted: Any, actual: Any) -> Iterator[str]:
    """Compares JSON values. A mapping may have more keys than are wanted, at any depth outside a list."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        for key, value in wanted.items():
            if key in actual:
                yield from _differences(f"{path}.{key}", value, actual[key])
            else:
                yield f"Expected {path}.{key} {_shown(value)}, but there is none. {suggest(key, actual)}"
    elif not _is_same(wanted, actual):
        yield f"Expected {path} {_shown(wanted)}, but found {_shown(actual)}."


def _is_same(one: Any, other: Any) -> bool:
    """Compares JSON values exactly. Unlike `==`, it tells true from 1."""
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(one[key], other[key]) for key in one)
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _shown(value: Any) -> str:
    return truncate(compact_json(value), 500)
