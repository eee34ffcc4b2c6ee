"""The commands that read saved rules."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from dagcue.cli.client import ApiError, Client, Document, as_written, route
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.options import NAME, json_option, label_option
from dagcue.core.text import is_glob, pluralise
from dagcue.terminal.output import Word, local_time, say, show_json, show_result, show_table
from dagcue.terminal.stops import describe_stop

_team_option = click.option("--team", type=NAME, help="Only this team's rules.")
# YAML shorter than this cannot exceed the reader's limits, so it need not be checked.
_ALWAYS_READABLE_BYTES = 32 * 1024


def saved_rule(client: Client, name: str) -> Document:
    with suggest_rule_names(client, name):
        rule: Document = client.get(route("rules", name))
    return rule


@contextmanager
def suggest_rule_names(client: Client, name: str) -> Iterator[None]:
    """Adds the closest rule name to the error if a call inside the block finds no such rule."""
    try:
        yield
    except ApiError as error:
        if error.exit_code == Exit.NOT_FOUND:
            from dagcue.core.errors import suggest

            if names := [each["name"] for each in client.items(route("rules"), 1000)]:
                error.message += f" {suggest(name, names)}"
        raise


@click.command()
@click.argument("name", required=False, type=NAME)
@_team_option
@label_option
@json_option
def rules(name: str | None, team: str | None, label: str | None, as_json: bool) -> None:
    """List the rules, or say what one does. A NAME with * or ? lists the rules that match it."""
    if name and not is_glob(name):
        if team or label:
            option = "--team" if team else "--label"
            raise click.UsageError(f"{option} narrows the list. Give it or a rule's name, not both.")
        show_result(saved_rule(Client(), name), _describe, as_json)
        return
    found = _sort_by_name(Client().items(route("rules"), rule=name, team=team, label=label))
    if as_json:
        show_json({"items": found})
    elif found:
        show_table(("RULE", "TEAM", "VERSION", "STATE", "NEXT TICK", "DAG"), [_row(each) for each in found])
    elif name or label:
        say("No rule matches.", err=True)
    else:
        say("There are no rules. Save some with `dagcue apply PATH`.", err=True)


@click.command()
@click.argument("names", metavar="[RULE]...", nargs=-1, type=NAME)
@_team_option
@click.option(
    "--output",
    "-o",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write RULE.yaml for each rule there, replacing files of those names.",
)
@json_option
def export(names: Sequence[str], team: str | None, output: Path | None, as_json: bool) -> None:
    """Print rules as YAML that `apply` takes back unchanged."""
    if output and as_json:
        raise click.UsageError("--output writes YAML. For JSON, redirect the output of --json to a file.")
    client = Client()
    saved = [saved_rule(client, name) for name in set(names)] or client.items(route("rules"), team=team)
    found = [as_written(each) for each in _sort_by_name(saved) if team in (None, each["team"])]
    if as_json:
        show_json(found)
    elif output:
        _write_each(found, output)
    else:
        _print_all(found)


def _sort_by_name(found: Sequence[Document]) -> list[Document]:
    return sorted(found, key=lambda rule: rule["name"])


def rule_state(rule: Document) -> Word:
    return Word("paused" if rule["paused"] else "in shadow" if _in_shadow(rule) else "active")


def _in_shadow(rule: Document) -> bool:
    """Returns whether the rule is in shadow.

    A rule is stored as it was written, so `shadow` may be text such as `yes`, which YAML 1.2 does not read as
    a boolean.
    """
    if not rule.get("shadow"):
        return False
    from marshmallow.fields import Boolean

    return rule["shadow"] in Boolean.truthy


def _row(rule: Document) -> Sequence[object]:
    tick = local_time(rule["next_tick_at"]) or "-"
    dag = rule["launch"]["dag"] if "launch" in rule else "(gate)"
    return rule["name"], rule["team"], rule["version"], rule_state(rule), tick, dag


def _format_labels(rule: Document) -> str:
    return ", ".join(f"{name}={value}".lower() for name, value in (rule.get("labels") or {}).items())


def _describe(rule: Document) -> None:
    say(f"{rule['name']} (team {rule['team']}, version {rule['version']}): ", rule_state(rule))
    params = rule.get("params") or {}
    rows = [
        ("Purpose", rule.get("description")),
        ("Labels", _format_labels(rule)),
        ("Rule", rule["summary"]),
        *(
            ("Param", f"{name} = {param['value']}  {param.get('label') or ''}")
            for name, param in params.items()
        ),
        *(("Pause", describe_stop(each)) for each in rule.get("pauses", ())),
        ("Next tick", local_time(rule["next_tick_at"])),
        *(("Warning", warning) for warning in rule["warnings"]),
    ]
    show_table((), [row for row in rows if row[1]], "  ")


def _write_each(found: Sequence[Document], folder: Path) -> None:
    from dagcue.cli.rule_text import as_yaml

    try:
        folder.mkdir(parents=True, exist_ok=True)
        for rule in found:
            file = folder / Path(f"{rule['name']}.yaml").name
            file.write_bytes("---\n".join(map(as_yaml, [rule, *_tests_and_calendars_in(file)])).encode())
    except OSError as error:
        raise Failure(Exit.REFUSED, f"{error.filename}: {error.strerror}") from None
    say(f"Wrote {pluralise(len(found), 'rule')} to {folder}.")


def _tests_and_calendars_in(file: Path) -> list[Document]:
    """Returns the documents of a file that the service does not have, and that an export must not lose."""
    from dagcue.rule_files.read import read_rules

    if not file.is_file():
        return []
    found = read_rules([file], needs_rule=False)
    if found.errors and b"test:" in file.read_bytes():
        raise Failure(Exit.REFUSED, f"{file} cannot be read, and may hold tests. Mend or remove it first.")
    return [each.document for each in (*found.calendars, *found.tests)]


def _print_all(found: Sequence[Document]) -> None:
    """Prints the rules as one YAML stream, or fails if `apply` could not read that much back."""
    from dagcue.cli.rule_text import as_yaml
    from dagcue.core.documents.read_yaml import read_yaml_documents
    from dagcue.core.errors import TooLarge

    text = "---\n".join(map(as_yaml, found)).encode()
    try:
        if len(text) > _ALWAYS_READABLE_BYTES:
            read_yaml_documents(text)
    except TooLarge:
        raise Failure(
            Exit.REFUSED,
            f"{pluralise(len(found), 'rule')} are more than `apply` reads from one YAML file. "
            "Use --output FOLDER, or --json.",
        ) from None
    click.echo(text, nl=False)
