"""Works out which partitions and members of another rule a node waits on, or is awaited by."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from dagcue.core.conditions.base import Condition
from dagcue.core.conditions.dag import Dag, UpstreamRun
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.conditions.run_conf import keys_by_name
from dagcue.core.lineage.graph import Node
from dagcue.core.member import Selector, select
from dagcue.core.rules.matching import Subscription, partitions_fed_by_rule
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.run_settings import logical_date
from dagcue.core.rules.stored import StoredRule
from dagcue.core.time.alignment import bounds, counterpart, span_in
from dagcue.core.time.partition import Grain, Partition, PartitionError
from dagcue.core.time.period_table import LONGEST_PERIOD
from dagcue.core.time.timeline import Timeline

# The kinds of subscription that say which rules launch a DAG, and which wait on it or on one of its tasks.
LAUNCHES, AWAITS = "launches", "awaits"


@dataclass(frozen=True, eq=False)
class Link:
    """Leads from a node to the selected members of one partition of a rule."""

    origin: Node
    stored: StoredRule
    partition: Partition
    selector: Selector
    # These pass to the edge.
    condition: Condition | None
    is_finer: bool = False


def dag_name(airflow: str, dag: str) -> str:
    """Returns the topic of a `LAUNCHES` or `AWAITS` subscription."""
    return f"{airflow}/{dag}"


def launched_dags(rule: Rule) -> set[str]:
    return {dag_name(airflow, dag) for airflow, dag in rule.targets}


def dag_subscriptions(rule: Rule) -> set[Subscription]:
    """Returns the subscriptions by which a walk finds the rule from a DAG."""
    awaited = {dag_name(each.airflow, each.dag) for each in rule.named.values() if isinstance(each, Dag)}
    launched = {Subscription(LAUNCHES, each) for each in launched_dags(rule)}
    return launched | {Subscription(AWAITS, each) for each in awaited}


def waits_on(condition: Condition, upstream: Rule) -> bool:
    """Says whether the condition waits on that rule, or on a DAG that it launches."""
    if isinstance(condition, Dag):
        return not upstream.shadow and dag_name(condition.airflow, condition.dag) in launched_dags(upstream)
    return isinstance(condition, UpstreamRule) and condition.rule == upstream.name


def links_upstream(node: Node, condition: Condition, upstream: StoredRule) -> Iterator[Link]:
    """Yields what one of the node's conditions needs of the rule that it waits on."""
    own, rule = node.rule.timeline, upstream.rule
    if not waits_on(condition, rule):
        return
    selector = select(rule.keys, _wanted_upstream(node, condition))
    # Partitions that cannot be lined up make the condition unknown, and its evidence then says why.
    with suppress(PartitionError):
        timeline = condition.timeline_of_parts(own)
        for part in condition.parts(own, node.partition):
            if isinstance(condition, Dag):
                partitions, is_finer = _launching(rule, condition, timeline, part), False
            else:
                partitions, is_finer = _aligned(rule.timeline, timeline, part)
            yield from (Link(node, upstream, each, selector, condition, is_finer) for each in partitions)


def links_downstream(node: Node, downstream: StoredRule) -> Iterator[Link]:
    """Yields the partitions and members of a rule whose conditions wait on the node."""
    rule, keys = downstream.rule, node.member.keys if node.member else {}
    for condition in rule.named.values():
        if not waits_on(condition, node.rule):
            continue
        with suppress(PartitionError):
            if isinstance(condition, UpstreamRule):
                own = node.rule.timeline
                fed, _ = partitions_fed_by_rule(rule.timeline, condition, own, node.partition)
                is_finer = counterpart(own, rule.timeline, fed[0]) is None if fed else False
                selector = select(rule.keys, keys)
                yield from (Link(node, downstream, each, selector, condition, is_finer) for each in fed)
            elif isinstance(condition, Dag) and _may_count_run(node, condition):
                placed = condition.partition_of(_run_of(node.rule, node.partition), rule.timeline)
                names = keys_by_name(condition.conf, rule.keys)
                selector = select(rule.keys, {key: keys[name] for name, key in names.items() if name in keys})
                partition = rule.timeline.shift(placed, -condition.shift)
                yield Link(node, downstream, partition, selector, condition)


def _wanted_upstream(node: Node, condition: Condition) -> Mapping[str, str]:
    """Returns the values that the upstream's members must have.

    A `dag` condition names them in its `conf`, where an entry is taken to be the upstream's key of that name.
    """
    keys = node.member.keys if node.member else {}
    if not isinstance(condition, Dag):
        return keys
    return _constants(condition) | {
        name: keys[key] for name, key in keys_by_name(condition.conf, keys).items()
    }


def _constants(condition: Dag) -> dict[str, str]:
    return {name: str(template.source) for name, template in condition.conf if template.constant}


def _may_count_run(node: Node, condition: Dag) -> bool:
    """Says whether the node's run is, as far as is known, of the condition's DAG and has its `conf`."""
    run = node.decision.run if node.decision else None
    keys = node.member.keys if node.member else {}
    has_conf = all(keys.get(name, value) == value for name, value in _constants(condition).items())
    return has_conf and (run is None or run.dag == condition.dag)


@lru_cache(maxsize=1024)
def _aligned(upstream: Timeline, own: Timeline, part: Partition) -> tuple[tuple[Partition, ...], bool]:
    """Returns the upstream's partitions that match a partition, and whether they are finer."""
    if single := counterpart(upstream, own, part):
        return (single,), False
    return tuple(upstream.scheduled_within(*span_in(upstream, own, part))), True


@lru_cache(maxsize=1024)
def _launching(rule: Rule, condition: Dag, own: Timeline, part: Partition) -> tuple[Partition, ...]:
    """Returns the rule's partitions whose runs the condition would place in that part."""
    timeline, (start, end) = rule.timeline, bounds(part)
    # A run is dated by its partition or by its tick, and `ds` can move that by up to a day.
    around = _around(timeline, start - timedelta(days=1), end + timedelta(days=1))
    nearby = (each for each in around if not timeline.schedule or timeline.tick_of(each))
    return tuple(each for each in nearby if condition.partition_of(_run_of(rule, each), own) == part)


def _around(timeline: Timeline, start: datetime, end: datetime) -> Iterator[Partition]:
    """Yields the partitions from `start` to `end`, and all others whose tick may fall in that time."""
    before, after = min(timeline.offset, 0) - 1, max(timeline.offset, 0) + 1
    if timeline.periods:
        # A shift would fail at either end of the table.
        return timeline.overlapping(start + before * LONGEST_PERIOD, end + after * LONGEST_PERIOD)
    first, last = timeline.containing(start), timeline.containing(end)
    return timeline.between(timeline.shift(first, before), timeline.shift(last, after))


def _run_of(rule: Rule, partition: Partition) -> UpstreamRun:
    """Returns the run that the rule would launch for the partition, with only the dates that place it."""
    if rule.timeline.grain is Grain.KEY:
        raise PartitionError("The run of a key has no date until it is launched.")
    tick = rule.timeline.tick_of(partition)
    ran_at = tick or bounds(rule.timeline.shift(partition, -rule.timeline.offset))[0]
    return UpstreamRun("", "", logical_date(rule.logical_date, rule.timeline, partition, tick), ran_at, None)
