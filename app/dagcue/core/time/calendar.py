"""Business calendars, which say whether a date is a working day."""

from calendar import isleap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from dagcue.core.time.date_parsing import FIRST_YEAR, LAST_YEAR
from dagcue.core.time.instant import DAY
from dagcue.core.time.period_table import Period, PeriodTable, period_errors

if TYPE_CHECKING:
    from holidays import HolidayBase

MAX_DATES = 5000
MAX_DAYS_OFF = 366
_WARN_AHEAD = timedelta(days=90)
_CHINESE = frozenset({"CN", "SSE", "SZSE", "XSHE", "XSHG"})


class CalendarError(ValueError):
    """A calendar is not valid. `field` names the setting that is wrong."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@dataclass(frozen=True, slots=True)
class Calendar:
    """The working days of a country, of a market, or Monday to Friday.

    The dates in `working_days` and `holidays` override that base. `periods` serves rules of grain `period`.
    """

    name: str
    country: str | None = None
    subdivision: str | None = None
    market: str | None = None
    working_days: frozenset[date] = frozenset()
    holidays: frozenset[date] = frozenset()
    periods: tuple[Period, ...] = ()

    def __post_init__(self) -> None:
        codes = _normalise_codes(self.country, self.subdivision, self.market)
        for field, code in zip(("country", "subdivision", "market"), codes, strict=True):
            object.__setattr__(self, field, code)
        for field in ("working_days", "holidays"):
            object.__setattr__(self, field, _check_dates(field, getattr(self, field)))
        if both := self.working_days & self.holidays:
            raise CalendarError(
                "working_days", f"{min(both)} is in both working_days and holidays; keep it in one of them."
            )
        if error := next(period_errors(self.periods), None):
            raise CalendarError("periods", error)

    @property
    def period_table(self) -> PeriodTable | None:
        return PeriodTable(self.name, self.periods) if self.periods else None

    def is_working(self, day: date) -> bool:
        if day in self.working_days:
            return True
        if day in self.holidays:
            return False
        if self.country is None and self.market is None:
            return day.weekday() < 5
        return day in _published_working_days(self.country, self.subdivision, self.market, day.year)

    def is_weekend(self, day: date) -> bool:
        """Returns whether the day is on the weekend of the calendar's country or market, worked or not."""
        if self.country is None and self.market is None:
            return day.weekday() >= 5
        return _published_holidays(self.country, self.subdivision, self.market, day.year).is_weekend(day)

    def next_working(self, day: date, step: int = 1) -> date | None:
        """Returns the first working day after `day` (before it, if `step` is -1), or None after a year."""
        for _ in range(MAX_DAYS_OFF):
            day += step * DAY
            if self.is_working(day):
                return day
        return None

    def warnings(self, today: date) -> list[str]:
        """Returns warnings about the holidays and periods that it lacks for the next 90 days."""
        table = self.period_table
        ending = table.warning(today) if table else None
        return self.holiday_warnings(today) + ([ending] if ending else [])

    def holiday_warnings(self, today: date) -> list[str]:
        """Returns a warning for each year, within the next 90 days, for which holiday data is missing."""
        years = sorted({today.year, (today + _WARN_AHEAD).year})
        return [warning for year in years if (warning := self._warning_for_year(year))]

    def _warning_for_year(self, year: int) -> str | None:
        if self.country is None and self.market is None:
            return None
        published = _published_holidays(self.country, self.subdivision, self.market, year)
        if not published and not any(day.year == year for day in self.holidays):
            return (
                f"Calendar {self.name} knows no holidays in {year}. "
                "Upgrade the holidays package, or list them under holidays in a stored calendar."
            )
        if (self.country or self.market) in _CHINESE and not self._knows_swapped_days(year):
            return (
                f"Calendar {self.name} does not know China's make-up working weekends and bridge holidays "
                f"for {year}. Upgrade the holidays package, or list them under working_days and holidays "
                "in a stored calendar."
            )
        return None

    def _knows_swapped_days(self, year: int) -> bool:
        """Returns whether the calendar has China's make-up working days for a year.

        China announces them in the autumn before, and no rule predicts them.
        """
        own = self.holidays if self.market else self.working_days
        return any(
            day.year == year for day in own | _published_holidays("CN", None, None, year).weekend_workdays
        )


@lru_cache(maxsize=256)
def builtin_calendar(name: str) -> Calendar | None:
    """Returns the built-in calendar with a name such as `CN`, `US-NY`, `NYSE` or `weekdays`, if any."""
    code = name.strip().upper()
    if code == "WEEKDAYS":
        return Calendar("weekdays")
    if code in _markets():
        return Calendar(code, market=code)
    country, dash, subdivision = code.partition("-")
    if country not in _countries() or (dash and not subdivision):
        return None
    try:
        return Calendar(code, country, subdivision or None)
    except CalendarError:
        return None


def _check_dates(field: str, days: Iterable[date]) -> frozenset[date]:
    dates = frozenset(days)
    if len(dates) > MAX_DATES:
        raise CalendarError(field, f"{field} has {len(dates)} dates; the most is {MAX_DATES}.")
    if out_of_range := [day for day in dates if not FIRST_YEAR <= day.year <= LAST_YEAR]:
        raise CalendarError(
            field, f"{min(out_of_range)} is out of range; use dates from {FIRST_YEAR} to {LAST_YEAR}."
        )
    return dates


@lru_cache(maxsize=256)
def _normalise_codes(
    country: str | None, subdivision: str | None, market: str | None
) -> tuple[str | None, str | None, str | None]:
    """Validates a country, subdivision and market, and returns them as the holidays package spells them."""
    if country is not None and market is not None:
        raise CalendarError("market", "Give a country or a market, not both.")
    if country is None:
        if subdivision is not None:
            raise CalendarError("subdivision", "A subdivision needs its country, such as US for NY.")
        if market is not None:
            market = _look_up_code("market", market, _markets(), "NYSE or ECB")
        return None, None, market
    country = _look_up_code("country", country, _countries(), "CN, US or DE")
    if subdivision is None:
        return country, None, None
    known = {code.upper(): code for code in _published_holidays(country, None, None, None).subdivisions}
    if not known:
        raise CalendarError("subdivision", f"{country} has the same holidays throughout; remove subdivision.")
    subdivision = subdivision.upper().removeprefix(f"{country}-")
    return country, _look_up_code("subdivision", subdivision, known, ", ".join(known.values())), None


def _look_up_code(field: str, text: str, known: Mapping[str, str], examples: str) -> str:
    """Looks a code up in `known`, ignoring letter case. The error for an unknown one suggests the nearest."""
    wanted = text[:60].strip().upper()
    if wanted in known:
        return known[wanted]
    nearest = get_close_matches(wanted, known, n=1, cutoff=0.7)
    advice = f"Did you mean {known[nearest[0]]}?" if nearest else f"Use a code such as {examples}."
    raise CalendarError(field, f"{text[:60]!r} is not a known {field} code. {advice}")


# The holidays package is imported where it is used: most rules have no calendar, and it loads slowly.


@cache
def _countries() -> dict[str, str]:
    """Maps each country code and alias to the country's main code."""
    from holidays.registry import COUNTRIES

    return {alias: code for _, code, *aliases in COUNTRIES.values() for alias in (code, *aliases)}


@cache
def _markets() -> dict[str, str]:
    """Maps each market code, in upper case, to its own spelling. Codes that name a country are left out."""
    from holidays.registry import FINANCIAL

    codes = (code for _, *aliases in FINANCIAL.values() for code in aliases)
    return {code.upper(): code for code in codes if code not in _countries()}


@lru_cache(maxsize=64)
def _published_holidays(
    country: str | None, subdivision: str | None, market: str | None, year: int | None
) -> "HolidayBase":
    """Returns the holidays package's data for a country or a market in one year."""
    import holidays

    # Without `expand`, look-ups never change the object, so threads can share it.
    if country is not None:
        return holidays.country_holidays(country, subdiv=subdivision, years=year, expand=False)
    return holidays.financial_holidays(str(market), years=year, expand=False)


@lru_cache(maxsize=1024)
def _published_working_days(
    country: str | None, subdivision: str | None, market: str | None, year: int
) -> frozenset[date]:
    published = _published_holidays(country, subdivision, market, year)
    days = (date(year, 1, 1) + n * DAY for n in range(365 + isleap(year)))
    return frozenset(filter(published.is_working_day, days))
