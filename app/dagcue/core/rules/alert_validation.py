"""Checks a rule's `notify` and `deadlines` when the rule is saved."""

from collections.abc import Iterator

from dagcue.core.access import Catalog, Use
from dagcue.core.notify import AlertKind, requested_kinds
from dagcue.core.rules.deadline import Origin
from dagcue.core.rules.message_scope import MESSAGE_SCOPE, unknown_name_errors
from dagcue.core.rules.rule import Rule
from dagcue.core.time.partition import Grain

NO_CHANNEL = (
    "No channel gets its alerts, so they will only be listed. Add notify to the rule, or to its team."
)


def alert_errors(rule: Rule) -> Iterator[tuple[str, str]]:
    """Yields the field and message of each error in the rule's messages and deadlines."""
    # A message cannot see a condition's extras, such as an event's `data`, because decisions do not keep
    # them.
    scope = dict.fromkeys(rule.named, ("value", "met"))
    for index, entry in enumerate(rule.notify):
        for error in unknown_name_errors(
            entry.message, {**scope, **MESSAGE_SCOPE, "params": tuple(rule.params)}
        ):
            yield f"notify.{index}.message", error
    for index, deadline in enumerate(rule.deadlines):
        path = f"deadlines.{index}"
        if any(each.name == deadline.name for each in rule.deadlines[:index]):
            yield f"{path}.name", f"Two deadlines are named '{deadline.name}'. Rename one."
        if deadline.origin is Origin.AT and rule.timeline.schedule is None:
            yield (
                f"{path}.at",
                "at counts from a tick, and the rule has no schedule. Use from: partition_end or opened.",
            )
        if deadline.origin is Origin.PARTITION_END and rule.timeline.grain is Grain.KEY:
            yield f"{path}.from", "A key has no end. Use from: opened."
        if rule.is_gate and deadline.reach == "launched":
            yield f"{path}.reach", "A gate launches nothing. Use succeeded, or give the rule a launch."
        if rule.is_gate and deadline.origin in (Origin.QUEUED, Origin.AVERAGE_RUNTIME):
            yield f"{path}.from", "A gate has no run to count from. Use from: opened, or give it a launch."


def channel_errors(rule: Rule, catalog: Catalog) -> Iterator[tuple[str, str]]:
    """Yields the field and message for each channel that the rule's team may not use.

    This is separate from `Rule.grant_errors`, because losing a channel must not stop the rule's launches.
    """
    lists = {f"notify.{index}": each.channels for index, each in enumerate(rule.notify)}
    lists |= {f"deadlines.{index}": each.channels for index, each in enumerate(rule.deadlines)}
    for path, names in lists.items():
        for position, name in enumerate(names):
            use = Use(f"{path}.channels.{position}", "channel", name)
            if error := catalog.grant_error(rule.team, use):
                yield use.field, error


def alert_warnings(rule: Rule, catalog: Catalog) -> Iterator[str]:
    """Yields a warning for each way in which the rule's alerts would reach nobody."""
    yield from dict.fromkeys(error for _, error in channel_errors(rule, catalog))
    kinds = requested_kinds((*catalog.team(rule.team).notify, *rule.notify))
    if not kinds and not any(each.channels for each in rule.deadlines):
        yield NO_CHANNEL
    elif AlertKind.DEADLINE_MISSED not in kinds:
        for deadline in rule.deadlines:
            if not deadline.channels:
                yield f"No channel is told if the deadline {deadline.name} is missed. Give it channels."
