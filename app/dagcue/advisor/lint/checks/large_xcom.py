"""Finds tasks that pass bulk data through XCom, instead of its name or path."""

import ast
import re
from collections.abc import Iterator

from dagcue.advisor.findings import Severity
from dagcue.advisor.lint.check import Hit, PythonTask, Subject
from dagcue.advisor.lint.outside import OPENS_FILE, READS_PATH
from dagcue.advisor.lint.trace import Trace

_MAKES_FRAME = (
    r"(pandas|polars)\.(DataFrame(\.from_\w+)?|read_\w+|concat|merge|json_normalize)"
    r"|.*\.(get_pandas_df|get_df|to_dataframe|toPandas|to_pandas|fetch_pandas_all)"
)
# Methods that return a frame of about the same size. `head`, `sum`, `shape` and the like do not.
_KEEPS_SIZE = (
    "assign|astype|copy|drop|drop_duplicates|dropna|explode|fillna|filter|join|melt|merge|query|rename|replace"
    "|reset_index|select|set_index|sort|sort_values|with_columns|to_dict|to_dicts|to_json|to_csv|to_records"
    r"|to_numpy|values\.tolist"
)
_FRAME = re.compile(rf"({_MAKES_FRAME})\(\)(\[\]|\.({_KEEPS_SIZE})\(\))*")
_CONTENT = re.compile(
    rf"(({OPENS_FILE})\(\)\.(read|readlines)|{READS_PATH}|.*Hook\(\)\.(read_key|read_file)"
    r"|.*\.download_as_\w+|.*\.get_object\(\)\[\]\.read)\(\)(\.(decode|encode|splitlines)\(\))*"
)
_OPEN_FILE = re.compile(rf"({OPENS_FILE})\(\)")
# Tasks of these kinds return a command, a choice or a verdict, not data.
_NOT_DATA = re.compile("bash|cmd|sql|branch|short_?circuit|sensor|llm|agent", re.IGNORECASE)
_FIX = "Write it to a table or to object storage, and pass on its name or path."


def check(subject: Subject) -> Iterator[Hit]:
    for task in subject.tasks:
        for node in _pushed_values(task):
            if what := _describe_bulk_data(node, task.trace, set()):
                message = (
                    f"The task {task.function.name} passes {what} through XCom, "
                    "which by default is a row in Airflow's own database."
                )
                yield Hit(Severity.WARNING, message, _FIX, node)


def _pushed_values(task: PythonTask) -> Iterator[ast.expr]:
    """Yields the expressions that the task sends to XCom, by returning them or with `xcom_push`."""
    do_push = task.keywords.get("do_xcom_push")
    push_is_off = isinstance(do_push, ast.Constant) and not do_push.value
    if not push_is_off and not _NOT_DATA.search(task.kind):
        yield from task.trace.returns
    for step in task.trace.calls:
        if step.name.endswith(".xcom_push") and isinstance(step.node, ast.Call):
            yield from filter(None, (step.keywords.get("value"), *step.node.args[1:2]))


def _describe_bulk_data(node: ast.expr, trace: Trace, seen: set[ast.expr]) -> str | None:
    """Describes the bulk data that an expression holds, such as "a DataFrame", or returns None."""
    if node in seen:
        return None
    seen.add(node)
    value = trace.value(node)
    match value.node:
        case ast.Dict(_, parts) | ast.List(parts) | ast.Tuple(parts):
            return next(filter(None, (_describe_bulk_data(part, trace, seen) for part in parts)), None)
        case ast.Call(ast.Attribute(_, "to_csv" | "to_json"), given, keywords):
            # Given a destination, these methods write to it and return nothing.
            if given or any(keyword.arg in ("path_or_buf", "file") for keyword in keywords):
                return None
        case ast.Call(ast.Attribute(_, "load" | "safe_load"), [file, *_]):
            if _OPEN_FILE.fullmatch(trace.value(file).origin):
                return "a file's content"
        case ast.Subscript(_, index) if not isinstance(trace.value(index).node, ast.List | ast.Compare):
            # One column or cell is not the whole frame. Indexing by a mask or a list of columns is.
            return None
    if _FRAME.fullmatch(value.origin):
        return "a DataFrame"
    return "a file's content" if _CONTENT.fullmatch(value.origin) else None
