"""Picks the rules that a test needs, so that it does not pay for all the others in its folder."""

from collections.abc import Iterable, Mapping

from dagcue.core.access import matches_any
from dagcue.core.rules.rule import Rule


def rules_in_scope(named: Iterable[str], rules: Mapping[str, Rule]) -> set[str]:
    """Returns the named rules, and all that could affect them, however indirectly.

    A rule is affected by those that it waits on, and by those that launch a DAG which it waits on or which
    holds it back. A name that is not among `rules` is left out.
    """
    found: set[str] = set()
    pending = set(named)
    while pending := (pending & rules.keys()) - found:
        found |= pending
        uses = [use for name in pending for use in rules[name].uses]
        dags = {use.name for use in uses if use.kind == "upstream"}
        pending = {use.name for use in uses if use.kind == "rule"}
        if dags:
            pending |= {
                name
                for name, rule in rules.items()
                if any(matches_any(dag, dags) for dag in rule.dags.values())
            }
    return found
