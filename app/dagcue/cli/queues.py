"""The commands that show queues, and that list, replay and discard their dead letters."""

from collections.abc import Sequence

import click

from dagcue.cli.client import Client, Document, route
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.options import NAME, json_option, limit_option
from dagcue.core.text import pluralise, truncate
from dagcue.terminal.output import local_time, say, show_json, show_table

_queue_argument = click.argument("queue", type=NAME)
_ids_argument = click.argument("ids", nargs=-1, type=click.IntRange(1))


@click.command()
@json_option
def queues(as_json: bool) -> None:
    """List queues, with their lag, dead letters and errors."""
    found = Client().get(route("queues"))["items"]
    if as_json:
        show_json({"items": found})
    elif found:
        show_table(("NAME", "TYPE", "LAG", "LAST MESSAGE", "DEAD LETTERS", "ERROR"), list(map(_row, found)))
    else:
        say("There are no queues.", err=True)


@click.group("dead-letters")
def dead_letters() -> None:
    """List, replay and discard the messages of a queue that could not be read."""


@dead_letters.command("list")
@_queue_argument
@click.option("--id", "only", type=click.IntRange(1), help="Only this one. With --json, all of its body.")
@limit_option
@json_option
def list_dead_letters(queue: str, only: int | None, limit: int, as_json: bool) -> None:
    """List a queue's dead letters, newest first."""
    found = Client().items(route("queues", queue, "dead-letters"), limit, id=only)
    if as_json:
        show_json({"items": found})
    elif found:
        rows = [
            (each["id"], local_time(each["received_at"]), truncate(each["body"], 40), each["reason"])
            for each in found
        ]
        show_table(("ID", "RECEIVED", "BODY", "REASON"), rows)
    else:
        say(f"{queue} has no such dead letters.", err=True)


@dead_letters.command()
@_queue_argument
@_ids_argument
@json_option
def replay(queue: str, ids: Sequence[int], as_json: bool) -> None:
    """Try dead letters again: those with the given IDS, or all. It fails if any still cannot be read."""
    result = Client().post(route("queues", queue, "dead-letters", "replay"), {"ids": ids or None})
    if as_json:
        show_json(result)
    else:
        say(f"Replayed {pluralise(result['replayed'], 'dead letter')}.")
    if result["failed"]:
        raise Failure(
            Exit.REFUSED,
            f"{result['failed']:,} still cannot be read. See `dagcue dead-letters list {queue}`.",
        )


@dead_letters.command()
@_queue_argument
@_ids_argument
@click.option("--all", "everything", is_flag=True, help="Discard all of the queue's dead letters.")
@json_option
def discard(queue: str, ids: Sequence[int], everything: bool, as_json: bool) -> None:
    """Remove the dead letters with the given IDS for good."""
    if bool(ids) == everything:
        raise click.UsageError("Give either the ids of dead letters, or --all.")
    result = Client().post(route("queues", queue, "dead-letters", "discard"), {"ids": ids or None})
    if as_json:
        show_json(result)
    else:
        say(f"Discarded {pluralise(result['discarded'], 'dead letter')}.")


def _row(queue: Document) -> Sequence[object]:
    lag = "-" if queue["lag"] is None else f"{queue['lag']:,}"
    letters = f"{queue['dead_letters']:,}" + (f" ({queue['dropped']:,} dropped)" if queue["dropped"] else "")
    last = local_time(queue["last_message_at"]) or "-"
    return queue["name"], queue["type"], lag, last, letters, queue["error"] or "-"
