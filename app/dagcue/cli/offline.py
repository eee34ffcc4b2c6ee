"""Validates rules without a server, and adds a note for each check that would need one."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, datetime

from dagcue.cli.rule_files import Finding, WrittenRule
from dagcue.core.access import EVERYTHING, Catalog
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.errors import Invalid, quoted
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.schema import calendar_name, parse_rule, writable
from dagcue.core.rules.validation import rule_errors, upstream_errors
from dagcue.core.rules.warnings import rule_warnings
from dagcue.core.time.calendar import Calendar, builtin_calendar
from dagcue.core.time.partition import Grain


class _PlaceholderCalendar(Calendar):
    """A placeholder for a stored calendar, which cannot be read offline.

    Every day is a working day, so that no schedule is wrongly reported as never firing.
    """

    def is_working(self, day: date) -> bool:
        return True


def check_offline(written: Sequence[WrittenRule], now: datetime) -> Iterator[Finding]:
    """Yields the errors, warnings and notes for these rules, each alone and as upstreams of one another."""
    parsed: list[tuple[WrittenRule, Rule]] = []
    for each in written:
        try:
            parsed.append((each, parse_rule(writable(each.document), _placeholder_calendar(each))))
        except Invalid as error:
            yield from each.findings(error.errors)
    rules = {rule.name: rule for _, rule in parsed}
    names_in_files = {each.name for each in written}
    for each, rule in parsed:
        yield from _check_rule(each, rule, now)
        yield from _check_upstreams(each, rule, rules, names_in_files)


def _placeholder_calendar(written: WrittenRule) -> Calendar | None:
    """Returns a placeholder if the rule names a calendar that is not built in."""
    name = calendar_name(written.document)
    return _PlaceholderCalendar(name) if name and builtin_calendar(name) is None else None


def _check_rule(written: WrittenRule, rule: Rule, now: datetime) -> Iterator[Finding]:
    """Yields the findings that do not depend on other rules. Warnings are given only if there is no error."""
    placeholder = _placeholder_calendar(written)
    if placeholder:
        message = f"Not checked: {quoted(placeholder.name)} is not a built-in calendar, so it must be stored."
        yield written.finding("schedule.calendar", message, "note")
    # The real calendar's days off may be what limits the schedule to one tick in a week or a month, so an
    # error about the grain is only a warning.
    grain_uncertain = placeholder and rule.timeline.grain in (
        Grain.WEEK,
        Grain.MONTH,
        Grain.QUARTER,
        Grain.YEAR,
    )
    errors = list(rule_errors(rule, now))
    for path, message in errors:
        severity = "warning" if grain_uncertain and path == "partition.grain" else "error"
        yield written.finding(path, message, severity)
    if not errors:
        for warning in rule_warnings(rule, now):
            yield written.finding("", warning, "warning")


def _check_upstreams(
    written: WrittenRule, rule: Rule, rules: Mapping[str, Rule], names_in_files: Collection[str | None]
) -> Iterator[Finding]:
    """Yields the findings about the rules that this one waits on."""
    absent = {
        f"{path}.rule": condition.rule
        for path, condition in rule.conditions_by_path.items()
        if isinstance(condition, UpstreamRule) and condition.rule not in rules
    }
    for path, name in absent.items():
        # A rule that is in the files but did not parse has errors of its own, so it needs no note.
        if name not in names_in_files:
            message = f"Not checked: the rule '{name}' is not in these files, so it must be saved already."
            yield written.finding(path, message, "note")
    for path, message in upstream_errors(rule, rules.get, Catalog({rule.team: EVERYTHING})):
        if path not in absent:
            yield written.finding(path, message)
