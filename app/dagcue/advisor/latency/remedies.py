"""Advice on shortening each stage, with the settings that affect it in the Airflow version at hand."""

from dagcue.advisor.doctor import bottleneck
from dagcue.advisor.doctor.formatting import format_duration
from dagcue.advisor.doctor.settings import Config
from dagcue.advisor.latency.sample import Sample
from dagcue.advisor.latency.stages import Stage

_LOOP = ("scheduler_idle_sleep_time", "max_dagruns_per_loop_to_schedule")
_SETTINGS = {
    Stage.RUN_QUEUED: ("max_active_runs_per_dag", *_LOOP),
    Stage.UPSTREAM_TO_SCHEDULED: (*_LOOP, "schedule_after_task_execution"),
    Stage.SCHEDULED_TO_QUEUED: ("parallelism", "max_active_tasks_per_dag", "max_tis_per_query"),
    Stage.UPSTREAM_TO_QUEUED: (
        "parallelism",
        "max_active_tasks_per_dag",
        *_LOOP,
        "schedule_after_task_execution",
    ),
}
_ADVICE = {
    Stage.DAGCUE_WAIT: (
        "The rule was waiting for its inputs, which no Airflow setting speeds up. "
        "A shorter wait.every, or an event in place of a poll, notices them sooner."
    ),
    Stage.DAGCUE_LAUNCH: (
        "A decision's history says what held it: the rule's max_running, order, not_while or pool, the DAG's "
        "max_active_runs or pause, or max_queued and max_per_second in dagcue.toml."
    ),
    Stage.UPSTREAM_TO_SCHEDULED: (
        "This is the scheduler's loop, or depends_on_past: give the scheduler CPU, or join short tasks."
    ),
    Stage.RUNNING: "No setting shortens a task's own work: speed it up, or split it into parallel tasks.",
    Stage.EARLIER_TRIES: "Read the log of its first try for why it failed, or shorten its retry_delay.",
}


def settings_of(stage: Stage, config: Config) -> list[str]:
    """Returns the keys of the settings that affect a stage in this version of Airflow."""
    if stage is Stage.QUEUED_TO_STARTED:
        return _start_up_settings(config)
    return [key for key in _SETTINGS.get(stage, ()) if config.has(key)]


def _start_up_settings(config: Config) -> list[str]:
    """Returns the settings that affect a task's start. If the executor is unknown, it covers them all."""
    keys = ["execute_tasks_new_python_interpreter"] if config.release[0] == 2 else ["workers"]
    unknown = config.get("executor") is None
    if config.uses("kubernetes") or unknown:
        keys.insert(0, "worker_pods_creation_batch_size")
    if config.uses("celery") or unknown:
        keys.insert(0, "worker_autoscale" if config.get("worker_autoscale") else "worker_concurrency")
    return ["executor", *keys]


def remedy(stage: Stage, sample: Sample) -> str:
    """Returns advice on shortening a stage, followed by the current values of the settings that affect it."""
    config = sample.capacity.config
    settings = "; ".join(map(config.describe, settings_of(stage, config)))
    advice = _advice(stage, sample)
    return f"{advice}\nSettings that act on it: {settings}." if settings else advice


def _advice(stage: Stage, sample: Sample) -> str:
    dag = sample.details.dag
    # Airflow 3 marks a task as started before it parses the DAG file. Airflow 2 parses the file first.
    parses_in = Stage.QUEUED_TO_STARTED if sample.is_2 else Stage.RUNNING
    parsing = ""
    if stage is parses_in and (dag.parse_seconds is None or dag.parse_seconds >= 1):
        took = f", which takes {format_duration(dag.parse_seconds)}" if dag.parse_seconds else ""
        parsing = f" Each task first parses {dag.file}{took}: see `dagcue lint`."
    if stage is Stage.RUN_QUEUED:
        return (
            "A run stays queued while the DAG is paused or at its "
            f"max_active_runs, now {dag.max_active_runs}."
        )
    if stage in (Stage.SCHEDULED_TO_QUEUED, Stage.UPSTREAM_TO_QUEUED):
        return _limit_advice(sample)
    if stage is Stage.QUEUED_TO_STARTED:
        return (
            "The task was waiting for a free worker to start it: add workers, or speed up their start-up."
            + parsing
        )
    return _ADVICE[stage] + parsing


def _limit_advice(sample: Sample) -> str:
    """Returns advice that names the first concurrency limit that the DAG reaches."""
    limit = bottleneck.first_limit(sample.details, sample.capacity)
    if limit is None or limit.kind == "max_active_runs":
        return (
            "None of this DAG's limits explains it. Other DAGs may fill a pool or the "
            "executor: run `dagcue doctor` while its tasks are waiting."
        )
    return f"The first limit that this DAG meets is now {limit.text}. {limit.fix}"
