"""Import a folder of DAGs, and check each draft's dates against a real Airflow. Exits 1 if one is wrong,
or is wider than its sensor and import did not say so.

No DAG file is run, but each sensor's execution_date_fn is. For code that you do not trust, read those
functions, and run this under `unshare --net` once an ordinary run has installed Airflow.
"""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import click

from benchmarks.dates.check import VERSIONS, ask_airflow, verdicts
from dagcue.advisor.importer.run import Import
from dagcue.advisor.importer.schedules.timing import Installation
from dagcue.advisor.importer.static.files import read_files
from dagcue.advisor.importer.summary import summarise, summary_text
from dagcue.advisor.importer.variables import Variables, read_variables
from dagcue.advisor.lint.files import DagFiles
from sandbox.airflow_install import STATE, install

_PATH = click.Path(exists=True, path_type=Path)


def _python_of(version: str) -> Path:
    """Returns that Airflow's Python. One that is installed is not refreshed, as there may be no network."""
    installed = STATE / f"airflow-{version}"
    return (installed / "bin" if (installed / "installed").exists() else install(version)) / "python"


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=_PATH)
@click.option("--path", "paths", multiple=True, type=_PATH, help="As for dagcue import.")
@click.option("--variables", "file", type=_PATH, help="As for dagcue import.")
@click.option("--airflow", type=click.Choice(VERSIONS), required=True)
@click.option("--days", type=click.IntRange(1, 1000), default=365)
def main(
    folders: tuple[Path, ...], paths: tuple[Path, ...], file: Path | None, airflow: str, days: int
) -> None:
    variables = read_variables(file.read_bytes()) if file else Variables()
    reading = read_files(DagFiles("glob", paths).read(folders), variables)
    imported = Import(Installation(int(airflow[0])), None, datetime.now(UTC), variables).draft_rules(reading)
    click.echo(summary_text(summarise(imported.outcomes)))
    answers = ask_airflow(_python_of(airflow), reading, imported, days, variables.values or {})
    found = list(verdicts(imported, answers))
    for each in (each for each in found if each.result != "exact"):
        click.echo(f"{each.result}: {each.what} {each.rule} {each.task or ''}: {each.why}")
    for (what, result, told), count in sorted(Counter((it.what, it.result, it.told) for it in found).items()):
        click.echo(f"| {what} | {result}{f', import gave {told}' if told else ''} | {count} |")
    click.echo(f"Compared {sum(each.runs for each in found if each.what == 'schedule'):,} ticks.")
    raise SystemExit(any(each.result == "wrong" or each.told == "nothing" for each in found))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.dates")
