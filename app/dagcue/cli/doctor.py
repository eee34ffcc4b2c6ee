"""The `doctor` and `latency` commands, which inspect a running Airflow."""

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
from dagcue.cli.service import config_option
from dagcue.terminal.output import say

if TYPE_CHECKING:
    from dagcue.advisor.doctor.dagcue_reader import DagcueReader
    from dagcue.advisor.doctor.gather import Overrides
    from dagcue.advisor.doctor.postgres import Database
    from dagcue.advisor.doctor.probe import Probe, Unread
    from dagcue.advisor.doctor.records import Dag
    from dagcue.config.settings import AirflowSettings, Settings

T = TypeVar("T")

_MAX_FILE_BYTES = 10_000_000
_FILE = click.Path(path_type=Path, dir_okay=False)
_COUNT = click.IntRange(1, 100_000)
_SHARED_OPTIONS = (
    config_option,
    click.option("--airflow", "name", metavar="NAME", help="Which Airflow, if dagcue.toml has several."),
    click.option("--airflow-cfg", type=_FILE, help="The scheduler's airflow.cfg. It overrides /config."),
    click.option(
        "--schedulers",
        type=_COUNT,
        metavar="N",
        help="How many schedulers run. Airflow 3 reports this itself.",
    ),
    click.option("--workers", type=_COUNT, metavar="N", help="How many Celery workers run."),
    json_option,
)


class _WrongInput(Failure):
    def __init__(self, message: str) -> None:
        # These commands use exit status 1 for findings, so wrong input needs a different one.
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
@click.option(
    "--dag", "dags", multiple=True, metavar="DAG", help="Read the limits and XComs of only these DAGs."
)
@click.option(
    "--max-dags",
    default=50,
    type=click.IntRange(0, 5000),
    show_default=True,
    help="Without --dag, how many DAGs to read in detail. Those with waiting tasks come first.",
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
    from dagcue.advisor.doctor import formatting, gather, overview, probe, run_checks
    from dagcue.advisor.doctor import parse_report as reports
    from dagcue.gateways.airflow.client import Airflow

    settings, airflow_settings, overrides = _set_up(**shared)
    scope = gather.Scope(dags, len(dags) or max_dags, _read_file(parse_report, reports.read))
    database = _read_database(airflow_db)
    with closing(Airflow(airflow_settings)) as airflow:
        connected = probe.connect(airflow)
        if isinstance(connected, probe.Unread):
            findings = formatting.sort_by_urgency(
                [run_checks.unreachable_finding(connected), *run_checks.check_database(database)]
            )
            summary = overview.database_overview(database)
        else:
            for dag in dags:
                # Reject a mistyped --dag before the slow work starts.
                _require_dag(connected, dag)
            facts = gather.gather(connected, dagcue_reader_for(settings), overrides, scope, database)
            findings, summary = run_checks.check_all(facts), overview.overview(facts)
    _finish(overview.lines(summary), findings, as_json, {"airflow": airflow_settings.name, **summary})


@click.command()
@click.argument("dag")
@_shared_options
@click.option(
    "--runs",
    default=25,
    type=click.IntRange(1, 500),
    show_default=True,
    help="How many of the DAG's latest finished runs to read.",
)
@click.option("--since", metavar="DURATION", help="Read only runs that started within this time, as in 12h.")
@click.option("--save", type=_FILE, help="Write the figures to this file.")
@click.option("--compare", type=_FILE, help="Compare the figures in this saved file with the runs since.")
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
    from dagcue.advisor.doctor import formatting, probe, run_checks
    from dagcue.advisor.latency import analysis, display, sample, summary
    from dagcue.advisor.latency import compare as comparing
    from dagcue.gateways.airflow.client import Airflow

    settings, airflow_settings, overrides = _set_up(**shared)
    before = _read_file(compare, summary.load)
    # Leave out runs that the saved figures already cover, since they would dilute the difference.
    saved_until = None
    if before and (before.airflow, before.dag) == (airflow_settings.name, dag):
        saved_until = before.until
    after = max(filter(None, (saved_until, _ago(since))), default=None)
    with closing(Airflow(airflow_settings)) as airflow:
        sampled: sample.Sample | probe.Unread
        connected = probe.connect(airflow)
        if isinstance(connected, probe.Unread):
            sampled = connected
        else:
            sampled = sample.take(
                connected, dagcue_reader_for(settings), overrides, _require_dag(connected, dag), runs, after
            )
    if isinstance(sampled, probe.Unread):
        report([run_checks.unreachable_finding(sampled)], as_json)
    figures = summary.summarise(sampled)
    findings = list(analysis.analyse(sampled, figures))
    if not figures.stages:
        findings.append(analysis.nothing_to_measure(sampled, after, unsaved=save is not None))
    elif before:
        findings = [*comparing.compare(before, figures), *findings]
    if save and figures.stages:
        _write_file(save, summary.dump(figures))
    extra = {"latency": figures.as_json()}
    if before:
        extra["before"] = before.as_json()
    _finish(display.lines(sampled, figures, before), formatting.sort_by_urgency(findings), as_json, extra)


def dagcue_reader_for(settings: "Settings") -> "DagcueReader":
    """Returns a reader for dagcue's API if DAGCUE_URL and DAGCUE_TOKEN are set, or else for its database."""
    from dagcue.advisor.doctor.dagcue_reader import open_reader
    from dagcue.advisor.doctor.probe import Unread

    def get(path: str, **query: object) -> Any:
        try:
            return Client().get(path, **query)
        except Failure as failure:
            return Unread(" ".join([failure.message, *failure.details]))

    use_api = all(os.environ.get(name, "").strip() for name in ("DAGCUE_URL", "DAGCUE_TOKEN"))
    return open_reader(settings, get if use_api else None)


def _set_up(
    config: Path | None,
    name: str | None,
    airflow_cfg: Path | None,
    schedulers: int | None,
    workers: int | None,
) -> tuple["Settings", "AirflowSettings", "Overrides"]:
    """Turns the shared options into dagcue's settings, the chosen Airflow's settings and the overrides."""
    from dagcue.advisor.doctor.gather import Overrides
    from dagcue.advisor.doctor.settings import from_environment, from_file
    from dagcue.config.load import ConfigError
    from dagcue.gateways.settings import load_settings

    try:
        settings = load_settings(config, os.environ)
    except ConfigError as error:
        raise _WrongInput(str(error)) from None
    file = _read_file(airflow_cfg, lambda raw: from_file(airflow_cfg.name if airflow_cfg else "", raw))
    sources = [from_environment(os.environ), *([file] if file else [])]
    return settings, _choose_airflow(settings, name), Overrides(sources, schedulers, workers)


def _choose_airflow(settings: "Settings", name: str | None) -> "AirflowSettings":
    """Returns the settings of the named Airflow. With no name, it picks the default or the only one."""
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


def _require_dag(probe: "Probe", name: str) -> "Dag":
    """Reads a DAG that the user named. Exits with a usage error if it is missing or cannot be read."""
    from dagcue.advisor.doctor import gather, records
    from dagcue.advisor.doctor.probe import Unread
    from dagcue.core.errors import quoted, suggest

    found = gather.read_dag(probe, name)
    if not isinstance(found, Unread):
        return found
    if not found.absent:
        raise _WrongInput(f"DAG {quoted(name)} cannot be read: {found.cause}.")
    listed = probe.get_list("/dags", "dags", records.parse_dag, 1000)
    hint = "" if isinstance(listed, Unread) else " " + suggest(name, [dag.id for dag in listed.items])
    raise _WrongInput(f"Airflow has no DAG {quoted(name)}.{hint}")


def _read_database(text: str | None) -> "Database | Unread | None":
    """Reads the statistics of the database at the given URL, or returns None if there is no URL."""
    from dagcue.advisor.doctor import postgres, sql

    if not text:
        return None
    try:
        url = sql.postgres_url(text)
    except ValueError as error:
        raise _WrongInput(f"--airflow-db or DAGCUE_AIRFLOW_DB: {error}") from None
    return postgres.read(url)


def _ago(duration: str | None) -> datetime | None:
    """Returns the time that is `duration` before now, for `--since`."""
    from dagcue.core.time.duration import DurationError, parse_duration

    try:
        return None if duration is None else datetime.now(UTC) - parse_duration(duration)
    except DurationError as error:
        raise _WrongInput(f"--since: {error}") from None


def _read_file(path: Path | None, parse: Callable[[bytes], T]) -> T | None:
    """Reads and parses a file that an option names, or returns None if the option was not given."""
    from dagcue.core.errors import Malformed

    if path is None:
        return None
    try:
        with path.open("rb") as file:
            raw = file.read(_MAX_FILE_BYTES + 1)
        if len(raw) > _MAX_FILE_BYTES:
            raise Malformed(f"it is larger than {_MAX_FILE_BYTES // 1_000_000} MB.")
        return parse(raw)
    except OSError as error:
        raise _WrongInput(f"{path}: {error.strerror}") from None
    except Malformed as error:
        raise _WrongInput(f"{path}: {error}") from None


def _write_file(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise _WrongInput(f"{path}: {error.strerror}") from None


def _finish(
    lines: Iterable[str], findings: Iterable[Finding], as_json: bool, extra: dict[str, Any]
) -> NoReturn:
    """Prints the summary lines (unless the output is JSON) and then the findings, and exits."""
    if not as_json:
        for line in lines:
            say(line)
    report(findings, as_json, extra)
