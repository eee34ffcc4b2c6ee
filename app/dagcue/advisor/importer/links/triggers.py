"""Reads a `TriggerDagRunOperator` as the condition and the launch of a rule for the DAG that it starts.

The rule waits for the trigger's own task, which the edit turns into an empty one. So it launches at the same
point of the upstream run, wherever that is, and it can be compared in shadow while the trigger still works.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.schedules.layout import Layout
from dagcue.advisor.importer.schedules.timing import Timing
from dagcue.advisor.importer.templates.jinja import Moment
from dagcue.advisor.importer.templates.rewrite import as_template
from dagcue.advisor.importer.translation import DagContext, Difference, non_empty
from dagcue.advisor.importer.values import (
    INCOMPLETE,
    Task,
    Untranslatable,
    flatten,
    require_known,
    require_own_id,
)
from dagcue.advisor.importer.variables import SECRET_NAME

_MAX_CONF_DEPTH = 5


@dataclass(frozen=True)
class Link:
    """A trigger, with the timing that it gives the DAG that it starts."""

    trigger: Task
    # The DAG that the trigger is in, and its timing.
    context: DagContext
    source_timing: Timing
    timing: Timing
    # Whether the trigger gives a logical date. If not, that was the moment at which it ran.
    is_dated: bool
    # The rule's `launch.logical_date`.
    logical_date: str
    # Why the started DAG must keep its sensors and checks, as a clause that can follow "because".
    why_tasks_stay: str | None = None

    @property
    def source(self) -> str:
        return str(self.context.dag.args["dag_id"])

    @property
    def corrections(self) -> dict[str, str]:
        """The rule's `corrections`. A cleared trigger starts the DAG again, unless its date is taken."""
        starts_again = not self.is_dated or self.trigger.get("reset_dag_run") is True
        return {"action": "rerun"} if starts_again else {}

    @property
    def conf_templates(self) -> list[str]:
        return [each for each in flatten(self.trigger.get("conf")) if isinstance(each, str) and "{{" in each]

    def condition(self, layout: Layout) -> dict[str, Any]:
        shift = layout.shift_to([self.source_timing.run_at(run.tick).logical for run, _ in layout.runs])
        if shift is None:
            raise Untranslatable("its logical date is not a fixed time from that of its own run", Cause.DATES)
        return {"type": "dag", "dag": self.source, "task": self.trigger.id} | non_empty(shift=shift)

    def conf(self, layout: Layout) -> dict[str, Any]:
        """Returns the trigger's `conf`, with its dates as templates on the partition."""
        given = require_known(self.trigger.get("conf", {}), dict, "conf")
        return dict(self._conf_value(given, layout, _MAX_CONF_DEPTH))

    def _conf_value(self, value: Any, layout: Layout, depth: int) -> Any:
        if isinstance(value, str):
            parts = self.context.template(self.trigger, value, "conf")
            return as_template(
                [each if isinstance(each, str) else self._in_source(each) for each in parts], layout
            )
        if isinstance(value, list | tuple) and depth:
            return [self._conf_value(each, layout, depth - 1) for each in value]
        if isinstance(value, dict) and INCOMPLETE not in value and depth:
            if secret := next((key for key in value if SECRET_NAME.search(str(key))), None):
                raise Untranslatable(f"its conf's {secret} is named like a secret, and many can read a rule")
            return {str(key): self._conf_value(each, layout, depth - 1) for key, each in value.items()}
        return require_known(value, (int, float, type(None)), "conf")

    def _in_source(self, moment: Moment) -> Moment:
        """Returns the moment as the trigger's own run saw it, for each run of the started DAG."""
        return replace(moment, time_for=lambda run: moment.time_for(self.source_timing.run_at(run.tick)))

    def differences(self) -> Iterator[Difference]:
        if not self.is_dated and self.logical_date != "none":
            message = f"Its logical date was the moment of the trigger. It will be taken from {self.source}."
            yield Difference(
                self.source_timing.intervals, message, "Check whatever reads ds or logical_date."
            )
        if not self.timing.at_midnight:
            message = (
                f"The rule has the schedule of {self.source}, so a run of that DAG by hand starts nothing."
            )
            yield Difference(False, message, "Keep the two schedules alike. To run it by hand, use dagcue.")
        if self.trigger.get("trigger_run_id") is not None:
            message = "Its runs will have dagcue's run ids, and not the trigger_run_id."
            yield Difference(True, message, "Check whatever reads run_id.")
        if any("params" in each for each in self.conf_templates):
            message = "Its conf has the defaults of the params that it names, whatever a run was given."
            yield Difference(True, message, f"If runs of {self.source} override them, keep the trigger.")


def read_link(trigger: Task, context: DagContext, source_timing: Timing, version: int | None) -> Link:
    """Returns the link that a trigger makes, or raises `Untranslatable`. `context` is that of its own DAG."""
    _require_plain(trigger)
    given = trigger.get("logical_date", trigger.get("execution_date"))
    base = replace(source_timing, is_triggered=True)
    if given is None:
        runs_daily = len({run.logical.date() for run in context.runs}) == len(context.runs)
        timing = replace(base, at_midnight=runs_daily or base.at_midnight)
    else:
        timing = _timing_that_gives(given, trigger, context, base)
    # Given no logical date, Airflow 2 uses the present moment, as the trigger did. Airflow 3 has no ds.
    logical_date = "none" if given is None and version == 2 else _logical_date(timing)
    why = "its logical date is the moment of its trigger, which no partition gives" if given is None else None
    return Link(trigger, context, source_timing, timing, given is not None, logical_date, why)


def _require_plain(trigger: Task) -> None:
    """Raises `Untranslatable` unless all that the trigger does is to start one run."""
    if trigger.why_custom:
        raise Untranslatable(trigger.why_custom, Cause.UNSUPPORTED_TYPE)
    if trigger.why_unmovable:
        raise Untranslatable(trigger.why_unmovable, Cause.DEPENDENCIES)
    require_known(trigger.args, dict, "arguments")
    require_known(trigger.args.get("task_id"), str, "task_id")
    require_own_id(trigger)
    if require_known(trigger.get("wait_for_completion", False), bool, "wait_for_completion"):
        raise Untranslatable("it waits for the run that it starts, which is thus part of its own DAG's work")
    if trigger.get("run_after") is not None:
        raise Untranslatable("it has a run_after")


def _timing_that_gives(given: Any, trigger: Task, context: DagContext, base: Timing) -> Timing:
    """Returns the timing whose logical dates are those of the trigger's template."""
    if isinstance(given, datetime):
        raise Untranslatable("it always starts the same logical date", Cause.DATES)
    wanted = context.times(trigger, given, "logical_date")
    for at_midnight in (True, False):
        for intervals in (base.intervals, False):
            timing = replace(base, intervals=intervals, at_midnight=at_midnight)
            if [timing.run_at(run.tick).logical for run in context.runs] == wanted:
                return timing
    raise Untranslatable("no launch.logical_date gives the logical date that it does", Cause.DATES)


def _logical_date(timing: Timing) -> str:
    if timing.at_midnight:
        return "date"
    return "previous_tick" if timing.intervals else "tick"
