"""Saves a set of rules as one: all are checked before any changes, and they may name each other."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from dagcue.core.access import Actor
from dagcue.core.errors import Conflict, Forbidden, Invalid
from dagcue.core.rules.rule import Rule
from dagcue.services.rules.edit import Saved, editing, remove, store_draft
from dagcue.services.rules.validate import Draft, are_current, check_upstreams, draft
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import rules
from dagcue.store.database import Transaction

MAX_RULES = 1000


class _Rehearsed(Exception):
    """Rolls a dry run back."""


def apply_rules(
    rt: Runtime, actor: Actor, documents: Sequence[Any], *, prune: bool, dry_run: bool
) -> list[Saved]:
    """With `prune`, other rules of the teams that these belong to are deleted."""
    results: list[Saved] = []
    # The slow part, checking each rule on its own, is done before the lock that events wait for is taken.
    with rt.db.read() as tx:
        drafts = _drafts(rt, tx, actor, documents)
    with suppress(_Rehearsed), editing(rt) as tx:
        if not are_current(tx, drafts):
            drafts = _drafts(rt, tx, actor, documents)
        results = _apply(rt, tx, actor, drafts, prune)
        if dry_run:
            raise _Rehearsed
    return results


def _drafts(rt: Runtime, tx: Transaction, actor: Actor, documents: Sequence[Any]) -> list[Draft]:
    errors: dict[int, Any] = {}
    drafts: dict[str, Draft] = {}
    for index, document in enumerate(documents):
        with _noting(errors, index):
            new = draft(rt, tx, actor, document)
            if drafts.setdefault(new.rule.name, new) is not new:
                raise Invalid({"name": f"Two rules are named '{new.rule.name}'. Rename one."})
    _refuse(errors)
    return list(drafts.values())


def _apply(rt: Runtime, tx: Transaction, actor: Actor, drafts: Sequence[Draft], prune: bool) -> list[Saved]:
    errors: dict[int, Any] = {}
    changing: dict[str, Rule | None] = {each.rule.name: each.rule for each in drafts}
    teams = {each.rule.team for each in drafts} if prune else set()
    pruned = [stored for stored in rules.of_teams(tx, teams) if stored.name not in changing]
    changing |= dict.fromkeys(stored.name for stored in pruned)
    # In one statement, and so in the order that every other taker of several rules keeps to.
    rules.named(tx, changing, lock=True)
    results = []
    for index, new in enumerate(drafts):
        with _noting(errors, index):
            check_upstreams(rt, tx, new.rule, changing)
            results.append(store_draft(rt, tx, actor, new))
    _refuse(errors)
    return results + [remove(rt, tx, actor, stored) for stored in pruned]


@contextmanager
def _noting(errors: dict[int, Any], index: int) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        errors[index] = error.errors
    except Forbidden as error:
        errors[index] = {"team": str(error)}
    except Conflict as error:
        errors[index] = {"name": str(error)}


def _refuse(errors: dict[int, Any]) -> None:
    if errors:
        raise Invalid({"rules": errors})
