"""The commands that read and pause saved rules."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import click

from dagcue.cli.client import Client, Document, Refused, as_written, route
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.options import NAME, json_option
from dagcue.cli.output import Word, local_time, say, show_json, show_table
from dagcue.core.text import pluralise

_team_option = click.option("--team", type=NAME, help="Only this team's.")
# No YAML that is shorter can hold too many values.
_SURELY_FITS = 32 * 1024


def saved_rule(client: Client, name: str) -> Document:
    with suggesting(client, name):
        rule: Document = client.get(route("rules", name))
    return rule


@contextmanager
def suggesting(client: Client, name: str) -> Iterator[None]:
    """Offers the nearest name, where a call finds no rule of this one."""
    try:
        yield
    except Refused as refused:
        if refused.exit_code == Exit.NOT_FOUND:
            from dagcue.core.errors import suggest

            if names := [each["name"] for each in client.items(route("rules"), 1000)]:
                refused.message += f" {suggest(name, names)}"
        raise


@click.command()
@click.argument("name", required=False, type=NAME)
@_team_option
@json_option
def rules(name: str | None, team: str | None, as_json: bool) -> None:
    """List the rules, or say what one does."""
    if name and team:
        raise click.UsageError("--team narrows the list. Give it or a rule's name, not both.")
    client = Client()
    if name:
        rule = saved_rule(client, name)
        show_json(rule) if as_json else _describe(rule)
        return
    found = _by_name(client.items(route("rules"), team=team))
    if as_json:
        show_json({"items": found})
    elif found:
        show_table(("RULE", "TEAM", "VERSION", "STATE", "NEXT TICK", "DAG"), [_row(each) for each in found])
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
    found = [as_written(each) for each in _by_name(saved) if team in (None, each["team"])]
    if as_json:
        show_json(found)
    elif output:
        _write_each(found, output)
    else:
        _print_all(found)


@click.command()
@click.argument("names", metavar="RULE...", nargs=-1, required=True, type=NAME)
@json_option
def pause(names: Sequence[str], as_json: bool) -> None:
    """Pause rules: nothing launches or expires, and no event is lost."""
    _switch(names, "pause", as_json)


@click.command()
@click.argument("names", metavar="RULE...", nargs=-1, required=True, type=NAME)
@json_option
def resume(names: Sequence[str], as_json: bool) -> None:
    """Resume rules; `catch_up` applies to the ticks that passed."""
    _switch(names, "resume", as_json)


def _switch(names: Sequence[str], verb: str, as_json: bool) -> None:
    client = Client()
    # A misspelt name is found before any rule changes.
    for name in names[1:]:
        saved_rule(client, name)
    changed = []
    for name in names:
        with suggesting(client, name):
            changed.append(rule := client.post(route("rules", name, verb)))
        if not as_json:
            say(f"{name} is ", _state(rule), f".{_next_tick(rule['next_tick_at'])}")
    if as_json:
        show_json({"items": changed})


def _next_tick(at: str | None) -> str:
    if at and datetime.fromisoformat(at) < datetime.now(UTC):
        return f" Its catch_up applies to the ticks from {local_time(at)} on."
    return f" Its next tick is at {local_time(at)}." if at else ""


def _by_name(found: Sequence[Document]) -> list[Document]:
    return sorted(found, key=lambda rule: rule["name"])


def _state(rule: Document) -> Word:
    return Word("paused" if rule["paused"] else "in shadow" if _in_shadow(rule) else "active")


def _in_shadow(rule: Document) -> bool:
    """A rule is kept as it was written, and `yes` is text in YAML 1.2."""
    if not rule.get("shadow"):
        return False
    from marshmallow.fields import Boolean

    return rule["shadow"] in Boolean.truthy


def _row(rule: Document) -> Sequence[object]:
    tick = local_time(rule["next_tick_at"]) or "-"
    return rule["name"], rule["team"], rule["version"], _state(rule), tick, rule["launch"]["dag"]


def _describe(rule: Document) -> None:
    say(f"{rule['name']} (team {rule['team']}, version {rule['version']}): ", _state(rule))
    params = rule.get("params") or {}
    rows = [
        ("Purpose", rule.get("description")),
        ("Rule", rule["summary"]),
        *(("Param", f"{name} = {it['value']}  {it.get('label') or ''}") for name, it in params.items()),
        ("Next tick", local_time(rule["next_tick_at"])),
        *(("Warning", warning) for warning in rule["warnings"]),
    ]
    show_table((), [row for row in rows if row[1]], "  ")


def _write_each(found: Sequence[Document], folder: Path) -> None:
    from dagcue.cli.rule_text import as_yaml

    try:
        folder.mkdir(parents=True, exist_ok=True)
        for rule in found:
            (folder / Path(f"{rule['name']}.yaml").name).write_bytes(as_yaml(rule).encode())
    except OSError as error:
        raise Failure(Exit.REFUSED, f"{error.filename}: {error.strerror}") from None
    say(f"Wrote {pluralise(len(found), 'rule')} to {folder}.")


def _print_all(found: Sequence[Document]) -> None:
    from dagcue.cli.rule_text import as_yaml
    from dagcue.core.documents.read import read_yaml_documents
    from dagcue.core.errors import TooLarge

    text = "---\n".join(map(as_yaml, found)).encode()
    try:
        if len(text) > _SURELY_FITS:
            read_yaml_documents(text)
    except TooLarge:
        raise Failure(
            Exit.REFUSED,
            f"{pluralise(len(found), 'rule')} are more than `apply` reads from one YAML file. "
            "Use --output FOLDER, or --json.",
        ) from None
    click.echo(text, nl=False)
