"""Indexes rules by the equality tests in their `where`, so that an event meets only those that could want it.

The index only narrows the choice. Each rule that it offers is still matched in full.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import groupby, islice, product, repeat
from operator import itemgetter
from typing import Any

from dagcue.core.conditions.event import Events
from dagcue.core.event import Event
from dagcue.core.expressions.equalities import Path, required_values, value_at
from dagcue.core.rules.matching import glob_topic
from dagcue.core.rules.rule import Rule

# What one condition requires of an event, as JSON: pairs of a path and the values of which it must have one.
Filter = list[list[Any]]
# Rules in the order of their names, with the positions of the events that they could want.
Group = tuple[Sequence[str], Sequence[int]]

# This many rules or fewer are all matched, so that each can say why it did not take an event.
FEW_RULES = 20
# A condition that tests several fields is indexed under at most this many combinations of their values.
_MAX_COMBINATIONS = 1000


def event_filters(rule: Rule) -> dict[str, list[Filter]]:
    """Returns, by topic, the filter of each of the rule's event conditions. It may be empty."""
    found = defaultdict(list)
    for condition in rule.named.values():
        if isinstance(condition, Events):
            found[glob_topic(condition.event)].append(_filter(condition))
    return dict(found)


def _filter(condition: Events) -> Filter:
    required = required_values(condition.where) if condition.where else {}
    kept, combinations = [], 1
    for path, values in sorted(required.items(), key=lambda test: len(test[1])):
        combinations *= len(values)
        if combinations <= _MAX_COMBINATIONS:
            kept.append([list(path), values])
    return sorted(kept, key=itemgetter(0))


class Subscribers:
    """The rules of one team that subscribe to one topic."""

    def __init__(self, filters: Mapping[str, list[Filter] | None]) -> None:
        """Takes each rule's filters by its name. A rule that has none could want anything."""
        self.names = sorted(filters)
        self._unfiltered: list[str] = []
        self._by_values: dict[tuple[Path, ...], dict[tuple[Any, ...], list[str]]] = defaultdict(dict)
        for name in self.names:
            own = filters[name]
            if not own or not all(own) or len(filters) <= FEW_RULES:
                self._unfiltered.append(name)
                continue
            for tests in own:
                by_values = self._by_values[tuple(tuple(path) for path, _ in tests)]
                for combination in product(*(values for _, values in tests)):
                    by_values.setdefault(combination, []).append(name)

    def groups(self, count: int, read_scopes: Callable[[], Sequence[Mapping[str, Any]]]) -> Iterator[Group]:
        """Yields the rules that could want some of `count` items.

        `read_scopes` returns the variables of each event. It is called only if some rule has a filter.
        """
        yield self._unfiltered, range(count)
        if not self._by_values:
            return
        scopes = read_scopes()
        unwanted = set() if self._unfiltered else set(range(count))
        for paths, by_values in self._by_values.items():
            positions = _positions_by_values(scopes, paths)
            for values in positions.keys() & by_values.keys():
                unwanted.difference_update(positions[values])
                yield by_values[values], positions[values]
        # One rule is matched to an event that none wants, so that there is a reason to show for it.
        yield self.names[:1], sorted(unwanted)


def count_pairs(groups: Iterable[Group]) -> int:
    """Returns at most how many times a rule must be matched to an event."""
    return sum(len(names) * len(positions) for names, positions in groups)


def candidates(groups: Iterable[Group], after: str = "") -> Iterator[tuple[str, list[int]]]:
    """Yields each rule whose name sorts after `after`, in order, with the positions of its events."""
    streams = [
        zip(islice(names, bisect_right(names, after), None), repeat(positions))
        for names, positions in groups
        if names and positions
    ]
    for name, found in groupby(merge(*streams, key=itemgetter(0)), itemgetter(0)):
        yield name, sorted({position for _, positions in found for position in positions})


class EventIndex:
    """The reverse of `Subscribers`: some events, indexed for one rule after another to look through."""

    def __init__(self, events: Sequence[Event]) -> None:
        self.events = events
        self._by_values: dict[tuple[Path, ...], dict[tuple[Any, ...], list[int]]] = {}

    def wanted_by(self, rule: Rule) -> Sequence[Event]:
        """Returns the events that the rule could want, in order."""
        filters = [each for of_topic in event_filters(rule).values() for each in of_topic]
        if not all(filters):
            return self.events
        positions: set[int] = set()
        for tests in filters:
            by_values = self._index(tuple(tuple(path) for path, _ in tests))
            for combination in product(*(values for _, values in tests)):
                positions.update(by_values.get(combination, ()))
        return [self.events[position] for position in sorted(positions)]

    def _index(self, paths: tuple[Path, ...]) -> Mapping[tuple[Any, ...], list[int]]:
        if paths not in self._by_values:
            self._by_values[paths] = _positions_by_values([each.scope() for each in self.events], paths)
        return self._by_values[paths]


def _positions_by_values(
    scopes: Sequence[Mapping[str, Any]], paths: Sequence[Path]
) -> dict[tuple[Any, ...], list[int]]:
    positions = defaultdict(list)
    for position, scope in enumerate(scopes):
        positions[tuple(value_at(scope, path) for path in paths)].append(position)
    return positions
