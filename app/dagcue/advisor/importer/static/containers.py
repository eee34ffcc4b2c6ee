"""Operations on lists and dicts of which only a part may be known."""

from collections.abc import Sequence
from typing import Any

from dagcue.advisor.importer import constants
from dagcue.advisor.importer.values import INCOMPLETE, UNKNOWN, CallResult, Imported, Unknown

MUTATING_METHODS = frozenset(
    {
        "append",
        "extend",
        "update",
        "setdefault",
        "insert",
        "pop",
        "popitem",
        "remove",
        "clear",
        "sort",
        "reverse",
    }
)


class WrittenList(list[Any]):
    """A list that was written in square brackets. Any other list may stand for a tuple or a set."""


def is_opaque(value: Any) -> bool:
    """Returns whether the value could be anything at all."""
    return isinstance(value, Unknown | Imported | CallResult)


def truth_of(value: Any) -> bool | None:
    """Returns the value's truth, or None if it is not known."""
    if isinstance(value, dict) and list(value) == [INCOMPLETE]:
        return None
    if isinstance(value, list) and value and all(item is UNKNOWN for item in value):
        return None
    return None if is_opaque(value) else bool(value)


def items_of(value: Any) -> list[Any] | None:
    """Returns the items that a loop over the value would see, or None if they are unknown or too many."""
    is_known = isinstance(value, list | tuple) or (isinstance(value, dict) and INCOMPLETE not in value)
    return list(value) if is_known and len(value) <= constants.MAX_ITEMS else None


def entry(key: Any, value: Any) -> dict[Any, Any]:
    """Returns a dict with this one entry, or an incomplete dict if the key is not a string or an integer."""
    return {key: value} if isinstance(key, str | int) else {INCOMPLETE: True}


def build_dict(pairs: Sequence[Sequence[Any]]) -> dict[Any, Any]:
    """Builds a dict from key-value pairs. A pair whose key is `INCOMPLETE` stands for `**value`."""
    merged: dict[Any, Any] = {}
    for key, value in pairs:
        merged |= value if key is INCOMPLETE and isinstance(value, dict) else entry(key, value)
    return merged


def deep_copy(value: Any, depth: int = 2) -> Any:
    """Copies nested lists and dicts. Those below `depth` are unknown, since a list may contain itself."""
    if not isinstance(value, list | dict):
        return value
    if depth < 0 or len(value) > 100:
        return value.copy() if constants.is_plain(value) else UNKNOWN
    if isinstance(value, list):
        return [deep_copy(item, depth - 1) for item in value]
    return {key: deep_copy(item, depth - 1) for key, item in value.items()}


def mutate(owner: Any, method: str, args: list[Any], is_certain: bool) -> Any:
    """Applies a mutating method to a dict or a list, marking as unknown whatever it cannot be sure of."""
    if isinstance(owner, dict):
        return _mutate_dict(owner, method, args, is_certain)
    if isinstance(owner, list) and len(owner) < constants.MAX_ITEMS:
        _mutate_list(owner, method, args, is_certain)
    return UNKNOWN


def _mutate_dict(owner: dict[Any, Any], method: str, args: list[Any], is_certain: bool) -> Any:
    match method, args:
        case "update", [dict(given)]:
            owner.update(given if is_certain else dict.fromkeys(given, UNKNOWN))
        case "setdefault" | "pop", [str(key), *fallback]:
            may_have_it = key in owner or INCOMPLETE in owner
            value = owner.get(key, UNKNOWN) if may_have_it else next(iter(fallback), None)
            if method == "setdefault":
                owner.setdefault(key, value if is_certain else UNKNOWN)
            elif is_certain:
                owner.pop(key, None)
            elif key in owner:
                owner[key] = UNKNOWN
            return value
        case _:
            owner.update({**dict.fromkeys(owner, UNKNOWN), INCOMPLETE: True})
    return UNKNOWN


def _mutate_list(owner: list[Any], method: str, args: list[Any], is_certain: bool) -> None:
    added = None
    if method == "append":
        added = args
    elif method == "extend" and args:
        added = items_of(args[0])
    owner += added or []
    if added is None or not is_certain:
        owner.append(UNKNOWN)


def agreed(values: Sequence[Any]) -> Any:
    """Returns the value that several branches all gave, or `UNKNOWN` if they differ."""
    first, *others = values
    return first if all(_agree(first, other) for other in others) else UNKNOWN


def _agree(one: Any, other: Any) -> bool:
    if isinstance(one, Imported) and isinstance(other, Imported):
        # Files import the same class from different modules, to suit each version of Airflow.
        return one.name.rpartition(".")[2] == other.name.rpartition(".")[2]
    return one is other or (constants.is_plain(one) and constants.is_plain(other) and one == other)
