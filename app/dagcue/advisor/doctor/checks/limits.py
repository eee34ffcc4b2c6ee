"""Limits that slow a DAG even when it has Airflow to itself."""

import math
from collections import defaultdict
from collections.abc import Iterator

from dagcue.advisor.doctor.binding import (
    Limit,
    Stages,
    binding,
    describe_parallelism,
    executor_slots,
    per_worker,
)
from dagcue.advisor.doctor.facts import Facts
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.wording import PERMISSION, some, unchecked, unchecked_among
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.text import pluralise


def check(facts: Facts) -> Iterator[Finding]:
    by_limit: dict[str, list[tuple[str, Limit]]] = defaultdict(list)
    for name, shape in facts.shapes.items():
        if (limit := binding(shape, facts.capacity)) and (limit.slows_one_run or _one_slot(limit)):
            by_limit[limit.text].append((name, limit))
    yield from map(_bound, by_limit.values())
    yield from _celery(facts)
    yield from _pods(facts)
    yield from _gaps(facts)


def _one_slot(limit: Limit) -> bool:
    """It makes every run, and every other DAG in the pool, take turns."""
    return limit.kind == "pool" and limit.allows == 1


def _bound(bound: list[tuple[str, Limit]]) -> Finding:
    dags = [name for name, _ in bound]
    limit = max((limit for _, limit in bound), key=lambda it: it.wanted)
    details = {"dags": dags, "limit": limit.kind, "allows": int(limit.allows)}
    details |= {"pool": limit.pool} if limit.pool else {}
    if limit.allows <= 0:
        message = f"Tasks of {some(dags)} can never start, because of {limit.text}."
        return Finding("limit_blocks", Severity.ERROR, message, limit.fix, details)
    if not limit.slows_one_run:
        demand = "so runs that overlap take turns"
    elif math.isinf(limit.wanted):
        demand = "however far a mapped task expands"
    else:
        demand = f"where one run could start {limit.wanted:.0f}"
    message = (
        f"The limit that binds {some(dags)} is {limit.text}: {pluralise(int(limit.allows), 'task')} at a time"
    )
    return Finding("limit_binds", Severity.ADVICE, f"{message}, {demand}.", limit.fix, details)


def _celery(facts: Facts) -> Iterator[Finding]:
    each, slots, workers = per_worker(facts.capacity), executor_slots(facts.capacity), facts.capacity.workers
    if not each or not slots:
        return
    parallelism, needed = describe_parallelism(facts.capacity), math.ceil(slots / each.number)
    if workers is None and needed > 1:
        cause = f"Airflow's API does not count them. With {each}, it takes {needed} to fill {parallelism}"
        yield unchecked("whether there are enough Celery workers", cause, "Pass --workers.")
    elif workers and (room := int(each.number) * workers) != slots:
        message = f"Celery has room for {pluralise(room, 'task')}: {each} on {pluralise(workers, 'worker')}."
        if room < slots:
            message += f" {parallelism} hands it {slots}, and the rest wait in the broker."
            fix = f"Run {needed} workers, or raise {each.label}."
        else:
            message += f" {parallelism} hands it only {slots}."
            fix = f"Raise {facts.config.label('parallelism')}, or run {pluralise(needed, 'worker')}."
        yield Finding("celery_capacity", Severity.ADVICE, message, fix, {"room": room, "slots": slots})


def _pods(facts: Facts) -> Iterator[Finding]:
    batch = facts.config.get("worker_pods_creation_batch_size")
    if not batch or batch.number < 1 or not facts.config.uses("kubernetes"):
        return
    slots, bursts = executor_slots(facts.capacity) or math.inf, {}
    for name, shape in facts.shapes.items():
        if not isinstance(shape.graph, Unread):
            limit = binding(shape, facts.capacity)
            bursts[name] = min(Stages(shape.graph).widest(), limit.allows if limit else slots, slots)
    slowed = [name for name, burst in bursts.items() if burst >= 4 * batch.number]
    if slowed or batch.number == 1:
        message = f"With {batch}, each scheduler loop starts {pluralise(int(batch.number), 'pod')}."
        message += f" Tasks of {some(slowed)} that could start together need four loops or more." * bool(
            slowed
        )
        fix = (
            f"Raise {batch.label} to what the cluster's API server tolerates, such as "
            f"{max(16, 4 * batch.number):.0f}."
        )
        yield Finding("pod_batch", Severity.ADVICE, message, fix, {"dags": slowed})


def _gaps(facts: Facts) -> Iterator[Finding]:
    if isinstance(facts.dags, Unread):
        yield unchecked("the DAGs and their limits", facts.dags.cause)
    elif facts.dags.partial:
        cause = f"dagcue lists {len(facts.dags.items):,} of {facts.dags.total:,}"
        yield unchecked("the rest of the DAGs", cause, "Name one with --dag.")
    if facts.passed_over:
        what = f"the limits and XComs of {pluralise(facts.passed_over, 'more DAG')}"
        cause = f"only {len(facts.shapes)} got a close look"
        yield unchecked(what, cause, "Name one with --dag, or raise --max-dags.")
    yield from unchecked_among("the tasks of", {name: it.graph for name, it in facts.shapes.items()})
    own = {name: it.task_limits for name, it in facts.shapes.items()}
    fix = "Look for max_active_tis_per_dag in the DAG's file."
    yield from unchecked_among("the limits on single tasks of", own, fix)
    pools = {
        name: it for name, it in facts.capacity.pools.items() if isinstance(it, Unread) and not it.absent
    }
    hint = " Airflow 2 and 3.0 answer 500 for a pool with no limit." * (facts.config.release < (3, 1))
    yield from unchecked_among("the slots of pool", pools, PERMISSION + hint)
