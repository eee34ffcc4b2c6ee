"""The commands that start and follow backfills."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import click

from dagcue.cli.client import Client, Document, route
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.options import NAME, json_option, limit_option, timeout_option
from dagcue.cli.output import Word, plain, say, show_json, show_table
from dagcue.core.text import pluralise


@click.command()
@click.argument("rule", type=NAME)
@click.option("--from", "first", required=True, type=NAME, metavar="PARTITION", help="The first partition.")
@click.option("--to", "last", required=True, type=NAME, metavar="PARTITION", help="The last, included.")
@click.option(
    "--rerun",
    type=click.Choice(("none", "failed", "all"), case_sensitive=False),
    default="none",
    show_default=True,
    help="Which decided partitions get a new attempt.",
)
@click.option(
    "--max-running", default=1, type=click.IntRange(1), show_default=True, help="How many run at a time."
)
@click.option("--dry-run", is_flag=True, help="List what it would open, and open nothing.")
@click.option(
    "--wait/--no-wait", default=True, help="Follow it with a progress bar (default), or return at once."
)
@timeout_option
@json_option
def backfill(
    first: str, last: str, wait: bool, timeout: timedelta | None, as_json: bool, **order: Any
) -> None:
    """Run a rule for past partitions, oldest first, with its conditions and calendar.

    It goes on in the service if this command is stopped.
    """
    if timeout and (order["dry_run"] or not wait):
        raise click.UsageError("With --no-wait or --dry-run there is no wait for --timeout to end.")
    client = Client()
    started = client.post(route("backfills"), {"from": first, "to": last, **order})
    if order["dry_run"]:
        show_json(started) if as_json else _show_plan(started)
    elif wait:
        _follow(client, started, timeout, as_json)
    else:
        show_json(started) if as_json else _show_standing(started)


@click.command()
@click.argument("number", metavar="[ID]", required=False, type=click.IntRange(1))
@click.option("--wait", is_flag=True, help="Follow that backfill with a progress bar.")
@click.option("--cancel", is_flag=True, help="Cancel that backfill. Runs in Airflow go on.")
@timeout_option
@limit_option
@json_option
def backfills(
    number: int | None, wait: bool, cancel: bool, timeout: timedelta | None, limit: int, as_json: bool
) -> None:
    """List backfills, or show, follow or cancel one."""
    if number is None and (wait or cancel or timeout):
        raise click.UsageError("Say which backfill, by the ID that `dagcue backfills` lists.")
    client = Client()
    if number is None:
        found = client.items(route("backfills"), limit)
        return show_json({"items": found}) if as_json else _show_list(found)
    one = (
        client.post(route("backfills", number, "cancel"))
        if cancel
        else client.get(route("backfills", number))
    )
    if wait or timeout:
        return _follow(client, one, timeout, as_json)
    return show_json(one) if as_json else _show_standing(one)


def _follow(client: Client, backfill: Document, timeout: timedelta | None, as_json: bool) -> None:
    number = backfill["id"]
    going_on = f"Backfill {number} goes on. See `dagcue backfills {number}`, with --wait or --cancel."
    if backfill["state"] == "running" and backfill["total"]:
        say(f"Ctrl-C leaves it going. `dagcue decisions --backfill {number}` says what holds it.", err=True)
    looks = client.watch(lambda: client.get(route("backfills", number)), timeout)
    try:
        with _progress(backfill) as show:
            while backfill["state"] == "running" and (later := next(looks, None)):
                show(backfill := later)
    except KeyboardInterrupt:
        raise Failure(Exit.INTERRUPTED, going_on) from None
    show_json(backfill) if as_json else _show_standing(backfill)
    if backfill["state"] == "running":
        raise Failure(Exit.STILL_OPEN, going_on)
    ended_badly = any(backfill["counts"].get(state) for state in ("failed", "expired", "cancelled"))
    if ended_badly or backfill["state"] == "cancelled":
        raise Failure(Exit.OUTCOME, f"Not all went well: see `dagcue decisions --backfill {number}`.")


@contextmanager
def _progress(backfill: Document) -> Iterator[Callable[[Document], None]]:
    """A bar on a terminal, and in a log a line for each change."""
    if not sys.stderr.isatty():
        told = [""]

        def tell(now: Document) -> None:
            if now["state"] == "running" and (tally := _tally(now)) != told[0]:
                say(f"Backfill {now['id']}: {tally}", err=True)
                told[0] = tally

        yield tell
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(_tally(backfill), total=backfill["total"], completed=backfill["done"])
        yield lambda now: bar.update(task, completed=now["done"], description=_tally(now))


def _tally(backfill: Document) -> str:
    states = ", ".join(f"{count:,} {state}" for state, count in backfill["counts"].items() if count)
    return plain(f"{backfill['done']:,} of {backfill['total']:,} ended" + (f" ({states})" if states else ""))


def _show_standing(it: Document) -> None:
    say(
        f"Backfill {it['id']} of {it['rule']}, {it['from']} to {it['to']}: ",
        Word(it["state"]),
        f". {_tally(it)}.",
    )
    if not it["total"]:
        say("It had nothing to open. --rerun opens partitions that have a decision already.")


def _show_plan(plan: Document) -> None:
    rows = [(each["partition"], Word(each["state"] or "none"), each["action"]) for each in plan["items"]]
    show_table(("PARTITION", "DECISION", "WOULD"), rows)
    say(f"It would open {pluralise(plan['total'], 'decision')}. Nothing was opened.")


def _show_list(found: Sequence[Document]) -> None:
    if not found:
        return say("There are no backfills.", err=True)
    rows = [(it["id"], it["rule"], it["from"], it["to"], Word(it["state"]), _tally(it)) for it in found]
    return show_table(("ID", "RULE", "FROM", "TO", "STATE", "PROGRESS"), rows)
