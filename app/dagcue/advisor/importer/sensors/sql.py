"""Translates a `SqlSensor` into a `sql` condition."""

import re
from pathlib import Path
from typing import Any

from dagcue.advisor.importer.templates.predicates import as_expression
from dagcue.advisor.importer.templates.rewrite import as_query
from dagcue.advisor.importer.translation import (
    DagContext,
    Difference,
    Source,
    Translation,
    env_reference,
    non_empty,
    source_name,
)
from dagcue.advisor.importer.values import Task, Untranslatable, require_known
from dagcue.advisor.lint.module import read_bytes
from dagcue.core.documents.read import decode
from dagcue.core.errors import Malformed, quoted

_COUNTS = re.compile(r"\s*select\s+(count\s*\([^()]*\)|1)\s+(as\s+\w+\s+)?from\b", re.IGNORECASE)


def translate(sensor: Task, context: DagContext) -> Translation:
    """Returns the sensor's condition, with bind parameters in place of the dates in its query."""
    if sensor.get("selector") is not None:
        raise Untranslatable("it has a selector, and a rule reads the first column")
    result = translate_query(sensor, context)
    [condition] = result.conditions
    if (success := sensor.get("success")) is not None:
        # Without `if_null`, an empty result keeps the rule waiting, as it did the sensor, even if the test
        # would accept 0.
        condition["expect"] = as_expression(success, "success")
    else:
        condition |= {"if_null": 0} | ({} if _COUNTS.match(condition["query"]) else {"expect": "value"})
    if sensor.get("failure") is not None or sensor.get("fail_on_empty", False) is not False:
        message = "Its failure or fail_on_empty test is not in the draft, which only waits."
        result.differences.append(Difference(True, message, "Add a second condition, with otherwise: fail."))
    return result


def translate_query(task: Task, context: DagContext) -> Translation:
    """Returns a condition that runs the task's query and has no test yet, with its source."""
    if task.get("database") is not None or task.get("hook_params", {}) != {}:
        raise Untranslatable("it changes its connection with database or hook_params")
    connection = context.fixed_argument(task, "conn_id")
    text = _with_parameters(_query_text(task, context), task.get("parameters", {}))
    query, shift = as_query(context.template(task, text, "sql"), context.layout)
    name = source_name(connection)
    condition = {"type": "sql", "source": name, "query": _dedent(query)} | non_empty(shift=shift)
    about = f"A SQLAlchemy URL for what Airflow calls {connection}, with a role that can only SELECT."
    result = Translation([condition], [Source(name, "sql", env_reference(name, "url"), about)])
    if re.search(r":(start|end)\b", query):
        message = "Its dates are now :start and :end, which are timestamps and not text."
        result.differences.append(Difference(False, message, "Try the query with a dry run of the rule."))
    return result


def _query_text(sensor: Task, context: DagContext) -> str:
    """Returns the sensor's query. If it names a file, that is read, but only from within the DAG folder."""
    text: str = require_known(sensor.get("sql"), str, "sql")
    if not text.endswith((".sql", ".hql")):
        return text
    extra = context.dag.args.get("template_searchpath")
    folders = [each for each in (extra if isinstance(extra, list) else [extra]) if isinstance(each, str)]
    for file in (Path(context.dag.file.parent, folder, text.lstrip("/")) for folder in ("", *folders)):
        if _is_within(file, context.dag_folder) and isinstance(raw := read_bytes(file), bytes):
            try:
                return decode(raw)
            except Malformed:
                raise Untranslatable(f"its query file {quoted(text)} is not UTF-8 text") from None
    raise Untranslatable(f"its query file {quoted(text)} was not found in the DAG folder")


def _is_within(file: Path, folder: Path) -> bool:
    try:
        return file.is_file() and file.resolve().is_relative_to(folder.resolve())
    except OSError:
        return False


def _with_parameters(text: str, parameters: Any) -> str:
    """Returns the query with its named parameters replaced by SQL literals."""
    if isinstance(parameters, list):
        raise Untranslatable("its parameters go by position, and only named ones are filled in")
    if not require_known(parameters, dict, "parameters"):
        return text

    def literal(found: re.Match[str]) -> str:
        if found[0] == "%%":
            return "%"
        if (name := found[1] or found[2]) not in parameters:
            return found[0]
        value = require_known(parameters[name], (str, int, float), "parameters")
        if not isinstance(value, str):
            return str(value)
        # Quotes inside a template are not escaped, since they are gone once it is evaluated.
        return (
            f"'{value}'" if re.fullmatch(r"\{\{[^{}]*\}\}", value) else "'" + value.replace("'", "''") + "'"
        )

    return re.sub(r"%%|%\((\w+)\)s|(?<![:\w]):(\w+)", literal, text)


def _dedent(query: str) -> str:
    """Returns the query without the indentation that it had in the Python file."""
    first, *rest = query.strip().replace("\r\n", "\n").split("\n")
    margin = min((len(line) - len(line.lstrip()) for line in rest if line.strip()), default=0)
    return "\n".join(line.rstrip() for line in (first, *(line[margin:] for line in rest)))
