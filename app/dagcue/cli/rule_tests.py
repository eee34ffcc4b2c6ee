"""`dagcue test`, which runs rule tests offline."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.findings import findings_json, show_findings
from dagcue.cli.options import json_option
from dagcue.cli.rule_options import paths_argument, read_given, variable_options
from dagcue.core.text import pluralise
from dagcue.terminal.output import Word, say, show_json

if TYPE_CHECKING:
    from dagcue.rule_files.read import RuleFiles
    from dagcue.testing.run_tests import Result


@click.command("test")
@paths_argument
@click.option(
    "-k", "text", metavar="TEXT", default="", help="Only the tests whose name or file has this text."
)
@variable_options
@click.option(
    "--junit",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a JUnit report too.",
)
@json_option
def run_rule_tests(
    paths: Sequence[Path], text: str, junit: Path | None, as_json: bool, **variables: Any
) -> None:
    """Run rule tests offline, on a virtual clock.

    A test is a YAML document with a `test` key. It runs against the rules and calendars that are found under
    the same PATHs, and needs no server, token, dagcue.toml or network.
    """
    files = read_given(paths, needs_rule=False, **variables)
    files.tests = [each for each in files.tests if text.casefold() in f"{each.file} {each.title}".casefold()]
    if not files.tests and not files.errors:
        matching = f" whose name or file has '{text}'" if text else ". A test is a document with a `test` key"
        files.add(paths[0], None, f"There is no test here{matching}.")
    results = _run(files, as_json)
    passed = sum(each.status == "passed" for each in results)
    if as_json:
        outcome = {"ok": not files.errors and passed == len(results), "results": list(map(vars, results))}
        show_json(findings_json(files) | outcome)
    if junit:
        _write_junit(junit, files, results)
    if files.errors:
        raise Failure(Exit.REFUSED, f"{pluralise(files.errors, 'error')}. No test was run.")
    if passed < len(results):
        raise Failure(Exit.REFUSED, f"{len(results) - passed:,} of {pluralise(len(results), 'test')} failed.")
    if not as_json:
        say(f"{pluralise(passed, 'test')} passed.")


def _run(files: "RuleFiles", as_json: bool) -> list["Result"]:
    """Checks the files and, if they have no error, runs their tests. Text is printed as it goes."""
    from dagcue.rule_files.offline import check_offline

    rules = check_offline(files, datetime.now(UTC))
    # The rest is for `validate` to say.
    files.findings = [each for each in files.findings if each.severity == "error"]
    if files.errors:
        if not as_json:
            show_findings(files)
        return []

    from dagcue.config.settings import Settings
    from dagcue.logs import configure_logs
    from dagcue.testing.run_tests import run_tests

    configure_logs(Settings(log_level="error"))
    results = []
    for result in run_tests(files, rules):
        results.append(result)
        if not as_json:
            _show(result)
    return results


def _show(result: "Result") -> None:
    if result.status == "passed":
        say(Word("ok"), f"      {result.test}")
        return
    say(Word(result.status), " " * (8 - len(result.status)), result.test)
    say(f"  {result.file}:{result.line}: {result.message}")
    if result.why:
        say(f"  At {result.at}, `dagcue why` would say:")
        for line in result.why.split("\n"):
            say(f"    {line}".rstrip())
    click.echo()


def _write_junit(file: Path, files: "RuleFiles", results: Sequence["Result"]) -> None:
    from dagcue.testing.junit import junit_report

    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(junit_report(results, files.findings))
    except OSError as error:
        raise Failure(Exit.REFUSED, f"{error.filename}: {error.strerror}") from None
