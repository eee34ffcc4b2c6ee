"""Stores messages as events or as dead letters. Storing a message again changes nothing."""

from collections.abc import Sequence
from contextlib import ExitStack

import structlog
from more_itertools import chunked, constrained_batches
from sqlalchemy.exc import SQLAlchemyError

from dagcue.core.errors import RequestError, ServiceUnavailable
from dagcue.core.event import Incoming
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

log = structlog.get_logger()


def store_messages(rt: Runtime, form: MessageFormat, messages: Sequence[Message]) -> None:
    """Commits each message's events, or its dead letter. No statement is larger than a request's would be."""
    for batch in constrained_batches(messages, MAX_MESSAGE_BYTES, get_len=lambda it: it.size, strict=False):
        events, letters = read_messages(rt, form, batch)
        _record(rt, form.queue, letters)
        store_in_batches(rt, events)
    rt.meter.count(QUEUE_MESSAGES, form.queue, len(messages))


def store_in_batches(rt: Runtime, events: Sequence[Incoming]) -> None:
    for batch in chunked(events, MAX_EVENTS):
        store_events(rt, batch)


def read_messages(
    rt: Runtime, form: MessageFormat, messages: Sequence[Message]
) -> tuple[list[Incoming], list[DeadLetter]]:
    """Returns the events of the messages that can be read, and a dead letter for each of the rest."""
    events, letters = [], []
    for message in messages:
        try:
            events += _read(rt, form, message)
        except (ServiceUnavailable, SQLAlchemyError):
            raise
        except RequestError as error:
            letters.append(to_dead_letter(message, str(error), form.secrets))
        except Exception:
            log.exception("message_failed", queue=form.queue, message=message.id)
            reason = "dagcue failed while reading it, and its log says why."
            letters.append(to_dead_letter(message, reason, form.secrets))
    return events, letters


def _read(rt: Runtime, form: MessageFormat, message: Message) -> list[Incoming]:
    if not form.uses_memos:
        return parse_message(message, form)[0]
    with ExitStack() as stack:
        memos = Memos(rt, form.queue, form.secrets, stack)
        events, memo = parse_message(message, form, memos.get_locked)
        if memo:
            memos.put(memo)
    return events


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
