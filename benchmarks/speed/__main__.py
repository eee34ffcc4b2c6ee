import os
import platform
import sys
import time
import traceback
from collections.abc import Callable, Iterator

import click

from benchmarks.speed import (
    backlog,
    causes,
    checks,
    flow,
    forecasts,
    growth,
    history,
    member_page,
    members,
    neighbours,
    queues,
    real,
    release,
    rule_tests,
    scale,
)
from benchmarks.speed.bench import Bench
from benchmarks.speed.database import KINDS
from benchmarks.speed.results import Result
from sandbox.tether import SandboxError

Row = Callable[[Bench], Iterator[Result]]

_NEIGHBOURS: list[Row] = [
    neighbours.extracts,
    neighbours.fan_out,
    neighbours.apply,
    neighbours.hanging_details,
    neighbours.hanging_posts,
    neighbours.chain,
    neighbours.slow_source,
    neighbours.shared_queue,
    backlog.backlog,
]
_WITH_RELEASE: list[Row] = [
    checks.file_checks,
    checks.sql_checks,
    flow.ingest,
    flow.launches,
    scale.tick,
    real.burst,
    scale.idle,
    history.past,
]
# These run on the first database only. The first three hardly use it, and the last is slow to set up.
_ONCE: list[Row] = [rule_tests.rule_tests, real.burst, scale.idle, history.past]
_ROWS = {
    row.__name__.replace("_", "-"): row
    for row in (
        *_NEIGHBOURS,
        forecasts.forecasts,
        growth.routing,
        growth.partition,
        members.member_tick,
        members.member_counts,
        members.member_routing,
        member_page.member_page,
        causes.causes,
        queues.kafka,
        real.latency,
        rule_tests.rule_tests,
        *_WITH_RELEASE,
    )
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*_ROWS, "neighbours"]))
@click.option("--database", "databases", type=click.Choice(list(KINDS)), multiple=True, default=list(KINDS))
@click.option(
    "--scale",
    "factor",
    type=click.FloatRange(0, 1, min_open=True),
    default=1.0,
    help="Shrink sizes and times, to try a row out. The figures then mean little.",
)
@click.option("--release", "measure_release", is_flag=True, help="Measure the release as if it were current.")
@click.option(
    "--fake-airflow", is_flag=True, help="Use the fake in place of a real Airflow, to try a row out."
)
def main(
    names: tuple[str, ...],
    databases: tuple[str, ...],
    factor: float,
    measure_release: bool,
    fake_airflow: bool,
) -> None:
    """Prints a Markdown table of the given rows, or of all.

    A missed target is shown, and is no failure. It exits 1 if a row could not be measured.
    """
    chosen = {
        name: row
        for name, row in _ROWS.items()
        if not names or name in names or ("neighbours" in names and row in _NEIGHBOURS)
    }
    if measure_release or any(row in _WITH_RELEASE for row in chosen.values()):
        try:
            release.export()
        except SandboxError as error:
            raise click.ClickException(str(error)) from None
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    click.echo(f"{machine}, load average {os.getloadavg()[0]:.1f} at the start\n")
    click.echo("| Work | Database | dagcue | Baseline | Target | |\n|---|---|---|---|---|---|")
    measured = [
        _print_row(name, row, Bench(database, factor, measure_release, not fake_airflow))
        for name, row in chosen.items()
        for database in (databases[:1] if row in _ONCE else databases)
    ]
    sys.exit(not all(measured))


def _print_row(name: str, row: Row, bench: Bench) -> bool:
    """Prints each of a row's results as it comes. Returns False if the row raised, so that the rest go on."""
    began, database = time.monotonic(), KINDS[bench.database]
    try:
        for it in row(bench):
            cells = it.work, database, it.dagcue, it.baseline, it.target, "met" if it.met else "**missed**"
            click.echo(f"| {' | '.join(cells)} |")
    except Exception:
        traceback.print_exc()
        click.echo(f"| `{name}` | {database} | | | | **not measured** |")
        return False
    finally:
        click.echo(f"{name} on {database} took {time.monotonic() - began:.0f} s", err=True)
    return True


main()
