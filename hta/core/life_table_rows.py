"""From the rows of a published life table to death rates by age.

Publishers lay the same functions of age out in two ways. The Human Mortality Database and the Office for
National Statistics give each function a column. The World Health Organization gives each its own rows,
which the column "Indicator" names.
"""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from .age_bands import Ages, Bands, read_ages, sex_in_heading
from .arguments import Floats
from .columns import column, has_column, numbers, require
from .errors import InputError, listing, unknown

# A probability of 1 becomes this finite rate, at which 1 − exp(−rate) is still exactly 1.
CERTAIN_DEATH = 40.0
HIGHEST_RATE = 50.0
# So few live past this age, or for long at this rate, that a table which reaches either serves for life.
EXTREME_AGE = 100
EXTREME_RATE = 0.3
# The last band of a table by bands is an open one by custom, if it starts at this age or later.
USUAL_OPEN_AGE = 85

Columns = Hashable | Mapping[str, Hashable]
# The period of a probability: one year, or the whole of its band of age.
ProbabilityOver = Literal["year", "band"]

INDICATOR = "indicator"
CALENDAR_YEARS = ("year", "period")
CALENDAR_YEAR = re.compile(r"\b\d{4}(?:-\d{4})?\b")
# The symbols of a life table's functions, as a word of a heading or an indicator.
RATE = re.compile(r"(?i)(?<![a-z0-9])[n0-9]?m\(?x\)?(?![a-z])")
PROBABILITY = re.compile(r"(?i)(?<![a-z0-9])[n0-9]?q\(?x\)?(?![a-z])")
OF_A_BAND = re.compile(r"(?i)(?<![a-z0-9])(n|5|10)_?q\(?x")
OF_A_YEAR = re.compile(r"(?i)annual|yearly|(?<![a-z0-9])1qx")
AGE = re.compile(r"(?i)(?<![a-z])age|^x$")


def of_one_year(frame: pd.DataFrame, year: object) -> pd.DataFrame:
    """The rows or columns of one calendar year, or the whole table if `year` is None."""
    if year is None:
        return frame
    name = next((name for name in CALENDAR_YEARS if has_column(frame, name)), None)
    if name is None:
        return _columns_of_year(frame, year)
    years = column(frame, name).astype(str).str.removesuffix(".0")
    if str(year) not in years.to_numpy():
        raise unknown("year", year, years.unique())
    return frame[(years == str(year)).to_numpy()]


def _columns_of_year(frame: pd.DataFrame, year: object) -> pd.DataFrame:
    """The table without the columns whose headings, such as "2015 Male", name another year."""
    named = [CALENDAR_YEAR.findall(str(heading)) for heading in frame.columns]
    if not any(named):
        raise InputError(
            "The life table's columns do not tell years apart. If it has only one, leave out year=."
        )
    if [str(year)] not in named:
        raise unknown("year", year, dict.fromkeys(each for found in named for each in found))
    return frame.loc[:, [found in ([], [str(year)]) for found in named]]


def columns_by_sex(frame: pd.DataFrame, given: Columns) -> Mapping[str, Hashable] | None:
    """Each sex's column, if `given` lists them or is a symbol, such as "qx", that each sex has."""
    if isinstance(given, Mapping):
        return given
    if has_column(frame, given):
        if has_column(frame, f"{given}.1"):
            raise InputError(
                f"The table has two columns {given!r}, as if for two sexes. Name each, as in "
                f"{{'male': {given!r}, 'female': '{given}.1'}}, after checking which is which."
            )
        return None
    symbol = re.compile(rf"(?i)(?<![a-z0-9]){re.escape(str(given))}(?![a-z0-9])")
    is_indicator = has_column(frame, INDICATOR) and _rows_with(frame, symbol).any()
    headings = [name for name in frame.columns if is_indicator or symbol.search(str(name))]
    with_sex = [name for name in headings if sex_in_heading(name) is not None]
    by_sex = {str(sex_in_heading(name)): name for name in with_sex}
    if len(by_sex) < len(with_sex):
        raise InputError(
            f"Several of the columns {listing(with_sex)} are for one sex. Choose a calendar year with year=, "
            "or name the columns, as in {'female': ..., 'male': ...}."
        )
    if not by_sex:
        raise unknown("column", given, frame.columns)
    return by_sex


@dataclass(frozen=True)
class Reader:
    """Reads one sex's death rates. The attributes are as the arguments of `LifeTable`."""

    age: Hashable | None
    are_probabilities: bool
    probability_over: ProbabilityOver | None
    open_ended: bool

    def bands(self, frame: pd.DataFrame, source: Hashable) -> Bands:
        """The death rates in the column `source`, in order of age."""
        heading = column(frame, source).name
        age = self.age if self.age is not None else _age_column(frame, heading)
        rows, symbol = frame, str(heading)
        if has_column(frame, INDICATOR):
            rows = _indicator_rows(frame, PROBABILITY if self.are_probabilities else RATE)
            symbol = str(column(rows, INDICATOR).iloc[0])
        self._require_right_kind(symbol)
        rows, ages = _in_order(rows, age, heading)
        values = numbers(rows, heading)
        widths = _widths(ages)

        if not self.are_probabilities:
            require(
                rows, source, (values >= 0) & (values <= HIGHEST_RATE), "a rate per person, not per 1,000"
            )
            return self._ended(ages, values, widths)
        require(rows, source, (values >= 0) & (values <= 1), "a probability from 0 to 1")
        published_rates = _rates_beside(frame, rows, age, heading, ages)
        with np.errstate(divide="ignore"):
            hazards = -np.log1p(-values)
        are_for_bands = self._are_for_bands(symbol, hazards, widths, published_rates)
        if are_for_bands:
            hazards = hazards / widths
        rates = np.minimum(hazards, CERTAIN_DEATH)

        # Everyone dies at some time in an open band, so its probability of 1 says nothing of how soon.
        is_wide = ages.last[-1] == np.inf or widths[-1] > 1
        if values[-1] == 1 and is_wide and len(values) > 1:
            if published_rates is not None and published_rates[-1] > 0:
                return Bands(ages.first, np.append(rates[:-1], published_rates[-1]))
            if ages.first[-1] < EXTREME_AGE:
                return Bands(ages.first[:-1], rates[:-1], np.inf if self.open_ended else ages.first[-1])
        return self._ended(ages, rates, widths, is_closed=are_for_bands)

    def _require_right_kind(self, symbol: str) -> None:
        if re.fullmatch(r"n?[pl]\(?x\)?", symbol.strip().casefold()):
            raise InputError(
                f"{symbol!r} counts those who survive. Name the column of deaths, such as qx or mx."
            )
        if not self.are_probabilities and PROBABILITY.search(symbol):
            raise InputError(f"{symbol!r} is a probability of dying. Give it as probability=, not rate=.")
        if self.are_probabilities and RATE.search(symbol):
            raise InputError(f"{symbol!r} is a death rate. Give it as rate=, not probability=.")

    def _are_for_bands(self, symbol: str, hazards: Floats, widths: Floats, rates: Floats | None) -> bool:
        """Whether each probability is for the whole of its band, as in an abridged table, or for a year."""
        if self.probability_over is not None:
            return self.probability_over == "band"
        if (widths == 1).all() or OF_A_YEAR.search(symbol):
            return False
        if rates is not None:
            # The table's own rates show which it is.
            telling = (widths != 1) & np.isfinite(hazards)
            as_band, as_year = np.abs(hazards / widths - rates), np.abs(hazards - rates)
            return bool(as_band[telling].sum() < as_year[telling].sum())
        if OF_A_BAND.search(symbol):
            return True
        raise InputError(
            f"The life table's rows are up to {widths.max():g} years apart, and {symbol!r} does not say what "
            "period its probabilities are for. Give probability_over='band' if each is of dying at any time "
            "in its band of age (nqx, as in an abridged table), or probability_over='year'."
        )

    def _ended(self, ages: Ages, rates: Floats, widths: Floats, *, is_closed: bool = False) -> Bands:
        """The bands, which end with the last row unless its rate can stand for all later ages.

        `is_closed` says that the last band is known to end, since some survive it.
        """
        end = ages.first[-1] + widths[-1]
        is_unlabelled_band = np.isnan(ages.last[-1]) and widths[-1] > 1 and not is_closed
        by_custom = is_unlabelled_band and ages.first[-1] >= USUAL_OPEN_AGE
        is_open = self.open_ended or ages.last[-1] == np.inf or by_custom
        is_constant = np.allclose(rates, rates[0], rtol=1e-9, atol=0)
        lasts = is_open or is_constant or end >= EXTREME_AGE or rates[-1] >= EXTREME_RATE
        return Bands(ages.first, rates, np.inf if lasts else float(end))


def _age_column(frame: pd.DataFrame, source: Hashable) -> Hashable:
    """The column called "age"; or else the nearest one before `source` with a name such as "Age Group"."""
    if has_column(frame, "age"):
        return "age"
    headings = list(frame.columns)
    position = headings.index(source)
    nearest_first = [*reversed(headings[:position]), *headings[position + 1 :]]
    for heading in nearest_first:
        if AGE.search(str(heading)):
            return heading
    raise InputError(f"Name the life table's column of ages with age=. Its columns are {listing(headings)}.")


def _rows_with(frame: pd.DataFrame, symbol: re.Pattern[str]) -> np.ndarray:
    """Which rows have a symbol in their indicator."""
    return np.array([symbol.search(str(each)) is not None for each in column(frame, INDICATOR)], dtype=bool)


def _indicator_rows(frame: pd.DataFrame, symbol: re.Pattern[str]) -> pd.DataFrame:
    """The rows of one function. A table that has been cut down to one indicator stays as it is."""
    wanted = _rows_with(frame, symbol)
    return frame[wanted] if wanted.any() else frame


def _in_order(rows: pd.DataFrame, age: Hashable, source: Hashable) -> tuple[pd.DataFrame, Ages]:
    """The rows by age. At extreme ages, those in which nobody was seen to die are left out."""
    ages = read_ages(rows, age)
    expected = "listed once: choose one calendar year with year=, keep one place, and name sex="
    require(rows, age, ~pd.Index(ages.first).duplicated(), expected)
    has_deaths = pd.to_numeric(column(rows, source), errors="coerce").to_numpy(float, na_value=np.nan) != 0
    is_stated = ~column(rows, source).astype(str).str.strip().eq(".") & column(rows, source).notna()
    kept = np.flatnonzero((ages.first <= EXTREME_AGE) | (has_deaths & is_stated.to_numpy(dtype=bool)))
    if not len(kept):
        raise InputError(f"The life table has no value in {source!r}.")
    order = kept[np.argsort(ages.first[kept])]
    return rows.iloc[order], Ages(ages.first[order], ages.last[order])


def _widths(ages: Ages) -> Floats:
    """The years in each band. The last is as wide as its label says, or else as the one before it."""
    widths = np.diff(ages.first)
    last = widths[-1] if len(widths) else 1.0
    if np.isfinite(ages.last[-1]):
        # "80-84" includes the age of 84. In a table of "75-80" and "80-85", the upper age is left out.
        shares_limits = len(widths) > 0 and ages.last[-2] == ages.first[-1]
        last = ages.last[-1] - ages.first[-1] + (0 if shares_limits else 1)
    return np.append(widths, last)


def _rates_beside(
    frame: pd.DataFrame, rows: pd.DataFrame, age: Hashable, source: Hashable, ages: Ages
) -> Floats | None:
    """The death rates that the table gives beside the probabilities in `rows`, if it has them all."""
    if has_column(frame, INDICATOR):
        rows, name = frame[_rows_with(frame, RATE)], source
    else:
        alike = [PROBABILITY.sub(symbol, str(source)) for symbol in ("mx", "nmx", "m(x)")]
        name = next((each for each in alike if each != str(source) and has_column(frame, each)), None)
    if name is None or rows.empty:
        return None
    rates = pd.to_numeric(column(rows, name), errors="coerce").to_numpy(float, na_value=np.nan)
    by_age = dict(zip(read_ages(rows, age).first, rates, strict=True))
    found = np.array([by_age.get(first, np.nan) for first in ages.first])
    return found if np.isfinite(found).all() else None
