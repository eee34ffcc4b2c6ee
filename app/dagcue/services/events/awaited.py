"""Says whether any rule waits on the events of a hook or a queue, whose types start with its name."""

from dagcue.core.access import matches_some_under
from dagcue.core.rules.matching import event_globs
from dagcue.core.rules.stored import StoredRule
from dagcue.store import rules, subscriptions
from dagcue.store.database import Transaction


def is_awaited(tx: Transaction, name: str, teams: tuple[str, ...] | None) -> bool:
    """Says whether a rule of those teams can match an event of that hook or queue. None means every team."""
    if subscriptions.any_under(tx, f"{name}.", teams):
        return True
    # A glob with a wildcard before its first dot has the empty topic.
    wide = rules.named(tx, subscriptions.rules_on(tx, "", teams))
    return any(_can_match(stored, name) for stored in wide.values())


def _can_match(stored: StoredRule, name: str) -> bool:
    try:
        return matches_some_under(name, event_globs(stored.rule))
    except Exception:
        # A rule that cannot be read waits on nothing, and must not stop a queue or break a page.
        return False
