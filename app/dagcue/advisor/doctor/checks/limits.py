"""Checks for concurrency limits that slow a DAG even when no other DAG is running."""

import math
from collections import defaultdict
from collections.abc import Iterator

from dagcue.advisor.doctor.bottleneck import (
    Limit,
    TaskLevels,
    describe_parallelism,
    executor_slots,
    first_limit,
    worker_limit,
)
from dagcue.advisor.doctor.facts import Facts
from dagcue.advisor.doctor.formatting import PERMISSION_FIX, format_names, unchecked, unchecked_among
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.text import pluralise


def check(facts: Facts) -> Iterator[Finding]:
    """Reports each limit that slows or blocks a DAG, and executor settings that do not fit the load."""
    by_limit: dict[str, list[tuple[str, Limit]]] = defaultdict(list)
    for name, details in facts.details.items():
        limit = first_limit(details, facts.capacity)
        if limit and (limit.slows_one_run or _is_one_task_pool(limit)):
            by_limit[limit.text].append((name, limit))
    yield from map(_limit_finding, by_limit.values())
    yield from _check_celery(facts)
    yield from _check_pod_batch(facts)
    yield from _report_unread(facts)


def _is_one_task_pool(limit: Limit) -> bool:
    """Returns whether the limit is a pool that fits one task, which serialises every run that uses it."""
    return limit.kind == "pool" and limit.allows == 1


def _limit_finding(limited: list[tuple[str, Limit]]) -> Finding:
    """Returns one finding for all the DAGs that reach the same limit first."""
    dags = [name for name, _ in limited]
    limit = max((limit for _, limit in limited), key=lambda limit: limit.wanted)
    details = {"dags": dags, "limit": limit.kind, "allows": int(limit.allows)}
    if limit.pool:
        details["pool"] = limit.pool
    if limit.allows <= 0:
        message = f"Tasks of {format_names(dags)} can never start, because of {limit.text}."
        return Finding("limit_blocks", Severity.ERROR, message, limit.fix, details)
    if not limit.slows_one_run:
        demand = "so overlapping runs wait for each other"
    elif math.isinf(limit.wanted):
        demand = "however far a mapped task expands"
    else:
        demand = f"although one run could start {limit.wanted:.0f}"
    allowed = pluralise(int(limit.allows), "task")
    message = f"The limit that slows {format_names(dags)} is {limit.text}: {allowed} at a time, {demand}."
    return Finding("limit_binds", Severity.ADVICE, message, limit.fix, details)


def _check_celery(facts: Facts) -> Iterator[Finding]:
    """Reports Celery workers whose total capacity differs from what the schedulers can send them."""
    per_worker, slots = worker_limit(facts.capacity), executor_slots(facts.capacity)
    workers = facts.capacity.workers
    if not per_worker or not slots:
        return
    parallelism, needed = describe_parallelism(facts.capacity), math.ceil(slots / per_worker.number)
    if workers is None and needed > 1:
        cause = (
            f"Airflow's API does not count them. With {per_worker}, it takes {needed} to fill {parallelism}"
        )
        yield unchecked("whether there are enough Celery workers", cause, "Pass --workers.")
    elif workers and (room := int(per_worker.number) * workers) != slots:
        message = (
            f"Celery has room for {pluralise(room, 'task')}: {per_worker} on {pluralise(workers, 'worker')}."
        )
        if room < slots:
            message += f" {parallelism} hands it {slots}, and the rest wait in the broker."
            fix = f"Run {needed} workers, or raise {per_worker.label}."
        else:
            message += f" {parallelism} hands it only {slots}."
            fix = f"Raise {facts.config.label('parallelism')}, or run {pluralise(needed, 'worker')}."
        yield Finding("celery_capacity", Severity.ADVICE, message, fix, {"room": room, "slots": slots})


def _check_pod_batch(facts: Facts) -> Iterator[Finding]:
    """Reports a Kubernetes executor that creates too few pods in each scheduler loop."""
    batch = facts.config.get("worker_pods_creation_batch_size")
    if not batch or batch.number < 1 or not facts.config.uses("kubernetes"):
        return
    slots, bursts = executor_slots(facts.capacity) or math.inf, {}
    for name, details in facts.details.items():
        if not isinstance(details.graph, Unread):
            limit = first_limit(details, facts.capacity)
            bursts[name] = min(TaskLevels(details.graph).widest(), limit.allows if limit else slots, slots)
    slowed = [name for name, burst in bursts.items() if burst >= 4 * batch.number]
    if slowed or batch.number == 1:
        message = f"With {batch}, each scheduler loop starts {pluralise(int(batch.number), 'pod')}."
        if slowed:
            message += f" Tasks of {format_names(slowed)} that could start together need four loops or more."
        fix = (
            f"Raise {batch.label} to what the cluster's API server tolerates, such as "
            f"{max(16, 4 * batch.number):.0f}."
        )
        yield Finding("pod_batch", Severity.ADVICE, message, fix, {"dags": slowed})


def _report_unread(facts: Facts) -> Iterator[Finding]:
    """Reports the DAGs, tasks and pools that could not be read."""
    if isinstance(facts.dags, Unread):
        yield unchecked("the DAGs and their limits", facts.dags.cause)
    elif facts.dags.partial:
        cause = f"dagcue lists {len(facts.dags.items):,} of {facts.dags.total:,}"
        yield unchecked("the rest of the DAGs", cause, "Name one with --dag.")
    if facts.skipped_dags:
        what = f"the limits and XComs of {pluralise(facts.skipped_dags, 'more DAG')}"
        cause = f"only {len(facts.details)} were read in detail"
        yield unchecked(what, cause, "Name one with --dag, or raise --max-dags.")
    yield from unchecked_among("the tasks of", {name: dag.graph for name, dag in facts.details.items()})
    task_limits = {name: dag.task_limits for name, dag in facts.details.items()}
    fix = "Look for max_active_tis_per_dag in the DAG's file."
    yield from unchecked_among("the limits on single tasks of", task_limits, fix)
    pools = {
        name: pool
        for name, pool in facts.capacity.pools.items()
        if isinstance(pool, Unread) and not pool.absent
    }
    hint = " Airflow 2 and 3.0 answer 500 for a pool with no limit." if facts.config.release < (3, 1) else ""
    yield from unchecked_among("the slots of pool", pools, PERMISSION_FIX + hint)
