"""Says whether any rule waits on the events of a hook or a queue, whose types start with its name."""

from collections.abc import Iterable

from dagcue.core.access import Catalog, matches_some_under
from dagcue.core.rules.matching import event_globs
from dagcue.core.rules.stored import StoredRule
from dagcue.store import rules, subscriptions
from dagcue.store.database import Transaction


def is_awaited(tx: Transaction, catalog: Catalog, name: str, teams: Iterable[str]) -> bool:
    """Says whether a rule of those teams can match an event of that hook or queue.

    The rules of a team that is granted none of those events do not count.
    """
    granted = [team for team in teams if matches_some_under(name, catalog.team(team).events)]
    if subscriptions.any_under(tx, f"{name}.", granted):
        return True
    # A glob with a wildcard before its first dot has the empty topic.
    wide = rules.named(tx, subscriptions.rules_on(tx, "", granted))
    return any(_can_match(stored, name) for stored in wide.values())


def _can_match(stored: StoredRule, name: str) -> bool:
    try:
        return matches_some_under(name, event_globs(stored.rule))
    except Exception:
        # A rule that cannot be read waits on nothing, and must not stop a queue or break a page.
        return False
