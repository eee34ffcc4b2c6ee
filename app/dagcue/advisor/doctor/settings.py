"""Airflow's settings, each with where it came from. Only those in the catalog are kept, so no secret is."""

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

_OWN_SECTIONS = ("core", "scheduler", "webserver", "dag_processor")
_HIDDEN = "< hidden >"
_FLAGS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_SHAPES = {
    Kind.NAME: r"([\w.:-]+)(?:\s*,\s*[\w.:-]+)*",
    Kind.PAIR: r"(\d{1,9})\s*,\s*\d+",
    Kind.DATABASE: r"(\w+)(?:\+\w+)?://.*",
    Kind.STORE: r"([\w+-]+)://.*",
}

Value = int | float | bool | str


@dataclass(frozen=True)
class Source:
    name: str
    texts: Mapping[Place, str] = field(repr=False)


@dataclass(frozen=True)
class Reading:
    label: str
    value: Value
    source: str

    @property
    def number(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        return f"{self.label} = {self.value} ({self.source})"


@dataclass(frozen=True)
class Stray:
    """A setting that was written but is not used as it stands."""

    label: str
    source: str
    key: str | None


@dataclass(frozen=True)
class Config:
    release: tuple[int, int]
    readings: Mapping[str, Reading] = field(default_factory=dict)
    # (what is used, what another source says)
    differences: tuple[tuple[Reading, Reading], ...] = ()
    ignored: tuple[Stray, ...] = ()
    unreadable: tuple[Stray, ...] = ()

    def get(self, key: str) -> Reading | None:
        return self.readings.get(key)

    def has(self, key: str) -> bool:
        """Whether this release has such a setting at all."""
        return bool(catalog.places(key, self.release))

    def label(self, key: str) -> str:
        return catalog.label(catalog.places(key, self.release)[0])

    def describe(self, key: str) -> str:
        return str(self.get(key) or f"{self.label(key)} (not read)")

    def uses(self, executor: str) -> bool:
        """Whether the default executor, the first of a list, has that word in its name."""
        reading = self.get("executor")
        return reading is not None and executor in str(reading.value).lower()


def from_environment(environ: Mapping[str, str]) -> Source:
    texts = {}
    for name, text in environ.items():
        if match := re.fullmatch(r"AIRFLOW__([A-Z0-9_.]+?)__([A-Z0-9_]+)", name):
            # A variable's name spells the dot of a section as an underscore.
            texts[match[1].lower().replace("common_io", "common.io"), match[2].lower()] = text
    return Source(ENVIRONMENT, texts)


def from_api(reply: Any) -> Source:
    options = ((section["name"], option) for section in reply["sections"] for option in section["options"])
    return Source(API, {(name, option["key"]): str(option["value"]) for name, option in options})


def from_file(name: str, raw: bytes) -> Source:
    """Reads as Airflow does. An error names the line and never quotes it: it may hold a password."""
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
        # [DEFAULT] reaches every section, which does not make its keys misplaced in the others.
        if key not in shared or (key in SETTINGS and (section, key) in SETTINGS[key].places.values())
    }
    return Source(name, texts)


def resolve(release: tuple[int, int], sources: Sequence[Source]) -> Config:
    """The first source that has a setting gives it. Defaults fill in only beside something that was read."""
    readings: dict[str, Reading] = {}
    differences: list[tuple[Reading, Reading]] = []
    unreadable: list[Stray] = []
    for key in SETTINGS:
        found = [each for source in sources if (each := _read(key, release, source))]
        if found and isinstance(first := found[0], Reading):
            readings[key] = first
            # The environment overriding a file is how Airflow works. Differing from the server is news.
            served = (it for it in found if isinstance(it, Reading) and it.source == API)
            differences += [(first, it) for it in served if it.value != first.value]
        elif found and isinstance(found[0], Stray):
            unreadable.append(found[0])
    if readings:
        readings = _with_defaults(readings, release, {each.key for each in unreadable})
    ignored = {stray.label: stray for source in sources[::-1] for stray in _ignored(release, source)}
    return Config(release, readings, tuple(differences), tuple(ignored.values()), tuple(unreadable))


def _with_defaults(
    readings: Mapping[str, Reading], release: tuple[int, int], skip: set[str | None]
) -> dict[str, Reading]:
    filled = {}
    for key, setting in SETTINGS.items():
        places = catalog.places(key, release)
        if key in readings:
            filled[key] = readings[key]
        elif places and setting.default and key not in skip:
            filled[key] = Reading(catalog.label(places[0]), _value(setting.kind, setting.default), DEFAULT)
    return filled


def _read(key: str, release: tuple[int, int], source: Source) -> Reading | Stray | None:
    places = catalog.places(key, release)
    for place in places:
        text = source.texts.get(place, "").strip()
        if text and text != _HIDDEN:
            try:
                return Reading(catalog.label(places[0]), _value(SETTINGS[key].kind, text), source.name)
            except ValueError:
                return Stray(catalog.label(place), source.name, key)
    return None


def _value(kind: Kind, text: str) -> Value:
    if kind is Kind.FLAG:
        # Airflow allows a comment after a flag, and after nothing else.
        if (flag := _FLAGS.get(text.partition("#")[0].strip().lower())) is not None:
            return flag
    elif kind in (Kind.WHOLE, Kind.NUMBER):
        number = float(text)
        if math.isfinite(number) and abs(number) < 1e15 and (kind is Kind.NUMBER or number.is_integer()):
            return int(number) if number.is_integer() else number
    elif match := re.fullmatch(_SHAPES[kind], text):
        return int(match[1]) if kind is Kind.PAIR else match[1]
    raise ValueError


def _ignored(release: tuple[int, int], source: Source) -> list[Stray]:
    strays = []
    for place in source.texts:
        key = None if place in catalog.NAMESAKES else catalog.key_of(place[1])
        # Other sections may have a `workers` of their own.
        misplaced = key not in (None, "workers") and place not in catalog.places(key or "", release)
        # /config also lists fallbacks for providers, under sections that the operator never wrote.
        if place[1] in catalog.INVENTED or (misplaced and (source.name != API or place[0] in _OWN_SECTIONS)):
            strays.append(Stray(catalog.label(place), source.name, key))
    return strays
