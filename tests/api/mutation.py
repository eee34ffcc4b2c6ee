"""Helpers that read or change one place in a nested document."""

from copy import deepcopy

REMOVED = object()


def places(value, above=()):
    """Yields the path of everything nested in `value`."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield *above, key
        yield from places(item, (*above, key))


def at(document, place):
    for key in place:
        document = document[key]
    return document


def replaced(document, place, value):
    document = deepcopy(document)
    parent = at(document, place[:-1])
    if value is REMOVED:
        del parent[place[-1]]
    else:
        parent[place[-1]] = deepcopy(value)
    return document
