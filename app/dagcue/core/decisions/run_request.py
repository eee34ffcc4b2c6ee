"""Works out the run that a decision asks for. That is done once, when the decision becomes ready."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from dagcue.core.airflow import RunRequest
from dagcue.core.conditions.evidence import format_value
from dagcue.core.decisions.decision import Decision, DecisionRun
from dagcue.core.decisions.run_ids import run_id
from dagcue.core.documents.read import check_storable, compact_json
from dagcue.core.errors import Invalid
from dagcue.core.expressions.evaluate import ExpressionError
from dagcue.core.rules.rule import Launch, Rule
from dagcue.core.rules.run_settings import CONF_TOO_LARGE, MAX_CONF_BYTES, logical_date
from dagcue.core.states import Reason, State

_LONGEST_PARTITION_KEY = 250


def make_ready(decision: Decision, rule: Rule, scope: Mapping[str, Any], why: str, now: datetime) -> Decision:
    """Plans the run of a decision that has nothing left to wait for, and makes the decision ready.

    It fails the decision if a template cannot be rendered, and skips it if the rule is in shadow.
    """
    launch = rule.planned_launch
    try:
        dag, conf = _dag_and_conf(launch, scope)
        partition_key = _partition_key(launch, scope)
    except (ExpressionError, Invalid) as error:
        return decision.move_to(State.FAILED, Reason.TEMPLATE_ERROR, f"launch: {error}", now)
    if rule.shadow:
        message = f"{why} It would launch {dag}, but the rule is in shadow."
        return decision.move_to(State.SKIPPED, Reason.SHADOW, message, now).but(shadow_dag=dag)
    run = DecisionRun(
        airflow=launch.airflow,
        dag=dag,
        run_id=run_id(rule.name, decision.partition.key, decision.attempt, decision.member),
        conf=conf,
        logical_date=logical_date(rule.logical_date, rule.timeline, decision.partition, decision.tick_at),
        partition_key=partition_key,
        priority=launch.priority,
    )
    ready = decision.move_to(State.READY, Reason.LAUNCHING, f"{why} Launching {dag}.", now)
    return ready.but(run=run, failures=0).admit_at(now)


def _dag_and_conf(launch: Launch, scope: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Returns the DAG and the rendered conf, after applying the first branch whose `when` is true."""
    branch = next((branch for branch in launch.branches if branch.when.evaluate(scope)), None)
    conf: dict[str, Any] = {}
    for template in filter(None, (launch.conf, branch.conf if branch else None)):
        conf |= template.render(scope)
    if len(compact_json(check_storable(conf)).encode()) > MAX_CONF_BYTES:
        raise ExpressionError(CONF_TOO_LARGE)
    dag = branch.dag if branch and branch.dag else launch.dag
    return dag, conf


def _partition_key(launch: Launch, scope: Mapping[str, Any]) -> str | None:
    if launch.partition_key is None:
        return None
    key = launch.partition_key.render(scope)
    if type(key) not in (str, int) or not str(key).strip() or len(str(key)) > _LONGEST_PARTITION_KEY:
        wanted = f"text of 1 to {_LONGEST_PARTITION_KEY} characters"
        raise ExpressionError(f"partition_key is {format_value(key)}, but must be {wanted}")
    return str(key)


def run_request(decision: Decision) -> RunRequest:
    run, partition = decision.planned_run, decision.partition
    return RunRequest(
        run.dag,
        run.run_id,
        run.sent_logical_date,
        (partition.start, partition.end) if partition.start and partition.end else None,
        run.conf or {},
        partition_key=run.partition_key,
    )
