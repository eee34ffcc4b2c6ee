"""Polls for all the deferred sensors of one connection together. It does not import Airflow."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from airflow_provider_dagcue.waits import MAX_WAITS, Standing, Wait, unavailable

# How long a batch stays open for the other sensors that wake at the same moment.
GATHER_SECONDS = 0.2
_SHORTEST_INTERVAL = 1


class Poller:
    """Makes one request for all the waits that are due at one moment."""

    def __init__(
        self,
        read: Callable[[Sequence[Wait]], Awaitable[list[Standing]]],
        open_gate: Callable[[Wait], Awaitable[Standing]],
    ) -> None:
        self._read, self._open_gate = read, open_gate
        self._reading, self._opening = asyncio.Lock(), asyncio.Lock()
        # The batch that is still gathering, and the task that will send it.
        self._waits: list[Wait] = []
        self._batch: asyncio.Task[list[Standing]] | None = None

    async def follow(self, wait: Wait, interval: float, deadline: float) -> AsyncIterator[Standing]:
        """Yields how the wait stands at each poll, until it ends or a poll has begun at the `deadline`."""
        interval = max(interval, _SHORTEST_INTERVAL)
        while True:
            is_last = time.time() >= deadline
            standing = await self._poll(wait)
            yield standing
            if is_last or standing["outcome"] != "waiting":
                return
            # Waking on a multiple of the interval puts sensors in one batch, whenever each of them began.
            earliest = time.time() + standing.get("retry_after", 0)
            wake_at = (earliest // interval + 1) * interval
            await asyncio.sleep(min(wake_at, deadline) - time.time())

    async def _poll(self, wait: Wait) -> Standing:
        try:
            standing = await self._ask(wait)
            if not standing["can_open"]:
                return standing
            # Opening may read a slow list of members, so it holds up no batch and takes only one thread.
            async with self._opening:
                return await self._open_gate(wait)
        except Exception as error:
            # Airflow reports a secrets backend that is down as a missing connection. The task has read this
            # connection already, so the fault is waited out.
            return unavailable(f"The triggerer cannot ask dagcue: {error}")

    async def _ask(self, wait: Wait) -> Standing:
        """Adds the wait to the batch that is gathering, or starts one, and returns its standing."""
        if self._batch is None or len(self._waits) == MAX_WAITS:
            self._waits = []
            self._batch = asyncio.create_task(self._send(self._waits))
        position = len(self._waits)
        self._waits.append(wait)
        # The shield keeps a trigger that is cancelled from cancelling the request of the others.
        return (await asyncio.shield(self._batch))[position]

    async def _send(self, waits: list[Wait]) -> list[Standing]:
        await asyncio.sleep(GATHER_SECONDS)
        async with self._reading:
            if waits is self._waits:
                self._batch = None
            return await self._read(waits)
