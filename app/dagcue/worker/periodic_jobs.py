"""The worker's periodic jobs."""

import uuid
from collections.abc import Callable
from functools import partial

from dagcue.services.decisions.wake_stranded import wake_stranded
from dagcue.services.operations.retention import prune, remove_expired
from dagcue.services.runs.launch import fail_unconfigured
from dagcue.services.runtime.metrics import HEARTBEAT_INTERVAL, heartbeat, refresh_gauge_counts
from dagcue.services.runtime.runtime import Runtime


def periodic_jobs(rt: Runtime) -> list[tuple[float, Callable[[], object]]]:
    """Returns each job with the seconds between its runs. Each also runs once at start-up."""
    return [
        (HEARTBEAT_INTERVAL.total_seconds(), partial(heartbeat, rt, uuid.uuid4().hex)),
        (60, partial(fail_unconfigured, rt)),
        (60, partial(wake_stranded, rt)),
        (60, partial(refresh_gauge_counts, rt)),
        (15, partial(prune, rt)),
        (600, partial(remove_expired, rt)),
    ]
