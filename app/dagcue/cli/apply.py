"""`dagcue validate`, `apply` and `schema`: the commands that work on rule files."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dagcue.cli.client import MAX_BODY_BYTES, ApiError, Client, Document, encode_body, route
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.findings import findings_json, report
from dagcue.cli.options import json_option
from dagcue.cli.rule_options import paths_argument, read_given, variable_options
from dagcue.core.text import pluralise
from dagcue.terminal.output import Word, say, show_json

if TYPE_CHECKING:
    from dagcue.rule_files.read import RuleFiles

# This repeats the API's limit, because importing it would slow the command's start.
MAX_RULES = 1000

_ACTIONS = ("created", "updated", "deleted", "unchanged")
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@paths_argument
@variable_options
@json_option
def validate(paths: Sequence[Path], as_json: bool, **variables: Any) -> None:
    """Check rule files offline, naming the file and line of each error.

    A PATH is a file, a folder of .yaml, .yml and .json files, or - for standard input. Only the service
    knows what a team may use and what Airflow has: `dagcue apply --diff` checks those too.
    """
    from dagcue.rule_files.offline import check_offline

    rule_files = read_given(paths, needs_rule=False, **variables)
    check_offline(rule_files, datetime.now(UTC))
    report(rule_files, as_json, f"{pluralise(rule_files.errors, 'error')}.")
    if as_json:
        show_json(findings_json(rule_files))
    else:
        tests = f" and {pluralise(len(rule_files.tests), 'test')}" if rule_files.tests else ""
        say(f"{pluralise(len(rule_files.rules), 'rule')}{tests} checked, with no error.")


@click.command()
@paths_argument
@variable_options
@click.option("--diff", "--dry-run", "diff", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--prune", is_flag=True, help="Delete the other rules of the teams that these belong to.")
@click.option(
    "--keep-params", is_flag=True, help="Keep each param's stored value, if it is within its bounds."
)
@click.option("--exit-code", is_flag=True, help="Exit with 6 if anything changes, or would.")
@json_option
def apply(
    paths: Sequence[Path],
    diff: bool,
    prune: bool,
    keep_params: bool,
    exit_code: bool,
    as_json: bool,
    **variables: Any,
) -> None:
    """Create or replace the rules in files: all of them, or none.

    A PATH is a file, a folder of .yaml, .yml and .json files, or - for standard input. Rules may wait on each
    other, in any order. One call takes 1,000 rules and 1 MiB. Tests and calendars are left out.
    """
    rule_files = read_given(paths, **variables)
    # An older service does not know `keep_params`, so it is sent only if it is wanted.
    options = {"prune": prune, "dry_run": diff} | ({"keep_params": True} if keep_params else {})
    items = [] if rule_files.errors else _send(rule_files, **options)
    for rule, item in zip(rule_files.rules, items, strict=False):
        rule_files.findings += [rule.finding("", warning, "warning") for warning in item["warnings"]]
    report(rule_files, as_json, f"{pluralise(rule_files.errors, 'error')}. Nothing was changed.")
    if as_json:
        show_json(findings_json(rule_files) | {"items": items})
    else:
        _show_changes(items, diff)
    if exit_code and any(item["action"] != "unchanged" for item in items):
        raise SystemExit(Exit.OUTCOME)


@click.command()
def schema() -> None:
    """Print the JSON Schema of a file of rules, tests and calendars, for editors."""
    from dagcue.rule_files.json_schema import file_schema

    show_json(file_schema())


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
        for name, value in item.get("kept_params", {}).items():
            say(f"kept     {item['name']}: params.{name} stays {value:,}")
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
