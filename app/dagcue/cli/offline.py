"""The checks of saving a rule that need no server, with a note for each that does."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, datetime

from dagcue.cli.rule_files import Finding, Written
from dagcue.core.access import EVERYTHING, Catalog
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.errors import Invalid, quoted
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.schema import calendar_name, parse_rule, writable
from dagcue.core.rules.validation import rule_errors, upstream_errors
from dagcue.core.rules.warnings import rule_warnings
from dagcue.core.time.calendar import Calendar, builtin_calendar
from dagcue.core.time.partition import Grain


class _Unseen(Calendar):
    """Stands in for a stored calendar. With every day worked, no schedule is wrongly said never to fire."""

    def is_working(self, day: date) -> bool:
        return True


def check_offline(written: Sequence[Written], now: datetime) -> Iterator[Finding]:
    parsed: list[tuple[Written, Rule]] = []
    for each in written:
        try:
            parsed.append((each, parse_rule(writable(each.document), _stand_in(each))))
        except Invalid as error:
            yield from each.findings(error.errors)
    rules = {rule.name: rule for _, rule in parsed}
    named = {each.name for each in written}
    for each, rule in parsed:
        yield from _own(each, rule, now)
        yield from _upstreams(each, rule, rules, named)


def _stand_in(written: Written) -> Calendar | None:
    name = calendar_name(written.document)
    return _Unseen(name) if name and builtin_calendar(name) is None else None


def _own(written: Written, rule: Rule, now: datetime) -> Iterator[Finding]:
    unseen = _stand_in(written)
    if unseen:
        message = f"Not checked: {quoted(unseen.name)} is no built-in calendar, so it must be a stored one."
        yield written.finding("schedule.calendar", message, "note")
    # Days off may be what keeps a schedule to one tick in a week or a month.
    thinned = unseen and rule.timeline.grain in (Grain.WEEK, Grain.MONTH, Grain.QUARTER, Grain.YEAR)
    problems = list(rule_errors(rule, now))
    for path, message in problems:
        yield written.finding(path, message, "warning" if thinned and path == "partition.grain" else "error")
    for caution in () if problems else rule_warnings(rule, now):
        yield written.finding("", caution, "warning")


def _upstreams(
    written: Written, rule: Rule, rules: Mapping[str, Rule], named: Collection[str | None]
) -> Iterator[Finding]:
    absent = {
        f"{path}.rule": condition.rule
        for path, condition in rule.placed.items()
        if isinstance(condition, UpstreamRule) and condition.rule not in rules
    }
    for path, name in absent.items():
        # One that is in the files but did not parse has errors of its own.
        if name not in named:
            message = f"Not checked: the rule '{name}' is not in these files, so it must be saved already."
            yield written.finding(path, message, "note")
    for path, message in upstream_errors(rule, rules.get, Catalog({rule.team: EVERYTHING})):
        if path not in absent:
            yield written.finding(path, message)
