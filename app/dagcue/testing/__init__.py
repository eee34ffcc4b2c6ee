"""Runs rules on the real services, with a virtual clock and stand-ins for the outside world.

This is a public interface, which docs/testing.md describes. `dagcue test` is built on it.
"""

from dagcue.testing.errors import ExpectationFailed, InvalidTest
from dagcue.testing.simulation import Simulation

__all__ = ["ExpectationFailed", "InvalidTest", "Simulation"]
