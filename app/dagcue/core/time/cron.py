"""Validates and normalises a cron, including Jenkins's `H` and Airflow's `L5` and `15W`."""

import re
import unicodedata
from calendar import SATURDAY, SUNDAY, monthrange
from datetime import UTC, date, datetime
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from cronsim.cronsim import CronSim, CronSimError, Field

from dagcue.core.time.date_parsing import MONTHS, WEEKDAYS

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 1,4,7,10 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_SHAPE = "five fields (minute, hour, day of month, month, day of week), such as '0 2 * * *'"
_HASHED = re.compile(r"H(?:\((?P<first>\w+)-(?P<last>\w+)\))?(?:/(?P<step>[0-9]+))?")
# As in Jenkins, H picks a day that every month has, and counts Sunday once.
_HIGHEST_HASHED = {Field.DAY: 28, Field.DOW: 6}
_NEAREST_WEEKDAY = re.compile(r"([0-9]+)W|W([0-9]+)")
_LAST_OF_MONTH = re.compile(r"L([0-9]+)")
_EPOCH = datetime.fromtimestamp(0, UTC)


class ScheduleError(ValueError):
    """A cron or another schedule setting is not valid."""


class _CronField(NamedTuple):
    """One of a cron's five fields. `hint` describes its other spellings in error messages."""

    field: Field
    title: str
    low: int
    high: int
    names: tuple[str, ...] = ()
    hint: str = ""


_CRON_FIELDS = (
    _CronField(Field.MINUTE, "minute", 0, 59),
    _CronField(Field.HOUR, "hour", 0, 23),
    _CronField(
        Field.DAY,
        "day of month",
        1,
        31,
        (),
        ", or L for the last day, or 15W for the weekday nearest the 15th",
    ),
    _CronField(Field.MONTH, "month", 1, 12, MONTHS, ", or JAN to DEC"),
    _CronField(Field.DOW, "day of week", 0, 7, WEEKDAYS, " (0 and 7 are Sunday), or MON to SUN"),
)


@lru_cache(maxsize=16_384)
def parse_cron(text: str) -> str:
    """Validates a cron and returns it as five normalised fields. Any `H` stays, for `resolve_hashes`."""
    if len(text) > 500:
        raise ScheduleError("A cron is at most 500 characters; use ranges (1-5) and steps (*/10).")
    clean = clean_cron(text)
    if clean.startswith("@") and clean not in _MACROS:
        raise ScheduleError(f"{text!r} is not a schedule; use one of {', '.join(_MACROS)}, or {_SHAPE}.")
    fields = _MACROS.get(clean, clean).split()
    if len(fields) != 5:
        why = " Seconds, years and commands are not part of it." if len(fields) > 5 else ""
        raise ScheduleError(f"A cron has {_SHAPE}, but {text!r} has {len(fields)}.{why}")
    cron = " ".join(map(_normalise_field, fields, _CRON_FIELDS))
    try:
        for each in _with_each_hashed_month(cron):
            to_cronsim(resolve_hashes(each, ""))
    except CronSimError:
        fault = "may never fire: H can pick a month without"
        if "H" not in cron.split()[3]:
            fault = "never fires: none of its months has"
        raise ScheduleError(f"{text!r} {fault} that day. Use L for the last day of a month.") from None
    return cron


def _with_each_hashed_month(cron: str) -> set[str]:
    """Returns the cron with each value that an `H` in its month can take, whatever the rule's name."""
    minute, hour, day, month, weekday = cron.split()
    spec = _CRON_FIELDS[3]
    months = {_resolve_terms(month, spec, number) for number in range(spec.high)}
    return {f"{minute} {hour} {day} {each} {weekday}" for each in months}


def clean_cron(text: str) -> str:
    """Returns a cron in lower case, with plain characters and no spaces inside its lists."""
    return re.sub(r"\s*,\s*", ",", unicodedata.normalize("NFKC", text).replace("–", "-").strip().lower())


def resolve_hashes(cron: str, rule_name: str) -> str:
    """Replaces each `H` of a normalised cron with the value that it has for the rule of that name."""
    fields = zip(cron.split(), _CRON_FIELDS, strict=True)
    return " ".join(_resolve_field(text, spec, rule_name) for text, spec in fields) if "H" in cron else cron


@lru_cache(maxsize=1024)
def to_cronsim(cron: str) -> CronSim:
    """Parses a validated cron that has no `H`. Callers use its fields and never iterate over it."""
    _, _, day, _, weekday = cron.split()
    if _NEAREST_WEEKDAY.fullmatch(day) or _LAST_OF_MONTH.search(weekday):
        return _AirflowCron(cron)
    return CronSim(cron, _EPOCH)


class _AirflowCron(CronSim):
    """A cron with `15W` or `L5`, read as Airflow's croniter does: a date must match both day fields."""

    def __init__(self, cron: str) -> None:
        minute, hour, day, month, weekday = cron.split()
        self._near = int(day[:-1]) if _NEAREST_WEEKDAY.fullmatch(day) else None
        weekday = _LAST_OF_MONTH.sub(r"\1L", weekday)
        self._fields = (minute, hour, "*" if self._near else day, month, weekday)
        super().__init__(" ".join(self._fields), _EPOCH)
        self.day_and = True

    def match_dom(self, d: date) -> bool:
        if self._near is None:
            return super().match_dom(d)
        # A search for a cron that never fires tries 41 years of dates, so rule most of them out cheaply.
        is_close = min(self._near, 28) - 2 <= d.day <= self._near + 2
        return is_close and d.day == _nearest_weekday(d, self._near)

    def explain(self) -> str:
        minute, hour, day, month, weekday = self._fields
        if self._near is None and day == "*":
            return super().explain()
        clock = to_cronsim(f"{minute} {hour} * * *").explain().removesuffix(" every day")
        if self._near:
            dates = f"on the weekday nearest day {self._near} of the month"
        else:
            dates = describe_dates(f"{day} * *")
        months = "" if month == "*" else f" {describe_dates(f'* {month} *').removeprefix('every day ')}"
        only_if = "" if weekday == "*" else f", if that is {describe_dates(f'* * {weekday}')}"
        return f"{clock} {dates}{months}{only_if}"


def describe_dates(fields: str) -> str:
    """Describes a cron's last three fields in English, such as "on Monday"."""
    return to_cronsim(f"0 0 {fields}").explain().removeprefix("At 00:00 ")


def _nearest_weekday(within: date, day: int) -> int:
    """Returns the day from Monday to Friday that is nearest to `day`, in the month of `within`."""
    length = monthrange(within.year, within.month)[1]
    day = min(day, length)
    weekday = within.replace(day=day).weekday()
    if weekday == SATURDAY:
        return day - 1 if day > 1 else day + 2
    if weekday == SUNDAY:
        return day + 1 if day < length else day - 2
    return day


def _resolve_field(text: str, spec: _CronField, rule_name: str) -> str:
    # Rules' times follow from this hash, so it must never change.
    number = int.from_bytes(sha256(f"{rule_name}/{spec.field.name}".encode()).digest()[:8])
    return _resolve_terms(text, spec, number)


def _resolve_terms(text: str, spec: _CronField, number: int) -> str:
    return ",".join(_resolve_term(term, spec, number) for term in text.split(","))


def _resolve_term(term: str, spec: _CronField, number: int) -> str:
    """Turns `H` or `H(0-15)` into one value, and `H/15` into steps from one value."""
    hashed = _HASHED.fullmatch(term)
    if hashed is None:
        return term
    first, last = spec.low, _HIGHEST_HASHED.get(spec.field, spec.high)
    if hashed["first"]:
        highest = last if spec.field is Field.DAY else spec.high
        first, last = spec.field.int(hashed["first"]), spec.field.int(hashed["last"])
        if not first <= last <= highest:
            raise ScheduleError(f"The range of {term} must run upwards, within {spec.low} to {highest}.")
    count = last - first + 1
    if hashed["step"] is None:
        return str(first + number % count)
    if not 1 <= (step := int(hashed["step"])) <= count:
        raise ScheduleError(f"The step of {term} does not fit its range; use one from 1 to {count}.")
    start = first + number % step
    # Where no second step fits, a plain value reads better in the rule's summary.
    return f"{start}-{last}/{step}" if start + step <= last else str(start)


def _normalise_field(text: str, spec: _CronField) -> str:
    """Validates one field of a cron and rewrites it in the form that `to_cronsim` accepts."""
    plain = "*" if text == "?" else text
    for name in spec.names:
        plain = plain.replace(name, name[:3])
    try:
        if airflow_form := _normalise_airflow_form(plain.upper(), spec):
            return airflow_form
        plain = ",".join(_normalise_term(term, spec) for term in plain.upper().split(","))
        spec.field.parse(_resolve_field(plain, spec, ""))
    except CronSimError:
        raise ScheduleError(
            f"{text!r} is not a valid {spec.title} in a cron; use {spec.low} to {spec.high}"
            f"{spec.hint}, as a value, a list (a,b), a range (a-b), a step (*/n) or *."
        ) from None
    return plain


def _normalise_airflow_form(text: str, spec: _CronField) -> str | None:
    """Validates a day field that has `15W` or `L5`, within Airflow's limits. Returns None for any other."""
    terms = text.split(",")
    if spec.field is Field.DAY and any(map(_NEAREST_WEEKDAY.fullmatch, terms)):
        if len(terms) > 1:
            raise ScheduleError(f"W takes a single day, not {text!r}; write a list of crons, one for each.")
        return f"{spec.field.int(text.strip('W'))}W"
    if spec.field is Field.DOW and any(map(_LAST_OF_MONTH.fullmatch, terms)):
        if not all("L" in term or "#" in term for term in terms):
            raise ScheduleError(f"{text!r} mixes L with plain weekdays; write a list of crons, one for each.")
        spec.field.parse(_LAST_OF_MONTH.sub(r"\1L", text))
        return text
    return None


def _normalise_term(term: str, spec: _CronField) -> str:
    """Checks the step of one item of a comma-separated list, and splits a range that wraps around."""
    span, slash, step = term.partition("/")
    values = spec.high - spec.low + 1
    if step.isdecimal() and int(step) > values:
        raise ScheduleError(
            f"A step of {step} does not fit the {spec.title} field, which starts again after "
            f"{spec.high}; put the step in a larger field, as in '0 */2 * * *' for every two hours."
        )
    if "-" not in span or span.startswith("H"):
        return term
    first, last = (spec.field.int(end) for end in span.split("-", 1))
    if spec.field is Field.DOW and first > last:
        first, last = first % 7, last or 7  # Sunday is both 0 and 7, so FRI-SUN is 5-7.
        term = f"{first}-{last}{slash}{step}"
    if first <= last or slash:
        return term
    # cronsim needs a range that wraps, such as 22-2 or NOV-FEB, as two ranges.
    high = 6 if spec.field is Field.DOW else spec.high
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in ((first, high), (spec.low, last)))
