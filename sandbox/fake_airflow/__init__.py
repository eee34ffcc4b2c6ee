"""An Airflow API in this process: fast, and with faults on demand.

The tests in tests/gateways/airflow run against both this and the real one, so the two cannot drift.
"""

from sandbox.fake_airflow.controls import FakeAirflow
from sandbox.fake_airflow.faults import Fault

__all__ = ["FakeAirflow", "Fault"]
