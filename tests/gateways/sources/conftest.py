from datetime import timedelta

import pytest
from sqlalchemy import NullPool, create_engine

from dagcue.config.settings import SourceSettings
from dagcue.gateways.sources.registry import open_source


@pytest.fixture
def source():
    """Gives a function that opens a source named `warehouse`, and closes all of them afterwards."""
    opened = []

    def make(type, url, timeout=20, **more):
        opened.append(
            open_source(SourceSettings("warehouse", type, str(url), timedelta(seconds=timeout), **more))
        )
        return opened[-1]

    yield make
    for each in opened:
        each.close()


@pytest.fixture
def load():
    """Gives a function that runs statements as the database's owner, and returns the last result."""

    def run(url, *statements):
        engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)
        with engine.begin() as connection:
            for statement in statements:
                result = connection.exec_driver_sql(statement)
            return result.scalar() if result.returns_rows else None

    return run
