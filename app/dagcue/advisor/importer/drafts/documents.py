"""Builds the parts that all drafted rules share, and checks that a draft is valid."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.schedules.layout import Layout
from dagcue.advisor.importer.schedules.timing import Timing
from dagcue.advisor.importer.values import Dag, Task, Untranslatable
from dagcue.core.compare.sensors import DAG_LABEL, TASK_LABEL
from dagcue.core.documents.read import check_storable, digest
from dagcue.core.errors import Invalid
from dagcue.core.labels import MAX_VALUE_LENGTH
from dagcue.core.rules.schema import parse_rule, writable
from dagcue.core.rules.validation import raise_if_any, rule_errors
from dagcue.core.time.instant import MICROSECOND, format_instant

_LONGEST_NAME = 63


@dataclass
class Heads:
    """Gives each drafted rule its opening fields, with a name that no other draft has."""

    team: str | None
    _names: dict[tuple[str, ...], str] = field(default_factory=dict)

    def of_dag(self, dag: str, *more: str) -> dict[str, Any]:
        """Returns the fields of a DAG's launching rule. `more` tells apart several rules for one DAG."""
        return self._head((dag, *more), f"Imported from the DAG {dag}.", {DAG_LABEL: dag})

    def of_gate(self, dag: str, sensor: Task) -> dict[str, Any]:
        description = f"Imported from the sensor {sensor.id} of the DAG {dag}."
        return self._head((dag, sensor.id), description, {DAG_LABEL: dag, TASK_LABEL: sensor.id})

    def _head(self, ids: tuple[str, ...], description: str, labels: dict[str, str]) -> dict[str, Any]:
        team = {"team": self.team} if self.team else {}
        fitting = {name: value for name, value in labels.items() if _fits_label(value)}
        head = {"name": self._name(ids), **team, "description": description}
        return head | ({"labels": fitting} if fitting else {}) | {"shadow": True}

    def _name(self, ids: tuple[str, ...]) -> str:
        """Returns the same name for the same ids. It gets a hash if they give no valid, unique one."""
        if ids not in self._names:
            text = "-".join(ids)
            name = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
            if name in self._names.values() or not 0 < len(name) <= _LONGEST_NAME or not text.isascii():
                name = f"{name[:54] or 'dag'}-{digest(*ids)[:8]}"
            self._names[ids] = name
        return self._names[ids]


def _fits_label(value: str) -> bool:
    return 0 < len(value.strip()) <= MAX_VALUE_LENGTH and value.isprintable() and "," not in value


def time_fields(timing: Timing, layout: Layout, now: datetime) -> dict[str, Any]:
    """Returns a rule's `timezone` and `partition`, and its `schedule` if the layout has one."""
    schedule = {"schedule": layout.schedule | _bounds(timing, now)} if layout.schedule else {}
    return {"timezone": str(layout.timeline.zone), **schedule, "partition": dict(layout.partition)}


def _bounds(timing: Timing, now: datetime) -> dict[str, Any]:
    """Returns the fields of a `schedule` that say which of its ticks open a decision."""
    fields = {}
    # Airflow's start and end dates bound the logical date. A rule's bound the tick, which with data
    # intervals is one tick later.
    if timing.start and (first := next(timing.firings.after(timing.start - MICROSECOND), None)):
        if timing.intervals:
            first = next(timing.firings.after(first.at), first)
        if first.at > now:
            fields["start"] = format_instant(first.at)
    if timing.end and (beyond := next(timing.firings.after(timing.end), None)):
        fields["end"] = format_instant(beyond.at if timing.intervals else timing.end.astimezone(UTC))
    return fields | (
        {"catch_up": "all", "catch_up_window": "365d"} if timing.catchup else {"catch_up": "latest"}
    )


def launch_field(dag: Dag, logical_date: str) -> dict[str, Any]:
    """Returns a rule's `launch`, with the limits that the DAG puts on its own runs."""
    launch = {"dag": dag.args["dag_id"], "logical_date": logical_date}
    max_runs = dag.args.get("max_active_runs")
    if type(max_runs) is int and 0 < max_runs <= 100_000:
        launch["max_running"] = max_runs
    task_args = [dag.default_args, *(task.args for task in dag.tasks)]
    if any(
        each.get(name) is True for each in task_args for name in ("depends_on_past", "wait_for_downstream")
    ):
        launch["order"] = "sequential"
    return launch


def require_valid(document: dict[str, Any], now: datetime) -> dict[str, Any]:
    """Returns the document if it is a valid rule. Otherwise raises `Untranslatable` with its first error."""
    try:
        raise_if_any(rule_errors(parse_rule(writable(check_storable(document))), now))
    except Invalid as error:
        path, [message, *_] = next(iter(error.errors.items()))
        why = f"a rule would refuse its {path.rpartition('.')[2]}: {message.rstrip('.')}"
        raise Untranslatable(why, Cause.INVALID_RULE) from None
    return document
