"""Units of time: their lengths and names, and what happens to a curve's unit when it is rescaled or combined.

A unit is one of `YEARS_IN`; or None, where nobody has stated one and years are assumed; or `NOT_YEARS`.
"""

import re

import numpy as np
from numpy.typing import ArrayLike

from .arguments import choice
from .errors import InputError

YEARS_IN = {"day": 1 / 365.25, "week": 7 / 365.25, "month": 1 / 12, "quarter": 1 / 4, "year": 1.0}
# The unit of times that cannot be taken as years, where nothing says what they are.
NOT_YEARS = "not years"
# Two lengths of time are the same within this share: a week may be 1 / 52 of a year, and a month 30 days.
SAME_LENGTH = 0.02
LONGEST_LIFE = 125  # years
# No treatment multiplies times by less than the first or more than the second. A change of unit does.
PLAUSIBLE_TIME_RATIOS = (0.25, 5.0)

_WORDS = {
    "day": ("day", "days"),
    "week": ("week", "weeks", "wk", "wks"),
    "month": ("month", "months", "mo", "mos", "mon", "mons", "mth", "mths", "mnth", "mnths"),
    "quarter": ("quarter", "quarters"),
    "year": ("year", "years", "yr", "yrs"),
}


def checked_unit(unit: object) -> str:
    """A user's name for a unit, in the singular or the plural, as a key of `YEARS_IN`."""
    return choice("time unit", str(unit).casefold().removesuffix("s"), YEARS_IN)


def unit_in_name(name: object) -> str | None:
    """The one unit that a heading such as "OS_MONTHS", "Time (days)" or "recyrs" names, if it does."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold()
    # A number before the word makes it a point in time, as in "os_5yr", and not the unit of the column.
    words = re.findall("[a-z]+", re.sub(r"\d+[ _-]?[a-z]+", " ", spaced))
    units = set()
    for unit, spellings in _WORDS.items():
        endings = tuple(each for each in spellings if each.startswith(unit) or each in ("yrs", "wks", "mths"))
        if any(word in spellings or word.endswith(endings) for word in words):
            units.add(unit)
    return units.pop() if len(units) == 1 else None


def same_length(ours: float, theirs: float) -> bool:
    """Whether two lengths of time differ by no more than calendars do."""
    return abs(ours / theirs - 1) <= SAME_LENGTH


def after_time_ratio(unit: str | None, ratio: ArrayLike) -> str | None:
    """The unit of a curve once its times are multiplied by `ratio`, which is an effect or a conversion."""
    ratios = np.asarray(ratio)
    least, most = PLAUSIBLE_TIME_RATIOS
    if unit is None or (ratios.min() >= least and ratios.max() <= most):
        return unit
    if unit == NOT_YEARS:
        # The user knows the unit and has converted it, to years unless the ratio is that of days to weeks or
        # months.
        typical = float(np.median(ratios))
        short_of_years = any(same_length(typical, YEARS_IN["day"] / YEARS_IN[to]) for to in ("week", "month"))
        return None if ratios.max() < least and not short_of_years else unit
    if ratios.ndim == 0:
        for other, length in YEARS_IN.items():
            if same_length(float(ratios), YEARS_IN[unit] / length):
                return other
            if unit == "year" and same_length(float(ratios), length):
                raise InputError(
                    f"This curve is already in years, so a time ratio of {float(ratios):.4g} would convert "
                    f"it from {other}s a second time. Leave the ratio out."
                )
    # A ratio such as effect / 12 may hold a conversion, which must not be made again.
    may_convert = unit != "year" and ratios.min() < np.sqrt(YEARS_IN[unit])
    return NOT_YEARS if may_convert else unit


def combined_unit(ours: str | None, theirs: str | None) -> str | None:
    """The unit of a curve made from two. Two different units that are known must be converted first."""
    if ours == theirs:
        return ours
    if {ours, theirs} == {None, "year"}:
        return "year"
    if {ours, theirs} == {NOT_YEARS, "year"}:
        raise unknown_unit("One of two curves that are combined")
    # A curve with no stated unit beside one in months may have been meant in either.
    return NOT_YEARS


def unknown_unit(what: str) -> InputError:
    """The error for a curve whose unit is `NOT_YEARS`, where years are needed. The caller raises it."""
    return InputError(
        f"{what} cannot be read in years, and its unit of time is not known. Its data's times are too long "
        "to be years, or it comes from a fit in another unit by way of the bare parameters, a curve with no "
        "unit or a very small time ratio. State the unit with time_unit= in survival_model, or with "
        "curve.with_time_unit('days'), 'weeks', 'months' or 'years'."
    )
