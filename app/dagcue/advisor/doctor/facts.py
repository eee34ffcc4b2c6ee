"""Everything that the doctor read. This is the input of the checks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from dagcue.advisor.doctor.dagcue_reader import Target
from dagcue.advisor.doctor.postgres import Database
from dagcue.advisor.doctor.probe import Listing, Unread
from dagcue.advisor.doctor.records import Dag, Graph, Pool, Run, TaskInstance
from dagcue.advisor.doctor.settings import Config
from dagcue.advisor.doctor.task_limits import TaskLimits
from dagcue.advisor.doctor.xcoms import XComUsage

NOT_ASKED = Unread("it was not asked for")


@dataclass(frozen=True)
class DagDetails:
    """A DAG with its task graph and its per-task limits."""

    dag: Dag
    graph: Graph | Unread
    task_limits: TaskLimits | Unread = field(default_factory=dict)


@dataclass(frozen=True)
class Capacity:
    """The settings and resources that all DAGs share."""

    config: Config
    pools: Mapping[str, Pool | Unread] = field(default_factory=dict)
    # How many schedulers and Celery workers run, or None if neither the API nor the command line says.
    schedulers: int | None = None
    workers: int | None = None


@dataclass(frozen=True)
class Activity:
    """The unfinished runs and task instances, by state."""

    runs: Mapping[str, Listing[Run]]
    tasks: Mapping[str, Listing[TaskInstance]]


@dataclass(frozen=True)
class ImportFailure:
    file: str
    # The name of the exception's class. Its message is dropped because it may quote a secret.
    kind: str
    line: int | None = None


@dataclass(frozen=True, kw_only=True)
class Facts:
    """The state of one Airflow. Each part that could not be read is an `Unread`."""

    now: datetime
    version: str
    capacity: Capacity
    # Why /config could not be read, or None if it was read.
    config_error: Unread | None = None
    # dagcue's own `max_concurrent` for this Airflow.
    max_concurrent: int = 1
    health: Mapping[str, str | None] | Unread = NOT_ASKED
    dags: Listing[Dag] | Unread = NOT_ASKED
    details: Mapping[str, DagDetails] = field(default_factory=dict)
    # How many DAGs were left out of `details` because of --max-dags.
    skipped_dags: int = 0
    activity: Activity | Unread = NOT_ASKED
    import_failures: Listing[ImportFailure] | Unread = NOT_ASKED
    # Parse times in seconds by file, from --parse-report.
    parse_report: Mapping[str, float] | None = None
    # The XComs of each DAG's last finished run, by DAG id.
    xcoms: Mapping[str, XComUsage | Unread] = field(default_factory=dict)
    # The DAGs that dagcue's rules launch, and what Airflow says about each of them.
    targets: list[Target] | Unread = NOT_ASKED
    target_dags: Mapping[str, Dag | Unread] = field(default_factory=dict)
    # None if no database URL was given.
    database: Database | Unread | None = None

    @property
    def config(self) -> Config:
        return self.capacity.config

    @property
    def is_2(self) -> bool:
        return self.config.release[0] == 2

    @property
    def live_dags(self) -> list[Dag]:
        """The DAGs whose files exist and import without error. Paused DAGs are included."""
        return [] if isinstance(self.dags, Unread) else [dag for dag in self.dags.items if not dag.error]

    @property
    def parse_times(self) -> dict[str, float]:
        """The parse time of each file in seconds, slowest first. A parse report overrides the API."""
        times = self.parse_report
        if times is None:
            times = {dag.file: dag.parse_seconds for dag in self.live_dags if dag.parse_seconds is not None}
        return dict(sorted(times.items(), key=lambda pair: -pair[1]))
