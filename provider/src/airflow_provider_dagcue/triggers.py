"""The trigger that waits in the triggerer for a deferred `DagcueSensor`."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from functools import cache, partial
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from airflow_provider_dagcue.compat import SHORTEST_DEFERRAL
from airflow_provider_dagcue.hooks import DagcueHook
from airflow_provider_dagcue.polling import Poller
from airflow_provider_dagcue.waits import Wait, open_gate, read_standings


class DagcueTrigger(BaseTrigger):
    """Fires with a wait's standing once the wait has ended, or the `deadline`, a Unix time, has passed.

    `logged` is the last message that the task logged before it deferred.
    """

    def __init__(
        self, dagcue_conn_id: str, wait: Wait, interval: float, deadline: float, logged: str | None = None
    ) -> None:
        super().__init__()
        self.dagcue_conn_id = dagcue_conn_id
        self.wait = wait
        self.interval = interval
        self.deadline = deadline
        self.logged = logged

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("dagcue_conn_id", "wait", "interval", "deadline", "logged")
        return f"{__name__}.DagcueTrigger", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        logged, earliest = self.logged, time.monotonic() + SHORTEST_DEFERRAL
        async for standing in _poller(self.dagcue_conn_id).follow(self.wait, self.interval, self.deadline):
            if standing["outcome"] == "waiting" and standing["message"] != logged:
                logged = standing["message"]
                self.log.info("%s", logged)
        await asyncio.sleep(earliest - time.monotonic())
        yield TriggerEvent(standing)


@cache
def _poller(conn_id: str) -> Poller:
    """Returns the poller that this process's triggers share for a connection."""

    def call(function: Callable[..., Any], argument: Any) -> Any:
        # The connection is read for each request, so that a new token reaches the sensors that are waiting.
        return function(DagcueHook(conn_id).get_conn(), argument)

    # On Airflow 3.0 a thread can read a connection only if asgiref started it.
    in_thread = sync_to_async(call, thread_sensitive=False)
    return Poller(partial(in_thread, read_standings), partial(in_thread, open_gate))
