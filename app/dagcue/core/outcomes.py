"""A running summary of how the calls to one connection, or the deliveries to one hook, have gone."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum


class Watched(StrEnum):
    """The kinds of thing whose outcomes are kept. These names are stored."""

    # Each HTTP call to an Airflow.
    AIRFLOW = "airflow"
    # Each poll of an Airflow's runs.
    POLL = "poll"
    SOURCE = "source"
    # The reads of a source that failed because of what one rule asked for, such as a missing table.
    BAD_READ = "bad_read"
    CHANNEL = "channel"
    HOOK = "hook"
    LOOP = "loop"
    # Each attempt to take messages from a queue, and each measurement of its lag.
    QUEUE = "queue"
    QUEUE_LAG = "queue_lag"


# A kind, and the name of one thing of that kind.
Subject = tuple[Watched, str]


@dataclass(frozen=True)
class Outcomes:
    """When something last worked and last failed. The default says that it has never been tried."""

    worked_at: datetime | None = None
    failed_at: datetime | None = None
    # Why it last failed. Several teams see this, so it holds no secret, and nothing of a rule or a sender.
    cause: str | None = None
    # The failures since it last worked.
    failures: int = 0
    total_failures: int = 0

    @classmethod
    def of_one(cls, cause: str | None, at: datetime) -> "Outcomes":
        """Returns the summary of one try, which failed if there is a cause."""
        return cls(worked_at=at) if cause is None else cls(None, at, cause, 1, 1)

    def failing_within(self, span: timedelta, now: datetime) -> bool:
        """Says whether the latest try failed, and was no longer ago than `span`."""
        return self.failures > 0 and self.failed_at is not None and now - self.failed_at <= span

    def plus(self, other: "Outcomes") -> "Outcomes":
        """Adds a summary that was collected later. It may be another process's, so its times may be older."""
        failures = 0
        if self.failed_at and not (other.worked_at and other.worked_at >= self.failed_at):
            failures += self.failures
        if other.failed_at and not (self.worked_at and self.worked_at > other.failed_at):
            failures += other.failures
        failed_at = _latest(self.failed_at, other.failed_at)
        return Outcomes(
            _latest(self.worked_at, other.worked_at),
            failed_at,
            other.cause if other.failed_at == failed_at else self.cause,
            failures,
            self.total_failures + other.total_failures,
        )


def _latest(*times: datetime | None) -> datetime | None:
    return max(filter(None, times), default=None)
