"""Stores messages as events or as dead letters. Storing a message again changes nothing."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import timedelta

import structlog
from more_itertools import chunked, constrained_batches, divide
from sqlalchemy.exc import SQLAlchemyError

from dagcue.core.errors import RequestError, ServiceUnavailable
from dagcue.core.event import Incoming
from dagcue.core.hooks.base import Memo
from dagcue.core.hooks.sanitize import MAX_EVENTS
from dagcue.core.queues.dead_letters import (
    MAX_DEAD_LETTER_BYTES,
    MAX_DEAD_LETTERS,
    DeadLetter,
    to_dead_letter,
)
from dagcue.core.queues.message import MAX_MESSAGE_BYTES, Message
from dagcue.core.queues.parse import MessageFormat, parse_message
from dagcue.services.events.ingest import store_events
from dagcue.services.events.memos import Memos
from dagcue.services.runtime.meter import QUEUE_MESSAGES
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import queues
from dagcue.store.database import is_bad_value

log = structlog.get_logger()

# The kind of memo that holds, by kind, the memos that a message was read with. Its key is the message's id.
_SEEN_MEMO = "seen"
_SEEN_MEMO_TTL = timedelta(days=7)


def store_messages(rt: Runtime, form: MessageFormat, messages: Sequence[Message]) -> None:
    """Commits each message's events, or its dead letter. No statement is larger than a request's would be."""
    for batch in constrained_batches(messages, MAX_MESSAGE_BYTES, get_len=lambda it: it.size, strict=False):
        _record(rt, form.queue, store_readable(rt, form, batch))
    rt.meter.count(QUEUE_MESSAGES, form.queue, len(messages))


def store_readable(rt: Runtime, form: MessageFormat, messages: Sequence[Message]) -> list[DeadLetter]:
    """Commits the events of the messages that can be read, and returns a dead letter for each of the rest."""
    try:
        events, letters = _read_all(rt, form, messages)
        for batch in chunked(events, MAX_EVENTS):
            store_events(rt, batch)
    except Exception as error:
        # Any other failure, such as a lost grant on a table, would make a dead letter of every message.
        if not is_bad_value(error):
            raise
        if len(messages) == 1:
            return [_set_aside(form, messages[0])]
        return [letter for half in divide(2, messages) for letter in store_readable(rt, form, list(half))]
    return letters


def _read_all(
    rt: Runtime, form: MessageFormat, messages: Sequence[Message]
) -> tuple[list[Incoming], list[DeadLetter]]:
    events, letters = [], []
    for message in messages:
        try:
            events += (
                _read_with_memos(rt, form, message) if form.uses_memos else parse_message(message, form)[0]
            )
        except (ServiceUnavailable, SQLAlchemyError):
            raise
        except RequestError as error:
            letters.append(to_dead_letter(message, str(error), form.secrets))
        except Exception:
            letters.append(_set_aside(form, message))
    return events, letters


def _read_with_memos(rt: Runtime, form: MessageFormat, message: Message) -> list[Incoming]:
    """Reads a message whose events depend on what earlier messages have said.

    A redelivery is shown the memos that the first delivery saw. Later messages have added to those since, and
    would make it into other events.
    """
    with ExitStack() as stack:
        memos = Memos(rt, form.queue, form.secrets, stack)
        seen = memos.get_locked(_SEEN_MEMO, message.id)
        if seen is not None:
            return parse_message(message, form, lambda kind, key: seen.get(kind))[0]
        seen = {}
        events, memo = parse_message(
            message, form, lambda kind, key: seen.setdefault(kind, memos.get_locked(kind, key))
        )
        memos.put(Memo(_SEEN_MEMO, message.id, seen, _SEEN_MEMO_TTL))
        if memo:
            memos.put(memo)
    return events


def _set_aside(form: MessageFormat, message: Message) -> DeadLetter:
    """Logs the exception that is being handled, and returns the message's dead letter."""
    log.exception("message_failed", queue=form.queue, message=message.id)
    return to_dead_letter(message, "dagcue failed while reading it, and its log says why.", form.secrets)


def _record(rt: Runtime, queue: str, letters: Sequence[DeadLetter]) -> None:
    """Records that messages came, and stores the dead letters among them."""
    with rt.db.write() as tx:
        queues.record_message(tx, queue)
        if not letters:
            return
        queues.add_dead_letters(tx, queue, letters)
        dropped = queues.trim(tx, queue, MAX_DEAD_LETTERS, MAX_DEAD_LETTER_BYTES)
    # The reason is left out, because it may quote the message.
    log.warning("dead_letters_stored", queue=queue, count=len(letters), first=letters[0].message.id)
    if dropped:
        log.warning("dead_letters_dropped", queue=queue, count=len(dropped), messages=" ".join(dropped))
