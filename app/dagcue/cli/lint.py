"""The `lint` and `import` commands, which read DAG files."""

from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import BinaryIO

import click

from dagcue.cli.advice import report
from dagcue.cli.options import json_option
from dagcue.terminal.output import escaped

_paths = click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
_ignore_syntax = click.option(
    "--ignore-syntax",
    type=click.Choice(["glob", "regexp"], case_sensitive=False),
    default="glob",
    show_default=True,
    help="How .airflowignore is written. Airflow 2 defaults to regexp.",
)
_import_paths = click.option(
    "--path",
    "import_paths",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder that the DAGs import from, besides their own and plugins. Repeat it for more.",
)


@click.command()
@_paths
@_import_paths
@click.option("--ignore", multiple=True, metavar="CODE", help="Leave a check out. Repeat it, or use commas.")
@_ignore_syntax
@json_option
def lint(
    paths: tuple[Path, ...],
    import_paths: tuple[Path, ...],
    ignore: tuple[str, ...],
    ignore_syntax: str,
    as_json: bool,
) -> None:
    """Find what makes DAG files slow or fragile, without importing them.

    PATHS are files or folders. Exits 1 on an error or a warning; advice does not fail.
    """
    from dagcue.advisor.importer.lint_advice import with_import_advice
    from dagcue.advisor.lint import run
    from dagcue.advisor.lint.checks import CHECKS
    from dagcue.advisor.lint.files import DagFiles
    from dagcue.core.errors import quoted, suggest

    ignored = ",".join(ignore).lower().replace("-", "_").replace(",", " ").split()
    for code in ignored:
        if code not in CHECKS:
            message = f"There is no check {quoted(code)}. {suggest(code, CHECKS)}"
            raise click.BadParameter(message, param_hint="--ignore")
    dag_files = DagFiles(ignore_syntax, import_paths).read(paths)
    files = dag_files.with_helpers()
    count = len(files.modules)
    if not as_json:
        click.echo(f"Checked {count} {'file' if count == 1 else 'files'}.\n")
    report(
        with_import_advice(run.lint(files, ignored), dag_files, datetime.now(UTC)), as_json, {"files": count}
    )


def _parse_zone_option(_: click.Context, __: click.Parameter, name: str | None) -> tzinfo | None:
    from dagcue.core.time.instant import parse_zone

    try:
        return None if name is None else parse_zone(name)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _parse_major_version(_: click.Context, __: click.Parameter, version: str | None) -> int | None:
    if version is not None and version.strip().partition(".")[0] not in ("2", "3"):
        raise click.BadParameter("Write 2 or 3, or a whole version such as 2.11.2.")
    return None if version is None else int(version.strip()[0])


@click.command("import")
@_paths
@_import_paths
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="rules",
    show_default=True,
    help="The folder for the rule files.",
)
@click.option("--force", is_flag=True, help="Replace rule files that exist.")
@click.option("--dry-run", is_flag=True, help="Print the rules, and write nothing.")
@click.option("--team", help="The team that will own the rules.")
@click.option(
    "--airflow-version",
    metavar="2|3",
    callback=_parse_major_version,
    help="The Airflow that runs these DAGs now. Needed where a file does not show it.",
)
@click.option(
    "--data-intervals/--no-data-intervals",
    default=None,
    help="Airflow's create_cron_data_intervals, if it is not the version's default.",
)
@click.option(
    "--default-timezone",
    metavar="ZONE",
    callback=_parse_zone_option,
    help="Airflow's default_timezone, if not UTC.",
)
@click.option(
    "--variables",
    "variables_file",
    type=click.File("rb"),
    help="The Variables, as `airflow variables export` writes them.",
)
@click.option(
    "--load-with",
    metavar="PYTHON",
    help="Run the DAG files' code with your Airflow's Python, and read the real operators.",
)
@click.option(
    "--load-timeout",
    metavar="SECONDS",
    type=click.IntRange(1, 3600),
    default=30,
    show_default=True,
    help="The time that --load-with allows each file.",
)
@_ignore_syntax
@json_option
def import_(
    paths: tuple[Path, ...],
    import_paths: tuple[Path, ...],
    out: Path,
    force: bool,
    dry_run: bool,
    team: str | None,
    airflow_version: int | None,
    data_intervals: bool | None,
    default_timezone: tzinfo | None,
    variables_file: BinaryIO | None,
    load_with: str | None,
    load_timeout: int,
    ignore_syntax: str,
    as_json: bool,
) -> None:
    """Draft rules, in shadow, from the schedules and sensors of DAG files.

    PATHS are files or folders, which are never changed, and are run only with --load-with.
    Exits 1 on an error or a warning.
    """
    from dataclasses import asdict

    from dagcue.advisor.importer.loaded.files import load_files
    from dagcue.advisor.importer.loaded.process import CannotLoad
    from dagcue.advisor.importer.output import save, sources_text
    from dagcue.advisor.importer.run import Import
    from dagcue.advisor.importer.schedules.timing import Installation
    from dagcue.advisor.importer.static.files import read_files
    from dagcue.advisor.importer.summary import summarise, summary_text
    from dagcue.advisor.importer.variables import MAX_BYTES, Variables, read_variables
    from dagcue.advisor.lint.files import DagFiles
    from dagcue.core.documents.write import write_yaml
    from dagcue.core.errors import Malformed

    try:
        variables = read_variables(variables_file.read(MAX_BYTES + 1)) if variables_file else Variables()
    except Malformed as why:
        raise click.BadParameter(str(why), param_hint="--variables") from None
    airflow = Installation(airflow_version, data_intervals, default_timezone)
    files = DagFiles(ignore_syntax, import_paths).read(paths)
    try:
        reading, airflow = (
            (read_files(files, variables), airflow)
            if load_with is None
            else load_files(files, airflow, load_with, load_timeout)
        )
    except CannotLoad as why:
        raise click.BadParameter(str(why), param_hint="--load-with") from None
    result = Import(airflow, team, datetime.now(UTC), variables).draft_rules(reading)
    drafts, shown = [], []
    for rule in result.rules:
        file, text = out / f"{rule['name']}.yaml", write_yaml(rule)
        error = None if dry_run else save(file, text, force)
        drafts.append({"file": str(file), "written": not (dry_run or error), "rule": rule})
        if error:
            result.findings.append(error)
        else:
            shown.append(f"# {file}\n{text}" if dry_run else f"Wrote {file}")
    if result.sources:
        grant = "and grant them to the team, if the file has [teams]"
        shown.append(f"\nAdd these to dagcue.toml, {grant}:\n\n{sources_text(result.sources.values())}")
    if shown and not as_json:
        click.echo(escaped("\n".join(shown).rstrip()) + "\n")
    sources = [asdict(source) for source in result.sources.values()]
    summary, tasks = summarise(result.outcomes), [asdict(each) for each in result.outcomes]
    extra = {"drafts": drafts, "sources": sources, "summary": summary, "tasks": tasks}
    report(result.findings, as_json, extra, summary_text(summary))
