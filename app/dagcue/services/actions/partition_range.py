"""Lists the partitions in a range, for a backfill or a backtest."""

from itertools import islice

from dagcue.core.errors import Invalid
from dagcue.core.rules.rule import Rule
from dagcue.core.time.partition import Grain, Partition, PartitionError
from dagcue.services.actions.decisions import parse_partition


def scheduled_between(rule: Rule, first: str, last: str, limit: int) -> list[Partition]:
    """Returns the partitions from `first` to `last` inclusive. Raises Invalid if they exceed `limit`.

    Those for which the rule's schedule does not fire, such as holidays, are left out.
    """
    timeline = rule.timeline
    if timeline.grain is Grain.KEY:
        raise Invalid(
            {"rule": "Its partitions are keys, which have no range. Open or retry them one by one."}
        )
    ends = parse_partition(rule, first, "from"), parse_partition(rule, last, "to")
    try:
        found = list(islice(timeline.between(*ends), limit + 1))
    except PartitionError as error:
        raise Invalid({"to": str(error)}) from None
    if not found:
        raise Invalid({"to": f"{ends[1].key} is before {ends[0].key}. Swap them."})
    if len(found) > limit:
        raise Invalid(
            {"to": f"That is more than {limit:,} partitions. Stop at {found[limit - 1].key} or earlier."}
        )
    return [each for each in found if timeline.schedule is None or timeline.tick_of(each)]
