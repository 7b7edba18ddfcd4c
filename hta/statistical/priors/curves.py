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
from .checks import prior_of

POINTS = 300
ENDS = (0.001, 0.999)
TRUSTED = (
    0.005,
    0.995,
)  # the part of a sample in which its estimated density is used as a divisor or dividend
WIDEST = 12  # a vague prior is shown over no more than this many times the posterior's range


def prior_posterior(source: Any, parameter: str | None = None, **data: float) -> pd.DataFrame:
    """Densities `prior` and `posterior`, and the `likelihood` scaled to match, over a grid of values.

    `source` is a conjugate prior with a study stated as for `update`, and all is exact; or a fitted θ with
    the name of one scalar, such as `"p[A]"`. Then the likelihood is posterior / prior, and is NaN where
    either has too few draws.
    """
    if isinstance(source, Distribution):
        return _exact(source, summary(source, **data)).rename_axis(parameter or "value")
    if data:
        raise InputError(f"A fitted θ holds its data already, so leave out {listing(data)}.")
    found = fit_of_parameter(source, parameter.partition("[")[0] if parameter else None)
    table = scalar_table(found.theta, parameter)
    if table.shape[1] != 1:
        raise InputError(f"Name one parameter of {listing(table.columns)}.")
    (name,) = table.columns
    after, before = table[name].to_numpy(), scalar_table(prior_of(found), name)[name].to_numpy()
    if min(len(np.unique(after)), len(np.unique(before))) < len(after) / 20:
        raise InputError(f"{name!r} is constant or discrete, so it has no density to draw.")
    grid = _grid(np.quantile(before, ENDS), np.quantile(after, ENDS))
    prior, known = _stated_prior(found, name, grid), _within(after, grid)
    if prior is None:
        prior, known = _density(before, grid), known & _within(before, grid)
    posterior = _density(after, grid)
    ratio = np.divide(posterior, prior, out=np.full(len(grid), np.nan), where=known & (prior > 0))
    likelihood = ratio * posterior.max() / np.fmax.reduce(ratio)
    return pd.DataFrame({"prior": prior, "likelihood": likelihood, "posterior": posterior}, grid).rename_axis(
        name
    )


def _exact(prior: Any, study: Summary) -> pd.DataFrame:
    posterior = study.posterior(prior)
    grid = _grid(prior.quantile(ENDS), posterior.quantile(ENDS), study.alone().quantile(ENDS))
    curves = {"prior": prior, "likelihood": study.alone(), "posterior": posterior}
    return pd.DataFrame({name: np.exp(each.logpdf(grid)) for name, each in curves.items()}, grid)


def _grid(prior: Floats, *narrow: Floats) -> Floats:
    reach = WIDEST / 2 * np.ptp(narrow)
    ends = [*np.ravel(narrow), *np.clip(prior, np.min(narrow) - reach, np.max(narrow) + reach)]
    return np.unique([np.linspace(np.min(each), np.max(each), POINTS) for each in [np.array(ends), *narrow]])


def _stated_prior(found: Fit, name: str, grid: Floats) -> Floats | None:
    from ..engine.densities import marginal_prior

    structure = found.structure
    for each in structure.free:
        if each.name in found.theta and name in (
            elements := element_names(each.name, found.theta[each.name])
        ):
            with structure.using_data():
                curves = marginal_prior(structure, each, found.theta[each.name].shape[1:], grid)
            return None if curves is None else curves[:, elements.index(name)]
    return None


def _within(draws: Floats, grid: Floats) -> np.ndarray:
    low, high = np.quantile(draws, TRUSTED)
    return (grid >= low) & (grid <= high)


def _density(draws: Floats, grid: Floats) -> Floats:
    """A kernel estimate, reflected at the ends of the sample so that a bound does not pull it down."""
    spread = min(draws.std(), scipy.stats.iqr(draws, scale="normal"))
    kernel = scipy.stats.gaussian_kde(draws, 1.2 * len(draws) ** -0.2 * spread / draws.std())
    low, high = draws.min(), draws.max()
    return (kernel(grid) + kernel(2 * low - grid) + kernel(2 * high - grid)) * (
        (grid >= low) & (grid <= high)
    )
