"""`dagcue backtest`, and the loading of the rule that a backtest or a dry run tries."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from dagcue.cli.client import ApiError, Client, Document, as_written, route
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.findings import report
from dagcue.cli.options import NAME, json_option, member_option
from dagcue.cli.rules import saved_rule
from dagcue.core.text import pluralise
from dagcue.terminal.explain import member_id
from dagcue.terminal.output import Word, say, show_json, show_table, without_if_blank


@contextmanager
def rule_to_try(client: Client, rule: str, as_json: bool) -> Iterator[Document]:
    """Yields the document of a saved rule, or of the one rule in a file.

    `rule` names a file if it is `-` or has a dot or a slash, which no rule's name has. If the service refuses
    a file's rule inside the block, the errors are reported with their lines.
    """
    is_file = rule == "-" or "." in rule or "/" in rule
    if not is_file:
        yield as_written(saved_rule(client, rule))
        return
    from dagcue.rule_files.read import read_rules

    rule_files = read_rules([Path(rule)])
    report(rule_files, as_json, "The rule could not be read.")
    if len(rule_files.rules) > 1:
        raise Failure(Exit.REFUSED, f"{rule} holds {len(rule_files.rules):,} rules. Give a file with one.")
    try:
        yield rule_files.rules[0].document
    except ApiError as error:
        if not error.errors or any(path.partition(".")[0] != "rule" for path in error.errors):
            raise
        errors = {path.partition(".")[2]: messages for path, messages in error.errors.items()}
        rule_files.findings += rule_files.rules[0].findings(errors)
        report(rule_files, as_json, "The rule was refused.")


@click.command()
@click.argument("rule", type=NAME)
@click.option("--set", "values", multiple=True, metavar="PARAM=NUMBER", help="Try this value of a param.")
@click.option("--from", "first", type=NAME, metavar="PARTITION", help="The first partition.")
@click.option("--to", "last", type=NAME, metavar="PARTITION", help="The last partition, inclusive.")
@click.option(
    "--last",
    "count",
    default=30,
    type=click.IntRange(1, 1000),
    show_default=True,
    help="Without --from: this many of the newest partitions that have a decision.",
)
@click.option("--live", is_flag=True, help="Read the sources now, in place of the values recorded then.")
@member_option
@json_option
def backtest(
    rule: str,
    values: Sequence[str],
    first: str | None,
    last: str | None,
    count: int,
    live: bool,
    member: str | None,
    as_json: bool,
) -> None:
    """Show which past partitions would have gone differently. Nothing is stored.

    RULE is a saved rule's name, or a file that holds one rule.

    \b
    Example:
      dagcue backtest daily-cleaning --set min_rows=80000
    """
    if last and not first:
        raise click.UsageError("--to needs --from.")
    client = Client()
    with rule_to_try(client, rule, as_json) as document:
        proposed = _with_params(document, values)
        if not (first and last):
            keys = _newest_partitions(client, str(document.get("name")), member, count)
            first, last = first or keys[0], keys[-1]
        request = {"rule": proposed, "from": first, "to": last, "live": live}
        result = client.post(route("backtest"), request | ({"member": member} if member else {}))
    if as_json:
        show_json(result)
    else:
        _show_replays(result["items"], live)
    if left_out := result.get("members_left_out"):
        say(f"It left out {pluralise(left_out, 'member')}. Give --member, or fewer partitions.", err=True)


def _with_params(document: Document, values: Sequence[str]) -> Document:
    """Returns the rule with each `PARAM=NUMBER` of `--set` applied."""
    from dagcue.core.errors import quoted, suggest

    params = dict(document["params"]) if isinstance(document.get("params"), dict) else {}
    for name, equals, number in (each.partition("=") for each in values):
        if not equals:
            raise click.BadParameter("Write PARAM=NUMBER, as in min_rows=80000.", param_hint="--set")
        if not isinstance(params.get(name), dict):
            raise Failure(Exit.REFUSED, f"The rule has no param {quoted(name)}. {suggest(name, params)}")
        # The number stays as text. The service parses it and reports any error.
        params[name] = params[name] | {"value": number}
    return document | {"params": params} if values else document


def _newest_partitions(client: Client, rule: str, member: str | None, count: int) -> list[str]:
    """Returns the rule's newest partition keys, oldest first. Keys of one grain sort in time order."""
    found = client.items(route("decisions"), 1000, rule=rule, member=member)
    if len(found) == 1000 and found[0].get("member") and not member:
        # A few partitions can fill the page, so one member's decisions stand for the rule's.
        found += client.items(route("decisions"), 1000, rule=rule, member=member_id(found[-1]))
    keys = sorted({each["partition"] for each in found})
    if not keys:
        raise Failure(Exit.REFUSED, f"{rule} has no decision yet. Give --from and --to, with --live.")
    return keys[-count:]


def _show_replays(items: Sequence[Document], live: bool) -> None:
    rows = [
        (
            each["partition"],
            member_id(each),
            Word("none" if each["actual"] == "unknown" else each["actual"]),
            Word("launched" if each["proposed"] == "ready" else each["proposed"]),
            Word("differs" if each["differs"] else ""),
            _explain_replay(each),
        )
        for each in items
    ]
    show_table(*without_if_blank("MEMBER", ("PARTITION", "MEMBER", "WAS", "WOULD BE", "", "WHY"), rows))
    noun = "decision" if any(map(member_id, items)) else "partition"
    differing = sum(each["differs"] for each in items)
    say(f"{differing:,} of {pluralise(len(items), noun)} would have gone differently.")
    if not live and (unknown := sum(each["proposed"] == "unknown" for each in items)):
        say(f"For {unknown:,} of them no value was recorded; --live reads the sources now.")


def _explain_replay(item: Document) -> str:
    """Returns each condition's result for a partition that would launch or succeed, or else the reason."""
    details = [f"{each['name']}: {each['detail']}" for each in item["conditions"]]
    goes_on = item["proposed"] in ("ready", "succeeded")
    return "; ".join(details) if details and goes_on else str(item["message"])
