import pytest

from dagcue.gateways.airflow.client import Airflow


@pytest.fixture
def connect():
    """Makes gateways, and closes them after the test."""
    made = []

    def make(settings, **options):
        made.append(Airflow(settings, **options))
        return made[-1]

    yield make
    for gateway in made:
        gateway.close()
