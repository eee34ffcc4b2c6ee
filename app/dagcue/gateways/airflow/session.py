"""The interface of a signed-in session with an Airflow, and the version that it has found."""

import re
from dataclasses import dataclass
from typing import Protocol

from dagcue.gateways.airflow.transport import Reply, Request

# The root of the API, by Airflow's major version.
ROOTS = {3: "/api/v2", 2: "/api/v1"}


@dataclass(frozen=True)
class Server:
    version: str
    # 2 or 3, which decides the API to use.
    major: int

    def is_before(self, release: str) -> bool:
        """Says whether this Airflow is older than a release of Airflow 3, such as "3.2"."""
        return self.major == 2 or _numbers(self.version) < _numbers(release)


class Session(Protocol):
    """Sends requests to the right API for an Airflow's version, and signs in again when needed.

    Threads may share it. A call that gets no reply, or cannot sign in, raises `CallFailed`.
    """

    # What messages call this Airflow.
    name: str
    # The last major version that was detected, for building links without a call.
    major: int

    def web_url(self) -> str | None:
        """Returns the address for links, or None if it is not known yet. It never waits."""

    def server(self, *, refresh: bool = False) -> Server:
        """Returns Airflow's version, detecting it first if it is not cached or `refresh` is set."""

    def sign_in(self) -> None:
        """Signs in, unless it has already."""

    def call(self, server: Server, request: Request) -> Reply:
        """Sends a request under the API's root."""

    def close(self) -> None:
        """Closes its connections."""


def _numbers(version: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", version)[:2]]
