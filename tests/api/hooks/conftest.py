"""Fixtures that start a dagcue with hooks, by default those in docs/events.md."""

import pytest

from tests.api.hooks.manual import EXAMPLES, Hooked, hooks_of
from tests.support.serving import serving


@pytest.fixture
def hooked(start, tmp_path):
    return Hooked(start(hooks=hooks_of("\n".join(each.table for each in EXAMPLES.values()), tmp_path)))


@pytest.fixture
def hooked_with(replicas, clock, tmp_path):
    """Returns a function that starts a dagcue from the text of a dagcue.toml and `Settings` fields."""
    return lambda toml, **fields: Hooked(replicas(clock, hooks=hooks_of(toml, tmp_path), **fields))


@pytest.fixture
def url(hooked):
    """Serves `hooked` on a local port, and yields its URL."""
    with serving(hooked.api.app) as address:
        yield address
