"""The commands that examine an Airflow."""

import os
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from dagcue.advisor.findings import Finding
from dagcue.cli.advice import report
from dagcue.cli.client import Client
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.options import json_option
from dagcue.cli.output import say
from dagcue.cli.service import config_option

if TYPE_CHECKING:
    from dagcue.advisor.doctor.gather import Given
    from dagcue.advisor.doctor.ledger import Ledger
    from dagcue.advisor.doctor.postgres import Database
    from dagcue.advisor.doctor.probe import Probe, Unread
    from dagcue.advisor.doctor.records import Dag
    from dagcue.config.settings import AirflowSettings, Settings

T = TypeVar("T")

_MOST_FILE_BYTES = 10_000_000
_FILE = click.Path(path_type=Path, dir_okay=False)
_COUNT = click.IntRange(1, 100_000)
_SHARED_OPTIONS = (
    config_option,
    click.option("--airflow", "name", metavar="NAME", help="Which Airflow, where the file has several."),
    click.option("--airflow-cfg", type=_FILE, help="The scheduler's airflow.cfg. It wins over /config."),
    click.option("--schedulers", type=_COUNT, metavar="N", help="How many run. Airflow 3 says so itself."),
    click.option("--workers", type=_COUNT, metavar="N", help="How many Celery workers run."),
    json_option,
)


class _WrongInput(Failure):
    def __init__(self, message: str) -> None:
        # Here 1 means findings.
        super().__init__(Exit.USAGE, message)


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SHARED_OPTIONS):
        command = option(command)
    return command


@click.command()
@_shared_options
@click.option(
    "--airflow-db",
    envvar="DAGCUE_AIRFLOW_DB",
    show_envvar=True,
    metavar="URL",
    help="Airflow's PostgreSQL, as a read-only user.",
)
@click.option("--parse-report", type=_FILE, help="The output of `airflow dags report -o json`.")
@click.option("--dag", "dags", multiple=True, metavar="DAG", help="Read the limits and XComs of only these.")
@click.option(
    "--max-dags",
    default=50,
    type=click.IntRange(0, 5000),
    show_default=True,
    help="Or of this many, the busiest first.",
)
def doctor(
    airflow_db: str | None,
    parse_report: Path | None,
    dags: tuple[str, ...],
    max_dags: int,
    as_json: bool,
    **shared: Any,
) -> None:
    """Find what slows or endangers an Airflow. It only reads."""
    from dagcue.advisor.doctor import examine, gather, overview, probe, wording
    from dagcue.advisor.doctor import parse_report as reports
    from dagcue.gateways.airflow.client import Airflow

    settings, chosen, given = _set_up(**shared)
    scope = gather.Scope(dags, len(dags) or max_dags, _read(parse_report, reports.read))
    database = _database(airflow_db)
    with closing(Airflow(chosen)) as airflow:
        reached = probe.connect(airflow)
        if isinstance(reached, probe.Unread):
            findings = wording.by_urgency([examine.unreachable(reached), *examine.judge_database(database)])
            seen = overview.database_overview(database)
        else:
            for dag in dags:
                _dag(reached, dag)
            facts = gather.gather(reached, ledger_of(settings), given, scope, database)
            findings, seen = examine.judge(facts), overview.overview(facts)
    _finish(overview.lines(seen), findings, as_json, {"airflow": chosen.name, **seen})


@click.command()
@click.argument("dag")
@_shared_options
@click.option(
    "--runs",
    default=25,
    type=click.IntRange(1, 500),
    show_default=True,
    help="How many of its last finished runs.",
)
@click.option("--since", metavar="DURATION", help="Only those that started within this time, as in 12h.")
@click.option("--save", type=_FILE, help="Write the figures to this file.")
@click.option("--compare", type=_FILE, help="Set the runs since a saved file against it.")
def latency(
    dag: str,
    runs: int,
    since: str | None,
    save: Path | None,
    compare: Path | None,
    as_json: bool,
    **shared: Any,
) -> None:
    """Show where the time of a DAG's runs goes. It only reads."""
    from dagcue.advisor.doctor import examine, probe, wording
    from dagcue.advisor.latency import compare as comparing
    from dagcue.advisor.latency import display, sample, summary, verdict
    from dagcue.gateways.airflow.client import Airflow

    settings, chosen, given = _set_up(**shared)
    before = _read(compare, summary.load)
    # Runs that the saved figures already hold would water down the difference.
    saved_until = before.until if before and (before.airflow, before.dag) == (chosen.name, dag) else None
    after = max(filter(None, (saved_until, _ago(since))), default=None)
    with closing(Airflow(chosen)) as airflow:
        taken: sample.Sample | probe.Unread
        if isinstance(reached := probe.connect(airflow), probe.Unread):
            taken = reached
        else:
            taken = sample.take(reached, ledger_of(settings), given, _dag(reached, dag), runs, after)
    if isinstance(taken, probe.Unread):
        report([examine.unreachable(taken)], as_json)
    figures = summary.summarise(taken)
    findings = list(verdict.judge(taken, figures))
    if not figures.stages:
        findings.append(verdict.nothing_to_measure(taken, after, unsaved=save is not None))
    elif before:
        findings = [*comparing.compare(before, figures), *findings]
    if save and figures.stages:
        _write(save, summary.dump(figures))
    extra = {"latency": figures.as_json()} | ({"before": before.as_json()} if before else {})
    _finish(display.lines(taken, figures, before), wording.by_urgency(findings), as_json, extra)


def ledger_of(settings: "Settings") -> "Ledger":
    from dagcue.advisor.doctor.ledger import open_ledger
    from dagcue.advisor.doctor.probe import Unread

    def get(path: str, **query: object) -> Any:
        try:
            return Client().get(path, **query)
        except Failure as failure:
            return Unread(" ".join([failure.message, *failure.details]))

    named = all(os.environ.get(name, "").strip() for name in ("DAGCUE_URL", "DAGCUE_TOKEN"))
    return open_ledger(settings, get if named else None)


def _set_up(
    config: Path | None,
    name: str | None,
    airflow_cfg: Path | None,
    schedulers: int | None,
    workers: int | None,
) -> tuple["Settings", "AirflowSettings", "Given"]:
    from dagcue.advisor.doctor.gather import Given
    from dagcue.advisor.doctor.settings import from_environment, from_file
    from dagcue.config.load import ConfigError, load_settings

    try:
        settings = load_settings(config, os.environ)
    except ConfigError as error:
        raise _WrongInput(str(error)) from None
    file = _read(airflow_cfg, lambda raw: from_file(airflow_cfg.name if airflow_cfg else "", raw))
    sources = [from_environment(os.environ), *([file] if file else [])]
    return settings, _choose(settings, name), Given(sources, schedulers, workers)


def _choose(settings: "Settings", name: str | None) -> "AirflowSettings":
    from dagcue.core.access import DEFAULT
    from dagcue.core.errors import suggest

    known = settings.airflow
    if not known:
        raise _WrongInput(
            "No Airflow is set. Write [airflow.default] in dagcue.toml, or set DAGCUE_AIRFLOW_URL, "
            "DAGCUE_AIRFLOW_USERNAME and DAGCUE_AIRFLOW_PASSWORD."
        )
    if name is None and len(known) > 1 and DEFAULT not in known:
        raise _WrongInput(f"Say which Airflow with --airflow: {', '.join(known)}.")
    if name is not None and name not in known:
        raise _WrongInput(f"There is no [airflow.{name}]. {suggest(name, known)}")
    return known.get(name or DEFAULT) or next(iter(known.values()))


def _dag(probe: "Probe", name: str) -> "Dag":
    from dagcue.advisor.doctor import gather, records
    from dagcue.advisor.doctor.probe import Unread
    from dagcue.core.errors import quoted, suggest

    found = gather.read_dag(probe, name)
    if not isinstance(found, Unread):
        return found
    if not found.absent:
        raise _WrongInput(f"DAG {quoted(name)} cannot be read: {found.cause}.")
    listed = probe.many("/dags", "dags", records.dag, 1000)
    hint = "" if isinstance(listed, Unread) else " " + suggest(name, [dag.id for dag in listed.items])
    raise _WrongInput(f"Airflow has no DAG {quoted(name)}.{hint}")


def _database(text: str | None) -> "Database | Unread | None":
    from dagcue.advisor.doctor import postgres, sql

    if not text:
        return None
    try:
        url = sql.postgres_url(text)
    except ValueError as error:
        raise _WrongInput(f"--airflow-db or DAGCUE_AIRFLOW_DB: {error}") from None
    return postgres.read(url)


def _ago(duration: str | None) -> datetime | None:
    from dagcue.core.time.duration import DurationError, parse_duration

    try:
        return None if duration is None else datetime.now(UTC) - parse_duration(duration)
    except DurationError as error:
        raise _WrongInput(f"--since: {error}") from None


def _read(path: Path | None, parse: Callable[[bytes], T]) -> T | None:
    from dagcue.core.errors import Malformed

    if path is None:
        return None
    try:
        with path.open("rb") as file:
            raw = file.read(_MOST_FILE_BYTES + 1)
        if len(raw) > _MOST_FILE_BYTES:
            raise Malformed(f"it is larger than {_MOST_FILE_BYTES // 1_000_000} MB.")
        return parse(raw)
    except OSError as error:
        raise _WrongInput(f"{path}: {error.strerror}") from None
    except Malformed as error:
        raise _WrongInput(f"{path}: {error}") from None


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise _WrongInput(f"{path}: {error.strerror}") from None


def _finish(
    lines: Iterable[str], findings: Iterable[Finding], as_json: bool, extra: dict[str, Any]
) -> NoReturn:
    if not as_json:
        for line in lines:
            say(line)
    report(findings, as_json, extra)
