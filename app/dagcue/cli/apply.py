"""The commands that take rule files."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dagcue.cli.client import MAX_BODY_BYTES, Client, Document, Refused, encoded, route
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.options import json_option
from dagcue.cli.output import Word, say, show_json
from dagcue.core.text import pluralise

if TYPE_CHECKING:
    from dagcue.cli.rule_files import Reading

# The API's limit.
MAX_RULES = 1000

_ACTIONS = ("created", "updated", "deleted", "unchanged")
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

_paths = click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)
)


@click.command()
@_paths
@json_option
def validate(paths: Sequence[Path], as_json: bool) -> None:
    """Check rule files offline, naming the file and line of each fault.

    A PATH is a file, a folder of .yaml, .yml and .json files, or - for standard input. What a team may use,
    and what Airflow has, only the service knows: `dagcue apply --diff` checks those too.
    """
    from dagcue.cli.offline import check_offline
    from dagcue.cli.rule_files import read_rules

    reading = read_rules(paths)
    reading.findings += check_offline(reading.rules, datetime.now(UTC))
    report(reading, as_json, f"{pluralise(reading.errors, 'error')}.")
    if as_json:
        show_json(_findings(reading))
    else:
        say(f"{pluralise(len(reading.rules), 'rule')} checked, with no error.")


@click.command()
@_paths
@click.option("--diff", "--dry-run", "diff", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--prune", is_flag=True, help="Delete the other rules of the teams that these belong to.")
@click.option("--exit-code", is_flag=True, help="Exit with 6 if anything changes, or would.")
@json_option
def apply(paths: Sequence[Path], diff: bool, prune: bool, exit_code: bool, as_json: bool) -> None:
    """Create or replace the rules in files: all of them, or none.

    A PATH is a file, a folder of .yaml, .yml and .json files, or - for standard input. Rules may wait on each
    other, in any order. One call takes 1,000 rules and 1 MiB.
    """
    from dagcue.cli.rule_files import read_rules

    reading = read_rules(paths)
    items = [] if reading.errors else _send(reading, prune=prune, dry_run=diff)
    for rule, item in zip(reading.rules, items, strict=False):
        reading.findings += [rule.finding("", warning, "warning") for warning in item["warnings"]]
    report(reading, as_json, f"{pluralise(reading.errors, 'error')}. Nothing was changed.")
    if as_json:
        show_json(_findings(reading) | {"items": items})
    else:
        _show_changes(items, diff)
    if exit_code and any(item["action"] != "unchanged" for item in items):
        raise SystemExit(Exit.OUTCOME)


@click.command()
def schema() -> None:
    """Print the JSON Schema of a rule file, for editors."""
    from dagcue.core.rules.json_schema import rule_file_schema

    show_json(rule_file_schema())


def report(reading: "Reading", as_json: bool, verdict: str) -> None:
    """Shows the findings to a person, and ends the command with `verdict` if any is an error."""
    reading.findings.sort(key=lambda each: (each.file, each.line or 0))
    if not as_json:
        _show_findings(reading)
    if reading.errors:
        if as_json:
            show_json(_findings(reading))
        raise Failure(Exit.REFUSED, verdict)


def _show_findings(reading: "Reading") -> None:
    """A warning that many rules share is shown once, so that it buries nothing."""
    shared = Counter(each.message for each in reading.findings if each.severity == "warning")
    shown: set[str] = set()
    for each in reading.findings:
        others = shared[each.message] - 1 if each.severity == "warning" else 0
        if others and each.message in shown:
            continue
        shown.add(each.message)
        place = f"{each.file}:{each.line}" if each.line else each.file
        field = f"{each.field}: " if each.field else ""
        also = f" (And in {pluralise(others, 'other place')}.)" if others else ""
        say(f"{place}: ", Word(each.severity), f": {field}{each.message}{also}", err=True)


def _findings(reading: "Reading") -> Document:
    findings = [vars(each) for each in reading.findings]
    return {"ok": not reading.errors, "rules": len(reading.rules), "findings": findings}


def _send(reading: "Reading", **options: bool) -> list[Document]:
    """What the service refuses joins the findings, each at its line."""
    body = {"rules": [rule.document for rule in reading.rules], **options}
    _refuse_too_much(len(reading.rules), len(encoded(body)))
    try:
        items: list[Document] = Client().post(route("apply"), body)["items"]
    except Refused as refused:
        places = [[*path.split(".", 2), "", ""][:3] for path in refused.errors]
        if not places or any(top != "rules" or not index.isdecimal() for top, index, _ in places):
            raise
        for (_, index, field), messages in zip(places, refused.errors.values(), strict=True):
            reading.findings += reading.rules[int(index)].findings({field: messages})
        return []
    return items


def _refuse_too_much(rules: int, size: int) -> None:
    """Sending in parts would break the promise of all or none, and each part would prune the others."""
    if rules > MAX_RULES or size > MAX_BODY_BYTES:
        raise Failure(
            Exit.REFUSED,
            f"One apply takes {MAX_RULES:,} rules and {MAX_BODY_BYTES // 1024:,} KiB, and these are "
            f"{pluralise(rules, 'rule')} and {-(-size // 1024):,} KiB. Nothing was changed.",
            "Apply them in parts, such as a folder for each team, with upstream rules first.",
            "Use --prune only on a part that holds all the rules of its teams.",
        )


def _show_changes(items: Sequence[Document], diff: bool) -> None:
    for item in items:
        if diff and item["action"] != "unchanged":
            say(f"{item['name']} would be ", Word(item["action"]))
            _show_difference(item)
        elif item["action"] != "unchanged":
            version = f" (version {item['version']})" if item["action"] == "updated" else ""
            say(Word(item["action"]), f"  {item['name']}{version}")
    counts = Counter(item["action"] for item in items)
    tally = ", ".join(f"{counts[action]:,} {action}" for action in _ACTIONS if counts[action])
    say(f"Would be: {tally}. Nothing was changed." if diff else f"{tally}.")


def _show_difference(item: Document) -> None:
    from dagcue.cli.rule_text import differences

    for line in differences(item["before"], item["after"]):
        click.secho(line, fg=_DIFF_COLOURS.get(line[0]))
    click.echo()
