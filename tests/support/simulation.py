"""Fixtures and short-hands for tests that use `dagcue.testing`, as its users do."""

from contextlib import ExitStack

import pytest

from dagcue.testing import Simulation
from tests.support.service import EPOCH


@pytest.fixture
def simulate(database_url):
    """Starts a simulation of some rules, on each kind of database."""
    with ExitStack() as stack:

        def start(*rules, start=EPOCH, **options):
            return stack.enter_context(Simulation(rules, start, database=database_url, **options))

        yield start


def rule(*conditions, name="r", dag="etl", **fields):
    """Returns a rule's document. `launch` adds to `dag`."""
    return {
        "name": name,
        "conditions": list(conditions),
        **fields,
        "launch": {"dag": dag, **fields.get("launch", {})},
    }


def event(name, **fields):
    return {"name": name, "type": "event", "event": name, **fields}


def query(name="q", **fields):
    return {"name": name, "type": "sql", "source": "warehouse", "query": "SELECT 1", **fields}
