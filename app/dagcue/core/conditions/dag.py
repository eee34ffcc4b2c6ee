"""The `dag` condition, which counts the runs of an upstream DAG, task or task group in given states."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from marshmallow import ValidationError, validates_schema

from dagcue.core import fields
from dagcue.core.access import DEFAULT, Use
from dagcue.core.conditions.base import ConditionForm, ConditionSchema, Formula, ReadContext, type_field
from dagcue.core.conditions.evidence import Observation
from dagcue.core.conditions.fail_on import UpstreamCondition, check_fail_on, fail_on_field
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.conditions.run_conf import Wanted, parse_conf, wanted_text
from dagcue.core.conditions.run_partitions import NAMED_GRAINS, partition_time_in
from dagcue.core.documents.read import digest
from dagcue.core.fields import FormHints
from dagcue.core.text import join_names
from dagcue.core.time.alignment import DATE_GRAINS, bounds, same_date_in_zone
from dagcue.core.time.partition import Grain, Partition
from dagcue.core.time.timeline import Timeline

RUN_STATES = ("success", "failed", "running", "queued")
TASK_STATES = (*RUN_STATES, "skipped", "upstream_failed", "up_for_retry", "deferred")
ENDED_STATES = ("success", "failed", "skipped", "upstream_failed")
# Marks the name of a task group where that of a task could stand. No task's id has a colon.
GROUP_MARK = "group:"


@dataclass(frozen=True)
class UpstreamRuns:
    """Reads a DAG's runs from an Airflow. The answer is a `tuple[UpstreamRun, ...]`.

    The answer may include runs outside the span. As for a `SourceRead`, the `repr` is a stored format: do not
    rename the class, or add, rename or reorder its fields.
    """

    airflow: str
    dag: str
    task: str | None
    start: datetime
    end: datetime
    task_group: str | None = field(default=None, repr=False)
    # Whether to include every partitioned run, because only the rule knows the dates of a key like 2027-Q1.
    any_key: bool = field(default=False, repr=False)


@dataclass(frozen=True)
class UpstreamRun:
    """One run of the upstream DAG or, if the read names a task or a task group, that part of the run."""

    run_id: str
    # Airflow's state, or `empty` for a run that succeeded without running any task.
    state: str
    logical_date: datetime | None
    ran_at: datetime
    ended_at: datetime | None
    partition_key: str | None = None
    partition_date: datetime | None = None
    # As `Run.conf`.
    conf: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    # For a task group, the different states that its task instances are in.
    task_states: tuple[str, ...] = ()

    @property
    def states(self) -> tuple[str, ...]:
        """The states that must all count for it to count."""
        return self.task_states or (self.state,)

    @property
    def has_ended(self) -> bool:
        return all(each in (*ENDED_STATES, "empty", "absent") for each in self.states)

    @property
    def outcome_id(self) -> str:
        """An id for this outcome of the run. It changes if the run is cleared and ends again."""
        return digest(self.run_id, self.state, self.ended_at and self.ended_at.timestamp())


@dataclass(frozen=True, kw_only=True)
class Dag(UpstreamCondition):
    dag: str
    task: str | None = None
    task_group: str | None = None
    states: tuple[str, ...] = ("success",)
    airflow: str = DEFAULT
    match: str = "ds"
    conf: Wanted = ()

    @property
    def part(self) -> str | None:
        """Names the task or the task group that it looks at. It is None for the whole run."""
        return f"{GROUP_MARK}{self.task_group}" if self.task_group else self.task

    def counts(self, run: UpstreamRun) -> bool:
        return all(each in self.states for each in run.states)

    def ask(self, context: ReadContext) -> UpstreamRuns:
        start, end = bounds(context.partition)
        if self._matches_by_ds(context.timeline):
            zone = context.timeline.zone
            start, end = (
                min(start, same_date_in_zone(start, zone, UTC)),
                max(end, same_date_in_zone(end, zone, UTC)),
            )
        any_key = context.timeline.grain in NAMED_GRAINS
        return UpstreamRuns(self.airflow, self.dag, self.task, start, end, self.task_group, any_key)

    def observe(self, answer: tuple[UpstreamRun, ...], context: ReadContext) -> Observation | Unreadable:
        start, end = bounds(context.partition)
        wanted = {name: wanted_text(name, template, context.scope) for name, template in self.conf}
        alike = (run for run in answer if wanted.items() <= run.conf.items())
        runs = [run for run in alike if start <= self._business_time(run, context.timeline) < end]
        key = f"{context.partition.key}{_conf_text(wanted)}"
        if self.task_group and runs and all(run.state == "absent" for run in runs):
            return Unreadable(f"the run of {self.dag} for {key} has no group {self.task_group}. {_NO_GROUP}")
        counted = list(filter(self.counts, runs))
        found = {state for run in counted or runs for state in run.states}
        states = join_names(sorted(_STATE_WORDS.get(each, each) for each in found))
        note = (
            f"{self._target_text()} for {key}: {states}" if runs else f"{self.dag} has no run for {key} yet"
        )
        if len(counted) > 1:
            note += f" ({len(counted)} runs)"
        seen = Observation(len(counted), note, seen=tuple(run.outcome_id for run in counted))
        if failed := self._failed(runs):
            failed_at = max(run.ended_at or run.ran_at for run in failed)
            return replace(seen, failed_at=failed_at, failed_runs=tuple(run.run_id for run in failed))
        return seen

    def _failed(self, runs: Sequence[UpstreamRun]) -> list[UpstreamRun]:
        """Returns the runs that are in a state of `fail_on`, unless another run may yet count."""
        failed = [run for run in runs if any(each in self.fail_on for each in run.states)]
        return failed if failed and all(run.has_ended or run in failed for run in runs) else []

    def partition_of(self, run: UpstreamRun, timeline: Timeline) -> Partition:
        """Returns the partition of the rule that the run belongs to."""
        return timeline.containing(self._business_time(run, self.timeline_of_parts(timeline)))

    def logical_date_in(self, partition: Partition, timeline: Timeline) -> datetime:
        """Returns the first logical date of a run that belongs to the partition."""
        start, _ = bounds(partition)
        return same_date_in_zone(start, timeline.zone, UTC) if self._matches_by_ds(timeline) else start

    def _business_time(self, run: UpstreamRun, timeline: Timeline) -> datetime:
        """Returns the instant that places the run in a partition.

        This is the time of its own partition, else its logical date, else the time at which it ran. When
        matching by `ds`, the logical date's UTC date and time are read as a local time in the rule's zone.
        """
        by_ds = self._matches_by_ds(timeline)
        if own := partition_time_in(timeline, run.partition_key, run.partition_date, as_written=by_ds):
            return own
        if run.logical_date is None:
            return run.ran_at
        return same_date_in_zone(run.logical_date, UTC, timeline.zone) if by_ds else run.logical_date

    def _matches_by_ds(self, timeline: Timeline) -> bool:
        return self.match == "ds" and timeline.grain in DATE_GRAINS

    def _target_text(self) -> str:
        if self.task_group:
            return f"task group {self.task_group} of {self.dag}"
        return f"task {self.task} of {self.dag}" if self.task else self.dag

    def value_settings(self) -> object:
        settings = (self.states, self.match, self._written_conf) if self.conf else (self.states, self.match)
        return (*settings, self.part) if self.task_group else settings

    @property
    def _written_conf(self) -> dict[str, Any]:
        return {name: template.source for name, template in sorted(self.conf, key=lambda each: each[0])}

    def formulas(self) -> dict[str, Formula | None]:
        return super().formulas() | {f"conf.{name}": template for name, template in self.conf}

    def subject(self) -> str:
        target = f"{self._target_text()}{_conf_text(self._written_conf)}"
        return f"the number of runs of {target} in state {' or '.join(self.states)}"

    def holds(self) -> str:
        done = "has succeeded" if self.states == ("success",) else f"is in state {' or '.join(self.states)}"
        return f"{self._target_text()}{_conf_text(self._written_conf)} {done}"

    def uses(self) -> Iterator[Use]:
        yield Use("dag", "upstream", self.dag)
        yield Use("airflow", "airflow", self.airflow)

    def errors(self, timeline: Timeline) -> Iterator[tuple[str, str]]:
        yield from super().errors(timeline)
        if timeline.grain is Grain.KEY:
            yield "type", "Runs are matched by date, and a key has none. Have that DAG send an event."


def _conf_text(conf: Mapping[str, Any]) -> str:
    return f" with {join_names([f'{name} = {value}' for name, value in conf.items()])}" if conf else ""


_STATE_WORDS = {"empty": "success with no task", "none": "not started", "absent": "no such task"}
_NO_GROUP = (
    "Check its id. Before Airflow 3.2, a group with prefix_group_id=False cannot be found, so name its tasks"
)


class DagSchema(ConditionSchema):
    builds = Dag
    form = ConditionForm("Another DAG", ("name", "dag", "task"))

    type = type_field("dag", "the number of the partition's upstream runs in the given states")
    dag = fields.airflow_id("The upstream DAG.", required=True, form=FormHints("DAG", picker="upstream-dags"))
    task = fields.airflow_id("Look at this task's state, whatever its run's.")
    task_group = fields.airflow_id("Look at all the tasks of this group, whatever their run's state.")
    states = fields.Many(
        "The states that count. Default `[success]`.", fields.choice("A state.", TASK_STATES), least=1, most=8
    )
    fail_on = fail_on_field(ENDED_STATES)
    airflow = fields.text("Which Airflow. Default `default`.", form=FormHints(picker="airflows"))
    match = fields.choice(
        "`ds` (default): a run belongs to the date that its `{{ ds }}` shows. "
        "`local`: to its logical date in the rule's zone.",
        ("ds", "local"),
    )
    conf = fields.Parsed(
        "Count only the runs whose conf has these values or templates.",
        parse_conf,
        {"type": "object"},
        form=FormHints(example="tenant: acme"),
    )

    @validates_schema
    def _check_states(self, data: dict[str, Any], **_: Any) -> None:
        if "task" in data and "task_group" in data:
            raise ValidationError("Give a task or a task_group, but not both.", "task_group")
        for name in ("states", "fail_on"):
            if not data.keys() & {"task", "task_group"} and set(data.get(name, ())) - set(RUN_STATES):
                raise ValidationError(f"A run is one of {', '.join(RUN_STATES)}. Or name a task.", name)
        check_fail_on(data, Dag.states)
