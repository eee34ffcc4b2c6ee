"""Looks up rule versions: once it is ready, a decision keeps the version of the rule that decided it."""

from collections.abc import Iterable, Mapping

from dagcue.core.decisions.decision import Decision
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.schema import stored_rule
from dagcue.core.rules.stored import StoredRule
from dagcue.store import rules
from dagcue.store.database import Transaction


def rules_as_decided(
    tx: Transaction, decided: Iterable[Decision], stored: Mapping[str, StoredRule]
) -> dict[int, Rule]:
    """Returns, by decision id, the version of its rule that each decision was decided by.

    `stored` holds the current version of each rule.
    """
    versions: dict[tuple[str, int], Rule] = {}
    by_decision = {}
    for decision in decided:
        key, current = (decision.rule, decision.rule_version), stored[decision.rule]
        if key not in versions:
            old = None if decision.rule_version == current.version else rules.version(tx, *key)
            versions[key] = stored_rule(old.document, old.calendar) if old else current.rule
        by_decision[decision.id] = versions[key]
    return by_decision
