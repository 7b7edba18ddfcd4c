"""The functions that make curves. Parameters are on their natural scales, as in flexsurv's distributions."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from ..draws import place
from ..errors import InputError, unknown
from ..labels import Value
from ..life_table import LifeTable
from . import families
from .curve import Curve, as_curve
from .formulas import After, Chosen, Cured, Mixed, Parametric
from .layout import Layout, checked
from .segments import Tabulated
from .special import NUMPY

MAX_POINTS = 100_000
# Survival is exactly 0 in floating point beyond this cumulative hazard.
EXTINCT = 1_000.0


def exponential(rate: Value) -> Curve:
    """S = exp(−rate t)."""
    return of_family(families.Exponential, rate)


def weibull(shape: Value, scale: Value) -> Curve:
    """S = exp(−(t / scale)^shape), the accelerated failure time form."""
    return of_family(families.Weibull, shape, scale)


def weibull_ph(shape: Value, scale: Value) -> Curve:
    """S = exp(−scale t^shape), the proportional hazards form."""
    return of_family(families.WeibullPH, shape, scale)


def gompertz(shape: Value, rate: Value) -> Curve:
    """h = rate exp(shape t). With a negative shape, a share exp(rate / shape) never has the event."""
    return of_family(families.Gompertz, shape, rate)


def lognormal(meanlog: Value, sdlog: Value) -> Curve:
    """log T ~ Normal(meanlog, sdlog)."""
    return of_family(families.LogNormal, meanlog, sdlog)


def loglogistic(shape: Value, scale: Value) -> Curve:
    """S = 1 / (1 + (t / scale)^shape)."""
    return of_family(families.LogLogistic, shape, scale)


def gamma(shape: Value, rate: Value) -> Curve:
    """T ~ Gamma(shape, rate), with mean shape / rate."""
    return of_family(families.Gamma, shape, rate)


def generalised_gamma(mu: Value, sigma: Value, q: Value) -> Curve:
    """With w = (log T − mu) / sigma, exp(q w) / q² ~ Gamma(1 / q², 1).

    It is log-normal at q = 0, Weibull at q = 1 and gamma at q = sigma.
    """
    return of_family(families.GeneralisedGamma, mu, sigma, q)


def spline(gamma: Sequence[Value] | xr.DataArray, log_knots: Any, *, dim: str | None = None) -> Curve:
    """Royston and Parmar's spline: log H = γ₀ + γ₁ z + Σ γⱼ₊₁ vⱼ(z), where z = log t.

    Args:
        gamma: A coefficient for each knot: a list, or a DataArray that holds them along `dim`.
        log_knots: The logs of the knot times, in order, with both boundary knots.
    """
    coefficients = _entries("The spline's gamma", gamma, dim, "finite")
    knots = _rising("The spline's log_knots", log_knots)
    if len(knots) < 2 or len(knots) != len(coefficients):
        raise InputError(
            f"A spline needs two or more knots and a coefficient for each, but has {len(knots)} knots and "
            f"{len(coefficients)} coefficients. Include both boundary knots."
        )
    layout = Layout(coefficients)
    slope = families.Spline.least_slope(NUMPY, [layout.plain(each) for each in coefficients], knots)
    least = layout.labelled(slope)
    if (falls := least.values <= 0).any():
        raise InputError(
            f"The spline's hazard is not positive at all times{place(least, falls)}, so survival would rise. "
            "Use fewer knots, or draws that keep log H increasing."
        )
    return Curve(Parametric(families.Spline, (coefficients, knots), tuple(np.exp(knots))), "spline")


def piecewise(rates: Sequence[Value] | xr.DataArray, cuts: Any, *, dim: str | None = None) -> Curve:
    """A constant hazard before the first cut, between cuts and after the last.

    Args:
        rates: One more than there are cuts: a list, or a DataArray that holds them along `dim`.
        cuts: The times at which the hazard changes, in order, without 0.
    """
    hazards, times = _entries("The piecewise rate", rates, dim, "at least 0"), _rising("The cuts", cuts)
    if len(hazards) != len(times) + 1 or (times and times[0] <= 0):
        raise InputError(
            f"A piecewise curve needs cuts above 0 and one more rate than cuts, but has {len(hazards)} rates "
            f"and the cuts {list(times)}."
        )
    return Curve(Parametric(families.Piecewise, (hazards, times), times), "piecewise exponential")


def mixture_cure(uncured: Curve, cured: Value) -> Curve:
    """S = cured + (1 − cured) S_uncured. The cured die of other causes only if you add that hazard."""
    share = checked("The cured share", cured, "between 0 and 1")
    formula = Cured(as_curve(uncured, "The survival of the uncured").formula, share)
    return Curve(formula, f"{uncured.description} with a cured share")


def from_survival(times: Any, survival: Any) -> Curve:
    """A curve through given points, such as a Kaplan-Meier estimate, with a constant hazard between them.

    It starts from S(0) = 1, and ends at the last time unless survival has reached 0 there.

    Args:
        survival: A value for each time: a list, or a DataArray that holds them along `time`.
    """
    grid, levels = _rising("The times", times), _entries("The survival", survival, "time", "between 0 and 1")
    if len(grid) != len(levels):
        raise InputError(f"There are {len(grid):,} times but {len(levels):,} values of survival.")
    if grid and grid[0] > 0:
        grid, levels = (0.0, *grid), (1.0, *levels)
    if len(grid) < 2 or grid[0] < 0 or np.min(levels[0]) < 1:
        raise InputError("Survival must be 1 at time 0, and must be given at one or more later times.")
    Layout(levels)
    for time, (earlier, later) in zip(grid[1:], pairwise(levels), strict=True):
        checked(f"The fall in survival up to time {time:g}", earlier - later, "at least 0")
    with np.errstate(divide="ignore"):
        totals = tuple(np.minimum(-np.log(level), EXTINCT * i) for i, level in enumerate(levels))
    known_until = grid[-1] if np.max(levels[-1]) > 0 else np.inf
    return Curve(Tabulated(grid, totals, known_until), "table of survival")


def population(table: LifeTable, age: Value, sex: Any = None) -> Curve:
    """General-population survival in years from `age`.

    Args:
        sex: A name in the table; a DataArray of names; or the mix at the start, such as
            `{"female": 0.46, "male": 0.54}`, which shifts as people die.
    """
    if not isinstance(table, LifeTable):
        raise InputError(f"The table must be an hta.LifeTable, not {type(table).__name__}.")
    age = checked("The age", age, "at least 0")
    if isinstance(sex, xr.DataArray):
        by_name = {name: population(table, age, name) for name in np.unique(sex).tolist()}
        return Curve(choose(sex, by_name).formula, "general population")
    if not isinstance(sex, Mapping) and np.ndim(sex):
        raise InputError("sex must be a name, a dict of shares or a DataArray of names.")
    table.hazard(age, sex=sex)  # The table checks the ages, names and shares.
    if isinstance(sex, Mapping):
        parts = tuple(population(table, age, name).formula for name in sex)
        shares = tuple(
            checked(f"The share of {name!r}", share, "between 0 and 1") for name, share in sex.items()
        )
        return Curve(Mixed(parts, shares), "general population")
    bands = table.bands(sex)
    ages = np.append(bands.ages, bands.ages[-1] + 1)
    by_age = Tabulated(tuple(ages.tolist()), tuple(bands.cumulative(ages).tolist()), np.inf)
    return Curve(After(by_age, age), "general population")


def choose(which: Any, options: Sequence[Curve] | Mapping[Any, Curve]) -> Curve:
    """One of several curves in each draw, subgroup or patient.

    With `which` drawn from the weights of rival models this is model averaging: a mixture of draws.

    Args:
        which: Positions in a list of `options`, or keys of a mapping; usually a DataArray.
    """
    named = dict(options) if isinstance(options, Mapping) else dict(enumerate(options))
    formulas = tuple(as_curve(curve, f"Option {key!r}").formula for key, curve in named.items())
    if not isinstance(which, xr.DataArray) and np.ndim(which):
        raise InputError("Choose by a single key, or by a DataArray with named dimensions.")
    keys = xr.DataArray(which)
    found, repeats = np.unique(keys.values, return_inverse=True)
    if missing := [key for key in found.tolist() if key not in named]:
        raise unknown("curve", missing[0], named)
    positions = np.array([list(named).index(key) for key in found.tolist()])[repeats].reshape(keys.shape)
    return Curve(Chosen(formulas, keys.copy(data=positions)), f"one of {len(formulas)}")


def of_family(family: type[families.Family], *values: Value) -> Curve:
    """A curve of a family whose parameters are each one quantity, given in the family's order."""
    checked_values = tuple(
        checked(f"The {family.title} {parameter.name}", value, parameter.allowed)
        for parameter, value in zip(family.parameters, values, strict=True)
    )
    return Curve(Parametric(family, checked_values), family.title)


def _entries(what: str, given: Any, dim: str | None, allowed: str) -> tuple[Value, ...]:
    if isinstance(given, xr.DataArray):
        if dim not in given.dims:
            raise InputError(f"{what} is a DataArray over {given.dims}; name the one to read along in `dim`.")
        given = [given.isel({dim: i}, drop=True) for i in range(given.sizes[dim])]
    if not np.iterable(given):
        raise InputError(f"{what} must be a list, not {given!r}.")
    return tuple(checked(f"{what} at position {i}", entry, allowed) for i, entry in enumerate(given))


def _rising(what: str, given: Any) -> tuple[float, ...]:
    values = np.asarray(given)
    if values.ndim != 1 or values.dtype.kind not in "fiu" or values.size > MAX_POINTS:
        raise InputError(f"{what} must be a flat list of at most {MAX_POINTS:,} numbers.")
    if (bad := ~np.isfinite(values) | (np.diff(values.astype(float), prepend=-np.inf) <= 0)).any():
        position = int(np.argmax(bad))
        raise InputError(
            f"{what} must be finite and increasing, but position {position} holds {values[position]}."
        )
    return tuple(values.astype(float).tolist())
