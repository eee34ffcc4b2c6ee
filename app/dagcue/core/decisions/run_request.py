"""What a decision will send to Airflow. It is worked out once, on becoming ready, and never changes."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from dagcue.core.airflow import RunRequest
from dagcue.core.decisions.decision import Decision, DecisionRun
from dagcue.core.documents.read import compact, digest, storable
from dagcue.core.errors import Invalid
from dagcue.core.expressions.evaluate import ExpressionError
from dagcue.core.rules.rule import Launch, Rule
from dagcue.core.rules.run_settings import MAX_CONF_BYTES, TOO_MUCH_CONF, logical_date
from dagcue.core.states import Reason, State

RUN_PREFIX = "dagcue__"

# Airflow allows 250 characters: this is what the prefix, the longest rule name and an attempt leave.
_LONGEST_KEY = 168
_REFUSED = re.compile(r"[^A-Za-z0-9_.~:+-]|\.(?=\.)")
_HASHED = re.compile(r"~[0-9a-f]{20}\Z")


def run_id(rule: str, key: str, attempt: int) -> str:
    # A key that only looks hashed is hashed too, or it could take the id of the key that it imitates.
    if len(key) > _LONGEST_KEY or _REFUSED.search(key) or _HASHED.search(key):
        key = f"{_REFUSED.sub('_', key)[:100]}~{digest(key)}"
    return f"{RUN_PREFIX}{rule}__{key}__{attempt}"


def make_ready(decision: Decision, rule: Rule, scope: Mapping[str, Any], why: str, now: datetime) -> Decision:
    """The decision once nothing is left to wait for."""
    try:
        dag, conf = _choose(rule.launch, scope)
    except (ExpressionError, Invalid) as error:
        return decision.move_to(State.FAILED, Reason.TEMPLATE_ERROR, f"launch: {error}", now)
    if rule.shadow:
        message = f"{why} It would launch {dag}, but the rule is in shadow."
        return decision.move_to(State.SKIPPED, Reason.SHADOW, message, now)
    run = DecisionRun(
        airflow=rule.launch.airflow,
        dag=dag,
        run_id=run_id(rule.name, decision.partition.key, decision.attempt),
        conf=conf,
        logical_date=logical_date(rule.logical_date, rule.timeline, decision.partition, decision.tick_at),
        priority=rule.launch.priority,
    )
    ready = decision.move_to(State.READY, Reason.LAUNCHING, f"{why} Launching {dag}.", now)
    return ready.but(run=run, failures=0).admit_at(now)


def _choose(launch: Launch, scope: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    branch = next((branch for branch in launch.branches if branch.when.evaluate(scope)), None)
    conf: dict[str, Any] = {}
    for template in filter(None, (launch.conf, branch.conf if branch else None)):
        conf |= template.render(scope)
    if len(compact(storable(conf)).encode()) > MAX_CONF_BYTES:
        raise ExpressionError(TOO_MUCH_CONF)
    return (branch and branch.dag) or launch.dag, conf


def run_request(decision: Decision) -> RunRequest:
    run, partition = decision.planned_run, decision.partition
    return RunRequest(
        run.dag,
        run.run_id,
        run.sent_logical_date,
        (partition.start, partition.end) if partition.start and partition.end else None,
        run.conf or {},
    )
