"""Rewrites the router's backlog when rules change teams, so that each gets its input once and only once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dagcue.core.rules.matching import subscriptions_to
from dagcue.services.decisions.router_backlog import queue_for
from dagcue.services.rules.changes import Change
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import backlog
from dagcue.store.backlog import Chunk
from dagcue.store.database import Transaction
from dagcue.store.wakeups import Work


def take_backlog_along(rt: Runtime, tx: Transaction, moved: Sequence[Change]) -> None:
    """Gives each moved rule the input that its old team had waiting for it, and none of its new team's.

    The chunks of both teams are replaced, so a round that has already read them will store nothing. The
    caller holds the routing lock.
    """
    teams = {team for each in moved if each.old for team in (each.old.team, each.new.team)}
    chunks = [chunk for team in teams for chunk in backlog.of_team(tx, team)]
    if not chunks:
        return
    claimed = backlog.claim(tx, [each.id for each in chunks])
    replacements = [new for chunk in chunks if chunk.id in claimed for new in _split(chunk, moved)]
    backlog.add(tx, [(queue_for(rt.catalog, chunk), chunk) for chunk in replacements])
    tx.wake(Work.BACKLOG)


def _split(chunk: Chunk, moved: Sequence[Change]) -> Iterator[Chunk]:
    """Yields a chunk for each moved rule that this one was for, and one for the rules that stay."""
    topics = subscriptions_to(chunk.origin.kind, chunk.origin.topic)
    listening = [each for each in moved if any(topic in each.subscriptions for topic in topics)]
    for each in listening:
        if each.before and each.before.team == chunk.team and chunk.is_for(each.new.name):
            yield replace(
                chunk, team=each.new.team, only_rule=each.new.name, after_rule="", except_rules=None
            )
    if chunk.only_rule is None:
        names = {*(chunk.except_rules or ()), *(each.new.name for each in listening)}
        yield replace(chunk, except_rules=sorted(names) or None)
    elif all(each.new.name != chunk.only_rule for each in moved):
        yield chunk
