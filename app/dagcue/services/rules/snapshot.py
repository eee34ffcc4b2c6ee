"""What an edit has read, so that it can be worked out with no lock held and verified under one."""

from collections.abc import Collection, Iterable

from dagcue.core.access import Actor
from dagcue.core.errors import NotFound, quoted
from dagcue.core.rules.stored import StoredRule
from dagcue.store import calendars, rules
from dagcue.store.database import Transaction


class Snapshot:
    """Reads rules and calendars, each only once, and remembers what it saw."""

    def __init__(self, tx: Transaction) -> None:
        self.tx = tx
        self._rules: dict[str, StoredRule | None] = {}
        self._calendars: dict[str | None, str | None] = {}
        self._of_teams: dict[frozenset[str], list[str]] = {}
        self._on_calendars: dict[str, list[str]] = {}

    def load(self, names: Iterable[str]) -> None:
        """Reads several rules in one statement, ahead of the calls that ask for each."""
        unread = {name for name in names if name not in self._rules}
        self._rules |= dict.fromkeys(unread) | rules.named(self.tx, unread)

    def rule(self, name: str) -> StoredRule | None:
        """Returns the rule of that name, even if it is deleted."""
        if name not in self._rules:
            self.load([name])
        return self._rules[name]

    def live(self, name: str) -> StoredRule | None:
        stored = self.rule(name)
        return stored if stored and not stored.deleted_at else None

    def visible(self, actor: Actor, name: str) -> StoredRule:
        return require_visible(self.live(name), actor, name)

    def calendar(self, name: str | None) -> str | None:
        """Returns the text of the stored calendar of that name, if there is one."""
        if name not in self._calendars:
            self._calendars[name] = calendars.get(self.tx, name)
        return self._calendars[name]

    def of_teams(self, teams: Collection[str]) -> list[StoredRule]:
        """Returns the undeleted rules of those teams."""
        self._of_teams[frozenset(teams)] = names = rules.names_of_teams(self.tx, teams)
        return self._all_live(names)

    def on_calendar(self, name: str) -> list[StoredRule]:
        """Returns the undeleted rules that use that calendar."""
        self._on_calendars[name] = names = rules.names_on_calendar(self.tx, name)
        return self._all_live(names)

    def _all_live(self, names: list[str]) -> list[StoredRule]:
        self.load(names)
        return list(filter(None, map(self.live, names)))

    def is_current(self, tx: Transaction) -> bool:
        """Says whether all that was read is still as it was. The caller holds the routing lock."""
        editions = {name: each.edition for name, each in self._rules.items() if each}
        return (
            {name: each.edition for name, each in rules.named(tx, self._rules).items()} == editions
            and all(calendars.get(tx, name) == text for name, text in self._calendars.items())
            and all(rules.names_of_teams(tx, teams) == names for teams, names in self._of_teams.items())
            and all(rules.names_on_calendar(tx, name) == names for name, names in self._on_calendars.items())
        )


def require_visible(stored: StoredRule | None, actor: Actor, name: str) -> StoredRule:
    """Returns the rule, or raises NotFound if it is missing or hidden from the actor."""
    if stored is None or not actor.sees(stored.team):
        raise NotFound(f"There is no rule {quoted(name)}.")
    return stored
