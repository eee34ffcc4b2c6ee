"""Drafts the launching rule and the gates for one DAG under one partition layout."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from dagcue.advisor.findings import Finding
from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.drafts import differences, timeouts, waits
from dagcue.advisor.importer.drafts.conditions import ConditionNames, conditions_of
from dagcue.advisor.importer.drafts.documents import Heads, launch_field, require_valid, time_fields
from dagcue.advisor.importer.drafts.findings import difference_finding
from dagcue.advisor.importer.drafts.gates import Gate, draft_gate
from dagcue.advisor.importer.links.triggers import Link
from dagcue.advisor.importer.roles import is_guard
from dagcue.advisor.importer.schedules.timing import Timing
from dagcue.advisor.importer.sensors import translate
from dagcue.advisor.importer.translation import DagContext, Difference, Source, Translation, non_empty
from dagcue.advisor.importer.values import Dag, Task, Untranslatable, require_own_id


@dataclass
class Draft:
    """The rules being drafted for a DAG. `text` is the source of its file."""

    context: DagContext
    timing: Timing
    text: str
    heads: Heads
    now: datetime
    # The trigger that starts the DAG, if it has no schedule of its own.
    link: Link | None = None
    document: dict[str, Any] = field(default_factory=dict)
    # The sensors and checks that the launching rule replaces, each after those that it waits for.
    moved: dict[Task, Translation] = field(default_factory=dict)
    gates: list[Gate] = field(default_factory=list)
    left: dict[Task, Untranslatable] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # The launching rule's fields, apart from those that depend on the tasks that it replaces.
    _base: dict[str, Any] = field(default_factory=dict)
    _is_interval_read: bool = False

    @property
    def dag(self) -> Dag:
        return self.context.dag

    @property
    def warnings(self) -> int:
        return len(self.left) + sum(finding.severity.fails for finding in self.findings)

    @property
    def rank(self) -> tuple[int, ...]:
        """A key by which the best of a DAG's drafts sorts first."""
        # A shorter interval that no task is seen to read matters less than any other warning.
        is_unread = self.context.layout.shrinks_interval and not self._is_interval_read
        return len(self.left), len(self.gates), self.warnings - is_unread, self.warnings

    def build(self, head: dict[str, Any]) -> "Draft":
        """Builds the rules, replacing as many sensors and checks as it can.

        Raises `Untranslatable` if no valid rule can be drafted, even with none of them.
        """
        self._base = head | time_fields(self.timing, self.context.layout, self.now)
        require_valid(self._document({}), self.now)
        for task in (each for each in waits.topological_order(self.dag) if each.is_sensor or is_guard(each)):
            try:
                self._place(task)
            except Untranslatable as why:
                self.left[task] = why
        self.document = require_valid(self._document(self.moved), self.now)
        self._report_differences()
        return self

    def _document(self, moved: dict[Task, Translation]) -> dict[str, Any]:
        """Returns the launching rule as it would be with these tasks moved into it."""
        layout, names, link = self.context.layout, ConditionNames(), self.link
        replaced = conditions_of(moved, names)
        conditions = [names.named(link.trigger.id, link.condition(layout)), *replaced] if link else replaced
        fields = non_empty(conditions=conditions, wait=self._wait_field(moved))
        if not link:
            logical_date = "previous_tick" if self.timing.intervals else "tick"
            return self._base | fields | {"launch": launch_field(self.dag, logical_date)}
        launch = launch_field(self.dag, link.logical_date) | non_empty(conf=link.conf(layout))
        return self._base | fields | non_empty(corrections=link.corrections, launch=launch)

    def _wait_field(self, moved: dict[Task, Translation]) -> dict[str, Any]:
        # A decision that opens at the tick of the trigger's DAG must first outlast whatever that waits for.
        lead = timeouts.DEFAULT_TIMEOUT if self.link and self.context.layout.schedule else timedelta()
        if not (sensors := _sensors(moved)):
            return timeouts.wait_field(timeouts.DEFAULT_EVERY, lead) if lead else {}
        settings = timeouts.wait_settings(sensors)
        wait = timeouts.wait_field(settings.every, lead + settings.timeout)
        return wait | ({"on_timeout": "launch"} if waits.requirement_of(sensors[0]) == "waived" else {})

    def _place(self, task: Task) -> None:
        """Moves the task to the launching rule, or else gives it a gate, or else raises `Untranslatable`."""
        if self.link and self.link.why_tasks_stay:
            raise Untranslatable(self.link.why_tasks_stay, Cause.SCHEDULE)
        translation = translate(task, self.context)
        require_own_id(task)
        waits.require_only_waits(task, self.dag, self.text)
        try:
            self._require_movable(task, translation)
            require_valid(self._document(self.moved | {task: translation}), self.now)
        except Untranslatable:
            if not task.is_sensor:
                raise
            self._add_gate(task, translation)
        else:
            self.moved[task] = translation
        self.sources += translation.sources

    def _require_movable(self, task: Task, translation: Translation) -> None:
        waits.require_movable(task, translation, list(self.moved), self.dag)
        requirement = waits.requirement_of(task)
        if self.link and requirement == "waived":
            raise Untranslatable("a rule that launches at its timeout would not wait for the trigger")
        if self.link and any(each["type"] == "dag" for each in translation.conditions):
            raise Untranslatable("its upstream would open or rerun a decision, which only the trigger may do")
        if requirement == "any":
            # Any one of the set is enough to start the work, so they must all move or none.
            for other in next(iter(task.downstream)).upstream - self.moved.keys():
                waits.require_movable(other, translate(other, self.context), list(self.moved), self.dag)

    def _add_gate(self, sensor: Task, translation: Translation) -> None:
        head = self.heads.of_gate(self.dag.args["dag_id"], sensor)
        base = head | time_fields(self.timing, self.context.layout, self.now)
        self.gates.append(draft_gate(sensor, translation, base, self.context, self.now))
        settings = timeouts.wait_settings([sensor])
        self._report(differences.of_translation(sensor, translation, self.gates[-1].timeout), sensor)
        self._report(differences.of_wait(settings), sensor)

    def _report_differences(self) -> None:
        sensors = _sensors(self.moved)
        settings = timeouts.wait_settings(sensors) if sensors else None
        for task, translation in self.moved.items():
            timeout = settings.timeout if settings else timeouts.DEFAULT_TIMEOUT
            self._report(differences.of_translation(task, translation, timeout), task)
            self._report(differences.of_moving(task), task)
        if settings:
            self._report(differences.of_wait(settings))
            self._report(differences.of_run_timeout(self.dag, settings.timeout))
        if self.moved:
            self._report(differences.of_unseen_tasks(self.dag))
        replaced = {*self.moved, *(gate.sensor for gate in self.gates)}
        self._is_interval_read = differences.reads_interval(self.dag, self.text, replaced)
        self._report(differences.of_interval(self.context.layout, self._is_interval_read))
        self._report(differences.of_dag(self.dag))
        if self.timing.end and self.timing.end < self.now:
            message = "Its end_date has passed, so the rule will not fire."
            self._report([Difference(False, message, "Drop schedule.end.")])

    def _report(self, found: Iterable[Difference], task: Task | None = None) -> None:
        self.findings += [difference_finding(self.dag, each, task) for each in found]


def _sensors(tasks: Iterable[Task]) -> list[Task]:
    return [task for task in tasks if task.is_sensor]
