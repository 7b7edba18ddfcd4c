"""Pareto-smoothed importance sampling (Vehtari and others 2024), for many sets of weights at once.

Importance sampling reweights draws from one distribution to stand for another. A few very large weights make
that noisy, so the largest are replaced by the quantiles of a generalised Pareto distribution that is fitted
to them. Its shape, the Pareto k, says how heavy their tail is, and so whether the result can be trusted.
"""

from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..core.arguments import Floats
from ..core.errors import InputError

FEWEST_DRAWS = 25
SETS_AT_ONCE = 200

# The estimate of k is drawn towards this value, with the weight of so many draws.
PRIOR_K = 0.5
PRIOR_DRAWS = 10


def most_k(draws: int) -> float:
    """The largest Pareto k at which this many weighted draws can be trusted."""
    return min(1 - 1 / np.log10(draws), 0.7)


def pareto_smooth(log_ratios: ArrayLike) -> tuple[Floats, Any]:
    """Smoothed log weights, and the Pareto k of each set of them.

    The first axis is the draw, and the weights add up to 1 along it. Of n ratios, the largest
    min(n / 5, 3 √n) are smoothed. k is −∞ where those are bounded and tied, as with equal weights, and ∞
    where too few are above 0.
    """
    log_ratios = np.asarray(log_ratios, dtype=float)
    if log_ratios.ndim == 0 or len(log_ratios) < FEWEST_DRAWS:
        raise InputError(f"Pareto smoothing needs at least {FEWEST_DRAWS} draws along the first axis.")
    log_weights = log_ratios.reshape(len(log_ratios), -1).T.copy()  # a row for each set
    largest = log_weights.max(axis=1, keepdims=True)
    if not np.isfinite(largest).all():
        raise InputError("Log importance ratios must not be NaN or +inf, and not all −inf.")
    log_weights -= largest

    k = np.empty(len(log_weights))
    for first in range(0, len(log_weights), SETS_AT_ONCE):
        batch = slice(first, first + SETS_AT_ONCE)
        k[batch] = _smooth_in_place(log_weights[batch])
    log_weights -= scipy.special.logsumexp(log_weights, axis=1, keepdims=True)

    k_by_set = k[0] if log_ratios.ndim == 1 else k.reshape(log_ratios.shape[1:])
    return log_weights.T.reshape(log_ratios.shape), k_by_set


def _smooth_in_place(log_weights: Floats) -> Floats:
    """Smooth the tail of each row, whose largest value is 0, and return its Pareto k."""
    draws = log_weights.shape[1]
    tail_length = int(np.ceil(min(draws / 5, 3 * np.sqrt(draws))))

    # The tail is measured from the cutoff, which is the largest weight that is not in it.
    positions = _positions_of_largest(log_weights, tail_length + 1)
    largest = np.exp(np.take_along_axis(log_weights, positions, axis=1))
    cutoff = largest[:, :1]
    excess = largest[:, 1:] - cutoff
    lower_quartile = excess[:, int(tail_length / 4 + 0.5) - 1]
    has_tail = lower_quartile > np.maximum(1e-12 * cutoff[:, 0], 1e-300)

    # Without a tail to fit, the weights are safe unless a few of them carry nearly everything.
    k = np.where(largest.sum(axis=1) > tail_length / 4, -np.inf, np.inf)
    k[has_tail], scale = _generalised_pareto(excess[has_tail], lower_quartile[has_tail])

    levels = (np.arange(tail_length) + 0.5) / tail_length
    # The Box-Cox transform of 1 / (1 − level) is this distribution's quantile, and is exact at k = 0.
    quantiles = scale[:, None] * scipy.special.boxcox(1 / (1 - levels), k[has_tail, None])
    smoothed = np.log(cutoff[has_tail] + quantiles)
    rows = np.flatnonzero(has_tail)[:, None]
    log_weights[rows, positions[has_tail, 1:]] = np.minimum(smoothed, 0)  # None may pass the largest.
    return k


def _positions_of_largest(rows: Floats, number: int) -> np.ndarray:
    """Where the largest values of each row are, in rising order, without sorting the whole row."""
    positions = np.argpartition(rows, -number, axis=1)[:, -number:]
    order = np.argsort(np.take_along_axis(rows, positions, axis=1), axis=1)
    return np.take_along_axis(positions, order, axis=1)


def _generalised_pareto(excess: Floats, lower_quartile: Floats) -> tuple[Floats, Floats]:
    """The shape and the scale that fit each sorted row, by the method of Zhang and Stephens (2009).

    Given b = −shape / scale, the likeliest shape is known in closed form. The method averages b over a grid,
    weighting each point by that profile likelihood.
    """
    length = excess.shape[1]
    points = 30 + int(np.sqrt(length))
    spacing = 1 - np.sqrt(points / (np.arange(points) + 0.5))
    grid = 1 / excess[:, -1:] + spacing / (3 * lower_quartile[:, None])

    shapes = np.log1p(-grid[:, :, None] * excess[:, None]).mean(axis=2)
    with np.errstate(invalid="ignore"):
        log_likelihood = length * (np.log(-grid / shapes) - shapes - 1)
    weights = scipy.special.softmax(np.nan_to_num(log_likelihood, nan=-np.inf), axis=1)
    b = (weights * grid).sum(axis=1)

    shape = np.log1p(-b[:, None] * excess).mean(axis=1)
    scale = -shape / b
    return (length * shape + PRIOR_DRAWS * PRIOR_K) / (length + PRIOR_DRAWS), scale
