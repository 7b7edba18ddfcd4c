"""Summaries of draws with their Monte Carlo errors, for comparison with figures that are only approximate.

Each function takes an array whose first axis is the draw, and summarises every other element.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from hta.core.chains import effective_size

STANDARD_ERRORS = 4.5


class Estimate(NamedTuple):
    value: np.ndarray
    se: np.ndarray


def mean(draws):
    draws = np.asarray(draws, dtype=float)
    effective = np.apply_along_axis(lambda series: effective_size(series[None, None])[0], 0, draws)
    return Estimate(draws.mean(axis=0), draws.std(axis=0) / np.sqrt(effective))


def sd(draws):
    draws = np.asarray(draws, dtype=float)
    variance = mean(np.square(draws - draws.mean(axis=0)))
    return Estimate(np.sqrt(variance.value), variance.se / (2 * np.sqrt(variance.value)))


def median(draws):
    """Its error is that of the share of draws below it, divided by the density there."""
    low, middle, high = np.quantile(draws, [0.4, 0.5, 0.6], axis=0)
    return Estimate(middle, mean(np.asarray(draws) <= middle).se * (high - low) / 0.2)


def correlation(first, second):
    x, y = stats.zscore(np.asarray(first)), stats.zscore(np.asarray(second))
    value = (x * y).mean(axis=0)
    return Estimate(value, mean(x * y - value * (x * x + y * y) / 2).se)


def tolerance(estimate, expected, approximation=0.0):
    """`approximation` is how far apart the two may be with endless draws. Either may have Monte Carlo error.

    Many comparisons together fail by chance as rarely as one does at `STANDARD_ERRORS`.
    """
    se = np.hypot(estimate.se, expected.se) if isinstance(expected, Estimate) else estimate.se
    return approximation + stats.norm.isf(stats.norm.sf(STANDARD_ERRORS) / np.size(se)) * se


def assert_agrees(estimate, expected, approximation=0.0):
    target = expected.value if isinstance(expected, Estimate) else expected
    gap = np.abs(estimate.value - np.asarray(target))
    np.testing.assert_array_less(gap, np.asarray(tolerance(estimate, expected, approximation)))


def assert_calibrated(ranks):
    """`ranks` has the share of a posterior's draws below the truth, with its error, in many trials.

    With endless draws, their Kolmogorov-Smirnov distance from the uniform would depend only on the simulated
    data, and pass the critical value for 1 set of data in 200. Monte Carlo error of size σ in each of n ranks
    adds a variance of σ / (n √π) to their distribution function. It is greatest for ranks near a half.
    """
    values = np.ravel([rank.value for rank in ranks])
    errors = np.ravel([rank.se for rank in ranks])
    sigma = errors[np.abs(values - 0.5) < 0.1].mean()
    monte_carlo_error = np.sqrt(sigma / (len(values) * np.sqrt(np.pi)))
    critical = stats.kstwo.isf(0.005, len(values))
    assert stats.kstest(values, "uniform").statistic < critical + STANDARD_ERRORS * monte_carlo_error
