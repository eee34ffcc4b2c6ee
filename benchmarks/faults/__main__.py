import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import click

from benchmarks.faults.schedule import Plan
from benchmarks.faults.trial import AnyAirflow, run_trial
from sandbox.airflow import RealAirflow
from sandbox.fake_airflow import FakeAirflow
from sandbox.postgres import Postgres

_SIZES = {"fake": (10_000, 200), "real": (300, 18)}


@click.command()
@click.option("--airflow", "kinds", type=click.Choice(list(_SIZES)), multiple=True, default=list(_SIZES))
@click.option(
    "--decisions", type=click.IntRange(4, 100_000), help="Default: 10,000 on the fake, 300 on the real."
)
@click.option("--kills", type=click.IntRange(1, 2000), help="Default: 200 on the fake, 18 on the real.")
@click.option("--seed", default=1, show_default=True)
@click.option("--break-run-id", is_flag=True, help="Give each POST a new run id. The trial must then fail.")
@click.option("--same-config", is_flag=True, help="Give every replica the same dagcue.toml throughout.")
@click.option(
    "--logs", type=click.Path(file_okay=False, path_type=Path), help="Keep the replicas' logs in this folder."
)
def main(
    kinds: list[str],
    decisions: int | None,
    kills: int | None,
    seed: int,
    break_run_id: bool,
    same_config: bool,
    logs: Path | None,
) -> None:
    """Exits 0 only if no run was doubled or lost, and no decision stuck."""
    held = []
    for kind in kinds:
        plan = Plan(
            decisions or _SIZES[kind][0],
            kills or _SIZES[kind][1],
            seed,
            break_run_id,
            settle_seconds=10 if break_run_id else 300,
            reconfigure=not same_config,
            queues=not break_run_id,
        )
        held.append(_trial(kind, plan, logs))
    sys.exit(not all(held))


def _trial(kind: str, plan: Plan, logs: Path | None) -> bool:
    began = time.monotonic()
    if logs:
        logs.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        folder = mkdtemp(prefix=f"{kind}-", dir=logs) if logs else stack.enter_context(TemporaryDirectory())
        outcome = run_trial(plan, _airflow(kind, stack), Path(folder).resolve(), _show_progress)
    verdict = outcome.verdict
    click.echo(f"\n{kind} Airflow, seed {plan.seed}, {time.monotonic() - began:.0f} s")
    for fault, count in sorted(outcome.faults.items()):
        click.echo(f"  {count:>6,}  {fault}")
    click.echo(f"  {verdict.decisions:,} decisions, {verdict.runs:,} runs, {verdict.cancelled:,} cancelled")
    found: dict[str, list[Any]] = {
        "doubled": verdict.doubled,
        "lost": verdict.lost,
        "stuck": verdict.stuck,
        "half-opened lists": verdict.half_opened,
        "miscounted roll-ups": verdict.miscounted,
        "miscounted queues": outcome.miscounted_queues,
        "logged errors": outcome.errors,
    }
    for name, cases in found.items():
        click.echo(f"  {name}: {len(cases)} {cases[:3] or ''}")
    for example in outcome.examples:
        click.echo(f"  {example}")
    return verdict.holds and not outcome.errors and not outcome.miscounted_queues


def _show_progress(text: str) -> None:
    click.echo(f"\r{text:<40}", nl=False, err=True)


def _airflow(kind: str, stack: ExitStack) -> AnyAirflow:
    if kind == "real":
        return stack.enter_context(
            RealAirflow(database_url=stack.enter_context(Postgres()).create_database())
        )
    fake = stack.enter_context(FakeAirflow())
    fake.auto_finish = True
    return fake


main()
