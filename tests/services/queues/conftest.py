from contextlib import contextmanager

import pytest

from dagcue.core.errors import ServiceUnavailable
from dagcue.services.queues.consume import QueueConsumer


@pytest.fixture
def consumer_of(replicas):
    """Builds a consumer of a replica's queue `q`, whose steps the test takes by hand."""
    built = []

    def build(dagcue):
        built.append(QueueConsumer(dagcue.rt, "q"))
        return built[-1]

    yield build
    for consumer in built:
        consumer.stop()


@pytest.fixture
def outage():
    """Makes a replica's database refuse writes, or the given kinds of transaction, for a block."""

    def refuse(*_, **__):
        raise ServiceUnavailable("dagcue's database cannot be used just now.")

    @contextmanager
    def during(dagcue, *kinds):
        with pytest.MonkeyPatch.context() as patch:
            for kind in kinds or ("write", "write_one"):
                patch.setattr(dagcue.rt.db, kind, refuse)
            yield

    return during
