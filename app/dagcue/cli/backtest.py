"""`dagcue backtest`, and how it and a dry run come by the rule to try."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from dagcue.cli.apply import report
from dagcue.cli.client import Client, Document, Refused, as_written, route
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.options import NAME, json_option
from dagcue.cli.output import Word, say, show_json, show_table
from dagcue.cli.rules import saved_rule
from dagcue.core.text import pluralise


@contextmanager
def trying(client: Client, rule: str, as_json: bool) -> Iterator[Document]:
    """A saved rule or, as no name has a dot or a slash, a file's. Its faults are told by line."""
    if rule != "-" and not {".", "/"} & set(rule):
        yield as_written(saved_rule(client, rule))
        return
    from dagcue.cli.rule_files import read_rules

    reading = read_rules([Path(rule)])
    report(reading, as_json, "The rule could not be read.")
    if len(reading.rules) > 1:
        raise Failure(Exit.REFUSED, f"{rule} holds {len(reading.rules):,} rules. Give a file with one.")
    try:
        yield reading.rules[0].document
    except Refused as refused:
        if not refused.errors or any(path.partition(".")[0] != "rule" for path in refused.errors):
            raise
        errors = {path.partition(".")[2]: messages for path, messages in refused.errors.items()}
        reading.findings += reading.rules[0].findings(errors)
        report(reading, as_json, "The rule was refused.")


@click.command()
@click.argument("rule", type=NAME)
@click.option("--set", "values", multiple=True, metavar="PARAM=NUMBER", help="Try this value of a param.")
@click.option("--from", "first", type=NAME, metavar="PARTITION", help="The first partition.")
@click.option("--to", "last", type=NAME, metavar="PARTITION", help="The last, included.")
@click.option(
    "--last",
    "count",
    default=30,
    type=click.IntRange(1, 1000),
    show_default=True,
    help="Without --from: this many of the newest partitions that have a decision.",
)
@click.option("--live", is_flag=True, help="Read the sources now, in place of the values recorded then.")
@json_option
def backtest(
    rule: str,
    values: Sequence[str],
    first: str | None,
    last: str | None,
    count: int,
    live: bool,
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
    with trying(client, rule, as_json) as document:
        tried = _with_params(document, values)
        if not (first and last):
            keys = _newest_partitions(client, str(document.get("name")), count)
            first, last = first or keys[0], keys[-1]
        result = client.post(route("backtest"), {"rule": tried, "from": first, "to": last, "live": live})
    show_json(result) if as_json else _show(result["items"], live)


def _with_params(document: Document, values: Sequence[str]) -> Document:
    from dagcue.core.errors import quoted, suggest

    params = dict(document["params"]) if isinstance(document.get("params"), dict) else {}
    for name, equals, number in (each.partition("=") for each in values):
        if not equals:
            raise click.BadParameter("Write PARAM=NUMBER, as in min_rows=80000.", param_hint="--set")
        if not isinstance(params.get(name), dict):
            raise Failure(Exit.REFUSED, f"The rule has no param {quoted(name)}. {suggest(name, params)}")
        # The service reads the digits, and says what is wrong with them.
        params[name] = params[name] | {"value": number}
    return document | {"params": params} if values else document


def _newest_partitions(client: Client, rule: str, count: int) -> list[str]:
    """Keys of one grain sort as their times do."""
    keys = sorted({each["partition"] for each in client.items(route("decisions"), 1000, rule=rule)})
    if not keys:
        raise Failure(Exit.REFUSED, f"{rule} has no decision yet. Give --from and --to, with --live.")
    return keys[-count:]


def _show(items: Sequence[Document], live: bool) -> None:
    rows = [
        (
            each["partition"],
            Word("none" if each["actual"] == "unknown" else each["actual"]),
            Word("launched" if each["proposed"] == "ready" else each["proposed"]),
            Word("differs" * each["differs"]),
            _why(each),
        )
        for each in items
    ]
    show_table(("PARTITION", "WAS", "WOULD BE", "", "WHY"), rows)
    differing = sum(each["differs"] for each in items)
    say(f"{differing:,} of {pluralise(len(items), 'partition')} would have gone differently.")
    if not live and (unknown := sum(each["proposed"] == "unknown" for each in items)):
        say(f"For {unknown:,} of them no value was recorded; --live reads the sources now.")


def _why(item: Document) -> str:
    seen = [f"{each['name']}: {each['detail']}" for each in item["conditions"]]
    return "; ".join(seen) if seen and item["proposed"] == "ready" else str(item["message"])
