"""Weights for a second regression, where some draws are far noisier than the rest."""

from dataclasses import replace

import numpy as np

from ....core.arguments import Floats
from ....core.monte_carlo import Sampling
from .fit import Fit
from .search import regress
from .variable import Variable

HEAVY_TAILS = 2.0  # the standard deviation over the typical spread
LEAST_SPREAD = 0.02  # as a share of the standard deviation, which keeps the weights within bounds
CLOSE_FIT = 0.999  # A fit that explains this share of an outcome's variance leaves no noise to speak of.
DRAWS_FOR_QUARTILES = 4_000
NORMAL_INTERQUARTILE_RANGE = 1.35


def typical_spread(outcomes: Floats) -> Floats:
    """Each outcome's interquartile range, scaled to equal the standard deviation of a normal."""
    step = 1 + outcomes.shape[1] // DRAWS_FOR_QUARTILES
    low, high = np.quantile(outcomes[:, ::step], [0.25, 0.75], axis=1)
    return (high - low) / NORMAL_INTERQUARTILE_RANGE


def by_precision(variables: list[Variable], fit: Fit, sampling: Sampling) -> Sampling | None:
    """Less weight for the draws whose variables predict large residuals, or None if the noise is even.

    Least squares serves a few noisy draws at the expense of the many quiet ones. Weights that depend on the
    variables alone leave the conditional mean as it is.
    """
    residual = fit.outcomes - fit.fitted
    sd = residual.std(axis=1)
    spread = np.maximum(typical_spread(residual), LEAST_SPREAD * sd)
    varies = np.ptp(fit.outcomes, axis=1) > 0
    heavy = varies & (sd > HEAVY_TAILS * spread) & (fit.explained < CLOSE_FIT)
    if not heavy.any():
        return None
    deviations = residual[heavy] / (HEAVY_TAILS * spread[heavy, None])
    log_variance = np.log1p(np.square(deviations).mean(axis=0, keepdims=True))
    predicted = regress(variables, log_variance, sampling, rough=True).fitted[0]
    weights = sampling.weights * np.exp(-predicted.clip(0, log_variance.max()))
    return replace(sampling, weights=weights / weights.sum())
