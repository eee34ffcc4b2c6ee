"""All that the services ask of the outside world. Anything with these methods can stand in for it.

Every method may block and is called from several threads. None raises for what the network does: a failure
comes back as a value.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

from dagcue.config.channels import ChannelSettings
from dagcue.config.queues import QueueSettings
from dagcue.config.settings import AirflowSettings, SourceSettings
from dagcue.core.airflow import (
    Absent,
    Broken,
    Changes,
    Conflict,
    Dag,
    DagTask,
    Rejected,
    Run,
    RunRequest,
    Task,
    Unavailable,
)
from dagcue.core.alerts.messages import AlertText
from dagcue.core.alerts.pages import PagerEvent
from dagcue.core.conditions.base import Observer
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.queues.message import Message

# Takes the name of an Airflow, the seconds that one call took, and why the call failed, if it did.
Timing = Callable[[str, float, str | None], None]
# The same for one read of a source.
ReadTiming = Callable[[str, float, Unreadable | None], None]


class AirflowClient(Protocol):
    """One Airflow."""

    def trigger(self, request: RunRequest) -> Run | Conflict | Broken | Rejected | Absent | Unavailable:
        """Asks for a run, with a single POST."""

    def run(self, dag: str, run_id: str) -> Run | Absent | Unavailable:
        """Reads one run. Only this call can prove that a run does not exist."""

    def fail_run(self, dag: str, run_id: str) -> Run | Absent | Unavailable:
        """Stops an unfinished run by marking it failed, and returns the run as it then stands."""

    def changed_runs(self, since: datetime, prefix: str | None = None) -> Changes | Unavailable:
        """Lists the runs that have changed since then, or only those whose id has that prefix."""

    def active_runs(self, prefix: str | None = None) -> list[Run] | Unavailable:
        """Lists the queued and running runs, or only those whose id has that prefix."""

    def runs_between(self, dag: str, start: datetime, end: datetime) -> list[Run] | Absent | Unavailable:
        """Lists a DAG's runs for that span of time."""

    def tasks(self, runs: Sequence[tuple[str, str]], task: str | None = None) -> list[Task] | Unavailable:
        """Lists the task instances of those runs, each given as a DAG and a run id."""

    def group_tasks(self, runs: Sequence[tuple[str, str]], group: str) -> list[Task] | Unavailable:
        """Lists the task instances of one task group in those runs, with those of the groups inside it."""

    def changed_tasks(self, dag: str, since: datetime) -> list[Task] | Absent | Unavailable:
        """Lists a DAG's task instances that have changed since then."""

    def count_runs(self, dag: str, start: datetime, end: datetime) -> int | Absent | Unavailable:
        """Says about how many runs `runs_between` would list, without reading them."""

    def dag_tasks(self, dag: str) -> list[DagTask] | Absent | Unavailable:
        """Lists the tasks that a DAG defines."""

    def named_tasks(self, dag: str, run_ids: Sequence[str], tasks: Sequence[str]) -> list[Task] | Unavailable:
        """Lists the instances of those tasks in those runs of a DAG. Neither list may be empty."""

    def tries(self, task: Task) -> list[Task] | Absent | Unavailable:
        """Lists every try of a task instance, oldest first."""

    def dag(self, dag: str) -> Dag | Absent | Unavailable: ...

    def dags(self) -> list[Dag] | Unavailable: ...

    def pools(self) -> Mapping[str, int] | Unavailable:
        """Returns how many pool slots are free in each pool."""

    def health(self) -> Mapping[str, str | None] | Unavailable:
        """Returns the status that Airflow reports for each of its components."""

    def version(self) -> str | Unavailable: ...

    def verify_access(self) -> Unavailable | None:
        """Makes a call that needs credentials, to prove that they work."""

    def warm(self) -> Unavailable | None:
        """Connects and signs in, so that the first launch need not."""

    def run_url(self, dag: str, run_id: str) -> str: ...

    def task_url(self, dag: str, run_id: str, task: str) -> str: ...

    def close(self) -> None: ...


class Source(Protocol):
    """A database, a file store or a service that conditions read."""

    def read(self, read: Hashable) -> Any:
        """Answers a read within the source's time-out, or returns `Unreadable`."""

    def probe(self) -> Unreadable | None:
        """Tries the connection."""

    def settings_error(self) -> str | None:
        """Says what is malformed in the source's settings, without quoting them."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class DeliveryFailure:
    """Why a channel did not take a message."""

    cause: str
    # Whether the channel would take no other message either.
    outage: bool = True


class Channel(Protocol):
    """A destination for alerts. A webhook gets `send_json`, a pager `send_event`, and others `send_text`."""

    # Whether it keeps incidents, which an event opens or resolves.
    is_pager: bool

    def send_json(self, alert: Mapping[str, Any], message_id: str) -> DeliveryFailure | None: ...

    def send_text(self, text: AlertText) -> DeliveryFailure | None: ...

    def send_event(self, event: PagerEvent) -> DeliveryFailure | None: ...


@dataclass(frozen=True)
class QueueFailure:
    """Why a queue cannot be read. Every team that is granted its events sees the cause."""

    cause: str
    # The queue's lag, if that could be measured all the same.
    lag: int | None = None


class Queue(Protocol):
    """An SQS queue, or Kafka topics. Any thread may call `lag` and `close`, and one thread the rest."""

    def receive(self, most: int) -> list[Message] | QueueFailure:
        """Waits a moment for messages. Those that it returned before must have been acknowledged."""

    def acknowledge(self) -> QueueFailure | None:
        """Tells the broker that the received messages are stored. After a failure, call it again."""

    def hold(self) -> None:
        """Keeps the received messages, and takes no more. Call it regularly while nothing can be stored."""

    def leave(self) -> None:
        """Stops consuming, and leaves the unacknowledged messages to other consumers."""

    def lag(self) -> int | QueueFailure:
        """Returns how many messages no consumer has acknowledged. It takes none of them."""

    def close(self) -> None: ...


class NewExecutor(Protocol):
    def __call__(self, name: str, threads: int | None = None) -> Executor:
        """Makes an executor for blocking calls. Without `threads`, every call starts at once."""


@dataclass(frozen=True)
class Gateways:
    """How to build each gateway from its settings. Building one must not connect to anything."""

    airflow: Callable[[AirflowSettings, Timing | None], AirflowClient]
    source: Callable[[SourceSettings], Source]
    # Raises ValueError for settings that it cannot use.
    channel: Callable[[ChannelSettings], Channel]
    # So does this.
    queue: Callable[[QueueSettings], Queue]
    executor: NewExecutor
    observer: Observer | None = None
