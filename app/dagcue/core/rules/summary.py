"""Describes a rule in plain English."""

from contextlib import suppress

from dagcue.core.conditions.base import Condition
from dagcue.core.conditions.evidence import format_value
from dagcue.core.conditions.fail_on import UpstreamCondition
from dagcue.core.conditions.group import Group
from dagcue.core.conditions.time_of_day import TimeOfDay
from dagcue.core.expressions.evaluate import ExpressionError
from dagcue.core.expressions.template import Template
from dagcue.core.rules.deadline import Deadline, Origin
from dagcue.core.rules.rule import Launch, Rule
from dagcue.core.text import pluralise
from dagcue.core.time.duration import format_duration
from dagcue.core.time.summary import summarise


def summary(rule: Rule) -> str:
    """Returns a few sentences that say when the rule opens, what it waits for and what it launches."""
    steps = []
    for otherwise, verb in (("wait", "wait until"), ("skip", "skip unless"), ("fail", "fail unless")):
        chosen = [each for each in rule.conditions if each.otherwise == otherwise and not each.optional]
        if chosen:
            steps.append(f"{verb} {' and '.join(describe(each, rule) for each in chosen)}")
    outcome = f"launch {_describe_dags(rule.launch)}" if rule.launch else "succeed"
    steps.append(f"then {outcome}" if steps else outcome)
    opening = summarise(rule.timeline) + _describe_members(rule)
    return " ".join([f"{opening}: {'; '.join(steps)}.", *_describe_options(rule)])


def _describe_members(rule: Rule) -> str:
    for_each, each = rule.for_each, " and ".join(rule.keys)
    if for_each is None:
        return ""
    if for_each.members is not None:
        return f", for each {each} ({len(for_each.members):,} listed)"
    return f", for each {each} that {f'{for_each.source} lists' if for_each.source else 'its input names'}"


def describe(condition: Condition, rule: Rule) -> str:
    """Returns a clause that says what must be true for the condition to be met."""
    if isinstance(condition, Group):
        members = "; ".join(describe(each, rule) for each in condition.of)
        return f"at least {condition.at_least} of these {len(condition.of)} hold ({members})"
    tests = [
        f"is {words} {_describe_bound(bound, rule)}"
        for bound, words in ((condition.min, "at least"), (condition.max, "at most"))
        if bound
    ]
    if condition.expect:
        tests.append(f"satisfies {condition.expect.text}")
    if condition.usual:
        tests.append(f"is within {condition.usual.within * 100:g}% of its usual")
    grain = rule.timeline.grain
    holds = condition.holds_for(grain) if isinstance(condition, TimeOfDay) else condition.holds()
    words = f"{condition.subject()} {' and '.join(tests)}" if tests else holds
    if condition.each:
        words += f" for each {condition.each}"
    if condition.shift:
        distance = pluralise(abs(condition.shift), str(rule.timeline.grain))
        words += f" ({distance} {'earlier' if condition.shift < 0 else 'later'})"
    if condition.stable_for:
        words += f", with no change for {format_duration(condition.stable_for)}"
    if isinstance(condition, UpstreamCondition) and condition.fail_on:
        words += f" (giving up on it at once if it ends as {' or '.join(condition.fail_on)})"
    return words


def _describe_bound(bound: Template, rule: Rule) -> str:
    """Returns a bound's value if it depends only on params, or else its template."""
    with suppress(ExpressionError):
        return format_value(
            bound.render({"params": {name: each.value for name, each in rule.params.items()}})
        )
    return str(bound.source)


def _describe_dags(launch: Launch) -> str:
    others = [f"{branch.dag} if {branch.when.text}" for branch in launch.branches if branch.dag]
    return launch.dag + (f" (or {', or '.join(others)})" if others else "")


def _describe_deadline(deadline: Deadline) -> str:
    clock = str(deadline.at).removesuffix(":00")
    origin = {
        Origin.PARTITION_END: "the partition's end",
        Origin.OPENED: "opening",
        Origin.QUEUED: "being queued",
        Origin.AVERAGE_RUNTIME: "its average runtime is up",
    }.get(deadline.origin, clock)
    side = "before" if deadline.after.days < 0 else "after"
    plain = "when" if deadline.origin is Origin.AVERAGE_RUNTIME else "by"
    when = f"{format_duration(abs(deadline.after))} {side}" if deadline.after else plain
    return f"Alert if it has not {deadline.reach} {when} {origin}."


def _describe_options(rule: Rule) -> list[str]:
    """Returns a sentence for the time-out, and for each other setting that changes what the rule does."""
    timeout = format_duration(rule.timeout)
    waits = any(not each.optional for each in rule.conditions)
    launches_anyway = rule.wait.on_timeout == "launch"
    again = "Decide" if rule.is_gate else "Run"
    in_shadow = "it is skipped where it would succeed" if rule.is_gate else "nothing is really launched"
    sentences = [
        (rule.is_gate, "It is a gate, so it launches nothing."),
        (waits and launches_anyway, f"After {timeout}, go on with what has come."),
        (waits and not launches_anyway, f"Give up after {timeout}."),
        *((True, each) for each in _describe_launch_options(rule)),
        (rule.corrections.action == "rerun", f"{again} again when an input is corrected."),
        *((True, _describe_deadline(each)) for each in rule.deadlines),
        (rule.shadow, f"In shadow: {in_shadow}."),
    ]
    return [sentence for applies, sentence in sentences if applies]


def _describe_launch_options(rule: Rule) -> list[str]:
    launch = rule.launch
    if launch is None:
        return []
    sentences = [
        (launch.max_running, f"At most {pluralise(launch.max_running or 0, 'run')} at a time."),
        (launch.order == "sequential", "Runs go in order."),
        (launch.not_while, f"Not while {' or '.join(launch.not_while)} is running."),
        (launch.window, f"Launch only from {launch.window} ({rule.timeline.zone})."),
        (launch.retries, f"Retry a failed run up to {pluralise(launch.retries, 'time')}."),
    ]
    return [sentence for applies, sentence in sentences if applies]
