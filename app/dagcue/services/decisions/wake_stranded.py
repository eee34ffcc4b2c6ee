"""Wakes the open decisions that nothing else would wake, and reports them. `store.stranded` finds them."""

import structlog
from more_itertools import chunked

from dagcue.services.decisions.transitions import reconsider, wake_queues
from dagcue.services.runtime.meter import STRANDED
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import stranded

log = structlog.get_logger()

# The most decisions outside a queue that one sweep wakes. The next sweep takes the rest.
_MOST_SLEEPERS = 5000
_BATCH = 100


def wake_stranded(rt: Runtime) -> None:
    """Repairs any breach of the wake invariant. It writes nothing unless it finds one."""
    with rt.db.read() as tx:
        queues, sleepers = stranded.headless_queues(tx), stranded.sleepers(tx, _MOST_SLEEPERS)
    for some_queues in chunked(queues, _BATCH):
        with rt.db.write(queue=True) as tx:
            wake_queues(tx, some_queues)
    for ids in chunked(sleepers, _BATCH):
        with rt.db.write(queue=True) as tx:
            reconsider(tx, ids)
    if queues or sleepers:
        barriers = sorted({barrier for barrier, _ in queues})
        log.warning(
            "stranded_decisions_woken",
            count=len(queues) + len(sleepers),
            barriers=barriers[:10],
            ids=sleepers[:10],
        )
        rt.meter.count(STRANDED, amount=len(queues) + len(sleepers))
