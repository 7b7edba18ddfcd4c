"""General-population mortality by age and sex."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .arguments import Floats, Numbers, shares
from .columns import column, labels, numbers, require
from .errors import InputError, listing, unknown

# A probability of 1 becomes this finite rate, at which 1 − exp(−rate) is still exactly 1.
CERTAIN_DEATH = 40.0
HIGHEST_RATE = 50.0
# Twelve twelfths of a year may add up to just under a birthday.
AGE_ROUNDING = 1e-9
# Survival is kept above this, so that a mix of the sexes is still defined after a table's certain death.
LEAST_SURVIVAL = 1e-300

# The sex of a whole cohort: a name, or the share of each at the start.
CohortSex = str | Mapping[str, float] | None
Sex = str | Mapping[str, Any] | xr.DataArray | np.ndarray | None
Columns = Hashable | Mapping[str, Hashable]


@dataclass(frozen=True, eq=False)
class Bands:
    """A hazard of `rates[i]` from `ages[i]` to the next age. The last band has no end."""

    ages: Floats
    rates: Floats

    def hazard(self, age: Floats) -> Floats:
        """The hazard at each age."""
        return self.rates[self._band(age)]

    def cumulative(self, age: Floats) -> Floats:
        """The cumulative hazard from the table's first age to each age."""
        at_start_of_band = np.concatenate([[0], np.cumsum(self.rates[:-1] * np.diff(self.ages))])
        band = self._band(age)
        return at_start_of_band[band] + self.rates[band] * (age - self.ages[band])

    def _band(self, age: Floats) -> np.ndarray:
        """The position of the band that each age lies in."""
        if not np.all(age >= self.ages[0]):
            raise InputError(
                f"The life table starts at age {self.ages[0]:g}, so it has no age {age.min():g}."
            )
        return np.searchsorted(self.ages, age + AGE_ROUNDING, side="right") - 1


class LifeTable:
    """The mortality of the general population, by age and perhaps by sex.

    The death rate is constant from each listed age to the next, and the last row holds at all later ages.

    In the methods, ages and years are numbers, arrays or DataArrays. `sex` is a name, an array of names, or
    the mix at the starting age, such as `{"female": 0.46, "male": 0.54}`, which shifts as people die.

    Args:
        frame: A row for each age, or for each age and sex.
        rate: The column of deaths per person-year (mx), or a column for each sex, as in
            `{"female": "Female", "male": "Male"}`.
        probability: In place of `rate`, the probability of dying within one year (qx).
        age: The column of ages in years.
        sex: The column of sexes. By default the column called "sex", if there is one.

    Examples:
        In this invented table, 10% die within a year at 80 and 20% at 81, so 0.9 × 0.8 live for both years.

        >>> table = hta.LifeTable(pd.DataFrame({"age": [80, 81], "qx": [0.1, 0.2]}), probability="qx")
        >>> round(float(table.survival(age=80, years=2)), 6)
        0.72
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        *,
        rate: Columns | None = None,
        probability: Columns | None = None,
        age: Hashable = "age",
        sex: Hashable | None = None,
    ) -> None:
        column(frame, age)  # This checks that there is a table, and that it has ages.
        if (rate is None) == (probability is None):
            raise InputError(
                "Name the life table's column as either rate= (deaths per person-year, mx) or probability= "
                f"(of dying within a year, qx). Its columns are {listing(frame.columns)}."
            )
        source = probability if rate is None else rate
        if sex is None and "sex" in [str(name).strip().casefold() for name in frame.columns]:
            sex = "sex"

        are_probabilities = rate is None
        self._by_sex = isinstance(source, Mapping) or sex is not None
        self._bands: dict[str, Bands] = {}
        if frame.empty:
            raise InputError("The life table has no rows.")
        if isinstance(source, Mapping):
            for name, own_column in source.items():
                self._bands[str(name)] = _read_bands(frame, age, own_column, are_probabilities)
        elif sex is not None:
            for name, rows in frame.groupby(labels(frame, sex), sort=False):
                self._bands[str(name)] = _read_bands(rows, age, source, are_probabilities)
        else:
            self._bands["all"] = _read_bands(frame, age, source, are_probabilities)
        if not self._bands:
            raise InputError("The life table has no rows.")

    @property
    def sexes(self) -> list[str]:
        """The names of the sexes in the table, or `["all"]` if it is not by sex."""
        return list(self._bands)

    def bands(self, sex: str | None = None) -> Bands:
        """The `ages` and `rates` of one sex, in any letter case. A table that is not by sex serves all."""
        if not self._by_sex or (sex is None and len(self._bands) == 1):
            return next(iter(self._bands.values()))
        if sex is None:
            raise InputError(
                f"This life table is by sex. Give sex= as one of {listing(self.sexes)}, or a mix."
            )
        for name, bands in self._bands.items():
            if name.casefold() == str(sex).casefold():
                return bands
        raise unknown("sex", sex, self.sexes)

    def hazard(self, age: Numbers, years: Numbers = 0.0, sex: Sex = None) -> Numbers:
        """The death rate, in deaths per person-year, `years` after starting at `age`."""
        if isinstance(sex, Mapping):
            alive = self._survivors(age, years, sex)
            deaths = sum(share * self.hazard(age, years, name) for name, share in alive.items())
            return deaths / sum(alive.values())
        return self._look_up(Bands.hazard, age + years, sex)

    def cumulative_hazard(self, age: Numbers, years: Numbers, sex: Sex = None) -> Numbers:
        """The death rate added up over `years` from `age`, which is −log of the survival."""
        if isinstance(sex, Mapping):
            alive = self._survivors(age, years, sex)
            return -np.log(sum(alive.values()))
        at_end = self._look_up(Bands.cumulative, age + years, sex)
        at_start = self._look_up(Bands.cumulative, age, sex)
        return at_end - at_start

    def survival(self, age: Numbers, years: Numbers, sex: Sex = None) -> Numbers:
        """The probability of living `years` more from `age`."""
        return np.exp(-self.cumulative_hazard(age, years, sex))

    def probability(self, age: Numbers, years: Numbers = 1.0, sex: Sex = None) -> Numbers:
        """The probability of dying within `years` of `age`."""
        return -np.expm1(-self.cumulative_hazard(age, years, sex))

    def _survivors(self, age: Numbers, years: Numbers, mix: Mapping[str, Numbers]) -> dict[str, Numbers]:
        """The share of a mixed cohort that is of each sex and still alive."""
        _check_mix(mix)
        alive = {}
        for name, share in mix.items():
            alive[name] = share * np.maximum(self.survival(age, years, name), LEAST_SURVIVAL)
        return alive

    def _look_up(self, quantity: Callable[[Bands, Floats], Floats], age: Numbers, sex: Sex) -> Numbers:
        """A method of `Bands` at each age, for one sex or for an array of them."""

        def on_plain_arrays(ages: Numbers, sexes: Numbers) -> Floats:
            ages = np.asarray(ages, dtype=float)
            sexes = np.asarray(sexes)
            if sexes.ndim == 0:
                return quantity(self.bands(sexes.item()), ages)
            names = np.unique(sexes)
            by_sex = [quantity(self.bands(name), ages) for name in names]
            return np.select([sexes == name for name in names], by_sex)

        return xr.apply_ufunc(on_plain_arrays, age, sex, keep_attrs=False)

    def __repr__(self) -> str:
        ages = next(iter(self._bands.values())).ages
        return f"LifeTable: ages {ages[0]:g} to {ages[-1]:g} and over; {listing(self.sexes)}"


def _check_mix(mix: Mapping[str, Numbers]) -> None:
    """Check the shares of the sexes. If they vary, as by draw, it is enough to check the worst case."""
    by_sex_and_case = np.reshape(np.broadcast_arrays(*mix.values()), (len(mix), -1))
    off_total = np.abs(by_sex_and_case.sum(axis=0) - 1)
    below_zero = -np.minimum(by_sex_and_case.min(axis=0), 0)
    worst = np.argmax(off_total + below_zero)
    shares("The shares of the sexes", by_sex_and_case[:, worst])


def _read_bands(rows: pd.DataFrame, age: Hashable, source: Hashable, are_probabilities: bool) -> Bands:
    """The death rates of one sex, in order of age, from the columns `age` and `source`."""
    ages = numbers(rows, age)
    values = numbers(rows, source)
    require(rows, age, ages >= 0, "an age of at least 0")
    require(rows, age, ~pd.Index(ages).duplicated(), "listed once: keep one calendar year, and name sex=")
    if are_probabilities:
        require(rows, source, (values >= 0) & (values <= 1), "a probability from 0 to 1")
        with np.errstate(divide="ignore"):
            values = np.minimum(-np.log1p(-values), CERTAIN_DEATH)
    require(rows, source, (values >= 0) & (values <= HIGHEST_RATE), "a rate per person, not per 1,000")
    order = np.argsort(ages)
    return Bands(ages[order], values[order])
