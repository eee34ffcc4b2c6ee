"""The commands that read decisions and act on them."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import click

from dagcue.cli.backtest import trying
from dagcue.cli.client import Client, Document, route
from dagcue.cli.events import awaits_a_worker
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.explain import OPEN, explain, show_standing, title
from dagcue.cli.options import NAME, json_option, limit_option, timeout_option
from dagcue.cli.output import Word, local_time, say, show_json, show_table
from dagcue.cli.rules import saved_rule, suggesting

_wait_option = click.option(
    "--wait", is_flag=True, help="Follow it to its end. Exit with 6 unless it succeeds or is skipped."
)
_partition = click.argument("partition", required=False, type=NAME)
_NO_WORKER = "The newest event is not matched to rules yet. If that lasts, check that a worker is running."


@click.command()
@click.argument("rule", type=NAME)
@_partition
@click.option("--attempt", type=click.IntRange(1), help="An earlier attempt. Default: the latest.")
@_wait_option
@timeout_option
@json_option
def why(rule: str, partition: str | None, attempt: int | None, as_json: bool, **waiting: Any) -> None:
    """Say why a rule did or did not launch, for a partition or its newest decision.

    A decision's number may stand for RULE and PARTITION.
    """
    if attempt and not partition:
        raise click.UsageError("--attempt needs a PARTITION.")
    client = Client()
    if waiting["wait"] or waiting["timeout"]:
        _await_opening(client, rule, partition, waiting["timeout"])
    _conclude(client, _find(client, rule, partition, attempt), explain, as_json, **waiting)


@click.command()
@click.argument("rule", required=False, type=NAME)
@_partition
@click.option(
    "--state", "states", multiple=True, type=NAME, help="Only in these states, as in waiting,failed."
)
@click.option("--team", type=NAME, help="Only this team's.")
@click.option("--backfill", type=click.IntRange(1), metavar="ID", help="Only those of this backfill.")
@limit_option
@json_option
def decisions(states: Sequence[str], limit: int, as_json: bool, **filters: Any) -> None:
    """List decisions."""
    client = Client()
    found = client.items(route("decisions"), limit, state=",".join(states) or None, **filters)
    if not found and filters["rule"]:
        saved_rule(client, filters["rule"])
    if as_json:
        show_json({"items": found})
    elif found:
        show_table(("ID", "RULE", "PARTITION", "ATTEMPT", "STATE", "WHY"), [_row(each) for each in found])
    else:
        say("There are no such decisions.", err=True)


@click.command()
@click.argument("rule", type=NAME)
@_partition
@click.option(
    "--dry-run", is_flag=True, help="Read the sources and say what it would decide now; store nothing."
)
@_wait_option
@timeout_option
@json_option
def run(rule: str, partition: str | None, dry_run: bool, as_json: bool, **waiting: Any) -> None:
    """Open a rule's decision for a partition by hand. Its conditions still apply.

    With --dry-run, RULE may be a file that holds one rule, and PARTITION defaults to the current one.
    """
    if dry_run and any(waiting.values()):
        raise click.UsageError("A dry run stores nothing, so there is nothing to wait for.")
    if not (dry_run or partition):
        raise click.UsageError(f"Say which partition, as in: dagcue run {rule} 2027-03-01")
    client = Client()
    if dry_run:
        with trying(client, rule, as_json) as document:
            decision = client.post(route("dry-run"), {"rule": document, "partition": partition})
        say("A dry run: nothing was stored or launched.", err=True)
        show_json(decision) if as_json else explain(decision)
        return
    with suggesting(client, rule):
        status, decision = client.send("POST", route("rules", rule, "decisions"), {"partition": partition})
    if status == 200:
        advice = "" if decision["state"] in OPEN else " To run it again, use `dagcue retry`."
        say(f"It has a decision already, so none was opened.{advice}", err=True)
    _conclude(client, decision, show_standing, as_json, **waiting)


def _action(verb: str, description: str, *, can_wait: bool = True) -> click.Command:
    @click.argument("rule", type=NAME)
    @_partition
    @json_option
    def act(rule: str, partition: str | None, as_json: bool, **waiting: Any) -> None:
        if not (partition or rule.isdecimal()):
            raise click.UsageError(f"Say which partition, as in: dagcue {verb} {rule} 2027-03-01")
        client = Client()
        number = _find(client, rule, partition)["id"] if partition else int(rule)
        decision = client.post(route("decisions", number, verb))
        _conclude(client, decision, _show_last_step, as_json, **waiting)

    text = f"{description}\n\nGive RULE and PARTITION for its latest attempt, or a decision's number alone."
    return click.command(verb, help=text)(_wait_option(timeout_option(act)) if can_wait else act)


retry = _action("retry", "Open the next attempt of a decision that has ended.")
force = _action("force", "Waive a decision's conditions. Limits and a pause still hold it.")
approve = _action("approve", "Approve a decision that waits for a person.")
cancel = _action("cancel", "Cancel a decision, and stop its run if it has one.", can_wait=False)


def _show_last_step(decision: Document) -> None:
    """The reason lags behind an action until the next check; the history does not."""
    last = decision["history"][-1] if decision["history"] else decision["reason"]
    say(f"{title(decision)}: ", Word(decision["state"]), f". {last['message']}")


def _await_opening(client: Client, rule: str, partition: str | None, timeout: timedelta | None) -> None:
    """Straight after `emit`, the event that opens the decision may not have reached a worker."""

    def look() -> Document:
        opened = client.items(route("decisions"), 1, rule=rule, partition=partition)
        return {"early": not opened and not rule.isdecimal() and awaits_a_worker(client)}

    if look()["early"] and not saved_rule(client, rule)["next_tick_at"]:
        say("Waiting for a worker to match the newest event to rules.", err=True)
        if all(seen["early"] for seen in client.watch(look, timeout)):
            raise Failure(Exit.STILL_OPEN, _NO_WORKER)


def _find(client: Client, rule: str, partition: str | None, attempt: int | None = None) -> Document:
    found = client.items(route("decisions"), None if attempt else 1, rule=rule, partition=partition)
    if not found and not partition and rule.isdecimal():
        found = [client.get(route("decisions", int(rule)))]
    if not found:
        raise _no_decision(client, saved_rule(client, rule), partition)
    if wanted := [each for each in found if attempt in (None, each["attempt"])]:
        return wanted[0]
    raise Failure(Exit.NOT_FOUND, f"There is no attempt {attempt}; the latest is {found[0]['attempt']}.")


def _no_decision(client: Client, rule: Document, partition: str | None) -> Failure:
    if rule["paused"]:
        cause = "The rule is paused."
    elif rule["next_tick_at"]:
        cause = f"Only a tick opens one, and the next is at {local_time(rule['next_tick_at'])}."
    elif rule.get("schedule"):
        cause = "Its schedule has no tick left."
    elif awaits_a_worker(client):
        cause = _NO_WORKER
    else:
        cause = "No event or upstream success has opened one; `dagcue events` shows what has come."
    return Failure(
        Exit.NOT_FOUND,
        f"{rule['name']} has no decision{f' for {partition}' if partition else ' yet'}. {cause}",
        f"The rule: {rule['summary']}",
        *rule["warnings"],
        "`dagcue run` opens one by hand.",
    )


def _conclude(
    client: Client,
    decision: Document,
    show: Callable[[Document], None],
    as_json: bool,
    wait: bool = False,
    timeout: timedelta | None = None,
) -> None:
    wait = wait or timeout is not None
    if wait:
        decision = _followed(client, decision, timeout)
    show_json(decision) if as_json else show(decision)
    if wait and decision["state"] in OPEN:
        raise Failure(Exit.STILL_OPEN, f"It is still {decision['state']}, and goes on without this command.")
    if wait and decision["state"] not in ("succeeded", "skipped"):
        raise SystemExit(Exit.OUTCOME)


def _followed(client: Client, decision: Document, timeout: timedelta | None) -> Document:
    """To its end or the time-out, telling each change on the way."""
    path, told = route("decisions", decision["id"]), None
    looks = client.watch(lambda: client.get(path), timeout)
    while decision["state"] in OPEN and (later := next(looks, None)):
        decision = later
        if decision["state"] in OPEN and decision["reason"]["message"] != told:
            told = decision["reason"]["message"]
            show_standing(decision, err=True)
    return decision


def _row(it: Document) -> Sequence[object]:
    return it["id"], it["rule"], it["partition"], it["attempt"], Word(it["state"]), it["reason"]["message"]
