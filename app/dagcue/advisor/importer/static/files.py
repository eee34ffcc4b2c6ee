"""Reads each DAG file without running it, and reports what could not be followed."""

from collections.abc import Iterator

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer.static.reader import read_dags
from dagcue.advisor.importer.values import FIX_BY_LOADING, Dag, LimitExceeded, Reading
from dagcue.advisor.lint.check import Subject
from dagcue.advisor.lint.files import DagFiles
from dagcue.advisor.lint.module import NOT_READ, Module, location, not_read_finding, too_deep_finding


def read_files(files: DagFiles) -> Reading:
    """Returns the DAGs that each file builds, as far as they can be known without running it."""
    reading = Reading(files)
    for module in files.modules:
        try:
            dags, subject = read_dags(module), Subject(module)
        except RecursionError:
            reading.findings.append(too_deep_finding(module.path))
        except LimitExceeded:
            cause = "its loops build too much to follow"
            reading.findings.append(not_read_finding(module.path, cause, FIX_BY_LOADING))
        else:
            reading.dags += [(module, dag) for dag in dags]
            reading.findings += _missed_by_reader(subject, dags)
            if not (dags or subject.dags):
                reading.findings.append(_no_dag_finding(module))
    return reading


def _no_dag_finding(module: Module) -> Finding:
    fix = f"Nothing, if it is only a helper. {FIX_BY_LOADING}"
    return Finding(NOT_READ, Severity.UNCHECKED, "No DAG was found here.", fix, location(module.path))


def _missed_by_reader(subject: Subject, dags: list[Dag]) -> Iterator[Finding]:
    """Yields a warning for each DAG or sensor that the linter's looser trace sees and the reader missed."""
    seen = {dag.line for dag in dags} | {task.line for dag in dags for task in dag.tasks}
    sensors = [step for name, step in subject.operators if "Sensor" in name]
    for what, steps in (("DAG", subject.dags), ("sensor", sensors)):
        for line in sorted({step.node.lineno for step in steps} - seen):
            message = f"This {what} was not imported: only running the file would show how it is built."
            yield Finding(
                "not_translated",
                Severity.WARNING,
                message,
                FIX_BY_LOADING,
                location(subject.module.path, line),
            )
