import pytest

from tests.api.company import FINANCE, SALES, Company


@pytest.fixture
def company(start, airflow, warehouse):
    return Company(start, airflow, warehouse).restart(SALES, FINANCE)
