"""The input and output types of a sensor translator."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.schedules.layout import Layout
from dagcue.advisor.importer.schedules.timing import Run, Timing
from dagcue.advisor.importer.templates.jinja import Moment, Scope, read_template
from dagcue.advisor.importer.values import Dag, Imported, Task, Untranslatable, require_known
from dagcue.advisor.importer.variables import Variables
from dagcue.core.documents.read import digest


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
    # The longest that it must wait after a tick, even if nothing is late.
    least_wait: timedelta = timedelta()

    @property
    def can_end_early(self) -> bool:
        """Whether it may fail or skip before its time-out."""
        return any("fail_on" in each or "otherwise" in each for each in self.conditions)


@dataclass(frozen=True)
class DagContext:
    """What a translator needs to know besides the sensor: its DAG and the partition layout being tried."""

    dag: Dag
    layout: Layout
    # No file outside this folder is read.
    dag_folder: Path
    # The timing of each DAG being imported whose logical dates are known, by DAG id.
    timings: Mapping[str, Timing]
    # The DAG's own time zone if it has a name, and Airflow's for a time that names none.
    dag_zone: tzinfo | None = UTC
    default_zone: tzinfo = UTC
    variables: Variables = field(default_factory=Variables)

    @property
    def runs(self) -> list[Run]:
        return [run for run, _ in self.layout.runs]

    def template(self, sensor: Task, text: Any, what: str) -> list[str | Moment]:
        """Parses a templated argument of the sensor, filling in `params`. `what` names it in an error."""
        params: dict[Any, Any] = {}
        for given in (
            self.dag.args.get("params"),
            self.dag.default_args.get("params"),
            sensor.args.get("params"),
        ):
            params |= given if isinstance(given, dict) else {}
        return read_template(require_known(text, str, what), Scope(params, self.variables), self.runs)

    def times(self, task: Task, text: Any, what: str) -> list[datetime]:
        """Returns the instant that a template gives for each sample run."""
        parts = self.template(task, text, what)
        texts = (
            "".join(each if isinstance(each, str) else each.text(run) for each in parts) for run in self.runs
        )
        try:
            parsed = [datetime.fromisoformat(each.strip()) for each in texts]
        except ValueError:
            raise Untranslatable(f"its {what} is not a time in ISO 8601", Cause.DATES) from None
        return [each.replace(tzinfo=each.tzinfo or self.default_zone) for each in parsed]

    def fixed_argument(self, sensor: Task, name: str, default: str | None = None) -> str:
        """Returns a text argument of the sensor. Raises `Untranslatable` if it differs from run to run."""
        return self.fixed_text(sensor, sensor.get(name, default), name)

    def fixed_text(self, sensor: Task, text: Any, what: str) -> str:
        """Returns a template's text. Raises `Untranslatable` if it differs from run to run."""
        first, *rest = self.template(sensor, text, what)
        return str(require_known(None if rest else first, str, what))


def enum_text(value: Any) -> str | None:
    """Returns `success` for that string or for an enum member such as `DagRunState.SUCCESS`, and so on."""
    if isinstance(value, Imported) and value.name.startswith("airflow."):
        return value.name.removesuffix(".value").rpartition(".")[2].lower()
    return value.lower() if isinstance(value, str) else None


def non_empty(**fields: Any) -> dict[str, Any]:
    """Returns those of a condition's fields that have a value."""
    return {name: value for name, value in fields.items() if value}


def source_name(text: str) -> str:
    """Returns a valid source name for any text. It gets a hash if what tells two texts apart may be lost."""
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_-") or "source"
    return name if len(name) <= 60 and text.isascii() else f"{name[:51]}_{digest(text)[:8]}"


def env_reference(*words: str) -> str:
    """Returns a `${NAME}` reference to an environment variable named after the words."""
    return "${" + re.sub(r"^(?=\d)", "_", re.sub(r"[^A-Z0-9]+", "_", "_".join(words).upper())) + "}"
