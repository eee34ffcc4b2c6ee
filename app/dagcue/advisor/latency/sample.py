"""Reads a DAG's recent runs, and the settings and limits that affect their speed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from dagcue.advisor.doctor import gather, records
from dagcue.advisor.doctor.bottleneck import TaskLevels
from dagcue.advisor.doctor.dagcue_reader import DagcueReader
from dagcue.advisor.doctor.facts import Capacity, DagDetails
from dagcue.advisor.doctor.probe import Probe, Unread
from dagcue.advisor.doctor.records import Dag, Run, TaskInstance
from dagcue.advisor.doctor.xcoms import XComSampler, XComUsage
from dagcue.advisor.latency.stages import Timing, time_run

_MAX_TASKS_PER_RUN = 2000
_MAX_TASKS = 10_000
_XCOM_RUNS = 5


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Everything that was read about a DAG's recent runs."""

    airflow: str
    version: str
    details: DagDetails
    capacity: Capacity
    # Newest first.
    timings: list[Timing]
    # The XComs of the newest runs, by run id.
    xcoms: Mapping[str, XComUsage | Unread] = field(default_factory=dict)
    # The runs that could not be timed, by run id.
    left_out: Mapping[str, Unread] = field(default_factory=dict)
    # Whether dagcue launched any of the runs, going by their ids.
    has_dagcue_runs: bool = False
    # The reason to give if dagcue's own stages have no samples.
    no_launches: str = "dagcue launched none of these runs"

    @property
    def is_2(self) -> bool:
        return self.capacity.config.release[0] == 2


def take(
    probe: Probe,
    reader: DagcueReader,
    overrides: gather.Overrides,
    dag: Dag,
    max_runs: int,
    after: datetime | None,
) -> Sample | Unread:
    """Reads and times the DAG's last `max_runs` finished runs, keeping those that started after `after`."""
    listed = records.read_ended_runs(probe, dag.id, max_runs)
    if isinstance(listed, Unread):
        return listed
    runs = [run for run in listed.items if run.started_at and (after is None or run.started_at > after)]
    tasks, left_out = _read_tasks(probe, runs)
    runs = [run for run in runs if run.id in tasks]
    details = gather.read_details(probe, dag)
    upstream = {} if isinstance(details.graph, Unread) else TaskLevels(details.graph).upstream
    dagcue_run_ids = [run.id for run in runs if run.id.startswith("dagcue__")]
    name = probe.airflow.settings.name
    found = reader.launches(name, dag.id, dagcue_run_ids) if dagcue_run_ids else Unread(Sample.no_launches)
    if isinstance(found, Unread):
        launches, no_launches = {}, found.cause
    else:
        launches, no_launches = found, f"{reader.name} shows no decision for these runs"
    pools = gather.read_pools(probe, gather.pools_of([details]))
    schedulers = overrides.schedulers or gather.read_schedulers(probe)
    sampler = XComSampler(probe)
    return Sample(
        airflow=name,
        version=probe.version,
        details=details,
        capacity=Capacity(gather.read_config(probe, overrides)[0], pools, schedulers, overrides.workers),
        timings=[
            time_run(run, tasks[run.id], upstream, launches.get(run.id), records_scheduled=not probe.is_2)
            for run in runs
        ],
        xcoms={run.id: sampler.measure(run) for run in runs[:_XCOM_RUNS]},
        left_out=left_out,
        has_dagcue_runs=bool(dagcue_run_ids),
        no_launches=no_launches,
    )


def _read_tasks(probe: Probe, runs: list[Run]) -> tuple[dict[str, list[TaskInstance]], dict[str, Unread]]:
    """Returns each run's task instances, and the reason for each run that was left out, both by run id.

    A run is read whole or not at all, because part of one would give a false critical path.
    """
    tasks, left_out, tasks_read = {}, {}, 0
    for run in runs:
        if tasks_read >= _MAX_TASKS:
            left_out[run.id] = Unread(f"dagcue stops after {_MAX_TASKS:,} tasks")
            continue
        listed = records.read_instances(probe, records.run_path(run), _MAX_TASKS_PER_RUN)
        if isinstance(listed, Unread):
            left_out[run.id] = listed
            continue
        tasks_read += len(listed.items)
        if listed.partial:
            left_out[run.id] = Unread(f"dagcue reads runs of up to {_MAX_TASKS_PER_RUN:,} tasks")
        else:
            tasks[run.id] = listed.items
    return tasks, left_out
