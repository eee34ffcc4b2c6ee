"""Loads each DAG file in the user's Airflow, and reports those that did not load."""

import os
from datetime import tzinfo
from typing import Any

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer.constants import call_or_unknown
from dagcue.advisor.importer.loaded.decode import Decoder, shown_path
from dagcue.advisor.importer.loaded.process import MAX_REPORT_BYTES, CannotLoad, run_probe
from dagcue.advisor.importer.schedules.timing import Installation
from dagcue.advisor.importer.values import Reading
from dagcue.advisor.lint.files import DagFiles
from dagcue.advisor.lint.module import NOT_READ, Module, location
from dagcue.core.errors import quoted
from dagcue.core.time.instant import parse_zone

NOT_LOADED = "not_loaded"
SECRET_LEFT_OUT = "secret_left_out"


def load_files(
    files: DagFiles, given: Installation, python: str, timeout: float
) -> tuple[Reading, Installation]:
    """Runs each file with that Python, and returns the DAGs and that Airflow's settings.

    The settings in `given` take precedence. Raises `CannotLoad`.
    """
    roots = dict.fromkeys(root for module in files.modules for root in files.search_path(module).roots)
    reports = run_probe(python, [module.path for module in files.modules], list(roots), timeout)
    airflow = _installation(reports.setup, given, python)
    imported = {file for report in reports.files for file in report.get("imported", [])}
    by_file = dict(
        zip((os.path.realpath(module.path) for module in files.modules), reports.files, strict=True)
    )
    reading = Reading(files)
    for module, report in zip(files.modules, reports.files, strict=True):
        dags = list(map(Decoder(files, module).dag, _own_dags(report, by_file)))
        dags.sort(key=lambda dag: (dag.line, str(dag.args["dag_id"])))
        reading.dags += [(module, dag) for dag in dags]
        if "error" in report:
            reading.findings.append(_error_finding(module, report["error"], python, timeout))
        elif not dags and os.path.realpath(module.path) not in imported:
            reading.findings.append(_no_dag_finding(module))
        if report.get("hidden"):
            reading.findings.append(_secret_finding(module))
    return reading, airflow


def _own_dags(report: dict[str, Any], by_file: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """Returns a file's DAGs, without those that it only got by importing another DAG file."""
    others = [by_file[file] for file in report.get("imported", []) if file in by_file]
    theirs = [_outline(dag) for other in others for dag in other.get("dags", []) if dag["is_own"]]
    return [dag for dag in report.get("dags", []) if dag["is_own"] or _outline(dag) not in theirs]


def _outline(dag: dict[str, Any]) -> list[Any]:
    return [dag["args"]["dag_id"], *(task["id"] for task in dag["tasks"])]


def _installation(setup: dict[str, Any], given: Installation, python: str) -> Installation:
    version = setup["version"]
    if not version.startswith(("2.", "3.")):
        raise CannotLoad(f"{python} has Airflow {version}, and import reads only Airflow 2 and 3.")
    if given.version not in (None, int(version[0])):
        raise CannotLoad(f"{python} has Airflow {version}, but --airflow-version says {given.version}.")
    zone = given.zone or call_or_unknown(parse_zone, setup["zone"])
    intervals = setup["data_intervals"] if given.data_intervals is None else given.data_intervals
    return Installation(int(version[0]), intervals, zone if isinstance(zone, tzinfo) else None)


def _no_dag_finding(module: Module) -> Finding:
    fix = "Nothing, if it is only a helper."
    return Finding(NOT_READ, Severity.UNCHECKED, "No DAG was found here.", fix, location(module.path))


def _secret_finding(module: Module) -> Finding:
    message = "Some of its arguments hold a secret, so import treats them as not known."
    fix = "If a sensor stays for that reason, write its condition by hand, and put the secret in its source."
    return Finding(SECRET_LEFT_OUT, Severity.ADVICE, message, fix, location(module.path))


def _error_finding(module: Module, error: dict[str, Any], python: str, timeout: float) -> Finding:
    cause, fix = _explain(error, timeout)
    line = error.get("line")
    if "file" in error and (file := shown_path(error["file"], module)) != module.path:
        cause, line = f"{cause}, on line {line} of {file}", None
    fix = fix or f"Its error is left out, as it may hold a secret. To see it, run: {python} {module.path}"
    return Finding(
        NOT_LOADED, Severity.ERROR, f"This was not loaded: {cause}.", fix, location(module.path, line)
    )


def _explain(error: dict[str, Any], timeout: float) -> tuple[str, str | None]:
    """Returns why a file did not load, and the fix if there is a particular one."""
    match error:
        case {"kind": "timeout"}:
            return (
                f"it took more than {timeout:g} s",
                "Raise --load-timeout. `dagcue lint` may show what is slow.",
            )
        case {"kind": "exit"} | {"type": "SystemExit"}:
            return (
                "it ended the process that was importing it",
                "Remove the exit, or list it in .airflowignore.",
            )
        case {"kind": "stopped"}:
            return "the loader stopped before it was done", "Import this file by itself."
        case {"kind": "too_large"}:
            return f"its DAGs take more than {MAX_REPORT_BYTES // 2**20} MiB to describe", "Split the file."
        case {"kind": "refused"}:
            fix = "To see why, run: airflow dags list-import-errors"
            return "Airflow refused a DAG in it, as it does for a cycle or by a cluster policy", fix
        case {"variable": str(name)}:
            return f"it could not read the Variable {quoted(name)}", f"Set AIRFLOW_VAR_{name.upper()}."
        case {"type": "ModuleNotFoundError", "module": name}:
            return (
                f"it imports {name}, which was not found",
                "Install it there, or give its folder with --path.",
            )
    return f"it raised {error.get('type', 'an error')}", None
