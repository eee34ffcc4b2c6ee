"""The notifier that sends dagcue an event or a hint from a callback."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from airflow_provider_dagcue.compat import BaseNotifier
from airflow_provider_dagcue.events import build_event, default_event_id, require_event_or_hint
from airflow_provider_dagcue.hooks import DEFAULT_CONN_ID, DagcueHook
from airflow_provider_dagcue.templates import RUN_DATE, ExplainsMissingDate

# A DAG's callbacks run in the process that parses its file, which Airflow kills after 50 seconds.
_RETRY_SECONDS = 5
_REQUEST_SECONDS = 5


class DagcueNotifier(ExplainsMissingDate, BaseNotifier):
    """Sends dagcue an event or a hint from a callback of a DAG or a task. A failure is only logged.

    The arguments mean what they do to `DagcueOperator`.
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
        dagcue_conn_id: str = DEFAULT_CONN_ID,
    ) -> None:
        require_event_or_hint(event, hint, data, event_id)
        self.event = event
        self.partition = None if hint else partition
        self.data = data
        self.event_id = event_id
        self.hint = hint
        self.dagcue_conn_id = dagcue_conn_id
        super().__init__()

    def __call__(self, *args: Any) -> None:
        try:
            # Airflow renders templates in place, and one process may call a notifier for several runs.
            BaseNotifier.__call__(copy.copy(self), *args)
        except Exception as error:
            self.log.error("Nothing was sent to dagcue. %s", error)

    def notify(self, context: Any) -> None:
        hook = DagcueHook(self.dagcue_conn_id)
        if self.hint:
            hook.send_hint(context["dag"].dag_id, context["run_id"], _RETRY_SECONDS, _REQUEST_SECONDS)
            return
        event_id = self.event_id
        if event_id is None:
            # The data tells one task's callbacks apart, such as those of a retry and of its success.
            event_id = default_event_id(context, self.partition, self.data)
        event = build_event(self.event, self.partition, self.data, event_id)
        hook.send_event(event, _RETRY_SECONDS, _REQUEST_SECONDS)
