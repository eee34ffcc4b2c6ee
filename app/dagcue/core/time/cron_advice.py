"""Advice on schedules that were written for another scheduler: what to write in a rule instead."""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta

from dagcue.core.errors import quoted
from dagcue.core.time.cron import (
    ScheduleError,
    clean_cron,
    describe_dates,
    parse_cron,
    resolve_hashes,
    to_cronsim,
)
from dagcue.core.time.cron_dialects import (
    DAY_NAMES,
    QUARTZ,
    Translation,
    name_days,
    translate_aws,
    translate_weekdays,
    translations,
)
from dagcue.core.time.duration import DurationError, format_duration, parse_duration
from dagcue.core.time.instant import TimeError, parse_zone

_ZONE_FIRST = re.compile(r"(?:cron_)?tz ?= ?['\"]?(?P<zone>[^\s'\";]+)['\"]?;? ?(?P<cron>.*)", re.IGNORECASE)
_ZONE_LAST = re.compile(r"(?P<cron>(?:\S+ ){5,7})(?P<zone>utc|[a-z]{4,}/[a-z][\w/+-]*)", re.IGNORECASE)
_INTERVAL = re.compile(r"rate ?\((.*)\)|@every (.*)")
_AWS_CRON = re.compile(r"cron ?\((.*)\)")
_AWS_ONCE = re.compile(r"at ?\((\d{4})-(\d\d)-(\d\d)t(\d\d):(\d\d):00\)")
_MINUTE = timedelta(minutes=1)


def check_cron(text: str) -> str:
    """Validates a cron and returns it unchanged. The error for a foreign one gives the equivalent rule."""
    try:
        parse_cron(text)
    except ScheduleError:
        if advice := _advice(text):
            raise ScheduleError(f"{quoted(text)} is not a cron of five fields. {advice}") from None
        raise
    return text


def weekday_warning(text: str) -> str | None:
    """Returns a warning if a valid cron has the `?` of Quartz and AWS, and they would fire on other days."""
    fields = clean_cron(text).split() if "?" in text or "？" in text else []
    if "?" not in fields or not re.search(r"(?:^|[,-])[0-9]", fields[4]):
        return None
    theirs = translate_weekdays(fields[4], QUARTZ)
    if theirs is None:
        return None
    cron = parse_cron(text)
    start, ours = cron.rpartition(" ")[0], _weekday_names(cron)
    if _weekday_names(f"* * * * {theirs}") == ours:
        return None
    return (
        f"The cron {quoted(text)} has a ?, as in Quartz and AWS, where day 1 is Sunday. In dagcue day 1 is "
        f"Monday, so it fires on {_describe_weekdays(ours)}. Write '{start} {ours}' to keep that, or "
        f"'{start} {theirs}' for {_describe_weekdays(theirs)}."
    )


def _weekday_names(cron: str) -> str:
    """Returns the day-of-week field of a valid cron, written with the days' names."""
    weekdays = to_cronsim(resolve_hashes(cron, "")).weekdays
    days = {day % 7 for day in weekdays if isinstance(day, int)}
    monthly = sorted((each[0] % 7, each[1]) for each in weekdays if isinstance(each, tuple))
    terms = [f"{DAY_NAMES[day]}#{nth}" if nth > 0 else f"{day}L" for day, nth in monthly]
    return ",".join([*name_days(days), *terms])


def _describe_weekdays(weekdays: str) -> str:
    return describe_dates(f"* * {weekdays}").removeprefix("on ")


def _advice(text: str) -> str | None:
    """Returns what to write in place of a foreign schedule, or None if it is not recognised as one."""
    if several := _list_advice(text):
        return several
    plain = " ".join(unicodedata.normalize("NFKC", text).split())
    zoned = _ZONE_FIRST.fullmatch(plain) or _ZONE_LAST.fullmatch(plain)
    if zoned is None:
        return _schedule_advice(clean_cron(plain), None)
    try:
        zone = parse_zone(zoned["zone"]).key
    except TimeError as error:
        return f"The zone belongs in timezone, but {error}"
    try:
        return f"Write {_as_rule(Translation(parse_cron(zoned['cron'])), zone)}"
    except ScheduleError as error:
        advice = _schedule_advice(clean_cron(zoned["cron"]), zone)
        return advice or f"Write timezone: {zone}, and correct the rest: {error}"


def _list_advice(text: str) -> str | None:
    """Returns what to write for crons as Jenkins takes them: one to a line, among comments."""
    lines = [each for each in re.split(r"[;\n]", text) if each.strip() and not each.lstrip().startswith("#")]
    try:
        crons = ", ".join(f'"{parse_cron(each)}"' for each in lines)
    except ScheduleError:
        return None
    if len(lines) > 1:
        return f"For several, write a list: cron: [{crons}]."
    return f"Leave out the comment: cron: {crons}." if lines and re.search(r"(?m)^\s*#", text) else None


def _schedule_advice(text: str, zone: str | None) -> str | None:
    if interval := _INTERVAL.fullmatch(text):
        return _interval_advice(interval[1] or interval[2] or "", zone)
    if once := _AWS_ONCE.fullmatch(text):
        year, month, day, hour, minute = map(int, once.groups())
        text = f"cron({minute} {hour} {day} {month} ? {year})"
    if wrapped := _AWS_CRON.fullmatch(text):
        if translation := translate_aws(wrapped[1].split()):
            return _dialect_advice({"AWS": translation}, zone)
        return "Its fields are not those of AWS either: minute, hour, day, month, weekday (1 to 7) and year."
    fields = text.split()
    if found := translations(fields):
        return _dialect_advice(found, zone)
    if (
        len(fields) > 5
        and re.match(r"[/.~$#]|[a-z]{2}", fields[5])
        and fields[5][:3].upper() not in DAY_NAMES
    ):
        with suppress(ScheduleError):
            translation = Translation(parse_cron(" ".join(fields[:5])))
            return f"A command is not part of it, so write {_as_rule(translation, zone)}"
    if len(fields) in (6, 7) and "?" in (fields[3], fields[5]):
        try:
            parse_cron(" ".join(fields[1:6]))
        except ScheduleError as error:
            return f"Leave out the seconds and any year, and correct the rest: {error}"
    return None


def _dialect_advice(found: dict[str, Translation], zone: str | None) -> str:
    """Describes each distinct meaning that a cron has, with the dialects that give it that meaning."""
    dialects: dict[Translation, list[str]] = defaultdict(list)
    for dialect, translation in found.items():
        dialects[translation].append(dialect)
    sentences = ["Its meaning depends on where it comes from."] if len(dialects) > 1 else []
    for translation, names in dialects.items():
        source = " or ".join(names)
        if translation.cron is None:
            sentences.append(f"No rule means what it does in {source}, because {translation.note}.")
        else:
            sentences.append(f"For what it means in {source}, write {_as_rule(translation, zone)}")
            if "AWS" in names and zone is None:
                sentences.append("AWS uses UTC unless the schedule names a zone, and so does a rule.")
    return " ".join(sentences)


def _interval_advice(text: str, zone: str | None) -> str:
    try:
        interval = parse_duration(text)
    except DurationError as error:
        return f"It is an interval, but {error}"
    if interval < _MINUTE:
        return "No rule means the same, because a rule fires at most once a minute."
    grain = " and partition: {grain: tick}" if interval < timedelta(days=1) else ""
    in_zone = f" and timezone: {zone}" if zone else ""
    advice = (
        f"Write schedule: {{every: {format_duration(interval)}, start: ...}}{in_zone}{grain}, "
        "where start is the date and time of the first tick."
    )
    cron = None if interval % _MINUTE else _interval_cron(interval // _MINUTE)
    return f"{advice} To count from midnight, write {_as_rule(Translation(cron), zone)}" if cron else advice


def _interval_cron(minutes: int) -> str | None:
    """Returns the cron that fires at an even interval, if there is one."""
    whole_units = {1: "* * * * *", 60: "0 * * * *", 24 * 60: "0 0 * * *", 7 * 24 * 60: "0 0 * * SUN"}
    if minutes in whole_units:
        return whole_units[minutes]
    if 60 % minutes == 0:
        return f"*/{minutes} * * * *"
    hours, rest = divmod(minutes, 60)
    return f"0 */{hours} * * *" if not rest and 24 % hours == 0 else None


def _as_rule(translation: Translation, zone: str | None) -> str:
    """Returns the end of a sentence that gives a rule's fields in YAML, and then any note."""
    assert translation.cron is not None
    settings = "".join(f", {name}: {value}" for name, value in translation.settings)
    parts = [f'schedule: {{cron: "{translation.cron}"{settings}}}']
    if zone:
        parts.append(f"timezone: {zone}")
    # A partition runs only once, so a cron that fires several times a day needs a finer grain.
    times = to_cronsim(resolve_hashes(translation.cron, ""))
    if len(times.minutes) > 1:
        parts.append("partition: {grain: tick}")
    elif len(times.hours) > 1:
        parts.append("partition: {grain: hour}")
    return f"{' and '.join(parts)}. {translation.note}".rstrip()
