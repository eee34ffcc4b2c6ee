from concurrent.futures import Future

import pytest

from dagcue.config.settings import SourceSettings
from dagcue.core.conditions.http import Body


class HeldReads:
    """Stands in for a replica's HTTP reads, which stay unanswered until the test answers them."""

    def __init__(self):
        self.asked, self._open = [], []

    def submit(self, reads):
        futures = {read: Future() for read, _ in reads}
        self.asked += [read.path for read in futures]
        self._open += futures.values()
        return futures

    def answer(self, n=1, only_first=False):
        while self._open:
            self._open.pop(0).set_result(Body({"n": n}))
            if only_first:
                return


@pytest.fixture
def reads():
    return HeldReads()


@pytest.fixture
def start_held(start, reads, monkeypatch):
    """Starts a replica whose source `api` is `reads`. `source` holds that source's settings."""

    def build(source=None, **fields):
        api = SourceSettings("api", "http", "http://127.0.0.1/", **source or {})
        replica = start(sources=[api], **fields)
        monkeypatch.setattr(replica.rt.readers, "submit", reads.submit)
        return replica

    return build
