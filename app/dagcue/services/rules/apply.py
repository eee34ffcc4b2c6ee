"""Saves a set of rules in one transaction: either all are saved or none, and they may name each other."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from dagcue.core.access import Actor
from dagcue.core.errors import Conflict, Forbidden, Invalid
from dagcue.core.rules.rule import Rule
from dagcue.services.rules.edit import Saved, edit_transaction, mark_deleted, store_draft
from dagcue.services.rules.validate import Draft, are_current, build_draft, check_upstreams
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import rules
from dagcue.store.database import Transaction

MAX_RULES = 1000


class _RollBack(Exception):
    """Raised to roll back the transaction of a dry run."""


def apply_rules(
    rt: Runtime, actor: Actor, documents: Sequence[Any], *, prune: bool, dry_run: bool
) -> list[Saved]:
    """Validates and saves the documents, and returns what happened to each rule.

    With `prune`, it also deletes the other rules of the teams that these belong to. With `dry_run`, it does
    all the same work and then rolls it back.
    """
    results: list[Saved] = []
    # Validating each rule is the slow part, so it is done before taking the lock that routing waits for.
    with rt.db.read() as tx:
        drafts = _build_drafts(rt, tx, actor, documents)
    with suppress(_RollBack), edit_transaction(rt) as tx:
        if not are_current(tx, drafts):
            drafts = _build_drafts(rt, tx, actor, documents)
        results = _save_drafts(rt, tx, actor, drafts, prune)
        if dry_run:
            raise _RollBack
    return results


def _build_drafts(rt: Runtime, tx: Transaction, actor: Actor, documents: Sequence[Any]) -> list[Draft]:
    """Validates each document on its own, and raises the errors of all of them together."""
    errors: dict[int, Any] = {}
    drafts: dict[str, Draft] = {}
    for index, document in enumerate(documents):
        with _collect_errors(errors, index):
            new = build_draft(rt, tx, actor, document)
            if drafts.setdefault(new.rule.name, new) is not new:
                raise Invalid({"name": f"Two rules are named '{new.rule.name}'. Rename one."})
    _raise_errors(errors)
    return list(drafts.values())


def _save_drafts(
    rt: Runtime, tx: Transaction, actor: Actor, drafts: Sequence[Draft], prune: bool
) -> list[Saved]:
    """Validates the drafts against each other and the stored rules, saves them, and prunes if asked."""
    errors: dict[int, Any] = {}
    changing: dict[str, Rule | None] = {each.rule.name: each.rule for each in drafts}
    teams = {each.rule.team for each in drafts} if prune else set()
    pruned = [stored for stored in rules.of_teams(tx, teams) if stored.name not in changing]
    changing |= dict.fromkeys(stored.name for stored in pruned)
    # One statement locks them all, in the same order as everywhere else, so that it cannot deadlock.
    rules.named(tx, changing, lock=True)
    results = []
    for index, new in enumerate(drafts):
        with _collect_errors(errors, index):
            check_upstreams(rt, tx, new.rule, changing)
            results.append(store_draft(rt, tx, actor, new))
    _raise_errors(errors)
    return results + [mark_deleted(rt, tx, actor, stored) for stored in pruned]


@contextmanager
def _collect_errors(errors: dict[int, Any], index: int) -> Iterator[None]:
    """Catches an error in one document, and files it under the document's index."""
    try:
        yield
    except Invalid as error:
        errors[index] = error.errors
    except Forbidden as error:
        errors[index] = {"team": str(error)}
    except Conflict as error:
        errors[index] = {"name": str(error)}


def _raise_errors(errors: dict[int, Any]) -> None:
    if errors:
        raise Invalid({"rules": errors})
