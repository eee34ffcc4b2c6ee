"""Checks a rule when it is saved, beyond what the schema checks of each field."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice, takewhile

from dagcue.core.access import Catalog
from dagcue.core.conditions.base import SCOPE, Condition, Formula
from dagcue.core.conditions.registry import MAX_CONDITIONS
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.documents.read import compact_json
from dagcue.core.errors import Invalid, suggest
from dagcue.core.rules.alert_validation import alert_errors, channel_errors
from dagcue.core.rules.member_validation import member_attributes, member_errors, roll_up_errors
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.run_settings import CONF_TOO_LARGE, MAX_CONF_BYTES, logical_date
from dagcue.core.time.alignment import is_finer
from dagcue.core.time.duration import format_duration
from dagcue.core.time.partition import Grain
from dagcue.core.time.timeline import Timeline
from dagcue.core.time.validation import timeline_errors

FieldErrors = Iterator[tuple[str, str]]
Scope = Mapping[str, tuple[str, ...] | None]

# What to write in place of each of Airflow's template variables.
_AIRFLOW_VARIABLES = {
    "ds": "partition.key",
    "logical_date": "partition.start",
    "execution_date": "partition.start",
    "data_interval_start": "partition.start",
    "data_interval_end": "partition.end",
    "ds_nodash": "format_date(partition.start, '%Y%m%d')",
}


def raise_if_any(errors: Iterable[tuple[str, str]]) -> None:
    """Raises Invalid with the messages grouped by field, if there are any."""
    by_field: dict[str, list[str]] = {}
    for field, message in errors:
        by_field.setdefault(field, []).append(message)
    if by_field:
        raise Invalid(by_field)


def rule_errors(rule: Rule, now: datetime) -> FieldErrors:
    """Yields the errors that depend only on the rule, and not on any settings or other rules."""
    if len(rule.conditions_by_path) > MAX_CONDITIONS:
        yield "conditions", f"A rule may have {MAX_CONDITIONS} conditions at most, members included."
        return
    errors_in_timeline = timeline_errors(rule.timeline, now)
    yield from errors_in_timeline.items()
    yield from _condition_errors(rule)
    if rule.launch:
        yield from _launch_errors(rule)
    yield from member_errors(rule)
    yield from alert_errors(rule)
    if not errors_in_timeline and rule.launch and rule.launch.logical_date is None:
        yield from _early_tick_errors(rule, now)


def grant_errors(rule: Rule, catalog: Catalog) -> FieldErrors:
    """Yields an error for each thing in the rule that the operator's settings do not allow."""
    yield from rule.grant_errors(catalog, rule.team)
    yield from channel_errors(rule, catalog)
    shortest = min_every(rule, catalog)
    if rule.wait.every < shortest:
        yield "wait.every", f"Its sources may be read every {format_duration(shortest)} at the fastest."


def min_every(rule: Rule, catalog: Catalog) -> timedelta:
    """Returns the shortest `wait.every` that all of the rule's sources allow."""
    sources = (catalog.sources.get(use.name) for use in rule.uses if use.kind == "source")
    return max((source.min_every for source in sources if source), default=timedelta(0))


def upstream_errors(rule: Rule, find: Callable[[str], Rule | None], catalog: Catalog) -> FieldErrors:
    """Yields the errors in the rule's `rule` conditions. `find` looks a rule up by name."""
    for path, condition in rule.conditions_by_path.items():
        if not isinstance(condition, UpstreamRule):
            continue
        if error := _upstream_error(rule, condition, find, catalog):
            yield f"{path}.rule", error
        elif upstream := rule if condition.rule == rule.name else find(condition.rule):
            for field, message in roll_up_errors(rule, condition, upstream):
                yield f"{path}.{field}", message


def _upstream_error(
    rule: Rule, condition: UpstreamRule, find: Callable[[str], Rule | None], catalog: Catalog
) -> str | None:
    if condition.rule == rule.name:
        return None if condition.shift < 0 else "A rule can wait only on its own past: add shift: -1."
    upstream = find(condition.rule)
    if upstream is None or not catalog.may_wait_on(rule.team, upstream.name, upstream.team):
        return f"There is no rule '{condition.rule}' that team {rule.team} may wait on. Save that one first."
    if cycle := _path_to(rule.name, upstream, find):
        known = [each for each in map(find, cycle[:-1]) if each]
        shown = [
            each.name if catalog.may_wait_on(rule.team, each.name, each.team) else "(another team's rule)"
            for each in known
        ]
        return (
            f"These rules would wait on each other for ever: {' -> '.join([rule.name, *shown, rule.name])}."
        )
    own, theirs = condition.each or rule.timeline.grain, upstream.timeline.grain
    if (own is Grain.KEY) != (theirs is Grain.KEY):
        return f"{upstream.name} has grain {theirs} and this rule has {own}. Keys match only keys."
    if is_finer(theirs, own) and upstream.timeline.schedule is None:
        advice = f", or set each: {theirs}" if theirs in (Grain.HOUR, Grain.DAY) else ""
        return f"{upstream.name} has finer partitions and nothing says which are due. Schedule it{advice}."
    return None


def _path_to(goal: str, start: Rule, find: Callable[[str], Rule | None]) -> list[str] | None:
    """Returns a chain of rules that wait on each other from `start` to `goal`, or None if there is none."""
    pending, reached_from = [start], {start.name: ""}
    while pending:
        rule = pending.pop()
        for name in (use.name for use in rule.uses if use.kind == "rule"):
            if name == goal:
                path = [goal, rule.name]
                while earlier := reached_from[path[-1]]:
                    path.append(earlier)
                return path[::-1]
            if name not in reached_from and (further := find(name)):
                reached_from[name] = rule.name
                pending.append(further)
    return None


def _condition_errors(rule: Rule) -> FieldErrors:
    """Yields the errors of each condition. Its expressions may read only the conditions above it."""
    scope = dict(_base_scope(rule))
    for path, condition in rule.conditions_by_path.items():
        for field, message in condition.errors(rule.timeline):
            yield f"{path}.{field}", message
        for field, formula in condition.formulas().items():
            own: Scope = {"expect": {"value": None}, "value": {"body": None}}.get(field, {})
            for message in _name_errors(formula, {**scope, **own}, rule):
                yield f"{path}.{field}", message
        if rule.for_each and condition.name == "member":
            yield f"{path}.name", "With for_each, 'member' already means something. Choose another name."
        elif condition.name in scope:
            yield f"{path}.name", f"Two conditions are named '{condition.name}'. Rename one."
        scope[condition.name] = _attributes(condition)


def _launch_errors(rule: Rule) -> FieldErrors:
    scope = {**_base_scope(rule), **{name: _attributes(each) for name, each in rule.named.items()}}
    for path, formula in rule.launch_formulas().items():
        for message in _name_errors(formula, scope, rule):
            yield path, message
    conf = rule.planned_launch.conf
    if conf and len(compact_json(conf.source).encode()) > MAX_CONF_BYTES:
        yield "launch.conf", CONF_TOO_LARGE
    if rule.timeline.grain is Grain.KEY and rule.logical_date != "none":
        yield "launch.logical_date", "A key has no date. Use none, and pass what the DAG needs in conf."
    elif rule.logical_date in ("tick", "previous_tick") and rule.timeline.schedule is None:
        yield "launch.logical_date", f"{rule.logical_date} needs a schedule. Use date, start or none."


def _base_scope(rule: Rule) -> Scope:
    scope = {**SCOPE, "params": tuple(rule.params)}
    return scope | {"member": member_attributes(rule)} if rule.for_each else scope


def _attributes(condition: Condition) -> tuple[str, ...]:
    return "value", "met", *condition.extras


def _name_errors(formula: Formula | None, scope: Scope, rule: Rule) -> Iterator[str]:
    """Yields an error for each name or attribute that the formula uses and the scope does not have."""
    for name, *keys in sorted(formula.paths) if formula else ():
        if name in scope:
            known = scope[name]
            if keys and known is not None and keys[0] not in known:
                yield f"{name} has no '{keys[0]}'. {suggest(keys[0], known)}"
        elif name in rule.named:
            yield f"'{name}' is not above this condition. Move it up; for its own value, write value."
        elif name == "member":
            yield "'member' is known only in a rule with for_each."
        elif name in _AIRFLOW_VARIABLES:
            yield f"'{name}' is an Airflow template variable. Here, write {_AIRFLOW_VARIABLES[name]}."
        else:
            yield f"'{name}' is not known here. {suggest(name, scope)} Text needs quotes."


def _early_tick_errors(rule: Rule, now: datetime) -> FieldErrors:
    """Yields an error if the default logical date can be later than the tick, which would hold the run."""
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if delay := _longest_delay(rule.timeline, rule.logical_date, today):
        yield (
            "launch.logical_date",
            f"The logical date would come {format_duration(delay)} after the tick, and Airflow starts no "
            "task before it. Set partition.offset to an earlier partition, or set logical_date: start, tick "
            f"or none to launch at the tick, or {rule.logical_date} to hold each run until then.",
        )


@lru_cache(maxsize=1024)
def _longest_delay(timeline: Timeline, choice: str, after: datetime) -> timedelta:
    """Returns the most by which a logical date is later than its tick, over the coming ticks."""
    # Look at up to a year of ticks, because a tick may be early only in summer time.
    year = takewhile(lambda tick: tick.at < after + timedelta(days=367), timeline.ticks(after))
    ticks = list(islice(year, 370)) or list(islice(timeline.ticks(after), 1))
    dates = ((logical_date(choice, timeline, tick.partition, tick.at), tick.at) for tick in ticks)
    return max([timedelta(0), *(date - at for date, at in dates if date)])
