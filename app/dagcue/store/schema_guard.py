"""Keeps a running process from writing to a database that a newer dagcue has migrated."""

import threading

import sqlalchemy as sa
import structlog

from dagcue.core.errors import Superseded

log = structlog.get_logger()


class SchemaGuard:
    """Compares the database's schema with the one that this process knows. Ids sort in the order of age."""

    def __init__(self, known: str) -> None:
        self._known = known
        self._newer: str | None = None
        self._log_once = threading.Lock()
        # A query that gives 1, or fails if the schema is newer. Plain SQL can raise an error in no other way,
        # and an error lets the test share a round trip with the BEGIN or the INSERT that it guards.
        self.assertion = f"SELECT 1 / count(*) FROM alembic_version WHERE version_num <= '{known}'"

    @property
    def is_superseded(self) -> bool:
        """Whether a newer schema has been seen. That lasts for the life of the process."""
        return self._newer is not None

    def check(self, connection: sa.Connection) -> None:
        """Reads the database's schema, and raises Superseded if it is newer."""
        found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
        if found and found > self._known:
            self._newer = found
            if self._log_once.acquire(blocking=False):
                advice = "This process takes no more work. Replace it with the newer dagcue."
                log.warning("schema_is_newer", schema=found, known=self._known, advice=advice)
        self.refuse_if_superseded()

    def refuse_if_superseded(self) -> None:
        if self._newer:
            raise Superseded(
                f"A newer dagcue has upgraded the database to schema {self._newer}. This process knows "
                f"{self._known}, and takes no more work. Try again, to reach an upgraded one."
            )
