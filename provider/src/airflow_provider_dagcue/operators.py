"""The operator that sends dagcue an event or a hint."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from airflow_provider_dagcue.compat import BaseOperator
from airflow_provider_dagcue.events import build_event, default_event_id, require_event_or_hint
from airflow_provider_dagcue.hooks import DEFAULT_CONN_ID, DagcueHook
from airflow_provider_dagcue.templates import RUN_DATE, ExplainsMissingDate


class DagcueOperator(ExplainsMissingDate, BaseOperator):
    """Sends dagcue an event and returns its id, or sends a hint about the task's own run.

    :param event: The event's type. Give either this or `hint`.
    :param partition: The business date or key that it is about. With None, dagcue goes by the time.
    :param data: Any JSON.
    :param event_id: By default a retry of the task repeats the id, and a cleared task sends a new one.
    :param hint: Whether to ask dagcue to read this run at once.
    :param retry_for: How long to keep trying while dagcue is down or busy, as a timedelta or in seconds.
    """

    template_fields: Sequence[str] = ("event", "partition", "data", "event_id")

    def __init__(
        self,
        *,
        event: str | None = None,
        partition: Any = RUN_DATE,
        data: Any = None,
        event_id: str | None = None,
        hint: bool = False,
        retry_for: timedelta | float = 300,
        dagcue_conn_id: str = DEFAULT_CONN_ID,
        **kwargs: Any,
    ) -> None:
        require_event_or_hint(event, hint, data, event_id)
        super().__init__(**kwargs)
        self.event = event
        self.partition = None if hint else partition
        self.data = data
        self.event_id = event_id
        self.hint = hint
        self.retry_for = retry_for.total_seconds() if isinstance(retry_for, timedelta) else retry_for
        self.dagcue_conn_id = dagcue_conn_id

    def execute(self, context: Any) -> str | None:
        hook = DagcueHook(self.dagcue_conn_id)
        if self.hint:
            hook.send_hint(self.dag_id, context["run_id"], self.retry_for)
            return None
        # The default leaves out the data, which may hold a time that differs with each retry.
        event_id = default_event_id(context, self.partition) if self.event_id is None else self.event_id
        return hook.send_event(build_event(self.event, self.partition, self.data, event_id), self.retry_for)
