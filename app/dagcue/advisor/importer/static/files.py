"""Reads each DAG file without running it, and reports what could not be followed."""

import ast
from collections import Counter
from collections.abc import Iterator

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer.static.graph import Graph
from dagcue.advisor.importer.static.statements import Interpreter
from dagcue.advisor.importer.values import FIX_BY_LOADING, Dag, LimitExceeded, Place, Reading
from dagcue.advisor.importer.variables import Variables
from dagcue.advisor.lint.check import Subject
from dagcue.advisor.lint.files import DagFiles
from dagcue.advisor.lint.module import NOT_READ, Module, location, not_read_finding, too_deep_finding


def read_files(files: DagFiles, variables: Variables | None = None) -> Reading:
    """Returns the DAGs that each file builds, as far as they can be known without running it."""
    reading = Reading(files)
    built: set[Place] = set()
    expected: dict[Place, str] = {}
    empty = []
    for module in files.modules:
        try:
            graph, skipped = _interpret(files, module, variables or Variables())
            traced = dict(_traced(Subject(module, files), skipped))
        except RecursionError:
            reading.findings.append(too_deep_finding(module.path))
        except LimitExceeded:
            cause = "its loops build too much to follow"
            reading.findings.append(not_read_finding(module.path, cause, FIX_BY_LOADING))
        else:
            dags = _own_dags(graph, files)
            reading.dags += [(module, dag) for dag in dags]
            built |= graph.places_in_dags()
            expected |= traced | dict.fromkeys(graph.sensor_places(), "sensor")
            if not dags and "DAG" not in traced.values():
                empty.append(module)
    reading.findings += [_no_dag_finding(module) for module in empty if not files.is_imported(module)]
    reading.findings += [
        _missed_finding(place, what) for place, what in expected.items() if place not in built
    ]
    return reading


def _interpret(files: DagFiles, module: Module, variables: Variables) -> tuple[Graph, set[ast.AST]]:
    """Returns what the file builds, and the nodes that are known not to run."""
    interpreter = Interpreter(files, module)
    interpreter.variables = variables
    interpreter.imports.run_dag_file()
    # The translators go on to call the file's functions, and get a full allowance for that.
    interpreter.steps = 0
    return interpreter.graph, {node for each in interpreter.skipped for node in ast.walk(each)}


def _own_dags(graph: Graph, files: DagFiles) -> list[Dag]:
    """Returns the file's DAGs, without those that it only got by importing another DAG file."""
    dags = [dag for dag in graph.dags if graph.imported_from(dag) not in files.dag_folders]
    names = Counter(name for dag in dags if isinstance(name := dag.args.get("dag_id"), str))
    for dag in dags:
        if isinstance(name := dag.args.get("dag_id"), str) and names[name] > 1:
            graph.mark_alternative(dag)
    return dags


def _traced(subject: Subject, skipped: set[ast.AST]) -> Iterator[tuple[Place, str]]:
    """Yields each DAG and sensor that the linter's looser trace sees, which the reader may have missed."""
    sensors = [step for name, step in subject.operators if "Sensor" in name]
    for what, steps in (("DAG", subject.dags), ("sensor", sensors)):
        for step in steps:
            if skipped.isdisjoint((step.node, *step.via)):
                yield Place(subject.files.module_of(step.node).path, step.node.lineno), what


def _no_dag_finding(module: Module) -> Finding:
    fix = f"Nothing, if it is only a helper. {FIX_BY_LOADING}"
    return Finding(NOT_READ, Severity.UNCHECKED, "No DAG was found here.", fix, location(module.path))


def _missed_finding(place: Place, what: str) -> Finding:
    message = f"This {what} was not imported: only running the file would show how it is built."
    details = location(place.file, place.line) | ({"role": what} if what == "sensor" else {})
    return Finding("not_translated", Severity.WARNING, message, FIX_BY_LOADING, details)
