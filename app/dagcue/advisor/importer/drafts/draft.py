"""Drafts the rule for one DAG under one partition layout, with the findings about that draft."""

import keyword
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer.drafts import waits
from dagcue.advisor.importer.schedules.timing import Timing
from dagcue.advisor.importer.sensors import TRANSLATORS
from dagcue.advisor.importer.translation import DagContext, Difference, Source, Translation
from dagcue.advisor.importer.values import INCOMPLETE, Dag, Task, Untranslatable
from dagcue.advisor.lint.module import location
from dagcue.core.conditions.base import SCOPE
from dagcue.core.documents.read import check_storable
from dagcue.core.errors import Invalid
from dagcue.core.expressions.evaluate import RESERVED
from dagcue.core.rules.schema import parse_rule, writable
from dagcue.core.rules.validation import raise_if_any, rule_errors
from dagcue.core.text import join_names
from dagcue.core.time.cron_ticks import Firings
from dagcue.core.time.duration import format_duration
from dagcue.core.time.instant import format_instant

_SECOND = timedelta(seconds=1)
_READS_INTERVAL = re.compile(r"data_interval_(start|end)|next_ds|next_execution_date")
_FIX_BY_HAND = "It goes on working there. To move it, write its condition by hand: see docs/migrating.md."
_FIX_BY_SPLITTING = "It goes on working there. To move it, split the DAG in two: see docs/migrating.md."


def dag_finding(
    dag: Dag, code: str, severity: Severity, message: str, fix: str, task: Task | None = None
) -> Finding:
    """Returns a finding located at the DAG or at one of its tasks, with the DAG's id before the message."""
    name = dag.args.get("dag_id")
    named = {"dag": name} if isinstance(name, str) else {}
    file = task.file if task and task.file else dag.file
    details = location(file, (task or dag).line) | named | ({"task": task.id} if task else {})
    return Finding(code, severity, ": ".join([*named.values(), message]), fix, details)


def difference_finding(dag: Dag, difference: Difference, task: Task | None = None) -> Finding:
    severity = Severity.WARNING if difference.is_warning else Severity.ADVICE
    message = f"{task.id}: {difference.message}" if task else difference.message
    return dag_finding(dag, "differs", severity, message, difference.fix, task)


@dataclass
class Draft:
    """A rule being drafted. `text` is the source of the DAG's file, and `moved` the sensors it replaces."""

    context: DagContext
    timing: Timing
    text: str
    now: datetime
    document: dict[str, Any] = field(default_factory=dict)
    moved: list[Task] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # Each sensor that was moved, with its conditions.
    _conditions: dict[Task, list[dict[str, Any]]] = field(default_factory=dict)

    @property
    def dag(self) -> Dag:
        return self.context.dag

    @property
    def warnings(self) -> int:
        return sum(finding.severity.fails for finding in self.findings)

    def build(self, head: dict[str, Any]) -> "Draft":
        """Builds the rule's document, moving as many sensors as it can into conditions.

        `head` has the rule's name, team and other opening fields. Raises `Untranslatable` if no valid rule
        can be drafted, even with only the schedule.
        """
        base = head | self._time_fields()
        self._validate(base | {"launch": self._launch_field()})
        for sensor in (task for task in waits.topological_order(self.dag) if task.is_sensor):
            try:
                self._move_sensor(sensor, base)
            except Untranslatable as cause:
                message = f"The sensor {sensor.id} stays in the DAG, because {cause}."
                fix = _FIX_BY_SPLITTING if isinstance(cause, waits.WaitsMidDag) else _FIX_BY_HAND
                self.findings.append(
                    dag_finding(self.dag, "not_translated", Severity.WARNING, message, fix, sensor)
                )
        wait_fields = (
            {"conditions": self._named_conditions(), "wait": self._wait_field()} if self.moved else {}
        )
        self.document = base | wait_fields | {"launch": self._launch_field()}
        self._validate(self.document)
        self._report_dag_differences()
        return self

    def _time_fields(self) -> dict[str, Any]:
        """Returns the rule's `timezone`, `schedule` and `partition` fields."""
        timing, layout = self.timing, self.context.layout
        schedule = dict(layout.schedule)
        firings = Firings(timing.cron, timing.zone)
        # Airflow's start and end dates bound the logical date. A rule's bound the tick, which with data
        # intervals is one tick later.
        if timing.start and (first := next(firings.after(timing.start - _SECOND), None)):
            if timing.intervals:
                first = next(firings.after(first.at), first)
            if first.at > self.now:
                schedule["start"] = format_instant(first.at)
        if timing.end and (beyond := next(firings.after(timing.end), None)):
            schedule["end"] = format_instant(beyond.at if timing.intervals else timing.end.astimezone(UTC))
        if timing.catchup:
            schedule |= {"catch_up": "all", "catch_up_window": "365d"}
        else:
            schedule["catch_up"] = "latest"
        return {"timezone": str(timing.zone), "schedule": schedule, "partition": dict(layout.partition)}

    def _launch_field(self) -> dict[str, Any]:
        launch = {
            "dag": self.dag.args["dag_id"],
            "logical_date": "previous_tick" if self.timing.intervals else "tick",
        }
        max_runs = self.dag.args.get("max_active_runs")
        if type(max_runs) is int and 0 < max_runs <= 100_000:
            launch["max_running"] = max_runs
        task_args = [self.dag.default_args, *(task.args for task in self.dag.tasks)]
        if any(
            each.get(name) is True
            for each in task_args
            for name in ("depends_on_past", "wait_for_downstream")
        ):
            launch["order"] = "sequential"
        return launch

    def _move_sensor(self, sensor: Task, base: dict[str, Any]) -> None:
        """Adds the sensor's conditions to the draft, or raises `Untranslatable` and leaves it unchanged."""
        waits.require_movable(sensor, self.moved, self.dag)
        requirement = waits.requirement_of(sensor)
        if any(
            (waits.requirement_of(other) == "waived") != (requirement == "waived") for other in self.moved
        ):
            raise Untranslatable(
                "a rule has one on_timeout, and this sensor and an earlier one need different ones"
            )
        result = self._translate(sensor)
        if requirement == "any":
            self._require_set_movable(sensor)
        self._conditions[sensor] = result.conditions
        try:
            self._validate(base | {"conditions": self._named_conditions(), "launch": self._launch_field()})
        except Untranslatable:
            del self._conditions[sensor]
            raise
        self.moved.append(sensor)
        self.sources += result.sources
        self.findings += [
            difference_finding(self.dag, each, sensor)
            for each in (*result.differences, *self._sensor_differences(sensor))
        ]

    def _require_set_movable(self, sensor: Task) -> None:
        """Raises `Untranslatable` unless the other sensors joined to this one by `one_success` can move.

        Any one of them is enough to start the work, so they must all move or all stay.
        """
        follower = next(iter(sensor.downstream))
        for other in follower.upstream - {sensor, *self.moved}:
            try:
                waits.require_movable(other, self.moved, self.dag)
                self._translate(other)
            except Untranslatable:
                raise Untranslatable(f"one_success joins it to {other.id}, which cannot be moved") from None

    def _translate(self, sensor: Task) -> Translation:
        if sensor.why_custom:
            raise Untranslatable(sensor.why_custom)
        if translate := TRANSLATORS.get(sensor.kind.removesuffix("Async")):
            return translate(sensor, self.context)
        kind = "@task.sensor" if sensor.kind == "DecoratedSensor" else sensor.kind
        raise Untranslatable(f"there is no translation for {kind}")

    def _sensor_differences(self, sensor: Task) -> list[Difference]:
        """Returns the changes in behaviour that come from moving this sensor, whatever its kind."""
        found = []
        if waits.requirement_of(sensor) != "any" and (early := waits.not_waiting_for(sensor, self.dag)):
            message = f"The rule holds the whole run, so {join_names(early)} will now wait for this too."
            found.append(Difference(True, message, "If they must not wait, split the DAG in two."))
        if sensor.get("soft_fail") is True and waits.requirement_of(sensor) != "waived":
            message = "With soft_fail, a timeout skipped the tasks. Now the decision expires, with no run."
            found.append(
                Difference(
                    False, message, "To get no alert for that, leave expired out of the kinds to notify."
                )
            )
        if any(sensor.get(name) is not None for name in ("on_failure_callback", "sla")):
            message = "Its on_failure_callback or sla will not fire for a wait that happens before the run."
            found.append(Difference(False, message, "Give the rule notify, or a deadline."))
        return found

    def _named_conditions(self) -> list[dict[str, Any]]:
        """Returns the rule's `conditions`, with unique names.

        Sensors joined by `one_success` form a group.
        """
        taken = {*SCOPE, *RESERVED, "value", "body"}
        result: list[dict[str, Any]] = []
        groups: dict[Task, list[dict[str, Any]]] = {}
        for sensor, conditions in self._conditions.items():
            named = [{"name": _unique_name(sensor.id, taken)} | condition for condition in conditions]
            if waits.requirement_of(sensor) != "any":
                result += named
                continue
            if (follower := next(iter(sensor.downstream))) not in groups:
                name = _unique_name(f"before_{follower.id}", taken)
                result.append({"name": name, "type": "group", "of": groups.setdefault(follower, [])})
            if len(named) > 1:
                named = [
                    {
                        "name": _unique_name(sensor.id, taken),
                        "type": "group",
                        "at_least": len(named),
                        "of": named,
                    }
                ]
            groups[follower] += named
        return result

    def _wait_field(self) -> dict[str, Any]:
        """Returns the rule's `wait` field, and adds findings for assumed values and lengthened timeouts."""
        settings = waits.wait_settings(self.moved)
        if settings.assumed:
            assumed = join_names(settings.assumed)
            message = f"Only running the file would give the {assumed}. Airflow's default is used."
            self.findings.append(
                difference_finding(self.dag, Difference(True, message, "Set wait.every and wait.timeout."))
            )
        if settings.lengthened:
            message = (
                f"A rule has one timeout, so it waits {format_duration(settings.timeout)} "
                f"for {join_names(settings.lengthened)} too, which gave up sooner."
            )
            fix = "To hear of it sooner, shorten wait.timeout or add a deadline."
            self.findings.append(difference_finding(self.dag, Difference(False, message, fix)))
        wait = {"every": format_duration(settings.every), "timeout": format_duration(settings.timeout)}
        return wait | ({"on_timeout": "launch"} if waits.requirement_of(self.moved[0]) == "waived" else {})

    def _report_dag_differences(self) -> None:
        """Adds findings for the differences that concern the whole DAG and not one sensor."""
        found = []
        if not self.context.layout.keeps_interval:
            span = (
                "ran from the previous tick to the tick"
                if self.timing.intervals
                else "began and ended at the tick"
            )
            message = f"Its data interval {span}. It will be the partition's span."
            fix = "Check whatever reads data_interval_start or data_interval_end, SQL files included."
            found.append(Difference(self._tasks_read_interval(), message, fix))
        if INCOMPLETE in self.dag.default_args:
            message = "Its default_args come from elsewhere, so the draft does not reflect them."
            found.append(
                Difference(True, message, "Look there for end_date, timeout, soft_fail and depends_on_past.")
            )
        if self.timing.end and self.timing.end < self.now:
            found.append(
                Difference(False, "Its end_date has passed, so the rule will not fire.", "Drop schedule.end.")
            )
        self.findings += [difference_finding(self.dag, each) for each in found]

    def _tasks_read_interval(self) -> bool:
        """Returns whether the file mentions the data interval anywhere but in the sensors being moved."""
        moved_text = " ".join(
            arg for sensor in self.moved for arg in sensor.args.values() if isinstance(arg, str)
        )
        return len(_READS_INTERVAL.findall(self.text)) > len(_READS_INTERVAL.findall(moved_text))

    def _validate(self, document: dict[str, Any]) -> None:
        """Raises `Untranslatable` with the first error if the document is not a valid rule."""
        try:
            raise_if_any(rule_errors(parse_rule(writable(check_storable(document))), self.now))
        except Invalid as error:
            field, [message, *_] = next(iter(error.errors.items()))
            raise Untranslatable(
                f"a rule would refuse its {field.rpartition('.')[2]}: {message.rstrip('.')}"
            ) from None


def _unique_name(text: str, taken: set[str]) -> str:
    """Returns a valid condition name made from the text and not yet in `taken`, and adds it to `taken`."""
    stem = re.sub(r"\W+", "_", text).strip("_")[:55]
    if not stem.isidentifier() or keyword.iskeyword(stem):
        stem = f"wait_{stem}" if f"wait_{stem}".isidentifier() else "wait"
    candidates = (f"{stem}_{n}" if n > 1 else stem for n in count(1))
    name = next(each for each in candidates if each.lower() not in taken)
    taken.add(name.lower())
    return name
