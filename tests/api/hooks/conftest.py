"""A dagcue with the hooks of the manual, loaded from the manual."""

import pytest

from tests.api.hooks.manual import EXAMPLES, Hooked, hooks_of
from tests.support.serving import serving


@pytest.fixture
def hooked(start, tmp_path):
    return Hooked(start(hooks=hooks_of("\n".join(each.table for each in EXAMPLES.values()), tmp_path)))


@pytest.fixture
def hooked_with(replicas, clock, tmp_path):
    """From the text of an operator's file, and `Settings` fields."""
    return lambda toml, **fields: Hooked(replicas(clock, hooks=hooks_of(toml, tmp_path), **fields))


@pytest.fixture
def url(hooked):
    """Where `hooked` listens."""
    with serving(hooked.api.app) as address:
        yield address
