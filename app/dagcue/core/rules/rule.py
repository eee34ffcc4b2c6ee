"""A parsed rule and its parts, with the facts that are derived from them. docs/rules.md has the fields."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any

from dagcue.core.access import DEFAULT, Catalog, Use
from dagcue.core.conditions.approval import Approval
from dagcue.core.conditions.base import Condition, Formula
from dagcue.core.expressions.evaluate import Expression
from dagcue.core.expressions.template import Template
from dagcue.core.notify import Notify
from dagcue.core.numbers import Number
from dagcue.core.rules.deadline import Deadline
from dagcue.core.rules.for_each import ForEach
from dagcue.core.time.partition import Grain
from dagcue.core.time.timeline import Timeline
from dagcue.core.time.window import Window

_LONG_GRAINS = (Grain.WEEK, Grain.MONTH, Grain.QUARTER, Grain.YEAR, Grain.PERIOD)


@dataclass(frozen=True)
class Param:
    value: Any
    min: Number | None = None
    max: Number | None = None
    label: str | None = None


@dataclass(frozen=True)
class Wait:
    every: timedelta = timedelta(minutes=1)
    timeout: timedelta | None = None
    on_timeout: str = "expire"


@dataclass(frozen=True)
class Corrections:
    action: str = "alert"
    window: timedelta = timedelta(days=3)


@dataclass(frozen=True)
class Branch:
    when: Expression
    dag: str | None = None
    conf: Template | None = None


@dataclass(frozen=True)
class Launch:
    dag: str
    airflow: str = DEFAULT
    conf: Template | None = None
    branches: tuple[Branch, ...] = ()
    logical_date: str | None = None
    partition_key: Template | None = None
    retries: int = 0
    retry_delay: timedelta = timedelta(minutes=5)
    max_running: int | None = None
    when_busy: str = "queue"
    order: str = "any"
    not_while: tuple[str, ...] = ()
    pool: str | None = None
    priority: int = 0
    window: Window | None = None

    def dags(self) -> dict[str, str]:
        """Returns every DAG that it may launch, by field path."""
        return {"launch.dag": self.dag} | {
            f"launch.branches.{index}.dag": branch.dag
            for index, branch in enumerate(self.branches)
            if branch.dag
        }

    def formulas(self) -> dict[str, Formula]:
        """Returns its expressions and templates, by field path."""
        found: dict[str, Formula | None] = {
            "launch.conf": self.conf,
            "launch.partition_key": self.partition_key,
        }
        for index, branch in enumerate(self.branches):
            found[f"launch.branches.{index}.when"] = branch.when
            found[f"launch.branches.{index}.conf"] = branch.conf
        return {path: formula for path, formula in found.items() if formula}

    def uses(self) -> list[Use]:
        """Returns the DAGs and the Airflow that it needs a grant for."""
        return [
            *(Use(path, "dag", dag) for path, dag in self.dags().items()),
            Use("launch.airflow", "airflow", self.airflow),
            *(Use(f"launch.not_while.{n}", "upstream", dag) for n, dag in enumerate(self.not_while)),
        ]


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    team: str
    timeline: Timeline
    # A gate has none.
    launch: Launch | None = None
    description: str = ""
    # Names and values are in lower case.
    labels: Mapping[str, str] = field(default_factory=dict)
    shadow: bool = False
    params: Mapping[str, Param] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()
    wait: Wait = Wait()
    corrections: Corrections = Corrections()
    notify: tuple[Notify, ...] = ()
    deadlines: tuple[Deadline, ...] = ()
    for_each: ForEach | None = None

    @property
    def is_gate(self) -> bool:
        """Whether it launches nothing, and succeeds as soon as its conditions hold."""
        return self.launch is None

    @property
    def planned_launch(self) -> Launch:
        """The `launch` of a rule that the caller knows to have one, such as one that planned a run."""
        assert self.launch is not None, f"{self.name} is a gate"
        return self.launch

    @property
    def airflow(self) -> str | None:
        """The name of the Airflow that it launches on."""
        return self.launch.airflow if self.launch else None

    @property
    def window(self) -> Window | None:
        return self.launch.window if self.launch else None

    @property
    def retries(self) -> int:
        return self.launch.retries if self.launch else 0

    @property
    def is_sequential(self) -> bool:
        return self.launch is not None and self.launch.order == "sequential"

    @property
    def keys(self) -> tuple[str, ...]:
        """The keys of its members. A rule without `for_each` has none."""
        return self.for_each.keys if self.for_each else ()

    @property
    def lists_members(self) -> bool:
        """Whether a partition opens by fixing a list of members."""
        return self.for_each is not None and self.for_each.is_listed

    @cached_property
    def member_fields(self) -> frozenset[str]:
        """The names of the member's fields that its conditions and its launch read."""
        read = {path[1] for path in self.paths if path[0] == "member" and len(path) > 1}
        return frozenset(read.union(*(each.member_fields() for each in self.named.values())))

    @cached_property
    def blocking(self) -> frozenset[str]:
        """The names of the conditions that keep a decision waiting for as long as they are unmet."""
        return frozenset(each.name for each in self.conditions if not each.optional and not each.is_guard)

    @cached_property
    def conditions_by_path(self) -> Mapping[str, Condition]:
        """Every condition by its field path. A group comes after its members."""
        return dict(_walk(self.conditions, "conditions"))

    @cached_property
    def named(self) -> Mapping[str, Condition]:
        """Every condition by its name, including the members of groups."""
        return {condition.name: condition for condition in self.conditions_by_path.values()}

    @cached_property
    def approvals(self) -> tuple[Approval, ...]:
        return tuple(each for each in self.named.values() if isinstance(each, Approval))

    @cached_property
    def timeout(self) -> timedelta:
        """`wait.timeout`, or its default, which is longer for long partitions and for approvals."""
        slow = self.timeline.grain in _LONG_GRAINS or self.approvals
        return self.wait.timeout or timedelta(days=7 if slow else 1)

    @property
    def logical_date(self) -> str:
        """`launch.logical_date`, or its default for the rule's grain."""
        defaults = {Grain.KEY: "none", Grain.HOUR: "start", Grain.TICK: "start"}
        chosen = self.launch.logical_date if self.launch else None
        return chosen or defaults.get(self.timeline.grain, "date")

    @cached_property
    def dags(self) -> Mapping[str, str]:
        """Every DAG that it may launch, by field path."""
        return self.launch.dags() if self.launch else {}

    @cached_property
    def targets(self) -> tuple[tuple[str, str], ...]:
        """The Airflow and the id of each DAG that it may launch."""
        return tuple((self.planned_launch.airflow, dag) for dag in dict.fromkeys(self.dags.values()))

    def launch_formulas(self) -> dict[str, Formula]:
        """Returns the expressions and templates under `launch`, by field path."""
        return self.launch.formulas() if self.launch else {}

    @cached_property
    def paths(self) -> frozenset[tuple[str, ...]]:
        """The names that the rule's expressions about a decision read, such as `("rows", "value")`."""
        formulas = [each for condition in self.named.values() for each in condition.formulas().values()]
        every = [*filter(None, formulas), *self.launch_formulas().values()]
        return frozenset(path for formula in every for path in formula.paths)

    @cached_property
    def wanted(self) -> Mapping[str, frozenset[str]]:
        """The extras of each condition that some expression reads. Only those are fetched and kept."""
        reads = {path[:2] for path in self.paths}
        wanted = {}
        for name, condition in self.named.items():
            as_a_whole = (name,) in reads and not condition.extras_only_by_name
            wanted[name] = frozenset(each for each in condition.extras if as_a_whole or (name, each) in reads)
        return wanted

    @cached_property
    def inputs(self) -> Mapping[str, tuple[Condition, ...]]:
        """For each condition, the other conditions that its expressions read."""
        return {name: self._inputs(condition) for name, condition in self.named.items()}

    def _inputs(self, condition: Condition) -> tuple[Condition, ...]:
        read = {path[0] for formula in condition.formulas().values() if formula for path in formula.paths}
        return tuple(each for name, each in self.named.items() if name in read and each is not condition)

    @cached_property
    def polled(self) -> frozenset[str]:
        """The names of the conditions that need a source read, directly or through another condition."""
        names: set[str] = set()
        for name, condition in self.named.items():
            if condition.polled or any(each.name in names for each in self.inputs[name] + condition.members):
                names.add(name)
        return frozenset(names)

    @cached_property
    def uses(self) -> tuple[Use, ...]:
        """Everything that the rule refers to and that its team may need a grant for."""
        own = self.launch.uses() if self.launch else []
        if self.for_each and self.for_each.source:
            own.append(Use("for_each.source", "source", self.for_each.source, ("sql",)))
        for path, condition in self.conditions_by_path.items():
            own += [replace(use, field=f"{path}.{use.field}") for use in condition.uses()]
        return tuple(own)

    def grant_errors(self, catalog: Catalog, team: str) -> Iterator[tuple[str, str]]:
        """Yields the field and message for each thing that the rule uses and the team is not granted."""
        for use in self.uses:
            if error := catalog.grant_error(team, use):
                yield use.field, error


def _walk(conditions: Iterable[Condition], path: str) -> Iterator[tuple[str, Condition]]:
    for index, condition in enumerate(conditions):
        yield from _walk(condition.members, f"{path}.{index}.of")
        yield f"{path}.{index}", condition
