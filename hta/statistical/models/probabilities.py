"""Probabilities that need no model to be fitted."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from ...core.draws import draw_weights, require_finite
from ...core.errors import InputError, listing
from ...core.labels import Labels
from ...core.monte_carlo import Sampling
from ..dist.base import Univariate


def probability_greater(first: Any, second: Any) -> xr.Dataset:
    """P(first > second), as `estimate` and Monte Carlo `se`.

    Each is a DataArray of draws or a number. Two `hta.dist` distributions are taken as independent and
    integrated exactly, with an `se` of 0.
    """
    if isinstance(first, Univariate) or isinstance(second, Univariate):
        return xr.Dataset({"estimate": _exactly(first, second), "se": 0.0})
    given = [each for each in (first, second) if isinstance(each, xr.DataArray)]
    if not any("draw" in each.dims for each in given):
        raise InputError("Compare draws from θ, such as theta.p.sel(arm='A'), or hta.dist distributions.")
    labels, dims = Labels(), {str(dim) for each in given for dim in each.dims}
    difference = labels.attach(labels.take(first, "first", dims) - labels.take(second, "second", dims))
    require_finite(difference, "The difference")
    greater = (difference > 0).transpose("draw", ...).astype(float)
    weights = next((found for each in given if (found := draw_weights(each)) is not None), None)
    sampling = Sampling.of(
        greater.values, weights=weights, mcmc=any("chain" in each.coords for each in given)
    )
    like = greater.isel(draw=0, drop=True)
    return xr.Dataset(
        {
            "estimate": like.copy(data=sampling.mean(greater.values)),
            "se": like.copy(data=sampling.se(greater.values)),
        }
    )


def bayes_rule(prior: Mapping[str, Any], likelihood: Mapping[str, Any]) -> Any:
    """The probability of each hypothesis, given how likely each made what was seen.

    With numbers the result is a Series. If any value is a DataArray it is a dict of them, draw by draw.
    """
    prior, likelihood = dict(prior), dict(likelihood)
    if not prior or set(prior) != set(likelihood):
        raise InputError(f"The prior is for {listing(prior)}, but the likelihood for {listing(likelihood)}.")
    labels = Labels()
    dims = {str(dim) for each in [*prior.values(), *likelihood.values()] for dim in getattr(each, "dims", ())}

    def checked(values: Mapping[str, Any], what: str) -> dict[str, xr.Variable]:
        taken = {name: labels.take(values[name], f"The {what} of {name!r}", dims) for name in prior}
        for name, each in taken.items():
            labels.require(each, 0, np.inf, f"The {what} of {name!r}", "It must be finite and at least 0.")
        return taken

    before, seen = checked(prior, "prior probability"), checked(likelihood, "likelihood")
    total: Any = sum(before.values())
    labels.require(total, 1 - 1e-6, 1 + 1e-6, "The sum of the prior probabilities", "It must be 1.")
    evidence: Any = sum(before[name] * seen[name] for name in prior)
    labels.require(
        evidence, 1e-300, np.inf, "The probability of what was seen", "Some hypothesis must allow it."
    )
    after = {name: labels.attach(before[name] * seen[name] / evidence) for name in prior}
    return (
        after if dims else pd.Series({name: float(each) for name, each in after.items()}, name="probability")
    )


def _exactly(first: Any, second: Any) -> float:
    if not all(np.isscalar(each) or getattr(each, "shape", 1) == () for each in (first, second)):
        raise InputError("Compare a distribution of one quantity with another, or with a number.")
    if not isinstance(second, Univariate):
        return float(1 - first.cdf(second))
    if not isinstance(first, Univariate):
        return float(second.cdf(first))
    if first.sd > second.sd:  # the integrand is smooth over the quantiles of the narrower
        return 1 - _exactly(second, first)
    return scipy.integrate.quad(
        lambda level: second.cdf(first.quantile(level)), 0, 1, epsabs=1e-10, limit=200
    )[0]
