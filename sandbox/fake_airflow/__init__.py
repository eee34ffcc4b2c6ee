"""A fake Airflow API that runs in this process. It is fast, and can inject faults.

The contract tests in tests/gateways/airflow run against both this and a real Airflow, which keeps them alike.
"""

from sandbox.fake_airflow.controls import FakeAirflow
from sandbox.fake_airflow.faults import Fault

__all__ = ["FakeAirflow", "Fault"]
