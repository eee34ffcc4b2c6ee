"""Validates rules, tests and calendars without a server, and notes each check that would need one."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, TypeVar

from dagcue.core.access import EVERYTHING, Catalog
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.errors import Invalid, quoted
from dagcue.core.rule_tests.schema import parse_test
from dagcue.core.rules.calendar_schema import parse_calendar_file
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.schema import calendar_name, parse_rule, writable
from dagcue.core.rules.validation import rule_errors, upstream_errors
from dagcue.core.rules.warnings import rule_warnings
from dagcue.core.time.calendar import Calendar, builtin_calendar
from dagcue.core.time.date_parsing import FIRST_YEAR, LAST_YEAR
from dagcue.core.time.partition import Grain
from dagcue.core.time.period_table import Period
from dagcue.rule_files.read import RuleFiles
from dagcue.rule_files.written import Finding, Written

T = TypeVar("T")
_YEARS = tuple(Period(str(year), date(year, 1, 1)) for year in range(FIRST_YEAR, LAST_YEAR + 1))


class _PlaceholderCalendar(Calendar):
    """A placeholder for a stored calendar, which cannot be read offline.

    Every day is a working day and every year a period, so that no schedule is wrongly reported as never
    firing.
    """

    def is_working(self, day: date) -> bool:
        return True


def check_offline(files: RuleFiles, now: datetime) -> dict[str, Rule]:
    """Adds the errors, warnings and notes for the files to their findings, and returns the rules that parse.

    Rules are checked each alone, and as upstreams of one another. Of a test, only the form is checked.
    """
    _parse_each(files, files.tests, parse_test)
    calendars = {each.name: each for _, each in _parse_each(files, files.calendars, parse_calendar_file)}
    parsed = _parse_each(
        files, files.rules, lambda each: parse_rule(writable(each), _calendar(each, calendars))
    )
    rules = {rule.name: rule for _, rule in parsed}
    names_in_files = {each.name for each in files.rules}
    for each, rule in parsed:
        files.findings += _check_rule(each, rule, now)
        files.findings += _check_upstreams(each, rule, rules, names_in_files)
    return rules


def _parse_each(
    files: RuleFiles, documents: Sequence[Written], parse: Callable[[dict[str, Any]], T]
) -> list[tuple[Written, T]]:
    """Returns the documents that parse, each with its result, and adds the errors of the others."""
    parsed = []
    for each in documents:
        try:
            parsed.append((each, parse(each.document)))
        except Invalid as error:
            files.findings += each.findings(error.errors)
    return parsed


def _calendar(document: Mapping[str, Any], given: Mapping[str, Calendar]) -> Calendar | None:
    """Returns the rule's calendar if a file gives it, or else a placeholder unless it is built in."""
    name = calendar_name(document)
    if name and name in given:
        return given[name]
    return _PlaceholderCalendar(name, periods=_YEARS) if name and builtin_calendar(name) is None else None


def _check_rule(written: Written, rule: Rule, now: datetime) -> Iterator[Finding]:
    """Yields the findings that do not depend on other rules. Warnings are given only if there is no error."""
    periods = rule.timeline.periods
    calendar = rule.timeline.schedule.calendar if rule.timeline.schedule else None
    placeholder = isinstance(calendar, _PlaceholderCalendar) or (
        periods is not None and periods.entries is _YEARS
    )
    if placeholder:
        name = quoted(calendar_name(written.document))
        message = f"Not checked: {name} is not a built-in calendar, so it must be stored."
        yield written.finding("schedule.calendar" if calendar else "partition.calendar", message, "note")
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
    written: Written, rule: Rule, rules: Mapping[str, Rule], names_in_files: Collection[str | None]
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
