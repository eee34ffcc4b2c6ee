import pytest

from dagcue.gateways.airflow.session import Server


@pytest.mark.parametrize(
    ("version", "major", "is_older"),
    [
        ("2.11.2", 2, True),
        ("3.0.6", 3, True),
        ("3.1.7+composer.1", 3, True),
        ("3.2.0rc1", 3, False),
        ("3.10.0", 3, False),
    ],
)
def test_versions_are_compared_as_numbers(version, major, is_older):
    assert Server(version, major).is_before("3.2") is is_older
