"""Runs the `dagcue` command in the test's own process."""

from click.testing import CliRunner

from dagcue.cli.main import main


def run(database, *words):
    return CliRunner().invoke(main, words, env={"DAGCUE_DATABASE": database}, catch_exceptions=False)


def refusal(database, *words):
    result = run(database, *words)
    assert result.exit_code == 1, result.output
    [line] = result.output.splitlines()
    return line
