"""`dagcue validate`, `apply` and `schema`: the commands that work on rule files."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dagcue.cli.client import MAX_BODY_BYTES, ApiError, Client, Document, encode_body, route
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.options import json_option
from dagcue.cli.output import Word, say, show_json
from dagcue.core.text import pluralise

if TYPE_CHECKING:
    from dagcue.cli.rule_files import RuleFiles

# This repeats the API's limit, because importing it would slow the command's start.
MAX_RULES = 1000

_ACTIONS = ("created", "updated", "deleted", "unchanged")
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

_paths_argument = click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)
)


@click.command()
@_paths_argument
@json_option
def validate(paths: Sequence[Path], as_json: bool) -> None:
    """Check rule files offline, naming the file and line of each error.

    A PATH is a file, a folder of .yaml, .yml and .json files, or - for standard input. Only the service
    knows what a team may use and what Airflow has: `dagcue apply --diff` checks those too.
    """
    from dagcue.cli.offline import check_offline
    from dagcue.cli.rule_files import read_rules

    rule_files = read_rules(paths)
    rule_files.findings += check_offline(rule_files.rules, datetime.now(UTC))
    report(rule_files, as_json, f"{pluralise(rule_files.errors, 'error')}.")
    if as_json:
        show_json(_findings_json(rule_files))
    else:
        say(f"{pluralise(len(rule_files.rules), 'rule')} checked, with no error.")


@click.command()
@_paths_argument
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

    rule_files = read_rules(paths)
    items = [] if rule_files.errors else _send(rule_files, prune=prune, dry_run=diff)
    for rule, item in zip(rule_files.rules, items, strict=False):
        rule_files.findings += [rule.finding("", warning, "warning") for warning in item["warnings"]]
    report(rule_files, as_json, f"{pluralise(rule_files.errors, 'error')}. Nothing was changed.")
    if as_json:
        show_json(_findings_json(rule_files) | {"items": items})
    else:
        _show_changes(items, diff)
    if exit_code and any(item["action"] != "unchanged" for item in items):
        raise SystemExit(Exit.OUTCOME)


@click.command()
def schema() -> None:
    """Print the JSON Schema of a rule file, for editors."""
    from dagcue.core.rules.json_schema import rule_file_schema

    show_json(rule_file_schema())


def report(rule_files: "RuleFiles", as_json: bool, failure_message: str) -> None:
    """Prints the findings, and fails the command with `failure_message` if any is an error.

    With `as_json` it prints only on failure, and otherwise leaves the output to the caller.
    """
    rule_files.findings.sort(key=lambda each: (each.file, each.line or 0))
    if not as_json:
        _show_findings(rule_files)
    if rule_files.errors:
        if as_json:
            show_json(_findings_json(rule_files))
        raise Failure(Exit.REFUSED, failure_message)


def _show_findings(rule_files: "RuleFiles") -> None:
    """Prints each finding. A warning that many rules share is printed once, so that it hides no others."""
    warning_counts = Counter(each.message for each in rule_files.findings if each.severity == "warning")
    shown: set[str] = set()
    for each in rule_files.findings:
        others = warning_counts[each.message] - 1 if each.severity == "warning" else 0
        if others and each.message in shown:
            continue
        shown.add(each.message)
        location = f"{each.file}:{each.line}" if each.line else each.file
        field = f"{each.field}: " if each.field else ""
        also = f" (And in {pluralise(others, 'other place')}.)" if others else ""
        say(f"{location}: ", Word(each.severity), f": {field}{each.message}{also}", err=True)


def _findings_json(rule_files: "RuleFiles") -> Document:
    findings = [vars(each) for each in rule_files.findings]
    return {"ok": not rule_files.errors, "rules": len(rule_files.rules), "findings": findings}


def _send(rule_files: "RuleFiles", **options: bool) -> list[Document]:
    """Applies the rules and returns the result for each.

    If the service refuses a rule, its errors are added to the findings with their lines, and nothing is
    returned.
    """
    body = {"rules": [rule.document for rule in rule_files.rules], **options}
    _require_one_request(len(rule_files.rules), len(encode_body(body)))
    try:
        items: list[Document] = Client().post(route("apply"), body)["items"]
    except ApiError as error:
        # An error about one rule has the path `rules.INDEX` or `rules.INDEX.FIELD`.
        paths = [[*path.split(".", 2), "", ""][:3] for path in error.errors]
        if not paths or any(top != "rules" or not index.isdecimal() for top, index, _ in paths):
            raise
        for (_, index, field), messages in zip(paths, error.errors.values(), strict=True):
            rule_files.findings += rule_files.rules[int(index)].findings({field: messages})
        return []
    return items


def _require_one_request(rule_count: int, size: int) -> None:
    """Fails if the rules do not fit in one request.

    Sending them in parts would not be atomic, and with `--prune` each part would delete the others.
    """
    if rule_count > MAX_RULES or size > MAX_BODY_BYTES:
        raise Failure(
            Exit.REFUSED,
            f"One apply takes {MAX_RULES:,} rules and {MAX_BODY_BYTES // 1024:,} KiB, and these are "
            f"{pluralise(rule_count, 'rule')} and {math.ceil(size / 1024):,} KiB. Nothing was changed.",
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
