"""The prior, likelihood and posterior of one parameter, as curves."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from ...core.arguments import Floats
from ...core.draws import element_names, scalar_table
from ...core.errors import InputError, listing
from ..conjugate import Summary, summary
from ..dist.base import Distribution
from ..fitted import fit_of_parameter
from ..fitting import Fit
from .checks import prior_draws

POINTS = 300
# The quantiles between which a curve is drawn.
ENDS = (0.001, 0.999)
# The quantiles of a sample between which its estimated density is good enough to divide, or to divide by.
TRUSTED = (0.005, 0.995)
# A vague prior is shown over no more than about this many times the posterior's range.
WIDEST = 12
# Draws with a smaller share of distinct values than this are taken as discrete.
FEWEST_DISTINCT = 1 / 20


def prior_posterior(source: Any, parameter: str | None = None, **data: float) -> pd.DataFrame:
    """How did the data change what is believed about one parameter?

    From a conjugate prior and a study, all three curves are exact. From a fit, the posterior is a kernel
    density estimate and the likelihood is posterior / prior, which is NaN where either has too few draws.

    Args:
        source: A conjugate prior as `update` takes it, or a θ from `hta.fit` in this process.
        parameter: For a θ, the name of one element, such as `"p[A]"`. For a prior, a name for the index.
        **data: With a prior, the study as `update` takes it.

    Returns:
        The densities `prior` and `posterior`, and the `likelihood` scaled to match, over a grid of values.

    Examples:
        The posterior peaks between the prior and the likelihood.

        >>> curves = hta.priors.prior_posterior(hta.dist.beta(3, 9), events=6, n=10)  # invented
        >>> curves.idxmax().round(2).to_dict()
        {'prior': 0.2, 'likelihood': 0.6, 'posterior': 0.4}
    """
    if isinstance(source, Distribution):
        return _exact_curves(source, summary(source, **data)).rename_axis(parameter or "value")
    if data:
        raise InputError(f"A fitted θ holds its data already, so leave out {listing(data)}.")
    fitted = fit_of_parameter(source, parameter.partition("[")[0] if parameter else None)
    elements = scalar_table(fitted.theta, parameter).columns
    if len(elements) != 1:
        raise InputError(f"Name one parameter of {listing(elements)}.")
    return _curves_from_draws(fitted, elements[0]).rename_axis(elements[0])


def _exact_curves(prior: Distribution, study: Summary) -> pd.DataFrame:
    posterior = study.posterior(prior)
    likelihood = study.scaled_likelihood()
    grid = _grid(prior.quantile(ENDS), posterior.quantile(ENDS), likelihood.quantile(ENDS))
    curves = {"prior": prior, "likelihood": likelihood, "posterior": posterior}
    return pd.DataFrame({name: np.exp(each.logpdf(grid)) for name, each in curves.items()}, grid)


def _curves_from_draws(fitted: Fit, element: str) -> pd.DataFrame:
    after = scalar_table(fitted.theta, element)[element].to_numpy()
    before = scalar_table(prior_draws(fitted), element)[element].to_numpy()
    if min(len(np.unique(after)), len(np.unique(before))) < FEWEST_DISTINCT * len(after):
        raise InputError(f"{element!r} is constant or discrete, so it has no density to draw.")
    grid = _grid(np.quantile(before, ENDS), np.quantile(after, ENDS))

    posterior = _estimated_density(after, grid)
    is_trusted = _has_enough_draws(after, grid)
    prior = _exact_prior_density(fitted, element, grid)
    if prior is None:
        prior = _estimated_density(before, grid)
        is_trusted &= _has_enough_draws(before, grid)

    ratio = np.divide(posterior, prior, out=np.full(len(grid), np.nan), where=is_trusted & (prior > 0))
    likelihood = ratio * posterior.max() / np.fmax.reduce(ratio)
    return pd.DataFrame({"prior": prior, "likelihood": likelihood, "posterior": posterior}, grid)


def _grid(prior_ends: Floats, *narrow_ends: Floats) -> Floats:
    """Values that cover the narrow curves finely, and as much of the prior as leaves those visible."""
    reach = WIDEST / 2 * np.ptp(narrow_ends)
    shown_prior_ends = np.clip(prior_ends, np.min(narrow_ends) - reach, np.max(narrow_ends) + reach)
    all_ends = np.append(narrow_ends, shown_prior_ends)
    return np.unique([np.linspace(np.min(ends), np.max(ends), POINTS) for ends in (all_ends, *narrow_ends)])


def _exact_prior_density(fitted: Fit, element: str, grid: Floats) -> Floats | None:
    """The prior density of an element of a free variable, if it depends on nothing else."""
    from ..engine.densities import marginal_prior  # This loads PyMC.

    structure = fitted.structure
    for variable in structure.free:
        if variable.name not in fitted.theta:
            continue
        draws = fitted.theta[variable.name]
        elements = element_names(variable.name, draws)
        if element in elements:
            with structure.using_data():
                densities = marginal_prior(structure, variable, draws.shape[1:], grid)
            return None if densities is None else densities[:, elements.index(element)]
    return None


def _has_enough_draws(draws: Floats, grid: Floats) -> np.ndarray:
    low, high = np.quantile(draws, TRUSTED)
    return (grid >= low) & (grid <= high)


def _estimated_density(draws: Floats, grid: Floats) -> Floats:
    """A kernel estimate, reflected at the ends of the sample so that a bound does not pull it down."""
    spread = min(draws.std(), scipy.stats.iqr(draws, scale="normal"))
    bandwidth = 1.2 * len(draws) ** -0.2 * spread
    kernel = scipy.stats.gaussian_kde(draws, bandwidth / draws.std())
    low, high = draws.min(), draws.max()
    density = kernel(grid) + kernel(2 * low - grid) + kernel(2 * high - grid)
    return np.where((grid >= low) & (grid <= high), density, 0.0)
