"""Observations that a model's outputs should match, each with its likelihood."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from ...core.arguments import Floats, tails
from ...core.errors import InputError, listing
from ...core.labels import ROUNDING
from ...statistical.dist.base import UNNAMED, Stated

# A 95% interval reaches this many standard errors each way.
Z = NormalDist().inv_cdf(0.975)
LABEL_DECIMALS = 9


@dataclass(frozen=True, eq=False)
class Target:
    """An observation of one of a model's outputs.

    Attributes:
        observed: The observation, on the scale of the output.
        lower: The lower end of its 95% interval.
        upper: The upper end.
        log_likelihood: Gives the log likelihood of each element, from the output by (draw, ...).
        limits: The least and greatest values that the output may have.
    """

    observed: xr.DataArray
    lower: Floats
    upper: Floats
    log_likelihood: Callable[[Floats], Floats]
    limits: tuple[float, float] = (-np.inf, np.inf)

    @property
    def labels(self) -> list[Any]:
        """A label for each element: "" for a single number, and its labels joined for a table's cell."""
        by_axis = [self.observed[dim].values.tolist() for dim in self.observed.dims]
        if len(by_axis) == 1:
            return by_axis[0]
        return [", ".join(map(str, labels)) for labels in product(*by_axis)]

    def matched(self, output: xr.DataArray, name: str) -> Floats:
        """The values of the output called `name` that this observes, by (draw, ...) in the target's order."""
        observed = self.observed
        dims = output.dims[1:]
        if observed.dims == (UNNAMED,) and len(dims) == 1:
            observed = observed.rename({UNNAMED: dims[0]})
        if set(observed.dims) != set(dims):
            raise InputError(
                f"Target {name!r} is over {list(observed.dims)}, but the model's output is over {list(dims)} "
                "besides draw. Select from the output, or name the target's dimension with dim=."
            )
        for dim in dims:
            if dim in observed.indexes and dim in output.indexes:
                output = output.isel({dim: _positions(output.indexes[dim], observed.indexes[dim], name)})
            elif observed.sizes[dim] != output.sizes[dim]:
                raise InputError(
                    f"Target {name!r} has {observed.sizes[dim]:,} values along {dim!r}, but the model's "
                    f"output has {output.sizes[dim]:,}. Label both, or give as many of each."
                )
        return self._within_limits(output.transpose("draw", *observed.dims).values, name)

    def _within_limits(self, values: Floats, name: str) -> Floats:
        low, high = self.limits
        outside = (values < low - ROUNDING) | (values > high + ROUNDING)
        if outside.any():
            raise InputError(
                f"The model gives {values[outside][0]:g} for target {name!r}, which must lie from {low:g} to "
                f"{high:g}. Return it on that scale, or keep such parameters out with a constraint."
            )
        return np.clip(values, low, high)


def normal(observed: Any, se: Any, *, dim: str | None = None) -> Target:
    """A target for any quantity that was estimated with a standard error: observed ~ Normal(output, se).

    Each number may also be a vector: a dict or Series by label, a list or a DataArray. Labels pick from the
    model's output, so a target may cover only some of its times or states.

    Args:
        observed: The estimate, in the units of the model's output.
        se: Its standard error.
        dim: The dimension of the output that a vector lies along. An output with only one needs none.

    Returns:
        A target for `calibrate`.

    Examples:
        >>> target = hta.calibration.normal({5: 0.22, 10: 0.31}, se=0.02)  # invented, at years 5 and 10
        >>> target.labels, target.lower.round(2).tolist(), target.upper.round(2).tolist()
        ([5, 10], [0.18, 0.27], [0.26, 0.35])
    """
    given = Stated("calibration.normal", dim, observed=observed, se=se)
    estimate = given["observed"]
    sd = given.positive("se")
    log_constant = np.log(sd * np.sqrt(2 * np.pi))

    def log_likelihood(output: Floats) -> Floats:
        return -np.square((estimate - output) / sd) / 2 - log_constant

    return Target(given.arrays["observed"], estimate - Z * sd, estimate + Z * sd, log_likelihood)


def lognormal(
    observed: Any, lower: Any, upper: Any, *, level: float = 0.95, dim: str | None = None
) -> Target:
    """A target for a positive quantity that was reported with an interval, such as a ratio.

    The likelihood is log(observed) ~ Normal(log(output), se), with se from the width of the interval on the
    log scale. Each number may be a vector, as in `normal`.

    Args:
        observed: The estimate, in the units of the model's output.
        lower: The lower end of its interval, above 0.
        upper: The upper end.
        level: The probability that the interval holds.
        dim: The dimension of the output that a vector lies along. An output with only one needs none.

    Returns:
        A target for `calibrate`.

    Examples:
        An invented 90% interval of 1 to 4 is a 95% interval of 0.88 to 4.57.

        >>> target = hta.calibration.lognormal(2, 1, 4, level=0.9)
        >>> round(float(target.lower), 2), round(float(target.upper), 2)
        (0.88, 4.57)
    """
    given = Stated("calibration.lognormal", dim, observed=observed, lower=lower, upper=upper)
    estimate = given["observed"]
    low = given.positive("lower")
    high = given["upper"]
    given.require((low < estimate) & (estimate < high), "observed", "inside its interval")
    _, upper_tail = tails(level)
    sd = np.log(high / low) / 2 / NormalDist().inv_cdf(upper_tail)
    log_constant = np.log(estimate * sd * np.sqrt(2 * np.pi))

    def log_likelihood(output: Floats) -> Floats:
        return -np.square(np.log(output / estimate) / sd) / 2 - log_constant

    factor = np.exp(Z * sd)
    return Target(
        given.arrays["observed"], estimate / factor, estimate * factor, log_likelihood, limits=(0, np.inf)
    )


def binomial(events: Any, n: Any, *, dim: str | None = None) -> Target:
    """A target for a probability, from a count of people: events ~ Binomial(n, output).

    Each number may be a vector, as in `normal`. Tables and plots show the proportion with its Jeffreys
    interval.

    Args:
        events: The number of people with the event.
        n: The number of people observed.
        dim: The dimension of the output that a vector lies along. An output with only one needs none.

    Returns:
        A target for `calibrate`.

    Examples:
        If the probability is a half, one event among two people has a likelihood of a half.

        >>> target = hta.calibration.binomial(events=1, n=2)
        >>> round(float(np.exp(target.log_likelihood(0.5))), 3)
        0.5
    """
    special = scipy.special
    given = Stated("calibration.binomial", dim, events=events, n=n)
    cases = given["events"]
    people = given.positive("n")
    given.require((cases >= 0) & (cases <= people), "events", "from 0 to n")
    non_cases = people - cases
    log_ways = -np.log1p(people) - special.betaln(cases + 1, non_cases + 1)  # the binomial coefficient

    def log_likelihood(output: Floats) -> Floats:
        return special.xlogy(cases, output) + special.xlog1py(non_cases, -output) + log_ways

    # The interval is stretched to hold a proportion of 0 or 1.
    low, high = (special.betaincinv(cases + 0.5, non_cases + 0.5, tail) for tail in tails(0.95))
    return Target(
        observed=given.arrays["events"] / people,
        lower=np.minimum(low, cases / people),
        upper=np.maximum(high, cases / people),
        log_likelihood=log_likelihood,
        limits=(0, 1),
    )


def poisson(events: Any, exposure: Any = 1.0, *, dim: str | None = None) -> Target:
    """A target for a rate, from a count of events: events ~ Poisson(exposure × output).

    Each number may be a vector, as in `normal`. Tables and plots show the rate with its Jeffreys interval.

    Args:
        events: The number of events.
        exposure: The time at risk, such as person-years for a rate per year.
        dim: The dimension of the output that a vector lies along. An output with only one needs none.

    Returns:
        A target for `calibrate`.

    Examples:
        >>> target = hta.calibration.poisson(events=25, exposure=200)  # invented falls and person-years
        >>> [round(float(value), 3) for value in (target.lower, target.observed, target.upper)]
        [0.083, 0.125, 0.182]
    """
    special = scipy.special
    given = Stated("calibration.poisson", dim, events=events, exposure=exposure)
    cases = given["events"]
    time = given.positive("exposure")
    given.require(cases >= 0, "events", "at least 0")

    def log_likelihood(output: Floats) -> Floats:
        expected = output * time
        return special.xlogy(cases, expected) - expected - special.gammaln(cases + 1)

    # The interval is stretched to hold a rate of 0.
    low, high = (special.gammaincinv(cases + 0.5, tail) / time for tail in tails(0.95))
    return Target(
        observed=given.arrays["events"] / time,
        lower=np.minimum(low, cases / time),
        upper=high,
        log_likelihood=log_likelihood,
        limits=(0, np.inf),
    )


def _positions(known: pd.Index, wanted: pd.Index, name: str) -> np.ndarray:
    """Where the `wanted` labels lie among the `known` ones. Times made of fractions match up to rounding."""
    if known.has_duplicates:
        raise InputError(
            f"The model's output {name!r} repeats the labels {listing(known[known.duplicated()])}."
        )
    if known.dtype.kind == "f" and wanted.dtype.kind in "fiu":
        known = pd.Index(known.to_numpy(dtype=float).round(LABEL_DECIMALS))
        wanted = pd.Index(wanted.to_numpy(dtype=float).round(LABEL_DECIMALS))
    positions = known.get_indexer(wanted)
    if (positions < 0).any():
        raise InputError(
            f"Target {name!r} has the labels {listing(wanted[positions < 0])}, which the model's output "
            f"lacks. It has {listing(known)}."
        )
    return positions
