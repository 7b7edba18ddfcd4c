"""Probabilities that need no model to be fitted."""

from collections.abc import Iterable, Mapping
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

# How far the prior probabilities may be from adding up to 1, through rounding.
SUM_TOLERANCE = 1e-6
LEAST_MARGINAL_LIKELIHOOD = 1e-300


def probability_greater(first: Any, second: Any) -> xr.Dataset:
    """How probable is it that one quantity is greater than another?

    Draws are compared draw by draw. Two distributions are taken as independent, and integrated exactly.

    Args:
        first: Draws from θ as a DataArray, a distribution from `hta.dist`, or a number.
        second: Likewise. Draws go with draws or a number, and so do distributions.

    Returns:
        P(first > second) as `estimate`, and its Monte Carlo standard error `se`, which is 0 for
        distributions. Any other dimensions of the draws are kept.

    Examples:
        >>> draws = xr.DataArray([0.1, 0.3, 0.4, 0.6], dims="draw")  # invented
        >>> float(hta.models.probability_greater(draws, 0.2).estimate)
        0.75
        >>> round(float(hta.models.probability_greater(hta.dist.beta(2, 1), hta.dist.beta(1, 1)).estimate), 3)
        0.667
    """
    if isinstance(first, Univariate) or isinstance(second, Univariate):
        return xr.Dataset({"estimate": _exact_probability_greater(first, second), "se": 0.0})
    arrays = [each for each in (first, second) if isinstance(each, xr.DataArray)]
    if not any("draw" in each.dims for each in arrays):
        raise InputError("Compare draws from θ, such as theta.p.sel(arm='A'), or hta.dist distributions.")

    labels = Labels()
    dims = _dims_of(arrays)
    difference = labels.attach(labels.take(first, "first", dims) - labels.take(second, "second", dims))
    require_finite(difference, "The difference")
    is_greater = (difference > 0).transpose("draw", ...).astype(float)

    weights = [draw_weights(each) for each in arrays]
    sampling = Sampling.of(
        is_greater.values,
        weights=next((each for each in weights if each is not None), None),
        mcmc=any("chain" in each.coords for each in arrays),
    )
    one_draw = is_greater.isel(draw=0, drop=True)
    estimate = one_draw.copy(data=sampling.mean(is_greater.values))
    se = one_draw.copy(data=sampling.se(is_greater.values))
    return xr.Dataset({"estimate": estimate, "se": se})


def bayes_rule(prior: Mapping[str, Any], likelihood: Mapping[str, Any]) -> Any:
    """How probable is each of several hypotheses, given what was seen?

    By Bayes's rule, that is in proportion to its prior probability times its likelihood.

    Args:
        prior: The probability of each hypothesis beforehand, by name. They add up to 1.
        likelihood: The probability of what was seen under each hypothesis, by name.

    Returns:
        A Series by hypothesis. If any value is a DataArray, it is a dict of DataArrays, draw by draw.

    Examples:
        Of 100 people, 10 are ill. A test is positive for 9 of them, and for 9 of the 90 who are well.

        >>> after = hta.models.bayes_rule({"ill": 0.1, "well": 0.9}, {"ill": 0.9, "well": 0.1})
        >>> after.round(2).to_dict()
        {'ill': 0.5, 'well': 0.5}
    """
    prior, likelihood = dict(prior), dict(likelihood)
    if not prior or set(prior) != set(likelihood):
        raise InputError(f"The prior is for {listing(prior)}, but the likelihood for {listing(likelihood)}.")
    labels = Labels()
    dims = _dims_of([*prior.values(), *likelihood.values()])

    def checked(values: Mapping[str, Any], what: str) -> dict[str, xr.Variable]:
        taken = {name: labels.take(values[name], f"The {what} of {name!r}", dims) for name in prior}
        for name, each in taken.items():
            labels.require(each, 0, np.inf, f"The {what} of {name!r}", "It must be finite and at least 0.")
        return taken

    priors = checked(prior, "prior probability")
    likelihoods = checked(likelihood, "likelihood")
    total: Any = sum(priors.values())
    labels.require(
        total, 1 - SUM_TOLERANCE, 1 + SUM_TOLERANCE, "The sum of the prior probabilities", "It must be 1."
    )

    joint = {name: priors[name] * likelihoods[name] for name in prior}
    marginal_likelihood: Any = sum(joint.values())
    labels.require(
        marginal_likelihood,
        LEAST_MARGINAL_LIKELIHOOD,
        np.inf,
        "The probability of what was seen",
        "Some hypothesis must allow it.",
    )
    posterior = {name: labels.attach(each / marginal_likelihood) for name, each in joint.items()}
    if dims:
        return posterior
    return pd.Series({name: float(each) for name, each in posterior.items()}, name="probability")


def _dims_of(values: Iterable[Any]) -> set[str]:
    """The dimensions that any of the values has. A number has none."""
    return {str(dim) for each in values for dim in getattr(each, "dims", ())}


def _exact_probability_greater(first: Any, second: Any) -> float:
    for each in (first, second):
        if not np.isscalar(each) and getattr(each, "shape", None) != ():
            raise InputError("Compare a distribution of one quantity with another, or with a number.")
    if not isinstance(second, Univariate):
        return float(1 - first.cdf(second))
    if not isinstance(first, Univariate):
        return float(second.cdf(first))
    if first.sd > second.sd:  # The integrand is smooth over the quantiles of the narrower one.
        return 1 - _exact_probability_greater(second, first)

    def second_is_below(level: float) -> float:
        return second.cdf(first.quantile(level))

    probability, _ = scipy.integrate.quad(second_is_below, 0, 1, epsabs=1e-10, limit=200)
    return probability
