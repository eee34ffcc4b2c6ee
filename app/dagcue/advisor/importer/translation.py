"""The input and output types of a sensor translator."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dagcue.advisor.importer.schedules.layout import Layout
from dagcue.advisor.importer.schedules.timing import Timing
from dagcue.advisor.importer.templates.jinja import Moment, read_template
from dagcue.advisor.importer.values import Dag, Task, require_known


@dataclass(frozen=True)
class Source:
    """A source that must be added to dagcue.toml. Its secrets are `${NAMES}`, never values.

    The field names are part of the output of `dagcue import --json`.
    """

    name: str
    type: str
    url: str
    about: str
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Difference:
    """A way in which the rule behaves differently from the DAG, reported as a warning or as advice."""

    is_warning: bool
    message: str
    fix: str


@dataclass
class Translation:
    """The conditions that replace one sensor, with the sources that they need."""

    # The conditions have no names yet. The draft chooses those.
    conditions: list[dict[str, Any]]
    sources: list[Source] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)


@dataclass(frozen=True)
class DagContext:
    """What a translator needs to know besides the sensor: its DAG and the partition layout being tried."""

    dag: Dag
    layout: Layout
    # No file outside this folder is read.
    dag_folder: Path
    # The timing of every DAG being imported, by DAG id.
    timings: Mapping[str, Timing]

    def template(self, sensor: Task, text: Any, what: str) -> list[str | Moment]:
        """Parses a templated argument of the sensor, filling in `params`. `what` names it in an error."""
        params: dict[Any, Any] = {}
        for given in (
            self.dag.args.get("params"),
            self.dag.default_args.get("params"),
            sensor.args.get("params"),
        ):
            params |= given if isinstance(given, dict) else {}
        return read_template(require_known(text, str, what), params, [run for run, _ in self.layout.runs])

    def fixed_argument(self, sensor: Task, name: str, default: str | None = None) -> str:
        """Returns a text argument of the sensor. Raises `Untranslatable` if it differs from run to run."""
        first, *rest = self.template(sensor, sensor.get(name, default), name)
        return str(require_known(None if rest else first, str, name))


def source_name(text: str) -> str:
    """Returns a valid source name made from any text."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_-")[:60] or "source"


def env_reference(*words: str) -> str:
    """Returns a `${NAME}` reference to an environment variable named after the words."""
    return "${" + re.sub(r"^(?=\d)", "_", re.sub(r"[^A-Z0-9]+", "_", "_".join(words).upper())) + "}"
