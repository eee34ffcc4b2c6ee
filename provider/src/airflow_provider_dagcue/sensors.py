"""The sensor that waits on a rule's partition."""

from __future__ import annotations

import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from airflow_provider_dagcue.client import DagcueError
from airflow_provider_dagcue.compat import (
    AirflowFailException,
    AirflowSensorTimeout,
    AirflowSkipException,
    BaseSensorOperator,
    PokeReturnValue,
    first_reschedule_date,
)
from airflow_provider_dagcue.hooks import DEFAULT_CONN_ID, DagcueHook
from airflow_provider_dagcue.templates import RUN_DATE, ExplainsMissingDate
from airflow_provider_dagcue.triggers import DagcueTrigger
from airflow_provider_dagcue.waits import Standing, Wait, build_wait, open_gate, read_standings

# Deferred sensors share their requests, so they can poll more often than Airflow's default.
_DEFERRED_INTERVAL = 10
_DEFAULT_INTERVAL = 60
# The trigger keeps the time-out itself, so that the task can say what it still waited for. Airflow's own
# comes this much later, and ends the task if no triggerer is running.
_TRIGGERER_GRACE = timedelta(minutes=1)
_RETURNED = ("partition", "decision", "attempt", "state", "reason")


class DagcueSensor(ExplainsMissingDate, BaseSensorOperator):
    """Waits until a rule's partition has succeeded. It skips or fails if the decision does.

    :param rule: The rule's name. It is usually a gate.
    :param partition: Any spelling of the partition that dagcue accepts.
    :param member: For a rule with `for_each`, the member's id or a mapping of its keys.
    :param open_gate: Whether to open a gate's partition that has no decision, or has expired or failed.
    :param deferrable: Whether to wait in the triggerer. It does by default, unless `mode` is given.
    """

    template_fields: Sequence[str] = ("rule", "partition", "member")

    def __init__(
        self,
        *,
        rule: str,
        partition: Any = RUN_DATE,
        member: Any = None,
        dagcue_conn_id: str = DEFAULT_CONN_ID,
        open_gate: bool = True,
        deferrable: bool | None = None,
        mode: str | None = None,
        poke_interval: timedelta | float | None = None,
        **kwargs: Any,
    ) -> None:
        if deferrable is None:
            deferrable = mode is None
        if poke_interval is None:
            poke_interval = _DEFERRED_INTERVAL if deferrable else _DEFAULT_INTERVAL
        super().__init__(mode=mode or "poke", poke_interval=poke_interval, **kwargs)
        self.rule = rule
        self.partition = RUN_DATE if partition is None else partition
        self.member = member
        self.dagcue_conn_id = dagcue_conn_id
        self.open_gate = open_gate
        self.deferrable = deferrable
        self._logged: str | None = None

    def poke(self, context: Any) -> PokeReturnValue:
        since = self._waiting_since(context) if self.open_gate else None
        wait = build_wait(self.rule, self.partition, self.member, since)
        client = DagcueHook(self.dagcue_conn_id).get_conn()
        [standing] = read_standings(client, [wait])
        if standing["can_open"]:
            standing = open_gate(client, wait)
        if standing["outcome"] != "waiting":
            return PokeReturnValue(True, self._conclude(standing))
        if standing["message"] != self._logged:
            self._logged = standing["message"]
            self.log.info("%s", self._logged)
        if self.deferrable:
            # Deferring from here leaves the first poke to the base class, with its `soft_fail`.
            self._defer(wait)
        return PokeReturnValue(False)

    def execute_complete(self, context: Any, event: Standing) -> dict[str, Any]:
        """Ends the task once its trigger has fired."""
        if event["outcome"] == "waiting":
            raise AirflowSensorTimeout(f"Timed out after {self.timeout:g} seconds. {event['message']}")
        return self._conclude(event)

    def _waiting_since(self, context: Any) -> datetime:
        """Returns when this try of the task began, however often it has been rescheduled since."""
        first_poke_at = first_reschedule_date(context) if self.reschedule else None
        since: datetime = first_poke_at or context["ti"].start_date
        return since

    def _defer(self, wait: Wait) -> None:
        deadline = time.time() + self.timeout
        self.defer(
            trigger=DagcueTrigger(self.dagcue_conn_id, wait, self.poke_interval, deadline, self._logged),
            method_name="execute_complete",
            timeout=timedelta(seconds=self.timeout) + _TRIGGERER_GRACE,
        )

    def _conclude(self, standing: Standing) -> dict[str, Any]:
        """Returns the task's XCom for a wait that has succeeded, and raises for any other ending."""
        outcome, message = standing["outcome"], standing["message"]
        if outcome == "skipped":
            raise AirflowSkipException(message)
        if outcome == "failed":
            raise AirflowFailException(message)
        if outcome != "succeeded":
            raise DagcueError(message)
        self.log.info("%s", message)
        return {name: standing[name] for name in _RETURNED}
