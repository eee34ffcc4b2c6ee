"""All that was read, for the checks to judge."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from dagcue.advisor.doctor.ledger import Target
from dagcue.advisor.doctor.postgres import Database
from dagcue.advisor.doctor.probe import Listing, Unread
from dagcue.advisor.doctor.records import Dag, Graph, Instance, Pool, Run
from dagcue.advisor.doctor.settings import Config
from dagcue.advisor.doctor.task_limits import TaskLimits
from dagcue.advisor.doctor.xcoms import Volume

NOT_ASKED = Unread("it was not asked for")


@dataclass(frozen=True)
class Shape:
    """A DAG that was looked at closely."""

    dag: Dag
    graph: Graph | Unread
    task_limits: TaskLimits | Unread = field(default_factory=dict)


@dataclass(frozen=True)
class Capacity:
    """What all DAGs share."""

    config: Config
    pools: Mapping[str, Pool | Unread] = field(default_factory=dict)
    # None where neither the API nor the operator has said.
    schedulers: int | None = None
    workers: int | None = None


@dataclass(frozen=True)
class Activity:
    """Unfinished runs and tasks, by state."""

    runs: Mapping[str, Listing[Run]]
    tasks: Mapping[str, Listing[Instance]]


@dataclass(frozen=True)
class ImportFailure:
    file: str
    # The exception's class alone, since its message may quote a secret.
    kind: str
    line: int | None = None


@dataclass(frozen=True, kw_only=True)
class Facts:
    now: datetime
    version: str
    capacity: Capacity
    config_refusal: Unread | None = None
    # dagcue's own `max_concurrent` for this Airflow.
    our_calls: int = 1
    health: Mapping[str, str | None] | Unread = NOT_ASKED
    dags: Listing[Dag] | Unread = NOT_ASKED
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    # How many DAGs were due a close look and got none.
    passed_over: int = 0
    activity: Activity | Unread = NOT_ASKED
    import_failures: Listing[ImportFailure] | Unread = NOT_ASKED
    parse_report: Mapping[str, float] | None = None
    # By DAG, of its last finished run.
    xcoms: Mapping[str, Volume | Unread] = field(default_factory=dict)
    targets: list[Target] | Unread = NOT_ASKED
    target_dags: Mapping[str, Dag | Unread] = field(default_factory=dict)
    # None where no URL was given.
    database: Database | Unread | None = None

    @property
    def config(self) -> Config:
        return self.capacity.config

    @property
    def is_2(self) -> bool:
        return self.config.release[0] == 2

    @property
    def live_dags(self) -> list[Dag]:
        return [] if isinstance(self.dags, Unread) else [dag for dag in self.dags.items if not dag.error]

    @property
    def parse_times(self) -> dict[str, float]:
        """Seconds by file, slowest first."""
        times = self.parse_report
        if times is None:
            times = {dag.file: dag.parse_seconds for dag in self.live_dags if dag.parse_seconds is not None}
        return dict(sorted(times.items(), key=lambda pair: -pair[1]))
