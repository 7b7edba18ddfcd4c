"""Comparisons of MCMC draws with exact answers, within their Monte Carlo error."""

import numpy as np

from hta.core.monte_carlo import Sampling

# The standard errors come from about 30 batches, so a ratio to one has Student's t distribution. That passes
# 5.5 as rarely as a normal passes 4.5.
ERRORS = 5.5


def mean_and_error(draws):
    """The mean over the first axis, and its standard error."""
    values = np.asarray(draws, dtype=float)
    return values.mean(axis=0), Sampling.of(values, mcmc=True).se(values)


def assert_mean(draws, expected, *, rounding=0.0):
    mean, error = mean_and_error(draws)
    assert np.all(np.abs(mean - expected) <= ERRORS * error + rounding), (mean, expected, error)


def assert_moments(draws, mean, sd, *, rounding=0.0):
    """`rounding` is how far the stated mean and sd may each be from the exact ones."""
    assert_mean(draws, mean, rounding=rounding)
    assert_mean((np.asarray(draws) - mean) ** 2, np.square(sd), rounding=2 * (sd + rounding) * rounding)


def assert_quantiles(draws, levels, quantiles):
    """The share of the draws below each exact quantile is its level."""
    assert_mean(np.asarray(draws)[:, None] < np.asarray(quantiles), levels)


def assert_same_mean(ours, theirs):
    """For two independent runs."""
    (our_mean, our_error), (their_mean, their_error) = mean_and_error(ours), mean_and_error(theirs)
    assert np.all(np.abs(our_mean - their_mean) <= ERRORS * np.hypot(our_error, their_error))
