"""The partitions from one to another, for a backfill or a backtest."""

from itertools import islice

from dagcue.core.errors import Invalid
from dagcue.core.rules.rule import Rule
from dagcue.core.time.partition import Grain, Partition, PartitionError
from dagcue.services.actions.decisions import parse_partition


def scheduled_between(rule: Rule, first: str, last: str, most: int) -> list[Partition]:
    """Both ends are included. Those for which a schedule does not fire, such as holidays, are left out."""
    timeline = rule.timeline
    if timeline.grain is Grain.KEY:
        raise Invalid(
            {"rule": "Its partitions are keys, which have no range. Open or retry them one by one."}
        )
    ends = parse_partition(rule, first, "from"), parse_partition(rule, last, "to")
    try:
        found = list(islice(timeline.between(*ends), most + 1))
    except PartitionError as error:
        raise Invalid({"to": str(error)}) from None
    if not found:
        raise Invalid({"to": f"{ends[1].key} is before {ends[0].key}. Swap them."})
    if len(found) > most:
        raise Invalid(
            {"to": f"That is more than {most:,} partitions. Stop at {found[most - 1].key} or earlier."}
        )
    return [each for each in found if timeline.schedule is None or timeline.tick_of(each)]
