"""Warnings for whoever saves a rule. None of them is a reason to refuse it."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from dagcue.core.airflow import Absent, Dag, Unavailable
from dagcue.core.conditions.event import Events
from dagcue.core.expressions.template import compile_template
from dagcue.core.rules.matching import can_open
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.time_warnings import time_warnings
from dagcue.core.rules.window_warnings import window_warnings
from dagcue.core.time.cron_advice import weekday_warning
from dagcue.core.time.zone_advice import zone_warning


def rule_warnings(rule: Rule, now: datetime) -> Iterator[str]:
    """Yields the warnings that need no answer from Airflow."""
    schedule = rule.timeline.schedule
    if schedule is None and not any(can_open(rule, each) for each in rule.named.values()):
        yield "No schedule, event, rule or DAG opens its decisions, so it runs only by hand or by a backfill."
    if warning := zone_warning(str(rule.timeline.zone)):
        yield warning
    if schedule:
        yield from filter(None, map(weekday_warning, schedule.written_crons))
    for each in rule.named.values():
        if isinstance(each, Events) and _takes_unfinished_uploads(each):
            yield (
                f"The condition {each.name} also counts events that are not a finished upload, such as a "
                "change of tags or a newly opened file. Add data.outcome == 'success' to its where."
            )
    yield from _gate_warnings(rule) if rule.is_gate else _launch_warnings(rule, now)
    yield from time_warnings(rule, now)
    if schedule and schedule.end and schedule.end < now:
        yield "Its schedule has ended."
    if schedule and schedule.calendar:
        yield from schedule.calendar.holiday_warnings(now.date())
    if rule.timeline.periods and (warning := rule.timeline.periods.warning(now.date())):
        yield warning


def edit_warnings(before: Mapping[str, Any] | None, rule: Rule) -> Iterator[str]:
    """Yields the warnings about an edit itself. `before` is the document that the rule replaces, if any."""
    if before and "launch" in before and rule.is_gate:
        yield (
            f"This edit removes launch, so the rule no longer launches {before['launch']['dag']}. It is a "
            "gate: its decisions succeed without a run, which lets the rules that wait on it go."
        )


def _gate_warnings(rule: Rule) -> Iterator[str]:
    if all(each.optional for each in rule.conditions):
        yield (
            "It has no launch, so it is a gate, but it has nothing to wait for and succeeds as soon as it "
            "opens. Add launch.dag, or a condition."
        )


def _launch_warnings(rule: Rule, now: datetime) -> Iterator[str]:
    if rule.for_each and rule.planned_launch.when_busy == "skip":
        yield "With when_busy: skip, a member is skipped whenever other members' runs fill the limit."
    read_by_launch = {path[0] for each in rule.launch_formulas().values() for path in each.paths}
    if rule.for_each and "member" not in read_by_launch:
        yield f"Its runs are not told their member. Add {{{{ member.{rule.keys[0]} }}}} to launch.conf."
    yield from window_warnings(rule, now)


def _takes_unfinished_uploads(condition: Events) -> bool:
    is_of_uploads = condition.event.endswith((".ObjectCreated:*", ".Microsoft.Storage.BlobCreated"))
    return is_of_uploads and not (condition.where and ("data", "outcome") in condition.where.paths)


def dag_warnings(rule: Rule, dags: Mapping[str, Dag | Absent | Unavailable | None]) -> Iterator[str]:
    """Yields warnings about the DAGs that the rule launches.

    `dags` holds Airflow's answer for each of them, or None if it did not answer in time.
    """
    for name, dag in dags.items():
        if dag is None or isinstance(dag, Unavailable):
            cause = dag.cause if dag else f"Airflow '{rule.airflow}' did not answer in time"
            yield f"The DAG {name} could not be checked: {cause.rstrip('.')}."
        elif isinstance(dag, Absent):
            yield f"Airflow '{rule.airflow}' has no DAG {name}. Launches will wait for it."
        else:
            yield from _warnings_for_dag(rule, dag)


def _warnings_for_dag(rule: Rule, dag: Dag) -> Iterator[str]:
    launch = rule.planned_launch
    if dag.error:
        yield f"The DAG {dag.dag} {dag.error}. Launches will wait for it."
    if dag.paused:
        yield f"The DAG {dag.dag} is paused. Launches will wait until someone unpauses it in Airflow."
    if dag.schedule and not rule.shadow:
        yield (
            f"The DAG {dag.dag} has its own schedule ({dag.schedule}), so it will run twice. "
            "Set schedule=None."
        )
    if launch.partition_key and dag.partitioned is None:
        yield f"Airflow '{rule.airflow}' is older than 3.2, so partition_key will not be sent to it."
    if launch.partition_key and dag.partitioned is False:
        yield (
            f"The DAG {dag.dag} is not partitioned, so Airflow will refuse partition_key. "
            "Set schedule=PartitionedAtRuntime()."
        )
    if launch.logical_date == "none" and rule.timeline.grain != "key" and dag.drops_undated_interval:
        yield (
            f"Airflow 3 gives a run without a logical date no data interval. If {dag.dag} needs one, "
            "pass partition.start and partition.end in conf."
        )
    base = launch.conf.source if launch.conf else {}
    confs = [base] if dag.dag == launch.dag else []
    for branch in launch.branches:
        if (branch.dag or launch.dag) == dag.dag:
            confs.append({**base, **(branch.conf.source if branch.conf else {})})
    yield from dict.fromkeys(warning for conf in confs for warning in _conf_warnings(dag, conf))


def _conf_warnings(dag: Dag, conf: Mapping[str, Any]) -> Iterator[str]:
    """Yields a warning for each DAG param that the conf would violate. Templated values are not checked."""
    for name, param in dag.params.items():
        if not isinstance(param, Mapping) or (name in conf and not compile_template(conf[name]).constant):
            continue
        if error := _schema_error(conf.get(name, param.get("value")), param.get("schema") or {}):
            if name in conf:
                yield f"Airflow will refuse conf.{name} for {dag.dag}: {error}."
            else:
                yield f"The DAG {dag.dag} needs the param {name}, which conf does not give."


def _schema_error(value: Any, schema: Mapping[str, Any]) -> str | None:
    """Returns the first way in which the value breaks a param's JSON Schema, if it does."""
    from jsonschema import Draft202012Validator
    from referencing import Registry

    try:
        # The registry is empty, so that a reference in the schema is never fetched.
        error = next(Draft202012Validator(schema, registry=Registry()).iter_errors(value), None)
    except Exception:
        # The DAG's author wrote the schema, so it may be invalid in any way. Leave the check to Airflow.
        return None
    return error.message[:200] if error else None
