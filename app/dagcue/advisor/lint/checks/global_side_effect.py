"""Finds changes to the whole process that importing the file makes."""

import ast
import re
from collections.abc import Iterator

from dagcue.advisor.findings import Severity
from dagcue.advisor.lint.check import Hit, Subject, hit_at

# Each entry has a pattern for the call or write, its effect, and the fix.
_EFFECTS = (
    (
        r"logging\.(basicConfig|disable|config\.\w+Config|root\.(setLevel|addHandler))",
        "reconfigures logging",
        "Use logging.getLogger(__name__), and leave handlers and levels to Airflow's settings.",
    ),
    (
        r"os\.(environ(\[\]|\.(update|setdefault|pop|clear))?|putenv|unsetenv)|dotenv\.load_dotenv",
        "changes the environment",
        "Set it in the deployment, in the operator's env, or inside the task.",
    ),
    (
        r"sys\.path\.(append|insert|extend)",
        "changes the import path",
        "Put shared code under the DAG folder or on PYTHONPATH.",
    ),
    (
        r"os\.(chdir|umask)|socket\.setdefaulttimeout|signal\.signal|locale\.setlocale|time\.tzset"
        r"|sys\.setrecursionlimit",
        "changes a global setting",
        "Do it inside the task that needs it.",
    ),
)


def check(subject: Subject) -> Iterator[Hit]:
    for step in (*subject.import_trace.calls, *subject.import_trace.writes):
        for pattern, effect, fix in _EFFECTS:
            if re.fullmatch(pattern, step.name):
                what = f"{step.name}()" if isinstance(step.node, ast.Call) else "This write to os.environ"
                message = (
                    f"{what} {effect} for the whole process that imports this file, Airflow's own code too."
                )
                yield hit_at(step, Severity.WARNING, message, fix, call=step.name)
