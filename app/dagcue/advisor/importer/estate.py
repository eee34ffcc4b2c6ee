"""The DAGs being imported, with what starts each: a schedule, another DAG's trigger, or assets."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.links.assets import AssetRule, Needs, asset_rule, find_needs, is_asset_schedule
from dagcue.advisor.importer.links.triggers import Link, read_link
from dagcue.advisor.importer.roles import is_trigger
from dagcue.advisor.importer.schedules.layout import Layout, find_layouts
from dagcue.advisor.importer.schedules.timing import (
    Installation,
    Timing,
    VersionNeeded,
    given_schedule,
    timing_of,
    zone_of,
)
from dagcue.advisor.importer.translation import DagContext, Difference
from dagcue.advisor.importer.values import Dag, Task, Untranslatable, flatten
from dagcue.advisor.importer.variables import Variables
from dagcue.advisor.lint.module import Module


@dataclass(eq=False)
class Entry:
    """A DAG, and what starts it. At most one of `timing`, `links`, `assets` and `problem` is set."""

    name: str
    module: Module
    dag: Dag
    dag_folder: Path
    airflow: Installation
    timing: Timing | None = None
    links: list[Link] = field(default_factory=list)
    assets: AssetRule | None = None
    # Why its schedule gives no rule.
    problem: Untranslatable | VersionNeeded | None = None
    # What was assumed in reading its schedule.
    assumptions: list[Difference] = field(default_factory=list)

    @property
    def runs_on_assets(self) -> bool:
        return is_asset_schedule(given_schedule(self.dag))


@dataclass
class Estate:
    """All the DAGs of one import, by id."""

    now: datetime
    variables: Variables
    entries: dict[str, Entry] = field(default_factory=dict)
    # The triggers that cannot become a rule, with why.
    unlinked: dict[Task, Untranslatable] = field(default_factory=dict)
    # The timing of each DAG whose logical dates are known.
    timings: dict[str, Timing] = field(default_factory=dict)
    # The same, and a rough one for each DAG that runs soon after one of those.
    _rough_timings: dict[str, Timing] = field(default_factory=dict)

    def add(self, entry: Entry) -> None:
        """Adds a DAG and reads its schedule. Raises `Untranslatable` if its id is taken."""
        if (first := self.entries.setdefault(entry.name, entry)) is not entry:
            raise Untranslatable(f"{first.dag.file}:{first.dag.line} has a DAG of the same id")
        if entry.runs_on_assets:
            return
        try:
            entry.timing = timing_of(
                entry.dag, entry.airflow, lambda *fields: entry.assumptions.append(Difference(*fields))
            )
        except (Untranslatable, VersionNeeded) as problem:
            entry.problem = problem
        if entry.timing:
            self.timings[entry.name] = self._rough_timings[entry.name] = entry.timing

    def context(self, entry: Entry, layout: Layout) -> DagContext:
        try:
            dag_zone = zone_of(entry.dag, entry.airflow, lambda *_: None)
        except Untranslatable:
            dag_zone = None
        default_zone = entry.airflow.zone or UTC
        return DagContext(
            entry.dag, layout, entry.dag_folder, self.timings, dag_zone, default_zone, self.variables
        )

    def triggers(self) -> Iterator[tuple[Entry, Task]]:
        """Yields each trigger, with the DAG that it is in."""
        return (
            (entry, task) for entry in self.entries.values() for task in entry.dag.tasks if is_trigger(task)
        )

    def watched(self) -> set[Task]:
        """Returns the tasks that an `ExternalTaskSensor` or `ExternalTaskMarker` refers to."""
        tasks = [task for entry in self.entries.values() for task in entry.dag.tasks]
        named = {
            (dag, name)
            for task in tasks
            if isinstance(dag := task.get("external_dag_id"), str)
            for name in flatten([task.get("external_task_id"), task.get("external_task_ids")])
            if isinstance(name, str)
        }
        return {
            task
            for name, entry in self.entries.items()
            for task in entry.dag.tasks
            if (name, task.id) in named
        }

    def follow_links(self) -> None:
        """Works out what starts each DAG that has no schedule, taking upstream DAGs first."""
        triggers, needs = self._triggers_by_target(), self._needs_by_dag()
        sources = {name: [source.name for source, _ in each] for name, each in triggers.items()}
        for name in _upstream_first(sources | {name: each.dags for name, each in needs.items()}):
            if name in needs:
                self._link_assets(self.entries[name], needs[name])
            elif name in triggers:
                self._link_triggers(self.entries[name], triggers[name])

    def _triggers_by_target(self) -> dict[str, list[tuple[Entry, Task]]]:
        """Returns the triggers of each DAG that has no schedule, and records why the others stay."""
        found: dict[str, list[tuple[Entry, Task]]] = {}
        for source, trigger in self.triggers():
            name = trigger.get("trigger_dag_id")
            if not isinstance(name, str) or "{{" in name:
                why = Untranslatable("the DAG that it starts is known only in a run", Cause.UNKNOWN_VALUE)
            elif not (target := self.entries.get(name)):
                why = Untranslatable(f"{name} is not among these files", Cause.NOT_READ)
            elif target.timing or target.problem or target.runs_on_assets:
                why = Untranslatable(f"{name} also has a schedule of its own", Cause.SCHEDULE)
            else:
                found.setdefault(name, []).append((source, trigger))
                continue
            self.unlinked[trigger] = why
        return found

    def _needs_by_dag(self) -> dict[str, Needs]:
        dags = {name: entry.dag for name, entry in self.entries.items()}
        found = {}
        for entry in (each for each in self.entries.values() if each.runs_on_assets):
            try:
                found[entry.name] = find_needs(given_schedule(entry.dag), dags)
            except Untranslatable as problem:
                entry.problem = problem
        return found

    def _link_assets(self, entry: Entry, needs: Needs) -> None:
        try:
            entry.assets = asset_rule(needs, self._rough_timings, self.now)
        except Untranslatable as problem:
            entry.problem = problem
        if entry.assets and entry.assets.timing:
            self._rough_timings[entry.name] = entry.assets.timing

    def _link_triggers(self, entry: Entry, triggers: list[tuple[Entry, Task]]) -> None:
        for source, trigger in triggers:
            try:
                entry.links.append(self._read_link(source, trigger))
            except Untranslatable as why:
                self.unlinked[trigger] = why
        if len(triggers) > 1:
            entry.links = [
                replace(each, why_tasks_stay="several triggers start the DAG") for each in entry.links
            ]
        elif entry.links:
            [link] = entry.links
            is_undated = link.logical_date == "none"
            self._rough_timings[entry.name] = (
                replace(link.timing, intervals=False) if is_undated else link.timing
            )
            if link.is_dated and link.source in self.timings:
                self.timings[entry.name] = link.timing

    def _read_link(self, source: Entry, trigger: Task) -> Link:
        why = Untranslatable(f"it is not known when {source.name} runs, or for which dates", Cause.SCHEDULE)
        if not (timing := self._rough_timings.get(source.name)):
            raise why
        context = self.context(source, next(find_layouts(timing, self.now)))
        link = read_link(trigger, context, timing, source.airflow.version)
        # A rough timing is good only for telling one day's run from the next.
        if source.name not in self.timings and (not link.timing.at_midnight or link.conf_templates):
            raise why
        return link


def _upstream_first(sources: dict[str, list[str]]) -> list[str]:
    """Returns the DAGs, each after those that start it. Those in or after a circle come last."""
    sorter, ordered = TopologicalSorter(sources), list[str]()
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        ordered += ready
        sorter.done(*ready)
    return list(dict.fromkeys([*ordered, *sources]))
