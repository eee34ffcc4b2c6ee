import pytest

from dagcue.gateways.settings import load_settings
from demo.company import Company


@pytest.fixture
def company(tmp_path):
    """The sample company, with a `settings` attribute that has the demo's configuration but no Airflow."""
    (folder := tmp_path / "company").mkdir()
    company = Company(folder)
    with company.opened() as config:
        (folder / "dagcue.toml").write_text(config)
        company.settings = load_settings(folder / "dagcue.toml", {"DAGCUE_ADMIN_TOKEN": "the-admin-token"})
        yield company
