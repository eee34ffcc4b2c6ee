"""Finds the first use of an API that Airflow 3 removed. Listing every use is left to ruff."""

import ast
from collections.abc import Iterator

from dagcue.advisor.findings import Severity
from dagcue.advisor.lint.airflow_names import REMOVED_ARGUMENTS, is_removed_in_3
from dagcue.advisor.lint.check import Hit, Subject

_FIX = "Before upgrading, list them all with: ruff check --select AIR3"


def check(subject: Subject) -> Iterator[Hit]:
    imports = subject.module.top_imports()
    uses: list[tuple[ast.expr | ast.stmt, str]] = [
        (imports[name], name) for name in imports if is_removed_in_3(name)
    ]
    for step in subject.dags:
        uses += [
            (node, f"{name} argument")
            for name, node in step.keywords.items()
            if name in REMOVED_ARGUMENTS and subject.files.module_of(node) is subject.module
        ]
    if uses:
        node, name = min(uses, key=lambda use: (use[0].lineno, use[1]))
        yield Hit(Severity.ADVICE, f"Airflow 3 has no {name}, and there may be more like it.", _FIX, node)
