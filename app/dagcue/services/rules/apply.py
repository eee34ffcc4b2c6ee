"""Saves a set of rules in one transaction: either all are saved or none, and they may name each other."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from dagcue.core.access import Actor
from dagcue.core.errors import Conflict, Forbidden, Invalid
from dagcue.core.rules.kept_params import with_stored_values
from dagcue.core.rules.rule import Rule
from dagcue.services.rules.changes import Change, plan_deletion, plan_save
from dagcue.services.rules.commit import Saved, commit_edit
from dagcue.services.rules.snapshot import Snapshot
from dagcue.services.rules.validate import Draft, build_draft, check_upstreams
from dagcue.services.runtime.runtime import Runtime

MAX_RULES = 1000


def apply_rules(
    rt: Runtime,
    actor: Actor,
    documents: Sequence[Any],
    *,
    prune: bool,
    dry_run: bool,
    keep_params: bool = False,
) -> list[Saved]:
    """Validates and saves the documents, and returns what happened to each rule.

    With `prune`, it also deletes the other rules of the teams that these belong to. With `dry_run`, it
    returns the same and stores nothing. With `keep_params`, stored params keep their values where they can.
    """
    plan = partial(_plan, rt, actor, documents, prune, keep_params)
    if not dry_run:
        return commit_edit(rt, actor, plan)
    with rt.db.read() as tx:
        return list(map(Saved.of, plan(Snapshot(tx))))


def _plan(
    rt: Runtime, actor: Actor, documents: Sequence[Any], prune: bool, keep_params: bool, seen: Snapshot
) -> list[Change]:
    """Validates the documents against each other and the stored rules, and plans each change."""
    drafts = _build_drafts(rt, seen, actor, documents, keep_params)
    changing: dict[str, Rule | None] = {each.rule.name: each.rule for each in drafts}
    teams = {each.rule.team for each in drafts} if prune else set()
    pruned = [stored for stored in seen.of_teams(teams) if stored.name not in changing]
    changing |= dict.fromkeys(stored.name for stored in pruned)
    errors: dict[int, Any] = {}
    changes = []
    for index, new in enumerate(drafts):
        with _collect_errors(errors, index):
            check_upstreams(rt, seen, new.rule, changing)
            changes.append(plan_save(rt.catalog, seen, actor, new))
    _raise_errors(errors)
    return changes + [plan_deletion(seen, actor, stored) for stored in pruned]


def _build_drafts(
    rt: Runtime, seen: Snapshot, actor: Actor, documents: Sequence[Any], keep_params: bool
) -> list[Draft]:
    """Validates each document on its own, and raises the errors of all of them together."""
    names = (each.get("name") for each in documents if isinstance(each, dict))
    seen.load(name for name in names if isinstance(name, str))
    errors: dict[int, Any] = {}
    drafts: dict[str, Draft] = {}
    for index, document in enumerate(documents):
        with _collect_errors(errors, index):
            new = build_draft(rt, seen, actor, document)
            if keep_params:
                new = _with_stored_params(rt, seen, actor, new)
            if drafts.setdefault(new.rule.name, new) is not new:
                raise Invalid({"name": f"Two rules are named '{new.rule.name}'. Rename one."})
    _raise_errors(errors)
    return list(drafts.values())


def _with_stored_params(rt: Runtime, seen: Snapshot, actor: Actor, draft: Draft) -> Draft:
    """Returns the draft with the values that the live rule's params have, where its bounds allow them."""
    stored = draft.existing
    if stored is None or stored.deleted_at or not actor.sees(stored.team):
        return draft
    document = with_stored_values(draft.document, stored.fields)
    return draft if document == draft.document else build_draft(rt, seen, actor, document)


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
