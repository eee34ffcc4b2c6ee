"""Resolves Airflow's settings from the environment, airflow.cfg and /config, noting the source of each.

Only settings in the catalog are kept, so the result holds no secrets.
"""

import configparser
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dagcue.advisor.doctor import catalog
from dagcue.advisor.doctor.catalog import SETTINGS, Kind, Place
from dagcue.core.documents.read import decode
from dagcue.core.errors import Malformed

API = "/config"
ENVIRONMENT = "the environment"
DEFAULT = "Airflow's default, not read"

# The sections of /config in which a misplaced setting must have been written by the operator.
_OPERATOR_SECTIONS = ("core", "scheduler", "webserver", "dag_processor")
_HIDDEN = "< hidden >"
_FLAGS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
# The first group of each pattern is the part of the value that is kept.
_PATTERNS = {
    Kind.NAME: r"([\w.:-]+)(?:\s*,\s*[\w.:-]+)*",
    Kind.PAIR: r"(\d{1,9})\s*,\s*\d+",
    Kind.DATABASE: r"(\w+)(?:\+\w+)?://.*",
    Kind.STORE: r"([\w+-]+)://.*",
}

Value = int | float | bool | str


@dataclass(frozen=True)
class Source:
    """The raw text of the settings from one origin. `texts` may hold secrets, so `repr` leaves it out."""

    name: str
    texts: Mapping[Place, str] = field(repr=False)


@dataclass(frozen=True)
class Reading:
    """A setting's parsed value, and the name of the source that it came from."""

    label: str
    value: Value
    source: str

    @property
    def number(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        return f"{self.label} = {self.value} ({self.source})"


@dataclass(frozen=True)
class UnusedSetting:
    """A setting that was given, but that Airflow ignores or whose value could not be parsed."""

    label: str
    source: str
    # The catalog's key for it, or None if no version of Airflow has such a setting.
    key: str | None


@dataclass(frozen=True)
class Config:
    """The resolved settings of one Airflow, by their key in the catalog."""

    release: tuple[int, int]
    readings: Mapping[str, Reading] = field(default_factory=dict)
    # Pairs of the reading that is used and a different one from /config.
    differences: tuple[tuple[Reading, Reading], ...] = ()
    # Settings that this release does not read.
    ignored: tuple[UnusedSetting, ...] = ()
    # Settings whose values could not be parsed.
    unreadable: tuple[UnusedSetting, ...] = ()

    def get(self, key: str) -> Reading | None:
        return self.readings.get(key)

    def has(self, key: str) -> bool:
        """Returns whether the setting exists in this release, whether or not it was read."""
        return bool(catalog.places(key, self.release))

    def label(self, key: str) -> str:
        """Returns the setting's section and key in this release, as messages show them."""
        return catalog.label(catalog.places(key, self.release)[0])

    def describe(self, key: str) -> str:
        """Returns the setting's label with its value and source, or with a note that it was not read."""
        return str(self.get(key) or f"{self.label(key)} (not read)")

    def uses(self, executor: str) -> bool:
        """Returns whether the name of the default executor, the first one listed, contains this word."""
        reading = self.get("executor")
        return reading is not None and executor in str(reading.value).lower()


def from_environment(environ: Mapping[str, str]) -> Source:
    texts = {}
    for name, text in environ.items():
        if match := re.fullmatch(r"AIRFLOW__([A-Z0-9_.]+?)__([A-Z0-9_]+)", name):
            # In a variable's name, the dot in a section's name is written as an underscore.
            texts[match[1].lower().replace("common_io", "common.io"), match[2].lower()] = text
    return Source(ENVIRONMENT, texts)


def from_api(reply: Any) -> Source:
    """Builds a source from the reply of Airflow's /config."""
    options = ((section["name"], option) for section in reply["sections"] for option in section["options"])
    return Source(API, {(name, option["key"]): str(option["value"]) for name, option in options})


def from_file(name: str, raw: bytes) -> Source:
    """Parses an airflow.cfg as Airflow does.

    A `Malformed` error gives the line number but never quotes the line, which may hold a password.
    """
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(re.sub(r"\r\n?", "\n", decode(raw)))
    except configparser.MissingSectionHeaderError as error:
        raise Malformed("a [section] line must come before this one.", error.lineno) from None
    except configparser.ParsingError as error:
        raise Malformed(
            "this is not a [section], a key = value or a # comment.", error.errors[0][0]
        ) from None
    except (configparser.DuplicateSectionError, configparser.DuplicateOptionError) as error:
        raise Malformed(
            "this repeats an earlier section or key, which Airflow refuses.", error.lineno
        ) from None
    if not parser.sections():
        raise Malformed("it has no [section], so it is not an airflow.cfg.")
    shared = parser.defaults()
    texts = {
        (section, key): text
        for section in parser.sections()
        for key, text in parser.items(section)
        # Every section inherits the keys of [DEFAULT]. Keep such a key only in the section that it belongs
        # to, so that it is not reported as misplaced in the others.
        if key not in shared or (key in SETTINGS and (section, key) in SETTINGS[key].places.values())
    }
    return Source(name, texts)


def resolve(release: tuple[int, int], sources: Sequence[Source]) -> Config:
    """Takes each setting from the first source that has it.

    Airflow's defaults fill the gaps only if at least one setting was read.
    """
    readings: dict[str, Reading] = {}
    differences: list[tuple[Reading, Reading]] = []
    unreadable: list[UnusedSetting] = []
    for key in SETTINGS:
        results = (_read(key, release, source) for source in sources)
        found = [result for result in results if result is not None]
        if not found:
            continue
        first = found[0]
        if isinstance(first, UnusedSetting):
            unreadable.append(first)
            continue
        readings[key] = first
        # It is normal for the environment to override a file, so only a difference from /config is reported.
        served = (result for result in found if isinstance(result, Reading) and result.source == API)
        differences += [(first, reading) for reading in served if reading.value != first.value]
    if readings:
        readings = _with_defaults(readings, release, {setting.key for setting in unreadable})
    ignored = {
        setting.label: setting for source in sources[::-1] for setting in _find_ignored(release, source)
    }
    return Config(release, readings, tuple(differences), tuple(ignored.values()), tuple(unreadable))


def _with_defaults(
    readings: Mapping[str, Reading], release: tuple[int, int], skip: set[str | None]
) -> dict[str, Reading]:
    """Adds Airflow's default for each setting that has no reading and is not in `skip`."""
    filled = {}
    for key, setting in SETTINGS.items():
        places = catalog.places(key, release)
        if key in readings:
            filled[key] = readings[key]
        elif places and setting.default and key not in skip:
            filled[key] = Reading(
                catalog.label(places[0]), _parse_value(setting.kind, setting.default), DEFAULT
            )
    return filled


def _read(key: str, release: tuple[int, int], source: Source) -> Reading | UnusedSetting | None:
    """Reads a setting from one source. Returns None if it is absent, or an `UnusedSetting` if invalid."""
    places = catalog.places(key, release)
    for place in places:
        text = source.texts.get(place, "").strip()
        if text and text != _HIDDEN:
            try:
                return Reading(catalog.label(places[0]), _parse_value(SETTINGS[key].kind, text), source.name)
            except ValueError:
                return UnusedSetting(catalog.label(place), source.name, key)
    return None


def _parse_value(kind: Kind, text: str) -> Value:
    """Parses a setting's text. Raises ValueError if it is not of that kind."""
    if kind is Kind.FLAG:
        # Airflow allows a comment after a flag, but not after other kinds of value.
        if (flag := _FLAGS.get(text.partition("#")[0].strip().lower())) is not None:
            return flag
    elif kind in (Kind.WHOLE, Kind.NUMBER):
        number = float(text)
        if math.isfinite(number) and abs(number) < 1e15 and (kind is Kind.NUMBER or number.is_integer()):
            return int(number) if number.is_integer() else number
    elif match := re.fullmatch(_PATTERNS[kind], text):
        return int(match[1]) if kind is Kind.PAIR else match[1]
    raise ValueError


def _find_ignored(release: tuple[int, int], source: Source) -> list[UnusedSetting]:
    """Returns the settings in a source that do not exist, or are where this release does not look."""
    ignored = []
    for place in source.texts:
        section, name = place
        key = None if place in catalog.UNRELATED else catalog.key_of(name)
        # Other sections may have an unrelated setting that is also called `workers`.
        misplaced = key is not None and key != "workers" and place not in catalog.places(key, release)
        # /config also lists fallbacks for providers, under sections that the operator never wrote.
        written_by_operator = source.name != API or section in _OPERATOR_SECTIONS
        if name in catalog.NONEXISTENT or (misplaced and written_by_operator):
            ignored.append(UnusedSetting(catalog.label(place), source.name, key))
    return ignored
