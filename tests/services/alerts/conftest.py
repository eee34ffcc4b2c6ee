import pytest

from tests.services.alerts.receivers import Mailbox, Receiver


@pytest.fixture
def hook():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def other_hook():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def mailbox():
    with Mailbox() as box:
        yield box


@pytest.fixture
def dagcue(start, hook):
    """A dagcue with one channel, `hook`, which is a signed webhook."""
    return start(channels={"hook": hook.channel("hook")}, url="https://dagcue.test")
