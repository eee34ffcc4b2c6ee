"""Lists, replays and discards a queue's dead letters."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from more_itertools import chunked

from dagcue.core.access import Actor, Role
from dagcue.core.errors import Forbidden, NotFound, quoted
from dagcue.core.listing import Page, Paging
from dagcue.core.queues.dead_letters import DeadLetter
from dagcue.services.queues.intake import store_readable
from dagcue.services.queues.status import may_read_dead_letters, visible_queues
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import audit, queues

# A letter may have a mebibyte, and a batch is held in memory.
_BATCH = 25


@dataclass(frozen=True)
class Replayed:
    replayed: int
    failed: int


def list_dead_letters(
    rt: Runtime, actor: Actor, name: str, paging: Paging, only: int | None = None
) -> Page[DeadLetter]:
    """Returns a page of dead letters with the start of each body, or the one letter `only` with all of it."""
    _require_access(rt, actor, name, Role.VIEWER)
    with rt.db.read() as tx:
        return (
            queues.listing(tx, name, paging) if only is None else Page(queues.whole(tx, name, [only]), None)
        )


def replay(rt: Runtime, actor: Actor, name: str, ids: Collection[int] | None = None) -> Replayed:
    """Reads dead letters again, oldest first, with the queue's present settings."""
    _require_access(rt, actor, name, Role.EDITOR)
    with rt.db.write() as tx:
        chosen = queues.ids_of(tx, name, ids)
        if chosen:
            audit.record(tx, actor, "queue.replayed", name, after={"dead_letters": len(chosen)})
    replayed = sum(_replay_batch(rt, name, batch) for batch in chunked(chosen, _BATCH))
    return Replayed(replayed, len(chosen) - replayed)


def _replay_batch(rt: Runtime, name: str, ids: Sequence[int]) -> int:
    """Returns how many of the letters became events. They are removed only after those are committed."""
    with rt.db.read() as tx:
        letters = [each for each in queues.whole(tx, name, ids) if each.replayable]
    form = rt.settings.queues[name].message_format
    unread = store_readable(rt, form, [each.message for each in letters])
    reasons = {each.message.id: each.reason for each in unread}
    with rt.db.write() as tx:
        queues.lock(tx, name)
        for letter in letters:
            if reasons.get(letter.message.id, letter.reason) != letter.reason:
                queues.set_reason(tx, letter.id, reasons[letter.message.id])
        queues.remove(tx, [each.id for each in letters if each.message.id not in reasons])
    return len(letters) - len(unread)


def discard(rt: Runtime, actor: Actor, name: str, ids: Collection[int] | None = None) -> int:
    """Removes dead letters for good, and returns how many. Teams share a queue, so it takes an admin."""
    _require_access(rt, actor, name, Role.ADMIN)
    with rt.db.write() as tx:
        queues.lock(tx, name)
        count = queues.remove(tx, queues.ids_of(tx, name, ids))
        if count:
            audit.record(tx, actor, "queue.discarded", name, after={"dead_letters": count})
    return count


def _require_access(rt: Runtime, actor: Actor, name: str, role: Role) -> None:
    actor.require(role)
    if name not in visible_queues(rt.settings, actor):
        raise NotFound(f"There is no queue named {quoted(name)}. An operator can add one in dagcue.toml.")
    if not may_read_dead_letters(rt.settings, actor, name):
        raise Forbidden(f"A dead letter could be any event of {name}, so this needs the grant '{name}.*'.")
