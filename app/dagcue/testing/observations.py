"""Keeps what `observe` steps have said, and answers for the sources with it.

The answers are given by condition and not by source, because a test states a condition's value.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from typing import Any

from dagcue.core import fields
from dagcue.core.airflow import Run
from dagcue.core.conditions.base import Condition, ReadContext
from dagcue.core.conditions.dag import RUN_STATES, Dag
from dagcue.core.conditions.evidence import Observation
from dagcue.core.conditions.file import Files
from dagcue.core.conditions.group import Group
from dagcue.core.conditions.http import Body, Http
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.conditions.row_count import RowCount
from dagcue.core.conditions.sql import Cell, Sql
from dagcue.core.errors import Invalid, quoted, suggest
from dagcue.core.rules.rule import Rule
from dagcue.core.time.instant import format_instant, parse_instant
from dagcue.core.time.partition import Partition
from dagcue.core.time.timeline import Timeline
from dagcue.services.actions.members import named_member
from dagcue.testing.airflow import AirflowStandIn
from dagcue.testing.files import FilesInMemory

_MOST_UPSTREAM_RUNS = 100
# The state of an upstream run or task that no condition counts.
_NO_STATE = "none"

# Gives what a condition sees, or None to have it read from the stand-in for Airflow.
_Reading = Callable[[ReadContext], Observation | Unreadable | None]


@dataclass(frozen=True)
class _Entry:
    partition: str | None
    part: str | None
    member: str | None
    read: _Reading


class Observations:
    """The latest entry that applies to a condition, its partition, part and member is the one that counts."""

    def __init__(self, rules: Iterable[Rule], airflows: Mapping[str, AirflowStandIn]) -> None:
        self._airflows = airflows
        self._entries: dict[tuple[str, str], list[_Entry]] = defaultdict(list)
        # The DAGs whose runs the stand-in knows: those that the rules launch, and those that were given some.
        self._known_dags = {target for rule in rules for target in rule.targets}

    def __call__(
        self, condition: Condition, partition: Partition, context: ReadContext
    ) -> Observation | Unreadable | None:
        member = context.member.id if context.member else None
        for entry in reversed(self._entries.get((context.rule, condition.name), ())):
            if entry.member not in (None, member):
                continue
            if entry.partition in (None, partition.key) and entry.part in (None, context.partition.key):
                return entry.read(context)
        if isinstance(condition, Dag) and (condition.airflow, condition.dag) in self._known_dags:
            return None
        return Unreadable("the test has given it no value")

    def add(self, rule: Rule, partition: Partition | None, step: Mapping[str, Any], now: datetime) -> None:
        """Takes an `observe` step, or raises Invalid if it does not suit its condition."""
        condition = _observable(rule, step["condition"])
        part = _parse_part(rule, condition, partition, step["part"]) if "part" in step else None
        if "value" in step and not condition.is_numeric:
            step = {**step, "value": _parse_time(step["value"], rule)}
        elif "value" in step and isinstance(condition, RowCount | Files | Dag):
            step = {**step, "value": _parse_count(condition, step["value"])}
        read = _reading(condition, step, now)
        member = named_member(rule, step["member"]).id if "member" in step else None
        # The runs that are made here have no conf, so they would count for all members or for none.
        makes_runs = ("value" in step or "state" in step) and not member
        if (
            isinstance(condition, Dag)
            and makes_runs
            and not condition.conf
            and (narrowest := part or partition)
        ):
            for each in [part] if part else condition.parts(rule.timeline, narrowest):
                self._set_runs(condition, each, condition.timeline_of_parts(rule.timeline), step)
            read = _from_airflow
        entry = _Entry(partition.key if partition else None, part.key if part else None, member, read)
        self._entries[rule.name, condition.name].append(entry)

    def _set_runs(self, condition: Dag, part: Partition, timeline: Timeline, step: Mapping[str, Any]) -> None:
        """Gives the upstream DAG the runs that the step asks for. They open decisions, as live ones do."""
        wanted, state = step.get("value", 1), step.get("state", condition.states[0])
        airflow = self._airflows[condition.airflow]
        self._known_dags.add((condition.airflow, condition.dag))
        logical_date = condition.logical_date_in(part, timeline)
        for number in count():
            run_id = f"observed__{logical_date.isoformat()}__{number}"
            found = airflow.run(condition.dag, run_id)
            if isinstance(found, Run):
                _set_state(airflow, condition, found, state if number < wanted else _NO_STATE)
            elif number < wanted:
                run = airflow.put(Run(condition.dag, run_id, _NO_STATE, logical_date), {"task": "success"})
                _set_state(airflow, condition, run, state)
            else:
                return


def _set_state(airflow: AirflowStandIn, condition: Dag, run: Run, wanted: str) -> None:
    """Puts what the condition sees of a run in that state, and leaves what others see of it alone."""
    task = condition.task or condition.task_group
    tasks = airflow.tasks([(run.dag, run.run_id)], task)
    state = next((each.state for each in tasks), None) if task else run.state
    if state != wanted and not (state in condition.states and wanted in condition.states):
        if task:
            airflow.put(run, {task: wanted})
        else:
            airflow.put(replace(run, state=wanted, ended_at=None), {})


def _from_airflow(_: ReadContext) -> None:
    return None


def _observable(rule: Rule, name: str) -> Condition:
    """Returns the rule's condition of that name, if it reads from outside."""
    condition = rule.named.get(name)
    if condition is None:
        raise Invalid(
            {"condition": f"{rule.name} has no condition {quoted(name)}. {suggest(name, rule.named)}"}
        )
    if isinstance(condition, Group):
        raise Invalid({"condition": f"{name} is a group. Observe its members."})
    if not condition.polled:
        advice = "Use emit for an event, finish for a rule, approve for an approval, and wait for a time."
        raise Invalid({"condition": f"{name} reads nothing from outside. {advice}"})
    return condition


def _parse_part(rule: Rule, condition: Condition, partition: Partition | None, text: str) -> Partition:
    if not condition.each:
        raise Invalid({"part": f"{condition.name} has no `each`, so it has no parts."})
    try:
        part = condition.timeline_of_parts(rule.timeline).parse(text)
    except ValueError as error:
        raise Invalid({"part": str(error)}) from None
    if partition and part not in condition.parts(rule.timeline, partition):
        raise Invalid({"part": f"{condition.name} does not read {part.key} for {partition.key}."})
    return part


def _reading(condition: Condition, step: Mapping[str, Any], now: datetime) -> _Reading:
    """Returns how the condition reads after the step. It goes through the condition's own code if it can."""
    if "unreadable" in step:
        return lambda _: Unreadable("the test has made it unreadable")
    if "body" in step:
        if not isinstance(condition, Http):
            raise Invalid({"body": "Only an http condition reads a body. Give a value."})
        return lambda context: condition.observe(Body(step["body"]), context)
    if "files" in step:
        if not isinstance(condition, Files):
            raise Invalid({"files": "Only a file condition reads files. Give a value."})
        return _listing(condition, FilesInMemory(condition.source, step["files"], now))
    if "state" in step:
        seen = _one_run(condition, step["state"], now)
        return lambda _: seen
    value = step["value"]
    if isinstance(condition, Sql) and isinstance(value, dict | list):
        raise Invalid({"value": "A query gives one value, and not a list or a mapping."})
    if isinstance(condition, Sql):
        return lambda context: condition.observe(Cell(value), context)
    if value is None:
        raise Invalid({"value": "Write `unknown: true` for a source that gives no value."})
    return lambda _: Observation(value)


def _one_run(condition: Condition, state: str, now: datetime) -> Observation:
    """Returns what a `dag` condition sees of a single run in that state."""
    if not isinstance(condition, Dag):
        raise Invalid({"state": "Only a dag condition reads a state. Give a value."})
    if not condition.part and state not in RUN_STATES:
        raise Invalid({"state": f"A run is one of {', '.join(RUN_STATES)}."})
    failed_at = now if state in condition.fail_on else None
    return Observation(int(state in condition.states), f"{condition.dag}: {state}", failed_at=failed_at)


def _listing(condition: Files, source: FilesInMemory) -> _Reading:
    def read(context: ReadContext) -> Observation | Unreadable:
        answer = source.read(condition.ask(context))
        return answer if isinstance(answer, Unreadable) else condition.observe(answer, context)

    return read


def _parse_count(condition: Condition, value: Any) -> int:
    most = _MOST_UPSTREAM_RUNS if isinstance(condition, Dag) else 10**18
    try:
        parsed: int = fields.load(fields.whole("", 0, most), value)
    except Invalid as error:
        raise Invalid({"value": error.errors["document"]}) from None
    return parsed


def _parse_time(value: Any, rule: Rule) -> str:
    try:
        return format_instant(parse_instant(str(value), rule.timeline.zone))
    except ValueError as error:
        raise Invalid({"value": str(error)}) from None
