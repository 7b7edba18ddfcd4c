"""Conversions between rates, probabilities and relative effects.

Every function takes numbers, arrays or DataArrays, and assumes a constant hazard within the period.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from .arguments import choice
from .draws import place
from .errors import InputError

YEARS_IN = {"day": 1 / 365.25, "week": 7 / 365.25, "month": 1 / 12, "quarter": 1 / 4, "year": 1.0}


def years(amount: Any, unit: str) -> Any:
    """A time in days, weeks, months or quarters as years of 365.25 days."""
    return amount * YEARS_IN[choice("time unit", unit.removesuffix("s"), YEARS_IN)]


def probability(rate: Any, time: Any = 1.0) -> Any:
    """The probability of an event within `time`: 1 − exp(−rate × time)."""
    return -np.expm1(-_at_least_zero(rate, "A rate") * _period(time))


def rate(probability: Any, time: Any = 1.0) -> Any:
    """The rate that gives `probability` within `time`: −log(1 − probability) / time."""
    with np.errstate(divide="ignore"):
        return -np.log1p(-_risk(probability)) / _period(time)


def rescale(probability: Any, *, over: Any, to: Any) -> Any:
    """A probability `over` one period as that over another: 1 − (1 − p)^(to / over).

    This is right for a state with one exit. With several, see `competing_risks`.
    """
    return -np.expm1(-rate(probability, over) * _period(to))


def competing_risks(rates: Mapping[str, Any], time: Any = 1.0) -> dict[str, Any]:
    """The probability that each event comes first, within `time`: r / R × (1 − exp(−R × time)), R = Σ r."""
    total = sum(_at_least_zero(each, f"The rate of {name!r}") for name, each in rates.items())
    per_rate = probability(total, time) / (total + (total == 0))
    return {name: each * per_rate for name, each in rates.items()}


def apply_hazard_ratio(probability: Any, ratio: Any) -> Any:
    """The risk under a hazard ratio: 1 − (1 − p)^ratio."""
    ratio = _at_least_zero(ratio, "A hazard ratio")
    return -np.expm1(-np.minimum(rate(probability), 1e300) * ratio)


def apply_odds_ratio(probability: Any, ratio: Any) -> Any:
    """The risk under an odds ratio: ratio × p / (1 − p + ratio × p)."""
    scaled = _risk(probability) * _at_least_zero(ratio, "An odds ratio")
    return scaled / (1 - probability + scaled)


def apply_relative_risk(probability: Any, ratio: Any) -> Any:
    """The risk under a relative risk: ratio × p. A result above 1 is an error."""
    risk = _risk(probability) * _at_least_zero(ratio, "A relative risk")
    return _checked(risk, risk <= 1, "The treated risk", "at most 1: use an odds ratio or a hazard ratio")


def odds_ratio(treated: Any, control: Any) -> Any:
    """The odds ratio between two risks."""
    return _risk(treated) * (1 - _risk(control)) / (control * (1 - treated))


def hazard_ratio(treated: Any, control: Any) -> Any:
    """The constant hazard ratio between two risks over the same period."""
    return rate(treated) / rate(control)


def _risk(value: Any) -> Any:
    data = np.asarray(value)
    return _checked(value, (data >= 0) & (data <= 1), "A probability", "from 0 to 1")


def _at_least_zero(value: Any, what: str) -> Any:
    return _checked(value, np.asarray(value) >= 0, what, "at least 0; exponentiate it if it is a logarithm")


def _period(value: Any) -> Any:
    return _checked(value, np.asarray(value) > 0, "A period of time", "above 0")


def _checked(value: Any, valid: Any, what: str, expected: str) -> Any:
    bad = ~np.asarray(valid)
    if bad.any():
        where = place(value, bad) if isinstance(value, xr.DataArray) else ""
        raise InputError(f"{what} is {np.asarray(value)[bad].flat[0]:g}{where}. It must be {expected}.")
    return value
