"""One DAG's rule, under one layout of its partitions, with all that must be said about it."""

import keyword
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer import gates
from dagcue.advisor.importer.sensors import TRANSLATORS
from dagcue.advisor.importer.timing import Timing
from dagcue.advisor.importer.translation import Difference, Setting, Source, Translation
from dagcue.advisor.importer.values import MORE, Dag, Task, Untranslatable
from dagcue.advisor.lint.module import place
from dagcue.core.conditions.base import SCOPE
from dagcue.core.documents.read import storable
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
_BY_HAND = "It goes on working there. To move it, write its condition by hand: see docs/migrating.md."
_SPLIT = "It goes on working there. To move it, split the DAG in two: see docs/migrating.md."


def about(
    dag: Dag, code: str, severity: Severity, message: str, fix: str, task: Task | None = None
) -> Finding:
    name = dag.args.get("dag_id")
    named = {"dag": name} if isinstance(name, str) else {}
    details = place(dag.file, (task or dag).line) | named | ({"task": task.id} if task else {})
    return Finding(code, severity, ": ".join([*named.values(), message]), fix, details)


def differs(dag: Dag, difference: Difference, task: Task | None = None) -> Finding:
    severity = Severity.WARNING if difference.serious else Severity.ADVICE
    message = f"{task.id}: {difference.message}" if task else difference.message
    return about(dag, "differs", severity, message, difference.fix, task)


@dataclass
class Draft:
    """`text` is that of the DAG's file."""

    setting: Setting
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
        return self.setting.dag

    @property
    def warnings(self) -> int:
        return sum(finding.severity.fails for finding in self.findings)

    def write(self, head: dict[str, Any]) -> "Draft":
        """`head` has the rule's name and team. Raises `Untranslatable` if not even the schedule will do."""
        base = head | self._time()
        self._check(base | {"launch": self._launch()})
        for sensor in (task for task in gates.in_order(self.dag) if task.is_sensor):
            try:
                self._move(sensor, base)
            except Untranslatable as cause:
                message = f"The sensor {sensor.id} stays in the DAG, because {cause}."
                fix = _SPLIT if "in the middle" in str(cause) else _BY_HAND
                self.findings.append(
                    about(self.dag, "not_translated", Severity.WARNING, message, fix, sensor)
                )
        waits = {"conditions": self._listed(), "wait": self._wait()} if self.moved else {}
        self.document = base | waits | {"launch": self._launch()}
        self._check(self.document)
        self._remark_on_the_whole()
        return self

    def _time(self) -> dict[str, Any]:
        timing, layout = self.timing, self.setting.layout
        schedule = dict(layout.schedule)
        firings = Firings(timing.cron, timing.zone)
        # Airflow's dates bound the logical date, and a rule's bound the tick, which may be one later.
        if timing.start and (first := next(firings.after(timing.start - _SECOND), None)):
            first = next(firings.after(first.at), first) if timing.intervals else first
            schedule |= {"start": format_instant(first.at)} if first.at > self.now else {}
        if timing.end and (beyond := next(firings.after(timing.end), None)):
            schedule["end"] = format_instant(beyond.at if timing.intervals else timing.end.astimezone(UTC))
        schedule |= (
            {"catch_up": "all", "catch_up_window": "365d"} if timing.catchup else {"catch_up": "latest"}
        )
        return {"timezone": str(timing.zone), "schedule": schedule, "partition": dict(layout.partition)}

    def _launch(self) -> dict[str, Any]:
        launch = {
            "dag": self.dag.args["dag_id"],
            "logical_date": "previous_tick" if self.timing.intervals else "tick",
        }
        if type(most := self.dag.args.get("max_active_runs")) is int and 0 < most <= 100_000:
            launch["max_running"] = most
        holds = [self.dag.default_args, *(task.args for task in self.dag.tasks)]
        if any(
            each.get(name) is True for each in holds for name in ("depends_on_past", "wait_for_downstream")
        ):
            launch["order"] = "sequential"
        return launch

    def _move(self, sensor: Task, base: dict[str, Any]) -> None:
        gates.require_head(sensor, self.moved, self.dag)
        gate = gates.gate_of(sensor)
        if any((gates.gate_of(other) == "waived") != (gate == "waived") for other in self.moved):
            raise Untranslatable(
                "a rule has one on_timeout, and this sensor and an earlier one need different ones"
            )
        result = self._translate(sensor)
        # One of a set is enough, so the set moves whole or not at all.
        for other in next(iter(sensor.downstream)).upstream - {sensor, *self.moved} if gate == "any" else ():
            try:
                gates.require_head(other, self.moved, self.dag)
                self._translate(other)
            except Untranslatable:
                raise Untranslatable(f"it is one of a set with {other.id}, which cannot be moved") from None
        self._conditions[sensor] = result.conditions
        try:
            self._check(base | {"conditions": self._listed(), "launch": self._launch()})
        except Untranslatable:
            del self._conditions[sensor]
            raise
        self.moved.append(sensor)
        self.sources += result.sources
        self.findings += [
            differs(self.dag, each, sensor) for each in (*result.differences, *self._changes(sensor))
        ]

    def _translate(self, sensor: Task) -> Translation:
        if translate := TRANSLATORS.get(sensor.kind.removesuffix("Async")):
            return translate(sensor, self.setting)
        kind = "@task.sensor" if sensor.kind == "DecoratedSensor" else sensor.kind
        raise Untranslatable(f"there is no translation for {kind}")

    def _changes(self, sensor: Task) -> list[Difference]:
        found = []
        if gates.gate_of(sensor) != "any" and (early := gates.not_waiting_for(sensor, self.dag)):
            message = f"The rule holds the whole run, so {join_names(early)} will now wait for this too."
            found.append(Difference(True, message, "If that will not do, split the DAG in two."))
        if sensor.get("soft_fail") is True and gates.gate_of(sensor) != "waived":
            message = "With soft_fail, a time-out skipped the tasks. Now the decision expires, with no run."
            found.append(
                Difference(False, message, "To keep that quiet, leave expired out of the kinds to notify.")
            )
        if any(sensor.get(name) is not None for name in ("on_failure_callback", "sla")):
            message = "Its on_failure_callback or sla will not fire for a wait that happens before the run."
            found.append(Difference(False, message, "Give the rule notify, or a deadline."))
        return found

    def _listed(self) -> list[dict[str, Any]]:
        taken = {*SCOPE, *RESERVED, "value", "body"}
        listing: list[dict[str, Any]] = []
        sets: dict[Task, list[dict[str, Any]]] = {}
        for sensor, conditions in self._conditions.items():
            named = [{"name": _identifier(sensor.id, taken)} | condition for condition in conditions]
            if gates.gate_of(sensor) != "any":
                listing += named
                continue
            if (follower := next(iter(sensor.downstream))) not in sets:
                name = _identifier(f"before_{follower.id}", taken)
                listing.append({"name": name, "type": "group", "of": sets.setdefault(follower, [])})
            if len(named) > 1:
                named = [
                    {
                        "name": _identifier(sensor.id, taken),
                        "type": "group",
                        "at_least": len(named),
                        "of": named,
                    }
                ]
            sets[follower] += named
        return listing

    def _wait(self) -> dict[str, Any]:
        patience = gates.patience(self.moved)
        if patience.assumed:
            assumed = join_names(patience.assumed)
            message = f"Only running the file would give the {assumed}. Airflow's default is used."
            self.findings.append(
                differs(self.dag, Difference(True, message, "Set wait.every and wait.timeout."))
            )
        if patience.outlasted:
            message = (
                f"A rule has one time-out, so it waits {format_duration(patience.timeout)} "
                f"for {join_names(patience.outlasted)} too, which gave up sooner."
            )
            fix = "To hear of it sooner, shorten wait.timeout or add a deadline."
            self.findings.append(differs(self.dag, Difference(False, message, fix)))
        wait = {"every": format_duration(patience.every), "timeout": format_duration(patience.timeout)}
        return wait | ({"on_timeout": "launch"} if gates.gate_of(self.moved[0]) == "waived" else {})

    def _remark_on_the_whole(self) -> None:
        found = []
        if not self.setting.layout.keeps_interval:
            was = "from the tick before to the tick" if self.timing.intervals else "the tick at both ends"
            message = f"Its data interval was {was}. It will be the partition's span."
            fix = "Check whatever reads data_interval_start or data_interval_end, SQL files included."
            found.append(Difference(self._tasks_read_interval(), message, fix))
        if MORE in self.dag.default_args:
            message = "Its default_args come from elsewhere, so the draft has nothing of what they say."
            found.append(
                Difference(True, message, "Look there for end_date, timeout, soft_fail and depends_on_past.")
            )
        if self.timing.end and self.timing.end < self.now:
            found.append(
                Difference(False, "Its end_date has passed, so the rule will not fire.", "Drop schedule.end.")
            )
        self.findings += [differs(self.dag, each) for each in found]

    def _tasks_read_interval(self) -> bool:
        """Whether the file mentions it more often than the sensors that are leaving do."""
        leaving = " ".join(it for sensor in self.moved for it in sensor.args.values() if isinstance(it, str))
        return len(_READS_INTERVAL.findall(self.text)) > len(_READS_INTERVAL.findall(leaving))

    def _check(self, document: dict[str, Any]) -> None:
        try:
            raise_if_any(rule_errors(parse_rule(writable(storable(document))), self.now))
        except Invalid as error:
            field, [message, *_] = next(iter(error.errors.items()))
            raise Untranslatable(
                f"a rule would refuse its {field.rpartition('.')[2]}: {message.rstrip('.')}"
            ) from None


def _identifier(text: str, taken: set[str]) -> str:
    stem = re.sub(r"\W+", "_", text).strip("_")[:55]
    if not stem.isidentifier() or keyword.iskeyword(stem):
        stem = f"wait_{stem}" if f"wait_{stem}".isidentifier() else "wait"
    name = next(it for n in count(1) if (it := f"{stem}_{n}" if n > 1 else stem).lower() not in taken)
    taken.add(name.lower())
    return name
